"""The wild cluster bootstrap of t, from sums within the clusters (Roodman and others 2019).

The hypothesis c·b = r is imposed, which leaves the residuals u. A draw gives each cluster a sign v,
and fits the response that has the residuals v u. With h = X (XᵀWX)⁻¹ c, that fit's c·b - r is
Σ a v, for a = Σ w h u within each cluster. Its clusters' scores along c are a v - K v, where K v is
what refitting takes out of v u: the terms' part, and that of any other parameters.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lineal.design.labels import as_text
from lineal.errors import OptionError, UnavailableError
from lineal.inference.covariances.score_sums import score_sums
from lineal.inference.estimates import Estimates
from lineal.inference.hypotheses import read_hypotheses
from lineal.inference.residual_pass import ResidualPass
from lineal.inference.wald import wald_test
from lineal.kernels import Array
from lineal.passes import Passes
from lineal.pickles import Pickled

_TIE = 1e-9
"""A draw whose t² is within this share of the data's ties with it, as the signs all -1 do."""
_SIGNS_AT_ONCE = 1_000_000
_MOST_BITS = 63
"""Every pattern of signs is counted off in an int64."""


@dataclass(frozen=True)
class WildTest(Pickled):
    """`p` is the share of the `draws` whose t is at least as far from 0 as the `statistic`."""

    statistic: float
    p: float
    draws: int


def wild_test(
    estimates: Estimates,
    passes: Passes,
    residual_pass: ResidualPass,
    *,
    hypothesis: str,
    draws: int,
    seed: int,
) -> WildTest:
    """The test of estimates whose covariance is clustered one way, by the rows' first key."""
    test = wald_test(estimates, [hypothesis])
    if len(test.estimate) != 1:
        raise OptionError("wild_test takes one hypothesis about one number, as in 'treated = 0'.")
    if not test.se[0] > 0:
        raise UnavailableError(f"{hypothesis!r} has no clustered error, and so no t to draw.")
    contrast = read_hypotheses([hypothesis], estimates.coding).ravel()[:-1]
    direction = estimates.direction_of(contrast)
    length = np.linalg.norm(direction)
    direction = direction / length
    distance = test.estimate[0] / length

    # Within each cluster: Σ w e q, Σ w h q and Σ w u q.
    (names,), sums = score_sums(estimates.solution, passes, residual_pass, along=direction)
    order = as_text(names).arg_sort().to_numpy()  # so that a seed does not depend on row order
    of_e, of_h = np.split(sums[order], 2, axis=1)
    of_u = of_e + distance * of_h
    a = of_u @ direction
    of_others = residual_pass.refitted_across_clusters(passes, names[order], direction, distance)

    def squared_t(signs: Array) -> Array:
        scores = a[:, None] * signs - of_h @ (of_u.T @ signs)
        if of_others is not None:
            left, right = of_others
            scores -= left @ (right @ signs)
        return (a @ signs) ** 2 / np.einsum("gd,gd->d", scores, scores)

    clusters = len(a)
    is_exhaustive = clusters < _MOST_BITS and 2**clusters <= draws
    if is_exhaustive:
        draws = 2**clusters
    observed = squared_t(np.ones((clusters, 1)))[0] * (1 - _TIE)
    beyond = 0
    for signs in _signs(clusters, draws, is_exhaustive, seed):
        beyond += int((squared_t(signs) >= observed).sum())
    # Random signs leave out the data's own, which is one draw more.
    p = beyond / draws if is_exhaustive else (beyond + 1) / (draws + 1)
    return WildTest(float(test.estimate[0] / test.se[0]), p, draws)


def _signs(clusters: int, draws: int, is_exhaustive: bool, seed: int) -> Iterator[Array]:
    """A column of ±1 for each draw, some at a time: every pattern once, or random ones."""
    random = np.random.default_rng(seed)
    step = max(1, _SIGNS_AT_ONCE // clusters)
    for start in range(0, draws, step):
        numbers = np.arange(start, min(start + step, draws))
        if is_exhaustive:
            bits = numbers >> np.arange(clusters)[:, None] & 1
        else:
            bits = random.integers(0, 2, (len(numbers), clusters)).T
        yield 1.0 - 2 * bits
