"""Putting one row's prediction into words. Nothing is approximated, because the path is the computation."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from bitao.explanation.listing import listing_of
from bitao.explanation.results import Change, Counterfactual, Explanation, Row, Step
from bitao.explanation.wording.labels import Labels
from bitao.formatting import number_text, telling_digits, value_text
from bitao.model.ensemble import Ensemble


class Narrator:
    """Words for one model's predictions, each known by its index in `model.predictions`."""

    def __init__(self, model: Ensemble, labels: Labels | None = None) -> None:
        self.model, self.listing = model, listing_of(model, labels)
        self.wording, self._evidence = self.listing.wording, self.listing.evidence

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
            f"{self.wording.column(name)} from {value_text(current)} to {self.wording.value(name, suggested)}"
            for name, current, suggested in (vars(change).values() for change in changes)
        )
        text = f"{said}: {self._outcome(number)}, {self.listing.total_text(self.model.totals[number])}"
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
        node, place = int(model.bands.leaf_nodes[band]), self.listing.place_text(total)
        steps, own = tuple(self.listing.steps(row)), self.listing.explanation_fields(row, total)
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
        return self.listing.support(row)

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
                span = f"{number_text(seen.minimum)} to {self.wording.value(name, seen.maximum)}"
                yield f"{column} = {self.wording.value(name, value)} lies outside the training range, {span}."
