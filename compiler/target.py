"""What a target declares about itself, in the `target.py` of its own folder.

That module is read whenever the command line starts, so it imports its emitter and runner only on use.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from bitao.compiler.engines.base import Database
    from bitao.compiler.verification.artefacts import Artefact, Runner
    from bitao.model.ensemble import Ensemble


@dataclass(frozen=True)
class Flag:
    """An option of `bitao export`. `parse` turns what was typed into the value of the emitter's argument."""

    name: str
    help: str
    # bool for a switch, str, Path, an enumeration of choices, or list[str] for a flag that repeats.
    type: Any = bool
    metavar: str | None = None
    # The emitter's name for it, where that is not the flag's own.
    renamed: str = ""
    parse: Callable[[Any], Any] = lambda typed: typed

    @property
    def identifier(self) -> str:
        return self.name.removeprefix("--").replace("-", "_")

    @property
    def argument(self) -> str:
        return self.renamed or self.identifier


OUTPUT_PREFIX = Flag(
    "--output-prefix", "SQL, PMML: start every output's name with this, such as risk_.", str, "TEXT"
)


@dataclass(frozen=True)
class Export:
    """The export itself and where it goes (None is standard output), and what goes with it."""

    content: bytes
    path: Path | None
    companions: Mapping[Path, bytes] = field(default_factory=dict)
    notices: Sequence[str] = ()


class ExportTarget(ABC):
    name: ClassVar[str]
    # Its place in lists of targets.
    position: ClassVar[int]
    # An output file with this suffix needs no --to.
    suffix: ClassVar[str | None] = None
    # Whether the folder of its files is made when absent.
    makes_folders: ClassVar[bool] = False
    flags: ClassVar[Sequence[Flag]] = ()
    # What its runner reads from the stamp, with the types.
    stamped: ClassVar[Mapping[str, Any]] = {}
    # The names by which `verify` runs it, each with the emitter's arguments, and those that it runs unasked.
    trials: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    default_trials: ClassVar[Sequence[str]] = ()

    @abstractmethod
    def export(self, model: Ensemble, path: Path | None, **options: Any) -> Export:
        """What to write for `-o path`. A target takes the options of `Outputs` and of its own flags."""

    @abstractmethod
    def running(self, artefact: Artefact, server: Database | None) -> AbstractContextManager[Runner]:
        """Load an export on the real thing."""
