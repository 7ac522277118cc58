"""The curvature of many columns, by conjugate gradients whose reach a planted answer has proved.

An iteration's own estimate of the conditioning is no bound, since it sees only the directions that
the response happens to stir. A random answer stirs them all. If the iteration finds that answer
again, it has met every eigenvalue. If it does not, what it missed must be sent to 0 by X, or else
there is a flat direction that it cannot resolve, and the route is declined.
"""

import math
from collections.abc import Callable

import numpy as np

from lineal.kernels import Array, dd
from lineal.linalg.conjugate_gradients import length_of
from lineal.linalg.lanczos import FLATTEST, RECOVERED, Iteration
from lineal.solvers.check import EPSILON
from lineal.solvers.matrix.operator import Operator
from lineal.solvers.rows.elimination import Elimination, eliminate, outlying_columns

_UNEVEN = 30.0
"""Scaling the columns costs steps if they are alike, and pays where squares differ by this."""
_TOO_UNEVEN = 1e10
"""Without scaling, columns whose squares differ by more would hide one another."""
STRONG_RIDGE = 1e-3
"""A ridge of this share of the columns' squares bounds the least eigenvalue well enough alone."""
_PLANTED_FALL = 1e-10
"""A residual that falls this far before the planted answer is found suggests a singular X."""
_DEEPEST_FALL = 3e-14
"""How far one run takes the residual. Rounding makes the rest of the way a job for refinement."""
_DOMINANT = 1e3
"""While the eliminated columns' gradient is this many times the rest, the rest is mostly noise."""
_NEGLIGIBLE = 1e-12
"""The share of a null vector below which an eliminated column has no part in it."""
_DRIFT_ROUNDS = 2
_MOST_NULL_VECTORS = 8
_NEW = 1e-3
"""A null vector adds a direction if this share of it lies outside those that are known."""
MOST_STEPS = 20_000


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
        squares = self._lengths[self._is_iterated] ** 2
        self._weights = np.zeros(len(ridges))
        """The preconditioner: the reciprocal of each column's square, or of the greatest."""
        self._weights[self._is_iterated] = 1 / (squares if scaled else squares.max(initial=1))
        most_steps = min(10 * len(squares) + 100, MOST_STEPS)
        self._iteration = Iteration(self._reduced_product(), self._weights, most_steps)
        self._shortening = np.zeros((len(ridges), 0))
        self.null = np.zeros((len(ridges), elimination.null.shape[1]))
        self.null[elimination.columns] = elimination.null / abs(elimination.null).max(0, initial=0)
        self._set_least(float((ridges * self._weights)[self._is_iterated].min(initial=1)))

    @property
    def steps(self) -> int:
        return self._iteration.steps

    def distance(self, descent: Array) -> float:
        along, rest = self._split(descent)
        return math.sqrt(along @ along + self._iteration.squares(rest) / self._least)

    def step(self, descent: Array, tolerance: float) -> Array:
        along, rest = self._split(descent)
        size = math.sqrt(self._iteration.squares(rest))
        goal = max(tolerance * self._least**0.5, _DEEPEST_FALL * size)
        move = np.zeros(len(descent))
        if size > goal and length_of(along) * self._least**0.5 < _DOMINANT * size:
            move = self._iteration.solve(rest, goal**2, flat=self._least / 4)
        move = self._completed(move, along)
        if self._shortening.size:
            move -= self._shortening @ (move @ self._shortening)
        return move

    def drift(self, coef: Array) -> Array:
        null = self._completed(coef * self._is_iterated, 0.0)
        for _ in range(_DRIFT_ROUNDS):
            tolerance = _DEEPEST_FALL * length_of(null * self._lengths)
            null += self.step(self._operator.gradient(null, None).descent[0], tolerance)
        self._learn_null_vectors()
        return null + self._shortening @ ((coef - null) @ self._shortening)

    def _learn_null_vectors(self) -> None:
        """Adds a few null vectors to those that are removed exactly, and draws a fresh one.

        The check needs a vector that has had no part in the answer. Most data has so few that
        the fresh one is a mixture of the others, and then no drift is left at all.
        """
        if self.null.shape[1] == self._elimination.null.shape[1]:
            return
        for seed in range(1, _MOST_NULL_VECTORS + 1):
            fresh = self._null_part(self._iteration.planted(seed))
            if fresh is None or not fresh.any():
                return
            descent = self._operator.extended_gradient(dd.promote(fresh), None).descent[0]
            fresh += self.step(descent, EPSILON * length_of(fresh * self._lengths))
            self.null[:, -1] = self._as_probe(fresh)
            new = fresh - self._shortening @ (fresh @ self._shortening)
            if seed == _MOST_NULL_VECTORS or length_of(new) < _NEW * length_of(fresh):
                return
            self._shortening = np.column_stack([self._shortening, new / length_of(new)])

    def _as_probe(self, null: Array) -> Array:
        """The null part of a planted answer, in the units of `Curvature.null`."""
        return null / min(self._weights.max() ** 0.5, length_of(null))

    def prove(self, may_be_singular: bool) -> bool:
        """Finds a bound on the least eigenvalue that is not 0. False if there is none to trust."""
        if self._least >= STRONG_RIDGE:
            return True
        ridge_bound = self._least
        if self._has_ridge and np.count_nonzero(self._is_iterated) >= self._operator.n:
            return ridge_bound > FLATTEST  # The ridge is then the least eigenvalue.
        planted = self._iteration.planted()
        missed = self._recover(planted, 0.0 if self._has_ridge else _PLANTED_FALL)
        if missed is None:
            self._set_least(max(self._least, ridge_bound))
            return True
        if self._has_ridge:
            self._set_least(ridge_bound)
            return ridge_bound > FLATTEST
        if (null := self._null_part(missed)) is not None:
            if null.any():
                self.null = np.column_stack([self.null, self._as_probe(null)])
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
            self._shortening = basis[:, sizes > RECOVERED**2] * units.any(axis=1, keepdims=True)
        return True

    def _set_least(self, least: float) -> None:
        """Takes a bound on the least eigenvalue under the preconditioner, and so the spreads."""
        self._least = least
        to_coef, products = self._elimination.to_coef, self._elimination.products
        self.spreads = np.sqrt(self._weights / max(least, FLATTEST))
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

    def _reduced_product(self) -> Callable[[Array], Array]:
        """The function that multiplies by A - CᵀC, among the iterated columns."""
        is_iterated, eliminated = self._is_iterated, self._elimination.products
        if not is_iterated.any():
            return np.zeros_like
        normal_product = self._operator.normal_product()
        ridges = self._ridges if self._has_ridge else None
        others = np.flatnonzero(~is_iterated)

        def product(vector: Array) -> Array:
            image = normal_product(vector)
            if len(eliminated):
                image -= np.einsum("k,kj", np.einsum("kj,j", eliminated, vector), eliminated)
            if ridges is not None:
                image += ridges * vector
            if len(others):
                image[others] = 0
            return image

        return product

    def _recover(self, planted: Array, fall: float) -> Array | None:
        """What the iteration misses of a known answer. The least eigenvalue met is the bound."""
        missed, least = self._iteration.recover(planted, fall)
        self._set_least(least)
        return missed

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
