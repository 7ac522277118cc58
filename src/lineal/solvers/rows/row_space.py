"""Ridge and least norm by orthogonal factors, for columns of any sizes and rows of any rank.

It is the safe route for wide data, and takes some ten times as long as the products of the rows.
The unknowns are b and a number u for each row, with b = XᵀWu and y - Xb = λu. Each round takes
what is left of both equations in double-double, and corrects both (Björck 1967).
"""

import math

import numpy as np
from scipy import linalg

from lineal.kernels import Array, DoubleDouble, dd
from lineal.kernels.relative_error import Evidence, Intercept
from lineal.linalg.conjugate_gradients import dot, length_of
from lineal.linalg.graded_qr import graded_qr
from lineal.linalg.rank import TAU
from lineal.solvers.check import EPSILON, digits_of
from lineal.solvers.matrix.held import HeldOperator
from lineal.solvers.rows.answers import RowAnswers

_MOST_CELLS = 100_000_000
"""How much of a sparse X it will make dense."""
_MOST_WORK_IF_TALL = 2e10
"""Rows times squared columns, past which a tall X would take it minutes."""
_MOST_ROUNDS = 12
_CAUTION = 4.0
"""While each step is at most half the last, the error is within this many times the next."""


class RowSpace:
    """X less its redundant rows. With the columns at length 1, X = U S Vᵀ, and UᵀX is left."""

    def __init__(self, operator: HeldOperator, is_penalized: bool) -> None:
        self._operator = operator
        self._live = live = np.flatnonzero(operator.norms)
        dense = operator.take(live)
        dense -= np.multiply.outer(operator.root, operator.root @ dense)
        directions, sizes, basis = np.linalg.svd((dense / operator.norms[live]).T, False)
        # A ridge is exact, so the rounding that the data may carry makes no row redundant to it.
        noise = TAU if is_penalized else operator.precisions[live, None]
        floors = np.maximum(np.linalg.norm(directions * noise, axis=0), TAU * sizes[:1])
        is_real = sizes > floors
        self.rank = int(is_real.sum())
        self._basis = basis[is_real]
        self._rows = self._basis @ dense
        self._leak = 0.0
        """The share of the residuals that rounding in U may pass for part of the fit."""
        self._is_deficient = 0 < self.rank < operator.n - operator.has_intercept
        if self._is_deficient and not is_penalized:
            self._leak = EPSILON * sizes[0] / sizes[self.rank - 1]

    @staticmethod
    def is_affordable(operator: HeldOperator) -> bool:
        rows, columns = operator.n, np.count_nonzero(operator.norms)
        if rows > columns and rows * columns**2 > _MOST_WORK_IF_TALL:
            return False
        return bool(rows * columns <= max(_MOST_CELLS, operator.entries))

    def solve(self, ridge: float, responses: Array) -> RowAnswers:
        """Minimises ‖y - Xb‖² + `ridge` ‖b‖² for each response."""
        stacked = self._rows.T
        if ridge:
            stacked = np.vstack([stacked, ridge**0.5 * np.eye(self.rank)])
        orthonormal, triangle, order = graded_qr(stacked)
        system = _System(orthonormal[: len(self._live)], triangle, self._basis[order])
        parts = [self._refined(system, ridge, response) for response in responses.tolist()]
        answers = RowAnswers.joined(parts, [np.array([k]) for k in range(len(parts))])
        return answers if ridge else answers._replace(rank=self.rank)

    def _refined(self, system: "_System", ridge: float, response: int) -> RowAnswers:
        operator, live = self._operator, self._live
        [block] = operator.blocks()
        roots = np.sqrt(operator.weights)
        lengths = np.sqrt(operator.norms**2 + ridge)
        offsets = operator.centres * operator.scale * operator.n**0.5
        leaks = self._leak * system.spreads() if self._leak else 0.0
        coef = np.zeros((2, len(lengths)))
        dual = np.zeros((2, operator.n))
        last = math.inf
        for round_number in range(_MOST_ROUNDS):
            level = operator.extended_intercept(coef, response)
            residuals = operator.extended_residuals(block, coef, response, level)
            misses = dd.add(residuals, -dd.multiply(dual, dd.promote(np.array([ridge]))))[0]
            implied = dd.multiply(block.products(dual), dd.promote(operator.scale))
            step, dual_step = system.step(misses * roots, dd.add(implied, -coef)[0, live])

            if ridge and self._is_deficient:
                # The residuals outside U are λu too. Where the rows that are taken for redundant
                # differ in their last digits, those residuals then pull on b as they should.
                weighted = misses * roots
                dual_step += (weighted - self._basis @ weighted @ self._basis) / ridge

            residual = length_of(residuals[0] * roots)
            errors = np.zeros(len(lengths))
            errors[live] = _CAUTION * abs(step) + leaks * residual
            if ridge:  # Each column's own error of scale pulls at its slope.
                errors += 2 * operator.scale_rounding * length_of(coef[0])
            intercept = Intercept(level[0, 0] * operator.n**0.5, offsets)
            evidence = Evidence(
                slopes=coef[0],
                errors=errors,
                lengths=lengths,
                units=operator.scale,
                residual=residual,
                target=operator.target_norms[response],
                rows=operator.n,
                intercept=intercept if operator.has_intercept else None,
            )
            digits = digits_of(evidence)
            size = length_of(step * lengths[live])
            is_last = round_number == _MOST_ROUNDS - 1
            # The first steps of the two unknowns undo each other's rounding.
            if round_number >= 3 and (digits >= 15 or size > last / 2 or is_last):
                break
            coef[:, live] = dd.add(coef[:, live], dd.promote(step))
            dual = self._centred(dd.add(dual, dd.promote(dual_step / roots)))
            last = size
        return RowAnswers(coef[:1], level[0], np.array([residual**2]), np.array([digits]))

    def _centred(self, values: DoubleDouble) -> DoubleDouble:
        """The values less their weighted mean, if there is an intercept."""
        if not self._operator.has_intercept:
            return values
        [block] = self._operator.blocks()
        mean = dd.divide(block.total(values), block.total(dd.promote(np.ones(values.shape[1]))))
        return dd.add(values, -mean)


class _System:
    """The factors of [XᵀU; √λ I] = QR, with the rows of Q that belong to the columns of X."""

    def __init__(self, orthonormal: Array, triangle: Array, basis: Array) -> None:
        self._orthonormal = orthonormal
        self._triangle = triangle
        self._basis = basis

    def step(self, of_rows: Array, of_columns: Array) -> tuple[Array, Array]:
        """The moves of b and u that remove what is left of y - Xb - λu, and of Xᵀu - b."""
        if not len(self._basis):
            return of_columns, np.zeros(len(of_rows))
        shares = linalg.solve_triangular(self._triangle, self._basis @ of_rows, trans="T")
        shares -= of_columns @ self._orthonormal
        dual = linalg.solve_triangular(self._triangle, shares) @ self._basis
        return self._orthonormal @ shares + of_columns, dual

    def spreads(self) -> Array:
        """How far each coefficient can move for a change of length 1 in y."""
        inverse = linalg.solve_triangular(self._triangle, self._orthonormal.T)
        return np.sqrt(dot(inverse, inverse))
