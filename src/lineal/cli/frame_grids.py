"""Rounds a frame of results for a reader, and sets it in a `Grid`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from lineal.support.messages import number, p_value, printable
from lineal.text.grid import Alignment, Grid, Row

_ROUNDINGS: dict[str, Callable[[float], str]] = {
    **dict.fromkeys(("coef", "estimate", "fit", "se", "lower", "upper"), number),
    **dict.fromkeys(("rmse", "r2", "rss", "sum_sq", "loglik"), number),
    **dict.fromkeys(("t", "f", "chi2"), partial(number, digits=4)),
    "p": p_value,
}
"""By the name of a statistic's column. Any other number is a key, and is shown in full."""


def frame_text(frame: pl.DataFrame, has_keys: bool = True) -> str:
    """For a terminal: text to the left, and numbers to the right. Keys are not rounded."""
    alignments: list[Alignment] = [
        "right" if dtype.is_numeric() else "left" for dtype in frame.dtypes
    ]
    grid = Grid.of_rows([frame.columns, *_cells(frame, null="-", has_keys=has_keys)], alignments)
    return "\n".join(grid.lines())


def frame_grid(frame: pl.DataFrame) -> Grid:
    """For a document. The columns up to the first statistic are names, and the rest figures."""
    is_statistic = [name in _ROUNDINGS or name == "df_resid" for name in frame.columns]
    names: tuple[Alignment, ...] = ("left",)
    return Grid(
        header=(tuple(frame.columns),),
        sections=(_cells(frame, null=""),),
        alignments=names * is_statistic.index(True),
    )


def _cells(frame: pl.DataFrame, *, null: str, has_keys: bool = True) -> tuple[Row, ...]:
    def cell(name: str, value: Any) -> str:
        if isinstance(value, float):
            return _ROUNDINGS.get(name, str if has_keys else number)(value)
        return null if value is None else printable(str(value))

    return tuple(tuple(map(cell, frame.columns, row)) for row in frame.iter_rows())
