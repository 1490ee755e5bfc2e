"""One version of one model, with what its requests need at hand."""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path

import msgspec

from bitao.errors import BitaoError
from bitao.explanation.narrator import Narrator
from bitao.explanation.outputs import Outputs
from bitao.explanation.reasons import ReasonCodes
from bitao.explanation.wording.labels import Labels
from bitao.model.characteristics import characteristics_of
from bitao.model.ensemble import Ensemble
from bitao.model.storage.modelfile import load
from bitao.runtime.service.records import RowPrediction
from bitao.runtime.service.settings import ServiceOptions
from bitao.runtime.service.tensors import Datatype, TensorMetadata

_REASON_BYTES, _POINTS_BYTES = 100, 8
_DATATYPES: dict[str, Datatype] = {"text": "BYTES", "integer": "INT64", "number": "FP64", "boolean": "BOOL"}


class Served:
    """A request keeps hold of it, so a reload never changes a prediction midway."""

    def __init__(self, path: Path, settings: ServiceOptions) -> None:
        self.name, self.model = path.stem, (model := load(path))
        self.fingerprint = model.fingerprint
        self.features = [(index, model.schema[index]) for index in model.used_indices]
        # Several models share the settings, so one that can give no reasons is served without them.
        self.n_reasons = 0 if self.why_no_reasons else settings.reasons
        self._outputs: dict[tuple[bool, int, bool], Outputs] = {}
        try:
            self._codes, self.labels = _wording(
                model, settings.reason_codes if self.n_reasons else None, settings.labels
            )
            self.outputs()
        except BitaoError as error:
            raise BitaoError(f"Cannot word the predictions of {path}. ", *error.parts) from None
        self.narrator = Narrator(model, self.labels)
        # Both take an index into the model's `predictions`.
        self.prediction, self.band_name = cache(self._prediction), cache(self._band_name)

    @property
    def why_no_reasons(self) -> str | None:
        if not self.model.target.has_risk:
            return "Reasons say what raised the risk of one event, and this model has more than two classes."
        if self.model.event_is_guessed:
            return "Reasons say what raised the risk of one class: train the model with --event."
        return None

    def outputs(self, rule: bool = False, reasons: int | None = None, contributions: bool = False) -> Outputs:
        """What a request asks for. Unless it says how many reasons, the service's setting does."""
        if (reasons := self.n_reasons if reasons is None else reasons) and self.why_no_reasons:
            raise BitaoError(self.why_no_reasons)
        if (key := (rule, reasons, contributions)) not in self._outputs:
            codes = self._codes if reasons else None
            self._outputs[key] = Outputs(self.model, rule, reasons, codes, self.labels, contributions)
        return self._outputs[key]

    def contributions(self, encoded: Mapping[int, float]) -> list[int]:
        """One row's points by characteristic."""
        reached = zip(self.model.leaf_values, self.model.leaves_of(encoded), strict=True)
        return [int(points[leaf]) for points, leaf in reached]

    @cached_property
    def characteristic_names(self) -> list[str]:
        return [] if self.model.is_single_tree else [one.name for one in characteristics_of(self.model)]

    @cached_property
    def rule_texts(self) -> list[str]:
        """Each prediction's rule, where one rule decides it; or else none."""
        return self.outputs().rule_texts

    @cached_property
    def output_tensors(self) -> dict[str, TensorMetadata]:
        """The outputs of the V2 protocol, in which the probabilities come as one matrix."""
        outputs = self.outputs()
        tensors = [
            TensorMetadata("prediction", _DATATYPES[outputs.prediction_type], [-1]),
            TensorMetadata(self.model.link.total_name, "INT32", [-1]),
        ]
        if classes := self.model.classes:
            tensors.append(TensorMetadata("probabilities", "FP64", [-1, len(classes)]))
        texts = ["rule", *outputs.reason_names] if self.rule_texts else outputs.reason_names
        tensors += [TensorMetadata(name, "BYTES", [-1]) for name in texts]
        if self.characteristic_names:
            tensors.append(TensorMetadata("contributions", "INT32", [-1, len(self.characteristic_names)]))
        return {tensor.name: tensor for tensor in tensors}

    def bytes_a_row(self, outputs: Outputs) -> int:
        """About the most that one row adds to a reply."""
        prediction, rule = self._longest
        points = sum(len(name.encode()) + _POINTS_BYTES for name in outputs.contribution_names)
        return prediction + (rule if outputs.rule else 0) + outputs.reasons * _REASON_BYTES + points

    @cached_property
    def _longest(self) -> tuple[int, int]:
        def longest(items: Iterable[object]) -> int:
            return max(map(len, map(msgspec.json.encode, items)), default=0)

        return longest(map(self._prediction, range(len(self.model.totals)))), longest(self.rule_texts)

    def _prediction(self, index: int) -> RowPrediction:
        return RowPrediction(**self.narrator.prediction_fields(index))

    def _band_name(self, index: int) -> str:
        """What the metrics count rows by: the leaf, or the band of points."""
        return self.narrator.listing.band_text(int(self.model.band_of(self.model.totals[index])))


def _wording(
    model: Ensemble, codes: Path | None, labels: Path | None
) -> tuple[ReasonCodes | None, Labels | None]:
    if codes is labels is None:
        return None, None
    try:
        from bitao.explanation.files import read_labels, read_reason_codes

        read_codes = read_reason_codes(codes, model) if codes else None
        return read_codes, read_labels(labels, model) if labels else None
    except ModuleNotFoundError as error:
        raise BitaoError(f"Reading {codes or labels} {needs(error)}") from None


def needs(error: ModuleNotFoundError) -> str:
    """What to say where an installation for serving JSON is asked for more."""
    library = (error.name or "").partition(".")[0]
    return f"needs the library {library}, which is not installed. A full installation of bitao has it."
