"""A tree in a model file. A new kind of split needs a record here, and its line in `_SPLIT_RECORDS`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

from msgspec import UNSET, Meta, UnsetType

from bitao.model.records.base import ModelPart, PartError, each, inside, require, require_length
from bitao.model.schema import Schema
from bitao.model.splits import Case, Cases, IsMissing, Leaf, LevelSet, Line, Node
from bitao.model.stand_ins import NO_STAND_INS, StandIns
from bitao.model.tree import Tree
from bitao.results.record import Count

Side = Literal["left", "right"]
# The threshold that sends every number to one side.
_THRESHOLDS: dict[Side, float] = {"left": math.inf, "right": -math.inf}


class LeafNode(ModelPart, frozen=True, tag_field="kind", tag="leaf"):
    """The end of a path."""

    leaf: Count

    def build(self, schema: Schema) -> Node:
        return Leaf()


class SplitNode(ModelPart, frozen=True, tag_field="kind", kw_only=True):
    """What every kind of split has. Its `features` and its own keys come before these."""

    # Left out where both features have stand-ins, since no row is then without a value.
    missing: Side | UnsetType = UNSET
    left: Count
    right: Count

    @property
    def missing_left(self) -> bool:
        return self.missing == "left"

    @classmethod
    def of(cls, split: Any, left: int, right: int) -> Self:
        missing: Side = "left" if split.missing_left else "right"
        own = {"features": split.features} | cls.own_keys(split)
        if split.stand_ins != NO_STAND_INS:
            own["stand_ins"] = tuple(None if one is None else float(one) for one in split.stand_ins)
        return cls(**own, missing=missing if None in split.stand_ins else UNSET, left=left, right=right)

    @staticmethod
    def own_keys(split: Any) -> dict[str, Any]:
        return {}


class LineNode(SplitNode, frozen=True, tag="line"):
    """Left when the weighted sum of one or two numbers is below the threshold."""

    since: ClassVar = {"stand_ins": 3}
    features: Annotated[tuple[Count, ...], Meta(min_length=1, max_length=2)]
    weights: Annotated[tuple[float, ...], Meta(min_length=1, max_length=2)]
    threshold: float
    stand_ins: StandIns | UnsetType = UNSET

    @staticmethod
    def own_keys(split: Line) -> dict[str, Any]:
        return {"weights": split.weights, "threshold": float(split.threshold)}

    def build(self, schema: Schema) -> Node:
        line = _line(schema, self.features, self.weights, self.threshold, self.missing_left)
        return replace(line, stand_ins=_stand_ins(schema, self.features, self.stand_ins))


class LevelsNode(SplitNode, frozen=True, tag="levels"):
    """Left when the level's code is listed."""

    features: tuple[Count]
    levels: tuple[Count, ...]

    @staticmethod
    def own_keys(split: LevelSet) -> dict[str, Any]:
        return {"levels": tuple(sorted(map(int, split.levels)))}

    def build(self, schema: Schema) -> Node:
        return _level_set(schema, self.features[0], self.levels, self.missing_left)


class MissingNode(SplitNode, frozen=True, tag="missing"):
    """Left when the value is missing."""

    features: tuple[Count]

    def build(self, schema: Schema) -> Node:
        require(self.missing_left, "send missing values left")
        return IsMissing(self.features[0])


class CaseSplit(ModelPart, frozen=True):
    """A split on one of the two features of a `cases` node."""

    forms = (("weights", "threshold"), ("levels",))
    weights: tuple[float] | UnsetType = UNSET
    threshold: float | UnsetType = UNSET
    levels: tuple[Count, ...] | UnsetType = UNSET

    @classmethod
    def of(cls, split: Line | LevelSet) -> Self:
        return cls(**_SPLIT_RECORDS[type(split)].own_keys(split))

    def build(self, schema: Schema, feature: int) -> Line | LevelSet:
        self.check_form()
        if self.levels is UNSET:
            return _line(schema, (feature,), **self.given())
        return _level_set(schema, feature, self.levels)


class CaseRecord(ModelPart, frozen=True, kw_only=True):
    """The rows that `when` sends left are put to `test`. The last case has no `when`, and takes the rest."""

    when: CaseSplit | UnsetType = UNSET
    test: CaseSplit | Side

    @classmethod
    def of(cls, case: Case) -> Self:
        when, split = case
        side = next((side for side, end in _THRESHOLDS.items() if split.threshold == end), None)
        return cls(when=CaseSplit.of(when) if when else UNSET, test=side or CaseSplit.of(split))

    def build(self, schema: Schema, first: int, second: int) -> Case:
        with inside("when"):
            when = None if self.when is UNSET else self.when.build(schema, first)
        with inside("test"):
            if isinstance(self.test, CaseSplit):
                return Case(when, self.test.build(schema, second))
            return Case(when, _line(schema, (second,), (1.0,), _THRESHOLDS[self.test]))


class CasesNode(SplitNode, frozen=True, tag="cases"):
    """The first feature chooses a case, whose test on the second gives the side."""

    since: ClassVar = {"cases": 2, "stand_ins": 3}
    features: tuple[Count, Count]
    cases: Annotated[tuple[CaseRecord, ...], Meta(min_length=2)]
    stand_ins: StandIns | UnsetType = UNSET

    @staticmethod
    def own_keys(split: Cases) -> dict[str, Any]:
        return {"cases": tuple(map(CaseRecord.of, split.cases))}

    def build(self, schema: Schema) -> Node:
        cases = each("cases", lambda case: case.build(schema, *self.features), self.cases)
        *chosen, last = (when for when, _ in cases)
        require(all(chosen) and not last, "have a 'when' in each case but the last")
        codes = [code for when in chosen for code in when.levels]
        require(len(codes) == len(set(codes)), "put each level in one case")
        require(len(cases) == 2 or not schema[self.features[0]].is_numeric, "divide a number in two cases")
        return Cases(cases, self.missing_left, _stand_ins(schema, self.features, self.stand_ins))


_SPLIT_RECORDS: dict[type[Node], Any] = {
    Line: LineNode,
    LevelSet: LevelsNode,
    IsMissing: MissingNode,
    Cases: CasesNode,
}
NodeRecord = LeafNode | LineNode | LevelsNode | MissingNode | CasesNode
NodeRecords = Annotated[tuple[NodeRecord, ...], Meta(min_length=1)]


def node_records(tree: Tree) -> NodeRecords:
    links = zip(tree.nodes, tree.leaf_number.tolist(), tree.left.tolist(), tree.right.tolist(), strict=True)
    return tuple(
        LeafNode(leaf) if leaf >= 0 else _SPLIT_RECORDS[type(node)].of(node, left, right)
        for node, leaf, left, right in links
    )


def build_tree(records: NodeRecords, schema: Schema) -> Tree:
    nodes = each("nodes", lambda record: _build_node(record, schema), records)
    try:
        tree = Tree(nodes)
    except ValueError as error:
        raise PartError(f"do not form a tree: {error}", ".nodes") from None
    for key, implied in {"left": tree.left, "right": tree.right, "leaf": tree.leaf_number}.items():
        for index, number in enumerate(implied.tolist()):
            if getattr(records[index], key, -1) != number:
                raise PartError(f"must be {number}, as in preorder", f".nodes[{index}].{key}")
    return tree


def _build_node(record: NodeRecord, schema: Schema) -> Node:
    if isinstance(record, LeafNode):
        return record.build(schema)
    require(max(record.features) < len(schema), "be positions in the list of features", "features")
    require(len(set(record.features)) == len(record.features), "be different", "features")
    split = record.build(schema)
    if None in split.stand_ins:
        require(record.missing is not UNSET, "have the key 'missing'")
    else:
        require(record.missing is UNSET, "not have the key 'missing', since both features have stand-ins")
    return split


def _stand_ins(schema: Schema, features: Sequence[int], given: StandIns | UnsetType) -> StandIns:
    if given is UNSET:
        return NO_STAND_INS
    require(len(features) == 2, "have no stand_ins, having one feature")
    require(given != NO_STAND_INS, "hold a value, or be left out", "stand_ins")
    for feature, stand_in in zip(features, given, strict=True):
        if stand_in is not None and (levels := schema[feature].levels) is not None:
            require(stand_in in range(len(levels)), "be codes, for features that have levels", "stand_ins")
    return given


def _line(
    schema: Schema,
    features: Sequence[int],
    weights: Sequence[float],
    threshold: float,
    missing_left: bool = False,
) -> Line:
    require(all(schema[feature].is_numeric for feature in features), "split on numeric features")
    require_length(weights, len(features), "weights")
    require(abs(weights[0]) == 1 and 0 not in weights, "begin with 1 or -1, and have no zero", "weights")
    second, w2 = (features[1], weights[1]) if len(features) == 2 else (-1, 0.0)
    return Line(features[0], second, weights[0], w2, threshold, missing_left)


def _level_set(schema: Schema, feature: int, levels: tuple[int, ...], missing_left: bool = False) -> LevelSet:
    require(not schema[feature].is_numeric, "split on a feature that has levels")
    require(list(levels) == sorted(set(levels)), "rise, with no code twice", "levels")
    require(max(levels, default=-1) < len(schema[feature].levels or ()), "be the feature's codes", "levels")
    return LevelSet(feature, levels, missing_left)
