"""Searches for the lasso's and the elastic net's minimum in float64, on a working set of columns.

Most coefficients are 0 and stay so. Each round minimises over those that are not and the likeliest
others, and then tests the optimality conditions of all the rest with one product by X, as glmnet
and celer do. So an answer has the duality gap of the whole problem.
"""

from typing import Any, NamedTuple

import numpy as np

from lineal.kernels import Array, backend
from lineal.kernels.elastic_net import Minima, on_columns, on_gram
from lineal.linalg.conjugate_gradients import dot, length_of
from lineal.solvers.check import PATH_EXCESS
from lineal.solvers.matrix.held import HeldOperator
from lineal.solvers.rows.dual_newton import by_residuals

_BLOCK = 12
"""Penalties tested by one product. Reading a dense X costs as much as that many products."""
_MOST_FOR_GRAM = 4_000
_MOST_SWEEPS = 100_000
_LEAST_ADDED = 100
"""A round may always add this many columns to the working set."""
_ALLOWANCE = 2.0**-49
"""The rounding of a gradient, for a column and a target of length 1."""
_LEAST_GAP = 1e-14
"""The least duality gap that it is worth seeking in float64."""


class Start(NamedTuple):
    """Where a search begins, if not at 0."""

    coef: Array
    surcharges: Array
    """What is added to the l1 penalty of each column. Only one that is not 0 may have any."""


class Searched(NamedTuple):
    """A row or an entry for each penalty. Gaps and objectives are shares of ‖y‖²."""

    coef: Array
    gaps: Array
    objectives: Array
    iterations: int


def search_path(
    operator: HeldOperator,
    target: Array,
    penalties: tuple[Array, Array],
    positive: bool,
    gap: float,
    start: Start | None = None,
) -> Searched:
    """Minimises ‖y - Xb‖² / 2 + l1 ‖b‖₁ + l2 ‖b‖² / 2, for each of the falling (l1, l2)."""
    l1, l2 = penalties
    coef = np.zeros((len(l1), len(operator.norms)))
    gaps = np.zeros(len(l1))
    objectives = np.full(len(l1), 0.5)
    if not (size := length_of(target)):
        return Searched(coef, gaps, objectives, 1)
    if len(l1) > 2:
        operator.store_by_columns()
    l1 = l1 / size
    search = _Search(operator, target / size, positive, gap)
    search.begin(None if start is None else Start(start.coef / size, start.surcharges / size))
    done = 0
    while done < len(l1):
        block = slice(done, done + (1 if operator.is_sparse else _BLOCK))
        guess = None
        if done > 1 and operator.is_sparse and not search.is_retrying:
            guess = _extrapolated(coef[done - 2], coef[done - 1], (l1 + l2)[done - 2 : done + 1])
        found = search.round(l1[block], l2[block], guess)
        settled = slice(done, done + len(found.gaps))
        coef[settled, search.working] = found.coef
        gaps[settled] = found.gaps
        objectives[settled] = found.objectives
        done = settled.stop
    coef *= size
    return Searched(coef, gaps, objectives, max(search.iterations, 1))


def _extrapolated(older: Array, newer: Array, penalties: Array) -> Array:
    """The next coefficients, if the path is as straight as it is until one enters or leaves."""
    before, after = -np.diff(penalties)
    guess = newer + (newer - older) * (min(after / before, 1) if before else 0)
    return np.where(guess * newer > 0, guess, 0.0)


class _Search:
    """The state of a search, for one target at length 1. θ is for columns at length 1."""

    def __init__(self, operator: HeldOperator, target: Array, positive: bool, gap: float) -> None:
        self._operator = operator
        self._target = target
        self._positive = positive
        self._wanted_gap = self._gap = gap
        self._allowance = np.where(operator.norms > 0, _ALLOWANCE * operator.norms, np.inf)
        self._prefers_gram = not operator.is_sparse or backend.native is None
        self._products = _Products(operator)
        self._last_l1: float | None = None
        self._surcharges = np.zeros(len(operator.norms))
        self.working = np.zeros(0, np.intp)
        self._theta = np.zeros(0)
        self.is_retrying = False
        """Whether the last round settled nothing, because columns outside the set wanted in."""
        self.iterations = 0

    def begin(self, start: Start | None) -> None:
        residuals = self._target
        if start is not None:
            self.working = np.flatnonzero(start.coef)
            self._theta = (start.coef * self._operator.norms)[self.working]
            self._surcharges = start.surcharges
            residuals = residuals - self._operator.matvec(start.coef)
        self._pulls = self._pulls_of(residuals[:, None])

    def round(self, l1: Array, l2: Array, guess: Array | None) -> Searched:
        """Minimises on a wider working set, and answers for the first penalties that it settles."""
        norms = self._operator.norms
        start = np.zeros(len(norms))
        start[self.working] = self._theta
        if guess is not None:
            start = guess * norms
        self.working = working = self._widened(l1[-1])
        unit_l1 = np.add.outer(l1, self._surcharges[working]) / norms[working]
        unit_l2 = np.divide.outer(l2, norms[working] ** 2)
        found, residuals = self._minimise(start[working], unit_l1, unit_l2)

        pulls = self._pulls_of(residuals)
        is_exceeded = pulls > l1 + self._allowance[:, None]
        is_exceeded[working] = False
        failed = is_exceeded.any(axis=0)
        count = int(failed.argmax()) if failed.any() else len(l1)
        last = min(count, len(l1) - 1)
        self.is_retrying = not count
        self._theta = found.coef[last]
        self._last_l1 = l1[last]
        # Each later penalty of the block shows columns that it will want.
        self._pulls = (pulls * np.divide(l1[-1], l1, np.ones(len(l1)), where=l1 > 0))[:, last:]

        penalties = (abs(found.coef) * unit_l1 + found.coef**2 * unit_l2 / 2).sum(axis=1)
        objectives = dot(residuals, residuals) / 2 + penalties
        self._gap = min(self._wanted_gap, max(PATH_EXCESS * objectives[last] / 2, _LEAST_GAP))
        coef = found.coef[:count] / norms[working]
        return Searched(coef, found.gaps[:count], objectives[:count], found.iterations)

    def _pulls_of(self, residuals: Array) -> Array:
        """How hard each column of residuals pulls at each coefficient, in the way it may move."""
        pulls = self._operator.rmatvec(residuals)
        return pulls if self._positive else np.abs(pulls, out=pulls)

    def _widened(self, l1: float) -> Array:
        """The columns in use, and the others that are pulled hardest towards entering."""
        kept = self.working if self.is_retrying else self.working[self._theta != 0]
        threshold = l1
        if self._last_l1 is not None:
            # The strong rule (Tibshirani and others 2012): a pull seldom outruns the penalty.
            threshold = min(l1, max(2 * l1 - self._last_l1, l1 / 2))
        scores = self._pulls.max(axis=1)
        scores[kept] = 0
        likely = np.flatnonzero(scores > threshold + self._allowance)
        most = max(_LEAST_ADDED, int(np.count_nonzero(self._theta)), len(kept) // 2)
        if len(likely) > most:
            likely = likely[np.argpartition(-scores[likely], most)[:most]]
        return np.sort(np.concatenate([kept, likely]))

    def _minimise(self, start: Array, l1: Array, l2: Array) -> tuple[Minima, Array]:
        """The minima over the working set, and a column of residuals for each."""
        size, target = len(self.working), self._target
        if not size:
            nothing = Minima(np.zeros((len(l1), 0)), np.zeros(len(l1)), 0)
            return nothing, target[:, None].repeat(len(l1), axis=1)
        fits_gram = size <= _MOST_FOR_GRAM
        is_very_wide = size > 4 * self._operator.n + 400
        found = None
        if not (self._prefers_gram and fits_gram) or is_very_wide:
            part, means = self._operator.unit_columns(self.working)
            found = self._on_columns(part, means, start, l1, l2)
            start = found.coef[0]
        if found is None or (fits_gram and found.gaps.max() > self._gap):
            part, means, gram = self._products.of(self.working)
            cross = np.append(part.T @ target, 1.0)
            found = on_gram(gram, cross, l1, l2, start, self._positive, self._gap)
            self._prefers_gram = True
            self.iterations += found.iterations
        fitted = part @ found.coef.T - np.multiply.outer(self._operator.root, found.coef @ means)
        return found, target[:, None] - fitted

    def _on_columns(self, part: Any, means: Array, start: Array, l1: Array, l2: Array) -> Minima:
        """Coordinate descent, for as long as it costs less than the products and their factor."""
        operator, size = self._operator, len(self.working)
        most_sweeps = _MOST_SWEEPS
        if size <= _MOST_FOR_GRAM:
            most_sweeps = (20 * size**2 + size**3 // 20) // part.size + 50
        if not operator.is_sparse:
            part = np.asfortranarray(part)
        coef, gaps = np.empty(l1.shape), np.empty(len(l1))
        for i, (lasso, ridge) in enumerate(zip(l1, l2, strict=True)):
            if size > 2 * operator.n and ridge.all() and not operator.is_sparse:
                start = by_residuals(part, self._target, lasso, ridge, start, self._positive)
            found = on_columns(
                part,
                means,
                operator.root,
                self._target,
                l1=lasso,
                l2=ridge,
                start=start,
                positive=self._positive,
                tolerance=self._gap,
                most=most_sweeps,
            )
            coef[i] = start = found.coef[0]
            gaps[i] = found.gaps[0]
            self.iterations += found.iterations
        return Minima(coef, gaps, 0)


class _Products:
    """The working set's columns at length 1, and their products. Dense ones outlast a round."""

    def __init__(self, operator: HeldOperator) -> None:
        self._operator = operator
        self._columns = np.zeros(0, np.intp)
        self._transposed = np.zeros((0, operator.n))
        self._gram = np.zeros((0, 0))

    def of(self, columns: Array) -> tuple[Any, Array, Array]:
        """`HeldOperator.unit_columns`, and those columns' centred products."""
        if self._operator.is_sparse:
            part, means = self._operator.unit_columns(columns)
            gram = (part.T @ part).toarray(order="C") - np.multiply.outer(means, means)
            return part, means, gram
        _, now, before = np.intersect1d(columns, self._columns, True, return_indices=True)
        new = np.delete(np.arange(len(columns)), now)
        added = self._operator.unit_columns(columns[new])[0].T
        if len(now):
            sources = np.zeros(len(columns), np.intp)
            sources[now] = before
            self._transposed = self._transposed[sources]
            self._transposed[new] = added
            products = added @ self._transposed.T
            self._gram = self._gram[sources].take(sources, axis=1)
            self._gram[new] = products
            self._gram[:, new] = products.T
        else:
            self._transposed = np.ascontiguousarray(added)
            self._gram = added @ added.T
        self._columns = columns
        return self._transposed.T, np.zeros(len(columns)), self._gram
