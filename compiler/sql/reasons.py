"""A row's reasons in SQL: each subject's text, then its rank, and then the text of each rank."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from bitao.compiler.ranking import Ranking, ReasonSlot
from bitao.compiler.sql.layout import BREAK, case
from bitao.compiler.sql.trees import Expressions
from bitao.explanation.reasons import Gate

Columns = dict[str, str]


class ReasonColumns:
    """`layers` are the columns of further subqueries, innermost first, and `ranked` reads the last of them.

    `leaves` name each tree's leaf, and `spare` gives a name that no other column has.
    """

    def __init__(
        self,
        ranking: Ranking,
        sql: Expressions,
        leaves: Sequence[str],
        spare: Callable[[str], str],
        settled: bool,
    ) -> None:
        self._ranking, self._sql, self._leaves, self._settled = ranking, sql, leaves, settled
        self._none, subjects = sql.constant(""), ranking.subjects
        self.layers: list[Columns] = []
        if self._are_in_place():
            self.ranked = [self._text(slots, self._none) for slots in subjects[: ranking.count]]
        else:
            texts, losses, ranks = (
                [spare(f"{word}_{number}") for number in range(len(subjects))]
                for word in ("text", "loss", "rank")
            )
            found = {name: self._text(slots, None) for name, slots in zip(texts, subjects, strict=True)}
            if self._are_level():
                given = [f"{text} IS NOT NULL" for text in texts]
                ahead = [given[:at] for at in range(len(texts))]
            else:
                found |= {name: self._loss(slots) for name, slots in zip(losses, subjects, strict=True)}
                ahead = [
                    [f"{other} {'>=' if k < at else '>'} {own}" for k, other in enumerate(losses) if k != at]
                    for at, own in enumerate(losses)
                ]
                given = [f"{loss} > 0" for loss in losses]
            places = {
                rank: case([(is_given, _place(rivals))], None)
                for rank, is_given, rivals in zip(ranks, given, ahead, strict=True)
            }
            self.layers = [found, places]
            self.ranked = [
                case(
                    ((f"{rank} = {wanted}", text) for rank, text in zip(ranks, texts, strict=True)),
                    self._none,
                )
                for wanted in range(1, ranking.count + 1)
            ]
        self.ranked += [self._none] * (ranking.count - len(self.ranked))

    def _are_level(self) -> bool:
        """Whether every subject that applies has the same loss, so that they rank in order."""
        return len(set(self._ranking.rises[1:])) <= 1 and all(len(s) == 1 for s in self._ranking.subjects)

    def _are_in_place(self) -> bool:
        """Whether a subject applies only if all before it do, so that its rank is known beforehand."""
        slots = [slots[0] for slots in self._ranking.subjects]
        return self._are_level() and all(
            before.tree == slot.tree and leaf in before.by_leaf and not before.by_leaf[leaf][-1][0]
            for before, slot in pairwise(slots)
            for leaf in slot.by_leaf
        )

    def _gate(self, gate: Gate, *more: str) -> str:
        return self._sql.all_of([*more, *map(self._sql.holds, gate)])

    def _by_leaf(self, slot: ReasonSlot, value: Callable[[int], str], otherwise: str | None) -> str:
        by_leaf = {}
        for leaf, wordings in slot.by_leaf.items():
            (last_gate, last) = wordings[-1]
            gated = [(self._gate(gate), value(number)) for gate, number in wordings if gate]
            by_leaf[leaf] = case(gated, otherwise if last_gate else value(last))
        return self._sql.chosen(self._leaves[slot.tree], by_leaf, otherwise, self._settled)

    def _loss(self, slots: list[ReasonSlot]) -> str:
        return _sum(
            [self._by_leaf(slot, lambda number: str(self._ranking.rises[number]), "0") for slot in slots]
        )

    def _text(self, slots: list[ReasonSlot], otherwise: str | None) -> str:
        def text(number: int) -> str:
            return self._sql.constant(self._ranking.texts[number])

        if len(slots) == 1:
            return self._by_leaf(slots[0], text, otherwise)
        lists = [
            (wordings, slot.tree, leaves)
            for slot in slots
            for wordings, leaves in slot.merged().items()
            if self._ranking.rises[wordings[0][1]] > 0
        ]
        whens = (
            (self._gate(gate, f"{self._leaves[tree]} IN ({', '.join(map(str, leaves))})"), text(number))
            for wordings, tree, leaves in sorted(lists, key=lambda one: -one[0][0][1])
            for gate, number in wordings
        )
        return case(whens, otherwise)


def _place(rivals: Sequence[str]) -> str:
    """One more than the number of conditions that hold."""
    return _sum(["1", *(f"CASE WHEN {is_ahead} THEN 1 ELSE 0 END" for is_ahead in rivals)])


def _sum(terms: Sequence[str]) -> str:
    return f"{BREAK}+ ".join(terms)
