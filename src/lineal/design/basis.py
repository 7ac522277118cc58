"""The well-conditioned columns in which everything is accumulated, solved and predicted."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lineal.design.plan import MAX_COLUMNS, Plan
from lineal.errors import DataError
from lineal.kernels import Array
from lineal.kernels.cross_products import Packing
from lineal.support.messages import advice, option

Levels = tuple[tuple[str, ...], ...]
"""For each category, the levels seen, in order."""


@dataclass(frozen=True, eq=False)
class Basis:
    """The columns z: the plan's monomials in u = (x - origin) / 2**exponent, then its blocks.

    A block has, for each cell of its categories (the last varying fastest), its own monomials
    times that cell's indicator. Every level is present; the reference is chosen when solving.
    """

    plan: Plan
    """It lists the monomials and the blocks."""
    levels: Levels
    """Those of each category."""
    origin: Array
    """For each variable, a value near its mean, so that its squares do not cancel."""
    exponent: Array
    """For each variable, the power of two that brings x - origin near 1."""
    weight_exponent: int
    """Weights are divided by 2 to this even power."""
    low: Array
    """Each variable's least value."""
    high: Array
    """Each variable's greatest value."""

    @cached_property
    def scale(self) -> Array:
        return np.ldexp(1.0, -self.exponent)

    @property
    def packing(self) -> Packing:
        """How the kernels make the monomials from a row."""
        return Packing(self.origin, self.scale, self.plan.products, 2.0**-self.weight_exponent)

    @cached_property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        """For each block, the number of levels of each of its categories."""
        return block_shapes(self.plan, self.levels)

    @cached_property
    def starts(self) -> tuple[int, ...]:
        """Where each block begins, and last the number of columns."""
        starts = [self.plan.width]
        for block, shape in zip(self.plan.blocks, self.shapes, strict=True):
            starts.append(starts[-1] + math.prod(shape) * len(block.monomials))
        return tuple(starts)

    @property
    def size(self) -> int:
        """The number of columns."""
        return self.starts[-1]

    def for_response(self, index: int, plan: Plan) -> "Basis":
        """The basis of `plan`, which is this one's with only one of the responses."""
        count = self.plan.n_predictors
        own = np.append(np.arange(count), count + index)
        return Basis(
            plan=plan,
            levels=self.levels,
            origin=self.origin[own],
            exponent=self.exponent[own],
            weight_exponent=self.weight_exponent,
            low=self.low[own],
            high=self.high[own],
        )

    def span(self, block: int | None) -> slice:
        """The columns of a block; with None, those that belong to no category."""
        if block is None:
            return slice(0, self.plan.width)
        return slice(self.starts[block], self.starts[block + 1])

    @cached_property
    def monomial_of(self) -> Array:
        """For each column, the position of its monomial in the plan."""
        parts = [np.arange(self.plan.width)]
        for block, shape in zip(self.plan.blocks, self.shapes, strict=True):
            parts.append(np.tile(block.monomials, math.prod(shape)))
        return np.concatenate(parts)


class TooWideError(DataError):
    """The model has more columns than a summary holds. `cause` is the clause that says where."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause


def block_shapes(plan: Plan, levels: Levels) -> tuple[tuple[int, ...], ...]:
    """For each block, the number of levels of each of its categories."""
    return tuple(tuple(len(levels[c]) for c in block.categories) for block in plan.blocks)


def check_size(plan: Plan, counts: tuple[int, ...], limit: int = MAX_COLUMNS) -> None:
    """Refuse more than `limit` columns, given the number of levels of each category."""
    cells = [math.prod(counts[c] for c in block.categories) for block in plan.blocks]
    sizes = [count * len(block.monomials) for count, block in zip(cells, plan.blocks, strict=True)]
    numeric = plan.width - 1 - len(plan.responses)
    if numeric + sum(sizes) <= limit:
        return
    if not sizes or numeric > max(sizes):
        cause = f"The model has {numeric + sum(sizes):,} columns"
        remedies = ["use fewer"]
    else:
        largest = sizes.index(max(sizes))
        block = plan.blocks[largest]
        what = "levels" if len(block.categories) == 1 else "combinations of levels"
        cause = f"The term {block.name!r} has at least {cells[largest]:,} {what}"
        remedies = ["remove it if it is an identifier", "group its levels"]
        if block.monomials == (0,):  # It has no slopes.
            labels = "^".join(plan.categories[c].expression.text for c in block.categories)
            remedies.insert(0, f"absorb it, by ending the formula with | {labels}")
    lsmr = "use " + option("solver", "lsmr") + ", which gives no standard errors"
    problem = f"{cause}, and a summary holds at most {limit:,} columns. "
    raise TooWideError(problem + advice(*remedies, lsmr), cause)
