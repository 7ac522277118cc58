"""Comes near a quantile's minimum by the Frisch-Newton method (Portnoy and Koenker 1997).

Each residual is split as above - below, both positive. Its row has a `share` between 0 and 1, which
at the minimum is 1 above the plane and 0 below it, and Xᵀ share = (1 - q) Xᵀ 1. The method follows
the path on which share × below = (1 - share) × above = μ down to μ = 0, by Mehrotra's steps.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from lineal.kernels import Array

_CLOSE = 1e-8
"""The last μ, as a share of a typical residual. The simplex method goes the rest of the way."""
_FARTHEST = 1e6
"""Only the side of a row that is so many typical residuals off matters, so it is drawn in."""
_CLEARANCE = 0.1
"""How far both parts of a residual start from 0, as a share of the mean size."""
_SHORT_OF_BOUNDARY = 0.9995
_MOST_STEPS = 80


class _Point(NamedTuple):
    """An entry for each row in each field. A change of the point has the same form."""

    share: Array
    rest: Array
    """1 - `share`, kept apart for its digits."""
    below: Array
    above: Array

    @property
    def gap(self) -> float:
        return float(self.share @ self.below + self.rest @ self.above)

    def moved(self, change: "_Point", of_shares: float, of_residuals: float) -> "_Point":
        lengths = (of_shares, of_shares, of_residuals, of_residuals)
        return _Point(*(a + t * b for a, t, b in zip(self, lengths, change, strict=True)))

    def longest_moves(self, change: "_Point") -> tuple[float, float]:
        """The shares of the change, at most all, that keep the shares and residuals positive."""
        falls = [
            -float((b / a).min()) / _SHORT_OF_BOUNDARY for a, b in zip(self, change, strict=True)
        ]
        return 1 / max(1, *falls[:2]), 1 / max(1, *falls[2:])


def interior_point(x: Array, e: Array, masses: Array, q: float, size: float) -> tuple[Array, int]:
    """A step θ that nearly minimises Σ mass ρ(e - x θ), and the number of iterations.

    `size` is that of a typical residual.
    """
    masses = masses / np.median(masses)
    across = np.multiply(x.T, masses, order="C")
    wanted = (1 - q) * across.sum(axis=1)
    point = _first_point((e / size).clip(-_FARTHEST, _FARTHEST) * masses, q)
    step = np.zeros(len(across))
    iterations = 0
    while iterations < _MOST_STEPS:
        gap = point.gap
        if gap <= _CLOSE * len(e):
            break
        try:
            newton = _Newton(across, point, wanted)
        except LinAlgError:  # The few rows on the plane have come to outweigh the rest entirely.
            break
        change, _ = newton.change(0.0, 0.0)
        hoped = point.moved(change, *point.longest_moves(change)).gap
        mu = (hoped / gap) ** 3 * gap / (2 * len(e))
        change, direction = newton.change(
            mu - change.share * change.below, mu - change.rest * change.above
        )
        of_shares, of_residuals = point.longest_moves(change)
        point = point.moved(change, of_shares, of_residuals)
        step += of_residuals * direction
        iterations += 1
    return step * size, iterations


def _first_point(e: Array, q: float) -> _Point:
    """One that meets the constraint. From any other, uneven masses can make the steps diverge."""
    clearance = _CLEARANCE * abs(e).mean()
    return _Point(
        share=np.full(len(e), 1 - q),
        rest=np.full(len(e), q),
        below=np.maximum(-e, 0) + clearance,
        above=np.maximum(e, 0) + clearance,
    )


class _Newton:
    """The linearised conditions at one point, factorised."""

    def __init__(self, across: Array, point: _Point, wanted: Array) -> None:
        self._across = across
        self._point = point
        self._of_below = point.below / point.share
        self._of_above = point.above / point.rest
        self._weights = 1 / (self._of_below + self._of_above)
        self._shortfall = wanted - across @ point.share
        rooted = across * np.sqrt(self._weights)
        self._factor = cho_factor(rooted @ rooted.T, check_finite=False)

    def change(self, of_below: Array | float, of_above: Array | float) -> tuple[_Point, Array]:
        """The change that aims the two products at these values, and its step θ."""
        point = self._point
        to_below = of_below / point.share - point.below
        to_above = of_above / point.rest - point.above
        pull = to_below - to_above
        right = self._across @ (self._weights * pull) - self._shortfall
        direction = cho_solve(self._factor, right, check_finite=False)
        share = self._weights * (pull - direction @ self._across)
        below = to_below - self._of_below * share
        above = to_above + self._of_above * share
        return _Point(share, -share, below, above), direction
