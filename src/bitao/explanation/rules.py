"""A tree as one rule for each leaf."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

from bitao.errors import BitaoError
from bitao.explanation.wording import layouts
from bitao.explanation.wording.evidence import Evidence
from bitao.explanation.wording.labels import Labels
from bitao.explanation.wording.people import Wording
from bitao.intervals import Estimate
from bitao.model.conditions import conjunction
from bitao.model.target import ClassLabel
from bitao.model.tree import conditions_to

if TYPE_CHECKING:
    from bitao.model.ensemble import Ensemble


@dataclass(frozen=True)
class Rule:
    """One leaf. `rate` is the share of its training rows that are of `rate_class`: a ratio of raw counts.

    `rate_class` is the event when there are two classes, and otherwise the predicted class.
    `text` and `conditions` are in the grammar that programs read, and leave nothing unsaid.
    """

    leaf: int
    node: int
    text: str
    conditions: tuple[str, ...]
    prediction: ClassLabel
    rows: int
    probabilities: dict[str, float] | None = None
    class_rows: dict[str, int] | None = None
    rate_class: str | None = None
    rate: float | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class Rules(Sequence[Rule]):
    """A model's rules in leaf order. Printing it gives them as people read them."""

    def __init__(self, model: Ensemble, labels: Labels | None = None) -> None:
        self.model, self.wording = model, Wording(model, labels)
        self._rules = tuple(_rule(model, leaf) for leaf in range(model.tree.n_leaves))

    def __len__(self) -> int:
        return len(self._rules)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Rule]: ...
    def __getitem__(self, index: int | slice) -> Rule | Sequence[Rule]:
        return self._rules[index]

    @cached_property
    def evidence(self) -> Evidence:
        figures = [] if self.model.is_classifier else self.model.predictions.prediction.tolist()
        rates = [rule.rate for rule in self._rules if rule.rate is not None]
        # A risk and the cut-off must not print alike when they differ.
        if (cutoff := self.model.target.cutoff) is not None:
            rates += [cutoff, min(self.model.risks.tolist(), key=lambda risk: abs(risk - cutoff))]
        return Evidence(self.wording, self.model.statistics, rates, figures)

    def rate_text(self, rate: float) -> str:
        """A rate with enough digits to tell this model's leaves apart."""
        return self.evidence.rate_text(rate)

    def prediction_text(self, rule: Rule) -> str:
        """The class, or the value with enough digits to tell the leaves apart."""
        return self.evidence.prediction_text(rule.leaf)

    def evidence_text(self, rule: Rule, *, interval: bool = False, named: bool = False) -> str:
        """`23 of 113, 20%`."""
        return self.evidence.node_text(
            rule.node, rated_class(self.model, rule.node), interval=interval, named=named
        )

    def format(self, form: str = "text", *, labels: Labels | None = None) -> str:
        """`text` has a rule for each leaf, `tree` each test once, and `card` is one page to decide by."""
        if form not in layouts.LAYOUTS:
            raise BitaoError(f"The format must be one of {', '.join(layouts.LAYOUTS)}, not {form!r}.")
        return layouts.LAYOUTS[form](Rules(self.model, labels) if labels else self)

    def __str__(self) -> str:
        return self.format()

    __repr__ = __str__


def rated_class(model: Ensemble, node: int) -> int | None:
    """The class whose rate speaks for a node: the event, a leaf's answer, or the commonest."""
    counts, leaf = model.statistics.class_rows, model.tree.leaf_number[node]
    if counts is None or model.target.event is not None:
        return model.target.event
    return int(model.predictions.prediction[leaf] if leaf >= 0 else counts[node].argmax())


def training_estimate(model: Ensemble, node: int) -> Estimate:
    """A node's rate, or its mean, over its training rows."""
    return model.statistics.estimate(node, rated_class(model, node))


def _rule(model: Ensemble, leaf: int) -> Rule:
    node = int(model.tree.leaf_nodes[leaf])
    conditions = tuple(
        condition.text(model.schema) for condition in conditions_to(model.tree, model.schema, node)
    )
    rows = int(model.statistics.rows[node])
    common = (leaf, node, conjunction(conditions), conditions, model.predicted_labels[leaf], rows)
    rated = rated_class(model, node)
    if rated is None or model.predictions.probabilities is None or model.statistics.class_rows is None:
        return Rule(*common)
    names, counts = model.target.class_texts, model.statistics.class_rows[node].tolist()
    return Rule(
        *common,
        probabilities=dict(zip(names, model.predictions.probabilities[leaf].tolist(), strict=True)),
        class_rows=dict(zip(names, counts, strict=True)),
        rate_class=names[rated],
        rate=counts[rated] / rows if rows else None,
    )
