"""Each term's share of R²: what it adds, averaged over the orders in which the terms can enter.

That is the Shapley value of Lindeman, Merenda and Gold (1980). An interaction follows its parts.
"""

from typing import NamedTuple

import numpy as np

from lineal.errors import DataError
from lineal.kernels import Array
from lineal.solvers.subsets.candidates import SINGULAR, Candidates, triangle_of, upper_factor

MOST_EXACT = 20
"""Terms."""
_MOST_CELLS = 40_000_000
"""Of all the subsets' matrices at one time."""
_MOST_COLUMNS = 1_000
_SAMPLING_WORK = 5e9
"""Orders times cubed columns."""
_FEWEST_ORDERS = 50
_MOST_ORDERS = 10_000
_SWEEPS = 100
"""Of shuffling the orders, where some terms must follow others."""


class Shares(NamedTuple):
    """Of the variation that the intercept, or the absorbed effects, leave."""

    values: Array
    error: float
    """The largest standard error, if the orders were sampled; otherwise 0."""


def shapley_shares(candidates: Candidates) -> Shares:
    """Exact up to `MOST_EXACT` terms, unless many of them are wide."""
    sizes = candidates.sizes
    if sizes.sum() > _MOST_COLUMNS:
        raise DataError(
            f"The terms have {sizes.sum():,} columns, and shares are found for up to "
            f"{_MOST_COLUMNS:,}. Absorb the largest category, after a bar."
        )
    total = candidates.explained + candidates.rss
    if not total or not len(sizes):
        return Shares(np.full(len(sizes), np.nan), 0.0)
    order = np.argsort(-sizes, kind="stable")  # The wide ones go while there are few subsets.
    columns = np.column_stack([candidates.matrix(order), candidates.target / np.sqrt(total)])
    widths = 1 + np.cumsum(sizes[order][::-1])[::-1]
    is_few = len(sizes) <= MOST_EXACT
    is_small = is_few and (2.0 ** np.arange(len(sizes)) * widths**2).max() <= _MOST_CELLS
    method = _exact if is_small else _sampled
    values, error = method(columns, sizes[order], candidates.needs[np.ix_(order, order)])
    return Shares(values[np.argsort(order)], error)


def _left_by_every_subset(columns: Array, sizes: Array) -> Array:
    """The target's sum of squares after each subset. Bit i of its position is term i.

    Each subset of the terms so far has the triangle of a QR of what it leaves of the later columns.
    The last axis runs over the subsets.
    """
    triangles = triangle_of(columns, is_raised=False)[:, :, None]
    for size in sizes:
        with_term = without_term = triangles
        for _ in range(size):
            without_term = _skipping_first(without_term)
            is_redundant = abs(with_term[0, 0]) < SINGULAR
            taken = with_term[1:, 1:].copy()
            taken[:, :, is_redundant] = _skipping_first(with_term[:, :, is_redundant])
            with_term = taken
        triangles = np.concatenate([without_term, with_term], axis=2)
    return triangles[0, 0] ** 2


def _skipping_first(triangles: Array) -> Array:
    """The triangles without their first column, made triangular again by Givens' rotations."""
    rest = triangles[:, 1:].copy()
    for j in range(len(rest) - 1):
        upper, lower = rest[j, j:], rest[j + 1, j:]
        length = np.hypot(upper[0], lower[0])
        cosine = np.divide(upper[0], length, out=np.ones_like(length), where=length > 0)
        sine = np.divide(lower[0], length, out=np.zeros_like(length), where=length > 0)
        upper[:], lower[:] = cosine * upper + sine * lower, cosine * lower - sine * upper
    return rest[:-1]


def _exact(columns: Array, sizes: Array, needs: Array) -> Shares:
    """A term's step from a subset counts by the ways to reach that, times the ways to go on."""
    left = _left_by_every_subset(columns, sizes)
    count = len(sizes)
    bits = 1 << np.arange(count)
    needed = needs @ bits
    subsets = np.arange(len(left))
    members = np.bitwise_count(subsets)
    layers = [subsets[members == k] for k in range(count)]

    def open_to(term: int, layer: Array) -> Array:
        """The subsets that lack the term, and have all that it needs."""
        return layer[layer & (bits[term] | needed[term]) == needed[term]]

    to_reach = np.zeros(len(left))
    to_reach[0] = 1
    for layer in layers:
        for term in range(count):
            before = open_to(term, layer)
            to_reach[before | bits[term]] += to_reach[before]
    to_finish = np.zeros(len(left))
    to_finish[-1] = 1
    shares = np.zeros(count)
    for layer in reversed(layers):
        for term in range(count):
            before = open_to(term, layer)
            after = before | bits[term]
            to_finish[before] += to_finish[after]
            shares[term] += (to_reach[before] * to_finish[after]) @ (left[before] - left[after])
    return Shares(shares.clip(min=0) / to_reach[-1], 0.0)


def _sampled(columns: Array, sizes: Array, needs: Array) -> Shares:
    """One QR gives what each term adds in one order."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    triangle = triangle_of(columns, is_raised=True)
    count = int(np.clip(_SAMPLING_WORK / len(triangle) ** 3, _FEWEST_ORDERS, _MOST_ORDERS))
    added = np.zeros((count, len(sizes)))
    for row, order in zip(added, _random_orders(count, needs), strict=True):
        in_order = np.argsort(np.argsort(order)[owners], kind="stable")
        effects = upper_factor(triangle[:, np.append(in_order, -1)])[:-1, -1]
        row[:] = np.bincount(owners[in_order], effects**2, len(sizes))
    return Shares(added.mean(axis=0), float(added.std(axis=0).max() / np.sqrt(count)))


def _random_orders(count: int, needs: Array) -> Array:
    """Orders in which each term follows those that it needs, all about equally likely.

    Each term has a time from 0 to 1, which is drawn again and again between those of the terms
    that it must follow and precede. That is Gibbs sampling from the uniform law on such times.
    """
    random = np.random.default_rng(0)
    times = random.random((len(needs), count))
    bound = np.flatnonzero(needs.any(axis=0) | needs.any(axis=1))
    depths = needs.sum(axis=1)[bound, None]
    times[bound] = (depths + times[bound]) / (depths.max(initial=0) + 1)
    for _ in range(_SWEEPS):
        for term in bound:
            low = times[needs[term]].max(axis=0, initial=0)
            high = times[needs[:, term]].min(axis=0, initial=1)
            times[term] = random.uniform(low, high)
    return np.argsort(times.T, axis=1)
