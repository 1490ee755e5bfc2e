"""Each measure's name, and how its figures, intervals and differences are written."""

from typing import Literal, NamedTuple

from bitao.formatting.numbers import percent_text, rounded_text
from bitao.intervals import Estimate


class MeasureFormat(NamedTuple):
    name: str
    # A rate is a percentage, an index has three decimals, and an amount is in the target's unit.
    style: Literal["rate", "index", "amount"]


MEASURES = {
    # A plain figure, where a function takes a key.
    "rate": MeasureFormat("Rate", "rate"),
    "mean": MeasureFormat("Mean", "amount"),
    # Classes.
    "accuracy": MeasureFormat("Accuracy", "rate"),
    "balanced_accuracy": MeasureFormat("Balanced accuracy", "rate"),
    "auc": MeasureFormat("AUC", "index"),
    "ks": MeasureFormat("KS statistic", "index"),
    "sensitivity": MeasureFormat("Sensitivity", "rate"),
    "specificity": MeasureFormat("Specificity", "rate"),
    "ppv": MeasureFormat("Positive predictive value", "rate"),
    "npv": MeasureFormat("Negative predictive value", "rate"),
    "log_loss": MeasureFormat("Log loss", "index"),
    "brier": MeasureFormat("Brier score", "index"),
    "calibration_slope": MeasureFormat("Calibration slope", "index"),
    "calibration_intercept": MeasureFormat("Calibration intercept", "index"),
    "net_benefit": MeasureFormat("Net benefit", "index"),
    # Values, rates and survival.
    "rmse": MeasureFormat("Root mean squared error", "amount"),
    "mae": MeasureFormat("Mean absolute error", "amount"),
    "r2": MeasureFormat("R squared", "index"),
    "bias": MeasureFormat("Mean of predicted - actual", "amount"),
    "deviance_explained": MeasureFormat("Deviance explained", "rate"),
    "gini": MeasureFormat("Gini index", "index"),
    "actual_to_expected": MeasureFormat("Actual / expected", "index"),
    "deviance": MeasureFormat("Mean deviance", "amount"),
    "c_index": MeasureFormat("C-index", "index"),
    # Groups and drift.
    "flagged": MeasureFormat("Flagged", "rate"),
    "unflagged": MeasureFormat("Not flagged", "rate"),
    "flagged_ratio": MeasureFormat("Ratio to least flagged", "index"),
    "unflagged_ratio": MeasureFormat("Ratio of not flagged", "index"),
    "ratio_to_most_flagged": MeasureFormat("Ratio to most flagged", "index"),
    "false_positive_rate": MeasureFormat("False positive rate", "rate"),
    "false_negative_rate": MeasureFormat("False negative rate", "rate"),
    "predicted_rate": MeasureFormat("Predicted", "rate"),
    "observed_rate": MeasureFormat("Observed", "rate"),
    "predicted_mean": MeasureFormat("Predicted", "amount"),
    "observed_mean": MeasureFormat("Observed", "amount"),
    "psi": MeasureFormat("Population stability index", "index"),
}


def _format_of(key: str) -> MeasureFormat:
    # A later release may have stored a measure that this one does not know.
    return MEASURES.get(key) or MeasureFormat(key, "amount")


def measure_name(key: str, *, in_sentence: bool = False) -> str:
    """`Log loss`, or `log loss` in a sentence."""
    name = _format_of(key).name
    is_proper = key in ("auc", "c_index", "r2", "brier", "gini", "ks")
    return name.lower() if in_sentence and not is_proper else name


def figure_text(key: str, value: float | None) -> str:
    """One number of a measure, or of a plain `"rate"` or `"mean"`."""
    if value is None:
        return "undefined"
    style = _format_of(key).style
    if style == "rate":
        return percent_text(value)
    return f"{value:z.3f}" if style == "index" and abs(value) < 1e4 else rounded_text(value)


def interval_text(key: str, estimate: Estimate) -> str:
    """`78.5% to 83.6%`, or nothing where there is no interval."""
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return ""
    return f"{figure_text(key, estimate.low)} to {figure_text(key, estimate.high)}"


def measure_text(key: str, estimate: Estimate) -> str:
    """`81.2% (78.5% to 83.6%)`."""
    figure, interval = figure_text(key, estimate.value), interval_text(key, estimate)
    return f"{figure} ({interval})" if interval else figure


def difference_text(key: str, difference: Estimate) -> str:
    """`+0.012 (-0.003 to +0.027)`. Rates differ by points."""
    is_rate = _format_of(key).style == "rate"

    def signed(value: float) -> str:
        size = f"{100 * abs(value):.1f}" if is_rate else figure_text(key, abs(value))
        return f"{'-' if value < 0 else '+'}{size}"

    if difference.value is None:
        return "undefined"
    text = f"{signed(difference.value)} points" if is_rate else signed(difference.value)
    if difference.low is None or difference.high is None:
        return text
    return f"{text} ({signed(difference.low)} to {signed(difference.high)})"
