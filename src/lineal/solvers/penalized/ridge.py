"""Ridge coefficients from a summary: θ = (XᵀX + diag(l2))⁻¹ Xᵀy (Hoerl and Kennard 1970)."""

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.linalg.factorize import factorize
from lineal.solvers.check import ENOUGH
from lineal.solvers.direct.least_norm import shortest
from lineal.solvers.matrix.standard_gram import StandardGram
from lineal.solvers.penalized.newton import (
    LEAST_FOR_FLOAT64,
    Doubt,
    ExactSteps,
    Minimum,
    RoundedSteps,
    Steps,
    descent_at,
    is_negligible,
)
from lineal.solvers.penalized.sharing import certain_redundancy, penalty_norm

_MOST_STEPS = 30


def ridge(gram: StandardGram, l2: Array) -> Minimum:
    """The minimum and its digits. Where the penalty is 0, its limit: the solution of least norm."""
    active = gram.live
    if not len(active) or not gram.totals[0]:
        return Minimum(np.zeros((2, gram.size)), digits=15.0)
    if not l2.any():
        return _unpenalised(gram)
    rounded = RoundedSteps(gram, l2, active)
    steps = rounded if rounded.least > LEAST_FOR_FLOAT64 else ExactSteps(gram, l2, active)
    theta, descent, mean_square = _refined(gram, l2, active, steps)
    doubt = Doubt.of(gram, steps, active, theta, descent, pull=l2 * theta[0])
    unresolved = active[~steps.kept]
    digits = 0.0 if len(unresolved) else doubt.digits(gram, None, l2, theta, mean_square)
    found = Minimum(theta, digits)
    if found.digits >= ENOUGH:
        return found

    # Only the penalty settles what redundant columns share, and it may be too weak to be felt
    # beside the summary's rounding. So that part is done again from the penalty alone.
    redundancy = certain_redundancy(gram)
    if redundancy is None:
        return found
    shared, errors = redundancy.shared(theta)
    if not np.isin(unresolved, redundancy.left_out).all():
        return Minimum(shared, 0.0)
    doubt = doubt._replace(moves=redundancy.shortened(doubt.moves))
    digits = doubt.digits(gram, None, l2, shared, mean_square, errors)
    return Minimum(shared, digits) if digits >= found.digits else found


def _refined(
    gram: StandardGram, l2: Array, active: Array, steps: Steps
) -> tuple[DoubleDouble, DoubleDouble, float]:
    """θ where Newton's steps stop shrinking, with the active columns' descent there, and rᵀr."""
    theta = np.zeros((2, gram.size))
    last = np.inf
    for steps_left in reversed(range(_MOST_STEPS)):
        descent, mean_square = descent_at(gram, l2, theta)
        step = steps.step(descent[:, active])
        size = abs(step[0]).max()
        if is_negligible(step, theta) or size >= last or not steps_left:
            break
        theta[:, active] = dd.add(theta[:, active], step)
        last = size
    return theta, descent[:, active], mean_square


def _unpenalised(gram: StandardGram) -> Minimum:
    """Least squares, under the rank rule of an ordinary fit."""
    summary, coding = gram.summary, gram.coding
    found = shortest(summary, coding, factorize(summary, coding), penalty_norm(gram))
    theta = np.ldexp(found.coef[gram.first :], -gram.to_solved) * gram.is_live[:-1]
    return Minimum(dd.promote(theta), found.digits)
