"""The columns of a numeric factor, as exact polynomials in the shifted variables."""

import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from lineal.design import Monomial, Numeric
from lineal.kernels import dd
from lineal.kernels.gram_schmidt import gram_schmidt
from lineal.moments.summary import Summary

Polynomial = Mapping[Monomial, Fraction]
"""The coefficient of each monomial in the shifted variables u."""


def factor_polynomials(factor: Numeric, summary: Summary) -> list[Polynomial]:
    """A polynomial for each of the factor's columns.

    ``center``, ``scale`` and ``poly`` take their constants from the summary's weighted sums.
    """
    variable = factor.variable
    match factor.kind:
        case "linear" | "bs":
            return [_power(summary, variable + i, 1) for i in range(factor.size)]
        case "power":
            return [_power(summary, variable, factor.degree)]
        case "raw_poly":
            return [_power(summary, variable, k + 1) for k in range(factor.degree)]
    monic, squared_norms = _orthogonal(summary, variable, factor.degree)

    match factor.kind:
        case "center":
            scales = [Fraction(2) ** int(summary.basis.exponent[variable])]
        case "scale":
            # The weighted variance, with the n / (n - 1) that makes it R's when weights are equal.
            n = summary.n
            scales = [_inverse_root(squared_norms[0] / summary.total_weight * n / max(n - 1, 1))]
        case _:
            # Each column has length 1 under the user's weights, not under the scaled ones.
            root_weight = Fraction(2) ** (summary.basis.weight_exponent // 2)
            scales = [_inverse_root(norm) / root_weight for norm in squared_norms]
    return [
        {monomial: value * scale for monomial, value in polynomial.items()}
        for polynomial, scale in zip(monic, scales, strict=True)
    ]


def _power(summary: Summary, variable: int, k: int) -> Polynomial:
    """xᵏ = (origin + 2**exponent u)ᵏ."""
    origin = Fraction(float(summary.basis.origin[variable]))
    unit = Fraction(2) ** int(summary.basis.exponent[variable])
    return {(variable,) * i: math.comb(k, i) * origin ** (k - i) * unit**i for i in range(k + 1)}


def _orthogonal(
    summary: Summary, variable: int, degree: int
) -> tuple[list[Polynomial], list[float]]:
    """Monic polynomials of degree 1 and up, orthogonal under the weights, and their Σ w p².

    Past the number of distinct values they vanish on every row, and are later found redundant.
    """
    monomials = [(variable,) * k for k in range(degree + 1)]
    at = [summary.plan.position[monomial] for monomial in monomials]
    gram = summary.dense.take(at, axis=1).take(at, axis=2)
    identity = dd.promote(np.eye(degree + 1))
    found = gram_schmidt(gram, identity, np.zeros(degree + 1), summary.error_bound[at])
    polynomials: list[Polynomial] = [
        dict(zip(monomials, dd.to_fractions(found.remainders[:, k, : k + 1]), strict=False))
        for k in range(1, degree + 1)
    ]
    return polynomials, (found.norms * found.kept)[1:].tolist()


def _inverse_root(square: float) -> Fraction:
    return Fraction(square**-0.5) if square > 0 else Fraction(1)
