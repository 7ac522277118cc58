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
"""Steps of conjugate gradients in one probe. Each is a reading of the rows."""
_LEAST_VARIANCE = 1e-24
"""As a share of the target's. A perfect fit has errors of 0, which no descent would come within."""
_PEAK_SQUARES = 6
"""The largest of many squared normal errors is about so many times their mean."""
_VISIBLE = 3
"""Up to so many times the gradient's squared length, χ² needs no flat direction to explain it."""
_SETTLED = 1e-6
"""A squared residual below this share of χ² will add little to it."""


class LossState(NamedTuple):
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

    def loss_at(self, theta: Array) -> LossState:
        """The loss and its gradient, from one reading of the rows."""
        design = self.design
        standard = self.standard
        ours = design.scaling
        theirs = standard.scaling
        with np.errstate(all="ignore"):
            sums, squares = design.sums(design.vector(-theta, 1.0))
            # The same sums, as if the rows had been read with the standard shift and scale.
            ratios = np.where(ours.scale != 0, theirs.scale / ours.scale, 0)
            moved = sums * ratios + (ours.shift - theirs.shift) * theirs.scale * sums[0]
            unit = ratios[standard.target]
            descent = standard.transposed(moved * unit)
            if design.ridge is not None:
                descent -= design.ridge * theta * ratios * unit
            least = _LEAST_VARIANCE * (standard.total or 1)
            variance = max(squares * unit * unit / standard.matrix.n, least)
            return LossState(squares + design.penalty(theta), descent / math.sqrt(variance))

    def distance(self, descent: Array, tol: float) -> float:
        """An estimate of the largest error, which is made with more care if it is below `tol`.

        No coefficient is more than χ = √(gᵀH⁻¹g) standard errors out. The noise of a descent
        spreads χ² over all p directions, so that the largest of many is about χ √(6 / p).
        """
        spread = math.sqrt(max(1, self.standard.active.sum() / _PEAK_SQUARES))
        rough = max(math.sqrt(np.square(descent).sum()) / spread, float(abs(descent).max()))
        can_skip_probe = self.orthonormal and self.standard.matrix.chunks.cells > _CHEAP_CELLS
        if not 0 < rough < tol or can_skip_probe:
            return rough
        chi = self._probed(descent, enough=tol * spread)
        # What the gradient hides lies along a few flat directions, and so is not spread.
        hidden = math.sqrt(max(0, chi * chi - _VISIBLE * np.square(descent).sum()))
        return max(rough, chi / spread, hidden)

    def _probed(self, descent: Array, enough: float) -> float:
        """χ from below, by conjugate gradients on H δ = g, which find the flat directions."""
        run = ConjugateGradients(lambda vector: self.standard.sweep(vector)[0], np.copy, descent)
        chi_squared = 0.0
        for _ in range(_MOST_PROBES):
            curvature = run.turn()
            if not curvature > 0:
                break
            length = run.squares / curvature
            chi_squared += length * run.squares
            run.move(length)
            if chi_squared > enough**2 or run.squares < _SETTLED * chi_squared:
                break
        return math.sqrt(chi_squared)


def in_standard_errors(distance: float) -> str:
    """``0.35 standard errors``, or ``1 standard error``."""
    shown = f"{distance:.2g}"
    return f"{shown} standard error{'' if shown == '1' else 's'}"
