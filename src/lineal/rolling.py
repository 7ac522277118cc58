"""A fit for each row, on the window of rows that ends there."""

from __future__ import annotations  # so that help() shows each type by its short name

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import polars as pl
from numpy.typing import ArrayLike

from lineal.design.timeline import read_order, read_timeline
from lineal.errors import OptionError
from lineal.fitting.options import read_by, read_level, read_options
from lineal.fitting.signatures import Data, PerRow
from lineal.fitting.windows.extent import read_extent
from lineal.fitting.windows.streaming import Rolling, rolling_frames
from lineal.kinds.offers import Feature, error_of
from lineal.solvers.losses.options import Quantile, read_loss
from lineal.solvers.penalized.penalties import L2
from lineal.support.messages import advice, option

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NOT_FOR_WINDOWS = {
    "frequency": (None, "A window counts its rows, so each must stand for one observation."),
    "vcov": ("iid", "Robust errors would take a pass over the rows of every window."),
    "solver": ("auto", "Windows have a solver of their own."),
}
"""Options of `fit`, the one value that each may have, and why."""


def fit_rolling(
    formula: str,
    data: Data,
    window: int | str | dt.timedelta | None,
    *,
    order: str | None = None,
    by: str | Sequence[str] | None = None,
    min_rows: int | None = None,
    weights: PerRow = None,
    where: str | None = None,
    penalty: L2 | None = None,
    missing: Literal["drop", "error"] = "drop",
    threads: int | None = None,
    progress: bool | None = None,
    **refused: Any,
) -> pl.DataFrame:
    """For each row, in the input's order, what `fit` gives on the window that ends at that row.

    - `window`: a number of rows; a span of the `order` column, such as ``"30d"``, ``"3mo"`` or
      ``"5i"`` for whole numbers; or None for all rows so far.
    - `order`: the column to sort by. Without it, the rows are taken as they come.
    - `by`: columns whose groups each have windows of their own.
    - `min_rows`: the usable rows that a window needs. By default, all of a number of rows, and
      otherwise one more than the terms.

    The columns are ``n``, ``coef_<term>``, ``se_<term>``, ``r2``, ``sigma``, ``forecast`` (the row
    as predicted by the last window that does not hold it) and ``status``. The other options are
    those of `fit`.

    >>> data = {"x": [1, 2, 3, 4, 5], "y": [1e17, 4, 6, 8, 10]}
    >>> fit_rolling("y ~ x", data, 3).select("coef_x", "forecast", "status").rows()[3:]
    [(2.0, -6.666666666666666e+16, 'ok'), (2.0, 10.0, 'ok')]
    """
    job = read_rolling(
        formula, window, order, by, min_rows, weights=weights, where=where, penalty=penalty,
        missing=missing, threads=threads, progress=progress, **refused,
    )  # fmt: skip
    return pl.concat(rolling_frames(job, data), rechunk=False)


def plot_rolling(
    windows: pl.DataFrame,
    order: ArrayLike | None = None,
    by: ArrayLike | None = None,
    *,
    terms: str | Sequence[str] | None = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """Draw the coefficients that `fit_rolling` gave, with their bands: a panel for each term.

    `order` and `by` have each row's time and group, such as ``data["day"]``, or name columns that
    were added to `windows`. With `ax`, `terms` must name one term.
    """
    from lineal.plots.windows import plot_windows

    return plot_windows(windows, order, by, terms, read_level(level), ax)


def read_rolling(
    formula: str, window: Any, order: Any, by: Any, min_rows: Any, **options: Any
) -> Rolling:
    """Checks the arguments of `fit_rolling`, before any data is read."""
    for name, (plain, why) in _NOT_FOR_WINDOWS.items():
        given = options.get(name, plain)
        if not (given is plain or (isinstance(given, str) and given == plain)):
            raise OptionError(
                "A rolling fit does not take " + option(name) + f". {why} " + advice("leave it out")
            )
    if loss := read_loss(options.get("loss", "squared")):
        raise error_of(Feature.WINDOWS, "quantile" if isinstance(loss, Quantile) else "robust")
    penalty = options.get("penalty")
    if penalty is not None and not (isinstance(penalty, L2) and isinstance(penalty.alpha, float)):
        raise error_of(Feature.WINDOWS, "penalized")
    if options.get("errors") == "ar1":
        raise error_of(Feature.WINDOWS, "serial")
    # A window's order and groups are the time and the unit of its lags, under either name.
    time = _either(order, options.pop("time", None), "order", "time")
    unit = options.pop("unit", None)
    by = unit if by is None else by
    extent = read_extent(window, min_rows, time is not None)
    groups = [] if by is None else read_by(by)
    in_order = read_order(time, "order")
    timeline = read_timeline(
        time, unit or [name for name in groups if name != time], options.pop("step", None)
    )
    chosen = read_options(**options)
    return Rolling(
        formula=formula,
        extent=extent,
        order=in_order,
        by=groups,
        options=replace(chosen, selection=replace(chosen.selection, timeline=timeline)),
        penalty=penalty,
    )


def _either(first: Any, second: Any, name: str, other_name: str) -> Any:
    """The value of an option that has two names."""
    if first is not None and second is not None and first != second:
        raise OptionError(
            option(name) + " and " + option(other_name) + " are one thing. Give only one of them."
        )
    return second if first is None else first
