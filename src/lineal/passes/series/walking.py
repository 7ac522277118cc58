"""A pass that sees some numbers of each used row, in the order of units and then of times."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lineal.design import Rows
from lineal.errors import DataError
from lineal.kernels import Array
from lineal.passes.base import Passes
from lineal.support.messages import option

if TYPE_CHECKING:
    from lineal.passes.series.index import SeriesIndex

FIRST = np.iinfo(np.int64).max
"""The gap before a unit's first row, which is longer than any other."""
_STRETCH = 32_768
"""Sorted rows are handed on so many at a time."""

ValuesOf = Callable[[Rows], Iterable[Array]]
"""Gives a matrix with a row for each of a batch's, in consecutive pieces."""


class Stretch(NamedTuple):
    """Consecutive rows, in order."""

    values: Array
    gaps: Array
    """For each row, the steps since the row before it in its unit; or `FIRST`."""


class _Piece(NamedTuple):
    keys: Array
    rows: Array
    """Their numbers in the source."""
    values: Array


def walk_series(passes: Passes, values_of: ValuesOf, purpose: str) -> Iterator[Stretch]:
    """The values of all the rows. If those carry no `Places`, each follows the one before it."""
    later = (rows for rows in passes.walk(purpose) if rows.count)
    first = next(later)
    batches = chain([first], later)
    if first.places is None:
        assert passes.plan.timeline is None
        yield from _as_they_come(_pieces(batches, values_of), passes.selection.placed)
        return
    index = first.places.index
    pieces = _pieces(batches, values_of)
    last: _Piece | None = None
    for piece in pieces if index.in_order else _sorted(pieces):
        yield Stretch(piece.values, _gaps(index, piece, last))
        last = piece


def _as_they_come(pieces: Iterable[_Piece], leaves_gaps: bool) -> Iterator[Stretch]:
    """One series. A row that was left out either `leaves_gaps`, or is passed over."""
    last = None
    for _, rows, values in pieces:
        gaps = np.ones(len(rows), dtype=np.int64)
        if leaves_gaps:
            gaps = np.diff(rows, prepend=last or 0)
        if last is None:
            gaps[0] = FIRST
        last = int(rows[-1])
        yield Stretch(values, gaps)


def _pieces(batches: Iterable[Rows], values_of: ValuesOf) -> Iterator[_Piece]:
    for rows in batches:
        numbers = rows.source_rows()
        keys = numbers if rows.places is None else rows.places.keys
        start = 0
        for values in values_of(rows):
            window = slice(start, start + values.shape[0])
            yield _Piece(keys[window], numbers[window], values)
            start = window.stop


def _sorted(pieces: Iterable[_Piece]) -> Iterator[_Piece]:
    import polars as pl

    from lineal.passes.series.sorting import KEY, sorted_by_key

    frames = (
        pl.DataFrame({KEY: keys, "row": rows, "values": np.array(values, order="C")})
        for keys, rows, values in pieces
    )
    for part in sorted_by_key(frames):
        for frame in part.iter_slices(_STRETCH):
            yield _Piece(*(column.to_numpy() for column in frame))


def _gaps(index: "SeriesIndex", piece: _Piece, last: _Piece | None) -> Array:
    """`Stretch.gaps`. Two rows of a unit are refused, unless they lie whole steps apart."""
    keys = np.append(-1 if last is None else last.keys[-1], piece.keys)
    ticks = np.diff(keys)
    if not ticks.all():
        at = int(np.flatnonzero(ticks == 0)[0])
        rows = np.append(0 if last is None else last.rows[-1], piece.rows)
        raise index.tie(keys[at], rows[at : at + 2])
    units = keys // index.width
    is_first = units[1:] != units[:-1]
    if index.ticks_per_step > 1:
        ticks, remainders = np.divmod(ticks, index.ticks_per_step)
        if remainders[~is_first].any():
            raise DataError(
                f"Some times in {index.timeline.time_name!r} do not lie whole steps of "
                f"{index.timeline.step} apart. Give a shorter " + option("step") + "."
            )
    ticks[is_first] = FIRST
    return ticks
