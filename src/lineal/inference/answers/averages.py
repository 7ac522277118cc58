"""Sums of the basis columns z, or of their slopes, over rows that have some columns set.

A prediction is z·b, so its average over the rows is z̄·b, and z̄ is its gradient too. Every effect
and mean is such a gradient: that of a slope, of a setting, or the difference of two settings.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lineal.design import Basis, Plan, Rows
from lineal.design.evaluation import numbers, series
from lineal.design.labels import encode
from lineal.design.plan import Spline
from lineal.design.splines import spline_columns
from lineal.design.tiles import level_codes
from lineal.formula import Expression
from lineal.inference.answers.derivatives import derivative, spline_slopes
from lineal.kernels import Array

Value = Any
"""An array with an entry for each row, or one number for them all."""


class ModelInput(NamedTuple):
    """What the rows supply for one variable, or for all the variables of a spline."""

    expression: Expression
    variables: range
    spline: Spline | None = None


def inputs(plan: Plan) -> list[ModelInput]:
    """Those of the predictors and offsets. A column of an array goes by its term's name."""
    found = [
        ModelInput(variable.expression or Expression.of_column(variable.name), range(v, v + 1))
        for v, variable in enumerate(plan.variables[: plan.n_predictors])
        if variable.expression or plan.from_arrays
    ]
    return found + [
        ModelInput(s.expression, range(s.first, s.first + s.size), s) for s in plan.splines
    ]


@dataclass(frozen=True, eq=False)
class Average:
    """The average prediction with every row set alike, or with `slope` its derivative."""

    values: Mapping[str, pl.Series] = field(default_factory=dict)
    """The one value that each of these columns is set to."""
    levels: Mapping[int, int] = field(default_factory=dict)
    """The level that each of these categories is set to."""
    column: str | None = None
    """Basis columns that do not move with it are left out: they cancel from any difference."""
    slope: bool = False


class ColumnUsers(NamedTuple):
    """The parts of a model that read one column."""

    inputs: list[ModelInput]
    categories: list[int]


class Averager:
    """Which parts of a model each column moves: what is worked out once, for all batches."""

    def __init__(self, basis: Basis) -> None:
        self.basis = basis
        plan = basis.plan
        self.users = {name: ColumnUsers([], []) for name in plan.predictor_columns}
        for operand in inputs(plan):
            for name in operand.expression.columns:
                self.users[name].inputs.append(operand)
        for c, category in enumerate(plan.categories):
            for name in category.expression.columns:
                self.users[name].categories.append(c)
        self._holding: dict[int, list[int]] = {}
        """For each variable, the positions of the monomials that hold it."""
        for position, monomial in enumerate(plan.monomials):
            for variable in set(monomial):
                self._holding.setdefault(variable, []).append(position)

    @property
    def computed_columns(self) -> list[str]:
        """The columns that expressions read. A batch needs these beside its variables."""
        plan = self.basis.plan
        computed = [o.expression for o in inputs(plan) if o.spline or not o.expression.column]
        computed += [each.expression for each in plan.categories if not each.expression.column]
        return list(dict.fromkeys(name for each in computed for name in each.columns))

    def moving(self, average: Average) -> Iterator[tuple[tuple[int, ...], int, slice]]:
        """The categories, monomial and basis columns (one to a cell) of each part that counts."""
        plan = self.basis.plan
        if average.column is None:
            moved = {0}.union(*self._holding.values())
            categories = set()
        else:
            users = self.users[average.column]
            moved = {m for o in users.inputs for v in o.variables for m in self._holding[v]}
            categories = set() if average.slope else set(users.categories)
        for position in moved.difference(range(1 + plan.n_predictors, 1 + len(plan.variables))):
            yield (), position, slice(position, position + 1)
        for b, block in enumerate(plan.blocks):
            span = self.basis.span(b)
            whole = categories.intersection(block.categories)
            for i, position in enumerate(block.monomials):
                if whole or position in moved:
                    own = slice(span.start + i, span.stop, len(block.monomials))
                    yield block.categories, position, own


class AveragedBatch:
    """One batch of usable rows, to be summed under settings. A sum that several share is made once.

    `frame` has the columns that expressions read, `codes` each category's levels, and `groups`
    each row's group, from 0 to `n_groups`. A row counts as often as its frequency; if `weighted`,
    that times its weight.
    """

    def __init__(
        self,
        averager: Averager,
        rows: Rows,
        frame: pl.DataFrame,
        codes: Sequence[Array],
        groups: Value = 0,
        n_groups: int = 1,
        *,
        weighted: bool = False,
    ) -> None:
        self.averager = averager
        self.basis = averager.basis
        self.rows = rows
        self.frame = frame
        self.codes = codes
        self.groups = groups
        self.n_groups = n_groups
        self._counts = rows.weights if weighted else rows.frequency
        self._variables = variables_of(rows)
        self._shared: dict[Any, Array] = {}

    def totals(self, values: Value = 1.0) -> Array:
        """The sum of the values in each group, each as often as its row counts."""
        return self._total((), (), {}, {}, values)[:, 0]

    def sums(self, average: Average) -> Array:
        """A row of Σ z or Σ ∂z/∂column for each group; NaN if the setting makes z undefined."""
        plan = self.basis.plan
        table = np.zeros((self.n_groups, self.basis.size))
        with np.errstate(all="ignore"):
            changed, codes = self._set(average)
            if any(np.min(code) < 0 for code in codes.values()):
                return table + np.nan
            slopes = self._slopes(average) if average.slope else {}
            for categories, position, own in self.averager.moving(average):
                monomial = plan.monomials[position]
                if not average.slope:
                    table[:, own] = self._total(monomial, categories, changed, codes)
                for v in slopes.keys() & monomial:  # the product rule
                    rest = monomial[: monomial.index(v)] + monomial[monomial.index(v) + 1 :]
                    part = self._total(rest, categories, changed, codes, slopes[v])
                    table[:, own] += part * (monomial.count(v) * self.basis.scale[v])
        return table

    def _frame_for(self, expression: Expression, average: Average) -> pl.DataFrame:
        """Its columns as they are set. If all of them are, one row stands for every row."""
        fixed = [average.values[name] for name in expression.columns if name in average.values]
        if len(fixed) == len(expression.columns):
            return pl.DataFrame(fixed)
        spread = [value.new_from_index(0, self.rows.count) for value in fixed]
        return self.frame.with_columns(spread) if spread else self.frame

    def _set(self, average: Average) -> tuple[dict[int, Value], dict[int, Value]]:
        """The variables (as u) and the level codes that the setting changes."""
        basis = self.basis
        users = [self.averager.users[name] for name in average.values]
        changed = {}
        codes = dict[int, Value](average.levels)
        for expression, variables, spline in {o for each in users for o in each.inputs}:
            x = np.asarray(numbers(self._frame_for(expression, average), expression), dtype=float)
            columns = [x] if spline is None else spline_columns(spline, x).T
            for v, column in zip(variables, columns, strict=True):
                changed[v] = _narrowed((column - basis.origin[v]) * basis.scale[v])
        for c in {c for each in users for c in each.categories}.difference(codes):
            expression = basis.plan.categories[c].expression
            labels = encode(series(self._frame_for(expression, average), expression))
            codes[c] = _narrowed(level_codes(labels, basis.levels[c]))
        return changed, codes

    def _slopes(self, average: Average) -> dict[int, Value]:
        """The derivative of each variable that has one."""
        assert average.column is not None
        slopes: dict[int, Value] = {}
        for expression, variables, spline in self.averager.users[average.column].inputs:
            frame = self._frame_for(expression, average)
            if (inner := derivative(expression.node, average.column, frame)) is None:
                continue
            columns = [inner]
            if spline is not None:
                x = np.asarray(numbers(frame, expression), dtype=float)
                columns = spline_slopes(spline, x).T * inner
            slopes.update(zip(variables, map(_narrowed, columns), strict=True))
        return slopes

    def _total(
        self,
        monomial: tuple[int, ...],
        categories: tuple[int, ...],
        changed: Mapping[int, Value],
        codes: Mapping[int, Value],
        slope: Value = 1.0,
    ) -> Array:
        """Σ slope × monomial, with a row for each group and a column for each cell."""
        # What is the same in every row comes out of the sum, and what is left may be shared.
        given = [slope, *(changed[v] for v in monomial if v in changed)]
        arrays = [factor for factor in given if np.ndim(factor)]
        constant = math.prod(factor for factor in given if not np.ndim(factor))
        observed = tuple(v for v in monomial if v not in changed)
        own = [codes.get(c, self.codes[c]) for c in categories]
        free = {c: code for c, code in zip(categories, own, strict=True) if np.ndim(code)}
        if arrays or codes.keys() & free.keys():
            sums = self._grouped(observed, arrays, free)
        else:
            key = (observed, *free)
            if key not in self._shared:
                self._shared[key] = self._grouped(observed, [], free)
            sums = self._shared[key]
        table = np.zeros((self.n_groups, *(len(self.basis.levels[c]) for c in categories)))
        table[:, *(slice(None) if np.ndim(code) else code for code in own)] = constant * sums
        return table.reshape(self.n_groups, -1)

    def _grouped(
        self, observed: tuple[int, ...], arrays: list[Array], free: Mapping[int, Array]
    ) -> Array:
        """Σ of the `observed` variables times the `arrays`, by group and the `free` codes."""
        basis = self.basis
        rows = self.rows
        factors = [*arrays, *([] if self._counts is None else [self._counts])]
        for v in observed:
            u = np.subtract(self._variables[v], basis.origin[v], dtype=np.float64)
            factors.append(np.multiply(u, basis.scale[v], out=u))
        product = reduce(np.multiply, factors) if factors else None
        index = self.groups
        shape = [self.n_groups]
        for c, code in free.items():
            shape.append(len(basis.levels[c]))
            index = index * np.intp(shape[-1]) + code
        if not np.ndim(index):
            return np.array([rows.count if product is None else product.sum()], dtype=float)
        return np.bincount(index, product, math.prod(shape)).reshape(shape)


def variables_of(rows: Rows) -> Any:
    """Each variable's values. Those of a sparse matrix are made dense one at a time."""
    if rows.is_sparse:
        return _SparseColumns(rows.values[0].tocsc())
    return [column for array in rows.values for column in array.reshape(rows.count, -1).T]


@dataclass
class _SparseColumns:
    """Gives a sparse matrix's columns by position, as a list of arrays would."""

    matrix: Any

    def __getitem__(self, j: Any) -> Array:
        return self.matrix[:, [j]].toarray()[:, 0]


def _narrowed(values: Value) -> Value:
    """One number, where a single row stood for them all."""
    return values[0] if np.ndim(values) and len(values) == 1 else values
