"""Puts the answer of an iterative solver through the check, on the rows that it stored."""

from lineal.kernels import Array, dd
from lineal.solvers import Solution, SolverInfo
from lineal.solvers.check import ENOUGH, judged
from lineal.solvers.matrix.chunked import ChunkedOperator
from lineal.solvers.matrix.coordinates import Coordinates
from lineal.solvers.rows.proving import proved_curvature
from lineal.solvers.rows.refinement import Objective, check, refine
from lineal.support.messages import Note

_REMEDY = "Remove nearly redundant columns, or add a ridge penalty."
_ALL_BUT_PERFECT = 1e-8
"""With less than this share of the target's squares left, standard errors are tiny yardsticks."""
_FAIR = 5.0
"""A formula's columns are stored in float64, and give so many digits even by those."""


def digits_at(design: Coordinates, theta: Array) -> float:
    """The correct digits of these coefficients, as they are; 0 if none can be proved."""
    operator, objective = _objective(design)
    curvature = proved_curvature(operator, objective.ridges)
    if curvature is None:
        return 0.0
    return check(objective, curvature, dd.promote(operator.coef_from(design, theta))).digits


def refined_solution(
    design: Coordinates, theta: Array, info: SolverInfo, least_norm: bool
) -> Solution:
    """The solution from these coefficients, refined until it passes; or else with a warning."""
    operator, objective = _objective(design)
    curvature = proved_curvature(operator, objective.ridges)
    # The check's own columns are scaled, so it cannot tell which of many answers is the shortest.
    if curvature is None or (least_norm and curvature.null.size):
        coef = design.coef(theta)
        squares = design.sweep(-theta, 1.0)[1] - design.penalty(theta)
        digits = 0.0
    else:
        found = refine(objective, curvature, dd.promote(operator.coef_from(design, theta)))
        coef = operator.model_coef(found.coef, found.gradient.intercept)
        squares = found.gradient.rss
        digits = found.digits
        is_all_but_perfect = squares <= _ALL_BUT_PERFECT * design.total
        if operator.stored_rounding and is_all_but_perfect and _FAIR <= digits < ENOUGH:
            text = f"A coefficient near 0 may have only {int(digits)} correct digits, since the "
            note = Note(text + "fit is all but perfect.")
            return design.solution_of(coef, squares, info, (note,), digits)
    info, notes = judged(info, (), digits, _REMEDY)
    return design.solution_of(coef, squares, info, notes, digits)


def _objective(design: Coordinates) -> tuple[ChunkedOperator, Objective]:
    """The stored rows and their loss, in the form that the check takes."""
    matrix = design.matrix
    operator = ChunkedOperator(matrix)
    objective = Objective(
        operator,
        response=0,
        ridges=operator.ridge_from(design),
        mixed=matrix.shifting is not None and matrix.coding.basis.plan.degree > 1,
        ordinary=design.ridge is None,
    )
    return operator, objective
