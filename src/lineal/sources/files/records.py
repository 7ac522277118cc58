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
"""How many of a block's records that span lines are tested for having swallowed rows."""
Positions = NDArray[np.int64]


@dataclass(frozen=True)
class Records:
    """Some whole records of delimited text."""

    data: bytes
    """Their bytes."""
    offsets: Positions | None = None
    """The line at which each starts, from 0, and last the number of lines.

    None if each has one line.
    """


class Splitter:
    """Cuts blocks of lines into whole records.

    It holds back a record whose quoted field runs on into the next block.
    """

    def __init__(self, separator: str, name: str) -> None:
        self._name = name
        self.pending = b""
        """The start of a record that has not ended yet."""
        self._is_edge = np.zeros(256, bool)
        """For each byte, whether it may stand just outside a quote."""
        self._is_edge[[ord(separator), _QUOTE, _NEWLINE]] = True
        parts = {
            b"stop": re.escape(separator.encode()) + b"\n",
            b"pad": b"" if separator == " " else b" *+",
        }
        self._field = re.compile(
            rb"(?<![^%(stop)b])(?:"  # at the start of a field:
            rb'%(pad)b("(?:[^"]|"")*+")%(pad)b(?=[%(stop)b])'  # one that is quoted,
            rb'|%(pad)b("(?:[^"]|"")*+\Z)'  # one whose quote is still open,
            rb'|[^%(stop)b"]*+"[^%(stop)b]*+)' % parts  # or any other with a quote in it
        )

    def split(self, block: bytes, line: int) -> Records:
        """The whole records so far; the first starts at this line of the file."""
        block = self.pending + block
        self.pending = b""
        if b'"' not in block:
            return Records(block)
        data = np.frombuffer(block, np.uint8)
        quotes = np.flatnonzero(data == _QUOTE)
        if not self._are_regular(data, quotes):
            block = self._field.sub(lambda found: self._requote(found, line), block)
            data = np.frombuffer(block, np.uint8)
            quotes = np.flatnonzero(data == _QUOTE)
        # A line ends a record if an even number of quotes come before its end.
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

    def _are_regular(self, data: NDArray[np.uint8], quotes: Positions) -> bool:
        """Whether every quote opens or closes a whole field, or is doubled within one."""
        # Index -1 is the final line end, which is right for a quote that opens the block.
        opens_well = self._is_edge[data[quotes[::2] - 1]].all()
        return bool(opens_well and self._is_edge[data[quotes[1::2] + 1]].all())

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
    """The line, from 0, of a record whose every line, but for its quotes, would be a row."""
    if records.offsets is None or width < 2:
        return None
    starts = np.flatnonzero(np.diff(records.offsets) > 1)[:_EXAMINED]
    lines = records.data.split(b"\n", records.offsets[starts[-1] + 1]) if len(starts) else []
    for first, end in zip(records.offsets[starts], records.offsets[starts + 1], strict=True):
        rows = [line.split(separator.encode()) for line in lines[first:end] if line]
        if any(len(row) != width for row in rows):
            continue
        if any(all(map(_NUMBER.fullmatch, column)) for column in zip(*rows, strict=True)):
            return int(first)
    return None


def first_too_wide(block: bytes, separator: str, width: int) -> tuple[int, int, str] | None:
    """The first record with a value beyond `width` fields: its start, fields, and that value."""
    data = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(data == _QUOTE)

    def unquoted(byte: int) -> Positions:
        found = np.flatnonzero(data == byte)
        return found[np.searchsorted(quotes, found) % 2 == 0] if len(quotes) else found

    ends = unquoted(_NEWLINE)
    marks = unquoted(ord(separator))
    marks_before = np.concatenate(([0], np.searchsorted(marks, ends)))  # each record
    counts = np.diff(marks_before) + 1
    long = np.flatnonzero(counts > width)
    # A record's tail starts at the separator after its last proper field.
    tails = marks[marks_before[long] + width - 1]
    filled = ends[long] - tails > counts[long] - width  # with more than separators
    for record, tail in zip(long[filled], tails[filled], strict=True):
        extra = block[tail : ends[record]].strip(b'" \t' + separator.encode())
        if extra:
            start = int(ends[record - 1]) + 1 if record else 0
            return start, int(counts[record]), extra.decode(errors="replace")
    return None
