"""The summary of a smaller plan, taken from that of one which holds all its terms."""

from typing import NamedTuple

import numpy as np

from lineal.design import Basis, Plan
from lineal.kernels import Array, DoubleDouble, dd
from lineal.moments.summary import Projected, Summary, table_pairs


class Combination(NamedTuple):
    """2**exponent times a combination of a basis's columns."""

    coordinates: DoubleDouble
    """The multiple of each basis column."""
    exponent: int


class Restriction(NamedTuple):
    """A smaller plan's summary, with its place in the larger one."""

    summary: Summary
    """The smaller plan's."""
    matrix: dd.Sparse
    """Each row gives one of the smaller basis's columns in those of the larger."""
    whole: Basis
    """The larger basis."""

    def lifted(self, coordinates: DoubleDouble) -> DoubleDouble:
        """Combinations of the smaller basis's columns, written in the larger's."""
        if not coordinates.size:
            return np.zeros((2, self.whole.size, 0))
        return self.matrix.transposed(self.whole.size).times(coordinates)


def restrict(joint: Summary, plan: Plan, response: Combination | None = None) -> Restriction:
    """The summary of `plan`, all of whose terms are in the `joint` one.

    A `response` takes the place of the plan's own, which then need not be in `joint`.
    """
    whole = joint.basis
    size = whole.size
    identity = dd.Sparse(np.arange(size + 1), np.arange(size), dd.promote(np.ones(size)))
    if plan is joint.plan and response is None:
        return Restriction(joint, identity, whole)
    n_shared = len(plan.variables) - (response is not None)
    variables = _variables(joint.plan, plan, n_shared)
    categories = [joint.plan.categories.index(category) for category in plan.categories]
    basis = Basis(
        plan=plan,
        levels=tuple(whole.levels[c] for c in categories),
        origin=whole.origin[variables],
        exponent=whole.exponent[variables],
        weight_exponent=whole.weight_exponent,
        low=whole.low[variables],
        high=whole.high[variables],
    )
    matrix = identity.take(_columns(whole, plan, variables, categories))
    if response is not None:
        rows = matrix.dense(size)
        rows[:, len(variables)] = _as_last_variable(response, basis, whole)
        matrix = dd.Sparse.of(rows)

    def both_ways(gram: DoubleDouble) -> DoubleDouble:
        return matrix.times(matrix.times(gram).swapaxes(1, 2))

    raw = both_ways(Summary.gram(joint))  # as the columns were read, even if it is `Projected`

    def part(a: int | None, b: int | None) -> DoubleDouble:
        return np.ascontiguousarray(raw[:, basis.span(a), basis.span(b)])

    sizes = matrix._replace(values=dd.promote(abs(matrix.values[0])))
    bound = sizes.times(dd.promote(joint.error_bound))[0]
    summary = Summary(
        basis=basis,
        dense=part(None, None),
        tables={pair: part(*pair) for pair in table_pairs(plan)},
        error_bound=bound,
        n=joint.n,
        log_weights=joint.log_weights,
        weighted=joint.weighted,
        extended=joint.extended,
    )
    if isinstance(joint, Projected):
        summary = Projected.of(summary, both_ways(joint.products), bound, joint.extended)
    return Restriction(summary, matrix, whole)


def _as_last_variable(response: Combination, basis: Basis, whole: Basis) -> DoubleDouble:
    """Write the combination's origin, scale and range into the last variable of a new `basis`.

    Returns its shifted form in the `whole` basis: the constant's high part has become the origin.
    """
    row = response.coordinates.copy()
    origin = np.ldexp(row[0, 0], response.exponent)
    row[:, 0] = row[1, 0], 0
    largest_column = ((whole.high - whole.low) * whole.scale).max(initial=1) ** whole.plan.degree
    reach = np.ldexp(largest_column * abs(row[0]).sum(), response.exponent)
    basis.origin[-1] = origin
    basis.exponent[-1] = response.exponent
    basis.low[-1] = origin - reach
    basis.high[-1] = origin + reach
    return row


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
    blocks = [block.categories for block in joint.blocks]
    parts = [dense]
    for block in plan.blocks:
        own = [categories[c] for c in block.categories]
        b = blocks.index(tuple(sorted(own)))
        monomials = joint.blocks[b].monomials
        # An axis for each category, which is put in this plan's order, and one for the monomials.
        columns = np.arange(*whole.starts[b : b + 2]).reshape(*whole.shapes[b], len(monomials))
        columns = columns.transpose(*map(blocks[b].index, own), -1)
        parts.append(columns[..., np.searchsorted(monomials, dense[list(block.monomials)])].ravel())
    return np.concatenate(parts)
