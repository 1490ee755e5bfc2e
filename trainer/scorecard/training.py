"""One training run of a scorecard, from an estimator's arguments to a model with its cut-off."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError, BitaoWarning, DataError, Option
from bitao.faces import face_of
from bitao.model.ensemble import Ensemble, add_points
from bitao.model.links import Link
from bitao.model.schema import Feature, Schema
from bitao.model.statistics import Totals
from bitao.model.tree import leaves_in
from bitao.trainer.context import TrainingContext
from bitao.trainer.finish import warn_of_short_follow_up
from bitao.trainer.jobs import Job, one_blas_thread
from bitao.trainer.losses import LOSSES
from bitao.trainer.losses.loss import Reals
from bitao.trainer.prepare.features import column_name, column_names
from bitao.trainer.prepare.settings import UNLIMITED
from bitao.trainer.scorecard.fitting import Card, PointsRules, counted
from bitao.trainer.scorecard.observed import Observed
from bitao.trainer.scorecard.pairs import Folds, PairRules
from bitao.trainer.scorecard.search import CardSearch
from bitao.trainer.scorecard.selection import Limits
from bitao.trainer.select import cutoff as cutoffs
from bitao.trainer.tuning import scorecard as tuning
from bitao.trainer.tuning.search import PROHIBITIVE_COST

Rows = NDArray[np.integer]


class ScorecardTraining:
    """`scale` is None where the outcome's usual link is wanted."""

    def __init__(self, context: TrainingContext, arguments: dict[str, Any], scale: Link | None) -> None:
        self._context, self._arguments, self._scale = context, arguments, scale
        self._settings, self._encoded = context.settings, context.given.encoded
        self._schema = _with_special_codes(self._settings.schema, arguments["special_values"] or {})
        self._weight = context.data.weight_or_ones

    def fit(self) -> Ensemble:
        context, settings = self._context, self._settings
        if context.wants_cutoff and not context.folds:
            raise DataError("There are too few rows to measure a cut-off out of fold.")
        rows = np.flatnonzero(self._weight)
        parts = [rows, *(training for training, _ in (context.folds if context.wants_cutoff else ()))]
        cards = []
        with one_blas_thread():
            context.progress("Fitting the scorecard", 0, len(parts))
            for found in context.job.run_each([partial(self._card, part) for part in parts]):
                cards.append(found)
                context.progress("Fitting the scorecard", len(cards), len(parts))
        model, outcome = self._counted(cards[0], rows), context.data.outcome
        training: dict[str, Any] = {
            "rows": len(rows),
            "loss": settings.loss,
            "weight_unit": context.weight_unit,
            "least_leaf": round(self._search.limits.least_weight),
        }
        optional: dict[str, Any] = {"horizon": outcome.horizon, "max_points": self._search.rules.max_points}
        optional["denoising"] = {"model": "additive"} if self._search.denoise else None
        training |= {key: value for key, value in optional.items() if value is not None}
        if context.wants_cutoff:
            cutoff = self._cutoff(cards, rows)
            model, training["cutoff"] = model.with_cutoff(cutoff.value), asdict(cutoff)
        self._warn_if_constant(model)
        warn_of_short_follow_up(model.statistics.survival)
        return face_of(replace(model, provenance=context.provenance(training)))

    @cached_property
    def _search(self) -> CardSearch:
        settings, arguments, schema = self._settings, self._arguments, self._schema
        required, learn_missing = self._required(), bool(arguments["learn_missing"])
        least, budget = self._least_weight(), arguments.get("max_points")
        limits = Limits(
            int(arguments["max_characteristics"]), arguments["max_tests"] or UNLIMITED, least, required
        )
        rules = PointsRules(schema, self._scale, budget and int(budget), settings.directions, learn_missing)
        may_join = (settings.pairable > 0) & (settings.bivariate_cost < PROHIBITIVE_COST)
        for above, below in settings.ratios:
            may_join[above, below] = may_join[below, above] = False
        is_amount = np.array([feature.is_numeric for feature in schema]) & np.isnan(settings.traits.halfway)
        as_pair = (
            may_join & (settings.pair_levels | np.outer(is_amount, is_amount)) & (settings.max_depth > 1)
        )
        # Nobody adds up a table of two columns in their head, so a short score has one only if asked.
        as_pair &= budget is None or arguments["pairs"] is not None
        strictness = settings.bivariate_cost / tuning.USUAL_BIVARIATE_COST
        pair_rules = PairRules(may_join, as_pair, strictness, least, learn_missing)
        return CardSearch(
            rules,
            limits,
            pair_rules,
            settings.ratios,
            bool(arguments["denoise"]),
            settings.seed,
            self._context.data.is_drawn,
        )

    def _required(self) -> frozenset[int]:
        names = column_names(self._arguments["required_features"], self._schema.names, "required_features")
        required = frozenset(map(self._schema.index, names))
        for cap in ("max_characteristics", "max_tests"):
            if len(required) > (self._arguments[cap] or UNLIMITED):
                raise BitaoError(
                    Option("required_features"),
                    f" names {len(required)} columns, which is more than ",
                    Option(cap),
                    ".",
                )
        return required

    def _least_weight(self) -> float:
        """Of a bin. Where events are rare, it takes more rows to tell anything."""
        if self._arguments["min_samples_leaf"] > 1:
            return float(self._arguments["min_samples_leaf"])
        total, outcome = self._weight.sum(), self._context.data.outcome
        least = float(np.clip(tuning.LEAST_SHARE_OF_ROWS * total, *tuning.LEAST_ROWS))
        if self._settings.loss != "squared":
            share = np.average(outcome.y > 0, weights=self._weight)
            rarer = min(share, 1 - share) if self._settings.loss == "log" else share
            least = max(least, tuning.LEAST_EVENTS / max(rarer, 1e-9))
        return max(min(least, tuning.MOST_LEAST_SHARE * total), 1.0)

    def _card(self, rows: Rows, job: Job) -> Card:
        rows, place = rows[self._weight[rows] > 0], self._context.given.place
        # The order in which the rows were given must not change the card.
        rows = rows if place is None else rows[np.argsort(place[rows], kind="stable")]
        return self._search.card(
            self._encoded[rows], self._observed(rows), partial(self._folds_of, rows), job
        )

    def _observed(self, rows: Rows) -> Observed:
        outcome, target = self._context.data.outcome, self._settings.target
        duration = None if outcome.duration is None else outcome.duration[rows]
        return Observed.of(LOSSES[self._settings.loss], self._totals(rows), target, duration, outcome.horizon)

    def _totals(self, rows: Rows) -> Totals:
        outcome, settings = self._context.data.outcome.take(rows), self._settings
        y = outcome.y if settings.n_classes else outcome.y.astype(np.float64)
        return Totals.of_rows(settings.target, y, self._weight[rows], outcome.exposure, settings.loss)

    def _folds_of(self, rows: Rows) -> Folds:
        """By default every row is held out once, however large the table."""
        context = self._context
        folds = (replace(context, cv=tuning.PAIR_FOLDS) if context.cv is None else context).folds
        return [(np.isin(rows, training), np.isin(rows, held_out)) for training, held_out in folds]

    def _counted(self, card: Card, rows: Rows) -> Ensemble:
        outcome, leaves = self._context.data.outcome.take(rows), leaves_in(card.trees, self._encoded)[rows]
        target, columns = self._settings.target, self._context.columns
        return counted(card, self._schema, target, columns, leaves, self._totals(rows), outcome)

    def _risks(self, card: Card, rows: Rows) -> tuple[NDArray[np.intp], Reals, Reals]:
        """Each row's place among the totals; and each total's risk, and its weight of events in `rows`."""
        target = self._settings.target
        totals = add_points(card.points, card.base, leaves_in(card.trees, self._encoded))
        span = range(totals.min(), totals.max() + 1)
        probabilities = card.link.predictions(span, target).probabilities
        assert probabilities is not None
        place, is_event = totals - span.start, self._context.data.outcome.y == target.event
        events = np.bincount(place[rows], (self._weight * is_event)[rows], len(span))
        return place, probabilities[:, target.event], events.astype(np.float64)

    def _cutoff(self, cards: list[Card], rows: Rows) -> cutoffs.MeasuredCutoff:
        context, parts = self._context, []
        for card, (training, held_out) in zip(cards[1:], context.folds, strict=True):
            (place, risk, events), held = self._risks(card, training), held_out[self._weight[held_out] > 0]
            is_event = context.data.outcome.y[held] == self._settings.target.event
            standing = cutoffs.standings(risk, events, risk[place[held]], is_event)
            parts.append((standing, is_event, self._weight[held], np.ones(len(held), np.int32)))
        pooled = cutoffs.HeldOut(*map(np.hstack, zip(*parts, strict=True)))
        _, risk, events = self._risks(cards[0], rows)
        return cutoffs.choose_cutoff(pooled, risk, events, context.cutoff, context.min_sensitivity)

    def _warn_if_constant(self, card: Ensemble) -> None:
        if len(card.totals) == 1:
            limits = {
                "min_samples_leaf": self._arguments["min_samples_leaf"] > 1,
                "monotonic_cst": bool(self._settings.directions),
            }
            given = [name for name, is_given in limits.items() if is_given]
            causes = (part for name in given for part in (" The cause may be ", Option(name), "."))
            within = " within the limits given" if given else ""
            warning = BitaoWarning(
                f"No column did better than chance{within}, so every row gets the same points.", *causes
            )
        elif card.is_classifier and len(set(card.predicted_labels)) == 1 and not self._context.wants_cutoff:
            same = f"Every total predicts {card.predicted_labels[0]!r}. The points still rank the rows; set "
            warning = BitaoWarning(
                same, Option("cutoff"), " or ", Option("min_sensitivity"), " to flag some."
            )
        else:
            return
        warnings.warn(warning, stacklevel=4)


def _with_special_codes(schema: Schema, special_values: Mapping[Any, Any]) -> Schema:
    features = list(schema)
    for key, codes in special_values.items():
        index = schema.index(name := column_name(key, schema.names, "special_values"))
        if not features[index].is_numeric:
            raise BitaoError(f"{name!r} is a text column, and only a number can have special codes.")
        try:
            numbers = {
                Feature(name).encode_value(code) + 0.0 for code in ([codes] if np.isscalar(codes) else codes)
            }
        except DataError as error:
            raise DataError(f"A special code of {name!r}: {error}.") from None
        if any(np.isnan(number) or number in features[index].missing_numbers for number in numbers):
            raise BitaoError(f"A code of {name!r} cannot be both special and missing.")
        if len(numbers) > tuning.MOST_SPECIAL_CODES:
            raise BitaoError(
                f"{name!r} has over {tuning.MOST_SPECIAL_CODES} special codes. Take it as levels."
            )
        features[index] = replace(features[index], special_numbers=tuple(sorted(numbers)))
    return Schema(tuple(features))
