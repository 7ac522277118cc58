"""Cuts and joins batches to an even size."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

import polars as pl

from lineal.sources.base import Batch
from lineal.sources.places import Joined

_ROWS, _CELLS = 400_000, 4_000_000
"""The most in a batch that has to be read: 32 MB, with a few such batches under way at once."""
_ROWS_IN_MEMORY, _CELLS_IN_MEMORY = 1 << 20, 1 << 24
"""A table in memory is mostly sliced without a copy, so its batches may be larger."""


class _Stretch(NamedTuple):
    """Some consecutive rows of a piece, waiting to be joined to others."""

    piece: Batch
    offset: int
    length: int


def batch_rows(width: int, in_memory: bool = False) -> int:
    """How many rows of `width` columns make a batch."""
    rows, cells = (_ROWS_IN_MEMORY, _CELLS_IN_MEMORY) if in_memory else (_ROWS, _CELLS)
    return max(1, min(rows, cells // max(width, 1)))


def regroup(pieces: Iterable[Batch], rows: int, labels: frozenset[str]) -> Iterator[Batch]:
    """The same rows, in batches of `rows`.

    A batch ends early where a column's type changes, except between integers and Float64 in a
    column that is not among `labels`.
    """
    held: list[_Stretch] = []
    held_types: list[object] = []
    count = 0
    for piece in pieces:
        # Whole numbers may be joined to floats, unless they are labels, which must stay exact.
        types: list[object] = [
            pl.Float64 if dtype.is_integer() and name not in labels else dtype
            for name, dtype in zip(piece.frame.columns, piece.frame.dtypes, strict=True)
        ]
        if held and types != held_types:
            yield _join(held)
            held = []
            count = 0
        held_types = types
        offset = 0
        while offset < piece.frame.height:
            length = min(rows - count, piece.frame.height - offset)
            held.append(_Stretch(piece, offset, length))
            offset += length
            count += length
            if count == rows:
                yield _join(held)
                held = []
                count = 0
    if held:
        yield _join(held)


def _join(held: list[_Stretch]) -> Batch:
    starts = tuple(accumulate((each.length for each in held), initial=0))
    frames = [each.piece.frame.slice(each.offset, each.length) for each in held]
    if frames[0].width:
        frame = pl.concat(frames, how="vertical_relaxed").rechunk()
    else:
        frame = pl.DataFrame(height=starts[-1])
    locate = Joined(starts[:-1], tuple((each.piece.locate, each.offset) for each in held))
    return Batch(frame, 0, locate, held[-1].piece.progress)
