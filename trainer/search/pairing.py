"""Which two features may share a node, and in what kind of split."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.model.splits import Kind
from bitao.trainer.prepare.settings import Settings
from bitao.trainer.search.records import Nodes
from bitao.trainer.tuning.search import PROHIBITIVE_COST


class Pairing(NamedTuple):
    # [features, features]. `cases` is None where no pair may have any.
    lines: NDArray[np.uint8]
    cases: NDArray[np.uint8] | None
    # Numerator, denominator, numerator and so on.
    ratios: NDArray[np.int32]

    def forbids(self, nodes: Nodes) -> NDArray[np.bool_]:
        first, second, is_line = nodes["feature1"], nodes["feature2"], nodes["kind"] == Kind.LINE
        in_cases = 0 if self.cases is None else self.cases[first, second]
        is_allowed = np.where(is_line, self.lines[first, second], in_cases) > 0
        is_through_zero = is_line & (np.abs(nodes["threshold"]) <= 2.0**-13)
        for above, below in self.ratios.reshape(-1, 2):
            is_allowed |= is_through_zero & (first == above) & (second == below)
        return (second >= 0) & ~is_allowed


def pairing(settings: Settings, bivariate: bool) -> Pairing:
    bivariate &= settings.bivariate_cost < PROHIBITIVE_COST
    allowed = settings.pairable * bivariate
    ratios = np.array(settings.ratios if bivariate else (), np.int32).ravel()
    allowed[ratios[::2], ratios[1::2]] = allowed[ratios[1::2], ratios[::2]] = False
    is_free = np.array([feature.is_numeric for feature in settings.schema])
    # scikit-learn's CART, which the augmented search runs, can only be given lines.
    has_cases = settings.pair_levels and settings.search != "augmented"
    if has_cases:
        is_free &= np.isnan(settings.traits.halfway)
    lines = allowed * np.outer(is_free, is_free)
    cases = allowed - lines
    return Pairing(lines, cases if has_cases and cases.any() else None, ratios)
