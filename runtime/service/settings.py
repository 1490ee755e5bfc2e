"""How a service is set up, and its limits."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from bitao.errors import BitaoError, Option

TOKEN_VARIABLE = "BITAO_TOKEN"
MAX_BYTES = 32 * 2**20
MAX_ROWS = 500_000
# Of V2's inputs, and of the names in an option.
MAX_COLUMNS = 50_000
# Beyond the model's features. The reader of CSV takes about 40 KB for each column, even of a single row.
MAX_SPARE_CSV_COLUMNS = 2_000
# Of an unseen level, which an explanation quotes at every step that reads it.
MAX_QUOTED_CHARACTERS = 1_000
MAX_NESTING = 32
_LEAST_REPLY_LIMIT = 128 * 2**20
# Explaining a row takes far longer than predicting it, and finding counterfactuals longer still.
MAX_EXPLAINED_ROWS = 10_000
MAX_SEARCHED_ROWS = 1_000
# For all the searches of one request: within the grace after SIGTERM, and the patience of usual proxies.
SEARCH_SECONDS = 15


@dataclass(frozen=True, kw_only=True)
class ServiceOptions:
    """The arguments of `create_app`, which describes them."""

    paths: tuple[Path, ...]
    token: str | None = field(default=None, repr=False)
    reasons: int = 0
    reason_codes: Path | None = None
    labels: Path | None = None
    max_bytes: int = MAX_BYTES
    max_rows: int = MAX_ROWS
    access_log: bool = False
    log_rows: bool = False

    @property
    def max_reply_bytes(self) -> int:
        return max(4 * self.max_bytes, _LEAST_REPLY_LIMIT)

    def __post_init__(self) -> None:
        if self.reason_codes is not None and not self.reasons:
            raise BitaoError(
                Option("reason_codes"),
                " only sets the wording. Ask for reasons with ",
                Option("reasons"),
                ".",
            )
        if self.max_bytes < 1 or self.max_rows < 1:
            raise BitaoError("The limits on a request's bytes and rows must be at least 1.")


def find_token(given: str | None) -> str | None:
    """The given token, or else the environment's. An empty one is refused, not taken for none."""
    token = os.environ.get(TOKEN_VARIABLE) if given is None else given
    if token is not None and not re.fullmatch(r"[!-~]+", token := token.strip()):
        origin = f"in {TOKEN_VARIABLE} " if given is None else ""
        raise BitaoError(f"The token {origin}must be one word of printable ASCII, and cannot be empty.")
    return token
