"""An estimate and its gradient into a standard error, a test and limits: the delta method."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lineal.errors import FormulaError, UnavailableError
from lineal.formula import Expression, parse_expression
from lineal.inference import statistics
from lineal.inference.estimates import Estimates
from lineal.inference.hypotheses import TermReader
from lineal.kernels import Array
from lineal.pickles import Pickled
from lineal.solvers import Solution
from lineal.support.messages import listing

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Estimate(Pickled):
    """A function of the coefficients, its standard error, the t test of zero, and its limits."""

    estimate: float
    se: float
    t: float
    p: float
    lower: float
    upper: float


def tested(estimate: Array, se: Array, df: Array | float, level: float) -> dict[str, Array]:
    """The fields of `Estimate`, for many at once."""
    with np.errstate(all="ignore"):
        t = estimate / se
        margin = se * statistics.t_multiples(level, df)
    return {
        "estimate": estimate,
        "se": se,
        "t": t,
        "p": statistics.t_p_values(t, df),
        "lower": estimate - margin,
        "upper": estimate + margin,
    }


def estimable(solution: Solution, gradients: "csr_array") -> Array:
    """Whether each row g, in the basis, has the same g·b in every least-squares solution.

    It has if g is orthogonal to each relation that made a term redundant. A penalty picks one
    solution, and then everything has a value.
    """
    factorization = solution.factorization
    summary = solution.summary
    is_picked = solution.penalty is not None and not np.isnan(solution.coef).any()
    if factorization is None or summary is None or is_picked or factorization.kept.all():
        return np.ones(gradients.shape[0], dtype=bool)
    null = factorization.remainders[~factorization.kept].T
    rounding = abs(gradients) @ abs(null) * statistics.relation_tolerance(summary.plan)
    # A relation's multipliers are known only as well as its columns, in their root mean square.
    doubt = (factorization.noise + statistics.MULTIPLIER_ROUNDING * summary.norms) @ abs(null)
    doubt /= summary.total_weight**0.5
    allowed = rounding + 10 * np.outer(abs(gradients).max(axis=1).toarray(), doubt)
    return np.asarray((abs(gradients @ null) <= allowed).all(axis=1))


def of_gradients(estimates: Estimates, gradients: "csr_array") -> Array:
    """For each row g in the basis, a column of g·b, its standard error and its degrees of freedom.

    A fit without standard errors has NaN for those.
    """
    solution = estimates.solution
    values = np.ldexp(gradients @ solution.fitted, solution.exponent)
    if not estimates.has_errors:
        return np.array(np.broadcast_arrays(values, np.nan, 1))
    directions = directions_of(estimates, gradients)
    se = np.ldexp(estimates.errors_along(directions), solution.exponent)
    return np.array(np.broadcast_arrays(values, se, estimates.df_along(directions)))


def directions_of(estimates: Estimates, gradients: "csr_array") -> Array:
    """For each row g in the basis, a column with the direction of g·b in q."""
    factorization = statistics.checked_factorization(estimates.solution, "errors")
    return np.asarray(gradients @ factorization.orthonormal).T


def estimate(estimates: Estimates, text: str, level: float) -> Estimate:
    """The function f(b) that `text` writes, with the variance ∇fᵀ V ∇f."""
    import polars as pl

    from lineal.design.evaluation import numbers
    from lineal.inference.answers.derivatives import derivative

    statistics.checked_factorization(estimates.solution, "errors")
    names, coef = estimates.names, estimates.values
    expression, used = _read(text, TermReader(estimates.coding))
    if unknown := [names[j] for j in used.values() if not estimates.identified[j]]:
        raise UnavailableError(
            f"{listing(unknown)} cannot be estimated, and so neither can {text!r}. Name only "
            "terms that have a standard error."
        )
    frame = pl.DataFrame({mark: [coef[j]] for mark, j in used.items()})
    value = numbers(frame, expression)
    gradient = np.zeros(len(coef))
    for mark, j in used.items():
        gradient[j] += np.ravel(derivative(expression.node, mark, frame))[0]
    if not math.isfinite(value[0]) or not np.isfinite(gradient).all():
        at = listing([f"{names[j]} is {coef[j]:g}" for j in used.values()])
        raise UnavailableError(f"{text!r} has no finite value and slope where {at}.")
    direction = estimates.direction_of(gradient)[:, None]
    found = tested(value, estimates.errors_along(direction), estimates.df_along(direction), level)
    return Estimate(**{name: float(values[0]) for name, values in found.items()})


def _read(text: str, reader: TermReader) -> tuple[Expression, dict[str, int]]:
    """The function of marks that stand for coefficients, and the column of each mark."""
    from lineal.inference.answers.derivatives import SMOOTH

    def refuse(problem: str) -> FormulaError:
        return FormulaError(f"The expression {text!r} {problem}.")

    if not isinstance(text, str):
        raise refuse('is not text. Write it in quotes, as in "a / b"')
    marked = reader.marked(text, "expression", tuple(SMOOTH))
    try:
        expression = parse_expression(marked)
    except FormulaError:
        raise refuse('cannot be read. Write one value with no "=", as in "exp(a) / b"') from None
    if not expression.columns:
        raise refuse("says nothing about any coefficient. Name a term in it")
    if any(len(reader.columns_of(mark)) != 1 for mark in expression.columns):
        raise refuse("does arithmetic on a term with several columns. Name one of them")
    return expression, {mark: reader.columns_of(mark)[0] for mark in expression.columns}
