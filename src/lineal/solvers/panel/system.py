"""Solves for the effects of the levels: DᵀWD a = DᵀW z, where D holds a dummy for each level.

The factor with the most levels has a diagonal block, and is eliminated exactly. That leaves

    S = C - Bᵀ diag(1 / weights) B,

where B has its pairs with the other factors, and C theirs among themselves. For two factors S is a
graph Laplacian. It is singular, but every solution gives the same fit. Conjugate gradients solve it
for all columns at once, and take a stronger preconditioner if they prove slow.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from lineal.kernels import Array
from lineal.kernels.levels import eliminated_product, level_table
from lineal.linalg.conjugate_gradients import ConjugateGradients
from lineal.solvers.panel.pairs import Pairs, chunks
from lineal.solvers.panel.preconditioning import dense_inverse, sparse_inverse

TOLERANCE = 1e-10
"""Of a column's length. The error enters the slopes only squared."""
MAX_STEPS = 20_000
_PATIENCE = {25: 1e5, 100: 1}
"""After so many steps, a residual of so many times the tolerance calls for another method."""
FLAT = 1e-15
"""A curvature within this share of the levels' own is rounding."""


class LevelSystem:
    """The other factors' levels are the unknowns: first those with sparse pairs, then dense."""

    def __init__(self, pairs: Pairs, starts: list[int], weights: Array, threads: int) -> None:
        main, *others = pairs.order
        self.steps, self.converged, self.method = 0, True, "conjugate gradients"
        self._main = slice(*starts[main : main + 2])
        self._inverses = 1 / weights[self._main]
        self._others = np.concatenate(
            [np.arange(0), *(np.arange(*starts[f : f + 2]) for f in others)]
        )
        if not others:
            return
        height, blocks = len(self._inverses), [pairs[main, f] for f in others]
        self._sparse = _side_by_side(sparse.hstack, [b for b in blocks if sparse.issparse(b)])
        self._dense = _side_by_side(np.hstack, [b for b in blocks if not sparse.issparse(b)])
        self._sparse = sparse.csr_array((height, 0)) if self._sparse is None else self._sparse
        self._dense = np.zeros((height, 0)) if self._dense is None else self._dense
        self._split = split = self._sparse.shape[1]
        self._factor_of = np.repeat(others, [pairs.sizes[f] for f in others])[:split]
        self._whole: list[tuple[slice, Any, Array]] = []

        weights, among = weights[self._others], _among(pairs, others)
        self._among = among[:split, :split]
        self._border = among[:, split:].toarray()
        """The columns of S for the dense factors."""
        self._border[split:] += np.diag(weights[split:])
        self._diagonal = np.zeros(split)
        for rows, part, dense in self._chunks():
            shares = dense * self._inverses[rows, None]
            self._border -= np.vstack([part.T @ shares, dense.T @ shares])
            shares = part.data * self._inverses[rows].repeat(np.diff(part.indptr))
            self._diagonal += np.bincount(part.indices, part.data * (1 - shares), split)
        self._diagonal[self._diagonal < 1e-13 * weights[:split]] = 0
        self._sizes = weights

        # A level that meets only one of the others says nothing about them. The rest are put in
        # order of length, so that the loops over them are predicted, unless a copy would be large.
        degrees = np.diff(self._sparse.indptr).clip(max=255).astype(np.uint8)
        linking = np.argsort(degrees, kind="stable")[np.count_nonzero(degrees < 2) :]
        self._links, self._link_inverses = self._sparse, self._inverses
        if self._sparse.nnz < 20_000_000:
            self._links, self._link_inverses = self._sparse[linking], self._inverses[linking]
        self._product = eliminated_product(self._links, self._link_inverses, threads)
        scales = np.divide(1, self._diagonal, out=np.zeros(split), where=self._diagonal > 0)
        self._sparse_inverse: Callable[[Array], Array] = lambda x: scales[:, None] * x
        self._dense_inverse = dense_inverse(self._border[split:], weights[split:])
        self._is_strengthened = not split

    def solve(self, sums: Array, lengths: Array) -> tuple[Array, Array]:
        """The effects for a table of sums, and for each column the length of their error.

        The first column, the constant's, needs no solving. It returns a random null vector.
        """
        effects = level_table(*sums.shape)
        means = effects[self._main]
        np.multiply(sums[self._main], self._inverses[:, None], out=means)
        means[:, 0] = 0
        if not len(self._others):
            return effects, np.zeros_like(lengths)
        right = sums[self._others]
        for rows, part, dense in self._chunks():
            right -= np.vstack([part.T @ means[rows], dense.T @ means[rows]])
        random = np.zeros_like(right)
        random[:, 0] = np.random.default_rng(0).normal(size=len(right))
        right[:, 0] = self._times(random)[:, 0]
        lengths = np.append(np.sqrt(self._sizes @ random[:, 0] ** 2), lengths[1:])
        found, errors = self._conjugate_gradients(right, TOLERANCE * lengths)
        effects[self._others] = found = found - random
        for rows, part, dense in self._chunks():
            theirs = dense @ found[self._split :]
            if self._split:
                theirs += part @ found[: self._split]
            theirs *= self._inverses[rows, None]
            means[rows] -= theirs
        return effects, errors

    def _chunks(self) -> Iterator[tuple[slice, Any, Array]]:
        """B in float64, some rows at a time."""
        if len(parts := list(chunks(self._sparse, self._dense))) > 1:
            return ((r, _floats(self._sparse[r]), _floats(self._dense[r])) for r in parts)
        self._whole = self._whole or [(slice(None), _floats(self._sparse), _floats(self._dense))]
        return iter(self._whole)

    def _times(self, x: Array) -> Array:
        """S x."""
        split = self._split
        product = self._border @ x[split:]
        if split:
            product[:split] += self._product(x[:split])
            product[split:] += self._border[:split].T @ x[:split]
        if self._among.nnz:
            product[:split] += self._among @ x[:split]
        return product

    def _precondition(self, residuals: Array) -> Array:
        of_sparse = self._sparse_inverse(residuals[: self._split])
        return np.vstack([of_sparse, self._dense_inverse @ residuals[self._split :]])

    def _conjugate_gradients(self, right: Array, goals: Array) -> tuple[Array, Array]:
        """The solution for each column of `right`, and the length of its error."""
        run = ConjugateGradients(self._times, self._precondition, right)
        active = np.ones(len(goals), dtype=bool)
        for step in itertools.count():
            active &= run.squares > goals**2
            if not active.any() or step >= MAX_STEPS:
                break
            if step in _PATIENCE and not self._is_strengthened:
                is_slow = run.squares > (_PATIENCE[step] * goals) ** 2
                if is_slow[active].any():
                    self._strengthen()
                    run.restart(self._precondition)
                    continue
            curvatures = run.turn()
            # A direction that S sends to 0 is made of rounding, and a step along it has no bound.
            active &= curvatures > FLAT * (self._sizes @ run.direction**2)
            run.move(np.divide(run.squares, curvatures, out=np.zeros_like(goals), where=active))
        self.steps += step
        self.converged = not active.any()
        # The error exceeds the residual by up to √κ, and the steps are a few times that.
        return run.answer, np.sqrt(run.squares) * max(step, 1)

    def _strengthen(self) -> None:
        self._is_strengthened = True
        degrees = np.diff(self._links.indptr).astype(float)
        if degrees @ degrees > 2e8:  # Levels that meet so many others are well connected.
            return
        links = _floats(self._links)
        matrix = self._among - links.T @ (sparse.diags_array(self._link_inverses) @ links)
        matrix = sparse.triu(matrix, 1)
        found = sparse_inverse(matrix, self._diagonal, self._factor_of)
        self._sparse_inverse = found.solve
        self.method = f"conjugate gradients on {found.method}"


def _floats(matrix: Any) -> Any:
    if sparse.issparse(matrix):  # Its astype would sort the indices.
        return sparse.csr_array((_floats(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
    return matrix.astype(np.float64, copy=False)


def _side_by_side(stack: Callable[[list[Any]], Any], blocks: list[Any]) -> Any:
    return stack(blocks) if len(blocks) > 1 else next(iter(blocks), None)


def _among(pairs: Pairs, factors: list[int]) -> Any:
    """C, without its diagonal."""
    blocks: list[list[Any]] = [[None] * len(factors) for _ in factors]
    for i, a in enumerate(factors):
        blocks[i][i] = sparse.csr_array((pairs.sizes[a],) * 2)
        for j, b in enumerate(factors[i + 1 :], i + 1):
            blocks[i][j] = _floats(sparse.csr_array(pairs[a, b]))
            blocks[j][i] = blocks[i][j].T
    return sparse.block_array(blocks, format="csr")
