"""Cross-tabulations of the absorbed factors: the total weight of the rows in each pair of levels.

They are the off-diagonal blocks of DᵀWD, where D has a dummy for each level. `panel.system` solves
for the effects from them.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from lineal.kernels import Array
from lineal.kernels.levels import add_pairs, link_columns, list_pairs
from lineal.solvers.panel.effects import Components

_FEW_LEVELS = 256
"""Against a factor with more levels, a dense row costs more than a sparse one."""
_SMALL_MATRIX = 100_000
"""A matrix with so few cells is dense however empty it is."""
_GLANCE = 1_000
"""How many levels are looked at for one that links all the others."""
_CHUNK = 16_000_000
"""Entries of which a copy in float64 is kept. Past that, a quarter as many are copied at a time."""


class Pairs:
    """A table for each two factors: ``pairs[a, b]``, where a comes before b in `order`.

    It has a row for each level of a, and a column for each level of b. It is dense if b has few
    levels and most of the pairs may occur, and otherwise CSR. Without weights it holds counts, in
    the smallest type that the fullest level needs.
    """

    def __init__(self, counts: Sequence[Array], weighted: bool) -> None:
        """`counts` has, for each factor, the rows in each level."""
        self.sizes = sizes = list(map(len, counts))
        n = int(counts[0].sum())
        self._types = [_entry_type(int(own.max()), weighted) for own in counts]
        self.order = sorted(range(len(sizes)), key=lambda f: -sizes[f])
        """The factors, from the most levels to the fewest."""
        self._dense: dict[tuple[int, int], Array] = {}
        self._sparse: dict[tuple[int, int], list[Any]] = {}
        for a, b in itertools.combinations(self.order, 2):
            if sizes[b] <= _FEW_LEVELS and sizes[a] * sizes[b] <= max(2 * n, _SMALL_MATRIX):
                self._dense[a, b] = np.zeros((sizes[a], sizes[b]), self._types[a])
            else:
                self._sparse[a, b] = []

    def add(self, codes: Sequence[Array], weights: Array | None) -> None:
        """Adds some rows in place. `codes` has their levels in each factor."""
        for (a, b), matrix in self._dense.items():
            add_pairs(codes[a], codes[b], weights, matrix)
        for (a, b), parts in self._sparse.items():
            shape = self.sizes[a], self.sizes[b]
            _push(parts, list_pairs(codes[a], codes[b], weights, shape, self._types[a]))

    def plus(self, other: "Pairs") -> "Pairs":
        both = Pairs.__new__(Pairs)
        vars(both).update(vars(self))
        both._dense = {key: matrix + other._dense[key] for key, matrix in self._dense.items()}
        both._sparse = {key: [self[key] + other[key]] for key in self._sparse}
        return both

    def __getitem__(self, key: tuple[int, int]) -> Any:
        if key in self._dense:
            return self._dense[key]
        parts = self._sparse[key]
        while len(parts) > 1:
            parts.append(parts.pop() + parts.pop())
        return parts[0]

    def links(self) -> dict[tuple[int, int], Components]:
        """The connected components of each pair of factors that has several.

        Two levels are connected if a row has both. Each key is (a, b) with a < b.
        """
        links = {}
        for a, b in itertools.combinations(self.order, 2):
            matrix = self[a, b]
            is_dense = isinstance(matrix, np.ndarray)
            if is_dense and matrix[:_GLANCE].all(axis=1).any():  # one level meets all the others
                continue
            of_b = link_columns(csr_array(_meetings(matrix)) if is_dense else matrix)
            count = int(of_b.max()) + 1
            if count == 1:
                continue
            # A level of a is in the component of any level of b that it meets.
            met = matrix.argmax(axis=1) if is_dense else matrix.indices[matrix.indptr[:-1]]
            of_a = of_b[met]
            if a < b:
                links[a, b] = Components(count, of_a, of_b)
            else:
                links[b, a] = Components(count, of_b, of_a)
        return links


def _entry_type(fullest: int, weighted: bool) -> type:
    """The smallest type for a pair's total, if no level has more than `fullest` rows."""
    if weighted or fullest >= 2**32:
        return np.float64
    return np.uint32 if fullest >= 2**8 else np.uint8


def _push(parts: list[Any], matrix: Any) -> None:
    """Appends a sparse table to `parts`, and adds up the last two while they are of like size.

    That keeps the work near linear.
    """
    parts.append(matrix)
    while len(parts) > 1 and 2 * parts[-1].nnz >= parts[-2].nnz:
        parts.append(parts.pop() + parts.pop())


def _meetings(matrix: Array) -> Array:
    """For each two columns, how many rows have both."""
    patterns = ((matrix[rows] > 0).astype(np.float32) for rows in chunks(matrix))
    return sum((each.T @ each for each in patterns), np.zeros(()))


def chunks(*matrices: Any) -> Iterator[slice]:
    """Slices of the matrices' rows, each small enough to copy as float64."""
    height = matrices[0].shape[0]
    entries = sum(matrix.size for matrix in matrices)
    step = height if entries <= _CHUNK else max(1, height * _CHUNK // (4 * entries))
    return (slice(start, start + step) for start in range(0, height, step))
