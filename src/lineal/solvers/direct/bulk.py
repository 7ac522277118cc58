"""Least squares for many groups at once.

It answers only for groups that are far from any question of rank or rounding. The rest are left to
the ordinary solver, so that there is one rule for those questions.
"""

import math
from typing import NamedTuple

import numpy as np

from lineal.design import Monomial, Numeric, Plan
from lineal.kernels import Array
from lineal.kernels.group_solve import Recipe, Solved, solve_groups
from lineal.moments import plain_coding
from lineal.moments.grouped import GroupSums, rounding_after

_WIDEST = 48
"""Past this many columns, a group's arithmetic costs more than a call of the ordinary solver."""
_CLEARANCE, _CLEARANCE_OF_FLOAT32 = 1e-9, 1e-4
"""Far above the τ of the rank rule, and leaving double-double 12 digits."""


class BulkSolution(NamedTuple):
    """A row for each group, in the user's units."""

    terms: tuple[str, ...]
    coef: Array
    se: Array
    ranks: Array
    """-1 for a group that it does not answer for."""


def suits_bulk(plan: Plan) -> bool:
    """Whether every group has the same columns, each a product of powers of the variables."""
    factors = (*plan.responses, *(factor for term in plan.terms for factor in term.factors))
    return plan.width <= _WIDEST and all(
        isinstance(factor, Numeric) and factor.kind in ("linear", "power", "raw_poly")
        for factor in factors
    )


def solve_in_bulk(sums: GroupSums, count: int, threads: int) -> BulkSolution:
    """The first `count` groups."""
    names = plain_coding(sums.basis(0)).names
    (coef, variances, ranks, *_), units = solve_shifted(sums, count, set(), threads)
    ranks[~((units > 1e-120) & (units < 1e120)).all(axis=1)] = -1
    with np.errstate(all="ignore"):  # a group that overflows is not answered for
        coef *= units
        return BulkSolution(names, coef, np.sqrt(variances, variances) * units, ranks)


def solve_shifted(
    sums: GroupSums, count: int, shifted: set[int], threads: int, whiten: bool = False
) -> tuple[Solved, Array]:
    """The fits in which the `shifted` variables are measured from each group's own origin.

    With them, the powers of two that bring each coefficient to the user's units.
    """
    plan, monomials = sums.plan, monomials_of(sums)
    recipe, variables = _recipe(plan, monomials, shifted)
    origin, scale, counts = sums.frames[:count, 0], sums.frames[:count, 3], sums.counts[:count]
    with np.errstate(all="ignore"):
        offsets = -scale[:, -1:] / scale[:, list(plan.offsets)]
        factors = np.ascontiguousarray(
            np.column_stack([(origin * scale).take(variables, axis=1), offsets])
        )
        rounding = rounding_after(counts[:, 0].max())
        solved = solve_groups(sums.sums[:count], counts, recipe, factors, rounding, threads, whiten)
        scales, units = scale.T.copy(), np.empty(solved.coef.shape[::-1])
        for j, monomial in enumerate(monomials[:-1]):
            units[j] = math.prod((scales[v] for v in monomial), start=1 / scales[-1])
    return solved, units.T


def monomials_of(sums: GroupSums) -> list[Monomial]:
    """Each of the model's columns, and last the response."""
    plan, outline = sums.plan, plain_coding(sums.basis(0))
    monomials: list[Monomial] = [()] * plan.intercept
    for parts in (parts for term in plan.terms for parts in outline.parts(term)):
        variables = []
        for factor, i in parts:
            assert isinstance(factor, Numeric)
            variables += variables_of(factor, i)
        monomials.append(tuple(sorted(variables)))
    return [*monomials, (plan.responses[0].variable,)]


def _recipe(plan: Plan, monomials: list[Monomial], shifted: set[int]) -> tuple[Recipe, list[int]]:
    """With it, the variable whose origin is the factor of each step before those of the offsets.

    The steps undo the shift by Horner's rule: each round turns one more u into u + origin.
    """
    steps, variables = [], []
    for variable in sorted(set(range(len(plan.variables))) - shifted):
        for done in range(plan.degree):
            for monomial in reversed(plan.monomials):
                if monomial.count(variable) > done:
                    steps.append((monomial, without(monomial, variable)))
                    variables.append(variable)
    steps += [(monomials[-1], (offset,)) for offset in plan.offsets]

    closed: dict[Monomial, bool] = {}
    flags = []
    for monomial in monomials:
        flags.append(all(closed.get(without(monomial, v), False) for v in monomial))
        closed[monomial] = flags[-1]
    flags[-1] &= not plan.offsets
    single = any(variable.single for variable in plan.variables[:-1])
    clearances = np.full(len(monomials), _CLEARANCE_OF_FLOAT32 if single else _CLEARANCE)
    clearances[-1] = _CLEARANCE
    at = plan.position
    pairs = np.array([(at[to], at[source]) for to, source in steps], dtype=np.int32).reshape(-1, 2)
    columns = np.array([at[monomial] for monomial in monomials], dtype=np.int32)
    return Recipe(pairs, columns, np.array(flags), clearances), variables


def variables_of(factor: Numeric, column: int) -> list[int]:
    """The variables whose product is that column of a factor which learns nothing from the rows."""
    return [factor.variable] * (column + 1 if factor.kind == "raw_poly" else factor.degree)


def shiftable(monomials: list[Monomial]) -> set[int]:
    """The variables whose origin can move without changing what the first so many columns span."""
    first = {monomial: j for j, monomial in reversed(list(enumerate(monomials)))}
    fixed = {
        v
        for j, monomial in enumerate(monomials)
        for v in monomial
        if first.get(without(monomial, v), j) >= j
    }
    return {v for monomial in monomials for v in monomial} - fixed


def padded(monomials: list[Monomial]) -> Array:
    """A row of variables for each, filled out with -1."""
    degree = max(1, *map(len, monomials))
    return np.array([(*m, *[-1] * (degree - len(m))) for m in monomials], dtype=np.int32)


def without(monomial: Monomial, variable: int) -> Monomial:
    """The monomial divided by one of its variables."""
    i = monomial.index(variable)
    return monomial[:i] + monomial[i + 1 :]
