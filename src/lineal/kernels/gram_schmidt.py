"""Left-to-right orthogonalisation in double-double, under the inner product of a Gram matrix."""

from typing import NamedTuple

import numpy as np

from lineal.kernels import backend
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble

_MOST_ATTEMPTS = 16
"""Each removal of the projections gains some 30 digits, so this spans the range of float64."""
_LEAST_NORM = 1e-290
"""Below this, the low part of a squared length underflows."""


class Orthogonalized(NamedTuple):
    """The result of `gram_schmidt`. Row j of each array belongs to input vector tⱼ."""

    remainders: DoubleDouble
    """vⱼ: what is left of tⱼ after its projections on the kept earlier vectors."""
    kept: Array
    """For each candidate, whether its remainder is more than rounding."""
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
    n_vectors = vectors.shape[1]
    n_candidates = len(floors)
    out = Orthogonalized(
        remainders=vectors,
        kept=np.zeros(n_candidates, dtype=bool),
        mixes=np.zeros((2, n_vectors, n_candidates)),
        loadings=np.zeros((n_vectors, n_candidates)),
        norms=np.zeros(n_vectors),
    )
    kernel = backend.native.gram_schmidt if backend.native else _gram_schmidt
    kernel(gram, floors, noise, *out)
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
    """The twin of `gram_schmidt`. It fills the arrays from `vectors` on."""

    def combine(factors: DoubleDouble, rows: DoubleDouble) -> DoubleDouble:
        return dd.total(dd.multiply(factors[:, :, None], rows))

    # G vₖ / vₖᵀ G vₖ for each kept vector: its product with v is the share of vₖ in v.
    duals = np.zeros((2, gram.shape[1], len(kept)))
    mixes[0] = np.eye(*loadings.shape)
    for j in range(vectors.shape[1]):
        v = vectors[:, j]
        k = min(j, len(kept))  # the number of candidates before it
        for attempt in range(_MOST_ATTEMPTS):
            shares = combine(v, duals[:, :, :k])
            v[:] = dd.add(v, -combine(shares, vectors[:, :k]))
            mixes[:, j] = dd.add(mixes[:, j], -combine(shares, mixes[:, :k]))
            loadings[j, :k] += shares[0]
            removed = shares[0] ** 2 @ norms[:k]
            left = v[0] ** 2 @ gram[0].diagonal()
            if attempt and removed <= left:
                break
        image = combine(v, gram)
        norm = dd.total(dd.multiply(v, image))
        norms[j] = norm[0]
        if j < len(kept):
            floor = max(floors[j], abs(v[0]) @ noise)
            kept[j] = norm[0] > max(floor**2, _LEAST_NORM)
            if kept[j]:
                duals[:, :, j] = dd.divide(image, norm[:, None])
