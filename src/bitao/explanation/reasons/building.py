"""A model's table of reasons: what counted against each leaf's rows, put into words."""

import warnings
from collections import Counter
from collections.abc import Iterator

from bitao.errors import BitaoError, BitaoWarning, Option
from bitao.explanation.reasons.blame import Blame, blames, unknown_blames
from bitao.explanation.reasons.charges import Charge, Charges, charges_of
from bitao.explanation.reasons.codes import ReasonCode, ReasonCodes
from bitao.explanation.reasons.table import Gate, Reason, ReasonTable
from bitao.explanation.wording.labels import Labels
from bitao.explanation.wording.people import Wording
from bitao.formatting import level_text
from bitao.model.conditions import (
    Condition,
    Presence,
    conjunction,
    for_known_values,
    merge,
    stand_in_text,
    stand_ins_of,
)
from bitao.model.ensemble import Ensemble

MAX_REASONS = 20


def reason_table(
    model: Ensemble, count: int, codes: ReasonCodes | None = None, labels: Labels | None = None
) -> ReasonTable:
    """With `codes`, and for a scorecard, a reason names one feature. Otherwise it is a condition."""
    if not 1 <= count <= MAX_REASONS:
        raise BitaoError(f"The number of reasons must be from 1 to {MAX_REASONS}, not {count}.")
    if model.event_is_unclear:
        guess = model.target.class_texts[model.target.event or 0]
        advice = f"These reasons say what made {guess!r} likelier, as training was not told the event."
        warnings.warn(BitaoWarning(f"{advice} Name it with ", Option("pos_label"), "."), stacklevel=3)
    charges = charges_of(model)
    writer = _ReasonWriter(model, codes or {}, labels, charges)
    by_leaf = tuple(tuple(writer.reasons(own) for own in tree) for tree in charges)
    event, always = model.target.event, ""
    if event is not None and (model.predictions.prediction == event).all():
        always = f"The model predicts {level_text(model.target.class_texts[event])} for every row"
    return ReasonTable(count, by_leaf, always)


class _ReasonWriter:
    def __init__(self, model: Ensemble, codes: ReasonCodes, labels: Labels | None, charges: Charges) -> None:
        self._model, self._wording = model, Wording(model, labels)
        self._codes = {
            model.schema.index(name): ReasonCode("", code) if isinstance(code, str) else code
            for name, code in codes.items()
        }
        self._is_card = not model.is_single_tree
        self._for_people = bool(labels) or self._is_card
        self._rarer_ways = self._find_rarer_ways(charges) if codes else set()

    def _blames(self, condition: Condition) -> list[Blame]:
        return blames(condition, self._model.schema, self._model.statistics.columns)

    def _find_rarer_ways(self, charges: Charges) -> set[tuple[int, str]]:
        """One text cannot be true both of too much and of too little. It serves the way that weighs more."""
        weight: Counter[tuple[int, str]] = Counter()
        for tree, statistics, by_leaf in zip(
            self._model.trees, self._model.tree_statistics, charges, strict=True
        ):
            for rows, own in zip(statistics.rows[tree.leaf_nodes].tolist(), by_leaf, strict=True):
                for charge in own:
                    for key in {blame[:2] for side in charge.against for blame in self._blames(side)}:
                        weight[key] += rows * charge.rise
        rarer = set()
        for feature, code in self._codes.items():
            ways = [(feature, "high"), (feature, "low")]
            if all(way in weight for way in ways) and not (code.high_text or code.low_text):
                commoner, other = sorted(ways, key=lambda way: -weight[way])
                rarer.add(other)
                warning = (
                    f"{self._model.schema.names[feature]!r} moves the risk both ways, and has one text, "
                    f"{code.text!r}. It is given only where the value is too {commoner[1]}. "
                    "Give a high_text and a low_text before any letter is written."
                )
                warnings.warn(warning, BitaoWarning, stacklevel=5)
        return rarer

    def reasons(self, charges: list[Charge]) -> tuple[Reason, ...]:
        if self._is_card:
            return tuple(reason for charge in charges for reason in self._by_feature([charge]))
        ranked = sorted(charges, key=lambda charge: -charge.rise)
        found = (
            self._by_feature(ranked) if self._codes else map(self._by_condition, range(len(ranked)), ranked)
        )
        return tuple(sorted(found, key=lambda reason: (-reason.rise, reason.subject)))

    def _by_condition(self, subject: int, charge: Charge) -> Reason:
        unknown = [
            blame
            for side in merge(charge.steps)
            for blame in self._blames(side)
            if self._is_unknown(blame, side) and blame.stand_in is None
        ]
        wordings = {blame.gate: self._plain(blame, charge) for blame in unknown}
        for side in charge.against:
            for feature, stand_in in stand_ins_of(side).items():
                for blame in unknown_blames(feature, self._model.schema):
                    used = self._plain(blame._replace(stand_in=stand_in), charge)
                    wordings.setdefault(blame.gate, f"{self._met(charge)} ({used})")
        wordings.setdefault((), self._met(charge))
        return Reason(subject, charge.steps[0].features, charge.rise, _reachable(wordings))

    @staticmethod
    def _is_unknown(blame: Blame, side: Condition) -> bool:
        """Whether the condition's own words would be untrue of the row."""
        return blame.way == "missing" or (blame.way == "unseen" and len(side.features) == 2)

    def _by_feature(self, charges: list[Charge]) -> Iterator[Reason]:
        rises: dict[int, float] = {}
        wordings: dict[int, dict[Gate, str]] = {}
        for charge in charges:
            found = [blame for side in charge.against for blame in self._blames(side)]
            for feature in dict.fromkeys(blame.feature for blame in found):
                rises[feature] = rises.get(feature, 0) + charge.rise
            for blame in found:
                wordings.setdefault(blame.feature, {}).setdefault(blame.gate, self._coded(blame, charge))
        for feature, rise in rises.items():
            # Missing comes first, since the gate of a plain split lets every row of its leaf through.
            missing_first = sorted(
                wordings[feature].items(), key=lambda one: one[0] != (Presence((feature,), True),)
            )
            yield Reason(feature, (feature,), rise, _reachable(dict(missing_first)))

    def _coded(self, blame: Blame, charge: Charge) -> str:
        code, plain = self._codes.get(blame.feature), self._plain(blame, charge)
        if code is None or blame[:2] in self._rarer_ways:
            return plain
        texts = {"missing": code.missing_text, "high": code.high_text, "low": code.low_text, "present": ""}
        # The general text speaks of a value, so it is not true of a missing one, nor of merely having one.
        text = texts.get(blame.way) or (code.text if blame.way not in ("missing", "present") else "") or plain
        return f"{code.code}: {text}" if code.code else text

    def _plain(self, blame: Blame, charge: Charge) -> str:
        column = self._model.schema.names[blame.feature]
        name = self._wording.column(column) if self._for_people else column
        if blame.way in ("missing", "unseen"):
            text = name + (
                " not supplied" if blame.way == "missing" else " has a value never seen in training"
            )
            if blame.stand_in is None:
                return text
            return f"{text}, so counted as {stand_in_text(self._model.schema[blame.feature], blame.stand_in)}"
        if len(charge.steps[0].features) == 1 or blame.way == "present":
            return self._met(charge)
        if blame.way == "level":
            own = next(part for part in blame.gate if part.features == (blame.feature,))
            return self._wording.condition(own)
        return f"{name} too {blame.way}"

    def _met(self, charge: Charge) -> str:
        """The conditions that a row met by its values."""
        sides = merge([for_known_values(side) for side in merge(charge.steps)])
        say = self._wording.condition if self._for_people else lambda side: side.text(self._model.schema)
        return conjunction([say(side) for side in sides])


def _reachable(wordings: dict[Gate, str]) -> tuple[tuple[Gate, str], ...]:
    """Nothing gets past a gate that always holds."""
    listed = tuple(wordings.items())
    return listed[: list(wordings).index(()) + 1] if () in wordings else listed
