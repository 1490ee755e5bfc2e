"""The ways in which a single tree is laid out for people."""

from collections.abc import Iterator

from bitao.explanation.wording import markdown
from bitao.explanation.wording.evidence import Evidence
from bitao.formatting import paragraphs, sentences
from bitao.model.conditions import conjunction
from bitao.model.ensemble import Ensemble
from bitao.model.splits import IsMissing


def as_list(evidence: Evidence) -> str:
    tree, blocks = evidence.model.tree, []
    for leaf, node in enumerate(tree.leaf_nodes.tolist()):
        counts = evidence.node_text(node, interval=True)
        if (fitted := evidence.fitted_probability(leaf)) is not None:
            counts += f"; fitted {evidence.rate_text(fitted)}"
        lines = [f"Leaf {leaf}: {evidence.statement(leaf)}  ({counts})"]
        conditions = evidence.wording.conditions_to(tree, node)
        lines += [f"  {'and' if index else ' if'} {text}" for index, text in enumerate(conditions)]
        blocks.append("\n".join(lines))
    return "\n\n".join([*blocks, paragraphs(*_notes(evidence, interval=True))])


def as_markdown(evidence: Evidence) -> str:
    model = evidence.model
    rows = [
        ["Leaf", "Rule", markdown.escaped(evidence.subject), "In training"],
        ["--:", ":--", ":--", ":--"],
    ]
    if model.is_classifier:
        rows[0].append("Fitted")
        rows[1].append("--:")
    for leaf, node in enumerate(model.tree.leaf_nodes.tolist()):
        figures = [evidence.prediction_text(leaf), evidence.node_text(node, interval=True)]
        if (fitted := evidence.fitted_probability(leaf)) is not None:
            figures.append(evidence.rate_text(fitted))
        rule = conjunction(evidence.wording.conditions_to(model.tree, node))
        rows.append([str(leaf), markdown.code(rule), *map(markdown.escaped, figures)])
    return markdown.table(rows, sentences(*_notes(evidence, interval=True)))


def as_tree(evidence: Evidence) -> str:
    tree, wording, lines = evidence.model.tree, evidence.wording, []
    # A node, its line's start, and the start of the lines below it.
    pending = [(0, "", "")]
    while pending:
        node, start, below = pending.pop()
        if (leaf := tree.leaf_number[node]) >= 0:
            lines.append(f"{start}{_leaf_text(evidence, node)}  leaf {leaf}")
            continue
        split = tree.nodes[node]
        lines.append(f"{start}{wording.question(split)}")
        yes, no = wording.side_name("yes", split, left=True), wording.side_name("no", split, left=False)
        pending.append((int(tree.right[node]), f"{below}└─ {no}: ", f"{below}   "))
        pending.append((int(tree.left[node]), f"{below}├─ {yes}: ", f"{below}│  "))
    return "\n".join([*lines, "", paragraphs(*_notes(evidence))])


def as_card(evidence: Evidence) -> str:
    model, wording, tree = evidence.model, evidence.wording, evidence.model.tree
    numbers = {node: number for number, node in enumerate(tree.decision_nodes.tolist(), 1)}
    width = len(str(len(numbers)))

    def then(node: int) -> str:
        return f"go to {numbers[node]}" if node in numbers else f"STOP: {_leaf_text(evidence, node)}"

    lines = [f"Decision card for {evidence.subject} (model {model.fingerprint[:12]})", ""]
    lines += [paragraphs(*_card_advice(model, numbers)), ""] if numbers else [then(0)]
    for node, number in numbers.items():
        lines.append(f"{number:>{width}}. {wording.question(tree.nodes[node])}?")
        lines += [
            f"{'':{width}}    {word:<3}  {then(side[node])}"
            for word, side in (("yes", tree.left), ("no", tree.right))
        ]
    notes = [*wording.value_notes(), wording.ratio_note(), evidence.caption(), evidence.decision_note()]
    notes += wording.stand_in_notes()
    return "\n".join([*lines, "", paragraphs(*notes)])


def _notes(evidence: Evidence, interval: bool = False) -> list[str]:
    return [evidence.caption(interval=interval), evidence.decision_note(), *evidence.wording.notes()]


def _leaf_text(evidence: Evidence, node: int) -> str:
    return f"{evidence.statement(evidence.model.tree.leaf_number[node])}  ({evidence.node_text(node)})"


def _card_advice(model: Ensemble, numbers: dict[int, int]) -> Iterator[str]:
    """What a reader must know before the first question."""
    yield "Start at 1, and follow the answers until STOP."
    asked = {
        number: split
        for node, number in numbers.items()
        if not isinstance(split := model.tree.nodes[node], IsMissing)
    }
    if not asked:
        return
    yield "Do not round. A value exactly on a limit is neither < nor > it."
    yes_at = ", ".join(str(number) for number, split in asked.items() if split.missing_left)
    has_levels = any(not model.schema[feature].is_numeric for feature in model.used_indices)
    unknown = "missing, or is a level that training never saw" if has_levels else "missing"
    reply = f"yes at {yes_at}, and no at any other" if yes_at else "no"
    if not model.has_stand_ins:
        yield f"If any value that a question names is {unknown}, answer {reply}."
        return
    yield f"If a value that a question names is {unknown}, use its stand-in: see the notes below."
    if any(None in split.stand_ins for split in asked.values()):
        yield f"If it has none, answer {reply}."
