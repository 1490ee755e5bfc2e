"""What a held-out score shows, in plain sentences."""

from collections.abc import Sequence

from bitao.evaluation.results import Evaluation
from bitao.explanation.listing import listing_of
from bitao.formatting import counted, difference_text, measure_name, measure_text
from bitao.intervals import Estimate
from bitao.model.ensemble import Ensemble
from bitao.trainer.tuning.score import CLEAR_LEAD

# What each measure of ranking is for a model that knows nothing.
_CHANCE = {"auc": 0.5, "c_index": 0.5, "gini": 0.0}


def size_text(model: Ensemble, least: int, most: int) -> str:
    text = counted(most, listing_of(model).size_noun)
    return f"{least:,} to {text}" if least < most else text


def of_usefulness(model: Ensemble, ours: Evaluation, key: str, beside_constant: Estimate | None) -> list[str]:
    """`beside_constant` is, for numbers, the measure `key` less that of one prediction for all."""
    opening = "No useful rule was found"
    if not model.used_indices:
        return [f"{opening}: the {model.kind} has no split, and gives every row the same prediction."]
    for ranking in filter(ours.measures.__contains__, _CHANCE):
        if (low := ours.measures[ranking].low) is None or low <= _CHANCE[ranking]:
            figure = f"{measure_name(ranking)} of {measure_text(ranking, ours.measures[ranking])}"
            return [f"{opening}: the {model.kind}'s {figure} cannot be told from chance."]
    if beside_constant is not None and not _is_ahead(key, beside_constant):
        return [f"{opening}: the {model.kind} is not clearly better than one prediction for all rows."]
    if ours.event is not None and model.target.cutoff is not None and len(set(model.predicted_labels)) == 1:
        who = "every row" if model.predictions.prediction[0] == model.target.event else "no row"
        return [f"{opening} at this cut-off: the {model.kind} flags {who}, though its risks do rank them."]
    return []


def of_baselines(model: Ensemble, baselines: Sequence[Evaluation], key: str, linear: str) -> list[str]:
    """Who is clearly better by the measure `key`. `linear` names the baseline that adds effects up."""
    better = {
        one.label: one.differences[key] for one in baselines if _is_ahead(key, one.differences[key], -1)
    }
    name = measure_name(key, in_sentence=True)
    found = [
        f"The {model.kind} loses to {label}: the difference in {name} is {difference_text(key, difference)}."
        for label, difference in better.items()
    ]
    can_add = key in ("auc", "r2") and model.is_single_tree
    if can_add and linear in better and abs(better[linear].value or 0) >= CLEAR_LEAD:
        found.append(
            "This suggests many small effects that add up, which suits a tree badly. A scorecard is "
            "likely to do clearly better, and is as easy to read."
        )
    return found if found or not baselines else [f"No baseline is clearly better in {name}."]


def _is_ahead(key: str, difference: Estimate, sign: int = 1) -> bool:
    """Whether a whole interval lies on the better side; or, with the sign -1, on the worse."""
    sign *= -1 if key in ("mae", "rmse") else 1
    return (
        difference.low is not None
        and difference.high is not None
        and min(sign * difference.low, sign * difference.high) > 0
    )
