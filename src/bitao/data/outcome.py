"""What is predicted, and its true value in each row: classes, values, rates or the time to an event.

An outcome with no rows describes the task alone. `outcome_of(model)` gives one, an estimator makes one of its
arguments, and `read` fills either with rows.
"""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from bitao.columns import as_column, series_name
from bitao.data.classes import find_classes
from bitao.data.follow_up import event_text, follow_up_columns, read_follow_up
from bitao.errors import BitaoError, DataError, Option
from bitao.model.ensemble import Ensemble
from bitao.model.losses import LOSS_KINDS
from bitao.model.schema import Feature
from bitao.model.target import Target

Reals = NDArray[np.float64]
# Beyond this, a square overflows.
LARGEST_VALUE = 1e150


@dataclass(frozen=True, eq=False)
class Outcome:
    """What the four kinds share. A part that a kind lacks is None."""

    # A target without a name takes that of the values that are read.
    target: Target = field(default_factory=lambda: Target(""))
    # For each row: a class's index, a number, or whether the event was seen.
    y: NDArray[Any] = field(default_factory=lambda: np.empty(0))
    exposure: Reals | None = None
    duration: Reals | None = None
    exposure_name: str | None = None
    duration_name: str | None = None
    horizon: float | None = None
    # The values of a survival target that mean no event. Once these are known, any other is refused.
    censored: tuple[str, ...] | None = None

    task: ClassVar[Literal["classification", "regression", "survival"]]
    # What the average of some rows is called.
    average_name: ClassVar[str]

    def __len__(self) -> int:
        return len(self.y)

    @property
    def power(self) -> float | None:
        """For rates: the variance grows as the mean to this power."""
        return None

    @property
    def is_number(self) -> bool:
        """Whether a prediction is an amount, and not a class or a risk."""
        return self.task == "regression"

    @property
    def event_text(self) -> str | None:
        """The value of the target that is the event, unless the target's name says it all."""
        return None if self.target.event is None else self.target.class_texts[self.target.event]

    @property
    def names(self) -> dict[str, str]:
        """The name of each column that the outcome is read from, by its role."""
        names = {"target": self.target.name, "exposure": self.exposure_name, "duration": self.duration_name}
        return {role: name for role, name in names.items() if name}

    @property
    def strata(self) -> NDArray[np.intp]:
        """The kinds of row of which every fold should get its share."""
        return self.y.astype(np.intp)

    def read(self, y: Any, exposure: Any = None) -> Self:
        """This outcome with these rows, checked. `y` and `exposure` are as an estimator takes them."""
        raise NotImplementedError

    def for_training(self, weight: Reals) -> Self:
        """With all that depends on the rows settled by these alone: the classes, or the usual horizon."""
        return self

    def check_roles(self, exposure: Any = None, duration: Any = None) -> None:
        """Refuse a column, or the name of one, that does not go with this outcome; or the lack of one."""
        if exposure is not None:
            raise BitaoError(Option("exposure"), " needs the poisson, gamma or tweedie loss.")
        if duration is not None:
            raise BitaoError(Option("duration"), " needs a model of the time to an event.")

    def with_roles_settled(self) -> Self:
        """For rows whose columns have been found by `data.roles`, which lets a user do without one."""
        return self

    def named(
        self, target: str | None = None, exposure: str | None = None, duration: str | None = None
    ) -> Self:
        """With these names for its columns, where they are given."""
        return replace(
            self,
            target=replace(self.target, name=target) if target else self.target,
            exposure_name=exposure or self.exposure_name,
            duration_name=duration or self.duration_name,
        )

    def take(self, rows: NDArray[Any]) -> Self:
        """The rows picked by an index array or a mask."""
        return replace(self, **{name: values[rows] for name, values in self._by_row().items()})

    def followed_by(self, other: Self) -> Self:
        theirs = other._by_row()
        both: dict[str, Any] = {name: np.append(own, theirs[name]) for name, own in self._by_row().items()}
        return replace(self, **both)

    def _by_row(self) -> dict[str, Any]:
        parts = {"y": self.y, "exposure": self.exposure, "duration": self.duration}
        return {name: values for name, values in parts.items() if values is not None}

    def _target_for(self, y: Any) -> Target:
        return self.target if self.target.name else replace(self.target, name=series_name(y) or "target")


@dataclass(frozen=True, eq=False)
class ClassOutcome(Outcome):
    """One of `target.classes`. A target that has none yet takes those of the rows that are read."""

    task = "classification"
    average_name = "rate"

    def read(self, y: Any, exposure: Any = None) -> Self:
        self.check_roles(exposure)
        target = self._target_for(y)
        if target.classes is not None:
            return replace(self, y=target.encode(y))
        classes, labels = find_classes(y, target.name)
        return replace(self, target=Target(target.name, classes, 1 if len(classes) == 2 else None), y=labels)

    def for_training(self, weight: Reals) -> Self:
        name, classes = self.target.name, self.target.classes or ()
        if np.bincount(self.y, minlength=len(classes)).all():
            return replace(self, target=Target(name, classes, self.target.event))
        return replace(self, target=Target(name)).read(np.array(classes, dtype=object)[self.y])


@dataclass(frozen=True, eq=False)
class ValueOutcome(Outcome):
    """Any number."""

    task = "regression"
    average_name = "mean"

    @property
    def strata(self) -> NDArray[np.intp]:
        return np.zeros(len(self), np.intp)

    def read(self, y: Any, exposure: Any = None) -> Self:
        self.check_roles(exposure)
        target = self._target_for(y)
        return replace(self, target=target, y=_values(target, y))


@dataclass(frozen=True, eq=False)
class RateOutcome(Outcome):
    """A count or an amount, for each unit of exposure. Rows that are given no exposure have one unit."""

    loss: str = "poisson"
    # Whether the rows of training differed in exposure, so that others must state theirs.
    needs_exposure: bool = False

    task = "regression"
    average_name = "rate"

    @property
    def power(self) -> float | None:
        return LOSS_KINDS[self.loss].power

    @property
    def strata(self) -> NDArray[np.intp]:
        return (self.y > 0).astype(np.intp)

    def with_roles_settled(self) -> Self:
        return replace(self, needs_exposure=False)

    def check_roles(self, exposure: Any = None, duration: Any = None) -> None:
        super().check_roles(duration=duration)
        if exposure is None and self.needs_exposure:
            raise BitaoError(
                "This model predicts a rate for each unit of exposure: give ", Option("exposure"), "."
            )

    def read(self, y: Any, exposure: Any = None) -> Self:
        self.check_roles(exposure)
        target, own_name = self._target_for(y), series_name(exposure) or self.exposure_name
        values, name = _values(target, y), own_name or "exposure"
        amounts = (
            np.ones(len(values)) if exposure is None else Feature(name).encode(as_column(exposure, name))
        )
        if len(amounts) != len(values):
            raise DataError(f"{name!r} has {len(amounts):,} values for {len(values):,} rows.")
        self._check_rows(values, amounts, target.name, name)
        return replace(self, target=target, y=values, exposure=amounts, exposure_name=own_name)

    def _check_rows(self, y: Reals, exposure: Reals, target: str, name: str) -> None:
        with np.errstate(all="ignore"):
            is_unusable_zero = (y == 0) & (exposure > 0) & (self.loss == "gamma")
            faults = {
                f"a negative {target!r}, which the {self.loss} loss does not allow": y < 0,
                f"a missing or negative {name!r}": ~(exposure >= 0),
                f"a {target!r} above 0, and no {name!r}": (y > 0) & ~(y / exposure < LARGEST_VALUE),
                f"a {target!r} of 0, which needs the tweedie loss": is_unusable_zero,
                f"over 1e150 of {name!r}": exposure > LARGEST_VALUE,
            }
        for fault, rows in faults.items():
            if rows.any():
                raise DataError(f"Row {rows.argmax() + 1} has {fault}.")


@dataclass(frozen=True, eq=False)
class SurvivalOutcome(Outcome):
    """Whether the event was seen, and the `duration` until it or until the row left."""

    # The value that marks an event, for a column that does not say yes or no.
    event_label: Any = None

    task = "survival"
    average_name = "risk"

    @property
    def event_text(self) -> str | None:
        return event_text(self.event_label)

    def check_roles(self, exposure: Any = None, duration: Any = None) -> None:
        if exposure is not None:
            raise BitaoError(
                "A survival model takes no ", Option("exposure"), ": each row's time is its own."
            )
        if duration is None:
            raise BitaoError(
                "This model is of the time to an event: name the column of times in ", Option("duration"), "."
            )

    def read(self, y: Any, exposure: Any = None) -> Self:
        self.check_roles(exposure, duration=y)
        event_name, duration_name = follow_up_columns(y)
        is_event, duration, censored = read_follow_up(y, self.event_label, self.censored)
        named = self.named(self.target.name or event_name, duration=self.duration_name or duration_name)
        return replace(named, y=is_event, duration=duration, censored=censored)

    def for_training(self, weight: Reals) -> Self:
        if self.horizon is not None:
            return self
        assert self.duration is not None
        order = np.argsort(self.duration)
        below = np.cumsum(weight[order] / weight.max())
        middle = [below.searchsorted(below[-1] / 2, "left"), below.searchsorted(below[-1] / 2, "right")]
        if not (median := self.duration[order[middle]].mean()) > 0:
            raise DataError("Most of the times are 0, so give the ", Option("horizon"), ".")
        return replace(self, horizon=float(min(float(f"{median:.2g}"), self.duration.max())))


def outcome_of(model: Ensemble) -> Outcome:
    """What a model predicts, with no rows."""
    statistics, training = model.statistics, model.history.training
    if model.target.classes is not None:
        return ClassOutcome(model.target)
    if statistics.survival is not None:
        return SurvivalOutcome(
            model.target,
            duration_name=training.duration,
            horizon=statistics.survival.horizon,
            censored=training.censored,
            event_label=model.history.arguments.get("pos_label"),
        )
    kind = LOSS_KINDS.get(training.loss or "")
    if kind is None or kind.task != "regression" or kind.power is None:
        return ValueOutcome(model.target)
    is_exposed = statistics.exposure is not None and not np.array_equal(statistics.exposure, statistics.rows)
    return RateOutcome(
        model.target, exposure_name=training.exposure, loss=kind.name, needs_exposure=is_exposed
    )


def _values(target: Target, y: Any) -> Reals:
    values = target.encode(y)
    if np.abs(values).max(initial=0) > LARGEST_VALUE:
        raise DataError(f"{target.name!r} has values beyond 1e150, whose squares overflow. Rescale it.")
    return values
