"""Conditions as a person would say them. The text that programs read is in `bitao.model.conditions`."""

import math
from collections.abc import Collection, Mapping
from functools import cached_property, partial

from bitao.explanation.wording.labels import Labels, checked_labels
from bitao.explanation.wording.stand_ins import NotedStandIns
from bitao.formatting import level_text, listed, name_text, number_text, value_text, words_text
from bitao.model.conditions import (
    Bounds,
    ByCase,
    Condition,
    Levels,
    Presence,
    stand_in_text,
    stand_ins_of,
    stand_ins_text,
    verdict,
    without_stand_in,
)
from bitao.model.ensemble import Ensemble
from bitao.model.splits import Node
from bitao.model.tree import Tree, conditions_to


class Wording:
    """One model's columns and conditions in words. No number in a condition is rounded."""

    def __init__(self, model: Ensemble, labels: Labels | None = None) -> None:
        self.model, self.schema, self._columns = model, model.schema, model.statistics.columns
        self.labels = checked_labels(labels, model)

    def column(self, name: str) -> str:
        """A feature or the target, by its label if it has one."""
        return words_text(self.labels[name].name) if name in self.labels else name_text(name)

    def unit(self, name: str) -> str:
        return words_text(self.labels[name].unit) if name in self.labels else ""

    def title(self, name: str) -> str:
        """`income (EUR)`, as on an axis."""
        return f"{self.column(name)} ({self.unit(name)})" if self.unit(name) else self.column(name)

    def amount(self, name: str, number: str) -> str:
        """A printed number with its column's unit."""
        return f"{number} {self.unit(name)}".rstrip()

    def value(self, name: str, value: float | str | None) -> str:
        """A row's own value: a number with its unit, a level, or missing."""
        return self.amount(name, number_text(value)) if isinstance(value, float) else value_text(value)

    def values(self, values: Mapping[str, float | str | None]) -> str:
        """`income = 2400 EUR, job = fixed`."""
        return ", ".join(f"{self.column(name)} = {self.value(name, value)}" for name, value in values.items())

    def had_missing(self, features: Collection[int]) -> bool:
        return any(self._columns[feature].missing for feature in features)

    def side_name(self, word: str, split: Node, left: bool) -> str:
        """A word such as `yes`, with "or missing" on the side that missing values took in training."""
        return f"{word} {self.or_missing(split.side(left, self.schema))}".rstrip()

    def or_missing(self, condition: Condition) -> str:
        """The words for the missing values that meet a condition, if training had any. Else nothing."""
        lacking = without_stand_in(condition)
        if isinstance(condition, Presence) or not (condition.missing and self.had_missing(lacking)):
            return ""
        if not stand_ins_of(condition):
            return "or missing"
        return f"or {self._name(lacking.pop())} is missing"

    def condition(
        self, condition: Condition, *, say_missing: bool = True, stand_ins_for: Collection[int] | None = None
    ) -> str:
        """It speaks of missing values only in columns that had them in training, or in `stand_ins_for`."""
        if isinstance(condition, Presence):
            name = self._name(condition.features[0])
            return f"{name} is {'missing' if condition.missing else 'present'}"
        if isinstance(condition, ByCase):
            words, joint = self._by_case(condition), ", "
        else:
            words = self._bounds(condition) if isinstance(condition, Bounds) else self._levels(condition)
            joint = " "
        words += stand_ins_text(self._printed_stand_ins(condition, stand_ins_for), self.schema, self.column)
        or_missing = say_missing and self.or_missing(condition)
        return f"{words}{joint}{or_missing}" if or_missing else words

    def _printed_stand_ins(
        self, condition: Condition, wanted: Collection[int] | None = None
    ) -> dict[int, float]:
        return {
            feature: stand_in
            for feature, stand_in in stand_ins_of(condition).items()
            if (feature not in self._noted.usual if wanted is None else feature in wanted)
        }

    @cached_property
    def _noted(self) -> NotedStandIns:
        return NotedStandIns(self.model, [side for side in self._left_sides() if len(side.features) == 2])

    def clause(self, condition: Condition) -> str:
        """A condition that is to stand beside others."""
        is_either = isinstance(condition, ByCase) and "always" in self._verdicts(condition)
        return f"({self.condition(condition)})" if is_either else self.condition(condition)

    def conditions_to(self, tree: Tree, node: int) -> list[str]:
        """What the rows that reach a node have in common."""
        conditions = conditions_to(tree, self.schema, node)
        return list(map(self.clause if len(conditions) > 1 else self.condition, conditions))

    def _verdicts(self, condition: ByCase) -> list[str | None]:
        return [verdict(then, self.schema) for _, then in condition.cases]

    def _by_case(self, condition: ByCase) -> str:
        """Two cases of which one is settled are a plain "and" or "or". Any other settled case comes last."""
        verdicts = zip(self._verdicts(condition), condition.cases, strict=True)
        cases = [
            (outcome, self.condition(when), outcome or self.condition(then))
            for outcome, (when, then) in sorted(verdicts, key=lambda case: case[0] is not None)
        ]
        *first, (outcome, last_when, last_then) = cases
        if len(first) == 1 and outcome and not first[0][0]:
            _, when, then = first[0]
            if outcome == "never":
                return f"{when} and {then}"
            if condition.missing or not self.had_missing(without_stand_in(condition)):
                return f"{last_when} or {then}"
            if not stand_ins_of(condition):
                return f"{last_when} or {then}, with neither missing"
        return "".join(f"{then} if {when}, " for _, when, then in first) + f"else {last_then}"

    def _levels(self, condition: Levels) -> str:
        feature = self.schema[condition.features[0]]
        inside, outside = (
            [
                level_text(level)
                for code, level in enumerate(feature.levels or ())
                if (code in condition.codes) == own
            ]
            for own in (True, False)
        )
        if not inside and not (feature.partial and outside):
            return f"{self.column(feature.name)} is a level never seen in training"
        # "Not in" takes in unseen levels, so only the side that they take may say it.
        negated = condition.unseen and bool(outside) and (feature.partial or len(outside) < len(inside))
        named = outside if negated else inside
        if len(named) == 1:
            return f"{self.column(feature.name)} {'!=' if negated else '='} {named[0]}"
        return f"{self.column(feature.name)} {'not in' if negated else 'in'} {self.level_set(named)}"

    def level_set(self, levels: list[str]) -> str:
        return f"{{{', '.join(levels)}}}"

    def _bounds(self, condition: Bounds) -> str:
        names = [self.schema.names[feature] for feature in condition.features]
        if (truth := condition.truth(self.schema)) is not None:
            return f"{self.column(names[0])} = {value_text(truth)}"
        sign, (low, high) = condition.weights[0], condition.printed_ends
        # With the first feature positive: each comparison that it must pass, and with what.
        ends = [(">=", low), ("<", high)] if sign > 0 else [(">", -high), ("<=", -low)]
        ends = [(symbol, end) for symbol, end in ends if math.isfinite(end)]
        one_unit = len({self.unit(name) for name in names}) == 1
        first, *second = (self.column(name) if one_unit else self.title(name) for name in names)
        weight = sign * condition.weights[-1]
        term = second and (second[0] if abs(weight) == 1 else f"{number_text(abs(weight))}*{second[0]}")
        if second and weight < 0 and len(ends) == 1:
            ((symbol, end),) = ends
            if end == 0 and self.is_ratio(condition):
                return f"{first} / {second[0]} {symbol} {number_text(-weight)}"
            if end == 0:
                return f"{first} {symbol} {term}"
            if end < 0:
                return f"{first} {symbol} {term} - {number_text(-end)}"
            if weight != -1:
                return f"{first} {symbol} {number_text(end)} + {term}"
        total = f"{first} {'-' if weight < 0 else '+'} {term}" if second else first
        if not ends:
            return f"{total} is any number"
        symbol, end = ends[-1]
        last = self.amount(names[0], number_text(end)) if one_unit else number_text(end)
        lower = f"{number_text(ends[0][1])} {ends[0][0].replace('>', '<')} " if len(ends) == 2 else ""
        return f"{lower}{total} {symbol} {last}"

    def is_ratio(self, condition: Condition) -> bool:
        """Whether it is a line through zero, whose second feature was always positive."""
        if not isinstance(condition, Bounds) or len(condition.features) < 2:
            return False
        weight, ends = math.prod(condition.weights), set(map(abs, condition.printed_ends))
        denominator = self._columns[condition.features[1]]
        return weight < 0 and weight != -1 and ends == {0, math.inf} and (denominator.minimum or 0) > 0

    def question(self, split: Node) -> str:
        """A split's condition, which the rows that go left meet."""
        return self.condition(split.side(True, self.schema), say_missing=False)

    def notes(self) -> list[str]:
        """What the conditions leave unsaid, once for the whole model."""
        return [
            note
            for note in (self.ratio_note(), self.truth_note(), self.missing_note(), *self.stand_in_notes())
            if note
        ]

    def value_notes(self) -> list[str]:
        """What someone who decides by hand must know of the values: codes for missing, and known levels."""
        notes = []
        for feature in (self.schema[index] for index in self.model.used_indices):
            name = self.column(feature.name)
            if codes := [*map(number_text, feature.missing_numbers), *map(level_text, feature.missing_texts)]:
                notes.append(f"In {name}, {' or '.join(codes)} means missing.")
            if feature.levels:
                others = ", and rare ones that go as unseen ones do" if feature.partial else ""
                notes.append(
                    f"The levels of {name} are {', '.join(map(level_text, feature.levels))}{others}."
                )
        return notes

    def _left_sides(self) -> list[Condition]:
        trees = self.model.trees
        return [node.side(True, self.schema) for tree in trees for node in tree.nodes if node.features]

    def stand_in_notes(self) -> list[str]:
        """How to read the stand-ins that conditions print, and then those that they do not."""
        notes, noted = [], self._noted
        if printed := next(filter(None, map(self._printed_stand_ins, self._left_sides())), None):
            feature, stand_in = next(iter(printed.items()))
            example = stand_ins_text({feature: stand_in}, self.schema, self.column).lstrip()
            name, value = self._name(feature), stand_in_text(self.schema[feature], stand_in)
            notes.append(f"{example} is a stand-in: in that condition, a missing {name} counts as {value}.")
        if noted.usual:
            notes.append(
                "Some columns were seldom or never missing in training. If one is missing in a condition "
                f"on two columns, it counts as this value: {'; '.join(map(self._noted_text, noted.usual))}."
            )
        return notes + list(
            dict.fromkeys(
                f"Exception: {self.condition(side, say_missing=False, stand_ins_for=features)}."
                for side, features in noted.exceptions.items()
            )
        )

    def _noted_text(self, feature: int) -> str:
        """`amount = 1000 (700 with price)`."""
        value = partial(stand_in_text, self.schema[feature])
        others = [
            f"{value(one)} with {self._name(other)}" for other, one in self._noted.beside[feature].items()
        ]
        usual = f"{self._name(feature)} = {value(self._noted.usual[feature])}"
        return f"{usual} ({', '.join(others)})" if others else usual

    def _name(self, feature: int) -> str:
        return self.column(self.schema.names[feature])

    def truth_note(self) -> str | None:
        sums = (side for side in self._left_sides() if isinstance(side, Bounds) and len(side.features) == 2)
        has_truths = any(self.schema[feature].boolean for side in sums for feature in side.features)
        return "In a sum, true counts as 1 and false as 0." if has_truths else None

    def ratio_note(self) -> str | None:
        ratios = [side for side in self._left_sides() if self.is_ratio(side)]
        if not ratios:
            return None
        names = dict.fromkeys(self._name(ratio.features[1]) for ratio in ratios)
        return (
            f"Training saw only positive values of {listed(names)}. For zero or less, multiply "
            "instead of dividing: read a / b < 2 as a < 2*b."
        )

    def missing_note(self) -> str | None:
        """Where an unseen level goes, and a missing value in a column that had none."""
        unsaid, exceptions = False, []
        for tree, statistics in zip(self.model.trees, self.model.tree_statistics, strict=True):
            for node in tree.decision_nodes.tolist():
                split = tree.nodes[node]
                side = split.side(split.missing_left, self.schema)
                if isinstance(side, Presence) or not (lacking := without_stand_in(side)):
                    continue
                had_missing = self.had_missing(lacking)
                unsaid |= not had_missing or self._has_levels(lacking)
                left, right = statistics.rows[[tree.left[node], tree.right[node]]]
                if not had_missing and (left <= right if split.missing_left else right <= left):
                    exceptions.append(self.condition(side, say_missing=False))
        unseen = "A level never seen in training counts as missing."
        if not unsaid:
            stood_for = {feature for side in self._left_sides() for feature in stand_ins_of(side)}
            return unseen if self._has_levels(stood_for) else None
        value = "a missing value without a stand-in" if self.model.has_stand_ins else "a missing value"
        note = (
            f'Where neither side of a condition says "or missing", {value} takes the side that more '
            "training rows took"
        )
        if self._has_levels(self.model.used_indices):
            note = f"{unseen} {note}"
        if exceptions:
            note += f"; but it counts as meeting {'; '.join(dict.fromkeys(exceptions))}"
        return f"{note}."

    def _has_levels(self, features: Collection[int]) -> bool:
        return not all(self.schema[feature].is_numeric for feature in features)
