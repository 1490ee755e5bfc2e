"""A model as PMML 4.4: a tree as a TreeModel, and a sum of trees as a Scorecard.

A predicate reads one field, so each pair's line is a derived field:

    <DerivedField name="debt - 0.42*income"> ... </DerivedField>
    <Node id="0" score="bad">
      <SimplePredicate field="debt - 0.42*income" operator="lessThan" value="1250.5"/>
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from bitao.compiler.lowering import Chain
from bitao.compiler.pmml.conditions import ALWAYS, Predicates, Truths
from bitao.compiler.pmml.fields import Fields
from bitao.compiler.pmml.markup import (
    apply,
    constant,
    data_type,
    element,
    field,
    looked_up,
    table,
    text_element,
)
from bitao.compiler.pmml.reasons import RankedReasons, baselines
from bitao.compiler.program import Program
from bitao.compiler.stamp import MARK, WRITTEN_BY
from bitao.compiler.verification.comparing import expected_outputs
from bitao.compiler.verification.probes import probes, some_rows
from bitao.errors import BitaoError, Option
from bitao.explanation.outputs import Outputs
from bitao.explanation.reasons import ReasonCodes
from bitao.explanation.wording.labels import Labels
from bitao.model.characteristics import characteristics_of
from bitao.model.links import StepLink
from bitao.model.tree import conditions_to
from bitao.version import __version__

_VERIFICATION_ROWS = 100


def to_pmml(
    model: Any,
    *,
    rule: bool = False,
    reasons: int = 0,
    reason_codes: ReasonCodes | None = None,
    labels: Labels | None = None,
    contributions: bool = False,
    output_prefix: str = "",
) -> str:
    """A PMML 4.4 document, to be saved as UTF-8. Its outputs are named as in SQL."""
    program = Program(model, rule, reasons, reason_codes, labels, contributions)
    kind = TreeDocument if program.model.is_single_tree else ScorecardDocument
    return kind(program, output_prefix).text()


class Document(ABC):
    """What PMML's two kinds of model have in common."""

    def __init__(self, program: Program, output_prefix: str) -> None:
        self.program, self.model, self.outputs = program, program.model, program.outputs
        self.names = {name: output_prefix + name for name in program.outputs.names}
        for name in self.model.used_features:
            if name in self.names.values():
                raise BitaoError(
                    f"PMML cannot have a column and an output both named {name!r}. Set outputs apart with ",
                    Option("output_prefix"),
                    ".",
                )
        self.total = self.names[program.outputs.key_name]
        self.fields = Fields(program.schema, self.names.values())
        self.predicates = Predicates(self.fields)

    @abstractmethod
    def model_tag(self) -> tuple[str, dict[str, Any]]:
        """The model's element, and its attributes."""

    @abstractmethod
    def target_field(self) -> tuple[str, str]:
        """The name and the declaration of what that element itself predicts."""

    @abstractmethod
    def output_fields(self) -> Iterator[str]: ...

    @abstractmethod
    def body(self) -> str: ...

    def text(self) -> str:
        program, model, (target, declared) = self.program, self.model, self.target_field()
        # These two derive the fields that they read.
        body, outputs = self.body(), element("Output", *self.output_fields())
        inputs = (
            element("MiningField", name=name, invalidValueTreatment="asMissing")
            for name in model.used_features
        )
        parts = [
            element("MiningSchema", *inputs, element("MiningField", name=target, usageType="target")),
            outputs,
        ]
        if self.fields.derived:
            parts.append(element("LocalTransformations", *self.fields.derived))
        header = element(
            "Header",
            element("Application", name="bitao", version=__version__),
            text_element("Annotation", f"{MARK} {program.stamp('pmml')}"),
            description=f"{program.title} for {model.target.name}. {WRITTEN_BY}",
            modelVersion=model.fingerprint,
        )
        dictionary = element("DataDictionary", *map(self.fields.declared, model.used_indices), declared)
        tag, attributes = self.model_tag()
        own = element(tag, *parts, body, self._verification(), **attributes)
        document = element(
            "PMML", header, dictionary, own, xmlns="http://www.dmg.org/PMML-4_4", version="4.4"
        )
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'

    def output(
        self, name: str, kind: str, *expression: str, feature: str = "transformedValue", **more: Any
    ) -> str:
        optype = "continuous" if kind in ("double", "integer") else "categorical"
        return element(
            "OutputField",
            *expression,
            name=self.names[name],
            optype=optype,
            dataType=kind,
            feature=feature,
            **more,
        )

    def by_total(self, name: str, values: list[Any]) -> str:
        """An output that has a value for each total."""
        runs = [
            list(run)
            for _, run in groupby(zip(self.program.totals, values, strict=True), lambda item: item[1])
        ]
        if len(runs) == 2:
            is_first = apply("lessThan", field(self.total), constant(runs[1][0][0]))
            expression = apply("if", is_first, constant(values[0]), constant(values[-1]))
        else:
            expression = looked_up(self.total, dict(zip(self.program.totals, values, strict=True)))
        return self.output(name, data_type(values), expression)

    def ranked_reasons(self) -> Iterator[str]:
        if self.program.ranking:
            ranked = RankedReasons(self.program, self.program.ranking, self.fields, self.total)
            yield from ranked.steps
            for name, expression in zip(self.outputs.reason_names, ranked.texts, strict=True):
                yield self.output(name, "string", expression)

    def _verification(self) -> str:
        """Some of the rows that `verify` makes, which an engine checks as it loads the model."""
        made = probes(self.model)
        right = expected_outputs(Outputs(self.model), made)
        rows = some_rows(right[self.outputs.key_name], _VERIFICATION_ROWS)
        columns = made.given | {self.names[name]: values for name, values in right.items()}
        fields = (
            element("VerificationField", field=name, column=f"c{at}", precision=1e-12)
            for at, name in enumerate(columns)
        )
        cells = zip(*(values[rows].tolist() for values in columns.values()), strict=True)
        # A missing value is a cell left out.
        records = (
            {f"c{at}": v for at, v in enumerate(row) if v == v and v not in (None, "")} for row in cells
        )
        return element(
            "ModelVerification", element("VerificationFields", *fields), table(records), recordCount=len(rows)
        )


class TreeDocument(Document):
    def model_tag(self) -> tuple[str, dict[str, Any]]:
        return "TreeModel", {"functionName": "classification" if self.model.is_classifier else "regression"}

    def target_field(self) -> tuple[str, str]:
        name, classes = self.fields.spare(self.model.target.name), self.model.classes
        if classes is None:
            return name, element("DataField", name=name, optype="continuous", dataType="double")
        values = (element("Value", value=label) for label in classes)
        return name, element(
            "DataField", *values, name=name, optype="categorical", dataType=data_type(classes)
        )

    def output_fields(self) -> Iterator[str]:
        outputs, classes = self.outputs, self.model.classes
        yield self.output(outputs.key_name, "integer", feature="entityId")
        yield self.output("prediction", data_type(classes or [0.0]), feature="predictedValue")
        for name, label in zip(outputs.probability_names, classes or (), strict=True):
            yield self.output(name, "double", feature="probability", value=label)
        if outputs.rule:
            yield self.by_total("rule", outputs.rule_texts)
        yield from self.ranked_reasons()

    def body(self) -> str:
        return self._node(self.program.chains[0], ALWAYS)

    def _node(self, chain: Chain, predicate: str) -> str:
        """A row takes the first child whose predicate holds."""
        if not chain.branches:
            return self._leaf(chain.leaf, predicate)
        children = [
            self._node(branch.then, self.predicates.holds(branch.condition)) for branch in chain.branches
        ]
        return element(
            "Node", predicate, *children, self._leaf(chain.leaf, ALWAYS), id=f"node {chain.branches[0].node}"
        )

    def _leaf(self, leaf: int, predicate: str) -> str:
        model, shares = self.model, []
        node, statistics = model.tree.leaf_nodes[leaf], model.statistics
        if model.predictions.probabilities is not None and statistics.class_rows is not None:
            by_class = (
                model.classes or (),
                statistics.class_rows[node].tolist(),
                model.predictions.probabilities[leaf].tolist(),
            )
            shares = [
                element("ScoreDistribution", value=label, recordCount=rows, probability=probability)
                for label, rows, probability in zip(*by_class, strict=True)
            ]
        score, rows = model.predicted_labels[leaf], int(statistics.rows[node])
        return element("Node", predicate, *shares, id=leaf, score=score, recordCount=rows)


class ScorecardDocument(Document):
    """A Scorecard predicts only its points, so the predictions are outputs that look those up."""

    def __init__(self, program: Program, output_prefix: str) -> None:
        super().__init__(program, output_prefix)
        self._baselines = baselines(program)

    def model_tag(self) -> tuple[str, dict[str, Any]]:
        return "Scorecard", {
            "functionName": "regression",
            "initialScore": self.program.base,
            "useReasonCodes": self._baselines is not None,
            "reasonCodeAlgorithm": self._baselines and self._baselines.algorithm,
        }

    def target_field(self) -> tuple[str, str]:
        name = self.fields.spare("score")
        return name, element("DataField", name=name, optype="continuous", dataType="double")

    def output_fields(self) -> Iterator[str]:
        model, outputs = self.model, self.outputs
        yield self.output(outputs.key_name, "integer", feature="predictedValue")
        if isinstance(model.link, StepLink):
            numerator, denominator = map(constant, model.link.fraction)
            yield self.output(
                "prediction", "double", apply("/", apply("*", field(self.total), numerator), denominator)
            )
        else:
            yield self.by_total("prediction", list(model.predicted_labels))
        if model.predictions.probabilities is not None:
            yield from map(
                self.by_total, outputs.probability_names, model.predictions.probabilities.T.tolist()
            )
        if self._baselines:
            for rank, name in enumerate(outputs.reason_names, 1):
                yield self.output(name, "string", feature="reasonCode", rank=rank)
        else:
            yield from self.ranked_reasons()
        parts = map(Truths(self.fields).tree, self.program.chains, self.program.leaf_values)
        for name, part in zip(outputs.contribution_names, parts, strict=False):
            yield self.output(name, "integer", part)

    def body(self) -> str:
        names = [one.name for one in characteristics_of(self.model)] or ["constant"]
        order = self._baselines.points if self._baselines else dict.fromkeys(range(len(self.program.trees)))
        characteristics = (
            element("Characteristic", *self._attributes(tree), name=names[tree], baselineScore=baseline)
            for tree, baseline in order.items()
        )
        return element("Characteristics", *characteristics)

    def _attributes(self, tree: int) -> Iterator[str]:
        """One for each leaf; or, with reason codes, for each wording in it. The first that holds applies."""
        own, reasons, holds = self.program.trees[tree], self.outputs.reason_table, self.predicates.holds
        for leaf, node in enumerate(own.leaf_nodes.tolist()):
            path = [*map(holds, conditions_to(own, self.program.schema, node))]
            wordings: Any = [((), None)]
            if reasons and self._baselines:
                wordings = next((reason.wordings for reason in reasons.by_leaf[tree][leaf]), [((), "")])
            for gate, text in wordings:
                predicate = self.predicates.all_of([*path, *map(holds, gate)] or [ALWAYS])
                yield element(
                    "Attribute", predicate, partialScore=self.program.leaf_values[tree][leaf], reasonCode=text
                )
