"""The places where a sum of trees moves against a direction, as one feature rises.

Two leaves of one tree that meet in the wrong order may be made up for by other trees, which change leaf at
the very same points: all along a line that they share, or just where their lines cut it.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice, product
from typing import NamedTuple

from bitao.errors import BitaoError
from bitao.explanation.regions import Border, Region, Regions
from bitao.model.ensemble import Ensemble

# How many ways through the other trees are offered for each disorder of one, to find a lifelike example in.
_CROSSINGS_EACH = 4
# The regions that may be intersected for one feature and direction. The search is exponential at worst in
# the number of trees that read the feature, so it has to stop somewhere.
MOST_INTERSECTIONS = 100_000

# For each tree that reads a feature, a row's leaf just before and just after a point where the feature rises.
Crossing = dict[int, tuple[int, int]]


class TooIntricateError(BitaoError):
    """The exact check of a feature's effect would pass its limit."""


class _Passage(NamedTuple):
    """The leaves of one tree under and over a border, and a convex piece of the points where it has them."""

    under: int
    over: int
    points: Region
    # How far they move the total against the direction.
    harm: float


class SumRegions:
    """The regions of a model's trees, and the places where their sum moves against a direction."""

    def __init__(self, model: Ensemble) -> None:
        self.trees = [Regions(tree, model.schema) for tree in model.trees]
        self._model = model
        self._rows = [
            statistics.rows[tree.leaf_nodes].tolist()
            for tree, statistics in zip(model.trees, model.tree_statistics, strict=True)
        ]

    @cached_property
    def _scores(self) -> list[list[float]]:
        return [scores.tolist() for scores in self._model.leaf_scores]

    def leaf_region(self, tree: int, leaf: int) -> Region:
        return self.trees[tree].region(int(self.trees[tree].tree.leaf_nodes[leaf]))

    def crossings_against(self, feature: int, direction: int) -> Iterator[Crossing]:
        """Some crossings at which the total moves the wrong way. There are none only if it never does.

        Corners, where several trees do harm at once, are slow to search and make poor examples. So they
        are looked at only if nothing else is found.
        """
        search = _PassageSearch(self._model.schema.names[feature])
        plain = self._search(feature, direction, search, corners=False)
        if (first := next(plain, None)) is not None:
            return chain([first], plain)
        return self._search(feature, direction, search, corners=True) if len(self.trees) > 1 else plain

    def _search(
        self, feature: int, direction: int, search: "_PassageSearch", corners: bool
    ) -> Iterator[Crossing]:
        """Wherever the total moves the wrong way, some tree does. So it starts from each tree's disorders."""
        readers = [index for index, own in enumerate(self.trees) if feature in own.tree.used_features]
        for index in readers:
            own, scores = self.trees[index], self._scores[index]
            for border, under, over, order in own.disordered_nodes(scores, {feature: direction}):
                leaves = own.leaf[under], own.leaf[over]
                harm = order * (scores[leaves[0]] - scores[leaves[1]])
                points = border.between(under, over)
                others = {
                    tree: self._passages(tree, border, points, order) for tree in readers if tree != index
                }
                ways = chain.from_iterable(
                    search.harmful(piece, harm, others, corners) for piece in points.pieces()
                )
                for way in islice(ways, _CROSSINGS_EACH if others else 1):
                    yield {tree: border.rising(*pair) for tree, pair in ({index: leaves} | way).items()}

    def _passages(self, tree: int, border: Border, points: Region, order: int) -> list[_Passage]:
        """What a tree can do at these points of a border: the most usual first, to make good examples."""

        def reached(nudged: bool) -> list[tuple[int, Region]]:
            leaves = range(len(self._scores[tree]))
            found = ((leaf, border.restrict(self.leaf_region(tree, leaf), nudged)) for leaf in leaves)
            return [(leaf, region) for leaf, region in found if not (points & region).is_empty()]

        scores, rows = self._scores[tree], self._rows[tree]
        passages = [
            _Passage(under, over, piece, order * (scores[under] - scores[over]))
            for (under, below), (over, above) in product(reached(True), reached(False))
            for piece in (below & above).pieces()
        ]
        return sorted(passages, key=lambda one: (one.under != one.over, -rows[one.under]))


class _PassageSearch:
    """Chooses a passage through each tree at once, within the limit on work for one feature."""

    def __init__(self, feature_name: str) -> None:
        self._name, self._intersections = feature_name, 0

    def harmful(
        self, points: Region, harm: float, others: dict[int, list[_Passage]], corners: bool
    ) -> Iterator[Crossing]:
        """Choices of a passage for each other tree that share one of the points, and leave some harm.

        Only the trees that can still move the total decide that, so the search never returns past the rest.
        """
        open_to = {tree: self._still_open(passages, points) for tree, passages in others.items()}
        harms = {tree: {one.harm for one in passages} for tree, passages in open_to.items()}
        if harm + sum(map(max, harms.values())) <= 0:
            return
        if not others:
            yield {}
            return
        # First a tree that must move the total; then one that can add harm, if needed; then any mover.
        tree = min(
            harms, key=lambda one: (0 in harms[one], harm <= 0 and max(harms[one]) <= 0, harms[one] == {0})
        )
        passages = open_to.pop(tree)
        needs_gain = harm <= 0 and 0 in harms[tree]
        if needs_gain and not corners:
            return
        tried = (one for one in passages if one.harm > 0 or not needs_gain)
        shared = [(one, points & one.points) for one in tried if self._is_open(one, points)]
        for one, both in sorted(shared, key=lambda pair: pair[1].needs_missing_value()):
            for way in self.harmful(both, harm + one.harm, open_to, corners):
                yield {tree: (one.under, one.over)} | way
        if needs_gain:  # The harm must then come from another tree, whichever leaves this one has.
            harmless = [one._replace(harm=min(one.harm, 0)) for one in passages]
            yield from self.harmful(points, harm, open_to | {tree: harmless}, corners)

    def _still_open(self, passages: list[_Passage], points: Region) -> list[_Passage]:
        """A tree's passages that are open at these points. Once none can move the total, the rest wait."""
        if any(one.harm and self._is_open(one, points) for one in passages):
            return [one for one in passages if self._is_open(one, points)]
        return [one for one in passages if not one.harm]

    def _is_open(self, passage: _Passage, points: Region) -> bool:
        self._intersections += 1
        if self._intersections > MOST_INTERSECTIONS:
            raise TooIntricateError(
                f"The effect of {self._name!r} cannot be checked exactly. So many of the scorecard's trees "
                f"read it that the check would pass its limit of {MOST_INTERSECTIONS:,} steps."
            )
        return not (points & passage.points).is_empty()
