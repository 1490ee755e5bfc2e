"""A block's reasons, as the numbers of their wordings."""

from collections.abc import Sequence

import numpy as np

from bitao.compiler.onnx.blocks import INT64, Block
from bitao.compiler.ranking import Ranking, ReasonSlot
from bitao.explanation.reasons import Gate


def ranked_wordings(
    block: Block, ranking: Ranking, leaves: Sequence[str], n_leaves: Sequence[int]
) -> list[str]:
    graph, none = block.graph, block.filled(0)
    if not ranking.subjects:
        return [none] * ranking.count
    # A row for each gate, after the one that always holds.
    rows: dict[Gate, int] = {gate: row for row, gate in enumerate([(), *ranking.gates])}
    held = (block.all_of([*map(block.holds, gate)]) if gate else block.filled(True) for gate in rows)
    gates = graph("Concat", *held, axis=0)

    def wording(slot: ReasonSlot) -> str:
        found, leaf = none, leaves[slot.tree]
        for place in reversed(range(max(map(len, slot.by_leaf.values())))):
            table = np.zeros((2, n_leaves[slot.tree]), np.int64)
            for own, wordings in slot.by_leaf.items():
                for gate, number in wordings[place : place + 1]:
                    table[:, own] = rows[gate], number
            holds = graph("GatherElements", gates, graph.look_up(table[0], leaf), axis=0)
            change = graph("Sub", graph.look_up(table[1], leaf), found)
            found = graph("Add", found, graph("Mul", graph("Cast", holds, to=INT64), change))
        return found

    # One number holds a subject's loss, then its place in a tie, and last its wording.
    n_subjects, n_wordings, keys = len(ranking.subjects), len(ranking.texts), []
    for subject, slots in enumerate(ranking.subjects):
        found = [wording(slot) for slot in slots]
        loss = graph.reduce("Add", [graph.look_up(ranking.rises, number) for number in found])
        standing = graph("Add", graph("Mul", loss, n_subjects), n_subjects - 1 - subject)
        key = graph("Add", graph("Mul", standing, n_wordings), graph.reduce("Max", found))
        if ranking.has_offsets:
            key = graph("Mul", key, graph("Cast", graph("Greater", loss, 0), to=INT64))
        keys.append(key)
    n_ranked, top = min(ranking.count, n_subjects), graph.name("top")
    graph.add("TopK", [graph("Concat", *keys, axis=0), [n_ranked]], [top, graph.name("subjects")], axis=0)
    numbers = graph("Mod", top, n_wordings)
    return [graph("Gather", numbers, [rank]) if rank < n_ranked else none for rank in range(ranking.count)]
