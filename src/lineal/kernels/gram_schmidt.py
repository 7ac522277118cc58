"""Left-to-right orthogonalisation in double-double, under the inner product of a Gram matrix."""

from typing import NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble


class Orthogonalized(NamedTuple):
    """Row j of each array belongs to input vector tⱼ."""

    remainders: DoubleDouble
    """vⱼ: what is left of tⱼ after its projections on the kept earlier vectors."""
    kept: Array
    mixes: DoubleDouble
    """vⱼ = Σₖ mixes[j, k] tₖ over the candidates, plus tⱼ itself where j is not one."""
    loadings: Array
    """tⱼ = vⱼ + Σₖ loadings[j, k] vₖ."""
    norms: Array
    """vⱼᵀ G vⱼ."""


def gram_schmidt(
    gram: DoubleDouble, vectors: DoubleDouble, floors: Array, noise: Array
) -> Orthogonalized:
    """Orthogonalise `vectors` (overwritten) in order. Those with a floor are candidates.

    A candidate is kept when ‖v‖ exceeds its floor and Σ abs(vᵢ) noiseᵢ. Projections are removed
    again until they are small, so a vector may be far longer than its remainder, as the cube of a
    timestamp is: only the vectors cancel, never the entries of G.
    """
    rows, columns = vectors.shape[1], len(floors)
    out = Orthogonalized(
        vectors,
        np.zeros(columns, dtype=bool),
        np.zeros((2, rows, columns)),
        np.zeros((rows, columns)),
        np.zeros(rows),
    )
    (backend.native.gram_schmidt if backend.native else _gram_schmidt)(gram, floors, noise, *out)
    return out


def _gram_schmidt(
    gram: DoubleDouble,
    floors: Array,
    noise: Array,
    vectors: DoubleDouble,
    kept: Array,
    mixes: DoubleDouble,
    loadings: Array,
    norms: Array,
) -> None:
    def combine(factors: DoubleDouble, rows: DoubleDouble) -> DoubleDouble:
        return dd.total(dd.multiply(factors[:, :, None], rows))

    duals = np.zeros((2, gram.shape[1], len(kept)))
    mixes[0] = np.eye(*loadings.shape)
    for j in range(vectors.shape[1]):
        v, k = vectors[:, j], min(j, len(kept))
        for attempt in range(16):
            shares = combine(v, duals[:, :, :k])
            v[:] = dd.add(v, -combine(shares, vectors[:, :k]))
            mixes[:, j] = dd.add(mixes[:, j], -combine(shares, mixes[:, :k]))
            loadings[j, :k] += shares[0]
            if attempt and shares[0] ** 2 @ norms[:k] <= v[0] ** 2 @ gram[0].diagonal():
                break
        image = combine(v, gram)
        norm = dd.total(dd.multiply(v, image))
        norms[j] = norm[0]
        if j < len(kept):
            kept[j] = norm[0] > max(max(floors[j], abs(v[0]) @ noise) ** 2, 1e-290)
            if kept[j]:
                duals[:, :, j] = dd.divide(image, norm[:, None])
