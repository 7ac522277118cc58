"""Takes the largest effects off a lasso's target, so that float64 can see the rest.

Where one column explains nearly all of y, a search in float64 leaves the other coefficients to
rounding. But that column's sign is beyond doubt, and on one side of 0 the l1 penalty is linear.
So most of its coefficient can be fixed and its fit subtracted from y, in double-double. What
remains is the same lasso with a much shorter target.
"""

import numpy as np

from lineal.kernels import Array

_MARGIN = 30.0
"""What is left of a large effect, as a multiple of the residuals' length or the median effect."""


def left_after_peeling(coef: Array, lengths: Array, residual: float) -> Array:
    """The coefficients, with each large one cut down to a margin that keeps its sign."""
    effects = abs(coef) * lengths
    if not effects.any():
        return coef
    free = np.sort(effects[effects > 0])
    usual = free[(len(free) - 1) // 2] if len(free) > 2 else 0.0
    margin = _MARGIN * max(residual, usual)
    if not margin:
        return coef
    return coef * (margin / np.maximum(effects, margin))
