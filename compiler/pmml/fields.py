"""A document's fields: the inputs, and those derived from them for the splits to read."""

from collections.abc import Iterable

from bitao.compiler.pmml.markup import apply, constant, element, field, looked_up
from bitao.compiler.spellings import level_tables
from bitao.model.conditions import Bounds, stand_ins_of, stand_ins_text
from bitao.model.schema import Schema


class Fields:
    """PMML has one set of names for all kinds of field. `reserved` are those of the outputs."""

    def __init__(self, schema: Schema, reserved: Iterable[str]) -> None:
        self.schema, self._taken = schema, {*schema.names, *reserved}
        self.derived: list[str] = []
        self._names: dict[object, str] = {}

    def spare(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def declared(self, index: int) -> str:
        feature = self.schema[index]
        if not feature.is_numeric:
            # Its levels are not listed, since an engine would then refuse an unseen one.
            return element("DataField", name=feature.name, optype="categorical", dataType="string")
        codes = (element("Value", value=code, property="missing") for code in feature.missing_numbers)
        return element("DataField", *codes, name=feature.name, optype="continuous", dataType="double")

    def _derive(self, name: str, expression: str, is_number: bool = False) -> str:
        optype, kind = ("continuous", "double") if is_number else ("categorical", "string")
        name = self.spare(name)
        self.derived.append(element("DerivedField", expression, name=name, optype=optype, dataType=kind))
        return name

    def value(self, index: int) -> str:
        """The field that holds a feature's number, or its level in training's own spelling."""
        if self.schema[index].is_numeric:
            return self.schema.names[index]
        if index not in self._names:
            self._names[index] = self._level(index)
        return self._names[index]

    def _level(self, index: int) -> str:
        feature, tables = self.schema[index], level_tables(self.schema[index])
        levels, unseen = feature.levels or (), "(unseen)"
        while unseen in levels:
            unseen += "_"

        def level(name: str, codes: dict[str, float], default: str) -> str:
            """An `if` without its else gives a missing value."""
            known = {text: levels[int(code)] for text, code in codes.items() if code == code}
            found = looked_up(name, known, default) if known else constant(default)
            missing = [constant(text) for text, code in codes.items() if code != code]
            return apply("if", apply("isNotIn", field(name), *missing), found) if missing else found

        # An engine may fold more than ASCII.
        by_fold = {key.strip().lower(): code for key, code in tables.by_fold.items()} | tables.by_fold
        is_present = apply("isNotMissing", field(feature.name))
        lowered = apply("lowercase", apply("trimBlanks", field(feature.name)))
        folded = self._derive(f"folded({feature.name})", apply("if", is_present, lowered))
        expression = level(folded, by_fold, unseen)
        if tables.exact:
            is_exact = apply("isIn", field(feature.name), *map(constant, tables.exact))
            expression = apply("if", is_exact, level(feature.name, tables.exact, unseen), expression)
        return self._derive(f"level({feature.name})", apply("if", is_present, expression))

    def total(self, line: Bounds) -> str:
        """The field that holds `w1*x + w2*y`, with the product rounded before the sum."""
        key = line.features, line.weights, line.stand_ins
        if line.weights == (1.0,):
            return self.value(line.features[0])
        if key not in self._names:
            terms = [*map(self._term, *key)]
            name = line.expression(self.schema) + stand_ins_text(stand_ins_of(line), self.schema)
            self._names[key] = self._derive(
                name, apply("+", *terms) if len(terms) == 2 else terms[0], is_number=True
            )
        return self._names[key]

    def _term(self, feature: int, weight: float, stand_in: float | None) -> str:
        value = field(self.value(feature))
        if stand_in is not None:
            value = apply("if", apply("isMissing", value), constant(float(stand_in)), value)
        return value if weight == 1 else apply("*", constant(weight), value)
