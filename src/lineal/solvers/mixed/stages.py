"""Eliminates the effects of one factor, and carries derivatives back through that.

Let A be a level's products Zᵀ W Z, and B its products with the columns that are left. With
Ψ = Λ Λᵀ, its effects have the conditional covariance σ² K, where K = Λ (I + Λᵀ A Λ)⁻¹ Λᵀ.
Eliminating them takes Bᵀ K B from the products that are left, and adds log |I + Λᵀ A Λ| to the
deviance.

Going back, an *adjoint* is the derivative of the deviance by those products. The level is always
an array's last axis, so that NumPy's loops are long.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import LinAlgError

from lineal.kernels import Array
from lineal.kernels.links import Links
from lineal.linalg.cholesky import lower_factor, lower_inverse

_WELL_INSIDE = 1e-3
"""Effects that the data determines by this share or more leave a difference most of its digits."""


class Slopes(NamedTuple):
    """What one factor gives on the way back. Its gradient by Ψ is `information` less `pull`."""

    information: Array
    """Σ Zᵀ V⁻¹ Z over its levels, where V holds the factors that are eliminated so far."""
    pull: Array
    own: Array
    """The adjoint of each level's A. It and the next are empty unless they were asked for."""
    with_fixed: Array
    """That of its products with D."""


def times(a: Array, b: Array) -> Array:
    """The product of each level's two matrices."""
    return np.einsum("abl,bcl->acl", a, b)


def _total_product(a: Array, b: Array) -> Array:
    """Σ aᵀ b over the levels."""
    return (a @ b.swapaxes(1, 2)).sum(axis=0)


def _inverse_and_log_determinant(matrices: Array) -> tuple[Array, float]:
    """Of positive definite matrices, which it overwrites, by the sweep operator."""
    total = 0.0
    for j in range(len(matrices)):
        pivots = matrices[j, j].copy()
        if not pivots.min() > 0:
            raise LinAlgError
        total += float(np.log(pivots).sum())
        row = matrices[j] / pivots
        matrices -= matrices[:, j, None] * row
        matrices[j] = matrices[:, j] = row
        matrices[j, j] = -1 / pivots
    return -matrices, total


class BlockStage:
    """A factor whose levels do not meet one another, so that each is eliminated alone.

    A level's *front* has a row for each of its own effects, and for those of the levels that it is
    nested in. It has those columns, and then the dense ones. Any `links` are its own products with
    crossed factors that are too large for that.
    """

    def __init__(self, front: Array, root: Array, links: Links | None, dense: Array) -> None:
        """Takes its part from the `dense` products, in place. `root` is Λ."""
        size = len(root)
        self._size = size
        self._above = above = len(front) - size
        self._links = links
        self._own = front[:size, :size]
        self._rest = rest = front[:size, size:]
        inner = root.T @ np.tensordot(root.T, self._own, axes=1)
        inner[np.arange(size), np.arange(size)] += 1
        inverse, self.log_determinant = _inverse_and_log_determinant(inner)
        self.conditional = root @ np.tensordot(root, inverse, axes=1)
        """K for each level."""
        solved = times(self.conditional, rest)
        self.passed_up = front[size:, size:] - times(rest[:, :above].swapaxes(0, 1), solved)
        """What each level adds to the front of the one that it is nested in."""

        first = 0 if links is None else links.shape[1]
        dense[first:, first:] -= _total_product(rest[:, above:], solved[:, above:])
        if links is not None:
            links.subtract_products(self.conditional, dense)
            across = sum(own.T @ part.T for own, part in zip(links.by_effect, solved, strict=True))
            dense[:first, first:] -= across
            dense[first:, :first] -= np.transpose(across)

    def back(
        self, of_parent: Array, of_dense: Array, n_fixed: int, with_adjoints: bool
    ) -> tuple[Slopes, Array]:
        """Its slopes and its front's adjoint, from those of `passed_up` and the dense products."""
        above, rest, links = self._above, self._rest, self._links
        first = 0 if links is None else links.shape[1]
        images = np.empty_like(rest)  # B times the adjoint of what is left
        np.matmul(of_dense[first:, first:], rest[:, above:], out=images[:, above:])
        if above:
            images[:, :above] = times(rest, of_parent.swapaxes(0, 1))
            images[:, above:] += times(rest[:, :above], of_parent[:, above:])
        if links is None:
            quadratics = times(images, rest.swapaxes(0, 1))
        else:
            linked = np.array([(own @ of_dense[:first, first:]).T for own in links.by_effect])
            images += linked
            quadratics = times(images, rest.swapaxes(0, 1)) + times(rest, linked.swapaxes(0, 1))
            quadratics = np.ascontiguousarray(quadratics)
            links.add_quadratics(of_dense, quadratics)

        conditional = self.conditional
        shrinkage = np.eye(self._size)[:, :, None] - times(conditional, self._own)
        information = _total_product(self._own, shrinkage)
        pull = _total_product(shrinkage, times(quadratics, shrinkage))
        if not with_adjoints:
            nothing = np.zeros(0)
            return Slopes(information, pull, nothing, nothing), nothing
        own = conditional + times(times(conditional, quadratics), conditional)
        with_rest = -times(conditional, images)
        slopes = Slopes(information, pull, own, with_fixed=with_rest[:, -n_fixed:])
        upper = np.concatenate([own, with_rest], axis=1)
        if not above:
            return slopes, upper
        lower = np.concatenate([with_rest[:, :above].swapaxes(0, 1), of_parent], axis=1)
        return slopes, np.concatenate([upper, lower])

    def couplings(self, places: Array, width: int, n_crossed: int) -> Any:
        """B as a sparse matrix over the `width` random columns that are left, the crossed last.

        `places` has the column of each of the effects that each level is nested in.
        """
        size, _, count = self._rest.shape
        if self._links is not None:
            return sparse.vstack(self._links.by_effect, "csr")
        crossed = np.arange(width - n_crossed, width)[:, None].repeat(count, axis=1)
        columns = np.vstack([places, crossed])
        rows, columns = np.broadcast_arrays(
            np.arange(size * count).reshape(size, 1, count), columns
        )
        values = self._rest[:, : columns.shape[1]]
        return sparse.csr_array(
            (values.ravel(), (rows.ravel(), columns.ravel())), (size * count, width)
        )


class DenseStage:
    """The crossed factors, eliminated together. Each has its effects one after another."""

    def __init__(self, dense: Array, roots: list[Array], counts: list[int]) -> None:
        """`counts` has each factor's number of levels."""
        self._shapes = [(len(root), count) for root, count in zip(roots, counts, strict=True)]
        ends = np.cumsum([0, *(size * count for size, count in self._shapes)])
        self._spans = list(map(slice, ends, ends[1:]))
        width = ends[-1]
        self._roots = roots
        self._own = dense[:width, :width]
        self._rest = dense[:width, width:]
        self.conditional = np.zeros((0, 0))
        self.log_determinant = 0.0
        if width:
            inner = self._both_sides([root.T for root in roots], self._own)
            inner.flat[:: width + 1] += 1
            if (factor := lower_factor(inner)) is None:
                raise LinAlgError
            self.log_determinant = 2 * float(np.log(factor.diagonal()).sum())
            inverse = lower_inverse(factor)
            self._inverse = inverse.T @ inverse
            self.conditional = self._both_sides(roots, self._inverse)
        self._solved = self.conditional @ self._rest
        self.fixed = dense[width:, width:] - self._rest.T @ self._solved
        """Dᵀ V⁻¹ D."""

    def _both_sides(self, roots: list[Array], matrix: Array) -> Array:
        """R M Rᵀ for a symmetric M, where R has each factor's root for every one of its levels."""
        if all(len(root) == 1 for root in roots):
            sizes = np.repeat([root.item() for root in roots], [n for _, n in self._shapes])
            return matrix * sizes * sizes[:, None]
        for _ in range(2):
            parts = zip(roots, self._spans, strict=True)
            rows = [root @ matrix[span].reshape(len(root), -1) for root, span in parts]
            matrix = np.concatenate([each.reshape(-1, len(matrix)) for each in rows]).T
        return np.ascontiguousarray(matrix)

    def back(self, of_fixed: Array) -> tuple[list[Slopes], Array]:
        """Each factor's slopes and the dense products' adjoint, from the adjoint of `fixed`."""
        if not self._spans:
            return [], of_fixed
        width = len(self._own)
        with_fixed = -self._solved @ of_fixed
        adjoint = np.empty((width + len(of_fixed),) * 2)
        np.subtract(self.conditional, with_fixed @ self._solved.T, out=adjoint[:width, :width])
        adjoint[:width, width:] = with_fixed
        adjoint[width:, :width] = with_fixed.T
        adjoint[width:, width:] = of_fixed

        left = self._rest - self._own @ self._solved
        pulled = left @ of_fixed
        found = []
        for root, span, (size, count) in zip(self._roots, self._spans, self._shapes, strict=True):
            slopes = Slopes(
                information=self._information(root, span),
                pull=pulled[span].reshape(size, -1) @ left[span].reshape(size, -1).T,
                own=_blocks(adjoint[span, span], size),
                with_fixed=with_fixed[span].reshape(size, count, -1).swapaxes(1, 2),
            )
            found.append(slopes)
        return found, adjoint

    def _information(self, root: Array, span: slice) -> Array:
        """Σ (A - A K A) over a factor's levels.

        Between Λᵀ and Λ that is I - (I + Λᵀ A Λ)⁻¹, which saves a large product, unless Λ is
        nearly singular.
        """
        size = len(root)
        explained = np.eye(size) - _blocks(self._inverse[span, span], size).mean(axis=2)
        if np.linalg.eigvalsh(explained)[0] > _WELL_INSIDE:
            count = (span.stop - span.start) // size
            return count * np.linalg.solve(root.T, np.linalg.solve(root.T, explained).T)
        rows = self._own[span]
        shrunk = (rows @ self.conditional).reshape(size, -1) @ rows.reshape(size, -1).T
        return _blocks(self._own[span, span], size).sum(axis=2) - shrunk


def _blocks(square: Array, size: int) -> Array:
    """Each level's own block of a matrix whose effects come one after another."""
    count = len(square) // size
    return np.einsum("albl->abl", square.reshape(size, count, size, count))
