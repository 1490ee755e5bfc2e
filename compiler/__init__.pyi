from .c.source import to_c as to_c
from .c.source import to_c_header as to_c_header
from .dbt.export import to_dbt as to_dbt
from .onnx.export import to_onnx as to_onnx
from .pmml.export import to_pmml as to_pmml
from .sql.query import to_sql as to_sql
from .verification.proof import verify as verify
from .verification.results import Verification as Verification
