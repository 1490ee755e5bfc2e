"""A model as a dbt model: its SQL over a `ref()` or a `source()`, and a schema file with tests."""

import csv
import io
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import yaml

from bitao.compiler.program import Program
from bitao.compiler.sql.columns import other_columns, quoted
from bitao.compiler.sql.layout import finished, lines
from bitao.compiler.sql.query import Query
from bitao.compiler.stamp import WRITTEN_BY
from bitao.compiler.verification.comparing import expected_outputs
from bitao.compiler.verification.probes import probes, some_rows
from bitao.errors import BitaoError
from bitao.explanation.outputs import Outputs
from bitao.explanation.reasons import ReasonCodes
from bitao.explanation.wording.labels import Labels

_NAME = r"\w[\w -]*"
_CALL = re.compile(
    rf"""(?:\{{\{{)?\s*(ref|source)\(\s*['"]({_NAME})['"]\s*(?:,\s*['"]({_NAME})['"]\s*)?\)\s*(?:\}}\}})?"""
)
# Stands for the relation until the rest has been escaped. No text that can be saved holds it.
_RELATION = "\ud800"
_TESTED_ROWS = 100


def to_dbt(
    model: Any,
    *,
    table: str = "data",
    name: str | None = None,
    dialect: str = "duckdb",
    keep: Sequence[str] = (),
    rule: bool = False,
    reasons: int = 0,
    reason_codes: ReasonCodes | None = None,
    labels: Labels | None = None,
    contributions: bool = False,
    check_limits: bool = True,
    exact_names: bool = False,
    output_prefix: str = "",
) -> dict[str, str]:
    """The texts of `<name>.sql` and `<name>.yml`, by file name, for a dbt project's folder of models.

    `table` is `loans` for `ref('loans')`, `raw.loans` for `source('raw', 'loans')`, or such a call itself.
    `name` is by default the table's, with `_scored`. The other arguments are those of `to_sql`.
    """
    function, parts = _relation(table)
    relation = f"{function}({', '.join(map(repr, parts))})"
    name = name or re.sub(r"\W", "_", parts[-1]) + "_scored"
    if not re.fullmatch(r"\w+", name) or (function, name) == ("ref", parts[-1]):
        raise BitaoError(
            f"{name!r} cannot name this dbt model: it needs a name of its own, of letters, digits and _."
        )
    # dbt makes a view of a model unless it is told otherwise.
    query = Query(
        Program(model, rule, reasons, reason_codes, labels, contributions),
        dialect,
        keep,
        "view",
        exact_names,
        output_prefix,
    )
    # In a subquery, since `dbt run --empty` gives the relation an alias of its own.
    body = lines(
        query.preamble("dbt", form="select"), query.select(f"FROM (SELECT * FROM {_RELATION}) source")
    )
    for column in (*query.keep, *query.program.model.used_features, *query.names):
        if column.endswith("\\") and ";" in body:
            raise BitaoError(f"dbt misreads a name that ends in a backslash, as {column!r} does. Rename it.")
    sql = finished(_inert(body).replace(_RELATION, f"{{{{ {relation} }}}}"))
    if check_limits:
        query.check_limits(sql)
    schema = {
        "version": 2,
        "models": [_described(query, name)],
        "unit_tests": [_unit_test(query, name, relation)],
    }
    text = yaml.safe_dump(schema, sort_keys=False, allow_unicode=True, width=110)
    return {
        f"{name}.sql": sql,
        f"{name}.yml": f"# {WRITTEN_BY}\n{text}",
    }


def _relation(table: str) -> tuple[str, list[str]]:
    if call := _CALL.fullmatch(table.strip()):
        function, parts = call[1], list(filter(None, call.groups()[1:]))
    else:
        parts = table.split(".")
        function = "ref" if len(parts) == 1 else "source"
    if not all(re.fullmatch(_NAME, part) for part in parts) or (function == "source" and len(parts) != 2):
        raise BitaoError(f"{table!r} is neither a dbt model, such as loans, nor a source, such as raw.loans.")
    return function, parts


def _inert(text: str) -> str:
    """Text that Jinja renders as itself."""
    return re.sub(r"\{(?=[{%#])", "{{ '{' }}", text)


def _described(query: Query, name: str) -> dict[str, Any]:
    program, model = query.program, query.program.model
    outputs = program.outputs
    meanings = {
        outputs.key_name: f"The row's {outputs.key_name}.",
        "prediction": f"The predicted {model.target.name}.",
        "rule": "The rule that the row meets.",
    }
    meanings |= zip(
        outputs.probability_names,
        (f"The probability of {text}." for text in model.target.class_texts),
        strict=True,
    )
    if table := outputs.reason_table:
        meaning = f"A reason for {table.purpose}, by rank. Empty where the row has fewer reasons."
        meanings |= dict.fromkeys(outputs.reason_names, meaning)
    meanings |= dict.fromkeys(outputs.contribution_names, "The points that this characteristic gave.")
    columns: list[dict[str, Any]] = [
        {"name": _inert(column), "description": _inert(meanings[output])}
        for column, output in zip(query.names, outputs.names, strict=True)
    ]
    classes = [query.sql.constant(label) for label in model.classes or ()]
    # dbt pastes accepted values into Jinja and then into SQL, so only plain ones are safe with it.
    are_plain = all(re.fullmatch(r"'?[\w .<>=+-]+'?", constant) for constant in classes)
    accepted = list(program.totals) if program.total_is_leaf else [], classes if are_plain else []
    for column, values in zip(columns, accepted, strict=False):
        column |= {"quote": not query.dialect.names_fold_up, "data_tests": ["not_null"]}
        if values:
            column["data_tests"].append(
                {"accepted_values": {"arguments": {"values": values, "quote": False}}}
            )
    about = f"{program.title} for {model.target.name}, with the fingerprint {model.fingerprint}."
    return {"name": name, "description": _inert(about), "columns": columns}


def _unit_test(query: Query, name: str, relation: str) -> dict[str, Any]:
    """Some of the rows that `verify` makes, so that dbt proves the outputs on the warehouse itself."""
    model, total = query.program.model, query.program.outputs.key_name
    made = probes(model)
    totals = expected_outputs(Outputs(model), made)[total]
    rows = some_rows(totals, _TESTED_ROWS)

    def constant(value: Any) -> str:
        return (
            "NULL"
            if value is None or (isinstance(value, float) and math.isnan(value))
            else query.sql.constant(value)
        )

    # A row with every value comes first, since some engines take a column's type from it.
    rows.sort(key=lambda row: np.isnan(made.encoded[row]).sum())
    others = other_columns(query.dialect, query.keep, model.used_features)
    given = {column: ["0"] * len(rows) for column in others}
    given |= {column: [*map(constant, values[rows].tolist())] for column, values in made.given.items()}
    for column, constants in given.items():
        constants[0] += f" AS {quoted(query.dialect, column)}"
    source = " FROM dual" if query.engine == "oracle" else ""
    fixture = "\nUNION ALL ".join(
        f"SELECT {', '.join(row)}{source}" for row in zip(*given.values(), strict=True)
    )
    expected = io.StringIO()
    csv.writer(expected, lineterminator="\n").writerows([[query.names[0]], *totals[rows, None].tolist()])
    return {
        "name": f"{name}_gives_the_answers_of_the_model",
        "model": name,
        "given": [{"input": relation, "format": "sql", "rows": _inert(_inert(fixture))}],
        "expect": {"format": "csv", "rows": _inert(expected.getvalue())},
    }
