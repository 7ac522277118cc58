"""The one place that chooses how a minimum is found. It knows the costs, and does no arithmetic."""

from contextlib import closing
from enum import Enum, auto
from typing import NamedTuple

from lineal.design import MAX_COLUMNS
from lineal.linalg.factorize import enough_columns
from lineal.solvers.problem import Problem
from lineal.support.messages import advice, option

MOST_DENSE_CELLS = 100_000_000
"""The largest X that a route may copy, or make dense, in the hope of more digits."""
_NARROW = 64
"""Up to this many columns the summary costs next to nothing, and gives the last digits too."""
_WIDE_FOR_SUMMARY = 500
"""Past so many columns, a summary of a few rows costs far more than those rows' own fit."""
_WIDE_FOR_LASSO = 200
"""Past so many columns, a working set is quicker than the summary if there are fewer rows."""
_VERY_WIDE_FOR_LASSO = 500
"""Past so many, it is quicker for up to three times as many rows."""

_FITS = "The summary fits in memory, and gives the exact answer"
_SPARSE_FITS = "X is sparse, but its summary fits in memory and gives standard errors. " + advice(
    "without those, " + option("solver", "lsmr") + " may be faster"
)


class Route(Enum):
    """A way to a minimum. Each proposes an answer that has been checked, or declines."""

    FLOAT64 = auto()
    """The summary, solved in float64 for the coefficients alone."""
    SUMMARY = auto()
    """The summary, solved in double-double, and summed again in it if need be."""
    LEADING_COLUMNS = auto()
    ROW_PRODUCTS = auto()
    CONJUGATE_GRADIENTS = auto()
    ROW_SPACE = auto()
    WORKING_SET = auto()
    LSMR = auto()


class Aim(Enum):
    """Which minimum is wanted."""

    ORDINARY = auto()
    """Least squares, with standard errors if they can be had."""
    PINV = auto()
    """The least norm, and the rank."""
    RIDGE = auto()
    """A ridge, or its limit: the least norm."""
    LASSO = auto()
    """A lasso or an elastic net, or any fit with no negative coefficients."""


class Shape(NamedTuple):
    """What the choice depends on."""

    rows: int | None
    """None if the routes on the rows cannot have them. Of a long file, only the first few."""
    columns: int
    entries: int | None = None
    """How many numbers of a sparse X are stored."""
    responses: int = 1
    is_in_memory: bool = True
    coefficients_only: bool = False
    """Whether the rest of the fit can wait until it is asked for."""
    too_many_levels: str | None = None
    """Why a formula's columns, now that they are known, are more than a summary holds."""


class Itinerary(NamedTuple):
    """The routes to try, the fastest first, and the reason for that one."""

    routes: tuple[Route, ...]
    reason: str

    @property
    def starts_on_rows(self) -> bool:
        return self.routes[0] not in (Route.FLOAT64, Route.SUMMARY)


def routes_for(shape: Shape, aim: Aim) -> Itinerary:
    """The routes for data of this shape."""
    if shape.too_many_levels:
        if aim is Aim.LASSO:
            return Itinerary((Route.WORKING_SET,), shape.too_many_levels)
        return Itinerary((Route.LSMR, Route.CONJUGATE_GRADIENTS), shape.too_many_levels)
    if aim is Aim.ORDINARY:
        return _ordinary(shape)
    if shape.rows is None or (reason := _reason_for_rows(shape, shape.rows, aim)) is None:
        return _from_summary(shape, aim)
    summary = (Route.SUMMARY,) if shape.columns <= MAX_COLUMNS else ()
    if aim is Aim.LASSO:
        return Itinerary((Route.WORKING_SET, *summary), reason)
    last_resort = summary or ((Route.LSMR,) if aim is Aim.RIDGE else ())
    if shape.rows >= shape.columns:
        safe = (*summary, Route.ROW_SPACE) if summary else (Route.ROW_SPACE, *last_resort)
        return Itinerary((Route.CONJUGATE_GRADIENTS, *safe), reason)
    routes = _quick_for_wide(shape, shape.rows) if aim is Aim.RIDGE else (Route.ROW_PRODUCTS,)
    return Itinerary((*routes, Route.ROW_SPACE, *last_resort), reason)


def _ordinary(shape: Shape) -> Itinerary:
    if shape.columns <= MAX_COLUMNS or shape.rows is None:
        if shape.entries is not None:
            return Itinerary((Route.SUMMARY,), _SPARSE_FITS)
        quick = (Route.FLOAT64,) if shape.coefficients_only else ()
        if shape.rows and shape.columns > max(_WIDE_FOR_SUMMARY, 2 * enough_columns(shape.rows)):
            reason = f"X has only {shape.rows:,} rows, which its first columns may fit exactly."
            return Itinerary((Route.LEADING_COLUMNS, Route.SUMMARY), reason)
        return Itinerary((*quick, Route.SUMMARY), _FITS + " and its errors.")
    cause = f"X has {shape.columns:,} columns, more than the {MAX_COLUMNS:,} that a summary holds"
    iterating = (Route.LSMR, Route.CONJUGATE_GRADIENTS, Route.ROW_SPACE)
    if shape.entries is not None:
        reason = f"{cause}, and is sparse, so a step reads only {shape.entries:,} entries."
        return Itinerary(iterating, reason)
    if shape.rows < shape.columns:
        reason = f"{cause}, and only {shape.rows:,} rows, so it takes the least norm."
        return Itinerary((Route.ROW_PRODUCTS, Route.ROW_SPACE), reason)
    return Itinerary(iterating, f"{cause}, and lsmr needs memory for only a few vectors.")


def _from_summary(shape: Shape, aim: Aim) -> Itinerary:
    routes = [Route.FLOAT64] if shape.coefficients_only else []
    routes.append(Route.SUMMARY)
    is_small = shape.rows is not None and shape.rows * shape.columns <= MOST_DENSE_CELLS
    if aim is not Aim.LASSO and shape.is_in_memory and is_small:
        routes.append(Route.ROW_SPACE)
    if shape.coefficients_only:
        return Itinerary(tuple(routes), _FITS + ".")
    reason = "The penalty has no closed form." if aim is Aim.LASSO else "Ridge has a closed form."
    return Itinerary(tuple(routes), reason)


def _reason_for_rows(shape: Shape, rows: int, aim: Aim) -> str | None:
    """Why X itself is the better start; None if the summary is.

    A summary takes np² + p³ operations, and 16p² bytes. Up to 5,000 columns a fit that makes none
    must keep a copy of X, to make it from later, so that copy must be the smaller.
    """
    columns, entries = shape.columns, shape.entries
    if columns <= _NARROW or (aim is Aim.PINV and rows >= columns):
        return None
    if entries is not None:
        is_smaller = columns > MAX_COLUMNS or 12 * entries + 16 * rows < 16 * columns**2
        return f"X is sparse, so a step reads only its {entries:,} entries." if is_smaller else None
    size = f"X has {columns:,} columns and {rows:,} rows, so"
    if aim is not Aim.LASSO and rows < columns:
        return f"{size} the products of the rows are the fewer."
    if aim is not Aim.LASSO:
        return f"{size} no summary can hold it." if columns > MAX_COLUMNS else None
    most_rows = 3 * columns if columns > _VERY_WIDE_FOR_LASSO else columns
    if columns > MAX_COLUMNS or (columns > _WIDE_FOR_LASSO and rows < most_rows):
        return f"{size} it works on those that may have a coefficient."
    return None


def _quick_for_wide(shape: Shape, rows: int) -> tuple[Route, ...]:
    """The quick routes to a ridge with fewer rows than columns."""
    if shape.entries is None:
        return (Route.ROW_PRODUCTS,)
    # Both costs are in readings of one entry. Conjugate gradients usually take some 20 steps.
    of_products = rows**3 / 60 + shape.entries**2 / shape.columns
    if of_products <= 20 * shape.entries * shape.responses:
        return (Route.ROW_PRODUCTS, Route.CONJUGATE_GRADIENTS)
    if rows**2 <= MOST_DENSE_CELLS:
        return (Route.CONJUGATE_GRADIENTS, Route.ROW_PRODUCTS)
    return (Route.CONJUGATE_GRADIENTS,)


def shape_of(problem: Problem, aim: Aim) -> Shape:
    """A problem's shape. Its rows count only if its columns are known before they are read."""
    plan, passes = problem.plan, problem.passes
    columns = plan.n_predictors
    has_rows = plan.is_plain and passes.replayable and not passes.is_remote
    if aim is Aim.ORDINARY:  # A formula that is too wide is refused, with advice to absorb.
        has_rows = has_rows and plan.from_arrays
    if problem.extended and columns <= MAX_COLUMNS:
        has_rows = False
    rows = passes.n_rows if has_rows else None
    if has_rows and rows is None and columns > _VERY_WIDE_FOR_LASSO:
        rows = _first_rows(problem, 3 * columns)
    return Shape(
        rows=rows,
        columns=columns,
        entries=passes.nonzeros,
        responses=len(plan.responses),
        is_in_memory=passes.n_rows is not None,
    )


def _first_rows(problem: Problem, enough: int) -> int:
    """The rows of a file, counted until there are more than `enough`."""
    rows = 0
    with closing(problem.passes.walk("This fit")) as batches:  # type: ignore[type-var]
        for batch in batches:
            rows += batch.count
            if rows > enough:
                break
    return rows
