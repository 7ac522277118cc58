"""The subset with the least sum of squares for each number of columns."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.kernels.subsets import search_subsets
from lineal.solvers.subsets import stepwise
from lineal.solvers.subsets.candidates import Candidates
from lineal.solvers.subsets.leaders import Leaders, Members

MOST_EXACT = 40
"""Candidates."""
_MOST_WORK = 20_000_000_000
"""The cubed columns of all the nodes of one search, which is some tens of seconds."""


class Proof(Enum):
    """What a search has shown to be the best."""

    EVERY_SIZE = auto()
    CHOICE = auto()
    """The subset that the criterion prefers. Those of other sizes may not be the best."""
    NOTHING = auto()


class Best(NamedTuple):
    """For each number of columns, in order, the best subset that was found."""

    subsets: dict[int, Members]
    proof: Proof


def best_subsets(candidates: Candidates, price: float, is_final: bool) -> Best:
    """By branch and bound up to `MOST_EXACT` candidates, and by steps beyond.

    The criterion is log RSS, plus `price` for each column. It `is_final` if it will make the
    choice, and is otherwise only a guide. Where there are too many close subsets to settle every
    size, a second search looks only for those that it would prefer, which cuts far more branches.
    """
    nested = stepwise.forward(candidates)
    if np.count_nonzero(candidates.sizes) <= 1:
        return Best(_tidied(candidates, nested), Proof.EVERY_SIZE)
    leaders = Leaders(candidates, nested, price)
    proof = Proof.NOTHING
    if len(candidates.members) > MOST_EXACT:
        stepwise.improve(leaders)
    elif _branch_and_bound(leaders, leaders.left):
        proof = Proof.EVERY_SIZE
    else:
        stepwise.improve(leaders)
        if is_final and _branch_and_bound(leaders, leaders.needed_to_win()):
            proof = Proof.CHOICE
    return Best(_tidied(candidates, leaders.subsets), proof)


def _tidied(candidates: Candidates, subsets: dict[int, Members]) -> dict[int, Members]:
    """In order of size, and without the members that have no columns and that no other needs."""
    has_columns = candidates.sizes > 0
    tidied = {}
    for size, members in sorted(subsets.items()):
        needs = candidates.needs[[i for i in members if has_columns[i]]]
        tidied[size] = tuple(i for i in members if has_columns[i] or needs[:, i].any())
    return tidied


def _branch_and_bound(leaders: Leaders, to_beat: Array) -> bool:
    """Offers the best subsets that leave less than `to_beat`, and says whether it saw them all."""
    candidates = leaders.candidates
    to_beat = np.where(_possible_sizes(candidates), to_beat, -np.inf)
    found, is_complete = search_subsets(
        leaders.triangle, candidates.sizes, candidates.needs, to_beat, leaders.tie, _MOST_WORK
    )
    for members in found.values():
        leaders.offer(members)
    return is_complete


def _possible_sizes(candidates: Candidates) -> Array:
    """Whether some candidates have 0, 1, ... columns in all. No branch is kept for other sizes."""
    is_possible = np.zeros(candidates.sizes.sum() + 1, bool)
    is_possible[0] = True
    for size in candidates.sizes:
        is_possible |= np.roll(is_possible, size)
    return is_possible
