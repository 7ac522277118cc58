"""Finds the rows of each group in a batch."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array


class Runs(NamedTuple):
    """The rows of ``groups[i]`` are ``order[starts[i]:ends[i]]``: at least one, in their order."""

    groups: Array
    starts: Array
    ends: Array
    order: "Array | None"
    """None where each group's rows already lie together."""

    @property
    def sizes(self) -> Array:
        return self.ends - self.starts

    def take(self, which: Array) -> "Runs":
        return Runs(self.groups[which], self.starts[which], self.ends[which], self.order)

    def rows(self, places: Array) -> Array:
        return places if self.order is None else self.order[places]

    def arranged(self, values: Array) -> Array:
        return values if self.order is None else values.take(self.order, axis=0)

    def each(self) -> Iterator[tuple[int, Array]]:
        """Each group, and the positions of its rows."""
        for group, start, end in zip(self.groups.tolist(), self.starts, self.ends, strict=True):
            yield group, self.rows(np.arange(start, end))


def find_runs(codes: Array, groups: Array) -> Runs:
    """A stable sort of the rows by their int32 codes, which are positions in `groups`."""
    order = None
    if (codes[1:] >= codes[:-1]).all():
        bounds = codes.searchsorted(np.arange(len(groups) + 1, dtype=codes.dtype))
    elif backend.native is None:
        order = np.argsort(codes, kind="stable")
        bounds = np.append(0, np.bincount(codes, minlength=len(groups)).cumsum())
    else:
        order, bounds = np.empty(len(codes), np.int64), np.zeros(len(groups) + 1, np.int64)
        backend.native.counting_sort(codes, bounds, order)
    return Runs(groups, bounds[:-1], bounds[1:], order).take(bounds[1:] > bounds[:-1])


def with_room(array: Array, count: int) -> Array:
    """The array with at least `count` rows. New rows are zeros, and take no memory until used."""
    if len(array) >= count:
        return array
    grown = np.zeros((max(count, 2 * len(array)), *array.shape[1:]), dtype=array.dtype)
    grown[: len(array)] = array
    return grown
