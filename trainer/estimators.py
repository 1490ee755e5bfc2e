"""The scikit-learn estimators."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from bitao.data.dataset import Dataset
from bitao.errors import BitaoError
from bitao.faces import Model
from bitao.trainer.base import Classifier, Estimator, Regressor
from bitao.trainer.context import Progress, TrainingContext
from bitao.trainer.prepare.arguments import (
    SearchArguments,
    TreeArguments,
    TreeClassifierArguments,
    TreeRegressorArguments,
    takes_arguments,
)
from bitao.trainer.results import PhaseDiagram, RegularisationPath
from bitao.trainer.teach.recipe import DECLINED, Recipe
from bitao.trainer.training import Training


class _BivariateTree(TreeArguments, Estimator):
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        counts: Any = None,
        exposure: Any = None,
        groups: Any = None,
        target_name: str | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Fit the tree. `X` is an array or a pandas, polars or Arrow frame, with text and nulls as they are.

        No group in `groups` is split between folds. `progress(stage, done, total)` hears how far the fit is.
        Each row stands for as many identical ones as `counts` says. `sample_weight` adds no evidence.
        With `exposure`, such as years insured, `y` is a count or an amount and the prediction is its rate.
        """
        data = self.dataset(
            X, y, sample_weight, counts=counts, exposure=exposure, groups=groups, target_name=target_name
        )
        return self._fit(self._context(data, progress, groups))

    def path(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        counts: Any = None,
        exposure: Any = None,
        groups: Any = None,
        target_name: str | None = None,
        progress: Progress | None = None,
    ) -> RegularisationPath:
        """Every size of tree, from lambda 0 to one leaf, each cross-validated. The estimator is unchanged."""
        data = self.dataset(
            X, y, sample_weight, counts=counts, exposure=exposure, groups=groups, target_name=target_name
        )
        return Training(self._context(data, progress, groups)).path()

    def path_of_dataset(self, data: Dataset, progress: Progress | None = None) -> RegularisationPath:
        """As `path`, for rows that have been read."""
        return Training(self._context(data, progress)).path()

    def phase_diagram(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        counts: Any = None,
        alphas: Sequence[float] | None = None,
        costs: Sequence[float] | None = None,
        exposure: Any = None,
        groups: Any = None,
    ) -> PhaseDiagram:
        """The tree's size and loss over a grid of `alpha` and `bivariate_cost`."""
        alpha_grid = np.unique(np.geomspace(1e-3, 1, 16) if alphas is None else np.asarray(alphas, float))
        cost_grid = np.unique(
            np.asarray((1, 1.1, 1.25, 1.5, 2, 3, 5, 10, 30) if costs is None else costs, float)
        )
        if not (len(alpha_grid) and len(cost_grid) and (alpha_grid >= 0).all() and (cost_grid > 0).all()):
            raise BitaoError("A phase diagram needs alphas from 0, and costs above 0.")
        context = self._context(
            self.dataset(X, y, sample_weight, counts=counts, exposure=exposure, groups=groups), groups=groups
        )
        return Training(context).phase_diagram(alpha_grid, cost_grid)

    @property
    def teacher_agreement_(self) -> float | None:
        """The share of training rows given the teacher's class; or R squared to the teacher's values."""
        check_is_fitted(self)
        return self.model_.history.training.teacher_agreement

    def sized_as(self, model: Model) -> Self:
        """An unfitted copy that makes a tree as `model` was made, and of its size, without choosing again."""
        training = model.provenance["training"]
        return clone(self).set_params(
            alpha=0.0,
            max_leaves=model.tree.n_leaves,
            min_samples_leaf=training.get("least_leaf", self.min_samples_leaf),
            denoise=Recipe(**training["denoising"]) if "denoising" in training else self.denoise and DECLINED,
        )

    def decision_path(self, X: Any) -> sparse.csr_matrix:
        """A `[rows, nodes]` indicator of the nodes that each row passes, numbered in preorder."""
        leaves, tree = self.apply(X), self.model_.tree
        paths = [[*(above for above, _ in tree.path_to(node)), node] for node in tree.leaf_nodes.tolist()]
        ends = np.cumsum([0, *map(len, paths)])
        ones = np.ones(ends[-1], np.int64)
        return sparse.csr_matrix((ones, np.concatenate(paths), ends), (tree.n_leaves, tree.n_nodes))[leaves]

    def _train(self, context: TrainingContext) -> Model:
        model = Training(context).fit(self.alpha)
        self.alpha_, self.lambda_ = (model.provenance["training"][key] for key in ("alpha", "lambda"))
        return model


@takes_arguments
class BivariateTreeClassifier(TreeClassifierArguments, SearchArguments, Classifier, _BivariateTree):
    """A classification tree whose nodes test at most two features.

    After `fit`, `model_` is the `bitao.Model`, and `alpha_` and `lambda_` are the penalty that was used.

    Parameters
    ----------
    algorithm : "tao" or "cart"
        Bivariate TAO, or greedy bivariate CART with pruning.
    alpha : "auto" or float
        The paper's lambda as a share of the one-leaf tree's loss. "auto" cross-validates along the path.
    cv : int, splitter or list of splits, optional
        As in scikit-learn, except that a number of folds shuffles the rows.
    bivariate_cost : float
        The paper's C: what a two-feature node costs beside a one-feature node.
    max_leaves, max_depth, min_samples_leaf : int
        Caps. `alpha` may still choose a smaller tree.
    loss : "auto", "zero_one" or "log"
        "auto" is log loss for two classes, and 0/1 loss for more.
    criterion : "entropy" or "gini"
        The impurity that steers greedy growth.
    search : "fast", "exhaustive" or "augmented"
        The last two are the paper's searches, over `n_orientations` (its H) directions.
    init : "bivariate", "univariate" or bitao.Model
        The greedy tree to start from, or a given model.
    denoise : "auto" or bool
        Fit the splits to a smooth model's predictions, mixed with the labels. False is the paper's objective.
    teacher : "auto" or estimator, optional
        Also learn from a stronger model's predictions on synthetic rows. An estimator is cloned and fitted,
        but one in scikit-learn's `FrozenEstimator` teaches as it is. See `teacher_agreement_`.
    pos_label : class, optional
        The event, of two classes. By default it is 1, true or yes, or else the rarer class.
    cutoff, min_sensitivity : float, optional
        The probability from which the event is predicted; or the sensitivity to meet out of fold.
    monotonic_cst : mapping, optional
        `{"income": -1}`: the event's probability never rises with income.
    pairs, unpaired : lists, optional
        The only pairs that may share a node; the features that never do.
    pair_levels : bool
        Let a text column, or a number with two values, share a node by cases.
    ratios : list, optional
        `[("debt", "income")]`: this pair is tested only as a ratio.
    missing_values, ordinal_features : mapping, optional
        `{"income": [-999]}`; `{"stage": ["I", "II", "III"]}`.
    categorical_features : list, optional
        Columns of numbers to take as levels. Text and category columns always are.
    fold_levels : bool
        Take spellings that differ only in case, outer spaces or Unicode form as one level.
    class_weight, n_jobs, random_state, verbose
        As in scikit-learn, except that `n_jobs` defaults to all cores.
    """


@takes_arguments
class BivariateTreeRegressor(TreeRegressorArguments, SearchArguments, Regressor, _BivariateTree):
    """A regression tree whose nodes test at most two features.

    Its parameters are those of `BivariateTreeClassifier` that do not speak of classes, and these.

    Parameters
    ----------
    loss : "auto", "squared", "absolute", "poisson", "gamma" or "tweedie"
        "auto" is squared. Under absolute loss a leaf holds its median. The last three are for counts,
        for positive amounts, and for amounts that are often zero (power 1.5).
    softmax_weights : bool
        Weigh each row's preference at a TAO node as the paper does. The result then depends on y's unit.
    """
