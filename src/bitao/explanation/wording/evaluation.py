"""An evaluation in words."""

from bitao.formatting import counted, level_text, measure_name, measure_text, name_text, number_text
from bitao.results.evaluation import EvaluationRecord

TRAINED_ON_TEXTS = {"yes": "trained on", "no": "not trained on", "unknown": "not known whether trained on"}
_AT_THE_HORIZON = ("brier", "calibration_slope", "calibration_intercept", "actual_to_expected")
_OF_THE_EVENT = ("sensitivity", "specificity", "ppv", "npv")


def caption(evaluation: EvaluationRecord) -> str:
    """`test file: 890 rows, not trained on`."""
    rows = counted(evaluation.rows, "weighted row" if evaluation.weighted else "row")
    text = f"{rows}, {TRAINED_ON_TEXTS[evaluation.trained_on]}"
    return f"{evaluation.label}: {text}" if evaluation.label else text


def measure_title(evaluation: EvaluationRecord, key: str) -> str:
    """A measure's name, with the class or the time that it speaks of."""
    name = measure_name(key)
    if evaluation.horizon is not None and key in _AT_THE_HORIZON:
        return f"{name} at {number_text(evaluation.horizon)}"
    if evaluation.event is not None and key in _OF_THE_EVENT:
        return f"{name} for {level_text(evaluation.event)}"
    return name


def calibration_kind(evaluation: EvaluationRecord) -> str:
    """How calibration and the leaves' figures print: as a `"rate"`, or as a `"mean"`."""
    return "mean" if evaluation.classes is None and evaluation.horizon is None else "rate"


def calibration_subject(evaluation: EvaluationRecord) -> str:
    target, event = name_text(evaluation.target), evaluation.event
    if evaluation.horizon is not None:
        return f"risk of {target} by {number_text(evaluation.horizon)}"
    if evaluation.classes is not None:
        return f"probability of {'the predicted class' if event is None else level_text(event)}"
    return f"{target} for each unit of exposure" if "deviance" in evaluation.measures else f"mean {target}"


def reference_text(evaluation: EvaluationRecord) -> str:
    """How to read the groups' ratios, whichever way the event counts for a person."""
    if evaluation.reference is None or evaluation.event is None:
        return ""
    return (
        f"Flagged means predicted {level_text(evaluation.event)}. If that is against a person, the "
        f"best-treated group is the least flagged, where {name_text(evaluation.by or '')} is "
        f"{evaluation.reference}: two ratios are to that group. If it is in their favour, read the ratio to "
        "the most flagged."
    )


def psi_text(evaluation: EvaluationRecord) -> str:
    """What the population stability index says, allowing for the number of rows."""
    if evaluation.psi is None:
        return ""
    text = f"The population stability index of the shares is {evaluation.psi:.3f}"
    if evaluation.drifted is None:
        return f"{text}."
    if evaluation.drifted:
        return f"{text}: they have drifted, by more than chance."
    if evaluation.psi >= 0.1:
        return f"{text}: stable, since chance can do that in so few rows."
    return f"{text}: stable."


def evaluation_text(evaluation: EvaluationRecord) -> str:
    names = {key: measure_title(evaluation, key) for key in evaluation.measures}
    width = max(map(len, names.values()), default=0)
    lines = [f"{names[key]:<{width}}  {measure_text(key, one)}" for key, one in evaluation.measures.items()]
    return "\n".join([caption(evaluation), *lines])
