"""The parts of a model that rows are counted in: a tree's leaves, or a scorecard's bands of points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.explanation.points import PointsTable
from bitao.model.ensemble import Ensemble


def points_names(model: Ensemble) -> tuple[str, ...]:
    """Each band's totals, such as `520 to 539`. A single tree's leaves have numbers alone."""
    if model.is_single_tree:
        return ()
    return tuple(map(PointsTable(model, None).band_text, range(model.bands.n_leaves)))


def of_predictions(model: Ensemble, index: NDArray[Any]) -> NDArray[np.intp]:
    """The band of each of these places in `model.predictions`."""
    return model.band_of(index + model.lowest_total)


def in_order(model: Ensemble) -> NDArray[np.intp]:
    """The bands in the order of their risk or value; none, with more than two classes."""
    if model.link.risk_sign:
        return np.arange(model.bands.n_leaves)
    if not model.target.has_risk:
        return np.arange(0)
    return np.argsort(model.risks, kind="stable")


def rated_class(model: Ensemble, band: int) -> int | None:
    """The class whose rate speaks for a band: the event, or else the one that it predicts."""
    if not model.target.has_risk:
        return int(model.predictions.prediction[band])
    return model.target.event
