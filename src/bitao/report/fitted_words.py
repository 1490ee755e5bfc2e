"""Conditions for a picture, where names give way so that operators, numbers and levels never have to."""

from bitao.explanation.wording.people import Wording
from bitao.formatting import listed
from bitao.report.graphics.lettering import shortened

# A longer set would make a card taller than a page. It ends with a count of the rest, and the rules have all.
_MOST_LEVELS = 40


class FittedWording(Wording):
    """No column's name or unit is wider than `width` pixels, in bold letters of `size`."""

    def __init__(self, wording: Wording, width: float, size: float) -> None:
        super().__init__(wording.model, wording.labels)
        self._width, self._size = width, size

    def column(self, name: str) -> str:
        return shortened(super().column(name), self._width, self._size, bold=True)

    def unit(self, name: str) -> str:
        return shortened(super().unit(name), self._width / 2, self._size, bold=True)

    def level_set(self, levels: list[str]) -> str:
        return (
            f"{{{listed(levels, _MOST_LEVELS)}}}" if len(levels) > _MOST_LEVELS else super().level_set(levels)
        )
