"""The fitted equation, as a reader would write it."""

import itertools
import math
from collections import defaultdict
from fractions import Fraction

import numpy as np

from lineal.design import Numeric, Plan
from lineal.messages import number
from lineal.moments.coding import Coding, Part
from lineal.solvers import Solution

_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")

_Product = tuple[tuple[str, int], ...]
"""Names, each with its power."""


def equation(solution: Solution) -> str:
    """Polynomials are expanded into raw powers. Terms that were left out do not appear."""
    coding, plan = solution.coding, solution.coding.basis.plan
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

    digits, text = _digits_needed(solution), ""
    for product, total in totals.items():
        if abs(total) <= sizes[product] * Fraction(1, 10**14):  # zero, or the rounding of one
            continue
        names = [name + (str(k).translate(_SUPERSCRIPTS) if k > 1 else "") for name, k in product]
        size = number(float(min(abs(total), Fraction(np.finfo(float).max))), digits)
        text += f" {'-' if total < 0 else '+'} {'·'.join([size, *names])}"
    text += "".join(f" + {_variable_name(plan, offset)}" for offset in plan.offsets)
    text += "".join(f" + effect[{factor.name}]" for factor in plan.absorbed)
    right = text.removeprefix(" + ") if text.startswith(" + ") else f"-{text[3:]}" if text else "0"
    return f"{plan.responses[0].name} = {right}"


def _digits_needed(solution: Solution) -> int:
    """Six, or more where the terms cancel, as the powers of a year do."""
    basis, matrix = solution.coding.basis, solution.coding.matrix
    lengths = np.add.reduceat(abs(matrix.values[0]), matrix.starts[:-1])
    terms = (
        abs(np.ldexp(np.nan_to_num(solution.coef), -solution.coding.coef_exponents)) * lengths[:-1]
    )
    factors = (f for term in basis.plan.terms for f in term.factors if isinstance(f, Numeric))
    offsets = abs(basis.origin * basis.scale)
    hidden = [f.degree * math.log10(1 + offsets[f.variable]) for f in factors if f.kind == "poly"]
    return min(17, max(6, 4 + int(max([math.log10(1 + terms.max(initial=0)), *hidden]))))


def _variable_name(plan: Plan, variable: int) -> str:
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
    raw = [Fraction(0)] * (i + 2)
    for monomial, value in coding.polynomials[factor][i].items():
        k = len(monomial)
        for power in range(k + 1):
            raw[power] += value * scale**k * math.comb(k, power) * (-origin) ** (k - power)
    return [(name, power, value) for power, value in enumerate(raw)]
