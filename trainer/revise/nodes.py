"""How an edit names a node: by its number, counted on through all trees, or by the rule that leads to it."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from bitao.errors import BitaoError
from bitao.explanation.wording.parsing import parse_rule
from bitao.formatting import listed
from bitao.model.ensemble import Ensemble
from bitao.model.tree import conditions_to

NodeName = int | str


class NumberedNode(NamedTuple):
    """A node as `bitao edit` lists it."""

    number: int
    parent: int | None
    # Its tree's place in the model, and its own in that tree.
    tree: int
    node: int
    depth: int
    # The condition that leads to it from its parent.
    reached_when: str
    rows: int
    leaf: int | None


def numbered_nodes(model: Ensemble) -> list[NumberedNode]:
    found, firsts = [], accumulate((tree.n_nodes for tree in model.trees), initial=0)
    for index, (tree, statistics, first) in enumerate(
        zip(model.trees, model.tree_statistics, firsts, strict=False)
    ):
        for node, (parent, leaf) in enumerate(
            zip(tree.parent.tolist(), tree.leaf_number.tolist(), strict=True)
        ):
            step = tree.nodes[parent].side(node == parent + 1, model.schema) if node else None
            found.append(
                NumberedNode(
                    number=first + node,
                    parent=first + parent if node else None,
                    tree=index,
                    node=node,
                    depth=int(tree.depth[node]),
                    reached_when="all rows" if step is None else step.text(model.schema),
                    rows=int(statistics.rows[node]),
                    leaf=None if leaf < 0 else leaf,
                )
            )
    return found


def find_node(model: Ensemble, name: NodeName) -> NumberedNode:
    nodes = numbered_nodes(model)
    if not nodes:
        raise BitaoError("This scorecard has no tree, so there is no node to edit.")
    if isinstance(name, str) and not name.strip().removeprefix("-").isdecimal():
        return _with_rule(model, nodes, name)
    is_number = isinstance(name, int | np.integer | str) and len(str(name)) <= 20
    if not is_number or not 0 <= int(name) < len(nodes):
        raise BitaoError(
            f"There is no node {name}: they go from 0 to {len(nodes) - 1}. `bitao edit MODEL` lists them."
        )
    return nodes[int(name)]


def _with_rule(model: Ensemble, nodes: list[NumberedNode], rule: str) -> NumberedNode:
    schema = model.schema
    wanted = {step.text(schema) for step in parse_rule(rule, schema)}
    found = [
        one
        for one in nodes
        if {step.text(schema) for step in conditions_to(model.trees[one.tree], schema, one.node)} == wanted
    ]
    if not found:
        raise BitaoError(f"No node has the rule {rule!r}. `bitao edit MODEL` lists the nodes.")
    if len({one.tree for one in found}) > 1:
        numbers = listed(str(one.number) for one in found)
        raise BitaoError(f"The nodes {numbers} have the rule {rule!r}. Name one by its number.")
    return found[0]
