"""The relations among redundant columns, and the move along them to the least norm.

If the columns that were left out are X_out = X_kept K, then (b - K t, t) fits as well as (b, 0)
for every t. The shortest of those is a small least-squares problem in t.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from lineal.kernels import Array
from lineal.linalg.accuracy import squared_sensitivities
from lineal.linalg.factorization import Factorization
from lineal.linalg.graded_qr import graded_qr
from lineal.moments import Coding, Summary
from lineal.solvers.check import EPSILON

_LIGHTEST = -480
"""A column's weight in the norm is at least 2 to this power of the heaviest that it is tied to."""
_TRIALS = 2
"""How many times the relations are shaken by their own rounding, to see what that does."""
_CAUTION = 4.0
"""The error is taken to be this many times the most that those trials show."""


class Norm(NamedTuple):
    """The length of coefficients b in solved units is ‖fractions 2**exponents b‖.

    The intercept has entries too, but is free.
    """

    fractions: Array
    exponents: Array

    def take(self, columns: Array) -> "Norm":
        return Norm(self.fractions[columns], self.exponents[columns])


class Redundancy:
    """K for the columns at `left_out`, which the factorization did not keep.

    Coefficients are in solved units, with a column for each set of them.
    """

    def __init__(
        self,
        summary: Summary,
        coding: Coding,
        factorization: Factorization,
        left_out: Array,
        norm: Norm,
    ) -> None:
        self.left_out = left_out
        self._norm = norm
        self._first = first = int(summary.plan.intercept)
        self.lengths = lengths = centred_lengths(summary, coding)[:-1]
        self.reach = np.sqrt(squared_sensitivities(summary, factorization))
        relations = -factorization.mixes[left_out].T * factorization.kept[:, None]
        remainders = factorization.remainders[left_out]

        effects = abs(relations) * lengths[:, None]
        errors = np.outer(self.reach, np.sqrt(remainders**2 @ summary.error_bound**2))
        # An entry that only fits rounding would count for much on a column of far smaller units.
        floors = abs(remainders) @ factorization.noise / 10
        is_noise = (effects <= floors) | (abs(relations) <= errors)
        is_noise[:first] = False
        if first:
            means = coding.matrix.times(summary.sums)[0, :-1] / summary.total_weight
            relations[0] += means @ (relations * is_noise)
        self.relations = relations * ~is_noise
        """K, with a row for every column: 0 for those that were not kept."""
        self._errors = (errors + EPSILON * abs(relations)) * ~is_noise

    @property
    def steepest(self) -> float:
        """The largest entry of K in the norm's units, as a power of two."""
        rows, columns = np.nonzero(self.relations[self._first :])
        rows += self._first
        exponents = self._norm.exponents
        powers = np.frexp(self.relations[rows, columns])[1]
        return float((powers + exponents[rows] - exponents[self.left_out[columns]]).max(initial=0))

    def shares(self, coef: Array) -> Array:
        """The t of least norm, among all that fit as these coefficients do."""
        return self._shares(self.relations, self._without_shares(coef))

    def shortened(self, coef: Array) -> Array:
        """The coefficients of least norm that fit as these do."""
        return self._shortened(self.relations, self._without_shares(coef))

    def doubt(self, coef: Array, errors: Array) -> Array:
        """The errors of one `shortened` vector, from its own `errors` and from those of K."""
        base = self._without_shares(coef[:, None])
        base_errors = errors[:, None] + EPSILON * abs(base)
        answer = self._shortened(self.relations, base)
        random = np.random.default_rng(0)
        worst = np.zeros(answer.shape)
        for _ in range(_TRIALS):
            relations = self.relations + self._errors * random.standard_normal(self._errors.shape)
            shaken = base + base_errors * random.standard_normal(base.shape)
            worst = np.maximum(worst, abs(self._shortened(relations, shaken) - answer))
        return (_CAUTION * worst + base_errors)[:, 0]

    def _without_shares(self, coef: Array) -> Array:
        base = coef + self.relations @ coef[self.left_out]
        base[self.left_out] = 0
        return base

    def _shortened(self, relations: Array, base: Array) -> Array:
        shares = self._shares(relations, base)
        shortened = base - relations @ shares
        shortened[self.left_out] = shares
        return shortened

    def _shares(self, relations: Array, base: Array) -> Array:
        shares = np.zeros((len(self.left_out), base.shape[1]))
        for kept, tied in self._groups:
            norm = self._norm.take(np.append(kept, self.left_out[tied]))
            powers = np.maximum(norm.exponents - norm.exponents.max(), _LIGHTEST)
            weights = np.ldexp(norm.fractions, powers)[:, None]
            of_kept, of_tied = np.split(weights, [len(kept)])
            weighted = relations[np.ix_(kept, tied)] * of_kept / of_tied.T
            shares[tied] = _least_shares(weighted, base[kept] * of_kept) / of_tied
        return shares

    @cached_property
    def _groups(self) -> list[tuple[Array, Array]]:
        """Solving for unrelated columns together would only mix their rounding."""
        is_tied = self.relations != 0
        is_tied[: self._first] = False
        return list(_connected(is_tied))


def _connected(is_tied: Array) -> Iterator[tuple[Array, Array]]:
    """The rows and columns of each block of a pattern, of those that have an entry."""
    if not is_tied.any():
        return
    pattern = sparse.csr_array(is_tied)
    links = sparse.block_array([[None, pattern], [pattern.T, None]])
    labels = sparse.csgraph.connected_components(links, directed=False)[1]
    of_rows, of_columns = np.split(labels, [len(is_tied)])
    for label in np.intersect1d(of_rows, of_columns):
        yield np.flatnonzero(of_rows == label), np.flatnonzero(of_columns == label)


def _least_shares(relations: Array, base: Array) -> Array:
    """The t that minimises ‖base - K t‖² + ‖t‖², by the smaller of two factorisations."""
    kept, tied = relations.shape
    if tied <= kept:
        orthonormal, triangle, order = graded_qr(np.vstack([relations, np.eye(tied)]))
        shares = np.empty((tied, base.shape[1]))
        shares[order] = linalg.solve_triangular(triangle, orthonormal[:kept].T @ base)
        return shares
    # The shortest (b, t) with b + K t = base.
    orthonormal, triangle, order = graded_qr(np.vstack([np.eye(kept), relations.T]))
    return orthonormal[kept:] @ linalg.solve_triangular(triangle, base[order], trans="T")


def centred_lengths(summary: Summary, coding: Coding) -> Array:
    """‖xⱼ‖ and last ‖y‖, near enough; about a typical value, if there is an intercept."""
    matrix = coding.matrix
    sizes = abs(matrix.values[0]) * summary.norms[matrix.indices]
    sizes *= (matrix.indices > 0) | (not summary.plan.intercept)
    return np.hypot.reduceat(sizes, matrix.starts[:-1])
