"""The eigenvalues of the rows' products, from which a ridge at any alpha costs O(n²)."""

from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.linalg.conjugate_gradients import dot
from lineal.solvers.check import PATH_EXCESS
from lineal.solvers.matrix.held import HeldOperator
from lineal.solvers.rows.elimination import outlying_columns

_SPECTRUM_CONDITION = 1e-8
"""Above this reciprocal condition number, an eigendecomposition keeps half the digits."""


class Spectrum(NamedTuple):
    """The eigenvalues and vectors of XXᵀ."""

    values: Array
    vectors: Array

    @classmethod
    def of(cls, operator: HeldOperator) -> "Spectrum":
        values, vectors = np.linalg.eigh(operator.row_products)
        # The constant's vector may be mixed with others of its eigenvalue, so all lose it.
        return cls(values, vectors - np.multiply.outer(operator.root, operator.root @ vectors))

    def serves(self, ridges: Array) -> Array:
        """Which ridges are large enough for it."""
        return self.values[0] + ridges > _SPECTRUM_CONDITION * self.values[-1]

    def duals(self, targets: Array, ridges: Array) -> Array:
        """a = (XXᵀ + λI)⁻¹y, by row, target and ridge."""
        inverses = 1 / np.add.outer(self.values, ridges)
        shares = (self.vectors.T @ targets)[:, :, None] * inverses[:, None]
        return np.tensordot(self.vectors, shares, 1)

    def leave_one_out(self, targets: Array, ridges: Array) -> Array:
        """The mean of w (r / (1 - h))² by target and ridge, as aᵢ / (XXᵀ + λI)⁻¹ᵢᵢ squared."""
        diagonals = np.square(self.vectors) @ (1 / np.add.outer(self.values, ridges))
        return np.square(self.duals(targets, ridges) / diagonals[:, None]).mean(axis=0)


def ridge_path(operator: HeldOperator, ridges: Array, response: int) -> tuple[Array, Array]:
    """A row of slopes for each ridge, and which of them pass the check of a path.

    A few long columns would drown the other eigenvalues, so they are kept out of the products.
    """
    norms = operator.norms
    outlying = outlying_columns(operator, norms)
    long = outlying[norms[outlying] > np.median(norms[norms > 0])] if len(outlying) else outlying
    others = np.delete(np.arange(len(norms)), long)
    rest = operator.subset(others) if len(long) else operator
    spectrum = Spectrum.of(rest)
    passed = spectrum.serves(ridges)
    slopes = np.zeros((len(ridges), len(norms)))
    if not passed.any():
        return slopes, passed

    ridges = ridges[passed]
    target = operator.targets[:, response : response + 1]
    found = np.zeros((len(norms), len(ridges)))
    left = target
    if len(long):
        found[long] = _long_slopes(spectrum, operator.take(long), target, ridges)
        left = target - operator.take(long) @ found[long]
    shares = spectrum.vectors.T @ left / np.add.outer(spectrum.values, ridges)
    duals = spectrum.vectors @ shares
    found[others] = rest.rmatvec(duals)
    residuals = target - operator.matvec(found)
    # The gradient is Xᵀ times these misses, so their squares bound the objective's excess.
    misses = residuals - ridges * duals
    objectives = dot(residuals, residuals) + ridges * dot(found, found)
    slopes[passed] = found.T
    passed[passed] = dot(misses, misses) <= PATH_EXCESS * objectives
    return slopes, passed


def _long_slopes(spectrum: Spectrum, long: Array, target: Array, ridges: Array) -> Array:
    """A column of slopes c of the columns U for each ridge, with the other columns solved out.

    With M = (XXᵀ + λI)⁻¹ for those others, c minimises (y - Uc)ᵀ M (y - Uc) + ‖c‖².
    """
    count = long.shape[1]
    rotated = spectrum.vectors.T @ np.hstack([long, target])
    weighted = rotated / np.sqrt(np.add.outer(ridges, spectrum.values))[:, :, None]
    penalty = np.broadcast_to(np.eye(count, count + 1), (len(ridges), count, count + 1))
    stacked = np.concatenate([weighted, penalty], axis=1)
    triangles = np.asarray(np.linalg.qr(stacked, mode="r"))[:, :count]
    return np.linalg.solve(triangles[:, :, :count], triangles[:, :, count:])[:, :, 0].T


def singular_values(operator: HeldOperator, rank: int) -> Array:
    """Those of the centred, weighted X. Past the `rank` they are 0."""
    centre = np.eye(operator.n) - np.multiply.outer(operator.root, operator.root)
    squares = np.linalg.eigvalsh(centre @ operator.row_products @ centre)[::-1]
    unit = 1.0 if operator.rows.weights is None else operator.rows.weights.mean()
    return np.sqrt(abs(squares) * unit) * (np.arange(operator.n) < rank)
