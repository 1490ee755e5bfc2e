"""Drift in words."""

from bitao.formatting import counted, level_text, listed, name_text, percent_text
from bitao.results.monitoring import MonitoringRecord, Period, Shift

_TITLES = {
    "leaves": "the leaves",
    "bands": "the bands of points",
    "values": "{}",
    "range": "the range of {}",
    "gaps": "missing values in {}",
    "unseen": "unseen levels of {}",
}
# In the verdict. The tables under it name them all.
_MOST_NAMED = 5


def shift_title(shift: Shift) -> str:
    return _TITLES[shift.kind].format(name_text(shift.name))


def largest_change(shift: Shift) -> str:
    """The bin that changed most: `under 1200: from 10.0% to 31.5%`."""
    changes = [abs(new - old) for new, old in zip(shift.now, shift.training, strict=True)]
    if shift.kind == "range":  # What left the range says more than the range's own loss.
        changes[1] = -1.0
    most = 0 if shift.kind in ("gaps", "unseen") else changes.index(max(changes))
    label = unseen_levels(shift) or shift.labels[most]
    return f"{label}: from {percent_text(shift.training[most])} to {percent_text(shift.now[most])}"


def unseen_levels(shift: Shift) -> str:
    """`gig, intern and 3 others`, the commonest first."""
    others = shift.n_levels - len(shift.levels)
    return listed([*map(level_text, shift.levels), *([counted(others, "other")] if others else [])])


def what_moved(period: Period, most: int | None = None) -> str:
    """The things that raise the alarm, the most moved first."""
    titles = (
        f"{shift_title(shift)} ({unseen_levels(shift)})" if shift.levels else shift_title(shift)
        for shift in period.shifts
        if shift.drifted
    )
    return listed(titles, most)


def verdict(found: MonitoringRecord) -> str:
    rows = f"{counted(found.overall.rows, 'row')}, compared with the {found.training_rows:,} of training"
    if not found.drifted:
        return f"No drift was found in {rows}. Any shift is small, or could be chance."
    if found.overall.drifted:
        text = f"Drift was found in {rows}. What moved most: {what_moved(found.overall, _MOST_NAMED)}."
    else:
        text = f"Drift was found in {rows}, though only in some groups of them."
    if not (moved := [period for period in found.periods if period.drifted]):
        return text
    worst = max(moved, key=lambda period: period.shifts[0].psi)
    where = f"{len(moved):,} of {counted(len(found.periods), 'value')} of {name_text(found.by or '')}"
    first = f" It first shows in {moved[0].name!r}." if found.is_by_time else ""
    return (
        f"{text} It shows in {where}.{first} "
        f"It is largest in {worst.name!r}. What moved there: {what_moved(worst, _MOST_NAMED)}."
    )


def drift_text(found: MonitoringRecord) -> str:
    moved = (f"{shift_title(one)}, {largest_change(one)}" for one in found.overall.shifts if one.drifted)
    return "\n".join([verdict(found), *moved, *found.notes])
