"""Estimators on well-behaved data of every shape: small, tall, wide, sparse and correlated."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import lineal.sklearn


class Shape(NamedTuple):
    estimator: str
    rows: int
    columns: int
    filled: float = 1.0
    responses: int = 1
    correlation: float = 0.0

    def __str__(self) -> str:
        parts = [f"{self.estimator} {self.rows:,} x {self.columns:,}"]
        parts += [f"{self.filled:.1%} filled"] * (self.filled < 1)
        parts += [f"{self.responses} responses"] * (self.responses > 1)
        return ", ".join(parts + ["correlated"] * bool(self.correlation))


SHAPES = [
    Shape(name, *shape)
    for name, shapes in {
        "LinearRegression": [
            (50, 5), (300, 30), (2_000, 100), (1_000_000, 10), (20_000, 300, 1, 1, 0.9),
            (100, 200), (100, 3_000), (290, 300), (310, 300), (2_000, 50, 1, 100),
            (20_000, 2_000, 0.005), (100_000, 200, 0.05), (1_000, 20_000, 0.005),
        ],
        "Ridge": [
            (50, 5), (300, 30), (3_000, 100, 1, 1, 0.9), (1_000_000, 10), (10_000, 1_000),
            (100, 200), (100, 3_000), (490, 500), (510, 500), (200, 100_000),
            (2_000, 100, 1, 500), (200, 2_000, 1, 100), (5_000, 5_000, 0.001),
            (5_000, 5_001, 0.01), (20_000, 100_000, 0.001), (100_000, 500, 0.05),
        ],
        "Lasso": [
            (50, 5), (300, 30), (3_000, 100, 1, 1, 0.9), (200_000, 50), (100, 200), (100, 210),
            (100, 3_000), (500, 20_000, 1, 1, 0.9), (1_190, 600), (1_210, 600),
            (5_000, 5_000, 0.01), (20_000, 100_000, 0.001),
        ],
        "ElasticNet": [(300, 30), (20_000, 100, 1, 10),
                       (200, 6_000, 1, 1, 0.9), (10_000, 10_000, 0.005)],
        "RidgeCV": [(100, 10), (20_000, 100), (200, 3_000), (1_000, 100, 1, 100)],
        "LassoCV": [(100, 10), (20_000, 100, 1, 1, 0.9), (100, 2_000), (1_000, 6_000, 0.005)],
        "ElasticNetCV": [(500, 50), (100, 1_000, 1, 1, 0.9)],
    }.items()
    for shape in shapes
]  # fmt: skip


def make_data(shape: Shape) -> tuple[Any, np.ndarray]:
    """Up to 50 columns matter. Neighbouring columns have the `correlation`."""
    rng, size = np.random.default_rng(0), (shape.rows, shape.columns)
    if shape.filled < 1:
        X = sparse.random_array(
            size, density=shape.filled, format="csr", rng=rng, data_sampler=rng.standard_normal
        )
    else:
        X = rng.standard_normal(size)
        for j in range(1, shape.columns) if shape.correlation else ():
            X[:, j] = shape.correlation * X[:, j - 1] + (1 - shape.correlation**2) ** 0.5 * X[:, j]
    coef = np.zeros((shape.columns, shape.responses))
    chosen = rng.choice(shape.columns, min(shape.columns, 50), replace=False)
    coef[chosen] = rng.standard_normal((len(chosen), shape.responses))
    signal = X @ coef
    y = 1 + signal + 0.5 * signal.std() * rng.standard_normal(signal.shape)
    return X, y[:, 0] if shape.responses == 1 else y


def settings(shape: Shape, X: Any, y: np.ndarray) -> dict[str, float]:
    """The default alpha of 1 would leave many lassos with nothing to do."""
    if shape.estimator not in ("Lasso", "ElasticNet"):
        return {}
    return {"alpha": 0.05 * abs(X.T @ (y - y.mean(axis=0))).max() / len(y)}


def fitting(shape: Shape) -> Callable[[], Any]:
    """The call that is timed, for a baseline to make with its own lineal."""
    X, y = make_data(shape)
    return partial(getattr(lineal.sklearn, shape.estimator)(**settings(shape, X, y)).fit, X, y)
