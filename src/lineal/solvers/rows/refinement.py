"""Checks coefficients against the rows, and refines them until they pass or can get no better.

Each round takes the gradient from the rows, bounds the errors by the curvature, and steps towards
the minimum. The gradient is in float64 for as long as its rounding allows, then in double-double:
the iterative refinement of Demmel and others (2006).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.kernels.relative_error import Evidence, Intercept
from lineal.linalg.conjugate_gradients import dot, length_of
from lineal.solvers.check import ENOUGH, EPSILON, digits_of
from lineal.solvers.matrix.operator import Gradient, Operator
from lineal.solvers.rows.curvature import Curvature

ROUNDING = 4 * EPSILON
"""The error of a product with X in float64, as a share of the lengths that enter it."""
_EXTENDED_ROUNDING = 2.0**-100
_AIM = 10.0**-ENOUGH / 4
"""The relative error that a step aims for, so that the next check is passed."""
_LEAST_GAIN = 2.0
"""A round that does not shorten the distance by this factor has stalled."""
_MOST_ROUNDS = 24
_CHANCE = 30.0
"""One random null vector may understate the drift along them all by about this factor."""


@dataclass(frozen=True, eq=False)
class Objective:
    """‖y - Xb‖² / 2 + Σ ridges b² / 2 + Σ pull b, for one response of an operator.

    A lasso whose signs are known has this form, with l1 times the signs as its `pull`.
    """

    operator: Operator
    response: int
    ridges: Array
    pull: Array | None = None
    least_norm: bool = False
    """Whether only the shortest of several minima will do."""
    mixed: bool = False
    """Whether the model's coefficients are sums of these, which may cancel."""
    ordinary: bool = False
    """Whether a coefficient near 0 may be measured by its standard error, as in an ordinary fit."""

    def pulls(self, coef: DoubleDouble) -> Array:
        """The penalty's own gradient."""
        return self.ridges * coef[0] + (0 if self.pull is None else self.pull)

    def gradient(self, coef: DoubleDouble, extended: bool) -> Gradient:
        """The negative gradient with the penalty's part, and the residuals' own RSS."""
        if not extended:
            found = self.operator.gradient(coef[0], self.response)
            found.descent[0] -= self.pulls(coef)
            return found
        found = self.operator.extended_gradient(coef, self.response)
        descent = dd.add(found.descent, -dd.multiply(dd.promote(self.ridges), coef))
        if self.pull is not None:
            descent = dd.add(descent, dd.promote(-self.pull))
        return found._replace(descent=descent)


class Checked(NamedTuple):
    """Some coefficients, and what the check found of them."""

    coef: DoubleDouble
    gradient: Gradient
    distance: float
    """From the minimum, as the gradient shows it."""
    rounding: float
    """The further distance that rounding may hide."""
    noise: float
    """The rounding of the gradient, for a column of length 1."""
    digits: float
    extended: bool


def check(
    objective: Objective, curvature: Curvature, coef: DoubleDouble, extended: bool = False
) -> Checked:
    """The verdict on these coefficients, from one gradient."""
    operator = objective.operator
    coef = coef if extended else dd.promote(coef[0])
    gradient = objective.gradient(coef, extended)
    lengths = np.sqrt(operator.norms**2 + objective.ridges)
    residual = math.sqrt(gradient.rss)
    target = float(operator.target_norms[objective.response])

    # Rounding enters the residuals, and then their products with the columns.
    unit = (_EXTENDED_ROUNDING if extended else ROUNDING) + operator.stored_rounding
    offsets = operator.centres * operator.scale * operator.total_weight**0.5
    sizes = np.hypot(operator.norms, offsets) if extended else operator.norms
    of_residuals = unit * (target + length_of(coef[0] * sizes))
    reach = operator.norms * curvature.spreads
    rounding = of_residuals * min(1.0, length_of(reach)) + unit * residual * reach.max(initial=0)

    if operator.scale_rounding:
        rounding += operator.scale_rounding * length_of(objective.pulls(coef) * curvature.spreads)

    distance = curvature.distance(gradient.descent[0])
    errors = (distance + rounding) * curvature.spreads
    if objective.least_norm:
        errors += _drift(curvature.null, coef[0])
    intercept = None
    if operator.has_intercept:
        level = gradient.intercept * operator.total_weight**0.5
        of_level = of_residuals + unit * (abs(level) + dot(abs(offsets), abs(coef[0])))
        intercept = Intercept(level, offsets, of_level)
    evidence = Evidence(
        slopes=coef[0],
        errors=errors,
        lengths=lengths,
        units=operator.scale,
        residual=residual,
        target=target,
        rows=operator.n,
        intercept=intercept,
        l1=None if objective.pull is None else abs(objective.pull),
    )
    digits = float(digits_of(evidence))
    is_ordinary = objective.ordinary and not curvature.null.size and operator.n > len(lengths) + 1
    if is_ordinary or objective.mixed:
        # No sum of the coefficients is off by more standard errors than the distance over sigma.
        doubt = np.array([distance + rounding])
        one = np.ones(1)
        in_errors = float(
            digits_of(Evidence(0 * one, doubt, one, one, residual, target, operator.n))
        )
        if objective.mixed:
            digits = min(digits, in_errors)
        if is_ordinary:
            digits = max(digits, in_errors)
    return Checked(coef, gradient, distance, rounding, of_residuals, digits, extended)


def _drift(null: Array, coef: Array) -> Array | float:
    """How far each coefficient may be from the least norm, which is orthogonal to null vectors."""
    if not null.size:
        return 0.0
    shares = abs(np.einsum("j,jk", coef, null))
    return _CHANCE * np.einsum("jk,k", np.minimum(_CHANCE * abs(null), 1), shares)


def refine(
    objective: Objective, curvature: Curvature, start: DoubleDouble, exhaustive: bool = False
) -> Checked:
    """The first coefficients that pass, from `start`; or else the last, where progress stalled.

    An `exhaustive` refinement goes on to the limit of double-double.
    """
    coef, extended, last = start, exhaustive, math.inf
    may_have_drifted = objective.least_norm and curvature.null.size > 0
    for _ in range(_MOST_ROUNDS):
        found = check(objective, curvature, coef, extended)
        if found.digits >= ENOUGH and not exhaustive:
            break
        has_stalled = not found.rounding < found.distance < last / _LEAST_GAIN
        if has_stalled and extended:
            break
        if has_stalled:
            if may_have_drifted:  # A gradient's rounding in float64 has a part along null vectors.
                coef = dd.add(coef, dd.promote(-curvature.drift(coef[0])))
            extended, last = True, math.inf
            continue
        tolerance = found.rounding / 2
        if not exhaustive:
            tolerance = max(tolerance, found.distance * _AIM * 10**found.digits)
        step = curvature.step(found.gradient.descent[0], tolerance)
        coef, last = dd.add(found.coef, dd.promote(step)), found.distance
    return found
