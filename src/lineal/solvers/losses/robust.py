"""What Huber's fit and the MM fit share: their functions of a residual, and their answer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lineal.errors import DataError
from lineal.kernels import Array
from lineal.solvers.losses.options import MM, Huber
from lineal.support.messages import advice, option

NORMAL_MEDIAN = 0.6745
"""The median size of a standard normal value, to the digits that are customary."""
EFFICIENT = 4.685061
"""The bisquare's limit at which it has 95% of the efficiency of least squares on normal errors."""


@dataclass(frozen=True)
class Clipping:
    """Huber's ψ(u), which is u clipped at ±k."""

    k: float

    def weight(self, u: Array) -> Array:
        """ψ(u) / u."""
        return self.k / np.maximum(abs(u), self.k)

    def slope(self, u: Array) -> Array:
        """ψ′(u)."""
        return (abs(u) <= self.k).astype(np.float64)


@dataclass(frozen=True)
class Bisquare:
    """Tukey's ψ(u) = u (1 - (u / c)²)², which is 0 past ±c."""

    c: float

    def room(self, u: Array) -> Array:
        """1 - (u / c)², or 0 past the limit. The loss ρ(u) is 1 less its cube."""
        shares = np.minimum(abs(u), self.c)
        shares *= shares
        shares *= -1 / self.c**2
        shares += 1
        return np.maximum(shares, 0, out=shares)

    def weight(self, u: Array) -> Array:
        """ψ(u) / u."""
        return self.room(u) ** 2

    def slope(self, u: Array) -> Array:
        """ψ′(u)."""
        room = self.room(u)
        return room * (5 * room - 4)


def psi_of(loss: Huber | MM) -> Clipping | Bisquare:
    """The function whose sum the coefficients of this loss bring to 0."""
    return Clipping(loss.k) if isinstance(loss, Huber) else Bisquare(EFFICIENT)


class RobustAnswer(NamedTuple):
    """A robust fit, in solved units."""

    plane: Array
    scale: float
    """Of √w times a residual."""
    curvature: Array
    """Σ ψ′ w q qᵀ."""
    doubt: float
    """The length of the step that may be left."""
    iterations: int
    converged: bool


def zero_scale() -> DataError:
    return DataError(
        "About half of the rows or more can be fitted exactly, so the robust scale is 0, and a "
        "robust fit has no unit in which to measure the other rows. "
        + advice(
            "use " + option("loss", "median") + ", which needs no scale",
            "use fewer terms, if there are nearly as many as rows",
        )
    )
