"""The coefficients of the lasso and the elastic net along a path of alphas."""

from __future__ import annotations  # so that help() shows each type by its short name

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet

from lineal.errors import DataError, OptionError
from lineal.kernels import Array
from lineal.sklearn.input_checks import read_training_data
from lineal.sklearn.spelling import as_parameter
from lineal.solvers.check import PATH_GAP, path_note
from lineal.solvers.penalized.lasso import GAP
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.routing.alphas import Sizes
from lineal.solvers.routing.paths import goes_by_rows, whole_path
from lineal.support.messages import spell

_WITHOUT_EFFECT = (
    *("precompute", "Xy", "copy_X", "coef_init", "verbose", "check_input"),
    *("max_iter", "random_state", "selection"),
)
"""scikit-learn's arguments that only choose a route to the minimum. They are accepted."""
_DEFAULT_COUNT = 100
"""The number of alphas in scikit-learn's automatic grid."""


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int | None = None,
    alphas: Any = None,
    return_n_iter: bool = False,
    positive: bool = False,
    tol: float = PATH_GAP,
    sample_weight: Any = None,
    **others: Any,
) -> tuple[Any, ...]:
    """As scikit-learn's: the falling alphas, a column of coefficients for each, and their gaps.

    There is no intercept. Each duality gap is within 1e-8 ‖y‖² / n, or a smaller `tol` times that.
    For a y of shape (n, 1), the coefficients have a first axis of length 1.

    >>> enet_path([[-1], [1]], [-2, 2], alphas=[4, 1])[1]
    array([[0., 1.]])
    """
    if unknown := [name for name in others if name not in _WITHOUT_EFFECT]:
        raise OptionError(f"Unexpected parameters: {', '.join(unknown)}.")
    settings = ElasticNet(l1_ratio=l1_ratio, positive=positive, fit_intercept=False)
    data = read_training_data(settings, X, y, sample_weight)
    spec = PenaltySpec(l1_ratio, positive=positive)
    if data.targets.shape[1] > 1:
        raise DataError(
            f"y has {data.y.shape[1]:,} columns, for which scikit-learn fits the multi-task model: "
            "one penalty ties the targets together. Use its own function for that. For a separate "
            "path of each target, call this with y[:, k]."
        )
    is_column = data.y.ndim == 2
    if is_column:  # With one target, the multi-task penalty is the ordinary one.
        data = replace(data, y=data.y[:, 0])
    with data.checking():
        by_rows = goes_by_rows(data.task, spec)
        sizes = Sizes.of(data.task, spec, by_rows)
        grid = alpha_grid(sizes, l1_ratio, eps=eps, alphas=alphas, count=n_alphas)
        path = whole_path(data.task, spec, grid, by_rows, gap=min(max(tol, GAP), PATH_GAP))
    if not path.passed.all():
        warnings.warn(spell(path_note("path").text, as_parameter), ConvergenceWarning, stacklevel=2)
    mean_square = np.average(np.square(data.y, dtype=np.float64), weights=data.weights)
    gaps = path.gaps * mean_square
    coef = path.coef.T.astype(data.X.dtype, copy=False)
    if is_column:
        coef = coef[None]
    if return_n_iter:
        return grid, coef, gaps, [1] * len(grid)
    return grid, coef, gaps


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
    """`enet_path` with an `l1_ratio` of 1.

    >>> lasso_path([[-1], [1]], [-2, 2], alphas=3, eps=0.25)[1].round(12)
    array([[0. , 1. , 1.5]])
    """
    return enet_path(X, y, l1_ratio=1.0, **options)


def alpha_grid(sizes: Sizes, l1_ratio: float, eps: float, alphas: Any, count: Any = None) -> Array:
    """The alphas of a path, in falling order.

    `alphas` is either the values or their number, which older scikit-learn took as `count`. Given
    a number, they go from the least alpha that leaves every coefficient 0 to `eps` times that.
    """
    if alphas is None or isinstance(alphas, str):
        alphas = count if isinstance(count, Integral) else _DEFAULT_COUNT
    if not isinstance(alphas, Integral):
        return np.sort(checked_alphas(alphas, may_be_zero=True))[::-1]
    if not (l1_ratio and eps > 0 and int(alphas) > 0):
        raise OptionError("An automatic grid needs l1_ratio, eps and a count above 0. Give alphas.")
    largest = np.exp2(sizes.largest) / l1_ratio
    resolution = np.finfo(float).resolution
    if largest > resolution:
        return np.geomspace(largest, largest * eps, int(alphas))
    return np.full(int(alphas), resolution)  # scikit-learn's grid for a y that X cannot explain


def checked_alphas(given: Any, may_be_zero: bool) -> Array:
    """The user's alphas as a flat array, refused in scikit-learn's words if any is unusable."""
    alphas = np.asarray(given, dtype=np.float64).ravel()
    wrong = ~np.isfinite(alphas) | (alphas < 0 if may_be_zero else alphas <= 0)
    if not len(alphas):
        raise OptionError("alphas is empty. Give one or more.")
    if wrong.any():
        i = int(wrong.argmax())
        raise OptionError(
            f"alphas[{i}] == {alphas[i]}, must be {'>=' if may_be_zero else '>'} 0.0."
        )
    return alphas
