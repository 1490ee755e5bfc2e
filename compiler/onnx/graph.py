"""Writing an ONNX graph as plain function calls."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper


class Graph:
    """Collects nodes and constants. Values are known by name; anything else becomes a constant."""

    def __init__(self, prefix: str, outer: "Graph | None" = None) -> None:
        self._prefix = prefix
        self._numbers: Iterator[int] = outer._numbers if outer else count()
        # A loop's body reads the constants of the main graph, so that each is stored once.
        self._constants: dict[object, TensorProto] = outer._constants if outer else {}
        self._is_main = outer is None
        self._nodes: list[NodeProto] = []
        self._made: dict[str, str] = {}

    def inner(self) -> "Graph":
        return Graph(self._prefix, self)

    def branch(self) -> "Graph":
        """A branch of an If, which need not compute again what this graph has."""
        branch = self.inner()
        branch._made = dict(self._made)
        return branch

    def name(self, hint: str) -> str:
        return f"{self._prefix}{hint}_{next(self._numbers)}"

    def constant(self, values: Any) -> str:
        array = np.asarray(values)
        key = array.dtype, array.shape, tuple(array.flat) if array.dtype == object else array.tobytes()
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, self.name("constant"))
        return self._constants[key].name

    def __call__(self, operator: str, *inputs: Any, output: str | None = None, **attributes: Any) -> str:
        """An operator's one result. What was asked for before is not computed again."""
        key = repr((operator, self._names(inputs), output, attributes))
        if key not in self._made:
            self._made[key] = output or self.name(operator)
            self.add(operator, inputs, [self._made[key]], **attributes)
        return self._made[key]

    def add(self, operator: str, inputs: Sequence[Any], outputs: Sequence[str], **attributes: Any) -> None:
        self._nodes.append(helper.make_node(operator, self._names(inputs), outputs, **attributes))

    def _names(self, inputs: Sequence[Any]) -> list[str]:
        return [value if isinstance(value, str) else self.constant(value) for value in inputs]

    def reduce(self, operator: str, values: Sequence[str]) -> str:
        return reduce(lambda first, second: self(operator, first, second), values)

    def look_up(self, table: Any, indices: str) -> str:
        """`table[indices]` for `[1, N]` indices: many times faster in onnxruntime than Gather."""
        return self("GatherElements", np.asarray(table)[None], indices, axis=1)

    def finish(
        self, name: str, inputs: Sequence[ValueInfoProto], outputs: Sequence[ValueInfoProto]
    ) -> GraphProto:
        constants = list(self._constants.values()) if self._is_main else []
        return helper.make_graph(self._nodes, name, inputs, outputs, constants)
