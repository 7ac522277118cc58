"""P-values and limits that hold for a whole family of comparisons at once.

`Tukey` and `Dunnett` each describe the largest |t| in a family whose true differences are all 0.
Its tail gives each comparison's p-value, and its quantile the multiple of a standard error.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lineal.inference.statistics import t_multiples, t_p_values
from lineal.kernels import Array

_SMALLEST_INTEGRATED = 1e-8
"""SciPy's studentized range errs by about 1e-11, so below this Bonferroni's bound is closer."""
_MOST_INTEGRALS = 150
"""Each takes some 15 ms. More p-values than this are interpolated, to about six digits."""
_DIRECTIONS_AT_ONCE = 2**12
_ROUNDS = 32
"""With so many times that many directions, a p near 0.05 is good to 1e-4, and any to 1e-3."""
_BINS = 1_024
"""Lengths from 0 to 1 are averaged in so many bins, which costs about 1e-6 in p."""


def holm(p: Array) -> Array:
    """Holm's (1979) adjustment: the k-th smallest of m times m - k + 1, and never less than before.

    >>> holm(np.array([0.04, 0.01, np.nan, 0.03])).round(2)
    array([0.06, 0.03,  nan, 0.06])
    """
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = p.copy()
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


@dataclass(frozen=True)
class Tukey:
    """All pairs of `n_means` means: √2 |t| is held to the studentized range (Kramer 1956).

    That is exact for means that are equally precise and equally correlated, and errs toward wide
    limits for groups of unequal size.
    """

    n_means: int
    df: float

    def multiple(self, level: float) -> float:
        return _range_quantile(level, self.n_means, self.df) / math.sqrt(2)

    def p_values(self, t: Array) -> Array:
        alone = t_p_values(t, self.df)
        bonferroni = np.minimum(alone * math.comb(self.n_means, 2), 1)
        p = np.minimum(bonferroni, _SMALLEST_INTEGRATED)
        moderate = bonferroni > _SMALLEST_INTEGRATED
        if moderate.any():
            p[moderate] = self._tail(math.sqrt(2) * abs(t[moderate]))
        return np.clip(p, alone, bonferroni)

    def _tail(self, ranges: Array) -> Array:
        """The chance that the studentized range exceeds each of these."""
        from scipy.interpolate import CubicSpline
        from scipy.stats import studentized_range

        def integrated(points: Array) -> Array:
            return np.maximum(studentized_range.sf(points, self.n_means, self.df), 0)

        if len(ranges) <= _MOST_INTEGRALS:
            return integrated(ranges)
        # The steps lengthen with the range, as the tail is long on few degrees of freedom.
        knots = np.expm1(np.linspace(0, math.log(2 + ranges.max()), _MOST_INTEGRALS))
        tails = np.maximum(integrated(knots), _SMALLEST_INTEGRATED / 100)
        return np.exp(CubicSpline(knots, np.log(tails))(ranges))


@lru_cache(maxsize=32)
def _range_quantile(level: float, n_means: int, df: float) -> float:
    """It takes a fifth of a second, and every group of one answer asks for the same."""
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(level, n_means, df))


class Dunnett:
    """m comparisons whose t's have this `correlation` R: a multivariate t (Dunnett 1955).

    The t's are r √R u, for a direction u that is uniform on the sphere and a radius with r² / m
    following F(m, df). Along each of a fixed set of directions the tail is therefore exact (Genz
    and Bretz 2009, chapter 4), and R may be singular. The tails of the largest t are divided by
    those of a single t, whose true value is known. That keeps p between the unadjusted value and
    Bonferroni's, however small it is.
    """

    def __init__(self, correlation: Array, df: float) -> None:
        from scipy.special import ndtri
        from scipy.stats import qmc

        self._count = len(correlation)
        self._df = df
        sizes, axes = np.linalg.eigh(correlation)
        root = (axes * np.sqrt(sizes.clip(min=0))) @ axes.T
        self._largest = _Lengths()
        self._single = _Lengths()
        points = qmc.Sobol(self._count, seed=0)
        for _ in range(_ROUNDS):
            directions = ndtri(points.random(_DIRECTIONS_AT_ONCE).clip(min=np.finfo(float).eps))
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
            lengths = abs(directions @ root)
            self._largest.add(lengths.max(axis=1))
            self._single.add(lengths.ravel())

    def multiple(self, level: float) -> float:
        from scipy.optimize import brentq

        alone = float(t_multiples(level, self._df))
        bonferroni = float(t_multiples(1 - (1 - level) / self._count, self._df))
        # The answer may be either of those, so the search starts outside them.
        return float(brentq(lambda t: self._p_value(t) - (1 - level), alone / 2, 2 * bonferroni))

    def p_values(self, t: Array) -> Array:
        return np.array([self._p_value(each) for each in t])

    def _p_value(self, t: float) -> float:
        of_largest = self._largest.tail(t, self._count, self._df)
        of_single = self._single.tail(t, self._count, self._df)
        factor = np.clip(of_largest / of_single, 1, self._count) if of_single else self._count
        return min(float(t_p_values(np.array(t), self._df) * factor), 1)


class _Lengths:
    """A histogram of |t| / r over the directions, which lies between 0 and 1."""

    def __init__(self) -> None:
        self._counts = np.zeros(_BINS)
        self._sums = np.zeros(_BINS)

    def add(self, lengths: Array) -> None:
        bins = np.minimum(lengths * _BINS, _BINS - 1).astype(np.intp)
        self._counts += np.bincount(bins, minlength=_BINS)
        self._sums += np.bincount(bins, lengths, _BINS)

    def tail(self, t: float, dimensions: int, df: float) -> float:
        """The chance that the radius times one of the lengths exceeds |t|."""
        from scipy.special import fdtrc

        filled = self._sums > 0
        means = self._sums[filled] / self._counts[filled]
        with np.errstate(over="ignore"):
            tails = fdtrc(dimensions, df, (t / means) ** 2 / dimensions)
        return float(np.average(tails, weights=self._counts[filled]))
