"""What `verify` found, as objects, as a table and as a record to file."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from bitao.formatting import counted, name_text, value_text
from bitao.version import __version__

Value = str | int | float | bool | None


@dataclass(frozen=True)
class Mismatch:
    """A row on which an export's output is not the model's.

    `row` is its number in the data, or None for one that `verify` made. Where the leaves differ, `node` is
    where the two paths part and `test` is that node's condition. `values` are the row's, along its path.
    A scorecard's has a `tree` and a `node` only where just one wrong turn could explain the points.
    """

    row: int | None
    output: str
    expected: Value
    found: Value
    node: int | None
    test: str | None
    values: dict[str, Value]
    tree: int | None = None

    def __str__(self) -> str:
        row = "A made row" if self.row is None else f"Row {self.row} of the data"
        outcome = f"{name_text(self.output)} is {value_text(self.found)}, not {value_text(self.expected)}"
        text = f"{row}: {outcome}."
        if self.node is not None:
            node = f"node {self.node}" if self.tree is None else f"node {self.node} of tree {self.tree}"
            text += f" The paths part at {node}: {self.test}" if self.test else f" At {node}"
        values = ", ".join(f"{name_text(name)} = {value_text(v)}" for name, v in self.values.items())
        return f"{text}\n    {values}" if values else text


@dataclass(frozen=True)
class TargetResult:
    """One target. `mismatches` counts rows, of which `examples` has the first few."""

    target: str
    status: Literal["passed", "failed", "not run"]
    version: str = ""
    rows: int = 0
    mismatches: int = 0
    note: str = ""
    examples: tuple[Mismatch, ...] = ()
    # Whether the user asked for it by name, so that it fails the whole if it cannot run.
    required: bool = False
    # The SHA-256 of the export as `bitao export` writes it, and the outputs that were compared.
    sha256: str | None = None
    outputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class DirectionResult:
    """A monotone constraint, checked exactly. `violation` describes two rows that break it."""

    feature: str
    direction: int
    violation: str | None


@dataclass(frozen=True)
class Verification:
    """The outcome of `verify`. Printing it gives a table."""

    fingerprint: str
    made_rows: int
    data_rows: int
    leaves: int
    unreached_leaves: tuple[int, ...]
    results: tuple[TargetResult, ...]
    directions: tuple[DirectionResult, ...]
    # Of a scorecard, which prints several leaves as one bin. A tree has none.
    bins: int = 0
    unreached_bins: tuple[int, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether something ran, all that ran or was asked for passed, and every direction holds."""
        counting = [result for result in self.results if result.required or result.status != "not run"]
        holds = all(direction.violation is None for direction in self.directions)
        return holds and {result.status for result in counting} == {"passed"}

    def to_dict(self) -> dict[str, Any]:
        return {"passed": self.passed, "bitao_version": __version__, **asdict(self)}

    def __str__(self) -> str:
        rows = counted(self.made_rows, "made row")
        if self.data_rows:
            rows += f" and {counted(self.data_rows, 'row')} of data"
        blocks = [f"Model {self.fingerprint}\n{rows}, reaching {self._reached()}.", self._table()]
        for result in self.results:
            details = [f"  {line}" for line in (result.note, *result.examples) if line]
            if details:
                blocks.append("\n".join([f"{result.target}:", *details]))
        if self.directions:
            blocks.append("\n".join(map(_direction_text, self.directions)))
        return "\n\n".join([*blocks, self._verdict()])

    def _reached(self) -> str:
        total, unit = (self.bins, "bin") if self.bins else (self.leaves, "leaf")
        others = self.unreached_bins if self.bins else self.unreached_leaves
        reached = f"{total - len(others):,} of {counted(total, unit)}"
        if not others:
            return reached
        listed = ", ".join(map(str, others[:10])) + ", ..." * (len(others) > 10)
        return f"{reached}; the conditions of the others ({listed}) leave no room for a row"

    def _table(self) -> str:
        lines = [("Target", "Version", "Rows", "Mismatches", "Result")]
        for result in self.results:
            counts = (f"{result.rows:,}", f"{result.mismatches:,}") if result.rows else ("-", "-")
            lines.append((result.target, result.version or "-", *counts, result.status))
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        layout = "{{:{}}}  {{:{}}}  {{:>{}}}  {{:>{}}}  {{}}".format(*widths)
        return "\n".join(layout.format(*line) for line in lines)

    def _verdict(self) -> str:
        idle = ", ".join(result.target for result in self.results if result.status == "not run")
        if not self.passed:
            is_unproven = {result.status for result in self.results} <= {"passed", "not run"}
            holds = all(direction.violation is None for direction in self.directions)
            return f"NOT VERIFIED: {idle} could not run." if is_unproven and holds else "FAILED."
        verdict = "Passed: every target that ran gives the model's predictions."
        return f"{verdict} Not run: {idle}." if idle else verdict


def _direction_text(result: DirectionResult) -> str:
    claim = (
        f"Monotone {'increasing' if result.direction > 0 else 'decreasing'} in {name_text(result.feature)}"
    )
    return f"{claim}: BROKEN. {result.violation}" if result.violation else f"{claim}: holds for all values."
