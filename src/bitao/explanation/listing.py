"""A model written out in full: a tree's rules, or a scorecard's table of points."""

from bitao.explanation.points import PointsTable
from bitao.explanation.rules import Rules
from bitao.explanation.wording.labels import Labels
from bitao.model.ensemble import Ensemble


def listing_of(model: Ensemble, labels: Labels | None = None) -> Rules | PointsTable:
    return Rules(model, labels) if model.is_single_tree else PointsTable(model, labels)
