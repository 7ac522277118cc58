"""B-spline columns, as R's ``bs`` makes them."""

import numpy as np

from lineal.design.plan import Spline
from lineal.errors import DataError
from lineal.formula import Factor
from lineal.kernels import Array


def choose_knots(factor: Factor, values: Array, counts: Array | None) -> tuple[float, ...]:
    """The two ends of the range, and between them the given knots or equally spaced quantiles."""
    low, high = float(values.min()), float(values.max())
    inner = factor.knots
    if inner is None:
        shares = np.linspace(0, 1, (factor.df or factor.degree) - factor.degree + 2)[1:-1]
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
    columns = BSpline.design_matrix(safe, knots, spline.degree, extrapolate=True).toarray()[:, 1:]
    columns[~finite] = values[~finite, None]
    return columns
