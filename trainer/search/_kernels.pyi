from typing import Any

import numpy as np
from numpy.typing import NDArray

_Nodes = NDArray[np.void]
_Indices = NDArray[np.int32]
_Offsets = NDArray[np.int64]
_Reals = NDArray[np.float64]

class Scratch:
    def __init__(self, n_threads: int) -> None: ...

class Kernels:
    scratch: Scratch
    def __init__(self, X: _Reals, y: _Reals, weight: _Reals, count: _Indices, **settings: Any) -> None: ...
    def reach(self, nodes: _Nodes, rows: _Indices) -> _Indices: ...
    def node_sums(self, nodes: _Nodes, rows: _Indices, leaf: _Indices) -> _Reals: ...
    def medians(self, nodes: _Nodes, rows_by_y: _Indices, node_weight: _Reals) -> tuple[_Reals, _Reals]: ...
    @staticmethod
    def group(rows: _Indices, leaf: _Indices, n_nodes: int) -> tuple[_Indices, _Indices, _Offsets]: ...
    def split_leaves(
        self,
        rows: _Indices,
        spare: _Indices,
        start: _Offsets,
        end: _Offsets,
        least_loss: float,
        splits: _Nodes,
        pair_penalty: float = 0,
    ) -> tuple[_Reals, _Offsets]: ...
    def optimise_level(self, level: _Offsets, nodes: _Nodes, past: _Indices, shared: object) -> None: ...

class Booster:
    def __init__(self, bins: NDArray[np.uint8], *settings: Any) -> None: ...
    def add_tree(
        self, gradient: _Reals, curvature: _Reals, columns: _Offsets, rate: float, score: _Reals
    ) -> None: ...

class ExtraTree:
    def __init__(
        self,
        columns: NDArray[np.float32],
        labels: _Indices,
        weight: _Reals,
        n_tried: int,
        seed: int,
        stop: NDArray[np.uint8],
    ) -> None: ...
    def predict(self) -> _Indices: ...

def add_stand_ins(nodes: _Nodes, rows: _Indices, start: _Offsets, end: _Offsets, **table: Any) -> None: ...
def preorder(nodes: _Nodes, stops: NDArray[np.uint8]) -> _Indices: ...
def smooth(
    left: _Indices, right: _Indices, sums: _Reals, weight: _Reals, smoothing: float, squares: _Reals | None
) -> _Reals: ...
def shrink_classes(
    left: _Indices, right: _Indices, sums: _Reals, weight: _Reals, strength: float
) -> _Reals: ...
def smooth_rates(
    left: _Indices, right: _Indices, sums: _Reals, weight: _Reals, smoothing: float, squares: _Reals
) -> _Reals: ...
def best_subtree(
    nodes: _Nodes,
    own_loss: _Reals,
    lambda_: float,
    bivariate_cost: float,
    line_penalty: float,
    max_leaves: int,
) -> NDArray[np.uint8]: ...
