"""Running a PMML export on JPMML-Evaluator, which is an optional extra and needs Java."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from bitao.compiler.verification.artefacts import Artefact, OutputColumns, Rejected, Runner, rejecting
from bitao.compiler.verification.probes import Probes
from bitao.errors import BitaoError
from bitao.model.target import class_text

# JPMML divides a leaf's probabilities by their sum, which rounding may have left just off 1.
_TOLERANCE = 1e-15


@contextmanager
def running(artefact: Artefact) -> Iterator[Runner]:
    try:
        import jpmml_evaluator
        import pandas
    except ImportError:
        raise BitaoError("JPMML-Evaluator is not installed: pip install 'bitao[pmml]'") from None
    try:
        backend = jpmml_evaluator.make_backend("jpype")
    except Exception as error:  # JPype's errors share no base class.
        raise BitaoError(f"JPMML-Evaluator needs Java 11 or later: {error}") from None
    outputs, model = artefact.outputs, artefact.outputs.model
    with rejecting():
        evaluator = jpmml_evaluator.make_evaluator(artefact.content, backend)
        # The last of its outputs that are not steps on the way, under whatever prefix.
        names = [
            field.getName() for field in evaluator.getOutputFields() if field.javaModelField.isFinalResult()
        ]

    def predict(sample: Probes) -> OutputColumns:
        if not len(sample):
            return dict.fromkeys(outputs.names, np.empty(0))
        # A table needs one column even if the model reads none.
        rows = pandas.DataFrame(sample.given or {"unused": np.zeros(len(sample))}, dtype=object)
        with rejecting():
            found, errors = evaluator.evaluateAll(rows, error_col=None, parallelism=1)
        if errors is not None:
            raise Rejected(errors.dropna().iloc[0])
        results = {own: found[name].to_numpy(object) for own, name in zip(outputs.names, names, strict=False)}
        # A reason that a row lacks may be empty or missing.
        results |= {
            name: np.where(pandas.isna(results[name]), "", results[name]) for name in outputs.reason_names
        }
        if model.classes is not None:
            labels = dict(zip(model.target.class_texts, model.classes, strict=True))
            results["prediction"] = np.array(
                [labels.get(class_text(v), v) for v in results["prediction"]], object
            )
        return results

    version = f"jpmml-evaluator {jpmml_evaluator.__version__}"
    yield Runner(version, predict, tolerance=_TOLERANCE if model.is_classifier else 0.0)
    with rejecting():
        evaluator.verify()
