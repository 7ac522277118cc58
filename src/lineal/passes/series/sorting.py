"""Sorts frames of rows by a key, on disk if there are many."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import polars as pl

from lineal.support.row_cache import RowCache

KEY = "key"
"""The column of whole numbers by which frames are sorted."""
PART_BYTES = 128_000_000
"""So many bytes of rows are sorted at a time."""
_SAMPLED = 100
"""About so many keys are noted for each part, to find where the parts divide."""


def sorted_by_key(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """All the rows, in order. Those that share a key come in one frame."""
    frames = iter(frames)
    held = []
    size = 0.0
    for frame in frames:
        held.append(frame)
        size += frame.estimated_size()
        if size > PART_BYTES:
            rows_per_part = max(1, int(sum(map(len, held)) * PART_BYTES / size))
            rest = chain(_emptying(held), frames)
            yield from _sorted_on_disk(rest, rows_per_part)
            return
    if held:
        yield pl.concat(held, how="vertical_relaxed").sort(KEY)


def _emptying(frames: list[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    while frames:
        yield frames.pop()


def _sorted_on_disk(frames: Iterable[pl.DataFrame], rows_per_part: int) -> Iterator[pl.DataFrame]:
    """Deals the rows into ranges of keys that each fit in memory, and then sorts each."""
    random = np.random.default_rng(0)
    sample = []
    with RowCache[pl.DataFrame]() as parts:
        with RowCache[pl.DataFrame]() as unsorted:
            for frame in frames:
                unsorted.add(frame)
                is_noted = random.random(frame.height) * rows_per_part < _SAMPLED
                sample.append(frame[KEY].to_numpy()[is_noted])
            every = min(_SAMPLED, rows_per_part)
            edges = np.sort(np.concatenate(sample))[every::every]
            used = set()
            for frame in unsorted.pieces():
                numbered = frame.with_columns(part=np.searchsorted(edges, frame[KEY].to_numpy()))
                pieces = numbered.partition_by("part", as_dict=True, include_key=False)
                for (part,), piece in pieces.items():
                    parts.add(piece, part)
                    used.add(part)
        for part in sorted(used):
            yield pl.concat(parts.pieces(part), how="vertical_relaxed").sort(KEY)
