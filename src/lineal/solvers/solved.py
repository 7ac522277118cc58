"""The coefficients of every response, from a route that computed nothing more than those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lineal.design import Basis
from lineal.kernels import Array, dd
from lineal.moments import Coding, DeferredSummary, Summary, plain_coding
from lineal.solvers.check import judged
from lineal.solvers.fitted_penalty import FittedPenalty
from lineal.solvers.info import SolverInfo
from lineal.solvers.solution import Solution, factorize_later
from lineal.support.messages import Note

PENALTY_REFUSAL = (
    "A penalty biases the coefficients towards 0, so the usual standard errors, p-values and "
    "intervals would mislead. Fit without a penalty for those."
)
_WIDTH_REFUSAL = "There are more columns than a summary holds."


@dataclass(frozen=True, eq=False, kw_only=True)
class Solved:
    """A row or an entry for each response, in the user's units. `solution` adds the rest."""

    basis: Basis
    coef: Array
    """With the intercept first, if there is one."""
    info: SolverInfo
    source: Summary | DeferredSummary | None
    gaps: Array
    """The duality gaps, on the objective's scale; 0 for a closed form."""
    digits: Array | None
    """None only from a pickle that was made before answers were checked."""
    penalties: Sequence[FittedPenalty] = ()
    squares: Array | None = None
    """The weighted residual and total sums of squares, as two rows."""
    n: int = 0
    """This and the rest are only for a route that made no summary."""
    means: Array | None = None
    """Of each basis column."""
    coding: Coding | None = None
    """That of a formula whose terms are not just its variables."""
    rank: int | None = None
    notes: tuple[Note, ...] = ()

    def solution(self, index: int = 0) -> Solution:
        """One response's, from a route that made no summary."""
        assert self.means is not None and self.squares is not None
        basis, source, means, plan = self.basis, self.source, self.means, self.basis.plan
        if len(plan.responses) > 1:
            basis = basis.for_response(index, plan.with_response("y"))
            means = np.append(means[: basis.size - 1], means[basis.size - 1 + index])
            is_deferred = isinstance(source, DeferredSummary)
            source = source.for_response(index, basis) if is_deferred else None  # type: ignore[union-attr,arg-type]
        coding = self.coding or plain_coding(basis)
        residual = coding.residual(dd.promote(np.ldexp(self.coef[index], -coding.coef_exponents)))
        if plan.intercept:  # Unlike the rounded intercept, this gives the residuals a mean of 0.
            residual[:, :1] = dd.promote(-means[None, 1:] @ residual[0, 1:])
        units = -2 * coding.exponents[-1] - basis.weight_exponent
        rss, total = np.ldexp(self.squares[:, index], units).tolist()

        digits = None if self.digits is None else float(self.digits[index])
        info, notes = self.info, self.notes
        if digits is not None:
            info, notes = judged(info, notes, digits)
        penalty = self.penalties[index] if self.penalties else None
        return Solution(
            coding=coding,
            coef=self.coef[index].copy(),
            residual=residual,
            rss=rss,
            ess=total - rss,
            n=self.n,
            info=info,
            source=source,
            factors=factorize_later,
            digits=digits,
            refusal=PENALTY_REFUSAL if penalty else None if source else _WIDTH_REFUSAL,
            penalty=penalty,
            notes=notes,
            known_rank=self.rank if source else None,
        )
