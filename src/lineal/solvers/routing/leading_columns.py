"""Least squares with far more columns than rows, by only the columns that it takes to fit them.

Columns are kept from left to right. Once their rank reaches the number of rows the fit is exact,
and every later column is redundant without being tested.
"""

from dataclasses import replace

import numpy as np

from lineal.design import RowCounts, Selection
from lineal.design.plan import array_plan
from lineal.linalg.cautions.redundant_columns import too_few_rows
from lineal.linalg.factorize import enough_columns
from lineal.solvers import Solution, SolverInfo
from lineal.solvers.direct.normal import least_squares
from lineal.solvers.routing.held_rows import HeldRows
from lineal.solvers.routing.task import problem_of_rows
from lineal.solvers.rows.answers import RowAnswers
from lineal.support.messages import Note


def by_leading_columns(held: HeldRows, reason: str) -> Solution | None:
    """The solution that a summary of all the columns would give. None if the first fall short."""
    plan, operator = held.plan, held.operator
    X, y = operator.rows.values
    count = enough_columns(operator.n)
    names = tuple(plan.variables[j].name for j in range(count))
    singles = tuple(plan.variables[j].single for j in range(count))
    leading = problem_of_rows(
        array_plan(names, plan.intercept, singles),
        replace(operator.rows, values=(X[:, :count], y)),
        Selection(),
        RowCounts(operator.n),
        operator.threads,
    )
    exact = least_squares(leading, SolverInfo("normal", reason))
    if exact.rank != exact.n:
        return None

    first = int(plan.intercept)
    coef = np.append(exact.coef, np.full(X.shape[1] - count, np.nan))
    known = np.nan_to_num(coef)
    answers = RowAnswers(
        slopes=known[None, first:],
        intercepts=known[:1] * first,
        rss=np.zeros(1),
        digits=np.array([exact.digits]),
    )
    solution = held.solved(answers, known[None], exact.info, penalties=[]).solution()
    left_out = [solution.coding.names[j] for j in np.flatnonzero(np.isnan(coef))]
    notes = (Note(too_few_rows(left_out), warn=True), *exact.notes)
    return replace(solution, coef=coef, known_rank=exact.rank, notes=notes)
