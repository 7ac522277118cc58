"""Ridge and least norm for a sparse X, by conjugate gradients (Hestenes and Stiefel 1952)."""

import math
from collections.abc import Callable

import numpy as np

from lineal.kernels import Array
from lineal.kernels.sparse import normal_product
from lineal.solvers.matrix.columns import Columns

_TOLERANCE = 1e-10
"""The error that it aims for, relative to the length of the coefficients."""
_UNEVEN = 30.0
"""Scaling the columns costs steps if they are alike, and saves most where they differ by this."""


class SparseRidge:
    """Solves (XᵀX + λI) b = Xᵀy. Each step reads the stored entries once, on all threads."""

    def __init__(self, columns: Columns, threads: int) -> None:
        self._columns, self._threads, self.steps = columns, threads, 0
        self._products: dict[bool, Callable[[Array], Array]] = {}

    def solve(self, ridge: float, target: Array) -> Array | None:
        """With a `ridge` of 0, the b of least norm. None if the steps do not get there."""
        columns, squares = self._columns, self._columns.norms**2
        if not len(live := squares[squares > 0]):
            return np.zeros(len(squares))
        is_uneven = live.max() + ridge > _UNEVEN * (
            np.median(live[:: len(live) // 999 | 1]) + ridge
        )
        is_wide = columns.n * (1 if columns.matrix.format == "csc" else 2) <= len(squares)
        if is_wide and not is_uneven and ridge > 1e-4 * live.sum() / columns.n:
            dual = self._run(self._product(True, ridge), target)
            return None if dual is None else columns.transposed(dual)
        product, right = self._product(False, ridge), columns.transposed(target) * (squares > 0)
        if is_uneven and (ridge or len(live) < columns.n):
            scale = 1 / (squares + (ridge or (squares == 0)))
            # Scaling would change which answer is the shortest, so without a ridge there must be
            # only one: then a planted answer is found again.
            planted = np.cos(np.arange(len(scale)) ** 2.0) * np.sqrt(scale) * (squares > 0)
            found = planted if ridge else self._run(product, product(planted), scale)
            if found is not None and abs((found - planted) / np.sqrt(scale)).max() < 1e-4:
                return self._run(product, right, scale, ridge * scale.min())
        found = self._run(product, right)
        # With so many columns the exact solver would take minutes. Uneven ones need it, though.
        if found is None and not ridge and len(live) > 1_000 and live.max() < 1e8 * live.min():
            return self._by_lsmr(target)
        return found

    def _by_lsmr(self, target: Array) -> Array | None:
        """It works from X itself, and so bears twice the condition number's digits."""
        from scipy.sparse.linalg import LinearOperator, lsmr

        columns = self._columns
        X = LinearOperator(columns.matrix.shape, columns.times, columns.transposed, dtype=float)
        found, stop, steps, *_ = lsmr(X, target, 0, 1e-14, 1e-14, 1e12, 50 * min(X.shape))
        self.steps += steps
        return found if stop in (0, 1, 2, 4, 5) else None

    def _product(self, of_rows: bool, ridge: float) -> Callable[[Array], Array]:
        """The function that multiplies by XᵀX + λI; `of_rows`, by XXᵀ + λI."""
        columns = self._columns
        if of_rows not in self._products:
            matrix = columns.matrix.T if of_rows else columns.matrix
            self._products[of_rows] = normal_product(matrix, self._threads)
        uncentred, along = self._products[of_rows], columns.root if of_rows else columns.means

        def product(vector: Array) -> Array:
            image = uncentred(vector)
            image -= _dot(along, image if of_rows else vector) * along
            return np.add(image, ridge * vector, out=image) if ridge else image

        return product

    def _run(
        self,
        product: Callable[[Array], Array],
        right: Array,
        scale: Array | None = None,
        least: float = 0.0,
    ) -> Array | None:
        """The error is at most the residual over the least eigenvalue, as the steps reveal that.

        `scale` is the preconditioner, and `least` a lower bound on the eigenvalues under it.
        """
        answer, residual, direction = np.zeros(len(right)), right.copy(), np.zeros(len(right))
        size, length, flattest, steepest = 1.0, 0.0, math.inf, 0.0
        for step in range(min(4 * len(right) + 100, 20_000)):
            scaled = residual if scale is None else residual * scale
            size, before = _dot(residual, scaled), size
            direction *= size / before
            direction += scaled
            length = size + (size / before) ** 2 * length
            if not size or (
                step
                and size
                < (_TOLERANCE * flattest) ** 2 * self._bound(answer, scale, least / flattest)
            ):
                return answer
            image = product(direction)
            if (curvature := _dot(direction, image)) <= 0:
                return None
            flattest, steepest = (
                min(flattest, curvature / length),
                max(steepest, curvature / length),
            )
            if flattest <= 1e-7 * steepest:  # Rounding would leave ε times that condition number.
                return None
            answer += size / curvature * direction
            image *= size / curvature
            residual -= image
            self.steps += 1
        return None

    @staticmethod
    def _bound(answer: Array, scale: Array | None, share: float) -> float:
        """The answer's squared length, less if flatter directions than those seen may exist."""
        if scale is None:
            return _dot(answer, answer)
        return _dot(answer, answer / scale) * (max(share, 1e-4) if share else 1.0)


def _dot(a: Array, b: Array) -> float:
    """BLAS would start threads for a long vector, and leave them spinning in the kernel's way."""
    return float(a @ b if len(a) <= 10_000 else np.einsum("i,i", a, b))
