"""Conditions in PMML's two languages: predicates, for nodes and attributes, and expressions, for outputs."""

import re
from collections.abc import Collection, Sequence

from bitao.compiler.lowering import Chain, Logic
from bitao.compiler.pmml.fields import Fields
from bitao.compiler.pmml.markup import apply, constant, element, field, text_element
from bitao.model.conditions import Bounds

ALWAYS, NEVER = element("True"), element("False")
# Engines differ in how they read escapes and runs of white space inside an array.
_FIT_FOR_AN_ARRAY = re.compile(r'[^\s"\\]+(?: [^\s"\\]+)*')


class Predicates(Logic):
    """A comparison with a missing value is unknown, which counts as false so long as nothing negates it.

    PMML has no `not`, so each predicate that may be negated is written along with its opposite.
    """

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields.schema)
        self._fields, self._opposites = fields, {NEVER: ALWAYS}

    def compare(self, line: Bounds, below: bool, bound: float) -> str:
        operator = "lessThan" if below else "greaterOrEqual"
        return element(
            "SimplePredicate", field=self._fields.total(line), operator=operator, value=float(bound)
        )

    def is_present(self, feature: int) -> str:
        return element("SimplePredicate", field=self._fields.value(feature), operator="isNotMissing")

    def is_missing(self, feature: int) -> str:
        return element("SimplePredicate", field=self._fields.value(feature), operator="isMissing")

    def is_in(self, feature: int, codes: Collection[int]) -> str:
        if not codes:
            return NEVER
        name, levels = self._fields.value(feature), _levels(self._fields, feature, codes)
        if len(levels) > 1 and all(map(_FIT_FOR_AN_ARRAY.fullmatch, levels)):
            array = text_element(
                "Array", " ".join(f'"{level}"' for level in levels), type="string", n=len(levels)
            )
            inside, outside = (
                element("SimpleSetPredicate", array, field=name, booleanOperator=operator)
                for operator in ("isIn", "isNotIn")
            )
        else:
            inside, outside = (
                join(
                    [
                        element("SimplePredicate", field=name, operator=operator, value=level)
                        for level in levels
                    ]
                )
                for operator, join in (("equal", self.any_of), ("notEqual", self.all_of))
            )
        self._opposites[inside] = self.any_of([outside, self.is_missing(feature)])
        return inside

    def negated(self, written: str) -> str:
        return self._opposites[written]

    def joined(self, conditions: Sequence[str], every: bool) -> str:
        return element("CompoundPredicate", *conditions, booleanOperator="and" if every else "or")


class Truths(Logic):
    """Boolean expressions, none of which is ever missing."""

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields.schema)
        self._fields = fields

    def compare(self, line: Bounds, below: bool, bound: float) -> str:
        function = "lessThan" if below else "greaterOrEqual"
        return _unless_missing(self._fields.total(line), function, constant(float(bound)))

    def is_present(self, feature: int) -> str:
        return apply("isNotMissing", field(self._fields.value(feature)))

    def is_in(self, feature: int, codes: Collection[int]) -> str:
        levels = [*map(constant, _levels(self._fields, feature, codes))]
        return _unless_missing(self._fields.value(feature), "isIn", *levels) if levels else constant(False)

    def negated(self, written: str) -> str:
        return apply("not", written)

    def joined(self, conditions: Sequence[str], every: bool) -> str:
        return apply("and" if every else "or", *conditions)

    def tree(self, chain: Chain, values: Sequence[int]) -> str:
        """An expression for the value of the row's leaf."""
        found = constant(values[chain.leaf])
        for branch in reversed(chain.branches):
            found = apply("if", branch.written(self), self.tree(branch.then, values), found)
        return found


def _levels(fields: Fields, feature: int, codes: Collection[int]) -> list[str]:
    return [(fields.schema[feature].levels or ())[code] for code in sorted(codes)]


def _unless_missing(name: str, function: str, *arguments: str) -> str:
    return element("Apply", field(name), *arguments, function=function, mapMissingTo=False)
