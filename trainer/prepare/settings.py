"""An estimator's arguments, resolved against its data into what the algorithms need."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from bitao.errors import BitaoError, Option
from bitao.faces import Model
from bitao.model.schema import Schema
from bitao.model.target import Target
from bitao.model.tree import Tree
from bitao.trainer.losses import LOSSES
from bitao.trainer.prepare.features import column_name, column_names
from bitao.trainer.prepare.inputs import starting_tree
from bitao.trainer.prepare.rows import EncodedData
from bitao.trainer.search.traits import Traits, find_traits
from bitao.trainer.teach.recipe import DECLINED, Recipe
from bitao.trainer.tuning.select import LEAST_LEAF, ROWS_PER_LEAST_ROW
from bitao.trainer.tuning.teach import DENOISED_ROWS, MOST_CELLS_DENOISED

UNLIMITED = 2**30


@dataclass(frozen=True, eq=False)
class Settings:
    schema: Schema
    target: Target
    loss: str
    criterion: str
    use_tao: bool
    search: str
    n_orientations: int
    bivariate_cost: float
    max_leaves: int
    max_depth: int
    min_samples_leaf: int
    # The least leaf is ours to raise, unless the user set it or asked for the paper's method.
    picks_least_leaf: bool
    min_weight_leaf: float
    softmax_weights: bool
    # The tree that TAO starts from; or "bivariate" or "univariate", to grow one.
    init: Tree | str
    directions: dict[int, int]
    pairable: NDArray[np.uint8]
    traits: Traits
    pair_levels: bool
    # (numerator, denominator): these pairs are tested only as ratios.
    ratios: tuple[tuple[int, int], ...]
    has_missing: NDArray[np.uint8]
    # "auto" lets cross-validation decline; a recipe is followed as it is.
    denoise: bool | str | Recipe
    # Whether the search may go beyond the paper's objective, as by counting errors or making synthetic rows.
    augments: bool
    has_cutoff: bool
    teacher: Any
    seed: int
    # The share of the usual smoothing that the labels need: less once they are denoised.
    smoothing_share: float = 1.0
    # What the search adds to the log loss of a row in the wrong class.
    error_weight: float = 0.0
    # What the search adds to the loss for each line on two features that is no ratio.
    line_penalty: float = 0.0
    # Whether the labels were found to be mostly noise.
    is_noisy: bool = False

    @property
    def n_classes(self) -> int:
        return len(self.target.classes or ())

    @property
    def kernel_directions(self) -> NDArray[np.int8]:
        """Each feature's direction, or 0. The kernels take the second class's probability as the risk."""
        directions = np.zeros(len(self.schema), np.int8)
        directions[list(self.directions)] = list(self.directions.values())
        return -directions if self.target.event == 0 else directions

    @property
    def aims_at_classes(self) -> bool:
        """Whether the search seeks each row's right class. Noisy labels are better served by risks."""
        return self.augments and self.n_classes > 0 and not self.is_noisy

    @property
    def is_taught_classes(self) -> bool:
        """Whether a teacher gives each synthetic row a class, rather than a probability or a value."""
        is_clean = self.teacher == "auto" and self.aims_at_classes and not self.has_cutoff
        return self.teacher is not None and (is_clean or self.n_classes > 2 or self.loss == "zero_one")


def resolve(
    arguments: dict[str, Any], schema: Schema, target: Target, given: EncodedData, orders_levels: bool = False
) -> tuple[Settings, dict[str, Any]]:
    """The settings, and the constraints by name as the model records them."""
    loss, init = arguments["loss"], arguments["init"]
    if loss == "auto":
        loss = "squared" if target.classes is None else "zero_one" if target.event is None else "log"
    directions = resolve_directions(arguments["monotonic_cst"], schema, target, orders_levels)
    alone = column_names(arguments["unpaired"], schema.names, "unpaired")
    pair_levels = bool(arguments["pair_levels"])
    pairs = arguments["pairs"]
    pairs = None if pairs is None else _named_pairs(pairs, "pair", alone, schema, pair_levels)
    ratios = _named_pairs(arguments["ratios"], "ratio", alone, schema, takes_text=False)
    pairs = None if pairs is None else pairs + [r for r in ratios if r not in pairs and r[::-1] not in pairs]
    denoise = _resolve_denoise(arguments, loss, target, given)
    is_weighted = arguments.get("class_weight") is not None
    picks_least_leaf = arguments["min_samples_leaf"] == 1 and (bool(denoise) or arguments["alpha"] == "auto")
    least_leaf = arguments["min_samples_leaf"]
    if picks_least_leaf and (loss != "zero_one" or is_weighted):
        least_leaf = int(np.clip(given.rows.count.sum() // ROWS_PER_LEAST_ROW, 1, LEAST_LEAF))
    if loss == "absolute" and given.weight.sum() >= 100:  # An outlier would be its own leaf's median.
        least_leaf = max(least_leaf, LEAST_LEAF)
    least_weight = LOSSES[loss].least_weight(given.rows.y, given.rows.weight)
    settings = Settings(
        schema=schema,
        target=target,
        loss=loss,
        criterion=arguments["criterion"],
        use_tao=arguments["algorithm"] == "tao",
        search=arguments["search"],
        n_orientations=arguments["n_orientations"],
        bivariate_cost=float(arguments["bivariate_cost"]),
        max_leaves=min(arguments["max_leaves"] or UNLIMITED, UNLIMITED),
        max_depth=min(arguments["max_depth"] or UNLIMITED, UNLIMITED),
        min_samples_leaf=min(least_leaf, UNLIMITED),
        picks_least_leaf=picks_least_leaf,
        min_weight_leaf=least_weight if arguments["min_samples_leaf"] == 1 else 0.0,
        softmax_weights=bool(arguments["softmax_weights"]),
        init=starting_tree(init, schema) if isinstance(init, Model) else init,
        directions=directions,
        pairable=pair_matrix(pairs, alone, schema),
        traits=find_traits(schema, given.encoded, given.weight),
        pair_levels=pair_levels,
        ratios=tuple((schema.index(above), schema.index(below)) for above, below in ratios),
        has_missing=np.isnan(given.encoded.max(axis=0)).astype(np.uint8),
        denoise=denoise,
        augments=bool(arguments["denoise"]) and _is_our_method(arguments),
        has_cutoff=any(arguments.get(name) is not None for name in ("cutoff", "min_sensitivity")),
        teacher=arguments["teacher"],
        seed=int(check_random_state(arguments["random_state"]).randint(2**31 - 1)),
    )
    monotonic = {schema.names[index]: direction for index, direction in directions.items()}
    constraints = {"monotonic": monotonic, "pairs": pairs, "unpaired": alone}
    return settings, constraints | ({"ratios": ratios} if ratios else {})


def _is_our_method(arguments: dict[str, Any]) -> bool:
    """The paper's variants are there to be compared with, so nothing is added to them unasked."""
    return (
        arguments["algorithm"] == "tao" and arguments["search"] == "fast" and not arguments["softmax_weights"]
    )


def _resolve_denoise(
    arguments: dict[str, Any], loss: str, target: Target, given: EncodedData
) -> bool | str | Recipe:
    asked = arguments["denoise"]
    if asked == DECLINED:
        return False
    is_possible = loss not in ("zero_one", "absolute") and len(target.classes or ()) <= 2
    if asked == "auto":
        is_in_range = DENOISED_ROWS[0] <= given.weight.sum() and len(given.labels) <= DENOISED_ROWS[1]
        is_in_range &= given.encoded.size <= MOST_CELLS_DENOISED
        return (
            is_possible
            and _is_our_method(arguments)
            and is_in_range
            and arguments["teacher"] is None
            and "auto"
        )
    if asked and not is_possible:
        needs = " needs two classes under log loss, or a regression of the mean."
        raise BitaoError(Option("denoise", True), needs)
    if asked and arguments["teacher"] is not None:
        raise BitaoError("Give ", Option("denoise", True), " or a ", Option("teacher"), ", not both.")
    return asked if isinstance(asked, Recipe) else bool(asked)


def resolve_directions(
    monotonic_cst: Any, schema: Schema, target: Target, orders_levels: bool = False
) -> dict[int, int]:
    """`{feature index: 1 or -1}`, from a mapping or from one entry for each feature."""
    if monotonic_cst is None:
        return {}
    if not hasattr(monotonic_cst, "items"):
        if len(monotonic_cst) != len(schema):
            raise BitaoError(
                Option("monotonic_cst"), f" has {len(monotonic_cst)} entries for {len(schema)} features."
            )
        monotonic_cst = dict(enumerate(monotonic_cst))
    directions: dict[int, int] = {}
    for key, direction in monotonic_cst.items():
        index = schema.index(name := column_name(key, schema.names, "A monotone constraint"))
        if direction not in (-1, 0, 1):
            raise BitaoError(f"The direction of {name!r} must be 1, -1 or 0, not {direction!r}.")
        if direction and not (schema[index].is_numeric or (orders_levels and schema[index].ordered)):
            message = f"{name!r} is a text column, and only a number can have a monotone effect."
            advice = (" Or give the order of its levels in ", Option("ordinal_features"), ".")
            raise BitaoError(message, *(advice if orders_levels else ()))
        if direction and directions.setdefault(index, int(direction)) != direction:
            raise BitaoError(f"{name!r} is constrained both to increase and to decrease.")
    if directions and target.classes is not None and target.event is None:
        raise BitaoError("Monotone constraints need two classes or a regression.")
    return dict(sorted(directions.items()))


def _named_pairs(
    pairs: Any, noun: str, alone: list[str], schema: Schema, takes_text: bool
) -> list[list[str]]:
    named = []
    for pair in () if pairs is None else pairs:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise BitaoError(f"Each {noun} must be two columns, such as ('amount', 'price'), not {pair!r}.")
        named.append([column_name(key, schema.names, f"A {noun}") for key in pair])
        if named[-1][0] == named[-1][1]:
            raise BitaoError(f"A {noun} names {named[-1][0]!r} twice.")
        for name in named[-1]:
            if not (takes_text or schema[schema.index(name)].is_numeric):
                unless = (" with ", Option("pair_levels", False)) if noun == "pair" else ()
                raise BitaoError(
                    f"{name!r} is a text column, and only numbers can form a {noun}", *unless, "."
                )
            if name in alone:
                raise BitaoError(f"{name!r} is both in a {noun} and unpaired.")
    return named


def pair_matrix(pairs: list[list[str]] | None, alone: list[str], schema: Schema) -> NDArray[np.uint8]:
    allowed = np.full((len(schema), len(schema)), pairs is None, np.uint8)
    for first, second in (map(schema.index, pair) for pair in pairs or ()):
        allowed[first, second] = allowed[second, first] = True
    indices = [schema.index(name) for name in alone]
    allowed[indices, :] = allowed[:, indices] = False
    return allowed
