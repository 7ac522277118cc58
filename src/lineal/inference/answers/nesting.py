"""Whether fits used the same rows, and whether one model is a special case of another.

A fit keeps no rows, so both are judged from what it does keep: its formula and its summary.
"""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from lineal.design import Labels, Rows
from lineal.design.evaluation import numbers
from lineal.design.splines import spline_columns
from lineal.design.tiles import tiles
from lineal.errors import DataError
from lineal.formula import Expression
from lineal.inference.answers.averages import inputs
from lineal.inference.statistics import checked_factorization
from lineal.kernels import Array
from lineal.solvers import Solution

_RANGE = 2
_RANGE_AND_MOMENTS = 4
"""How many entries of a `_profile` to compare."""
_OUTSIDE_SPAN = 1e-6
"""A unit column that leaves more than this beside the other model's is not in their span."""


def _profile(solution: Solution, v: int) -> Array:
    """A variable's least and greatest values and, with a summary, its mean and spread."""
    basis = solution.coding.basis
    summary = solution.summary
    mean = spread = math.nan
    if summary is not None:
        centre, squares = summary.dense[0, [0, 1 + v], 1 + v] / summary.total_weight
        mean = basis.origin[v] + centre / basis.scale[v]
        spread = math.sqrt(max(squares - centre * centre, 0)) / basis.scale[v]
    return np.array([basis.low[v], basis.high[v], mean, spread])


def _alike(first: Array, second: Array) -> bool:
    """Whether two profiles differ only by rounding. A constant's moments are only rounding."""
    low, high = first[:_RANGE]
    allowed = 1e-9 * (high - low) + 1e-14 * max(abs(low), abs(high))
    compared = _RANGE_AND_MOMENTS if low < high else _RANGE
    return not (abs(first - second)[:compared] > allowed).any()


def same_weights(first: Solution, second: Solution) -> bool:
    """Whether the weights have the same sum, and the same sum of logarithms."""
    a, b = first.summary, second.summary
    return (
        a is not None
        and b is not None
        and math.isclose(a.weight, b.weight, rel_tol=1e-9)
        and math.isclose(a.log_weights, b.log_weights, rel_tol=1e-9, abs_tol=1e-9 * a.n)
    )


def same_rows(first: Solution, second: Solution) -> bool:
    """False if the counts differ, or the range, mean or spread of anything that both read."""

    def named(solution: Solution) -> dict[str, int]:
        plan = solution.coding.basis.plan
        own = enumerate(plan.variables)  # x0 of one array need not be x0 of another
        return {x.name: v for v, x in own if x.expression or v >= plan.n_predictors}

    ours, theirs = named(first), named(second)
    size = _RANGE_AND_MOMENTS if same_weights(first, second) else _RANGE
    return first.n == second.n and all(
        _alike(_profile(first, ours[name])[:size], _profile(second, theirs[name])[:size])
        for name in ours.keys() & theirs.keys()
    )


def is_nested(small: Solution, big: Solution, has_constant: bool = False) -> bool:
    """Whether `big` can give every prediction that `small` can, whatever the rows.

    Both are evaluated on made-up rows, so that ``x`` is found inside ``poly(x, 2)``, ``bs(x)`` or
    ``C(x)``. `has_constant` says that `big` has one beside its own columns.
    """
    inner = small.coding.basis.plan
    outer = big.coding.basis.plan
    if inner.from_arrays or outer.from_arrays:
        profiles = np.array([_profile(big, v) for v in range(outer.n_predictors)])
        ours = (_profile(small, v) for v in range(inner.n_predictors))
        return (
            inner.is_plain
            and outer.is_plain
            and inner.intercept <= outer.intercept
            and all(any(_alike(one, other) for other in profiles) for one in ours)
        )
    available = _parts(big) | ({"Intercept"} if has_constant else set())
    if _parts(small) <= available and _offsets(small) == _offsets(big):
        return True
    # With far more rows than columns, no column lies in the span by chance.
    rows = _MadeUp([small, big], count=3 * big.coding.basis.size + 400)
    wanted, offset = rows.columns(small, only_kept=True)
    span, other_offset = rows.columns(big, only_kept=False)
    if has_constant:
        span = np.column_stack([span, np.ones(len(span))])
    wanted, span = map(_unit_columns, (np.column_stack([wanted, offset - other_offset]), span))
    left = wanted - span @ np.linalg.lstsq(span, wanted, rcond=1e-11)[0]
    # A column that vanishes on the made-up rows has not been put to the test.
    return bool(
        np.linalg.norm(left, axis=0).max() < _OUTSIDE_SPAN and wanted[:, :-1].any(axis=0).all()
    )


def _parts(solution: Solution) -> set[object]:
    """The model's columns by name, and its splines with their knots."""
    plan = solution.coding.basis.plan
    return {*solution.coding.names, *((spline.name, spline.knots) for spline in plan.splines)}


def _offsets(solution: Solution) -> set[str]:
    plan = solution.coding.basis.plan
    return {plan.variables[v].name for v in plan.offsets}


def _unit_columns(matrix: Array) -> Array:
    lengths = np.linalg.norm(matrix, axis=0)
    return matrix / np.where(lengths, lengths, 1)


class _MadeUp:
    """Random rows within the fits' ranges, the same for each fit.

    An expression is computed from its columns if their ranges are known. Otherwise it is drawn on
    its own, which can hide a relation but cannot invent one.
    """

    def __init__(self, solutions: list[Solution], count: int) -> None:
        self.count = count
        self.random = np.random.default_rng(0)
        self.labels: dict[Expression, pl.Series] = {}
        self.numbers: dict[Expression, Array] = {}
        for basis in (solution.coding.basis for solution in solutions):
            for category, levels in zip(basis.plan.categories, basis.levels, strict=True):
                codes = self.random.permutation(np.arange(count) % len(levels))
                labels = self.labels.setdefault(category.expression, pl.Series(levels)[codes])
                if not (values := labels.cast(pl.Float64, strict=False)).has_nulls():
                    self.numbers[category.expression] = values.to_numpy()
        ranges = {e: ends for solution in solutions for e, *ends in _ranges(solution)}
        for expression in sorted(ranges, key=lambda expression: expression.column is None):
            if expression not in self.numbers:
                self.numbers[expression] = self._drawn(expression, *ranges[expression])

    def _drawn(self, expression: Expression, low: float, high: float) -> Array:
        known = {e.column: v for e, v in (self.labels | self.numbers).items() if e.column}
        if expression.column is None and known.keys() >= set(expression.columns):
            with suppress(DataError):
                if np.isfinite(values := numbers(pl.DataFrame(known), expression)).all():
                    return values
        return self.random.uniform(low, high, self.count)

    def columns(self, solution: Solution, only_kept: bool) -> tuple[Array, Array]:
        """Columns that span the model's, and the sum of its offsets."""
        basis = solution.coding.basis
        plan = solution.coding.basis.plan
        values = np.zeros((self.count, plan.n_predictors))
        for expression, variables, spline in inputs(plan):
            x = self.numbers[expression]
            values[:, variables] = x[:, None] if spline is None else spline_columns(spline, x)
        labels = tuple(
            Labels(np.arange(self.count), self.labels[category.expression])
            for category in plan.categories
        )
        factorization = checked_factorization(solution, "F tests")
        mixes = factorization.remainders[factorization.kept if only_kept else slice(None)].T
        parts = tiles(basis, Rows((values,), self.count, labels), mixes.shape[1])
        return np.vstack([t.times(mixes) for t in parts]), values[:, plan.offsets].sum(axis=1)


def _ranges(solution: Solution) -> Iterator[tuple[Expression, float, float]]:
    """Each expression that the model reads, with its least and greatest fitted values."""
    basis = solution.coding.basis
    for expression, (v, *_), spline in inputs(basis.plan):
        ends = spline.knots if spline else (basis.low[v], basis.high[v])
        yield expression, ends[0], ends[-1]
