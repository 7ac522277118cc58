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


class Deflation(NamedTuple):
    """The flat directions of a problem, along which an exact step is taken after each epoch."""

    design: Coordinates
    directions: Array
    """A row for each; the fitted values that they add are orthonormal."""

    def step(self, theta: Array) -> Array:
        """The move along them to the least loss, from one reading of the rows."""
        descent = self.design.sweep(-theta, 1.0)[0]
        return np.asarray(self.directions @ descent @ self.directions)


def find_deflation(design: Coordinates) -> Deflation | None:
    """Each sparse term's sum and its fit to each dense column, less what those columns explain."""
    dense, terms = np.flatnonzero(design.active[: design.target]), _sparse_terms(design)
    if not terms or (first := len(dense)) > _MOST_READINGS:
        return None

    def products(vectors: Array) -> Array:
        return np.array([design.sweep(vector)[0] for vector in vectors]).reshape(vectors.shape)

    units = (dense[:, None] == np.arange(len(design.means))).astype(float)
    of_units = products(units)
    flat = [np.divide(1, design.scaling.scale, np.zeros(len(own)), where=own) for own in terms]
    if first * (1 + len(terms)) <= _MOST_READINGS:
        # A term's levels share no row, so a column's products with them are its fit to them.
        flat += [product * own for own in terms for product in of_units]
    vectors = np.vstack([units, *flat])
    gram = np.vstack([of_units, products(vectors[first:])]) @ vectors.T
    explained = np.linalg.lstsq(gram[:first, :first], gram[:first, first:], rcond=1e-12)[0]
    mixes = np.vstack([-explained, np.eye(len(flat))])
    squares, axes = np.linalg.eigh(mixes.T @ gram @ mixes)
    kept = squares > 1e-10 * gram.diagonal()[first:].max()
    if not kept.any():
        return None
    return Deflation(design, (mixes @ axes[:, kept] / np.sqrt(squares[kept])).T @ vectors)


def _sparse_terms(design: Coordinates) -> list[Array]:
    """For each, which entries of θ it has."""
    matrix, terms = design.matrix, list[Array]()
    if matrix.summary is None:  # arrays have no categories
        return terms
    start, entries = int(matrix.intercept), np.arange(len(design.means))
    sparse = design.active & (entries > design.target)
    for term in matrix.coding.basis.plan.terms:
        end = start + len(list(matrix.coding.parts(term)))
        own, start = sparse & np.isin(entries, matrix.places[start:end]), end
        if own.any():
            terms.append(own)
    return terms
