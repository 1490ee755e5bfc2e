"""A model against the score in use or another model, on the same rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bitao.data.databases.dataset import LabelledRows, TableDataset
from bitao.data.databases.totals import Number
from bitao.data.outcome import Reals
from bitao.errors import DataError, Option
from bitao.evaluation.acceptance import swaps
from bitao.evaluation.groups import named_groups
from bitao.evaluation.measures import Figures, measures_of
from bitao.evaluation.population import to_population
from bitao.evaluation.priors import PriorChoice
from bitao.evaluation.rivals import OldScore, OtherModel, Rival, missing_codes
from bitao.evaluation.scored import ScoredRows
from bitao.evaluation.scoring import score_rows, score_table
from bitao.model.ensemble import Ensemble
from bitao.model.target import Predictions
from bitao.results.evaluation import Comparison, GroupComparison

# The best value of these is neither the highest nor the lowest, so a difference would mislead.
_NOT_ORDERED = ("calibration_slope", "calibration_intercept", "actual_to_expected", "bias")
# These need a cut-off, which a column of scores does not give.
_OF_DECISIONS = ("accuracy", "sensitivity", "specificity", "ppv", "npv")
_HEADLINES = ("c_index", "deviance_explained", "r2", "balanced_accuracy", "auc", "gini")
# A score whose mean is further than this factor from the outcome's is no estimate of it.
_SAME_SCALE = 2


class _Pair(NamedTuple):
    """The same cells, with our predictions and with theirs."""

    ours: ScoredRows
    theirs: ScoredRows

    def take(self, kept: np.ndarray) -> "_Pair":
        return _Pair(self.ours[kept], self.theirs[kept])


def compare(model: Ensemble, data: LabelledRows, rival: Rival, prior: PriorChoice) -> Comparison:
    """Paired figures on the rows that have both scores."""
    if isinstance(rival, OldScore) and not model.target.has_risk:
        raise DataError(
            "One score cannot rank more than two classes. Give a model as ", Option("against"), "."
        )
    everyone = _paired(model, data, rival, prior)
    pair = everyone.take(np.isfinite(everyone.theirs.prediction))
    if not len(pair.ours.sample):
        raise DataError(f"No labelled row has a number in {rival.name!r}, so there is nothing to compare.")
    measures = measures_of(data.outcome)
    if isinstance(rival, OtherModel):
        rises, is_clear, is_prediction = None, True, rival.is_on_our_scale
    else:
        rises, is_clear = _direction(pair.theirs)
        theirs, is_prediction = _as_risks(pair.theirs, rises)
        pair = pair._replace(theirs=theirs)

    def figures(part: _Pair) -> tuple[Figures, Figures]:
        own, other = map(measures.figures if is_prediction else measures.ranking, part)
        keys = [key for key in own if key in other and (rises is None or key not in _OF_DECISIONS)]
        return {key: own[key] for key in keys}, {key: other[key] for key in keys}

    ours, theirs_figures = figures(pair)
    differences = {
        key: pair.ours.sample.difference(ours[key], theirs_figures[key])
        for key in ours
        if key not in _NOT_ORDERED
    }
    headline = next(key for key in _HEADLINES if key in differences)

    def of_group(name: str, part: _Pair) -> GroupComparison:
        own, other = (side[headline] for side in figures(part))
        rows, difference = int(part.ours.sample.rows.sum()), part.ours.sample.difference(own, other)
        return GroupComparison(
            name, rows, own.estimate, other.estimate, difference, part.ours.fewest_of_a_kind()
        )

    by, rows = pair.ours.by, int(pair.ours.sample.rows.sum())
    has_risk = bool(measures.ranking(pair.ours))
    return Comparison(
        name=rival.name,
        kind="column" if isinstance(rival, OldScore) else "model",
        is_used_by_model=isinstance(rival, OldScore) and rival.name in model.used_features,
        rises=rises is not False,
        direction_is_clear=is_clear,
        is_prediction=is_prediction,
        rows=rows,
        rows_without=int(everyone.ours.sample.rows.sum()) - rows,
        headline=headline,
        ours={key: figure.estimate for key, figure in ours.items()},
        theirs={key: figure.estimate for key, figure in theirs_figures.items()},
        differences=differences,
        auc_difference=differences.get("auc"),
        swaps=swaps(pair.ours, measures.predicted(pair.theirs)) if has_risk else (),
        groups=()
        if by is None
        else tuple(of_group(by.values[code], pair.take(by.codes == code)) for code in np.unique(by.codes)),
    )


def _paired(model: Ensemble, data: LabelledRows, rival: Rival, prior: PriorChoice) -> _Pair:
    """An old score stands as it is in `theirs.prediction`, with NaN where it is missing."""
    codes = missing_codes(model, rival.name)
    if isinstance(data, TableDataset):
        ours, theirs = score_table(model, data, Number(rival.name, codes))
    else:
        index = model.prediction_index(model.leaves_in(model.encode(data.columns)))
        by = None if data.by is None else named_groups(data.names.get("by", "group"), data.by)
        ours = replace(score_rows(data, model.predictions.take(index)), by=by)
        if isinstance(rival, OtherModel):
            theirs = score_rows(data, rival.predictions)
        else:
            assert rival.values is not None
            values = np.where(np.isin(rival.values, codes), np.nan, rival.values)
            theirs = replace(score_rows(data, Predictions(np.nan_to_num(values))), prediction=values)
    ours, _ = to_population(model, ours, prior)
    return _Pair(ours, replace(theirs, sample=ours.sample)).take(ours.sample.weight > 0)


def _direction(scored: ScoredRows) -> tuple[bool, bool]:
    """Whether the score rises with the outcome, and whether these rows show that beyond chance."""
    ranking = measures_of(scored.task).ranking(_with_risks(scored, scored.prediction))
    if not ranking:  # A value is compared by its errors, so the score must be a prediction of it.
        return True, True
    key, chance = ("c_index", 0.5) if "c_index" in ranking else ("gini", 0.0)
    value, low, high = ranking[key].estimate.to_dict().values()
    is_clear = low is not None and high is not None and not low <= chance <= high
    return value is None or value >= chance, is_clear


def _as_risks(scored: ScoredRows, rises: bool) -> tuple[ScoredRows, bool]:
    """With the score turned to rise with the outcome; and whether it is a prediction, or only an order."""
    task, score = scored.task, scored.prediction
    if task.is_number:
        if task.power is None:
            return scored, True
        risk, is_possible = score, rises and score.min() > 0
    else:
        # A probability that falls with the risk is that of no event. Noughts and ones are decisions.
        risk = score if rises else 1 - score
        is_possible = score.min() >= 0 and score.max() <= 1 and not np.isin(score, (0, 1)).all()
    if is_possible:
        measures, given = measures_of(task), _with_risks(scored, risk)
        mean, seen = measures.mean_predicted(given) or 0.0, measures.observed(given)
        if (seen.low or 0.0) / _SAME_SCALE <= mean <= (seen.high or 0.0) * _SAME_SCALE:
            return given, True
    return _with_risks(scored, score if rises else -score), False


def _with_risks(scored: ScoredRows, risk: Reals) -> ScoredRows:
    if (event := scored.task.target.event) is None:
        return replace(scored, prediction=risk)
    chances = scored.task.target.probabilities(risk)
    return replace(scored, prediction=np.where(risk >= 0.5, event, 1 - event), probabilities=chances)
