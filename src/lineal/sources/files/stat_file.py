"""One open file of Stata, SPSS or SAS, read through pyreadstat with its numbers left as stored."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl

from lineal.errors import DataError, UnavailableError
from lineal.formula.stored import Code
from lineal.sources.files.time_formats import TimeFormat, time_format
from lineal.sources.files.unpack import Opened, on_disk, reading
from lineal.sources.names import match
from lineal.sources.options import setting
from lineal.sources.regroup import batch_rows

PROGRAMS = {"stata": "Stata", "spss": "SPSS", "sas": "SAS"}
"""The formats that are read here, with their programs' names."""
_BYTES = "ISO-8859-1"
"""The encoding that gives each byte a character of its own. Under it Python can do the decoding:
pyreadstat knows fewer names of encodings, and drops a last letter that it cannot decode."""


@contextmanager
def open_stat_file(file: Opened) -> Iterator["StatFile"]:
    """The file, with any failure to read it reported as a `DataError`."""
    try:
        import pyreadstat
    except ImportError:
        raise UnavailableError(
            f"{file.name} is a {PROGRAMS[file.format]} file, which needs pyreadstat. "
            "Run: pip install 'lineal[readstat]'"
        ) from None
    if file.format == "sas":
        is_transport = file.stream.peek(13).startswith(b"HEADER RECORD")  # type: ignore[attr-defined]
        read = pyreadstat.read_xport if is_transport else pyreadstat.read_sas7bdat
    else:
        read = pyreadstat.read_dta if file.format == "stata" else pyreadstat.read_sav
    with reading(file.name), on_disk(file) as path:
        try:
            yield StatFile(file, read, path)
        except (UnicodeError, pyreadstat.ReadstatError) as error:
            if not isinstance(error, UnicodeError) and "byte sequence" not in str(error):
                raise
            encoding = file.options.encoding or "the encoding that it declares"
            raise DataError(
                f"The text in {file.name} is not in {encoding}. Name its encoding with "
                + (setting("encoding") + "; files from Windows are often 'cp1252'.")
            ) from None


class StatFile:
    """The wanted columns of one file. Each is known by its *key*: the name it is delivered by."""

    def __init__(self, file: Opened, read: Any, path: str) -> None:
        self.file = file
        self._reader = read
        self._path = path
        self._about = self._read(metadataonly=True)[1]
        names = self._about.column_names
        positions = match(file.wanted, list(map(self._decoded, names)), file.name)
        self._names = {key: names[i] for key, i in positions.items()}
        """For each key, what pyreadstat calls its column."""
        self.keys = list(positions)
        self.n_rows: int | None = self._about.number_rows

    def labels(self, key: str) -> dict[Code, str]:
        """The column's label for each code. Those of Stata's missing values are left out."""
        labels = self._about.variable_value_labels.get(self._names[key], {})
        is_text = self._about.readstat_variable_types[self._names[key]] == "string"
        return {
            self._decoded(code) if is_text else float(code): self._decoded(label)
            for code, label in labels.items()
            if isinstance(code, str) == is_text
        }

    def time_format(self, key: str) -> TimeFormat | None:
        name = self._names[key]
        if self._about.readstat_variable_types[name] == "string":
            return None
        return time_format(self.file.format, self._about.original_variable_types.get(name))

    def is_single(self, key: str) -> bool:
        """Whether the column is stored as float32."""
        return self._about.readstat_variable_types[self._names[key]] == "float"

    def chunks(self, keys: Sequence[str]) -> Iterator[pl.DataFrame]:
        """These columns, in one chunk or more. Every kind of missing code is null."""
        # With no keys, the first column is read to count the rows.
        names = list(dict.fromkeys(map(self._names.get, keys))) or self._about.column_names[:1]
        size = batch_rows(len(keys))
        limit = self.file.options.rows
        start = 0
        while True:
            count = min(size, limit - start) if limit else size
            frame = self._read(usecols=names, row_offset=start, row_limit=count)[0]
            columns = [self._cleaned(frame[self._names[key]]).alias(key) for key in keys]
            yield pl.DataFrame(columns) if columns else pl.DataFrame(height=frame.height)
            start += frame.height
            if frame.height < size or start == limit:
                return

    def _read(self, **options: Any) -> Any:
        return self._reader(
            self._path,
            encoding=_BYTES if self.file.options.encoding else None,
            disable_datetime_conversion=True,
            output_format="polars",
            **options,
        )

    def _decoded(self, text: str) -> str:
        encoding = self.file.options.encoding
        return text.encode(_BYTES).decode(encoding) if encoding else text

    def _cleaned(self, column: pl.Series) -> pl.Series:
        if column.dtype != pl.String:
            return column.fill_nan(None) if column.dtype.is_float() else column
        if self.file.options.encoding:
            distinct = column.drop_nulls().unique().to_list()
            column = column.replace(distinct, list(map(self._decoded, distinct)))
        return column.replace("", None)
