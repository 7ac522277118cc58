"""A run of conjugate gradients that also finds the least eigenvalue which it has met."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from lineal.kernels import Array
from lineal.linalg.conjugate_gradients import ConjugateGradients, dot, length_of

FLATTEST = 1e-13
"""A curvature below this share of the diagonal is lost in the rounding of the products."""
RECOVERED = 1e-4
"""The error to which a planted answer is found. It is also the chance of missing a direction."""

Product = Callable[[Array], Array]


class Iteration:
    """Solves with one matrix, as often as it is asked to.

    `weights` precondition it: they are about the reciprocals of its diagonal, and 0 for an unknown
    that takes no part. Eigenvalues are those under that preconditioner.
    """

    def __init__(self, product: Product, weights: Array, most_steps: int) -> None:
        self._product = product
        self._weights = weights
        self._most_steps = most_steps
        self._lengths: list[float] = []
        self._carried: list[float] = []
        self.steps = 0
        """In all its runs so far."""

    def squares(self, residual: Array) -> float:
        """A residual's squared length, as the preconditioner measures it."""
        return float(dot(residual, residual * self._weights))

    def solve(self, right: Array, squares: float, flat: float) -> Array:
        """The solution for `right`, once its residual's squared length is down to `squares`.

        It stops early at a direction whose curvature is below `flat`.
        """
        return self._run(right, lambda run: run.squares <= squares, flat).answer

    def planted(self, seed: int = 0) -> Array:
        """A random answer, with an equal share in every direction. It is the same every time."""
        draws = np.random.default_rng(seed).standard_normal(len(self._weights))
        return draws * np.sqrt(self._weights)

    def recover(self, planted: Array, fall: float) -> tuple[Array | None, float]:
        """Solves for a known answer, or until the residual has fallen by that factor.

        Returns what it missed, if anything, and a bound on the least eigenvalue that it met.
        """
        right = self._product(planted)
        goal = fall**2 * self.squares(right)
        roots = np.sqrt(self._weights)
        units = np.divide(1, roots, np.zeros(len(roots)), where=roots > 0)

        def is_recovered(run: ConjugateGradients) -> bool:
            return length_of((planted - run.answer) * units) <= RECOVERED

        run = self._run(right, lambda run: run.squares <= goal or is_recovered(run), FLATTEST)
        # The least of the steps' eigenvalues nears the matrix's from above.
        bound = self._least_eigenvalue() / 2
        missed = None if is_recovered(run) else planted - run.answer
        return missed, bound

    def _run(
        self, right: Array, is_done: Callable[[ConjugateGradients], bool], flat: float
    ) -> ConjugateGradients:
        """Steps from 0, keeping each step's α and β for `_least_eigenvalue`."""
        run = ConjugateGradients(self._product, lambda residual: residual * self._weights, right)
        self._lengths.clear()
        self._carried.clear()
        squared_length = 0.0  # of the direction, as the preconditioner measures it
        for _ in range(self._most_steps):
            if not run.squares or is_done(run):
                break
            squared_length = run.squares + run.carried**2 * squared_length
            curvature = run.turn()
            if not curvature > flat * squared_length:
                break
            self._lengths.append(run.squares / curvature)
            run.move(self._lengths[-1])
            self._carried.append(run.carried)
            self.steps += 1
        return run

    def _least_eigenvalue(self) -> float:
        """That of the tridiagonal matrix which the last run's steps imply; with no steps, 1.

        Saad, Iterative Methods for Sparse Linear Systems, section 6.7.3.
        """
        if not self._lengths:
            return 1.0
        inverses = 1 / np.array(self._lengths)
        carried = np.array(self._carried[:-1])
        diagonal = inverses + np.append(0.0, carried * inverses[:-1])
        beside = np.sqrt(carried) * inverses[:-1]
        least = eigvalsh_tridiagonal(diagonal, beside, select="i", select_range=(0, 0))[0]
        return max(float(least), FLATTEST)
