"""Stand-ins for a pair that was typed without them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bitao.model.schema import UNSEEN, Schema
from bitao.model.splits import Cases, Leaf, Line, Node
from bitao.model.tree import Tree
from bitao.trainer.search import _kernels
from bitao.trainer.search.records import feature_types, from_tree, stand_ins_in


def with_stand_ins(typed: Node, before: Node, schema: Schema, encoded: NDArray[np.float64]) -> Node:
    """Those of the split that it replaces, if that has the same features; or else some that fit its rows."""
    if not isinstance(typed, Line | Cases) or typed.feature2 < 0:
        return typed
    if set(before.features) == set(typed.features):
        found = [before.stand_ins[before.features.index(feature)] for feature in typed.features]
    else:
        found = list(_fitted(typed, schema, encoded))
    first, second = (new if own is None else own for own, new in zip(typed.stand_ins, found, strict=True))
    return replace(typed, stand_ins=(first, second))


def _fitted(split: Node, schema: Schema, encoded: NDArray[np.float64]) -> tuple[float | None, ...]:
    nodes, types = from_tree(Tree([split, Leaf(), Leaf()]))[:1], feature_types(schema)
    if len(encoded):
        halfway = np.full(len(schema), np.nan)
        halfway[split.feature1] = nodes["threshold"][0]  # Where a number chooses the case.
        _kernels.add_stand_ins(
            nodes,
            np.arange(len(encoded), dtype=np.int32),
            np.array([0]),
            np.array([len(encoded)]),
            X=np.ascontiguousarray(np.where((encoded == UNSEEN) & (types > 0), np.nan, encoded)),
            weight=np.ones(len(encoded)),
            types=types,
            has_missing=np.zeros(len(schema), np.uint8),
            halfway=halfway,
        )
    return stand_ins_in(nodes)[0]
