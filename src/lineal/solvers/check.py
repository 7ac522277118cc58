"""The check that stands between every route and its caller. It turns error bounds into `digits`.

A route proposes coefficients. The gradient there, taken from whatever the route solved from, and
the conditioning of the columns bound each coefficient's error. This module holds those bounds
against the coefficients, in units that no single column can dominate: a coefficient's *effect*,
which is the coefficient times the length of its column. A ridge counts as extra rows of a column.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.messages import Note, advice
from lineal.solvers.info import SolverInfo

ENOUGH = 9.0
"""The digits with which an answer passes. The bounds are cautious, so it then has 10 or more."""
EPSILON = 2.0**-52
"""The spacing of float64 numbers near 1."""
PATH_GAP = 1e-8
"""The duality gap, as a share of ‖y‖², that the many fits along a path reach."""
PATH_DIGITS = 6.0
"""A fit on a path also passes with so many digits, which leave its objective far nearer."""
PATH_EXCESS = 1e-7
"""The share of its own objective by which a fit on a path may exceed the minimum."""

_MOST_DIGITS = 15.0
_TINY = 1e-280
"""Keeps a column or a response of zeros, whose errors are 0 too, from dividing by 0."""
_LOST_IN_ROUNDING = 1e-15
"""A typical effect below this share of ‖y‖ is the rounding of y: the fit is perfect."""
_PERFECT_YARDSTICK = 1e-8
"""In a perfect fit, the share of ‖y‖ against which a coefficient near 0 is measured."""
_GAP_ROUNDING = 1e-15
"""The share of ‖y‖² that a duality gap in float64 cannot see."""


class Intercept(NamedTuple):
    """What the check needs of the intercept, which is the mean of y - Xb."""

    effect: Any
    """The intercept times the length of the constant column."""
    offsets: Array
    """How far that effect moves for a unit of each slope's: the column's mean, over its spread."""
    rounding: Any = 0.0
    """The error of the effect that the slopes' errors do not account for."""
    follows_slopes: bool = True
    """Whether the slopes' errors pass on to it. If not, `rounding` is all of its error."""


class Evidence(NamedTuple):
    """A proposed answer, and bounds on its errors. For several responses, a row for each."""

    effects: Array
    """Each slope times its column's length. A slope that is held at 0 has an effect of 0."""
    errors: Array
    """A bound on each effect's error."""
    lengths: Array
    """Each effect over its slope in the user's units, or any one multiple of those."""
    residual: Any
    """‖r‖."""
    target: Any
    """‖y‖, about its mean if there is an intercept."""
    rows: int
    intercept: Intercept | None = None
    thresholds: Array | None = None
    """How much an l1 penalty takes off each effect."""


def relative_error(evidence: Evidence) -> Array:
    """The greatest of error / max(abs(effect), a floor), for each response.

    The floor is the typical effect. For a very short column that would allow any slope at all, so
    it is never more than the column's effect at the largest of the slopes.
    """
    sizes = abs(evidence.effects)
    typical = _typical_effect(sizes, evidence)
    lengths = evidence.lengths + _TINY
    largest = (sizes / lengths).max(axis=-1, initial=0, keepdims=True)
    floors = np.minimum(typical[..., None], np.where(largest, largest * lengths, np.inf)) + _TINY
    if evidence.thresholds is not None:
        # A slope that has only just entered a lasso is the difference of two such amounts.
        deviation = np.asarray(evidence.residual / evidence.rows**0.5)[..., None]
        floors = np.maximum(floors, np.minimum(evidence.thresholds, deviation))
    worst = (evidence.errors / np.maximum(sizes, floors)).max(axis=-1, initial=0)
    if (intercept := evidence.intercept) is None:
        return worst
    error = intercept.rounding
    if intercept.follows_slopes:
        moves = intercept.offsets * evidence.errors
        error = error + np.sqrt((moves * moves).sum(axis=-1))
    through_slopes = (abs(intercept.offsets) * floors * (sizes > 0)).max(axis=-1, initial=0)
    floor = np.maximum(typical, through_slopes) + _TINY
    return np.maximum(worst, error / np.maximum(abs(intercept.effect), floor))


def digits_of(error: Any) -> Any:
    """A relative error as a number of digits, from 0 to 15. NaN gives 0."""
    return 0.0 - np.log10(np.fmin(np.maximum(error, 10**-_MOST_DIGITS), 1.0))


def _typical_effect(sizes: Array, evidence: Evidence) -> Array:
    """What a coefficient near 0 is measured against.

    It is the lower quartile of the effects that are not 0, or the residuals' standard deviation
    if that is less. In these units, no standard error is below that deviation.
    """
    width = sizes.shape[-1]
    free = (sizes > 0).sum(axis=-1)
    typical = np.zeros(np.shape(free))
    if width:
        place = np.minimum(width - free + free // 4, width - 1)
        ordered = np.sort(sizes, axis=-1)
        typical = ordered[place] if sizes.ndim == 1 else ordered[np.arange(len(place)), place]
    df_resid = evidence.rows - free - (evidence.intercept is not None)
    sigma = evidence.residual / np.sqrt(np.maximum(df_resid, 1))
    typical = np.where((df_resid > 0) & ((sigma < typical) | (free == 0)), sigma, typical)
    is_perfect = typical <= _LOST_IN_ROUNDING * evidence.target
    return np.where(is_perfect, _PERFECT_YARDSTICK * evidence.target, typical)


def passes_on_path(gaps: Array, objectives: Array, wanted: float = PATH_GAP) -> Array:
    """Which fits of a path are near enough their minima. All three are shares of ‖y‖².

    A gap that is small beside ‖y‖² proves nothing where one column explains nearly all of y, so it
    must also be small beside the objective that is left.
    """
    return (gaps <= wanted) & (gaps + _GAP_ROUNDING <= PATH_EXCESS * objectives)


def judged(
    info: SolverInfo, notes: tuple[Note, ...], digits: float, remedy: str | None = None
) -> tuple[SolverInfo, tuple[Note, ...]]:
    """A solver's record and notes. Unless its answer passes it has not converged, and it warns."""
    if digits >= ENOUGH:
        return info, notes
    return replace(info, converged=False), (*notes, shortfall_note(digits, remedy))


def shortfall_note(digits: float, remedy: str | None = None) -> Note:
    """The warning for an answer that did not pass, when no safer route is left."""
    count = int(digits)
    outcome = f"as few as {count} correct digits" if count > 1 else "no correct digits"
    text = f"The fit did not converge: its coefficients may have {outcome}. "
    usual = advice("remove nearly redundant columns", "give the columns more similar units")
    return Note(text + (remedy or usual), warn=True)


def path_note(what: str) -> Note:
    """The warning for a path on which some fits did not pass."""
    text = f"Some fits of the {what} did not converge, so their minimum may be lower. "
    return Note(text + advice("remove nearly redundant columns", "use larger alphas"), warn=True)
