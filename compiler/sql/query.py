"""A model as SQL: read the columns, find the leaf or add up the points, then look up the predictions.

SELECT leaf, CASE leaf WHEN 0 THEN 'bad' ELSE 'good' END AS prediction, ...
FROM (
  SELECT
    CASE
      WHEN debt - 0.42e0 * income < 1250.5e0 THEN 0  -- node 0
      ELSE 1
    END AS leaf
  FROM (SELECT <debt as a double, NULL when missing> AS debt, ... FROM loans source) inputs
) leaves
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from bitao.compiler.program import Program
from bitao.compiler.sql.columns import name_parts, qualified, quoted, refuse_same_names
from bitao.compiler.sql.dialects import DIALECTS, Dialect, dialect_name
from bitao.compiler.sql.layout import BREAK, finished, from_query, lines, select
from bitao.compiler.sql.reasons import ReasonColumns
from bitao.compiler.sql.scoring import Scoring
from bitao.compiler.stamp import MARK, WRITTEN_BY
from bitao.errors import BitaoError, Option
from bitao.explanation.reasons import ReasonCodes
from bitao.explanation.wording.labels import Labels
from bitao.model.links import StepLink

Form = Literal["select", "view", "expression"]


def to_sql(
    model: Any,
    *,
    dialect: str = "duckdb",
    table: str | Sequence[str] = "data",
    keep: Sequence[str] = (),
    form: Form = "select",
    view: str | Sequence[str] | None = None,
    rule: bool = False,
    reasons: int = 0,
    reason_codes: ReasonCodes | None = None,
    labels: Labels | None = None,
    contributions: bool = False,
    check_limits: bool = True,
    exact_names: bool = False,
    output_prefix: str = "",
) -> str:
    """One SELECT over `table`, giving the columns in `keep` and then the model's outputs.

    `view` names a view to create instead; `form="expression"` gives the bare leaf or points.
    `check_limits=False` is for a server whose limits are above its defaults. `exact_names` keeps lower-case
    names so, on an engine that stores unquoted ones in upper case. `output_prefix` starts the name of
    every output.
    """
    form = "view" if view is not None and form == "select" else form
    if form not in ("select", "view", "expression"):
        raise BitaoError(f"form must be 'select', 'view' or 'expression', not {form!r}.")
    if form == "expression" and (keep or view or rule or reasons or contributions or output_prefix):
        raise BitaoError("The bare expression gives the leaf alone: no other column, view or prefix.")
    if "{{" in table:
        raise BitaoError("Jinja is not a table's name. For a dbt model, export to dbt.")
    query = Query(
        Program(model, rule, reasons, reason_codes, labels, contributions),
        dialect,
        keep,
        form,
        exact_names,
        output_prefix,
    )
    parts = name_parts(table)
    view_parts = name_parts(view or [*parts[:-1], f"{parts[-1]}_scored"]) if form == "view" else None
    text = finished(
        lines(
            query.preamble("sql", form=form, table=parts, view=view_parts, exact_names=exact_names),
            view_clause(query.dialect, view_parts) if view_parts else "",
            query.expression() if form == "expression" else query.select(from_clause(query.dialect, parts)),
        )
    )
    if check_limits:
        query.check_limits(text)
    return text


def view_clause(dialect: Dialect, view: Sequence[str]) -> str:
    return f"CREATE VIEW {qualified(dialect, view)} AS"


def from_clause(dialect: Dialect, table: Sequence[str]) -> str:
    return f"FROM {qualified(dialect, table)} source"


class Query:
    def __init__(
        self,
        program: Program,
        dialect: str,
        keep: Sequence[str],
        form: Form,
        exact_names: bool,
        output_prefix: str,
    ) -> None:
        self.program, self.form, self.engine = program, form, dialect_name(dialect)
        self.dialect = (
            replace(DIALECTS[self.engine], names_fold_up=False) if exact_names else DIALECTS[self.engine]
        )
        self.keep = [keep] if isinstance(keep, str) else list(keep)
        # A view has no barrier, so that a filter on it can still use the table's indexes. But ranking a
        # scorecard's reasons without one would copy its trees thousands of times.
        self.barrier = (
            self.dialect.barrier if form == "select" or (len(program.trees) > 1 and program.ranking) else ""
        )

        # The names of characteristics are ours, so they give way to an engine that cannot have them.
        tamed = {
            name: re.sub(self.dialect.bad_column, "_", name) for name in program.outputs.contribution_names
        }
        self.names = names = [output_prefix + tamed.get(name, name) for name in program.outputs.names]
        used = program.model.used_features
        unused = set(program.schema.names).difference(used)
        refuse_same_names(self.dialect, used, sorted(unused), "Rename one and train again.")
        if form != "expression":
            refuse_same_names(self.dialect, names, (), "Rename one of these classes.")
            refuse_same_names(
                self.dialect,
                self.keep,
                names,
                "Keep it once, and set outputs apart with ",
                Option("output_prefix"),
                ".",
            )
        self.scoring = Scoring(program, self.dialect, [] if form == "expression" else [*self.keep, *names])
        self.sql = self.scoring.sql
        self._widest = 0

    def preamble(self, target: str, **options: Any) -> str:
        program, title = self.program, self.dialect.title
        said = [f"{program.title}, for {title}.", WRITTEN_BY]
        if not self.dialect.is_run:
            said.append(
                f"NOT RUN: this dialect follows the {title} manual, and was never tested on a server."
            )
        stamped = program.stamp(target, dialect=self.engine, **options, keep=self.keep)
        return lines(*(f"-- {line}" for line in (*said, self.dialect.advice, f"{MARK} {stamped}") if line))

    def expression(self) -> str:
        self.scoring.values.update({index: self.scoring.read(index, "") for index in self.scoring.values})
        total = self._total(self._parts())
        return total if self.program.total_is_leaf else f"({total})"

    def _parts(self, leaves: Sequence[str] = ()) -> list[str]:
        """What each tree adds: from its splits, or from its leaf if that is a column."""
        program, sql = self.program, self.sql
        if leaves:
            return [*map(sql.looked_up, leaves, program.leaf_values)]
        return [*map(sql.tree, program.chains, program.leaf_values)]

    def _total(self, parts: list[str]) -> str:
        return f"{BREAK}+ ".join([str(self.program.base), *parts] if self.program.base else parts)

    def select(self, source: str) -> str:
        program, scoring, ranking = self.program, self.scoring, self.program.ranking
        kept = [quoted(self.dialect, name) for name in self.keep]
        total, *names = (quoted(self.dialect, name) for name in self.names)
        contributions = names[len(names) - len(program.outputs.contribution_names) :]
        if program.total_is_leaf:
            leaves, layers = [total], [{total: scoring.leaf(0)}]
        else:
            leaves = [scoring.spare(f"leaf_{tree}") for tree in range(len(program.trees))] if ranking else []
            layers = [{name: scoring.leaf(tree) for tree, name in enumerate(leaves)}] if leaves else []
            parts = self._parts(leaves)
            if contributions:
                layers.append(dict(zip(contributions, parts, strict=True)))
            layers.append({total: self._total(contributions or parts)})
        results, passed = self._predictions(total), list(kept)
        if ranking:
            reasons = ReasonColumns(ranking, self.sql, leaves, scoring.spare, bool(self.barrier))
            layers, results = layers + reasons.layers, results + reasons.ranked
            gated = {feature for gate in ranking.gates for part in gate for feature in part.features}
            passed += [scoring.values[feature] for feature in sorted(gated)]

        reads_once = sum(tree.n_leaves for tree in program.trees) >= self.dialect.reads_once_from
        if scoring.values:
            source = scoring.inputs(
                source, {name: f"source.{name}" for name in kept}, self.barrier if reads_once else ""
            )
        for depth, made in enumerate(layers):
            source = from_query(
                select(passed, made, source), f"ranks_{depth}" if depth else "leaves", self.barrier
            )
            passed += made
        self._widest = max(len(passed), len(kept) + max(len(scoring.values), 1 + len(names)))
        return select(
            [*kept, total],
            dict(zip(names, results + contributions, strict=True)),
            f"{source} {self.dialect.ending}".rstrip(),
        )

    def _predictions(self, total: str) -> list[str]:
        model, sql = self.program.model, self.sql
        if isinstance(model.link, StepLink):
            numerator, denominator = map(self.dialect.double, model.link.fraction)
            return [f"{total} * {numerator} / {denominator}"]
        columns: list[Sequence[Any]] = [model.predicted_labels]
        if model.predictions.probabilities is not None:
            columns += model.predictions.probabilities.T.tolist()
        if self.program.outputs.rule:
            columns.append(self.program.outputs.rule_texts)
        return [
            sql.looked_up(total, column, self.program.totals.start, bool(self.barrier)) for column in columns
        ]

    def check_limits(self, text: str) -> None:
        dialect = self.dialect
        # A negated condition may be a CASE itself; in the bare expression, so is the reading of a column.
        nesting = max(chain.nesting for chain in self.program.chains) + (
            4 if self.form == "expression" else 1
        )
        for size, limit, unit in (
            (nesting, dialect.max_nesting, "levels of nested CASE"),
            (len(text.encode()), dialect.max_bytes, "bytes of text"),
            (len(text) if self.form == "view" else 0, dialect.max_view_characters, "characters in a view"),
            (self._widest, dialect.max_columns, "columns"),
            (self.sql.longest_list, dialect.max_list, "texts in one IN list"),
        ):
            if limit is not None and size > limit:
                raise BitaoError(
                    f"This query needs {size:,} {unit}, and {dialect.title} allows {limit:,}. "
                    "Train a smaller model; or, if your server allows more, pass ",
                    Option("check_limits", False),
                    ".",
                )
