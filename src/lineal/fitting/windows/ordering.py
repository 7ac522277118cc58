"""Puts rows in the windows' order, and finds how far the input already is in it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from lineal.kernels import Array
from lineal.kernels.runs import Runs, find_runs, with_room


class Survey(NamedTuple):
    """What a first look tells of the rows to come."""

    lookahead: int
    """How many more input rows must be read before a row's window is surely whole."""
    last_rows: Array | None
    """Where in the input each group ends, counting from 0."""


ALL_AT_ONCE = Survey(2**62, None)


def survey_of(frames: Iterable[pl.DataFrame], ties_share: bool) -> Survey:
    """Rows are in order if time never falls within a group; the groups may be interleaved."""
    lookahead, seen, in_order = 0, 0, True
    # For each group: the rows read up to its last, that row's time, and the first row at that time.
    reach, latest, tied_from = np.zeros((3, 0), dtype=np.int64)
    for frame in frames:  # to the end, even if they are out of order, for the sake of the levels
        runs = _runs(frame)
        groups, firsts, lasts = runs.groups, runs.starts, runs.ends - 1
        rows = runs.arranged(np.arange(seen, seen := seen + frame.height))
        reach, latest, tied_from = (
            with_room(a, groups[-1] + 1) for a in (reach, latest, tied_from)
        )
        if "time" in frame and in_order:
            time = runs.arranged(frame["time"].to_numpy())
            latest = latest.astype(np.result_type(latest, time), copy=False)
            previous, is_new = np.roll(time, 1).astype(latest.dtype, copy=False), reach[groups] == 0
            previous[firsts] = np.where(is_new, time[firsts], latest[groups])
            placed = slice(0 if groups[0] else runs.ends[0], None)
            in_order, latest[groups] = not (time < previous)[placed].any(), time[lasts]
            if ties_share:
                differs, began = time != previous, rows.copy()
                began[firsts] = np.where(is_new | differs[firsts], rows[firsts], tied_from[groups])
                differs[firsts] = True
                began = began[differs][differs.cumsum() - 1]
                tied_from[groups] = began[lasts]
                lookahead = max(lookahead, int((rows - began)[placed].max(initial=0)))
        reach[groups] = rows[lasts] + 1
    return Survey(lookahead, reach[1:] - 1) if in_order else ALL_AT_ONCE


def sorting(frame: pl.DataFrame) -> tuple[Array | None, Array]:
    """Each row's place in a stable sort by group and time, or None if all stay where they are.

    With it, the edges of the groups: each lies from one edge up to the next.
    """
    runs = _runs(frame)
    places, edges = runs.places, np.append(runs.starts, frame.height)
    if "time" in frame:
        time = runs.arranged(frame["time"].to_numpy())
        falls = time[1:] < time[:-1]
        falls[edges[1:-1] - 1] = False
        if falls.any():
            order = frame.select(pl.arg_sort_by("group", "time", maintain_order=True)).to_series()
            places = np.empty(frame.height, dtype=np.int64)
            places[order.to_numpy()] = np.arange(frame.height)
    return places, edges


def _runs(frame: pl.DataFrame) -> Runs:
    """Groups count from 1 here, after the rows that have no place."""
    codes = frame["group"].to_numpy() + 1
    return find_runs(codes, np.arange(codes.max() + 1))
