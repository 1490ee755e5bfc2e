"""A tree's nodes in a model file. Each kind of node gives and reads the keys that are its own."""

from typing import Any

from bitao.errors import ModelFileError
from bitao.model.schema import Schema
from bitao.model.splits import Kind, Leaf, Node
from bitao.model.storage.entry import Entry
from bitao.model.tree import Tree


def node_entries(tree: Tree) -> list[dict[str, Any]]:
    return [_node_entry(tree, index) for index in range(tree.n_nodes)]


def _node_entry(tree: Tree, index: int) -> dict[str, Any]:
    node = tree.nodes[index]
    if node.kind == Kind.LEAF:
        return {"kind": "leaf", "leaf": int(tree.leaf_number[index])}
    return {
        "kind": node.kind.name.lower(),
        "features": list(node.features),
        **node.entry(),
        "missing": "left" if node.missing_left else "right",
        "left": int(tree.left[index]),
        "right": int(tree.right[index]),
    }


def _node(entry: Entry, schema: Schema) -> Node:
    kind = Kind[entry["kind"].choice(*(kind.name.lower() for kind in Kind)).upper()]
    node: Node = Leaf()
    if kind == Kind.LEAF:
        entry["leaf"].integer()
    else:
        entry["left"].integer(), entry["right"].integer()
        features = entry["features"].each(lambda feature: feature.integer(0, len(schema)))
        missing_left = entry["missing"].choice("left", "right") == "left"
        node = Node.class_of(kind).read(entry, schema, features, missing_left)
    entry.refuse_unread()
    return node


def read_tree(entry: Entry, schema: Schema) -> Tree:
    nodes = entry.each(lambda node: _node(node, schema))
    try:
        tree = Tree(nodes)
    except ValueError as error:
        raise ModelFileError(f"{entry.place} do not form a tree: {error}.") from None
    for index, stated in enumerate(entry.value):
        for key, implied in (("left", tree.left), ("right", tree.right), ("leaf", tree.leaf_number)):
            if stated.get(key, -1) != implied[index]:
                raise ModelFileError(
                    f"{entry.place}[{index}].{key} must be {implied[index]}, as in preorder."
                )
    return tree
