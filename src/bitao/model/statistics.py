"""What the training rows looked like: counts at each node, and each column's range."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.formatting import counted
from bitao.intervals import Estimate, exposed_interval, mean_interval, rate_interval
from bitao.model.bins import binned
from bitao.model.losses import LOSS_KINDS
from bitao.model.schema import Feature, Schema
from bitao.model.survival import Survival
from bitao.model.target import Target
from bitao.model.tree import Tree


@dataclass(frozen=True)
class ColumnSummary:
    """One feature over the training rows. The range is None for levels, or when no value was present."""

    missing: int
    minimum: float | None = None
    maximum: float | None = None
    std: float | None = None
    whole: bool = False
    level_rows: tuple[int, ...] = ()
    unknown: dict[str, Any] = field(default_factory=dict)
    # For monitoring a number: where its bins meet, and the rows in each. A value on a cut lies above it.
    cuts: tuple[float, ...] = ()
    bin_rows: tuple[int, ...] = ()
    # The most decimals of any value, for a column of fractions that were written with a few.
    decimals: int | None = None

    @property
    def largest(self) -> float:
        """The size of the value furthest from zero."""
        return max(abs(self.minimum or 0.0), abs(self.maximum or 0.0))

    @property
    def is_flag(self) -> bool:
        """Whether every value was 0 or 1."""
        return self.whole and {self.minimum, self.maximum} <= {0, 1}

    @property
    def typical(self) -> float:
        """About the median, and above the least value, so that a flag which is off is never too high."""
        if self.cuts and self.bin_rows:
            below = np.cumsum(self.bin_rows)
            return self.cuts[int(np.abs(below[:-1] - below[-1] / 2).argmin())]
        # A model from release 1.0 knows only the range and spread, and amounts crowd at the low end.
        low, high = self.minimum or 0.0, self.maximum or 0.0
        return min(low / 2 + high / 2, low + (self.std or math.inf))


@dataclass(frozen=True, eq=False)
class Statistics:
    """Arrays have an entry for each node, and count real rows only."""

    columns: tuple[ColumnSummary, ...]
    rows: NDArray[np.int64]
    weight: NDArray[np.float64]
    # Classifiers: [nodes, classes], raw and weighted.
    class_rows: NDArray[np.int64] | None = None
    class_weight: NDArray[np.float64] | None = None
    # Regressions: the unweighted mean and standard deviation of the target, 0 where there is no row.
    mean: NDArray[np.float64] | None = None
    std: NDArray[np.float64] | None = None
    # Keys from a later release, kept so that saving loses nothing.
    unknown: dict[str, Any] = field(default_factory=dict)
    # Rates: the unweighted totals, whose ratio is `mean`. Then `std` gives that ratio's error.
    exposure: NDArray[np.float64] | None = None
    events: NDArray[np.float64] | None = None
    are_counts: bool = False
    survival: Survival | None = None

    def estimate(self, node: int, rated: int | None) -> Estimate:
        """The rate of the class `rated` among a node's rows; or their mean, rate of events or risk."""
        if self.class_rows is not None and rated is not None:
            return rate_interval(self.class_rows[node, rated], self.rows[node])
        if self.survival is not None:
            return self.survival.risk(node)
        assert self.mean is not None
        assert self.std is not None
        mean, std, rows = float(self.mean[node]), float(self.std[node]), int(self.rows[node])
        if self.exposure is None:
            return mean_interval(mean, std, rows)
        error = std / math.sqrt(rows - 1) if rows > 1 else 0.0
        return exposed_interval(mean, error, float(self.exposure[node]), self.are_counts)


def summarise_column(feature: Feature, encoded: NDArray[np.float64]) -> ColumnSummary:
    present = encoded[~np.isnan(encoded)]
    missing = len(encoded) - len(present)
    if feature.levels is not None:
        counts = np.bincount(present[present >= 0].astype(np.intp), minlength=len(feature.levels))
        return ColumnSummary(missing, level_rows=tuple(counts.tolist()))
    if not len(present):
        return ColumnSummary(missing)
    low, high = float(present.min()), float(present.max())
    scale = max(-low, high) or 1.0  # Squares of very large values would overflow.
    whole = bool((present == np.rint(present)).all())
    cuts, bin_rows = binned(present)
    std = float((present / scale).std()) * scale
    return ColumnSummary(
        missing,
        low,
        high,
        std,
        whole,
        cuts=cuts,
        bin_rows=bin_rows,
        decimals=None if whole else _decimals(present),
    )


def _decimals(values: NDArray[np.float64]) -> int | None:
    def fit(powers: Any, some: NDArray[np.float64]) -> Any:
        return (np.rint(some * powers) / powers == some).all(axis=-1)

    with np.errstate(over="ignore"):
        # The first rows rule most counts out at little cost.
        likely = 1 + np.flatnonzero(fit(10.0 ** np.arange(1, 10)[:, None], values[:100]))
        return next((n for n in likely.tolist() if fit(10.0**n, values)), None)


def moments(y: Any, exposure: Any = None) -> dict[str, Any]:
    """What a regression adds up for each row: from arrays, or from terms that a database will add up."""
    own = {"y": y, "yy": y * y}
    return own if exposure is None else own | {"e": exposure, "ye": y * exposure, "ee": exposure * exposure}


def weighted_moments(y: Any, weight: Any, exposure: Any) -> dict[str, Any]:
    """What its leaves are fitted to, beside `moments`."""
    if exposure is None:
        return {"wy": y * weight, "wyy": y * y * weight}
    return {"wy": y * weight, "wyy": y * y * weight / exposure, "we": exposure * weight}


@dataclass(frozen=True, eq=False)
class Totals:
    """Rows, or cells of rows that share a class and a leaf in every tree."""

    rows: NDArray[np.int64]
    weight: NDArray[np.float64]
    # Each cell's class; or the sums of `moments` and `weighted_moments` of y - centre.
    classes: NDArray[np.integer] | None
    sums: Mapping[str, NDArray[np.float64]]
    centre: float = 0.0
    are_counts: bool = False

    @staticmethod
    def of_rows(
        target: Target, y: NDArray[Any], weight: Any = None, exposure: Any = None, loss: str = "squared"
    ) -> "Totals":
        """Rows as cells of one row each. `y` is not divided by exposure."""
        rows, weight = np.ones(len(y), np.int64), np.ones(len(y)) if weight is None else weight
        if target.classes is not None:
            return Totals(rows, weight, y, {})
        # About the median, so that a target that never varies comes back as itself.
        centre = 0.0 if LOSS_KINDS[loss].power or not len(y) else float(np.median(y))
        divisor = None if exposure is None else np.where(exposure > 0, exposure, np.finfo(float).tiny)
        sums = moments(y - centre, exposure) | weighted_moments(y - centre, weight, divisor)
        return Totals(rows, weight, None, sums, centre, are_counts=loss == "poisson")

    def statistics(
        self, columns: tuple[ColumnSummary, ...], tree: Tree, target: Target, leaves: NDArray[np.integer]
    ) -> Statistics:
        """Given the leaf that each cell reaches."""

        def total(values: NDArray[Any]) -> NDArray[np.float64]:
            return tree.sum_up(np.bincount(leaves, values, tree.n_leaves).astype(np.float64))

        rows, weights = total(self.rows).astype(np.int64), total(self.weight)
        if self.classes is not None:
            shape = (tree.n_leaves, len(target.class_texts))
            cells = leaves.astype(np.intp) * shape[1] + self.classes
            raw, weighted = (
                tree.sum_up(np.bincount(cells, part, shape[0] * shape[1]).reshape(shape))
                for part in (self.rows, self.weight)
            )
            return Statistics(columns, rows, weights, raw.astype(np.int64), weighted.astype(np.float64))
        sums = {name: total(values) for name, values in self.sums.items()}
        if "e" in sums:
            per_unit = np.divide(1.0, sums["e"], out=np.zeros(len(rows)), where=sums["e"] > 0)
            rate = sums["y"] * per_unit
            squares = sums["yy"] - 2 * rate * sums["ye"] + rate**2 * sums["ee"]
            std = np.sqrt(np.maximum(squares, 0) * rows) * per_unit
            parts: dict[str, Any] = {
                "exposure": sums["e"],
                "events": sums["y"],
                "are_counts": self.are_counts,
            }
            return Statistics(columns, rows, weights, mean=rate, std=std, **parts)
        offset = sums["y"] / np.maximum(rows, 1)
        variance = sums["yy"] / np.maximum(rows, 1) - offset**2
        mean = np.where(rows > 0, self.centre + offset, 0.0)
        return Statistics(columns, rows, weights, mean=mean, std=np.sqrt(np.maximum(variance, 0)))


def impurity_shares(tree: Tree, statistics: Statistics) -> NDArray[np.float64]:
    """Each feature's share of the fall in Gini impurity or squared error. A pair splits its share."""
    if statistics.class_weight is not None:
        purity = (statistics.class_weight**2).sum(axis=1) / np.maximum(statistics.weight, 1e-300)
    else:
        assert statistics.mean is not None
        size = statistics.rows if statistics.exposure is None else statistics.exposure
        mean = statistics.mean / (np.abs(statistics.mean).max() or 1)  # Squares would overflow.
        purity = size / (size.max() or 1) * (mean - mean[0]) ** 2
    shares = np.zeros(len(statistics.columns))
    for node in tree.decision_nodes:
        features = list(tree.nodes[node].features)
        gain = purity[tree.left[node]] + purity[tree.right[node]] - purity[node]
        shares[features] += max(gain, 0.0) / len(features)
    return shares / shares.sum() if shares.any() else shares


def points_shares(
    trees: Sequence[Tree], leaf_values: Sequence[NDArray[Any]], by_tree: Sequence[Statistics], n_features: int
) -> NDArray[np.float64]:
    """Each feature's share of the points by which splits move the training rows. A pair splits its share."""
    shares = np.zeros(n_features)
    for tree, points, statistics in zip(trees, leaf_values, by_tree, strict=True):
        rows = statistics.rows
        mean = tree.sum_up(rows[tree.leaf_nodes] * points) / np.maximum(rows, 1)
        for node in range(1, tree.n_nodes):
            features = list(tree.nodes[parent := tree.parent[node]].features)
            shares[features] += rows[node] * abs(mean[node] - mean[parent]) / len(features)
    return shares / (shares.sum() or 1)


def new_missing_notices(schema: Schema, statistics: Statistics, missing: Mapping[int, int]) -> list[str]:
    """Given each feature's number of missing values in new rows, name those that had none in training."""
    new = [
        f"{schema.names[index]!r} ({counted(rows, 'row')})"
        for index, rows in sorted(missing.items())
        if rows and not statistics.columns[index].missing
    ]
    advice = "Those rows still get a prediction. `bitao rules` shows how a missing value is treated."
    return [f"Training saw no missing values in {', '.join(new)}. {advice}"] if new else []


def blank_rows_notices(n_rows: int) -> list[str]:
    """For new rows in which every feature that the model uses is missing. This notice comes first."""
    missing = f"Every value that the model uses is missing in {counted(n_rows, 'row')}"
    return [f"{missing}, where the prediction means little."] if n_rows else []
