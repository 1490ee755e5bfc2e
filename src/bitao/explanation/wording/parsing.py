"""Reading a condition or a whole rule, typed as the rules print it.

    rule      = "always" | ["if"] clause {"and" clause}
    clause    = "(" condition ")" | condition
    condition = plain | cases [stand-ins] [", or unseen or missing"]
    cases     = then "if" plain {"," then "if" plain} ", else" then
    then      = plain | "always" | "never"
    plain     = name "is" ("missing" | "present")
              | (name ("=" | "!=") level | name ["not"] "in" "{" levels "}") ["or unseen"] ["or missing"]
              | name ("=" | "!=") ("true" | "false") ["or missing"]
              | [number "<="] term [("+" | "-") term] ("<" | ">=") number [stand-ins] ["or missing"]
    term      = ["-"] [number "*"] name
    stand-ins = "[missing" name "=" (number | level) ["," name "=" (number | level)] "]"

`<=`, `>`, `amount < 165 + 280*seniority` and `amount/price < 0.9` are taken too, and put in that form.
So are `a and b` and `a or b`, each of two plain conditions, for a split by cases.
After one stand-in, "or missing" may name the other feature: `or age is missing`.
After "if", a level that only one feature has may stand alone.
"""

import json
import math
import re
from dataclasses import replace
from typing import NoReturn

from bitao.errors import BitaoError, suggest
from bitao.formatting import KEYWORDS, name_text
from bitao.model.conditions import (
    Bounds,
    ByCase,
    Condition,
    Levels,
    Plain,
    Presence,
    opposite,
    without_stand_in,
)
from bitao.model.levels import TRUTH_VALUES
from bitao.model.schema import UNSEEN, Schema

_SPACE = re.compile(r"\s*")
NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?![\w.])"
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_KEYWORD = f"(?:{'|'.join(sorted(KEYWORDS))})"
_NAME = rf"[^\W\d][\w.]*(?: (?!{_KEYWORD}(?![\w.]))[\w.]+)*"
_LEVEL = rf"\w[\w.\-]*(?: (?!{_KEYWORD}(?![\w.\-]))\w[\w.\-]*)*"
_TRUTH = r"(?i:true|false)\b"
_COMPARISONS = {"<=": "<=", ">=": ">=", "≤": "<=", "≥": ">=", "<": "<", ">": ">"}

Term = tuple[int, float]


def parse_rule(text: str, schema: Schema) -> list[Condition]:
    """The conditions of a rule, all of which must hold."""
    return RuleReader(text, schema).rule()


def joined(first: Condition, second: Condition, schema: Schema, *, either: bool) -> ByCase | None:
    """Both or either of two conditions on one feature each, as a split by cases."""
    if not (isinstance(first, Bounds | Levels) and isinstance(second, Bounds | Levels)):
        return None
    features = (*first.features, *second.features)
    is_band = isinstance(first, Bounds) and math.isfinite(first.low) and math.isfinite(first.high)
    if len(features) != 2 or features[0] == features[1] or first.missing or second.missing or is_band:
        return None
    when, then = _known(schema, features[0], first), _known(schema, features[1], second)
    sure = _known(schema, features[1], either)
    cases = zip((when, opposite(when, schema)), (sure, then) if either else (then, sure), strict=True)
    return ByCase((features[0], features[1]), tuple(cases))


def _known(schema: Schema, feature: int, part: Plain | bool) -> Bounds | Levels:
    """A part of a split by cases, which speaks only of values that are present and known."""
    if isinstance(part, Levels):
        return Levels(part.features, part.codes)
    if isinstance(part, Bounds):
        return part
    levels = schema[feature].levels
    if levels is None:
        return Bounds((feature,), (1.0,), high=math.inf if part else -math.inf)
    return Levels((feature,), frozenset(range(len(levels) if part else 0)))


class RuleReader:
    def __init__(self, text: str, schema: Schema) -> None:
        self.text, self.schema, self.position = text, schema, 0
        self.excludes_missing = False

    def fail(self, problem: str) -> NoReturn:
        raise BitaoError(f"Cannot read {self.text[:300]!r}: {problem}")

    def expected(self, what: str) -> NoReturn:
        rest = self.text[self.position :].strip()
        self.fail(f"expected {what} at {repr(rest[:40]) if rest else 'the end'}.")

    def peek(self, pattern: str) -> str | None:
        space = _SPACE.match(self.text, self.position)
        self.position = space.end() if space else self.position
        found = re.compile(pattern).match(self.text, self.position)
        return found[0] if found else None

    def take(self, pattern: str) -> str | None:
        found = self.peek(pattern)
        self.position += len(found or "")
        return found

    def words(self, words: str) -> bool:
        return self.take(r"\s+".join(words.split()) + r"\b") is not None

    def rule(self) -> list[Condition]:
        if self.take(r"always\s*\Z"):
            return []
        self.take(r"if\s")
        conditions = [self.clause()]
        while self.words("and"):
            conditions.append(self.clause())
            both = joined(conditions[-2], conditions[-1], self.schema, either=False)
            if both and self.take(r",\s*or\s+missing\b"):
                conditions[-2:] = [replace(both, missing=True)]
            elif both and self.peek(r"\["):
                conditions[-2:] = [self.ending(both)]
        if self.peek(r"\["):
            self.fail("only a condition on two features has stand-ins.")
        if self.peek(r"\S"):
            self.expected("'and', 'or missing' or the end")
        return conditions

    def clause(self) -> Condition:
        bracketed = self.take(r"\(")
        first = self.then()
        condition = self.by_case(first) if isinstance(first, bool) or self.peek(r"if\b") else first
        if self.take(r"or\s+(?!\s|(?:missing|unseen)\b)"):
            if not (either := joined(condition, self.condition(), self.schema, either=True)):
                self.fail("'or' joins two conditions, each on one feature.")
            condition = either
            self.excludes_missing |= bool(self.take(r",\s*with\s+neither\s+missing\b"))
        condition = self.ending(condition)
        if bracketed and not self.take(r"\)"):
            self.expected("')'")
        return condition

    def ending(self, condition: Condition) -> Condition:
        """The condition with what follows it about missing values."""
        if isinstance(condition, Bounds | ByCase) and len(condition.features) == 2 and self.take(r"\["):
            condition = self.stand_ins(condition)
        while not isinstance(condition, Presence):
            if self.take(
                r",?\s*or\s+(?:missing|unseen)\b" if isinstance(condition, ByCase) else r"or\s+missing\b"
            ):
                condition = replace(condition, missing=True)
            elif isinstance(condition, Levels) and self.words("or unseen"):
                condition = replace(condition, unseen=True)
            else:
                break
        if condition.missing and not without_stand_in(condition):
            self.fail("both features have stand-ins, so 'or missing' is true of no row.")
        return condition

    def stand_ins(self, condition: Bounds | ByCase) -> Bounds | ByCase:
        found: dict[int, float] = {}
        if not self.words("missing"):
            self.expected("'missing', as in [missing score = 2],")
        while not found or self.take(","):
            if (feature := self.name()) in found or feature not in condition.features:
                self.fail("only the condition's two features can have stand-ins, and each only one.")
            if not self.take("="):
                self.expected("'='")
            found[feature] = self.value(feature)
        if not self.take(r"\]"):
            self.expected("',' or ']'")
        first, second = map(found.get, condition.features)
        condition = replace(condition, stand_ins=(first, second))
        if self.take(r",?\s*or\s+(?!\s|(?:missing|unseen)\b)"):
            if self.name() not in without_stand_in(condition) or not self.words("is missing"):
                self.fail("after a stand-in, 'or' can only say that the other feature is missing.")
            return replace(condition, missing=True)
        return condition

    def then(self) -> Plain | bool:
        word = self.take(r"(?:always|never)(?=\s*(?:[,)\[]|\Z|(?:if|and|or)\b))")
        return word == "always" if word else self.condition()

    def by_case(self, first: Plain | bool) -> ByCase:
        thens, whens = [first], []
        while True:
            if not self.words("if"):
                self.expected("'if'")
            whens.append(self.when())
            self.take(",")
            is_last = self.peek(_NAME) not in self.schema.names and self.words("else")
            if not self.peek(r"\S"):
                self.expected("', else' and the condition for all other cases")
            thens.append(self.then())
            if is_last:
                break
        asked = [then for then in thens if not isinstance(then, bool)]
        for parts in (whens, asked):
            if len({part.features for part in parts}) != 1 or len(parts[0].features) > 1:
                self.fail("the cases must be chosen by one feature, and must all read one other feature.")
            if any(isinstance(part, Presence) for part in parts):
                self.fail("a case cannot ask whether a value is missing.")
        if whens[0].features == asked[0].features:
            self.fail(f"it names {self.schema.names[asked[0].features[0]]!r} twice.")
        second = asked[0].features[0]
        known = [_known(self.schema, second, then) for then in thens]
        cases = self.partition([_known(self.schema, whens[0].features[0], when) for when in whens])
        return ByCase((whens[0].features[0], second), tuple(zip(cases, known, strict=True)))

    def when(self) -> Plain:
        level = self.peek(_LEVEL + r"(?=\s*,)")
        owners = [at for at, feature in enumerate(self.schema) if level in (feature.levels or ())]
        if len(owners) != 1:
            return self.condition()
        return Levels((owners[0],), frozenset({self.level(owners[0])}))

    def partition(self, whens: list[Bounds | Levels]) -> list[Bounds | Levels]:
        """The cases, with the last one, which `else` stands for."""
        first = whens[0]
        if isinstance(first, Bounds):
            if len(whens) > 1 or math.isfinite(first.low) == math.isfinite(first.high):
                self.fail("a number makes two cases, at one threshold.")
            return [first, opposite(first, self.schema)]
        codes = [code for when in whens if isinstance(when, Levels) for code in when.codes]
        if len(codes) > len(set(codes)):
            self.fail("a level is in two cases.")
        every = range(len(self.schema[first.features[0]].levels or ()))
        return [*whens, Levels(first.features, frozenset(every).difference(codes))]

    def condition(self) -> Plain:
        if self.peek(NUMBER + r"\s*<"):
            low = self.number()
            is_closed_below = self.take("<=?") == "<="
            terms = self.sum(self.term())
            if not self.take("<(?!=)" if is_closed_below else "<="):
                self.expected("'<'" if is_closed_below else "'<='")
            if is_closed_below:
                return self.bounds(terms, low, self.number())
            return self.bounds(
                [(feature, -weight) for feature, weight in terms], 0.0 - self.number(), 0.0 - low
            )
        start = self.position
        if not self.peek(rf"-|{NUMBER}\s*\*"):
            feature = self.name()
            if self.words("is"):
                return self.presence(feature)
            if not self.schema[feature].is_numeric:
                return self.levels(feature)
            if operator := self.take(rf"(?:==?|!=)(?=\s*{_TRUTH})"):
                is_true = bool(self.value(feature)) == (operator != "!=")
                return Bounds((feature,), (1.0,), *((1.0, math.inf) if is_true else (-math.inf, 1.0)))
        self.position = start
        return self.comparison(self.sum(self.term()))

    def presence(self, feature: int) -> Presence:
        missing = self.words("missing")
        if not (missing or self.words("present") or self.words("not missing")):
            self.expected("'missing' or 'present'")
        return Presence((feature,), missing)

    def levels(self, feature: int) -> Levels:
        operator = self.take(r"==?|!=|in\b|not\s+in\b")
        if operator is None:
            self.fail(f"{self.schema.names[feature]!r} holds text, so compare it with =, !=, in or not in.")
        if operator.endswith("="):
            codes = {self.level(feature)}
        else:
            codes = set()
            if not self.take(r"\{"):
                self.expected("levels in braces, as in {a, b},")
            while not self.take(r"\}"):
                if codes and not self.take(","):
                    self.expected("',' or '}'")
                codes.add(self.level(feature))
        if operator[0] not in "!n":
            return Levels((feature,), frozenset(codes))
        return Levels(
            (feature,), frozenset(range(len(self.schema[feature].levels or ()))) - codes, unseen=True
        )

    def value(self, feature: int) -> float:
        """A level, a number, true or false, as it is encoded."""
        if not self.schema[feature].is_numeric:
            return float(self.level(feature))
        word = self.take(_TRUTH)
        return TRUTH_VALUES[word.lower()] if word else self.number()

    def level(self, index: int) -> int:
        feature = self.schema[index]
        text = self.quoted() if self.peek('"') else self.take(_LEVEL)
        if text is None:
            self.expected("a level, in double quotes if it has punctuation,")
        code = feature.codes.get(feature.normalise(text), UNSEEN)
        if not code >= 0:
            self.fail(f"{feature.name!r} has no level {text!r}.{suggest(text, feature.levels or ())}")
        return int(code)

    def comparison(self, terms: list[Term]) -> Bounds:
        denominator = self.term() if len(terms) == 1 and self.take("/") else None
        symbol = self.take("|".join(_COMPARISONS))
        if symbol is None:
            self.expected("'<' or '>='")
        term_ahead = rf'-?{NUMBER}\s*\*|-?"|-?[^\W\d]'
        if denominator:
            # a/b < r is a - r*b < 0 wherever b is positive.
            terms, threshold = [*terms, (denominator[0], -denominator[1] * self.number())], 0.0
        elif len(terms) == 1 and self.peek(term_ahead):
            feature, weight = self.term()
            sign = self.take("[+-]")
            terms, threshold = [*terms, (feature, -weight)], self.number() if sign else 0.0
            threshold = -threshold if sign == "-" else threshold
        else:
            threshold = self.number()
            if len(terms) == 1 and (sign := self.take("[+-]")):
                feature, weight = self.term()
                terms = [*terms, (feature, weight if sign == "-" else -weight)]
        operator = _COMPARISONS[symbol]
        if operator in ("<=", ">"):
            terms, threshold = [(feature, -weight) for feature, weight in terms], -threshold + 0.0
        low, high = (-math.inf, threshold) if operator in ("<", ">") else (threshold, math.inf)
        return self.bounds(terms, low, high)

    def bounds(self, terms: list[Term], low: float, high: float) -> Bounds:
        features, weights = zip(*(terms if abs(terms[0][1]) == 1 else terms[::-1]), strict=True)
        if len(set(features)) < len(features):
            self.fail(f"it names {self.schema.names[features[0]]!r} twice.")
        if 0 in weights:
            self.fail("a weight is zero. Leave that feature out.")
        if abs(weights[0]) != 1:
            self.fail("one feature must stand without a weight, as in debt - 0.42*income < 1250.")
        return Bounds(features, weights, low, high)

    def sum(self, first: Term) -> list[Term]:
        terms = [first]
        while sign := self.take("[+-]"):
            if len(terms) == 2:
                self.fail(
                    "a condition has at most two features, and its one number comes after the comparison."
                )
            feature, weight = self.term()
            terms.append((feature, -weight if sign == "-" else weight))
        return terms

    def term(self) -> Term:
        weight = -1.0 if self.take("-") else 1.0
        if self.peek(NUMBER + r"\s*\*"):
            weight *= self.number()
            self.take(r"\*")
        feature = self.name()
        if not self.schema[feature].is_numeric:
            self.fail(f"{self.schema.names[feature]!r} holds text, so it cannot be part of a sum.")
        return feature, weight

    def number(self) -> float:
        text = self.take(NUMBER + r"(?!,\d|%)")
        if text is None:
            self.expected("a plain number, such as 1250.5,")
        if math.isinf(float(text)):
            self.fail(f"{text} is too large.")
        return float(text)

    def quoted(self) -> str:
        start = self.position
        try:
            return json.loads(self.take(_QUOTED) or "", strict=False)
        except ValueError:
            self.position = start
            self.expected("text in double quotes, written as in JSON,")

    def name(self) -> int:
        names, start = self.schema.names, self.position
        if self.peek('"'):
            name: str | None = self.quoted()
        else:
            start, name = self.position, self.take(_NAME)
            # A name that the rules would quote, typed bare: `capital-gain`.
            bare = [one for one in names if self.text.startswith(one, start) and len(one) > len(name or "")]
            if bare and name not in names:
                name = max(bare, key=len)
                self.position = start + len(name)
            elif bare and not self.text.startswith((" ", ")"), self.position):
                self.fail(f"write {name_text(bare[0])} in double quotes, or put a space after {name}.")
        if name is None:
            self.expected("a feature's name")
        if name not in names:
            self.fail(f"there is no feature {name!r}.{suggest(name, names)}")
        return names.index(name)
