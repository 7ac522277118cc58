"""The lasso and the elastic net from the rows: a search proposes, and the check decides.

The search only has to find which coefficients are not 0, and their signs. With those fixed the
objective is a quadratic, which is checked and refined like any ridge. The answer is the minimum
if no sign then changes, and no other column is pulled harder than its penalty.
"""

from typing import NamedTuple

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.kernels.elastic_net import duality_gap
from lineal.linalg.conjugate_gradients import dot
from lineal.solvers.check import EPSILON
from lineal.solvers.matrix.held import HeldOperator
from lineal.solvers.peeling import left_after_peeling
from lineal.solvers.rows.answers import RowAnswers
from lineal.solvers.rows.proving import proved_curvature
from lineal.solvers.rows.refinement import Checked, Objective, refine
from lineal.solvers.rows.working_set import Start, search_path

_SEARCH_GAP = 1e-12
_LEAST_SEEN = 1e-7
"""If less than this share of the target is left, a search has not seen the small effects."""
_MOST_PEELINGS = 3
_MOST_ROUNDS = 40
"""Changes of the columns in use, besides one for each that may have to leave."""
_FEW = 4
"""Up to this many columns enter directly. For more, the search is quicker."""
_UNBALANCED = 1e-9
"""The share of the l1 penalty along a null vector that must fail to cancel for a move to pay."""


class NetPenalty(NamedTuple):
    """The penalty l1 ‖b‖₁ + l2 ‖b‖² / 2 on ‖y - Xb‖² / 2. With `positive`, no b is below 0."""

    l1: float
    l2: float
    positive: bool


def by_working_set(
    operator: HeldOperator, penalty: NetPenalty, response: int, start: Array | None = None
) -> RowAnswers:
    """The minimum for one response. Its digits are 0 if the columns in use never settled."""
    return _ActiveSet(operator, penalty, response).minimum(start)


class _ActiveSet:
    """The coefficients so far, and the `signs` of those that are free to move."""

    def __init__(self, operator: HeldOperator, penalty: NetPenalty, response: int) -> None:
        self._operator = operator
        self._penalty = penalty
        self._response = response
        self._coef = np.zeros((2, len(operator.norms)))
        self._signs = np.zeros(len(operator.norms))
        self._iterations = 0

    def minimum(self, start: Array | None) -> RowAnswers:
        if start is not None:
            self._coef[0] = start
        for _ in range(_MOST_PEELINGS):
            if self._search() > _LEAST_SEEN:
                break
        for _ in range(_MOST_ROUNDS + np.count_nonzero(self._signs)):
            support = np.flatnonzero(self._signs)
            objective = self._objective(support)
            curvature = proved_curvature(objective.operator, objective.ridges)
            if curvature is None:
                break
            if self._slide(support, curvature.null):
                continue
            found = refine(objective, curvature, self._coef[:, support])
            if self._drop_flipped(support, found):
                continue
            pulls, doubt = self._pulls(found)
            excess = self._excess(pulls)
            if not (excess > doubt).any() and (excess > -doubt).any():
                # A tie may be a copy of a column in use, or differ from one in its last digits.
                found = refine(objective, curvature, found.coef, exhaustive=True)
                if self._drop_flipped(support, found):
                    continue
                pulls, doubt = self._pulls(found)
                excess = self._excess(pulls)
            entering = np.flatnonzero(excess > doubt + 4 * EPSILON * self._penalty.l1)
            if not len(entering):
                return self._answer(found, pulls, doubt)
            if len(entering) > _FEW:
                self._search()
            # The search cannot see a column that differs from another only in its last digits.
            steepest = entering[(excess[entering] / self._operator.norms[entering]).argmax()]
            if len(entering) <= _FEW or not self._signs[entering].any():
                self._signs[steepest] = np.sign(pulls[steepest])
        return self._unsettled()

    def _search(self) -> float:
        """Moves to what the search in float64 finds from here, with the large effects peeled.

        Returns the objective there, as a share of the squares of the target that it was given.
        """
        operator, penalty = self._operator, self._penalty
        target = np.ascontiguousarray(operator.targets[:, self._response])
        start = None
        fixed: DoubleDouble = np.zeros_like(self._coef)
        if self._coef.any():
            [block] = operator.blocks()
            level = operator.extended_intercept(self._coef, self._response)
            residuals = operator.extended_residuals(block, self._coef, self._response, level)[0]
            residuals *= np.sqrt(operator.weights)
            lengths = np.sqrt(operator.norms**2 + penalty.l2)
            left = left_after_peeling(self._coef[0], lengths, dot(residuals, residuals) ** 0.5)
            fixed = dd.add(self._coef, dd.promote(-left)) * (left != self._coef[0])
            target = residuals + operator.matvec(left)
            start = Start(left, penalty.l2 * abs(fixed[0]))
        strengths = np.array([penalty.l1]), np.array([penalty.l2])
        found = search_path(operator, target, strengths, penalty.positive, _SEARCH_GAP, start)
        self._coef = dd.add(fixed, dd.promote(found.coef[0]))
        if penalty.positive:
            self._coef *= self._coef[0] > 0
        self._signs = np.sign(self._coef[0])
        self._iterations += found.iterations
        return float(found.objectives[0])

    def _objective(self, support: Array) -> Objective:
        ridges = np.full(len(support), self._penalty.l2)
        pull = self._penalty.l1 * self._signs[support]
        return Objective(self._operator.subset(support), self._response, ridges, pull)

    def _slide(self, support: Array, null: Array) -> bool:
        """Moves along a redundancy that lowers the penalty, until a coefficient reaches 0."""
        signs = self._signs[support]
        for vector in null.T if self._penalty.l1 else ():
            slope = dot(signs, vector)
            if abs(slope) > _UNBALANCED * abs(vector).sum():
                direction = -np.sign(slope) * vector
                shrinking = np.flatnonzero(direction * signs < 0)
                distances = abs(self._coef[0, support[shrinking]] / direction[shrinking])
                move = dd.two_product(direction, distances.min())
                self._coef[:, support] = dd.add(self._coef[:, support], move)
                self._drop(support[shrinking[distances.argmin()]])
                return True
        return False

    def _drop_flipped(self, support: Array, found: Checked) -> bool:
        """Takes the refined coefficients, unless some changed sign: those leave, and it says so."""
        signs = self._signs[support]
        flipped = np.flatnonzero(found.coef[0] * signs < 0)
        if not len(flipped):
            self._coef[:, support] = found.coef
            return False
        if len(flipped) > _FEW:
            self._drop(support[flipped])
            return True
        # The objective falls all the way to where the first of them reaches 0.
        before = self._coef[:, support]
        change = dd.add(found.coef, -before)
        shares = abs(before[0, flipped] / change[0, flipped])
        move = dd.multiply(change, dd.promote(shares.min(keepdims=True)))
        self._coef[:, support] = dd.add(before, move)
        self._drop(support[flipped[shares.argmin()]])
        return True

    def _drop(self, columns: Array) -> None:
        self._coef[:, columns] = 0
        self._signs[columns] = 0

    def _pulls(self, found: Checked) -> tuple[Array, Array]:
        """Xᵀr for every column, and how far that may be from its value at the minimum."""
        operator = self._operator
        if found.extended:
            gradient = operator.extended_gradient(self._coef, self._response)
        else:
            gradient = operator.gradient(self._coef[0], self._response)
        return gradient.descent[0], operator.norms * (found.distance + found.rounding + found.noise)

    def _excess(self, pulls: Array) -> Array:
        """How far each column that is not in use is pulled past its penalty."""
        excess = (pulls if self._penalty.positive else abs(pulls)) - self._penalty.l1
        return np.where((self._signs == 0) & (self._operator.norms > 0), excess, -np.inf)

    def _answer(self, found: Checked, pulls: Array, doubt: Array) -> RowAnswers:
        coef, penalty = self._coef[0], self._penalty
        gap = duality_gap(
            rss=found.gradient.rss + penalty.l2 * dot(coef, coef),
            coef=coef,
            descent=pulls - penalty.l2 * coef,
            l1=np.full(len(coef), penalty.l1),
            allowance=doubt,
            positive=penalty.positive,
        )
        return RowAnswers(
            slopes=coef[None] + 0.0,
            intercepts=np.array([found.gradient.intercept]),
            rss=np.array([found.gradient.rss]),
            digits=np.array([found.digits]),
            iterations=self._iterations,
            gaps=np.array([gap]),
        )

    def _unsettled(self) -> RowAnswers:
        """The best that the search can find, of which nothing is claimed."""
        self._search()
        gradient = self._operator.gradient(self._coef[0], self._response)
        found = Checked(self._coef, gradient, 0.0, 0.0, 0.0, digits=0.0, extended=False)
        pulls = gradient.descent[0]
        return self._answer(found, pulls, np.zeros(len(pulls)))
