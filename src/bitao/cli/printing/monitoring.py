"""Drift on the terminal."""

from bitao.cli.printing.console import table_text
from bitao.evaluation.results import Monitoring
from bitao.explanation.wording.monitoring import largest_change, shift_title, verdict, what_moved
from bitao.formatting import figure_text, name_text, paragraphs
from bitao.results.monitoring import Period

_PSI = "PSI is the population stability index. It is 0 if the rows are spread as they were in training."


def monitoring_text(found: Monitoring) -> str:
    """The verdict, what was compared over all rows, and a line for each value of `by`."""
    # Missing values and unseen levels that neither side has would only lengthen the list.
    shown = [
        shift
        for shift in found.overall.shifts
        if shift.kind not in ("gaps", "unseen", "range") or shift.psi or shift.levels
    ]
    rows = (
        [shift_title(one), figure_text("psi", one.psi), "drifted" if one.drifted else "", largest_change(one)]
        for one in shown
    )
    parts = [
        paragraphs(verdict(found)),
        table_text(["Over all rows", "PSI", "", "The largest change since training"], rows, right=[1]),
        paragraphs(_PSI),
        _periods(found),
        *map(paragraphs, found.notes),
    ]
    return "\n\n".join(filter(None, parts))


def _periods(found: Monitoring) -> str:
    def line(period: Period) -> dict[str, str | None]:
        return {
            "": period.name,
            "rows": f"{period.rows:,}",
            "mean risk" if found.is_risk else "mean prediction": None
            if period.predicted is None
            else figure_text("rate" if found.is_risk else "mean", period.predicted),
            "flagged": None if period.flagged is None else figure_text("rate", period.flagged),
        } | (alarms(period) if found.periods_are_tested else {})

    def alarms(period: Period) -> dict[str, str]:
        largest = max(shift.psi for shift in period.shifts)
        return {"largest PSI": figure_text("psi", largest), "drift in": what_moved(period)}

    lines = [
        {key: cell for key, cell in line(period).items() if cell is not None} for period in found.periods
    ]
    if not lines:
        return ""
    header = [name_text(found.by or ""), *list(lines[0])[1:]]
    return table_text(
        header, (list(one.values()) for one in lines), right=range(1, len(header) - found.periods_are_tested)
    )
