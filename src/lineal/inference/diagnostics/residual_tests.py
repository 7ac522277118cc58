"""Tests of the residuals, from sums that one pass collects in bounded memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from lineal.design import Rows
from lineal.inference import statistics
from lineal.inference.diagnostics.influence import Influence, InfluenceMeasures
from lineal.inference.residual_pass import FULL_LEVERAGE, ResidualTile, RowCheck
from lineal.kernels import Array
from lineal.passes import Passes
from lineal.pickles import Pickled
from lineal.solvers import Solution

MOST_INFLUENTIAL = 10
"""How many rows a diagnosis lists."""
_REAL_DIRECTION = 1e-11
"""An eigenvalue of a Gram matrix of unit columns that is under this is rounding."""
_CONSTANT_SQUARES = 1e-12
"""Squared residuals with a variance under this, against their mean of 1, are all alike."""


@dataclass(frozen=True)
class BreuschPagan(Pickled):
    """Koenker's studentized test: n R² of the squared residuals on the model's columns."""

    statistic: float
    df: int
    p: float
    effect: float
    """The standard deviation of the error variance from row to row, over its mean."""


@dataclass(frozen=True)
class DurbinWatson(Pickled):
    """Σ (eₜ - eₜ₋₁)² / Σ eₜ², in the data's order: 2 if neighbours' errors are unrelated."""

    statistic: float
    effect: float
    """The correlation of neighbouring residuals, 1 - statistic / 2."""


@dataclass(frozen=True)
class Reset(Pickled):
    """Ramsey's F test of adding the squared and cubed fitted values."""

    statistic: float
    df1: int
    df2: int
    p: float
    effect: float
    """The share of the residual sum of squares that they explain."""


class ResidualSums(NamedTuple):
    """All that the tests need of some consecutive rows.

    Here e is a weighted residual over σ, and f a standardised fitted value.
    """

    spread: Array
    """The unweighted Gram matrix of [q, 1, e²]."""
    curve: Array
    """Σ w [q, f², f³, e]ᵀ [f², f³, e]."""
    steps: float
    """Σ (eₜ - eₜ₋₁)²."""
    ends: tuple[float, float]
    """The first e and the last."""
    top: Array
    """The number and measures of the rows with the largest Cook's distances, one to a column."""
    pinned: int
    """Rows of leverage 1."""
    check: RowCheck

    def plus(self, later: "ResidualSums") -> "ResidualSums":
        return ResidualSums(
            spread=self.spread + later.spread,
            curve=self.curve + later.curve,
            steps=self.steps + later.steps + (later.ends[0] - self.ends[1]) ** 2,
            ends=(self.ends[0], later.ends[1]),
            top=_most_influential(np.hstack([self.top, later.top])),
            pinned=self.pinned + later.pinned,
            check=self.check.plus(later.check),
        )


def collect(solution: Solution, passes: Passes) -> ResidualSums:
    """The one pass over the fitted rows."""
    factorization = statistics.checked_factorization(solution, "diagnostics")
    assert solution.summary is not None
    influence = Influence.of(solution)
    total = solution.summary.total_weight
    # q times these is the fitted value, less its mean and over its standard deviation.
    slopes = factorization.effects[factorization.kept]
    slopes[: int(solution.coding.basis.plan.intercept)] = 0
    slopes *= math.sqrt(total / solution.ess) if solution.ess else 0
    root_total = math.sqrt(total)
    root_n = math.sqrt(solution.n)

    def of_tile(part: ResidualTile, numbers: Array) -> ResidualSums:
        measures = influence.measures(part)
        roots = np.sqrt(part.weights)
        e = part.residuals * roots / influence.sigma
        f = part.q @ slopes
        spread = np.column_stack([part.q * root_total, np.ones(len(e)), e * e]) / root_n
        added = np.column_stack([f * f * roots, f * f * f * roots, e])
        return ResidualSums(
            spread=spread.T @ spread,
            curve=np.vstack([part.q.T @ (added * np.reshape(roots, (-1, 1))), added.T @ added]),
            steps=float(np.diff(e) @ np.diff(e)),
            ends=(e[0], e[-1]),
            top=_most_influential(np.array([numbers, *measures])),
            pinned=int((measures.leverage > FULL_LEVERAGE).sum()),
            check=part.check(),
        )

    def step(rows: Rows) -> ResidualSums:
        numbers = rows.source_rows()
        tiles: Iterator[ResidualTile] = influence.residual_pass.tiles(rows)
        return reduce(
            ResidualSums.plus, (of_tile(part, numbers[part.tile.window]) for part in tiles)
        )

    sums = passes.reduce(step, ResidualSums.plus, numbered=True)
    sums.check.verify(solution, "Diagnostics")
    return sums


def _most_influential(table: Array) -> Array:
    """The columns of a table like `ResidualSums.top` that have the largest Cook's distances."""
    distances = np.nan_to_num(table[1 + InfluenceMeasures._fields.index("cooks_d")], nan=-1)
    if len(distances) > MOST_INFLUENTIAL:
        best = np.sort(np.argpartition(-distances, MOST_INFLUENTIAL)[:MOST_INFLUENTIAL])
        table = table[:, best]
        distances = distances[best]
    return table[:, np.argsort(-distances, kind="stable")]


def _explained(gram: Array, products: Array, sizes: Array) -> tuple[float, int]:
    """bᵀ G⁺ b and the rank of G, passing over directions that are rounding against `sizes`."""
    lengths = np.sqrt(np.where(sizes > 0, sizes, 1))
    values, axes = np.linalg.eigh(gram / lengths / lengths[:, None])
    real = values > _REAL_DIRECTION
    return float(((products / lengths) @ axes[:, real]) ** 2 @ (1 / values[real])), int(real.sum())


def breusch_pagan(solution: Solution, sums: ResidualSums) -> BreuschPagan | None:
    """None where there are no predictors, or the residuals are all of one size."""
    from scipy.special import chdtrc

    means = sums.spread[-2]
    centred = sums.spread - np.outer(means, means)
    explained, df = _explained(centred[:-2, :-2], centred[:-2, -1], sums.spread.diagonal()[:-2])
    total = centred[-1, -1]
    if not df or total <= _CONSTANT_SQUARES:
        return None
    statistic = solution.n * explained / total
    # Chance alone explains df / n of the total.
    effect = math.sqrt(max(explained - total * df / solution.n, 0)) / means[-1]
    return BreuschPagan(float(statistic), df, float(chdtrc(df, statistic)), float(effect))


def durbin_watson(sums: ResidualSums) -> DurbinWatson:
    statistic = float(sums.steps / sums.curve[-1, -1])
    return DurbinWatson(statistic, 1 - statistic / 2)


def reset(solution: Solution, sums: ResidualSums) -> Reset | None:
    """None where the powers add nothing, as with one coefficient for each cell."""
    # The products of f², f³ and e, once the model's own columns are taken out of them.
    left = sums.curve[-3:] - sums.curve[:-3].T @ sums.curve[:-3]
    explained, df1 = _explained(left[:2, :2], left[:2, 2], sums.curve[-3:-1].diagonal())
    df2 = statistics.df_resid(solution) - df1
    if not df1 or df2 <= 0:
        return None
    total = float(left[2, 2])
    f = statistics.ratio(explained / df1, max(total - explained, 0) / df2)
    return Reset(f, df1, df2, statistics.f_p_value(f, df1, df2), min(explained / total, 1))
