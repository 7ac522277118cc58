"""Householder QR, folded over batches."""

import operator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lineal.design import Basis, Rows
from lineal.design.tiles import tiles
from lineal.kernels import Array, DoubleDouble, dd
from lineal.linalg.cautions.lost_digits import as_few_as
from lineal.linalg.recount import residual_products
from lineal.linalg.shifting import Shifting
from lineal.moments import Coding
from lineal.passes import Passes
from lineal.solvers import Problem, Solution, SolverInfo
from lineal.solvers.direct.excess_loss import ExcessLoss
from lineal.solvers.direct.normal import least_squares, with_redundancy_notes
from lineal.support.messages import Note, advice, option

_FEW_DIGITS = 8
"""With fewer, and a digit fewer than the summary gives, QR's answer gets a warning."""
_LAST_BIT = 1e-28
"""The share of the fit's squares that rounding the coefficients to float64 may leave."""
_ONLY_ROUNDING = 1e-9
"""The longest correction, as a share of the fit, that rounding in QR can account for."""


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
        if not len(excess_loss.kept):
            return exact
        solution = excess_loss.solution(_coefficients(problem, excess_loss))
        digits = solution.digits or 0
        if digits < _FEW_DIGITS and digits < (exact.digits or 0) - 1:
            text = f"The coefficients may have {as_few_as(digits)}, since QR works in float64. "
            remedy = advice(
                "use " + option("solver", "normal") + ", which has twice that precision"
            )
            return replace(solution, notes=(*solution.notes, Note(text + remedy, warn=True)))
        is_perfect = not exact.rss and solution.rss <= _LAST_BIT * exact.ess
        return replace(solution, rss=0.0, ess=exact.ess) if is_perfect else solution


def _coefficients(problem: Problem, excess_loss: ExcessLoss) -> DoubleDouble:
    """The coefficients of the columns that are not redundant, from the QR of the rows."""
    coding = excess_loss.coding
    size = len(excess_loss.kept)
    shifting, columns = excess_loss.shifted()
    start = np.zeros((2, size))
    if problem.plan.intercept:  # it takes the target's shift, which would cost digits
        start[:, 0] = coding.residual(start)[:, 0]
    with_target = np.column_stack([columns, coding.residual(start)[0]])
    triangle = problem.passes.reduce(partial(_triangle, coding.basis, with_target), _stacked)
    r = triangle[:size, :size]
    effects = triangle[:size, size]
    coef = dd.add(start, shifting.to_model(dd.promote(np.linalg.solve(r, effects))))
    if not excess_loss.summary.extended:
        return coef
    return _refined(problem.passes, coding, shifting, columns=columns, r=r, coef=coef)


def _triangle(basis: Basis, columns: Array, rows: Rows) -> Array:
    """The batch's R, for the columns that have these coordinates in the basis."""
    width = columns.shape[1]
    r = np.zeros((0, width))
    for tile in tiles(basis, rows, width, least=max(512, 4 * width)):
        block = tile.times(columns)
        if tile.weights is not None:
            block = block * np.sqrt(tile.weights)[:, None]
        r = _stacked(r, block)
    return r


def _stacked(upper: Array, lower: Array) -> Array:
    """The R of one matrix on top of the other."""
    return np.asarray(np.linalg.qr(np.concatenate([upper, lower]), mode="r"))


def _refined(
    passes: Passes, coding: Coding, shifting: Shifting, columns: Array, r: Array, coef: DoubleDouble
) -> DoubleDouble:
    """One step of Björck's corrected seminormal equations, RᵀR δ = XᵀW(y - Xb).

    It mends rounding only. A larger step would mean that R is wrong, which must show.
    """
    step = partial(residual_products, coding.basis, coding.residual(coef))
    effects = np.linalg.solve(r.T, passes.reduce(step, operator.add) @ columns)
    fit_length = np.linalg.norm(r @ shifting.from_model(coef)[0])
    if np.linalg.norm(effects) > _ONLY_ROUNDING * fit_length:
        return coef
    return dd.add(coef, shifting.to_model(dd.promote(np.linalg.solve(r, effects))))
