"""Drift in words."""

from bitao.formatting import counted, name_text, percent_text
from bitao.results.monitoring import MonitoringRecord, Period, Shift

_TITLES = {
    "leaves": "the leaves",
    "bands": "the bands of points",
    "values": "{}",
    "range": "the range of {}",
    "gaps": "missing values in {}",
    "unseen": "unseen levels of {}",
}
_MOST_NAMED = 3


def shift_title(shift: Shift) -> str:
    return _TITLES[shift.kind].format(name_text(shift.name))


def largest_change(shift: Shift) -> str:
    """The bin that changed most: `under 1200: from 10.0% to 31.5%`."""
    changes = [abs(new - old) for new, old in zip(shift.now, shift.training, strict=True)]
    if shift.kind == "range":  # What left the range says more than the range's own loss.
        changes[1] = -1.0
    most = 0 if shift.kind in ("gaps", "unseen") else changes.index(max(changes))
    return (
        f"{shift.labels[most]}: from {percent_text(shift.training[most])} to {percent_text(shift.now[most])}"
    )


def what_moved(period: Period) -> str:
    """The first few things that raise the alarm."""
    titles = [shift_title(shift) for shift in period.shifts if shift.drifted]
    named, others = ", ".join(titles[:_MOST_NAMED]), len(titles[_MOST_NAMED:])
    return f"{named} and {others} more" if others else named


def verdict(found: MonitoringRecord) -> str:
    rows = f"{counted(found.overall.rows, 'row')} against {found.training_rows:,} in training"
    if not found.drifted:
        return f"No drift was found in {rows}: no shift is both beyond chance and large enough to matter."
    if found.overall.drifted:
        text = f"Drift was found in {rows}. What moved most: {what_moved(found.overall)}."
    else:
        text = f"Drift was found in {rows}, though not overall."
    if not (moved := [period for period in found.periods if period.drifted]):
        return text
    worst = max(moved, key=lambda period: period.shifts[0].psi)
    where = f"{len(moved):,} of {counted(len(found.periods), 'value')} of {name_text(found.by or '')}"
    return f"{text} It shows in {where}, and most in {worst.name!r}: {what_moved(worst)}."


def drift_text(found: MonitoringRecord) -> str:
    moved = (f"{shift_title(one)}, {largest_change(one)}" for one in found.overall.shifts if one.drifted)
    return "\n".join([verdict(found), *moved, *found.notes])
