"""A path, a pipe or bytes, as a file that can be read twice; and that file as text."""

import gzip
import io
import re
import shutil
import sys
import zlib
from pathlib import Path
from typing import Literal, TextIO

import charset_normalizer

from bitao.data.files.options import ReadOptions, Source
from bitao.errors import DataError, suggest

Format = Literal["text", "workbook", "parquet"]

# Bytes come from a request, whose sender must not fill the disk with a small gzip body.
MAX_UNPACKED_BYTES = 256 * 2**20
BLOCK = 2**20
_ENCODINGS = ["utf_8", "cp1252", "utf_16"]
_GZIP = b"\x1f\x8b"
_FORMATS: dict[bytes, Format] = {
    b"PAR1\x15": "parquet",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}
# How each format that is not read begins. The last is any with bytes that text never has.
_OTHER_FORMATS = {
    rb"\xfd7zXZ": "compressed with xz",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd",
    rb"\x04\x22\x4d\x18": "compressed with lz4",
    rb"BZh\d1AY": "compressed with bzip2",
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": "an archive",
    rb"%PDF-": "a PDF",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
    rb"SQLite format 3": "an SQLite database",
    rb".{8}DUCK.\0": "a DuckDB database",
    rb"\0\x01\0\0Standard ": "an Access database",
    rb"ARROW1|FEA1|\xff{4}": "an Arrow or Feather file",
    rb"ORC[\0-\x1f]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"MATLAB \d": "a MATLAB file",
    rb"\x89HDF": "an HDF5 file",
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01": "a Stata file",
    rb"\0{12}\xc2\xea\x81|HEADER RECORD\*{7}": "a SAS file",
    rb"\$FL[23]": "an SPSS file",
    rb"RD[AXB]\d\n|X\n\0\0": "an R data file",
    rb"(?i:(?:%[^\n]*\n|\s)*@relation\s)": "an ARFF file",
    rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"|\[\s*[\[{])': "JSON",
    rb"(?i:(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table))": "XML or a web page",
    rb"version https://git-lfs": "a Git LFS pointer, whose file was not fetched",
    rb"(?!\xff\xfe|\xfe\xff)(?:[^\x01-\x08]{0,99}[\x01-\x08]){3}": "binary data",
}


def source_name(source: Source) -> str:
    """What messages call the source."""
    if isinstance(source, bytes):
        return "the request's body"
    return "standard input" if str(source) == "-" else str(source)


def unpack(source: Source, scratch: Path, options: ReadOptions) -> tuple[Path, Format]:
    """The source as a regular, uncompressed file, and its format, judged by content and never by name."""
    if not isinstance(source, bytes) and str(source) != "-" and Path(source).is_dir():
        return Path(source), "parquet"
    name, path = source_name(source), _as_file(source, scratch / "received")
    if _start(path).startswith(_GZIP):
        path = _gunzip(path, scratch / "unpacked", name, limited=isinstance(source, bytes))
    start = _start(path)
    found: Format = next((kind for magic, kind in _FORMATS.items() if start.startswith(magic)), "text")
    # Text in a wide encoding, or with an odd separator, has such bytes too.
    is_told = options.encoding or options.delimiter
    for pattern, what in _OTHER_FORMATS.items() if found == "text" else ():
        if re.match(pattern, start, re.DOTALL) and not (is_told and what == "binary data"):
            raise DataError(f"Cannot read {name}: it is {what}. Give CSV, TSV, xlsx or Parquet.")
    if isinstance(source, bytes) and found != "text":
        raise DataError(f"Cannot read {name}: it must be CSV or TSV.")
    return path, found


def open_text(path: Path, encoding: str | None) -> TextIO:
    """The file as text, with every kind of line end as a line feed."""
    return io.TextIOWrapper(path.open("rb"), encoding or _encoding_of(path), newline=None)


def _encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        # ASCII says nothing about the encoding, and the first accent may come after a million rows.
        sample = next((block for block in iter(lambda: file.read(BLOCK), b"") if not block.isascii()), b"")
        sample += file.readline(BLOCK)
        if file.read(1) and len(sample) % 2:
            sample = sample[:-1]  # Half of a UTF-16 line feed.
    # A table is no prose: how messy it looks must not count, only which encodings can read it.
    readings = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    )
    return min((reading.encoding for reading in readings), key=_ENCODINGS.index, default="utf_8")


def _as_file(source: Source, copy: Path) -> Path:
    if isinstance(source, bytes):
        copy.write_bytes(source)
        return copy
    path = Path(source)
    if str(source) == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise DataError("The name - stands for standard input, but nothing is piped in.")
    elif path.is_file():
        return path
    elif not path.exists():
        neighbours = (other.name for other in path.parent.glob("*"))
        raise DataError(f"There is no file {path}.{suggest(path.name, neighbours)}")
    with copy.open("wb") as file:
        if str(source) == "-":
            shutil.copyfileobj(sys.stdin.buffer, file, BLOCK)
        else:
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, file, BLOCK)
    return copy


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8192)


def _gunzip(path: Path, copy: Path, name: str, limited: bool) -> Path:
    try:
        with gzip.open(path) as packed, copy.open("wb") as file:
            while block := packed.read(BLOCK):
                file.write(block)
                if limited and file.tell() > MAX_UNPACKED_BYTES:
                    raise DataError(f"Cannot read {name}: it unpacks to over {MAX_UNPACKED_BYTES >> 20} MB.")
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise DataError(f"Cannot read {name}: the gzip data is cut off or damaged.") from None
    return copy
