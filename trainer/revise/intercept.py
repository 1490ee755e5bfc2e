"""A model with its level of risk moved to that of new rows, and every row in the same order as before."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from bitao.errors import BitaoError, Option
from bitao.formatting import counted, rounded_text
from bitao.model.ensemble import Ensemble
from bitao.model.links import FactorLink
from bitao.model.statistics import ColumnSummary
from bitao.model.target import Predictions, Target
from bitao.trainer.revise.leaves import observed_of
from bitao.trainer.revise.totals import LeafTotals
from bitao.trainer.scorecard import fitting


def with_new_level(
    totals: LeafTotals, target: Target, columns: tuple[ColumnSummary, ...]
) -> tuple[Ensemble, str]:
    """The model whose mean prediction is the observed mean, and a sentence on what moved."""
    parent = totals.parent
    model, moved = (_tree if parent.is_single_tree else _card)(totals, target, columns)
    sentence = f"Moved the level to that of {counted(totals.n_rows, 'row')}: {moved}. Rows rank as they did."
    return replace(model, provenance=parent.provenance), sentence


def _card(totals: LeafTotals, target: Target, columns: tuple[ColumnSummary, ...]) -> tuple[Ensemble, str]:
    parent, leaves = totals.parent, totals.leaves
    card = fitting.Card(parent.trees, parent.leaf_values, parent.base, parent.link)
    card = fitting.levelled(card, leaves, observed_of(totals, target))
    moved = f"the start goes from {parent.base} to {card.base} points"
    if isinstance(old := parent.link, FactorLink) and isinstance(card.link, FactorLink):
        moved = f"the {old.quantity} at every total, times {rounded_text(card.link.at_zero / old.at_zero)}"
    return fitting.counted(
        card, parent.schema, target, columns, leaves, totals.counted, totals.outcome
    ), moved


def _tree(totals: LeafTotals, target: Target, columns: tuple[ColumnSummary, ...]) -> tuple[Ensemble, str]:
    parent, reached = totals.parent, totals.leaves[:, 0]
    if not target.has_risk or parent.history.training.loss in ("absolute", "survival"):
        raise BitaoError(
            Option("intercept_only", True), " takes a scorecard, or a tree of two classes, a mean or a rate."
        )
    observed, old = observed_of(totals, target), parent.risks
    if target.event is not None:
        # A leaf that is certain has no odds to move, so it stays.
        shift = observed.level(logit(old.clip(1e-12, 1 - 1e-12))[reached])
        predictions = target.predictions(target.probabilities(expit(logit(old) + shift)))
        moved = f"the odds in every leaf, times {rounded_text(np.exp(shift))}"
    else:
        seen = observed.centre + observed.unit * np.average(observed.y, weights=observed.exposed)
        predicted = np.average(old[reached], weights=observed.exposed)
        if observed.loss.power:
            predictions = Predictions(old * (seen / predicted))
            moved = f"every prediction, times {rounded_text(seen / predicted)}"
        else:
            predictions = Predictions(old + (seen - predicted))
            moved = f"every prediction, plus {rounded_text(seen - predicted)}"
    statistics = totals.counted.statistics(columns, parent.tree, target, reached)
    statistics = replace(statistics, unknown=parent.statistics.unknown)
    return Ensemble.of_tree(parent.schema, parent.tree, target, predictions, statistics), moved
