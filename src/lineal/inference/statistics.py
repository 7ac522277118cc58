"""The least-squares statistics of a solution by R's definitions, and the t and F distributions.

A kind of model that defines one otherwise does so in its `lineal.kinds.statistics.FitStatistics`.
"""

import math
from typing import Any

import numpy as np

from lineal.design import Plan
from lineal.errors import UnavailableError
from lineal.kernels import Array, student
from lineal.linalg.factorization import Factorization
from lineal.solvers import Solution
from lineal.support.messages import number, p_value

_ROUNDING_SHARE = 1e-28
"""An RSS under this share of what is explained is 14 digits down: only the data's rounding."""


MULTIPLIER_ROUNDING = 1e-13
"""The relative error in each multiplier of a relation that made a term redundant."""


def relation_tolerance(plan: Plan) -> float:
    """By what share of its terms a row may miss such a relation, and still be said to keep it."""
    return float(max(1e-10, 10 * plan.precisions.max()))


def without_errors(solution: Solution, what: str) -> UnavailableError:
    """The refusal of `what` by a fit that has no standard errors, with its solver's reason."""
    return UnavailableError(f"This fit has no {what}. " + (solution.refusal or ""))


def checked_factorization(solution: Solution, what: str) -> Factorization:
    """The factorization of a fit that has `what`; otherwise an error with the solver's reason."""
    if solution.refusal is not None or solution.factorization is None:
        raise without_errors(solution, what)
    return solution.factorization


def checked_rank(solution: Solution, what: str) -> int:
    """As `checked_factorization`, but without making one where the rank is known."""
    if solution.refusal is None and solution.known_rank is not None:
        return solution.known_rank
    return checked_factorization(solution, what).rank


def df_resid(solution: Solution) -> int:
    """n - rank, where the rank counts any effects that were taken out first."""
    return solution.n - checked_rank(solution, "residual degrees of freedom")


def error_variance(solution: Solution) -> float:
    """σ² = RSS / (n - rank), in solved units, unless the fit has its own."""
    if solution.variance is not None:
        return solution.variance
    df = df_resid(solution)
    return ratio(solution.rss, df) if df > 0 else math.nan


def sum_of_squares(solution: Solution, solved: Any) -> Any:
    """A weighted sum of squares of the response, in the user's units."""
    with np.errstate(over="ignore"):
        return np.ldexp(solved, solution.squares_exponent)


def sigma(solution: Solution) -> float:
    """The residual standard error of a row of weight 1, in the user's units."""
    return float(np.ldexp(math.sqrt(error_variance(solution)), solution.squares_exponent // 2))


def r2(solution: Solution) -> float:
    return ratio(solution.ess, solution.ess + solution.rss)


def is_perfect(solution: Solution) -> bool:
    """Whether the residuals are 0, up to the rounding of the data."""
    return solution.rss <= _ROUNDING_SHARE * max(solution.ess, 0)


def loglik(solution: Solution) -> float:
    """The Gaussian log-likelihood, (Σ log w - n (log 2π + 1 + log(RSS / n))) / 2."""
    checked_factorization(solution, "likelihood")
    assert solution.summary is not None
    if solution.rss == 0:
        return math.inf
    log_variance = math.log(solution.rss / solution.n) + solution.squares_exponent * math.log(2)
    return (solution.summary.log_weights - solution.n * (math.log(math.tau) + 1 + log_variance)) / 2


def ratio(top: float, bottom: float) -> float:
    """Division as float64 defines it, where Python would raise."""
    return top / bottom if bottom else top * math.inf


def t_p_values(t: Array, df: Array | float) -> Array:
    """Two-sided."""
    from scipy.special import stdtr

    return 2 * stdtr(df, -abs(t))


def t_multiples(level: float, df: Array | float) -> Array:
    """For each df, the multiple of a standard error that gives a two-sided interval.

    A quantile is slow to find, and many estimates share their degrees of freedom.
    """
    distinct = np.unique(np.asarray(df, dtype=np.float64))
    return student.t_quantile(distinct, (1 - level) / 2)[distinct.searchsorted(df)]


def f_p_value(f: float, df1: float, df2: float) -> float:
    """The share of F(df1, df2) above f; NaN without degrees of freedom."""
    from scipy.special import fdtrc

    return float(fdtrc(df1, df2, f)) if df1 > 0 and df2 > 0 else math.nan


def f_in_words(f: float, df1: int, df2: float) -> str:
    """An F test as a summary gives it.

    >>> f_in_words(4.5, 2, 30)
    '4.5 on 2 and 30 degrees of freedom, p = 0.0195'
    """
    p = p_in_words(f_p_value(f, df1, df2))
    return f"{number(f, 5)} on {df1:,} and {df_text(df2)} degrees of freedom, {p}"


def df_text(df: float) -> str:
    """Degrees of freedom, which are Satterthwaite's if they are not whole."""
    return f"{df:,.1f}".removesuffix(".0")


def p_in_words(p: float) -> str:
    text = p_value(p)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"
