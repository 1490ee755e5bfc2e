"""From a block of rows to their leaves, in standard ONNX operators.

The splits nearest the root are put to whole columns, eight at a time, and a table turns their eight bits into
the next state. That is all of a small tree. Rows walk the rest of a large one, a level at a time:

    total = w1[state]*x[f1[state]] + w2[state]*x[f2[state]]
    state = next[state + (total < threshold[state])]
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto
from onnx.helper import make_tensor_value_info as declare

from bitao.compiler.lowering import Walk, condition_of
from bitao.compiler.onnx.blocks import BOOL, INT32, INT64, Block, stood_in
from bitao.compiler.onnx.graph import Graph
from bitao.model.splits import WalkStep
from bitao.model.stand_ins import as_numbers

_BITS = 8
# In onnxruntime, a level of the walk and the gathering of a column cost about this many splits on columns.
_LEVEL_COST, _COLUMN_COST = 6.5, 0.6
# A deeper walk loops over a few levels at a time, and stops once every row is at a leaf.
_MOST_UNROLLED = 32
_LEVELS_IN_A_ROUND = 8
# In place of a feature: a column of zeros.
_ZEROS = -1


def direct_splits(walk: Walk) -> int:
    """How many of the first splits are best put to whole columns."""
    n_columns = len({feature for step in walk.steps for feature in (step.feature1, step.feature2)})
    costs = [k + _LEVEL_COST * walk.heights[k] + _COLUMN_COST * n_columns for k in range(1, walk.n_splits)]
    return min(1 + int(np.argmin([*costs, walk.n_splits])), walk.n_splits)


def leaf_value(block: Block, walk: Walk, values: Sequence[int]) -> str:
    """The value of each row's leaf, as 64-bit integers."""
    if not (n_direct := direct_splits(walk)):
        return block.filled(values[0])
    by_state = np.array([0] * walk.n_splits + list(values), np.int64)
    if n_direct == walk.n_splits:
        return _by_bits(block, walk, n_direct, by_state)
    walker = _Walker(block, walk)
    state = walker.to_leaves(_by_bits(block, walk, n_direct, walker.starts), walk.heights[n_direct])
    return block.graph.look_up(walker.by_state(by_state), state)


def _by_bits(block: Block, walk: Walk, n_splits: int, result: NDArray[Any]) -> str:
    """`result[state]`, for the state in which each row is after the first splits."""
    graph, states, place = block.graph, np.array([0]), ""
    for first in range(0, n_splits, _BITS):
        steps = walk.steps[first : min(first + _BITS, n_splits)]
        met = graph("Concat", *(block.holds(condition_of(step)) for step in steps), axis=0)
        powers = (2 ** np.arange(len(steps))[None]).astype(np.uint8)
        bits = graph("MatMulInteger", powers, graph("Cast", met, to=TensorProto.UINT8))
        # For each state that a row can be in, and each pattern of bits, where it is after these steps.
        onward, patterns = np.meshgrid(states, np.arange(2 ** len(steps)), indexing="ij")
        for bit, step in enumerate(steps):
            onward = np.where(
                onward == first + bit, np.where(patterns >> bit & 1, step.taken, step.otherwise), onward
            )
        states, numbers = np.unique(onward.ravel(), return_inverse=True)
        next_bits = min(n_splits - first - len(steps), _BITS)
        table = (numbers << next_bits).astype(np.int32) if next_bits else result[onward.ravel()]
        place = graph.look_up(table, graph("Add", place, bits) if place else bits)
    return place


class _Term(NamedTuple):
    weight: float
    feature: int
    stand_in: float


def _terms(step: WalkStep) -> tuple[_Term, _Term]:
    """A lone term comes second, after a zero. Then most trees have no first weight but 1 to multiply by."""
    stand_in1, stand_in2 = as_numbers(step.stand_ins)
    first = _Term(float(step.w1), step.feature1, stand_in1)
    if step.feature1 == step.feature2:
        return _Term(1.0, _ZEROS, stand_in1), first
    return first, _Term(float(step.w2), step.feature2, stand_in2)


class _Walker:
    """A state is twice its step's number, so that adding a line's result gives the place of the next."""

    def __init__(self, block: Block, walk: Walk) -> None:
        graph, steps = block.graph, walk.steps
        self._graph, self._walk = graph, walk
        self.starts = 2 * np.arange(len(steps), dtype=np.int32)
        ways = [walk.ways(step) for step in steps]
        self._next = self.starts[[state for way in ways for state in way]]
        terms = list(zip(*map(_terms, steps), strict=True))
        features = sorted({term.feature for own in terms for term in own})
        columns = (block.filled(0.0) if feature == _ZEROS else block.column(feature) for feature in features)
        self._values = graph("Concat", *columns, axis=0)
        self._rows = [
            self.by_state(np.searchsorted(features, [term.feature for term in own])).astype(np.int32)
            for own in terms
        ]
        self._weights = [self.by_state(term.weight for term in own) for own in terms]
        self._stand_ins = []
        if walk.has_stand_ins and not block.is_whole:
            self._stand_ins = [self.by_state(term.stand_in for term in own) for own in terms]
        self._threshold = self.by_state(float(step.threshold) for step in steps)
        # A set has a way for each code. Steps without one read a row of zeros.
        self._codes = ""
        if coded := sorted({step.feature1 for step in steps if step.levels}):
            self._codes = graph("Concat", block.filled(np.int32(0)), *map(block.codes, coded), axis=0)
            code_rows = (coded.index(step.feature1) + 1 if step.levels else 0 for step in steps)
            self._code_rows = self.by_state(code_rows).astype(np.int32)
            self._first_way = self.by_state(accumulate(map(len, ways[:-1]), initial=0)).astype(np.int32)

    @staticmethod
    def by_state(values: Iterable[Any]) -> NDArray[Any]:
        return np.repeat(list(values), 2)

    def _descend(self, graph: Graph, state: str, levels: int) -> str:
        def own(matrix: str, rows: NDArray[np.int32]) -> str:
            return graph("GatherElements", matrix, graph.look_up(rows, state), axis=0)

        for _ in range(levels):
            values = [own(self._values, rows) for rows in self._rows]
            for at, stand_ins in enumerate(self._stand_ins):
                values[at] = stood_in(graph, values[at], graph.look_up(stand_ins, state))
            for at, weights in enumerate(self._weights):
                if (weights != 1).any():
                    values[at] = graph("Mul", graph.look_up(weights, state), values[at])
            total = graph("Add", *values)
            way = graph("Cast", graph("Less", total, graph.look_up(self._threshold, state)), to=INT32)
            if self._codes:
                way = graph("Add", way, own(self._codes, self._code_rows))
                state = graph.look_up(self._first_way, state)
            state = graph.look_up(self._next, graph("Add", state, way))
        return state

    def to_leaves(self, state: str, levels: int) -> str:
        if levels <= _MOST_UNROLLED:
            return self._descend(self._graph, state, levels)
        body = self._graph.inner()
        number, go_on, before = body.name("round"), body.name("go_on"), body.name("state")
        after = self._descend(body, before, _LEVELS_IN_A_ROUND)
        walking = body("Cast", body("Less", after, self.starts[self._walk.n_splits]), to=INT32)
        loop = body.finish(
            "levels",
            [declare(number, INT64, []), declare(go_on, BOOL, []), declare(before, INT32, [1, None])],
            [
                declare(body("Cast", body("ReduceSum", walking, keepdims=0), to=BOOL), BOOL, []),
                declare(after, INT32, [1, None]),
            ],
        )
        return self._graph("Loop", levels, True, state, body=loop)
