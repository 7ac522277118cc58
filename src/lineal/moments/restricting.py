"""The summary of a smaller plan, taken from that of one which holds all its terms."""

from typing import NamedTuple

import numpy as np

from lineal.design import Basis, Plan
from lineal.kernels import Array, DoubleDouble, dd
from lineal.moments.summary import Projected, Summary, table_pairs


class Combination(NamedTuple):
    """2**exponent times a combination of a basis's columns."""

    coordinates: DoubleDouble
    exponent: int


class Restriction(NamedTuple):
    """A smaller plan's summary. Each row of `matrix` gives one of its columns in the larger's."""

    summary: Summary
    matrix: dd.Sparse
    whole: Basis

    def lifted(self, coordinates: DoubleDouble) -> DoubleDouble:
        """Combinations of the smaller basis's columns, written in the larger's."""
        if not coordinates.size:
            return np.zeros((2, self.whole.size, 0))
        return self.matrix.transposed(self.whole.size).times(coordinates)


def restrict(joint: Summary, plan: Plan, response: Combination | None = None) -> Restriction:
    """With `response`, that takes the place of the plan's own, which need not be in `joint`."""
    whole, size = joint.basis, joint.basis.size
    identity = dd.Sparse(np.arange(size + 1), np.arange(size), dd.promote(np.ones(size)))
    if plan is joint.plan and response is None:
        return Restriction(joint, identity, whole)
    variables = _variables(joint.plan, plan, len(plan.variables) - (response is not None))
    categories = [joint.plan.categories.index(category) for category in plan.categories]
    origin, exponent, low, high = (
        each[variables] for each in (whole.origin, whole.exponent, whole.low, whole.high)
    )
    matrix = identity.take(_columns(whole, plan, variables, categories))
    if response is not None:
        rows, row = matrix.dense(size), response.coordinates.copy()
        origin[-1], exponent[-1] = np.ldexp(row[0, 0], response.exponent), response.exponent
        row[:, 0] = row[1, 0], 0
        reach = ((whole.high - whole.low) * whole.scale).max(initial=1) ** joint.plan.degree
        reach = np.ldexp(reach * abs(row[0]).sum(), response.exponent)
        low[-1], high[-1] = origin[-1] - reach, origin[-1] + reach
        rows[:, len(variables)] = row
        matrix = dd.Sparse.of(rows)
    levels = tuple(whole.levels[c] for c in categories)
    basis = Basis(plan, levels, origin, exponent, whole.weight_exponent, low, high)

    def both_ways(gram: DoubleDouble) -> DoubleDouble:
        return matrix.times(matrix.times(gram).swapaxes(1, 2))

    raw = both_ways(Summary.gram(joint))
    sizes = matrix._replace(values=dd.promote(abs(matrix.values[0])))
    bound = sizes.times(dd.promote(joint.error_bound))[0]
    dense, *tables = (
        np.ascontiguousarray(raw[:, basis.span(a), basis.span(b)])
        for a, b in [(None, None), *table_pairs(plan)]
    )
    kept = joint.n, joint.log_weights, joint.weighted, joint.extended
    summary = Summary(basis, dense, dict(zip(table_pairs(plan), tables, strict=True)), bound, *kept)
    if isinstance(joint, Projected):
        summary = Projected.of(summary, both_ways(joint.products), bound, joint.extended)
    return Restriction(summary, matrix, whole)


def _variables(joint: Plan, plan: Plan, count: int) -> list[int]:
    """Where each variable is in the joint plan. Those after the first `count` get 0."""
    place = {variable: v for v, variable in enumerate(joint.variables)}
    # A response may be a predictor too, and only the predictor has products.
    predictor = {variable: v for v, variable in enumerate(joint.variables[: joint.n_predictors])}
    found = [
        predictor[variable] if v < plan.n_predictors else place[variable] if v < count else 0
        for v, variable in enumerate(plan.variables)
    ]
    firsts = {spline.name: spline.first for spline in joint.splines}
    for spline in plan.splines:
        for i in range(spline.size):
            found[spline.first + i] = firsts[spline.name] + i
    return found


def _columns(whole: Basis, plan: Plan, variables: list[int], categories: list[int]) -> Array:
    """Where each of the plan's basis columns is in the whole basis."""
    joint = whole.plan
    dense = np.array(
        [joint.position[tuple(sorted(variables[v] for v in m))] for m in plan.monomials]
    )
    blocks, parts = [block.categories for block in joint.blocks], [dense]
    for block in plan.blocks:
        own = [categories[c] for c in block.categories]
        b = blocks.index(tuple(sorted(own)))
        monomials = joint.blocks[b].monomials
        columns = np.arange(*whole.starts[b : b + 2]).reshape(*whole.shapes[b], len(monomials))
        columns = columns.transpose(*map(blocks[b].index, own), -1)
        parts.append(columns[..., np.searchsorted(monomials, dense[list(block.monomials)])].ravel())
    return np.concatenate(parts)
