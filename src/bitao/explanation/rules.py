"""A tree as one rule for each leaf."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from bitao.explanation.formats import Listing, PrintedSplit
from bitao.explanation.paths import PathWording
from bitao.explanation.reasons.charges import Charges, charges_of
from bitao.explanation.results import Row, Step
from bitao.explanation.wording import layouts
from bitao.formatting import class_name, counted, number_text, sentences
from bitao.model.conditions import conjunction
from bitao.model.target import ClassLabel, class_text
from bitao.model.tree import conditions_to

_LAYOUTS = {
    "text": layouts.as_list,
    "tree": layouts.as_tree,
    "card": layouts.as_card,
    "markdown": layouts.as_markdown,
}
_FIGURES = ("rows", "events", "exposure", "enough_follow_up", "rate_class", "rate", "rate_low", "rate_high")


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


class Rules(Listing[Rule]):
    """A tree's rules in leaf order. Printing it gives them as people read them."""

    model_noun, split_noun, band_noun = "decision tree", "node", "leaf"
    size_noun, leaf_heading = "leaf", "prediction"

    @cached_property
    def _entries(self) -> tuple[Rule, ...]:
        return tuple(map(self._rule, range(self.size)))

    def _rule(self, leaf: int) -> Rule:
        model, node = self.model, int(self.model.tree.leaf_nodes[leaf])
        conditions = tuple(one.text(model.schema) for one in conditions_to(model.tree, model.schema, node))
        rows, probabilities = int(model.statistics.rows[node]), model.predictions.probabilities
        common = (leaf, node, conjunction(conditions), conditions, model.predicted_labels[leaf], rows)
        rated = self.evidence.rated_class(node)
        if rated is None or probabilities is None or model.statistics.class_rows is None:
            return Rule(*common)
        names, counts = model.target.class_texts, model.statistics.class_rows[node].tolist()
        return Rule(
            *common,
            probabilities=dict(zip(names, probabilities[leaf].tolist(), strict=True)),
            class_rows=dict(zip(names, counts, strict=True)),
            rate_class=names[rated],
            rate=counts[rated] / rows if rows else None,
        )

    def _laid_out(self, form: str) -> str:
        return _LAYOUTS[form](self.evidence)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"rules": list(map(self._with_estimate, self))}

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {"leaf": rule.leaf, "rule": rule.text, "prediction": class_text(rule.prediction)}
            | {key: figures[key] for key in _FIGURES if key in figures}
            | {f"p_{name}": share for name, share in (rule.probabilities or {}).items()}
            | {f"rows_{name}": count for name, count in (rule.class_rows or {}).items()}
            for rule, figures in zip(self, map(self._with_estimate, self), strict=True)
        ]

    def _with_estimate(self, rule: Rule) -> dict[str, Any]:
        record = {key: value for key, value in rule.to_dict().items() if value is not None}
        statistics, node = self.model.statistics, rule.node
        if statistics.events is not None and statistics.exposure is not None:
            record |= {"events": statistics.events[node].item(), "exposure": statistics.exposure[node].item()}
        elif survival := statistics.survival:
            record |= {
                "events": survival.events[node].item(),
                "enough_follow_up": survival.enough[node].item(),
            }
        elif not self.model.is_classifier:
            return record
        estimate = self.evidence.estimate(node)
        return record | {"rate": estimate.value, "rate_low": estimate.low, "rate_high": estimate.high}

    def splits(self) -> list[PrintedSplit]:
        tree = self.model.tree

        def goal(node: int) -> str:
            return f"leaf {tree.leaf_number[node]}" if tree.leaf_number[node] >= 0 else f"node {node}"

        return [
            PrintedSplit(
                number=node,
                tree=0,
                node=node,
                features=tree.nodes[node].features,
                words=self.wording.question(tree.nodes[node]),
                outcomes=(goal(tree.left[node]), goal(tree.right[node])),
            )
            for node in tree.decision_nodes.tolist()
        ]

    @property
    def size(self) -> int:
        return self.model.tree.n_leaves

    def size_text(self) -> str:
        return f"{counted(self.size, 'leaf')}, depth {self.model.tree.max_depth}"

    def pairs_text(self) -> str:
        n_pairs, n_splits = self.model.n_pairs, self.model.n_splits
        return f"{n_pairs} of {counted(n_splits, 'condition')} on two features" if n_splits else ""

    def pairs_note(self) -> str:
        if not (n_pairs := self.model.n_pairs):
            return "Each condition is on one feature."
        verb = "weighs" if n_pairs == 1 else "weigh"
        return f"Of its {counted(self.model.n_splits, 'condition')}, {n_pairs} {verb} two features together."

    def leaf_text(self, tree: int, leaf: int) -> str:
        return f"leaf {leaf}: {self.evidence.prediction_text(leaf)}"

    def procedure(self) -> str:
        tree, target, decision = self.model.tree, self.model.target, ""
        if target.event is not None and target.cutoff is not None:
            event, cutoff = class_name(self.evidence.class_text(target.event)), number_text(target.cutoff)
            decision = f"That is {event} where the probability of {event} is at least {cutoff}."
        return sentences(
            f"A row is checked against at most {counted(tree.max_depth, 'condition')},",
            f"and so reaches one of {counted(tree.n_leaves, 'leaf')}.",
            "Every row in a leaf gets the same prediction.",
            decision,
        )

    def importance_basis(self) -> str:
        loss = "impurity" if self.model.is_classifier else "squared error"
        return f"the fall in {loss} over the training rows"

    def total_text(self, total: int) -> str:
        return f"leaf {total}"

    def band_text(self, band: int) -> str:
        return str(band)

    def band_place(self, band: int) -> str:
        return f"in leaf {band}"

    # One row's path

    def place_text(self, total: int) -> str:
        return f"Leaf {total}"

    def steps(self, row: Row) -> Iterator[Step]:
        return self._path.steps(row)

    def explanation_fields(self, row: Row, total: int) -> dict[str, Any]:
        rule = self[total]
        conditions = conditions_to(self.model.tree, self.model.schema, rule.node)
        words = [self._path.condition_met(row, condition) for condition in conditions]
        return {"rule": rule.text, "rule_words": conjunction(words)}

    def support(self, row: Row) -> list[str]:
        (leaf,) = self.model.leaves_of(row.encoded)
        credits = sorted(self._credits[leaf], key=lambda one: -one.rise)
        return [self._path.condition_met(row, credit.against[0]) for credit in credits]

    @cached_property
    def _path(self) -> PathWording:
        return PathWording(self.wording)

    @cached_property
    def _credits(self) -> Charges:
        return charges_of(self.model, towards_event=False)
