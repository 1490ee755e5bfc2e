"""The flags that `train` and `path` share, and how they become a table and an estimator."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from bitao.cli.headings import Heading
from bitao.cli.options import StoredTable, column_choice, option_group
from bitao.errors import BitaoError, Option, suggest
from bitao.model.losses import LOSS_KINDS, losses_for

if TYPE_CHECKING:
    from bitao.data.files import ReadOptions, TypedTable

Task = StrEnum("Task", ["classification", "regression"])
Algorithm = StrEnum("Algorithm", ["tao", "cart"])
Loss = StrEnum("Loss", ["auto", *losses_for("classification"), *losses_for("regression")])  # type: ignore[misc]
Criterion = StrEnum("Criterion", ["entropy", "gini"])
Search = StrEnum("Search", ["fast", "exhaustive", "augmented"])
Teacher = StrEnum("Teacher", ["auto"])
_AUTO = Loss("auto")
_LOSS_HELP = "The loss to minimise. For classification: {}. For regression: {}.".format(
    *(", ".join(losses_for(task)) for task in ("classification", "regression"))
)


_outcome, _classes, _columns = Heading.OUTCOME.option, Heading.CLASSES.option, Heading.COLUMNS.option
_size, _card, _constraint = Heading.SIZE.option, Heading.SCORECARD.option, Heading.CONSTRAINTS.option
_validation, _fitting, _paper = Heading.VALIDATION.option, Heading.FITTING.option, Heading.PAPER.option

Names = list[str] | None
_OF_SCORECARDS = (
    "max_characteristics",
    "max_tests",
    "max_points",
    "base_score",
    "base_odds",
    "points_to_double",
)
_OF_CLASSES = ("pos_label", "cutoff", "min_sensitivity", "class_weight")
# The flags that are an estimator's arguments as they stand.
_SAME_NAME = {
    *_OF_SCORECARDS,
    *("max_leaves", "max_depth", "min_samples_leaf", "horizon", "fold_levels", "cutoff", "min_sensitivity"),
    *(
        "pair_levels",
        "learn_missing",
        "cv",
        "bivariate_cost",
        "algorithm",
        "criterion",
        "search",
        "n_orientations",
    ),
    *("denoise", "teacher", "softmax_weights"),
}


@dataclass(frozen=True, kw_only=True)
class TrainingFlags:
    """Each field is a flag."""

    target: Annotated[str, _outcome("COLUMN", "The column to predict.", show_default=False)]
    task: Annotated[
        Task | None, _outcome(None, "The kind of model. Default: guessed from the target's values.")
    ] = None
    loss: Annotated[Loss, _outcome("NAME", _LOSS_HELP)] = _AUTO
    exposure: Annotated[
        str | None, _outcome("COLUMN", "Predict a rate for each unit of this column, such as years insured.")
    ] = None
    duration: Annotated[
        str | None, _outcome("COLUMN", "For survival: each row's time to the event or to censoring.")
    ] = None
    horizon: Annotated[
        float | None,
        _outcome("T", "With --duration, predict the risk by this time. Default: the median time."),
    ] = None
    weight: Annotated[str | None, _outcome("COLUMN", "Each row's sampling weight.")] = None
    count: Annotated[str | None, _outcome("COLUMN", "How many identical rows each row stands for.")] = None
    no_count: Annotated[
        bool,
        _outcome(None, "Confirm that --weight holds sampling weights and not counts of rows.", "--no-count"),
    ] = False

    event: Annotated[
        str | None,
        _classes("CLASS", "The positive class, of two. Default: 1, true or yes, or else the rarer class."),
    ] = None
    cutoff: Annotated[
        float | None, _classes("P", "Predict the event when its probability is at least P.")
    ] = None
    min_sensitivity: Annotated[
        float | None,
        _classes("SHARE", "Choose the cut-off that catches this share of events in cross-validation."),
    ] = None
    class_weight: Annotated[
        Names, _classes("CLASS=W", "A weight for one class, such as bad=5, or the word balanced.")
    ] = None

    drop: Annotated[Names, _columns("COLUMN", "Do not learn from this column. Repeat, or use commas.")] = None
    use: Annotated[
        Names, _columns("COLUMN", "Keep a column that would be skipped, such as one that looks like an id.")
    ] = None
    categorical: Annotated[Names, _columns("COLUMN", "Treat a column of numbers as categorical.")] = None
    numeric: Annotated[Names, _columns("COLUMN", "Treat a column of codes such as 007 as numbers.")] = None
    ordinal: Annotated[Names, _columns("COLUMN=A,B,C", "The levels of a categorical column, in order.")] = (
        None
    )
    missing: Annotated[
        Names,
        _columns(
            "COLUMN=CODE", "A code that means missing, such as income=-999. Use '*=-999' for all columns."
        ),
    ] = None
    fold_levels: Annotated[bool, _columns(None, "Treat Yes, yes and YES as the same level.")] = True

    max_leaves: Annotated[
        int | None, _size("N", "At most this many leaves. Each leaf is one rule.", min=1)
    ] = None
    max_depth: Annotated[
        int | None,
        _size("N", "At most this many splits on a path. With 1, a scorecard has no pairs but ratios.", min=1),
    ] = None
    min_samples_leaf: Annotated[
        int, _size("N", "At least this many rows in a leaf. With 1, bitao chooses a minimum.", min=1)
    ] = 1

    scorecard: Annotated[
        bool, _card(None, "Train a scorecard, which adds up points, and not a tree.", "--scorecard")
    ] = False
    max_characteristics: Annotated[
        int | None, _card("N", "At most this many columns, ratios and pairs on the card. Default: 14.", min=1)
    ] = None
    max_tests: Annotated[
        int | None, _card("N", "At most this many boundaries between bins, over the whole card.", min=1)
    ] = None
    require: Annotated[Names, _card("COLUMN", "Always put this column on the card.")] = None
    special: Annotated[
        Names, _card("COLUMN=CODE", "A special code that gets its own bin, such as months=-7.")
    ] = None
    max_points: Annotated[
        int | None,
        _card("N", "Make a bedside score: points start at 0, rise with risk, and total at most N.", min=1),
    ] = None
    points: Annotated[
        Path | None,
        _card("FILE", "Read a published score's bins and points, and fit the risk for each total."),
    ] = None
    base_score: Annotated[
        float | None, _card("POINTS", "The total at which the odds are --base-odds. Default: 600.")
    ] = None
    base_odds: Annotated[
        float | None, _card("N", "The odds against the event at --base-score. Default: 50.")
    ] = None
    points_to_double: Annotated[
        float | None, _card("POINTS", "The points that double those odds. Default: 20.")
    ] = None

    increasing: Annotated[
        Names, _constraint("COLUMN", "As this column rises, the risk or predicted value never falls.")
    ] = None
    decreasing: Annotated[
        Names, _constraint("COLUMN", "As this column rises, the risk or predicted value never rises.")
    ] = None
    pair: Annotated[
        Names, _constraint("A,B", "Allow only the pairs that you list to share a condition. Repeatable.")
    ] = None
    unpaired: Annotated[
        Names, _constraint("COLUMN", "Never let this column share a condition with another.")
    ] = None
    ratio: Annotated[
        Names, _constraint("A/B", "Let this pair share a condition only as a ratio, such as debt/income.")
    ] = None
    pair_levels: Annotated[
        bool, _constraint(None, "Let a categorical column share a condition with another.")
    ] = True
    learn_missing: Annotated[
        bool, _constraint(None, "Let the model learn from the fact that a value is missing.")
    ] = True

    cv: Annotated[
        int | None, _validation("N", "The number of cross-validation folds. Default: 5.", min=2)
    ] = None
    group: Annotated[
        str | None,
        _validation("COLUMN", "Hold out rows with the same value together, such as a patient's visits."),
    ] = None
    time: Annotated[
        str | None, _validation("COLUMN", "Hold out the latest rows, by this column of dates or numbers.")
    ] = None

    seed: Annotated[
        int, _fitting("N", "The random seed. The same seed gives the same model.", min=0, max=2**32 - 1)
    ] = 0
    jobs: Annotated[int | None, _fitting("N", "The number of threads. Default: all cores.", min=1)] = None
    denoise: Annotated[
        bool | None,
        _fitting(
            None,
            "Fit the splits to labels mixed with a smooth model's predictions. Default: where it helps.",
            show_default=False,
        ),
    ] = None
    teacher: Annotated[
        Teacher | None, _fitting(None, "Also learn from a stronger model's predictions. This is slower.")
    ] = None
    init: Annotated[
        str, _fitting("START", "The tree to start from: bivariate, univariate or a model file.")
    ] = "bivariate"

    algorithm: Annotated[
        Algorithm, _paper(None, "tao optimises the whole tree. cart only grows and prunes it.")
    ] = Algorithm.tao
    search: Annotated[
        Search, _paper("NAME", "How splits are found: fast, or the paper's exhaustive or augmented.")
    ] = Search.fast
    n_orientations: Annotated[int, _paper("H", "How many directions the paper's searches try.", min=3)] = 60
    bivariate_cost: Annotated[
        float, _paper("C", "The penalty for a split on two features, relative to a split on one.")
    ] = 1.25
    criterion: Annotated[
        Criterion | None, _paper(None, "The impurity that is used to grow the tree. Default: entropy.")
    ] = None
    softmax_weights: Annotated[
        bool, _paper(None, "In regression, weigh rows at a node as the paper does.", "--softmax-weights")
    ] = False

    def opened(
        self, data: Path | StoredTable, reading: "ReadOptions", memory: str | None
    ) -> "AbstractContextManager[TypedTable]":
        from bitao.trainer import open_data

        source, table = (data.url, data.name) if isinstance(data, StoredTable) else (data, None)
        return open_data(
            source,
            self.target,
            table=table,
            task=self._task,  # type: ignore[arg-type]
            weight=self.weight,
            count=column_choice("count", self.count, self.no_count),
            group=self.group,
            time=self.time,
            exposure=self.exposure,
            duration=self.duration,
            drop=self.drop or (),
            use=self.use or (),
            categorical=[*(self.categorical or ()), *_lists(self.ordinal, "--ordinal", "stage=I,II,III")],
            numeric=self.numeric or (),
            missing=_lists(self.missing, "--missing", "income=-999"),
            memory=memory,
            seed=self.seed,
            **asdict(reading),
        )

    def __post_init__(self) -> None:
        if self.duration is not None and self.exposure is not None:
            raise BitaoError("--duration asks for the time to an event, and does not go with --exposure.")

    @property
    def _loss(self) -> str:
        return "poisson" if self.loss == _AUTO and self.exposure is not None else self.loss.value

    @property
    def _task(self) -> str | None:
        if self.task or self.duration is not None:
            return self.task.value if self.task else "classification"
        return LOSS_KINDS[self._loss].task if self._loss in LOSS_KINDS else None

    def estimator(self, table: "TypedTable", alpha: float | str = "auto", for_path: bool = False) -> Any:
        """The estimator that these flags ask for, naming columns as the file does."""
        import bitao

        if for_path and self.scorecard:
            raise BitaoError(
                "A path is of one tree's sizes. For a scorecard, use `bitao train --max-characteristics N`."
            )
        is_regression = table.task == "regression"
        if self.duration is not None:
            estimator: Any = bitao.SurvivalScorecard() if self.scorecard else bitao.BivariateSurvivalTree()
        elif self.scorecard:
            estimator = bitao.ScorecardRegressor() if is_regression else bitao.ScorecardClassifier()
        else:
            estimator = bitao.BivariateTreeRegressor() if is_regression else bitao.BivariateTreeClassifier()
        arguments, taken = self._arguments(table, alpha), estimator.get_params()
        for name in sorted(arguments.keys() - taken.keys()):
            raise BitaoError(Option(name), f" does not apply{self._why_not(name, table)}.")
        if self.duration is None and not is_regression:
            self._require_event(table, has_direction="monotonic_cst" in arguments)
        return estimator.set_params(**arguments)

    def _arguments(self, table: "TypedTable", alpha: float | str) -> dict[str, Any]:
        """The estimator's arguments that the flags set."""
        from bitao import load

        rising, falling = (
            _features(table, getattr(self, flag), flag) for flag in ("increasing", "decreasing")
        )
        for name in set(rising) & set(falling):
            raise BitaoError(f"Column {name!r} cannot be both --increasing and --decreasing.")
        pairs = [_features(table, [pair], "pair") for pair in self.pair or ()]
        if any(len(pair) != 2 for pair in pairs):
            raise BitaoError("--pair takes two columns with a comma between them, as in amount,price.")
        orders = _lists(self.ordinal, "--ordinal", "stage=I,II,III")
        codes = _lists(self.special, "--special", "months=-7")
        if self.init not in ("bivariate", "univariate") and not Path(self.init).exists():
            raise BitaoError(f"--init is bivariate, univariate or a model file, not {self.init!r}.")
        start = self.init if self.init in ("bivariate", "univariate") else load(self.init)
        own = {field.name: getattr(self, field.name) for field in fields(self) if field.name in _SAME_NAME}
        arguments = {
            name: value.value if isinstance(value, StrEnum) else value
            for name, value in own.items()
            if value != getattr(TrainingFlags, name)
        }
        arguments |= {
            "alpha": None if alpha == "auto" else alpha,
            "loss": None if self._loss == "auto" else self._loss,
            "init": None if start == "bivariate" else start,
            "monotonic_cst": dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1) or None,
            "pairs": pairs or None,
            "unpaired": _features(table, self.unpaired, "unpaired") or None,
            "ratios": [_ratio(table, text) for text in self.ratio or ()] or None,
            "ordinal_features": {_features(table, [n], "ordinal")[0]: o for n, o in orders.items()} or None,
            "points_file": self.points and str(self.points),
            "required_features": _features(table, self.require, "require") or None,
            "special_values": {_features(table, [n], "special")[0]: c for n, c in codes.items()} or None,
            "pos_label": self._event(table),
            "class_weight": self._class_weight(),
            "n_jobs": self.jobs,
            "random_state": self.seed,
        }
        return {name: value for name, value in arguments.items() if value is not None}

    def _event(self, table: "TypedTable") -> Any:
        """The class as the table has it: a number, where the target is numbers."""
        if self.event is not None and getattr(getattr(table.target, "dtype", None), "kind", "O") in "iuf":
            with suppress(ValueError):
                return int(self.event)
        return self.event

    def _why_not(self, argument: str, table: "TypedTable") -> str:
        if argument == "horizon":
            return " without --duration"
        if (
            argument in (*_OF_SCORECARDS, "required_features", "special_values", "points_file")
            and not self.scorecard
        ):
            return " without --scorecard"
        if self.duration is not None:
            return f" to a survival {'scorecard' if self.scorecard else 'tree'}"
        if self.scorecard and argument not in (*_OF_SCORECARDS, *_OF_CLASSES):
            is_size = argument in ("max_leaves", "alpha")
            return " to a scorecard, whose size is --max-characteristics" if is_size else " to a scorecard"
        return f": predicting {table.target_name!r} is a {table.task}. If it is not, pass --task"

    def _require_event(self, table: "TypedTable", has_direction: bool) -> None:
        """Guessing the event could turn a cut-off or a direction upside down."""
        depends = has_direction or self.cutoff is not None or self.min_sensitivity is not None
        if depends and self.event is None and len(classes := table.class_rows) == 2:
            first, second = classes
            what = "A direction" if has_direction else "A cut-off"
            raise BitaoError(f"{what} needs a positive class. Pass --event {first!r} or --event {second!r}.")

    def _class_weight(self) -> dict[str, float] | str | None:
        if not self.class_weight or self.class_weight == ["balanced"]:
            return "balanced" if self.class_weight else None
        try:
            return {name: float(weight) for name, weight in (one.rsplit("=", 1) for one in self.class_weight)}
        except ValueError:
            raise BitaoError("--class-weight is the word balanced, or a class and a number: bad=5.") from None


takes_settings = option_group("settings", TrainingFlags)


def _lists(given: Sequence[str] | None, flag: str, example: str) -> dict[str, list[str]]:
    """`a=1,2` as {"a": ["1", "2"]}. A value that holds a comma goes in double quotes."""
    import csv

    lists: dict[str, list[str]] = {}
    for entry in given or ():
        name, _, values = entry.partition("=")
        if not name or not values:
            raise BitaoError(f"{flag} takes a column and its values, as in {example}, not {entry!r}.")
        lists.setdefault(name, []).extend(map(str.strip, next(csv.reader([values], skipinitialspace=True))))
    return lists


def _ratio(table: "TypedTable", text: str) -> list[str]:
    """The two features about a slash. A name may hold one too, as `km/h` does."""
    from bitao.data.files.formats.header import Names

    known = Names(tuple(table.columns.by_name), "the table")
    sides = [[text[:at].strip(), text[at + 1 :].strip()] for at, sign in enumerate(text) if sign == "/"]
    sides = [two for two in sides if all(two) and (len(sides) == 1 or None not in map(known.find, two))]
    if len(sides) != 1 or len(found := _features(table, sides[0], "ratio")) != 2:
        raise BitaoError(
            f"--ratio takes two columns with a slash between them, as in debt/income, not {text!r}."
        )
    return found


def _features(table: "TypedTable", asked: Sequence[str] | None, flag: str) -> list[str]:
    from bitao.data.files.formats.header import Names

    columns = Names((*table.columns.by_name, *table.skipped, table.target_name), "the table")
    found = []
    for name in columns.split(asked or ()):
        if (position := columns.find(name)) is None:
            raise BitaoError(f"There is no column {name!r} for --{flag}.{suggest(name, columns.names)}")
        found.append(columns.names[position])
        if found[-1] not in table.columns.by_name:
            why = table.skipped.get(found[-1], "the target")
            raise BitaoError(f"--{flag} names {name!r}, which is not a feature ({why}).")
    return found
