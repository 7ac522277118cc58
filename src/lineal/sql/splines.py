"""A spline's columns in SQL: each is a polynomial between two knots."""

from itertools import pairwise

import numpy as np
from numpy.polynomial import polynomial

from lineal.design.plan import Spline
from lineal.design.splines import spline_columns
from lineal.kernels import Array
from lineal.sql.dialect import Dialect
from lineal.sql.syntax import case, literal

_MOST_DEGREE = 5
"""Higher powers would lose digits."""


def spline_sql(spline: Spline, x: str, dialect: Dialect) -> list[str]:
    """One expression for each column. The first and the last piece carry on without end."""
    if spline.degree > _MOST_DEGREE:
        raise dialect.refusal(f"a spline of degree {spline.degree}")
    knots = np.unique(spline.knots)
    pieces = [(low, high, spline.degree) for low, high in pairwise(knots)]
    if spline.natural:  # It is straight beyond its ends.
        span = knots[-1] - knots[0]
        pieces = [(knots[0] - span, knots[0], 1), *pieces, (knots[-1], knots[-1] + span, 1)]
    branches: list[list[tuple[str, str]]] = [[] for _ in range(spline.size)]
    for i, (low, high, degree) in enumerate(pieces):
        points = low + (high - low) * (np.arange(degree + 1) + 0.5) / (degree + 1)
        shares = (points - low) / (high - low)
        powers = polynomial.polyfit(shares, spline_columns(spline, points), degree)
        share = f"(({x} - {literal(low)}) / {literal(high - low)})"
        condition = f"{x} < {literal(high)}" if i < len(pieces) - 1 else f"{x} IS NOT NULL"
        for own, coefficients in zip(branches, powers.T, strict=True):
            value = _by_horner(coefficients, share)
            if own and own[-1][1] == value:  # Most pieces of a column are 0.
                own.pop()
            own.append((condition, value))
    return list(map(case, branches))


def _by_horner(coefficients: Array, x: str) -> str:
    """The polynomial, whose constant comes first."""
    if not coefficients.any():
        return literal(0)
    text = literal(coefficients[-1])
    for each in coefficients[-2::-1]:
        text = f"({literal(each)} + {x} * {text})"
    return text
