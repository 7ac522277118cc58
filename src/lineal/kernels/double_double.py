"""Double-double arithmetic: about 32 digits from pairs of float64 (Dekker 1971)."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array, DoubleDouble

_SPLITTER = 2.0**27 + 1
"""Multiplying by this, and subtracting, leaves the top 26 bits of a float64 (Veltkamp)."""


def promote(values: Array) -> DoubleDouble:
    """Float64 values as double-double, with low parts of 0."""
    pairs = np.zeros((2, *np.shape(values)))
    pairs[0] = values
    return pairs


def from_fractions(values: Iterable[Fraction]) -> DoubleDouble:
    """Exact fractions, each rounded to double-double."""
    pairs = []
    for value in values:
        high = float(value)
        pairs.append((high, float(value - Fraction(high))))
    return np.array(pairs).reshape(-1, 2).T.copy()


def to_fractions(values: DoubleDouble) -> list[Fraction]:
    """The exact value of each entry of a vector."""
    return [Fraction(high) + Fraction(low) for high, low in values.T.tolist()]


def two_sum(a: Array, b: Array) -> DoubleDouble:
    """a + b, exactly (Knuth)."""
    total = a + b
    part = total - a
    return np.array([total, (a - (total - part)) + (b - part)])


def two_product(a: Array, b: Array) -> DoubleDouble:
    """a b, exactly: the products of halves of 26 bits need no rounding (Dekker)."""
    product = a * b
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    error = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
    return np.array([product, error])


def _halves(a: Array) -> tuple[Array, Array]:
    big = a * _SPLITTER
    high = big - (big - a)
    return high, a - high


def add(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    if backend.native and a.shape == b.shape:
        out = np.array(a, order="C")
        backend.native.add_into(out, np.ascontiguousarray(b))
        return out
    high, low = two_sum(a[0], b[0])
    return two_sum(high, low + (a[1] + b[1]))


def multiply(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    high, low = two_product(a[0], b[0])
    return two_sum(high, low + (a[0] * b[1] + a[1] * b[0]))


def divide(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    """a / b: the quotient in float64, corrected once by its remainder."""
    guess = a[0] / b[0]
    remainder = add(a, -multiply(b, promote(guess)))
    return two_sum(guess, remainder[0] / b[0])


def total(terms: DoubleDouble) -> DoubleDouble:
    """The sum along the first axis of the values, by halves."""
    if terms.shape[1] == 0:
        return np.zeros((2, *terms.shape[2:]))
    while (count := terms.shape[1]) > 1:
        half = count // 2
        paired = add(terms[:, :half], terms[:, half : 2 * half])
        terms = np.concatenate([paired, terms[:, 2 * half :]], axis=1)
    return terms[:, 0]


class Sparse(NamedTuple):
    """A double-double matrix in compressed rows (CSR)."""

    starts: Array
    """Row j has its entries at ``starts[j]:starts[j + 1]``."""
    indices: Array
    """The column of each entry."""
    values: DoubleDouble
    """The value of each entry."""

    @classmethod
    def of(cls, matrix: DoubleDouble) -> "Sparse":
        """The nonzero entries of a dense matrix."""
        rows, indices = np.nonzero(matrix[0])
        starts = np.searchsorted(rows, np.arange(matrix.shape[1] + 1))
        return cls(starts, indices.copy(), np.ascontiguousarray(matrix[:, rows, indices]))

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    def row_of_entries(self) -> Array:
        """The row of each entry."""
        return np.arange(self.n_rows).repeat(self.starts[1:] - self.starts[:-1])

    def take(self, rows: Array) -> "Sparse":
        """The matrix of these rows, in this order."""
        lengths = self.starts[rows + 1] - self.starts[rows]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        entries = np.arange(starts[-1]) + (self.starts[rows] - starts[:-1]).repeat(lengths)
        return Sparse(starts, self.indices[entries], self.values.take(entries, axis=1))

    def dense(self, width: int) -> DoubleDouble:
        matrix = np.zeros((2, self.n_rows, width))
        matrix[:, self.row_of_entries(), self.indices] = self.values
        return matrix

    def transposed(self, width: int) -> "Sparse":
        order = np.argsort(self.indices, kind="stable")
        starts = np.searchsorted(self.indices[order], np.arange(width + 1))
        return Sparse(starts, self.row_of_entries()[order], self.values.take(order, axis=1))

    def times(self, matrix: DoubleDouble) -> DoubleDouble:
        """This matrix times an array, along the first axis of the array's values."""
        flat = np.ascontiguousarray(matrix).reshape(2, matrix.shape[1], math.prod(matrix.shape[2:]))
        out = np.zeros((2, self.n_rows, flat.shape[2]))
        kernel = backend.native.sparse_product if backend.native else _sparse_product
        kernel(self.starts, self.indices, self.values, flat, out)
        return out.reshape(2, self.n_rows, *matrix.shape[2:])

    def row_dots(self, matrix: DoubleDouble) -> DoubleDouble:
        """Each row times the same row of a dense matrix."""
        facing = matrix[:, self.row_of_entries(), self.indices]
        return self._replace(indices=np.arange(len(self.indices))).times(facing)


def _sparse_product(
    starts: Array, indices: Array, values: DoubleDouble, matrix: DoubleDouble, out: DoubleDouble
) -> None:
    """The twin of `Sparse.times`. It adds every row's first entry, then every second, and so on."""
    lengths = np.diff(starts)
    for position in range(lengths.max(initial=0)):
        rows = np.flatnonzero(lengths > position)
        entries = starts[rows] + position
        terms = multiply(values[:, entries, None], matrix[:, indices[entries]])
        out[:, rows] = add(out[:, rows], terms)
