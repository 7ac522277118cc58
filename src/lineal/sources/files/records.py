"""Cuts delimited text into blocks of whole records, quoted as RFC 4180 asks."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lineal.errors import DataError
from lineal.sources.files.lines import MAX_RECORD
from lineal.sources.options import setting

_QUOTE, _NEWLINE = b'"\n'
_NUMBER = re.compile(rb" *[-+]?[0-9.,]+ *")
_EXAMINED = 2_000
Positions = NDArray[np.int64]


@dataclass(frozen=True)
class Records:
    """Whole records, and the offset in lines at which each starts, if any spans several."""

    data: bytes
    offsets: Positions | None = None
    """With one more entry than there are records, so that the last is the number of lines."""


class Splitter:
    """Holds back a record whose quoted field runs on into the next block."""

    def __init__(self, separator: str, name: str) -> None:
        self._separator, self._name = separator.encode(), name
        self.pending = b""
        self._edges = np.zeros(256, bool)
        self._edges[[ord(separator), _QUOTE, _NEWLINE]] = True
        stop = re.escape(self._separator) + b"\n"
        pad = b"" if separator == " " else b" *+"
        self._field = re.compile(
            rb'(?<![^%b])(?:%b("(?:[^"]|"")*+")%b(?=[%b])|%b("(?:[^"]|"")*+\Z)|[^%b"]*+"[^%b]*+)'
            % (stop, pad, pad, stop, pad, stop, stop)
        )

    def split(self, block: bytes, line: int) -> Records:
        """The whole records so far; the first starts at this line of the file."""
        block, self.pending = self.pending + block, b""
        if b'"' not in block:
            return Records(block)
        data = np.frombuffer(block, np.uint8)
        quotes = np.flatnonzero(data == _QUOTE)
        # Index -1 is the final line end, which is right for a quote that opens the block.
        if not (
            self._edges[data[quotes[::2] - 1]].all() and self._edges[data[quotes[1::2] + 1]].all()
        ):
            block = self._field.sub(lambda found: self._requote(found, line), block)
            data = np.frombuffer(block, np.uint8)
            quotes = np.flatnonzero(data == _QUOTE)
        newlines = np.flatnonzero(data == _NEWLINE)
        ends = np.flatnonzero(np.searchsorted(quotes, newlines) % 2 == 0)
        if len(ends) == len(newlines):
            return Records(block)
        cut = newlines[ends[-1]] + 1 if len(ends) else 0
        self.pending = block[cut:]
        offsets = np.concatenate(([0], ends + 1))
        if len(self.pending) > MAX_RECORD:
            raise self.unclosed(line + offsets[-1])
        return Records(block[:cut], offsets)

    def unclosed(self, line: int) -> DataError:
        """The error for a quoted field that does not end."""
        return DataError(
            f"{self._name}, line {line} opens a quote that is not closed at the end of a field. "
            'Close it, or write a quote inside a quoted field as "". If the table starts '
            "below it, give its header's line with " + setting("header") + "."
        )

    def _requote(self, found: re.Match[bytes], line: int) -> bytes:
        """Drop spaces round a quoted field, and quote a field such as ``5" pipe``."""
        if found[1] or found[2]:
            return found[1] or found[2]
        if found[0].lstrip().startswith(b'"') and found[0].count(b'"') % 2:
            raise self.unclosed(line + found.string.count(b"\n", 0, found.start()))
        return b'"' + found[0].replace(b'"', b'""') + b'"'


def squeeze(block: bytes) -> bytes:
    """Make each run of spaces and tabs between fields one space."""
    if b'"' not in block:
        block = block.replace(b"\t", b" ")
        while b"  " in block:
            block = block.replace(b"  ", b" ")
        return block.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
    return re.sub(
        rb'("(?:[^"\n]|"")*+")|(?m:^[ \t]++|[ \t]++$)|([ \t]++)',
        lambda found: found[1] or (b" " if found[2] else b""),
        block,
    )


def swallowed_rows(records: Records, separator: str, width: int) -> int | None:
    """The offset in lines of a record whose every line, but for its quotes, would be a row."""
    if records.offsets is None or width < 2:
        return None
    starts = np.flatnonzero(np.diff(records.offsets) > 1)[:_EXAMINED]
    lines = records.data.split(b"\n", records.offsets[starts[-1] + 1]) if len(starts) else []
    for first, end in zip(records.offsets[starts], records.offsets[starts + 1], strict=True):
        rows = [line.split(separator.encode()) for line in lines[first:end] if line]
        if all(len(row) == width for row in rows) and any(
            all(map(_NUMBER.fullmatch, column)) for column in zip(*rows, strict=True)
        ):
            return int(first)
    return None


def first_too_wide(block: bytes, separator: str, width: int) -> tuple[int, int, str] | None:
    """The first record with a value beyond `width` fields: its start, fields, and that value."""
    data = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(data == _QUOTE)

    def unquoted(byte: int) -> Positions:
        found = np.flatnonzero(data == byte)
        return found[np.searchsorted(quotes, found) % 2 == 0] if len(quotes) else found

    ends, marks = unquoted(_NEWLINE), unquoted(ord(separator))
    before = np.concatenate(([0], np.searchsorted(marks, ends)))
    counts = np.diff(before) + 1
    long = np.flatnonzero(counts > width)
    tails = marks[before[long] + width - 1]
    filled = ends[long] - tails > counts[long] - width
    for record, tail in zip(long[filled], tails[filled], strict=True):
        extra = block[tail : ends[record]].strip(b'" \t' + separator.encode())
        if extra:
            start = int(ends[record - 1]) + 1 if record else 0
            return start, int(counts[record]), extra.decode(errors="replace")
    return None
