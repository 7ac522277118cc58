"""Finds starts for an S-estimate by resampling: Salibian-Barrera and Yohai's fast-S (2006)."""

import math

import numpy as np

from lineal.kernels import Array
from lineal.solvers.losses.robust import NORMAL_MEDIAN, Bisquare

BAD_SHARE = 0.4
SURE_COLUMNS = 11
"""Up to so many coefficients, some subset is almost surely free of that share of bad rows."""
_RISK = 1e-4
"""The chance that none is."""
_LEAST_SUBSETS = 500
_REWEIGHTINGS = 2
_SCALE_STEPS = 3
_BLOCK_CELLS = 500_000
"""Subsets go in blocks whose weighted rows have about this many numbers."""
_INDEPENDENT = 1e-6
"""A row adds to a subset if this share of its length lies outside the span of the others."""


def subset_count(columns: int) -> int:
    clean = (1 - BAD_SHARE) ** min(max(columns, 1), SURE_COLUMNS)
    return max(math.ceil(math.log(_RISK) / math.log1p(-clean)), _LEAST_SUBSETS)


def protected_share(columns: int) -> float:
    """The share of bad rows at which some subset is still almost surely clean."""
    clean = -math.expm1(math.log(_RISK) / subset_count(columns))
    return 1 - clean ** (1 / columns)


def candidates(
    x: Array, e: Array, counts: Array, psi: Bisquare, loss: float, seed: int
) -> tuple[Array, Array]:
    """The step to each subset's exact fit, after two reweightings, and its rough scale.

    The scale is that at which Σ count ρ equals `loss`.
    """
    rng = np.random.default_rng(seed)
    across = np.ascontiguousarray(x.T)
    total = subset_count(x.shape[1])
    block = max(_BLOCK_CELLS // max(x.size, 1), 8)
    damping = 1e-12 * np.eye(x.shape[1])
    found = []
    for first in range(0, total, block):
        subsets = _draw(x, counts, min(block, total - first), rng)
        steps = np.linalg.solve(x[subsets], e[subsets, None])[..., 0]
        residuals = e - steps @ across
        middle = np.partition(abs(residuals), len(e) // 2, axis=1)[:, len(e) // 2]
        scales = np.maximum(middle / NORMAL_MEDIAN, 1e-16 * abs(residuals).mean(axis=1) + 1e-290)
        for _ in range(_REWEIGHTINGS):
            scales = _nearer_scales(residuals, scales, counts, psi, loss)
            weighted = across * (psi.weight(residuals / scales[:, None]) * counts)[:, None]
            pulls = weighted @ residuals[..., None]
            grams = (weighted.reshape(-1, len(e)) @ x).reshape(len(steps), *damping.shape)
            grams += damping * (1 + grams)
            steps += np.linalg.solve(grams, pulls)[..., 0]
            residuals = e - steps @ across
        for _ in range(_SCALE_STEPS):
            scales = _nearer_scales(residuals, scales, counts, psi, loss)
        found.append((steps, scales))
    steps, scales = map(np.concatenate, zip(*found, strict=True))
    return steps, scales


def _nearer_scales(
    residuals: Array, scales: Array, counts: Array, psi: Bisquare, loss: float
) -> Array:
    """One of Newton's steps in the logarithm of each row's scale."""
    room = psi.room(residuals / scales[:, None])
    squares = room * room
    cubes = (squares * room) @ counts
    excess = counts.sum() - cubes - loss
    fall = 6 * (squares @ counts - cubes)
    return scales * np.exp(excess / np.maximum(fall, abs(excess) + 1e-300))


def _draw(x: Array, counts: Array, number: int, rng: np.random.Generator) -> Array:
    """So many subsets of independent rows, each as large as x is wide.

    Each takes the rows in a random order, and passes over any that adds nothing to those before
    it (Koller and Stahel 2017). With categories, nearly all other subsets would be singular.
    """
    size = x.shape[1]
    units = x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-300)
    turns = rng.standard_exponential((number, len(x))) / counts
    subsets = np.argpartition(turns, max(size - 1, 0), axis=1)[:, :size]
    pivots = np.diagonal(np.linalg.qr(units[subsets].swapaxes(1, 2), mode="r"), axis1=1, axis2=2)
    singular = np.flatnonzero(abs(pivots).min(axis=1, initial=1) < _INDEPENDENT)
    turns = turns[singular]
    spans = np.zeros((len(singular), size, size))
    for j in range(size if len(singular) else 0):
        known = spans[:, :j]
        outside = _beyond(known, rng.standard_normal((len(singular), size)))
        shares = abs(outside @ units.T)
        is_new = shares > _INDEPENDENT * np.minimum(1, 1e3 * shares.max(axis=1, keepdims=True))
        subsets[singular, j] = np.where(is_new, turns, np.inf).argmin(axis=1)
        spans[:, j] = _beyond(known, units[subsets[singular, j]])
    return subsets


def _beyond(spans: Array, vectors: Array) -> Array:
    """The unit vector of each one's part outside its own orthonormal rows."""
    for _ in range(2):  # The second time removes the rounding of the first.
        vectors = vectors - ((spans @ vectors[..., None]).swapaxes(1, 2) @ spans)[:, 0]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
