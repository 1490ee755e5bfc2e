"""The `model` of a model file: all that decides a prediction."""

import math
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
from msgspec import UNSET, Meta, UnsetType
from numpy.typing import NDArray

from bitao.model.links import (
    MAX_POINTS,
    MAX_POINTS_RANGE,
    HazardLink,
    LeafLink,
    Link,
    OddsLink,
    RateLink,
    RiskLink,
    StepLink,
)
from bitao.model.records.base import ModelPart, Probability, converted, each, inside, require, require_length
from bitao.model.records.features import FeatureRecord, TargetRecord
from bitao.model.records.nodes import NodeRecords, build_tree, node_records
from bitao.model.schema import Schema
from bitao.model.target import Predictions, Target
from bitao.model.tree import Tree

Points = Annotated[int, Meta(ge=-MAX_POINTS, le=MAX_POINTS)]
Positive = Annotated[float, Meta(ge=1e-200, le=1e200)]
_FACTOR_LINKS = (RiskLink, RateLink, HazardLink)


class Definition(NamedTuple):
    """The fields of an `Ensemble` that decide its predictions."""

    schema: Schema
    target: Target
    trees: tuple[Tree, ...]
    leaf_values: tuple[NDArray[np.int64], ...]
    base: int
    link: Link


class LeafRecord(ModelPart, frozen=True):
    """A value; or the position of a class, with the probability of each."""

    prediction: int | float
    probabilities: tuple[Probability, ...] = ()

    def build(self, n_classes: int) -> float:
        require_length(self.probabilities, n_classes, "probabilities")
        if not n_classes:
            with inside("prediction"):
                return converted(self.prediction, float)
        is_class = type(self.prediction) is int and 0 <= self.prediction < n_classes
        require(is_class, "be the position of a class", "prediction")
        require(math.isclose(sum(self.probabilities), 1, abs_tol=1e-6), "sum to 1", "probabilities")
        return self.prediction


class ScaleRecord(ModelPart, frozen=True):
    """The link from a total of points to a prediction."""

    since: ClassVar = {"factor": 3}
    forms = (
        ("base_score", "base_odds", "points_to_double"),
        ("step",),
        *((link.quantity, "factor") for link in _FACTOR_LINKS),
    )
    base_score: float | UnsetType = UNSET
    base_odds: Positive | UnsetType = UNSET
    points_to_double: Annotated[float, Meta(ge=0.01, le=1e200)] | UnsetType = UNSET
    step: Positive | UnsetType = UNSET
    odds: Positive | UnsetType = UNSET
    rate: Positive | UnsetType = UNSET
    hazard: Positive | UnsetType = UNSET
    factor: Annotated[float, Meta(gt=1, le=1e200)] | UnsetType = UNSET

    @classmethod
    def of(cls, link: Link) -> Self:
        return cls(**link.to_dict())

    def build(self, target: Target) -> Link:
        self.check_form()
        given = self.given()
        if given.keys() & {"odds", "base_odds"}:
            require(len(target.class_texts) == 2, "give odds only for a target of two classes")
        else:
            require(target.classes is None, f"give a {next(iter(given))} only for a target that is a number")
        for link in _FACTOR_LINKS:
            if link.quantity in given:
                return link(given[link.quantity], given["factor"])
        return OddsLink(**given) if self.step is UNSET else StepLink(self.step)


class PointsTree(ModelPart, frozen=True):
    """One tree of a sum, with whole points for each leaf."""

    nodes: NodeRecords
    points: tuple[Points, ...]

    def build(self, schema: Schema) -> Tree:
        tree = build_tree(self.nodes, schema)
        require_length(self.points, tree.n_leaves, "points")
        return tree


class ModelRecord(ModelPart, frozen=True):
    """A sum of trees and a link. A single tree is written more briefly, as its nodes and its leaves."""

    since: ClassVar = {"trees": 2}
    forms = (("nodes", "leaves"), ("base", "scale", "trees"))
    features: Annotated[tuple[FeatureRecord, ...], Meta(min_length=1)]
    target: TargetRecord
    nodes: NodeRecords | UnsetType = UNSET
    leaves: tuple[LeafRecord, ...] | UnsetType = UNSET
    base: Points | UnsetType = UNSET
    scale: ScaleRecord | UnsetType = UNSET
    trees: tuple[PointsTree, ...] | UnsetType = UNSET

    @classmethod
    def of(cls, model: Definition) -> Self:
        features, target = tuple(map(FeatureRecord.of, model.schema)), TargetRecord.of(model.target)
        nodes = [node_records(tree) for tree in model.trees]
        if isinstance(model.link, LeafLink):
            return cls(features, target, nodes=nodes[0], leaves=_leaf_records(model.link.table))
        trees = tuple(map(PointsTree, nodes, (tuple(points.tolist()) for points in model.leaf_values)))
        return cls(features, target, base=int(model.base), scale=ScaleRecord.of(model.link), trees=trees)

    def build(self) -> Definition:
        self.check_form()
        schema = Schema(each("features", FeatureRecord.build, self.features))
        require(len(set(schema.names)) == len(schema), "have distinct names", "features")
        with inside("target"):
            target = self.target.build()
        given = self.given()
        if self.trees is UNSET:
            return _single_tree(schema, target, given["nodes"], given["leaves"])
        return _sum_of_trees(schema, target, given["base"], given["scale"], self.trees)


def _leaf_records(table: Predictions) -> tuple[LeafRecord, ...]:
    if table.probabilities is None:
        return tuple(map(LeafRecord, table.prediction.tolist()))
    return tuple(map(LeafRecord, table.prediction.tolist(), map(tuple, table.probabilities.tolist())))


def _single_tree(
    schema: Schema, target: Target, nodes: NodeRecords, leaves: tuple[LeafRecord, ...]
) -> Definition:
    tree = build_tree(nodes, schema)
    require_length(leaves, tree.n_leaves, "leaves")
    predictions = each("leaves", lambda leaf: leaf.build(len(target.class_texts)), leaves)
    if target.classes is None:
        table = Predictions(np.array(predictions))
    else:
        table = Predictions(np.array(predictions, np.int32), np.array([one.probabilities for one in leaves]))
    return Definition(
        schema, target, (tree,), (np.arange(tree.n_leaves, dtype=np.int64),), 0, LeafLink(table)
    )


def _sum_of_trees(
    schema: Schema, target: Target, base: int, scale: ScaleRecord, records: tuple[PointsTree, ...]
) -> Definition:
    trees = each("trees", lambda record: record.build(schema), records)
    largest = abs(base) + sum(max(map(abs, record.points)) for record in records)
    require(largest <= MAX_POINTS, f"have totals of at most {MAX_POINTS:,} points")
    spread = sum(max(record.points) - min(record.points) for record in records)
    require(spread < MAX_POINTS_RANGE, f"have totals within {MAX_POINTS_RANGE:,} points of each other")
    with inside("scale"):
        link = scale.build(target)
        for total in (base + sum(end(record.points) for record in records) for end in (min, max)):
            prediction = link.predictions(range(total, total + 1), target).prediction
            require(np.isfinite(prediction).all(), "give a finite prediction for every total")
    return Definition(
        schema, target, trees, tuple(np.array(one.points, np.int64) for one in records), base, link
    )
