"""Time to an event as a rate: a row's exposure is the baseline's cumulative hazard when it left."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.errors import DataError, Option
from bitao.formatting import number_text
from bitao.model.statistics import Totals, weighted_moments
from bitao.model.survival import Survival, count_survival, risk_sets
from bitao.model.target import Target
from bitao.model.tree import Tree
from bitao.trainer.losses.leaves import leaf_values
from bitao.trainer.losses.loss import Loss, Reals
from bitao.trainer.losses.rates import require_events
from bitao.trainer.tuning.losses import BASELINE_ROUNDS


def check_follow_up(
    is_event: NDArray[Any], duration: Reals, horizon: float, names: Sequence[str], are_rows: bool = True
) -> None:
    require_events(is_event, names[0])
    if horizon > duration.max():
        longest = f"the longest {names[1]!r} is {number_text(duration.max())}"
        if are_rows:
            longest += f", in row {duration.argmax() + 1}"
        raise DataError(
            "The ", Option("horizon"), f" of {number_text(horizon)} is past all follow-up: {longest}."
        )


def cumulative_hazard(duration: Reals, is_event: NDArray[Any], weight: Reals, ratio: Any, at: Any) -> Reals:
    """Breslow's baseline at these times, for rows whose hazards are `ratio` times it."""
    times, events, _ = risk_sets(duration, is_event, weight)
    followed = risk_sets(duration, is_event, weight * ratio)[2]
    steps = np.divide(events, followed, out=np.zeros(len(times)), where=events > 0)
    return np.append(0.0, steps.cumsum())[np.searchsorted(times, at, "right")]


def survival_leaves(
    loss: Loss,
    tree: Tree,
    leaves: NDArray[np.int32],
    totals: Totals,
    is_event: NDArray[Any],
    duration: Reals,
    horizon: float,
    guide: Reals | None = None,
) -> tuple[Reals, Survival]:
    """Each leaf's risk by the horizon, and the curves.

    The risk is that of proportional hazards, which all the follow-up informs, kept within the curve's band.
    `guide` holds better-ranked relative hazards, such as denoised ones, which are only stretched to fit.
    """
    sizes = totals.rows, totals.sums.get("ww")
    curves = count_survival(tree, leaves, duration, is_event, totals.weight, horizon, *sizes)
    ratios, weight = np.ones(tree.n_leaves), totals.weight
    # The baseline of all rows together understates how the leaves differ, so the two are fitted in turn.
    for _ in range(BASELINE_ROUNDS):
        exposure = cumulative_hazard(duration, is_event, weight, ratios[leaves], duration)
        sums = weighted_moments(is_event * 1.0, weight, np.maximum(exposure, 1e-300))
        # An early event's rate is huge, so its square is taken at what Poisson's law expects.
        sums["wyy"] = weight * (1 + exposure * ratios[leaves]) * ratios[leaves]
        ratios = leaf_values(loss, tree, Target(), leaves, Totals(totals.rows, weight, None, sums))[:, 0]
    if guide is not None and np.ptp(guide):
        evidence = np.sqrt(np.bincount(leaves, weight * exposure, tree.n_leaves) * ratios)
        stretch = max(np.polyfit(np.log(guide), np.log(ratios), 1, w=evidence)[0], 0)
        ratios = guide**stretch
    risk = -np.expm1(-ratios * cumulative_hazard(duration, is_event, weight, ratios[leaves], horizon))
    band = curves.at_horizon
    return np.clip(risk, 1 - band.high[tree.leaf_nodes], 1 - band.low[tree.leaf_nodes])[:, None], curves
