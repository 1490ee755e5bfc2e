"""The kernels' record of a node, and its translation to and from the model's."""

import math

import numpy as np
from numpy.typing import NDArray

from bitao.model.schema import Feature, Schema
from bitao.model.splits import Case, Cases, IsMissing, Kind, Leaf, LevelSet, Line, Node
from bitao.model.stand_ins import StandIns, as_numbers
from bitao.model.tree import Tree

LEVEL_SLOTS, CASE_SLOTS, MOST_CASES = 256, 64, 3
# The kernels part cases by what they ask of the second feature: a threshold, or a set.
CUT_CASES, SET_CASES = Kind.CASES, Kind.CASES + 1

# Mirrors `Node` in kernels/types.pxi, which explains the fields.
NODE = np.dtype(
    [
        *((name, np.float64) for name in ("w2", "threshold")),
        *((name, np.int32) for name in ("feature1", "feature2", "left", "right", "kind", "missing_left")),
        ("has_stand_in", np.int32, (2,)),
        ("stand_in", np.float64, (2,)),
        ("levels", np.uint64, (LEVEL_SLOTS // 64,)),
        ("cases", np.uint64, (MOST_CASES - 1,)),
        ("cuts", np.float64, (MOST_CASES,)),
        ("solved_totals", np.float32, (2,)),
        ("solved_for", np.uint64),
        *((name, np.float64) for name in ("simpler_costs", "critical")),
    ]
)
Nodes = NDArray[np.void]

LEAF = np.zeros(1, NODE)
for _link in ("feature1", "feature2", "left", "right"):
    LEAF[_link] = -1


def _codes(slots: NDArray[np.uint64], feature: Feature) -> tuple[int, ...]:
    """The codes of the levels in a bit set. All from its last slot on share that one."""
    bits = np.unpackbits(slots.astype("<u8").view(np.uint8), bitorder="little")
    return tuple(
        np.flatnonzero(bits[np.minimum(np.arange(len(feature.levels or ())), len(bits) - 1)]).tolist()
    )


def _bit_set(codes: tuple[int, ...], n_slots: int) -> NDArray[np.uint64]:
    return np.packbits(np.isin(np.arange(n_slots), codes), bitorder="little").view("<u8")


def feature_types(schema: Schema) -> NDArray[np.int8]:
    """As the kernels number them: numeric, categorical and ordinal."""
    return np.array([0 if f.is_numeric else 2 if f.ordered else 1 for f in schema], np.int8)


def with_cases_merged(nodes: Nodes) -> Nodes:
    """Of three cases, two that found the same threshold become one."""
    nodes = nodes.copy()
    for index in np.flatnonzero((nodes["kind"] == CUT_CASES) & (nodes["cases"][:, 1] > 0)):
        cuts, (ones, twos) = nodes["cuts"][index], nodes["cases"][index]
        if cuts[1] == cuts[0]:
            nodes["cases"][index], cuts[1] = (twos, 0), cuts[2]
        elif cuts[2] in cuts[:2]:
            nodes["cases"][index] = (ones | twos if cuts[2] == cuts[1] else ones, 0)
    return nodes


def stand_ins_in(nodes: Nodes) -> list[StandIns]:
    pairs = np.where(nodes["has_stand_in"], nodes["stand_in"].astype(object), np.array(None)).tolist()
    return [(first, second) for first, second in pairs]


def to_tree(nodes: Nodes, schema: Schema) -> Tree:
    splits: list[Node] = []
    fields = (
        nodes[name].tolist() for name in ("kind", "feature1", "feature2", "w2", "threshold", "missing_left")
    )
    stand_ins = stand_ins_in(nodes)
    for index, (kind, first, second, w2, threshold, missing_left) in enumerate(zip(*fields, strict=True)):
        if kind == Kind.LEAF:
            splits.append(Leaf())
        elif kind == Kind.LINE:
            splits.append(Line(first, second, 1.0, w2, threshold, bool(missing_left), stand_ins[index]))
        elif kind == Kind.LEVELS:
            splits.append(LevelSet(first, _codes(nodes["levels"][index], schema[first]), bool(missing_left)))
        else:
            splits.append(
                IsMissing(first)
                if kind == Kind.MISSING
                else _to_cases(nodes[index], schema, stand_ins[index])
            )
    return Tree(splits)


def _to_cases(record: np.void, schema: Schema, stand_ins: StandIns) -> Cases:
    first, second = int(record["feature1"]), int(record["feature2"])
    splits: list[Line | LevelSet] = []
    for case, cut in enumerate(record["cuts"].tolist()):
        if record["kind"] == SET_CASES:
            splits.append(LevelSet(second, _codes(record["levels"][case : case + 1], schema[second])))
        elif levels := schema[second].levels:
            splits.append(LevelSet(second, tuple(code for code in range(len(levels)) if code < cut)))
        else:
            splits.append(Line(second, threshold=cut))
    ones, twos = record["cases"].tolist()
    members: dict[Line | LevelSet, list[int]] = {}
    by_slot = [splits[(ones >> slot & 1) + 2 * (twos >> slot & 1)] for slot in range(CASE_SLOTS)]
    if schema[first].is_numeric:
        low = Line(first, threshold=float(record["threshold"]))
        return Cases((Case(low, by_slot[0]), Case(None, by_slot[1])), bool(record["missing_left"]), stand_ins)
    for code in range(len(schema[first].levels or ())):
        members.setdefault(by_slot[min(code, CASE_SLOTS - 1)], []).append(code)
    # The last case prints as "else", which saves naming the most levels.
    *named, rest = (
        members if schema[first].ordered else sorted(members, key=lambda split: len(members[split]))
    )
    cases = (Case(LevelSet(first, tuple(members[split])), split) for split in named)
    return Cases((*cases, Case(None, rest)), bool(record["missing_left"]), stand_ins)


def from_tree(tree: Tree) -> Nodes:
    """The result may be out of preorder, because a negated line has its children swapped.

    Cases that a record cannot hold make a leaf: more than three, or thresholds that face both ways.
    """
    nodes = np.zeros(tree.n_nodes, NODE)
    for name in ("w2", "threshold", "feature1", "feature2", "kind", "missing_left"):
        nodes[name] = [getattr(node, name) for node in tree.nodes]
    nodes["left"], nodes["right"] = tree.left, tree.right
    stand_ins = np.array([as_numbers(node.stand_ins) for node in tree.nodes])
    nodes["has_stand_in"], nodes["stand_in"] = ~np.isnan(stand_ins), np.nan_to_num(stand_ins)
    for index, (split, record) in enumerate(zip(tree.nodes, nodes, strict=True)):
        is_negated = split.w1 < 0
        if isinstance(split, LevelSet):
            record["levels"] = _bit_set(split.levels, LEVEL_SLOTS)
        elif isinstance(split, Line) and is_negated:
            record["w2"], record["threshold"] = -split.w2, _upright(split)
        elif isinstance(split, Cases):
            ways = {case.split.w1 for case in split.cases if math.isfinite(case.split.threshold)}
            if len(ways) > 1 or len(split.cases) > MOST_CASES:
                nodes[index] = LEAF[0]
                continue
            is_negated = ways == {-1}
            _from_cases(split, record, is_negated)
        if is_negated:
            record["left"], record["right"] = record["right"], record["left"]
            record["missing_left"] = not split.missing_left
    return nodes


def _upright(line: Line) -> float:
    """The threshold at which a negated line's own features are cut."""
    return math.nextafter(-line.threshold, math.inf) if math.isfinite(line.threshold) else -line.threshold


def _from_cases(node: Cases, record: np.void, is_negated: bool) -> None:
    record["threshold"] = math.nan
    for case, (when, split) in enumerate(node.cases[-1:] + node.cases[:-1]):
        if isinstance(when, Line):
            record["threshold"] = when.threshold if when.w1 > 0 else _upright(when)
            record["cases"][0] = 1 if when.w1 > 0 else 2
        elif when:
            record["cases"][case - 1] = _bit_set(when.levels, CASE_SLOTS)[0]
        if isinstance(split, LevelSet):
            record["kind"], record["levels"][case] = SET_CASES, _bit_set(split.levels, CASE_SLOTS)[0]
        else:
            record["cuts"][case] = _upright(split) if is_negated else split.threshold
