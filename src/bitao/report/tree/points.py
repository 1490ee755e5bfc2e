"""A scorecard as a picture: its table of points."""

from bitao.explanation.points import PointsTable
from bitao.report.graphics.colours import BORDER, INK, MUTED, PAPER
from bitao.report.graphics.lettering import width_of, wrapped
from bitao.report.graphics.marks import Mark, Picture, RoundedBox, Text, segment

_SIZE, _LEADING, _PADDING, _INDENT = 13, 19, 10, 18
_WIDEST = 560


def points_picture(table: PointsTable, room: float) -> Picture:
    """Each characteristic is a heading, with its bins indented under it."""
    lines = [(True, "Start", str(table.start))]
    for section in table.sections:
        lines.append((True, section.title, ""))
        lines += [(False, line.words, table.points_text(line.points)) for line in section.lines]
    width = min(room, _WIDEST)
    inner = width - 3 * _PADDING - max(width_of(points, _SIZE, bold=True) for _, _, points in lines)
    marks: list[Mark] = []
    y = 0.0
    for number, (is_heading, words, points) in enumerate(lines):
        if is_heading and number:
            marks.append(segment(_PADDING, y + 3, width - _PADDING, y + 3, BORDER))
        y, indent = (y + 7, 0) if is_heading else (y, _INDENT)
        marks.append(Text(width - _PADDING, y + 13, points, _SIZE, anchor="end", bold=True))
        for line in wrapped(words, inner - indent, _SIZE + is_heading):
            marks.append(Text(_PADDING + indent, y + 13, line, _SIZE, INK, "start", bold=is_heading))
            y += _LEADING
    y += 7
    for line in wrapped(" ".join(table.notes()), width - 2 * _PADDING, 11):
        marks.append(Text(_PADDING, y := y + 15, line, 11, MUTED, "start"))
    return Picture(width, y + 14, [RoundedBox(0, 0, width, y + 14, PAPER), *marks], "A table of points")
