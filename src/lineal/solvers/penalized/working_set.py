"""The lasso and elastic net without a summary, on a working set of the columns.

Most coefficients are 0 and stay so. Each round minimises over those that are not and the likeliest
others, and then checks the optimality conditions of all the rest with one product by X, as glmnet
and celer do. So an answer has the duality gap of the whole problem.
"""

from typing import Any

import numpy as np

from lineal.kernels import Array, backend
from lineal.kernels.elastic_net import Minima, on_columns, on_gram
from lineal.solvers.matrix.columns import Columns

_BLOCK = 12
"""Alphas checked by one product. Reading a dense X costs as much as that many products with it."""
_MOST_FOR_GRAM = 4_000
_MOST_SWEEPS = 100_000


def descend_path(
    columns: Columns, target: Array, alphas: Array, l1_ratio: float, positive: bool, gap: float
) -> Minima:
    """A row of coefficients for each of the falling alphas. Gaps are shares of ‖y‖²."""
    coef, gaps = np.zeros((len(alphas), len(columns.norms))), np.zeros(len(alphas))
    if not (size := float(np.linalg.norm(target))):
        return Minima(coef, gaps, 1)
    if columns.is_sparse and len(alphas) > 2:
        columns.matrix = columns.matrix.tocsc()
    search = _Search(columns, target / size, positive, gap)
    l1, l2 = alphas * columns.n * l1_ratio / size, alphas * columns.n * (1 - l1_ratio)
    done, working, theta = 0, np.zeros(0, np.intp), np.zeros(0)
    slopes, reached, is_retry = search.slopes(search.target[:, None]), None, False
    while done < len(alphas):
        block = slice(done, done + (1 if columns.is_sparse else _BLOCK))
        start = np.zeros(len(columns.norms))
        start[working] = theta
        if done > 1 and not is_retry and columns.is_sparse:
            start = _extrapolated(coef[done - 2], coef[done - 1], alphas[done - 2 : done + 1])
            start *= columns.norms / size
        # The strong rule (Tibshirani and others 2012): a slope seldom outruns the penalty.
        least = l1[block][-1] * (
            1 if reached is None else min(1, max(2 - reached / (l1[block][-1] or 1), 0.5))
        )
        kept = working if is_retry else working[theta != 0]
        working = search.widened(kept, slopes, least, int(np.count_nonzero(theta)))
        found, residuals = search.minimise(working, start[working], l1[block], l2[block])
        every = search.slopes(residuals)
        outside = every.copy()
        outside[working] = 0
        failed = (outside > l1[block] + search.allowance[:, None]).any(axis=0)
        count = int(failed.argmax()) if failed.any() else len(failed)
        coef[done : done + count, working] = found.coef[:count] * (size / columns.norms[working])
        gaps[done : done + count], is_retry = found.gaps[:count], not count
        done, last = done + count, min(count, len(failed) - 1)
        theta, reached = found.coef[last], l1[block][last]
        # Each later alpha of the block shows columns that it will want.
        slopes = (
            every[:, last:]
            * np.divide(l1[block][-1], l1[block], np.ones(len(failed)), where=l1[block] > 0)[last:]
            if failed.any()
            else every[:, last:]
        )
    return Minima(coef, gaps, max(search.iterations, 1))


def _extrapolated(older: Array, newer: Array, alphas: Array) -> Array:
    """The lasso's path is a straight line until a coefficient enters or leaves."""
    before, after = -np.diff(alphas)
    guess = newer + (newer - older) * (min(after / before, 1) if before else 0)
    return np.where(guess * newer > 0, guess, 0.0)


def _by_residuals(
    X: Array, target: Array, l1: Array, l2: Array, start: Array, positive: bool
) -> Array:
    """Newton's method on the dual, for a ridge that keeps many more coefficients than rows.

    The residual r gives b = shrunk(Xᵀr) / l2, and minimises ‖r - y‖² / 2 + Σ l2 b² / 2.
    """

    def coefficients(r: Array) -> Array:
        slopes = r @ X
        return np.sign(slopes) * np.maximum((slopes if positive else abs(slopes)) - l1, 0) / l2

    def loss(r: Array) -> float:
        return (r - target) @ (r - target) + l2 @ coefficients(r) ** 2

    r = target - X @ start
    for _ in range(100):
        coef, before = coefficients(r), loss(r)
        active = X[:, coef != 0]
        curvature = np.eye(len(r)) + active / l2[coef != 0] @ active.T
        step = np.linalg.solve(curvature, target - r - X @ coef)
        if np.array_equal(np.sign(coefficients(r + step)), np.sign(coef)):
            return coefficients(r + step)
        r = r + next((step / 2**k for k in range(50) if loss(r + step / 2**k) < before), 0)
    return start


class _Search:
    """One target, at length 1. θ are the coefficients of the columns at length 1."""

    def __init__(self, columns: Columns, target: Array, positive: bool, gap: float) -> None:
        self.target, self.iterations = target, 0
        self.allowance = np.where(columns.norms > 0, 2.0**-49 * columns.norms, np.inf)
        self._columns, self._positive, self._gap = columns, positive, gap
        self._prefers_gram = not columns.is_sparse or backend.native is None
        self._held = np.zeros(0, np.intp), np.zeros((0, columns.n)), np.zeros((0, 0))

    def slopes(self, residuals: Array) -> Array:
        """How hard each column of residuals pulls at each coefficient, in the way it may move."""
        slopes = self._columns.transposed(residuals)
        return slopes if self._positive else np.abs(slopes, out=slopes)

    def widened(self, kept: Array, slopes: Array, least: float, active: int) -> Array:
        """`kept`, and the steepest of the other columns whose slope exceeds `least`."""
        scores = slopes.max(axis=1)
        scores[kept] = 0
        likely = np.flatnonzero(scores > least + self.allowance)
        if len(likely) > (most := max(100, active, len(kept) // 2)):
            likely = likely[np.argpartition(-scores[likely], most)[:most]]
        return np.sort(np.concatenate([kept, likely]))

    def minimise(self, working: Array, start: Array, l1: Array, l2: Array) -> tuple[Minima, Array]:
        """The minima over the working set, and a column of residuals for each."""
        columns, target, size = self._columns, self.target, len(working)
        if not size:
            return Minima(np.zeros((len(l1), 0)), np.zeros(len(l1)), 0), target[:, None].repeat(
                len(l1), 1
            )
        norms, found, fits_gram = columns.norms[working], None, size <= _MOST_FOR_GRAM
        l1, l2 = np.divide.outer(l1, norms), np.divide.outer(l2, norms**2)
        if not (self._prefers_gram and fits_gram and size <= 4 * columns.n + 400):
            part, means = columns.take(working)
            # The sweeps may cost as much as the products and their factor would.
            most = (20 * size**2 + size**3 // 20) // part.size + 50 if fits_gram else _MOST_SWEEPS
            rounds, part = [], part if columns.is_sparse else np.asfortranarray(part)
            for lasso, ridge in zip(l1, l2, strict=True):
                if size > 2 * columns.n and ridge.all() and not columns.is_sparse:
                    start = _by_residuals(part, target, lasso, ridge, start, self._positive)
                settings = lasso, ridge, start, self._positive, self._gap, most
                rounds.append(on_columns(part, means, columns.root, target, *settings))
                start, self.iterations = rounds[-1].coef[0], self.iterations + rounds[-1].iterations
            coefs, gaps, _ = zip(*rounds, strict=True)
            found = Minima(np.concatenate(coefs), np.concatenate(gaps), 0)
            start = found.coef[0]
        if found is None or (fits_gram and found.gaps.max() > self._gap):
            part, means, gram = self._with_products(working)
            cross = np.append(part.T @ target, 1.0)
            found = on_gram(gram, cross, l1, l2, start, self._positive, self._gap)
            self._prefers_gram, self.iterations = True, self.iterations + found.iterations
        fitted = part @ found.coef.T - np.multiply.outer(columns.root, found.coef @ means)
        return found, target[:, None] - fitted

    def _with_products(self, working: Array) -> tuple[Any, Array, Array]:
        """`Columns.take`, and those columns' products. Dense ones are kept from round to round."""
        if self._columns.is_sparse:
            part, means = self._columns.take(working)
            return part, means, (part.T @ part).toarray(order="C") - np.multiply.outer(means, means)
        before, rows, gram = self._held
        _, now, then = np.intersect1d(working, before, assume_unique=True, return_indices=True)
        sources, new = np.zeros(len(working), np.intp), np.delete(np.arange(len(working)), now)
        sources[now] = then
        added = self._columns.take(working[new])[0].T
        if len(now):
            rows, gram = rows[sources], gram[sources].take(sources, axis=1)
            rows[new] = added
            gram[new] = products = added @ rows.T
            gram[:, new] = products.T
        else:
            rows, gram = np.ascontiguousarray(added), added @ added.T
        self._held = working, rows, gram
        return rows.T, np.zeros(len(working)), gram
