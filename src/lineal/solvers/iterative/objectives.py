"""The loss as gradient descent sees it: from the summary, or where that is too wide, the rows.

An objective is centred on a point, and a run of steps explores displacements from there. Here, and
in the other solvers, `descent` is the negative gradient: the direction of steepest descent.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from lineal.errors import DataError
from lineal.history import History
from lineal.kernels import Array, DoubleDouble, dd
from lineal.solvers.direct.excess_loss import ExcessLoss
from lineal.solvers.iterative.rates import LEARNING_RATE
from lineal.solvers.iterative.recording import Recorder
from lineal.solvers.matrix.coordinates import Coordinates


class Measured(NamedTuple):
    """The loss and the error at each of some points."""

    losses: Array
    """In solved units, and less the least loss where that is known."""
    distances: Array
    """From the exact answer, in standard errors."""


class Objective(Protocol):
    """The loss RSS / (2 Σw), as a descent needs to see it."""

    curvature: float
    """The greatest eigenvalue of XᵀWX / Σw."""
    cost: int
    """The multiplications in a step."""
    longest_run: int
    """How many steps may be taken between moves."""

    def descent(self, displacement: Array) -> Array:
        """XᵀW(y - Xb) / Σw."""

    def move(self, displacement: "Array | None") -> Array:
        """Centre on that point (with None, stay), and return the negative gradient there."""

    def measure(self, displacements: Array) -> Measured: ...

    def coefs(self, displacements: Array) -> Array: ...

    def history(self, recorder: Recorder) -> History: ...


def _overflow() -> DataError:
    return DataError(
        "The squares of the columns are beyond float64, so no descent on them can work. Leave out "
        + (LEARNING_RATE + ", and lineal scales them.")
    )


class SummaryObjective:
    """A step costs O(p²). Each move renews the gradient in double-double, so it never stalls."""

    longest_run = 512

    def __init__(
        self, excess_loss: ExcessLoss, start: Array, standardize: bool, anchored: bool
    ) -> None:
        self._loss, self._weight = excess_loss, excess_loss.summary.total_weight
        self.coef, self._start = dd.promote(start[excess_loss.kept]), start
        if standardize:
            self._directions = _standardized(excess_loss, anchored)
        else:
            self._directions = dd.promote(np.diag(np.ldexp(1.0, excess_loss.coding.exponents[:-1])))
        with np.errstate(all="ignore"):
            self._columns = excess_loss.in_basis(self._directions)
            self._root = excess_loss.gap(excess_loss.gram @ self._columns)
            self._hessian = self._root.T @ self._root / self._weight
        if not (np.isfinite(self._hessian).all() and self._hessian.any()):
            raise _overflow()
        self.curvature = float(np.linalg.eigvalsh(self._hessian)[-1])
        self.cost = self._hessian.size
        self.move(None)
        exact = excess_loss.exact
        size = math.sqrt(exact.rss + exact.ess) or float(np.linalg.norm(self._gap)) or 1.0
        sigma = math.sqrt(exact.rss / max(exact.n - len(excess_loss.kept), 1))
        # A perfect fit has standard errors of 0, which no descent would ever come within.
        self._sigma = sigma if sigma > 1e-14 * size else 1e-4 * size

    def descent(self, displacement: Array) -> Array:
        return self._descent - self._hessian.dot(displacement)

    def move(self, displacement: "Array | None") -> Array:
        if displacement is not None:
            change = dd.Sparse.of(dd.promote(displacement[None])).times(
                self._directions.swapaxes(1, 2)
            )
            self.coef = dd.add(self.coef, change[:, 0])
        products = self._loss.products(self.coef)
        self._gap, self._descent = self._loss.gap(products), products @ self._columns / self._weight
        return self._descent

    def measure(self, displacements: Array) -> Measured:
        excess = np.square(self._gap - displacements @ self._root.T).sum(axis=1)
        return Measured(excess / (2 * self._weight), np.sqrt(excess) / self._sigma)

    def coefs(self, displacements: Array) -> Array:
        return self._loss.placed(self.coef[0] + displacements @ self._directions[0].T)

    def history(self, recorder: Recorder) -> History:
        factorization, least = self._loss.factorization, self._loss.exact.rss / (2 * self._weight)
        if not factorization.rank == len(factorization.kept) == 2:
            return recorder.history(least)
        axes = factorization.inverse.T * math.sqrt(self._weight)
        return recorder.history(least, self._start, (factorization.coef, axes))


def _standardized(excess_loss: ExcessLoss, anchored: bool) -> DoubleDouble:
    """The coefficients of columns that are centred, and have a mean square of 1.

    Without an intercept, the column that is nearest to constant stands in for it if `anchored`.
    """
    shifting, columns = excess_loss.shifted()
    gram, directions = excess_loss.gram, np.eye(columns.shape[1])

    def squares() -> Array:
        return np.einsum("ij,ij->j", columns, gram @ columns)

    if (intercept := excess_loss.summary.plan.intercept) or anchored:
        anchor = 0 if intercept else int(((gram[0] @ columns) ** 2 / squares()).argmax())
        products = columns[:, anchor] @ gram @ columns
        directions[anchor] = -products / products[anchor]
        directions[anchor, anchor] = 1
        columns = excess_loss.in_basis(shifting.to_model(dd.promote(directions)))
    scales = np.sqrt(excess_loss.summary.total_weight / squares())
    return shifting.to_model(dd.two_product(directions, scales))


class RowObjective:
    """A step costs one reading of the stored rows."""

    longest_run = 1

    def __init__(self, design: Coordinates, start: Array) -> None:
        self._design, self.theta = design, design.theta(start)
        self.curvature, self.cost = curvature(design), design.matrix.chunks.cells
        self._flattest = self.curvature
        self._descent, self.squares = self._latest = design.sweep(-self.theta, 1.0)

    def descent(self, displacement: Array) -> Array:
        self._latest = self._design.sweep(-(self.theta + displacement), 1.0)
        return self._latest[0]

    def move(self, displacement: "Array | None") -> Array:
        if displacement is not None:
            self.theta, (self._descent, self.squares) = self.theta + displacement, self._latest
        return self._descent

    def measure(self, displacements: Array) -> Measured:
        """‖X(b - b*)‖ ≤ ‖gradient‖ / √λ for the least eigenvalue λ, taken from the steps."""
        design, (step,), (descent, squares) = self._design, displacements, self._latest
        if (curvature := float((step * (self._descent - descent)).sum())) > 0:
            self._flattest = min(self._flattest, curvature / float(np.square(step).sum()))
        variance = max(squares / design.matrix.n, 1e-16 * design.total, 1e-300)
        distance = np.sqrt(np.square(descent).sum() / self._flattest / variance)
        return Measured(np.array([design.loss(squares)]), np.array([distance]))

    def coefs(self, displacements: Array) -> Array:
        return self._design.coef(self.theta + displacements[0])[:1]

    def history(self, recorder: Recorder) -> History:
        return recorder.history()


def curvature(design: Coordinates) -> float:
    """The greatest eigenvalue of the columns' mean products, by the power method, plus a tenth."""
    vector, size = np.random.default_rng(0).normal(size=len(design.means)), 0.0
    for step in range(50):
        vector, before = design.sweep(vector / np.linalg.norm(vector))[0], size
        with np.errstate(all="ignore"):
            size = float(np.linalg.norm(vector))
        if not math.isfinite(size):
            raise _overflow()
        if not size or (step >= 15 and size < 1.002 * before):
            break
    return 1.1 * size or 1.0
