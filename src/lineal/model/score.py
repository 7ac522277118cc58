"""How well a model predicts some rows."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.pickles import Pickled


@dataclass(frozen=True)
class Score(Pickled):
    """Over the `n` rows that have both a response and a prediction.

    `r2` is measured about those rows' own mean, so it is negative for a model that does worse.
    """

    n: int
    r2: float
    mse: float
    rmse: float
    mae: float


class Errors(NamedTuple):
    """Sums that add up to a `Score`, with the response in units of 2**exponent."""

    n: int = 0
    weight: float = 0.0
    squared: float = 0.0
    absolute: float = 0.0
    mean: float = 0.0
    spread: float = 0.0

    @classmethod
    def of(cls, response: Array, residuals: Array, weights: Array) -> "Errors":
        if not len(weights):
            return cls()
        weight = float(weights.sum())
        mean = float(response[0] + weights @ (response - response[0]) / weight)
        sums = (
            weights @ residuals**2,
            weights @ abs(residuals),
            mean,
            weights @ (response - mean) ** 2,
        )
        return cls(len(weights), weight, *map(float, sums))

    def plus(self, other: "Errors") -> "Errors":
        """Means and spreads combine as in Chan, Golub and LeVeque (1983)."""
        if not (self.n and other.n):
            return self if self.n else other
        weight, step = self.weight + other.weight, other.mean - self.mean
        return Errors(
            self.n + other.n,
            weight,
            self.squared + other.squared,
            self.absolute + other.absolute,
            self.mean + step * (other.weight / weight),
            self.spread + other.spread + step * step * self.weight * (other.weight / weight),
        )

    def score(self, exponent: int) -> Score:
        mse = self.squared / self.weight
        with np.errstate(over="ignore"):
            sizes = np.ldexp(
                [mse, mse**0.5, self.absolute / self.weight], [2 * exponent, exponent, exponent]
            )
        return Score(
            self.n, 1 - self.squared / self.spread if self.spread else math.nan, *sizes.tolist()
        )
