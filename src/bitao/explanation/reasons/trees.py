"""A single tree's reasons: the steps that raised the risk on the way to each leaf, put into words."""

from collections import Counter
from collections.abc import Iterator
from itertools import product

from bitao.explanation.reasons.blame import Blame, blames, unknown_blames
from bitao.explanation.reasons.charges import Charge, charges_of
from bitao.explanation.reasons.codes import Coding
from bitao.explanation.reasons.phrases import Phrases
from bitao.explanation.reasons.table import Gate, Reason, reachable
from bitao.explanation.regions import EVERYWHERE, region_of
from bitao.model.conditions import (
    Bounds,
    ByCase,
    Condition,
    Presence,
    conjunction,
    for_known_values,
    merge,
    stand_ins_of,
    verdict,
)


class TreeReasons:
    """With a lender's codes a reason names one feature. Otherwise it is what the row met."""

    def __init__(self, phrases: Phrases, coding: Coding) -> None:
        self._model, self._phrases, self._coding = phrases.model, phrases, coding

    def by_leaf(self) -> tuple[tuple[tuple[Reason, ...], ...]]:
        model, charges = self._model, charges_of(self._model)
        weights: Counter[tuple[tuple[int, ...], str]] = Counter()
        for rows, own in zip(model.statistics.rows[model.tree.leaf_nodes].tolist(), charges, strict=True):
            for charge in own if self._coding else ():
                for key in {
                    ((one.feature,), one.way) for side in charge.against for one in self._blames(side)
                }:
                    weights[key] += rows * charge.rise
        self._coding.settle_ways(weights)
        return (tuple(map(self._reasons, charges)),)

    def _blames(self, condition: Condition) -> list[Blame]:
        return blames(condition, self._model.schema, self._model.statistics.columns)

    def _reasons(self, charges: list[Charge]) -> tuple[Reason, ...]:
        ranked = sorted(charges, key=lambda charge: -charge.rise)
        found = (
            self._by_feature(ranked) if self._coding else map(self._by_condition, range(len(ranked)), ranked)
        )
        return tuple(sorted(found, key=lambda reason: (-reason.rise, reason.subject)))

    def _by_condition(self, subject: int, charge: Charge) -> Reason:
        phrases, features = self._phrases, charge.steps[0].features
        wordings = {
            blame.gate: self._plain(blame, charge)
            for side in merge(charge.steps)
            for blame in self._blames(side)
            if self._is_unknown(blame, side) and blame.stand_in is None
        }
        for side in (*charge.against, *charge.steps):
            for feature, stand_in in stand_ins_of(side).items():
                for blame in unknown_blames(feature, self._model.schema):
                    used = phrases.unknown_words(feature, blame.way, stand_in)
                    text = f"{phrases.pair(features, charge.steps)} ({used})"
                    wordings.setdefault(blame.gate, phrases.reason(text))
        *cases, (_, last) = self._met(charge)
        for gate, text in (*cases, ((), last)):
            wordings.setdefault(gate, phrases.reason(text))
        return Reason(subject, features, charge.rise, reachable(wordings))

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
                text = self._coding.text((blame.feature,), blame.way, self._plain(blame, charge))
                wordings.setdefault(blame.feature, {}).setdefault(blame.gate, text)
        for feature, rise in rises.items():
            # Missing comes first, since the gate of a plain split lets every row of its leaf through.
            missing_first = sorted(
                wordings[feature].items(), key=lambda one: one[0] != (Presence((feature,), True),)
            )
            yield Reason(feature, (feature,), rise, reachable(dict(missing_first)))

    def _plain(self, blame: Blame, charge: Charge) -> str:
        phrases = self._phrases
        if blame.way in ("missing", "unseen"):
            return phrases.unknown(blame.feature, blame.way, blame.stand_in)
        if len(charge.steps[0].features) == 1:
            return phrases.reason(self._met(charge)[0][1])
        if blame.way == "present":
            return phrases.reason(phrases.pair(charge.steps[0].features, charge.steps))
        if blame.way == "level":
            own = next(part for part in blame.gate if part.features == (blame.feature,))
            return phrases.reason(phrases.wording.condition(own))
        return phrases.extreme(blame.feature, blame.way)

    def _met(self, charge: Charge) -> list[tuple[Gate, str]]:
        """What a row met by its values. Of a split by cases it is told only its own, which the gate picks."""
        schema, wording = self._model.schema, self._phrases.wording
        found: list[tuple[Gate, str]] = []
        sides = merge([for_known_values(side) for side in merge(charge.steps)])
        plain = [side for side in sides if not isinstance(side, ByCase)]
        for cases in product(*(side.cases for side in sides if isinstance(side, ByCase))):
            region = EVERYWHERE
            for part in (part for case in cases for part in case):
                region &= region_of(part, schema)
            if any(verdict(then, schema) == "never" for _, then in cases) or region.is_empty():
                continue
            whens, thens = (
                [when for when, _ in cases],
                [then for _, then in cases if not verdict(then, schema)],
            )
            words = conjunction([wording.condition(side) for side in merge([*whens, *thens, *plain])])
            if any(isinstance(s, Bounds) and len(s.features) == 2 and not wording.is_ratio(s) for s in plain):
                words = f"{self._phrases.pair(plain[0].features, plain)} ({words})"
            found.append((tuple(whens), words))
        return found or [((), self._phrases.pair(charge.steps[0].features, charge.steps))]
