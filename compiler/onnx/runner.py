"""Running an ONNX export on onnxruntime."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import onnxruntime

from bitao.compiler.onnx.export import PACKED_INPUT, stood_for
from bitao.compiler.program import Program
from bitao.compiler.spellings import folded
from bitao.compiler.verification.artefacts import Artefact, OutputColumns, Runner, SecondTrial, rejecting
from bitao.compiler.verification.probes import Probes
from bitao.model.ensemble import Ensemble
from bitao.model.schema import UNSEEN


def onnx_feeds(model: Ensemble, sample: Probes, packed: bool, metadata: Mapping[str, str]) -> OutputColumns:
    """The inputs of a graph, for every feature. A packed matrix takes its codes from the graph's metadata."""
    if packed:
        features = json.loads(metadata["features"])

        def code_of(index: int, text: str | None) -> float:
            codes, by_fold = features[index]["codes"], features[index].get("folded", {})
            return codes.get(text or "", by_fold.get(folded(text or ""), UNSEEN))

        return {PACKED_INPUT: sample.matrix(model, code_of)}
    feeds = {}
    for feature in model.schema:
        column = sample.given.get(feature.name, np.full(len(sample), np.nan if feature.is_numeric else None))
        feeds[feature.name] = column if feature.is_numeric else np.array([t or "" for t in column], object)
    return feeds


@contextmanager
def running(artefact: Artefact) -> Iterator[Runner]:
    outputs, packed, options = artefact.outputs, artefact.stamp["packed"], onnxruntime.SessionOptions()
    options.log_severity_level = 4
    with rejecting():
        session = onnxruntime.InferenceSession(artefact.content, options, providers=["CPUExecutionProvider"])

    def predict(sample: Probes) -> OutputColumns:
        with rejecting():
            feeds = onnx_feeds(outputs.model, sample, packed, session.get_modelmeta().custom_metadata_map)
            results = session.run(None, {given.name: feeds[given.name] for given in session.get_inputs()})
        results = dict(zip((output.name for output in session.get_outputs()), results, strict=True))
        if "probabilities" in results:
            results |= zip(outputs.probability_names, results.pop("probabilities").T, strict=False)
        return results

    def whole(sample: Probes) -> Probes:
        """A block of these takes the graph's other branch, which has no stand-ins."""
        return sample[np.isnan(sample.encoded[:, features]).sum(axis=1) == 0]

    features = sorted(stood_for(Program(outputs.model)))
    second_trial = SecondTrial("a batch without missing values", whole) if features else None
    yield Runner(f"onnxruntime {onnxruntime.__version__}", predict, second_trial=second_trial)
