"""Results as JSON, and as text where the library has no summary of its own."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lineal.cli.spelling import as_flag, with_flags
from lineal.errors import UnavailableError
from lineal.fitted import Fit
from lineal.history import History
from lineal.messages import number, p_value, printable
from lineal.model.score import Score
from lineal.text.grid import Grid
from lineal.text.summary import summary_text

if TYPE_CHECKING:
    import polars as pl

    from lineal.many import Fits

_MOST_LINES = 200
_MEMBERS = (
    *("formula", "equation", "terms", "coef", "coefficients", "se", "t", "p", "confint", "cov"),
    *("n", "n_dropped", "n_excluded", "rank", "aliased", "df_resid", "rss", "sigma", "r2"),
    *("adj_r2", "f", "f_p", "loglik", "aic", "bic", "digits", "solver", "penalty"),
)
_STATISTICS: dict[str, Callable[[float], str]] = {
    **dict.fromkeys(("coef", "estimate", "se", "lower", "upper"), number),
    **dict.fromkeys(("rmse", "r2", "rss", "sum_sq"), number),
    **dict.fromkeys(("t", "f"), lambda value: number(value, 4)),
    "p": p_value,
}
"""Any other number is a key, and is shown in full."""


def fit_text(fit: Fit, level: float = 0.95) -> str:
    return summary_text(fit._model, as_flag, level)


def fit_object(fit: Fit, level: float = 0.95) -> dict[str, Any]:
    """The fit's members by name, with None for those that it refuses."""

    def member(name: str) -> Any:
        try:
            return fit.confint(level) if name == "confint" else getattr(fit, name)
        except UnavailableError:
            return None

    names = _MEMBERS + ("absorbed", "n_singletons", "r2_within") * bool(fit.absorbed)
    members = {name: member(name) for name in names}
    if fit._model.instrumented:
        members["iv_tests"] = fit.iv_tests().to_dicts()
    return members | {"notes": [note.text for note in fit._model.notes]}


def fits_output(fits: "Fits", as_json: bool, asked: float | None = None) -> str:
    """Responses are few, and each is shown whole. Groups may be millions, and are one table."""
    table, collection = fits.table(level := asked or 0.95), fits._collection
    if as_json:
        whole = {
            "formula": collection.formula,
            "n_dropped": fits.n_dropped,
            "table": table.to_dicts(),
        }
        if collection.of_responses:
            whole["fits"] = {response: fit_object(fit, level) for response, fit in fits.items()}
        return to_json(whole)
    if collection.of_responses:
        each = (
            f"{'Response':<11}{printable(y)}\n{fit_text(fit, level)}" for y, fit in fits.items()
        )
        return "\n\n\n".join(each)
    lines = [frame_text(table.drop([] if asked else ["lower", "upper"]).head(_MOST_LINES))]
    if (more := table.height - _MOST_LINES) > 0:
        lines.append(f"… and {more:,} more lines; --table and --json give them all")
    if fits.n_dropped:
        lines.append(f"\nRows dropped for missing values: {fits.n_dropped:,}")
    return "\n".join(lines)


def to_json(value: Any) -> str:
    return json.dumps(_plain(value), allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, History):  # The rest of it is for drawing.
        return {"loss": _plain(value.loss)}
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, str):
        return with_flags(value)
    return value if isinstance(value, int | None) else str(value)


def score_text(score: Score) -> str:
    sizes = {"R²": score.r2, "MSE": score.mse, "RMSE": score.rmse, "MAE": score.mae}
    lines = (f"{label:<11}{number(size)}" for label, size in sizes.items())
    return "\n".join([f"{'Rows':<11}{score.n:,} scored", *lines])


def frame_text(frame: "pl.DataFrame") -> str:
    """Aligned columns: text to the left, numbers to the right."""
    from rich.cells import cell_len

    def padded(column: "pl.Series") -> Iterator[str]:
        cells = [printable(column.name), *(_cell(column.name, value) for value in column)]
        width = max(map(cell_len, cells))
        for cell in cells:
            gap = " " * (width - cell_len(cell))
            yield gap + cell if column.dtype.is_numeric() else cell + gap

    return "\n".join("  ".join(row).rstrip() for row in zip(*map(padded, frame), strict=True))


def frame_grid(frame: "pl.DataFrame") -> Grid:
    """For a document. The columns up to the first statistic are names."""
    rows = tuple(
        tuple("" if value is None else _cell(name, value) for name, value in row.items())
        for row in frame.iter_rows(named=True)
    )
    labels = next(i for i, name in enumerate(frame.columns) if name in (*_STATISTICS, "df_resid"))
    return Grid((tuple(frame.columns),), (rows,), labels=labels)


def _cell(name: str, value: Any) -> str:
    if isinstance(value, float):
        return _STATISTICS.get(name, str)(value)
    return "-" if value is None else printable(str(value))
