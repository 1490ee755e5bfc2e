"""A scorecard: a few small trees with whole points in their leaves, which are added up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Context, Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bitao.formatting import counted
from bitao.model.bins import binned
from bitao.model.ensemble import Ensemble
from bitao.model.schema import Schema
from bitao.model.single import Model
from bitao.model.splits import Leaf, Line
from bitao.model.statistics import ColumnSummary, Statistics, Totals
from bitao.model.target import Predictions, Target
from bitao.model.tree import Tree

if TYPE_CHECKING:
    from bitao.explanation.points import PointsTable
    from bitao.explanation.wording.labels import Labels

# From the lowest total to the highest. Every target holds an answer for each total between.
MAX_POINTS_RANGE = 20_000
# The size of any total, so that it fits every target's 32-bit integers.
MAX_POINTS = 10**9


@dataclass(frozen=True)
class OddsLink:
    """At `base_score` the odds against the event are `base_odds` to 1, and more points are safer."""

    risk_sign: ClassVar[int] = -1
    base_score: float = 600.0
    base_odds: float = 50.0
    points_to_double: float = 20.0

    def predictions(self, totals: range, target: Target) -> Predictions:
        # Decimal arithmetic gives the same bits on every machine, and a library's `pow` does not.
        exact, doubling = Context(prec=34, traps=[]), Decimal(self.points_to_double)
        doublings = exact.divide(exact.subtract(totals.start, Decimal(self.base_score)), doubling)
        odds = exact.multiply(Decimal(self.base_odds), exact.power(2, doublings))
        growth, chances = exact.power(2, exact.divide(1, doubling)), []
        for _ in totals:
            chances.append(
                [float(exact.divide(1, exact.add(1, one))) for one in (odds, exact.divide(1, odds))]
            )
            odds = exact.multiply(odds, growth)
        probabilities = np.ascontiguousarray(np.array(chances)[:, :: -1 if target.event else 1])
        return Predictions(target.decide(probabilities), probabilities)


@dataclass(frozen=True)
class StepLink:
    """Each point is worth `step` of the target's unit."""

    risk_sign: ClassVar[int] = 1
    step: float = 1.0

    @property
    def fraction(self) -> tuple[float, float]:
        """The value is `points * numerator / denominator` in doubles: 3 steps of 0.1 are 0.3."""
        numerator, denominator = Decimal(repr(float(self.step))).as_integer_ratio()
        return (float(numerator), float(denominator)) if denominator < 2**53 else (self.step, 1.0)

    def predictions(self, totals: range, target: Target) -> Predictions:
        numerator, denominator = self.fraction
        return Predictions(np.array(totals, np.float64) * numerator / denominator)


def band_tree(cuts: Sequence[int]) -> Tree:
    """A tree on the total of points, whose leaves are the bands between rising cuts."""
    return Tree([*(node for cut in cuts for node in (Line(0, threshold=cut), Leaf())), Leaf()])


def leaves_in(trees: Sequence[Tree], encoded: NDArray[np.float64]) -> NDArray[np.int32]:
    """`[rows, trees]`, by the reference walk."""
    return np.array([tree.apply(encoded) for tree in trees], np.int32).reshape(len(trees), len(encoded)).T


def add_points(leaf_values: Sequence[NDArray[Any]], base: int, leaves: NDArray[np.int32]) -> NDArray[Any]:
    gained = (points.take(leaves[:, index]) for index, points in enumerate(leaf_values))
    return sum(gained, np.full(len(leaves), base, np.int64))


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard(Ensemble):
    """A row's points are `base`, and those of its leaf in each tree. `link` turns them into its answer.

    `statistics` counts the training rows by band of points, at the nodes of `bands`.
    """

    schema: Schema
    trees: tuple[Tree, ...] = field()
    target: Target
    leaf_values: tuple[NDArray[np.int64], ...]
    base: int
    link: OddsLink | StepLink
    tree_statistics: tuple[Statistics, ...] = field()
    # The lowest total of each band but the first.
    band_cuts: tuple[int, ...]
    statistics: Statistics
    provenance: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def counted(
        cls,
        schema: Schema,
        trees: Sequence[Tree],
        target: Target,
        leaf_values: Sequence[NDArray[np.int64]],
        base: int,
        link: OddsLink | StepLink,
        columns: tuple[ColumnSummary, ...],
        encoded: NDArray[np.float64],
        y: NDArray[Any],
        weight: NDArray[np.float64] | None = None,
    ) -> Scorecard:
        """A scorecard with the statistics of these rows."""
        leaves, totals = leaves_in(trees, encoded), Totals.of_rows(target, y, weight)
        return cls.of_totals(schema, trees, target, leaf_values, base, link, columns, leaves, totals)

    @classmethod
    def of_totals(
        cls,
        schema: Schema,
        trees: Sequence[Tree],
        target: Target,
        leaf_values: Sequence[NDArray[np.int64]],
        base: int,
        link: OddsLink | StepLink,
        columns: tuple[ColumnSummary, ...],
        leaves: NDArray[np.int32],
        totals: Totals,
    ) -> Scorecard:
        """As `counted`, for cells of rows with these `[cells, trees]` leaves."""
        points, cell = np.unique(add_points(leaf_values, base, leaves), return_inverse=True)
        # A million stand for any more, in finding the tenths.
        rows = np.ceil(np.bincount(cell, totals.rows) * min(1, 1e6 / totals.rows.sum())).astype(np.int64)
        cuts = tuple(sorted({int(np.ceil(cut)) for cut in binned(points.repeat(rows))[0]}))
        bands = np.searchsorted(cuts, points, "right")[cell]
        *by_tree, by_band = (
            totals.statistics(columns, tree, target, reached)
            for tree, reached in zip([*trees, band_tree(cuts)], [*leaves.T, bands], strict=True)
        )
        return cls(
            schema, tuple(trees), target, tuple(leaf_values), base, link, tuple(by_tree), cuts, by_band
        )

    @property
    def n_tests(self) -> int:
        return sum(tree.n_leaves - 1 for tree in self.trees)

    @cached_property
    def totals(self) -> range:
        """Every total from each tree's least points to each tree's most: those that `predictions` are for."""
        least, most = (self.base + sum(int(end(own)) for own in self.leaf_values) for end in (min, max))
        return range(least, most + 1)

    @property
    def lowest_total(self) -> int:
        return self.totals.start

    @cached_property
    def predictions(self) -> Predictions:
        return self.link.predictions(self.totals, self.target)

    @cached_property
    def bands(self) -> Tree:
        return band_tree(self.band_cuts)

    def band_of(self, points: Any) -> Any:
        """The band of each total: a leaf of `bands`."""
        return np.searchsorted(self.band_cuts, points, "right")

    def band_totals(self, band: int) -> range:
        ends = (self.totals.start, *self.band_cuts, self.totals.stop)
        return range(ends[band], ends[band + 1])

    @cached_property
    def parts(self) -> tuple[Model, ...]:
        """Each tree as a model, to be drawn or checked. Its leaves answer as if the others gave 0."""
        models = []
        for tree, points, statistics in zip(self.trees, self.leaf_values, self.tree_statistics, strict=True):
            totals = range(self.base + int(points.min()), self.base + int(points.max()) + 1)
            leaves = self.link.predictions(totals, self.target).take(points - points.min())
            models.append(Model(self.schema, tree, self.target, leaves, statistics, self.provenance))
        return tuple(models)

    def apply_encoded(self, encoded: NDArray[np.float64]) -> NDArray[np.int32]:
        leaves = np.empty((len(encoded), len(self.trees)), np.int32, order="F")
        for index, predictor in enumerate(self._predictors):
            leaves[:, index] = predictor.apply_encoded(encoded)
        return leaves

    def points_of(self, leaves: NDArray[np.int32]) -> NDArray[np.int64]:
        """Each row's total, given what `apply` gave."""
        return add_points(self.leaf_values, self.base, leaves)

    def prediction_index(self, leaves: NDArray[np.int32]) -> NDArray[np.int64]:
        return self.points_of(leaves) - self.totals.start

    def points(self, X: Any) -> NDArray[np.int64]:
        """Each row's total, just as a sum by hand from the printed table gives it."""
        return self.points_of(self.apply(X))

    def rules(self, *, labels: Labels | None = None) -> PointsTable:
        """The table of points."""
        from bitao.explanation.points import PointsTable

        return PointsTable(self, labels)

    def importances(self) -> dict[str, float]:
        """Each feature's share of the points by which tests move the training rows. A pair shares."""
        shares = np.zeros(len(self.schema))
        for tree, points, statistics in zip(self.trees, self.leaf_values, self.tree_statistics, strict=True):
            rows = statistics.rows
            mean = tree.sum_up(rows[tree.leaf_nodes] * points) / np.maximum(rows, 1)
            for node in range(1, tree.n_nodes):
                features = list(tree.nodes[parent := tree.parent[node]].features)
                shares[features] += rows[node] * abs(mean[node] - mean[parent]) / len(features)
        return dict(zip(self.schema.names, (shares / (shares.sum() or 1)).tolist(), strict=True))

    def __repr__(self) -> str:
        size = f"{counted(self.n_tests, 'test')} in {counted(len(self.trees), 'tree')}"
        return f"<bitao.Scorecard of {self.target.name!r}: {size}, fingerprint {self.fingerprint[:12]}>"
