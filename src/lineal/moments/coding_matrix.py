"""Builds the matrix of a `Coding`, a row at a time, from exact polynomials."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from lineal.design import Basis
from lineal.errors import DataError
from lineal.kernels import dd
from lineal.moments.polynomials import Polynomial

_LARGEST_ENTRY = 1e140
"""Past this, the square of an entry would overflow."""


class RoundedRow(NamedTuple):
    """A polynomial in double-double, before it is placed in a cell of its block."""

    positions: list[int]
    """Of its monomials, among those of its block."""
    entries: list[list[float]]
    """The high and the low part of each coefficient."""
    exponent: int
    """The power of two by which the coefficients were divided."""


class MatrixBuilder:
    """Collects the rows of a coding's matrix."""

    def __init__(self, basis: Basis) -> None:
        self.basis = basis
        self.starts = [0]
        self.indices: list[int] = []
        self.values: list[list[float]] = []
        self.exponents: list[int] = []

    def rounded(
        self,
        polynomial: Polynomial,
        name: str,
        block: int | None = None,
        unit: Fraction | None = None,
    ) -> RoundedRow:
        """The polynomial in double-double, scaled to bring its lead (or `unit`) near 1."""
        plan = self.basis.plan
        entries = sorted((plan.position[monomial], value) for monomial, value in polynomial.items())
        unit = unit or entries[-1][1]
        exponent = unit.numerator.bit_length() - unit.denominator.bit_length()
        scaled = [value / Fraction(2) ** exponent for _, value in entries]
        if max(map(abs, scaled)) > _LARGEST_ENTRY:
            raise DataError(
                f"The term {name!r} is a high power of values that are far from zero and close "
                "together. Subtract a typical value first, or use poly()."
            )
        positions = [position for position, _ in entries]
        if block is not None:
            positions = np.searchsorted(plan.blocks[block].monomials, positions).tolist()
        return RoundedRow(positions, dd.from_fractions(scaled).T.tolist(), exponent)

    def add(self, row: RoundedRow, block: int | None = None, levels: Sequence[int] = ()) -> None:
        """Append a row, in the cell of its `block` that has these `levels`."""
        start = 0
        if block is not None:
            cell = 0
            for level, count in zip(levels, self.basis.shapes[block], strict=True):
                cell = cell * count + level
            start = self.basis.starts[block] + cell * len(self.basis.plan.blocks[block].monomials)
        self.indices += [start + position for position in row.positions]
        self.values += row.entries
        self.starts.append(len(self.indices))
        self.exponents.append(row.exponent)

    def matrix(self) -> dd.Sparse:
        values = np.array(self.values).reshape(-1, 2).T.copy()
        return dd.Sparse(np.array(self.starts), np.array(self.indices, dtype=np.int64), values)
