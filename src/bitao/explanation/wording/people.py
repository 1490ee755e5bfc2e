"""Conditions as a person would say them. The text that programs read is in `bitao.model.conditions`."""

import math
from dataclasses import replace

from bitao.explanation.wording.labels import Labels, checked_labels
from bitao.formatting import level_text, name_text, number_text, words_text
from bitao.model.conditions import Bounds, ByCase, Condition, Levels, Presence, verdict
from bitao.model.ensemble import Ensemble
from bitao.model.splits import IsMissing, Node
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

    def had_missing(self, features: tuple[int, ...]) -> bool:
        return any(self._columns[feature].missing for feature in features)

    def side_name(self, word: str, split: Node, left: bool) -> str:
        """A word such as `yes`, with "or missing" on the side that missing values took in training."""
        takes_missing = split.missing_left == left and not isinstance(split, IsMissing)
        return f"{word} or missing" if takes_missing and self.had_missing(split.features) else word

    def condition(self, condition: Condition, *, say_missing: bool = True) -> str:
        """It says "or missing" only of columns that had missing values in training."""
        if isinstance(condition, Presence):
            name = self.column(self.schema.names[condition.features[0]])
            return f"{name} is {'missing' if condition.missing else 'present'}"
        or_missing = say_missing and condition.missing and self.had_missing(condition.features)
        if isinstance(condition, ByCase):
            return f"{self._by_case(condition)}, or missing" if or_missing else self._by_case(condition)
        words = self._bounds(condition) if isinstance(condition, Bounds) else self._levels(condition)
        return f"{words} or missing" if or_missing else words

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
            needs_both = not condition.missing and self.had_missing(condition.features)
            return f"{last_when} or {then}, with neither missing" if needs_both else f"{last_when} or {then}"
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
        if not inside:
            return f"{self.column(feature.name)} is a level never seen in training"
        # "Not in" takes in unseen levels, so only the side that they take may say it.
        negated = condition.unseen and 0 < len(outside) < len(inside)
        listed = outside if negated else inside
        if len(listed) == 1:
            return f"{self.column(feature.name)} {'!=' if negated else '='} {listed[0]}"
        return f"{self.column(feature.name)} {'not in' if negated else 'in'} {self.level_set(listed)}"

    def level_set(self, levels: list[str]) -> str:
        return f"{{{', '.join(levels)}}}"

    def _bounds(self, condition: Bounds) -> str:
        names = [self.schema.names[feature] for feature in condition.features]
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
        return [note for note in (self.ratio_note(), self.missing_note()) if note]

    def value_notes(self) -> list[str]:
        """What someone who decides by hand must know of the values: codes for missing, and known levels."""
        notes = []
        for feature in (self.schema[index] for index in self.model.used_indices):
            name = self.column(feature.name)
            if codes := [*map(number_text, feature.missing_numbers), *map(level_text, feature.missing_texts)]:
                notes.append(f"In {name}, {' or '.join(codes)} means missing.")
            if feature.levels:
                notes.append(f"The levels of {name} are {', '.join(map(level_text, feature.levels))}.")
        return notes

    def ratio_note(self) -> str | None:
        sides = (
            node.side(True, self.schema) for tree in self.model.trees for node in tree.nodes if node.features
        )
        ratios = [side for side in sides if self.is_ratio(side)]
        if not ratios:
            return None
        names = dict.fromkeys(self.column(self.schema.names[ratio.features[1]]) for ratio in ratios)
        return (
            f"Training saw only positive values of {' and '.join(names)}. For zero or less, multiply "
            "instead of dividing: read a / b < 2 as a < 2*b."
        )

    def missing_note(self) -> str | None:
        """Where an unseen level goes, and a missing value in a column that had none."""
        unsaid, exceptions = False, []
        for tree, statistics in zip(self.model.trees, self.model.tree_statistics, strict=True):
            for node in tree.decision_nodes.tolist():
                split, had_missing = tree.nodes[node], self.had_missing(tree.nodes[node].features)
                if isinstance(split, IsMissing) or (had_missing and not self._has_levels(split.features)):
                    continue
                unsaid = True
                left, right = statistics.rows[[tree.left[node], tree.right[node]]]
                if not had_missing and (left <= right if split.missing_left else right <= left):
                    side = replace(split.side(split.missing_left, self.schema), missing=False)
                    exceptions.append(self.condition(side))
        if not unsaid:
            return None
        note = (
            'Where neither side of a condition says "or missing", a missing value takes the side that more '
            "training rows took"
        )
        if self._has_levels(self.model.used_indices):
            note = f"A level never seen in training counts as missing. {note}"
        if exceptions:
            note += f"; but it counts as meeting {'; '.join(dict.fromkeys(exceptions))}"
        return f"{note}."

    def _has_levels(self, features: tuple[int, ...]) -> bool:
        return not all(self.schema[feature].is_numeric for feature in features)
