"""Finds the ρ of AR(1) errors, from sums over the pairs of neighbouring rows.

A row u that lies g steps after the row p is whitened as (u - φ p) / √(1 - φ²), with φ = ρ ** g. So
the whitened products are a function of ρ and of one set of sums for each length of gap. They are
kept for the change d = u - p, since u - φ p = d + (1 - φ) p then loses no digits as φ nears 1.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from lineal.errors import DataError
from lineal.kernels import Array
from lineal.passes.series.walking import FIRST, Stretch
from lineal.support.messages import advice, option

_MOST_CELLS = 100_000_000
"""The lengths of gap, times the squared columns."""
_NEAREST_TO_ONE = 1e-6
"""The correlation of the closest rows is sought up to so near ±1."""
_NEAREST_TO_ZERO = 1e-9
"""Without a gap of one step, the slope at ρ = 0 is 0, and does not say which way is down."""
_GRID_POINTS = 41
_BISECTIONS = 60


class Point(NamedTuple):
    """The likelihood at one ρ, with the coefficients and σ at their best."""

    rho: float
    deviance: float
    slope: float
    """Of the deviance, by ρ."""
    variance: float
    """σ², of the errors themselves."""
    products: Array
    """Dᵀ V⁻¹ D."""
    residual: Array
    """The combination of D that is y - X β."""


class PairSums:
    """For each length of gap, the number of pairs and the products of their [d, p].

    The rows are the columns D of `solvers.generalized`, each times the root of its weight.
    """

    def __init__(self, stretches: Iterable[Stretch], width: int) -> None:
        self.n = 0
        self._firsts = np.zeros((width, width))
        sums: dict[int, Array] = {}
        counts: dict[int, int] = {}
        last = np.zeros(width)
        for values, gaps in stretches:
            self.n += len(gaps)
            pairs = np.empty((len(gaps), 2 * width), order="F")
            pairs[0, width:] = last
            pairs[1:, width:] = values[:-1]
            np.subtract(values, pairs[:, width:], out=pairs[:, :width])
            last = values[-1]
            firsts = np.flatnonzero(gaps == FIRST)
            self._firsts += values[firsts].T @ values[firsts]
            for gap, count, products in _by_length(gaps, pairs):
                sums[gap] = sums.get(gap, 0) + products
                counts[gap] = counts.get(gap, 0) + count
                _require_room(len(sums), width)
        if not sums:
            raise DataError(
                "No unit has two usable rows, so the correlation of its errors cannot be found. "
                + advice("check " + option("unit"), "leave out " + option("errors"))
            )
        self.gaps = np.array(list(sums))
        self.counts = np.array(list(counts.values()))
        table = np.array(list(sums.values()))
        self._changes = table[:, :width, :width]
        self._mixed = table[:, :width, width:] + table[:, width:, :width]
        self._previous = table[:, width:, width:]

    def at(self, rho: float, reml: bool) -> Point:
        """The deviance is log |V| + ν (1 + log(2π r / ν)), where r is the whitened RSS.

        Under ML, ν is n. Under REML it is n less the rank, and log |Xᵀ V⁻¹ X| is added.
        """
        phi = rho**self.gaps
        phi_slope = self.gaps * rho ** (self.gaps - 1)
        rest = (1 - phi) * (1 + phi)
        products = self._firsts + self._combined(1 / rest, 1 / (1 + phi), (1 - phi) / (1 + phi))
        by_phi = np.array([2 * phi / rest**2, -1 / (1 + phi) ** 2, -2 / (1 + phi) ** 2])
        products_slope = self._combined(*(by_phi * phi_slope))

        factor = np.linalg.cholesky(products)
        inverse = np.linalg.inv(factor)
        rss = float(factor[-1, -1] ** 2)
        df = self.n - reml * (len(products) - 1)
        # Each entry is the slope of the logarithm of one squared pivot.
        pivot_slopes = np.einsum("ij,ij->i", inverse @ products_slope, inverse)
        deviance = self.counts @ np.log(rest) + df * (1 + math.log(math.tau * rss / df))
        slope = self.counts @ (-2 * phi * phi_slope / rest) + df * pivot_slopes[-1]
        if reml:
            deviance += 2 * np.log(factor.diagonal()[:-1]).sum()
            slope += pivot_slopes[:-1].sum()
        residual = inverse[-1] * factor[-1, -1]
        return Point(rho, float(deviance), float(slope), rss / df, products, residual)

    def _combined(self, of_changes: Array, of_mixed: Array, of_previous: Array) -> Array:
        """The three kinds of sums, each with a factor for each gap, added up."""
        parts = (of_changes, self._changes), (of_mixed, self._mixed), (of_previous, self._previous)
        return sum((np.einsum("g,gij->ij", *part) for part in parts), np.zeros(()))


def _by_length(gaps: Array, pairs: Array) -> Iterator[tuple[int, int, Array]]:
    """Each length of gap, with the number and the products of its pairs, which it overwrites."""
    others = np.flatnonzero(gaps != 1)
    longer = others[gaps[others] != FIRST]
    longer = longer[np.argsort(gaps[longer], kind="stable")]
    lengths, starts = np.unique(gaps[longer], return_index=True)
    for length, own in zip(lengths.tolist(), np.split(pairs[longer], starts[1:]), strict=False):
        yield length, len(own), own.T @ own
    if len(others) < len(gaps):
        pairs[others] = 0  # Most gaps are of one step, and this spares a copy of their rows.
        yield 1, len(gaps) - len(others), pairs.T @ pairs


def _require_room(n_gaps: int, width: int) -> None:
    if n_gaps * (2 * width) ** 2 > _MOST_CELLS:
        raise DataError(
            f"AR(1) errors keep the products of {width:,} columns for each length of gap, and "
            f"{n_gaps:,} lengths are too many. Round the times, or use fewer terms."
        )


def best_point(sums: PairSums, reml: bool) -> tuple[Point, bool]:
    """Where the deviance is least, and whether that is at the end of the search, near ±1.

    A grid finds the lowest valley, and bisection on the slope finds its bottom. The grid is even in
    atanh of the correlation across a typical gap.
    """
    shortest = int(sums.gaps.min())
    typical = int(sums.gaps[sums.counts.argmax()])
    limit = (1 - _NEAREST_TO_ONE) ** (1 / shortest)
    across_gap = np.tanh(np.linspace(_NEAREST_TO_ZERO, math.atanh(limit**typical), _GRID_POINTS))
    grid = across_gap ** (1 / typical)
    if (sums.gaps % 2).any():  # Otherwise the sign of ρ changes nothing.
        grid = np.append(-grid[:0:-1], grid)
    points = [sums.at(float(rho), reml) for rho in grid]
    at = min(range(len(points)), key=lambda i: points[i].deviance)
    best = points[at]
    beside = at + 1 if best.slope < 0 else at - 1
    if beside == len(points) or (beside < 0 and best.rho < 0):
        return best, True
    low, high = sorted((best.rho, points[beside].rho if beside >= 0 else 0.0))
    for _ in range(_BISECTIONS):
        best = sums.at((low + high) / 2, reml)
        low, high = (best.rho, high) if best.slope < 0 else (low, best.rho)
    return best, False
