"""Approximate inverses for the blocks of the levels' system, which is singular."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from lineal.kernels import Array

_SHIFT = 1e-10
"""Added to the diagonal, as a share of it. The iteration then corrects for it."""
_MOST_FILL = 5e7
"""Entries in a sparse factorisation: about 600 MB."""
_MOST_WORK = 1e11
"""Operations to make one."""
_NULL = 1e-12
"""An eigenvalue of the scaled matrix that is under this is the rounding of 0."""


def dense_inverse(matrix: Array, weights: Array) -> Array:
    """The pseudo-inverse. The levels' `weights` set the size of the matrix's rounding."""
    scales = 1 / np.sqrt(weights)
    values, vectors = np.linalg.eigh(matrix * scales * scales[:, None])
    real = values > _NULL
    vectors = vectors[:, real] * scales[:, None]
    return vectors / values[real] @ vectors.T


def sparse_inverse(
    upper: Any, diagonal: Array, factor_of: Array
) -> tuple[Callable[[Array], Array], str]:
    """A solver for the symmetric matrix with that `upper` triangle, and what it factorises.

    Thin graphs, on which iterations crawl, are just those whose factorisation stays sparse. Where
    it might not, the heaviest spanning tree of each factor's levels stands for the graph: that
    has no fill at all, and still carries a correction along a whole chain in one step.
    """
    from scipy.sparse import csgraph, linalg

    used = diagonal > 0
    upper = sparse.csr_array(upper)[used][:, used]
    what = "a sparse factorisation"
    shifted = sparse.diags_array(diagonal[used] * (1 + _SHIFT))
    if not used.any():
        return np.zeros_like, what
    if not _stays_sparse(sparse.csr_matrix(upper + upper.T + shifted)):
        upper = upper.tocoo()
        factor_of = factor_of[used]
        what = "a spanning tree"
        upper.data[factor_of[upper.row] != factor_of[upper.col]] = 0
        upper.eliminate_zeros()
        upper = sparse.csr_array(csgraph.minimum_spanning_tree(_narrow(upper)))
    matrix = sparse.csc_matrix(upper + upper.T + shifted)
    factors = linalg.splu(matrix, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})

    def solve(right: Array) -> Array:
        found = np.zeros_like(right)
        found[used] = factors.solve(right[used])
        return found

    return solve, what


def _narrow(entries: Any) -> Any:
    """With int32 indices, which SciPy's graph routines need."""
    at = entries.row.astype(np.int32), entries.col.astype(np.int32)
    return sparse.csr_matrix((entries.data, at), entries.shape)


def _stays_sparse(matrix: Any) -> bool:
    """Judged by its band in the reverse Cuthill-McKee order, which a better order only improves."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    places = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
    leftmost = np.minimum.reduceat(places[matrix.indices], matrix.indptr[:-1])
    widths = (places - leftmost).astype(float)
    return bool(widths.sum() <= _MOST_FILL and widths @ widths <= _MOST_WORK)
