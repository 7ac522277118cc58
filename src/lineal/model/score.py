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
    coverage: float | None = None
    """With an interval, the share of the rows that lie within it."""
    below: float | None = None
    above: float | None = None

    def figures(self) -> dict[str, float]:
        """The fields that it has a value for."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def __repr__(self) -> str:
        return f"Score({', '.join(f'{name}={value!r}' for name, value in self.figures().items())})"


class Errors(NamedTuple):
    """Sums that add up to a `Score`, with the response in units of 2**exponent."""

    n: int = 0
    weight: float = 0.0
    squared: float = 0.0
    absolute: float = 0.0
    mean: float = 0.0
    """Of the response."""
    spread: float = 0.0
    """The response's weighted sum of squares about that."""

    @classmethod
    def of(cls, response: Array, residuals: Array, weights: Array) -> "Errors":
        if not len(weights):
            return cls()
        weight = float(weights.sum())
        mean = float(response[0] + weights @ (response - response[0]) / weight)
        return cls(
            n=len(weights),
            weight=weight,
            squared=float(weights @ residuals**2),
            absolute=float(weights @ abs(residuals)),
            mean=mean,
            spread=float(weights @ (response - mean) ** 2),
        )

    def plus(self, other: "Errors") -> "Errors":
        """Means and spreads combine as in Chan, Golub and LeVeque (1983)."""
        if not (self.n and other.n):
            return self if self.n else other
        weight = self.weight + other.weight
        step = other.mean - self.mean
        return Errors(
            n=self.n + other.n,
            weight=weight,
            squared=self.squared + other.squared,
            absolute=self.absolute + other.absolute,
            mean=self.mean + step * (other.weight / weight),
            spread=self.spread + other.spread + step * step * self.weight * (other.weight / weight),
        )

    def score(self, exponent: int) -> Score:
        mse = self.squared / self.weight
        with np.errstate(over="ignore"):
            return Score(
                n=self.n,
                r2=1 - self.squared / self.spread if self.spread else math.nan,
                mse=float(np.ldexp(mse, 2 * exponent)),
                rmse=float(np.ldexp(mse**0.5, exponent)),
                mae=float(np.ldexp(self.absolute / self.weight, exponent)),
            )
