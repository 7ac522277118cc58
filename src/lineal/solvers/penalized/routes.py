"""The cost model: whether a problem is solved from its summary, or from its rows."""

from contextlib import closing

from lineal.design import MAX_COLUMNS
from lineal.solvers import Problem
from lineal.solvers.penalized.penalties import PenaltySpec

_NARROW = 64
"""Up to this many columns the summary costs next to nothing, and gives the last digits too."""


def reason_for_rows(rows: int, columns: int, entries: int | None, spec: PenaltySpec) -> str | None:
    """Why X itself is the better route; None if the summary is. `entries` are a sparse X's.

    A summary takes np² + p³ operations, and 16p² bytes. Up to 5,000 columns a fit that makes none
    must keep a copy of X, to make it from later, so that copy must be the smaller.
    """
    if columns <= _NARROW:
        return None
    if entries is not None:
        is_smaller = columns > MAX_COLUMNS or 12 * entries + 16 * rows < 16 * columns**2
        return f"X is sparse, so a step reads only its {entries:,} entries." if is_smaller else None
    shape = f"X has {columns:,} columns and {rows:,} rows, so"
    if spec.is_ridge:
        return f"{shape} the products of the rows are the fewer." if rows < columns else None
    if columns > MAX_COLUMNS or (columns > 200 and rows < columns * (1 + (columns > 500))):
        return f"{shape} it works on those that may have a coefficient."
    return None


def chosen_reason(problem: Problem, spec: PenaltySpec) -> str | None:
    """`reason_for_rows` of a problem, if its columns are known before its rows are read."""
    plan, passes = problem.plan, problem.passes
    if not plan.is_plain or passes.is_remote or not passes.replayable:
        return None
    width, rows = plan.n_predictors, passes.n_rows
    if problem.extended and width <= MAX_COLUMNS:
        return None
    if rows is None and width > 500:  # a file, of which only the start need be counted
        rows = 0
        with closing(passes.walk("This fit")) as batches:  # type: ignore[type-var]
            for batch in batches:
                if (rows := rows + batch.count) > 2 * width:
                    break
    return None if rows is None else reason_for_rows(rows, width, passes.nonzeros, spec)
