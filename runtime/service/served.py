"""One version of one model, with what its requests need at hand."""

from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import orjson

from bitao.errors import BitaoError
from bitao.explanation.narrator import Narrator
from bitao.explanation.outputs import Outputs
from bitao.explanation.reasons import ReasonCodes
from bitao.explanation.rules import Rules
from bitao.explanation.wording.labels import Labels
from bitao.faces import load
from bitao.model.ensemble import Ensemble
from bitao.runtime.service.settings import ServiceOptions

_REASON_BYTES = 100


class Served:
    """A request keeps hold of it, so a reload never changes an answer midway."""

    def __init__(self, path: Path, settings: ServiceOptions) -> None:
        self.name, self.model = path.stem, (model := load(path))
        self.fingerprint, self.answer_of = model.fingerprint, model.prediction_index_of
        self.features = [(index, model.schema[index]) for index in model.used_indices]
        # Several models share the settings, so one that can give no reasons is served without them.
        self.n_reasons = 0 if self.why_no_reasons else settings.reasons
        self._outputs: dict[tuple[bool, int], Outputs] = {}
        try:
            self._codes, self.labels = _wording(
                model, settings.reason_codes if self.n_reasons else None, settings.labels
            )
            self.outputs(False, self.n_reasons)
        except BitaoError as error:
            raise BitaoError(f"Cannot word the answers of {path}. ", *error.parts) from None
        self.narrator = Narrator(model, self.labels)
        self.is_tree = isinstance(self.narrator.rules, Rules)
        # By its number, an answer's item of a V1 reply.
        self.answer: Callable[[int], dict[str, Any]] = cache(self.narrator.answer)

    @property
    def why_no_reasons(self) -> str | None:
        if self.model.is_classifier and self.model.target.event is None:
            return "Reasons say what raised the risk of one event, and this model has more than two classes."
        if self.model.event_is_guessed:
            return "Reasons say what raised the risk of one class: train the model with --event."
        return None

    def outputs(self, rule: bool, reasons: int) -> Outputs:
        if (rule, reasons) not in self._outputs:
            if reasons and self.why_no_reasons:
                raise BitaoError(self.why_no_reasons)
            codes = self._codes if reasons else None
            self._outputs[rule, reasons] = Outputs(self.model, rule, reasons, codes, self.labels)
        return self._outputs[rule, reasons]

    def answer_bytes(self, outputs: Outputs) -> int:
        """About the most that one row adds to a reply."""
        answer, rule = self._longest
        return answer + outputs.rule * rule + outputs.reasons * _REASON_BYTES

    @cached_property
    def _longest(self) -> tuple[int, int]:
        answers = map(self.narrator.answer, range(len(self.model.predicted_labels)))
        rules = self.outputs(False, 0).rule_texts
        return max(map(len, map(orjson.dumps, answers))), max(map(len, map(orjson.dumps, rules)), default=0)

    @cached_property
    def groups(self) -> tuple[list[str], dict[str, int]]:
        """What rows are counted by, the leaf or the band of points: each answer's, and its training rows."""
        rules, rows = self.narrator.rules, self.model.statistics.rows
        if isinstance(rules, Rules):
            return [str(rule.leaf) for rule in rules], {str(rule.leaf): rule.rows for rule in rules}
        bands = {
            rules.band_text(band): int(rows[node]) for band, node in enumerate(rules.model.bands.leaf_nodes)
        }
        return list(map(list(bands).__getitem__, rules.model.band_of(rules.model.totals))), bands


def _wording(
    model: Ensemble, codes: Path | None, labels: Path | None
) -> tuple[ReasonCodes | None, Labels | None]:
    if codes is labels is None:
        return None, None
    try:
        from bitao.explanation.files import read_labels, read_reason_codes

        return read_reason_codes(codes, model) if codes else None, read_labels(
            labels, model
        ) if labels else None
    except ModuleNotFoundError as error:
        raise BitaoError(f"Reading {codes or labels} {needs(error)}") from None


def needs(error: ModuleNotFoundError) -> str:
    """What to say where an installation for serving JSON is asked for more."""
    library = (error.name or "").partition(".")[0]
    return f"needs the library {library}, which is not installed. A full installation of bitao has it."
