"""The branch and bound, native and twin, against every subset."""

import itertools

import numpy as np
import pytest

from lineal.kernels.subsets import search_subsets

PLENTY = 10**12


def problem(seed, sizes, correlation):
    """The R of some columns and a target, whose effects are alike enough to make close calls."""
    random = np.random.default_rng(seed)
    width = sum(sizes)
    X = random.normal(size=(3 * width, width))
    X += correlation * random.normal(size=(3 * width, 2)) @ random.normal(size=(2, width))
    y = X @ random.choice([-1, 1], width) + seed % 3 * 3 * random.normal(size=3 * width)
    return np.linalg.qr(np.column_stack([X, y]), mode="r")


def every_subset(triangle, sizes, needs):
    """The size and the sum of squares of each that has what it needs."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    found = {}
    for is_in in map(np.array, itertools.product([False, True], repeat=len(sizes))):
        if is_in.any() and not needs[is_in][:, ~is_in].any():
            columns = triangle[:, np.append(is_in[owners], True)]
            left = np.linalg.qr(columns, mode="r")[-1, -1] ** 2
            found[tuple(np.flatnonzero(is_in).tolist())] = (columns.shape[1] - 1, left)
    return found


@pytest.mark.parametrize("correlation", [0, 5])
@pytest.mark.parametrize(
    ("sizes", "pairs"),
    [
        ([1] * 9, []),
        ([1, 3, 1, 2, 4, 1, 2, 1], []),
        ([1, 2, 1, 1, 1, 1, 2, 1, 2], [(4, 3), (5, 3), (5, 4), (6, 0), (6, 1), (8, 1), (8, 2)]),
    ],
)
def test_it_finds_the_best_subset_of_each_size(kernels, sizes, pairs, correlation):
    sizes = np.array(sizes)
    needs = np.zeros((len(sizes),) * 2, bool)
    for pair in pairs:
        needs[pair] = True
    to_beat = np.full(sizes.sum() + 1, np.inf)
    for seed in range(3):
        triangle = problem(seed, sizes, correlation)
        allowed = every_subset(triangle, sizes, needs)
        worst_first = sorted(allowed, key=lambda members: -allowed[members][1])
        expected = {allowed[members][0]: members for members in worst_first}
        assert search_subsets(triangle, sizes, needs, to_beat, 0.0, PLENTY) == (expected, True)


def test_it_gives_only_what_beats_the_mark_and_says_when_it_stopped_early(kernels):
    sizes = np.ones(9, np.int64)
    needs = np.zeros((9, 9), bool)
    triangle = problem(1, sizes, 5)
    allowed = every_subset(triangle, sizes, needs)
    least = [min(left for size, left in allowed.values() if size == k) for k in range(1, 10)]
    to_beat = np.append(0, least) * np.tile([0.999, 1.001], 5)
    found, is_complete = search_subsets(triangle, sizes, needs, to_beat, 0.0, PLENTY)
    assert is_complete and sorted(found) == [1, 3, 5, 7, 9]
    assert not search_subsets(triangle, sizes, needs, to_beat, 0.0, 100)[1]
