"""The three ways in which a tree is laid out for people."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from bitao.formatting import level_text, number_text
from bitao.model.splits import IsMissing

if TYPE_CHECKING:
    from bitao.explanation.rules import Rule, Rules
    from bitao.model.ensemble import Ensemble

_PAGE_WIDTH = 96


def paragraphs(texts: Iterable[str]) -> str:
    return "\n".join(textwrap.fill(text, _PAGE_WIDTH, break_on_hyphens=False) for text in texts if text)


def decision_note(model: Ensemble) -> str:
    """Why a prediction need not follow the counts beside it."""
    target = model.target
    if target.cutoff is not None and target.event is not None:
        event = level_text(target.class_texts[target.event])
        return f"The model predicts {event} from a fitted probability of {number_text(target.cutoff)}."
    return (
        "A prediction follows the fitted probability, which may differ from the raw rate."
        * model.is_classifier
    )


def fitted_text(rules: Rules, rule: Rule) -> str:
    """The probability that decides the prediction, which smoothing and weights part from the rate."""
    return rules.rate_text(rule.probabilities[str(rule.rate_class)]) if rule.probabilities else ""


def as_list(rules: Rules) -> str:
    blocks = []
    for rule in rules:
        evidence = "; fitted ".join(
            filter(None, (rules.evidence_text(rule, interval=True), fitted_text(rules, rule)))
        )
        lines = [f"Leaf {rule.leaf}: {rules.evidence.answer_text(rule.leaf)}  ({evidence})"]
        conditions = rules.wording.conditions_to(rules.model.tree, rule.node)
        lines += [f"  {'and' if index else ' if'} {text}" for index, text in enumerate(conditions)]
        blocks.append("\n".join(lines))
    notes = [rules.evidence.caption(interval=True), decision_note(rules.model), *rules.wording.notes()]
    return "\n\n".join([*blocks, paragraphs(notes)])


def _leaf_text(rules: Rules, node: int) -> str:
    rule = rules[rules.model.tree.leaf_number[node]]
    return f"{rules.evidence.answer_text(rule.leaf)}  ({rules.evidence_text(rule)})"


def as_tree(rules: Rules) -> str:
    tree, wording, lines = rules.model.tree, rules.wording, []
    # A node, its line's start, and the start of the lines below it.
    pending = [(0, "", "")]
    while pending:
        node, start, below = pending.pop()
        if (leaf := tree.leaf_number[node]) >= 0:
            lines.append(f"{start}{_leaf_text(rules, node)}  leaf {leaf}")
            continue
        lines.append(f"{start}{wording.question(tree.nodes[node])}")
        yes, no = (
            word + " or missing" * (wording.takes_gaps(tree.nodes[node], left))
            for word, left in (("yes", True), ("no", False))
        )
        pending.append((int(tree.right[node]), f"{below}└─ {no}: ", f"{below}   "))
        pending.append((int(tree.left[node]), f"{below}├─ {yes}: ", f"{below}│  "))
    notes = [rules.evidence.caption(), decision_note(rules.model), *wording.notes()]
    return "\n".join([*lines, "", paragraphs(notes)])


def as_card(rules: Rules) -> str:
    model, wording = rules.model, rules.wording
    tree = model.tree
    numbers = {node: number for number, node in enumerate(tree.decision_nodes.tolist(), 1)}
    width = len(str(len(numbers)))

    def then(node: int) -> str:
        return f"go to {numbers[node]}" if node in numbers else f"STOP: {_leaf_text(rules, node)}"

    lines = [f"Decision card for {rules.evidence.subject} (model {model.fingerprint[:12]})", ""]
    start = ["Start at 1, and follow the answers until STOP.", *_card_advice(model, numbers)]
    lines += [paragraphs(start), ""] if numbers else [then(0)]
    for node, number in numbers.items():
        lines.append(f"{number:>{width}}. {wording.question(tree.nodes[node])}?")
        lines += [
            f"{'':{width}}    {word:<3}  {then(side[node])}"
            for word, side in (("yes", tree.left), ("no", tree.right))
        ]
    notes = [
        *wording.value_notes(),
        wording.ratio_note() or "",
        rules.evidence.caption(),
        decision_note(model),
    ]
    return "\n".join([*lines, "", paragraphs(notes)])


def _card_advice(model: Ensemble, numbers: dict[int, int]) -> list[str]:
    """What a reader must know before the first question."""
    asked = {
        number: test
        for node, number in numbers.items()
        if not isinstance(test := model.tree.nodes[node], IsMissing)
    }
    yes_at = ", ".join(str(number) for number, test in asked.items() if test.missing_left)
    has_levels = any(not model.schema[feature].is_numeric for feature in model.used_indices)
    unknown = "missing" + ", or is a level that training never saw" * has_levels
    gaps = (
        f"If any value that a question names is {unknown}, "
        f"answer {f'yes at {yes_at}, and no at any other' if yes_at else 'no'}."
    )
    return ["Do not round. A value exactly on a limit is neither < nor > it.", gaps] * bool(asked)


LAYOUTS: dict[str, Callable[[Rules], str]] = {"text": as_list, "tree": as_tree, "card": as_card}
