"""The curvature of many columns, by conjugate gradients whose reach a planted answer has proved.

An iteration's own estimate of the conditioning is no bound, since it sees only the directions that
the response happens to stir. A random answer stirs them all. If the iteration finds that answer
again, it has met every eigenvalue. If it does not, what it missed must be sent to 0 by X, or else
there is a flat direction that it cannot resolve, and the route is declined.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from lineal.kernels import Array
from lineal.linalg.conjugate_gradients import ConjugateGradients, dot, length_of
from lineal.solvers.check import EPSILON
from lineal.solvers.matrix.operator import Operator
from lineal.solvers.rows.elimination import Elimination, eliminate, outlying_columns

_UNEVEN = 30.0
"""Scaling the columns costs steps if they are alike, and pays where squares differ by this."""
_TOO_UNEVEN = 1e10
"""Without scaling, columns whose squares differ by more would hide one another."""
_STRONG_RIDGE = 1e-3
"""A ridge of this share of the columns' squares bounds the least eigenvalue well enough alone."""
_RECOVERED = 1e-4
"""The error to which a planted answer is found. It is also the chance of missing a direction."""
_PLANTED_FALL = 1e-10
"""A residual that falls this far before the planted answer is found suggests a singular X."""
_DEEPEST_FALL = 1e-13
"""How far one run takes the residual. Rounding makes the rest of the way a job for refinement."""
_FLATTEST = 1e-13
"""A curvature below this share of the columns' squares is lost in the rounding of XᵀX."""
_DOMINANT = 1e3
"""While the eliminated columns' gradient is this many times the rest, the rest is mostly noise."""
_NEGLIGIBLE = 1e-12
"""The share of a null vector below which an eliminated column has no part in it."""
_MOST_STEPS = 20_000


class IteratedCurvature:
    """Some columns are eliminated, and conjugate gradients solve for the rest.

    With C = QᵀX for the eliminated columns' basis Q, the rest have the matrix A - CᵀC. Make one
    with `iterated_curvature`, which proves it.
    """

    def __init__(
        self, operator: Operator, ridges: Array, elimination: Elimination, scaled: bool
    ) -> None:
        self._operator = operator
        self._ridges = ridges
        self._has_ridge = bool(ridges.any())
        self._elimination = elimination
        self._lengths = np.sqrt(operator.norms**2 + ridges)
        self._is_iterated = operator.norms > 0
        self._is_iterated[elimination.columns] = False
        self._is_partial = not self._is_iterated.all()
        squares = self._lengths[self._is_iterated] ** 2
        self._weights = np.zeros(len(ridges))
        """The preconditioner: the reciprocal of each column's square, or of the greatest."""
        self._weights[self._is_iterated] = 1 / (squares if scaled else squares.max(initial=1))
        self._normal_product = operator.normal_product() if len(squares) else None
        self._most_steps = min(10 * len(squares) + 100, _MOST_STEPS)
        self._shortening = np.zeros((len(ridges), 0))
        self.null = np.zeros((len(ridges), elimination.null.shape[1]))
        self.null[elimination.columns] = elimination.null
        self.steps = 0
        self._set_least(float((ridges * self._weights)[self._is_iterated].min(initial=1)))

    def distance(self, descent: Array) -> float:
        along, rest = self._split(descent)
        return math.sqrt(along @ along + dot(rest, rest * self._weights) / self._least)

    def step(self, descent: Array, tolerance: float) -> Array:
        along, rest = self._split(descent)
        size = math.sqrt(dot(rest, rest * self._weights))
        goal = max(tolerance * self._least**0.5, _DEEPEST_FALL * size)
        move = np.zeros(len(descent))
        if size > goal and length_of(along) * self._least**0.5 < _DOMINANT * size:
            move = self._run(rest, lambda run: run.squares <= goal**2, self._least / 4)[0].answer
        move = self._completed(move, along)
        if self._shortening.size:
            move -= self._shortening @ (move @ self._shortening)
        return move

    def prove(self, may_be_singular: bool) -> bool:
        """Finds a bound on the least eigenvalue that is not 0. False if there is none to trust."""
        if self._least >= _STRONG_RIDGE:
            return True
        ridge_bound = self._least
        if self._has_ridge and np.count_nonzero(self._is_iterated) >= self._operator.n:
            return ridge_bound > _FLATTEST  # The ridge is then the least eigenvalue.
        noise = np.random.default_rng(0).standard_normal(len(self._weights))
        planted = noise * np.sqrt(self._weights)
        missed = self._recover(planted, 0.0 if self._has_ridge else _PLANTED_FALL)
        if missed is None:
            self._set_least(max(self._least, ridge_bound))
            return True
        if self._has_ridge:
            self._set_least(ridge_bound)
            return ridge_bound > _FLATTEST
        if (null := self._null_part(missed)) is not None:
            if null.any():
                self.null = np.column_stack([self.null, null])
            return may_be_singular
        return self._recover(planted, 0.0) is None

    def keep_least_norm(self) -> bool:
        """Makes every step one of least norm. False if the vectors for that cannot be found.

        Without scaling, conjugate gradients keep the iterated columns' own norm least. What is
        left are the null vectors in which an eliminated column has a part.
        """
        columns, products = self._elimination.columns, self._elimination.products
        vectors = list(self.null.T[: self._elimination.null.shape[1]])
        if self.null[columns, len(vectors) :].any():
            for row in products:
                null = self._null_part(row) if row.any() else row
                if null is None:
                    return False
                if null[columns].any():
                    vectors.append(null)
        if vectors:
            units = np.transpose([vector / length_of(vector) for vector in vectors])
            basis, sizes, _ = np.linalg.svd(units, full_matrices=False)
            self._shortening = basis[:, sizes > _RECOVERED**2] * units.any(axis=1, keepdims=True)
        return True

    def _set_least(self, least: float) -> None:
        """Takes a bound on the least eigenvalue under the preconditioner, and so the spreads."""
        self._least = least
        to_coef, products = self._elimination.to_coef, self._elimination.products
        self.spreads = np.sqrt(self._weights / max(least, _FLATTEST))
        passed_on = np.square(to_coef @ (products * self.spreads)).sum(axis=1)
        self.spreads[self._elimination.columns] = np.sqrt(
            np.square(to_coef).sum(axis=1) + passed_on
        )

    def _split(self, descent: Array) -> tuple[Array, Array]:
        """The gradient along Q, and that of the other columns once they are orthogonal to Q."""
        along = descent[self._elimination.columns] @ self._elimination.to_coef
        rest = descent - np.einsum("k,kj", along, self._elimination.products)
        return along, rest * self._is_iterated

    def _completed(self, move: Array, along: Array | float) -> Array:
        """A move of the iterated columns, with the eliminated ones' best answer to it."""
        taken = np.einsum("kj,j", self._elimination.products, move)
        move[self._elimination.columns] = self._elimination.to_coef @ (along - taken)
        return move

    def _product(self, vector: Array) -> Array:
        assert self._normal_product is not None
        image = self._normal_product(vector)
        if len(products := self._elimination.products):
            image -= np.einsum("k,kj", np.einsum("kj,j", products, vector), products)
        if self._has_ridge:
            image += self._ridges * vector
        return image * self._is_iterated if self._is_partial else image

    def _run(
        self, right: Array, is_done: Callable[[ConjugateGradients], bool], flat: float
    ) -> tuple[ConjugateGradients, "_Lanczos"]:
        """Iterates until it is done, or meets a direction whose curvature is below `flat`."""
        run = ConjugateGradients(self._product, lambda residual: residual * self._weights, right)
        record = _Lanczos()
        squared_length = 0.0  # of the direction, as the preconditioner measures it
        for _ in range(self._most_steps):
            if not run.squares or is_done(run):
                break
            squared_length = run.squares + run.carried**2 * squared_length
            curvature = run.turn()
            if not curvature > flat * squared_length:
                break
            length = run.squares / curvature
            run.move(length)
            record.add(length, run.carried)
            self.steps += 1
        return run, record

    def _recover(self, planted: Array, fall: float) -> Array | None:
        """Solves for a known answer until the residual has fallen so far. What it missed, if any.

        The least eigenvalue that the steps revealed becomes the bound.
        """
        right = self._product(planted)
        goal = fall**2 * dot(right, right * self._weights)
        units = np.divide(1, np.sqrt(self._weights), np.zeros(len(right)), where=self._is_iterated)

        def is_recovered(run: ConjugateGradients) -> bool:
            return length_of((planted - run.answer) * units) <= _RECOVERED

        run, record = self._run(right, lambda r: r.squares <= goal or is_recovered(r), _FLATTEST)
        # The least of the steps' eigenvalues nears the matrix's from above.
        self._set_least(record.least_eigenvalue() / 2)
        return None if is_recovered(run) else planted - run.answer

    def _null_part(self, vector: Array) -> Array | None:
        """The part of a vector that X sends to 0, within the data's rounding; None if it stalls."""
        null = self._completed(vector * self._is_iterated, 0.0)
        start = length_of(null * self._lengths)
        last = math.inf
        while True:
            size = length_of(null * self._lengths)
            if size <= _NEGLIGIBLE * start:
                return np.zeros(len(null))
            gradient = self._operator.gradient(null, None)
            fitted = math.sqrt(gradient.rss)
            if fitted <= 4 * EPSILON * size or fitted > last / 4:
                break
            null += self.step(gradient.descent[0], EPSILON * size)
            last = fitted
        if not fitted <= length_of(null * self._lengths * self._operator.precisions):
            return None
        eliminated = self._elimination.columns
        null[eliminated] *= abs(null[eliminated]) > _NEGLIGIBLE * size * self.spreads[eliminated]
        return null


class _Lanczos:
    """The tridiagonal matrix that a run's steps imply, whose eigenvalues near the true ones."""

    def __init__(self) -> None:
        self._lengths: list[float] = []
        self._carried: list[float] = []

    def add(self, length: float, carried: float) -> None:
        self._lengths.append(length)
        self._carried.append(carried)

    def least_eigenvalue(self) -> float:
        """Saad, Iterative Methods for Sparse Linear Systems, section 6.7.3. With no steps, 1."""
        if not self._lengths:
            return 1.0
        inverses = 1 / np.array(self._lengths)
        carried = np.array(self._carried[:-1])
        diagonal = inverses + np.append(0.0, carried * inverses[:-1])
        beside = np.sqrt(carried) * inverses[:-1]
        least = eigvalsh_tridiagonal(diagonal, beside, select="i", select_range=(0, 0))[0]
        return max(float(least), _FLATTEST)


def iterated_curvature(
    operator: Operator, ridges: Array, least_norm: bool, eliminated: Array | None = None
) -> IteratedCurvature | None:
    """The curvature, or None if conjugate gradients cannot be trusted with these columns.

    With `least_norm`, its steps lead to the minimum of least norm where there are many. By
    default the outlying columns are the `eliminated`.
    """
    squares = operator.norms**2 + ridges
    if eliminated is None:
        eliminated = outlying_columns(operator, np.sqrt(squares))
    elimination = eliminate(operator, ridges, eliminated)
    rest = np.delete(squares * (operator.norms > 0), eliminated)
    rest = rest[rest > 0]
    # Scaling changes which minimum is the shortest, so it serves only where there is just one.
    must_be_unique = least_norm and not ridges.any()
    may_scale = not must_be_unique or len(rest) + len(eliminated) < operator.n
    for scaled in _scalings(rest, may_scale, must_be_unique):
        curvature = IteratedCurvature(operator, ridges, elimination, scaled)
        if curvature.prove(may_be_singular=not (scaled and must_be_unique)):
            return curvature if not least_norm or curvature.keep_least_norm() else None
    return None


def _scalings(squares: Array, may_scale: bool, must_be_unique: bool) -> list[bool]:
    """Whether to scale columns of these squared lengths: the choices to try, in order."""
    if not len(squares):
        return [False]
    usual = np.median(squares[:: len(squares) // 999 | 1])
    if squares.max() <= _UNEVEN * usual and usual <= _UNEVEN**2 * squares.min():
        return [False]
    choices = [True] if may_scale else []
    if must_be_unique and squares.max() <= _TOO_UNEVEN * squares.min():
        choices.append(False)
    return choices
