"""What robust and quantile fits share: their start, their sandwich and their refusals."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from lineal.design import Plan, Rows
from lineal.errors import DataError
from lineal.inference import ResidualPass, statistics
from lineal.inference.covariances import CovarianceEstimator
from lineal.inference.residual_pass import FULL_LEVERAGE, ResidualTile
from lineal.kernels import Array
from lineal.kinds.base import Fitter, FitterResult, Kind
from lineal.kinds.offers import Feature, refusal
from lineal.kinds.statistics import FitStatistics
from lineal.solvers import Solution, SolverInfo
from lineal.solvers.check import judged
from lineal.solvers.losses.options import Loss
from lineal.solvers.method import Method, method_of
from lineal.support.messages import Note, advice, counted, option

_FLAT = 1e-10
"""The loss is flat where its curvature is under this share of the steepest."""
_IN_PLACE_OF_FLAT = 1e-5
"""The share that is then used. The errors in that direction are vast, and yet leave the digits of
the others."""
_FEW_DIGITS = 4.0
"""These losses need each residual in float64, so a close fit has few digits in the coefficients
that are near 0. That is no fault, until it nears a visible share of their standard errors."""
_ON_THE_PLANE = 1e-8
"""A residual under this share of the scale may be that of a row which a term fits exactly."""


class LossStatistics(FitStatistics):
    """The sums of squares do not add up, so R² is the kind's own, and there is no classical F."""

    has_f = False

    @property
    def r2(self) -> float:
        kind = self.solution.kinds[-1]
        assert isinstance(kind, LossKind)
        return kind.r2

    @property
    def adj_r2(self) -> NoReturn:
        self._refuse("adjusted R²")

    @property
    def f(self) -> NoReturn:
        self._refuse("classical F")

    def _refuse(self, what: str) -> NoReturn:
        raise refusal(Feature.ANOVA, self.solution, what) or AssertionError


@dataclass(frozen=True, eq=False)
class LossKind(Kind):
    """A fit whose coefficients bring Σ w score(e) q to 0."""

    loss: Loss
    bread: Array
    """The inverse of that sum's derivative, in q."""
    r2: float

    @abstractmethod
    def scores(self, residuals: Array, weights: Array | float) -> Array:
        """What takes the place of each residual in a sandwich, in solved units."""

    def leverages(self, q: Array) -> Array:
        """Those of rows that have a weight of 1 and lie on the fit."""
        return np.einsum("ik,ik->i", q, q)

    def residual_pass(self, solution: Solution) -> ResidualPass:
        plain = ResidualPass.of(solution)
        return ScorePass(
            basis=plain.basis,
            residual=plain.residual,
            orthonormal=plain.orthonormal @ self.bread,
            cancels=plain.cancels,
            pins_rows=False,
            can_bootstrap=False,
            kind=self,
            to_q=plain.orthonormal,
        )


@dataclass(frozen=True, kw_only=True)
class ScorePass(ResidualPass):
    """Gives scores in place of residuals, and q times the bread in place of q."""

    kind: LossKind
    to_q: Array

    def tiles(self, rows: Rows, **options: object) -> Iterator[ResidualTile]:
        for part in super().tiles(rows, **options):  # type: ignore[arg-type]
            scores = self.kind.scores(part.residuals, part.own_weights)
            yield replace(part, residuals=scores, true_residuals=part.residuals)

    def pinned_by_terms(self, part: ResidualTile, sigma: float) -> Array:
        assert part.true_residuals is not None
        positions = np.flatnonzero(abs(part.true_residuals) <= _ON_THE_PLANE * sigma)
        q = part.tile.take(positions).times(self.to_q)
        weights = np.broadcast_to(part.own_weights, len(part.residuals))[positions]
        return abs(self.kind.leverages(q) * weights - 1) < 1 - FULL_LEVERAGE


class LossFitter(Fitter):
    """Starts from least squares, which finds the redundant terms."""

    def __init__(self, inner: Fitter) -> None:
        super().__init__(inner.problem, inner.passes)
        self.loss = method_of(getattr(inner, "solver", None)).loss

    def least_squares(self) -> Solution:
        solution = Method().solve(self.problem)
        if not solution.rank:
            raise DataError("Every column is 0, so there is nothing to fit. Add an intercept.")
        return solution

    def finish(
        self, solution: Solution, kind: LossKind, estimator: CovarianceEstimator
    ) -> FitterResult:
        solution = replace(solution, kinds=(kind,))
        own = kind.estimator(estimator)
        return self.with_covariance(solution, own, lambda: kind.residual_pass(solution))

    @abstractmethod
    def fit(self, plan: Plan, estimator: CovarianceEstimator) -> FitterResult: ...


def with_verdict(solution: Solution, least_squares: Solution, notes: list[Note]) -> Solution:
    """The solution with these notes, those on its columns, and a warning if it fell short."""
    info = solution.info
    every = (*least_squares.notes, *notes)
    digits = min(solution.digits or 0, least_squares.digits or 0)
    if not info.converged:
        digits = 0.0
        every = (*every, _unfinished_note(info))
    elif digits < _FEW_DIGITS:
        info, every = judged(info, every, digits)
    return replace(solution, info=info, notes=every, digits=digits)


def _unfinished_note(info: SolverInfo) -> Note:
    return Note(
        f"The fit did not converge in {counted(info.iterations, 'iteration')}, so its coefficients "
        "are not those of the minimum. "
        + advice(
            "merge rare levels", "remove nearly redundant terms", "try another " + option("loss")
        ),
        warn=True,
    )


def inverse_of(curvature: Array) -> tuple[Array, bool]:
    """The inverse of a symmetric matrix, and whether it was too flat in some direction."""
    sizes, axes = np.linalg.eigh(curvature)
    steepest = min(sizes[-1], 1e3 * np.median(abs(sizes))) or 1.0
    is_flat = sizes < _FLAT * steepest
    sizes[is_flat] = _IN_PLACE_OF_FLAT * steepest
    return (axes / sizes) @ axes.T, bool(is_flat.any())


def degrees(solution: Solution) -> str:
    return f"{counted(statistics.df_resid(solution), 'degree')} of freedom"
