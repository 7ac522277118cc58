"""Reads a text file as blocks of whole lines in UTF-8."""

import codecs
from collections.abc import Iterator

import numpy as np

from lineal.errors import DataError
from lineal.sources.files.unpack import Opened
from lineal.sources.options import setting
from lineal.support.messages import advice

FIRST_BLOCK = 1 << 20
"""The first block is small, because it is read slowly, as text, to learn the columns' kinds."""
BLOCK = 1 << 24
"""16 MB: enough for Polars to share among its threads."""
MAX_RECORD = 1 << 24
"""The longest line or quoted field. A longer one is likelier to be no table at all."""
_NEARBY = 1 << 16
"""How far from a block's end a line end is looked for at first."""
_RETURN, _NEWLINE = b"\r\n"


def blocks(file: Opened) -> Iterator[bytes]:
    r"""Blocks in which every line, the last too, ends in ``\n``; with no byte-order mark."""
    pending = b""
    at_start = True
    for chunk in _chunks(file):
        cut = _after_last_line(chunk)
        if not cut:
            pending += chunk
            is_array = at_start and file.format == "jsonl" and pending.lstrip().startswith(b"[")
            if len(pending) > MAX_RECORD and not is_array:
                fault = f"{file.name} has a line longer than {MAX_RECORD >> 20} MB. "
                raise DataError(
                    fault + advice("check that it is a table", "set " + setting("format"))
                )
            continue
        if pending or cut < len(chunk):
            rest = chunk[cut:]
            chunk = b"".join((pending, memoryview(chunk)[:cut]))
            pending = rest
        yield _tidy(chunk, at_start)
        at_start = False
    if pending := pending.removesuffix(b"\x1a"):  # The end-of-file mark of DOS programs.
        yield _tidy(pending + b"\n", at_start)


def _after_last_line(chunk: bytes) -> int:
    r"""Where the chunk's last whole line ends, or 0. A final ``\r`` may be half an end."""
    # Most files have no \r, and searching all of a chunk for one would take time.
    near_end = max(len(chunk) - _NEARBY, 0)
    cut = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", near_end, -1)) + 1
    return cut or chunk.rfind(b"\r", 0, -1) + 1


def require_utf8(block: bytes, name: str, first_line: int) -> str:
    """The block as text, or an error that names the line and the option."""
    try:
        return block.decode()
    except UnicodeDecodeError as error:
        line = first_line + block.count(b"\n", 0, error.start)
        fault = f"{name}, line {line} is not UTF-8 text: it has the byte 0x{block[error.start]:02x}"
        usual = "; files from Windows are often 'cp1252' or 'utf-16'."
        remedy = ". Name the file's encoding with " + setting("encoding") + usual
        raise DataError(fault + remedy) from None


def _chunks(file: Opened) -> Iterator[bytes]:
    """The file's bytes, converted to UTF-8 if another encoding was named."""
    encoding = file.options.encoding
    decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
    size = FIRST_BLOCK
    try:
        while chunk := file.stream.read(_to_line_end(file, size)):
            yield decoder.decode(chunk).encode() if decoder else chunk
            size = BLOCK
        if decoder:
            yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        fault = f"{file.name} is not {encoding} text ({error}). Name the right encoding with "
        raise DataError(fault + setting("encoding") + ".") from None


def _to_line_end(file: Opened, size: int) -> int:
    """`size`, extended to a line end. Copying a block to cut it would add a sixth to the time."""
    if file.path is None:
        return size
    start = file.stream.tell()
    file.stream.seek(start + size)
    size += len(file.stream.readline(_NEARBY))
    file.stream.seek(start)
    return size


def _tidy(block: bytes, at_start: bool) -> bytes:
    r"""The block with ``\n`` for every line end, and no byte-order mark."""
    if at_start:
        block = block.removeprefix(codecs.BOM_UTF8)
    if b"\r" not in block:
        return block
    data = np.frombuffer(block, np.uint8)
    if data[-1] != _RETURN and (data[np.flatnonzero(data == _RETURN) + 1] == _NEWLINE).all():
        return block.replace(b"\r", b"")  # Several times faster than replacing a pair of bytes.
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
