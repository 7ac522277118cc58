"""Decorrelates the dense columns, by a sample of the rows.

Scaling alone leaves powers, dummies and related measurements nearly parallel, and the number of
steps grows with that. A sample's factor is a preconditioner (as in Avron, Maymounkov and Toledo's
Blendenpik): it changes the path, and not the least-squares answer.
"""

from dataclasses import replace

import numpy as np

from lineal.kernels import Array
from lineal.kernels.row_passes import read_dense, read_weights
from lineal.messages import Note, advice, listing, option
from lineal.solvers.matrix.coordinates import Coordinates

MOST_COLUMNS = 1_000
_ROUND_ENOUGH = 4.0
"""The ratio of eigenvalues below which mixing costs more than it saves."""
_MOST_CHECKS = 30


def whitened(design: Coordinates) -> tuple[Coordinates, bool]:
    """Better coordinates, and whether all the columns are now known to be nearly orthonormal."""
    matrix = design.matrix
    own = np.flatnonzero(design.active[: design.target])
    if not 0 < len(own) <= min(MOST_COLUMNS, matrix.chunks.rows):
        return design, False
    whole = not design.active[design.target :].any()
    sample, complete = _sample(design, own)
    eigenvalues = np.linalg.eigvalsh(np.einsum("ij,ik->jk", sample, sample))
    if eigenvalues[-1] < _ROUND_ENOUGH * eigenvalues[0]:
        return design, whole

    _, sizes, directions = np.linalg.svd(np.linalg.qr(sample, mode="r"))
    # The data's own rounding sets a column apart from the others by this much.
    precision = matrix.coding.basis.plan.precisions[:-1].max(initial=1e-14)
    noise = np.maximum(
        precision * (1 + abs(design.scaling.shift * design.scaling.scale)[own]), 1e-13
    )
    flat = sizes <= abs(directions) @ noise
    columns, null = directions[~flat].T / sizes[~flat], directions[flat]
    if not complete and len(null):
        null, found = _checked(design, own, null, noise)
        columns, whole = np.hstack([columns, found]), whole and flat.sum() <= _MOST_CHECKS
    mixing = np.zeros((design.target, design.target))
    mixing[np.ix_(own, own[: columns.shape[1]])] = columns
    return replace(design, mixing=mixing, notes=design.notes + _notes(design, own, null)), whole


def _sample(design: Coordinates, own: Array) -> tuple[Array, bool]:
    """Rows whose cross-products are near the whole data's, and whether they are all the rows."""
    chunks, scaling = design.matrix.chunks, design.scaling
    share = max(2048, 20 * len(own)) / chunks.rows
    random, parts = np.random.default_rng(0), []
    for chunk in chunks:
        chunk = chunk._replace(sparse=None)
        if share < 1:
            chunk = chunk.take(
                random.choice(chunk.rows, int(share * chunk.rows) + 1, replace=False)
            )
        rows = read_dense(chunk, scaling)[:, own]
        if not design.matrix.intercept:
            rows += design.constants[own]
        parts.append(rows * np.sqrt(read_weights(chunk, scaling) / min(share, 1))[:, None])
    sample = np.concatenate(parts)
    # Every column's mean square is 1. Where the sample missed the rows that make it so, add one.
    lacking = 1 - np.einsum("ij,ij->j", sample, sample)
    return np.vstack([sample, np.diag(np.sqrt(abs(lacking)))[lacking > 0.75]]), share >= 1


def _checked(design: Coordinates, own: Array, null: Array, noise: Array) -> tuple[Array, Array]:
    """Of the sample's flat directions: those flat in all rows, and the rest scaled."""
    if len(null) > _MOST_CHECKS:
        return null[:0], null.T

    def swept(direction: Array) -> tuple[Array, float]:
        theta = np.zeros(len(design.means))
        theta[own] = direction
        return design.sweep(theta)

    null = np.linalg.eigh(np.array([swept(row)[0][own] for row in null]) @ null.T)[1].T @ null
    sizes = np.sqrt([swept(row)[1] for row in null])
    flat = sizes <= np.maximum(abs(null) @ noise, 1e-8 * sizes.max())
    return null[flat], null[~flat].T / sizes[~flat]


def _notes(design: Coordinates, own: Array, null: Array) -> tuple[Note, ...]:
    if not len(null):
        return ()
    matrix = design.matrix
    involved = np.isin(matrix.places[:-1], own[abs(null).max(axis=0) > 1e-4])
    names = listing([matrix.coding.names[j] for j in np.flatnonzero(involved)])
    text = (
        f"There is redundancy among {names}, so their coefficients are one of many sets that fit "
        "equally well. "
    ) + advice("remove a term", "use " + option("solver", "normal") + ", which leaves it out")
    return (Note(text, warn=True),)
