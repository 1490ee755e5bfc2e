"""Reasons in PMML: as a Scorecard's own reason codes where those can say them, and else as expressions."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from bitao.compiler.pmml.conditions import Truths
from bitao.compiler.pmml.fields import Fields
from bitao.compiler.pmml.markup import apply, constant, element, field, looked_up
from bitao.compiler.program import Program
from bitao.compiler.ranking import Ranking, ReasonSlot


class Baselines(NamedTuple):
    """PMML ranks characteristics by how far a row's points fall on the bad side of each one's baseline."""

    algorithm: str
    # By tree, in the order that breaks ties.
    points: dict[int, float]


def baselines(program: Program) -> Baselines | None:
    """None unless PMML's ranking would be exactly the model's."""
    table = program.outputs.reason_table
    if table is None or table.always or not (sign := table.sign):
        return None
    found, texts, subjects = {}, dict[str, int](), {}
    for tree, (by_leaf, values) in enumerate(zip(table.by_leaf, program.leaf_values, strict=False)):
        given = [(reasons[0], value) for reasons, value in zip(by_leaf, values, strict=True) if reasons]
        idle = [value for reasons, value in zip(by_leaf, values, strict=True) if not reasons]
        own = {value - sign * reason.rise for reason, value in given} or {
            sign * max(sign * v for v in values)
        }
        found[tree] = baseline = min(own)
        subjects[tree] = {reason.subject for reason, _ in given}
        if (
            len(own) > 1
            or len(subjects[tree]) > 1
            or any(reason.rise < 0 for reason, _ in given)
            or any(sign * (value - baseline) > 0 for value in idle)
            or any(reason.wordings[-1][0] for reason, _ in given)
            # An engine adds up the points of characteristics that give one text.
            or any(texts.setdefault(text, tree) != tree for reason, _ in given for _, text in reason.wordings)
        ):
            return None
    numbers = [number for own_subjects in subjects.values() for number in own_subjects]
    if not numbers or len(set(numbers)) < len(numbers):
        return None
    order = sorted(found, key=lambda tree: min(subjects[tree], default=max(numbers)))
    return Baselines("pointsAbove" if sign > 0 else "pointsBelow", {tree: found[tree] for tree in order})


class RankedReasons:
    """`steps` are outputs that only later ones read, and `texts` has the expression for each rank."""

    def __init__(self, program: Program, ranking: Ranking, fields: Fields, total: str) -> None:
        self._fields, self._truths = fields, Truths(fields)
        self.steps: list[str] = []
        self._leaves = [total]
        if not program.total_is_leaf:
            self._leaves = [
                self._step(f"leaf_{n}", self._truths.tree(chain, range(program.trees[n].n_leaves)))
                for n, chain in enumerate(program.chains)
            ]
        # One number holds a subject's loss, then its place in a tie, and last its wording.
        n_subjects, n_wordings, standings = len(ranking.subjects), len(ranking.texts), []
        for subject, slots in enumerate(ranking.subjects):
            loss = apply("sum", *self._terms(slots, lambda n: ranking.rises[n] * n_subjects * n_wordings))
            tie = _number((n_subjects - 1 - subject) * n_wordings)
            standing = apply("sum", loss, tie, apply("max", *self._terms(slots, int)))
            if ranking.has_offsets:
                standing = apply("if", apply("greaterThan", loss, _number(0)), standing, _number(0))
            standings.append(field(self._step(f"subject_{subject}", standing)))
        self.texts, behind = [], standings
        for rank in range(1, ranking.count + 1):
            top = field(self._step(f"standing_{rank}", apply("max", _number(0), *behind)))
            wording = self._step(f"wording_{rank}", apply("modulo", top, _number(n_wordings)), "integer")
            self.texts.append(
                looked_up(wording, dict(enumerate(ranking.texts[1:], 1)), "") if standings else constant("")
            )
            behind = [apply("if", apply("lessThan", own, top), own, _number(0)) for own in standings]

    def _step(self, name: str, expression: str, kind: str = "double") -> str:
        name = self._fields.spare(name)
        self.steps.append(
            element(
                "OutputField",
                expression,
                name=name,
                optype="continuous",
                dataType=kind,
                feature="transformedValue",
                isFinalResult=False,
            )
        )
        return name

    def _terms(self, slots: Sequence[ReasonSlot], value: Callable[[int], int]) -> Iterator[str]:
        """For each group of leaves, the `value` of the wording that applies there, and 0 elsewhere."""
        truths = self._truths
        yield _number(0)
        for slot in slots:
            for wordings, leaves in slot.merged().items():
                found = _number(0)
                for gate, number in reversed(wordings):
                    own = _number(value(number))
                    found = (
                        apply("if", truths.all_of([*map(truths.holds, gate)]), own, found) if gate else own
                    )
                in_leaves = apply("isIn", field(self._leaves[slot.tree]), *map(constant, leaves))
                yield apply("if", in_leaves, found, _number(0))


def _number(whole: int) -> str:
    """As a double, since an engine's integers may have only 32 bits."""
    return constant(float(whole))
