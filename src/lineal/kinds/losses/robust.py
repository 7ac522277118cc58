"""A Huber or MM fit, which gives less weight to the rows that lie far from it."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lineal.design import Plan
from lineal.inference import Covariance, Estimates, statistics
from lineal.inference.covariances import CovarianceEstimator, estimator_for
from lineal.inference.covariances.known import KnownErrors
from lineal.kernels import Array
from lineal.kinds.base import Document, Fitter, FitterResult, PartReader, PartWriter, Wording
from lineal.kinds.losses.base import (
    LossFitter,
    LossKind,
    LossStatistics,
    degrees,
    inverse_of,
    with_verdict,
)
from lineal.linalg.cautions import collinearity_notes, redundancy_notes
from lineal.solvers import Solution, SolverInfo
from lineal.solvers.losses.blas_threads import one_blas_thread
from lineal.solvers.losses.columns import Columns
from lineal.solvers.losses.options import MM, Huber
from lineal.solvers.losses.pieces import Piece
from lineal.solvers.losses.robust import RobustAnswer, psi_of, zero_scale
from lineal.solvers.losses.sample import Start
from lineal.solvers.losses.subsets import SURE_COLUMNS, protected_share
from lineal.support.messages import Note, number

SET_ASIDE = 0.5
"""A row with less weight than this is said to be set aside. It lies about 2.5 scales off."""
_FLAT = Note(
    "Some coefficient rests on no row that is near the fit, as when the two rows of a level "
    "disagree. It could take other values with the same loss, so do not rely on it. Merge rare "
    "levels.",
    warn=True,
)


@dataclass(frozen=True, eq=False)
class RobustKind(LossKind):
    """The scale, and what is needed to show the fit beside that of least squares."""

    name = "robust"
    statistics = LossStatistics

    loss: Huber | MM
    scale: float
    """Of √w times a residual, in solved units."""
    classical: float
    """Huber's variance of each effect on q, for independent errors of one distribution."""
    n_set_aside: int
    least_squares: Array
    """A row's z times this is its prediction by least squares."""

    @classmethod
    def fitter(cls, inner: Fitter) -> Fitter:
        return RobustFitter(inner)

    def weights(self, residuals: Array, weights: Array | float) -> Array:
        """Each row's robust weight, from its residual and its own weight in solved units."""
        return psi_of(self.loss).weight(residuals * (np.sqrt(weights) / self.scale))

    def scores(self, residuals: Array, weights: Array | float) -> Array:
        return residuals * self.weights(residuals, weights)

    def leverages(self, q: Array) -> Array:
        """A term rests on one row also if the other rows of its level are all rejected."""
        return np.einsum("ik,ik->i", q @ self.bread, q)

    def estimator(self, asked: CovarianceEstimator) -> CovarianceEstimator:
        if asked.option != "iid":
            return asked
        if isinstance(self.loss, MM):
            return estimator_for("HC1")
        return KnownErrors(Covariance("iid", self.classical * np.eye(len(self.bread))))

    def wording(self, estimates: Estimates) -> Wording:
        solution = estimates.solution
        method = f"Huber, k = {self.loss.k:g}" if isinstance(self.loss, Huber) else "MM, bisquare"
        aside = f"{self.n_set_aside:,} of {solution.n:,} rows have under half their weight"
        scale = number(statistics.sigma(solution))
        return Wording(
            model_facts=(("Loss", f"{method}; {aside}"),),
            figures=(
                ("R²", f"{number(self.r2, 4)}, with each row at its robust weight"),
                ("Scale", f"{scale}, robust, on {degrees(solution)}"),
            ),
            methods=(f"{method.partition(',')[0]} regression, with R² at the robust weights",),
            aims=("follows the bulk of the values of",),
        )

    def encode(self, writer: PartWriter) -> Document:
        is_huber = isinstance(self.loss, Huber)
        return {
            "loss": "huber" if is_huber else "mm",
            **vars(self.loss),
            "bread": self.bread,
            "r2": self.r2,
            "scale": self.scale,
            "classical": self.classical,
            "set_aside": self.n_set_aside,
            "least_squares": self.least_squares,
        }

    @classmethod
    def decode(
        cls, saved: Document, estimates: Estimates, plan: Plan, reader: PartReader
    ) -> Estimates:
        solution = estimates.solution
        kind = cls(
            loss=Huber(saved["k"]) if saved["loss"] == "huber" else MM(saved["seed"]),
            bread=reader.array(saved["bread"], solution.rank, solution.rank),
            r2=float(saved["r2"]),
            scale=float(saved["scale"]),
            classical=float(saved["classical"]),
            n_set_aside=int(saved["set_aside"]),
            least_squares=reader.array(saved["least_squares"], solution.coding.basis.size),
        )
        solution = replace(solution, variance=kind.scale**2)
        return replace(estimates, solution=solution).with_kind(kind)


class _Figures(NamedTuple):
    """Sums over the rows at the answer, with u = √w e / scale and m = w ψ(u) / u."""

    rss: float
    psi_squares: float
    slopes: float
    """Σ ψ′."""
    set_aside: float
    moments: Array
    """Σ m, Σ m y, Σ m y² and Σ m e²."""


class RobustFitter(LossFitter):
    loss: Huber | MM

    def fit(self, plan: Plan, estimator: CovarianceEstimator) -> FitterResult:
        least_squares = self.least_squares()
        if statistics.df_resid(least_squares) <= 0:
            raise zero_scale()
        with one_blas_thread(least_squares.coding.size):
            return self._fit_from(least_squares, plan, estimator)

    def _fit_from(
        self, least_squares: Solution, plan: Plan, estimator: CovarianceEstimator
    ) -> FitterResult:
        start, answer, info = self._minimum(Columns.of(least_squares))
        figures = _figures(start, answer, self.loss)
        solution = start.columns.solution(
            answer.plane, rss=figures.rss, variance=answer.scale**2, doubt=answer.doubt, info=info
        )
        bread, is_flat = inverse_of(answer.curvature)
        notes = [_FLAT] * is_flat
        if isinstance(self.loss, MM):
            notes += _mm_notes(solution, is_default=estimator.option == "iid")
        kind = RobustKind(
            loss=self.loss,
            bread=bread,
            r2=_weighted_r2(figures, plan.intercept),
            scale=answer.scale,
            classical=_huber_variance(figures, solution) * answer.scale**2,
            n_set_aside=round(figures.set_aside),
            least_squares=_fitted_by_least_squares(start.columns),
        )
        return self.finish(
            with_verdict(solution, _as_seen(least_squares, start.columns), notes), kind, estimator
        )

    def _minimum(self, columns: Columns) -> tuple[Start, RobustAnswer, SolverInfo]:
        if isinstance(self.loss, Huber):
            from lineal.solvers.losses.huber import fit_huber, huber_start

            start = huber_start(self.passes, columns)
            answer = fit_huber(start, self.loss.k)
            reason = "Huber's loss is piecewise quadratic, so Newton's steps end at its minimum."
        else:
            from lineal.solvers.losses.mm import fit_mm, mm_start

            start, answer = fit_mm(mm_start(self.passes, columns), self.loss.seed)
            reason = "Subsets of the rows found the S-estimate, and Newton's steps went on from it."
        return start, answer, SolverInfo("newton", reason, answer.converged, answer.iterations)


def _as_seen(least_squares: Solution, columns: Columns) -> Solution:
    """With the notes on the columns as the fit saw them. Wild rows make any columns collinear."""
    if columns.shrunk is None:
        return least_squares
    seen = (columns.shrunk, columns.coding, columns.factorization)
    notes = (*collinearity_notes(*seen), *redundancy_notes(*seen))
    return replace(least_squares, notes=notes, digits=math.inf)


def _figures(start: Start, answer: RobustAnswer, loss: Huber | MM) -> _Figures:
    psi = psi_of(loss)
    level_plane = start.columns.level_plane

    def step(piece: Piece) -> _Figures:
        e = piece.tile.times(answer.plane)
        y = piece.tile.times(level_plane)
        u = piece.rooted(e) / answer.scale
        weights = psi.weight(u)
        masses = piece.weighted(piece.counted(weights))
        return _Figures(
            rss=piece.total(u * u) * answer.scale**2,
            psi_squares=piece.total((weights * u) ** 2),
            slopes=piece.total(psi.slope(u)),
            set_aside=piece.total(weights < SET_ASIDE),
            moments=np.array([masses.sum(), masses @ y, (masses * y) @ y, (masses * e) @ e]),
        )

    return start.everything.reduce(step)


def _weighted_r2(figures: _Figures, has_intercept: bool) -> float:
    weight, total, squares, of_residuals = figures.moments.tolist()
    return 1 - statistics.ratio(of_residuals, squares - has_intercept * total**2 / weight)


def _huber_variance(figures: _Figures, solution: Solution) -> float:
    """(κ / mean ψ′)² Σψ² / (n - K), where κ = 1 + K var(ψ′) / (n (mean ψ′)²) (Huber 1981).

    His ψ′ is 0 or 1, so its variance follows from its mean.
    """
    n = solution.n
    df = statistics.df_resid(solution)
    mean = figures.slopes / n
    if mean <= 0:
        return math.nan
    kappa = 1 + (n - df) * (1 - mean) / ((n - 1) * mean)
    return (kappa / mean) ** 2 * figures.psi_squares / df


def _fitted_by_least_squares(columns: Columns) -> Array:
    from lineal.linalg.factorize import factorize

    found = columns.factorization
    if columns.shrunk is not None:
        found = factorize(columns.summary, columns.coding, found.kept)
    return columns.coding.response.dense(columns.basis.size)[0, 0] - found.residual[0]


def _mm_notes(solution: Solution, is_default: bool) -> list[Note]:
    notes = []
    if is_default:
        notes.append(Note("An MM fit has no sound classical errors, so its default is HC1."))
    rank = solution.n - statistics.df_resid(solution)
    if rank > SURE_COLUMNS:
        notes.append(
            Note(
                f"With {rank:,} coefficients, the search is sure to see past bad rows only if they "
                f"are under {protected_share(rank):.0%} of all. It often sees past more."
            )
        )
    return notes
