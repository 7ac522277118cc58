"""Solves windows whose columns are nearly collinear, by taking the shared part out of the rows.

Sums of products cannot tell two columns apart that agree to ten digits. Their difference, formed
row by row, is an ordinary column. The kernel solves for that, and turns the answer back.
"""

import numpy as np

from lineal.kernels import Array, dd
from lineal.kernels.windows import (
    Columns,
    Series,
    WindowFits,
    Windows,
    WindowScaling,
    solve_windows,
)

_NEARLY = 1e-6
"""A column is separated if the earlier ones leave less than this share of its spread."""
_SAMPLE = 2_000
_CLEARANCE = 10
"""How many times the limit of the rank rule a window must be from singular, to be surely not."""


def solve_separated(
    series: Series, windows: Windows, columns: Columns, scaling: WindowScaling, threads: int
) -> WindowFits | None:
    """The fits of those windows that it is sure of; None if no column can be separated.

    It serves plain least squares with an intercept, whose terms are the variables themselves.
    """
    *predictors, target = series.values
    count = len(predictors)
    is_plain = np.array_equal(columns.factors[1:-1].ravel(), np.arange(count))
    if not (is_plain and columns.intercept and scaling.ridge is None):
        return None
    scaled = [x * scale for x, scale in zip(predictors, scaling.scales, strict=False)]
    usable = np.ones(len(target), bool) if series.weights is None else series.weights > 0
    span = slice(windows.starts.min(), windows.ends[-1])
    rows = span.start + np.flatnonzero(usable[span])
    relations = _relations(np.column_stack([x[rows[:: len(rows) // _SAMPLE + 1]] for x in scaled]))
    if not relations:
        return None

    # Each multiple becomes a constant variable, by which one more step restores the column.
    separated = list(scaled)
    multiples: list[Array] = []
    steps = []
    for j, parts in relations.items():
        remainder = dd.promote(scaled[j])
        for k, multiple in parts.items():
            column = scaled[k - 1] if k else np.ones(1)
            remainder = dd.add(remainder, dd.two_product(column, np.array([-multiple])))
            steps.append((j + 1, k, count + len(multiples), 0))
            multiples.append(np.full(len(target), multiple))
        separated[j] = remainder[0]
    target_place = count + len(multiples)
    own_steps = columns.steps.copy()
    own_steps[own_steps[:, 2] == count, 2] = target_place
    extended = columns._replace(
        factors=np.where(columns.factors == count, target_place, columns.factors).astype(np.int32),
        shifted=np.insert(columns.shifted, count, [False] * len(multiples)),
        steps=np.vstack([own_steps, steps]).astype(np.int32),
    )
    found = solve_windows(
        series._replace(values=[*separated, *multiples, target]),
        windows,
        extended,
        scaling._replace(scales=np.append(np.ones(target_place), scaling.scales[-1])),
        threads,
    )
    weights = usable * (1.0 if series.weights is None else series.weights)
    is_regular = _is_far_from_singular(found, windows, [1.0, *scaled], weights, columns, scaling)
    found.ranks[(found.ranks <= count) | ~is_regular] = -1
    return found


def _relations(sample: Array) -> dict[int, dict[int, float]]:
    """For each variable that the earlier ones nearly make, its multiple of each column of z."""
    if not np.isfinite(sample).all():
        return {}
    means = sample.mean(axis=0)
    centred = sample - means
    relations = {}
    distinct: list[int] = []
    for j, column in enumerate(centred.T):
        slopes = np.linalg.lstsq(centred[:, distinct], column)[0]
        if np.linalg.norm(column - centred[:, distinct] @ slopes) >= _NEARLY * np.linalg.norm(
            column
        ):
            distinct.append(j)
            continue
        relations[j] = {0: means[j] - means[distinct] @ slopes}
        relations[j] |= {k + 1: slope for k, slope in zip(distinct, slopes, strict=True)}
    return relations


def _is_far_from_singular(
    found: WindowFits,
    windows: Windows,
    values: list[Array | float],
    weights: Array,
    columns: Columns,
    scaling: WindowScaling,
) -> Array:
    """Whether the rank rule would keep every column of each window, as the user gave them.

    With the columns at length 1, the least singular value is at least 1 / √Σ (‖x‖ se / sigma)².
    """
    count = len(values)
    errors = found.table[count : 2 * count] / scaling.units[:-1, None]
    sigma = found.table[-1] / scaling.units[-1]
    inflation = np.zeros(len(sigma))
    for x, se in zip(values, errors, strict=True):
        running = np.append(0, np.cumsum(np.where(weights > 0, weights * x * x, 0)))
        squares = running[windows.ends] * (1 + 1e-9) - running[windows.starts]
        inflation += squares * (se / sigma) ** 2
    return np.sqrt(count * inflation) * columns.precisions.max() * _CLEARANCE < 1
