"""What counted against a row. docs/rules.md gives the definition."""

from bitao.explanation.reasons.building import MAX_REASONS, reason_table
from bitao.explanation.reasons.codes import ReasonCode, ReasonCodes
from bitao.explanation.reasons.table import Gate, Reason, ReasonTable

__all__ = ["MAX_REASONS", "Gate", "Reason", "ReasonCode", "ReasonCodes", "ReasonTable", "reason_table"]
