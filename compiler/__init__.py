"""A model as ONNX, C or SQL, and the proof that each reaches the same leaf."""

from typing import TYPE_CHECKING

from bitao.lazy import lazy_names

if TYPE_CHECKING:
    from bitao.compiler.c.source import to_c, to_c_header
    from bitao.compiler.dbt.export import to_dbt
    from bitao.compiler.onnx.export import to_onnx
    from bitao.compiler.sql.query import to_sql
    from bitao.compiler.verification.proof import verify
    from bitao.compiler.verification.results import Verification

__all__ = ["Verification", "to_c", "to_c_header", "to_dbt", "to_onnx", "to_sql", "verify"]

# Imported on first use, so that writing SQL never pays for onnx.
_HOMES = {
    "Verification": "verification.results",
    "to_c": "c.source",
    "to_c_header": "c.source",
    "to_dbt": "dbt.export",
    "to_onnx": "onnx.export",
    "to_sql": "sql.query",
    "verify": "verification.proof",
}

__getattr__, __dir__ = lazy_names(__name__, _HOMES)
