"""Putting one row's answer into words. Nothing is approximated, because the path is the computation."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bitao.explanation.listing import listing_of
from bitao.explanation.points import PointsTable
from bitao.explanation.results import Change, Counterfactual, Explanation, Row, Step, Value
from bitao.explanation.rules import Rules
from bitao.explanation.wording.labels import Labels
from bitao.formatting import level_text, number_text, rounded_text, telling_digits, value_text
from bitao.model.conditions import ByCase, Condition, Presence, conjunction, verdict
from bitao.model.ensemble import Ensemble
from bitao.model.splits import Cases, IsMissing, Line, Node
from bitao.model.tree import conditions_to

# A sum this close to its threshold, for the size of its terms, is on the line by a calculator.
_ROUNDING = 2**-50


class Narrator:
    """Words for one model's answers, each known by its number: a tree's leaf, or a scorecard's nth total."""

    def __init__(self, model: Ensemble, labels: Labels | None = None) -> None:
        self.model, self.rules = model, listing_of(model, labels)
        self.wording, self._evidence = self.rules.wording, self.rules.evidence
        lines = self.rules if isinstance(self.rules, PointsTable) else ()
        self._points = {(line.tree, line.node): line.points for line in lines}

    def answer(self, number: int) -> dict[str, Any]:
        """The prediction, the leaf or the points, and the probabilities."""
        model, shares = self.model, self.model.predictions.probabilities
        by_class = (
            None
            if shares is None
            else dict(zip(model.target.class_texts, shares[number].tolist(), strict=True))
        )
        key = "leaf" if isinstance(self.rules, Rules) else "points"
        return {
            "prediction": model.predicted_labels[number],
            key: model.lowest_total + number,
            "probabilities": by_class,
        }

    def counterfactual(
        self, row: Row, new: Mapping[int, float], distance: float, number: int
    ) -> Counterfactual:
        """The new values that take a row to another answer."""
        schema = self.model.schema
        changes = tuple(
            Change(schema.names[index], row.value(schema, index), schema[index].decode_value(value))
            for index, value in sorted(new.items())
        )
        said = " and ".join(
            f"{self.wording.column(name)} from {value_text(current)} to {self._value(name, suggested)}"
            for name, current, suggested in (vars(change).values() for change in changes)
        )
        key = self.model.lowest_total + number
        place = f"leaf {key}" if isinstance(self.rules, Rules) else f"{key} points"
        text = f"{said}: {self._outcome(number)}, {place}"
        return Counterfactual(changes=changes, distance=distance, text=text, **self.answer(number))

    def explanation(
        self,
        row: Row,
        number: int,
        reasons: Sequence[str] = (),
        counterfactuals: Sequence[Counterfactual] = (),
        notes: Sequence[str] = (),
    ) -> Explanation:
        model, rules, target = self.model, self.rules, self.model.target
        if isinstance(rules, Rules):
            node, group = rules[number].node, f"Leaf {number}"
            conditions = conditions_to(rules.model.tree, model.schema, node)
            words = conjunction([self._words(row, condition) for condition in conditions])
            own: dict[str, Any] = {"rule": rules[number].text, "rule_words": words}
        else:
            band = int(rules.model.band_of(model.lowest_total + number))
            node, own = int(rules.model.bands.leaf_nodes[band]), {"start": rules.start}
            group = f"{model.lowest_total + number} points. Totals of {rules.band_text(band)}"
        statistics, rated = model.statistics, self._rated(number)
        if statistics.class_rows is not None and rated is not None:
            own["class_rows"] = dict(
                zip(target.class_texts, statistics.class_rows[node].tolist(), strict=True)
            )
            own["rate_class"] = target.class_texts[rated]
        estimate, answer = statistics.estimate(node, rated), self._outcome(number)
        if target.cutoff is not None and rated is not None:
            event = level_text(target.class_texts[rated])
            answer += f"; {event} is predicted from {self._chance(target.cutoff, number)}"
        evidence = self._evidence.node_text(node, rated, interval=True, named=True)
        has_interval = " [95% interval]" * bool(self._evidence.interval_text(estimate))
        steps = tuple(self._steps(row))
        warning = None
        if steps and all(value is None for step in steps for value in step.values.values()):
            warning = "This row lacks every value that was tested: its answer rests on gaps alone."
        return Explanation(
            **self.answer(number),
            **own,
            conditions=steps,
            rows=int(statistics.rows[node]),
            rate=None if rated is None else estimate.value,
            interval=None if estimate.low is None or estimate.high is None else (estimate.low, estimate.high),
            summary=f"{answer}\n{group}, in training{has_interval}: {evidence}",
            notes=tuple(filter(None, (warning, *self._oddities(row, steps), *notes))),
            reasons=tuple(reasons),
            counterfactuals=tuple(counterfactuals),
            warning=warning,
        )

    def _rated(self, number: int) -> int | None:
        """The class whose probability speaks for an answer: the event, or else the prediction."""
        event, has_classes = self.model.target.event, len(self.model.target.class_texts) > 0
        return int(self.model.predictions.prediction[number]) if event is None and has_classes else event

    def _chance(self, chance: float, number: int) -> str:
        """With the digits that tell an answer's probability from the cut-off, and from certainty."""
        shares = self.model.predictions.probabilities
        assert shares is not None
        marks = [float(shares[number, self._rated(number)]), self.model.target.cutoff or 0.5, 1.0]
        return f"{chance:.{telling_digits(marks, kind='%', least=1, most=6)}%}"

    def _outcome(self, number: int) -> str:
        """`status = good (probability of bad 12.5%)`."""
        text, rated, shares = (
            self._evidence.answer_text(number),
            self._rated(number),
            self.model.predictions.probabilities,
        )
        if rated is None or shares is None:
            return text
        chance = self._chance(shares[number, rated], number)
        return f"{text} (probability of {level_text(self.model.target.class_texts[rated])} {chance})"

    def _value(self, name: str, value: Value) -> str:
        return (
            self.wording.amount(name, number_text(value)) if isinstance(value, float) else value_text(value)
        )

    def _words(self, row: Row, condition: Condition) -> str:
        """A condition that the row met, with the gap or new level that rules leave to a note."""
        words, values = (
            self.wording.condition(condition),
            [row.encoded[index] for index in condition.features],
        )
        if isinstance(condition, Presence):
            return words
        if any(map(math.isnan, values)):
            tail = " or missing" * (not words.endswith(" or missing"))
        else:
            tail = " or unseen" * (not row.unseen.keys().isdisjoint(condition.features))
        if self.wording.is_ratio(condition) and values[1] <= 0:  # Dividing by it would turn the test round.
            words += f", read as {replace(condition, missing=False).text(self.model.schema)}"
        return words + "," * bool(tail and isinstance(condition, ByCase)) + tail

    def _steps(self, row: Row) -> Iterator[Step]:
        model = self.model
        for index, (tree, leaf) in enumerate(zip(model.trees, model.leaves_of(row.encoded), strict=True)):
            for number, left in tree.path_to(int(tree.leaf_nodes[leaf])):
                child = int((tree.left if left else tree.right)[number])
                points = self._points.get((index, child), 0) if isinstance(self.rules, PointsTable) else None
                yield replace(self._step(row, number, tree.nodes[number], left), tree=index, points=points)

    def _step(self, row: Row, number: int, node: Node, left: bool) -> Step:
        schema, wording = self.model.schema, self.wording
        condition = node.side(left, schema)
        values = {schema.names[index]: row.value(schema, index) for index in node.features}
        detail = ", ".join(
            f"{wording.column(name)} = {self._value(name, value)}" for name, value in values.items()
        )
        step = Step(number, condition.text(schema), values, words=self._words(row, condition), detail=detail)
        if None in values.values():
            return replace(step, decided_by="missing", detail=f"{detail}; decided by the gap")
        if not isinstance(node, IsMissing) and not row.unseen.keys().isdisjoint(node.features):
            return replace(step, decided_by="unseen", detail=f"{detail}; a level never seen in training")
        if isinstance(node, Cases) and isinstance(condition, ByCase):
            cells = np.zeros((1, max(node.features) + 1))
            cells[0, node.features] = [row.encoded[index] for index in node.features]
            [own] = node.case_of(cells)
            node, (_, met) = node.cases[own].test, condition.cases[own]
            detail += f"; in this case {verdict(met, schema) or wording.condition(met)}"
        if not isinstance(node, Line):
            return replace(step, detail=detail)
        name, (x, y) = schema.names[node.feature1], (row.encoded[node.features[at]] for at in (0, -1))
        total, threshold = float(node.project(x, y)), node.printed_threshold
        if not math.isfinite(total - threshold):
            return replace(step, detail=detail)
        if len(node.features) == 2:
            if abs(total - threshold) <= _ROUNDING * max(abs(x), abs(total)):
                total = threshold
            if wording.is_ratio(condition) and y > 0:
                detail += f" give {rounded_text(x / y, 6)}"
            limit = rounded_text(node.w1 * (threshold - node.w2 * y), 6)
            detail += f"; limit for {wording.column(name)} {wording.amount(name, limit)}"
        margin = abs(total - threshold)
        detail += f"; margin {wording.amount(name, rounded_text(margin, 6))}"
        return replace(step, total=total, margin=margin, detail=detail)

    def _oddities(self, row: Row, steps: Sequence[Step]) -> Iterator[str]:
        """What sets the row's values apart from the training rows, on which the figures rest."""
        schema = self.model.schema
        tested = dict.fromkeys(name for step in steps for name in step.values)
        used = {schema.names[index]: index for index in self.model.used_indices}
        for name in tested | used:
            value, seen = row.value(schema, used[name]), self.model.statistics.columns[used[name]]
            column = self.wording.column(name)
            # Off the path a gap changes nothing, but a far value still makes the row unlike the leaf's own.
            if value is None:
                if name in tested and not seen.missing:
                    yield f"{column} is missing, which it never was in training."
            elif isinstance(value, str):
                if used[name] in row.unseen:
                    yield f"{column} = {value_text(value)} was never seen in training."
            elif (
                seen.minimum is not None
                and seen.maximum is not None
                and not seen.minimum <= value <= seen.maximum
            ):
                span = f"{number_text(seen.minimum)} to {self._value(name, seen.maximum)}"
                yield f"{column} = {self._value(name, value)} lies outside the training range, {span}."
