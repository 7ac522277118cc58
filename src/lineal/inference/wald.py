"""The Wald test of linear hypotheses, under the fit's covariance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lineal.errors import UnavailableError
from lineal.inference import statistics
from lineal.inference.estimates import Estimates
from lineal.inference.hypotheses import read_hypotheses
from lineal.kernels import Array, dd
from lineal.linalg.factorize import factorize
from lineal.pickles import Pickled
from lineal.support.messages import counted, listing

SINGULAR = 1e-12
"""A variance under this share of the largest is taken for the rounding of 0."""
_CANCELLED = 1e-12
"""In eliminating one equation from another, a share this small of what was there is rounding."""


@dataclass(frozen=True, eq=False)
class WaldTest(Pickled):
    """`f` follows F(`df1`, `df2`) if every hypothesis holds. For one hypothesis it is t²."""

    f: float
    df1: int
    df2: float
    p: float
    estimate: Array
    """Each equation's left side less its right."""
    se: Array

    @property
    def statistic(self) -> float:
        return self.f


def wald_test(estimates: Estimates, texts: str | Sequence[str]) -> WaldTest:
    """F = dᵀ (C V Cᵀ)⁻¹ d / k, with d = C b - r for k independent equations C b = r."""
    solution = estimates.solution
    coding = estimates.coding
    factorization = statistics.checked_factorization(solution, "hypothesis tests")
    equations = read_hypotheses(texts, coding).reshape(-1, coding.size + 1)
    multipliers, constants = equations[:, :-1], equations[:, -1]
    unknown = multipliers.any(axis=0) & ~estimates.identified
    if unknown.any() or not len(equations):
        names = listing([coding.names[j] for j in np.flatnonzero(unknown)]) or "That term"
        # On a robust fit anova() would only send its user back here.
        other = ", or compare whole terms with anova()" if estimates.covariance.is_classical else ""
        raise UnavailableError(
            f"{names} cannot be estimated, so no hypothesis can name it. Name only terms that "
            f"have a standard error{other}."
        )
    contrasts = np.ldexp(multipliers, coding.coef_exponents)
    units = abs(contrasts).max(axis=1)  # taken out, so that no square overflows
    directions = factorization.inverse @ (contrasts / units[:, None]).T
    distances = multipliers @ np.nan_to_num(estimates.values) + constants
    se = np.sqrt(estimates.covariance.variances(solution, directions)) * units

    pivots, reduced = _independent_equations(equations)
    df1 = len(pivots)
    df2 = estimates.joint_df(directions * (units / units.max()))
    if df2 <= 0:
        f = math.nan
    elif not solution.rss:
        f = math.inf if distances.any() else math.nan
    elif len(equations) == 1:
        f = statistics.ratio(float(distances[0]), float(se[0])) ** 2
    else:
        f = _joint_f(estimates, pivots, reduced)
    return WaldTest(f, df1, df2, statistics.f_p_value(f, df1, df2), estimate=distances, se=se)


def overall_test(estimates: Estimates) -> WaldTest:
    """The test that every coefficient but the intercept is 0. Redundant ones do not count.

    The intercept is the first column, so the others are 0 just when the effects on all the later
    orthonormal columns are. That needs no second factorization.
    """
    solution = estimates.solution
    factorization = statistics.checked_factorization(solution, "hypothesis tests")
    first = int(estimates.coding.basis.plan.intercept)
    tested = np.flatnonzero(factorization.kept)[first:]
    effects = factorization.effects[tested]
    df1 = len(tested)
    exponents = estimates.coding.coef_exponents[tested]
    in_proportion = np.ldexp(
        factorization.inverse[:, tested], exponents - max(exponents, default=0)
    )
    df2 = estimates.joint_df(in_proportion)
    meat = estimates.covariance.meat
    if not df1 or df2 <= 0:
        f = math.nan
    elif not solution.rss:
        f = math.inf if effects.any() else math.nan
    else:
        f = _f_of_effects(estimates, effects, None if meat is None else meat[first:, first:])
    p = statistics.f_p_value(f, df1, df2)
    return WaldTest(f, df1, df2, p, estimate=estimates.values[tested], se=estimates.se[tested])


def _joint_f(estimates: Estimates, pivots: list[int], reduced: Array) -> float:
    """F, from the model rewritten so that its last coefficients are the d's, and factorised again.

    C V Cᵀ itself can be singular in float64, as it is for the powers of a year.
    """
    solution, covariance = estimates.solution, estimates.covariance
    summary = solution.summary
    factorization = solution.factorization
    coding = solution.coding
    assert summary is not None and factorization is not None
    count = len(pivots)
    size = coding.size
    # With d = b[pivots] + C b[others] - r, the columns become X - X[pivots] C, and y - X[pivots] r.
    change = np.eye(size + 1)
    shifts = np.ldexp(reduced, coding.exponents[pivots, None] - coding.exponents).T
    change[:, pivots] = np.vstack([-shifts[:size], shifts[size]])
    change[pivots, pivots] = 1
    order = [*np.setdiff1d(np.flatnonzero(factorization.kept), pivots), *pivots, size]
    columns = dd.Sparse.of(dd.promote(change[order])).times(coding.matrix.dense(coding.basis.size))
    rewritten = replace(coding, matrix=dd.Sparse.of(columns), exponents=coding.exponents[order])
    found = factorize(summary, rewritten, np.ones(factorization.rank, dtype=bool))

    distance = found.effects[-count:]
    if covariance.meat is None:
        return _f_of_effects(estimates, distance, meat=None)
    # The last orthonormal columns of the rewritten model, as directions in the fit's own q.
    last = dd.Sparse.of(dd.promote(found.orthonormal.T[-count:]))
    frame = last.times(summary.gram())[0] @ factorization.orthonormal
    return _f_of_effects(estimates, distance, frame @ covariance.meat @ frame.T)


def _f_of_effects(estimates: Estimates, effects: Array, meat: Array | None) -> float:
    """F = eᵀ meat⁻¹ e / k, for the effects e on k orthonormal columns. None stands for σ² I."""
    count = len(effects)
    variance = statistics.error_variance(estimates.solution)
    if meat is None:
        return float(effects @ effects) / count / variance
    sizes = np.linalg.eigvalsh(meat)
    if sizes[0] <= SINGULAR * max(sizes[-1], variance):
        hypotheses = counted(count, "hypothesis", "hypotheses")
        raise UnavailableError(
            f"The fit's robust covariance is singular for {hypotheses}, as with too few "
            "clusters. Test fewer at once, or choose another kind of standard error."
        )
    return float(effects @ np.linalg.solve(meat, effects)) / count


def _independent_equations(equations: Array) -> tuple[list[int], Array]:
    """Some coefficients, and the equations solved for one of those each, by Gauss-Jordan."""
    reduced = equations.copy()
    limits = _CANCELLED * abs(equations)
    row_of = {}
    for i, row in enumerate(reduced):
        row[abs(row) <= limits[i]] = 0
        if not row[:-1].any():
            if row[-1]:
                raise UnavailableError("The hypotheses contradict one another. Remove one of them.")
            continue
        pivot = int(abs(row[:-1]).argmax())
        row_of[pivot] = i
        row /= row[pivot]
        others = np.setdiff1d(np.flatnonzero(reduced[:, pivot]), [i])
        taken = np.outer(reduced[others, pivot], row)
        reduced[others] -= taken
        limits[others] += _CANCELLED * abs(taken)
    pivots = sorted(row_of)
    return pivots, reduced[[row_of[pivot] for pivot in pivots]]
