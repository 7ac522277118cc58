"""Least squares for many groups at once.

It answers only for groups that are far from any question of rank or rounding. The rest are left to
the ordinary solver, so that there is one rule for those questions.
"""

import math
from typing import NamedTuple

import numpy as np

from lineal.design import Monomial, Numeric, Plan
from lineal.kernels import Array
from lineal.kernels.group_solve import Recipe, solve_groups
from lineal.moments import Coding, plain_coding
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
    plan, outline = sums.plan, plain_coding(sums.basis(0))
    monomials = _monomials(outline)
    recipe, variables = _recipe(plan, monomials)
    origin, scale, counts = sums.frames[:count, 0], sums.frames[:count, 3], sums.counts[:count]
    with np.errstate(all="ignore"):  # a group that overflows is not answered for
        offsets = -scale[:, -1:] / scale[:, list(plan.offsets)]
        factors = np.column_stack([(origin * scale).take(variables, axis=1), offsets])
        rounding = rounding_after(counts[:, 0].max())
        coef, variances, ranks = solve_groups(
            sums.sums[:count], counts, recipe, np.ascontiguousarray(factors), rounding, threads
        )
        scales, units = scale.T.copy(), np.empty(coef.shape)
        for j, monomial in enumerate(monomials[:-1]):  # powers of two, so this is exact
            units[:, j] = unit = math.prod((scales[v] for v in monomial), start=1 / scales[-1])
            ranks[~((unit > 1e-120) & (unit < 1e120))] = -1
        coef *= units
        return BulkSolution(outline.names, coef, np.sqrt(variances, variances) * units, ranks)


def _monomials(outline: Coding) -> list[Monomial]:
    """Each of the model's columns, and last the response."""
    plan = outline.basis.plan
    monomials: list[Monomial] = [()] * plan.intercept
    for parts in (parts for term in plan.terms for parts in outline.parts(term)):
        variables = []
        for factor, i in parts:
            assert isinstance(factor, Numeric)
            variables += [factor.variable] * (i + 1 if factor.kind == "raw_poly" else factor.degree)
        monomials.append(tuple(sorted(variables)))
    return [*monomials, (plan.responses[0].variable,)]


def _recipe(plan: Plan, monomials: list[Monomial]) -> tuple[Recipe, list[int]]:
    """With it, the variable whose origin is the factor of each step before those of the offsets.

    The steps undo the shift by Horner's rule: each round turns one more u into u + origin.
    """
    steps, variables = [], []
    for variable in range(len(plan.variables)):
        for done in range(plan.degree):
            for monomial in reversed(plan.monomials):
                if monomial.count(variable) > done:
                    steps.append((monomial, _without(monomial, variable)))
                    variables.append(variable)
    steps += [(monomials[-1], (offset,)) for offset in plan.offsets]

    closed: dict[Monomial, bool] = {}
    flags = []
    for monomial in monomials:
        flags.append(all(closed.get(_without(monomial, v), False) for v in monomial))
        closed[monomial] = flags[-1]
    flags[-1] &= not plan.offsets
    single = any(variable.single for variable in plan.variables[:-1])
    clearances = np.full(len(monomials), _CLEARANCE_OF_FLOAT32 if single else _CLEARANCE)
    clearances[-1] = _CLEARANCE
    at = plan.position
    pairs = np.array([(at[to], at[source]) for to, source in steps], dtype=np.int32)
    columns = np.array([at[monomial] for monomial in monomials], dtype=np.int32)
    return Recipe(pairs, columns, np.array(flags), clearances), variables


def _without(monomial: Monomial, variable: int) -> Monomial:
    i = monomial.index(variable)
    return monomial[:i] + monomial[i + 1 :]
