"""How an export finds a text's level. As in Python, outer spaces and ASCII case are ignored."""

from functools import lru_cache
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple

from bitao.model.schema import UNSEEN, Feature

_TO_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)


def folded(text: str) -> str:
    return text.strip(" ").translate(_TO_LOWER)


class LevelTables(NamedTuple):
    """A text has its code in `exact`, or else that of its folded form in `by_fold`, or else is unseen.

    `exact` holds only texts that training kept apart although they fold alike, such as `a` and `A`. So it is
    usually empty, and a target may fold more than ASCII if it folds the keys of `by_fold` in the same way.
    The code of a text that means missing is NaN.
    """

    exact: dict[str, float]
    by_fold: dict[str, float]


@lru_cache(maxsize=256)
def level_tables(feature: Feature) -> LevelTables:
    by_fold = {}
    for key in dict.fromkeys(map(folded, feature.codes)):
        # With a space added, Python reads the key as a slip even where it is a known text itself.
        slip = f"{key} "
        while slip in feature.codes:
            slip += " "
        code = feature.codes.get(feature.normalise(slip), UNSEEN)
        # Some engines lower a dotted İ to a plain i, which Python keeps apart.
        twin = feature.codes.get(feature.normalise(slip.replace("İ", "i")), UNSEEN)
        if code != UNSEEN and (twin == UNSEEN or _is_same(twin, code)):
            by_fold[key] = code
    exact = {
        text: code
        for text, code in feature.codes.items()
        if not _is_same(code, by_fold.get(folded(text), UNSEEN))
    }
    return LevelTables(exact, by_fold)


def _is_same(code: float, other: float) -> bool:
    return code == other or (code != code and other != other)
