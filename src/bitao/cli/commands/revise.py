"""`bitao refit`, `bitao edit` and `bitao stability`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bitao.cli.commands.evaluate import (
    DurationColumn,
    ExposureColumn,
    GroupColumn,
    TargetColumn,
    WeightColumn,
    labels_of,
    outcome_columns,
    print_json,
)
from bitao.cli.headings import HeadedCommand
from bitao.cli.options import (
    DataPath,
    Format,
    FormatOption,
    ModelPath,
    OptionalDataPath,
    OutputPath,
    StoredTable,
    reads_tables,
    refuse_overwriting,
    takes_data,
)
from bitao.cli.printing.console import notice, notices, print_table, progress, result
from bitao.errors import BitaoError

if TYPE_CHECKING:
    from bitao.data.files import FileRows, ReadOptions
    from bitao.evaluation.results import Stability
    from bitao.model.ensemble import Ensemble
    from bitao.trainer import Revision

_NEW_MODEL = typer.Option("--output", "-o", metavar="NEW", help="The new model file.", show_default=False)
_PAIRS_LISTED = 10


@reads_tables
@takes_data
def refit(
    model_path: ModelPath,
    *,
    output: Annotated[Path, _NEW_MODEL],
    prior: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[CLASS=]SHARE",
            help="The event's share of the population, which corrects a case-control sample. "
            "Repeat it as CLASS=SHARE for more classes.",
        ),
    ] = None,
    cutoff: Annotated[
        float | None, typer.Option(metavar="P", help="Predict the event from this probability from now on.")
    ] = None,
    target: TargetColumn = None,
    weight: WeightColumn = None,
    exposure: ExposureColumn = None,
    duration: DurationColumn = None,
    form: FormatOption = Format.text,
    data: "Path | StoredTable",
    reading: "ReadOptions",
) -> None:
    """Renew a tree's leaves, or a scorecard's points, from new rows.

    The tests, leaf numbers, constraints and cut-off stay. Says how many decisions changed.

    \b
    Example:
      bitao refit loans.json march.csv --prior bad=0.04 -o loans-march.json
      bitao refit loans.json --database postgresql://localhost/risk --table matured -o new.json
    """
    from bitao import load, trainer

    model = load(model_path)
    refuse_overwriting(output, model_path, data)
    if cutoff is not None and model.event_is_guessed:
        raise BitaoError(
            "A cut-off is the probability of one class, and this model names none. Train it with --event."
        )
    shares = _prior(prior, model) if prior else None
    names = {"target": target, "weight": weight} | outcome_columns(model, exposure, duration)
    if isinstance(data, StoredTable):
        from bitao.trainer.revise.refit import refit_table

        with progress("Adding up"), data.opened() as table:
            revision = refit_table(model, table, prior=shares, cutoff=cutoff, **names)
    else:
        rows = _labelled(data, model, reading, **names)
        sides: dict[str, Any] = {"sample_weight": rows.weight, "exposure": rows.exposure}
        revision = trainer.refit(model, rows.columns, labels_of(rows), **sides, prior=shares, cutoff=cutoff)
    _finish(revision, output, form)


@reads_tables
def edit(
    model_path: ModelPath,
    data: OptionalDataPath = None,
    *,
    prune: Annotated[
        list[str] | None, typer.Option(metavar="NODE", help="Make this node a leaf. May be repeated.")
    ] = None,
    split: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NODE TEST", help="Give this node a test, typed as the rules print it. May be repeated."
        ),
    ] = None,
    output: Annotated[Path | None, _NEW_MODEL] = None,
    target: TargetColumn = None,
    weight: WeightColumn = None,
    exposure: ExposureColumn = None,
    duration: DurationColumn = None,
    form: FormatOption = Format.text,
    reading: "ReadOptions",
) -> None:
    """Prune a node or replace its test, and see what that costs.

    With only MODEL, lists the nodes and their numbers. Without -o, shows the cost and writes nothing.
    DATA should be the rows that the model was trained on.

    \b
    Example:
      bitao edit loans.json
      bitao edit loans.json loans.csv --split 0 "amount - 0.8*price < 0" --prune 5 -o edited.json
    """
    from bitao import load, trainer
    from bitao.model.ensemble import single_tree_of

    model = single_tree_of(load(model_path), "`bitao edit`")
    if not (prune or split):
        if output is not None:
            raise BitaoError("There is nothing to write: give --prune NODE, or --split NODE TEST.")
        _list_nodes(model, form)
        return
    if data is None:
        raise BitaoError(
            "An edit needs DATA: labelled rows, to fit the leaves below it and to measure its cost."
        )
    refuse_overwriting(output, model_path, data)
    rows = _labelled(
        data, model, reading, target=target, weight=weight, **outcome_columns(model, exposure, duration)
    )
    tests = list(zip(split[::2], split[1::2], strict=True)) if split else []
    revision = trainer.edit(
        model,
        rows.columns,
        labels_of(rows),
        prune=prune or (),
        split=tests,
        sample_weight=rows.weight,
        exposure=rows.exposure,
    )
    _finish(revision, output, form)


class _EditCommand(HeadedCommand):
    """Typer cannot repeat an option of two values, so each `--split NODE TEST` becomes two of one value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        rewritten, rest = [], iter(args)
        for argument in rest:
            option, equals, attached = argument.partition("=")
            if option != "--split":
                rewritten.append(argument)
                continue
            node, test = attached if equals else next(rest, ""), next(rest, "")
            if not test or test.startswith("--") or test == "-o":
                raise BitaoError('--split takes a node and a test in quotes, as in --split 3 "age < 25".')
            rewritten += [f"--split={node}", f"--split={test}"]
        return super().parse_args(ctx, rewritten)


edit.cls = _EditCommand  # type: ignore[attr-defined]


@reads_tables
def stability(
    model_path: ModelPath,
    data: DataPath,
    *,
    resamples: Annotated[int, typer.Option(metavar="N", help="How many trees to fit.")] = 30,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Fixes the resamples.")] = 0,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Threads. The default is all cores.")
    ] = None,
    target: TargetColumn = None,
    weight: WeightColumn = None,
    exposure: ExposureColumn = None,
    duration: DurationColumn = None,
    group: GroupColumn = None,
    output: OutputPath = None,
    form: FormatOption = Format.text,
    reading: "ReadOptions",
) -> None:
    """Train again on resamples, to see how much of a tree is luck.

    Uses the settings that MODEL was trained with. Reports how often each feature and pair returns, and how
    often decisions agree. -o also saves the figures, for `bitao report --stability`.

    \b
    Example:
      bitao stability loans.json loans.csv --resamples 50 -o stability.json
    """
    import numpy as np

    from bitao import load
    from bitao.model.ensemble import single_tree_of
    from bitao.trainer.revise import stability as resampling

    model = single_tree_of(load(model_path), "`bitao stability`")
    refuse_overwriting(output, model_path, data)
    estimator = resampling.estimator_of(model)
    rows = _labelled(
        data,
        model,
        reading,
        target=target,
        weight=weight,
        group=group,
        **outcome_columns(model, exposure, duration),
    )
    encoded = model.schema.encode(rows.columns)
    for index, column in enumerate(model.statistics.columns):
        if np.isnan(encoded[:, index]).all() and column.missing < model.statistics.rows[0]:
            notice(f"No row has a value for {model.schema.names[index]!r}, so no resample can use it.")
    y = (
        labels_of(rows)
        if model.classes is None
        else np.array(model.classes)[model.target.encode(rows.target)]
    )
    with progress("Fitting resamples") as update:
        found = resampling.stability(
            estimator,
            rows.columns,
            y,
            n_resamples=resamples,
            model=model,
            sample_weight=rows.weight,
            exposure=rows.exposure,
            groups=rows.group,
            random_state=seed,
            n_jobs=jobs,
            progress=lambda done, total: update(f"Fitted {done} of {total} resamples"),
        )
    if form == Format.json or str(output) == "-":
        print_json(found.to_dict())
    else:
        _print_stability(found)
    if output is not None and str(output) != "-":
        print_json(found.to_dict(), output)


def _labelled(data: Path, model: "Ensemble", reading: "ReadOptions", **columns: Any) -> "FileRows":
    from bitao.data.files import read_for_model

    rows = read_for_model(data, model, reading, labelled=True, all_features=True, **columns)
    notices(rows.notices)
    return rows


def _prior(texts: list[str], model: "Ensemble") -> float | dict[str, float]:
    shares: dict[str, float] = {}
    for text in texts:
        name, _, number = text.rpartition("=")
        try:
            share = float(number.strip().removesuffix("%")) / (100 if "%" in number else 1)
        except ValueError:
            raise BitaoError(f"--prior takes a share, such as 0.03, 3% or bad=0.03, not {text!r}.") from None
        if name in shares or (len(texts) > 1 and not name):
            raise BitaoError("Give each --prior its own class, as in --prior bad=0.03.")
        shares[name] = share
    if "" in shares and model.event_is_guessed:
        first, second = (f"--prior {name}={texts[0]}" for name in model.target.class_texts)
        raise BitaoError(f"This model was trained without --event, so name the class: {first}, or {second}.")
    return shares.get("", shares)


def _finish(revision: "Revision", output: Path | None, form: Format) -> None:
    from bitao.cli.printing.evaluation import print_measures
    from bitao.model.storage.modelfile import dumps

    if output is not None:
        result(dumps(revision.model), output)
    if str(output) == "-":  # Standard output holds the model.
        notices(revision.changes)
    elif form == Format.json:
        print_json(revision.to_dict())
    else:
        result(f"{revision}\n\n")
        sides = (("Before", revision.parent, revision.before), ("After", revision.model, revision.after))
        print_measures({name + _size(model): figures for name, model, figures in sides})
    if output is None:
        notice("Nothing was written. Add -o NEW to keep this edit.")
    elif str(output) != "-":
        new, old = revision.model.fingerprint[:12], revision.parent.fingerprint[:12]
        notice(f"Wrote {output}: fingerprint {new}, parent {old}.")


def _size(model: "Ensemble") -> str:
    return f" (leaves: {model.trees[0].n_leaves})" if hasattr(model, "n_leaves") else ""


def _list_nodes(model: "Ensemble", form: Format) -> None:
    from bitao.explanation.rules import Rules

    tree, rules, nodes = model.tree, Rules(model), []
    for node, (parent, leaf) in enumerate(zip(tree.parent.tolist(), tree.leaf_number.tolist(), strict=True)):
        step = (
            tree.nodes[parent].side(node == parent + 1, model.schema).text(model.schema)
            if node
            else "all rows"
        )
        nodes.append({"node": node, "parent": parent if node else None, "reached_when": step})
        nodes[-1] |= {"rows": int(model.statistics.rows[node]), "leaf": None if leaf < 0 else leaf}
    if form == Format.json:
        print_json({"nodes": nodes})
        return
    lines = []
    for entry, depth, leaf in zip(nodes, tree.depth.tolist(), tree.leaf_number.tolist(), strict=True):
        answer = "" if leaf < 0 else f"leaf {leaf}: {rules.evidence.prediction_text(leaf)}"
        lines.append(
            [str(entry["node"]), f"{entry['rows']:,}", f"{'| ' * depth}{entry['reached_when']}", answer]
        )
    print_table(["node", "rows", "reached when", "answer"], lines, right=[0, 1])
    notice("Each line shows how a node is reached. Its own test begins on the next line.")


def _print_stability(found: "Stability") -> None:
    from bitao.explanation.wording import stability as words

    result(f"{words.resamples_text(found)}\n\n")
    summary = words.main_figures(found)
    print_table(summary[0], summary[1:])
    pairs = [one for rank, one in enumerate(found.pairs) if one.in_model or rank < _PAIRS_LISTED]
    for noun, listed in (("feature", found.features), ("pair", pairs)):
        if listed:
            result("")
            rows = (
                [
                    words.recurrence_name(one),
                    *(f"{n / found.resamples:.0%}" for n in (one.fits, one.at_root)),
                    "yes" * one.in_model,
                ]
                for one in listed
            )
            print_table([noun, "returns", "at the root", "in the model"], rows, right=[1, 2])
    if len(pairs) < len(found.pairs):
        result(f"Rarer pairs, listed by --format json: {len(found.pairs) - len(pairs):,}")
    result("")
    print_table(["leaf", words.agreement_name(found).lower()], words.agreements(found), right=[0])


COMMANDS = [refit, edit, stability]
