"""Tells a file's format from its first bytes or its name, and refuses what is no table."""

import os
import re

from lineal.errors import DataError
from lineal.sources.options import setting

_SUFFIXES = {
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".arrows", ".feather", ".ipc"),
    "excel": (".xlsx", ".xlsm", ".xlsb", ".ods"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "stata": (".dta",),
    "spss": (".sav", ".zsav"),
    "sas": (".sas7bdat", ".xpt"),
}
"""The endings of each format's file names. Any other is taken for delimited text."""
_SIGNATURES = {
    "parquet": rb"PAR1\x15",
    "arrow": rb"ARROW1\0|\xff{4}",
    "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "jsonl": rb'\{"|(?:\xef\xbb\xbf)?\s*\[\s*\{\s*"',
    "stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "spss": rb"\$FL[23]",
    "sas": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB",
}
"""The first bytes of each format, which count for more than a file's name."""
_EXPORT = "Export its table as CSV or Parquet."
_NAME_TABLE = "Name the table to read, with " + setting("table") + "."
_FOREIGN = {
    rb"SQLite format 3\0": ("an SQLite database", _NAME_TABLE),
    rb"(?s).{8}DUCK.\0": ("a DuckDB database", _NAME_TABLE),
    rb"(?s).{257}ustar[\0 ][0 ]": ("a tar archive", "Unpack it, and name the file or its folder."),
    rb"7z\xbc\xaf|Rar!\x1a": ("a 7-Zip or RAR archive", "Unpack it first."),
    rb"RD[AX][23]\n|X\n\0\0\0[\x02\x03]": (
        "an R data file (.rds or .RData)",
        "In R, write.csv it.",
    ),
    rb"\x80[\x02-\x05]": ("a Python pickle", "If you trust it, load it yourself."),
    rb"\x93NUMPY": ("a NumPy file", "Open it with numpy.load, and use lineal.fit_arrays."),
    rb"\x89HDF|CDF[\x01\x02\x05]": ("an HDF5 or netCDF file", _EXPORT),
    rb"MATLAB \d\.\d MAT": ("a MATLAB file", _EXPORT),
    rb"Obj\x01|ORC[\0-\x1f]": ("an Avro or ORC file", _EXPORT),
    rb"FEA1": ("a Feather file of version 1", _EXPORT),
    rb"%PDF-": ("a PDF document", _EXPORT),
    rb"\x89PNG|\xff\xd8\xff": ("a picture", "Check the path."),
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|table|\?xml)": ("HTML or XML", _EXPORT),
    rb"version https://git-lfs": ("a Git LFS pointer", "Fetch the file itself with git lfs pull."),
}
"""Files that lineal does not read, by their first bytes: what each is, and what to do."""
_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")


def find_format(path: str, name: str, head: bytes) -> str:
    """The format of the file at `path`, which starts with `head` and which messages call `name`."""
    for format, signature in _SIGNATURES.items():
        if re.match(signature, head):
            return format
    for signature, (what, remedy) in _FOREIGN.items():
        if re.match(signature, head):
            raise DataError(
                f"{name} is {what}, and not a file of rows that lineal reads. " + remedy
            )
    stem, suffix = os.path.splitext(path.lower())
    if suffix in _PACKED:
        suffix = os.path.splitext(stem)[1]
    return next((format for format, known in _SUFFIXES.items() if suffix in known), "csv")
