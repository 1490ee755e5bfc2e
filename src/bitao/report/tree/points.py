"""A scorecard as a picture: its table of points."""

from bitao.explanation.points import PointsTable
from bitao.report.graphics.colours import BORDER, INK, MUTED, PAPER
from bitao.report.graphics.lettering import width_of, wrapped
from bitao.report.graphics.marks import Card, Mark, Picture, Text, segment

_SIZE, _LEADING, _PADDING, _INDENT = 13, 19, 10, 18
_WIDEST = 720


def points_picture(table: PointsTable, room: float) -> Picture:
    lines = [(0, "Start", str(table.start))]
    lines += [(line.depth, line.lead + line.words, line.points_text) for line in table]
    width = min(room, _WIDEST)
    inner = width - 3 * _PADDING - max(width_of(points, _SIZE, bold=True) for _, _, points in lines)
    marks: list[Mark] = []
    y = 4.0
    for number, (depth, words, points) in enumerate(lines):
        if number and not depth:
            marks.append(segment(_PADDING, y, width - _PADDING, y, BORDER))
        indent = min(_INDENT * depth, inner / 2)
        marks.append(Text(width - _PADDING, y + 13, points, _SIZE, anchor="end", bold=True))
        for line in wrapped(words, inner - indent, _SIZE):
            marks.append(Text(_PADDING + indent, y + 13, line, _SIZE, INK, "start"))
            y += _LEADING
        y += 7
    for line in wrapped(" ".join(table.notes()), width - 2 * _PADDING, 11):
        marks.append(Text(_PADDING, y := y + 15, line, 11, MUTED, "start"))
    return Picture(width, y + 14, [Card(0, 0, width, y + 14, PAPER), *marks], "A table of points")
