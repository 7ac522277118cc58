"""Least squares in exact rational arithmetic, for the float64 numbers given."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np


def rational(values):
    return np.array([Fraction(value) for value in np.asarray(values).tolist()], dtype=object)


def _whole(values):
    """Integers and their common denominator, which multiply far faster than fractions."""
    values = rational(values)
    denominator = math.lcm(*{value.denominator for value in values})
    return np.array(
        [v.numerator * (denominator // v.denominator) for v in values], object
    ), denominator


def inverse(matrix):
    size = len(matrix)
    rows = np.hstack([matrix, np.eye(size, dtype=int).astype(object) * Fraction(1)])
    for j in range(size):
        rows[j] /= rows[j, j]
        for i in set(range(size)) - {j}:
            rows[i] -= rows[i, j] * rows[j]
    return rows[:, size:]


def root(value):
    """The square root of a fraction that may be outside float64's range."""
    half = (value.numerator.bit_length() - value.denominator.bit_length()) // 2
    return math.ldexp(math.sqrt(value / Fraction(4) ** half), half)


@dataclass
class Exact:
    coef: np.ndarray
    bread: np.ndarray
    rss: Fraction
    se: np.ndarray
    floors: np.ndarray

    def digits(self, coef):
        """The least -log10(error / max(abs(b), se, 1e-8 ‖y‖ / ‖x‖))."""
        errors = (
            abs(Fraction(found) - b) / max(abs(b), Fraction(se), Fraction(floor))
            for found, b, se, floor in zip(coef, self.coef, self.se, self.floors, strict=True)
        )
        return -math.log10(max(float(max(errors)), 1e-17))


def solve(columns, y, weights=None, repeats=1):
    """The fit to these rows, each taken `repeats` times."""
    parts = [_whole(column) for column in (*columns, y)]
    w, below = (1, 1) if weights is None else _whole(weights)
    gram = np.empty((len(parts), len(parts)), dtype=object)
    for i, (a, a_below) in enumerate(parts):
        weighted = a * w
        for j, (b, b_below) in enumerate(parts[: i + 1]):
            gram[i, j] = gram[j, i] = Fraction(weighted.dot(b) * repeats, a_below * b_below * below)
    bread = inverse(gram[:-1, :-1])
    coef = bread.dot(gram[:-1, -1])
    rss = gram[-1, -1] - coef.dot(gram[:-1, -1])
    variance = rss / (len(y) * repeats - len(columns))
    se = np.array([root(variance * entry) for entry in bread.diagonal()])
    floors = np.array([1e-8 * root(gram[-1, -1] / entry) for entry in gram.diagonal()[:-1]])
    return Exact(coef, bread, rss, se, floors)
