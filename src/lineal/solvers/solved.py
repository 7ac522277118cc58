"""The coefficients of every response, from a route that computed nothing more than those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lineal.design import Basis
from lineal.kernels import Array, dd
from lineal.messages import Note
from lineal.moments import Coding, DeferredSummary, Summary, plain_coding
from lineal.solvers.fitted_penalty import FittedPenalty
from lineal.solvers.info import SolverInfo
from lineal.solvers.solution import Solution, factorize_later

PENALTY_REFUSAL = (
    "A penalty biases the coefficients towards 0, so the usual standard errors, p-values and "
    "intervals would mislead. Fit without a penalty for those."
)
_WIDTH_REFUSAL = "There are more columns than a summary holds."


@dataclass(frozen=True, eq=False)
class Solved:
    """A row or an entry for each response, in the user's units. `solution` adds the rest."""

    basis: Basis
    coef: Array
    """With the intercept first, if there is one."""
    info: SolverInfo
    source: Summary | DeferredSummary | None
    gaps: Array
    """The duality gaps, on the objective's scale; 0 for a closed form."""
    penalties: Sequence[FittedPenalty] = ()
    n: int = 0
    """This and the rest are only for a route that made no summary."""
    means: Array | None = None
    """Of each basis column."""
    squares: Array | None = None
    """The weighted residual and total sums of squares, as two rows."""
    rank: int | None = None
    notes: tuple[Note, ...] = ()

    def solution(self, index: int = 0, coding: Coding | None = None) -> Solution:
        """One response's. `coding` is that of a formula whose terms are not just its variables."""
        assert self.means is not None and self.squares is not None
        basis, source, means, plan = self.basis, self.source, self.means, self.basis.plan
        if len(plan.responses) > 1:
            basis = basis.for_response(index, plan.with_response("y"))
            means = np.append(means[: basis.size - 1], means[basis.size - 1 + index])
            source = (
                source.for_response(index, basis) if isinstance(source, DeferredSummary) else None
            )
        coding, coef = coding or plain_coding(basis), self.coef[index].copy()
        coef[: plan.intercept] = 0
        residual = coding.residual(dd.promote(np.ldexp(coef, -coding.coef_exponents)))
        if plan.intercept:  # It is what gives the residuals a mean of 0.
            centred = dd.promote(-means[None, 1:] @ residual[0, 1:])
            coef[0] = np.ldexp(dd.add(residual[:, :1], -centred)[0, 0], coding.coef_exponents[0])
            residual[:, :1] = centred
        units = -2 * coding.exponents[-1] - basis.weight_exponent
        rss, total = np.ldexp(self.squares[:, index], units).tolist()
        penalty = self.penalties[index] if self.penalties else None
        refusal = PENALTY_REFUSAL if penalty else None if source else _WIDTH_REFUSAL
        return Solution(
            coding, coef, residual, rss, total - rss, self.n, self.info, source, factorize_later,
            refusal=refusal, penalty=penalty, notes=self.notes,
            known_rank=self.rank if source else None,
        )  # fmt: skip
