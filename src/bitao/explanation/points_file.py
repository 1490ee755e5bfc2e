"""A scorecard as the CSV file that people change in a spreadsheet, and that `bitao edit` reads back."""

from bitao.data.files import csv_text
from bitao.errors import BitaoError
from bitao.model.characteristics import characteristics_of
from bitao.model.ensemble import Ensemble

COLUMNS = ("characteristic", "bin", "points", "rows", "rate")
# The row of the points that everyone starts with.
START, START_BIN = "start", "always"


def points_csv(model: Ensemble) -> str:
    if model.is_single_tree:
        raise BitaoError("Only a scorecard has a file of points, and this model is a tree.")
    rows: list[list[object]] = [[START, START_BIN, model.base, int(model.statistics.rows[0]), None]]
    for one in characteristics_of(model):
        for own in one.bins:
            rate = None if own.rate is None else float(f"{own.rate:.4g}")
            rows.append([one.name, cell_text(own.text), own.points, own.rows, rate])
    return csv_text(COLUMNS, rows)


def cell_text(bin_text: str) -> str:
    """A spreadsheet would take a leading minus for a formula. A rule may begin with "if"."""
    return f"if {bin_text}" if bin_text.startswith("-") else bin_text
