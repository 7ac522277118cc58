"""How far an iterate is from the exact answer, in standard errors, without solving for that."""

import math
from typing import NamedTuple

import numpy as np

from lineal.kernels.arrays import Array
from lineal.solvers.matrix.design_operator import DesignOperator

_CHEAP_CELLS = 5_000_000
_MOST_PROBES = 25


class Standing(NamedTuple):
    squares: float
    """The mean square of the residuals, in the iterate's own coordinates."""
    pull: Array
    """The gradient on unit columns, in standard errors."""


class StoppingRule(NamedTuple):
    """`judge` has standardised coordinates, and `round` says that they are nearly orthonormal."""

    working: DesignOperator
    judge: DesignOperator
    round: bool

    def standing(self, theta: Array) -> Standing:
        ours, judge = self.working.frame, self.judge
        with np.errstate(all="ignore"):
            sums, squares = self.working.sums(self.working.vector(-theta, 1.0))
            ratios = np.where(ours.scale != 0, judge.frame.scale / ours.scale, 0)
            moved = sums * ratios + (ours.shift - judge.frame.shift) * judge.frame.scale * sums[0]
            unit, stored = ratios[judge.target], judge.stored
            # A perfect fit has standard errors of 0, which no descent would ever come within.
            variance = max(squares * unit * unit / stored.n, 1e-24 * (judge.total or 1))
            return Standing(squares, judge.pulled_back(moved * unit) / math.sqrt(variance))

    def distance(self, pull: Array, tol: float) -> float:
        """An estimate of the largest error, which is made with more care if it is below `tol`.

        No coefficient is more than χ = √(gᵀH⁻¹g) standard errors out. The noise of a descent
        spreads χ² over all p directions, so that the largest of many is about χ √(6 / p).
        """
        spread = math.sqrt(max(1, self.judge.active.sum() / 6))
        rough = max(math.sqrt(np.square(pull).sum()) / spread, float(abs(pull).max()))
        if not 0 < rough < tol or (self.round and self.judge.stored.store.cells > _CHEAP_CELLS):
            return rough
        chi = self._probed(pull, tol * spread)
        # What the gradient hides lies along a few flat directions, and so is not spread.
        hidden = math.sqrt(max(0, chi * chi - 3 * np.square(pull).sum()))
        return max(rough, chi / spread, hidden)

    def _probed(self, pull: Array, enough: float) -> float:
        """χ from below, by conjugate gradients on H δ = g, which find the flat directions."""
        direction, found, size = pull, 0.0, float(np.square(pull).sum())
        for _ in range(_MOST_PROBES):
            bent, bend = self.judge.sweep(direction)
            if not bend:
                break
            found, pull = found + size * size / bend, pull - size / bend * bent
            size, before = float(np.square(pull).sum()), size
            if found > enough**2 or size < 1e-6 * found:
                break
            direction = pull + size / before * direction
        return math.sqrt(found)
