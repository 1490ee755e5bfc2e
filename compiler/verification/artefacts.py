"""An export's bytes and what its stamp says, alike for a fresh one and a user's file; and what runs it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from numpy.typing import NDArray

from bitao.compiler.verification.probes import Probes
from bitao.errors import BitaoError
from bitao.explanation.outputs import Outputs

OutputColumns = dict[str, NDArray[Any]]
# C finds the total in two ways, and both must be right.
IN_A_BATCH = "{} in a batch"


class Rejected(BitaoError):
    """A target would not compile, load or run an export."""


@dataclass(frozen=True)
class SecondTrial:
    """Rows that an export treats in another way, made from the first ones. `subject` says what they are."""

    subject: str
    rows: Callable[[Probes], Probes]


@dataclass(frozen=True)
class Runner:
    """A loaded export. `predict` gives a column for each output."""

    version: str
    predict: Callable[[Probes], OutputColumns]
    _: KW_ONLY
    # For an export that cannot take every double: the nearest rows that it can, and then any of its own.
    adapted: Callable[[Probes], Probes] = lambda sample: sample
    # For such an export: by feature, the size of the largest value that it takes.
    ranges: Mapping[int, float] = field(default_factory=dict)
    second_trial: SecondTrial | None = None
    # For an export whose probabilities or values are rounded: by how much at most.
    tolerance: float = 0.0


@contextmanager
def rejecting() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no base class.
        raise Rejected(str(error).strip()) from None


@dataclass(frozen=True)
class Artefact:
    content: bytes
    stamp: dict[str, Any]
    outputs: Outputs

    @property
    def output_names(self) -> list[str]:
        return [self.outputs.key_name] if self.stamp.get("form") == "expression" else self.outputs.names
