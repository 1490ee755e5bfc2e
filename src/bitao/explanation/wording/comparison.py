"""Cut-offs, and a comparison with the score in use, in words and tables for the terminal and the report."""

from typing import NamedTuple

import numpy as np

from bitao.explanation.wording.evaluation import calibration_kind, calibration_subject, measure_title
from bitao.formatting import (
    capitalised,
    counted,
    difference_text,
    figure_text,
    level_text,
    measure_name,
    measure_text,
    name_text,
    percent_text,
    sentences,
)
from bitao.intervals import Estimate
from bitao.results.evaluation import Comparison, EvaluationRecord

_OWN = "the model's cut-off"


class TextTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def verdict(evaluation: EvaluationRecord) -> str:
    """Which is better, by the measure that says most."""
    against = _comparison(evaluation)
    key, name = against.headline, against.name
    difference, measure = against.differences[key], measure_name(key, in_sentence=True)
    if difference.low is None or difference.high is None:
        return f"These rows are too few, or too alike, to compare the model with {name}."
    opening = f"These rows do not show whether the model or {name} is better"
    if difference.low > 0 or difference.high < 0:
        opening = f"The model is {'better' if difference.low > 0 else 'worse'} than {name}"
    ours, theirs = (figure_text(key, side[key].value) for side in (against.ours, against.theirs))
    flattery = {
        "yes": "The model was trained on these rows, which flatters it. For a fair test, use new rows.",
        "unknown": "The comparison is fair only if neither was trained on these rows.",
    }
    rows = ""
    if against.rows_without:
        rows = (
            f"That is on the {counted(against.rows, 'row')} with a value for {name}, of {evaluation.rows:,}."
        )
    reliance = (
        f"The model uses {name} as a feature, so this shows only what the other features add. "
        f"For a model that can replace {name}, train again without that column."
    )
    return sentences(
        f"{opening}: the model's {measure} is {ours} against {theirs}, "
        f"a difference of {difference_text(key, difference)}.",
        rows,
        reliance * against.is_used_by_model,
        flattery.get(evaluation.trained_on, ""),
    )


def basis(evaluation: EvaluationRecord) -> str:
    """Which rows were compared, and how the other score was read."""
    against = _comparison(evaluation)
    rows, name = f"Both are measured on the same {counted(against.rows, 'row')}.", against.name
    if against.rows_without:
        rows += f" Left out: {counted(against.rows_without, 'row')} with no value for {name}."
    if against.kind == "model":
        other = "Its risks are for another horizon, so it is compared only by how well it ranks the rows."
        return sentences(rows, "" if against.is_prediction else other)
    subject = _subject(evaluation)
    if "r2" in against.theirs:
        is_far_off = (against.theirs["r2"].value or 0.0) < 0
        doubt = "It does worse than the mean would, so check that it is in the same units."
        return sentences(rows, f"The column is read as a prediction of {subject}.", doubt * is_far_off)
    direction = f"A higher value of {name} means a {'higher' if against.rises else 'lower'} {subject}."
    doubt = "That could be chance: it ranks these rows no better than a guess."
    reading = "It is compared only by how well it ranks the rows."
    if against.is_prediction:
        reading = (
            f"It is read as {'the' if against.rises else '1 minus the'} {calibration_subject(evaluation)}."
        )
    return sentences(rows, direction, "" if against.direction_is_clear else doubt, reading)


def comparison_tables(evaluation: EvaluationRecord) -> list[TextTable]:
    """The measures side by side, then any swaps and groups."""
    tables = (_measures(evaluation), _swaps(evaluation), _groups(evaluation))
    return [table for table in tables if table.rows]


def cutoff_table(evaluation: EvaluationRecord) -> TextTable:
    event, has_points = level_text(evaluation.event or ""), any(one.points for one in evaluation.cutoffs)
    rows = [
        [
            *([one.points or ""] if has_points else []),
            np.format_float_positional(one.risk),
            percent_text(one.share),
            _rate("rate", one.rate),
            _rate("rate", one.caught),
            _OWN * one.is_own,
        ]
        for one in evaluation.cutoffs
    ]
    other = _other_class(evaluation)
    header = ["cut-off", f"predicted {other}", f"{event} among them", f"{event} found", ""]
    note = (
        f"A row is predicted {other} if its {_subject(evaluation)} is under the cut-off"
        f"{', which is when it has the points shown' * has_points}. "
        f'The column "{event} found" is the share of all {event} rows that are predicted {event}.'
    )
    title = f"Cut-offs, on all {counted(evaluation.rows, 'row')}"
    return TextTable(title, ["points"] * has_points + header, rows, note)


def _measures(evaluation: EvaluationRecord) -> TextTable:
    against = _comparison(evaluation)
    rows = [
        [
            measure_title(evaluation, key),
            measure_text(key, ours),
            measure_text(key, against.theirs[key]),
            difference_text(key, against.differences[key]) if key in against.differences else "",
        ]
        for key, ours in against.ours.items()
    ]
    return TextTable("", ["", "the model", against.name, "difference"], rows)


def _swaps(evaluation: EvaluationRecord) -> TextTable:
    against, kind = _comparison(evaluation), calibration_kind(evaluation)
    name, subject = against.name, _subject(evaluation)
    rows = [
        [
            percent_text(one.share),
            *(_rate(kind, Estimate(side.value)) for side in (one.ours, one.theirs)),
            f"{one.rows_in:,}",
            _rate(kind, one.rate_in),
            f"{one.rows_out:,}",
            _rate(kind, one.rate_out),
            _OWN * one.is_own,
        ]
        for one in against.swaps
    ]
    # Nothing here says "accepted", since the event may be the outcome that people want.
    chosen, what = f"low {subject.split()[0]}", subject
    if evaluation.classes and evaluation.event:
        chosen, what = f"predicted {_other_class(evaluation)}", f"rate of {level_text(evaluation.event)}"
    rates = ["rate, model", f"rate, {name}"]
    header = [chosen, *rates, "swapped in", "their rate", "swapped out", "their rate", ""]
    note = (
        f"On each line, the model and {name} pick the same share of the "
        f"{'exposure' if kind == 'mean' else 'rows'}: the part that each gives the lowest {subject}. "
        f"The next two columns give the observed {what} in the rows that each picks. Rows swapped in are "
        f"picked only by the model, and rows swapped out only by {name}. The model does better where "
        "the rows swapped in have the lower rate."
    )
    title = f"Swap sets, on the {counted(against.rows, 'row')} with both scores"
    return TextTable(title, header, rows, note)


def _groups(evaluation: EvaluationRecord) -> TextTable:
    against, by = _comparison(evaluation), name_text(evaluation.by or "")
    key = against.headline
    rows = [
        [
            one.name,
            f"{one.rows:,}",
            _rate(key, one.ours),
            _rate(key, one.theirs),
            "" if one.difference.value is None else difference_text(key, one.difference),
        ]
        for one in against.groups
    ]
    header = [by, "rows", "the model", against.name, "difference"]
    return TextTable(f"{capitalised(measure_name(key))}, by {by}", header, rows)


def _other_class(evaluation: EvaluationRecord) -> str:
    return next(level_text(name) for name in evaluation.classes or () if name != evaluation.event)


def _rate(kind: str, estimate: Estimate) -> str:
    return "-" if estimate.value is None else measure_text(kind, estimate)


def _subject(evaluation: EvaluationRecord) -> str:
    """`probability of bad`, `risk of death by 365`, `rate of claims` or `price`."""
    target = name_text(evaluation.target)
    if evaluation.horizon is not None:
        return calibration_subject(evaluation)
    if evaluation.event is not None:
        return f"probability of {level_text(evaluation.event)}"
    return f"rate of {target}" if "deviance" in evaluation.measures else target


def _comparison(evaluation: EvaluationRecord) -> Comparison:
    assert evaluation.against is not None
    return evaluation.against
