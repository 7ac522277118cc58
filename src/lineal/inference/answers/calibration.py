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


@dataclass(frozen=True, eq=False)
class Calibration(Pickled):
    """The x for a reading, and its limits: numbers for one reading, and arrays for several."""

    estimate: Any
    lower: Any
    upper: Any


def invert(
    solution: Solution, covariance: Covariance, y: Array, weights: Array, level: float
) -> Calibration:
    """Fieller's (1954) limits: every x with (y - a - b x)² ≤ t² (σ² / weight + var(a + b x))."""
    basis = solution.coding.basis
    plan = basis.plan
    factorization = statistics.checked_factorization(solution, "calibration")
    is_line = plan.n_predictors == len(plan.terms) == 1 and plan.degree == 1
    if not is_line or plan.categories or plan.splines or plan.offsets:
        raise UnavailableError(
            f"invert needs a straight line in one predictor, such as y ~ x, not {plan.formula}. "
            "For a line in each group, fit each group alone."
        )
    name, expression, _ = plan.variables[0]
    origin = float(basis.origin[0])
    unit = 1 / float(basis.scale[0])
    back = undoing(expression or Expression.of_column(name), (origin, unit))
    if back is None:
        raise UnavailableError(f"invert cannot undo {name}. Make it a column of the data.")
    a, b = solution.fitted[:2]  # the line in u = (x - origin) / unit
    if not factorization.kept.all() or not b:
        raise UnavailableError(f"The line has no slope, so a reading says nothing about {name}.")

    directions = factorization.orthonormal[:2].T
    (v_aa, v_ab), (_, v_bb) = directions.T @ covariance.times(solution, directions)
    of_reading = statistics.error_variance(solution) / (weights * basis.packing.weight_scale)
    u = (np.ldexp(y, -solution.exponent) - a) / b
    # In d = u' - u the condition is (b² - t² v_bb) d² - 2 t² (v_ab + u v_bb) d - t² v ≤ 0.
    t_squared = float(statistics.t_multiples(level, covariance.joint_df(solution, directions))) ** 2
    leading = b * b - t_squared * v_bb
    half = t_squared * (v_ab + u * v_bb)
    if leading <= 0:
        warn(
            f"The slope does not differ from zero at the {100 * level:g}% level, so no finite "
            f"interval holds {back.original.text}."
        )
        limits = np.full(np.shape(u), -np.inf), np.full(np.shape(u), np.inf)
    else:
        with np.errstate(invalid="ignore"):
            v = of_reading + v_aa + u * (2 * v_ab + u * v_bb)
            root = np.sqrt(half**2 + leading * t_squared * v)
        limits = back.limits([u + (half - root) / leading, u + (half + root) / leading])
    values = np.broadcast_arrays(back(u), *limits)
    return Calibration(*(each.copy() if each.ndim else float(each) for each in values))
