"""Good subsets of each size, by steps that add, drop or swap one candidate."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import solve_triangular

from lineal.kernels import Array
from lineal.solvers.subsets.candidates import SINGULAR, Candidates, orthonormal, without
from lineal.solvers.subsets.leaders import Leaders, Members

_MOST_WORK = 1e9
"""Members times squared columns, over the subsets that steps are tried from: some seconds."""
_LEAST_WORK = 100_000
"""What a member costs however few the columns are."""
_RIDGE = 1e-14
"""Keeps the products of dependent unit columns invertible."""


def forward(candidates: Candidates) -> dict[int, Members]:
    """Adds, each time, the candidate that explains the most for each of its columns."""
    members = candidates.members
    edges = candidates.edges
    columns = candidates.matrix(range(len(members)))
    rest = candidates.target
    chosen: list[int] = []
    waiting = dict.fromkeys(range(len(members)))
    found: dict[int, Members] = {0: ()}
    while waiting:
        lengths = np.linalg.norm(columns, axis=0)
        columns[:, lengths < SINGULAR] = 0
        of_single = (rest @ columns / np.maximum(lengths, SINGULAR)) ** 2
        gains = {}
        for i in waiting:
            if any(needed in waiting for needed in members[i].needs):
                continue
            if candidates.sizes[i] == 1:
                gains[i] = of_single[edges[i]]
            else:
                explained = rest @ orthonormal(columns[:, edges[i] : edges[i + 1]])
                gains[i] = explained @ explained / max(len(explained), 1)
        best = max(gains, key=gains.__getitem__)
        basis = orthonormal(columns[:, edges[best] : edges[best + 1]])
        columns = without(basis, columns)
        rest = without(basis, rest)
        del waiting[best]
        chosen.append(best)
        found[int(candidates.sizes[chosen].sum())] = tuple(chosen)
    return found


def improve(leaders: Leaders) -> None:
    """Takes steps from each size's leader, the best by the criterion first, until none gains.

    Once the work has run out, it goes on only from the very best.
    """
    tried: set[Members] = set()
    work = 0.0
    while True:
        ranked = leaders.ranked() if work < _MOST_WORK else leaders.ranked()[:1]
        members = next((each for each in ranked if each not in tried), None)
        if members is None:
            return
        tried.add(members)
        work += len(members) * max(len(leaders.triangle) ** 2, _LEAST_WORK)
        for neighbour in _Steps(leaders, members).promising():
            leaders.offer(neighbour)


class _Steps:
    """What each step from one subset would leave, from one QR of that subset."""

    def __init__(self, leaders: Leaders, members: Members) -> None:
        self._leaders = leaders
        self._members = members
        self._sizes = sizes = leaders.candidates.sizes
        triangle = leaders.triangle
        basis, self._factor = np.linalg.qr(triangle[:, leaders.columns_of(members)])
        self._inside = basis.T @ triangle
        """The coordinates, in the subset's basis, of every column and the target."""
        outside = without(basis, triangle)
        self._left = float(outside[:, -1] @ outside[:, -1])
        self._alike = [np.flatnonzero(sizes == size) for size in np.unique(sizes)]
        """The candidates of each size, whose gains are found together."""
        self._columns = [leaders.columns_of(own).reshape(len(own), -1) for own in self._alike]
        self._products = [_products(outside, columns) for columns in self._columns]

    def promising(self) -> list[Members]:
        """For each size, the neighbour that seems best, if it seems to beat the leader."""
        sizes = self._sizes
        needs = self._leaders.candidates.needs
        to_beat = self._leaders.left - self._leaders.tie
        found = {}
        for kept, lost in self._drops():
            size = int(sizes[list(kept)].sum())
            left = self._left + float(lost[:, -1] @ lost[:, -1])
            if left < to_beat[size]:
                to_beat[size] = left
                found[size] = kept
            is_out = np.ones(len(sizes), bool)
            is_out[list(kept)] = False
            allowed = np.flatnonzero(is_out & ~needs[:, is_out].any(axis=1))
            after = left - self._gains(lost)
            for added in allowed[after[allowed] < to_beat[size + sizes[allowed]]]:
                larger = size + int(sizes[added])
                if after[added] < to_beat[larger]:
                    to_beat[larger] = after[added]
                    found[larger] = (*kept, int(added))
        return list(found.values())

    def _drops(self) -> Iterator[tuple[Members, Array]]:
        """The subset itself, and then without each member that no other needs.

        With each come the coordinates of the columns and the target in the directions that it has
        lost, which the member's rows of the inverse of R span.
        """
        members = self._members
        yield members, self._inside[:0]
        if not members:
            return
        inverse = solve_triangular(self._factor, np.eye(len(self._factor)))
        needs = self._leaders.candidates.needs[list(members)]
        ends = np.cumsum(self._sizes[list(members)])
        for member, rows in zip(members, np.split(inverse, ends[:-1]), strict=True):
            if not needs[:, member].any():
                directions, _ = np.linalg.qr(rows.T)
                yield tuple(each for each in members if each != member), directions.T @ self._inside

    def _gains(self, lost: Array) -> Array:
        """What each candidate would add to the subset, once that has `lost` some directions."""
        gains = np.zeros(len(self._sizes))
        for alike, columns, own in zip(self._alike, self._columns, self._products, strict=True):
            products = own + _products(lost, columns)
            gram = products[:, :, :-1] + _RIDGE * np.eye(columns.shape[1])
            with_target = products[:, :, -1:]
            gains[alike] = (with_target * np.linalg.solve(gram, with_target)).sum(axis=(1, 2))
        return gains


def _products(matrix: Array, columns: Array) -> Array:
    """For each row of `columns`, the products of those with themselves and then with the last."""
    with_target = np.column_stack([columns, np.full(len(columns), -1)])
    blocks = matrix.T[with_target]
    products: Array = blocks[:, :-1] @ blocks.swapaxes(1, 2)
    return products
