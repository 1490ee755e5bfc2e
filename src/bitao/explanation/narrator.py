"""Putting one row's prediction into words. Nothing is approximated, because the path is the computation."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import Any

from numpy.typing import NDArray

from bitao.explanation.listing import listing_of
from bitao.explanation.points import PointsTable
from bitao.explanation.reasons import ReasonTable
from bitao.explanation.reasons.building import support_table
from bitao.explanation.reasons.charges import Charges, charges_of
from bitao.explanation.results import Change, Counterfactual, Explanation, Row, Step, Value
from bitao.explanation.wording.labels import Labels
from bitao.formatting import capitalised, number_text, rounded_text, telling_digits, value_text
from bitao.model.conditions import (
    ByCase,
    Condition,
    Presence,
    conjunction,
    for_known_values,
    stand_in_text,
    stand_ins_of,
    verdict,
)
from bitao.model.ensemble import Ensemble
from bitao.model.splits import Cases, IsMissing, Line
from bitao.model.tree import conditions_to

# A sum this close to its threshold, for the size of its terms, is on the line by a calculator.
_ROUNDING = 2**-50


def _stand_ins_used(row: Row, condition: Condition) -> dict[int, float]:
    return {
        index: stand_in
        for index, stand_in in stand_ins_of(condition).items()
        if math.isnan(row.encoded[index]) or index in row.unseen
    }


class Narrator:
    """Words for one model's predictions, each known by its index in `model.predictions`."""

    def __init__(self, model: Ensemble, labels: Labels | None = None) -> None:
        self.model, self.rules = model, listing_of(model, labels)
        self.wording, self._evidence = self.rules.wording, self.rules.evidence
        # Row after row meets the same few conditions, and wording one takes longer than all the rest.
        self._side, self._condition_words = cache(self._find_side), cache(self.wording.condition)

    def prediction_fields(self, number: int) -> dict[str, Any]:
        """The prediction, the leaf or the points, and the probabilities."""
        model, shares = self.model, self.model.predictions.probabilities
        return {
            "prediction": model.predicted_labels[number],
            model.link.total_name: model.totals[number],
            "probabilities": None if shares is None else self._by_class(shares[number]),
        }

    def _by_class(self, figures: NDArray[Any]) -> dict[str, Any]:
        return dict(zip(self.model.target.class_texts, figures.tolist(), strict=True))

    def counterfactual(
        self, row: Row, new: Mapping[int, float], distance: float, number: int
    ) -> Counterfactual:
        """The new values that take a row to another prediction."""
        schema = self.model.schema
        changes = tuple(
            Change(schema.names[index], row.value(schema, index), schema[index].decode_value(value))
            for index, value in sorted(new.items())
        )
        said = " and ".join(
            f"{self.wording.column(name)} from {value_text(current)} to {self._value(name, suggested)}"
            for name, current, suggested in (vars(change).values() for change in changes)
        )
        text = f"{said}: {self._outcome(number)}, {self.rules.total_text(self.model.totals[number])}"
        return Counterfactual(changes=changes, distance=distance, text=text, **self.prediction_fields(number))

    def explanation(
        self,
        row: Row,
        number: int,
        reasons: Sequence[str] = (),
        counterfactuals: Sequence[Counterfactual] = (),
        notes: Sequence[str] = (),
        support: Sequence[str] = (),
        reasons_for: str | None = None,
    ) -> Explanation:
        model, evidence, statistics = self.model, self._evidence, self.model.statistics
        total = model.totals[number]
        band = int(model.band_of(total))
        node, place = int(model.bands.leaf_nodes[band]), capitalised(self.rules.total_text(total))
        steps = tuple(self.rules.steps(row) if isinstance(self.rules, PointsTable) else self._steps(row))
        if isinstance(self.rules, PointsTable):
            own: dict[str, Any] = {"start": self.rules.start}
            place += f". Totals of {self.rules.band_text(band)}"
        else:
            words = [self._words(row, one) for one in conditions_to(model.tree, model.schema, node)]
            own = {"rule": self.rules[number].text, "rule_words": conjunction(words)}
        rated, estimate, outcome = evidence.rated_class(node), evidence.estimate(node), self._outcome(number)
        if statistics.class_rows is not None and rated is not None:
            own["class_rows"] = self._by_class(statistics.class_rows[node])
            own["rate_class"] = model.target.class_texts[rated]
            if (cutoff := model.target.cutoff) is not None:
                outcome += f"; {evidence.class_text(rated)} is predicted from {self._chance(cutoff, number)}"
        source = "in training [95% interval]" if evidence.interval_text(estimate) else "in training"
        warning = None
        if steps and all(value is None for step in steps for value in step.values.values()):
            warning = "Every value on this row's path is missing, and its prediction rests on that alone."
        return Explanation(
            **self.prediction_fields(number),
            **own,
            conditions=steps,
            rows=int(statistics.rows[node]),
            rate=None if rated is None else estimate.value,
            interval=None if estimate.low is None or estimate.high is None else (estimate.low, estimate.high),
            summary=f"{outcome}\n{place}, {source}: {evidence.node_text(node, interval=True, named=True)}",
            notes=tuple(filter(None, (warning, *self._oddities(row, steps), *notes))),
            reasons=tuple(reasons),
            reasons_for=reasons_for,
            support=tuple(support),
            counterfactuals=tuple(counterfactuals),
            warning=warning,
        )

    def support(self, row: Row, number: int) -> list[str]:
        """For a row that is not predicted to be the event, the conditions that spoke for its own class.

        Reasons cannot say this, and it is what a refusal needs when the event is the favourable class.
        """
        event = self.model.target.event
        if event is None or self.model.predictions.prediction[number] == event:
            return []
        leaves = self.model.leaves_of(row.encoded)
        if not self.model.is_single_tree:
            return self._card_support.for_row(row.encoded, leaves)
        credits = sorted(self._credits[leaves[0]], key=lambda one: -one.rise)
        return [self._words(row, credit.against[0]) for credit in credits]

    @cached_property
    def _card_support(self) -> ReasonTable:
        return support_table(self.wording)

    @cached_property
    def _credits(self) -> Charges:
        return charges_of(self.model, towards_event=False)

    def _chance(self, chance: float, number: int) -> str:
        """With the digits that tell a prediction's probability from the cut-off, and from certainty."""
        marks = [self._evidence.fitted_probability(number) or 0.0, self.model.target.cutoff or 0.5, 1.0]
        return f"{chance:.{telling_digits(marks, kind='%', least=1, most=6)}%}"

    def _outcome(self, number: int) -> str:
        """`status = good (probability of bad 12.5%)`."""
        evidence = self._evidence
        rated, fitted = evidence.fitted_class(number), evidence.fitted_probability(number)
        if rated is None or fitted is None:
            return evidence.statement(number)
        chance = self._chance(fitted, number)
        return f"{evidence.statement(number)} (probability of {evidence.class_text(rated)} {chance})"

    def _value(self, name: str, value: Value) -> str:
        return (
            self.wording.amount(name, number_text(value)) if isinstance(value, float) else value_text(value)
        )

    def _words(self, row: Row, condition: Condition) -> str:
        """A condition that the row met, with the missing value or new level that rules leave to a note."""
        used = _stand_ins_used(row, condition)
        words = self._condition_words(condition, stand_ins_for=tuple(used))
        if isinstance(condition, Presence):
            return words
        values = [used.get(index, row.encoded[index]) for index in condition.features]
        if any(map(math.isnan, values)):
            tail = "" if self.wording.or_missing(condition) else "or missing"
        else:
            tail = "" if (row.unseen.keys() - used).isdisjoint(condition.features) else "or unseen"
        if self.wording.is_ratio(condition) and values[1] <= 0:  # Dividing by it would turn the sign round.
            words += f", read as {for_known_values(condition).text(self.model.schema)}"
        if not tail:
            return words
        return f"{words}, {tail}" if isinstance(condition, ByCase) else f"{words} {tail}"

    def _steps(self, row: Row) -> Iterator[Step]:
        tree, (leaf,) = self.model.tree, self.model.leaves_of(row.encoded)
        return (self._step(row, *step) for step in tree.path_to(int(tree.leaf_nodes[leaf])))

    def _find_side(self, number: int, left: bool) -> tuple[Condition, str]:
        """One side of a node: its condition, and the text of that."""
        condition = self.model.tree.nodes[number].side(left, self.model.schema)
        return condition, condition.text(self.model.schema)

    def _step(self, row: Row, number: int, left: bool) -> Step:
        schema, wording, node = self.model.schema, self.wording, self.model.tree.nodes[number]
        condition, text = self._side(number, left)
        values = {schema.names[index]: row.value(schema, index) for index in node.features}
        detail = ", ".join(
            f"{wording.column(name)} = {self._value(name, value)}" for name, value in values.items()
        )
        step = partial(Step, number, text, values, words=self._words(row, condition))
        used = _stand_ins_used(row, condition)
        counted_as = {index: used.get(index, row.encoded[index]) for index in node.features}
        if any(map(math.isnan, counted_as.values())):
            return step(decided_by="missing", detail=f"{detail}; decided by the missing value")
        if not isinstance(node, IsMissing) and not (row.unseen.keys() - used).isdisjoint(node.features):
            return step(decided_by="unseen", detail=f"{detail}; a level never seen in training")
        for index, stand_in in used.items():
            step, name = partial(step, decided_by="stand_in"), wording.column(schema.names[index])
            detail += f"; {name} counts as {stand_in_text(schema[index], stand_in)}"
        if isinstance(node, Cases) and isinstance(condition, ByCase):
            first = counted_as[node.feature1]
            own = next(at for at, (when, _) in enumerate(condition.cases) if when.holds(first))
            node, (_, met) = node.cases[own].split, condition.cases[own]
            detail += f"; in this case {verdict(met, schema) or self._condition_words(met)}"
        if not isinstance(node, Line):
            return step(detail=detail)
        name, (x, y) = schema.names[node.feature1], (counted_as[node.features[at]] for at in (0, -1))
        total, threshold = float(node.project(x, y)), node.printed_threshold
        if not math.isfinite(total - threshold):
            return step(detail=detail)
        if len(node.features) == 2:
            if abs(total - threshold) <= _ROUNDING * max(abs(x), abs(total)):
                total = threshold
            if wording.is_ratio(condition) and y > 0:
                detail += f" give {rounded_text(x / y, 6)}"
            limit = rounded_text(node.w1 * (threshold - node.w2 * y), 6)
            detail += f"; limit for {wording.column(name)} {wording.amount(name, limit)}"
        margin = abs(total - threshold)
        detail += f"; margin {wording.amount(name, rounded_text(margin, 6))}"
        return step(total=total, margin=margin, detail=detail)

    def _oddities(self, row: Row, steps: Sequence[Step]) -> Iterator[str]:
        """What sets the row's values apart from the training rows, on which the figures rest."""
        schema = self.model.schema
        on_path = dict.fromkeys(name for step in steps for name in step.values)
        used = {schema.names[index]: index for index in self.model.used_indices}
        for name in on_path | used:
            value, seen = row.value(schema, used[name]), self.model.statistics.columns[used[name]]
            column = self.wording.column(name)
            # Off the path a missing value changes nothing, but a far one still sets the row apart.
            if value is None:
                if name in on_path and not seen.missing:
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
