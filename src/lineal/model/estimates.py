"""The coefficient table of a model."""

from typing import NamedTuple

import numpy as np

from lineal.inference import statistics
from lineal.kernels import Array
from lineal.model.record import Model


class Estimates(NamedTuple):
    """NaN where a value is undefined, or refused."""

    coef: Array
    se: Array
    t: Array
    p: Array
    lower: Array
    upper: Array


def t_values(model: Model) -> Array:
    with np.errstate(all="ignore"):
        return model.solution.coef / model.se


def p_values(model: Model) -> Array:
    return statistics.t_p_values(t_values(model), model.covariance.df(model.solution))


def limits(model: Model, level: float) -> tuple[Array, Array]:
    margin = model.se * statistics.t_quantile(level, model.covariance.df(model.solution))
    return model.solution.coef - margin, model.solution.coef + margin


def estimates(model: Model, level: float = 0.95) -> Estimates:
    coef = model.solution.coef
    if model.solution.refusal is not None:
        return Estimates(coef, *[np.full(len(coef), np.nan)] * 5)
    return Estimates(coef, model.se, t_values(model), p_values(model), *limits(model, level))
