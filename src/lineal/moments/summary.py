"""The mergeable summary: weighted cross-products of the basis columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lineal.design import Basis, Plan, Rows
from lineal.kernels import Array, DoubleDouble, dd

Pair = tuple[int, int | None]
"""The key of a table: two positions in `Plan.blocks`, the later first. None as the second stands
for the dense columns."""
_FLOAT64_ERROR = 1e-8
"""The root of float64's ε, since an `error_bound` is squared to give that of a sum."""


@dataclass(frozen=True, eq=False)
class Summary:
    """G = Σ w z zᵀ in double-double, kept as blocks so that categories never become dummies."""

    basis: Basis
    """The columns z."""
    dense: DoubleDouble
    """The part of G among the columns that belong to no category."""
    tables: Mapping[Pair, DoubleDouble]
    """The other parts of G. ``tables[a, None]`` has block a's products with the dense columns,
    which include those with itself. ``tables[a, b]`` has those with an earlier block."""
    error_bound: Array
    """The rounding: entry (i, j) of G is off by at most ``error_bound[i] * error_bound[j]``."""
    n: int
    """The number of rows, counting their repeats."""
    log_weights: float
    """Σ log w, for the likelihood."""
    weighted: bool
    """Whether there are inverse-variance weights. If not, the counts in G are exact."""
    extended: bool
    """Whether every product was formed in double-double."""
    crossed: bool = True
    """Whether it has the products between different blocks, without which it cannot be solved."""

    @property
    def plan(self) -> Plan:
        return self.basis.plan

    @property
    def total_weight(self) -> float:
        """Σ w, in the basis's scale."""
        return float(self.dense[0, 0, 0])

    @property
    def weight(self) -> float:
        """Σ w, in the user's scale."""
        return float(np.ldexp(self.total_weight, self.basis.weight_exponent))

    @property
    def response_variance(self) -> float:
        """The weighted variance of the last variable, in the user's units."""
        basis = self.basis
        last = len(self.plan.variables)
        weight, total, squares = dd.to_fractions(self.dense[:, [0, 0, last], [0, last, last]])
        varies = basis.low[-1] < basis.high[-1]
        variance = float(squares / weight - (total / weight) ** 2) * varies
        return float(np.ldexp(variance, 2 * basis.exponent[-1]))

    @cached_property
    def norms(self) -> Array:
        """‖zᵢ‖ for each column."""
        return column_norms(self.basis, self.dense, self.tables)

    @property
    def raw_norms(self) -> Array:
        """The `norms` of the columns as they were read, which set the size of their rounding."""
        return self.norms

    @property
    def sums(self) -> DoubleDouble:
        """Σ w z: the first row of G."""
        margins = [self.tables[block, None][:, :, 0] for block in range(len(self.plan.blocks))]
        return np.concatenate([self.dense[:, 0], *margins], axis=1)

    def gram(self) -> DoubleDouble:
        """G in full. Not to be written to."""
        if not self.tables:
            return self.dense
        basis = self.basis
        gram = np.zeros((2, basis.size, basis.size))
        gram[:, basis.span(None), basis.span(None)] = self.dense
        for (a, b), table in self.tables.items():
            gram[:, basis.span(a), basis.span(b)] = table
            gram[:, basis.span(b), basis.span(a)] = table.swapaxes(1, 2)
            if b is None:
                # A row lies in one cell, so a block's products with itself are within each cell.
                monomials = self.plan.blocks[a].monomials
                span = basis.span(a)
                rows = np.arange(span.start, span.stop)[:, None]
                cell_starts = rows - (rows - span.start) % len(monomials)
                gram[:, rows, cell_starts + np.arange(len(monomials))] = table[:, :, monomials]
        return gram

    def for_response(self, index: int, plan: Plan | None = None) -> "Summary":
        """The summary of one of the responses. A formula must give that response's `plan`."""
        if plan is None and len(self.plan.responses) == 1:
            return self
        plan = plan or self.plan.with_response("y")
        old = self.basis
        count = self.plan.n_predictors
        variables = np.append(np.arange(count), count + index)
        higher = np.arange(1 + len(self.plan.variables), old.size)
        columns = np.concatenate([[0], 1 + variables, higher])
        dense = columns[: plan.width]
        return replace(
            self,
            basis=old.for_response(index, plan),
            dense=np.ascontiguousarray(self.dense[:, dense[:, None], dense]),
            tables={
                pair: table.take(dense, axis=2) if pair[1] is None else table
                for pair, table in self.tables.items()
            },
            error_bound=self.error_bound[columns],
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Projected(Summary):
    """A summary whose columns were projected: off absorbed effects, or onto instruments.

    `gram`, `norms` and `error_bound` are those of the projected columns, so it is solved like any
    other. `dense` and `tables` stay those of the columns as they were read.
    """

    products: DoubleDouble
    """G of the projected columns."""

    @classmethod
    def of(cls, raw: Summary, products: DoubleDouble, bound: Array, extended: bool) -> "Projected":
        """The `raw` summary's columns once projected, given their `products` and error `bound`."""
        return cls(
            basis=raw.basis,
            dense=raw.dense,
            tables=raw.tables,
            error_bound=bound,
            n=raw.n,
            log_weights=raw.log_weights,
            weighted=raw.weighted,
            extended=extended,
            products=products,
        )

    def gram(self) -> DoubleDouble:
        return self.products

    @cached_property
    def norms(self) -> Array:
        return np.sqrt(abs(self.products[0].diagonal()))

    @cached_property
    def raw_norms(self) -> Array:
        return column_norms(self.basis, self.dense, self.tables)

    def raw(self) -> Summary:
        """The summary before the projection. Its rounding was not kept, so is taken as
        float64's."""
        return Summary(
            basis=self.basis,
            dense=self.dense,
            tables=self.tables,
            error_bound=_FLOAT64_ERROR * self.raw_norms,
            n=self.n,
            log_weights=self.log_weights,
            weighted=self.weighted,
            extended=False,
        )


def table_pairs(plan: Plan, crossed: bool = True) -> list[Pair]:
    """The tables of a summary. Without `crossed`, none between two different blocks."""
    blocks = range(len(plan.blocks))
    return [(a, b) for a in blocks for b in (None, *range(a if crossed else 0))]


def column_norms(basis: Basis, dense: DoubleDouble, tables: Mapping[Pair, DoubleDouble]) -> Array:
    """‖zᵢ‖ for each basis column, from the parts of a summary."""
    squares = dense[0].diagonal()
    for block in range(len(basis.plan.blocks)):
        own = basis.monomial_of[basis.span(block)]
        squares = np.append(squares, tables[block, None][0, np.arange(len(own)), own])
    return np.sqrt(abs(squares))


def weighing(rows: Rows) -> tuple[int, float, bool]:
    """The `n`, `log_weights` and `weighted` of these rows' summary."""
    if rows.weights is None:
        return rows.count, 0.0, False
    if rows.frequency is None:
        return rows.count, float(np.log(rows.weights).sum()), True
    logs = float(rows.frequency @ np.log(rows.weights / rows.frequency))
    return int(rows.frequency.sum()), logs, not np.array_equal(rows.weights, rows.frequency)
