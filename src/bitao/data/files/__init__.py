"""People's files in, typed columns out.

`formats` finds the table in a file, and `typing` judges its cells. `training` then decides what each
column is, with `large` to draw a sample of more than fits, while `scoring` asks the model.
The names below serve the command line and the service. None is public.
"""

from typing import TYPE_CHECKING

from bitao.lazy import lazy_names

if TYPE_CHECKING:
    from bitao.data.files.options import ReadOptions as ReadOptions
    from bitao.data.files.reasoncodes import read_reason_codes as read_reason_codes
    from bitao.data.files.scoring import FileRows as FileRows
    from bitao.data.files.scoring import read_for_model as read_for_model
    from bitao.data.files.scoring import stream_for_model as stream_for_model
    from bitao.data.files.training import TrainingTable as TrainingTable
    from bitao.data.files.training import read_training as read_training
    from bitao.data.files.writing import CsvWriter as CsvWriter
    from bitao.data.files.writing import csv_text as csv_text

# Imported on first use, so that scoring never pays for what types a table.
_HOMES = {
    "ReadOptions": "options",
    "read_reason_codes": "reasoncodes",
    "FileRows": "scoring",
    "read_for_model": "scoring",
    "stream_for_model": "scoring",
    "TrainingTable": "training",
    "read_training": "training",
    "CsvWriter": "writing",
    "csv_text": "writing",
}

__getattr__, __dir__ = lazy_names(__name__, _HOMES)
