"""Conditions and trees as SQL expressions, over values that have been read already."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import accumulate, groupby

from bitao.compiler.lowering import Chain, Logic, Walk
from bitao.compiler.sql.columns import level_constants, string
from bitao.compiler.sql.dialects import Dialect
from bitao.compiler.sql.layout import BREAK, case, filled, indented, lines
from bitao.model.conditions import Bounds
from bitao.model.schema import UNSEEN, Schema
from bitao.model.target import ClassLabel

# Beyond this, a CASE that tries each entry in turn would cost more than the tree.
_MOST_TRIED = 32


class Expressions(Logic):
    """`values` stand for the features, each as its `model_value`."""

    def __init__(self, dialect: Dialect, schema: Schema, values: Mapping[int, str]) -> None:
        super().__init__(schema)
        self.dialect, self.values = dialect, values
        self.longest_list = 0
        self._level_constants: dict[int, dict[str, float]] = {}

    def compare(self, line: Bounds, below: bool, bound: float) -> str:
        first, *second = map(self._number, line.features, line.stand_ins)
        total = ("-" if line.weights[0] < 0 else "") + first
        for value, weight in zip(second, line.weights[1:], strict=True):
            factor = "" if abs(weight) == 1 else f"{self.dialect.double(abs(weight))} * "
            total += f" {'-' if weight < 0 else '+'} {factor}{value}"
        return f"{total} {'<' if below else '>='} {self.dialect.double(bound)}"

    def _number(self, feature: int, stand_in: float | None) -> str:
        value = self.values[feature]
        return value if stand_in is None else f"COALESCE({value}, {self.dialect.double(stand_in)})"

    def is_in(self, feature: int, codes: Collection[int]) -> str:
        return self._among(
            feature, [text for text, code in self._constants(feature).items() if code in codes]
        )

    def _constants(self, feature: int) -> dict[str, float]:
        if feature not in self._level_constants:
            self._level_constants[feature] = level_constants(self.dialect, self.schema[feature])
        return self._level_constants[feature]

    def _among(self, feature: int, constants: Sequence[str]) -> str:
        self.longest_list = max(self.longest_list, len(constants))
        return f"{self.values[feature]} IN ({', '.join(constants)})" if constants else "1 = 0"

    def is_missing(self, feature: int) -> str:
        is_null = f"{self.values[feature]} IS NULL"
        if self.schema[feature].is_numeric:
            return is_null
        missing = [text for text, code in self._constants(feature).items() if code != code]
        return f"({is_null} OR {self._among(feature, missing)})"

    def is_present(self, feature: int) -> str:
        if self.schema[feature].is_numeric:
            return f"{self.values[feature]} IS NOT NULL"
        return f"NOT {self.is_missing(feature)}"

    def negated(self, written: str) -> str:
        """NULL meets no comparison, so missing values go where the other side's condition is not true."""
        return self.dialect.not_true.format(written)

    def joined(self, conditions: Sequence[str], every: bool) -> str:
        return f"({(' AND ' if every else ' OR ').join(conditions)})"

    def constant(self, value: ClassLabel) -> str:
        if isinstance(value, str):
            return string(self.dialect, value)
        if isinstance(value, bool):
            return self.dialect.false_and_true[value]
        return str(value) if isinstance(value, int) else self.dialect.double(value)

    def encoded(self, feature: int) -> str:
        """The number, or the level's code: NULL if missing, and -1 for an unseen level."""
        own = self.schema[feature]
        if own.is_numeric:
            return self.values[feature]
        codes = ((text, str(int(c)) if c == c else "NULL") for text, c in self._constants(feature).items())
        unseen = f"CASE WHEN {self.values[feature]} IS NOT NULL THEN {int(UNSEEN)} END"
        return case(codes, unseen, self.values[feature])

    def tree(self, chain: Chain, values: Sequence[int]) -> str:
        """A CASE that gives the value of the row's leaf."""
        if not chain.branches:
            return str(values[chain.leaf])
        body = []
        for branch in chain.branches:
            # A CASE below starts on the line of its WHEN, before that line's comment.
            start, *rest = self.tree(branch.then, values).partition(BREAK)
            body.append(f"WHEN {branch.written(self)} THEN {start} -- node {branch.node}{''.join(rest)}")
        return lines("CASE", indented(*body, f"ELSE {values[chain.leaf]}"), "END")

    def walk(self, walk: Walk, row: str, features: Sequence[int], array: Callable[[str, list], str]) -> str:
        """The leaf, by a walk that costs only the tree's depth. `row` is an array of the encoded features.

        A state above zero is the place of a split in the arrays, and any other is minus the leaf.
        """
        assert self.dialect.arrays is not None
        splits, arrays = walk.steps[: walk.n_splits], self.dialect.arrays
        ways = [walk.ways(step) for step in splits]
        place = {feature: at for at, feature in enumerate(features, 1)}

        def of_state(name: str, entries: list) -> str:
            return arrays.item.format(array(name, entries), "state")

        def stood_in(value: str, at: int) -> str:
            own = [step.stand_ins[at] for step in splits]
            stand_in = of_state(f"stand_in{at + 1}", [one or 0.0 for one in own])
            exists = of_state(f"has_stand_in{at + 1}", [int(one is not None) for one in own])
            return f"COALESCE({value}, CASE WHEN {exists} = 1 THEN {stand_in} END)"

        x, y = (
            arrays.item.format(row, of_state(name, [place[getattr(step, name)] for step in splits]))
            for name in ("feature1", "feature2")
        )
        if walk.has_stand_ins:
            x, y = stood_in(x, 0), stood_in(y, 1)
        w1, w2, threshold = (
            of_state(name, [float(getattr(step, name)) for step in splits])
            for name in ("w1", "w2", "threshold")
        )
        whens, start = [(f"{w1} * {x} + {w2} * {y} < {threshold}", "1")], "2 * state - 1"
        if any(step.levels for step in splits):
            is_set = of_state("is_set", [int(bool(step.levels)) for step in splits])
            whens.insert(0, (f"{is_set} = 1", f"CAST(COALESCE({x}, -1) AS INT) + 1"))
            start = of_state("start", list(accumulate(map(len, ways[:-1]), initial=1)))
        states = [to + 1 if to < walk.n_splits else walk.n_splits - to for way in ways for to in way]
        onward = arrays.item.format(array("next", states), f"{start} + {case(whens, '0')}")
        return "-" + arrays.fold.format(step=case([("state > 0", onward)], "state"), depth=walk.depth)

    def looked_up(
        self, index: str, entries: Sequence[ClassLabel], first: int = 0, settled: bool = False
    ) -> str:
        """`entries[index - first]`. The index is `settled` behind a barrier, and only then tried twice."""
        constants, arrays = [self.constant(entry) for entry in entries], self.dialect.arrays
        runs = [list(run) for _, run in groupby(enumerate(constants, first), lambda item: item[1])]
        if len(constants) > _MOST_TRIED and len(runs) <= 2:
            return case([(f"{index} <= {run[-1][0]}", run[0][1]) for run in runs[:-1]], constants[-1])
        if len(constants) > _MOST_TRIED and arrays:
            offset = f"{'-' if first > 1 else '+'} {abs(first - 1)}"
            return arrays.item.format(self.array(entries), f"{index} {offset}")
        return self.chosen(index, dict(enumerate(constants[:-1], first)), constants[-1], settled)

    def chosen(self, index: str, by_index: Mapping[int, str], otherwise: str | None, settled: bool) -> str:
        """Many entries are tried in groups, if that does not copy the tree into each try."""
        items = list(by_index.items())
        if not settled or len(items) <= 2 * _MOST_TRIED:
            return case(items, otherwise, index)
        groups = (items[at : at + _MOST_TRIED] for at in range(0, len(items), _MOST_TRIED))
        return case(
            ((f"{index} <= {group[-1][0]}", case(group, otherwise, index)) for group in groups), otherwise
        )

    def array(self, entries: Sequence[ClassLabel]) -> str:
        arrays = self.dialect.arrays
        assert arrays is not None
        kinds = set(map(type, entries))
        if arrays.from_text and (
            kinds == {float} or (kinds == {int} and all(abs(int(n)) < 2**31 for n in entries))
        ):
            return arrays.from_text.format(filled(map(repr, entries)), "INT" if int in kinds else "DOUBLE")
        constants, size = [self.constant(entry) for entry in entries], arrays.most or len(entries)
        parts = [arrays.of.format(filled(constants[at : at + size])) for at in range(0, len(entries), size)]
        return parts[0] if len(parts) == 1 else f"({' || '.join(parts)})"
