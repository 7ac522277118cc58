"""Finishes a quantile's fit on an exact vertex: a plane through as many rows as it has columns.

From a vertex, an *edge* lets one of its rows leave the plane, up or down. The method follows the
steepest edge for as long as the loss falls (Barrodale and Roberts 1973), until none does.
"""

from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.solvers.check import EPSILON

_INDEPENDENT = 1e-7
"""A row adds to a vertex if this share of its length lies outside the span of the others."""
_LEAST_PIVOT = 1e-10
"""A row that an edge moves by a smaller share of the most that it could is parallel to it."""
_FEW = 64
"""An edge seldom passes many rows, so one row in so many says which are near enough to sort."""
_TIED = 1e3
"""A residual within so many jitters of 0 is 0."""


class Vertex(NamedTuple):
    rows: Array
    """The positions of the rows that the plane goes through."""
    is_unique: bool
    pivots: int
    converged: bool


def best_vertex(x: Array, e: Array, masses: Array, q: float, jitter: float) -> Vertex:
    """The minimum of Σ mass ρ(e - x θ), from the vertex nearest to θ = 0.

    Each residual is first moved by up to `jitter`, which is the size of rounding. Then no further
    row lies on a vertex's plane, and the method cannot go round in circles among ties.
    """
    size = x.shape[1]
    lengths = np.sqrt(np.einsum("ik,ik->i", x, x))
    rows = nearest_vertex(x, e, lengths)
    r = e + jitter * np.random.default_rng(0).uniform(-1, 1, len(e))
    for _ in range(2):
        r -= x @ np.linalg.solve(x[rows], r[rows])
    rounding = 32 * EPSILON * (masses @ abs(x))
    # Among equal minima it prefers the lowest plane, and then an arbitrary but fixed direction.
    preference = masses @ x
    preference += 1e-3 * np.linalg.norm(preference) * np.cos(np.arange(size)) + 1e-300

    is_below = np.zeros(len(r), dtype=bool)
    pull = np.zeros(size)  # Σ mass (q - [r < 0]) x, with the vertex's own rows as if above
    is_fresh = False
    for pivots in range(1_000 + 200 * size):
        r[rows] = 0
        was_below, is_below = is_below, r < 0
        if is_fresh or not pivots:
            pull = (masses * (q - is_below)) @ x
        else:
            crossed = np.flatnonzero(is_below != was_below)
            pull += np.where(is_below[crossed], -masses[crossed], masses[crossed]) @ x[crossed]
        edges = np.linalg.inv(x[rows]).T
        edges = np.vstack([edges, -edges])  # The first half leave their rows below the plane.
        slopes = np.append(masses[rows] * (1 - q), masses[rows] * q) - edges @ (
            pull - q * masses[rows] @ x[rows]
        )
        noise = abs(edges) @ rounding
        is_flat = abs(slopes) <= noise
        steepness = np.where(is_flat, 0, slopes / np.linalg.norm(edges, axis=1))
        if not ((steepness < 0).any() or is_fresh):
            is_fresh = True  # The last decisions must not rest on the rounding of many updates.
            continue
        if not (steepness < 0).any():
            steepness = np.where(is_flat, edges @ preference, 0)
        if not (steepness < 0).any():
            is_unique = _is_blocked(x, r, rows, edges[is_flat], jitter)
            return Vertex(rows, is_unique, pivots, converged=True)
        edge = int(steepness.argmin())
        change = x @ edges[edge]
        least = _LEAST_PIVOT * np.linalg.norm(edges[edge])
        change[abs(change) <= least * lengths] = 0
        entering = _last_crossing(r, change, masses, -slopes[edge] - noise[edge])
        if entering is None:
            break
        r -= r[entering] / change[entering] * change
        rows[edge % size] = entering
    return Vertex(rows, is_unique=True, pivots=pivots, converged=False)


def nearest_vertex(x: Array, e: Array, lengths: Array) -> Array:
    """The rows nearest to the plane, passing over any that adds nothing to the nearer ones."""
    size = x.shape[1]
    usable = np.flatnonzero(lengths)
    distances = abs(e[usable]) / lengths[usable]
    span = np.zeros((size, size))
    rows: list[int] = []
    tries = [(min(_FEW * size, len(usable)), _INDEPENDENT**0.5)]  # The first nearly always serves.
    tries += [(len(usable), least) for least in (_INDEPENDENT**0.5, _INDEPENDENT, EPSILON)]
    for among, least in tries:
        if len(rows) == size:
            break
        nearest = np.argpartition(distances, among - 1)[:among]
        order = usable[nearest[np.argsort(distances[nearest])]]
        first, count = 0, 2 * size
        while len(rows) < size and first < len(order):
            tried = order[first : first + count]
            left = x[tried] / lengths[tried, None]
            left -= left @ span.T @ span
            while len(rows) < size and (is_new := np.linalg.norm(left, axis=1) > least).any():
                at = int(is_new.argmax())
                unit = left[at] - span @ left[at] @ span
                span[len(rows)] = unit = unit / np.linalg.norm(unit)
                rows.append(tried[at])
                tried, left = tried[is_new], left[is_new]
                left -= np.outer(left @ unit, unit)
                left[0] = 0
            first += count
            count *= 2
    return np.array(rows, dtype=np.intp)


def _last_crossing(r: Array, change: Array, masses: Array, fall: float) -> int | None:
    """The row at which the loss stops falling. Each that is passed adds to its slope."""
    # The reciprocal of the distance along the edge; the vertex's own rows have none.
    nearness = np.divide(change, r, out=np.zeros(len(r)), where=r != 0)
    spaced = np.sort(nearness[::_FEW])[::-1]
    count = 2
    while True:
        least = max(spaced[count], 0) if count < len(spaced) else 0
        ahead = np.flatnonzero(nearness > least)
        passed = ahead[np.argsort(-nearness[ahead])]
        at = int(np.searchsorted(np.cumsum(masses[passed] * abs(change[passed])), fall))
        if at < len(passed):
            return int(passed[at])
        if not least:
            return int(passed[-1]) if len(passed) else None
        count *= 8


def _is_blocked(x: Array, r: Array, rows: Array, flat_edges: Array, jitter: float) -> bool:
    """Whether every mixture of the flat edges at once takes some tied row across the plane."""
    if not len(flat_edges):
        return True
    is_tied = abs(r) <= _TIED * jitter
    is_tied[rows] = False
    crossings = (x[is_tied] * np.sign(r[is_tied, None])) @ flat_edges.T
    crossings[abs(crossings) < _LEAST_PIVOT] = 0
    if not (crossings > 0).any(axis=0).all():
        return False
    from scipy.optimize import linprog

    free = linprog(-np.ones(len(flat_edges)), crossings, np.zeros(len(crossings)), bounds=(0, 1))
    return not (free.success and free.fun < -0.5)
