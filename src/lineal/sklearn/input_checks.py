"""Checks an estimator's parameters and data, with the refusals that scikit-learn would make."""

import math
import sys
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, validate_data

from lineal.errors import DataError, OptionError
from lineal.kernels import Array
from lineal.kernels.backend import usable_cores
from lineal.sklearn.training_data import TrainingData

_UPPER_LIMITS = {"alpha": sys.float_info.max, "l1_ratio": 1, "eps": math.inf}
"""The parameters that are numbers from 0 up to a limit."""
_FLOATS = {np.dtype(np.float64), np.dtype(np.float32)}


def read_training_data(
    estimator: Any, X: Any, y: Any, sample_weight: Any, reset: bool = True
) -> TrainingData:
    """The checked data. With `reset`, the estimator learns the number and names of X's columns.

    Without it, they must be those that it has learned. NaN is looked for later, at no cost: see
    `TrainingData.checking`.
    """
    _check_parameters(estimator)
    if reset and _needs_no_conversion(X, y):
        # scikit-learn's checks would take longer than a small fit.
        estimator.n_features_in_ = X.shape[1]
        vars(estimator).pop("feature_names_in_", None)
    else:
        X, y = validate_data(
            estimator,
            X,
            y,
            reset=reset,
            accept_sparse=("csr", "csc"),
            y_numeric=True,
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
            multi_output=True,
        )
    if not isinstance(y, np.ndarray):
        y = y.toarray()
    weights = None if sample_weight is None else _checked_weights(sample_weight, len(y))

    names = list(getattr(estimator, "feature_names_in_", ()))
    are_names_distinct = names and len({"Intercept", *names}) > len(names)
    threads = usable_cores()
    jobs = getattr(estimator, "n_jobs", None)
    if jobs and jobs > 0:
        threads = min(jobs, threads)
    return TrainingData(
        X,
        y,
        weights,
        intercept=bool(estimator.fit_intercept),
        names=names if are_names_distinct else None,
        threads=threads,
    )


def _checked_weights(given: Any, n_rows: int) -> Array:
    """A weight for each row, from that or from one number for them all."""
    if np.isscalar(given):
        given = np.full(n_rows, given)
    weights = check_array(
        given, ensure_2d=False, allow_nd=True, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        remedy = "Flatten it with np.ravel" if weights.size == n_rows else "Give one for each row"
        raise DataError(
            f"sample_weight has the shape {weights.shape}, and must have the shape ({n_rows},). "
            f"{remedy}."
        )
    if weights.min() < 0:
        raise DataError(
            f"Negative values are refused in sample_weight, and its least is {weights.min():g}. "
            "Give weights of 0 or more."
        )
    if not weights.any():
        raise DataError("Every sample weight is zero. Give some rows a positive weight.")
    return weights


def _needs_no_conversion(X: Any, y: Any) -> bool:
    """Whether X and y are already float arrays, not empty, whose shapes agree."""
    is_matrix = type(X) is np.ndarray or getattr(X, "format", None) in ("csr", "csc")
    if not (is_matrix and type(y) is np.ndarray and X.ndim == 2 and y.ndim in (1, 2)):
        return False
    return {X.dtype, y.dtype} <= _FLOATS and X.shape[0] == len(y) and X.shape[1] * y.size > 0


def _check_parameters(estimator: Any) -> None:
    """Checks the parameters that have an effect here. As in scikit-learn, True is a number."""
    for name, value in vars(estimator).items():
        if name in ("fit_intercept", "positive") and not isinstance(value, bool | np.bool_):
            raise OptionError(f"The {name!r} parameter must be True or False, not {value!r}.")
        if most := _UPPER_LIMITS.get(name):
            values = [value] if type(value) is float else np.ravel(value).tolist()
            if not values or not all(isinstance(v, Real) and 0 <= float(v) <= most for v in values):
                span = "from 0 to 1" if most == 1 else "finite, and 0 or more"
                raise OptionError(f"The {name!r} parameter must be {span}, not {value!r}.")


def check_not_boolean(cv: Any) -> None:
    """Refuses ``cv=True``, which would pass for one fold."""
    if isinstance(cv, bool | np.bool_):
        raise OptionError(
            f"cv={cv} is not a number of folds. Give 2 or more, or a splitter, or leave it out."
        )
