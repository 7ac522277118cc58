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
"""For rows that are out of order: no window is known to be whole until the last is read."""


def survey_of(frames: Iterable[pl.DataFrame], ties_share: bool) -> Survey:
    """Rows are in order if time never falls within a group; the groups may be interleaved.

    With `ties_share`, rows of one time have one window, so each must wait for the last of them.
    """
    surveyor = _Surveyor(ties_share)
    for frame in frames:  # to the end, even if they are out of order, for the sake of the levels
        surveyor.add(frame)
    return Survey(surveyor.lookahead, surveyor.reach[1:] - 1) if surveyor.in_order else ALL_AT_ONCE


class _Surveyor:
    """What the frames so far have shown. Each array has an entry for each group of `_runs`."""

    def __init__(self, ties_share: bool) -> None:
        self._ties_share = ties_share
        self._seen = 0
        self.lookahead = 0
        self.in_order = True
        self.reach = np.zeros(0, dtype=np.int64)
        """How many rows had been read, up to the group's last."""
        self._latest: Array = np.zeros(0, dtype=np.int64)
        """That row's time."""
        self._tied_from = np.zeros(0, dtype=np.int64)
        """The group's first row at that time."""

    def add(self, frame: pl.DataFrame) -> None:
        runs = _runs(frame)
        rows = runs.arranged(np.arange(self._seen, self._seen + frame.height))
        self._seen += frame.height
        count = runs.groups[-1] + 1
        self.reach = with_room(self.reach, count)
        self._latest = with_room(self._latest, count)
        self._tied_from = with_room(self._tied_from, count)
        if "time" in frame and self.in_order:
            self._add_times(runs, rows, runs.arranged(frame["time"].to_numpy()))
        self.reach[runs.groups] = rows[runs.ends - 1] + 1

    def _add_times(self, runs: Runs, rows: Array, time: Array) -> None:
        """`rows` has each row's number in the input. It and `time` are arranged by group."""
        groups = runs.groups
        firsts = runs.starts
        lasts = runs.ends - 1
        is_new = self.reach[groups] == 0
        self._latest = self._latest.astype(np.result_type(self._latest, time), copy=False)
        # The time of the row before each in its group, which may be in an earlier frame.
        previous = np.roll(time, 1).astype(self._latest.dtype, copy=False)
        previous[firsts] = np.where(is_new, time[firsts], self._latest[groups])
        self._latest[groups] = time[lasts]
        placed = slice(0 if groups[0] else runs.ends[0], None)  # all but group 0
        self.in_order = not (time < previous)[placed].any()
        if not self._ties_share:
            return
        # For each row, the first row of its group that has the same time.
        starts_tie = time != previous
        began = rows.copy()
        began[firsts] = np.where(is_new | starts_tie[firsts], rows[firsts], self._tied_from[groups])
        starts_tie[firsts] = True
        began = began[starts_tie][starts_tie.cumsum() - 1]
        self._tied_from[groups] = began[lasts]
        self.lookahead = max(self.lookahead, int((rows - began)[placed].max(initial=0)))


def sorting(frame: pl.DataFrame) -> tuple[Array | None, Array]:
    """Each row's place in a stable sort by group and time, or None if all stay where they are.

    With it, the edges of the groups: each lies from one edge up to the next.
    """
    runs = _runs(frame)
    places = runs.places
    edges = np.append(runs.starts, frame.height)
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
