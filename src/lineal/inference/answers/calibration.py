"""The x at which a straight line gives a reading y."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal.errors import UnavailableError, warn
from lineal.formula import Expression
from lineal.inference import statistics
from lineal.inference.answers.scales import undoing
from lineal.inference.covariance import Covariance
from lineal.kernels import Array
from lineal.pickles import Pickled
from lineal.solvers import Solution

_ROUNDING = 1e-9
"""An estimate that passes an end of the fitted range by this share of it is still at that end."""


@dataclass(frozen=True, eq=False)
class Calibration(Pickled):
    """The x for a reading, and its limits: numbers for one reading, and arrays for several."""

    estimate: Any
    lower: Any
    upper: Any
    extrapolated: Any = None
    """Whether x lies outside the range that was fitted; None in a pickle that predates it."""


class CalibrationLine:
    """A fit that is a straight line, y = a + b u. Making it refuses any other.

    u is the predictor as it was solved: transformed as the formula says, then shifted and scaled.
    """

    def __init__(self, solution: Solution, covariance: Covariance) -> None:
        basis = solution.coding.basis
        plan = basis.plan
        factorization = statistics.checked_factorization(solution, "calibration")
        is_line = plan.n_predictors == len(plan.terms) == 1 and plan.degree == 1
        if not is_line or plan.categories or plan.absorbed or plan.splines or plan.offsets:
            raise UnavailableError(
                f"invert needs a straight line in one predictor, such as y ~ x, not "
                f"{plan.formula}. For a line in each group, fit each group alone."
            )
        name, expression, _ = plan.variables[0]
        origin = float(basis.origin[0])
        unit = 1 / float(basis.scale[0])
        back = undoing(expression or Expression.of_column(name), (origin, unit))
        if back is None:
            raise UnavailableError(f"invert cannot undo {name}. Make it a column of the data.")
        self._intercept, self._slope = solution.fitted[:2]
        if not factorization.kept.all() or not self._slope:
            raise UnavailableError(
                f"The line has no slope, so a reading says nothing about {name}."
            )
        self._solution = solution
        self._covariance = covariance
        self._back = back
        self._directions = factorization.orthonormal[:2].T
        self._ends = (np.array([basis.low[0], basis.high[0]]) - origin) / unit

    @property
    def x(self) -> Expression:
        """What is estimated: the predictor, with any transformation undone."""
        return self._back.original

    @property
    def fitted_range(self) -> list[float]:
        """The least and the greatest x that was fitted."""
        return sorted(self._back(self._ends).tolist())

    def estimate(self, y: Array) -> Array:
        return self._back(self._u_at(y))

    def invert(self, y: Array, weights: Array, level: float) -> Calibration:
        """The x for readings of these `weights`, which are on the scale of the model."""
        u = self._u_at(y)
        low, high = self._ends
        rounding = _ROUNDING * (high - low)
        is_outside = (u < low - rounding) | (u > high + rounding)
        values = np.broadcast_arrays(self._back(u), *self._limits(u, weights, level), is_outside)
        return Calibration(*(each.copy() if each.ndim else each.item() for each in values))

    def _u_at(self, y: Array) -> Array:
        return (np.ldexp(y, -self._solution.exponent) - self._intercept) / self._slope

    def _limits(self, u: Array, weights: Array, level: float) -> tuple[Array, Array]:
        """Fieller's (1954): every x with (y - a - b x)² ≤ t² (σ² / weight + var(a + b x))."""
        solution, covariance = self._solution, self._covariance
        directions = self._directions
        (v_aa, v_ab), (_, v_bb) = directions.T @ covariance.times(solution, directions)
        solved_weights = weights * solution.coding.basis.packing.weight_scale
        of_reading = statistics.error_variance(solution) / solved_weights
        df = covariance.joint_df(solution, directions)
        t_squared = float(statistics.t_multiples(level, df)) ** 2

        # In d = u' - u the condition is (b² - t² v_bb) d² - 2 t² (v_ab + u v_bb) d - t² v ≤ 0.
        leading = self._slope**2 - t_squared * v_bb
        half = t_squared * (v_ab + u * v_bb)
        if leading <= 0:
            warn(
                f"The slope does not differ from zero at the {100 * level:g}% level, so no finite "
                f"interval holds {self.x.text}."
            )
            return np.full(np.shape(u), -np.inf), np.full(np.shape(u), np.inf)
        with np.errstate(invalid="ignore"):
            v = of_reading + v_aa + u * (2 * v_ab + u * v_bb)
            root = np.sqrt(half**2 + leading * t_squared * v)
        return self._back.limits([u + (half - root) / leading, u + (half + root) / leading])
