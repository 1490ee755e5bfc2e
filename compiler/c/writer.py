"""What both kinds of C have in common: names, strings, sets of levels, and a tree as nested branches."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from textwrap import wrap
from typing import Any, ClassVar

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray

from bitao.compiler.c.self_test import SelfTest
from bitao.compiler.lowering import Chain, Logic
from bitao.compiler.program import Program
from bitao.compiler.ranking import ReasonSlot
from bitao.compiler.spellings import level_tables
from bitao.compiler.stamp import MARK, WRITTEN_BY
from bitao.compiler.verification.probes import Probes
from bitao.errors import BitaoError
from bitao.explanation.outputs import Outputs
from bitao.formatting import level_text, name_text

_LONGEST_STRING = 4095  # The most that C99 promises for a literal.
_ESCAPES = {ord('"'): '\\"', ord("\\"): "\\\\", ord("?"): "\\?"}


def total_functions(outputs: Outputs) -> tuple[str, str]:
    """What gives the total of one row, and of a batch, without the prefix."""
    return outputs.key_name, {"leaf": "leaves", "points": "batch_points"}[outputs.key_name]


def narrowest(values: Iterable[int]) -> str:
    """The smallest integer type that holds all of these."""
    low, high = min(values := [0, *values]), max(values)
    for bits in (8, 16):
        if low >= 0 and high < 2**bits:
            return f"uint{bits}_t"
        if -(2 ** (bits - 1)) <= low and high < 2 ** (bits - 1):
            return f"int{bits}_t"
    return "int32_t" if low >= -(2**31) and high < 2**31 else "int64_t"


def _comment(text: str) -> str:
    """Text that can neither end a comment nor form a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", text)


def _wrapped(items: Iterable[object]) -> str:
    text = ", ".join(map(str, items))
    return "\n".join(wrap(text, 100, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False))


class CWriter(Logic):
    """What the templates ask of a model. A subclass says how numbers are held and compared."""

    # The type of an input, and the folder of this kind's own templates.
    number_type: ClassVar[str]
    folder: ClassVar[str]

    def __init__(self, program: Program, prefix: str, has_text: bool, has_self_test: bool) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
            raise BitaoError(
                f"The prefix {prefix!r} must start with a letter and hold only ASCII letters, digits and _."
            )
        super().__init__(program.schema)
        self.program, self.prefix = program, prefix
        self.has_text, self.has_self_test = has_text, has_self_test
        self.long_strings: dict[bytes, str] = {}
        self._constants: set[str] = set()
        self.feature_constants = [
            self._constant("X", name, index) for index, name in enumerate(self.schema.names)
        ]
        # Each set of levels is a run of flags by code, between two zeros for codes outside it.
        self.flags = [0]
        self._set_starts: dict[tuple[int, ...], int] = {(): 1}

    @abstractmethod
    def number(self, value: float) -> str:
        """An input's value as a constant. NaN is the missing one."""

    @abstractmethod
    def trial_rows(self, sample: Probes) -> tuple[Probes, NDArray[np.float64]]:
        """The rows as near as this kind of C can take them, and as the `[rows, features]` inputs."""

    def input_text(self, feature: int) -> str:
        """What the header says of an input."""
        if self.schema[feature].is_numeric:
            return "a number"
        return f"a code from {self.prefix}_level" if self.has_text else "a level's code"

    def stamped(self) -> dict[str, Any]:
        return {"prefix": self.prefix, "text": self.has_text, "self_test": self.has_self_test}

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
            narrowest=narrowest,
            name=name_text,
            level=level_text,
        )
        program, (total, batch) = self.program, total_functions(self.program.outputs)
        return environment.get_template(f"{self.folder}/{template}").render(
            source=self,
            program=program,
            model=program.model,
            outputs=program.outputs,
            p=self.prefix,
            P=self.prefix.upper(),
            row=f"const {self.number_type} *x",
            total=f"{self.prefix}_{total}",
            batch=f"{self.prefix}_{batch}",
            written_by=WRITTEN_BY,
            stamp=f"{MARK} {program.stamp('c', **self.stamped())}",
        )

    def _constant(self, kind: str, name: str, number: int) -> str:
        word = "_".join(re.findall(r"[A-Za-z0-9]+", name))[:40] or str(number)
        constant = f"{self.prefix.upper()}_{kind}_{word}"
        while constant in self._constants:
            constant += f"_{number}"
        self._constants.add(constant)
        return constant

    def level_constants(self) -> Iterator[tuple[str, int, str]]:
        """(constant, code, level) for each level of the features that are read."""
        for index in self.program.model.used_indices:
            kind = "L_" + self.feature_constants[index].removeprefix(f"{self.prefix.upper()}_X_")
            for code, level in enumerate(self.schema[index].levels or ()):
                yield self._constant(kind, level, code), code, level

    def class_constants(self) -> Iterator[tuple[str, int, str]]:
        for number, text in enumerate(self.program.model.target.class_texts):
            yield self._constant("CLASS", text, number), number, text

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

    def set_of(self, codes: Collection[int]) -> tuple[int, int]:
        """The start and size of a set's flags."""
        levels, size = tuple(sorted(codes)), max(codes, default=-2) + 1
        if levels not in self._set_starts:
            self._set_starts[levels] = len(self.flags)
            self.flags += [int(code in codes) for code in range(size + 1)]
        return self._set_starts[levels], size

    def value(self, feature: int) -> str:
        return f"x[{self.feature_constants[feature]}]"

    def negated(self, written: str) -> str:
        return f"!({written})"

    def joined(self, conditions: Sequence[str], every: bool) -> str:
        return " && ".join(conditions) if every else f"(({') || ('.join(conditions)}))"

    def tree_function(self, tree: int) -> str:
        if self.program.total_is_leaf:
            return f"{self.prefix}_{total_functions(self.program.outputs)[0]}"
        return f"{self.prefix}_tree_{tree}"

    @property
    def place(self) -> str:
        """A row's place in the tables of predictions."""
        total, lowest = (
            f"{self.prefix}_{total_functions(self.program.outputs)[0]}(x)",
            self.program.totals.start,
        )
        return f"{total} - ({lowest})" if lowest else total

    def body(self, tree: int) -> Iterator[str]:
        """The lines of the function that gives a tree's leaf."""
        return self.branches(self.program.chains[tree], {})

    def branches(self, chain: Chain, before: dict[int, str], indent: str = "    ") -> Iterator[str]:
        """`before` has the statements that some nodes need first."""
        for branch in chain.branches:
            if branch.node in before:
                yield indent + before[branch.node]
            yield f"{indent}/* node {branch.node}: {_comment(branch.condition.text(self.schema))} */"
            if branch.then.branches:
                yield f"{indent}if ({branch.written(self)}) {{"
                yield from self.branches(branch.then, before, indent + "    ")
                yield f"{indent}}}"
            else:
                yield f"{indent}if ({branch.written(self)}) return {branch.then.leaf};"
        yield f"{indent}return {chain.leaf};"

    def plain_wordings(self, slot: ReasonSlot) -> list[int]:
        """The number of each leaf's wording when none of its gates holds."""
        numbers = [0] * self.program.trees[slot.tree].n_leaves
        for leaf, wordings in slot.by_leaf.items():
            numbers[leaf] = next((number for gate, number in wordings if not gate), 0)
        return numbers

    def gated_wordings(self, slot: ReasonSlot) -> Iterator[tuple[str, int]]:
        """Each condition under which another wording applies. The last that holds wins."""
        for wordings, leaves in slot.merged().items():
            in_leaves = self.any_of([f"leaf_{slot.tree} == {leaf}" for leaf in leaves])
            for gate, number in reversed(wordings):
                if gate:
                    yield self.all_of([in_leaves, *map(self.holds, gate)]), number

    def self_test(self) -> SelfTest:
        return SelfTest(self.program, self.trial_rows)
