"""Solves a regression on each of many overlapping windows, and says which it is not sure of.

Sums are taken in double-double about one of the window's rows, and no row is ever subtracted, so
nothing outside a window can touch its answer. The twin is in `window_sums` and `window_solve`.
"""

import numpy as np

from lineal.kernels import backend
from lineal.kernels.cross_products import rounding
from lineal.kernels.window_records import Columns, Series, WindowFits, Windows, WindowScaling
from lineal.kernels.window_solve import solve_sums
from lineal.kernels.window_sums import window_sums

__all__ = ["Columns", "Series", "WindowFits", "WindowScaling", "Windows", "solve_windows"]

_WORK_PER_CHUNK = 20_000_000
"""The products that a thread takes on at a time."""
_TWIN_SUMS = 2_000_000
"""How many sums the twin holds at a time."""


def solve_windows(
    series: Series, windows: Windows, columns: Columns, scaling: WindowScaling, threads: int = 1
) -> WindowFits:
    """Eliminates left to right, as `solve_groups` does, but among the shifted columns.

    A window is sure if each remainder is well above or well below the limit of the rank rule, and
    rounding leaves 10 digits in each coefficient and in the residual sum of squares. The latter
    need none if they are only the rounding of a perfect fit.
    """
    count = len(windows.starts)
    width = len(columns.factors)
    n_coefficients = width - 2 + columns.intercept
    out = WindowFits(
        table=np.empty((2 * n_coefficients + 2, count)),
        ranks=np.empty(count, np.int16),
        forecast=np.full(len(series.values[0]), np.nan),
    )
    if backend.native is not None:
        chunk = _chunk(windows, width, threads)
        threads = max(1, min(threads, -(-count // chunk)))
        backend.native.solve_windows(
            *series, *windows, *columns, *scaling, rounding(True), chunk, threads, *out
        )
        return out
    step = 1 + _TWIN_SUMS // width**2
    for start in range(0, count, step):
        part = slice(start, start + step)
        some = Windows._make(None if array is None else array[part] for array in windows)
        with np.errstate(all="ignore"):
            sums = window_sums(series, some, columns, scaling.scales)
            found = solve_sums(sums, series, some, columns, scaling, forecast=out.forecast)
        out.table[:, part], out.ranks[part] = found
    return out


def _chunk(windows: Windows, width: int, threads: int) -> int:
    """How many windows a thread takes at a time."""
    by_work = _WORK_PER_CHUNK // (width + 4) ** 3
    # A thread sums the first window of its chunk afresh, so long windows need long chunks.
    longest = int((windows.ends[::64] - windows.starts[::64]).max(initial=0))
    even_share = -(-len(windows.starts) // threads)
    return max(by_work, min(8 * longest, even_share), 1)
