"""Fits AR(1) errors: least squares, one pass in the order of time, and the search for ρ."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lineal.design import Plan, Rows
from lineal.errors import DataError
from lineal.inference import ResidualPass, statistics
from lineal.inference.covariances import CovarianceEstimator
from lineal.inference.diagnostics.serial import looks_like_random_walk
from lineal.kernels import Array
from lineal.kinds.base import Fitter, FitterResult
from lineal.kinds.serial.kind import SerialKind
from lineal.passes.series.walking import walk_series
from lineal.solvers import Solution, SolverInfo
from lineal.solvers.autoregressive import PairSums, Point, best_point
from lineal.solvers.check import EPSILON
from lineal.solvers.generalized import deviance_constants, solved_under
from lineal.solvers.method import Method, method_of
from lineal.support.messages import Note, option

_REASON = "The sums over neighbouring rows give the likelihood at any rho, with no further pass."
_PURPOSE = option("errors", "ar1")
_LEAST_DF = 2
"""One for σ, and one for ρ."""
_MOST_DIGITS = 12.0


class SerialFitter(Fitter):
    """Least squares comes first: it finds the redundant terms, and the columns to whiten."""

    def __init__(self, inner: Fitter) -> None:
        super().__init__(inner.problem, inner.passes)
        self.passes.require_order(_PURPOSE)
        self._reml = method_of(getattr(inner, "solver", None)).reml

    def fit(self, plan: Plan, estimator: CovarianceEstimator) -> FitterResult:
        least_squares = Method().solve(self.problem)
        if statistics.is_perfect(least_squares) or statistics.df_resid(least_squares) < _LEAST_DF:
            raise DataError(
                "The terms leave too little of the response to find how its errors correlate. "
                "Leave out " + option("errors") + "."
            )
        residual_pass = ResidualPass.of(least_squares)
        width = residual_pass.orthonormal.shape[1] + 1

        def columns(rows: Rows) -> Iterator[Array]:
            for part in residual_pass.tiles(rows):
                both = np.empty((len(part.residuals), width), order="F")
                both[:, :-1] = part.q
                both[:, -1] = part.residuals
                if part.tile.weights is not None:
                    both *= np.sqrt(part.tile.weights)[:, None]
                yield both

        sums = PairSums(walk_series(self.passes, columns, _PURPOSE), width)
        point, is_at_limit = best_point(sums, self._reml)
        solution = _solution(least_squares, point, self._reml)
        notes = (*solution.notes, *_notes(sums, point, is_at_limit))
        solution = replace(solution, notes=notes)
        return self.with_covariance(solution, estimator, lambda: ResidualPass.of(solution))


def _solution(least_squares: Solution, point: Point, reml: bool) -> Solution:
    """Least squares on the whitened products, with the kind that holds ρ."""
    solution, _ = solved_under(least_squares, point.products)
    moved = float(point.residual[:-1] @ point.residual[:-1])
    under_ml, under_reml = deviance_constants(least_squares)
    loglik = -(point.deviance + (under_reml if reml else under_ml)) / 2
    # Whitening stretches some directions more than others, which magnifies the sums' rounding.
    stretches = np.linalg.eigvalsh(point.products[:-1, :-1])
    digits = -math.log10(EPSILON * stretches.max(initial=1) / stretches.min(initial=1))
    return replace(
        solution,
        rss=least_squares.rss + moved,
        ess=least_squares.ess - moved,
        info=SolverInfo("gls", _REASON),
        digits=max(min(digits - 1, _MOST_DIGITS, least_squares.digits or 0), 0),
        kinds=(SerialKind(point.rho, reml, loglik, point.variance),),
        variance=point.variance,
    )


def _notes(sums: PairSums, point: Point, is_at_limit: bool) -> Iterator[Note]:
    differences = "Fit the changes instead, with diff() around the response and the terms."
    is_one_series = sums.counts.sum() == sums.n - 1
    typical_gap = int(sums.gaps[sums.counts.argmax()])
    if is_at_limit and point.rho < 0:
        yield Note(
            "Rho is as near -1 as it can be, so the errors alternate in sign without fading. Add a "
            "term for whatever alternates.",
            warn=True,
        )
    elif is_at_limit:
        yield Note(
            "Rho is as near 1 as it can be, so the errors wander like a random walk. The intercept "
            f"and sigma then mean nothing. {differences}",
            warn=True,
        )
    elif is_one_series and looks_like_random_walk(point.rho**typical_gap, sums.n, is_fitted=True):
        yield Note(f"With so high a rho, the errors may be a random walk. {differences}")
