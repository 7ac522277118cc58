"""The fit of y - b d on the instruments and the other terms, for every b at once."""

import math
from typing import NamedTuple

import numpy as np

from lineal.inference import Estimates
from lineal.inference.covariances import CovarianceEstimator
from lineal.kernels import Array, DoubleDouble, dd
from lineal.kinds.projection import ProjectionFitter
from lineal.moments.restricting import Combination
from lineal.solvers.panel.instruments import Stages


class ReducedForm(NamedTuple):
    """The effects of the instruments on y - b d, and their covariance, as polynomials in t.

    Here b = centre + t × unit, which keeps all the polynomials' coefficients of one size.
    """

    centre: float
    unit: float
    effects: Array
    """g(t) = effects[0] + t effects[1], on orthonormal instruments less the other terms."""
    meats: Array
    """V(t) = meats[0] + t meats[1] + t² meats[2]."""
    df: int
    """The denominator's degrees of freedom in a test of the effects."""


class _Regression(NamedTuple):
    """One response on the instruments and the other terms."""

    effects: Array
    meat: Array
    length: float
    """That of the residuals."""
    df: int


def reduced_form(
    inner: ProjectionFitter, stages: Stages, estimator: CovarianceEstimator
) -> ReducedForm:
    """That of a model with one instrumented column d.

    Every meat is quadratic in the residuals, so three regressions give it for all b: those of u,
    of d, and of their difference. Here u is the residual of ordinary least squares. The response
    itself may be nearly a multiple of d, and so is the second stage's residual when the
    instruments are weak.
    """
    gram = inner.joint.summary().gram()[0]
    beyond_controls = _complement(stages.basis.T @ gram @ stages.controls)
    excluded = gram @ stages.basis @ beyond_controls

    def regress(response: DoubleDouble) -> _Regression:
        solved = inner.joint.solve(stages.exogenous, Combination(response, 0))
        estimates = inner.finish(solved, estimator).estimates
        return _along(estimates, directions=solved.orthonormal.T @ excluded)

    ordinary = stages.ordinary
    column = ordinary.columns[:, :, 0]
    of_u = regress(ordinary.residual)
    of_d = regress(column)
    # A power of two, so that d times it is exact.
    step = 2.0 ** round(math.log2(of_u.length / of_d.length)) if of_u.length * of_d.length else 1.0
    of_difference = regress(dd.add(ordinary.residual, -step * column))

    quadratic = step**2 * of_d.meat
    linear = of_difference.meat - of_u.meat - quadratic
    if not of_d.length:  # The instruments give d exactly. Rounding must not grow with t.
        linear = np.zeros_like(linear)
    exponent = int(ordinary.coef_exponents[0])
    return ReducedForm(
        centre=math.ldexp(ordinary.coef[0], exponent),
        unit=math.ldexp(step, exponent),
        effects=np.array([of_u.effects, -step * of_d.effects]),
        meats=np.array([of_u.meat, linear, quadratic]),
        df=of_u.df,
    )


def _complement(columns: Array) -> Array:
    """An orthonormal basis of all that is perpendicular to these independent columns."""
    return np.linalg.qr(columns, "complete").Q[:, columns.shape[1] :]


def _along(estimates: Estimates, directions: Array) -> _Regression:
    """The effects along these directions in q, in the units in which the response was given."""
    solution = estimates.solution
    factorization = solution.factorization
    assert factorization is not None
    scale = 2.0 ** int(solution.coding.exponents[-1])
    return _Regression(
        effects=scale * factorization.effects[factorization.kept] @ directions,
        meat=scale**2 * directions.T @ estimates.covariance.times(solution, directions),
        length=scale * math.sqrt(solution.rss),
        df=estimates.covariance.df(solution),
    )
