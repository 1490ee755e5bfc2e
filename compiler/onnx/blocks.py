"""Working through the rows a block at a time, so that values stay in the cache and memory stays small."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy

import numpy as np
from onnx import TensorProto
from onnx.helper import make_tensor_value_info as declare

from bitao.compiler.lowering import Logic
from bitao.compiler.onnx.graph import Graph
from bitao.model.conditions import Bounds
from bitao.model.schema import Schema

# Smaller blocks pay more for starting each operator, and larger ones leave the cache.
BLOCK_ROWS = 14_000

INT32, INT64, BOOL = TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL

# A packed `[N, D]` matrix, or a `[1, N]` row of numbers or codes for each used feature.
Inputs = str | Mapping[int, str]


class Block(Logic):
    """The rows from `start`, or else all, and conditions on them. Every value is `[1, size]`."""

    def __init__(self, graph: Graph, schema: Schema, inputs: Inputs, size: str, start: str = "") -> None:
        super().__init__(schema)
        self.graph, self._inputs, self._size = graph, inputs, size
        self._ends = (start, graph("Add", start, size)) if start else ()
        # Whether no value is missing that has a stand-in, so that none need be looked for.
        self.is_whole = False

    def sparing_stand_ins(self, features: Collection[int], work: Callable[["Block"], list[str]]) -> list[str]:
        """The 64-bit integers of `work`, done without stand-ins where these features have all their values.

        Putting in stand-ins costs as much again as the splits do.
        """
        if not features:
            return work(self)
        graph, branches = self.graph, {}
        total = graph("Sum", *(graph("ReduceSum", self.column(f), keepdims=0) for f in sorted(features)))
        for key, is_whole in (("then_branch", True), ("else_branch", False)):
            block = copy(self)
            block.graph, block.is_whole = graph.branch(), is_whole
            results = [block.graph("Identity", one, output=graph.name("result")) for one in work(block)]
            branches[key] = block.graph.finish(key, [], [declare(one, INT64, [1, None]) for one in results])
        chosen = [graph.name("chosen") for _ in results]
        graph.add("If", [graph("Equal", total, total)], chosen, **branches)
        return chosen

    def filled(self, value: object) -> str:
        return self.graph("Expand", [[value]], self._size)

    def column(self, feature: int) -> str:
        graph = self.graph
        if isinstance(self._inputs, str):
            values = graph(
                "Gather", graph("Transpose", graph("Slice", self._inputs, *self._ends, [0])), [feature]
            )
        else:
            values = (
                graph("Slice", self._inputs[feature], *self._ends, [1])
                if self._ends
                else self._inputs[feature]
            )
        for code in self.schema[feature].missing_numbers:
            values = graph("Where", graph("Equal", values, code), np.nan, values)
        return values

    def codes(self, feature: int) -> str:
        """A level's code plus one, and 0 for a missing value or an unseen level."""
        graph, column = self.graph, self.column(feature)
        n_levels = float(len(self.schema[feature].levels or ()))
        known = graph("And", graph("Greater", column, -1.0), graph("Less", column, n_levels))
        # Whatever NaN casts to, it is multiplied by zero.
        return graph(
            "Mul", graph("Cast", graph("Add", column, 1.0), to=INT32), graph("Cast", known, to=INT32)
        )

    def compare(self, line: Bounds, below: bool, bound: float) -> str:
        # Negation is exact, so -x + w*y < t is x + (-w)*y > -t.
        graph, sign = self.graph, float(line.weights[0])
        total, *second = map(self._number, line.features, line.stand_ins)
        for values, weight in zip(second, line.weights[1:], strict=True):
            term = values if abs(weight) == 1 else graph("Mul", values, abs(float(weight)))
            total = graph("Add" if sign * weight > 0 else "Sub", total, term)
        operators = ("Less", "GreaterOrEqual") if sign > 0 else ("Greater", "LessOrEqual")
        return graph(operators[not below], total, sign * bound)

    def _number(self, feature: int, stand_in: float | None) -> str:
        if stand_in is None or self.is_whole:
            return self.column(feature)
        return stood_in(self.graph, self.column(feature), float(stand_in))

    def is_in(self, feature: int, codes: Collection[int]) -> str:
        flags = [code in codes for code in range(-1, len(self.schema[feature].levels or ()))]
        return self.graph.look_up(flags, self.codes(feature)) if codes else self.filled(False)

    def is_present(self, feature: int) -> str:
        return self.graph("Equal", self.column(feature), self.column(feature))

    def negated(self, written: str) -> str:
        return self.graph("Not", written)

    def joined(self, conditions: Sequence[str], every: bool) -> str:
        return self.graph.reduce("And" if every else "Or", conditions)


def stood_in(graph: Graph, values: str, stand_ins: str | float) -> str:
    return graph("Where", graph("Equal", values, values), values, stand_ins)


def blockwise(
    graph: Graph, schema: Schema, inputs: Inputs, n_rows: str, work: Callable[[Block], list[str]]
) -> list[str]:
    """The `[N]` values of the 64-bit integers that `work` gives for each block."""
    # Blocks must be equally long, so the last one reaches back over rows of the one before.
    n_blocks = graph("Max", graph("Div", graph("Add", n_rows, [BLOCK_ROWS - 1]), [BLOCK_ROWS]), [1])
    size = graph("Div", graph("Add", n_rows, graph("Sub", n_blocks, [1])), n_blocks)
    last_start, end = graph("Sub", n_rows, size), graph("Mul", n_blocks, size)

    body = graph.inner()
    number, go_on = body.name("block"), body.name("go_on")
    results = work(Block(body, schema, inputs, size, body("Min", body("Mul", number, size), last_start)))
    # One value may serve as several results, but each needs a name of its own.
    named = [body("Identity", value, output=body.name("result")) for value in (go_on, *results)]
    loop = body.finish(
        "block",
        [declare(number, INT64, []), declare(go_on, BOOL, [])],
        [declare(named[0], BOOL, []), *(declare(name, INT64, [1, None]) for name in named[1:])],
    )
    stacks = [graph.name("blocks") for _ in results]
    graph.add("Loop", [graph("Squeeze", n_blocks), True], stacks, body=loop)
    return [
        graph(
            "Concat",
            graph("Slice", flat, [0], last_start),
            graph("Slice", flat, graph("Sub", end, size), end),
            axis=0,
        )
        for flat in (graph("Reshape", stack, [-1]) for stack in stacks)
    ]
