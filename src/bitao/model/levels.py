"""Matching a text to a column's levels: exactly, or after normalising its spelling."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import groupby
from typing import Literal

import numpy as np

from bitao.columns import TextColumn
from bitao.formatting import counted, shown, shown_list

TRUTH_VALUES = {"true": 1.0, "false": 0.0}
_NO_AND_YES = [
    *(("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"), ("off", "on"), ("nein", "ja"), ("nee", "ja")),
    *(("non", "oui"), ("no", "si"), ("no", "sí"), ("não", "sim"), ("falsch", "wahr"), ("faux", "vrai")),
]
DASHES = {"-", "--", "---", "–", "—"}
_MISSING = {
    *("", "na", "n/a", "n.a.", "nan", "-nan", "null", "(null)", "<null>", "<na>", "nat", "\\n", "?", "."),
    *("#n/a", "#n/a n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!"),
    *("#calc!", "#error!", "#nv", "#wert!", "#bezug!", "#zahl!", "#valeur!", "#n/d", "#¡div/0!", "#¡valor!"),
    *DASHES,
}
INVISIBLE = re.compile("[\u200b\u2060\ufeff]")
_WHOLE_WITH_POINT = re.compile(r"([+-]?\d+)[.,]0{1,2}")
# Those that end a fraction, and the `.0` of an interval's ends.
_IDLE_ZEROS = re.compile(r"(?<=\.\d)0+$|(?<=\.\d\d)0+$|(?<=\d)\.0(?=, |[\])]$)")
# A stream may hold any number of unseen levels, and a notice names only a few.
_EXAMPLES = 5
# In characters: the most that is normalised in one call, and the most that is normalised at all.
_SHORT_TEXT, _LONGEST_TEXT = 64, 10_000


def _unicode_normalised(form: Literal["NFC", "NFD", "NFKC"], text: str) -> str:
    """Python sorts a run of combining marks in time by the square of its length, so here they come sorted."""
    if len(text) > _LONGEST_TEXT:
        return text
    if len(text) > _SHORT_TEXT:
        pieces = (text[at : at + _SHORT_TEXT] for at in range(0, len(text), _SHORT_TEXT))
        text = "".join(unicodedata.normalize("NFKD" if form == "NFKC" else "NFD", piece) for piece in pieces)
        if not unicodedata.is_normalized("NFD", text):
            runs = groupby(text, lambda character: unicodedata.combining(character) > 0)
            text = "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)
    return unicodedata.normalize(form, text)


def fold(text: str) -> str:
    """What spellings that differ only in case, outer spaces or Unicode form have in common."""
    if text.isascii():
        return text.strip().lower()
    text = text.strip().replace("\u00a0", " ").replace("\u202f", " ")  # No-break spaces look like any other.
    return _unicode_normalised("NFC", _unicode_normalised("NFD", text).casefold())


def loosely(text: str) -> str:
    """What a level has in common with its slips: case, spaces, width, a full stop, or `3.0` for `3`."""
    plain = text if text.isascii() else _unicode_normalised("NFKC", INVISIBLE.sub("", text))
    key = " ".join(fold(plain).split())
    whole = _WHOLE_WITH_POINT.fullmatch(key)
    return whole[1] if whole else _IDLE_ZEROS.sub("", key).removesuffix(".") or key


def means_missing(text: str) -> bool:
    """Whether text that is not one of a column's levels stands for a missing value."""
    return fold(text) in _MISSING


class Spellings:
    """Finds, for any text, the one that it means among those with a code. Missing has the code NaN."""

    def __init__(self, codes: Mapping[str, float], n_levels: int) -> None:
        self._codes, self._n_levels = codes, n_levels
        self._by_fold, self._by_slip = self._keyed(fold), self._keyed(loosely)
        # Decomposing makes at most four characters of one, and spaces or zeros add a few.
        self._longest_slip = 4 * max(map(len, codes), default=0) + _SHORT_TEXT

    def _keyed(self, key: Callable[[str], str]) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for text, code in self._codes.items():
            first = found.setdefault(key(text), text)
            if first is not None and str(self._codes[first]) != str(code):  # As text, NaN equals NaN.
                found[key(text)] = None  # Training kept these apart, so a third spelling is ambiguous.
        return found

    @cached_property
    def truth_levels(self) -> dict[float, str]:
        """The texts that 0 and 1 stand for in a column of yes and no."""
        if not self._codes.keys().isdisjoint(("0", "1")):
            return {}
        for words in _NO_AND_YES:
            found = {
                float(truth): text for truth, word in enumerate(words) if (text := self._by_fold.get(word))
            }
            # Among other letters, f and t are no truth values. A tick box has one word, and blanks.
            if len(found) == self._n_levels > 0 or (len(found) == 2 and len(words[0]) > 1):
                return found
        return {}

    def normalise(self, text: str) -> str:
        """The known text that this is a slip of, the empty text if it means missing, or else itself."""
        if len(text.strip()) > self._longest_slip:
            return text
        key = loosely(text)
        known = self._by_fold.get(fold(text), self._by_slip.get(key))
        if known is None and (truth := {**TRUTH_VALUES, "1": 1.0, "0": 0.0}.get(key)) is not None:
            known = self.truth_levels.get(truth) or self._by_slip.get(str(int(truth)))
        return known if known is not None else "" if means_missing(text) else text


class LevelNormaliser:
    """Normalises one feature's columns, batch after batch, and keeps count for the notices."""

    def __init__(
        self, name: str, codes: Mapping[str, float], normalise: Callable[[str], str], lists_all: bool
    ) -> None:
        self._name, self._codes, self._normalise = name, codes, normalise
        self._lists_all, self._rows = lists_all, Counter[str]()
        self._respelled: dict[str, str] = {}
        # One spelling of each, by what its spellings have in common.
        self._unseen: dict[str, str] = {}

    def normalise(self, column: TextColumn) -> TextColumn:
        if all(map(self._codes.__contains__, column.values)):
            return column
        code_of: dict[str, int] = {}
        codes = []
        for text, count in zip(column.values, column.counts().tolist(), strict=True):
            known = self._normalise(text)
            if count and known not in self._codes:
                self._rows["unseen"] += count
                if len(self._unseen) <= _EXAMPLES:
                    self._unseen.setdefault(fold(text), text)
            elif count and known != text:
                self._rows["respelled"] += count
                if len(self._respelled) < _EXAMPLES:
                    self._respelled[text] = known
            codes.append(code_of.setdefault(known, len(code_of)))
        return TextColumn(np.array([*codes, -1], np.int32)[column.codes], list(code_of))

    def notices(self, unseen: bool = True) -> list[str]:
        column, notices = f"Column {shown(self._name)}", []
        if self._respelled:
            pairs = (
                f"{shown(old)} as {shown(new) if new else 'missing'}" for old, new in self._respelled.items()
            )
            notices.append(
                f"{column}: corrected the spelling in {counted(self._rows['respelled'], 'row')}, reading "
                f"{', '.join(pairs)}. Exports correct only ASCII case and outer spaces."
            )
        if unseen and self._unseen and self._lists_all:
            examples = shown_list(list(self._unseen.values())[:_EXAMPLES])
            if len(self._unseen) > _EXAMPLES:
                examples += ", ..."
            notices.append(
                f"{column}: {counted(self._rows['unseen'], 'row')} with a level that training never saw "
                f"({examples}). A tree counts it as missing, and a scorecard uses its bin for unseen levels."
            )
        return notices
