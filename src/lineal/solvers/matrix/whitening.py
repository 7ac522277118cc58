"""Decorrelates the dense columns, by a sample of the rows.

Scaling alone leaves powers, dummies and related measurements nearly parallel, and the number of
steps grows with that. A sample's factor is a preconditioner (as in Avron, Maymounkov and Toledo's
Blendenpik): it changes the path, and not the least-squares answer.
"""

from dataclasses import replace

import numpy as np

from lineal.kernels import Array
from lineal.kernels.row_passes import read_dense, read_weights
from lineal.linalg.rank import TAU
from lineal.solvers.matrix.coordinates import Coordinates
from lineal.support.messages import Note, advice, listing, option

MOST_COLUMNS = 1_000
"""Past this many, the sample's factorisation costs more than the steps that it saves."""
_ROUND_ENOUGH = 4.0
"""The ratio of eigenvalues below which mixing costs more than it saves."""
_MOST_CHECKS = 30
"""How many flat directions are checked on all the rows. Each costs two readings of them."""
_LEAST_SAMPLE = 2048
_ROWS_PER_COLUMN = 20
"""With so many rows to a column, a sample's singular values are within about a quarter."""
_MISSED = 0.75
"""A sample that lacks this share of a column's mean square has missed the rows that matter."""
_SVD_ROUNDING = 1e-13
"""A singular value of unit columns that is below this cannot be told from 0."""
_SQUARES_ROUNDING = 1e-8
"""Nor can one below this share of the largest, where it was found from its square."""
_INVOLVED = 1e-4
"""A column with less than this part in a flat direction is not named in the warning."""


def whitened(design: Coordinates) -> tuple[Coordinates, bool]:
    """Better coordinates, and whether all the columns are now known to be nearly orthonormal."""
    matrix = design.matrix
    own = np.flatnonzero(design.active[: design.target])  # the dense columns that take part
    if not 0 < len(own) <= min(MOST_COLUMNS, matrix.chunks.rows):
        return design, False
    is_orthonormal = not design.active[design.target :].any()  # Sparse columns are not mixed.
    sample, is_every_row = _sample(design, own)
    eigenvalues = np.linalg.eigvalsh(np.einsum("ij,ik->jk", sample, sample))
    if eigenvalues[-1] < _ROUND_ENOUGH * eigenvalues[0]:
        return design, is_orthonormal

    _, sizes, directions = np.linalg.svd(np.linalg.qr(sample, mode="r"))
    # The data's own rounding sets a column apart from the others by this much.
    precision = matrix.coding.basis.plan.precisions[:-1].max(initial=TAU)
    raw_sizes = 1 + abs(design.scaling.shift * design.scaling.scale)[own]
    noise = np.maximum(precision * raw_sizes, _SVD_ROUNDING)
    is_flat = sizes <= abs(directions) @ noise
    columns = directions[~is_flat].T / sizes[~is_flat]
    null = directions[is_flat]
    if not is_every_row and len(null):
        is_orthonormal = is_orthonormal and len(null) <= _MOST_CHECKS
        null, not_flat = _checked(design, own, null, noise)
        columns = np.hstack([columns, not_flat])
    mixing = np.zeros((design.target, design.target))
    mixing[np.ix_(own, own[: columns.shape[1]])] = columns
    notes = design.notes + _notes(design, own, null)
    return replace(design, mixing=mixing, notes=notes), is_orthonormal


def _sample(design: Coordinates, own: Array) -> tuple[Array, bool]:
    """Rows whose cross-products are near the whole data's, and whether they are all the rows."""
    chunks = design.matrix.chunks
    scaling = design.scaling
    share = max(_LEAST_SAMPLE, _ROWS_PER_COLUMN * len(own)) / chunks.rows
    random = np.random.default_rng(0)
    parts = []
    for chunk in chunks:
        chunk = chunk._replace(sparse=None)
        if share < 1:
            count = int(share * chunk.rows) + 1
            chunk = chunk.take(random.choice(chunk.rows, count, replace=False))
        rows = read_dense(chunk, scaling)[:, own]
        if not design.matrix.intercept:
            rows += design.constants[own]
        parts.append(rows * np.sqrt(read_weights(chunk, scaling) / min(share, 1))[:, None])
    sample = np.concatenate(parts)
    # Every column's mean square is 1. Where the sample missed the rows that make it so, add one.
    lacking = 1 - np.einsum("ij,ij->j", sample, sample)
    stand_ins = np.diag(np.sqrt(abs(lacking)))[lacking > _MISSED]
    return np.vstack([sample, stand_ins]), share >= 1


def _checked(design: Coordinates, own: Array, null: Array, noise: Array) -> tuple[Array, Array]:
    """Sorts the sample's flat directions by reading all the rows.

    Returns those that are really flat, as rows; and the others, at unit length, as columns.
    """
    if len(null) > _MOST_CHECKS:
        return null[:0], null.T

    def swept(direction: Array) -> tuple[Array, float]:
        theta = np.zeros(len(design.means))
        theta[own] = direction
        return design.sweep(theta)

    gram = np.array([swept(row)[0][own] for row in null]) @ null.T
    null = np.linalg.eigh(gram).eigenvectors.T @ null
    sizes = np.sqrt([swept(row)[1] for row in null])
    flat = sizes <= np.maximum(abs(null) @ noise, _SQUARES_ROUNDING * sizes.max())
    return null[flat], null[~flat].T / sizes[~flat]


def _notes(design: Coordinates, own: Array, null: Array) -> tuple[Note, ...]:
    """A warning that names the columns in the flat directions `null`, if there are any."""
    if not len(null):
        return ()
    matrix = design.matrix
    involved = np.isin(matrix.places[:-1], own[abs(null).max(axis=0) > _INVOLVED])
    names = listing([matrix.coding.names[j] for j in np.flatnonzero(involved)])
    text = (
        f"There is redundancy among {names}, so their coefficients are one of many sets that fit "
        "equally well. "
    ) + advice("remove a term", "use " + option("solver", "normal") + ", which leaves it out")
    return (Note(text, warn=True),)
