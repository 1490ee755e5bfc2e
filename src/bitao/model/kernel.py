"""The batch walk, compiled by numba.

It is serial and releases the GIL: a thread pool here would hang any process that later forks.
Numba fuses no multiply and add unless asked to, so the sums are the reference's to the bit.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import chain, repeat
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from bitao.model.schema import Schema
from bitao.model.stand_ins import as_numbers
from bitao.model.steps import steps, walk_depth
from bitao.model.tree import Tree

# A block of rows stays in the second-level cache from the root to the leaves, beside the next block.
_BLOCK_BYTES = 2**18
# Not a power of two, or the columns of a buffer would compete for the same sets of the cache.
_MOST_BLOCK_ROWS = 4104

NODE = np.dtype(
    [
        ("w1", np.float64),
        ("w2", np.float64),
        ("threshold", np.float64),
        ("stand_in1", np.float64),
        ("stand_in2", np.float64),
        ("feature1", np.uint64),
        ("feature2", np.uint64),
        # A set of levels is a run of `members`; other splits have no levels.
        ("levels_at", np.uint64),
        ("n_levels", np.int64),
        # The children for rows that pass and that fail the split. A value that stays missing fails.
        ("passed", np.int64),
        ("failed", np.int64),
        ("leaf", np.int64),
    ]
)


def _laid_out(tree: Tree, schema: Schema) -> tuple[NDArray[Any], NDArray[np.bool_], int, NDArray[np.int64]]:
    """A tree as the kernel takes it: its nodes, its sets of levels, its depth and its features."""
    records = []
    members: list[bool] = []
    table = steps(tree, schema)
    for step, leaf in zip(table, chain(tree.leaf_number, repeat(-1)), strict=False):
        n_levels, taken = max(step.levels, default=-1) + 1, set(step.levels)
        line = (step.w1, step.w2, step.threshold, *as_numbers(step.stand_ins), step.feature1, step.feature2)
        records.append((*line, len(members), n_levels, step.taken, step.otherwise, leaf))
        members += [code in taken for code in range(n_levels)]
    used = np.array(tree.used_features, np.int64)
    return np.array(records, NODE), np.array(members, np.bool_), walk_depth(table), used


class CompiledTrees:
    """Trees laid out for the kernel."""

    def __init__(self, trees: Sequence[Tree], schema: Schema) -> None:
        self._trees, self._width = [_laid_out(tree, schema) for tree in trees], len(schema)

    def apply_matrix(self, rows: NDArray[np.floating]) -> NDArray[np.int32] | None:
        """The `[rows, trees]` leaves of a C-ordered matrix, or None if a used column holds infinity."""
        leaves = np.empty((len(self._trees), len(rows)), np.int32)
        block = min(max(_BLOCK_BYTES // (rows.itemsize * self._width), 128), _MOST_BLOCK_ROWS)
        return leaves.T if self._run(rows.reshape(-1), self._width, 1, block, leaves) else None

    def apply_columns(self, columns: Mapping[int, NDArray[Any]], n_rows: int) -> NDArray[np.int32] | None:
        """The same for the used features' encoded columns, which pass through one small buffer."""
        leaves = np.empty((len(self._trees), n_rows), np.int32)
        block = _MOST_BLOCK_ROWS
        buffer = np.empty((self._width, block))
        for start in range(0, n_rows, block):
            chunk = leaves[:, start : start + block]
            for index, column in columns.items():
                buffer[index, : chunk.shape[1]] = column[start : start + block]
            if not self._run(buffer.reshape(-1), 1, block, block, chunk):
                return None
        return leaves.T

    def _run(
        self,
        cells: NDArray[np.floating],
        row_step: int,
        column_step: int,
        block: int,
        leaves: NDArray[np.int32],
    ) -> bool:
        walk = _compiled(cells.dtype)
        return all(
            walk(nodes, members, depth, cells, row_step, column_step, block, used, reached)
            for (nodes, members, depth, used), reached in zip(self._trees, leaves, strict=True)
        )


@cache
def _compiled(cell: np.dtype[Any]) -> Callable[..., bool]:
    # One signature whether or not an array is writable, so that no array causes another compilation.
    cells = numba.types.Array(numba.from_dtype(cell), 1, "C", readonly=True, aligned=False)
    tree = (numba.from_dtype(NODE)[::1], numba.boolean[::1], numba.int64)
    layout = (numba.uint64, numba.uint64, numba.int64)
    signature = numba.boolean(*tree, cells, *layout, numba.int64[::1], numba.int32[::1])
    try:
        return numba.njit(signature, nogil=True, cache=True)(_walk)
    except RuntimeError:  # No folder for the cache is writable.
        return numba.njit(signature, nogil=True)(_walk)


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    """Ask for an address to be brought into the cache. It is a hint, so any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, integer = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, integer, integer, integer])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        read, second_level, data = integer(0), integer(2), integer(1)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), read, second_level, data])

    return numba.void(numba.uintp), generate


@numba.njit
def _any_infinite(cells: Any) -> bool:
    found = False
    for index in range(len(cells)):
        found |= abs(cells[index]) == np.inf
    return found


@numba.njit
def _all_finite(cells: Any) -> bool:
    finite = True
    for index in range(len(cells)):
        finite &= abs(cells[index]) < np.inf
    return finite


@numba.njit
def _scan(cells: Any, n_rows: int, row_step: Any, column_step: Any, columns: Any) -> tuple[bool, bool]:
    """Whether a value in one of the columns may be missing, and whether one is infinite."""
    # A run of cells is scanned with vector instructions, so whole rows are quicker than parts of them.
    if row_step > 1 and _all_finite(cells[: n_rows * row_step]):
        return False, False
    if row_step > 1 and not _any_infinite(cells[: n_rows * row_step]):
        return True, False
    may_miss = row_step > 1
    for column in columns:
        run = cells[column * column_step :][: (n_rows - 1) * row_step + 1]
        if row_step > 1 or not _all_finite(run):
            may_miss = True
            if _any_infinite(run) if row_step == 1 else _any_infinite(run[::row_step]):
                return True, True
    return may_miss, False


def _walk(
    nodes: Any,
    members: Any,
    depth: int,
    cells: Any,
    row_step: Any,
    column_step: Any,
    block_rows: int,
    used: Any,
    leaves: Any,
) -> bool:
    """Fill `leaves` by splitting each block's rows at every node, as a trainer would.

    Cell (r, c) is `cells[r*row_step + c*column_step]`. Infinity in a `used` column ends the work with
    False. A node's split stays in registers, and no branch depends on a number.
    Indices are unsigned, which spares numba's check for negative ones.
    """
    index, width = np.uint64, np.int64(row_step)
    # Each node reads its rows from one half of `order` and writes them, split, to the other.
    order = np.empty(2 * block_rows, np.uint32)
    pending = np.empty((depth + 2, 3), np.int64)
    # The next block arrives from memory during this one's first four levels.
    prefetch_step = index(width * cells.itemsize // 4)
    for start in range(0, len(leaves), block_rows):
        reached = leaves[start : start + block_rows]
        block = cells[start * width :]
        may_miss, is_infinite = _scan(block, len(reached), width, np.int64(column_step), used)
        if is_infinite:
            return False
        ahead = index(block.ctypes.data) + index(block_rows * width * cells.itemsize)
        for slot in range(len(reached)):
            order[slot] = slot
        pending[0, 0], pending[0, 1], pending[0, 2] = 0, 0, len(reached)
        n_pending = 1
        while n_pending:
            n_pending -= 1
            node, low, high = nodes[pending[n_pending, 0]], pending[n_pending, 1], pending[n_pending, 2]
            leaf, n_levels, levels_at = node.leaf, node.n_levels, node.levels_at
            if leaf >= 0:
                for slot in range(low, high):
                    reached[order[index(slot)]] = leaf
                continue
            w1, w2, threshold = node.w1, node.w2, node.threshold
            stand_in1, stand_in2 = node.stand_in1, node.stand_in2
            stands_in = may_miss and not (np.isnan(stand_in1) and np.isnan(stand_in2))
            column1, column2 = node.feature1 * column_step, node.feature2 * column_step
            # Each row is written to both ends of the free space, and the end that it belongs to moves on.
            shift = block_rows if low < block_rows else -block_rows
            front, back = low + shift, high + shift - 1
            if n_levels:
                for slot in range(low, high):
                    row = order[index(slot)]
                    code = block[row * row_step + column1]
                    passes = np.int64(0 <= code < n_levels and members[levels_at + index(code)])
                    order[index(front)] = order[index(back)] = row
                    front, back = front + passes, back + passes - 1
            elif stands_in:
                for slot in range(low, high):
                    row = order[index(slot)]
                    x, y = block[row * row_step + column1], block[row * row_step + column2]
                    first_term = w1 * (np.float64(x) if x == x else stand_in1)
                    passes = np.int64(first_term + w2 * (np.float64(y) if y == y else stand_in2) < threshold)
                    order[index(front)] = order[index(back)] = row
                    front, back = front + passes, back + passes - 1
            else:
                for slot in range(low, high):
                    _prefetch(ahead)  # type: ignore[call-arg]
                    ahead += prefetch_step
                    row = order[index(slot)]
                    x, y = block[row * row_step + column1], block[row * row_step + column2]
                    passes = np.int64(w1 * np.float64(x) + w2 * np.float64(y) < threshold)
                    order[index(front)] = order[index(back)] = row
                    front, back = front + passes, back + passes - 1
            for child, first, stop in ((node.failed, front, high + shift), (node.passed, low + shift, front)):
                pending[n_pending, 0], pending[n_pending, 1], pending[n_pending, 2] = child, first, stop
                n_pending += first < stop
    return True
