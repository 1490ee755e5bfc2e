"""What `train` and `path` tell the user: what was read, what was made, and how good it is."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from bitao.cli.printing.console import print_table, result
from bitao.cli.printing.evaluation import print_measures
from bitao.columns import TextColumn
from bitao.data.files import TypedTable
from bitao.data.outcome import outcome_of
from bitao.evaluation.results import Evaluation
from bitao.explanation.listing import listing_of
from bitao.formatting import (
    counted,
    difference_text,
    figure_text,
    level_text,
    listed,
    measure_name,
    measure_text,
    name_text,
    number_text,
    paragraphs,
    percent_text,
    rounded_text,
)
from bitao.intervals import rate_interval
from bitao.model.ensemble import Ensemble
from bitao.model.losses import LOSS_KINDS
from bitao.trainer.results import RegularisationPath
from bitao.trainer.score.heldout import HeldOutScore

_WIDTH, _MARGIN = 100, 11
_MOST_LISTED = 30


def _entry(heading: str, text: str) -> str:
    indents = {"initial_indent": heading.ljust(_MARGIN), "subsequent_indent": " " * _MARGIN}
    return textwrap.fill(text, _WIDTH, **indents, break_long_words=False, break_on_hyphens=False)  # type: ignore[arg-type]


def _some(items: Iterable[str]) -> str:
    return listed(items, _MOST_LISTED)


def of_table(table: TypedTable) -> str:
    n_rows, by_name = table.n_all, table.columns.by_name
    lines = [_entry("Read", f"{counted(n_rows, 'row')}, {counted(len(by_name), 'feature')}")]
    if table.sample is not None:
        drawn = f"{table.columns.n_rows:,} rows, drawn by the engine and weighted"
        lines.append(_entry("Sample", f"{drawn}; the shares and missing values here are estimated from them"))
    task = f"{table.task} of {name_text(table.target_name)}"
    if "duration" in table.sides:
        task = f"time to an event in {name_text(table.target_name)}"
    if table.task == "classification":
        task += ": " + _some(
            f"{level_text(name)} ({percent_text(rows / n_rows)})" for name, rows in table.class_rows.items()
        )
    lines.append(_entry("Task", task))
    for heading, is_text in (("Numbers", False), ("Levels", True)):
        if names := [name for name, column in by_name.items() if isinstance(column, TextColumn) == is_text]:
            lines.append(_entry(heading, _some(map(name_text, names))))
    if missing := {name: count for name in by_name if (count := table.count_missing(name))}:
        lines.append(
            _entry("Missing", _some(f"{name_text(name)} {count:,}" for name, count in missing.items()))
        )
    if table.skipped:
        lines.append(_entry("Skipped", _some(f"{name_text(n)} ({why})" for n, why in table.skipped.items())))
    return "\n".join(lines)


def print_outcome(outcome: HeldOutScore, table: TypedTable, output: Path) -> None:
    model, score = outcome.model, outcome.evaluation
    used, n_rows = int(model.statistics.rows[0]), table.n_all
    fitted_on = f"all {counted(used, 'row')}" if used >= n_rows else f"{used:,} of the {n_rows:,} rows"
    if sampled := model.provenance["training"].get("sampled_rows"):
        fitted_on = f"a sample of {sampled:,} rows, with the counts of all {used:,}"
    entries = [
        *_of_model(model, has_score=score is not None),
        ("Saved", f"{output}, fitted on {fitted_on}; fingerprint {model.fingerprint[:12]}"),
    ]
    result("\n".join(_entry(*entry) for entry in entries))
    if score is None:
        if not model.used_indices:
            result("\nNo useful rule was found: every row gets the same prediction.")
        return
    result(f"\n{paragraphs(score.source)}\n\n")
    print_measures({"bitao": replace(score, label="")})
    if outcome.baselines:
        result("")
        _print_baselines(score, outcome.baselines, has_cutoff=model.target.cutoff is not None)
    for finding in score.findings:
        result(f"\n{paragraphs(finding)}")


def _of_model(model: Ensemble, has_score: bool) -> Iterator[tuple[str, str]]:
    training, listing = model.history.training, listing_of(model)
    shape = [listing.size_text(), listing.pairs_text()]
    if "denoising" in model.provenance["training"]:
        shape.append("fitted to denoised labels")
    yield model.kind.capitalize(), "; ".join(filter(None, shape))
    if (agreement := training.teacher_agreement) is not None:
        if model.is_classifier:
            yield "Teacher", f"gives the tree's class on {percent_text(agreement, 1)} of the training rows"
        else:
            yield (
                "Teacher",
                f"the tree explains {percent_text(agreement, 1)} of the variance in its predictions",
            )
    if model.history.arguments.get("alpha") == "auto":
        size = f"chosen by cross-validation (alpha {rounded_text(training.alpha or 0, 3)})"
        if (larger := training.larger) is not None:
            loss = LOSS_KINDS[training.loss or ""].label
            gain = f"{percent_text(larger.gain, 0)} less {loss} on held-out rows"
            size += f". A tree of about {larger.leaves:,} leaves would have {gain}"
            size += ". To allow one, pass --max-leaves"
        yield "Size", size
    if training.horizon is not None:
        choice = "" if model.history.arguments.get("horizon") else ". To choose, pass --horizon"
        yield "Horizon", f"predicts the risk of the event by time {number_text(training.horizon)}{choice}"
    if (event := _event_text(model)) is not None:
        yield "Event", event
    if (cutoff := training.cutoff) is not None and cutoff.value is not None:
        event = level_text(model.target.class_texts[model.target.event or 0])
        text = f"predicts {event} at a probability of {number_text(cutoff.value)} or more"
        # Beside a score, these would be a second answer to one question.
        rates = {
            "sensitivity": (cutoff.sensitivity, cutoff.events),
            "specificity": (cutoff.specificity, cutoff.non_events),
        }
        met = (
            f"{key} {measure_text(key, rate_interval((rate or 0) * n, n))}"
            for key, (rate, n) in rates.items()
        )
        yield "Cut-off", text if has_score else f"{text}; out of fold, {', '.join(met)}"


def _event_text(model: Ensemble) -> str | None:
    outcome, name = outcome_of(model), name_text(model.target.name)
    if outcome.censored is not None:
        text = (
            f"{name} = {level_text(outcome.event_text)}" if outcome.event_text else f"{name} = yes, true or 1"
        )
        if outcome.censored:
            text += f"; censored: {_some(map(level_text, outcome.censored))}"
        return text if outcome.event_text else f"{text}. To choose, pass --event"
    if outcome.event_text is None:
        return None
    why = ", the rarer class," if model.event_is_unclear else ""
    text = f"{level_text(outcome.event_text)}{why} is the positive class"
    return f"{text}. To choose, pass --event" if model.event_is_guessed else text


def _print_baselines(score: Evaluation, baselines: Sequence[Evaluation], has_cutoff: bool) -> None:
    shown = {
        score.headline,
        "brier",
        "rmse",
        "mae",
        *(("sensitivity", "specificity") if has_cutoff else ("accuracy",)),
    }
    keys = [key for key in dict.fromkeys((score.headline, *score.measures)) if key in shown]
    rows = (
        [
            one.label if key == score.headline else "",
            measure_name(key),
            figure_text(key, one.measures[key].value),
            difference_text(key, one.differences[key]),
        ]
        for one in baselines
        for key in keys
        if key in one.differences
    )
    print_table(
        ["Other model, same rows", "measure", "other model", "bitao minus other model"], rows, right=[2]
    )


def print_path(steps: RegularisationPath) -> None:
    loss = LOSS_KINDS[steps.best.model.history.training.loss or ""].label
    result(f"\n{loss.capitalize()} for each size of tree")
    rows = [
        [
            *map(str, (step.leaves, step.univariate, step.bivariate)),
            *(f"{value:.4g}" for value in (step.alpha, step.lambda_)),
            *(
                "" if value is None else f"{value:#.4g}"
                for value in (step.training_loss, step.validation_loss, step.validation_se)
            ),
            "<- preferred" if step.chosen else "",
        ]
        for step in reversed(steps)
    ]
    header = [
        "leaves",
        "one-feature",
        "two-feature",
        "alpha",
        "lambda",
        "trained on",
        "out of fold",
        "std. error",
    ]
    print_table([*header, ""], rows, right=range(len(header)))
