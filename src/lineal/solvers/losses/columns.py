"""The orthonormal columns q in which another loss is minimised, and the way back to a solution."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lineal.design import Basis, Rows
from lineal.kernels import Array, dd
from lineal.linalg.factorization import Factorization
from lineal.linalg.factorize import factorize
from lineal.linalg.precision import summarize_all
from lineal.moments import Coding, Projected, Summary, code
from lineal.moments.rebasing import rebase
from lineal.passes import Passes
from lineal.solvers import Solution, SolverInfo, in_user_units
from lineal.solvers.check import EPSILON
from lineal.solvers.losses.pieces import Piece, pieces_of

_MOST_DIGITS = 14.0
_NEGLIGIBLE = 1e-22
"""A coefficient that moves the fit by this share of its length is the rounding of 0."""


@dataclass(frozen=True, eq=False)
class Columns:
    """A model's columns, orthonormal under the rows' weights. Redundant ones are left out."""

    summary: Summary
    """Of the rows as they are."""
    coding: Coding
    factorization: Factorization
    limits: Array | None = None
    """If set, a row whose variables go past these was shrunk to them before q was made."""
    shrunk: Summary | None = None
    """The summary of the rows after that."""
    untamed: "Columns | None" = None
    """The columns as they were before."""

    @classmethod
    def of(cls, least_squares: Solution) -> "Columns":
        assert least_squares.summary is not None and least_squares.factorization is not None
        return cls(least_squares.summary, least_squares.coding, least_squares.factorization)

    @property
    def basis(self) -> Basis:
        return self.coding.basis

    @property
    def rank(self) -> int:
        return self.factorization.rank

    @cached_property
    def to_q(self) -> Array:
        """A row's q is its z times this."""
        return np.ascontiguousarray(self.factorization.orthonormal)

    @cached_property
    def level_plane(self) -> Array:
        """The plane without slopes: through the response's origin, if there is an intercept."""
        plane = self.coding.residual(np.zeros((2, self.coding.size)))[0]
        plane[0] *= not self.basis.plan.intercept
        return plane

    def moved(self, plane: Array, step: Array) -> Array:
        return plane - self.to_q @ step

    def about(self, origin: Array) -> "Columns":
        """The same columns, with the variables measured from another origin."""
        summary = rebase(self.summary, replace(self.basis, origin=origin))
        coding = code(summary)
        return Columns(summary, coding, factorize(summary, coding, self.factorization.kept))

    def tamed(
        self, passes: Passes, limits: Array, least: Callable[[Piece], Array] | None = None
    ) -> "Columns":
        """Columns that a few wild predictors do not dominate, which costs a pass.

        Otherwise all the other rows would be nearly collinear in q. A row keeps at least the share
        of its weight that `least` gives.
        """
        basis = self.basis

        def kept_share(piece: Piece) -> Array:
            return np.maximum(_shares(piece, limits), 0 if least is None else least(piece))

        def shrink(rows: Rows) -> Rows:
            shares = np.concatenate([kept_share(piece) for piece in pieces_of(basis, rows)])
            return replace(rows, weights=shares * (1 if rows.weights is None else rows.weights))

        shrunk = rebase(summarize_all(passes.mapped(shrink), extended=True), basis)
        factorization = factorize(shrunk, self.coding, self.factorization.kept)
        return Columns(
            self.summary, self.coding, factorization, limits, shrunk, self.untamed or self
        )

    def shares(self, piece: Piece) -> Array | float:
        """The share of its weight that each row had when q was made."""
        return 1.0 if self.limits is None else _shares(piece, self.limits)

    def rounding(self, plane: Array) -> float:
        """The length of the step that the rounding of the fitted values may amount to."""
        return 4 * EPSILON * float(abs(self._fitted(plane)) @ (self.shrunk or self.summary).norms)

    def solution(
        self, plane: Array, *, rss: float, variance: float, doubt: float, info: SolverInfo
    ) -> Solution:
        """The solution at a plane that is within a step of length `doubt` of the minimum.

        In its summary the fitted values stand in for the response. So its coefficients solve that
        summary's normal equations, as those of least squares do, and the same tests apply.
        """
        summary = self._with_fitted_response(plane)
        found = factorize(summary, self.coding, self.factorization.kept)
        spreads = np.sqrt(found.variances[found.kept])
        sizes = abs(found.coef[found.kept]) / spreads
        coef = np.full(self.coding.size, np.nan)
        coef[found.kept] = found.coef[found.kept] * (sizes > _NEGLIGIBLE * sizes.max(initial=0))

        # A coefficient near 0 is measured by its standard error, as in least squares.
        doubt += self.rounding(plane)
        yardstick = max(sizes[sizes > doubt].min(initial=math.inf), math.sqrt(variance))
        if (sizes <= doubt).any() and variance:
            yardstick = math.sqrt(variance)
        digits = -math.log10(min(max(doubt / yardstick, 10**-_MOST_DIGITS), 1))
        return Solution(
            coding=self.coding,
            coef=in_user_units(self.coding, coef),
            residual=found.residual,
            rss=rss,
            ess=self._total_squares - rss,
            n=summary.n,
            info=info,
            source=summary,
            factors=found,
            digits=digits,
            variance=variance,
        )

    @property
    def _total_squares(self) -> float:
        """Those of the target: about its mean, if there is an intercept."""
        images = self.summary.gram()[0] @ self.level_plane
        mean_part = images[0] ** 2 / self.summary.total_weight * self.basis.plan.intercept
        return float(self.level_plane @ images - mean_part)

    def _fitted(self, plane: Array) -> Array:
        """The combination of the other columns of z that the plane takes the response to be."""
        response = len(self.basis.plan.variables)
        fitted = -plane / plane[response]
        fitted[response] = 0
        return fitted

    def _with_fitted_response(self, plane: Array) -> Projected:
        source = self.shrunk or self.summary
        response = len(self.basis.plan.variables)
        fitted = dd.Sparse.of(dd.promote(self._fitted(plane)[None]))
        gram = source.gram().copy()
        products = fitted.times(gram)[:, 0]
        products[:, response] = fitted.times(products)[:, 0]
        gram[:, response] = gram[:, :, response] = products
        bound = source.error_bound.copy()
        bound[response] = abs(self._fitted(plane)) @ bound
        return Projected.of(self.summary, gram, bound, source.extended)


def _shares(piece: Piece, limits: Array) -> Array:
    excess = abs(piece.tile.z[:, 1 : 1 + len(limits)]) / limits
    return excess.max(axis=1, initial=1) ** (-2.0 * piece.tile.basis.plan.degree)
