"""The exact check that a feature's effect is monotone, and two rows that show it when it is not."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError
from bitao.explanation.crossings import Crossing, SumRegions, TooIntricateError
from bitao.explanation.examples import Row, examples, features_on_paths
from bitao.explanation.listing import listing_of
from bitao.formatting import (
    name_text,
    number_text,
    percent_text,
    rounded_text,
    telling_digits,
    value_text,
)
from bitao.model.ensemble import Ensemble, ensemble_of

# How many crossings are weighed in search of a telling example. The verdict needs only the first.
_EXAMPLES_WEIGHED = 32


@dataclass(frozen=True)
class Violation:
    """Two rows between which the risk moves against `direction` when only `feature` rises.

    Each pair gives the lower value of the feature first. `totals` are a tree's leaves, or a scorecard's
    points. `rows` have been run through the predictor, and are None only where the leaves meet in a sliver
    too thin for a double. The total moves by the same amount whatever the features outside `relevant` hold.
    """

    feature: str
    direction: int
    totals: tuple[int, int]
    risks: tuple[float, float]
    rows: tuple[Row, Row] | None
    relevant: tuple[str, ...]
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Effect:
    """Whether the risk ever falls, and ever rises, as one feature rises. `required` is the constraint."""

    feature: str
    required: int | None
    falls: Violation | None
    rises: Violation | None

    @property
    def shape(self) -> Literal["increasing", "decreasing", "flat", "mixed"]:
        if self.falls is None:
            return "flat" if self.rises is None else "increasing"
        return "decreasing" if self.rises is None else "mixed"


def effects(model: Any) -> list[Effect]:
    """The effect of each numeric feature that a tree or a scorecard uses, over all its present values."""
    model = ensemble_of(model)
    regions, required = SumRegions(model), model.monotonic_cst
    return [
        Effect(name, required.get(name), *(find_violation(model, name, way, regions) for way in (1, -1)))
        for name in model.used_features
        if model.schema[model.schema.index(name)].is_numeric or name in required
    ]


def violations(model: Ensemble) -> list[Violation]:
    """One violation for each of the model's own constraints that fails. None means that all hold."""
    regions = SumRegions(model)
    found = (find_violation(model, name, way, regions) for name, way in model.monotonic_cst.items())
    return [violation for violation in found if violation is not None]


def find_violation(
    model: Ensemble, name: str, direction: int, regions: SumRegions | None = None
) -> Violation | None:
    """None if the risk never falls (direction 1), or never rises (-1), with a feature."""
    regions, feature, scores = regions or SumRegions(model), model.schema.index(name), model.leaf_scores
    if direction not in (1, -1):
        raise BitaoError(f"The direction of {name!r} must be 1 or -1, not {direction!r}.")

    if not model.schema[feature].is_numeric:
        return _level_violation(model, feature, direction)

    def size(crossing: Crossing) -> float:
        return abs(sum(scores[tree][high] - scores[tree][low] for tree, (low, high) in crossing.items()))

    found = regions.crossings_against(feature, direction)
    if not (crossings := list(islice(found, 1))):
        return None
    with suppress(TooIntricateError):  # The verdict stands, and only the choice of an example is narrower.
        crossings += islice(found, _EXAMPLES_WEIGHED - 1)
    crossings.sort(key=size, reverse=True)
    crossing, rows = next(examples(model, regions, feature, crossings), (crossings[0], None))
    leaves = _usual_leaves(model, crossing) if rows is None else model.leaves_in(model.encode(list(rows)))
    totals = tuple(model.total_of(leaves).tolist())
    risks = tuple(model.risks[model.prediction_index(leaves)].tolist())
    relevant = tuple(model.schema.names[index] for index in features_on_paths(model, crossing))
    violation = Violation(name, direction, totals, risks, rows, relevant, "")
    return replace(violation, text=_sentence(model, violation))


def _level_violation(model: Ensemble, feature: int, direction: int) -> Violation | None:
    """Ordered levels have a direction where no tree reads them with anything else, as in a scorecard."""
    name, levels = model.schema.names[feature], model.schema[feature].levels or ()
    is_alone = all(len(tree.used_features) == 1 for tree in model.trees if feature in tree.used_features)
    if not (model.schema[feature].ordered and is_alone):
        raise BitaoError(f"{name!r} holds text, so its effect has no direction.")
    encoded = np.full((len(levels), len(model.schema)), np.nan)
    encoded[:, feature] = range(len(levels))
    places = model.prediction_index(model.leaves_in(encoded))
    steps = np.diff(model.risks[places]) * direction
    if not (steps < 0).any():
        return None
    low = int(steps.argmin())
    blank: Row = dict.fromkeys(model.used_features)
    rows = blank | {name: levels[low]}, blank | {name: levels[low + 1]}
    totals, risks = (
        (places[low : low + 2] + model.lowest_total).tolist(),
        model.risks[places[low : low + 2]].tolist(),
    )
    violation = Violation(name, direction, tuple(totals), tuple(risks), rows, (name,), "")
    return replace(violation, text=_sentence(model, violation))


def _usual_leaves(model: Ensemble, crossing: Crossing) -> NDArray[np.int32]:
    """`[2, trees]` leaves for a crossing without rows. A tree that takes no part has its commonest leaf."""
    leaves = np.empty((2, len(model.trees)), np.int32)
    for index, (tree, statistics) in enumerate(zip(model.trees, model.tree_statistics, strict=True)):
        leaves[:, index] = crossing.get(index, statistics.rows[tree.leaf_nodes].argmax())
    return leaves


def risk_texts(model: Ensemble, risks: Sequence[float]) -> list[str]:
    """Two risks, with enough digits to differ."""
    if not model.is_classifier and model.statistics.survival is None:
        return [rounded_text(risk, telling_digits(risks, kind="g", least=4, most=17)) for risk in risks]
    texts = [percent_text(risk) for risk in risks]
    return texts if texts[0] != texts[1] else [number_text(risk) for risk in risks]


def _sentence(model: Ensemble, violation: Violation) -> str:
    name, rows, listing = violation.feature, violation.rows, listing_of(model)
    before, after = (
        f"{risk} ({listing.total_text(total)})"
        for risk, total in zip(risk_texts(model, violation.risks), violation.totals, strict=True)
    )
    subject = listing.evidence.risk_name
    change = f"{subject} {'falls' if violation.direction > 0 else 'rises'} from {before} to {after}"
    if rows is None:
        return f"As {name_text(name)} rises, {change}, in a region too narrow to give an example."
    rise = f"As {name_text(name)} rises from {value_text(rows[0][name])} to {value_text(rows[1][name])}"
    facts = [_fact(other, rows[0][other]) for other in violation.relevant if other != name]
    circumstances = [", ".join(facts)] if facts else []
    if any(value is not None and other not in violation.relevant for other, value in rows[0].items()):
        circumstances.append("the other features are typical")
    return (
        f"{rise}, {change}, where {' and '.join(circumstances)}." if circumstances else f"{rise}, {change}."
    )


def _fact(name: str, value: float | str | None) -> str:
    return f"{name_text(name)} {'is' if value is None else '='} {value_text(value)}"
