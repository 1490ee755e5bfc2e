"""One row's path through a single tree: each condition that it met, and by how much."""

import math
from collections.abc import Iterator
from functools import cache, partial

from bitao.explanation.results import Row, Step
from bitao.explanation.wording.people import Wording
from bitao.formatting import rounded_text
from bitao.model.conditions import (
    ByCase,
    Condition,
    Presence,
    for_known_values,
    stand_in_text,
    stand_ins_of,
    verdict,
)
from bitao.model.splits import Cases, IsMissing, Line

# A sum this close to its threshold, for the size of its terms, is on the line by a calculator.
_ROUNDING = 2**-50


def _stand_ins_used(row: Row, condition: Condition) -> dict[int, float]:
    return {
        index: stand_in
        for index, stand_in in stand_ins_of(condition).items()
        if math.isnan(row.encoded[index]) or index in row.unseen
    }


class PathWording:
    def __init__(self, wording: Wording) -> None:
        self.wording, self.model = wording, wording.model
        # Row after row meets the same few conditions, and wording one takes longer than all the rest.
        self._side, self._condition_words = cache(self._find_side), cache(wording.condition)

    def condition_met(self, row: Row, condition: Condition) -> str:
        """A condition that the row met, with the missing value or new level that rules leave to a note."""
        used = _stand_ins_used(row, condition)
        words = self._condition_words(condition, stand_ins_for=tuple(used))
        if isinstance(condition, Presence):
            return words
        values = [used.get(index, row.encoded[index]) for index in condition.features]
        if any(map(math.isnan, values)):
            tail = "" if self.wording.or_missing(condition) else "or missing"
        else:
            tail = "" if (row.unseen.keys() - used).isdisjoint(condition.features) else "or unseen"
        if self.wording.is_ratio(condition) and values[1] <= 0:  # Dividing by it would turn the sign round.
            words += f", read as {for_known_values(condition).text(self.model.schema)}"
        if not tail:
            return words
        return f"{words}, {tail}" if isinstance(condition, ByCase) else f"{words} {tail}"

    def steps(self, row: Row) -> Iterator[Step]:
        tree, (leaf,) = self.model.tree, self.model.leaves_of(row.encoded)
        return (self._step(row, *step) for step in tree.path_to(int(tree.leaf_nodes[leaf])))

    def _find_side(self, number: int, left: bool) -> tuple[Condition, str]:
        """One side of a node: its condition, and the text of that."""
        condition = self.model.tree.nodes[number].side(left, self.model.schema)
        return condition, condition.text(self.model.schema)

    def _step(self, row: Row, number: int, left: bool) -> Step:
        schema, wording, node = self.model.schema, self.wording, self.model.tree.nodes[number]
        condition, text = self._side(number, left)
        values = {schema.names[index]: row.value(schema, index) for index in node.features}
        detail = wording.values(values)
        step = partial(Step, number, text, values, words=self.condition_met(row, condition))
        used = _stand_ins_used(row, condition)
        counted_as = {index: used.get(index, row.encoded[index]) for index in node.features}
        if any(map(math.isnan, counted_as.values())):
            return step(decided_by="missing", detail=f"{detail}; decided by the missing value")
        if not isinstance(node, IsMissing) and not (row.unseen.keys() - used).isdisjoint(node.features):
            return step(decided_by="unseen", detail=f"{detail}; a level never seen in training")
        for index, stand_in in used.items():
            step, name = partial(step, decided_by="stand_in"), wording.column(schema.names[index])
            detail += f"; {name} counts as {stand_in_text(schema[index], stand_in)}"
        if isinstance(node, Cases) and isinstance(condition, ByCase):
            first = counted_as[node.feature1]
            own = next(at for at, (when, _) in enumerate(condition.cases) if when.holds(first))
            node, (_, met) = node.cases[own].split, condition.cases[own]
            detail += f"; in this case {verdict(met, schema) or self._condition_words(met)}"
        if not isinstance(node, Line) or all(schema[index].boolean for index in node.features):
            return step(detail=detail)
        name, (x, y) = schema.names[node.feature1], (counted_as[node.features[at]] for at in (0, -1))
        total, threshold = float(node.project(x, y)), node.printed_threshold
        if not math.isfinite(total - threshold):
            return step(detail=detail)
        if len(node.features) == 2:
            if abs(total - threshold) <= _ROUNDING * max(abs(x), abs(total)):
                total = threshold
            if wording.is_ratio(condition) and y > 0:
                detail += f" give {rounded_text(x / y, 6)}"
            limit = rounded_text(node.w1 * (threshold - node.w2 * y), 6)
            detail += f"; limit for {wording.column(name)} {wording.amount(name, limit)}"
        margin = abs(total - threshold)
        detail += f"; margin {wording.amount(name, rounded_text(margin, 6))}"
        return step(total=total, margin=margin, detail=detail)
