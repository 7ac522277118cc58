"""Awkward but ordinary data for the other losses, and answers that owe nothing to lineal."""

from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

import lineal


@contextmanager
def sampled(size=150):
    """A context in which the sample has about so many rows, so that small data is streamed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lineal.solvers.losses.sample.sample_size", lambda *args: size)
        yield


def held():
    return sampled(10**9)


class Problem(NamedTuple):
    formula: str
    data: dict
    X: np.ndarray
    """The model's columns, without any that is redundant."""
    y: np.ndarray
    """The response, less any offset."""
    weights: np.ndarray | None = None

    def fit(self, loss, **options):
        return lineal.fit(self.formula, self.data, loss=loss, weights=self.weights, **options)

    def residuals(self, fit):
        return self.data["y"] - fit.predict(self.data)

    @property
    def w(self):
        return np.ones(len(self.y)) if self.weights is None else self.weights


CONTINUOUS = [
    "plain",
    "cauchy",
    "sorted",
    "levels",
    "rare_level",
    "rare_dummy",
    "interaction",
    "skewed_x",
    "no_intercept",
    "redundant",
    "weights",
    "uneven_weights",
    "offset",
    "constant_only",
]
TIED = ["counts", "binary", "zero_inflated", "grid", "mostly_exact", "rounded"]


def problem(shape, n, seed):
    rng = np.random.default_rng(seed)
    a, b, e = rng.normal(size=(3, n))
    g = rng.integers(0, 4, n)
    formula, weights, offset = "y ~ a + b", None, 0
    match shape:
        case "cauchy":
            e = rng.standard_cauchy(n)
        case "rare_level":
            g[rng.choice(n, 4, replace=False)] = [4, 4, 4, 5]
        case "rare_dummy":
            b = 1.0 * (rng.permutation(n) < 3)
        case "skewed_x":
            b = np.exp(3 * b)
        case "grid":
            a, b = a.round(), b.round()
        case "weights":
            weights = rng.uniform(0.2, 5, n)
        case "uneven_weights":
            weights = np.exp(2.5 * rng.normal(size=n))
    y = 1 + 2 * a - b + e * np.exp(0.3 * a)
    columns = [np.ones(n), a, b]
    dummies = [g == level for level in np.unique(g)[1:]]
    match shape:
        case "sorted":
            order = np.argsort(y)
            y, a, b = y[order], a[order], b[order]
            columns = [np.ones(n), a, b]
        case "levels" | "rare_level":
            formula, columns, y = "y ~ a + b + C(g)", columns + dummies, y + 3 * g
        case "interaction":
            formula, y = "y ~ a * C(g) + b", y + a * g
            columns += dummies + [a * dummy for dummy in dummies]
        case "no_intercept":
            formula, columns = "y ~ 0 + a + b", [a, b]
        case "redundant":
            formula = "y ~ a + b + I(a - 2 * b)"
        case "offset":
            formula, offset = "y ~ a + b + offset(g)", g
        case "constant_only":
            formula, columns = "y ~ 1", columns[:1]
        case "counts":
            y = 1.0 * rng.poisson(np.exp(0.1 * a))
        case "binary":
            y = 1.0 * (y > 1)
        case "zero_inflated":
            y = np.exp(y / 3) * (rng.random(n) < 0.3)
        case "grid" | "rounded":
            y = y.round()
        case "mostly_exact":
            y = 1 + 2 * a - b + e * (rng.random(n) < 0.3)
    data = {"y": y, "a": a, "b": b, "g": g}
    return Problem(formula, data, np.column_stack(columns), y - offset, weights)


def check_loss(residuals, q, weights=1):
    return np.sum(weights * residuals * (q - (residuals < 0)))


def least_check_loss(X, y, q, weights):
    """By the dual: the most of yᵀd where Xᵀd = 0, and each d lies from w (q - 1) to w q."""
    bounds = np.outer(weights, [q - 1, q])
    found = linprog(-y, A_eq=X.T, b_eq=np.zeros(X.shape[1]), bounds=bounds)
    return check_loss(y + X @ found.eqlin.marginals, q, weights)


def width_of_minimum(X, y, q, weights):
    """How far the coefficients can move along an arbitrary direction, at the least loss."""
    n, p = X.shape
    costs = np.concatenate([np.zeros(p), q * weights, (1 - q) * weights])
    program = {
        "A_eq": sparse.hstack([X, sparse.eye(n), -sparse.eye(n)]),
        "b_eq": y,
        "A_ub": costs[None],
        "b_ub": [least_check_loss(X, y, q, weights) + 1e-9],
        "bounds": [(None, None)] * p + [(0, None)] * 2 * n,
    }
    direction = np.append(np.sin(1 + np.arange(p)), np.zeros(2 * n))
    return -linprog(direction, **program).fun - linprog(-direction, **program).fun


def huber_fixed_point(X, y, weights, k=1.345):
    """The coefficients and the scale, by plain reweighting."""
    X, y = X * np.sqrt(weights)[:, None], y * np.sqrt(weights)
    coef = np.linalg.lstsq(X, y)[0]
    for _ in range(5_000):
        sizes = abs(y - X @ coef)
        scale = np.median(sizes) / 0.6745
        shrunk = X.T * (k * scale / np.maximum(sizes, k * scale))
        step = np.linalg.solve(shrunk @ X, shrunk @ (y - X @ coef))
        coef += step
        if abs(X @ step).max() < 1e-11 * scale:
            break
    return coef, scale
