"""The rows of a scorecard's leaf that would do better with another value of one column, and which way.

A column may be in several trees, so what one of them gives for a move another may take back. Every tree that
reads the column is therefore counted, exactly.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise, product
from typing import Literal, NamedTuple

from bitao.explanation.reasons.table import Gate
from bitao.explanation.regions import EVERYWHERE, Region, region_of
from bitao.model.conditions import Bounds, Plain, Presence
from bitao.model.ensemble import Ensemble

# The regions that may be tried for one leaf and column. Only a column in many trees can need more.
_MOST_TRIES = 4000


class Move(NamedTuple):
    """Rows that pass the gate would gain. Their value is too high or too low, or else just not the best."""

    gate: Gate
    way: Literal["high", "low", "other", "unsettled"]


class _Piece(NamedTuple):
    """Some rows, and what a move gains them: in all trees, and in the leaf's own."""

    parts: Gate
    region: Region
    gain: int = 0
    own_gain: int = 0


class _TooIntricateError(Exception):
    pass


class Moves:
    """`merits` has what each leaf of each tree is worth to a row, where more is better."""

    def __init__(self, model: Ensemble, merits: Sequence[Sequence[int]]) -> None:
        self._model, self._merits, self._tries = model, merits, 0
        self._leaves, self._leaves_at = cache(self._find_leaves), cache(self._find_leaves_at)
        self._values, self._region = cache(self._find_values), cache(self._find_region)
        self._part_at = cache(_part_at)

    def reaches(self, tree: int, leaf: int, part: Plain) -> bool:
        """Whether any row of a leaf meets a condition."""
        return any(self._starts(tree, leaf, part))

    def gaining(self, tree: int, leaf: int, rows: Presence, directed: bool) -> list[Move]:
        """The moves for those of a leaf's rows that have the value, or lack it. Directed ones come first.

        Where the trees are too intricate to settle, the last move is `unsettled` and lets every row through.
        """
        found: list[Move] = []
        self._tries = 0
        try:
            found.extend(self._search(tree, leaf, rows, directed))
        except _TooIntricateError:
            found.append(Move((), "unsettled"))
        return found

    def _search(self, tree: int, leaf: int, rows: Presence, directed: bool) -> Iterator[Move]:
        (feature,) = rows.features
        others = [
            at for at, one in enumerate(self._model.trees) if at != tree and feature in one.used_features
        ]
        starts = waiting = list(self._starts(tree, leaf, rows))
        if not starts:
            return
        if not self._values(feature):
            raise _TooIntricateError
        for other in others:
            starts = self._split(starts, self._leaves(other), self._merits[other], -1)
        outcomes = cache(lambda value: self._after(starts, tree, others, feature, value))

        for value, way in self._attempts(tree, leaf, feature, directed):
            winners, losers = self._judged(outcomes(value), feature, value, way)
            gates: list[Gate] = []
            for winner in winners:
                is_covered = any(set(gate) <= set(winner.parts) for gate in gates)
                if not is_covered and self._meets_any(winner.region, waiting):
                    gates.append(self._widened(winner.parts, losers))
            yield from (Move(gate, way) for gate in gates)
            if gates:
                waiting = [
                    _Piece((), both)
                    for one, loser in product(waiting, losers)
                    if self._has_rows(both := one.region & loser.region)
                ]
            if not waiting:
                return

    def _attempts(
        self, tree: int, leaf: int, feature: int, directed: bool
    ) -> list[tuple[float, Literal["high", "low", "other"]]]:
        """The values to move to, those that the leaf's own tree likes best first."""
        merits, special = self._merits[tree], self._model.schema[feature].special_numbers

        def promise(value: float) -> tuple[int, int]:
            reached = [merits[own] for own, _ in self._leaves_at(tree, feature, value)] or [0]
            return max(reached), min(reached)

        values = sorted(self._values(feature), key=promise, reverse=True)
        ordinary = [v for v in values if directed and v not in special and promise(v)[0] > merits[leaf]]
        return [*product(ordinary, ("high", "low")), *((value, "other") for value in values)]  # type: ignore[list-item]

    def _after(
        self, starts: list[_Piece], tree: int, others: list[int], feature: int, value: float
    ) -> list[_Piece]:
        pieces = self._split(starts, self._leaves_at(tree, feature, value), self._merits[tree], 1, own=True)
        for other in others:
            pieces = self._split(pieces, self._leaves_at(other, feature, value), self._merits[other], 1)
        return pieces

    def _judged(
        self, pieces: list[_Piece], feature: int, value: float, way: str
    ) -> tuple[list[_Piece], list[_Piece]]:
        """Those that gain by going this way to the value, and the rest. A way must suit the own tree too."""
        winners = [one for one in pieces if one.gain > 0 and (way == "other" or one.own_gain > 0)]
        losers = [one for one in pieces if not (one.gain > 0 and (way == "other" or one.own_gain > 0))]
        if way == "other":
            return winners, losers
        sign = -1.0 if way == "high" else 1.0
        beyond, short = (Bounds((feature,), (sign,), **{end: sign * value}) for end in ("high", "low"))  # type: ignore[arg-type]
        going, staying = (self._split(winners, [(0, (side,))], [0], 0) for side in (beyond, short))
        return going, losers + staying

    def _widened(self, parts: Gate, losers: list[_Piece]) -> Gate:
        """Without the parts that are not needed to keep the losers out."""
        kept = tuple(dict.fromkeys(parts)) if losers else ()
        for part in sorted(kept, key=lambda one: -len(one.features)):
            fewer = tuple(one for one in kept if one != part)
            if not self._meets_any(self._region(fewer), losers):
                kept = fewer
        return kept

    def _starts(self, tree: int, leaf: int, part: Plain) -> Iterator[_Piece]:
        loss = -self._merits[tree][leaf]
        for own, parts in self._leaves(tree):
            if own == leaf and not (region := self._region((*parts, part))).is_empty():
                yield _Piece((*parts, part), region, loss, loss)

    def _split(
        self,
        pieces: Iterable[_Piece],
        leaves: Sequence[tuple[int, Gate]],
        merits: Sequence[int],
        sign: int,
        own: bool = False,
    ) -> list[_Piece]:
        """The pieces cut along a tree's leaves, whose merits they gain or give up."""
        found = []
        for piece, (leaf, parts) in product(pieces, leaves):
            if self._has_rows(region := piece.region & self._region(parts)):
                change = sign * merits[leaf]
                own_gain = piece.own_gain + (change if own else 0)
                found.append(_Piece(piece.parts + parts, region, piece.gain + change, own_gain))
        return found

    def _meets_any(self, region: Region, pieces: Iterable[_Piece]) -> bool:
        return any(self._has_rows(region & piece.region) for piece in pieces)

    def _has_rows(self, region: Region) -> bool:
        self._tries += 1
        if self._tries > _MOST_TRIES:
            raise _TooIntricateError
        return not region.is_empty()

    def _find_region(self, parts: Gate) -> Region:
        return self._region(parts[:-1]) & region_of(parts[-1], self._model.schema) if parts else EVERYWHERE

    def _find_leaves(self, index: int) -> list[tuple[int, Gate]]:
        """Each way into each leaf, as plain conditions."""
        tree, found = self._model.trees[index], []
        for leaf, node in enumerate(tree.leaf_nodes.tolist()):
            ways: list[Gate] = [()]
            for above, left in tree.path_to(node):
                options = tree.nodes[above].side(left, self._model.schema).alternatives()
                ways = [(*way, *option) for way, option in product(ways, options)]
                if len(options) > 1:
                    ways = [way for way in ways if not self._region(way).is_empty()]
            found += [(leaf, way) for way in ways]
        return found

    def _find_leaves_at(self, tree: int, feature: int, value: float) -> list[tuple[int, Gate]]:
        """The same, as what the other columns must meet when this one has a value."""
        found = []
        for leaf, parts in self._leaves(tree):
            left = [self._part_at(part, feature, value) for part in parts]
            if False not in left:
                found.append((leaf, tuple(part for part in left if not isinstance(part, bool))))
        return found

    def _find_values(self, feature: int) -> list[float]:
        """A value from each stretch of training's range that some tree tells from the others."""
        own, column = self._model.schema[feature], self._model.statistics.columns[feature]
        trees = (at for at, tree in enumerate(self._model.trees) if feature in tree.used_features)
        parts = {part for at in trees for _, gate in self._leaves(at) for part in gate}
        alone = [part for part in parts if part.features == (feature,)]
        if not own.is_numeric:
            values = [float(code) for code in range(len(own.levels or ()))]
        elif column.minimum is None or column.maximum is None:
            return []
        else:
            low, high = column.minimum, column.maximum
            cuts = (
                end * one.weights[0]
                for one in alone
                if isinstance(one, Bounds)
                for end in (one.low, one.high)
            )
            marks = sorted({low, high, *(cut for cut in (*cuts, *own.special_numbers) if low < cut < high)})
            middles = [a / 2 + b / 2 for a, b in pairwise(marks)]
            if column.whole:
                middles = [float(whole(one)) for one in middles for whole in (math.floor, math.ceil)]
            codes = [code for code in own.special_numbers if low <= code <= high]
            values = [one for one in (low, high, *middles, *codes) if one not in own.missing_numbers]
            if any(len(part.features) == 2 and feature in part.features for part in parts):
                return list(dict.fromkeys(values))
        kinds = {
            (value in own.special_numbers, *(bool(part.holds(value)) for part in alone)): value
            for value in reversed(values)
        }
        return sorted(kinds.values())


def _part_at(part: Plain, feature: int, value: float) -> Plain | bool:
    """What is left of a condition once a feature has a value."""
    if feature not in part.features:
        return part
    if not isinstance(part, Bounds) or len(part.features) == 1:
        return bool(part.holds(value))
    other = replace(part, stand_ins=(value, value)).without(part.features.index(feature))
    if other.low >= other.high:
        return part.missing and Presence((other.features[0],), True)
    if (other.low, other.high) == (-math.inf, math.inf):
        return part.missing or Presence((other.features[0],), False)
    return replace(other, missing=part.missing)
