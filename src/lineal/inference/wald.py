"""The Wald test of linear hypotheses, under the fit's covariance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lineal.errors import UnavailableError
from lineal.inference import statistics
from lineal.inference.covariance import Covariance, identified
from lineal.inference.hypotheses import read_hypotheses
from lineal.kernels import Array, dd
from lineal.linalg.factorize import factorize
from lineal.messages import listing
from lineal.pickles import Pickled
from lineal.solvers import Solution


@dataclass(frozen=True, eq=False)
class WaldTest(Pickled):
    """`f` follows F(`df1`, `df2`) if every hypothesis holds. For one hypothesis it is t²."""

    f: float
    df1: int
    df2: int
    p: float
    estimate: Array
    """Each equation's left side less its right."""
    se: Array

    @property
    def statistic(self) -> float:
        return self.f


def wald_test(solution: Solution, covariance: Covariance, texts: str | Sequence[str]) -> WaldTest:
    """F = dᵀ (C V Cᵀ)⁻¹ d / k, with d = C b - r."""
    factorization, coding = (
        statistics.checked_factorization(solution, "hypothesis tests"),
        solution.coding,
    )
    rows = read_hypotheses(texts, coding).reshape(-1, coding.size + 1)
    unknown = rows[:, :-1].any(axis=0) & ~identified(solution)
    if unknown.any() or not len(rows):
        names = listing([coding.names[j] for j in np.flatnonzero(unknown)]) or "That term"
        raise UnavailableError(
            f"{names} cannot be estimated, so no hypothesis can name it. Name only terms that "
            "have a standard error, or compare whole terms with anova()."
        )
    contrasts = np.ldexp(rows[:, :-1], coding.coef_exponents)
    units = abs(contrasts).max(axis=1)
    directions = factorization.inverse @ (contrasts / units[:, None]).T
    estimate = rows[:, :-1] @ np.nan_to_num(solution.coef) + rows[:, -1]
    se = np.sqrt(covariance.variances(solution, directions)) * units

    pivots, reduced = _reduced(rows)
    count, df = len(pivots), covariance.df(solution)
    if df <= 0 or not solution.rss:
        f = math.inf if df > 0 and estimate.any() else math.nan
    elif len(rows) == 1:
        f = statistics.ratio(float(estimate[0]), float(se[0])) ** 2
    else:
        f = _joint_f(solution, covariance, pivots, reduced)
    return WaldTest(f, count, df, statistics.f_p_value(f, count, df), estimate, se)


def _joint_f(
    solution: Solution, covariance: Covariance, pivots: list[int], reduced: Array
) -> float:
    """Rewrites the model so that its last coefficients are the d's, and factorises it again.

    C V Cᵀ itself can be singular in float64, as it is for the powers of a year.
    """
    summary, factorization, coding = solution.summary, solution.factorization, solution.coding
    assert summary is not None and factorization is not None
    count, size = len(pivots), coding.size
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
        return float(distance @ distance) / count / statistics.error_variance(solution)
    last = dd.Sparse.of(dd.promote(found.orthonormal.T[-count:]))
    frame = last.times(summary.gram())[0] @ factorization.orthonormal
    sizes, axes = np.linalg.eigh(frame @ covariance.meat @ frame.T)
    if sizes[0] <= 1e-12 * max(sizes[-1], statistics.error_variance(solution)):
        raise UnavailableError(
            f"The fit's robust covariance is singular for these {count} hypotheses, as with too "
            "few clusters. Test fewer at once, or choose another kind of standard error."
        )
    return float((distance @ axes) ** 2 @ (1 / sizes)) / count


def _reduced(rows: Array) -> tuple[list[int], Array]:
    """The independent equations, each solved for one coefficient (Gauss-Jordan), in their order."""
    reduced, limits = rows.copy(), 1e-12 * abs(rows)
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
        limits[others] += 1e-12 * abs(taken)
    return sorted(row_of), reduced[[row_of[pivot] for pivot in sorted(row_of)]]
