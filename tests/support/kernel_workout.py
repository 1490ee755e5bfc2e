"""Prints the fingerprints of fits that reach every kernel. An argument names another build of the kernels."""

import importlib.util
import sys
import warnings

import numpy as np
from tables import applicants, slanted, smooth

import bitao.trainer.search

if len(sys.argv) > 1:
    spec = importlib.util.spec_from_file_location("bitao.trainer.search._kernels", sys.argv[1])
    bitao.trainer.search._kernels = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(bitao.trainer.search._kernels)

warnings.simplefilter("ignore")
Classifier, Regressor = bitao.BivariateTreeClassifier, bitao.BivariateTreeRegressor
rng = np.random.default_rng(0)
wide = rng.normal(size=(900, 40))
wide[:, 0], wide[:, 1], wide[::7, 2], wide[5, 3], wide[1:, 4] = 1, np.nan, np.nan, 1e300, 0
levels = {"code": rng.integers(400, size=3000).astype(str), "stage": rng.integers(5, size=3000)}
greedy = {"algorithm": "cart", "alpha": 0}
for estimator, data in [
    (Classifier(monotonic_cst={"income": 1}, min_samples_leaf=5, min_sensitivity=0.8), applicants(0)),
    (Classifier(max_leaves=20, alpha=0), (wide, rng.integers(50, size=900))),
    (
        Classifier(max_leaves=6, alpha=0, ordinal_features={"stage": range(5)}),
        (levels, rng.integers(3, size=3000)),
    ),
    (Classifier(max_leaves=4, alpha=0, search="exhaustive", n_orientations=8), slanted(1, 100)),
    (Classifier(max_leaves=4, criterion="gini", **greedy), slanted(2, 70_000)),
    (Classifier(), ([[0.0], [1.0]], [0, 1])),
    (Regressor(loss="absolute", max_leaves=8, alpha=0), smooth(3)),
    (Regressor(softmax_weights=True), smooth(4)),
    (Regressor(**greedy), (wide[:200], wide[:200, 5])),
]:
    print(estimator.set_params(random_state=0).fit(*data).model_.fingerprint)
