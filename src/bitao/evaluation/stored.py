"""The bundles of a labelled table that stays in its database: one GROUP BY, from which only totals return."""

from __future__ import annotations

import warnings
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.data.databases.totals import Bin, Cells, Key, Number, Table, Term, Value
from bitao.errors import BitaoWarning, DataError
from bitao.evaluation.bundles import Bundles, Task
from bitao.evaluation.groups import named_groups
from bitao.evaluation.sample import Sample
from bitao.evaluation.segments import Segments
from bitao.evaluation.tallies import group_keys
from bitao.formatting import counted
from bitao.model.levels import fold, means_missing
from bitao.model.schema import as_level
from bitao.model.survival import read_outcomes

# A number's bin between these is 0 if it is negative, 1 if it is zero, and 2 if it is positive.
_SIGNS = (0.0, 1e-100)


def bundles_of_table(
    task: Task,
    segments: Segments,
    table: Table,
    target: str,
    columns: dict[str, str],
    by: str | None,
    group: str | None,
) -> Bundles:
    """`columns` names those of the weight, the exposure and the duration that there are.

    Each distinct duration, and each `group` of rows that belong together, has totals of its own.
    """
    model, sides = segments.model, {role: Number(name) for role, name in columns.items()}
    keys: dict[str, Key] = {"key": segments.key_term()}
    keys["label"] = Bin(Number(target), _SIGNS) if task.is_number else Value(target)
    keys |= {role: term if role == "duration" else Bin(term, _SIGNS) for role, term in sides.items()}
    keys |= dict(zip(["by"], group_keys(table, by), strict=False))
    keys |= {} if group is None else {"group": Value(group)}
    terms, unit = {}, 1.0
    if task.is_number:
        assert model.statistics.std is not None
        unit = float(model.statistics.std[0]) or 1.0
        terms = task.terms(Number(target), segments.prediction_term(), sides.get("exposure"), unit, Term.log)
    weights = {"plain": None} | ({"weighted": sides["weight"]} if "weight" in sides else {})
    sums = {name: term for kind, one in weights.items() for name, term in _sums(kind, one, terms).items()}
    (cells,) = table.totals(model, list(keys.values()), sums=sums)

    found = dict(zip(keys, cells.keys, strict=True))
    kept = _labelled(task, found["label"], cells.rows, target)
    found, rows = {name: key[kept] for name, key in found.items()}, cells.rows[kept]
    _check(task, found, rows, columns | {"label": target})
    samples = [_sample(cells, kind, len(terms) + 1)[kept] for kind in weights]
    key, basis = found["key"].astype(np.int64), np.eye(len(terms) + 1)
    answers = segments.answers(key)
    bundles = Bundles(
        samples[-1] if group is None else replace(samples[-1], groups=_groups(found["group"], group)),
        answers.prediction,
        answers.probabilities,
        unit=unit,
        terms={name: np.tile(basis[place], (len(key), 1)) for place, name in enumerate(terms, 1)},
        plain=samples[0],
        segment=segments.of(key),
        by=None if by is None else named_groups(by, found["by"], rows),
    )
    if task.horizon is not None:
        outcomes = {target: found["label"], columns["duration"]: found["duration"]}
        is_event, duration = read_outcomes(outcomes, model.history.arguments.get("pos_label"))
        return replace(bundles, label=is_event.astype(np.intp), duration=duration)
    return bundles if task.is_number else replace(bundles, label=model.target.encode(found["label"]))


def _groups(values: NDArray[Any], name: str) -> NDArray[np.intp]:
    texts = [fold(str(value)) for value in values]
    if any(value is None for value in values) or any(map(means_missing, texts)):
        raise DataError(f"Column {name!r} has gaps, and every row needs a group.")
    return np.unique(texts, return_inverse=True)[1]


def _sums(kind: str, weight: Term | None, terms: dict[str, Term]) -> dict[str, Term]:
    """Each term, and each product of two, under the weight. A product with no factor is a count of rows."""
    factors, sums = [None, *terms.values()], {}
    places = range(len(factors))
    for chosen in (*((place,) for place in places), *combinations_with_replacement(places, 2)):
        parts = [part for place in chosen for part in (weight, factors[place]) if part is not None]
        for part in parts[1:]:
            parts[0] *= part
        if parts:
            sums[_name(kind, *chosen)] = parts[0]
    return sums


def _name(kind: str, *places: int) -> str:
    return "_".join([kind, *map(str, sorted(places))])


def _sample(cells: Cells, kind: str, n_terms: int) -> Sample:
    def total(*places: int) -> NDArray[np.float64]:
        found = cells.sums.get(_name(kind, *places), cells.rows.astype(np.float64))
        if np.isinf(found).any():
            raise DataError("The table's numbers are so large that their totals overflow. Rescale them.")
        return np.nan_to_num(found)

    places = range(n_terms)
    sums, products = (
        np.array([total(a) for a in places]),
        np.array([[total(a, b) for a in places] for b in places]),
    )
    return Sample(cells.rows, sums.T, products.T).times(
        np.full(len(cells.rows), 1 / (sums[0].max(initial=0) or 1))
    )


def _labelled(task: Task, labels: NDArray[Any], rows: NDArray[np.int64], target: str) -> NDArray[np.bool_]:
    if task.is_number:
        kept = ~np.isnan(labels)
    else:
        texts = (as_level(label) or "" for label in labels)
        kept = np.array([text in task.target.class_texts or not means_missing(text) for text in texts], bool)
    if not kept.any():
        raise DataError(f"No row of the table has a value for {target!r}.")
    if skipped := int(rows[~kept].sum()):
        warnings.warn(f"Skipped {counted(skipped, 'row')} without a value for {target!r}.", BitaoWarning, 4)
    return kept


def _check(
    task: Task, found: dict[str, NDArray[Any]], rows: NDArray[np.int64], names: dict[str, str]
) -> None:
    faults = {
        f"a missing or negative {names[role]!r}": ~(found[role] >= (role != "duration"))
        for role in names.keys() - {"label"} | ({"label"} if task.power is not None else set())
    }
    if task.power is not None:
        exposed, has_any = found.get("exposure", 2) == 2, found["label"] == 2
        faults[f"a {names['label']!r} above 0, and no exposure"] = has_any & np.logical_not(exposed)
        faults[f"a {names['label']!r} of 0, which the gamma loss does not allow"] = (
            ~has_any & exposed & (task.power == 2)
        )
    for fault, cells in sorted(faults.items()):
        if cells.any():
            raise DataError(f"The table has {counted(int(rows[cells].sum()), 'row')} with {fault}.")
