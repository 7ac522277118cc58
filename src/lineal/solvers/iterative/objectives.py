"""The loss as gradient descent sees it: from the summary, or where that is too wide, the rows.

A surface stands at a point, and a descent explores displacements from there.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from lineal.errors import DataError
from lineal.history import History
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble
from lineal.solvers.direct.excess_loss import ExcessLoss
from lineal.solvers.iterative.recording import Recorder
from lineal.solvers.matrix.design_operator import DesignOperator


class Measured(NamedTuple):
    losses: Array
    """In solved units, and less the least loss where that is known."""
    distances: Array
    """From the exact answer, in standard errors."""


class Objective(Protocol):
    curvature: float
    """The greatest eigenvalue of XᵀWX / Σw."""
    cost: int
    """The multiplications in a step."""
    longest_run: int
    """How many steps may be taken between moves."""

    def pull(self, displacement: Array) -> Array:
        """XᵀW(y - Xb) / Σw."""

    def move(self, displacement: "Array | None") -> Array:
        """Stand there (with None, stay), and give the pull."""

    def measure(self, displacements: Array) -> Measured: ...

    def coefs(self, displacements: Array) -> Array: ...

    def history(self, recorder: Recorder) -> History: ...


def _overflow() -> DataError:
    return DataError(
        "The squares of the columns are beyond float64, so no descent on them can work. Leave out "
        "learning_rate and standardize, and lineal scales them."
    )


class SummaryObjective:
    """A step costs O(p²). The pull is renewed in double-double at each move, so it never stalls."""

    longest_run = 512

    def __init__(self, bowl: ExcessLoss, start: Array, standardize: bool, anchored: bool) -> None:
        self._bowl, self._weight = bowl, bowl.summary.total_weight
        self.coef, self._start = dd.promote(start[bowl.kept]), start
        if standardize:
            self._directions = _standardized(bowl, anchored)
        else:
            self._directions = dd.promote(np.diag(np.ldexp(1.0, bowl.coding.exponents[:-1])))
        with np.errstate(all="ignore"):
            self._columns = bowl.in_basis(self._directions)
            self._root = bowl.gap(bowl.gram @ self._columns)
            self._hessian = self._root.T @ self._root / self._weight
        if not (np.isfinite(self._hessian).all() and self._hessian.any()):
            raise _overflow()
        self.curvature = float(np.linalg.eigvalsh(self._hessian)[-1])
        self.cost = self._hessian.size
        self.move(None)
        exact = bowl.exact
        size = math.sqrt(exact.rss + exact.ess) or float(np.linalg.norm(self._gap)) or 1.0
        sigma = math.sqrt(exact.rss / max(exact.n - len(bowl.kept), 1))
        # A perfect fit has standard errors of 0, which no descent would ever come within.
        self._sigma = sigma if sigma > 1e-14 * size else 1e-4 * size

    def pull(self, displacement: Array) -> Array:
        return self._pull - self._hessian.dot(displacement)

    def move(self, displacement: "Array | None") -> Array:
        if displacement is not None:
            change = dd.Sparse.of(dd.promote(displacement[None])).times(
                self._directions.swapaxes(1, 2)
            )
            self.coef = dd.add(self.coef, change[:, 0])
        products = self._bowl.products(self.coef)
        self._gap, self._pull = self._bowl.gap(products), products @ self._columns / self._weight
        return self._pull

    def measure(self, displacements: Array) -> Measured:
        excess = np.square(self._gap - displacements @ self._root.T).sum(axis=1)
        return Measured(excess / (2 * self._weight), np.sqrt(excess) / self._sigma)

    def coefs(self, displacements: Array) -> Array:
        return self._bowl.placed(self.coef[0] + displacements @ self._directions[0].T)

    def history(self, recorder: Recorder) -> History:
        factorization, least = self._bowl.factorization, self._bowl.exact.rss / (2 * self._weight)
        if not factorization.rank == len(factorization.kept) == 2:
            return recorder.history(least)
        axes = factorization.inverse.T * math.sqrt(self._weight)
        return recorder.history(least, self._start, (factorization.coef, axes))


def _standardized(bowl: ExcessLoss, anchored: bool) -> DoubleDouble:
    """The coefficients of columns that are centred, and have a mean square of 1.

    Without an intercept, the column that is nearest to constant stands in for it if `anchored`.
    """
    shifting, columns = bowl.shifted()
    gram, directions = bowl.gram, np.eye(columns.shape[1])

    def squares() -> Array:
        return np.einsum("ij,ij->j", columns, gram @ columns)

    if (intercept := bowl.summary.plan.intercept) or anchored:
        anchor = 0 if intercept else int(((gram[0] @ columns) ** 2 / squares()).argmax())
        products = columns[:, anchor] @ gram @ columns
        directions[anchor] = -products / products[anchor]
        directions[anchor, anchor] = 1
        columns = bowl.in_basis(shifting.to_model(dd.promote(directions)))
    scales = np.sqrt(bowl.summary.total_weight / squares())
    return shifting.to_model(dd.two_product(directions, scales))


class RowObjective:
    """A step costs one reading of the stored rows."""

    longest_run = 1

    def __init__(self, working: DesignOperator, start: Array) -> None:
        self._working, self.theta = working, working.theta(start)
        self.curvature, self.cost = curvature(working), working.stored.store.cells
        self._flattest = self.curvature
        self._pull, self.squares = self._latest = working.sweep(-self.theta, 1.0)

    def pull(self, displacement: Array) -> Array:
        self._latest = self._working.sweep(-(self.theta + displacement), 1.0)
        return self._latest[0]

    def move(self, displacement: "Array | None") -> Array:
        if displacement is not None:
            self.theta, (self._pull, self.squares) = self.theta + displacement, self._latest
        return self._pull

    def measure(self, displacements: Array) -> Measured:
        """‖X(b - b*)‖ ≤ ‖pull‖ / √λ for the least eigenvalue λ, taken from the steps."""
        working, (step,), (pull, squares) = self._working, displacements, self._latest
        if (bend := float((step * (self._pull - pull)).sum())) > 0:
            self._flattest = min(self._flattest, bend / float(np.square(step).sum()))
        variance = max(squares / working.stored.n, 1e-16 * working.total, 1e-300)
        distance = np.sqrt(np.square(pull).sum() / self._flattest / variance)
        return Measured(np.array([working.loss(squares)]), np.array([distance]))

    def coefs(self, displacements: Array) -> Array:
        return self._working.coef(self.theta + displacements[0])[:1]

    def history(self, recorder: Recorder) -> History:
        return recorder.history()


def curvature(working: DesignOperator) -> float:
    """The greatest eigenvalue of the columns' mean products, by the power method, plus a tenth."""
    vector, size = np.random.default_rng(0).normal(size=len(working.means)), 0.0
    for step in range(50):
        vector, before = working.sweep(vector / np.linalg.norm(vector))[0], size
        with np.errstate(all="ignore"):
            size = float(np.linalg.norm(vector))
        if not math.isfinite(size):
            raise _overflow()
        if not size or (step >= 15 and size < 1.002 * before):
            break
    return 1.1 * size or 1.0
