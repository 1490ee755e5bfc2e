"""The rows that try integer C: `verify`'s own in whole units, and more that only integers can fail."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bitao.compiler.c.units import Units
from bitao.compiler.verification.probes import Probes, as_python_reads
from bitao.model.ensemble import Ensemble
from bitao.model.splits import Line, lines_of
from bitao.model.tree import Tree

# Changes to one of the sample's rows: its number, and new inputs by feature.
Variant = tuple[int, dict[int, float]]

_ROWS_AT_A_LINE = 3


def whole_rows(model: Ensemble, units: Units, sample: Probes) -> tuple[Probes, NDArray[np.float64]]:
    """The rows, with the sample's first, and the same as inputs: whole numbers, or NaN for missing."""
    inputs = sample.coded(model)
    for feature, limit in units.limits.items():
        with np.errstate(over="ignore"):
            inputs[:, feature] = (
                np.rint(inputs[:, feature] * float(units.scales[feature])).clip(-limit, limit) + 0.0
            )
    encoded = _read(model, units, sample.given, inputs).encoded
    variants = [variant for tree in model.trees for variant in _variants(tree, units, encoded, inputs)]
    variants = [
        (row, changes)
        for row, changes in variants
        if not any(abs(k) > units.limits[f] for f, k in changes.items())
    ]
    rows = np.array([*range(len(sample)), *(row for row, _ in variants)], np.intp)
    inputs = inputs[rows]
    for at, (_, changes) in enumerate(variants, len(sample)):
        inputs[at, list(changes)] = list(changes.values())
    return _read(model, units, {name: column[rows] for name, column in sample.given.items()}, inputs), inputs


def _read(model: Ensemble, units: Units, given: dict[str, NDArray], inputs: NDArray[np.float64]) -> Probes:
    given = dict(given)
    for feature in units.scales.keys() & model.used_indices:
        distinct, places = np.unique(inputs[:, feature], return_inverse=True)
        values = [k if k != k else units.value(feature, int(k)) for k in distinct.tolist()]
        given[model.schema.names[feature]] = np.array(values, np.float64)[places]
    return as_python_reads(model, given, len(inputs))


def _variants(
    tree: Tree, units: Units, encoded: NDArray[np.float64], inputs: NDArray[np.float64]
) -> Iterator[Variant]:
    reaching = {0: np.arange(len(encoded))}
    for index in tree.decision_nodes.tolist():
        node, rows = tree.nodes[index], reaching.pop(index)
        left = node.goes_left(encoded, rows)
        reaching |= {int(tree.left[index]): rows[left], int(tree.right[index]): rows[~left]}
        complete = rows[~np.isnan(encoded[rows][:, node.features]).any(axis=1)]
        for line in lines_of(node):
            # A pair's other lines decide when a stand-in takes the place of one value.
            absent = dict.fromkeys(
                {*node.features} - {*line.features} if isinstance(node, Line) else (), np.nan
            )
            # The nearest rows need the least change, so they are the likeliest to reach the node still.
            totals = line.project(encoded[complete, line.feature1], encoded[complete, line.feature2])
            nearest = complete[np.argsort(np.abs(totals - line.threshold), kind="stable")][
                : 16 * _ROWS_AT_A_LINE : 16
            ]
            for row in nearest.tolist():
                yield from ((row, changes | absent) for changes in _beside(line, units, inputs[row]))
            for row in nearest[:1].tolist():
                yield from ((row, changes | absent) for changes in _far_out(line, units, inputs[row]))


def _beside(line: Line, units: Units, row: NDArray[np.float64]) -> Iterator[dict[int, float]]:
    """The inputs near a row whose sums are the last below the threshold, and the first that is not."""
    a, b, c = units.whole_line(line.features, line.weights, line.threshold)
    for total in (c - 1, c):
        if not b:
            yield {line.feature1: total * a}
            continue
        near, period = int(row[line.feature2]), abs(a)
        y = near + (total * pow(b, -1, period) - near + period // 2) % period - period // 2
        yield {line.feature1: (total - b * y) // a, line.feature2: y}
        yield {line.feature1: (c - b * near) // a + (total - c) * (1 if a > 0 else -1), line.feature2: near}


def _far_out(line: Line, units: Units, row: NDArray[np.float64]) -> Iterator[dict[int, float]]:
    """Inputs at the ends of their ranges, whose products would overflow 32 bits; and the line out there."""
    for sign in (1, -1):
        for feature in line.features:
            yield {feature: sign * units.limits[feature]}
        if len(line.features) == 2:
            a, b, _ = units.whole_line(line.features, line.weights, line.threshold)
            far = row.copy()
            far[line.feature2] = sign * (
                min(units.limits[line.feature2], units.limits[line.feature1] * abs(a) // abs(b)) // 2
            )
            yield from _beside(line, units, far)
