"""Least squares for many groups at once.

It answers only for groups that are far from any question of rank or rounding. The rest are left to
the ordinary solver, so that there is one rule for those questions.

Each group's sums are of the monomials in u = (x - origin) × scale, with an origin and a scale of
its own. A `Recipe` tells the kernel how to turn those into sums of the model's columns.
"""

import math
from typing import NamedTuple

import numpy as np

from lineal.design import Monomial, Numeric, Plan
from lineal.kernels import Array
from lineal.kernels.group_solve import Recipe, solve_groups
from lineal.moments import plain_coding
from lineal.moments.grouped import GroupSums, rounding_after

# Positions along the second axis of `GroupSums.frames`, of its `counts` and of its `weighing`.
ORIGIN, LEAST, GREATEST, SCALE = range(4)
ROWS, N = range(2)
WEIGHT_EXPONENT, LOG_WEIGHTS = range(2)
RESPONSE = -1
"""Its position among the variables, and among the columns of a recipe."""

_WIDEST = 48
"""Past this many columns, a group's arithmetic costs more than a call of the ordinary solver."""
_CLEARANCE = 1e-9
"""How much of itself a column must keep after the earlier ones are taken out. This is far above
the τ of the rank rule, and leaves double-double 12 digits."""
_CLEARANCE_OF_FLOAT32 = 1e-4
"""The same for data that has only 7 digits."""
_SMALLEST_UNIT = 1e-120
_LARGEST_UNIT = 1e120
"""Between these, a coefficient and its error come to the user's units with room to spare."""
_NO_VARIABLE = -1


class BulkSolution(NamedTuple):
    """The groups' fits in the user's units. Each array has a row for each group."""

    terms: tuple[str, ...]
    coef: Array
    se: Array
    ranks: Array
    """-1 for a group that it does not answer for."""


class ScaledSolutions(NamedTuple):
    """The groups' fits, each in its own solved units. Each array has a row for each group."""

    coef: Array
    variances: Array
    ranks: Array
    """-1 for a group that is left in doubt."""
    squares: Array
    """The residual and the explained sum of squares."""
    whitening: Array
    """If it was asked for, the matrix that makes the group's columns orthonormal."""
    units: Array
    """The powers of two that bring each coefficient to the user's units."""


def suits_bulk(plan: Plan) -> bool:
    """Whether every group has the same columns, each a product of powers of the variables."""
    factors = (*plan.responses, *(factor for term in plan.terms for factor in term.factors))
    return plan.width <= _WIDEST and all(
        isinstance(factor, Numeric) and factor.kind in ("linear", "power", "raw_poly")
        for factor in factors
    )


def solve_in_bulk(sums: GroupSums, count: int, threads: int) -> BulkSolution:
    """The coefficients and classical errors of the first `count` groups."""
    solved = solve_shifted(sums, count, shifted=set(), threads=threads)
    coef = solved.coef
    ranks = solved.ranks
    is_in_range = (solved.units > _SMALLEST_UNIT) & (solved.units < _LARGEST_UNIT)
    ranks[~is_in_range.all(axis=1)] = -1
    with np.errstate(all="ignore"):  # a group that overflows is not answered for
        coef *= solved.units
        se = np.sqrt(solved.variances, out=solved.variances) * solved.units
    return BulkSolution(terms=plain_coding(sums.basis(0)).names, coef=coef, se=se, ranks=ranks)


def solve_shifted(
    sums: GroupSums, count: int, shifted: set[int], *, threads: int, whiten: bool = False
) -> ScaledSolutions:
    """The first `count` groups' fits, with the `shifted` variables left about their origins."""
    plan = sums.plan
    columns = monomials_of(sums)
    recipe, moved = _recipe(plan, columns, shifted)
    origins = sums.frames[:count, ORIGIN]
    scales = sums.frames[:count, SCALE]
    counts = sums.counts[:count]
    rounding = rounding_after(counts[:, ROWS].max())
    with np.errstate(all="ignore"):
        # What each step of the recipe multiplies by, in each group.
        for_origins = (origins * scales).take(moved, axis=1)
        for_offsets = -scales[:, [RESPONSE]] / scales[:, list(plan.offsets)]
        multipliers = np.ascontiguousarray(np.column_stack([for_origins, for_offsets]))
        solved = solve_groups(
            sums.sums[:count], counts, recipe, multipliers, rounding, threads=threads, whiten=whiten
        )
        units = _units(columns[:-1], scales)
    return ScaledSolutions(
        coef=solved.coef,
        variances=solved.variances,
        ranks=solved.ranks,
        squares=solved.squares,
        whitening=solved.whitening,
        units=units,
    )


def _units(terms: list[Monomial], scales: Array) -> Array:
    """For each group and term, the product of its variables' scales over the response's."""
    by_variable = scales.T.copy()
    units = np.empty((len(terms), len(scales)))
    for j, term in enumerate(terms):
        units[j] = math.prod((by_variable[v] for v in term), start=1 / by_variable[RESPONSE])
    return units.T


def monomials_of(sums: GroupSums) -> list[Monomial]:
    """Each of the model's columns as a product of variables, and last the response."""
    plan = sums.plan
    coding = plain_coding(sums.basis(0))
    monomials: list[Monomial] = [()] if plan.intercept else []
    for term in plan.terms:
        for parts in coding.parts(term):
            variables = []
            for factor, column in parts:
                assert isinstance(factor, Numeric)
                variables += variables_of(factor, column)
            monomials.append(tuple(sorted(variables)))
    return [*monomials, (plan.responses[0].variable,)]


def _recipe(plan: Plan, columns: list[Monomial], shifted: set[int]) -> tuple[Recipe, list[int]]:
    """The steps that turn sums of shifted variables into sums of the model's `columns`.

    The first steps move the origin of each variable that is not to stay `shifted` back to zero.
    The second result has the variable that each of them moves. The last steps take each offset
    from the response.
    """
    steps = []
    moved = []
    for variable in sorted(set(range(len(plan.variables))) - shifted):
        # Horner's rule: each round turns one more factor u of every monomial into u + origin.
        for rounds_done in range(plan.degree):
            for monomial in reversed(plan.monomials):
                if monomial.count(variable) > rounds_done:
                    steps.append((monomial, without(monomial, variable)))
                    moved.append(variable)
    steps += [(columns[RESPONSE], (offset,)) for offset in plan.offsets]

    closed = _has_divisors_before(columns)
    if plan.offsets:
        closed[RESPONSE] = False
    has_float32 = any(variable.single for variable in plan.variables[:RESPONSE])
    clearances = np.full(len(columns), _CLEARANCE_OF_FLOAT32 if has_float32 else _CLEARANCE)
    clearances[RESPONSE] = _CLEARANCE
    pairs = [(plan.position[target], plan.position[source]) for target, source in steps]
    recipe = Recipe(
        steps=np.array(pairs, dtype=np.int32).reshape(-1, 2),
        columns=np.array([plan.position[column] for column in columns], dtype=np.int32),
        closed=np.array(closed),
        clearances=clearances,
    )
    return recipe, moved


def _has_divisors_before(columns: list[Monomial]) -> list[bool]:
    """For each column, whether all its divisors, down to the constant, are earlier columns."""
    found: dict[Monomial, bool] = {}
    answers = []
    for column in columns:
        found[column] = all(found.get(without(column, variable), False) for variable in column)
        answers.append(found[column])
    return answers


def variables_of(factor: Numeric, column: int) -> list[int]:
    """The variables whose product is that column of a factor which learns nothing from the rows."""
    power = column + 1 if factor.kind == "raw_poly" else factor.degree
    return [factor.variable] * power


def shiftable(monomials: list[Monomial]) -> set[int]:
    """The variables whose origin can move without changing what the first so many columns span.

    Moving the origin of x adds a multiple of z to the column x z, so z must come before it.

    >>> shiftable([(), (0,), (0, 1)])  # 1, x and x z
    {1}
    """
    fixed: set[int] = set()
    earlier: set[Monomial] = set()
    for monomial in monomials:
        fixed.update(v for v in monomial if without(monomial, v) not in earlier)
        earlier.add(monomial)
    return {variable for monomial in monomials for variable in monomial} - fixed


def padded(monomials: list[Monomial]) -> Array:
    """A row of variables for each monomial, filled out with -1, as the kernels take them."""
    degree = max(1, *map(len, monomials))
    rows = [monomial + (_NO_VARIABLE,) * (degree - len(monomial)) for monomial in monomials]
    return np.array(rows, dtype=np.int32)


def without(monomial: Monomial, variable: int) -> Monomial:
    """The monomial divided by one of its variables."""
    position = monomial.index(variable)
    return monomial[:position] + monomial[position + 1 :]
