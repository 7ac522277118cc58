"""Stand-ins of bounded size for any number of points. Like summaries, they can be added."""

import math
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array

MOST_POINTS = 10_000
CELLS = 256
TAIL = 1_500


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
    box: tuple[float, float, float, float]
    """The least and greatest x, then y, of all rows."""
    thinned: bool = False

    @classmethod
    def of(cls, x: Array, y: Array, counts: Array, groups: "Array | None" = None) -> "Cloud":
        groups = np.zeros(len(x), dtype=np.int32) if groups is None else groups
        if not (finite := np.isfinite(x) & np.isfinite(y)).all():
            x, y, counts, groups = x[finite], y[finite], counts[finite], groups[finite]
        left, right, bottom, top = (
            float(end) for v in (x, y) for end in (v.min(initial=np.inf), v.max(initial=-np.inf))
        )
        return cls(x, y, groups, counts, counts * y, (left, right, bottom, top))._bounded()

    def plus(self, other: "Cloud") -> "Cloud":
        x, y, groups, counts, sums = map(np.concatenate, zip(self[:5], other[:5], strict=True))
        a, b = self.box, other.box
        box = min(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), max(a[3], b[3])
        return Cloud(x, y, groups, counts, sums, box, self.thinned or other.thinned)._bounded()

    def rulers(self, cells: int = CELLS) -> tuple[Ruler, Ruler]:
        return Ruler.over(*self.box[:2], cells), Ruler.over(*self.box[2:], cells)

    def on_grid(self, cells: int = CELLS) -> "Cloud":
        across, up = self.rulers(cells)
        cell = up.cell(self.y) * across.size + across.cell(self.x)
        counts, sums = np.bincount(cell, self.counts), np.bincount(cell, self.sums)
        chosen = np.zeros(len(counts), dtype=np.intp)
        chosen[cell] = np.arange(len(cell))
        chosen = chosen[used := counts > 0]
        x, y, groups = self.x[chosen], self.y[chosen], self.groups[chosen]
        return Cloud(x, y, groups, counts[used], sums[used], self.box, True)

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
        values, counts = values[finite], counts[finite]
        if len(values) <= 2 * TAIL:
            return cls(values, counts)
        order = np.argpartition(values, (TAIL, len(values) - TAIL))
        tails, middle = np.append(order[:TAIL], order[-TAIL:]), order[TAIL:-TAIL]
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
