from .options import ReadOptions as ReadOptions
from .scoring import FileRows as FileRows
from .scoring import read_for_model as read_for_model
from .scoring import stream_for_model as stream_for_model
from .training import read_training as read_training
from .typed_table import TypedTable as TypedTable
from .writing import CsvWriter as CsvWriter
from .writing import csv_text as csv_text
