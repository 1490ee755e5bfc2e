"""What every result shares: its JSON form."""

from typing import Annotated, Any, Self

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Record(msgspec.Struct, frozen=True):
    def to_dict(self) -> dict[str, Any]:
        """Plain lists, numbers and text, with None for what is undefined."""
        return msgspec.json.decode(msgspec.json.encode(self, enc_hook=lambda scalar: scalar.item()))

    @classmethod
    def decode(cls, stored: Any) -> Self:
        """Read what `to_dict` gave. A `ValueError` names the first part that is not of its type."""
        try:
            # By way of JSON, which has no NaN or infinity.
            return msgspec.json.decode(msgspec.json.encode(stored), type=cls)
        except (msgspec.MsgspecError, TypeError) as error:
            raise ValueError(str(error).rstrip(".")) from None
