"""Householder QR, folded over batches."""

import operator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lineal.design import Basis, Rows
from lineal.design.tiles import tiles
from lineal.kernels import Array, DoubleDouble, dd
from lineal.linalg.recount import residual_products
from lineal.linalg.shifting import Shifting
from lineal.messages import Note, advice, option
from lineal.moments import Coding
from lineal.passes import Passes
from lineal.solvers import Problem, Solution, SolverInfo
from lineal.solvers.direct.excess_loss import ExcessLoss
from lineal.solvers.direct.normal import least_squares, with_redundancy_notes


@dataclass(frozen=True)
class Qr:
    """A second opinion, in O(np²) work. The summary gives only the levels, origin and rank.

    With √W [X y] = Q [R c], the coefficients solve R b = c. The R of two batches is that of their
    two R stacked (the TSQR of Demmel, Grigori, Hoemmen and Langou), so Q is never formed. Where
    the summary is in extended precision, one more pass corrects b from the rows' residuals.
    """

    reason: str = "It was asked for."

    def rereads(self) -> bool:
        return True

    def solve(self, problem: Problem) -> Solution:
        exact = with_redundancy_notes(least_squares(problem, SolverInfo("qr", self.reason)))
        excess_loss = ExcessLoss(exact)
        if not (size := len(excess_loss.kept)):
            return exact
        shifting, columns = excess_loss.shifted()
        start = np.zeros((2, size))
        if problem.plan.intercept:  # it takes the target's shift, which would cost digits
            start[:, 0] = excess_loss.coding.residual(start)[:, 0]
        both = np.column_stack([columns, excess_loss.coding.residual(start)[0]])
        triangle = problem.passes.reduce(partial(_triangle, exact.coding.basis, both), _stacked)
        r, effects = triangle[:size, :size], triangle[:size, size]
        coef = dd.add(start, shifting.to_model(dd.promote(np.linalg.solve(r, effects))))
        if excess_loss.summary.extended:
            coef = _refined(problem.passes, excess_loss.coding, shifting, columns, r, coef)
        solution = excess_loss.solution(coef)
        if (digits := solution.digits or 0) < 8 and digits < (exact.digits or 0) - 1:
            text = (
                f"The coefficients may have as few as {int(digits)} correct digits, since QR works "
                "in float64. "
            ) + advice("use " + option("solver", "normal") + ", which has twice that precision")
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
    passes: Passes, coding: Coding, shifting: Shifting, columns: Array, r: Array, coef: DoubleDouble
) -> DoubleDouble:
    """One step of Björck's corrected seminormal equations, RᵀR δ = XᵀW(y - Xb).

    It mends rounding only. A larger step would mean that R is wrong, which must show.
    """
    step = partial(residual_products, coding.basis, coding.residual(coef))
    effects = np.linalg.solve(r.T, passes.reduce(step, operator.add) @ columns)
    if np.linalg.norm(effects) > 1e-9 * np.linalg.norm(r @ shifting.from_model(coef)[0]):
        return coef
    return dd.add(coef, shifting.to_model(dd.promote(np.linalg.solve(r, effects))))
