"""Cuts and joins batches to an even size."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

import polars as pl

from lineal.sources.base import Batch
from lineal.sources.places import Joined


def batch_rows(width: int, in_memory: bool = False) -> int:
    """How many rows of `width` columns make a batch."""
    rows, cells = (1 << 20, 1 << 24) if in_memory else (400_000, 4_000_000)
    return max(1, min(rows, cells // max(width, 1)))


def regroup(pieces: Iterable[Batch], rows: int, labels: frozenset[str]) -> Iterator[Batch]:
    """The same rows, `rows` at a time; a batch ends early where joining would change a value."""
    held: list[tuple[Batch, int, int]] = []
    count = 0
    held_types: list[object] = []
    for piece in pieces:
        types: list[object] = [
            pl.Float64 if dtype.is_integer() and name not in labels else dtype
            for name, dtype in zip(piece.frame.columns, piece.frame.dtypes, strict=True)
        ]
        if held and types != held_types:
            yield _join(held)
            held, count = [], 0
        held_types, offset = types, 0
        while offset < piece.frame.height:
            length = min(rows - count, piece.frame.height - offset)
            held.append((piece, offset, length))
            offset, count = offset + length, count + length
            if count == rows:
                yield _join(held)
                held, count = [], 0
    if held:
        yield _join(held)


def _join(held: list[tuple[Batch, int, int]]) -> Batch:
    starts = tuple(accumulate((length for _, _, length in held), initial=0))
    frames = [piece.frame.slice(offset, length) for piece, offset, length in held]
    if frames[0].width:
        frame = pl.concat(frames, how="vertical_relaxed").rechunk()
    else:
        frame = pl.DataFrame(height=starts[-1])
    locate = Joined(starts[:-1], tuple((piece.locate, offset) for piece, offset, _ in held))
    return Batch(frame, 0, locate, held[-1][0].progress)
