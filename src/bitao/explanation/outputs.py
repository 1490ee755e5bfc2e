"""The columns of a model's output: their names, types and order, in files, exports and the service alike."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitao.columns import Column, TextColumn
from bitao.errors import BitaoError, Option
from bitao.explanation.reasons import ReasonCodes, ReasonTable, reason_table
from bitao.explanation.rules import Rules
from bitao.explanation.wording.labels import Labels
from bitao.model.characteristics import characteristics_of, contributions
from bitao.model.ensemble import Ensemble
from bitao.model.schema import as_text_column

OutputType = Literal["integer", "number", "boolean", "text"]
_TYPES: dict[type, OutputType] = {int: "integer", float: "number", bool: "boolean", str: "text"}


class Output(NamedTuple):
    name: str
    type: OutputType


@dataclass
class Outputs:
    """The `leaf` or `points`; `prediction`; `p_<class>`; then `rule`, the reasons and the contributions."""

    model: Ensemble
    rule: bool = False
    reasons: int = 0
    reason_codes: ReasonCodes | None = None
    labels: Labels | None = None
    contributions: bool = False
    reason_table: ReasonTable | None = field(init=False)

    def __post_init__(self) -> None:
        if self.reason_codes and not self.reasons:
            raise BitaoError(
                "Reason codes only set the wording. Say how many reasons to give with ",
                Option("reasons"),
                ".",
            )
        if self.rule and not self.model.is_single_tree:
            raise BitaoError(
                "A scorecard has no one rule for a row. Ask for ", Option("reasons"), " instead."
            )
        if self.contributions and self.model.is_single_tree:
            raise BitaoError(
                "Contributions are a scorecard's points, and this model is a tree. Ask for ",
                Option("rule", True),
                " instead.",
            )
        self.reason_table = (
            reason_table(self.model, self.reasons, self.reason_codes, self.labels) if self.reasons else None
        )

    @property
    def key_name(self) -> str:
        """The whole number that fixes the prediction."""
        return self.model.link.total_name

    @property
    def prediction_type(self) -> OutputType:
        return _TYPES[type(self.model.predicted_labels[0])]

    @property
    def probability_names(self) -> list[str]:
        return [f"p_{text}" for text in self.model.target.class_texts]

    @property
    def reason_names(self) -> list[str]:
        return [f"reason_{rank}" for rank in range(1, self.reasons + 1)]

    @cached_property
    def contribution_names(self) -> list[str]:
        """For the points that each characteristic gives."""
        return [f"points_{one.name}" for one in characteristics_of(self.model)] if self.contributions else []

    @property
    def text_names(self) -> list[str]:
        return ["rule", *self.reason_names] if self.rule else self.reason_names

    @property
    def columns(self) -> list[Output]:
        return [
            Output(self.key_name, "integer"),
            Output("prediction", self.prediction_type),
            *(Output(name, "number") for name in self.probability_names),
            *(Output(name, "text") for name in self.text_names),
            *(Output(name, "integer") for name in self.contribution_names),
        ]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def rule_texts(self) -> list[str]:
        return [rule.text for rule in Rules(self.model)] if self.model.is_single_tree else []

    def of(self, encoded: NDArray[np.float64]) -> dict[str, Column]:
        """Every column, for some encoded rows. A reason that a row lacks is missing."""
        model, leaves = self.model, self.model.apply_encoded(encoded)
        numbers, table = model.prediction_index(leaves), model.predictions
        values: list[Column] = [numbers + model.lowest_total]
        if self.prediction_type == "text":
            values.append(TextColumn(table.prediction[numbers], model.target.class_texts))
        else:
            values.append(np.array(model.predicted_labels)[numbers])
        if table.probabilities is not None:
            values += [column[numbers] for column in table.probabilities.T]
        if self.rule:
            values.append(TextColumn(leaves, self.rule_texts))
        if self.reason_table:
            texts = self.reason_table.for_rows(encoded, leaves)
            values += [as_text_column(np.where(ranked == "", np.array(None), ranked)) for ranked in texts.T]
        if self.contributions:
            values += list(contributions(model, leaves).T)
        return dict(zip(self.names, values, strict=True))
