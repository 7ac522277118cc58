"""The residuals, leverages and scores of the fitted rows: what every second pass starts from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from lineal.design import Basis, Plan, Rows
from lineal.design.tiles import Tile, tiles
from lineal.errors import DataError, UnavailableError
from lineal.kernels import Array, DoubleDouble
from lineal.linalg.recount import exact_residuals
from lineal.messages import advice, option
from lineal.solvers import Solution
from lineal.solvers.absorbed import Absorbed


@dataclass(frozen=True)
class ResidualPass:
    """The part of a solution that a pass needs, and so all that is sent to a worker."""

    basis: Basis
    residual: DoubleDouble
    orthonormal: Array
    """Without columns, for a fit that has no factors."""
    cancels: bool
    """Whether residuals are so small beside their terms that float64 would leave few digits."""
    absorbed: Absorbed | None = None
    """The effects to take out of each row, which must be coded by their levels."""
    may_stay_sparse: bool = False
    """Whether sums of outer products of z, brought to q afterwards, would keep 11 digits."""

    @classmethod
    def of(cls, solution: Solution) -> "ResidualPass":
        basis, factorization = solution.coding.basis, solution.factorization
        orthonormal = (
            np.empty((basis.size, 0)) if factorization is None else factorization.orthonormal
        )
        summary, sizes = solution.summary, abs(solution.residual[0])
        cancels = (
            summary is not None and 0 < solution.rss < (1e-7 * (sizes @ summary.raw_norms)) ** 2
        )
        sparse = summary is not None and basis.size > 200 and bool(basis.plan.blocks)
        if summary is not None and sparse:
            sparse = bool((summary.raw_norms**2 @ orthonormal**2).max(initial=0) < 5e4)
        return cls(basis, solution.residual, orthonormal, bool(cancels), may_stay_sparse=sparse)

    def keeps_sparse(self, rows_at_once: int = 1) -> bool:
        """Whether scores are best left in z, where a sum of so many rows has few entries."""
        plan = self.basis.plan
        entries = plan.width + rows_at_once * sum(len(block.monomials) for block in plan.blocks)
        return self.may_stay_sparse and self.absorbed is None and 16 * entries < self.basis.size

    def in_q(self, products: Any) -> Array:
        """A sum of outer products of scores. A sparse one is still in z."""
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
        """With `sparse`, as `keeps_sparse` allows, their scores and leverages never form q."""
        width = self.orthonormal.shape[1] if with_q and not sparse else 0
        for tile in tiles(self.basis, rows, width, least=least):
            repeats = None if rows.frequency is None else rows.frequency[tile.window]
            own = None
            if (absorbed := self.absorbed) is not None:
                from lineal.solvers.panel.within import within_tile

                tile = within_tile(absorbed, rows, tile, exactly=self.cancels)
                own = partial(_within_leverages, absorbed, rows, tile.window)
            if self.cancels and absorbed is None:
                residuals = exact_residuals(rows, tile, self.residual)
            else:
                residuals = tile.times(self.residual[0])
            yield ResidualTile(
                tile, residuals, repeats, self.orthonormal, own, self if sparse else None
            )


def _within_leverages(absorbed: Absorbed, rows: Rows, window: slice) -> Array | float:
    """For one factor, 1 / the weight of the row's level. Several have no closed form."""
    assert absorbed.weights is not None
    return 1 / absorbed.weights[rows.absorbed[0].codes[window]] if len(rows.absorbed) == 1 else 0.0


def require_leverages(plan: Plan, what: str) -> None:
    if plan.n_instrumented:
        raise UnavailableError(
            f"{what} rests on leverages, which have no one meaning with instruments. "
            + advice("use " + option("vcov", "HC1") + " for robust errors")
        )
    if len(plan.absorbed) > 1:
        raise UnavailableError(
            f"{what} needs exact leverages, which several absorbed factors do not give. "
            + advice(
                "absorb only the largest, and write the others as C(...)",
                "use " + option("vcov", "HC1") + " for robust errors",
            )
        )


@dataclass(frozen=True)
class ResidualTile:
    """A tile of fitted rows, in solved units."""

    tile: Tile
    residuals: Array
    repeats: Array | None
    orthonormal: Array
    of_effects: Callable[[], Array | float] | None = None
    """What absorbed effects add to ‖q‖²."""
    sparse_pass: ResidualPass | None = None

    def scores(self, sizes: Array) -> Any:
        """Each row's q times its size; in a sparse pass, its z."""
        return self.tile.sparse(sizes) if self.sparse_pass else self.q * sizes[:, None]

    @cached_property
    def q(self) -> Array:
        return self.tile.times(self.orthonormal)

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
        if self.sparse_pass:
            return self.tile.quadratic(self.sparse_pass.hat) * self.own_weights
        squares = np.einsum("ik,ik->i", self.q, self.q)
        return (squares + (self.of_effects() if self.of_effects else 0)) * self.own_weights

    def check(self) -> "Check":
        n = len(self.residuals) if self.repeats is None else int(self.repeats.sum())
        return Check(n, float((self.weights * self.residuals) @ self.residuals))


class Check(NamedTuple):
    """Enough to tell whether a pass saw the rows that were fitted."""

    n: int = 0
    rss: float = 0.0

    def plus(self, other: "Check") -> "Check":
        return Check(self.n + other.n, self.rss + other.rss)

    def mismatch(self, solution: Solution) -> str | None:
        if self.n != solution.n:
            return f"it has {self.n:,} usable rows, and the fit had {solution.n:,}"
        allowed = 1e-6 * solution.rss
        if solution.summary is not None:
            sizes = abs(solution.residual[0])
            allowed += (
                float(sizes @ (solution.summary.error_bound + 1e-11 * solution.summary.raw_norms))
                ** 2
            )
        return "its residuals are not the fit's" if abs(self.rss - solution.rss) > allowed else None

    def verify(self, solution: Solution, what: str) -> None:
        if cause := self.mismatch(solution):
            raise DataError(
                f"This is not the data that was fitted: {cause}. {what} can come only from the "
                "same rows, with the same weights."
            )
