"""The information criteria, of one fit or of many at once."""

import numpy as np

from lineal.kernels import Array


def aic(loglik: float | Array, n_parameters: int | Array) -> Array:
    """Akaike's: -2 log L + 2 k."""
    return np.asarray(-2 * loglik + 2 * n_parameters)


def bic(loglik: float | Array, n_parameters: int | Array, n: float | Array) -> Array:
    """Schwarz's: -2 log L + k log n."""
    return np.asarray(-2 * loglik + np.log(n) * n_parameters)
