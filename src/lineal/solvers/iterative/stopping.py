"""How far an iterate is from the exact answer, in standard errors, without solving for that."""

import math
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.solvers.matrix.design_operator import DesignOperator

_CHEAP_CELLS = 5_000_000
_MOST_PROBES = 25


class Gradient(NamedTuple):
    """The state of the loss at an iterate."""

    squares: float
    """The mean square of the residuals, in the iterate's own coordinates."""
    descent: Array
    """The gradient on unit columns, in standard errors."""


class StoppingRule(NamedTuple):
    """Estimates how far an iterate is from the exact answer, in standard errors."""

    design: DesignOperator
    """The coordinates of the iterate."""
    standard: DesignOperator
    """The same columns, standardised, in which the distance is judged."""
    orthonormal: bool
    """Whether those are known to be nearly orthonormal."""

    def gradient(self, theta: Array) -> Gradient:
        ours, standard = self.design.scaling, self.standard
        with np.errstate(all="ignore"):
            sums, squares = self.design.sums(self.design.vector(-theta, 1.0))
            ratios = np.where(ours.scale != 0, standard.scaling.scale / ours.scale, 0)
            moved = (
                sums * ratios
                + (ours.shift - standard.scaling.shift) * standard.scaling.scale * sums[0]
            )
            unit, matrix = ratios[standard.target], standard.matrix
            # A perfect fit has standard errors of 0, which no descent would ever come within.
            variance = max(squares * unit * unit / matrix.n, 1e-24 * (standard.total or 1))
            descent = standard.transposed(moved * unit)
            if self.design.ridge is not None:
                descent -= self.design.ridge * theta * ratios * unit
            return Gradient(squares + self.design.penalty(theta), descent / math.sqrt(variance))

    def distance(self, descent: Array, tol: float) -> float:
        """An estimate of the largest error, which is made with more care if it is below `tol`.

        No coefficient is more than χ = √(gᵀH⁻¹g) standard errors out. The noise of a descent
        spreads χ² over all p directions, so that the largest of many is about χ √(6 / p).
        """
        spread = math.sqrt(max(1, self.standard.active.sum() / 6))
        rough = max(math.sqrt(np.square(descent).sum()) / spread, float(abs(descent).max()))
        if not 0 < rough < tol or (
            self.orthonormal and self.standard.matrix.chunks.cells > _CHEAP_CELLS
        ):
            return rough
        chi = self._probed(descent, tol * spread)
        # What the gradient hides lies along a few flat directions, and so is not spread.
        hidden = math.sqrt(max(0, chi * chi - 3 * np.square(descent).sum()))
        return max(rough, chi / spread, hidden)

    def _probed(self, descent: Array, enough: float) -> float:
        """χ from below, by conjugate gradients on H δ = g, which find the flat directions."""
        direction, found, size = descent, 0.0, float(np.square(descent).sum())
        for _ in range(_MOST_PROBES):
            image, curvature = self.standard.sweep(direction)
            if not curvature:
                break
            found, descent = found + size * size / curvature, descent - size / curvature * image
            size, before = float(np.square(descent).sum()), size
            if found > enough**2 or size < 1e-6 * found:
                break
            direction = descent + size / before * direction
        return math.sqrt(found)
