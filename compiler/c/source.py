"""A model as one C99 file, laid out by templates/model.c.jinja.

    int32_t model_leaf(const double *x)
    {
        /* node 0: age < 45 */
        if (model_has(x, MODEL_X_age) && x[MODEL_X_age] < 45.0) return 0;
        return 1;
    }

Batches are scored from a table instead, with several rows in flight.
"""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from textwrap import wrap
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from bitao.compiler.lowering import Chain, Logic
from bitao.compiler.program import Program
from bitao.compiler.ranking import ReasonSlot
from bitao.compiler.spellings import level_tables
from bitao.compiler.stamp import MARK
from bitao.errors import BitaoError
from bitao.explanation.outputs import Outputs
from bitao.explanation.reasons import ReasonCodes
from bitao.explanation.wording.labels import Labels
from bitao.formatting import level_text, name_text
from bitao.model.conditions import Bounds
from bitao.model.ensemble import ensemble_of

_LONGEST_STRING = 4095  # The most that C99 promises for a literal.
_ESCAPES = {ord('"'): '\\"', ord("\\"): "\\\\", ord("?"): "\\?"}
# The rows of a batch that walk side by side.
LANES = 16


def to_c(
    model: Any,
    *,
    prefix: str = "model",
    reasons: int = 0,
    reason_codes: ReasonCodes | None = None,
    labels: Labels | None = None,
) -> str:
    """One C99 file that needs no library. Every name in it starts with `prefix`."""
    return _Source(model, prefix, reasons, reason_codes, labels).render("model.c.jinja")


def to_c_header(
    model: Any,
    *,
    prefix: str = "model",
    reasons: int = 0,
    reason_codes: ReasonCodes | None = None,
    labels: Labels | None = None,
) -> str:
    """The declarations of `to_c`, for C and C++ callers."""
    return _Source(model, prefix, reasons, reason_codes, labels).render("model.h.jinja")


def total_functions(outputs: Outputs) -> tuple[str, str]:
    """What gives the total of one row, and of a batch, without the prefix."""
    return outputs.key_name, {"leaf": "leaves", "points": "batch_points"}[outputs.key_name]


def _comment(text: str) -> str:
    """Text that can neither end a comment nor form a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", text)


def _wrapped(items: Iterable[object]) -> str:
    return "\n".join(wrap(", ".join(map(str, items)), 100, initial_indent="    ", subsequent_indent="    "))


class _Source(Logic):
    """What the templates ask of a model.

    No value is compared before its bits have shown that it is not missing, since a compiler may be told to
    assume that there is no NaN, and may not say so.
    """

    number_type = "double"

    def __init__(
        self, model: Any, prefix: str, reasons: int, reason_codes: ReasonCodes | None, labels: Labels | None
    ) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
            raise BitaoError(
                f"The prefix {prefix!r} must start with a letter and hold only ASCII letters, digits and _."
            )
        self.program = program = Program(
            model, ensemble_of(model).is_single_tree, reasons, reason_codes, labels
        )
        super().__init__(program.schema)
        self.prefix = prefix
        self.long_strings: dict[bytes, str] = {}
        self.feature_constants = self._feature_constants()
        used = program.model.used_indices
        self.n_missing_codes = max((len(self.schema[f].missing_numbers) for f in used), default=0)
        # Each set of levels is a run of flags by code, between two zeros for codes outside it.
        self.flags = [0]
        self._set_starts: dict[tuple[int, ...], int] = {(): 1}
        self.walks_sets = any(step.levels for walk in program.walks for step in walk.steps)

    def render(self, template: str) -> str:
        environment = Environment(
            loader=PackageLoader("bitao.compiler.c"),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        environment.filters.update(
            number=self.number,
            string=self.string,
            character=lambda byte: f"'\\{byte:03o}'",
            comment=_comment,
            wrapped=_wrapped,
            name=name_text,
            level=level_text,
        )
        program, (total, batch) = self.program, total_functions(self.program.outputs)
        return environment.get_template(template).render(
            source=self,
            program=program,
            model=program.model,
            outputs=program.outputs,
            p=self.prefix,
            P=self.prefix.upper(),
            total=f"{self.prefix}_{total}",
            batch=f"{self.prefix}_{batch}",
            lanes=LANES,
            stamp=f"{MARK} {program.stamp('c', prefix=self.prefix)}",
        )

    def _feature_constants(self) -> list[str]:
        constants: dict[str, None] = {}
        for index, name in enumerate(self.schema.names):
            word = "_".join(re.findall(r"[A-Za-z0-9]+", name))[:40] or str(index)
            while f"{self.prefix.upper()}_X_{word}" in constants:
                word += f"_{index}"
            constants[f"{self.prefix.upper()}_X_{word}"] = None
        return list(constants)

    def number(self, value: float) -> str:
        if math.isfinite(value):
            return repr(float(value))
        return f"{self.prefix.upper()}_MISSING" if math.isnan(value) else "HUGE_VAL"

    def string(self, text: str) -> str:
        if "\0" in text:
            raise BitaoError(f"{text!r} holds a NUL character, which would end a C string.")
        content = text.encode()
        if len(content) > _LONGEST_STRING:
            return self.long_strings.setdefault(content, f"{self.prefix}_text_{len(self.long_strings)}")
        pieces = (_ESCAPES.get(byte, chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}") for byte in content)
        return f'"{"".join(pieces)}"'

    def known_texts(self) -> list[tuple[int, int, str, float]]:
        """(feature, whether folded, text, code), in the order that a binary search by bytes needs."""
        known = [
            (index, is_folded, text, code)
            for index, feature in enumerate(self.schema)
            for is_folded, table in enumerate(level_tables(feature))
            for text, code in table.items()
        ]
        return sorted(known, key=lambda entry: (*entry[:2], entry[2].encode()))

    def set_of(self, codes: Collection[int]) -> str:
        """The start and size of a set's flags."""
        levels, size = tuple(sorted(codes)), max(codes, default=-2) + 1
        if levels not in self._set_starts:
            self._set_starts[levels] = len(self.flags)
            self.flags += [int(code in codes) for code in range(size + 1)]
        return f"{self._set_starts[levels]}, {size}"

    def is_present(self, feature: int) -> str:
        return f"{self.prefix}_has(x, {self.feature_constants[feature]})"

    def compare(self, line: Bounds, below: bool, bound: float) -> str:
        first, *second = (f"x[{self.feature_constants[feature]}]" for feature in line.features)
        total = first if line.weights[0] > 0 else f"-{first}"
        if second:
            total = f"{self.prefix}_sum({total}, {self.number(line.weights[1])}, {second[0]})"
        written = f"{total} {'<' if below else '>='} {self.number(bound)}"
        return " && ".join([*map(self.is_present, line.features), written])

    def is_in(self, feature: int, codes: Collection[int]) -> str:
        written = f"{self.prefix}_is_in(x[{self.feature_constants[feature]}], {self.set_of(codes)})"
        # The empty set, too, must use `x` and the function, or a compiler warns of them.
        return f"{self.is_present(feature)} {f'&& {written}' if codes else '< 0'}"

    def negated(self, written: str) -> str:
        return f"!({written})"

    def joined(self, conditions: Sequence[str], every: bool) -> str:
        return " && ".join(conditions) if every else f"(({') || ('.join(conditions)}))"

    def branches(self, chain: Chain, indent: str = "    ") -> Iterator[str]:
        for branch in chain.branches:
            yield f"{indent}/* node {branch.node}: {_comment(branch.condition.text(self.schema))} */"
            if branch.then.branches:
                yield f"{indent}if ({branch.written(self)}) {{"
                yield from self.branches(branch.then, indent + "    ")
                yield f"{indent}}}"
            else:
                yield f"{indent}if ({branch.written(self)}) return {branch.then.leaf};"
        yield f"{indent}return {chain.leaf};"

    def wordings(self, slot: ReasonSlot) -> Iterator[tuple[list[int], str]]:
        """Leaves, and the expression that gives their wording's number."""
        for wordings, leaves in slot.merged().items():
            gated = "".join(
                f"{self.all_of([*map(self.holds, gate)])} ? {n} : " for gate, n in wordings if gate
            )
            yield leaves, f"{gated}{0 if wordings[-1][0] else wordings[-1][1]}"

    @property
    def prefetched_lines(self) -> int:
        """The cache lines to ask for at each level, so that a later block arrives as this one is walked."""
        per_level = math.ceil(LANES * len(self.schema) / 8 / sum(walk.depth for walk in self.program.walks))
        # Most of a very wide row is never read.
        return per_level if per_level <= 2 * LANES else 0
