"""An ensemble, lowered: what every target computes.

A row's total is the base plus the value of its leaf in each tree, and its predictions are looked up by that
total. A tree comes as chained branches or as a table to walk, and reasons as a ranking in whole numbers.
"""

from functools import cached_property
from typing import Any

from bitao.compiler.lowering import Chain, Walk, chained
from bitao.compiler.ranking import Ranking
from bitao.compiler.stamp import stamp
from bitao.explanation.listing import listing_of
from bitao.explanation.outputs import Outputs
from bitao.explanation.reasons import ReasonCodes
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
        contributions: bool = False,
    ) -> None:
        self.model = model = ensemble_of(model)
        self.outputs = Outputs(model, rule, reasons, reason_codes, labels, contributions)
        # A scorecard with no split has no tree, and is written as one leaf that adds nothing.
        self.schema, self.trees = model.schema, model.trees or (Tree([Leaf()]),)
        self.leaf_values = [values.tolist() for values in model.leaf_values] or [[0]]
        self.base, self.totals = int(model.base), model.totals
        size = counted(model.n_splits, "split") if model.is_single_tree else listing_of(model).size_text()
        self.title = f"A {model.kind} of {size}"
        table = self.outputs.reason_table
        self.ranking = None if table is None else Ranking(table)

    @property
    def total_is_leaf(self) -> bool:
        """Whether there is nothing to add up, since the total is the number of the leaf in the only tree."""
        are_numbers = self.leaf_values == [list(range(self.trees[0].n_leaves))]
        return are_numbers and self.base == 0 and not self.outputs.contributions

    @cached_property
    def chains(self) -> list[Chain]:
        return [chained(tree, self.schema) for tree in self.trees]

    @cached_property
    def walks(self) -> list[Walk]:
        return [Walk(tree, self.schema) for tree in self.trees]

    def stamp(self, target: str, **options: Any) -> str:
        outputs = self.outputs
        wording = {"reason_codes": bool(outputs.reason_codes), "labels": bool(outputs.labels)}
        if outputs.contributions:
            options["contributions"] = True
        return stamp(
            self.model.fingerprint, target, **options, rule=outputs.rule, reasons=outputs.reasons, **wording
        )
