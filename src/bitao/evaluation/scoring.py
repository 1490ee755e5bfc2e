"""Setting a model's predictions beside labelled rows, in memory or in a database."""

from dataclasses import replace
from functools import reduce
from itertools import combinations_with_replacement
from operator import mul
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.data.databases.dataset import LabelledRows, LabelledTotals, TableDataset
from bitao.data.databases.totals import Term, prediction_index_term, prediction_term
from bitao.data.dataset import Dataset
from bitao.evaluation import bands
from bitao.evaluation.groups import named_groups
from bitao.evaluation.measures import measures_of
from bitao.evaluation.sample import WeightedSample
from bitao.evaluation.scored import ScoredRows
from bitao.model.ensemble import Ensemble
from bitao.model.target import Predictions
from bitao.model.tree import leaves_in


def score_model(model: Ensemble, data: LabelledRows) -> ScoredRows:
    if isinstance(data, TableDataset):
        return score_table(model, data)[0]
    index = model.prediction_index(leaves_in(model.trees, model.encode(data.columns)))
    by = None if data.by is None else named_groups(data.names.get("by", "group"), data.by)
    kept: Any = slice(None)
    if model.is_classifier and data.groups is None:
        alike = index if by is None else index.astype(np.int64) * len(by.values) + by.codes
        scored, kept = _score_classes(data, model.predictions, index, alike)
    else:
        scored = score_rows(data, model.predictions.take(index))
    return replace(scored, band=bands.of_predictions(model, index[kept]), by=None if by is None else by[kept])


def score_rows(data: Dataset, predictions: Predictions) -> ScoredRows:
    """A cell for each row, with predictions from anywhere."""
    outcome, sample = data.outcome, WeightedSample.of_rows(data.relative_weight, data.groups)
    unweighted = sample if data.weight is data.groups is None else WeightedSample.of_rows(np.ones(len(data)))
    scored = ScoredRows(
        outcome, sample, predictions.prediction, predictions.probabilities, unweighted=unweighted
    )
    if not outcome.is_number:
        return replace(scored, label=outcome.y.astype(np.intp), duration=outcome.duration)
    unit = float(max(np.abs(outcome.y).max(), np.abs(predictions.prediction).max())) or 1.0
    with np.errstate(divide="ignore", invalid="ignore"):
        terms = measures_of(outcome).terms(outcome.y, predictions.prediction, outcome.exposure, unit, np.log)
    # As in a database, a term that is undefined, such as 0 times its logarithm, is left out of the sum.
    known = {name: np.where(np.isfinite(term), term, 0.0)[:, None] for name, term in terms.items()}
    return replace(scored, terms=known, unit=unit)


def _score_classes(
    data: Dataset, predictions: Predictions, index: NDArray[Any], keys: NDArray[Any]
) -> tuple[ScoredRows, NDArray[np.intp]]:
    """A cell for the independent rows that share a key and a class; and a row of each cell."""
    y, weight = data.outcome.y, data.relative_weight
    alike = (keys.astype(np.int64) * (int(y.max()) + 1) + y) * 2 + (weight > 0)
    _, first, cell, rows = np.unique(alike, return_index=True, return_inverse=True, return_counts=True)
    sums, squares = (np.bincount(cell, part).astype(np.float64) for part in (weight, weight**2))
    ones, given = rows.astype(np.float64), predictions.take(index[first])
    scored = ScoredRows(
        data.outcome,
        WeightedSample(rows, sums[:, None], squares[:, None, None]),
        given.prediction,
        given.probabilities,
        label=y[first],
        unweighted=WeightedSample(rows, ones[:, None], ones[:, None, None]),
    )
    return scored, first


def score_table(model: Ensemble, data: TableDataset, *others: Term) -> list[ScoredRows]:
    """The model's predictions; and on the same cells, each of the `others` taken for a prediction."""
    sides: list[dict[str, Term]] = [{} for _ in range(1 + len(others))]
    unit = 1.0
    if data.outcome.is_number:
        assert model.statistics.std is not None
        unit, terms_of = float(model.statistics.std[0]) or 1.0, measures_of(data.outcome).terms
        sides = [
            terms_of(data.y, own, data.exposure, unit, Term.log) for own in (prediction_term(model), *others)
        ]
    terms = list(dict.fromkeys(term for side in sides for term in side.values()))
    sums = _products("unweighted", None, terms)
    if data.weight is not None:
        sums |= _products("weighted", data.weight, terms)
    found = data.totals(model, [prediction_index_term(model), *others], sums)

    index, basis = found.keys[0].astype(np.int64), np.eye(len(terms) + 1)
    unweighted = _sample_of(found, "unweighted", len(basis))
    sample = unweighted if data.weight is None else _sample_of(found, "weighted", len(basis))
    by = None if found.by is None else named_groups(data.names["by"], found.by, found.rows)
    return [
        ScoredRows(
            found.outcome,
            replace(sample, groups=found.groups),
            given.prediction,
            given.probabilities,
            label=None if data.outcome.is_number else found.outcome.y.astype(np.intp),
            duration=found.outcome.duration,
            unit=unit,
            terms={
                name: np.tile(basis[1 + terms.index(term)], (len(index), 1)) for name, term in side.items()
            },
            unweighted=unweighted,
            band=bands.of_predictions(model, index),
            by=by,
        )
        for given, side in zip(
            [model.predictions.take(index), *map(Predictions, found.keys[1:])], sides, strict=True
        )
    ]


def _products(kind: str, weight: Term | None, terms: list[Term]) -> dict[str, Term]:
    """Each term, and each product of two, under the weight. A product with no factor is a count of rows."""
    factors, sums = [None, *terms], {}
    places = range(len(factors))
    for chosen in (*((place,) for place in places), *combinations_with_replacement(places, 2)):
        if parts := [part for place in chosen for part in (weight, factors[place]) if part is not None]:
            sums[_product_name(kind, *chosen)] = reduce(mul, parts)
    return sums


def _product_name(kind: str, *places: int) -> str:
    return "_".join([kind, *map(str, sorted(places))])


def _sample_of(found: LabelledTotals, kind: str, n_terms: int) -> WeightedSample:
    def total(*places: int) -> NDArray[np.float64]:
        return found.sums.get(_product_name(kind, *places), found.rows.astype(np.float64))

    places = range(n_terms)
    sums = np.array([total(a) for a in places])
    products = np.array([[total(a, b) for a in places] for b in places])
    return WeightedSample(found.rows, sums.T, products.T)
