"""A model's reasons, in a form that needs only whole numbers and look-ups."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from bitao.explanation.reasons import Gate, ReasonTable
from bitao.explanation.reasons.table import PARTS_OF_A_POINT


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
    highest-numbered one. Subjects with a loss above 0 rank by it, and then in order. Where one leaf holds all
    of a row's reasons they are ranked beforehand, so a subject is a place in that list, and every rise is 1.
    """

    def __init__(self, table: ReasonTable) -> None:
        self.count = table.count
        is_ranked = len(table.by_leaf) == 1 and all(
            len({reason.subject for reason in reasons}) == len(reasons) for reasons in table.by_leaf[0]
        )
        found = []
        for tree, by_leaf in enumerate(table.by_leaf):
            for leaf, reasons in enumerate(by_leaf):
                seen, certain = Counter[int](), 0
                ordered_reasons = sorted(reasons, key=lambda reason: (-reason.rise, reason.subject))
                for place, reason in enumerate(ordered_reasons if is_ranked else reasons):
                    subject, rise = (
                        (place, 1) if is_ranked else (reason.subject, int(reason.rise * PARTS_OF_A_POINT))
                    )
                    if not is_ranked or certain < table.count:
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
        # Whether a subject can have a wording and yet no loss.
        self.has_offsets = min(self.rises) < 0
        self.subjects = [list(subjects[subject].values()) for subject in sorted(subjects)]

    @property
    def gates(self) -> list[Gate]:
        lists = (wordings for slots in self.subjects for slot in slots for wordings in slot.by_leaf.values())
        return list(dict.fromkeys(gate for wordings in lists for gate, _ in wordings if gate))
