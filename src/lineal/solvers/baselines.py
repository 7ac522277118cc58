"""Steps for the reference levels of categories that are stored sparse.

A reference level has no column. To move its fit alone, the intercept must rise as every other level
falls, and the rarer the level, the flatter the loss is that way: steps on single rows would take
thousands of epochs. Each such direction is known from the formula, so it gets a step of its own.
"""

from typing import NamedTuple

import numpy as np

from lineal.kernels.arrays import Array
from lineal.solvers.working import Working

_MOST_DENSE = 100
"""Finding the directions costs a reading of the rows for each dense column."""


class Baselines(NamedTuple):
    working: Working
    directions: Array
    """A row for each; the fitted values that they add are orthonormal."""

    def step(self, theta: Array) -> Array:
        """The move along them to the least loss, from one reading of the rows."""
        pull = self.working.sweep(-theta, 1.0)[0]
        return np.asarray(self.directions @ pull @ self.directions)


def find_baselines(working: Working) -> Baselines | None:
    """For each sparse term, the sum of its columns less what the dense columns explain of it."""
    dense, sums = np.flatnonzero(working.active[: working.target]), _term_sums(working)
    if not sums or len(dense) > _MOST_DENSE:
        return None
    units = np.zeros((len(dense), len(working.means)))
    units[np.arange(len(dense)), dense] = 1
    vectors, first = np.vstack([units, *sums]), len(dense)
    gram = np.array([working.sweep(vector)[0] for vector in vectors]) @ vectors.T
    explained = np.linalg.lstsq(gram[:first, :first], gram[:first, first:], rcond=1e-12)[0]
    mixes = np.vstack([-explained, np.eye(len(sums))])
    squares, axes = np.linalg.eigh(mixes.T @ gram @ mixes)
    kept = squares > 1e-10 * gram.diagonal()[first:].max()
    if not kept.any():
        return None
    return Baselines(working, (mixes @ axes[:, kept] / np.sqrt(squares[kept])).T @ vectors)


def _term_sums(working: Working) -> list[Array]:
    stored, sums = working.stored, list[Array]()
    if stored.summary is None:  # arrays have no categories
        return sums
    start = int(stored.intercept)
    for term in stored.coding.basis.plan.terms:
        end = start + len(list(stored.coding.parts(term)))
        own, start = stored.places[start:end], end
        if len(own := own[(own > working.target) & working.active[own]]):
            sums.append(np.zeros(len(working.means)))
            sums[-1][own] = 1 / working.frame.scale[own]
    return sums
