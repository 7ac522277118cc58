"""Inverts the test of Anderson and Rubin (1949): finds every coefficient that it accepts."""

import itertools
import math

import numpy as np
from scipy.linalg import eigvals
from scipy.optimize import brentq
from scipy.special import fdtri

from lineal.errors import UnavailableError
from lineal.inference.statistics import f_p_value
from lineal.inference.wald import SINGULAR
from lineal.kernels import Array
from lineal.kinds.instrumented.reduced_form import ReducedForm

_NEGATIVE = 1e-9
"""A negative variance over this share of the meats' size is more than the rounding of 0."""
_FARTHEST = 1e30
"""A root beyond this is an infinite eigenvalue, which rounding has made finite."""
_MOST_STEPS = 1000
"""Enough to bisect from `_FARTHEST` to the last digit of a root."""


def f_statistic(form: ReducedForm, coefficient: float) -> float:
    """The F that tests this value of the coefficient."""
    return _f_at(form, (coefficient - form.centre) / form.unit)


def accepted_intervals(form: ReducedForm, level: float) -> list[tuple[float, float]]:
    """The coefficients whose p is at least 1 - level, as intervals in increasing order.

    The verdict can change only at an eigenvalue from `_possible_ends`. So one probe between each
    two neighbours finds every interval, and its ends are then refined to the last digit.
    """
    count = form.effects.shape[1]

    def margin(t: float) -> float:
        return f_p_value(_f_at(form, t), count, form.df) - (1 - level)

    probes = _probes(form, critical=count * float(fdtri(count, form.df, level)))
    if all(math.isinf(_f_at(form, t)) for t in probes):
        raise _singular()
    is_accepted = {t: margin(t) >= 0 for t in probes}
    ends = [-math.inf] if is_accepted[probes[0]] else []
    for left, right in itertools.pairwise(probes):
        if is_accepted[left] != is_accepted[right]:
            ends.append(brentq(margin, left, right, xtol=1e-300, maxiter=_MOST_STEPS))
    if is_accepted[probes[-1]]:
        ends.append(math.inf)
    coefficients = [form.centre + form.unit * float(t) for t in ends]
    return list(zip(coefficients[::2], coefficients[1::2], strict=True))


def _f_at(form: ReducedForm, t: float) -> float:
    """F = gᵀ V⁻¹ g / k, for k instruments. It is infinite where V is singular."""
    effects = form.effects[0] + t * form.effects[1]
    terms = form.meats * np.array([1, t, t * t])[:, None, None]
    sizes, axes = np.linalg.eigh(terms.sum(axis=0))
    if sizes[0] < -_NEGATIVE * abs(terms).max():
        raise UnavailableError(
            "The two-way covariance of the instruments' effects has a negative variance for some "
            "values of the coefficient, which so cannot be tested. Cluster one way."
        )
    if sizes[0] <= SINGULAR * abs(terms).max():
        return math.inf
    return float((effects @ axes) ** 2 @ (1 / sizes)) / len(effects)


def _singular() -> UnavailableError:
    return UnavailableError(
        "The covariance of the instruments' effects is singular, as with no more clusters than "
        "instruments. Use fewer instruments, or another kind of standard error."
    )


def _probes(form: ReducedForm, critical: float) -> list[float]:
    """Increasing values of t, with at least one in each stretch between the possible ends."""
    constant, slope = form.effects
    estimate = -(constant @ slope) / (slope @ slope)  # that of two-stage least squares
    ends = np.sort(np.append(_possible_ends(form, critical), estimate))
    below = ends[0] - 1 - abs(ends[0])
    above = ends[-1] + 1 + abs(ends[-1])
    between = (ends[:-1] + ends[1:]) / 2
    return np.unique([below, *between, estimate, above]).tolist()


def _possible_ends(form: ReducedForm, critical: float) -> Array:
    """Every t at which gᵀ V⁻¹ g equals `critical` or V is singular, among some others.

    The determinant of [[V, g], [gᵀ, critical]] is det V × (critical - gᵀ V⁻¹ g), and that matrix
    is quadratic in t.
    """
    count = form.effects.shape[1]
    # In units of the errors, so that the corner is neither lost beside V nor swamps it.
    variance = abs(form.meats).max()
    if not 0 < variance < math.inf:
        raise _singular()
    meats = form.meats / variance
    effects = form.effects / math.sqrt(variance)
    bordered = np.zeros((3, count + 1, count + 1))
    bordered[:, :count, :count] = meats
    bordered[:2, :count, count] = effects
    bordered[:2, count, :count] = effects
    bordered[0, count, count] = critical
    return np.concatenate([_singular_points(bordered), _singular_points(meats)])


def _singular_points(matrices: Array) -> Array:
    """The real parts of the t for which A + t B + t² C is singular, from its companion pencil.

    Complex ones are kept, since rounding may make a pair of them from two close real roots.
    """
    constant, linear, quadratic = matrices
    zero = np.zeros_like(constant)
    identity = np.eye(len(constant))
    left = np.block([[zero, identity], [-constant, -linear]])
    right = np.block([[identity, zero], [zero, quadratic]])
    roots = eigvals(left, right)
    return roots.real[abs(roots) < _FARTHEST]
