"""Comes near a quantile's minimum cheaply, so that few pivots are made over all the held rows.

Nothing here needs to be exact. A step is kept only if it lowers the loss.
"""

import numpy as np

from lineal.kernels import Array
from lineal.solvers.losses.simplex import best_vertex, nearest_vertex

_NEWTON_STEPS = 12
_HALVINGS = 4
_SLOWING = 0.02
"""Newton's steps end once they move the rows by this share of the window."""
_NEAR_SHARE = 0.1
"""The share of the rows, nearest to the plane, that give the density and are then pivoted on."""
_LEAST_NEAR = 500


def approach(x: Array, e: Array, masses: Array, q: float, jitter: float) -> Array:
    """A step θ towards the minimum of Σ mass ρ(e - x θ); 0 if the rows are few anyway."""
    count = int(_NEAR_SHARE * len(e))
    if count < _LEAST_NEAR:
        return np.zeros(x.shape[1])
    step = _by_newton(x, e, masses, q, count)
    r = e - x @ step
    further = _on_near_rows(x, r, masses, q, count, jitter)
    return step + further if _gain(r, r - x @ further, masses, q) > 0 else step


def _gain(before: Array, after: Array, masses: Array, q: float) -> float:
    """How far the loss falls between two sets of residuals."""
    return float(masses @ (before * (q - (before < 0)) - after * (q - (after < 0))))


def _by_newton(x: Array, r: Array, masses: Array, q: float, count: int) -> Array:
    """The curvature is that of a uniform kernel, whose window holds `count` rows."""
    step = np.zeros(x.shape[1])
    for _ in range(_NEWTON_STEPS):
        sizes = abs(r)
        window = np.partition(sizes, count)[count]
        near = np.flatnonzero(sizes <= window)
        inside = x.T.take(near, axis=1)
        pull = (masses * (q - (r < 0))) @ x
        direction = 2 * window * np.linalg.lstsq((inside * masses[near]) @ inside.T, pull)[0]
        change = x @ direction
        for _ in range(_HALVINGS):
            if _gain(r, r - change, masses, q) > 0:
                break
            direction, change = direction / 4, change / 4
        else:
            break
        step += direction
        r = r - change
        if abs(change).mean() < _SLOWING * window:
            break
    return step


def _on_near_rows(x: Array, r: Array, masses: Array, q: float, count: int, jitter: float) -> Array:
    """The minimum for the `count` nearest rows, with the mean row of each side for the others."""
    lengths = np.sqrt(np.einsum("ik,ik->i", x, x))
    distances = abs(r) / (lengths + 1e-150)
    is_near = distances <= np.partition(distances, count)[count]
    is_near[nearest_vertex(x, r, lengths)] = True
    near = np.flatnonzero(is_near)
    sides = np.array([(r < 0) & ~is_near, (r >= 0) & ~is_near]) * masses
    sides = sides[sides.any(axis=1)]
    totals = sides.sum(axis=1)
    few_x = np.asfortranarray(np.vstack([x[near], sides @ x / totals[:, None]]))
    few_r = np.append(r[near], sides @ r / totals)
    rows = best_vertex(few_x, few_r, np.append(masses[near], totals), q, jitter).rows
    return np.linalg.solve(few_x[rows], few_r[rows])
