"""Whole points and their link for given trees: for training, refitting and editing alike."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.data.outcome import Outcome
from bitao.errors import BitaoError, DataError, Option
from bitao.model.characteristics import characteristics_of
from bitao.model.ensemble import Ensemble, add_points
from bitao.model.links import (
    MAX_POINTS,
    MAX_POINTS_RANGE,
    FactorLink,
    HazardLink,
    Link,
    OddsLink,
    RateLink,
    RiskLink,
    StepLink,
)
from bitao.model.schema import Schema
from bitao.model.statistics import ColumnSummary, Totals
from bitao.model.survival import count_survival
from bitao.model.target import Target
from bitao.model.tree import Tree
from bitao.trainer.jobs import one_blas_thread
from bitao.trainer.losses.loss import Reals
from bitao.trainer.scorecard.budget import points_within
from bitao.trainer.scorecard.effects import BinLayout, Effects, Order, fit_effects, is_contradicted, order_of
from bitao.trainer.scorecard.observed import FollowUp, Observed
from bitao.trainer.tuning import scorecard as tuning

# In log odds, or in the target's deviations: rounding may lose this much, and no more.
_SLIGHT = 0.1
Leaves = NDArray[np.int32]


class Card(NamedTuple):
    """All of a scorecard but its statistics. `points` has those of each leaf of each tree."""

    trees: Sequence[Tree]
    points: Sequence[NDArray[np.int64]]
    base: int
    link: Link


@dataclass(frozen=True)
class PointsRules:
    """What fitted points must obey."""

    schema: Schema
    # It sets the worth of a point. None gives the usual one for the outcome.
    scale: Link | None = None
    # With this, points rise with risk from 0, no total is above it, and the worth of a point is fitted.
    max_points: int | None = None
    directions: dict[int, int] = field(default_factory=dict)
    learn_missing: bool = True

    @staticmethod
    def of(model: Ensemble) -> "PointsRules":
        """Those that a scorecard was made under."""
        directions = {model.schema.index(name): way for name, way in model.monotonic_cst.items()}
        learn_missing = model.history.arguments.get("learn_missing") is not False
        max_points = model.history.training.max_points
        return PointsRules(model.schema, model.link, max_points, directions, learn_missing)


def fit_points(
    trees: Sequence[Tree],
    leaves: Leaves,
    observed: Observed,
    rules: PointsRules,
    *,
    typed: Sequence[Reals] | None = None,
    guide: Reals | None = None,
    orders: Sequence[Order] | None = None,
) -> Card:
    """The points of all trees together, given the `[entries, trees]` leaves of what was observed.

    The leaves of one bin share their points. A bin of missing values or of a special code is neutral unless
    it clearly differs. `typed` has for each leaf the points that it must keep, or NaN; these are in the worth
    of `rules.scale`, and need not keep to `max_points`. `guide` is as in `fit_effects`, and `orders` has more
    pairs of each tree's bins to keep in order, unless the labels clearly say otherwise.
    """
    layouts = [
        BinLayout.of(tree, rules.schema, reached, observed.weight, rules.directions, rules.learn_missing)
        for tree, reached in zip(trees, leaves.T, strict=True)
    ]
    typed = typed or [np.full(tree.n_leaves, np.nan) for tree in trees]
    kept = np.concatenate([[], *map(_by_bin, layouts, typed)])
    is_typed, link = not np.isnan(kept).all(), rules.scale or _usual_link(observed)
    with one_blas_thread():
        fitted = partial(fit_effects, observed=observed, typed=kept * _worth(link, observed), guide=guide)
        if orders and guide is None:
            free = fitted(layouts)
            orders = [[] if is_contradicted(free, index, own) else own for index, own in enumerate(orders)]
        effects = fitted(list(map(BinLayout.ordered, layouts, orders)) if orders else layouts)
        if rules.max_points and not is_typed:
            points = points_within(effects, rules.max_points)
            return calibrated(Card(trees, _by_leaf(layouts, points), 0, link), leaves, observed)
    spread = math.sqrt(np.cov(effects.design.scores(effects.values), aweights=observed.weight, ddof=0))
    if isinstance(link, StepLink) and rules.scale is None and not is_typed:
        link = _step_link(spread if trees else 0.0, observed)
    # A step is widened until the totals are within what a scorecard holds.
    links = map(StepLink, _short_steps(link.step)) if isinstance(link, StepLink) and not is_typed else [link]
    for own in links:
        points = _rounded(
            effects, own, _worth(own, observed), np.append(np.nan, kept), bool(rules.max_points)
        )
        if (reach := sum(np.ptp(one) for one in points)) < MAX_POINTS_RANGE:
            if not reach and spread > _SLIGHT and isinstance(own, OddsLink) and not is_typed:
                raise BitaoError(
                    "On this scale every bin rounds to 0 points. Raise ", Option("points_to_double"), "."
                )
            card = levelled(Card(trees, _by_leaf(layouts, points), 0, own), leaves, observed)
            if abs(card.base) + reach + sum(np.abs(one).min() for one in points) < MAX_POINTS:
                return card
    limits = f"On this scale the totals would be over {MAX_POINTS_RANGE:,} apart, or beyond {MAX_POINTS:,}."
    raise BitaoError(
        limits, *((" Lower ", Option("points_to_double"), ".") if isinstance(link, OddsLink) else ())
    )


def _step_link(spread: float, observed: Observed) -> StepLink:
    """A step that rounds finely, unless the target's level would then take too many points."""
    least = abs(observed.centre) * 10 / MAX_POINTS
    if spread > _SLIGHT and least > _SLIGHT * observed.unit:
        raise DataError(
            f"The target lies near {observed.centre:.3g} and varies by only {observed.unit:.3g}, which is "
            "too fine a scale for whole points. Subtract a round number from it."
        )
    return StepLink(next(_short_steps(max(spread * observed.unit / tuning.STEPS_PER_SPREAD, least) or 1.0)))


def shapes_of(model: Ensemble) -> list[Order]:
    """The rises and falls of each number's points, for a refit to keep so that it brings in no zigzag."""
    orders = []
    for one in characteristics_of(model):
        risks = [own.points * model.link.risk_sign for own in one.bins if own.is_ordinary]
        is_number = len(one.features) == 1 and model.schema[model.schema.index(one.features[0])].is_numeric
        orders.append(order_of(risks) if one.has_missing_bin and (is_number or one.is_ratio) else [])
    return orders


def levelled(card: Card, leaves: Leaves, observed: Observed) -> Card:
    """The same points, with the level at which the mean prediction is the observed mean."""
    link, worth = card.link, _worth(card.link, observed)
    if isinstance(link, FactorLink):
        level = observed.level(add_points(card.points, card.base, leaves) * worth)
        at_zero = math.exp(np.clip(level + math.log(observed.unit), -450, 450))
        return card._replace(link=replace(link, at_zero=float(f"{at_zero:.{tuning.LINK_DIGITS}g}")))
    if isinstance(link, OddsLink):
        at_zero = -math.log(link.base_odds) - worth * link.base_score
    else:
        at_zero = -observed.centre / observed.unit
    level = observed.level(add_points(card.points, 0, leaves) * worth)
    return card._replace(base=round((level - at_zero) / worth))


def calibrated(card: Card, leaves: Leaves, observed: Observed) -> Card:
    """The same points, which rise with risk, under the link whose factor and level fit best."""
    totals = add_points(card.points, card.base, leaves).astype(np.float64)
    totals -= np.average(totals, weights=observed.weight)
    spread = math.sqrt(np.average(totals**2, weights=observed.weight)) or 1.0
    terms, fitted = np.array([np.ones(len(totals)), totals / spread]), np.array([observed.flat[0], 0.0])
    prior = np.diag([1e-9, tuning.SLOPE_DEVIATION**-2])
    for _ in range(tuning.MOST_NEWTON_STEPS):
        score = fitted @ terms
        gradient, curvature = observed.newton(score, observed.noise(score))
        step = np.linalg.solve((terms * curvature) @ terms.T + prior, terms @ gradient - prior @ fitted)
        fitted += step / max(np.abs(step).max(), 1)
        if abs(step[1]) < 1e-6:
            break
    if fitted[1] < -1e-6:
        raise DataError("In these rows the risk falls as the points rise. Points must rise with risk.")
    # The factor is kept short, since people are given it.
    growth = float(f"{math.expm1(max(fitted[1] / spread, 1e-6)):.3g}")
    kind = (
        RiskLink
        if observed.loss.name == "log"
        else HazardLink
        if isinstance(observed, FollowUp)
        else RateLink
    )
    return levelled(card._replace(link=kind(1.0, round(1 + growth, 12))), leaves, observed)


def counted(
    card: Card,
    schema: Schema,
    target: Target,
    columns: tuple[ColumnSummary, ...],
    leaves: Leaves,
    totals: Totals,
    outcome: Outcome | None = None,
) -> Ensemble:
    """The model, with the statistics of these entries. Times to an event need the entries' `outcome`."""
    model = Ensemble.of_totals(schema, card.trees, target, *card[1:], columns, leaves, totals)
    if outcome is None or outcome.duration is None or outcome.horizon is None:
        return model
    sizes = totals.rows, totals.sums.get("ww")
    by_band, *by_tree = (
        count_survival(tree, reached, outcome.duration, outcome.y, totals.weight, outcome.horizon, *sizes)
        for tree, reached in zip(
            [model.bands, *card.trees], [model.band_of(model.total_of(leaves)), *leaves.T], strict=True
        )
    )
    # A bin shows only its risk by the horizon, and whole curves would make the file ten times as large.
    tree_statistics = (
        replace(own, survival=curves.to_horizon_only())
        for own, curves in zip(model.tree_statistics, by_tree, strict=True)
    )
    statistics = replace(model.statistics, survival=by_band)
    return replace(model, statistics=statistics, tree_statistics=tuple(tree_statistics))


def _usual_link(observed: Observed) -> Link:
    if isinstance(observed, FollowUp):
        return HazardLink(1.0, tuning.HAZARD_FACTOR)
    if observed.loss.power:
        return RateLink(1.0, tuning.RATE_FACTOR)
    return OddsLink() if observed.loss.name == "log" else StepLink()


def _worth(link: Link, observed: Observed) -> float:
    """What one point adds to the score."""
    if isinstance(link, OddsLink):
        return -math.log(2) / link.points_to_double
    if isinstance(link, FactorLink):
        return math.log(link.factor)
    assert isinstance(link, StepLink)
    return link.step / observed.unit


def _rounded(effects: Effects, link: Link, worth: float, kept: Reals, from_zero: bool) -> list[Reals]:
    """Each bin's points. Unless typed, they count from neutral; rating factors, from the commonest bin."""
    points = []
    for layout, span in zip(effects.layouts, effects.design.spans, strict=True):
        own, typed = effects.values[span] / worth, kept[span]
        if np.isnan(typed).all() and from_zero:
            own = own - own.min()
        elif np.isnan(typed).all():
            own = own - (own[layout.shares.argmax()] if isinstance(link, RateLink) else own @ layout.shares)
        own = np.where(np.isnan(typed), np.rint(own), typed)
        # Bins that an order made equal may differ in their last bits, and so round apart.
        for low, high in layout.order * len(own):
            if (own[low] - own[high]) * worth > 0 and np.isnan(typed[[low, high]]).any():
                own[[low, high]] = own[low if np.isnan(typed[high]) else high]
        points.append(own)
    return [effects.settled(index, own) for index, own in enumerate(points)]


def _by_bin(layout: BinLayout, typed: Reals) -> Reals:
    points = np.full(len(layout.weight), np.nan)
    np.fmax.at(points, layout.of_leaf, typed)
    return points


def _by_leaf(layouts: Sequence[BinLayout], points: Sequence[Reals]) -> list[NDArray[np.int64]]:
    return [own[layout.of_leaf].astype(np.int64) for layout, own in zip(layouts, points, strict=True)]


def _short_steps(near: float) -> Iterator[float]:
    """1, 2 and 5 times the powers of ten, rising from the last that is not above `near`."""
    steps = (
        float(f"{digit}e{power}") for power in count(math.floor(math.log10(near)) - 1) for digit in (1, 2, 5)
    )
    return (step for step, above in pairwise(steps) if above > near)
