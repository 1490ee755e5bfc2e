"""The lender's own code and wording for each feature."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class ReasonCode:
    """`text` serves wherever there is none for a value that is missing, too high or too low."""

    code: str
    text: str
    missing_text: str = ""
    high_text: str = ""
    low_text: str = ""


# Keyed by feature name. A plain string is wording without a code.
ReasonCodes = Mapping[str, ReasonCode | str]
