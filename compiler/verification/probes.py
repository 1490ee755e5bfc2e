"""Rows made to find any difference between a model and an export.

Random rows never land on a line, which is where exports go wrong. These are solved for, node by node.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitao.compiler.verification.solving import Maker, Matrix, encoded_value, unseen_texts
from bitao.explanation.outputs import Outputs
from bitao.model.ensemble import Ensemble
from bitao.model.schema import Feature, as_text_column

_MIXED_ROWS = 2000


@dataclass(frozen=True)
class Probes:
    """Rows as an export gets them, and as the reference does.

    `given` has a column for each used feature: doubles with any missing codes still in, or text and None.
    """

    given: dict[str, NDArray[Any]]
    encoded: Matrix

    def __len__(self) -> int:
        return len(self.encoded)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "Probes":
        return Probes({name: column[rows] for name, column in self.given.items()}, self.encoded[rows])

    def __add__(self, other: "Probes") -> "Probes":
        given = {name: np.concatenate([column, other.given[name]]) for name, column in self.given.items()}
        return Probes(given, np.concatenate([self.encoded, other.encoded]))

    def matrix(self, model: Ensemble, code_of: Callable[[int, str | None], float]) -> Matrix:
        """The given values in one matrix, with an export's own coding of levels."""
        matrix = np.full(self.encoded.shape, np.nan)
        for name, column in self.given.items():
            index = model.schema.index(name)
            if column.dtype == object:
                codes = {text: code_of(index, text) for text in set(column)}
                column = np.array([codes[text] for text in column], np.float64)
            matrix[:, index] = column
        return matrix

    def coded(self, model: Ensemble) -> Matrix:
        """As `matrix`, with Python's coding of levels."""
        return self.matrix(model, lambda index, text: encoded_value(model.schema[index], text))


def sample_of(model: Ensemble, X: Any, raw: Any = None) -> Probes:
    """A user's rows. `raw` is the same table before its spellings were normalised."""
    encoded = model.encode(X)
    by_name = model.schema.select(X if raw is None else raw, model.used_indices).by_name
    given = {}
    for feature in (model.schema[index] for index in model.used_indices):
        column = by_name[feature.name]
        given[feature.name] = (
            replace(feature, missing_numbers=()).encode(column)
            if feature.is_numeric
            else as_text_column(column, feature.level_of).to_objects()
        )
    return Probes(given, encoded)


def probes(model: Ensemble, asked: Sequence[Outputs] = ()) -> Probes:
    """A row in every leaf, on both sides of every line, and for each missing value and level at every node.

    Rows also lie on both sides of each bound that decides one of the reasons that are `asked` for.
    """
    blocks, overrides, n_rows = [np.full((1, len(model.schema)), np.nan)], [], 1
    for number, tree in enumerate(model.trees):
        maker = Maker(model, tree)
        tables = [outputs.reason_table.by_leaf[number] for outputs in asked if outputs.reason_table]
        for index, leaf in enumerate(tree.leaf_number.tolist()):
            gates = [g for table in tables if leaf >= 0 for reason in table[leaf] for g, _ in reason.wordings]
            for rows, changes in maker.at(index, gates):
                overrides += [
                    (n_rows + at, *item) for at, change in enumerate(changes) for item in change.items()
                ]
                blocks.append(rows)
                n_rows += len(rows)
    if len(model.trees) > 1:
        # Each column from another row, to meet many sums of points and many rankings of reasons.
        chosen = np.random.default_rng(0).integers(n_rows, size=(_MIXED_ROWS, len(model.schema)))
        blocks.append(np.take_along_axis(np.concatenate(blocks), chosen, axis=0))

    encoded = np.concatenate(blocks)
    given = {model.schema.names[f]: _decoded(model.schema[f], encoded[:, f]) for f in model.used_indices}
    for number, feature, value in overrides:
        given[model.schema.names[feature]][number] = value
    return as_python_reads(model, given, n_rows=len(encoded))


def as_python_reads(model: Ensemble, given: dict[str, NDArray[Any]], n_rows: int) -> Probes:
    """The reference reads the very values that the exports are given."""
    encoded = np.full((n_rows, len(model.schema)), np.nan)
    for name, column in given.items():
        feature = model.schema[index := model.schema.index(name)]
        if feature.is_numeric:
            encoded[:, index] = feature.encode(column)
        else:
            codes = {text: encoded_value(feature, text) for text in set(column)}
            encoded[:, index] = [codes[text] for text in column]
    return Probes(given, encoded)


def some_rows(totals: NDArray[Any], most: int) -> list[int]:
    """The numbers of the rows that an export carries to check itself: one for each total, then any others."""
    order = [*np.unique(totals, return_index=True)[1], *np.random.default_rng(0).permutation(len(totals))]
    return list(dict.fromkeys(map(int, order)))[:most]


def _decoded(feature: Feature, encoded: NDArray[np.float64]) -> NDArray[Any]:
    if feature.levels is None:
        return encoded.copy()
    texts = np.array([*feature.levels, None, unseen_texts(feature)[0]], dtype=object)
    return texts[np.nan_to_num(encoded, nan=-2).astype(np.intp)]
