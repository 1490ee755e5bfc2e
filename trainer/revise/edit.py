"""Changing a tree's tests by hand: finding the nodes, checking the new tests, and rebuilding."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError, DataError
from bitao.explanation.wording.parsing import parse_rule, parse_test
from bitao.formatting import counted
from bitao.model.ensemble import Ensemble, single_tree_of
from bitao.model.splits import Kind, Leaf, LevelSet, Line, Node
from bitao.model.tree import Tree, conditions_to
from bitao.trainer.revise.evidence import Evidence
from bitao.trainer.revise.labelled import LabelledRows
from bitao.trainer.revise.leaves import renewed_tree
from bitao.trainer.revise.revision import Revision, revision, warn

# A node's number, or the rule that leads to it.
NodeName = int | str


def edit(
    model: Ensemble,
    X: Any,
    y: Any,
    *,
    prune: NodeName | Iterable[NodeName] = (),
    split: Mapping[NodeName, str] | Iterable[tuple[NodeName, str]] = (),
    sample_weight: Any = None,
    exposure: Any = None,
) -> Revision:
    """Prune nodes, or give them new tests typed as the rules print them: `split={3: "age < 25"}`.

    A node is named by its number in `model`, or by the rule that leads to it. Splitting a leaf makes two.
    The leaves below a change are fitted to these rows. The others keep their answers, unless a monotone
    constraint moves them.
    """
    model = single_tree_of(model, "An edit")
    pruned = prune if isinstance(prune, Iterable) and not isinstance(prune, str) else [prune]
    tests = _planned_tests(model, pruned, split.items() if isinstance(split, Mapping) else split)
    new_features = {feature for test in tests.values() for feature in test.features}
    rows = LabelledRows(model, X, y, sample_weight, exposure, {*model.tree.used_features, *new_features})
    for feature in sorted(new_features):
        if np.isnan(rows.encoded[:, feature]).all():
            raise DataError(
                f"The new test needs {model.schema.names[feature]!r}, and no row has a value for it."
            )
    tree, old_leaf, changes = _rebuild(model, tests, rows.encoded)
    evidence = Evidence(model, rows, [tree, model.tree], model.history.training.prior)
    new, notes = renewed_tree(evidence, tree, model.target, rows.columns(tree.used_features), old_leaf)
    now, was = (
        one.predictions.prediction[at] for one, at in zip((new, model), evidence.cells.leaves.T, strict=True)
    )
    found = revision("edit", evidence, new, was, now, changes + notes)
    if found.before.trained_on != "yes" and (old_leaf >= 0).any():
        warn(
            "These are not the rows that the model was fitted on. All its counts now describe them, but only "
            "the leaves below the edit have new answers: refit to renew the others."
        )
    return found


def _planned_tests(
    model: Ensemble, prune: Iterable[NodeName], split: Iterable[tuple[NodeName, str]]
) -> dict[int, Node]:
    """The new test of each node that changes. A pruned node's is the leaf."""
    tree = model.tree
    asked: list[tuple[int, Node]] = [(_find_node(model, name), Leaf()) for name in prune]
    asked += [(_find_node(model, name), _allowed_test(model, text)) for name, text in split]
    if not asked:
        raise BitaoError("There is nothing to edit: give a node to prune or to split.")
    tests: dict[int, Node] = {}
    for node, test in asked:
        if node in tests:
            raise BitaoError(f"Node {node} is given two edits.")
        if test.kind == tree.nodes[node].kind == Kind.LEAF:
            raise BitaoError(
                f"Node {node} is leaf {tree.leaf_number[node]}, so there is nothing below it to prune."
                + f" Its parent is node {tree.parent[node]}." * (node > 0)
            )
        tests[node] = test
    for node in tests:
        for above, _ in tree.path_to(node):
            if tests.get(above) == Leaf():
                raise BitaoError(f"Node {node} lies below node {above}, which is being pruned.")
    return tests


def _find_node(model: Ensemble, name: NodeName) -> int:
    tree = model.tree
    if isinstance(name, str) and not name.strip().removeprefix("-").isdecimal():
        wanted = {step.text(model.schema) for step in parse_rule(name, model.schema)}
        for node in range(tree.n_nodes):
            if {step.text(model.schema) for step in conditions_to(tree, model.schema, node)} == wanted:
                return node
        raise BitaoError(f"No node has the rule {name!r}. `bitao edit MODEL` lists the nodes.")
    if (
        not isinstance(name, int | np.integer | str)
        or len(str(name)) > 20
        or not 0 <= int(name) < tree.n_nodes
    ):
        raise BitaoError(
            f"There is no node {name}: they go from 0 to {tree.n_nodes - 1}. `bitao edit MODEL` lists them."
        )
    return int(name)


def _allowed_test(model: Ensemble, text: str) -> Node:
    test = parse_test(text, model.schema, model.statistics.columns)
    names = tuple(model.schema.names[feature] for feature in test.features)
    if len(names) == 2:
        constraints = model.history.constraints
        pairs = constraints.pairs
        for name in set(names).intersection(constraints.unpaired):
            raise BitaoError(f"{name!r} is unpaired in this model, so it cannot share a test.")
        if pairs is not None and names not in pairs and names[::-1] not in pairs:
            allowed = "; ".join(" with ".join(pair) for pair in pairs) or "none"
            raise BitaoError(f"{names[0]!r} with {names[1]!r} is not among this model's pairs: {allowed}.")
        is_ratio = isinstance(test, Line) and test.printed_threshold == 0
        for above, below in constraints.ratios:
            if {above, below} == set(names) and not is_ratio:
                raise BitaoError(
                    f"This model tests {above!r} with {below!r} only as a ratio: {above}/{below} < 0.5."
                )
    return test


def _rebuild(
    model: Ensemble, tests: dict[int, Node], encoded: NDArray[np.float64]
) -> tuple[Tree, NDArray[np.intp], list[str]]:
    """The new tree; each leaf's old number, or -1 if a change lies above it; and the changes in words."""
    old, nodes, old_leaf, changes = model.tree, [], [], []
    pending = [(0, np.arange(len(encoded)), False)]
    while pending:
        index, rows, touched = pending.pop()
        before = old.nodes[index]
        test, children = tests.get(index, before), [int(old.left[index]), int(old.right[index])]
        if index in tests:
            if Kind.LEAF not in (before.kind, test.kind) and _is_reversed(before, test, encoded, rows):
                if isinstance(test, LevelSet):
                    others = set(range(len(model.schema[test.feature1].levels or ()))) - set(test.levels)
                    test = replace(test, levels=tuple(sorted(others)), missing_left=not test.missing_left)
                else:
                    children.reverse()
            changes.append(_describe(model, index, test, encoded, rows))
        nodes.append(test)
        touched |= index in tests
        if test.kind == Kind.LEAF:
            old_leaf.append(-1 if touched else int(old.leaf_number[index]))
        elif before.kind == Kind.LEAF:
            nodes += [Leaf(), Leaf()]
            old_leaf += [-1, -1]
        else:
            left = test.goes_left(encoded, rows)
            pending += [(children[1], rows[~left], touched), (children[0], rows[left], touched)]
    return Tree(nodes), np.array(old_leaf), changes


def _is_reversed(before: Node, after: Node, encoded: NDArray[np.float64], rows: NDArray[np.intp]) -> bool:
    """Whether the new left side is more like the old right one. Branches follow their rows."""
    if before.features == after.features and before.kind == after.kind == Kind.LINE and after.feature2 < 0:
        return before.w1 != after.w1
    old, new = before.goes_left(encoded, rows), after.goes_left(encoded, rows)
    return int((old & new).sum()) * len(rows) < int(old.sum()) * int(new.sum())


def _describe(
    model: Ensemble, index: int, test: Node, encoded: NDArray[np.float64], rows: NDArray[np.intp]
) -> str:
    before, schema = model.tree.nodes[index], model.schema
    was = "a leaf" if before.kind == Kind.LEAF else before.side(True, schema).text(schema)
    if test.kind == Kind.LEAF:
        below = int((model.tree.kind[model.tree.subtree(index)] == Kind.LEAF).sum())
        size = counted(len(rows), "row")
        return f"Pruned node {index}, which was {was}: its {below} leaves are now one, of {size}."
    n_left = int(test.goes_left(encoded, rows).sum())
    first, second = (
        f"{test.side(left, schema).text(schema)} ({counted(count, 'row')})"
        for left, count in ((True, n_left), (False, len(rows) - n_left))
    )
    return f"Node {index}, which was {was}, now divides {first} from {second}."
