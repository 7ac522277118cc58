"""The wild cluster bootstrap of t, from sums within the clusters (Roodman and others 2019).

The hypothesis c·b = r is imposed, which leaves the residuals u. A draw gives each cluster a sign v,
and fits the response that has the residuals v u. With h = X (XᵀWX)⁻¹ c, that fit's c·b - r is
Σ a v, for a = Σ w h u within each cluster. Its clusters' scores along c are a v - K v, where K v is
what refitting takes out of v u: the terms' part, and that of any absorbed effects.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lineal.design import Rows
from lineal.design.labels import as_text, codes_among
from lineal.errors import OptionError, UnavailableError
from lineal.inference import statistics
from lineal.inference.covariance import Covariance
from lineal.inference.hypotheses import read_hypotheses
from lineal.inference.residual_pass import ResidualPass
from lineal.inference.score_sums import nested_factors, score_sums
from lineal.inference.wald import wald_test
from lineal.kernels import Array
from lineal.kernels.levels import add_pairs, level_table
from lineal.passes import Passes
from lineal.pickles import Pickled
from lineal.solvers import Solution

if TYPE_CHECKING:
    import polars as pl

    from lineal.solvers.panel.system import LevelSystem

_MOST_CELLS = 100_000_000
"""Clusters times levels, where effects cross the clusters."""


@dataclass(frozen=True)
class WildTest(Pickled):
    """`p` is the share of the `draws` whose t is at least as far from 0 as the `statistic`."""

    statistic: float
    p: float
    draws: int


def wild_test(
    solution: Solution,
    covariance: Covariance,
    passes: Passes,
    residual_pass: ResidualPass,
    system: "LevelSystem | None",
    hypothesis: str,
    draws: int,
    seed: int,
) -> WildTest:
    """`covariance` is clustered one way, by the rows' first key."""
    test = wald_test(solution, covariance, [hypothesis])
    if len(test.estimate) != 1:
        raise OptionError("wild_test takes one hypothesis about one number, as in 'treated = 0'.")
    if not test.se[0] > 0:
        raise UnavailableError(f"{hypothesis!r} has no clustered error, and so no t to draw.")
    coding, found = solution.coding, statistics.checked_factorization(solution, "tests")
    contrast = read_hypotheses([hypothesis], coding).ravel()[:-1]
    direction = found.inverse @ np.ldexp(contrast, coding.coef_exponents)
    length = np.linalg.norm(direction)
    direction, distance = direction / length, test.estimate[0] / length

    (names,), sums = score_sums(solution, passes, residual_pass, along=direction)
    order = as_text(names).arg_sort().to_numpy()  # so that a seed does not depend on row order
    of_e, of_h = np.split(sums[order], 2, axis=1)
    of_u = of_e + distance * of_h
    own, crossing = of_u @ direction, None
    absorbed = residual_pass.absorbed
    if absorbed and len(nested_factors(absorbed, passes, [len(own)])) < len(absorbed.levels):
        assert system is not None
        crossing = _of_effects(passes, residual_pass, system, names[order], direction, distance)

    def squared_t(signs: Array) -> Array:
        scores = own[:, None] * signs - of_h @ (of_u.T @ signs)
        if crossing is not None:
            scores -= crossing @ signs
        return (own @ signs) ** 2 / np.einsum("gd,gd->d", scores, scores)

    is_whole = len(own) < 63 and 2 ** len(own) <= draws
    draws = 2 ** len(own) if is_whole else draws
    observed = squared_t(np.ones((len(own), 1)))[0] * (1 - 1e-9)
    beyond = sum(
        int((squared_t(s) >= observed).sum()) for s in _signs(len(own), draws, is_whole, seed)
    )
    # Random signs leave out the data's own, which is one draw more.
    p = beyond / draws if is_whole else (beyond + 1) / (draws + 1)
    return WildTest(float(test.estimate[0] / test.se[0]), p, draws)


def _signs(clusters: int, draws: int, is_whole: bool, seed: int) -> Iterator[Array]:
    """A column for each draw, some at a time."""
    rng, step = np.random.default_rng(seed), max(1, 1_000_000 // clusters)
    for start in range(0, draws, step):
        numbers = np.arange(start, min(start + step, draws))
        if is_whole:
            yield 1.0 - 2 * (numbers >> np.arange(clusters)[:, None] & 1)
        else:
            yield 1.0 - 2 * rng.integers(0, 2, (len(numbers), clusters)).T


def _of_effects(
    passes: Passes,
    residual_pass: ResidualPass,
    system: "LevelSystem",
    clusters: "pl.Series",
    direction: Array,
    distance: float,
) -> Array:
    """The effects' part of K: the sums of w h by level, times the effects on each cluster's u."""
    from lineal.solvers.panel.levels import accumulate

    assert residual_pass.absorbed is not None and residual_pass.absorbed.weights is not None
    starts, count, to_h = (
        residual_pass.absorbed.starts,
        len(clusters),
        residual_pass.orthonormal @ direction,
    )
    if max(starts[-1], count) * count > _MOST_CELLS:
        raise UnavailableError(
            f"Effects that cross the clusters need a number for each of {count:,} clusters and "
            f"{starts[-1]:,} levels, and the limit is {_MOST_CELLS:,}. With hundreds of clusters, "
            "test() is as good."
        )

    def add(tables: Array, rows: Rows) -> Array:
        codes = codes_among(rows.keys[0], clusters) + 1  # The system keeps the first column.
        for part in residual_pass.tiles(rows, with_q=False):
            window, h = part.tile.window, part.tile.times(to_h)
            for table, values in zip(tables, (h, part.residuals + distance * h), strict=True):
                for labels, start in zip(rows.absorbed, starts, strict=False):
                    add_pairs(
                        labels.codes[window], codes[window], part.weights * values, table[start:]
                    )
        return tables

    start: Callable[[], Array] = partial(np.zeros, (2, *level_table(starts[-1], count + 1).shape))
    of_h, of_u = accumulate(passes, start, add, operator.add)
    lengths = np.sqrt((1 / residual_pass.absorbed.weights) @ of_u**2)
    effects, _ = system.solve(of_u, np.maximum(lengths, 1e-4 * lengths.max()))
    return of_h[:, 1 : count + 1].T @ effects[:, 1 : count + 1]
