"""What the resamples showed, in words."""

from bitao.formatting import counted, figure_text, measure_name, name_text
from bitao.results.stability import Recurrence, Spread, StabilityRecord


def model_noun(found: StabilityRecord) -> str:
    return "scorecard" if found.bands else "tree"


def resamples_text(found: StabilityRecord) -> str:
    drawn = f"{counted(found.resamples, 'resample')} of {counted(found.rows, 'row')}"
    return f"{drawn}. Each {model_noun(found)} is judged on the rows that it was not trained on."


def recurrence_name(recurrence: Recurrence) -> str:
    return " with ".join(map(name_text, recurrence.features))


def agreement_name(found: StabilityRecord) -> str:
    return "Decisions that agree with the model" if found.is_classifier else "Mean distance from the model"


def agreements(found: StabilityRecord) -> list[tuple[str, str]]:
    """Each leaf's number or band's name, and the agreement there."""
    names = found.bands or map(str, range(len(found.leaf_agreement)))
    texts = (figure_text(_agreement_kind(found), value) for value in found.leaf_agreement)
    return list(zip(names, texts, strict=False))


def main_figures(found: StabilityRecord) -> list[tuple[str, str]]:
    """As (name, text)."""
    size_name, size = ("Leaves", found.leaves) if found.splits is None else ("Conditions", found.splits)
    return [
        (agreement_name(found), _spread_text(_agreement_kind(found), found.agreement)),
        (measure_name(found.measure), _spread_text(found.measure, found.score)),
        (size_name, _spread_text("mean", size)),
    ]


def stability_text(found: StabilityRecord) -> str:
    lines = [resamples_text(found), *(f"{name}: {text}" for name, text in main_figures(found))]
    for one in (*found.features, *found.pairs):
        if one.in_model or 2 * one.fits >= found.resamples:
            lines.append(f"{recurrence_name(one)}: in {one.fits} of {found.resamples}")
    return "\n".join(lines)


def _agreement_kind(found: StabilityRecord) -> str:
    return "rate" if found.is_classifier else "mean"


def _spread_text(key: str, spread: Spread) -> str:
    mean, least, most = (figure_text(key, value) for value in (spread.mean, spread.least, spread.most))
    return f"{mean} (from {least} to {most})"
