"""The statistics of a whole fit, by R's definitions."""

import math
from typing import Any

import numpy as np

from lineal.errors import UnavailableError
from lineal.kernels import Array, student
from lineal.linalg.factorization import Factorization
from lineal.solvers import Solution


def checked_factorization(solution: Solution, what: str) -> Factorization:
    """The factors of a fit for which `what` is defined; otherwise an error that says why not."""
    if solution.refusal is not None or solution.factorization is None:
        raise UnavailableError(f"This fit has no {what}. " + (solution.refusal or ""))
    return solution.factorization


def checked_rank(solution: Solution, what: str) -> int:
    """As `checked_factorization`, but without making one where the rank is known."""
    if solution.refusal is None and solution.known_rank is not None:
        return solution.known_rank
    return checked_factorization(solution, what).rank


def require_ordinary(solution: Solution, what: str) -> None:
    if solution.coding.basis.plan.n_instrumented:
        raise UnavailableError(
            f"A fit with instruments has no {what}, since it does not make its residuals' sum of "
            "squares least. Use test() and iv_tests()."
        )


def df_resid(solution: Solution) -> int:
    return solution.n - checked_rank(solution, "residual degrees of freedom")


def error_variance(solution: Solution) -> float:
    """σ² = RSS / (n - rank), in solved units."""
    return ratio(solution.rss, df) if (df := df_resid(solution)) > 0 else math.nan


def sum_of_squares(solution: Solution, solved: Any) -> Any:
    """A weighted sum of squares of the response, in the user's units."""
    with np.errstate(over="ignore"):
        return np.ldexp(solved, 2 * solution.exponent + solution.coding.basis.weight_exponent)


def sigma(solution: Solution) -> float:
    exponent = solution.exponent + solution.coding.basis.weight_exponent // 2
    return float(np.ldexp(math.sqrt(error_variance(solution)), exponent))


def r2(solution: Solution) -> float:
    return ratio(solution.ess, solution.ess + solution.rss)


def r2_within(solution: Solution) -> float | None:
    if solution.absorbed is None:
        return None
    return 1 - ratio(solution.rss, solution.absorbed.within_ss)


def adj_r2(solution: Solution) -> float:
    df_total = solution.n - solution.coding.basis.plan.has_constant
    return 1 - ratio(error_variance(solution) * df_total, solution.ess + solution.rss)


def df_model(solution: Solution) -> int:
    plan = solution.coding.basis.plan
    if plan.n_instrumented:
        return checked_factorization(solution, "F statistic").rank - plan.intercept
    return checked_rank(solution, "F statistic") - plan.has_constant


def f_statistic(solution: Solution) -> float:
    """With instruments the sums of squares do not add up, so it is the Wald test of the terms."""
    df, plan, explained = df_model(solution), solution.coding.basis.plan, solution.ess
    if plan.n_instrumented:
        effects = checked_factorization(solution, "F statistic").effects[int(plan.intercept) :]
        explained = float(effects @ effects)
    return ratio(explained / df, error_variance(solution)) if df > 0 else math.nan


def loglik(solution: Solution) -> float:
    """(Σ log w - n (log 2π + 1 + log(RSS / n))) / 2."""
    checked_factorization(solution, "likelihood")
    require_ordinary(solution, "likelihood")
    assert solution.summary is not None
    if solution.rss == 0:
        return math.inf
    exponent = 2 * solution.exponent + solution.coding.basis.weight_exponent
    log_variance = math.log(solution.rss / solution.n) + exponent * math.log(2)
    return (solution.summary.log_weights - solution.n * (math.log(math.tau) + 1 + log_variance)) / 2


def information_criterion(solution: Solution, cost: float) -> float:
    """-2 loglik + cost (rank + 1): the variance counts as a parameter."""
    return -2 * loglik(solution) + cost * (checked_rank(solution, "likelihood") + 1)


def ratio(top: float, bottom: float) -> float:
    """Division as float64 defines it, where Python would raise."""
    return top / bottom if bottom else top * math.inf


def t_p_values(t: Array, df: int) -> Array:
    from scipy.special import stdtr

    return 2 * stdtr(df, -abs(t))


def t_quantile(level: float, df: int) -> float:
    """The multiple of a standard error that gives a two-sided interval."""
    return float(student.t_quantile(np.float64(df), (1 - level) / 2))


def f_p_value(f: float, df1: int, df2: int) -> float:
    from scipy.special import fdtrc

    return float(fdtrc(df1, df2, f)) if df1 > 0 and df2 > 0 else math.nan
