"""An evaluation in words."""

from bitao.formatting import (
    class_name,
    counted,
    figure_text,
    grouped,
    level_text,
    measure_name,
    measure_text,
    name_text,
    number_text,
    percent_text,
    sentences,
)
from bitao.results.evaluation import EvaluationRecord

TRAINED_ON_TEXTS = {"yes": "trained on", "no": "not trained on", "unknown": "not known whether trained on"}
_AT_THE_HORIZON = ("brier", "calibration_slope", "calibration_intercept", "actual_to_expected")
_OF_THE_EVENT = ("sensitivity", "specificity", "ppv", "npv")
# The measures that say most, in order. A summary gives the first few that an evaluation has.
_MAIN_MEASURES = (
    *("c_index", "deviance_explained", "gini", "actual_to_expected"),
    *("auc", "accuracy", "balanced_accuracy", "sensitivity", "specificity"),
    *("r2", "rmse", "mae", "brier"),
)
_SENTENCES = {
    "c_index": "The C-index was {}: that is how often, of two rows, the one with the earlier event was given "
    "the higher risk.",
    "deviance_explained": "The deviance explained was {}.",
    "actual_to_expected": "The actual total was {} times the predicted total.",
    "accuracy": "The prediction was right for {} of the rows.",
    "sensitivity": "Of the rows that really were {event}, {} were predicted {event}.",
    "ppv": "Of the rows predicted {event}, {} really were {event}.",
    "mae": "The predictions were off by {} on average.",
}


def caption(evaluation: EvaluationRecord) -> str:
    """`test file: 890 rows, not trained on`."""
    rows = counted(evaluation.rows, "weighted row" if evaluation.weighted else "row")
    if evaluation.prior is not None:
        shares = zip(evaluation.prior, evaluation.classes or (), strict=False)
        share, name = next((one for one in shares if evaluation.event in (None, one[1])), (0.0, ""))
        prior = f"{percent_text(share)} {level_text(name)}"
        rows = f"{counted(evaluation.rows, 'row')} weighted to a prior of {prior}"
    text = f"{rows}, {TRAINED_ON_TEXTS[evaluation.trained_on]}"
    return f"{evaluation.label}: {text}" if evaluation.label else text


def measure_title(evaluation: EvaluationRecord, key: str) -> str:
    """A measure's name, with the class or the time that it speaks of."""
    name = measure_name(key)
    if evaluation.horizon is not None and key in _AT_THE_HORIZON:
        return f"{name} at time {number_text(evaluation.horizon)}"
    if evaluation.event is not None and key in _OF_THE_EVENT:
        return f"{name} for {level_text(evaluation.event)}"
    return name


def calibration_kind(evaluation: EvaluationRecord) -> str:
    """How calibration and the leaves' figures print: as a `"rate"`, or as a `"mean"`."""
    return "mean" if evaluation.classes is None and evaluation.horizon is None else "rate"


def calibration_subject(evaluation: EvaluationRecord) -> str:
    target, event = name_text(evaluation.target), evaluation.event
    if evaluation.horizon is not None:
        what = target if event is None else f"{target} = {level_text(event)}"
        return f"risk of {what} by time {number_text(evaluation.horizon)}"
    if evaluation.classes is not None:
        return f"probability of {'the predicted class' if event is None else level_text(event)}"
    return f"{target} for each unit of exposure" if "deviance" in evaluation.measures else f"mean {target}"


def reference_text(evaluation: EvaluationRecord) -> str:
    """How to read the groups' ratios, whichever way the event counts for a person."""
    if evaluation.reference is None or evaluation.event is None:
        return ""
    event = level_text(evaluation.event)
    return (
        f'A row is "flagged" if it is predicted {event}. The least flagged group is {evaluation.reference}. '
        f"\"{measure_name('flagged_ratio')}\" divides each group's share flagged by that group's, and "
        f'"{measure_name("unflagged_ratio")}" does the same for the share not flagged. Read those two if '
        f"being predicted {event} counts against a person. If it helps them, read "
        f'"{measure_name("ratio_to_most_flagged")}".'
    )


def psi_text(evaluation: EvaluationRecord) -> str:
    """What the population stability index says, allowing for the number of rows."""
    if evaluation.psi is None:
        return ""
    index = f"population stability index {figure_text('psi', evaluation.psi)}"
    if evaluation.drifted is None:
        return f"The shares of rows were compared with those in training ({index})."
    if evaluation.drifted:
        return f"The shares of rows have drifted since training, by more than chance ({index})."
    if evaluation.psi >= 0.1:
        return f"The shares of rows differ from training, but so few rows could do that by chance ({index})."
    return f"The shares of rows are stable since training ({index})."


def main_measures(evaluation: EvaluationRecord, most: int = 4) -> list[str]:
    # Beside an AUC, the Gini index says the same again.
    known = evaluation.measures.keys() - ({"gini"} if "auc" in evaluation.measures else set())
    return [key for key in _MAIN_MEASURES if key in known][:most]


def performance_text(score: EvaluationRecord | None) -> str:
    """A score on unseen rows. It is not called the model's own, since it may be of others made like it."""
    if score is None:
        return (
            "This report has no score on rows that are known to have been kept out of training. "
            "Figures from training rows flatter a model."
        )
    known = {key: one for key, one in score.measures.items() if one.value is not None}
    if "deviance_explained" in known:  # Most counts are 0, so their mean error says little.
        known.pop("mae", None)
    event, label = class_name(level_text(score.event or "")), f" ({score.label})" if score.label else ""
    figures = (
        sentence.format(grouped(measure_text(key, known[key])), event=event)
        for key, sentence in _SENTENCES.items()
        if key in known
    )
    source = score.source or f"These figures are from {counted(score.rows, 'row')} not trained on{label}."
    return sentences(source, *figures, "The ranges in brackets are 95% intervals.")


def evaluation_text(evaluation: EvaluationRecord) -> str:
    names = {key: measure_title(evaluation, key) for key in evaluation.measures}
    width = max(map(len, names.values()), default=0)
    lines = [f"{names[key]:<{width}}  {measure_text(key, one)}" for key, one in evaluation.measures.items()]
    return "\n".join([caption(evaluation), *lines])
