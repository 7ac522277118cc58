"""How far an iterate is from the exact answer, in standard errors, without solving for that."""

import math
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.linalg.conjugate_gradients import ConjugateGradients
from lineal.solvers.matrix.coordinates import Coordinates

_CHEAP_CELLS = 5_000_000
"""Up to this many stored numbers, probing costs too little to skip."""
_MOST_PROBES = 25
_SETTLED = 1e-6
"""A squared residual below this share of χ² will add little to it."""


class Gradient(NamedTuple):
    """The state of the loss at an iterate."""

    squares: float
    """The mean square of the residuals, in the iterate's own coordinates."""
    descent: Array
    """The gradient on unit columns, in standard errors."""


class StoppingRule(NamedTuple):
    """Estimates how far an iterate is from the exact answer, in standard errors."""

    design: Coordinates
    """The coordinates of the iterate."""
    standard: Coordinates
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
        run = ConjugateGradients(lambda vector: self.standard.sweep(vector)[0], np.copy, descent)
        chi_squared = 0.0
        for _ in range(_MOST_PROBES):
            if not (curvature := run.turn()) > 0:
                break
            length = run.squares / curvature
            chi_squared += length * run.squares
            run.move(length)
            if chi_squared > enough**2 or run.squares < _SETTLED * chi_squared:
                break
        return math.sqrt(chi_squared)
