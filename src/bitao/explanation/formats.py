"""What a tree's rules and a scorecard's table of points have in common."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeVar, overload

from bitao.errors import BitaoError
from bitao.explanation.results import Row, Step
from bitao.explanation.wording.evidence import Evidence
from bitao.explanation.wording.labels import Labels
from bitao.explanation.wording.people import Wording
from bitao.model.ensemble import Ensemble

FORMATS = ("text", "tree", "card", "markdown", "points")
Entry = TypeVar("Entry")


class PrintedSplit(NamedTuple):
    """A split as its listing shows it: under the `number` of a tree's node, or of a characteristic."""

    number: int
    tree: int
    node: int
    features: tuple[int, ...]
    words: str
    # What follows when the condition is true, and when it is false.
    outcomes: tuple[str, ...]
    # The conditions that it is printed under.
    under: tuple[str, ...] = ()


class Listing(Sequence[Entry]):
    """A whole model written out. Its subclasses hold all that is printed differently for the two kinds."""

    # What the model is called, what the number of a split counts, and what a band of totals is called.
    model_noun: ClassVar[str]
    split_noun: ClassVar[str]
    band_noun: ClassVar[str]
    # What `size` counts, and what a leaf holds.
    size_noun: ClassVar[str]
    leaf_heading: ClassVar[str]
    # The points that every row starts with, in a listing that has points.
    start: int | None = None

    def __init__(self, model: Ensemble, labels: Labels | None = None) -> None:
        self.model, self.wording = model, Wording(model, labels)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.wording)

    def __len__(self) -> int:
        return len(self._entries)

    @overload
    def __getitem__(self, index: int) -> Entry: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Entry]: ...
    def __getitem__(self, index: int | slice) -> Entry | Sequence[Entry]:
        return self._entries[index]

    def format(self, form: str = "text", *, labels: Labels | None = None) -> str:
        """`text` says all, `tree` has each condition once, and `card` is one page to decide by.

        `markdown` is a table to paste into a document. `points` is a scorecard as CSV, to change and give to
        `bitao.trainer.edit`. It has the columns' own names, whatever the labels.
        """
        if form not in FORMATS:
            raise BitaoError(f"The format must be one of {', '.join(FORMATS)}, not {form!r}.")
        if form == "points":
            from bitao.explanation.points_file import points_csv

            return points_csv(self.model)
        return (type(self)(self.model, labels) if labels else self)._laid_out(form)

    def to_dict(self) -> dict[str, Any]:
        """What `bitao rules --format json` writes."""
        return {"target": self.model.target.name, "fingerprint": self.model.fingerprint}

    def notes(self) -> list[str]:
        """How the entries are to be read."""
        return self.wording.notes()

    def headline(self) -> str:
        """`of 'status': 12 leaves, depth 4, fingerprint 3f2a9c1b7d40`."""
        return f"of {self.model.target.name!r}: {self.size_text()}, fingerprint {self.model.fingerprint[:12]}"

    def __str__(self) -> str:
        return self.format()

    __repr__ = __str__

    @property
    @abstractmethod
    def _entries(self) -> tuple[Entry, ...]: ...

    @abstractmethod
    def _laid_out(self, form: str) -> str: ...

    @abstractmethod
    def to_records(self) -> list[dict[str, Any]]:
        """The rows that `bitao rules --format csv` writes."""

    @abstractmethod
    def splits(self) -> list[PrintedSplit]: ...

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of its leaves, or of its bins."""

    @abstractmethod
    def size_text(self) -> str:
        """`12 leaves, depth 4`, `5 characteristics, 21 bins`."""

    def pairs_text(self) -> str:
        """`2 of 5 conditions on two features`, for a model that is read condition by condition."""
        return ""

    def pairs_note(self) -> str:
        """The same in a sentence."""
        return ""

    @abstractmethod
    def leaf_text(self, tree: int, leaf: int) -> str:
        """`leaf 3: bad`, `+12`."""

    @abstractmethod
    def procedure(self) -> str:
        """How a row comes to its prediction, in a sentence or two."""

    @abstractmethod
    def importance_basis(self) -> str:
        """What a feature's importance is a share of."""

    @abstractmethod
    def total_text(self, total: int) -> str:
        """`leaf 3`, `531 points`."""

    @abstractmethod
    def band_text(self, band: int) -> str:
        """`3`, `520 to 539`."""

    @abstractmethod
    def band_place(self, band: int) -> str:
        """`in leaf 3`, `at 520 to 539 points`."""

    # One row's part in the listing

    @abstractmethod
    def place_text(self, total: int) -> str:
        """Where a row ended, and so whose training rows speak for it."""

    @abstractmethod
    def steps(self, row: Row) -> Iterator[Step]: ...

    @abstractmethod
    def explanation_fields(self, row: Row, total: int) -> dict[str, Any]:
        """Those that an `Explanation` has only for this kind of model."""

    @abstractmethod
    def support(self, row: Row) -> list[str]:
        """What spoke for the class that is not the event, the most important first."""
