"""The terms and keys of `bitao.data.databases.totals` as SQL, over a table whose columns are known."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bitao.compiler.program import Program
from bitao.compiler.sql.columns import exact_constant, exact_level, model_value, number_or_truth
from bitao.compiler.sql.dialects import Dialect
from bitao.compiler.sql.layout import case, from_query, select
from bitao.compiler.sql.scoring import Scoring
from bitao.compiler.sql.totals import Digit
from bitao.data.databases.totals import (
    BinNumber,
    ColumnKind,
    Encoded,
    Key,
    LeafNumber,
    Length,
    Month,
    Number,
    Operation,
    PerLeaf,
    Term,
    Value,
)
from bitao.errors import BitaoError

# A column's SQL and its kind, by its name.
Finder = Callable[[str], tuple[str, ColumnKind]]
_OPERATIONS = {
    "+": "({0} + {1})",
    "-": "({0} - {1})",
    "*": "({0} * {1})",
    "/": "({0} / NULLIF({1}, 0))",
    "abs": "ABS({0})",
    "floor": "FLOOR({0})",
    "log": "LN(CASE WHEN {0} > 0 THEN {0} END)",
    "power": "POWER({0}, {1})",
}


@dataclass(frozen=True)
class Misread(Term):
    """1 if any of these features has text that the model does not know as it is spelled, and else 0."""

    features: tuple[int, ...]


@dataclass(frozen=True)
class Unknown:
    """A key: the text of a feature, where the model does not know it."""

    feature: int


class Terms:
    """Writes the expressions of one query, and then the FROM clause that they need."""

    def __init__(self, program: Program | None, dialect: Dialect, find: Finder) -> None:
        self._dialect, self._find = dialect, find
        self._scoring = None if program is None else Scoring(program, dialect, features=())
        self._read: dict[str, str] = {}
        self._leaves = Counter[int]()

    @property
    def scoring(self) -> Scoring:
        if self._scoring is None:
            raise BitaoError("These totals need a model, and none was given.")
        return self._scoring

    def digit(self, key: Key) -> Digit | None:
        if isinstance(key, LeafNumber):
            return Digit(0, self.scoring.program.trees[key.tree].n_leaves)
        if (
            isinstance(key, Encoded)
            and (levels := self.scoring.program.schema[key.feature].levels) is not None
        ):
            return Digit(-1, len(levels) + 1)
        if isinstance(key, BinNumber):
            return Digit(0, len(key.edges) + 1)
        return Digit(0, 2) if isinstance(key, Misread) else None

    def __call__(self, term: Key | Unknown | float) -> str:
        dialect = self._dialect
        match term:
            case Operation("power", (base, float() | int() as power)) if power < 0 or power % 1:
                value = self(base)
                return (
                    f"POWER(CASE WHEN {value} {'>' if power < 0 else '>='} 0 THEN {value} END, {self(power)})"
                )
            case Operation(operator, parts):
                return _OPERATIONS[operator].format(*map(self, parts))
            case Number(name, codes):
                column, kind = self._find(name)
                value = (
                    dialect.number.format(column) if kind == "number" else number_or_truth(dialect, column)
                )
                for code in codes:
                    value = f"NULLIF({value}, {dialect.double(code)})"
                return self._input(value)
            case Length(name):
                return self._input(f"LENGTH({dialect.text.format(self._find(name)[0])})")
            case Value(name):
                return self._input(self.value(name))
            case Month(name):
                column, kind = self._find(name)
                if kind == "date" and dialect.month:
                    return self._input(dialect.month.format(column))
                text = dialect.text.format(column)  # SQLite holds a date in whatever form it was given.
                return self._input(case([(f"{text} LIKE '____-__-%'", f"SUBSTR({text}, 1, 7)")], text))
            case Encoded(feature):
                self._feature(feature)
                return self.scoring.sql.encoded(feature)
            case LeafNumber(tree):
                self._leaves[tree] += 1
                return f"leaf_{tree}"
            case PerLeaf(values, tree):
                # A long list may try the leaf several times.
                self._leaves[tree] += len(values) > 32
                return self.scoring.sql.looked_up(self(LeafNumber(tree)), [*map(float, values)], settled=True)
            case BinNumber(inner, edges):
                return self._bin(inner, [dialect.double(float(edge)) for edge in edges])
            case Misread(features):
                return case(((self._is_unknown(feature), "1") for feature in features), "0")
            case Unknown(feature):
                return case([(self._is_unknown(feature), self._text(feature))], None)
            case float() | int():
                return f"({dialect.double(float(term))})"
        raise BitaoError(f"A database cannot total {term!r}.")

    def value(self, name: str) -> str:
        column, kind = self._find(name)
        return self._dialect.exact.format(self._dialect.text.format(column)) if kind == "text" else column

    def _bin(self, term: Term, edges: Sequence[str]) -> str:
        if edges and self._dialect.bucket:
            return self._dialect.bucket.format(self(term), ", ".join(edges))

        def among(low: int, high: int) -> str:
            if low == high:
                return str(low)
            middle = (low + high) // 2
            return case([(f"{self(term)} < {edges[middle]}", among(low, middle))], among(middle + 1, high))

        return case([(f"{self(term)} IS NOT NULL", among(0, len(edges)))], None)

    def _input(self, reading: str) -> str:
        return self._read.setdefault(reading, f"input_{len(self._read)}")

    def _feature(self, index: int) -> str:
        program = self.scoring.program
        feature = program.schema[index]
        column, kind = self._find(feature.name)
        # Only a column that may be boolean needs the slower reading of a flag.
        summary = None if kind == "number" else program.model.statistics.columns[index]
        return self.scoring.values.setdefault(
            index, self._input(model_value(self._dialect, column, feature, summary))
        )

    def _text(self, index: int) -> str:
        feature = self.scoring.program.schema[index]
        if feature.is_numeric:
            return self(Value(feature.name))
        return self._input(exact_level(self._dialect, self._find(feature.name)[0], feature))

    def _is_unknown(self, index: int) -> str:
        feature, value = self.scoring.program.schema[index], self._feature(index)
        if feature.is_numeric:
            return f"{value} IS NULL AND {self._text(index)} IS NOT NULL"
        known = (exact_constant(self._dialect, text) for text in feature.codes)
        return f"{self._text(index)} NOT IN ({', '.join(known)})"

    def source(self, table: str) -> str:
        for tree in self._leaves:
            for feature in self.scoring.program.trees[tree].used_features:
                self._feature(feature)
        leaves = {f"leaf_{tree}": self.scoring.leaf(tree) for tree in self._leaves}
        made = {alias: reading for reading, alias in self._read.items()}
        if not leaves:
            return from_query(select((), made, table), "inputs") if made else table
        inputs = self.scoring.around(made, table)
        # A barrier stops a tree being copied into each use of its leaf, but may also stop a parallel plan.
        barrier = self._dialect.barrier if max(self._leaves.values()) > 1 else ""
        return from_query(select(self._read.values(), leaves, inputs), "leaves", barrier)
