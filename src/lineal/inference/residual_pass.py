"""The residuals, leverages and scores of the fitted rows: what every second pass starts from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lineal.design import Basis, Rows
from lineal.design.tiles import Tile, tiles
from lineal.errors import DataError
from lineal.kernels import Array, DoubleDouble
from lineal.linalg.conjugate_gradients import dot
from lineal.linalg.recount import exact_residuals
from lineal.moments import Summary
from lineal.passes import Passes
from lineal.solvers import Solution

if TYPE_CHECKING:
    import polars as pl

SAME_RSS = 1e-6
"""The share by which the RSS of the same rows may differ, when it is summed in another way."""

FULL_LEVERAGE = 1 - 1e-10
"""A leverage above this is 1 but for rounding: the row is fitted exactly, whatever its response."""
_CANCELLING = 1e-7
"""Residuals under this share of their terms' size would keep fewer than 9 digits in float64."""
_WIDE = 200
"""With fewer columns than this, dense scores are as fast as sparse ones."""
_MOST_GROWTH = 5e4
"""How much going from z to q may magnify the rounding of a sum that is to keep 11 digits."""
_SPARSE_GAIN = 16
"""A sparse entry costs about as much as so many dense ones."""


def residuals_cancel(residual: DoubleDouble, rss: float, summary: Summary) -> bool:
    """Whether residuals are so small beside their terms that float64 would leave few digits."""
    size_of_terms = abs(residual[0]) @ summary.raw_norms
    return bool(0 < rss < (_CANCELLING * size_of_terms) ** 2)


@dataclass(frozen=True)
class ResidualPass:
    """Gives each fitted row's residual e and orthonormal columns q, whose product is its score.

    It is the part of a solution that a pass needs, and so all that is sent to a worker. A kind of
    model whose residuals or scores are not those of least squares on the rows supplies a subclass.
    """

    basis: Basis
    residual: DoubleDouble
    """A row's residual is its z times this."""
    orthonormal: Array
    """A row's q is its z times this. It has no columns, for a fit without a factorization."""
    cancels: bool
    """Whether the residuals must be computed in extended precision: see `residuals_cancel`."""
    may_stay_sparse: bool = False
    """Whether sums of outer products of z, brought to q afterwards, would keep 11 digits."""
    pins_rows: bool = True
    """Whether a row of leverage 1 has no residual, as in least squares."""
    can_bootstrap: bool = True
    """Whether the wild bootstrap is a remedy to offer for too few clusters."""

    @staticmethod
    def of(solution: Solution) -> "ResidualPass":
        """That of least squares on the rows as they are."""
        basis = solution.coding.basis
        summary = solution.summary
        orthonormal = np.empty((basis.size, 0))
        if solution.factorization is not None:
            orthonormal = solution.factorization.orthonormal
        if summary is None:
            return ResidualPass(basis, solution.residual, orthonormal, cancels=False)
        may_stay_sparse = False
        if basis.size > _WIDE and basis.plan.blocks:
            growth = (summary.raw_norms**2 @ orthonormal**2).max(initial=0)
            may_stay_sparse = bool(growth < _MOST_GROWTH)
        cancels = residuals_cancel(solution.residual, solution.rss, summary)
        return ResidualPass(basis, solution.residual, orthonormal, cancels, may_stay_sparse)

    def keeps_sparse(self, rows_at_once: int = 1) -> bool:
        """Whether scores are best left in z, where a sum of so many rows has few entries."""
        plan = self.basis.plan
        entries = plan.width + rows_at_once * sum(len(block.monomials) for block in plan.blocks)
        return self.may_stay_sparse and _SPARSE_GAIN * entries < self.basis.size

    def in_q(self, products: Any) -> Array:
        """A sum of outer products of scores, in q. A sparse one is still in z."""
        if isinstance(products, np.ndarray):
            return products
        return self.orthonormal.T @ (products @ self.orthonormal)

    @cached_property
    def hat(self) -> Array:
        """‖q‖² = zᵀ hat z."""
        return self.orthonormal @ self.orthonormal.T

    def tiles(
        self, rows: Rows, *, with_q: bool = True, least: int = 512, sparse: bool = False
    ) -> Iterator["ResidualTile"]:
        """The batch in pieces of at `least` so many rows, which fit in cache with their q.

        With `sparse`, as `keeps_sparse` allows, their scores and leverages never form q.
        """
        width = self.orthonormal.shape[1] if with_q and not sparse else 0
        for tile in tiles(self.basis, rows, width, least=least):
            columns, residuals = self.columns_and_residuals(rows, tile)
            yield ResidualTile(self, rows, columns, residuals, is_sparse=sparse)

    def columns_and_residuals(self, rows: Rows, tile: Tile) -> tuple[Tile, Array]:
        """The tile as the fit saw it, and its residuals."""
        if self.cancels:
            return tile, exact_residuals(rows, tile, self.residual)
        return tile, tile.times(self.residual[0])

    def for_sums(self) -> "ResidualPass":
        """The pass to use where only sums of scores within groups are wanted.

        Its tiles may be unfinished, so are only to be used through `times` and `complete_sums`.
        """
        return self

    def times(self, matrix: Array) -> Callable[["ResidualTile"], Array]:
        """The function from a tile to its columns times the matrix."""
        return lambda part: part.tile.times(matrix)

    def complete_sums(self, table: Array, rows: Rows, groups: Array, terms: list[Array]) -> None:
        """Adds what the tiles lack to the sums, in groups, of their columns times their `terms`."""

    def added_leverage(self, rows: Rows, window: slice) -> Array | float:
        """What parameters other than the coefficients add to these rows' ‖q‖²."""
        return 0.0

    def pinned_by_terms(self, part: "ResidualTile", sigma: float) -> Array:
        """Which rows are fitted exactly by a term, whose robust error so misses their noise."""
        return (part.leverages > FULL_LEVERAGE) & self.pins_rows

    def df_within_clusters(self, passes: Passes, clusters: Sequence[int]) -> int:
        """The parameters that clustered errors do not count, as each lies within one cluster.

        The rows' first keys are the clusters, and `clusters` has the number of each.
        """
        return 0

    def refitted_across_clusters(
        self, passes: Passes, clusters: "pl.Series", direction: Array, distance: float
    ) -> tuple[Array, Array] | None:
        """Two matrices whose product is what other parameters add to K in `inference.wild`."""
        return None


@dataclass(frozen=True)
class ResidualTile:
    """A tile of fitted rows, in solved units."""

    residual_pass: ResidualPass
    batch: Rows
    """The rows of which the tile is a window."""
    tile: Tile
    residuals: Array
    is_sparse: bool
    true_residuals: Array | None = None
    """Set by a kind whose `residuals` are scores that only stand in their place."""

    @property
    def repeats(self) -> Array | None:
        frequency = self.batch.frequency
        return None if frequency is None else frequency[self.tile.window]

    def scores(self, sizes: Array) -> Any:
        """Each row's q times its size; in a sparse pass, its z."""
        return self.tile.sparse(sizes) if self.is_sparse else self.q * sizes[:, None]

    @cached_property
    def q(self) -> Array:
        return self.tile.times(self.residual_pass.orthonormal)

    @property
    def weights(self) -> Array | float:
        """Of each row with all its repeats."""
        return 1.0 if self.tile.weights is None else self.tile.weights

    @property
    def own_weights(self) -> Array | float:
        """Of one repeat of each row."""
        return self.weights if self.repeats is None else self.weights / self.repeats

    @cached_property
    def leverages(self) -> Array:
        """h = w ‖q‖²."""
        if self.is_sparse:
            return self.tile.quadratic(self.residual_pass.hat) * self.own_weights
        squares = np.einsum("ik,ik->i", self.q, self.q)
        squares += self.residual_pass.added_leverage(self.batch, self.tile.window)
        return squares * self.own_weights

    def check(self) -> "RowCheck":
        n = len(self.residuals) if self.repeats is None else int(self.repeats.sum())
        e = self.residuals if self.true_residuals is None else self.true_residuals
        return RowCheck(n, float(dot(self.weights * e, e)))


class RowCheck(NamedTuple):
    """The count and the RSS of the rows in a pass, which tell whether they are the fitted ones."""

    n: int = 0
    rss: float = 0.0

    def plus(self, other: "RowCheck") -> "RowCheck":
        return RowCheck(self.n + other.n, self.rss + other.rss)

    def mismatch(self, solution: Solution) -> str | None:
        """How these rows differ from the fitted ones; None if they seem the same."""
        if self.n != solution.n:
            return f"it has {self.n:,} usable rows, and the fit had {solution.n:,}"
        allowed = SAME_RSS * solution.rss
        if (summary := solution.summary) is not None:
            # A perfect fit's RSS is all rounding: that of its summary, and that of this pass.
            rounding = summary.error_bound + 1e-11 * summary.raw_norms
            allowed += float(abs(solution.residual[0]) @ rounding) ** 2
        return "its residuals are not the fit's" if abs(self.rss - solution.rss) > allowed else None

    def verify(self, solution: Solution, what: str) -> None:
        """Refuse to give `what` from any rows but the fitted ones."""
        if cause := self.mismatch(solution):
            raise DataError(
                f"This is not the data that was fitted: {cause}. {what} can come only from the "
                "same rows, with the same weights."
            )
