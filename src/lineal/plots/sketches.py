"""Stand-ins of bounded size for any number of points. Like summaries, they can be added."""

import math
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array

MOST_POINTS = 10_000
"""Past so many, points overlap into a blot, and shading says more."""
CELLS = 256
"""Along each side of the grid: about two pixels each."""
TAIL = 1_500
"""How many of the least and of the greatest values are kept exactly."""


class Box(NamedTuple):
    """The least and greatest x, and then y, of some points."""

    left: float
    right: float
    bottom: float
    top: float

    @classmethod
    def around(cls, x: Array, y: Array) -> "Box":
        return cls(
            left=float(x.min(initial=np.inf)),
            right=float(x.max(initial=-np.inf)),
            bottom=float(y.min(initial=np.inf)),
            top=float(y.max(initial=-np.inf)),
        )

    def plus(self, other: "Box") -> "Box":
        return Box(
            left=min(self.left, other.left),
            right=max(self.right, other.right),
            bottom=min(self.bottom, other.bottom),
            top=max(self.top, other.top),
        )


class Ruler(NamedTuple):
    """Cells a power of two wide, counted from zero, so that finer ones nest in coarser ones."""

    width: float
    first: float
    size: int

    @classmethod
    def over(cls, low: float, high: float, cells: int) -> "Ruler":
        half = high / 2 - low / 2  # the whole span may overflow
        width = math.ldexp(1, max(math.frexp(half / cells)[1] + 1, -1022)) if half else 1.0
        first = float(math.floor(low / width))
        return cls(width, first, int(math.floor(high / width) - first) + 1)

    def cell(self, values: Array) -> Array:
        return (np.floor(values / self.width) - self.first).astype(np.intp)

    @property
    def edges(self) -> tuple[float, float]:
        return self.first * self.width, (self.first + self.size) * self.width


class Cloud(NamedTuple):
    """Every point while there are few; after that, one real point for each occupied cell of a grid.

    The grid only coarsens as the range grows, so a cell's count is exact however rows are batched.
    """

    x: Array
    y: Array
    groups: Array
    counts: Array
    """The rows that each point stands for."""
    sums: Array
    """Σ y over those rows."""
    box: Box
    """Around all the rows."""
    thinned: bool = False
    """Whether the points now stand for cells."""

    @classmethod
    def of(cls, x: Array, y: Array, counts: Array, groups: "Array | None" = None) -> "Cloud":
        groups = np.zeros(len(x), dtype=np.int32) if groups is None else groups
        if not (finite := np.isfinite(x) & np.isfinite(y)).all():
            x = x[finite]
            y = y[finite]
            counts = counts[finite]
            groups = groups[finite]
        return cls(x, y, groups, counts, sums=counts * y, box=Box.around(x, y))._bounded()

    def plus(self, other: "Cloud") -> "Cloud":
        x, y, groups, counts, sums = map(np.concatenate, zip(self[:5], other[:5], strict=True))
        box = self.box.plus(other.box)
        return Cloud(x, y, groups, counts, sums, box, self.thinned or other.thinned)._bounded()

    def rulers(self, cells: int = CELLS) -> tuple[Ruler, Ruler]:
        """The grid's, across and up."""
        box = self.box
        return Ruler.over(box.left, box.right, cells), Ruler.over(box.bottom, box.top, cells)

    def on_grid(self, cells: int = CELLS) -> "Cloud":
        """One point for each occupied cell, with the count and sum of all that are in it."""
        across, up = self.rulers(cells)
        cell = up.cell(self.y) * across.size + across.cell(self.x)
        counts = np.bincount(cell, self.counts)
        sums = np.bincount(cell, self.sums)
        chosen = np.zeros(len(counts), dtype=np.intp)
        chosen[cell] = np.arange(len(cell))
        used = counts > 0
        chosen = chosen[used]
        x = self.x[chosen]
        y = self.y[chosen]
        groups = self.groups[chosen]
        return Cloud(x, y, groups, counts[used], sums[used], self.box, thinned=True)

    def _bounded(self) -> "Cloud":
        return self.on_grid() if self.thinned or len(self.x) > MOST_POINTS else self


class Quantiles(NamedTuple):
    """The `TAIL` least and greatest values exactly, and those between in narrow bins.

    A bin is 1/512 wide in asinh(1000 value): 0.2% of the value, for values on a scale of 1.
    """

    values: Array
    counts: Array

    @classmethod
    def of(cls, values: Array, counts: Array) -> "Quantiles":
        finite = np.isfinite(values)
        values = values[finite]
        counts = counts[finite]
        if len(values) <= 2 * TAIL:
            return cls(values, counts)
        order = np.argpartition(values, (TAIL, len(values) - TAIL))
        tails = np.append(order[:TAIL], order[-TAIL:])
        middle = order[TAIL:-TAIL]
        bins = np.rint(512 * np.arcsinh(1000 * values[middle])).astype(np.intp)
        bins -= bins.min()
        totals = np.bincount(bins, counts[middle])
        used = totals > 0
        means = np.bincount(bins, counts[middle] * values[middle])[used] / totals[used]
        return cls(np.append(values[tails], means), np.append(counts[tails], totals[used]))

    def plus(self, other: "Quantiles") -> "Quantiles":
        return Quantiles.of(*map(np.concatenate, zip(self, other, strict=True)))

    def at(self, ranks: Array) -> Array:
        """The order statistics of those ranks, counted from 1."""
        order = np.argsort(self.values)
        return self.values[order][np.searchsorted(np.cumsum(self.counts[order]), ranks)]
