"""Changing a model's splits by hand: checking the new ones, and rebuilding its trees."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.data.dataset import Dataset
from bitao.data.files.options import Source
from bitao.data.outcome import Reals
from bitao.errors import BitaoError, BitaoWarning, DataError, Option
from bitao.evaluation.priors import PriorChoice, prior_shares
from bitao.explanation.wording.typed_splits import parse_split, says_missing_side
from bitao.formatting import counted
from bitao.model.ensemble import Ensemble, ensemble_of
from bitao.model.schema import Schema
from bitao.model.splits import Kind, Leaf, LevelSet, Line, Node
from bitao.model.tree import Tree
from bitao.trainer.listed_levels import with_levels_of
from bitao.trainer.revise.cutoff import edit_cutoff
from bitao.trainer.revise.leaves import renewed
from bitao.trainer.revise.nodes import NodeName, NumberedNode, find_node
from bitao.trainer.revise.pairs import check_pair
from bitao.trainer.revise.points import edit_points
from bitao.trainer.revise.revision import Revision, revision
from bitao.trainer.revise.stand_ins import with_stand_ins
from bitao.trainer.revise.totals import column_summaries, row_leaf_totals

Pruned = NodeName | Iterable[NodeName]
Splits = Mapping[NodeName, str] | Iterable[tuple[NodeName, str]]
Rows = NDArray[np.intp]


def edit(
    model: Ensemble,
    X: Any,
    y: Any,
    *,
    prune: Pruned = (),
    split: Splits = (),
    points: Source | None = None,
    cutoff: float | None = None,
    cutoff_points: int | None = None,
    sample_weight: Any = None,
    counts: Any = None,
    exposure: Any = None,
    prior: PriorChoice = None,
) -> Revision:
    """Prune nodes, or give them new conditions typed as the rules print them: `split={3: "age < 25"}`.

    A node is named by its number in `model`, or by the rule that leads to it. Splitting a leaf makes two.
    In a tree, the leaves below a change are fitted to these rows, and the others keep their predictions
    unless a monotone constraint moves them. A scorecard's nodes are numbered on from tree to tree, pruning
    a root removes its tree, and all the points are fitted again.

    `points` is a file that `rules().format("points")` wrote and a person changed. It gives the whole new
    scorecard: typed points stay, and blank ones are fitted.

    `cutoff` sets the probability from which the event is predicted, and changes nothing else. A scorecard
    can take `cutoff_points` instead: totals from this one upwards then get one class, and lower ones the
    other. The other arguments are as in `refit`.
    """
    model = ensemble_of(model)
    sides = {"sample_weight": sample_weight, "counts": counts, "exposure": exposure}
    data = Dataset.for_model(model, X, y, all_features=True, **sides)
    return edit_dataset(
        model,
        data,
        prune=prune,
        split=split,
        points=points,
        cutoff=cutoff,
        cutoff_points=cutoff_points,
        prior=prior,
    )


def edit_dataset(
    model: Ensemble,
    data: Dataset,
    *,
    prune: Pruned = (),
    split: Splits = (),
    points: Source | None = None,
    cutoff: float | None = None,
    cutoff_points: int | None = None,
    prior: PriorChoice = None,
) -> Revision:
    """As `edit`, for rows that have been read."""
    if cutoff is not None or cutoff_points is not None:
        if prune != () or split or points is not None:
            raise BitaoError("Make the other changes first, and then set the cut-off in an edit of its own.")
        return edit_cutoff(model, data, cutoff, cutoff_points, prior)
    if points is not None:
        if prune != () or split:
            raise BitaoError(Option("points"), " gives the whole card, so prune and split do not go with it.")
        return edit_points(model, data, points, prior)
    parent, model = model, with_levels_of(model, data.columns)
    edits, data = _planned_edits(model, prune, split), data.without_weightless_rows()
    encoded = _encoded(model, data, {feature for new in edits.values() for feature in new.node.features})
    editors = [_TreeEditor(tree, model.schema, encoded) for tree in model.trees]
    trees = tuple(
        editor.edited({place: new for place, new in edits.items() if place.tree == index})
        for index, editor in enumerate(editors)
    )
    changes, old_leaf = [change for editor in editors for change in editor.changes], None
    if model.is_single_tree:
        old_leaf = np.array(editors[0].old_leaf)
    else:  # A tree without a split would only add to the base.
        if removed := sum(tree.n_leaves == 1 for tree in trees):
            changes.append(f"Removed {counted(removed, 'tree')} with no condition left.")
        trees = tuple(tree for tree in trees if tree.n_leaves > 1)
        changes.append(f"Renewed the points from {counted(len(data), 'row')}.")
    totals = row_leaf_totals(model, data, encoded, trees, prior_shares(model, prior))
    with warnings.catch_warnings(action="ignore", category=BitaoWarning):  # Encoding has said it all.
        columns = column_summaries(model, data, {feature for tree in trees for feature in tree.used_features})
    new, notes = renewed(totals, model.target, columns, old_leaf)
    found = revision("edit", data, replace(totals, parent=parent), new, changes + notes)
    if found.before.trained_on != "yes" and old_leaf is not None and (old_leaf >= 0).any():
        message = (
            "These are not the rows that the model was fitted on. All its counts now describe them, but only "
            "the leaves below the edit have new predictions: refit to renew the others."
        )
        warnings.warn(message, BitaoWarning, stacklevel=3)
    return found


def _encoded(model: Ensemble, data: Dataset, new_features: set[int]) -> Reals:
    names = model.schema.names
    there = {feature for feature in new_features if names[feature] in data.columns.by_name}
    encoded = model.schema.encode(data.columns, sorted({*model.used_indices, *there}))
    for feature in sorted(new_features):
        if np.isnan(encoded[:, feature]).all():
            raise DataError(
                f"The new condition needs {names[feature]!r}, and no row has a value for it, "
                "or some row has one that cannot be read."
            )
    return encoded


class _Edit(NamedTuple):
    node: Node
    # Otherwise the known value of a pair decides, as it does in a trained one.
    says_missing_side: bool = False


def _planned_edits(model: Ensemble, prune: Pruned, split: Splits) -> dict[NumberedNode, _Edit]:
    """What takes the place of each node that changes. For a pruned node, that is a leaf."""
    pruned = prune if isinstance(prune, Iterable) and not isinstance(prune, str) else [prune]
    texts = split.items() if isinstance(split, Mapping) else split
    asked = [(find_node(model, name), _Edit(Leaf())) for name in pruned]
    asked += [(find_node(model, name), _allowed_split(model, text)) for name, text in texts]
    if not asked:
        raise BitaoError("There is nothing to edit: give a node to prune or to split.")
    edits: dict[NumberedNode, _Edit] = {}
    for place, new in asked:
        if place in edits:
            raise BitaoError(f"Node {place.number} is given two edits.")
        if new.node.kind == Kind.LEAF and place.leaf is not None:
            message = f"Node {place.number} is leaf {place.leaf}, so there is nothing below it to prune."
            raise BitaoError(
                message if place.parent is None else f"{message} Its parent is node {place.parent}."
            )
        edits[place] = new
    for above in (place for place, new in edits.items() if new.node.kind == Kind.LEAF):
        end = model.trees[above.tree].subtree(above.node).stop
        for below in edits:
            if below.tree == above.tree and above.node < below.node < end:
                raise BitaoError(
                    f"Node {below.number} lies below node {above.number}, which is being pruned."
                )
    return edits


def _allowed_split(model: Ensemble, text: str) -> _Edit:
    split = parse_split(text, model.schema, model.statistics.columns)
    names = tuple(model.schema.names[feature] for feature in split.features)
    if len(names) == 2:
        check_pair(model, names, is_ratio=isinstance(split, Line) and split.printed_threshold == 0)
    return _Edit(split, says_missing_side(text, model.schema))


@dataclass
class _TreeEditor:
    """Rebuilds one tree, and keeps a record of what it did."""

    old: Tree
    schema: Schema
    encoded: Reals
    # Each new leaf's old number, or -1 if a change lies above it.
    old_leaf: list[int] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)

    def edited(self, edits: dict[NumberedNode, _Edit]) -> Tree:
        old, nodes, places = self.old, [], {place.node: place for place in edits}
        pending = [(0, np.arange(len(self.encoded)), False)]
        while pending:
            index, rows, is_touched = pending.pop()
            before = node = old.nodes[index]
            children = [int(old.left[index]), int(old.right[index])]
            if index in places:
                (node, keeps_side), is_touched = edits[places[index]], True
                if not keeps_side:
                    node = with_stand_ins(node, before, self.schema, self.encoded[rows])
                if self._is_reversed(before, node, rows):
                    if isinstance(node, LevelSet):
                        node = self._complement(node)
                    else:
                        children.reverse()
                self.changes.append(self._described(places[index].number, index, node, rows))
            nodes.append(node)
            if node.kind == Kind.LEAF:
                self.old_leaf.append(-1 if is_touched else int(old.leaf_number[index]))
            elif before.kind == Kind.LEAF:
                nodes += [Leaf(), Leaf()]
                self.old_leaf += [-1, -1]
            else:
                left = node.goes_left(self.encoded, rows)
                pending += [(children[1], rows[~left], is_touched), (children[0], rows[left], is_touched)]
        return Tree(nodes)

    def _is_reversed(self, before: Node, after: Node, rows: Rows) -> bool:
        """Whether the new left side is more like the old right one. Branches follow their rows."""
        if Kind.LEAF in (before.kind, after.kind):
            return False
        if (
            before.features == after.features
            and before.kind == after.kind == Kind.LINE
            and after.feature2 < 0
        ):
            return before.w1 != after.w1
        old, new = before.goes_left(self.encoded, rows), after.goes_left(self.encoded, rows)
        return int((old & new).sum()) * len(rows) < int(old.sum()) * int(new.sum())

    def _complement(self, split: LevelSet) -> LevelSet:
        others = set(range(len(self.schema[split.feature1].levels or ()))) - set(split.levels)
        return replace(split, levels=tuple(sorted(others)), missing_left=not split.missing_left)

    def _described(self, number: int, index: int, new: Node, rows: Rows) -> str:
        before, schema = self.old.nodes[index], self.schema
        was = "a leaf" if before.kind == Kind.LEAF else before.side(True, schema).text(schema)
        if new.kind == Kind.LEAF:
            below = int((self.old.kind[self.old.subtree(index)] == Kind.LEAF).sum())
            size = counted(len(rows), "row")
            return f"Pruned node {number}, which was {was}: its {below} leaves are now one, of {size}."
        n_left = int(new.goes_left(self.encoded, rows).sum())
        first, second = (
            f"{new.side(left, schema).text(schema)} ({counted(count, 'row')})"
            for left, count in ((True, n_left), (False, len(rows) - n_left))
        )
        return f"Node {number}, which was {was}, now divides {first} from {second}."
