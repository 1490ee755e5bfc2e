"""Fitting text into a picture with no font at hand."""

import math
import re
import unicodedata

# Arial and its kin share their widths, which the estimate below follows.
FONTS = ("Arial", "Helvetica", "Liberation Sans")
_WIDTHS = {
    char: width
    for chars, width in (
        (" !',./:;I[\\]fijlt|", 0.29),
        ('"()*-`r{}', 0.36),
        ("Jcksvxyz", 0.51),
        ("0123456789_abdeghnopquL", 0.56),
        ("+<=>", 0.59),
        ("%@MWm…", 0.95),
    )
    for char in chars
}
_BOLD = 1.08
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+(?![ _]?[\u0590-\u08ff])")
_LEFT_TO_RIGHT_MARK = "\u200e"
# An operator stays with what follows it, so that a threshold never stands on a line alone.
_BREAK = re.compile(r"(?<! [-+<=>/])(?<! [<>!]=) ")


def visible(text: str) -> str:
    """Text with whatever is invisible spelled out, since that could hide or reorder what is beside it."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def displayed(text: str) -> str:
    """Text for a browser, where a Hebrew or Arabic name would otherwise turn its whole condition around."""
    return _RIGHT_TO_LEFT.sub(rf"\g<0>{_LEFT_TO_RIGHT_MARK}", visible(text))


def _char_width(char: str) -> float:
    if char in _WIDTHS:
        return _WIDTHS[char]
    if unicodedata.combining(char):
        return 0.0
    if unicodedata.east_asian_width(char) in "WF":
        return 1.25 if unicodedata.category(char) == "So" else 1.0
    return 0.74 if char.isupper() else 0.66


def width_of(text: str, size: float, bold: bool = False) -> float:
    return sum(map(_char_width, visible(text))) * size * (_BOLD if bold else 1)


def _fitting(text: str, width: float, size: float, bold: bool) -> int:
    """How many characters fit; at least one."""
    for count, char in enumerate(text):
        width -= width_of(char, size, bold)
        if width < -1e-6:
            return max(count, 1)
    return len(text)


def shortened(text: str, width: float, size: float, bold: bool = False) -> str:
    """Text that fits, less its middle if need be: long names often differ only at their ends."""
    if _fitting(text, width, size, bold) == len(text):
        return text
    room = width - width_of("…", size, bold)
    head, tail = _fitting(text, 0.6 * room, size, bold), _fitting(text[::-1], 0.4 * room, size, bold)
    return f"{text[:head].rstrip()}…{text[-tail:].lstrip()}"


def wrapped(
    text: str, width: float, size: float, most_lines: float = math.inf, bold: bool = False
) -> list[str]:
    """Text as lines that fit. It breaks at spaces, and inside a word only when the word is too long.

    Past `most_lines` the last line is shortened, so a condition must be given no limit.
    """
    lines: list[str] = []
    while len(lines) < most_lines - 1 and (count := _fitting(text, width, size, bold)) < len(text):
        ends = [space.end() for space in _BREAK.finditer(text, 2, count + 1)]
        # Names with spaces stay whole where the line can end before an operator.
        for starts in (("if ",), ("+ ", "- ", "/ ", "<", ">")):
            ends = [end for end in ends if text.startswith(starts, end)] or ends
        joint = max(text.rfind("_", count // 2, count), text.rfind("*", count // 2, count)) + 1
        cut = ends[-1] if ends else joint or count
        lines.append(text[:cut].rstrip())
        text = text[cut:]
    return [*lines, shortened(text, width, size, bold)]
