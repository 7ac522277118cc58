"""Tests of the residuals, from sums that one pass collects in bounded memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import NamedTuple

import numpy as np

from lineal.design import Numeric, Rows
from lineal.inference import statistics
from lineal.inference.diagnostics.influence import Influence, InfluenceMeasures
from lineal.inference.diagnostics.tails import TailSums, suspect_limit
from lineal.inference.residual_pass import FULL_LEVERAGE, ResidualPass, ResidualTile, RowCheck
from lineal.kernels import Array
from lineal.passes import Passes
from lineal.passes.series.walking import walk_series
from lineal.pickles import Pickled
from lineal.solvers import Solution

MOST_INFLUENTIAL = 10
"""How many rows a diagnosis lists."""
NEARLY = 0.8
"""An account of the residuals that explains this share of what another does is as good."""
LEVERAGE = 1
"""The column of `ResidualSums.far` that has the leverages."""
_MOST_FAR = 30
"""How many rows of the highest leverage are kept. Past so many, chance seldom makes one pull."""
_FAR_LEVERAGE = 3
"""The usual multiple of the mean leverage from which a row's predictors are far from the rest."""
_MOST_LINES = 12
"""How many predictors are tried as the one that bends. Each adds two columns to the pass."""
_HEAD = 5_000
"""How many of the first residuals are kept, to look for runs of rows that belong together."""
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
    tails: TailSums
    powers: Array
    """For the squares and then the cubes s of the `straight_lines`, a column of Σ w s [q, e, s]."""
    far: Array
    """For the rows of the highest leverage under 1, a row of [number, h, e, √w q]."""
    head: Array
    """The numbers of the first rows, and their e."""

    def plus(self, later: "ResidualSums") -> "ResidualSums":
        far = np.vstack([self.far, later.far])
        return ResidualSums(
            spread=self.spread + later.spread,
            curve=self.curve + later.curve,
            steps=self.steps + later.steps + (later.ends[0] - self.ends[1]) ** 2,
            ends=(self.ends[0], later.ends[1]),
            top=_most_influential(np.hstack([self.top, later.top])),
            pinned=self.pinned + later.pinned,
            check=self.check.plus(later.check),
            tails=self.tails.plus(later.tails),
            powers=self.powers + later.powers,
            far=far[_furthest(far[:, LEVERAGE])],
            head=np.hstack([self.head, later.head[:, : _HEAD - self.head.shape[1]]]),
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
    limit = suspect_limit(solution)
    lines = 1 + np.array(straight_lines(solution), dtype=np.intp)

    def of_tile(part: ResidualTile, numbers: Array) -> ResidualSums:
        measures = influence.measures(part)
        roots = np.sqrt(part.weights)
        e = part.residuals * roots / influence.sigma
        f = part.q @ slopes
        spread = np.column_stack([part.q * root_total, np.ones(len(e)), e * e]) / root_n
        added = np.column_stack([f * f * roots, f * f * f * roots, e])
        row_roots = np.reshape(roots, (-1, 1))
        u = part.tile.z[:, lines]
        squares = u * u * row_roots
        powers = np.hstack([squares, squares * u])
        lengths = np.einsum("ij,ij->j", powers, powers)
        far = _furthest(measures.leverage)
        far_q = part.q[far] * np.broadcast_to(row_roots, (len(e), 1))[far]
        return ResidualSums(
            spread=spread.T @ spread,
            curve=np.vstack([part.q.T @ (added * row_roots), added.T @ added]),
            steps=float(np.diff(e) @ np.diff(e)),
            ends=(e[0], e[-1]),
            top=_most_influential(np.array([numbers, *measures])),
            pinned=int((measures.leverage > FULL_LEVERAGE).sum()),
            check=part.check(),
            tails=TailSums.of(numbers, measures.studentized, e, limit),
            powers=np.vstack([part.q.T @ (powers * row_roots), e @ powers, lengths]),
            far=np.column_stack([numbers[far], measures.leverage[far], e[far], far_q]),
            head=np.array([numbers[:_HEAD], e[:_HEAD]]),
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


def straight_lines(solution: Solution) -> list[int]:
    """The first variables that are terms of their own, as they stand."""
    alone = (term.factors[0] for term in solution.coding.basis.plan.terms if len(term.factors) == 1)
    numbers = (factor for factor in alone if isinstance(factor, Numeric))
    lines = (factor.variable for factor in numbers if factor.size == factor.degree == 1)
    return list(islice(lines, _MOST_LINES))


def _furthest(leverages: Array) -> Array:
    """The positions of the highest leverages under 1, in no set order."""
    free = np.flatnonzero(leverages <= FULL_LEVERAGE)
    if len(free) <= _MOST_FAR:
        return free
    return free[np.argpartition(-leverages[free], _MOST_FAR)[:_MOST_FAR]]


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


def durbin_watson_in_time(solution: Solution, passes: Passes) -> DurbinWatson | None:
    """The test on the pairs of a unit's rows that are one step apart.

    None if there are no such pairs, or if tied times leave the rows' order open.
    """
    from lineal.passes.series.index import TieError

    residual_pass = ResidualPass.of(solution)

    def residuals(rows: Rows) -> Iterator[Array]:
        for part in residual_pass.tiles(rows, with_q=False):
            yield (part.residuals * np.sqrt(part.weights))[:, None]

    steps = squares = last = 0.0
    try:
        for values, gaps in walk_series(passes, residuals, "The diagnosis"):
            is_pair = gaps == 1
            own = values[:, 0]
            previous = np.append(last, own[:-1])
            steps += float(np.square(own - previous)[is_pair].sum())
            squares += float((own**2 + previous**2)[is_pair].sum()) / 2
            last = own[-1]
    except TieError:
        return None
    return DurbinWatson(steps / squares, 1 - steps / squares / 2) if squares else None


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


class Bend(NamedTuple):
    """A power of a predictor, and the share of the RSS that adding it would explain."""

    variable: int
    degree: int
    share: float


def best_bend(solution: Solution, sums: ResidualSums) -> Bend | None:
    """The square or the cube that would explain the most; None if none adds anything."""
    on_q = sums.powers[:-2]
    products, lengths = sums.powers[-2:]
    left = lengths - np.einsum("kj,kj->j", on_q, on_q)
    is_new = left > _REAL_DIRECTION * lengths
    if not is_new.any():
        return None
    shares = products**2 / np.where(is_new, left, np.inf) / sums.curve[-1, -1]
    of_squares, of_cubes = shares.reshape(2, -1)
    degree, own = (2, of_squares) if of_squares.max() >= NEARLY * of_cubes.max() else (3, of_cubes)
    return Bend(straight_lines(solution)[int(own.argmax())], degree, float(own.max()))


def far_rows(solution: Solution, sums: ResidualSums) -> tuple[list[int], float]:
    """The few rows of high leverage, and the share of the RSS that leaving them out would remove.

    That is eᵀ (I - H)⁻¹ e over those rows. Where they are many, there are none to blame.
    """
    rank = solution.n - statistics.df_resid(solution)
    far = sums.far[sums.far[:, LEVERAGE] > _FAR_LEVERAGE * rank / solution.n]
    if not 0 < len(far) <= MOST_INFLUENTIAL:
        return [], 0.0
    numbers, _, e = far[:, :3].T
    q = far[:, 3:]
    explained, _ = _explained(np.eye(len(far)) - q @ q.T, e, np.ones(len(far)))
    return sorted(map(int, numbers)), explained / float(sums.curve[-1, -1])
