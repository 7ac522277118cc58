"""The fitted equation, as a reader would write it."""

import itertools
import math
from collections import defaultdict
from fractions import Fraction

import numpy as np

from lineal.design import Numeric, Plan
from lineal.kinds import level_effects
from lineal.moments.coding import Coding, Part
from lineal.solvers import Solution
from lineal.support.messages import number

_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")

_LARGEST = Fraction(np.finfo(float).max)
_CANCELLED = Fraction(1, 10**14)
"""A sum that is this small beside its parts is the rounding of 0."""

_Product = tuple[tuple[str, int], ...]
"""Names, each with its power."""


def equation(solution: Solution) -> str:
    """Polynomials are expanded into raw powers. Terms that were left out do not appear."""
    plan = solution.coding.basis.plan
    digits = _digits_needed(solution)
    signed = []
    for product, total in _raw_coefficients(solution).items():
        names = [name + (str(k).translate(_SUPERSCRIPTS) if k > 1 else "") for name, k in product]
        size = number(float(min(abs(total), _LARGEST)), digits)
        signed.append(("-" if total < 0 else "+", "·".join([size, *names])))
    signed += [("+", _variable_name(plan, offset)) for offset in plan.offsets]
    signed += [("+", f"effect[{factor.name}]") for factor in level_effects(solution).factors]
    (sign, first), *rest = signed or [("+", "0")]
    right = "".join([sign.strip("+"), first, *(f" {sign} {text}" for sign, text in rest)])
    return f"{plan.responses[0].name} = {right}"


def _raw_coefficients(solution: Solution) -> dict[_Product, Fraction]:
    """The multiple of each product of raw powers, in exact arithmetic. None of them is 0."""
    coding = solution.coding
    plan = coding.basis.plan
    columns = itertools.chain([()] * plan.intercept, *map(coding.parts, plan.terms))
    totals: dict[_Product, Fraction] = defaultdict(Fraction)
    sizes: dict[_Product, Fraction] = defaultdict(Fraction)
    for column, coef in zip(columns, solution.coef.tolist(), strict=True):
        if math.isnan(coef):
            continue
        for choice in itertools.product(*(_expansion(coding, part) for part in column)):
            powers: dict[str, int] = defaultdict(int)
            for name, power, _ in choice:
                powers[name] += power
            product = tuple((name, power) for name, power in powers.items() if power)
            value = Fraction(coef) * math.prod(factor for *_, factor in choice)
            totals[product] += value
            sizes[product] += abs(value)
    return {key: total for key, total in totals.items() if abs(total) > sizes[key] * _CANCELLED}


def _digits_needed(solution: Solution) -> int:
    """Six, or more where the terms cancel, as the powers of a year do."""
    coding = solution.coding
    basis = coding.basis
    # In solved units the response is about 1, so a term of 1e5 cancels five digits.
    lengths = np.add.reduceat(abs(coding.matrix.values[0]), coding.matrix.starts[:-1])
    solved = np.ldexp(np.nan_to_num(solution.coef), -coding.coef_exponents)
    cancelled = [math.log10(1 + (abs(solved) * lengths[:-1]).max(initial=0))]
    # An orthogonal polynomial cancels only once it is expanded.
    offsets = abs(basis.origin * basis.scale)
    for term in basis.plan.terms:
        for factor in term.factors:
            if isinstance(factor, Numeric) and factor.kind == "poly":
                cancelled.append(factor.degree * math.log10(1 + offsets[factor.variable]))
    return min(17, max(6, 4 + int(max(cancelled))))


def _variable_name(plan: Plan, variable: int) -> str:
    """The name, in parentheses if a power or a sign beside it would be misread."""
    name, expression, _ = plan.variables[variable]
    compound = expression is not None and expression.column is None and not name.endswith(")")
    return f"({name})" if compound or name.count("(") > 1 else name


def _expansion(coding: Coding, part: Part) -> list[tuple[str, int, Fraction]]:
    """A factor's column as a sum of multiples of powers of one name."""
    factor, i = part
    if not isinstance(factor, Numeric) or factor.kind not in ("power", "raw_poly", "poly"):
        return [(coding.part_name(part), 1, Fraction(1))]
    name = _variable_name(coding.basis.plan, factor.variable)
    if factor.kind != "poly":
        return [(name, factor.degree if factor.kind == "power" else i + 1, Fraction(1))]
    assert coding.polynomials is not None
    origin = Fraction(float(coding.basis.origin[factor.variable]))
    scale = Fraction(float(coding.basis.scale[factor.variable]))
    # The polynomial is in u = (x - origin) scale, whose powers the binomial theorem expands.
    raw = [Fraction(0)] * (i + 2)
    for monomial, value in coding.polynomials[factor][i].items():
        k = len(monomial)
        for power in range(k + 1):
            raw[power] += value * scale**k * math.comb(k, power) * (-origin) ** (k - power)
    return [(name, power, value) for power, value in enumerate(raw)]
