"""The one model: a sum of trees, and a link that turns the total into a prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from bitao.errors import BitaoError
from bitao.model.bins import binned
from bitao.model.history import History
from bitao.model.links import LeafLink, Link
from bitao.model.predictor import Predictor
from bitao.model.records.definition import Definition, ModelRecord
from bitao.model.records.fingerprint import fingerprint_of
from bitao.model.schema import Schema
from bitao.model.splits import Leaf, Line
from bitao.model.stand_ins import NO_STAND_INS
from bitao.model.statistics import ColumnSummary, Statistics, Totals, impurity_shares, points_shares
from bitao.model.target import ClassLabel, Predictions, Target, customary_event
from bitao.model.tree import Tree


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """A fitted model. It never changes once made.

    A row's total is `base` plus the value of its leaf in each tree, all whole numbers, and `link` gives the
    prediction for that total. A scorecard's leaf values are points. A single tree is a sum of one, whose
    leaves are worth their own numbers and whose link is a table of those leaves.

    Totals are grouped in bands, and `statistics` counts the training rows at the nodes of `bands`. A single
    tree has a band for each leaf.

    Methods that take `X` accept a pandas, polars or Arrow frame, a mapping of columns or a list of
    records, all matched by name; or a 2-D array in the order of `feature_names`.
    """

    schema: Schema
    trees: tuple[Tree, ...]
    target: Target
    leaf_values: tuple[NDArray[np.int64], ...]
    base: int
    link: Link
    tree_statistics: tuple[Statistics, ...]
    # The lowest total of each band but the first.
    band_cuts: tuple[int, ...]
    statistics: Statistics
    provenance: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.is_single_tree:  # The tree is its own bands, so `replace` must not let these two part.
            object.__setattr__(self, "tree_statistics", (self.statistics,))

    @classmethod
    def of_tree(
        cls,
        schema: Schema,
        tree: Tree,
        target: Target,
        predictions: Predictions,
        statistics: Statistics,
        provenance: dict[str, Any] | None = None,
    ) -> Self:
        """A single tree with a prediction for each leaf."""
        numbers = np.arange(tree.n_leaves, dtype=np.int64)
        return cls(
            schema=schema,
            trees=(tree,),
            target=target,
            leaf_values=(numbers,),
            base=0,
            link=LeafLink(predictions),
            tree_statistics=(statistics,),
            band_cuts=tuple(range(1, tree.n_leaves)),
            statistics=statistics,
            provenance=provenance or {},
        )

    @classmethod
    def of_totals(
        cls,
        schema: Schema,
        trees: Sequence[Tree],
        target: Target,
        leaf_values: Sequence[NDArray[np.int64]],
        base: int,
        link: Link,
        columns: tuple[ColumnSummary, ...],
        leaves: NDArray[np.int32],
        totals: Totals,
    ) -> Self:
        """A sum of trees, with the bands and statistics of the cells that reach `[cells, trees]` leaves."""
        points, cell = np.unique(add_points(leaf_values, base, leaves), return_inverse=True)
        # A million stand for any more, in finding the tenths.
        rows = np.ceil(np.bincount(cell, totals.rows) * min(1, 1e6 / totals.rows.sum())).astype(np.int64)
        cuts = tuple(sorted({int(np.ceil(cut)) for cut in binned(points.repeat(rows))[0]}))
        bands = np.searchsorted(cuts, points, "right")[cell]
        *by_tree, by_band = (
            totals.statistics(columns, tree, target, reached)
            for tree, reached in zip([*trees, band_tree(cuts)], [*leaves.T, bands], strict=True)
        )
        return cls(
            schema, tuple(trees), target, tuple(leaf_values), base, link, tuple(by_tree), cuts, by_band
        )

    def with_cutoff(self, cutoff: float | None) -> Self:
        """The same probabilities, with the event predicted from this one upwards."""
        target = replace(self.target, cutoff=cutoff)
        return replace(self, target=target, link=self.link.deciding_by(target))

    def with_provenance(self, **entries: Any) -> Self:
        return replace(self, provenance=self.provenance | entries)

    # The trees

    @cached_property
    def is_single_tree(self) -> bool:
        """Whether the leaves hold predictions. A scorecard's hold points, even if it has only one tree."""
        return isinstance(self.link, LeafLink)

    @property
    def kind(self) -> Literal["tree", "scorecard"]:
        return self.link.model_kind

    @property
    def tree(self) -> Tree:
        """The tree of a model that is a single one."""
        (tree,) = self.trees
        return tree

    @property
    def n_splits(self) -> int:
        return sum(tree.n_leaves - 1 for tree in self.trees)

    @property
    def n_pairs(self) -> int:
        """The number of splits on two features."""
        return sum(len(node.features) == 2 for tree in self.trees for node in tree.nodes)

    @cached_property
    def has_stand_ins(self) -> bool:
        return any(node.stand_ins != NO_STAND_INS for tree in self.trees for node in tree.nodes)

    @cached_property
    def parts(self) -> tuple["Ensemble", ...]:
        """Each tree as a model, to be drawn or checked. Its leaves predict as if the others gave 0."""
        parts = []
        for tree, values, statistics in zip(self.trees, self.leaf_values, self.tree_statistics, strict=True):
            totals = range(self.base + int(values.min()), self.base + int(values.max()) + 1)
            table = self.link.predictions(totals, self.target).take(values - values.min())
            parts.append(Ensemble.of_tree(self.schema, tree, self.target, table, statistics, self.provenance))
        return tuple(parts)

    # Features, target and history

    @property
    def feature_names(self) -> list[str]:
        return list(self.schema.names)

    @cached_property
    def used_indices(self) -> tuple[int, ...]:
        return tuple(sorted({feature for tree in self.trees for feature in tree.used_features}))

    @property
    def used_features(self) -> list[str]:
        """The features that some split reads. The others may be absent from `X`."""
        return [self.schema.names[index] for index in self.used_indices]

    def importances(self) -> dict[str, float]:
        """Each feature's share of a tree's fall in impurity, or of the points that a scorecard moves."""
        if self.is_single_tree:
            shares = impurity_shares(self.tree, self.statistics)
        else:
            shares = points_shares(self.trees, self.leaf_values, self.tree_statistics, len(self.schema))
        return dict(zip(self.schema.names, shares.tolist(), strict=True))

    @property
    def classes(self) -> list[ClassLabel] | None:
        """The classes in sorted order, or None for a regression."""
        return None if self.target.classes is None else list(self.target.classes)

    @property
    def is_classifier(self) -> bool:
        return self.target.classes is not None

    @cached_property
    def history(self) -> History:
        """How the model was made: `provenance`, with types."""
        return History.of(self.provenance, self.schema, self.target)

    @property
    def monotonic_cst(self) -> dict[str, int]:
        """The direction, 1 or -1, that training was asked to hold for each constrained feature."""
        return {name: int(direction) for name, direction in self.history.constraints.monotonic.items()}

    @property
    def event_is_guessed(self) -> bool:
        """Whether there are two classes, and training chose the event without being told."""
        return self.target.event is not None and self.history.arguments.get("pos_label", "unknown") is None

    @property
    def event_is_unclear(self) -> bool:
        """Whether the event was guessed, and is not 1, true or yes."""
        return self.event_is_guessed and customary_event(self.target.class_texts) is None

    @property
    def definition(self) -> Definition:
        """All that decides a prediction."""
        return Definition(*(getattr(self, name) for name in Definition._fields))

    @cached_property
    def fingerprint(self) -> str:
        """The SHA-256 of all that decides a prediction."""
        return fingerprint_of(ModelRecord.of(self.definition).to_dict())

    # Totals, their predictions and their bands

    @cached_property
    def totals(self) -> range:
        """Every total from each tree's least value to each tree's most: those that `predictions` are for."""
        least, most = (self.base + sum(int(end(own)) for own in self.leaf_values) for end in (min, max))
        return range(least, most + 1)

    @property
    def lowest_total(self) -> int:
        return self.totals.start

    @cached_property
    def predictions(self) -> Predictions:
        """The prediction for each of `totals`."""
        return self.link.predictions(self.totals, self.target)

    @cached_property
    def predicted_labels(self) -> tuple[ClassLabel, ...]:
        """Each of `predictions` as a plain Python value: its class or its number."""
        stored = self.predictions.prediction.tolist()
        return tuple(stored if self.target.classes is None else (self.target.classes[i] for i in stored))

    @property
    def risks(self) -> NDArray[np.float64]:
        """What effects and reasons speak of for each total: the event's probability, or the value."""
        if self.predictions.probabilities is None:
            return self.predictions.prediction
        if self.target.event is None:
            raise BitaoError(
                "Risk is the probability of one event, and this model has more than two classes."
            )
        return self.predictions.probabilities[:, self.target.event]

    @property
    def leaf_scores(self) -> list[NDArray[Any]]:
        """For each tree, what each leaf adds to a sum that rises with the risk."""
        if self.is_single_tree:
            return [self.risks]
        return [values * self.link.risk_sign for values in self.leaf_values]

    @cached_property
    def bands(self) -> Tree:
        """The tree whose leaves are the bands, and at whose nodes `statistics` counts."""
        return self.tree if self.is_single_tree else band_tree(self.band_cuts)

    @property
    def band_rows(self) -> NDArray[np.int64]:
        """The training rows in each band."""
        return self.statistics.rows[self.bands.leaf_nodes]

    def band_of(self, totals: Any) -> Any:
        """The band of each total: a leaf of `bands`."""
        return np.searchsorted(self.band_cuts, totals, "right")

    def band_totals(self, band: int) -> range:
        ends = (self.totals.start, *self.band_cuts, self.totals.stop)
        return range(ends[band], ends[band + 1])

    # From rows to predictions

    def encode(self, X: Any) -> NDArray[np.float64]:
        """`X` as the model sees it: numbers and level codes, with NaN for missing and for unused features."""
        return self.schema.encode(X, self.used_indices)

    def apply(self, X: Any) -> NDArray[np.int32]:
        """The number of the leaf that each row reaches; for a scorecard, `[rows, trees]`."""
        return self._squeezed(self._predictor.apply(X))

    def apply_encoded(self, encoded: NDArray[np.float64]) -> NDArray[np.int32]:
        """As `apply`, for rows that came from `encode`."""
        return self._squeezed(self.leaves_in(encoded))

    def leaves_in(self, encoded: NDArray[np.float64]) -> NDArray[np.int32]:
        """The leaves of encoded rows, always as `[rows, trees]`."""
        return self._predictor.apply_encoded(encoded)

    def leaves_of(self, encoded_row: Sequence[float] | Mapping[int, float]) -> list[int]:
        """One row's leaf in each tree, in plain Python."""
        return self._predictor.leaves(encoded_row)

    def total_of(self, leaves: NDArray[np.int32]) -> NDArray[Any]:
        """Each row's total, given what `apply` or `leaves_in` gave."""
        return self.prediction_index(leaves) + self.lowest_total

    def prediction_index(self, leaves: NDArray[np.int32]) -> NDArray[Any]:
        """Each row's place in `predictions`, given what `apply` or `leaves_in` gave."""
        if self.is_single_tree:  # Its leaves are worth their own numbers, so there is nothing to add up.
            return leaves.ravel()
        return add_points(self.leaf_values, self.base - self.lowest_total, leaves)

    def prediction_index_of(self, encoded_row: Sequence[float] | Mapping[int, float]) -> int:
        """One row's place in `predictions`, in plain Python."""
        return sum(map(list.__getitem__, self._gains, self._predictor.leaves(encoded_row)))

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class, or its value."""
        return self._label_array.take(self.prediction_index(self._predictor.apply(X)))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """`[rows, classes]` probabilities, in the order of `classes`."""
        if self.predictions.probabilities is None:
            raise BitaoError("A regression model has no probabilities.")
        return self.predictions.probabilities.take(self.prediction_index(self._predictor.apply(X)), axis=0)

    def _squeezed(self, leaves: NDArray[np.int32]) -> NDArray[np.int32]:
        return leaves.ravel() if self.is_single_tree else leaves

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.schema, self.trees)

    @cached_property
    def _gains(self) -> list[list[int]]:
        return [(values - values.min()).tolist() for values in self.leaf_values]

    @cached_property
    def _label_array(self) -> NDArray[Any]:
        if self.target.classes is None:
            return self.predictions.prediction
        is_text = isinstance(self.target.classes[0], str)
        return np.array(self.target.classes, dtype=object if is_text else None)[self.predictions.prediction]


def band_tree(cuts: Sequence[int]) -> Tree:
    """A tree on the total of points, whose leaves are the bands between rising cuts."""
    return Tree([*(node for cut in cuts for node in (Line(0, threshold=cut), Leaf())), Leaf()])


def add_points(leaf_values: Sequence[NDArray[Any]], base: int, leaves: NDArray[np.int32]) -> NDArray[Any]:
    gained = (points.take(leaves[:, index]) for index, points in enumerate(leaf_values))
    return sum(gained, np.full(len(leaves), base, np.int64))


def ensemble_of(source: Any) -> Ensemble:
    """A tree or a scorecard, given as itself or as the estimator that holds it."""
    model = getattr(source, "model_", source)
    if not isinstance(model, Ensemble):
        raise BitaoError(f"Expected a bitao.Model or a fitted estimator, got {type(source).__name__}.")
    return model


def single_tree_of(source: Any, what: str = "This") -> Ensemble:
    """As `ensemble_of`, but a scorecard is refused. `what` is what needs a single tree."""
    model = ensemble_of(source)
    if not model.is_single_tree:
        raise BitaoError(f"{what} applies to a single tree, and this model is a scorecard.")
    return model
