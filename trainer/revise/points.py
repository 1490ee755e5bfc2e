"""Changing a scorecard by a file of points."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bitao.data.dataset import Dataset
from bitao.data.files.options import Source
from bitao.errors import BitaoError, BitaoWarning, DataError, Option
from bitao.evaluation.priors import PriorChoice, prior_shares
from bitao.formatting import counted
from bitao.model.bin_trees import missing_first, ratio_of
from bitao.model.characteristics import characteristics_of
from bitao.model.ensemble import Ensemble
from bitao.model.links import FactorLink, RiskLink
from bitao.trainer.listed_levels import with_levels_of
from bitao.trainer.revise.leaves import observed_of
from bitao.trainer.revise.pairs import check_pair
from bitao.trainer.revise.revision import Revision, revision
from bitao.trainer.revise.totals import column_summaries, row_leaf_totals
from bitao.trainer.scorecard import fitting
from bitao.trainer.scorecard.fitting import Card, Leaves, PointsRules
from bitao.trainer.scorecard.observed import Observed
from bitao.trainer.scorecard.typed.card import (
    check_directions,
    check_size,
    has_blanks,
    notes_on_missing,
    typed_trees,
    with_points,
)
from bitao.trainer.scorecard.typed.partition import TypedTree
from bitao.trainer.scorecard.typed.sheet import read_sheet


def edit_points(parent: Ensemble, data: Dataset, path: Source, prior: PriorChoice = None) -> Revision:
    """The card that the file describes, on the parent's scale."""
    if parent.is_single_tree:
        raise BitaoError(Option("points"), " changes a scorecard, and this model is a tree.")
    sheet, data = read_sheet(path, parent.schema.names), data.without_weightless_rows()
    model = with_levels_of(parent, data.columns)
    with warnings.catch_warnings(action="ignore", category=BitaoWarning):  # Encoding will say it all.
        columns = column_summaries(model, data, model.used_indices)
    known = list(zip(model.trees, characteristics_of(parent), strict=True))
    schema, parts = typed_trees(sheet, model.schema, columns, known)
    trees = tuple(part.tree for part in parts)
    there = {at for at, name in enumerate(schema.names) if name in data.columns.by_name}
    needed = {feature for tree in trees for feature in tree.used_features}
    encoded = schema.encode(data.columns, sorted({*model.used_indices, *(needed & there)}))
    for part in (part for part in parts if part.tree not in model.trees):
        _check_new(model, part, [bool(np.isnan(encoded[:, f]).all()) for f in part.tree.used_features])

    totals = row_leaf_totals(model, data, encoded, trees, prior_shares(model, prior))
    leaves, observed = totals.leaves, observed_of(totals, model.target)
    rules = replace(PointsRules.of(model), schema=schema)
    card = with_points(parts, leaves, observed, rules)
    check_size(card, sheet.source)
    changes = [*_changes(model, card, parts), *notes_on_missing(card, parts)]
    start = sheet.start.points if sheet.start else model.base
    card, notes = _with_level(
        model, card, start, bool(changes), any(map(has_blanks, parts)), leaves, observed
    )
    check_size(card, sheet.source)
    check_directions(card, parts, rules)
    new = fitting.counted(card, schema, model.target, columns, leaves, totals.counted, totals.outcome)
    said = changes + notes or [f"{sheet.source} has the same bins and points as the model."]
    return revision(
        "edit", data, replace(totals, parent=parent), replace(new, provenance=model.provenance), said
    )


def _check_new(model: Ensemble, part: TypedTree, is_empty: list[bool]) -> None:
    names = tuple(model.schema.names[feature] for feature in part.tree.used_features)
    try:
        if any(is_empty):
            raise BitaoError(f"No row has a value for {names[is_empty.index(True)]!r} that can be read.")
        if len(names) == 2:
            check_pair(model, names, is_ratio=ratio_of(part.tree) is not None)
    except BitaoError as error:
        raise DataError(f"{part.typed.place()}. {error}") from None


def _with_level(
    parent: Ensemble,
    card: Card,
    start: int | None,
    is_changed: bool,
    is_fitted: bool,
    leaves: Leaves,
    observed: Observed,
) -> tuple[Card, list[str]]:
    """A typed start stays, unless it is only the parent's and other points were fitted."""
    card = card._replace(base=start or 0)
    history = parent.history
    has_risk_table = isinstance(card.link, FactorLink) and bool(
        isinstance(card.link, RiskLink) or history.training.max_points or history.arguments.get("points_file")
    )
    if has_risk_table and (is_changed or start != parent.base):
        return fitting.calibrated(card, leaves, observed), ["Fitted the risk for each total again."]
    level = fitting.levelled(card, leaves, observed)
    if start is None or (is_fitted and start == parent.base):
        what = "the level" if isinstance(card.link, FactorLink) else f"the start, {level.base},"
        return level, [f"Fitted {what} so that the mean prediction is the observed mean."]
    notes = [f"Set the start to {start}."] if start != parent.base else []
    if (is_changed or notes) and level[2:] != card[2:]:
        fitted = "" if isinstance(card.link, FactorLink) else f" It would be {level.base}."
        notes.append(
            f"The level of risk was not fitted again. To have that done, leave the start blank.{fitted}"
        )
    return card, notes


def _bins_text(part: TypedTree) -> str:
    """The first leaves of a typed tree are those of missing values."""
    n_ordinary = len({*part.bin_of_leaf[len(missing_first(part.tree)) :].tolist()})
    return counted(n_ordinary, "bin") + " and one for missing values" * (len(part.typed.bins) > n_ordinary)


def _changes(parent: Ensemble, card: Card, parts: Sequence[TypedTree]) -> Iterator[str]:
    """A characteristic is known by its bins or, if those have changed, by its columns."""
    names, left = [one.name for one in characteristics_of(parent)], list(range(len(parent.trees)))
    origins: list[int | None] = [None] * len(parts)
    for is_same in (
        lambda old, part, points: (
            parent.trees[old].nodes == part.tree.nodes and (parent.leaf_values[old] == points).all()
        ),
        lambda old, part, points: parent.trees[old].nodes == part.tree.nodes,
        lambda old, part, points: parent.trees[old].used_features == part.tree.used_features,
    ):
        for at, (part, points) in enumerate(zip(parts, card.points, strict=True)):
            if origins[at] is None and (same := [old for old in left if is_same(old, part, points)]):
                origins[at] = same[0]
                left.remove(same[0])
    required = parent.history.arguments.get("required_features") or ()
    required = [required] if isinstance(required, str) else required
    for name in (names[old] for old in left):
        yield f"Struck {name}{', which training was told to require' * (name in required)}."
    for part, points, old in zip(parts, card.points, origins, strict=True):
        name, bins = part.typed.name, part.typed.bins
        if old is None:
            yield f"Added {name}, with {_bins_text(part)}."
        elif parent.trees[old].nodes != part.tree.nodes:
            yield f"Changed the bins of {name}, which now has {_bins_text(part)}."
        else:
            differing = {*part.bin_of_leaf[parent.leaf_values[old] != points].tolist()}
            if n_typed := sum(at >= 0 and bins[at].points is not None for at in differing):
                yield f"Set the points of {counted(n_typed, 'bin')} of {name}."
        if blanks := [at for at, one in enumerate(bins) if one.points is None]:
            fitted = (f"{points[part.bin_of_leaf == at][0]} for {bins[at].text}" for at in blanks)
            yield f"Fitted points of {name}: {'; '.join(fitted)}."
