"""Finds the rows of each group in a batch."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array


class Runs(NamedTuple):
    """Where each group's rows lie, once a batch is arranged so that they lie together.

    Every run has at least one row, and its rows keep their order.
    """

    groups: Array
    """The group of each run."""
    starts: Array
    """The first row of each run."""
    ends: Array
    """One past its last row."""
    places: "Array | None"
    """Where each row goes; None where each group's rows already lie together."""

    @property
    def sizes(self) -> Array:
        return self.ends - self.starts

    def take(self, which: Array) -> "Runs":
        """Some of the runs, in the same arrangement of the rows."""
        return Runs(self.groups[which], self.starts[which], self.ends[which], self.places)

    def arranged(self, values: Array) -> Array:
        """A value for each row of the batch, put in the runs' order."""
        return arranged(values, self.places)

    def each(self) -> Iterator[tuple[int, Array]]:
        """Each group, and the positions of its rows."""
        if not len(self.groups):
            return
        order = self.arranged(np.arange(self.ends[-1] if self.places is None else len(self.places)))
        for group, start, end in zip(self.groups.tolist(), self.starts, self.ends, strict=True):
            yield group, order[start:end]


def arranged(values: Array, places: "Array | None") -> Array:
    """The values, each moved to its place."""
    if places is None:
        return values
    moved = np.empty(values.shape, values.dtype)
    moved[places] = values  # scattered writes wait less for memory than scattered reads
    return moved


def find_runs(codes: Array, groups: Array) -> Runs:
    """A stable sort of the rows by their int32 codes, which are positions in `groups`."""
    places = None
    if (codes[1:] >= codes[:-1]).all():
        bounds = codes.searchsorted(np.arange(len(groups) + 1, dtype=codes.dtype))
    elif backend.native is None:
        places = np.argsort(codes, kind="stable").argsort()
        bounds = np.append(0, np.bincount(codes, minlength=len(groups)).cumsum())
    else:
        places = np.empty(len(codes), np.int64)
        bounds = np.zeros(len(groups) + 1, np.int64)
        backend.native.counting_sort(codes, bounds, places)
    starts, ends = bounds[:-1], bounds[1:]
    return Runs(groups, starts, ends, places).take(ends > starts)


def with_room(array: Array, count: int) -> Array:
    """The array with at least `count` rows. New rows are zeros, and take no memory until used."""
    if len(array) >= count:
        return array
    grown = np.zeros((max(count, 2 * len(array)), *array.shape[1:]), dtype=array.dtype)
    grown[: len(array)] = array
    return grown
