"""Time to an event, with right censoring: each node's Kaplan-Meier curve."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.intervals import Estimate, Z
from bitao.model.tree import Tree

Reals = NDArray[np.float64]

# Curves are kept at about so many times: enough to draw, and no row's own time is in the file.
CURVE_STEPS = 40
# With fewer still followed, one more event would move the curve by over a tenth of its height.
LEAST_AT_RISK = 10


class Curve(NamedTuple):
    """At each time: the share still free of the event, its 95% band, and the rows still followed."""

    survival: Reals
    low: Reals
    high: Reals
    at_risk: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Survival:
    """`times` rise from 0 and include the horizon. The parts of `curves` are `[nodes, times]`."""

    horizon: float
    times: Reals
    curves: Curve
    events: NDArray[np.int64]

    def curve(self, node: int) -> Curve:
        return Curve(*(part[node] for part in self.curves))

    @property
    def at_horizon(self) -> Curve:
        """Each node's figures at the horizon."""
        return Curve._make(part[:, np.searchsorted(self.times, self.horizon)] for part in self.curves)

    def to_horizon_only(self) -> "Survival":
        """With the figures at the start and at the horizon, and no others."""
        kept = [0, int(np.searchsorted(self.times, self.horizon))]
        curves = Curve._make(part[:, kept] for part in self.curves)
        return Survival(self.horizon, self.times[kept], curves, self.events)

    @property
    def enough(self) -> NDArray[np.bool_]:
        """Whether each node is followed to the horizon: by ten rows, or by half of those who survive."""
        then, rows = self.at_horizon, self.curves.at_risk[:, 0]
        return (rows > 0) & (then.at_risk >= np.minimum(LEAST_AT_RISK, rows * then.survival / 2))

    def risk(self, node: int) -> Estimate:
        """The chance of the event by the horizon, among a node's rows."""
        survival, low, high, _ = (part[node] for part in self.at_horizon)
        return Estimate(1 - survival if self.curves.at_risk[node, 0] else None, 1 - high, 1 - low)


def risk_sets(duration: Reals, is_event: NDArray[Any], weight: NDArray[Any]) -> tuple[Reals, Reals, Reals]:
    """The distinct times; and at each, the weight of the events and of all that are still followed."""
    times, rank = np.unique(duration, return_inverse=True)
    leaving, events = (np.bincount(rank, part, len(times)) for part in (weight, weight * is_event))
    return times, events.astype(np.float64), leaving[::-1].cumsum(dtype=np.float64)[::-1]


def kaplan_meier(
    duration: Reals,
    is_event: NDArray[Any],
    weight: Reals,
    times: Reals,
    rows: Any = None,
    squares: Any = None,
) -> Curve:
    """The curve at `times`, with a band on the log-log scale that allows for sampling weights.

    Weights are relative. An entry may stand for several `rows`, and then has their total weight and the total
    of its `squares`.
    """
    rows = np.ones(len(weight)) if rows is None else rows
    squares = weight * weight / rows if squares is None else squares
    scale = rows.sum() / (weight.sum() or 1)
    distinct, events, followed = risk_sets(duration, is_event, weight * scale)
    _, event_squares, followed_squares = risk_sets(duration, is_event, squares * scale * scale)
    passed, reached = np.searchsorted(distinct, times, "right"), np.searchsorted(distinct, times)
    at_risk = np.append(risk_sets(duration, is_event, rows)[2], 0)[reached].astype(np.int64)
    spared = np.maximum(followed - events, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        survival = np.append(1.0, (spared / followed).cumprod())[passed]
        variance = np.append(0.0, _log_variance(events, followed, event_squares, followed_squares))[passed]
        power = np.exp(Z * np.sqrt(variance) / -np.log(survival))
        # At 0 and 1 that band has no width, so there it is the exact one of so many rows that all agree.
        agreeing = np.append(followed**2 / followed_squares, 0.0)[reached]
        low = np.where(survival < 1, survival**power, 0.025 ** (1 / agreeing))
        none_left = 1 - 0.025 ** (event_squares.sum() / events.sum() ** 2)
        high = np.where(survival > 0, survival ** (1 / power), none_left)
    # Once nobody is followed, the curve may have fallen to anything.
    return Curve(survival, np.where((at_risk > 0) & (survival > 0), low, 0.0), high, at_risk)


def _log_variance(events: Reals, followed: Reals, event_squares: Reals, followed_squares: Reals) -> Reals:
    """Of the curve's logarithm at each time: the sum of the rows' squared influences.

    That is the infinitesimal jackknife. With equal weights it is Greenwood's formula.
    """
    spared = np.maximum(followed - events, 0)
    greenwood = (events / (followed * spared)).cumsum()
    later = np.append(followed_squares[1:], 0.0)
    lost = np.maximum(followed_squares - later - event_squares, 0)
    gone = event_squares * (1 / spared - greenwood) ** 2 + lost * greenwood**2
    return gone.cumsum() + later * greenwood**2


def count_survival(
    tree: Tree,
    leaves: NDArray[Any],
    duration: Reals,
    is_event: NDArray[Any],
    weight: Reals,
    horizon: float,
    rows: Any = None,
    squares: Any = None,
) -> Survival:
    """The curves of rows whose leaves are known."""
    # The horizon is a whole number of steps, so that halves and multiples of it have their numbers at risk.
    parts = 2.0 ** np.round(np.log2(CURVE_STEPS * horizon / max(duration.max(), horizon)))
    times = np.union1d(np.arange(int(duration.max() / horizon * parts) + 1) / parts * horizon, horizon)
    curves, rows = [], np.ones(len(weight)) if rows is None else rows
    squares = weight * weight / rows if squares is None else squares
    for node in range(tree.n_nodes):
        below = np.isin(leaves, tree.leaf_number[tree.subtree(node)])
        own = duration[below], is_event[below], weight[below]
        curves.append(kaplan_meier(*own, times, rows[below], squares[below]))
    events = tree.sum_up(np.bincount(leaves, rows * is_event, tree.n_leaves).astype(np.int64))
    return Survival(horizon, times, Curve(*map(np.array, zip(*curves, strict=True))), events)
