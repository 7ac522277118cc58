"""B-spline columns, as R's ``bs`` and ``ns`` make them."""

import numpy as np

from lineal.design.plan import Spline
from lineal.errors import DataError
from lineal.formula import Factor
from lineal.kernels import Array

_BASIS_ROUNDING = 1e-14
"""How far outside [0, 1] rounding may put a B-spline."""
_RANGE_ROUNDING = 1e-9
"""The share of its range by which x may be off when it is recovered from a spline's columns."""


def choose_knots(factor: Factor, values: Array, counts: Array | None) -> tuple[float, ...]:
    """The two ends of the range, and between them the given knots or equally spaced quantiles."""
    low, high = float(values.min()), float(values.max())
    inner = factor.knots
    if inner is None:
        n_inner = (factor.df or factor.degree) - factor.degree + 2 * factor.natural
        shares = np.linspace(0, 1, n_inner + 2)[1:-1]
        inner = tuple(_quantiles(values, counts, shares).tolist())
    if low == high or any(not low < knot < high for knot in inner):
        remedy = "Lower df, or give knots=[...]" if factor.knots is None else "Move them"
        raise DataError(
            f"The knots of {factor.name} must lie strictly inside the range of its values, "
            f"{low:g} to {high:g}, but they are {[float(f'{knot:g}') for knot in inner]}. "
            f"{remedy}."
        )
    return (low, *sorted(inner), high)


def _quantiles(values: Array, counts: Array | None, shares: Array) -> Array:
    """R's default quantiles (type 7) of the values, each repeated `counts` times."""
    if counts is None:
        return np.quantile(values, shares)
    order = np.argsort(values)
    ends = np.cumsum(counts[order])
    rank = shares * (ends[-1] - 1)
    below, above = (
        values[order[np.searchsorted(ends, whole, side="right")]]
        for whole in (np.floor(rank), np.ceil(rank))
    )
    return below + (rank - np.floor(rank)) * (above - below)


def spline_columns(spline: Spline, values: Array) -> Array:
    """The basis less its first function. Beyond the ends, the outer polynomials carry on."""
    from scipy.interpolate import BSpline

    knots = np.pad(spline.knots, spline.degree, mode="edge")
    finite = np.isfinite(values)
    if not finite.any():
        return np.full((len(values), spline.size), np.nan)
    safe = np.where(finite, values, knots[0])
    if spline.natural:
        columns = _natural_columns(knots, safe)
    else:
        basis = BSpline.design_matrix(safe, knots, spline.degree, extrapolate=True)
        columns = basis.toarray()[:, 1:]
    columns[~finite] = values[~finite, None]
    return columns


def _natural_columns(knots: Array, values: Array) -> Array:
    """The cubic B-splines combined to have no curvature at the ends, and straight beyond them.

    The combinations are R's: the last columns of Q, in the QR factorization of the constraints.
    """
    from scipy.interpolate import BSpline

    ends = knots[[0, -1]]
    basis = np.eye(len(knots) - 4)[:, 1:]  # every cubic B-spline but the first
    curvatures = BSpline(knots, basis, 3)(ends, nu=2).T + 0.0  # -0 would flip a reflection
    q = np.linalg.qr(curvatures, mode="complete")[0]
    natural = BSpline(knots, basis @ q[:, 2:], 3)
    inside = np.clip(values, *ends)
    slopes = natural(ends, nu=1)[(values > ends[1]).astype(int)]
    return natural(inside) + (values - inside)[:, None] * slopes


def beyond_ends(spline: Spline, columns: Array) -> Array:
    """Which rows of the spline's columns come from a value outside its training range."""
    if not spline.natural:  # B-splines stay within [0, 1] exactly while x is within the knots
        outside = (columns < -_BASIS_ROUNDING) | (columns > 1 + _BASIS_ROUNDING)
        return np.asarray(outside.any(axis=1))
    # A straight line is a natural spline, so one combination of the columns gives x back, as a
    # share of its range. It is found from a few points between each pair of knots.
    knots = np.unique(spline.knots)
    span = knots[-1] - knots[0]
    between = np.linspace(0, len(knots) - 1, 4 * len(spline.knots))
    points = np.interp(between, range(len(knots)), (knots - knots[0]) / span)
    combination = np.linalg.lstsq(spline_columns(spline, knots[0] + points * span), points)[0]
    share = columns @ combination
    return (share < -_RANGE_ROUNDING) | (share > 1 + _RANGE_ROUNDING)
