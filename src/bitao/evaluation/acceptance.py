"""Taking the rows of lowest risk: what each cut-off gives, and whom another score would swap."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.data.outcome import Reals
from bitao.evaluation.measures import measures_of
from bitao.evaluation.scored import ScoredRows
from bitao.intervals import Estimate
from bitao.model.ensemble import Ensemble
from bitao.results.evaluation import Cutoff, Swap

_SHARES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


class _Cut(NamedTuple):
    # The lowest risk that is not accepted.
    risk: float
    accepted: NDArray[np.bool_]
    share: float
    is_own: bool


def cutoffs(model: Ensemble, scored: ScoredRows) -> tuple[Cutoff, ...]:
    """Of a model of two classes."""
    if model.target.event is None:
        return ()
    assert scored.label is not None
    is_event = scored.label == model.target.event
    found = []
    for cut in _cuts(scored):
        risk = _round_cutoff(model, cut)
        found.append(
            Cutoff(
                risk,
                _points(model, risk),
                cut.is_own,
                int(scored.sample.rows[cut.accepted].sum()),
                cut.share,
                scored.sample.rate(is_event, cut.accepted).estimate,
                scored.sample.rate(~cut.accepted, is_event).estimate,
            )
        )
    return tuple(found)


def swaps(scored: ScoredRows, their_risk: Reals) -> tuple[Swap, ...]:
    """At each of our cut-offs, with theirs set to accept the same share."""
    measures = measures_of(scored.task)
    mass = measures.mass(scored) / measures.mass(scored).sum()
    rank = np.unique(their_risk, return_inverse=True)[1]
    tied = np.bincount(rank, mass)
    below = tied.cumsum() - tied

    def observed(part: Reals) -> Estimate:
        if not (part > 0).any():
            return Estimate()
        return measures.observed(replace(scored, sample=scored.sample.times(part))[part > 0])

    def rows(part: Reals) -> int:
        return round(float(scored.sample.rows @ part))

    found = []
    for cut in _cuts(scored):
        # Rows that tie at their cut-off are each accepted in part, as they would be on average by lot.
        parts = np.divide(cut.share - below, tied, out=np.zeros(len(tied)), where=tied > 0)
        ours, theirs = cut.accepted.astype(np.float64), parts.clip(0, 1).round(9)[rank]
        taken, dropped = ours * (1 - theirs), theirs * (1 - ours)
        found.append(
            Swap(
                is_own=cut.is_own,
                share=cut.share,
                ours=observed(ours),
                theirs=observed(theirs),
                swapped=float(mass @ taken),
                rows_in=rows(taken),
                rows_out=rows(dropped),
                rate_in=observed(taken),
                rate_out=observed(dropped),
            )
        )
    return tuple(found)


def _cuts(scored: ScoredRows) -> list[_Cut]:
    """The model's own cut-off, and those nearest to round shares. Rows of equal risk stay together."""
    measures = measures_of(scored.task)
    risks, rank = np.unique(measures.predicted(scored), return_inverse=True)
    running = np.bincount(rank, measures.mass(scored)).cumsum()
    if len(risks) < 2 or not running[-1] > 0:
        return []
    shares, event = running[:-1] / running[-1], scored.task.target.event
    own = -1 if event is None else int(rank[scored.prediction != event].max(initial=-1))
    # Rounding keeps the order of a sum from choosing between two that are equally near.
    places = {int(np.abs(shares - wanted).round(9).argmin()) for wanted in _SHARES}
    if 0 <= own < len(shares):
        places.add(own)
    return [_Cut(float(risks[at + 1]), rank <= at, float(shares[at]), at == own) for at in sorted(places)]


def _round_cutoff(model: Ensemble, cut: _Cut) -> float:
    """The number of fewest digits between the model's two neighbouring risks, so that it prints exactly."""
    risks, high = model.risks, cut.risk
    if cut.is_own:  # No row may have the lowest risk that the model flags.
        high = float(risks[model.predictions.prediction == model.target.event].min())
    low = float(risks[risks < high].max(initial=0.0))
    own = [model.target.cutoff or 0.5] * cut.is_own
    rounded = (round((low + high) / 2, digits) for digits in range(1, 18))
    return next((one for one in (*own, *rounded) if low < one <= high and one < 1), high)


def _points(model: Ensemble, risk: float) -> str | None:
    """The totals of a scorecard that are accepted, such as `520 or more`."""
    if not model.link.risk_sign:  # The totals are in no order.
        return None
    accepted = np.flatnonzero(model.risks < risk) + model.lowest_total
    return f"{accepted.max()} or less" if model.link.risk_sign > 0 else f"{accepted.min()} or more"
