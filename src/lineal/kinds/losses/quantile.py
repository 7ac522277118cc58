"""A quantile's fit, with Powell's sandwich for its errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from lineal.design import Plan
from lineal.errors import UnavailableError
from lineal.inference import Covariance, Estimates
from lineal.inference.covariances import CovarianceEstimator
from lineal.inference.covariances.known import KnownErrors
from lineal.kernels import Array
from lineal.kinds.base import Document, Fitter, FitterResult, PartReader, PartWriter, Wording
from lineal.kinds.losses.base import LossFitter, LossKind, LossStatistics, inverse_of, with_verdict
from lineal.kinds.losses.powell import ResidualFigures, sandwiches
from lineal.solvers import Solution, SolverInfo
from lineal.solvers.losses.blas_threads import one_blas_thread
from lineal.solvers.losses.columns import Columns
from lineal.solvers.losses.options import Quantile
from lineal.solvers.losses.quantile import QuantileAnswer, fit_quantiles, quantile_start
from lineal.support.messages import Note, counted, number

_MANY_TIES = 0.05
"""With this share of the rows on the plane, beside those that fix it, the errors are in doubt."""
_REASON = "The simplex method, from a start near the minimum, ends on an exact vertex."
_NOT_UNIQUE = Note(
    "The minimum is not unique: other coefficients give the same loss, as any value between the "
    "two middle ones is a median. These are the lowest such fit.",
    warn=True,
)
_NO_DENSITY = (
    "They rest on the density of the residuals near 0, and half of the residuals or more are equal."
)


class QuantileStatistics(LossStatistics):
    @property
    def sigma(self) -> NoReturn:
        raise UnavailableError(
            "A quantile fit has no sigma, since it assumes nothing about the errors' spread. For a "
            "range, fit two quantiles."
        )


@dataclass(frozen=True, eq=False)
class QuantileKind(LossKind):
    """Its `r2` is Koenker and Machado's: the share of a constant's loss that the terms remove."""

    name = "quantile"
    statistics = QuantileStatistics

    loss: Quantile
    powell: Array
    """The default covariance, in q."""
    rounding: float
    """A residual up to this size is 0, in solved units."""
    n_below: int

    @classmethod
    def fitter(cls, inner: Fitter) -> Fitter:
        return QuantileFitter(inner)

    def scores(self, residuals: Array, weights: Array | float) -> Array:
        return self.loss.q - (residuals < -self.rounding)

    def estimator(self, asked: CovarianceEstimator) -> CovarianceEstimator:
        if asked.option in ("iid", "HC0", "HC1"):
            return KnownErrors(Covariance("powell", self.powell))
        return asked

    def wording(self, estimates: Estimates) -> Wording:
        q = self.loss.q
        below = f"{self.n_below:,} of {estimates.solution.n:,} rows lie below the fit"
        return Wording(
            model_facts=(("Loss", f"quantile {q:g}; {below}"),),
            figures=(("Pseudo R²", f"{number(self.r2, 4)}, of the loss and not of squares"),),
            methods=(f"Koenker and Machado's pseudo R², and quantile {q:g}",),
            aims=("follows the median of" if q == 0.5 else f"follows the {q:g} quantile of",),
        )

    def encode(self, writer: PartWriter) -> Document:
        return {
            "q": self.loss.q,
            "bread": self.bread,
            "r2": self.r2,
            "powell": self.powell,
            "rounding": self.rounding,
            "below": self.n_below,
        }

    @classmethod
    def decode(
        cls, saved: Document, estimates: Estimates, plan: Plan, reader: PartReader
    ) -> Estimates:
        solution = estimates.solution
        kind = cls(
            loss=Quantile(saved["q"]),
            bread=reader.array(saved["bread"], solution.rank, solution.rank),
            r2=float(saved["r2"]),
            powell=reader.array(saved["powell"], solution.rank, solution.rank),
            rounding=float(saved["rounding"]),
            n_below=int(saved["below"]),
        )
        solution = replace(solution, variance=_typical_variance(kind.powell))
        return replace(estimates, solution=solution).with_kind(kind)


def _typical_variance(powell: Array) -> float:
    """What stands for σ² where a yardstick is needed."""
    return float(np.median(powell.diagonal()))


class QuantileFitter(LossFitter):
    loss: Quantile

    def fit(self, plan: Plan, estimator: CovarianceEstimator) -> FitterResult:
        return self.fit_each([self.loss.q], estimator)[0]

    def fit_each(
        self, quantiles: Sequence[float], estimator: CovarianceEstimator
    ) -> list[FitterResult]:
        """Several quantiles, which share their passes."""
        least_squares = self.least_squares()
        with one_blas_thread(least_squares.coding.size):
            return self._fit_from(least_squares, quantiles, estimator)

    def _fit_from(
        self, least_squares: Solution, quantiles: Sequence[float], estimator: CovarianceEstimator
    ) -> list[FitterResult]:
        start = quantile_start(self.passes, Columns.of(least_squares), quantiles)
        answers = fit_quantiles(start, quantiles)
        results = []
        parts = sandwiches(start, quantiles, answers)
        for q, answer, (spread, density, products) in zip(quantiles, answers, parts, strict=True):
            bread, _ = inverse_of(density)
            kind = QuantileKind(
                loss=Quantile(q),
                bread=bread,
                r2=1 - spread.loss / spread.level_loss if spread.level_loss else math.nan,
                powell=q * (1 - q) * bread @ products @ bread * density.any(),
                rounding=answer.rounding,
                n_below=round(spread.below),
            )
            solution = start.columns.solution(
                answer.plane,
                rss=spread.rss if spread.ties < least_squares.n else 0.0,
                variance=_typical_variance(kind.powell),
                doubt=answer.doubt,
                info=SolverInfo("simplex", _REASON, answer.converged, answer.iterations),
            )
            if not density.any():
                solution = replace(solution, refusal=_NO_DENSITY)
            solution = with_verdict(solution, least_squares, _notes(solution, q, answer, spread))
            results.append(self.finish(solution, kind, estimator))
        return results


def _notes(
    solution: Solution, q: float, answer: QuantileAnswer, spread: ResidualFigures
) -> list[Note]:
    notes = [] if answer.is_unique else [_NOT_UNIQUE]
    rank = solution.rank or 0
    if (beyond := solution.n * min(q, 1 - q)) < rank:
        needed = math.ceil(rank / min(q, 1 - q))
        notes.append(
            Note(
                f"There are too few rows for the {q:g} quantile: only {number(beyond, 2)} of "
                f"{solution.n:,} should lie beyond it, for {counted(rank, 'coefficient')}. The fit "
                "follows the most extreme rows, and its errors mean little. It needs well over "
                f"{needed:,} rows.",
                warn=True,
            )
        )
    if spread.ties > 2 * rank + _MANY_TIES * solution.n and solution.refusal is None:
        notes.append(
            Note(
                f"{round(spread.ties):,} rows lie exactly on the fit, as with a response that has "
                "few values. Its standard errors assume a continuous one, so read them as rough."
            )
        )
    return notes
