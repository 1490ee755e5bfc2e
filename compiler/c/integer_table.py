"""The splits as a compact table of whole numbers, which integer C walks for a row with unusual values."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from bitao.compiler.c.units import MISSING, Units, WholeLine
from bitao.compiler.lowering import Walk, condition_of
from bitao.model.conditions import Bounds, Levels, Plain


class TableStep(NamedTuple):
    """A row goes to `taken` when the weighted sum of two inputs is below the bound, or one is in the set.

    A missing input gives way to its stand-in. If that is MISSING too, the row goes to `otherwise`.
    """

    bound: int
    weight: tuple[int, int]
    stand_in: tuple[int, ...]
    feature: tuple[int, int]
    otherwise: int
    taken: int
    set_start: int
    set_size: int


class StepTable:
    """`roots` has the place at which each tree starts. Past the last step come the leaves, by number."""

    def __init__(
        self, walks: Mapping[int, Walk], units: Units, set_of: Callable[[Collection[int]], tuple[int, int]]
    ) -> None:
        self._units, self._set_of = units, set_of
        self.roots, n_splits = {}, 0
        for tree, walk in walks.items():
            self.roots[tree], n_splits = n_splits, n_splits + walk.n_splits
        # Until the size is known, leaf k is the place ~k.
        first: list[TableStep] = []
        further: list[TableStep] = []
        for tree, walk in walks.items():
            places = [
                self.roots[tree] + at if at < walk.n_splits else ~(at - walk.n_splits)
                for at in range(len(walk.steps))
            ]
            for step in walk.steps[: walk.n_splits]:
                own, *more = self._lowered(
                    condition_of(step), places[step.otherwise], places[step.taken], n_splits + len(further)
                )
                first.append(own)
                further += more
        size = n_splits + len(further)

        def placed(place: int) -> int:
            return place if place >= 0 else size + ~place

        self.steps = [
            step._replace(otherwise=placed(step.otherwise), taken=placed(step.taken))
            for step in first + further
        ]

    def _lowered(self, condition: Plain, otherwise: int, taken: int, spare: int) -> list[TableStep]:
        """One step, unless a stand-in is no whole number of units. Further ones are placed from `spare`."""
        given = zip(condition.features, condition.stand_ins, strict=False)
        stand_ins = [
            MISSING if value is None else self._units.whole(feature, value) for feature, value in given
        ]
        if None not in stand_ins:
            wholes = [whole for whole in stand_ins if whole is not None]
            return [self._step(condition, otherwise, taken)._replace(stand_in=(wholes[0], wholes[-1]))]
        steps: list[TableStep] = []
        for parts in (alternatives := condition.alternatives()):
            # Only the second step and those after it lie at `spare`.
            failed = otherwise if parts is alternatives[-1] else spare + len(steps) + len(parts) - 1
            for part in parts:
                steps.append(self._step(part, failed, taken if part is parts[-1] else spare + len(steps)))
        return steps

    def _step(self, condition: Plain, otherwise: int, taken: int) -> TableStep:
        line, (start, size) = (
            WholeLine(0, 0, 0),
            self._set_of(condition.codes if isinstance(condition, Levels) else ()),
        )
        if isinstance(condition, Bounds):
            line = self._units.whole_line(condition.features, condition.weights, condition.high)
        elif not isinstance(condition, Levels):
            line = WholeLine(0, 0, 1)  # It holds for whatever is present.
            if condition.missing:
                otherwise, taken = taken, otherwise
        features = condition.features[0], condition.features[-1]
        return TableStep(
            line.c, line[:2], (MISSING, MISSING), features, otherwise, taken, start, max(size, 0)
        )

    @property
    def has_sets(self) -> bool:
        return any(step.set_size for step in self.steps)

    @property
    def stand_ins(self) -> set[int]:
        return {whole for step in self.steps for whole in step.stand_in} - {MISSING}

    @property
    def no_stand_in(self) -> int:
        """What the table holds in place of MISSING, so that a narrow type will do."""
        taken = self.stand_ins
        return next(whole for whole in range(len(taken) + 1) if whole not in taken)

    @property
    def fields(self) -> dict[str, list[tuple[int, ...]]]:
        """For each field that the table needs, the one or two numbers of every step."""
        columns = dict(zip(TableStep._fields, zip(*self.steps, strict=True), strict=True))
        fields = {
            name: [v if isinstance(v, tuple) else (v,) for v in values] for name, values in columns.items()
        }
        none = self.no_stand_in
        fields["stand_in"] = [tuple(none if k == MISSING else k for k in pair) for pair in fields["stand_in"]]
        if not self.stand_ins:
            del fields["stand_in"]
        if not self.has_sets:
            del fields["set_start"], fields["set_size"]
        return fields

    @property
    def missing_codes(self) -> list[tuple[int, int]]:
        features = {feature for step in self.steps for feature in step.feature} & self._units.scales.keys()
        return [
            (feature, code) for feature in sorted(features) for code in self._units.missing_codes(feature)
        ]
