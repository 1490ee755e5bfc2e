"""What every target computes, alike for a tree and a scorecard.

A row's key is `base` plus the worth of its leaf in each tree, and its answers are looked up by that key.
A scorecard's key is its points. A tree's leaves are worth their own numbers, so its key is its leaf.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from bitao.compiler.lowering import Chain, Walk, chained
from bitao.compiler.stamp import stamp
from bitao.explanation.outputs import Outputs
from bitao.explanation.reasons import Gate, ReasonCodes, ReasonTable
from bitao.explanation.wording.labels import Labels
from bitao.formatting import counted
from bitao.model.ensemble import ensemble_of
from bitao.model.splits import Leaf
from bitao.model.tree import Tree


class Program:
    def __init__(
        self,
        model: Any,
        rule: bool = False,
        reasons: int = 0,
        reason_codes: ReasonCodes | None = None,
        labels: Labels | None = None,
    ) -> None:
        self.model = model = ensemble_of(model)
        self.outputs = Outputs(model, rule, reasons, reason_codes, labels)
        self.schema, self.trees = model.schema, model.trees or (Tree([Leaf()]),)
        self.is_sum = isinstance(model, Scorecard)
        if isinstance(model, Scorecard):
            self.title = f"A scorecard of {counted(model.n_tests, 'test')}"
            self.base, self.totals = int(model.base), model.totals
            self.leaf_values = [points.tolist() for points in model.leaf_values] or [[0]]
        else:
            self.title = f"A decision tree of {counted(self.trees[0].n_leaves, 'leaf')}"
            self.base, self.totals = 0, range(self.trees[0].n_leaves)
            self.leaf_values = [list(self.totals)]
        table = self.outputs.reason_table
        self.ranking = None if table is None else Ranking(table, self.is_sum)

    @cached_property
    def chains(self) -> list[Chain]:
        return [chained(tree, self.schema) for tree in self.trees]

    @cached_property
    def walks(self) -> list[Walk]:
        return [Walk(tree, self.schema) for tree in self.trees]

    def stamp(self, target: str, **options: Any) -> str:
        outputs = self.outputs
        wording = {"reason_codes": bool(outputs.reason_codes), "labels": bool(outputs.labels)}
        return stamp(
            self.model.fingerprint, target, **options, rule=outputs.rule, reasons=outputs.reasons, **wording
        )


@dataclass
class ReasonSlot:
    """A place for at most one wording: in the row's leaf of `tree`, the first whose gate holds."""

    tree: int
    by_leaf: dict[int, tuple[tuple[Gate, int], ...]] = field(default_factory=dict)

    def merged(self) -> dict[tuple[tuple[Gate, int], ...], list[int]]:
        """The leaves that share each list of gates and wordings."""
        leaves = defaultdict(list)
        for leaf, wordings in self.by_leaf.items():
            leaves[wordings].append(leaf)
        return leaves


class Ranking:
    """A table of reasons in whole numbers. Wording 0 is none.

    A subject's loss is the sum of the `rises` of the wordings in its slots, and its text is that of the
    highest-numbered one. Subjects with a loss rank by it, and then in order. A tree's leaf has ranked its
    reasons already, so there a subject is a place in that list, and every rise is 1.
    """

    def __init__(self, table: ReasonTable, is_sum: bool) -> None:
        self.count = table.count
        found = []
        for tree, by_leaf in enumerate(table.by_leaf):
            for leaf, reasons in enumerate(by_leaf):
                seen, certain = Counter[int](), 0
                for place, reason in enumerate(reasons):
                    subject, rise = (reason.subject, int(reason.rise)) if is_sum else (place, 1)
                    if is_sum or certain < table.count:
                        found.append(
                            ((subject, tree, seen[subject]), leaf, (rise, -tree, -place), reason.wordings)
                        )
                    seen[subject] += 1
                    certain += not reason.wordings[-1][0]
        if table.always:
            last = 1 + max((slot[0] for slot, *_ in found), default=0)
            leaves = range(len(table.by_leaf[0]) if table.by_leaf else 1)
            found += [((last, 0, 0), leaf, (1, 0, 0), (((), table.always),)) for leaf in leaves]

        ordered = sorted({(weight, text) for *_, weight, wordings in found for _, text in wordings})
        number = {wording: at for at, wording in enumerate(ordered, 1)}
        self.rises = [0, *(weight[0] for weight, _ in ordered)]
        self.texts = ["", *(text for _, text in ordered)]
        subjects: dict[int, dict[object, ReasonSlot]] = defaultdict(dict)
        for (subject, tree, repeat), leaf, weight, wordings in found:
            slot = subjects[subject].setdefault((tree, repeat), ReasonSlot(tree))
            slot.by_leaf[leaf] = tuple((gate, number[weight, text]) for gate, text in wordings)
        self.subjects = [list(subjects[subject].values()) for subject in sorted(subjects)]

    @property
    def gates(self) -> list[Gate]:
        lists = (wordings for slots in self.subjects for slot in slots for wordings in slot.by_leaf.values())
        return list(dict.fromkeys(gate for wordings in lists for gate, _ in wordings if gate))
