"""Steps along the flat directions that a category stored sparse brings with it.

A reference level has no column: to move its fit alone, the intercept must rise as every other level
falls. Likewise a number that differs mostly between levels can trade its effect with theirs. Steps
on single rows take thousands of epochs to go those ways, so they get an exact step of their own: a
coarse correction, as in Nicolaides's deflation (1987).
"""

from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.solvers.matrix.coordinates import Coordinates

_MOST_READINGS = 100
"""Finding the directions costs a reading of the rows for each, and for each dense column."""
_REDUNDANT = 1e-12
"""An eigenvalue of the dense columns' products below this share of the largest is rounding."""
_NO_EFFECT = 1e-10
"""A direction that keeps less than this share of its squares changes no fitted value."""


class Deflation(NamedTuple):
    """The flat directions of a problem, along which an exact step is taken after each epoch."""

    design: Coordinates
    """The coordinates in which the steps are taken."""
    directions: Array
    """A row for each; the fitted values that they add are orthonormal."""

    def step(self, theta: Array) -> Array:
        """The move along them to the least loss, from one reading of the rows."""
        descent, _ = self.design.sweep(-theta, 1.0)
        return np.asarray(self.directions @ descent @ self.directions)


def find_deflation(design: Coordinates) -> Deflation | None:
    """The flat directions; None if there are none, or finding them would cost too much.

    They are each sparse term's sum, and its fit to each dense column, less what the dense columns
    explain of those.
    """
    dense = np.flatnonzero(design.active[: design.target])
    n_dense = len(dense)
    terms = _sparse_terms(design)
    if not terms or n_dense > _MOST_READINGS:
        return None

    def products(vectors: Array) -> Array:
        """UᵀWU times each row, at one reading each."""
        return np.array([design.sweep(vector)[0] for vector in vectors]).reshape(vectors.shape)

    units = (dense[:, None] == np.arange(len(design.means))).astype(float)
    of_units = products(units)
    flat = [np.divide(1, design.scaling.scale, np.zeros(len(own)), where=own) for own in terms]
    if n_dense * (1 + len(terms)) <= _MOST_READINGS:
        # A term's levels share no row, so a column's products with them are its fit to them.
        flat += [product * own for own in terms for product in of_units]
    vectors = np.vstack([units, *flat])
    gram = np.vstack([of_units, products(vectors[n_dense:])]) @ vectors.T

    among_dense = gram[:n_dense, :n_dense]
    dense_with_flat = gram[:n_dense, n_dense:]
    explained = np.linalg.lstsq(among_dense, dense_with_flat, rcond=_REDUNDANT)[0]
    mixes = np.vstack([-explained, np.eye(len(flat))])
    squares, axes = np.linalg.eigh(mixes.T @ gram @ mixes)
    kept = squares > _NO_EFFECT * gram.diagonal()[n_dense:].max()
    if not kept.any():
        return None
    orthonormal = mixes @ axes[:, kept] / np.sqrt(squares[kept])
    return Deflation(design, orthonormal.T @ vectors)


def _sparse_terms(design: Coordinates) -> list[Array]:
    """For each term that is stored sparse, a mask of the entries of θ that are its own."""
    matrix = design.matrix
    if matrix.summary is None:  # arrays have no categories
        return []
    entries = np.arange(len(design.means))
    is_sparse = design.active & (entries > design.target)
    terms = []
    start = int(matrix.intercept)
    for term in matrix.coding.basis.plan.terms:
        end = start + len(list(matrix.coding.parts(term)))
        own = is_sparse & np.isin(entries, matrix.places[start:end])
        if own.any():
            terms.append(own)
        start = end
    return terms
