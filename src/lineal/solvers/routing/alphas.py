"""The grid of alphas that a cross-validation searches."""

from typing import NamedTuple

import numpy as np

from lineal.errors import DataError
from lineal.kernels import Array
from lineal.solvers.matrix.standard_gram import standard_gram
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.routing.task import Task
from lineal.support.messages import advice, option

_STEPS = 100
_DEPTH = np.log2(1e-4)
"""How far the lasso's alphas fall, as a power of two."""
_DEPTH_IF_WIDE = np.log2(1e-2)
"""With more columns than rows, the end of the path only interpolates, and slowly."""
_CRUSHING = 1e3
"""A ridge of this many times the sum of the columns' squares leaves them all but 0."""
_HAIR = 1e-11
"""Added to the first power, so that rounding cannot let a coefficient in there."""
_MOSTLY_RIDGE = 1e-3
"""Below this `l1_ratio`, the lasso's own start would be needlessly high."""
_LIMIT = 1020
"""The powers of two that float64 holds, less a margin."""


class Sizes(NamedTuple):
    """What a grid of alphas depends on, as logarithms to base 2 in the units of the penalty."""

    spreads: Array
    """Of each column that varies."""
    largest: float
    """The steepest slope at b = 0: the least alpha at which the lasso keeps b at 0."""
    n: int

    @classmethod
    def of(cls, task: Task, spec: PenaltySpec, by_rows: bool) -> "Sizes":
        if by_rows:
            operator = task.held(spec.standardize).operator
            n = operator.n
            squares = operator.norms**2 / n
            slopes = operator.rmatvec(operator.targets[:, 0]) / n
            units = np.zeros(len(squares))
            target_unit = 0
        else:
            gram = standard_gram(task.problem.summary(), spec.standardize)
            n = gram.summary.n
            squares = gram.matrix.diagonal()
            slopes = gram.cross[0]
            units = gram.unit_exponents - np.log2(gram.units)
            target_unit = gram.exponents[-1]
        live = squares > 0
        with np.errstate(divide="ignore"):
            steepness = np.log2(np.maximum(slopes, 0) if spec.positive else abs(slopes)) + units
        spreads = units[live] + np.log2(squares[live]) / 2
        return cls(spreads, float(steepness[live].max(initial=-np.inf) + target_unit), n)


def alpha_grid(sizes: Sizes, l1_ratio: float) -> Array:
    """Even steps in log alpha, from where every coefficient is (all but) 0 to where none is held.

    The lasso's start is the largest abs(xⱼᵀy) / (Σw l1_ratio). The end allows for the column of
    least spread, which needs the least penalty.
    """
    spreads, largest, n = sizes
    if largest == -np.inf:
        return np.geomspace(1, 2**_DEPTH, _STEPS)
    depth = _DEPTH if n > len(spreads) else _DEPTH_IF_WIDE
    top = 2 * spreads.max() + np.log2(_CRUSHING * len(spreads))
    bottom = 2 * spreads.min() + 1.5 * depth
    if l1_ratio:
        start = largest - np.log2(l1_ratio) + _HAIR
        end = largest + depth - np.ptp(spreads)
        top = start if l1_ratio >= _MOSTLY_RIDGE else min(start, max(top, largest + 10))
        bottom = end if l1_ratio == 1 else min(end, 2 * spreads.min() + depth)
    if top < -1000 or bottom > 1000:
        raise DataError(
            f"The alpha for this data is near 1e{(top + bottom) / 2 * np.log10(2):.0f}, which "
            "float64 cannot hold. "
            + advice("use " + option("standardize", True), "change the columns' units")
        )
    return np.exp2(np.linspace(min(top, _LIMIT), max(bottom, -_LIMIT), _STEPS))
