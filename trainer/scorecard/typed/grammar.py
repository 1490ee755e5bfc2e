"""Reading the text of a bin.

    bin        = ["if"] ("otherwise" | option {"or" option})
    option     = "missing" | "unseen" | name {"or" name} "is missing" | clause {"and" clause}
    clause     = levels | name "is present" | [number ("<" | "<=")] subject comparison number
    subject    = name ["/" name]
    comparison = "<" | "<=" | ">" | ">=" | "=" | "!="

Names, levels and numbers are as in a rule. In a characteristic that has a column's name, a bin may leave
that out: `< 25`, or `freelance`.
"""

import json
import re
from typing import NamedTuple

from bitao.explanation.wording.parsing import NUMBER, RuleReader
from bitao.formatting import name_text
from bitao.model.conditions import Levels
from bitao.model.levels import TRUTH_VALUES
from bitao.model.schema import Schema

# One feature, or a ratio's numerator and denominator.
Subject = tuple[int, ...]

_SIGNS = {"≤": "<=", "≥": ">=", "≠": "!=", "==": "=", "<>": "!="}
_COMPARISON = r"<=|>=|<>|==|!=|[<>=≤≥≠]"
_MIRRORED = {"<": ">", "<=": ">="}
_FLAGS = {**TRUTH_VALUES, "yes": 1.0, "no": 0.0}
_END = r"(?=\s*(?:\Z|or\b))"


class NumberClause(NamedTuple):
    subject: Subject
    symbol: str
    number: float


Clause = NumberClause | Levels


class ParsedBin(NamedTuple):
    """It takes the rows that meet all the clauses of any option, and those that lack one of `lacking`."""

    options: list[list[Clause]]
    lacking: list[int]
    # The features that it only asks to be present.
    present: list[int]
    # Whether it takes a missing value of any column, unseen levels, or all that no other bin does.
    words: set[str]


def subject_of(clause: Clause) -> Subject:
    return clause.features if isinstance(clause, Levels) else clause.subject


def parse_bin(text: str, characteristic: str, schema: Schema) -> ParsedBin:
    return _BinReader(_in_full(text, characteristic, schema), schema).bin()


def _in_full(text: str, characteristic: str, schema: Schema) -> str:
    names = [characteristic] if characteristic in schema.names else characteristic.split("/")
    if not all(name.strip() in schema.names for name in names):
        return text
    subject = " / ".join(name_text(name.strip()) for name in names)
    if len(names) == 1 and (feature := schema[schema.index(names[0].strip())]).levels:
        if feature.codes.get(feature.normalise(text), -1) >= 0:
            return f"{subject} = {json.dumps(text)}"
    elif re.fullmatch(NUMBER, text) or text.lower() in _FLAGS:
        return f"{subject} = {text}"
    return f"{subject} {text}" if re.match(rf"{_COMPARISON}|(?:not\s+)?in\s*\{{", text) else text


class _BinReader(RuleReader):
    def bin(self) -> ParsedBin:
        found = ParsedBin([], [], [], set())
        self.take(r"if\s")
        if self.take(r"(?i:otherwise|else)\s*\Z"):
            found.words.add("otherwise")
            return found
        self._option(found)
        while self.words("or"):
            self._option(found)
        if self.peek(r"\S"):
            self.expected("'and', 'or' or the end")
        return found

    def _option(self, found: ParsedBin) -> None:
        if word := self.take(rf"(?i:missing|unseen){_END}"):
            found.words.add(word.lower())
        elif lacking := self._lacking():
            found.lacking.extend(lacking)
        else:
            clauses = self._clause(found)
            while self.words("and"):
                clauses += self._clause(found)
            found.options.append(clauses)

    def _lacking(self) -> list[int]:
        start = self.position
        if not self.peek(rf"{NUMBER}|\("):
            features = [self.name()]
            while self.words("or"):
                features.append(self.name())
            if self.take(rf"is\s+missing{_END}"):
                return features
        self.position = start
        return []

    def _clause(self, found: ParsedBin) -> list[Clause]:
        if self.take(r"\("):
            clauses = self._clause(found)
            if self.words("or unseen") and isinstance(levels := clauses[0], Levels):
                clauses = [Levels(levels.features, levels.codes, unseen=True)]
            if not self.take(r"\)"):
                self.expected("')'")
            return clauses
        lower = None
        if self.peek(NUMBER):
            number, symbol = self.number(), self._symbol()
            if symbol not in _MIRRORED:
                self.fail("write a range from low to high, as in 25 <= age < 40.")
            lower = _MIRRORED[symbol], number
        feature = self.name()
        if self.words("is"):
            if self.presence(feature).missing:
                self.fail("a bin of missing values can ask nothing else of the row.")
            found.present.append(feature)
            return []
        if not self.schema[feature].is_numeric and not lower:
            return [self.levels(feature)]
        subject = (feature, self.name()) if self.take("/") else (feature,)
        if len(set(subject)) < len(subject) or not all(self.schema[one].is_numeric for one in subject):
            self.fail("a range is of one number, or of the ratio of two.")
        if self.peek(r"[-+*]"):
            self.fail("a new or changed bin is on a column, a ratio or a pair of columns, and not on a sum.")
        ends = [lower] if lower else []
        if not lower or self.peek(_COMPARISON):
            ends.append((self._symbol(), self._value()))
        return [NumberClause(subject, *end) for end in ends]

    def _symbol(self) -> str:
        symbol = self.take(_COMPARISON)
        if symbol is None:
            self.expected("a comparison, such as '<' or '>=',")
        return _SIGNS.get(symbol, symbol)

    def _value(self) -> float:
        """A column of yes and no may be held as 1 and 0."""
        if (word := (self.peek(r"[A-Za-z]+\b") or "").lower()) in _FLAGS:
            self.position += len(word)
            return float(_FLAGS[word])
        return self.number() + 0.0
