"""Exact medians and quartiles, of rows that are held or that are too many to hold."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.solvers.losses.pieces import Piece
from lineal.solvers.losses.sample import Start

_STANDARD_ERRORS = 4.0
"""How far each side of the sample's value a bracket reaches at first."""


def at_ranks(values: Array, masses: Array, ranks: Array) -> Array:
    """For each rank, the least value at which the running total of the masses exceeds it.

    With masses of 1 that is the value at that position in order, from 0. A rank below 0 gives -∞,
    and one past the end ∞.
    """
    if len(masses) and masses.min() == masses.max():
        positions = np.floor(ranks / masses[0]).clip(-1, len(values)).astype(np.intp)
        ordered = np.partition(values, positions.clip(0, len(values) - 1))
    else:
        order = np.argsort(values)
        positions = np.searchsorted(np.cumsum(masses[order]), ranks, side="right")
        ordered = values[order]
    return np.where(ranks < 0, -np.inf, np.append(ordered, np.inf)[positions])


class Ranking(NamedTuple):
    """A question for `order_statistics`."""

    values: Callable[[Piece], Array]
    masses: Callable[[Piece], Array]
    """All 1, for rows that have neither weights nor counts."""
    total: float
    """Of the masses of all the rows."""
    ranks: Sequence[Array]
    """In groups that are neighbours, and so share a bracket."""


class _Bracketed(NamedTuple):
    """What a pass finds for one bracket."""

    below: float
    """The mass under it."""
    inside: list[tuple[Array, Array]]
    """The values within it, and their masses."""


def order_statistics(start: Start, rankings: Sequence[Ranking]) -> list[list[Array]]:
    """`at_ranks` over all the rows, for each group of ranks of each ranking.

    The sample brackets each answer, and a pass collects the values in the brackets. It is made
    again, with wider ones, if an answer lay outside.
    """
    sample = start.sample
    held = [(each.values(sample), each.masses(sample)) for each in rankings]
    if start.is_whole:
        pairs = zip(held, rankings, strict=True)
        return [[at_ranks(*own, ranks) for ranks in each.ranks] for own, each in pairs]
    reach = _STANDARD_ERRORS / (2 * math.sqrt(len(sample)))
    while True:
        brackets = [
            _brackets(*own, [ranks[0] / each.total for ranks in each.ranks], reach)
            for own, each in zip(held, rankings, strict=True)
        ]

        def step(
            piece: Piece, brackets: list[Array] = brackets
        ) -> tuple[tuple[_Bracketed, ...], ...]:
            return tuple(map(_bracketed, [piece] * len(rankings), rankings, brackets))

        answers = [
            list(map(_answer, found, each.ranks))
            for found, each in zip(start.rows.reduce(step), rankings, strict=True)
        ]
        if all(np.isfinite(answer).all() for own in answers for answer in own) or reach > 1:
            return answers
        reach *= 3


def _brackets(values: Array, masses: Array, shares: list[float], reach: float) -> Array:
    """A row of two limits for each share."""
    ends = np.add.outer(shares, [-reach, reach]) * masses.sum()
    return at_ranks(values, masses, ends.ravel()).reshape(-1, 2)


def _bracketed(piece: Piece, ranking: Ranking, brackets: Array) -> tuple[_Bracketed, ...]:
    values = ranking.values(piece)
    masses = ranking.masses(piece)
    are_ones = piece.weights is None and piece.counts is None
    found = []
    for low, high in brackets:
        is_below = values < low
        positions = np.flatnonzero(is_below ^ (values <= high))
        inside = values[positions], masses[positions]
        if 8 * len(positions) > len(values):  # So many must be ties, which can be merged.
            distinct, which = np.unique(inside[0], return_inverse=True)
            inside = distinct, np.bincount(which, inside[1])
        below = np.count_nonzero(is_below) if are_ones else masses @ is_below
        found.append(_Bracketed(float(below), [inside]))
    return tuple(found)


def _answer(found: _Bracketed, ranks: Array) -> Array:
    values, masses = map(np.concatenate, zip(*found.inside, strict=True))
    return at_ranks(values, masses, ranks - found.below)
