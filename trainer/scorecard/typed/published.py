"""Training with a published score: its bins and points are given, and the risk of each total is fitted."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from bitao.errors import BitaoWarning, DataError
from bitao.formatting import listed
from bitao.model.ensemble import Ensemble, add_points
from bitao.model.links import FactorLink, Link, OddsLink, StepLink
from bitao.model.tree import leaves_in
from bitao.trainer.context import TrainingContext
from bitao.trainer.jobs import Job
from bitao.trainer.scorecard.fitting import Card, Leaves, calibrated, levelled
from bitao.trainer.scorecard.observed import Observed
from bitao.trainer.scorecard.training import Rows, ScorecardTraining
from bitao.trainer.scorecard.typed.card import (
    check_directions,
    check_size,
    has_blanks,
    known_points,
    typed_trees,
    with_points,
)
from bitao.trainer.scorecard.typed.partition import NO_BIN
from bitao.trainer.scorecard.typed.sheet import read_sheet


class PublishedTraining(ScorecardTraining):
    """The worth of a point is fitted to the typed characteristics, unless the user chose a scale."""

    def __init__(self, context: TrainingContext, arguments: dict[str, Any], scale: Link | None) -> None:
        super().__init__(context, arguments | {"denoise": False}, scale)
        self._sheet = read_sheet(arguments["points_file"], self._schema.names)
        if not self._sheet.characteristics:
            raise DataError(f"{self._sheet.source} has no characteristic.")
        self._schema, self._parts = typed_trees(self._sheet, self._schema, context.columns)
        self._leaves = leaves_in([part.tree for part in self._parts], self._encoded)

    def fit(self) -> Ensemble:
        if names := [part.typed.name for part in self._parts if NO_BIN in part.bin_of_leaf]:
            message = f"There is no bin for a missing value of {listed(names, 9)}."
            warnings.warn(f"{message} One would get the average points.", BitaoWarning, stacklevel=4)
        return super().fit()

    def _card(self, rows: Rows, job: Job) -> Card:
        rows = rows[self._weight[rows] > 0]
        observed, leaves, rules = self._observed(rows), self._leaves[rows], self._search.rules
        start = self._sheet.start.points if self._sheet.start else None
        typed = [
            np.zeros(part.tree.n_leaves) if has_blanks(part) else known_points(part, reached, observed)
            for part, reached in zip(self._parts, leaves.T, strict=True)
        ]
        given = Card(
            [part.tree for part in self._parts], [own.astype(np.int64) for own in typed], 0, OddsLink()
        )
        check_size(given, self._sheet.source)
        is_scaled_by_points = self._scale is None and np.ptp(add_points(given.points, 0, leaves))
        if is_scaled_by_points:
            link = _scaled(given, leaves, observed, None).link
            # Beside typed points, `max_points` only makes the fitted ones count from 0.
            rules = replace(rules, scale=link, max_points=1 if link.risk_sign > 0 else None)
        card = with_points(self._parts, leaves, observed, rules)
        if is_scaled_by_points:
            card = _scaled(card, leaves, observed, start)
        elif start is None or isinstance(card.link, FactorLink):
            card = levelled(card._replace(base=start or 0), leaves, observed)
        else:
            card = card._replace(base=start)
        check_size(card, self._sheet.source)
        check_directions(card, self._parts, rules)
        return card


def _scaled(card: Card, leaves: Leaves, observed: Observed, start: int | None) -> Card:
    """The card with the link that suits its points, whichever way they go."""
    card = card._replace(base=start or 0)
    totals = add_points(card.points, card.base, leaves)
    middle = np.average(totals, weights=observed.weight)
    trend = np.average((totals - middle) * observed.y, weights=observed.weight)
    if observed.loss.name == "squared":
        if start is None:
            step = trend * observed.unit / np.average((totals - middle) ** 2, weights=observed.weight)
        else:
            y = observed.centre + observed.unit * observed.y
            step = (totals * y) @ observed.weight / (totals**2.0 @ observed.weight)
        if step <= 0 or trend <= 0:
            raise DataError("In these rows the value falls as the points rise. Points must rise with it.")
        card = card._replace(link=StepLink(float(f"{step:.3g}")))
        return levelled(card, leaves, observed) if start is None else card
    if observed.loss.name != "log" or trend >= 0:
        return calibrated(card, leaves, observed)
    # More points are safer, as in a lender's card. Its odds are stated at the mean total.
    mirrored = card._replace(points=[-own for own in card.points], base=round(middle) - card.base)
    link = calibrated(mirrored, leaves, observed).link
    assert isinstance(link, FactorLink)
    odds, doubling = (float(f"{one:.4g}") for one in (1 / link.at_zero, math.log(2, link.factor)))
    return card._replace(link=OddsLink(float(round(middle)), odds, doubling))
