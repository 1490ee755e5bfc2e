"""A scorecard's reasons: the characteristics on which a row fell short, put into words."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from bitao.explanation.reasons.codes import Coding
from bitao.explanation.reasons.moves import Move, Moves
from bitao.explanation.reasons.phrases import Phrases
from bitao.explanation.reasons.shortfalls import Shortfall, shortfalls_of
from bitao.explanation.reasons.table import Gate, Reason, reachable
from bitao.formatting import number_text
from bitao.model.bin_trees import leaf_groups, ratio_of
from bitao.model.conditions import Levels, Presence, for_known_values, merge
from bitao.model.tree import conditions_to

_MOST_LISTED = 4


class _Finding(NamedTuple):
    """What is true of the rows that pass a gate. `way` is as `Coding.text` takes it."""

    gate: Gate
    features: tuple[int, ...]
    way: str
    plain: str


class CardReasons:
    """`sign` is 1 if more points count against a row, and -1 if fewer do."""

    def __init__(self, phrases: Phrases, coding: Coding, sign: int) -> None:
        self._model = model = phrases.model
        self._phrases, self._coding = phrases, coding
        self._merits = [(-sign * values).tolist() for values in model.leaf_values]
        self._moves, self._shortfalls = Moves(model, self._merits), shortfalls_of(model, sign)
        self._groups = [
            {leaf: group for group in leaf_groups(tree, model.schema) for leaf in group.leaves}
            for tree in model.trees
        ]

    def by_leaf(self) -> tuple[tuple[tuple[Reason, ...], ...], ...]:
        """Trees on the same columns share a subject, so what one gains offsets what another loses."""
        places = [(t, leaf, one) for t, own in enumerate(self._shortfalls) for leaf, one in enumerate(own)]
        findings = {
            (tree, leaf): list(self._findings(tree, leaf, one.features))
            for tree, leaf, one in places
            if one.points > 0
        }
        weights: Counter[tuple[tuple[int, ...], str]] = Counter()
        subjects: dict[frozenset[int], set[int]] = {}
        for tree, leaf, one in places:
            rows = int(self._model.tree_statistics[tree].rows[self._model.trees[tree].leaf_nodes[leaf]])
            for key in {(finding.features, finding.way) for finding in findings.get((tree, leaf), ())}:
                weights[key] += rows * one.points  # type: ignore[assignment]
            if findings.get((tree, leaf)):
                subjects.setdefault(frozenset(one.features), set()).add(tree)
        self._coding.settle_ways(weights)
        numbers = {subject: number for number, subject in enumerate(subjects)}

        def reasons(tree: int, leaf: int, shortfall: Shortfall) -> tuple[Reason, ...]:
            subject, wordings = frozenset(shortfall.features), dict[Gate, str]()
            for gate, features, way, plain in findings.get((tree, leaf), ()):
                wordings.setdefault(gate, self._coding.text(features, way, plain))
            if shortfall.points < 0 and subjects.get(subject, set()) - {tree}:
                wordings[()] = ""
            if not wordings:
                return ()
            return (Reason(numbers[subject], shortfall.features, shortfall.points, reachable(wordings)),)

        return tuple(
            tuple(reasons(tree, leaf, one) for leaf, one in enumerate(own))
            for tree, own in enumerate(self._shortfalls)
        )

    def _findings(self, tree: int, leaf: int, features: tuple[int, ...]) -> Iterator[_Finding]:
        if (
            self._groups[tree][leaf].missing_in
            and self._model.history.arguments.get("learn_missing") is False
        ):
            return
        if len(features) == 1:
            yield from self._of_column(tree, leaf, features[0])
        elif features:
            yield from self._of_pair(tree, leaf, features)

    def _of_column(self, tree: int, leaf: int, feature: int) -> Iterator[_Finding]:
        """Only a row that would gain by another value is told of this one."""
        phrases, own = self._phrases, (feature,)
        absent, present = Presence(own, True), Presence(own, False)
        code, is_numeric = self._groups[tree][leaf].special_code, self._model.schema[feature].is_numeric
        moves = self._moves.gaining(tree, leaf, present, directed=is_numeric and code is None)
        if self._moves.reaches(tree, leaf, absent):
            lacking = self._moves.gaining(tree, leaf, absent, directed=False)
            only = (absent,) if self._moves.reaches(tree, leaf, present) else ()
            for gate, _ in lacking:
                yield _Finding((*only, *gate), own, "missing", phrases.unknown(feature, "missing"))
            if all(gate for gate, _ in lacking):
                moves = [Move((present, *gate), way) for gate, way in moves]
        unseen = Levels(own, frozenset(), unseen=True)
        if not is_numeric and self._moves.reaches(tree, leaf, unseen):
            for gate, way in moves:
                kind = "unseen" if way == "other" else way
                yield _Finding((unseen, *gate), own, kind, phrases.unknown(feature, "unseen"))
        for gate, way in moves:
            if way in ("high", "low"):
                yield _Finding(gate, own, way, phrases.extreme(feature, way))
            elif code is not None:
                yield _Finding(
                    gate, own, way, phrases.reason(f"{phrases.name(feature)} = {number_text(code)}")
                )
            else:
                is_level = way == "other" and not is_numeric
                levels = self._levels(tree, leaf, feature) if is_level else None
                words = phrases.wording.condition(levels) if levels else f"value of {phrases.name(feature)}"
                yield _Finding(gate, own, "level" if is_level else way, phrases.reason(words))

    def _levels(self, tree: int, leaf: int, feature: int) -> Levels | None:
        """The levels that lead to a leaf, if they are few enough to list in a letter."""
        own = self._model.trees[tree]
        conditions = conditions_to(own, self._model.schema, int(own.leaf_nodes[leaf]))
        on_levels = [one for one in conditions if isinstance(one, Levels) and one.features == (feature,)]
        found = next((for_known_values(one) for one in merge(on_levels)), None)
        if not isinstance(found, Levels):
            return None
        n_others = len(self._model.schema[feature].levels or ()) - len(found.codes)
        is_short = len(found.codes) <= _MOST_LISTED or (found.unseen and n_others <= _MOST_LISTED)
        return found if is_short else None

    def _of_pair(self, tree: int, leaf: int, features: tuple[int, ...]) -> Iterator[_Finding]:
        """The pair is one thing. It is no reason where only a missing value would do better."""
        phrases, own, merits = self._phrases, self._model.trees[tree], self._merits[tree]
        known = [at for at, group in self._groups[tree].items() if not group.missing_in]
        if merits[leaf] >= max(merits[at] for at in known):
            return
        features = ratio_of(own) or features
        pair = phrases.pair(
            features, [node.side(True, self._model.schema) for node in own.nodes if node.features]
        )
        for feature in features:
            if self._moves.reaches(tree, leaf, absent := Presence((feature,), True)):
                text = phrases.reason(f"{pair} ({phrases.name(feature)} not supplied)")
                finding = _Finding((absent,), features, "missing", text)
                if not self._moves.reaches(tree, leaf, replace(absent, missing=False)):
                    yield finding._replace(gate=())
                    return
                yield finding
        first = self._coding.directed_feature(features)
        if first is not None and self._model.schema[first].is_numeric:
            for gate, way in self._moves.gaining(tree, leaf, Presence((first,), False), directed=True):
                if way in ("high", "low"):
                    yield _Finding(gate, features, way, phrases.reason(pair))
        yield _Finding((), features, "pair", phrases.reason(pair))
