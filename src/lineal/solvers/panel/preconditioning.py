"""Preconditioners for the conjugate gradients that solve for absorbed effects.

Each roughly inverts a diagonal block of the singular matrix S of `panel.system`. As a graph, S has
a node for each level, and an edge for each entry off the diagonal that is not 0.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from lineal.kernels import Array

_SHIFT = 1e-10
"""Added to the diagonal, as a share of it. The iteration then corrects for it."""
_MOST_FILL = 5e7
"""Entries in a sparse factorisation: about 600 MB."""
_MOST_WORK = 1e10
"""Operations to make one."""
_MERGINGS = 2
"""Each merging of neighbours leaves about a third of the nodes."""
_LEAST_SHRINKING = 0.5
"""A coarser graph is worth having only with at most this share of the edges."""
_NULL = 1e-12
"""An eigenvalue of the scaled matrix that is under this is the rounding of 0."""


def dense_inverse(matrix: Array, weights: Array) -> Array:
    """A generalised inverse of a block of S.

    It is first scaled by the levels' total `weights`, so that one cut-off finds the zero
    eigenvalues.
    """
    scales = 1 / np.sqrt(weights)
    values, vectors = np.linalg.eigh(matrix * scales * scales[:, None])
    real = values > _NULL
    vectors = vectors[:, real] * scales[:, None]
    return vectors / values[real] @ vectors.T


class SparseInverse(NamedTuple):
    """What applies an approximate inverse, and the method's name for a message."""

    solve: Callable[[Array], Array]
    method: str


def sparse_inverse(upper: Any, diagonal: Array, factor_of: Array) -> SparseInverse:
    """For the matrix with that `upper` triangle. `factor_of` has each level's absorbed factor.

    Thin graphs, on which iterations crawl, mostly have a factorisation that stays sparse. Where it
    might not, two things stand for it. The heaviest spanning tree of each factor's levels has no
    fill at all, and carries a correction along a whole chain in one step. A coarser graph, with
    neighbours merged, carries one across a map.
    """
    used = diagonal > 0
    if not used.any():
        return SparseInverse(np.zeros_like, "a sparse factorisation")
    upper = sparse.csr_array(upper)[used][:, used]
    diagonal = diagonal[used]
    if _stays_sparse(sparse.csr_matrix(upper + upper.T + sparse.diags_array(diagonal))):
        parts = [_factorized(upper, diagonal)]
        method = "a sparse factorisation"
    else:
        links = _within_factors(upper, factor_of[used])
        # The entries are negative, so the minimum tree has the heaviest links.
        tree = sparse.csr_array(csgraph.minimum_spanning_tree(links))
        parts = [_factorized(tree, diagonal), *_coarser(upper, diagonal, factor_of[used], links)]
        method = "a spanning tree" + " and merged levels" * (len(parts) > 1)

    def solve(right: Array) -> Array:
        found = np.zeros_like(right)
        own = right[used]
        found[used] = sum(part(own) for part in parts)
        return found

    return SparseInverse(solve, method)


def _factorized(upper: Any, diagonal: Array) -> Callable[[Array], Array]:
    matrix = sparse.csc_matrix(upper + upper.T + sparse.diags_array(diagonal * (1 + _SHIFT)))
    return linalg.splu(matrix, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve


def _coarser(
    upper: Any, diagonal: Array, factor_of: Array, links: Any
) -> list[Callable[[Array], Array]]:
    """The correction from the graph of merged neighbours, if that is much the smaller."""
    merging = sparse.eye_array(len(diagonal), format="csr")
    links = sparse.csr_array(links + links.T)
    for _ in range(_MERGINGS):
        step = _with_heaviest_neighbours(links)
        merging = merging @ step
        links = sparse.csr_array(step.T @ links @ step)
        links -= sparse.diags_array(links.diagonal())
    coarse = merging.T @ (upper + upper.T + sparse.diags_array(diagonal)) @ merging
    coarse_upper = sparse.triu(coarse, 1)
    if coarse_upper.nnz > _LEAST_SHRINKING * upper.nnz:
        return []
    # A whole component that has become one node has only rounding on its diagonal.
    coarse_diagonal = coarse.diagonal()
    coarse_diagonal[coarse_diagonal < _SHIFT * (merging.T @ diagonal)] = 0
    coarse_factors = np.empty(merging.shape[1], factor_of.dtype)
    coarse_factors[merging.indices] = factor_of
    inverse = sparse_inverse(coarse_upper, coarse_diagonal, coarse_factors)
    return [lambda right: merging @ inverse.solve(merging.T @ right)]


def _with_heaviest_neighbours(links: Any) -> Any:
    """A matrix that sends each node to its group, once each has joined its heaviest neighbour."""
    size = links.shape[0]
    entries = links.tocoo()
    # Ties are broken at random, or a regular graph would fall into long chains.
    weights = entries.data * (1 + 1e-3 * np.random.default_rng(0).random(entries.nnz))
    heaviest = np.zeros(size)
    np.minimum.at(heaviest, entries.row, weights)
    chosen = (weights == heaviest[entries.row]) & (weights < 0)
    count, groups = csgraph.connected_components(_some_entries(entries, chosen), directed=False)
    return sparse.csr_array((np.ones(size), groups, np.arange(size + 1)), shape=(size, count))


def _within_factors(upper: Any, factor_of: Array) -> Any:
    """The links between two levels of one factor."""
    entries = upper.tocoo()
    is_within = factor_of[entries.row] == factor_of[entries.col]
    return _some_entries(entries, is_within & (entries.data != 0))


def _some_entries(entries: Any, chosen: Array) -> Any:
    """A matrix of the chosen entries, with the int32 indices that SciPy's graph routines need."""
    at = entries.row[chosen].astype(np.int32), entries.col[chosen].astype(np.int32)
    return sparse.csr_matrix((entries.data[chosen], at), entries.shape)


def _stays_sparse(matrix: Any) -> bool:
    """Whether factorising it stays within `_MOST_FILL` and `_MOST_WORK`.

    That is judged by its band in the reverse Cuthill-McKee order, which a better order improves.
    """
    places = np.argsort(csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True))
    leftmost = np.minimum.reduceat(places[matrix.indices], matrix.indptr[:-1])
    widths = (places - leftmost).astype(float)
    return bool(widths.sum() <= _MOST_FILL and widths @ widths <= _MOST_WORK)
