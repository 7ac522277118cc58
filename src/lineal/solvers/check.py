"""The check that stands between every route and its caller. It turns error bounds into `digits`.

A route proposes coefficients. The gradient there, taken from whatever the route solved from, and
the conditioning of the columns bound each coefficient's error. Those bounds are the route's
`Evidence`, and `lineal.kernels.relative_error` says what they are measured against.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from lineal.kernels import Array
from lineal.kernels.relative_error import Evidence, relative_error
from lineal.solvers.info import SolverInfo
from lineal.support.messages import Note, advice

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

_LEAST_ERROR = 1e-15
_GAP_ROUNDING = 1e-15
"""The share of ‖y‖² that a duality gap in float64 cannot see."""


def digits_of(evidence: Evidence) -> Any:
    """The correct digits of the least accurate coefficient, from 0 to 15, for each response."""
    error = relative_error(evidence)
    if np.ndim(error):
        return 0.0 - np.log10(np.fmin(np.maximum(error, _LEAST_ERROR), 1.0))
    return -math.log10(max(error, _LEAST_ERROR)) if error < 1 else 0.0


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
