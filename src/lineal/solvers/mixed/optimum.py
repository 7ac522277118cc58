"""Finds the Ψ of least deviance, inside the positive semidefinite matrices or on their boundary.

Scoring comes near it, and Newton's method finishes. That works on a triangular root of Ψ in the
axes of Ψ itself. There a variance of 0 is an ordinary point, where the gradient is 0 and the
curvature says whether the deviance would fall on leaving the boundary.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lineal.errors import DataError
from lineal.kernels import Array
from lineal.solvers.mixed.deviance import Deviance, Point

_SCORING_STEPS = 12
_NEAR = 0.5
"""A step of scoring that promises less fall in the deviance than this is left to Newton's."""
_LEAST_SHARE = 0.02
"""Scoring keeps each variance above this share of what a level's own rows leave in doubt."""
_DIFFERENCE = 1e-6
"""The relative step of the differences that give the curvature."""
_ONE_SIDED = 1e-5
"""Up to this step, a difference on one side is accurate enough."""
_FLAT = 1e-5
"""A curvature under this share of the largest, or of 1, cannot be told from 0."""
_CLOSE = 1e-7
"""Where Newton's step promises less fall than this, the curvature is that at the minimum."""
_EXACT = 1e-17
_NO_VARIANCE = 1e-9
"""A variance under this share of what a level's own rows leave in doubt is 0."""
_MOST_ROUNDS = 60
_CHORD_STEPS = 12
_CLEAR = 2.0
"""Standard deviations so many errors from 0 leave no room for a second minimum."""
_OTHER_STARTS = 8
_MOST_EFFECTS_TO_RESTART = 2_000


class Optimum(NamedTuple):
    point: Point
    wobbles: Array
    """How the fixed effects' covariance moves with each independent standard error of Ψ and σ."""
    ranks: list[int]
    """Of each set's Ψ. It is short of the set's size on the boundary."""
    is_flat: bool
    """Whether some variances or correlations could be traded for others at no cost."""
    is_clear: bool
    """Whether every standard deviation is far from 0."""
    doubt: float
    """The step that may be left, in standard errors."""
    converged: bool


class _Chart:
    """Coordinates about one Ψ: the lower triangles of its roots, in its own axes and units."""

    def __init__(self, deviance: Deviance, point: Point) -> None:
        self._axes = []
        self.ranks = []
        self._triangles = [np.tril_indices(size) for size in deviance.sizes]
        start = []
        for root, information, levels in zip(
            point.roots, point.information, deviance.levels, strict=True
        ):
            axes, deviations, _ = np.linalg.svd(root)
            doubts = 1 / np.maximum(abs(np.einsum("ab,ac,cb->b", axes, information, axes)), 1e-300)
            deviations[deviations**2 < _NO_VARIANCE * doubts] = 0
            units = np.sqrt(doubts / levels)  # about one standard error
            self._axes.append(axes * units)
            self.ranks.append(int(np.count_nonzero(deviations)))
            start.append(np.diag(deviations / units)[np.tril_indices(len(root))])
        self.start = np.concatenate(start)
        self.is_diagonal = np.concatenate([rows == columns for rows, columns in self._triangles])
        self.sizes = np.repeat(np.sqrt(deviance.levels), list(map(len, start)))
        """About the size of the whole range over which the curvature changes."""

    def roots(self, place: Array) -> list[Array]:
        roots = []
        first = 0
        for axes, triangle in zip(self._axes, self._triangles, strict=True):
            lower = np.zeros_like(axes)
            lower[triangle] = place[first : first + len(triangle[0])]
            roots.append(axes @ lower)
            first += len(triangle[0])
        return roots

    def gradient(self, place: Array, point: Point) -> Array:
        parts = zip(self._axes, point.gradients, self.roots(place), self._triangles, strict=True)
        return np.concatenate(
            [(2 * axes.T @ by_psi @ root)[at] for axes, by_psi, root, at in parts]
        )


def optimum(deviance: Deviance) -> Optimum:
    """The least minimum that it finds. Where the data says little, it tries several starts."""
    first = deviance.at([np.eye(size) for size in deviance.sizes])
    if first is None:
        raise no_residuals()
    best = _by_newton(deviance, _by_scoring(deviance, first))
    if best.is_clear or sum(deviance.layout.widths) > _MOST_EFFECTS_TO_RESTART:
        return best
    for roots in _other_starts(deviance):
        if (point := deviance.at(roots)) is not None:
            other = _by_newton(deviance, point)
            margin = 1e-9 + best.point.rounding
            if other.point.deviance < best.point.deviance - margin:
                best = other
    return best


def no_residuals() -> DataError:
    return DataError(
        "The terms and the levels' effects fit every row exactly, so the residual variance is 0, "
        "and the likelihood has no maximum. If rows are copies of one another, keep one of each."
    )


def _other_starts(deviance: Deviance) -> Iterator[list[Array]]:
    """No variances, equal ones that are small and large, and then mixtures of any shape."""
    for size in (0.0, 1.0, 6.0):
        yield [size * np.eye(each) for each in deviance.sizes]
    rng = np.random.default_rng(0)
    for _ in range(min(2 * (sum(deviance.sizes) - 1), _OTHER_STARTS)):
        yield [
            rng.normal(size=(each, each)) * np.exp(rng.normal(-0.5, 1.5, each))
            for each in deviance.sizes
        ]


def _by_scoring(deviance: Deviance, point: Point) -> Point:
    """Fisher's scoring as if all levels were alike, for which it needs one step."""
    for _ in range(_SCORING_STEPS):
        roots = []
        promise = 0.0
        parts = zip(point.roots, point.gradients, point.information, deviance.levels, strict=True)
        for root, gradient, information, levels in parts:
            sizes, axes = np.linalg.eigh(information)
            sizes = np.sqrt(np.maximum(sizes, 1e-12 * sizes[-1]) + 1e-300)
            whitened = (axes * sizes).T @ root
            before = whitened @ whitened.T
            slope = (axes / sizes).T @ gradient @ (axes / sizes)
            shares, turned = np.linalg.eigh(before - slope / levels)
            after = turned * np.sqrt(np.maximum(shares, _LEAST_SHARE))
            promise += float(((before - after @ after.T) * slope).sum()) / 2
            roots.append((axes / sizes) @ after)
        if promise < _NEAR:
            break
        trial = deviance.at(roots)
        if trial is None or trial.deviance >= point.deviance:
            break
        point = trial
    return point


def _by_newton(deviance: Deviance, point: Point) -> Optimum:
    """Each round measures the curvature once, and steps by it for as long as that serves."""
    for _ in range(_MOST_ROUNDS):
        chart = _Chart(deviance, point)
        if chart.ranks != deviance.sizes:  # It may just have been put on the boundary.
            point = deviance.at(chart.roots(chart.start)) or point
        curvature, changes = _curvature(deviance, chart, point)
        sizes, axes = np.linalg.eigh(curvature)
        flat = max(_FLAT * min(sizes[-1], 1), 1e3 * point.rounding)
        inverse = (axes / np.maximum(abs(sizes), flat)) @ axes.T
        gradient = chart.gradient(chart.start, point)
        promise = float(gradient @ inverse @ gradient) / 2
        is_close = promise <= max(_CLOSE, point.rounding)
        before = point
        if is_close and sizes[0] < -flat:
            downhill = axes[:, 0] * chart.sizes * (1 if gradient @ axes[:, 0] <= 0 else -1)
            point = _shortened(deviance, chart, chart.start, downhill, point, must_fall=True)[1]
            if point is not before:
                continue
        point, left = _chord_steps(deviance, chart, point, inverse)
        if is_close and _Chart(deviance, point).ranks == chart.ranks:
            break
        if point is before:
            break
    errors = axes[:, sizes > flat] * np.sqrt(2 / sizes[sizes > flat])
    of_sigma = point.covariance * math.sqrt(2 / deviance.df)
    is_inside = chart.ranks == deviance.sizes
    far_from_zero = abs(chart.start) > _CLEAR * np.linalg.norm(errors, axis=1)
    is_flat = is_inside and bool(sizes[0] <= flat)
    return Optimum(
        point=point,
        wobbles=np.concatenate([np.tensordot(errors.T, changes, axes=1), of_sigma[None]]),
        ranks=chart.ranks,
        is_flat=is_flat,
        is_clear=is_close and not is_flat and bool(far_from_zero[chart.is_diagonal].all()),
        doubt=math.sqrt(left) + point.rounding,
        converged=is_close and point.rounding < 1e-2,
    )


def _curvature(deviance: Deviance, chart: _Chart, point: Point) -> tuple[Array, Array]:
    """By differences: the Hessian, and the fixed effects' covariance by each coordinate."""
    # A gradient that has lost digits needs a longer step, and that needs to go both ways.
    share = min(max(_DIFFERENCE, math.sqrt(point.rounding / deviance.df)), 1e-2)

    def at(step: Array) -> tuple[Array, Array]:
        place = chart.start + step
        moved = deviance.at(chart.roots(place)) if step.any() else point
        if moved is None:
            raise no_residuals()
        return chart.gradient(place, moved), moved.covariance

    rows = []
    changes = []
    for ahead in np.diag(share * chart.sizes):
        behind = -ahead * (share > _ONE_SIDED)
        by_gradient, by_covariance = map(np.subtract, at(ahead), at(behind))
        rows.append(by_gradient / (ahead - behind).sum())
        changes.append(by_covariance / (ahead - behind).sum())
    return (np.array(rows) + np.transpose(rows)) / 2, np.array(changes)


def _chord_steps(
    deviance: Deviance, chart: _Chart, point: Point, inverse: Array
) -> tuple[Point, float]:
    """Newton's steps from one inverse curvature, which BFGS keeps up; and the fall left."""
    place = chart.start
    gradient = chart.gradient(place, point)
    promise = float(gradient @ inverse @ gradient) / 2
    for _ in range(_CHORD_STEPS):
        if promise <= max(_EXACT, point.rounding**2):
            break
        step = -inverse @ gradient
        step /= max(1, (abs(step) / chart.sizes).max())
        step, moved = _shortened(deviance, chart, place, step, point)
        if moved is point:
            break
        place = place + step
        point = moved
        change = chart.gradient(place, point) - gradient
        gradient = gradient + change
        if (bend := float(step @ change)) > 0:
            turn = np.eye(len(step)) - np.outer(step, change) / bend
            inverse = turn @ inverse @ turn.T + np.outer(step, step) / bend
        last_promise, promise = promise, float(gradient @ inverse @ gradient) / 2
        is_stalling = promise > last_promise / 2 and promise < point.rounding
        if is_stalling or (promise < _CLOSE / 10 < last_promise):
            break
    return point, promise


def _shortened(
    deviance: Deviance,
    chart: _Chart,
    place: Array,
    step: Array,
    point: Point,
    must_fall: bool = False,
) -> tuple[Array, Point]:
    """The step, cut until the deviance does not rise, and its point; or else the same point."""
    limit = point.deviance + (-point.rounding if must_fall else point.rounding)
    for _ in range(12):
        moved = deviance.at(chart.roots(place + step))
        if moved is not None and moved.deviance <= limit:
            return step, moved
        step = step / 3
    return step, point
