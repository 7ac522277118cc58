"""The loss as gradient descent sees it: from the summary, or where that is too wide, the rows.

An objective is centred on a point, and a run of steps explores displacements from there. Here, and
in the other solvers, `descent` is the negative gradient: the direction of steepest descent.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from lineal.errors import DataError
from lineal.kernels import Array, DoubleDouble, dd
from lineal.solvers.direct.excess_loss import ExcessLoss
from lineal.solvers.history import History
from lineal.solvers.iterative.rate_advice import LEARNING_RATE, UNSCALED
from lineal.solvers.iterative.recording import Recorder
from lineal.solvers.matrix.coordinates import Coordinates

_PERFECT = 1e-14
"""A fit whose σ is below this share of the target is perfect, but for rounding."""
_STAND_IN_SIGMA = 1e-4
_LEAST_VARIANCE = 1e-16
"""A perfect fit has standard errors of 0, which no descent would ever come within. So on the
summary its σ is taken as the first share of the target, and on the rows a variance is at least the
second share of the target's."""
_LEAST_POWER_STEPS = 15
_MOST_POWER_STEPS = 50
_SETTLED_GROWTH = 1.002
"""The power method stops, between those counts, when its estimate grows by less than this."""
_POWER_MARGIN = 1.1
"""Its estimate is from below, and a rate from one that is too low would be unstable."""


class Measured(NamedTuple):
    """The loss and the error at each of some points."""

    losses: Array
    """In solved units, and less the least loss where that is known."""
    distances: Array
    """From the exact answer, in standard errors."""


class DescentObjective(Protocol):
    """The loss RSS / (2 Σw), as a descent needs to see it."""

    curvature: float
    """The greatest eigenvalue of XᵀWX / Σw."""
    is_unscaled: bool
    """Whether it is on the user's own columns, and those are so unlike that descent crawls."""
    cost: int
    """The multiplications in a step."""
    longest_run: int
    """How many steps may be taken between moves."""

    def descent(self, displacement: Array) -> Array:
        """XᵀW(y - Xb) / Σw, at that displacement from the centre."""

    def move(self, displacement: "Array | None") -> Array:
        """Centre on that point (with None, stay), and return the negative gradient there."""

    def measure(self, displacements: Array) -> Measured:
        """The loss and the error at each row of `displacements`."""

    def coefs(self, displacements: Array) -> Array:
        """The model's coefficients, in solved units, at each row of `displacements`."""

    def history(self, recorder: Recorder) -> History:
        """The recorded steps, with what this objective knows of the minimum."""


def _overflow() -> DataError:
    return DataError(
        "The squares of the columns are beyond float64, so no descent on them can work. Leave out "
        + (LEARNING_RATE + ", and lineal scales them.")
    )


class SummaryObjective:
    """The loss from the summary, at O(p²) a step.

    Each move renews the gradient in double-double, so the descent never stalls on rounding.
    """

    longest_run = 512

    def __init__(
        self, excess_loss: ExcessLoss, start: Array, standardize: bool, anchored: bool
    ) -> None:
        self._loss = excess_loss
        self._weight = excess_loss.summary.total_weight
        self._start = start
        self.coef = dd.promote(start[excess_loss.kept])
        """The centre, as coefficients of the columns that are not redundant."""
        # Column j of the directions is the change in those for a unit displacement along axis j.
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
        curvatures = np.linalg.eigvalsh(self._hessian)
        self.curvature = float(curvatures[-1])
        self.is_unscaled = not standardize and self.curvature / UNSCALED > curvatures[0]
        self.cost = self._hessian.size
        self.move(None)
        exact = excess_loss.exact
        size = math.sqrt(exact.rss + exact.ess) or float(np.linalg.norm(self._gap)) or 1.0
        sigma = math.sqrt(exact.rss / max(exact.n - len(excess_loss.kept), 1))
        self._sigma = sigma if sigma > _PERFECT * size else _STAND_IN_SIGMA * size

    def descent(self, displacement: Array) -> Array:
        return self._descent - self._hessian.dot(displacement)

    def move(self, displacement: "Array | None") -> Array:
        if displacement is not None:
            row = dd.Sparse.of(dd.promote(displacement[None]))
            change = row.times(self._directions.swapaxes(1, 2))
            self.coef = dd.add(self.coef, change[:, 0])
        products = self._loss.products(self.coef)
        self._gap = self._loss.gap(products)
        self._descent = products @ self._columns / self._weight
        return self._descent

    def measure(self, displacements: Array) -> Measured:
        excess = np.square(self._gap - displacements @ self._root.T).sum(axis=1)
        return Measured(excess / (2 * self._weight), np.sqrt(excess) / self._sigma)

    def coefs(self, displacements: Array) -> Array:
        return self._loss.placed(self.coef[0] + displacements @ self._directions[0].T)

    def history(self, recorder: Recorder) -> History:
        factorization = self._loss.factorization
        least = self._loss.exact.rss / (2 * self._weight)
        has_contours = factorization.rank == len(factorization.kept) == 2
        if not has_contours:
            return recorder.history(least)
        axes = factorization.inverse.T * math.sqrt(self._weight)
        return recorder.history(least, start=self._start, contours=(factorization.coef, axes))


def _standardized(excess_loss: ExcessLoss, anchored: bool) -> DoubleDouble:
    """The coefficients of columns that are centred, and have a mean square of 1.

    Without an intercept, the column that is nearest to constant stands in for it if `anchored`.
    """
    shifting, columns = excess_loss.shifted()
    gram = excess_loss.gram
    directions = np.eye(columns.shape[1])

    def squares(columns: Array) -> Array:
        return np.einsum("ij,ij->j", columns, gram @ columns)

    intercept = excess_loss.summary.plan.intercept
    if intercept or anchored:
        anchor = 0 if intercept else int(((gram[0] @ columns) ** 2 / squares(columns)).argmax())
        products = columns[:, anchor] @ gram @ columns
        directions[anchor] = -products / products[anchor]
        directions[anchor, anchor] = 1
        columns = excess_loss.in_basis(shifting.to_model(dd.promote(directions)))
    scales = np.sqrt(excess_loss.summary.total_weight / squares(columns))
    return shifting.to_model(dd.two_product(directions, scales))


class RowObjective:
    """The loss from the stored rows, at one reading of them for each step."""

    longest_run = 1

    def __init__(self, design: Coordinates, start: Array, standardize: bool) -> None:
        self._design = design
        self.is_unscaled = not standardize and design.stretch > UNSCALED
        self.theta = design.theta(start)
        """The centre."""
        self.curvature = curvature(design)
        self.cost = design.matrix.chunks.cells
        self._flattest = self.curvature
        """The least curvature that any step has met."""
        self._latest = design.sweep(-self.theta, 1.0)
        """The negative gradient and the mean square at the last point that was tried."""
        self._descent, self.squares = self._latest

    def descent(self, displacement: Array) -> Array:
        self._latest = self._design.sweep(-(self.theta + displacement), 1.0)
        return self._latest[0]

    def move(self, displacement: "Array | None") -> Array:
        if displacement is not None:
            self.theta = self.theta + displacement
            self._descent, self.squares = self._latest
        return self._descent

    def measure(self, displacements: Array) -> Measured:
        """‖X(b - b*)‖ ≤ ‖gradient‖ / √λ for the least eigenvalue λ, taken from the steps."""
        design = self._design
        (step,) = displacements
        descent, squares = self._latest
        curvature = float((step * (self._descent - descent)).sum())
        if curvature > 0:
            self._flattest = min(self._flattest, curvature / float(np.square(step).sum()))
        variance = max(squares / design.matrix.n, _LEAST_VARIANCE * design.total, 1e-300)
        distance = np.sqrt(np.square(descent).sum() / self._flattest / variance)
        return Measured(np.array([design.loss(squares)]), np.array([distance]))

    def coefs(self, displacements: Array) -> Array:
        return self._design.coef(self.theta + displacements[0])[:1]

    def history(self, recorder: Recorder) -> History:
        return recorder.history()


def curvature(design: Coordinates) -> float:
    """The greatest eigenvalue of the columns' mean products, by the power method, plus a tenth."""
    vector = np.random.default_rng(0).normal(size=len(design.means))
    size = 0.0
    for step in range(_MOST_POWER_STEPS):
        before = size
        vector, _ = design.sweep(vector / np.linalg.norm(vector))
        with np.errstate(all="ignore"):
            size = float(np.linalg.norm(vector))
        if not math.isfinite(size):
            raise _overflow()
        if not size or (step >= _LEAST_POWER_STEPS and size < _SETTLED_GROWTH * before):
            break
    return _POWER_MARGIN * size or 1.0
