"""The subqueries that every query over a model starts with: read the columns, then find the leaves."""

from collections.abc import Iterable, Mapping, Sequence

from bitao.compiler.program import Program
from bitao.compiler.sql.columns import model_value, name_key, quoted
from bitao.compiler.sql.dialects import Dialect
from bitao.compiler.sql.layout import BREAK, from_query, lines, listed, select
from bitao.compiler.sql.trees import Expressions

# A walk takes every row through the tree's whole depth, which a long thin tree does not repay.
_LEAVES_TO_A_LEVEL = 8


class Scoring:
    """`reserved` are the names of the query's other columns. `sql` writes over the columns of `inputs`."""

    def __init__(
        self,
        program: Program,
        dialect: Dialect,
        reserved: Iterable[str] = (),
        features: Iterable[int] | None = None,
    ) -> None:
        self.program, self.dialect = program, dialect
        # SQLite also takes a subquery's column called true for the constant.
        outer = {name_key(dialect, name) for name in (*reserved, "true", "false")}
        self._taken = outer | {name_key(dialect, name) for name in program.model.used_features}
        # Features keep their names, but for those that a kept column or an output has too.
        self.values: dict[int, str] = {}
        for index in program.model.used_indices if features is None else features:
            name = program.schema.names[index]
            clashes = name_key(dialect, name) in outer
            self.values[index] = (
                self.spare(f"x{index}_{name[:12].rstrip()}") if clashes else quoted(dialect, name)
            )
        self.sql = Expressions(dialect, program.schema, self.values)
        # What a walk reads: the row as one array, and its tree's arrays if they are joined to it.
        self._row: dict[str, str] = {}
        self._arrays: dict[str, str] = {}

    def spare(self, name: str) -> str:
        """A quoted name that no other column has."""
        while name_key(self.dialect, name) in self._taken:
            name += "_"
        self._taken.add(name_key(self.dialect, name))
        return quoted(self.dialect, name)

    def read(self, index: int, qualifier: str = "source.") -> str:
        feature, summary = self.program.schema[index], self.program.model.statistics.columns[index]
        return model_value(self.dialect, qualifier + quoted(self.dialect, feature.name), feature, summary)

    def leaf(self, tree: int) -> str:
        """The number of the leaf, over the columns of `inputs`."""
        n_leaves, arrays = self.program.trees[tree].n_leaves, self.dialect.arrays
        if arrays and n_leaves >= max(
            arrays.walks_from, _LEAVES_TO_A_LEVEL * self.program.trees[tree].max_depth
        ):
            features, row = self.program.trees[tree].used_features, self.spare("row_values")
            self._row[row] = arrays.of.format(f"{BREAK}{listed(map(self.sql.encoded, features))}{BREAK}")
            return self.sql.walk(self.program.walks[tree], row, features, self._array)
        return self.sql.tree(self.program.chains[tree], range(n_leaves))

    def _array(self, name: str, entries: Sequence[float]) -> str:
        array = self.sql.array(entries)
        if not (self.dialect.arrays and self.dialect.arrays.joined):
            return array
        self._arrays[name := self.spare(name)] = array
        return name

    def inputs(self, source: str, others: Mapping[str, str], barrier: str = "") -> str:
        """The FROM clause that gives the features and `others`. Call it after `leaf`."""
        made = {**others, **{alias: self.read(index) for index, alias in self.values.items()}}
        return self.around(made, source, barrier)

    def around(self, made: Mapping[str, str], source: str, barrier: str = "") -> str:
        """As `inputs`, where the features are among the columns that are `made`."""
        if not made:
            return source
        comment = "-- Numbers become doubles, NULL when missing. Text loses its case and outer spaces."
        inputs = from_query(lines(comment, select((), made, source)), "inputs", barrier)
        if self._row:
            inputs = from_query(select(made, self._row, inputs), "encoded")
        if self._arrays:
            inputs += from_query(select((), self._arrays, ""), "steps").replace("FROM", " CROSS JOIN", 1)
        return inputs
