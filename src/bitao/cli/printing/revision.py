"""What `refit`, `edit` and `stability` show on the terminal."""

from collections.abc import Sequence
from typing import Any

from bitao.cli.printing.console import notice, print_table, result
from bitao.cli.printing.evaluation import print_measures
from bitao.explanation.listing import listing_of
from bitao.explanation.wording import stability as words
from bitao.formatting import percent_text, plural
from bitao.model.ensemble import Ensemble
from bitao.results.stability import Recurrence, StabilityRecord
from bitao.trainer.revise.nodes import numbered_nodes
from bitao.trainer.revise.revision import Revision

_PAIRS_LISTED = 10


def print_revision(revision: Revision) -> None:
    result(f"{revision}\n\n")
    before, after = _size(revision.parent), _size(revision.model)
    print_measures({f"Before ({before})": revision.before, f"After ({after})": revision.after})


def _size(model: Ensemble) -> str:
    listing = listing_of(model)
    return f"{plural(listing.size_noun)}: {listing.size}"


def node_records(model: Ensemble) -> list[dict[str, Any]]:
    records = []
    for one in numbered_nodes(model):
        record = {"node": one.number, "parent": one.parent, "reached_when": one.reached_when}
        record |= {"rows": one.rows, "leaf": one.leaf}
        if not model.is_single_tree:
            points = None if one.leaf is None else int(model.leaf_values[one.tree][one.leaf])
            record |= {"tree": one.tree, "points": points}
        records.append(record)
    return records


def print_nodes(model: Ensemble) -> None:
    listing = listing_of(model)
    lines = (
        [
            str(one.number),
            f"{one.rows:,}",
            f"{'| ' * one.depth}{one.reached_when}",
            "" if one.leaf is None else listing.leaf_text(one.tree, one.leaf),
        ]
        for one in numbered_nodes(model)
    )
    print_table(["node", "rows", "reached when", listing.leaf_heading], lines, right=[0, 1])
    notice(
        "Each line shows the condition that leads to a node. The node's own condition is on the next line."
    )


def print_stability(found: StabilityRecord) -> None:
    result(f"{words.resamples_text(found)}\n\n")
    first, *others = words.main_figures(found)
    print_table(first, others)
    pairs = [one for rank, one in enumerate(found.pairs) if one.in_model or rank < _PAIRS_LISTED]
    _print_recurrences(found, "feature", found.features)
    _print_recurrences(found, "pair", pairs)
    if len(pairs) < len(found.pairs):
        result(f"Rarer pairs, listed by --format json: {len(found.pairs) - len(pairs):,}")
    result("")
    header = ["points" if found.bands else "leaf", words.agreement_name(found).lower()]
    print_table(header, words.agreements(found), right=[0])


def _print_recurrences(found: StabilityRecord, noun: str, recurrences: Sequence[Recurrence]) -> None:
    if not recurrences:
        return
    result("")
    rows = (
        [
            words.recurrence_name(one),
            *(percent_text(fits / found.resamples, 0) for fits in (one.fits, one.at_root)),
            "yes" if one.in_model else "",
        ]
        for one in recurrences
    )
    print_table(
        [noun, "returns", "at a root" if found.bands else "at the root", "in the model"], rows, right=[1, 2]
    )
