"""The lender's own code and wording for each feature, and for each pair of a scorecard."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

from bitao.errors import BitaoWarning
from bitao.model.ensemble import Ensemble


@dataclass(frozen=True)
class ReasonCode:
    """`text` serves wherever there is none for a value that is missing, too high or too low."""

    code: str
    text: str
    missing_text: str = ""
    high_text: str = ""
    low_text: str = ""


# Keyed by the name of a feature, or of a scorecard's pair. A plain string is wording without a code.
ReasonCodes = Mapping[str, ReasonCode | str]


def pair_names(model: Ensemble) -> dict[str, frozenset[int]]:
    """The names under which a scorecard's pairs can be worded: `a / b` or `a & b`, in either order."""
    trees, names = () if model.is_single_tree else model.trees, model.schema.names
    groups = [group for tree in trees for group in (tree.used_features, *(n.features for n in tree.nodes))]
    return {
        joint.join(names[feature] for feature in pair[::order]): frozenset(pair)
        for pair in groups
        if len(pair) == 2
        for joint in (" / ", " & ")
        for order in (1, -1)
    }


class Coding:
    """Puts a reason in the lender's words, where those are true of it."""

    def __init__(self, model: Ensemble, codes: ReasonCodes) -> None:
        self._names, pairs = model.schema.names, pair_names(model)
        self._codes: dict[frozenset[int], ReasonCode] = {}
        # The column that a pair's name puts first. Its `high_text` speaks of that one.
        self._first: dict[frozenset[int], int] = {}
        for name, code in codes.items():
            is_pair = name in pairs and name not in self._names
            subject = pairs[name] if is_pair else frozenset([model.schema.index(name)])
            self._codes[subject] = ReasonCode("", code) if isinstance(code, str) else code
            leading = [feature for feature in subject if name.startswith(self._names[feature])]
            self._first[subject] = max(leading, key=lambda feature: len(self._names[feature]))
        self._rarer_ways: set[tuple[tuple[int, ...], str]] = set()

    def __bool__(self) -> bool:
        return bool(self._codes)

    def directed_feature(self, pair: tuple[int, ...]) -> int | None:
        """The column whose value a pair's wording calls too high or too low, if it does."""
        code = self._codes.get(frozenset(pair))
        return self._first[frozenset(pair)] if code and (code.high_text or code.low_text) else None

    def settle_ways(self, weights: Mapping[tuple[tuple[int, ...], str], float]) -> None:
        """One text cannot be true both of too much and of too little. It serves the way that weighs more."""
        for subject, code in self._codes.items():
            ways = [(tuple(subject), "high"), (tuple(subject), "low")]
            if all(way in weights for way in ways) and not (code.high_text or code.low_text):
                commoner, rarer = sorted(ways, key=lambda way: -weights[way])
                self._rarer_ways.add(rarer)
                warning = (
                    f"{self._names[min(subject)]!r} moves the risk both ways, and has one text, "
                    f"{code.text!r}. It is given only where the value is too {commoner[1]}. "
                    "Give it a high_text and a low_text before you send these reasons to anyone."
                )
                warnings.warn(warning, BitaoWarning, stacklevel=5)

    def text(self, features: tuple[int, ...], way: str, plain: str) -> str:
        """`way` is high, low, missing, unseen, level or pair. Any other way keeps the plain words."""
        if (features, way) in self._rarer_ways:
            return plain
        if (code := self._codes.get(frozenset(features))) is None:
            # The words for a column are not true of a pair, but its code is the nearest that there is.
            own = (self._codes[key].code for f in features if (key := frozenset([f])) in self._codes)
            code = ReasonCode(next(filter(None, own), ""), "")
        texts = {
            "missing": code.missing_text,
            "high": code.high_text or code.text,
            "low": code.low_text or code.text,
        } | dict.fromkeys(("unseen", "level", "pair"), code.text)
        text = texts.get(way) or plain
        return f"{code.code}: {text}" if code.code else text
