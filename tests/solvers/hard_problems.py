"""Seeded regression problems on which a fast route can stop early without noticing.

Every redundancy among the columns is exact, or far above rounding, so the rank is never in doubt.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "csr": sparse.csr_array,
    "csc": sparse.csc_array,
}

SHAPES = [(60, 24), (150, 70), (150, 70), (80, 76), (36, 70), (40, 210)]
"""Up to 64 columns all goes by the summary; a wide dense lasso leaves it past 200."""

PAST_THE_SUMMARY = 5_050
"""With so many columns, no route can fall back on a summary."""


@dataclass(frozen=True, eq=False)
class Problem:
    """The data of one fit, with X dense however it is to be passed."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None = None
    intercept: bool = True
    layout: str = "C"
    troubles: tuple[str, ...] = ()

    @property
    def stored(self):
        """X in the problem's layout."""
        return LAYOUTS[self.layout](self.X)

    @property
    def total_weight(self):
        return len(self.y) if self.weights is None else self.weights.sum()

    def __str__(self):
        parts = ["{} x {}".format(*self.X.shape), self.layout, *self.troubles]
        parts += ["weighted"] * (self.weights is not None)
        parts += ["no intercept"] * (not self.intercept)
        return ", ".join(parts)


# Each trouble returns some columns, and their part of y.


def one_large_column(rng, n):
    filled = rng.random(n) < rng.choice([0.3, 1])
    column = rng.normal(size=n) * filled * 10.0 ** rng.integers(5, 13)
    return column[:, None], rng.uniform(0.5, 2) * column


def mixed_scales(rng, n):
    columns = rng.normal(size=(n, 6)) * 10 ** rng.uniform(-3, 9, 6)
    return columns, columns @ rng.normal(size=6)


def tiny_columns(rng, n):
    signal = rng.normal(size=(n, 2))
    return signal * 10 ** rng.uniform(-12, -4, 2), signal[:, 0]


def word_counts(rng, n):
    """Zipf's frequencies, in documents of very different lengths."""
    lengths = rng.lognormal(rng.uniform(3, 10), 1.5, n)
    counts = rng.poisson(np.outer(lengths, np.arange(1, 9) ** -4.0)).astype(float)
    return counts, counts @ rng.normal(size=8)


def indicators(rng, n, levels):
    return np.eye(levels)[rng.permutation(n) % levels]


def indicators_and_price(rng, n):
    dummies = np.hstack([indicators(rng, n, 6), indicators(rng, n, 3)])
    price = rng.integers(1, 102, n) * 10.0 ** rng.integers(3, 9)
    return np.column_stack([dummies, price]), price / 2 + dummies @ rng.normal(size=9)


def price_of_the_category(rng, n):
    """The large column is itself a combination of the indicators."""
    dummies = indicators(rng, n, 6)
    price = dummies @ (rng.integers(1, 102, 6) * 10.0 ** rng.integers(2, 7))
    return np.column_stack([dummies, price]), price / 2 + dummies @ rng.normal(size=6)


def timestamp(rng, n):
    """Seconds or milliseconds since 1970, over an hour, a day or a year."""
    seconds = 1.7e9 + rng.uniform(0, rng.choice([3600, 86_400, 3e7]), n)
    column = np.round(seconds * rng.choice([1, 1000]))
    return column[:, None], column * 10.0 ** rng.integers(-4, 1)


def near_duplicates(rng, n):
    """Only the second drives y, so splitting their coefficient equally is wrong."""
    size = 10.0 ** rng.integers(3, 10)
    first = size * (rng.choice([0, 1.7]) + rng.uniform(0, 0.03, n))
    second = first + rng.normal(size=n)
    return np.column_stack([first, second]), second


def exact_duplicates(rng, n):
    column = rng.normal(size=n) * 10.0 ** rng.integers(0, 9)
    return np.column_stack([column, column]), column


TROUBLES = [
    one_large_column,
    mixed_scales,
    tiny_columns,
    word_counts,
    indicators_and_price,
    price_of_the_category,
    timestamp,
    near_duplicates,
    exact_duplicates,
]


def hard_problem(seed):
    """One to three troubles among ordinary columns, in any shape and layout."""
    rng = np.random.default_rng(seed)
    n, p = SHAPES[rng.integers(len(SHAPES))]
    chosen = [TROUBLES[i] for i in rng.choice(len(TROUBLES), rng.choice([1, 1, 2, 3]), False)]
    blocks, signals = zip(*(trouble(rng, n) for trouble in chosen), strict=True)
    troubles = [trouble.__name__ for trouble in chosen]

    size = n, max(p - sum(block.shape[1] for block in blocks), 5)
    ordinary = rng.normal(size=size) * (rng.random(size) < rng.choice([0.15, 0.15, 1]))
    X = np.hstack([*blocks, ordinary])
    signal = sum(signals) + ordinary[:, :5] @ rng.normal(size=5)
    if rng.random() < 0.25:
        X[-3:], signal[-3:] = X[:3], signal[:3]
        troubles.append("repeated_rows")
    if rng.random() < 0.15:
        X = np.hstack([X, np.zeros((n, PAST_THE_SUMMARY - X.shape[1]))])
    return _finished(rng, X[:, rng.permutation(X.shape[1])], signal, troubles)


def benign_problem(seed):
    """Independent columns of like size, in a shape that is far from square."""
    rng = np.random.default_rng(seed)
    size = [(60, 12), (200, 70), (30, 90), (40, 210)][rng.integers(4)]
    X = rng.normal(size=size) * (rng.random(size) < 0.5) * rng.uniform(0.5, 3, size[1])
    return _finished(rng, X, X[:, :5] @ rng.normal(size=5), [])


def _finished(rng, X, signal, troubles):
    intercept = bool(rng.random() < 0.7)
    return Problem(
        X=X,
        y=3 * intercept + signal + rng.normal(size=len(X)),
        weights=rng.uniform(0.1, 5, len(X)) if rng.random() < 0.4 else None,
        intercept=intercept,
        layout=str(rng.choice(list(LAYOUTS))),
        troubles=tuple(troubles),
    )
