"""The pseudo-inverse: of all least-squares answers, the one whose slopes have the least norm."""

from dataclasses import dataclass, replace

import numpy as np

from lineal.kernels import Array, dd
from lineal.messages import Note, listing
from lineal.solvers import Problem, Solution, SolverInfo, in_user_units
from lineal.solvers.direct.normal import least_squares
from lineal.solvers.direct.wide import graded_qr, shortest


@dataclass(frozen=True)
class Pinv:
    """For singular and wide designs. The norm is in the user's units, and the intercept is free."""

    reason: str = "It was asked for."

    def rereads(self) -> bool:
        return False

    def solve(self, problem: Problem) -> Solution:
        info = SolverInfo("pinv", self.reason)
        exact = least_squares(problem, info)
        return _of_least_norm(exact) if np.isnan(exact.coef).any() else exact


def _of_least_norm(exact: Solution) -> Solution:
    """With X_out = X_kept K, every answer is (b - K t, t) for the b that leaves X_out out."""
    factorization, coding = exact.factorization, exact.coding
    assert factorization is not None
    kept, first = factorization.kept, int(coding.basis.plan.intercept)
    relations = _relations(exact)
    tied = np.count_nonzero(relations, axis=1) > 0
    tied[:first] = False
    units = coding.coef_exponents
    slopes = np.ldexp(factorization.coef[kept], units[kept])[tied]
    k = np.ldexp(relations[tied], units[kept][tied, None] - units[~kept])
    if k.shape[1] <= k.shape[0]:
        q, r = graded_qr(np.vstack([k, np.eye(k.shape[1])]))
        shared = np.linalg.solve(r, slopes @ q[: len(k)])
    else:
        shared = shortest(np.vstack([np.eye(len(k)), k.T]), slopes)[len(k) :]
    shared = np.ldexp(shared, -units[~kept])

    coef = factorization.coef.copy()
    coef[kept], coef[~kept] = coef[kept] - relations @ shared, shared
    residual = dd.add(exact.residual, dd.promote(-shared @ factorization.remainders[~kept]))
    text = least_norm_text(
        coding.size,
        factorization.rank,
        listing([coding.names[j] for j in np.flatnonzero(~factorization.estimable)]),
    )
    return replace(
        exact,
        coef=in_user_units(coding, coef),
        residual=residual,
        digits=None,
        notes=(Note(text), *exact.notes),
    )


def _relations(exact: Solution) -> Array:
    """K, less the entries that only fit the data's rounding, which units could magnify."""
    factorization, summary, matrix = exact.factorization, exact.summary, exact.coding.matrix
    assert factorization is not None and summary is not None
    kept, intercept = factorization.kept, summary.plan.intercept
    relations = -factorization.mixes[np.ix_(~kept, kept)].T
    sizes = abs(matrix.values[0]) * summary.norms[matrix.indices]
    lengths = np.add.reduceat(sizes * ((matrix.indices > 0) | (not intercept)), matrix.starts[:-1])
    floors = abs(factorization.remainders[~kept]) @ factorization.noise
    noise = abs(relations) * lengths[:-1][kept, None] <= floors / 10
    if intercept:
        noise[0] = False
        means = matrix.times(summary.sums)[0, :-1][kept] / summary.total_weight
        relations[0] += means @ (relations * noise)
    return relations * ~noise


def least_norm_text(size: int, rank: int, terms: str) -> str:
    return (
        f"The {size:,} columns have rank {rank:,}, so the data does not determine the coefficients "
        f"of {terms}. They are the set of least norm, which depends on their units, and have no "
        "standard errors. The fitted values, R², sigma, F and any other term's test are valid; a "
        "prediction is, if its row keeps the relations among those terms."
    )
