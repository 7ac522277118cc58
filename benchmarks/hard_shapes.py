"""Data in which a few large columns drive y, so that a solver can stop before fitting the rest."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

Generator = np.random.Generator
Data = tuple[Any, np.ndarray]
"""X, and the part of y that it explains."""


def indicators_and_price(rng: Generator, rows: int, columns: int) -> Data:
    """Every level of a large category and of a small one, and a price."""
    blocks = [
        sparse.eye_array(levels, format="csr")[rng.permutation(rows) % levels]
        for levels in (columns - 8, 7)
    ]
    price = 1e5 * rng.integers(1, 102, (rows, 1))
    X = sparse.hstack([*blocks, sparse.csr_array(price)], format="csr")
    return X, X @ np.append(rng.standard_normal(columns - 1), 0.5)


def word_counts(rng: Generator, rows: int, columns: int) -> Data:
    """Zipf's frequencies, in documents of very different lengths."""
    lengths = np.ceil(rng.lognormal(3.5, 1.2, rows)).astype(int)
    shares = 1 / np.arange(1, columns + 1) ** 1.2
    words = rng.choice(columns, lengths.sum(), p=shares / shares.sum()).astype(np.int32)
    documents = np.repeat(np.arange(rows, dtype=np.int32), lengths)
    X = sparse.csr_array((np.ones(len(words)), (documents, words)), shape=(rows, columns))
    return X, X[:, :50] @ rng.standard_normal(50)


def timestamp(rng: Generator, rows: int, columns: int) -> Data:
    return _beside_sparse_columns(rng, 1.7e9 + rng.uniform(0, 3e7, (rows, 1)), columns)


def near_duplicates(rng: Generator, rows: int, columns: int) -> Data:
    """Two timestamps about a second apart."""
    start = 1.7e9 + rng.uniform(0, 3e7, rows)
    both = np.column_stack([start, start + rng.standard_normal(rows)])
    return _beside_sparse_columns(rng, both, columns)


def one_large_column(rng: Generator, rows: int, columns: int) -> Data:
    return _beside_sparse_columns(rng, 1e8 * rng.standard_normal((rows, 1)), columns)


def dense_with_a_large_column(rng: Generator, rows: int, columns: int) -> Data:
    X = rng.standard_normal((rows, columns))
    X[:, 0] *= 1e8
    return X, X[:, :20] @ rng.standard_normal(20)


def _beside_sparse_columns(rng: Generator, large: np.ndarray, columns: int) -> Data:
    """Ten more entries in each row. The last large column matters, and 50 of the others."""
    size = len(large), columns - large.shape[1]
    rest = sparse.random_array(
        size, density=10 / columns, format="csr", rng=rng, data_sampler=rng.standard_normal
    )
    X = sparse.hstack([sparse.csr_array(large), rest], format="csr")
    return X, large[:, -1] + rest[:, :50] @ rng.standard_normal(50)


class HardShape(NamedTuple):
    estimator: str
    kind: Callable[[Generator, int, int], Data]
    rows: int
    columns: int
    alpha: float | None = None
    """A lasso's is small enough to let ordinary columns in."""

    def __str__(self) -> str:
        kind = self.kind.__name__.replace("_", " ")
        return f"{self.estimator} {self.rows:,} x {self.columns:,}, {kind}"

    @property
    def settings(self) -> dict[str, float]:
        return {} if self.alpha is None else {"alpha": self.alpha}

    def make_data(self) -> Data:
        rng = np.random.default_rng(0)
        X, signal = self.kind(rng, self.rows, self.columns)
        return X, 1 + signal + rng.standard_normal(self.rows)


HARD_SHAPES = [
    HardShape("LinearRegression", indicators_and_price, 4_000, 208),
    HardShape("LinearRegression", indicators_and_price, 50_000, 2_000),
    HardShape("LinearRegression", indicators_and_price, 100_000, 10_000),
    HardShape("Ridge", indicators_and_price, 50_000, 2_000),
    HardShape("Ridge", indicators_and_price, 100_000, 10_000),
    HardShape("Lasso", indicators_and_price, 20_000, 500, alpha=1e-3),
    HardShape("LinearRegression", word_counts, 20_000, 1_000),
    HardShape("Ridge", word_counts, 10_000, 30_000),
    HardShape("Lasso", word_counts, 10_000, 30_000, alpha=0.01),
    HardShape("LinearRegression", timestamp, 20_000, 1_000),
    HardShape("Ridge", timestamp, 20_000, 10_000),
    HardShape("LinearRegression", near_duplicates, 300, 100),
    HardShape("Ridge", near_duplicates, 20_000, 1_000),
    HardShape("Ridge", near_duplicates, 20_000, 10_000),
    HardShape("Lasso", near_duplicates, 300, 100, alpha=0.01),
    HardShape("LinearRegression", one_large_column, 20_000, 2_000),
    HardShape("Ridge", one_large_column, 20_000, 10_000),
    HardShape("ElasticNet", one_large_column, 10_000, 6_000, alpha=2e-3),
    HardShape("Ridge", dense_with_a_large_column, 100, 3_000),
    HardShape("Ridge", dense_with_a_large_column, 200, 20_000),
    HardShape("Lasso", dense_with_a_large_column, 100, 3_000, alpha=0.2),
    HardShape("Lasso", dense_with_a_large_column, 300, 10_000, alpha=0.1),
]
