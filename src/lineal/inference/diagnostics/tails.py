"""The rows that lie far from the fit, and the shape of the other residuals, from one pass."""

import math
from typing import NamedTuple

import numpy as np

from lineal.inference import statistics
from lineal.kernels import Array
from lineal.solvers import Solution

OUTLYING = 0.05
"""The Bonferroni p under which a row is an outlier."""
_ALL_ALIKE = 1e-24
"""Residuals with a variance under this, in units of σ², differ only by rounding."""


class CentralMoments(NamedTuple):
    """Some values' count and mean, and the sums of the powers of their distances from it."""

    n: int = 0
    mean: float = 0.0
    squares: float = 0.0
    cubes: float = 0.0
    fourths: float = 0.0

    @classmethod
    def of(cls, values: Array) -> "CentralMoments":
        if not len(values):
            return cls()
        mean = float(values.mean())
        distances = values - mean
        squares = distances * distances
        return cls(
            n=len(values),
            mean=mean,
            squares=float(squares.sum()),
            cubes=float(squares @ distances),
            fourths=float(squares @ squares),
        )

    def plus(self, other: "CentralMoments") -> "CentralMoments":
        if not (n := self.n + other.n):
            return self
        mean = self.mean + (other.mean - self.mean) * (other.n / n)
        return CentralMoments(n, mean, *map(float, self._about(mean) + other._about(mean)))

    def _about(self, centre: float) -> Array:
        """The three sums about another centre, by the binomial theorem."""
        d = self.mean - centre
        return np.array(
            [
                self.squares + self.n * d**2,
                self.cubes + 3 * d * self.squares + self.n * d**3,
                self.fourths + 4 * d * self.cubes + 6 * d**2 * self.squares + self.n * d**4,
            ]
        )


class TailSums(NamedTuple):
    """Some rows' residuals: those that may be outliers one by one, and the rest as moments."""

    suspects: tuple[Array, ...]
    """Tables with a column for each row: its number, its studentised residual, and √w e / σ."""
    others: CentralMoments
    largest: float
    """The largest size of any studentised residual."""

    @classmethod
    def of(cls, numbers: Array, studentized: Array, e: Array, limit: float) -> "TailSums":
        """`limit` is the fit's `suspect_limit`. A row of leverage 1 has no residual to count."""
        sizes = abs(studentized)
        far = np.flatnonzero(sizes > limit)
        suspects = (np.array([numbers[far], studentized[far], e[far]]),) if len(far) else ()
        largest = float(np.fmax.reduce(sizes, initial=0))
        return cls(suspects, CentralMoments.of(e[sizes <= limit]), largest)

    def plus(self, later: "TailSums") -> "TailSums":
        return TailSums(
            suspects=self.suspects + later.suspects,
            others=self.others.plus(later.others),
            largest=max(self.largest, later.largest),
        )


class ResidualShape(NamedTuple):
    """How far the residuals are from normal."""

    skewness: float
    excess_kurtosis: float
    p: float
    """Jarque and Bera's (1987): n (skewness² + excess_kurtosis² / 4) / 6 against χ² on 2."""


class Tails(NamedTuple):
    """The outliers, worst first, and the shape of the residuals without them."""

    rows: Array
    studentized: Array
    p: Array
    """The two-sided p of t on df - 1, times the number of rows that were tested."""
    largest: float
    shape: ResidualShape | None
    """None if the other residuals are all alike."""


def suspect_limit(solution: Solution) -> float:
    """A studentised residual that every outlier exceeds.

    Rows of leverage 1 are not tested, and are counted only in the pass. At least df rows are.
    """
    df = statistics.df_resid(solution)
    return float(statistics.t_multiples(1 - OUTLYING / df, df - 1)) if df > 1 else math.inf


def tails(solution: Solution, sums: TailSums, pinned: int) -> Tails:
    numbers, studentized, e = np.hstack([np.empty((3, 0)), *sums.suspects])
    df = statistics.df_resid(solution) - 1
    p = (solution.n - pinned) * statistics.t_p_values(studentized, df)
    is_outlier = p < OUTLYING
    order = np.argsort(-abs(studentized), kind="stable")
    order = order[is_outlier[order]]
    return Tails(
        rows=numbers[order].astype(np.int64),
        studentized=studentized[order],
        p=p[order],
        largest=sums.largest,
        shape=_shape(sums.others.plus(CentralMoments.of(e[~is_outlier]))),
    )


def _shape(moments: CentralMoments) -> ResidualShape | None:
    n = moments.n
    if moments.squares <= _ALL_ALIKE * n:
        return None
    variance = moments.squares / n
    skewness = moments.cubes / n / variance**1.5
    excess = moments.fourths / n / variance**2 - 3
    statistic = n * (skewness**2 + excess**2 / 4) / 6
    return ResidualShape(skewness, excess, math.exp(-statistic / 2))
