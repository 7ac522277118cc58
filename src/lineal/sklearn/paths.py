"""The coefficients of the lasso and the elastic net along a path of alphas."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet

from lineal.errors import DataError, OptionError
from lineal.kernels import Array
from lineal.messages import spell
from lineal.sklearn.sample import read_sample
from lineal.sklearn.spelling import as_parameter
from lineal.solvers.check import PATH_GAP, path_note
from lineal.solvers.penalized.lasso import GAP
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.routing.alphas import Sizes
from lineal.solvers.routing.paths import goes_by_rows, whole_path

_WITHOUT_EFFECT = (
    *("precompute", "Xy", "copy_X", "coef_init", "verbose", "check_input"),
    *("max_iter", "random_state", "selection"),
)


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

    >>> enet_path([[-1], [1]], [-2, 2], alphas=[4, 1])[1]
    array([[0., 1.]])
    """
    if unknown := [name for name in others if name not in _WITHOUT_EFFECT]:
        raise OptionError(f"Unexpected parameters: {', '.join(unknown)}.")
    settings = ElasticNet(l1_ratio=l1_ratio, positive=positive, fit_intercept=False)
    sample = read_sample(settings, X, y, sample_weight)
    spec = PenaltySpec(l1_ratio, positive=positive)
    if sample.y.ndim > 1:
        raise DataError("y has two dimensions. For a multi-task path, use scikit-learn's function.")
    with sample.checking():
        by_rows = goes_by_rows(sample.task, spec)
        grid = alpha_grid(Sizes.of(sample.task, spec, by_rows), l1_ratio, eps, alphas, n_alphas)
        path = whole_path(sample.task, spec, grid, by_rows, gap=min(max(tol, GAP), PATH_GAP))
    if not path.passed.all():
        warnings.warn(spell(path_note("path").text, as_parameter), ConvergenceWarning, stacklevel=2)
    mean_square = np.average(np.square(sample.y, dtype=np.float64), weights=sample.weights)
    found = grid, path.coef.T.astype(sample.X.dtype, copy=False), path.gaps * mean_square
    return (*found, [1] * len(grid)) if return_n_iter else found


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
    """`enet_path` with an `l1_ratio` of 1.

    >>> lasso_path([[-1], [1]], [-2, 2], alphas=3, eps=0.25)[1].round(12)
    array([[0. , 1. , 1.5]])
    """
    return enet_path(X, y, l1_ratio=1.0, **options)


def alpha_grid(sizes: Sizes, l1_ratio: float, eps: float, alphas: Any, count: Any = None) -> Array:
    """Falling, from the least alpha that leaves every coefficient 0 to `eps` times that.

    `alphas` may be the values or their number. In older scikit-learn, that was another argument.
    """
    if alphas is None or isinstance(alphas, str):
        alphas = count if isinstance(count, Integral) else 100
    if not isinstance(alphas, Integral):
        return np.sort(checked_alphas(alphas, may_be_zero=True))[::-1]
    if not (l1_ratio and eps > 0 and int(alphas) > 0):
        raise OptionError("An automatic grid needs l1_ratio, eps and a count above 0. Give alphas.")
    top, least = np.exp2(sizes.largest) / l1_ratio, np.finfo(float).resolution
    return np.geomspace(top, top * eps, int(alphas)) if top > least else np.full(int(alphas), least)


def checked_alphas(given: Any, may_be_zero: bool) -> Array:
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
