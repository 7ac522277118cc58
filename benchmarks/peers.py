"""Each peer's ordinary least squares, returning the intercept and then the slopes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import polars_ds
import sklearn.linear_model
import statsmodels.api

FASTEST = ("scikit-learn-intelex", "polars-ds")


def problem(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    return X, 1 + X @ rng.standard_normal(columns) + rng.standard_normal(rows)


def _estimator(kind: Any, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    model = kind().fit(X, y)
    return np.append(model.intercept_, model.coef_)


def _statsmodels(ones_and_X: np.ndarray, y: np.ndarray) -> np.ndarray:
    result = statsmodels.api.OLS(y, ones_and_X).fit()
    assert result.bse.all()
    return result.params


def _polars_ds(frame: pl.DataFrame) -> np.ndarray:
    fit = polars_ds.lin_reg(*frame.columns[:-1], target="y", add_bias=True)
    return np.roll(frame.select(fit).item().to_numpy(), 1)


def contenders(X: np.ndarray, y: np.ndarray) -> dict[str, Callable[[], np.ndarray]]:
    """Each peer gets the data in its own favourite form, made before the clock starts."""
    peers = {
        "scikit-learn": partial(_estimator, sklearn.linear_model.LinearRegression, X, y),
        "statsmodels": partial(_statsmodels, statsmodels.api.add_constant(X), y),
        "polars-ds": partial(_polars_ds, pl.DataFrame(X).with_columns(y=y)),
    }
    try:
        from sklearnex.linear_model import LinearRegression
    except ImportError:
        print("  scikit-learn-intelex is not installed; it runs only on x86-64")
    else:
        peers["scikit-learn-intelex"] = partial(_estimator, LinearRegression, X, y)
    return peers
