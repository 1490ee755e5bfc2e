"""The stand-ins that conditions do not print, as they would only be clutter there. A note lists them."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from bitao.model.conditions import Condition, for_known_values, stand_ins_of
from bitao.model.ensemble import Ensemble

# A column's stand-ins are printed in its conditions if it was missing in this share of the training rows.
_OFTEN_MISSING = 0.01


class NotedStandIns:
    """Those of the columns that were seldom missing, as briefly as they can be told.

    Each column has a `usual` one. `beside` has others, by the second column of the condition. `exceptions`
    are the conditions for which both would mislead.
    """

    def __init__(self, model: Ensemble, pairs: Sequence[Condition]) -> None:
        statistics = model.statistics
        least = max(_OFTEN_MISSING * statistics.rows[0], 1)
        unclear = _unclear_columns(pairs)
        uses: dict[int, list[tuple[Condition, int, float]]] = defaultdict(list)
        for pair in pairs:
            for feature, stand_in in stand_ins_of(pair).items():
                if statistics.columns[feature].missing < least and feature not in unclear:
                    uses[feature].append((pair, sum(pair.features) - feature, stand_in))

        self.usual: dict[int, float] = {}
        self.beside: dict[int, dict[int, float]] = defaultdict(dict)
        self.exceptions: dict[Condition, list[int]] = defaultdict(list)
        for feature, own in sorted(uses.items()):
            usual = self.usual[feature] = _commonest([stand_in for _, _, stand_in in own])
            for pair, other, stand_in in own:
                with_other = _commonest([one for _, second, one in own if second == other], usual)
                if stand_in != with_other:
                    self.exceptions[pair].append(feature)
                elif stand_in != usual:
                    self.beside[feature][other] = stand_in


def _commonest(values: list[float], preferred: float | None = None) -> float:
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value == preferred))


def _unclear_columns(pairs: Sequence[Condition]) -> set[int]:
    """Those that no note could speak for: a pair has no stand-in, or pairs that read alike have two."""
    found = defaultdict(set)
    for pair in pairs:
        for feature, stand_in in zip(pair.features, pair.stand_ins, strict=True):
            found[feature, for_known_values(pair)].add(stand_in)
    return {feature for (feature, _), own in found.items() if None in own or len(own) > 1}
