"""Householder QR, folded over batches."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lineal.design.basis import Basis
from lineal.design.rows import Rows
from lineal.design.tiles import tiles
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble
from lineal.linalg.shifting import Shifting
from lineal.messages import Note
from lineal.solvers.direct.excess_loss import ExcessLoss
from lineal.solvers.direct.normal import least_squares, with_redundancy_notes
from lineal.solvers.info import SolverInfo
from lineal.solvers.problem import Problem
from lineal.solvers.solution import Solution


@dataclass(frozen=True)
class Qr:
    """Two passes and O(np²) work. The first finds the levels, the origin and the rank.

    With √W [X y] = Q [R c], the coefficients solve R b = c. The R of two batches is that of their
    two R stacked (the TSQR of Demmel, Grigori, Hoemmen and Langou), so Q is never formed.
    """

    reason: str = "It was asked for."

    def rereads(self) -> bool:
        return True

    def solve(self, problem: Problem) -> Solution:
        exact = with_redundancy_notes(least_squares(problem, SolverInfo("qr", self.reason)))
        bowl = ExcessLoss(exact)
        if not (size := len(bowl.kept)):
            return exact
        shifting, columns = bowl.shifted()
        start = np.zeros((2, size))
        if problem.plan.intercept:  # it takes the target's shift, which would cost digits
            start[:, 0] = bowl.coding.residual(start)[:, 0]
        both = np.column_stack([columns, bowl.coding.residual(start)[0]])
        triangle = problem.passes.reduce(partial(_triangle, exact.coding.basis, both), _stacked)
        r, effects = triangle[:size, :size], triangle[:size, size]
        coef = dd.add(start, shifting.to_model(dd.promote(np.linalg.solve(r, effects))))
        if bowl.summary.extended:
            coef = _refined(bowl, shifting, columns, r, coef)
        solution = bowl.solution(coef)
        if (digits := solution.digits or 0) < 8 and digits < (exact.digits or 0) - 1:
            text = (
                f"The coefficients may have as few as {int(digits)} correct digits, since QR works "
                'in float64. solver="normal" works in twice that precision.'
            )
            return replace(solution, notes=(*solution.notes, Note(text, warn=True)))
        if not exact.rss and solution.rss <= 1e-28 * exact.ess:  # perfect, but for b's last bit
            return replace(solution, rss=0.0, ess=exact.ess)
        return solution


def _triangle(basis: Basis, columns: Array, rows: Rows) -> Array:
    width = columns.shape[1]
    r = np.zeros((0, width))
    for tile in tiles(basis, rows, width, least=max(512, 4 * width)):
        block = tile.times(columns)
        r = _stacked(r, block if tile.weights is None else block * np.sqrt(tile.weights)[:, None])
    return r


def _stacked(upper: Array, lower: Array) -> Array:
    return np.asarray(np.linalg.qr(np.concatenate([upper, lower]), mode="r"))


def _refined(
    bowl: ExcessLoss, shifting: Shifting, columns: Array, r: Array, coef: DoubleDouble
) -> DoubleDouble:
    """Björck's corrected seminormal equations, RᵀR δ = XᵀW(y - Xb), for as long as they help."""
    products = bowl.products(coef)
    for _ in range(3):
        change = np.linalg.solve(r, np.linalg.solve(r.T, columns.T @ products))
        better = dd.add(coef, shifting.to_model(dd.promote(change)))
        after = bowl.products(better)
        if not np.linalg.norm(bowl.gap(after)) < np.linalg.norm(bowl.gap(products)) / 2:
            break
        coef, products = better, after
    return coef
