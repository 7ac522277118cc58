"""Chooses a batch's origin and scale: guessed from a sample, and mended if its sums need it."""

import math
from dataclasses import replace

import numpy as np

from lineal.design import Plan, UnusableRowsError
from lineal.design.basis import Basis, Levels
from lineal.kernels import Array
from lineal.moments.rebasing import scale_exponents, weight_exponent

_ORIGIN_BITS = 26
"""Half of a float64's. The origin is cut to so many below the variable's scale."""
_SAFE_SQUARES = 1e30
"""Sums of squares within this factor of 1 are far from overflow and from underflow."""
_MOST_MISSCALING = 60
"""By how many powers of two a column's or the weights' scale may be off before it is mended."""
_OFF_CENTRE = 0.999
"""A column whose mean holds this share of its squares loses three digits when it is centred."""


def guessed_basis(plan: Plan, levels: Levels, sample: Array, heaviest: float) -> Basis:
    """A basis from a sample that is sorted within each variable.

    The origin is a median, which resists outliers and keeps whole numbers whole.
    """
    low, high = sample[0], sample[-1]
    if not (np.isfinite([low, high]).all() and 0 < heaviest < math.inf):
        raise UnusableRowsError("The data holds NaN or an infinity.")
    origin = sample[len(sample) // 2].copy()
    return Basis(
        plan=plan,
        levels=levels,
        origin=origin,
        exponent=scale_exponents(origin, low, high),
        weight_exponent=weight_exponent(heaviest),
        low=low,
        high=high,
    )


def with_short_origin(basis: Basis) -> Basis:
    """The basis with the last bits of its origin cleared.

    In float64 they would round off x - origin the same way in each row, and the errors would add.
    """
    leading_bits = np.round(basis.origin * basis.scale * 2.0**_ORIGIN_BITS)
    short = np.ldexp(leading_bits, basis.exponent - _ORIGIN_BITS)
    return replace(basis, origin=np.where(basis.low < basis.high, short, basis.origin))


def corrected_basis(basis: Basis, gram: Array, limits: Array, weighted: bool) -> Basis | None:
    """A better basis, if sums in this one may have overflowed, underflowed or cancelled.

    `limits` has the least and the greatest of each variable, and last of the weights.
    """
    squares = gram.diagonal()
    if not weighted and 1 / _SAFE_SQUARES < squares.min() <= squares.max() < _SAFE_SQUARES:
        return None
    low, high = limits[:, :-1]
    lightest, heaviest = limits[:, -1] if weighted else (1.0, 1.0)
    if not (np.isfinite(limits[:, :-1]).all() and lightest > 0 and heaviest < math.inf):
        raise UnusableRowsError("The data holds an infinity, or a weight that is not positive.")

    exponent = scale_exponents(basis.origin, low, high)
    heavy = weight_exponent(heaviest)
    misscaling = abs(exponent - basis.exponent).max() * basis.plan.degree
    if max(misscaling, heavy - basis.weight_exponent) > _MOST_MISSCALING:
        return replace(basis, exponent=exponent, weight_exponent=heavy)
    if not np.isfinite(squares).all():
        raise UnusableRowsError("The data holds NaN.")
    return _recentred(basis, gram, low, high) if weighted else None


def _recentred(basis: Basis, gram: Array, low: Array, high: Array) -> Basis | None:
    """The basis with its origin at the weighted mean, where a few heavy rows put that far off."""
    variables = slice(1, 1 + len(low))
    mean = gram[0, variables] / gram[0, 0]
    off_centre = mean * gram[0, variables] > _OFF_CENTRE * gram.diagonal()[variables]
    if not off_centre.any():
        return None
    origin = (basis.origin + off_centre * mean / basis.scale).clip(low, high)
    return None if np.array_equal(origin, basis.origin) else replace(basis, origin=origin)
