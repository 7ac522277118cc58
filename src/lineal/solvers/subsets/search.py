"""The subset with the least sum of squares for each number of columns.

The exact search is branch and bound on the tree of Gatu and Kontoghiorghes (2006). A node is a list
of candidates, of which the first few are fixed. One QR gives the RSS of each of its leading parts.
Each child drops one candidate and fixes those before it, and no subset under a child fits better
than the child itself. Strong candidates come first, so that the largest branches are cut soonest.
"""

from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.solvers.subsets.candidates import (
    SINGULAR,
    Candidates,
    orthonormal,
    triangle_of,
    upper_factor,
    without,
)

MOST_EXACT = 40
"""Candidates."""
_MOST_WORK = 1e11
"""Nodes times cubed columns, which is some minutes."""
_BATCH_CELLS = 200_000
"""The nodes that are factorised together hold about so many numbers."""


class Best(NamedTuple):
    """For each number of columns, the best subset that was found."""

    subsets: dict[int, tuple[int, ...]]
    is_exact: bool


def best_subsets(candidates: Candidates) -> Best:
    """Exact up to `MOST_EXACT` candidates, and by forward steps beyond."""
    stepwise = _forward(candidates)
    if not 1 < len(candidates.members) <= MOST_EXACT:
        return Best(stepwise, is_exact=len(candidates.members) <= 1)
    return _Tree(candidates).search(start=stepwise[max(stepwise)])


def _forward(candidates: Candidates) -> dict[int, tuple[int, ...]]:
    """Adds, each time, the candidate that explains the most for each of its columns."""
    members = candidates.members
    edges = np.append(0, np.cumsum(candidates.sizes))
    columns = candidates.matrix(range(len(members)))
    rest = candidates.target
    chosen: list[int] = []
    waiting = dict.fromkeys(range(len(members)))
    found: dict[int, tuple[int, ...]] = {0: ()}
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


class _Nodes(NamedTuple):
    """Some nodes. Each array has a row for each, and a column for each candidate."""

    is_in: Array
    is_fixed: Array
    strength: Array
    """What dropping each cost in the parent, which orders those that are not fixed."""
    bound: Array
    """One number: no subset under the node leaves less."""

    def take(self, which: Array | slice) -> "_Nodes":
        return _Nodes(*(each[which] for each in self))


class _Tree:
    """The search. Its sums of squares are those beyond what all the terms leave."""

    def __init__(self, candidates: Candidates) -> None:
        count = len(candidates.members)
        self._sizes = candidates.sizes
        self._owners = np.repeat(np.arange(count), self._sizes)
        width = len(self._owners)
        both = np.column_stack([candidates.matrix(range(count)), candidates.target])
        self._columns = triangle_of(both, is_raised=True).T
        """One to a row, with the target last."""
        self._needs = candidates.needs
        reachable = {0}
        for member in candidates.members:
            reachable |= {size + len(member.columns) for size in reachable}
        self._least = np.full(width + 1, -np.inf)
        self._least[sorted(reachable - {0})] = np.inf
        """For each size, the least that any subset has left so far."""
        self._subsets: dict[int, tuple[int, ...]] = {0: ()}

    def search(self, start: tuple[int, ...]) -> Best:
        """`start` has all the candidates, with those that seem strongest first."""
        count = len(start)
        width = len(self._owners)
        strength = -np.argsort(start)[None].astype(float)
        stack = [
            _Nodes(np.ones((1, count), bool), np.zeros((1, count), bool), strength, np.zeros(1))
        ]
        at_once = max(1, _BATCH_CELLS // (width + 1) ** 2)
        visited = 0
        while stack and visited * width**3 < _MOST_WORK:
            nodes = stack.pop()
            while stack and len(nodes.bound) < at_once:
                nodes = _Nodes(*map(np.concatenate, zip(stack.pop(), nodes, strict=True)))
            if len(nodes.bound) > at_once:
                stack.append(nodes.take(slice(-at_once)))
                nodes = nodes.take(slice(-at_once, None))
            nodes = self._promising(nodes)
            if len(nodes.bound):
                visited += len(nodes.bound)
                stack.append(self._promising(self._children(nodes)))
        return Best(dict(sorted(self._subsets.items())), is_exact=not stack)

    def _promising(self, nodes: _Nodes) -> _Nodes:
        """Those that may hold a better subset of one of their sizes."""
        sizes = np.arange(len(self._least))
        fewest = (nodes.is_fixed @ self._sizes)[:, None]
        most = (nodes.is_in @ self._sizes)[:, None]
        may_win = (fewest < sizes) & (sizes <= most) & (nodes.bound[:, None] < self._least)
        return nodes.take(np.flatnonzero(may_win.any(axis=1)))

    def _children(self, nodes: _Nodes) -> _Nodes:
        """Factorises the nodes, and notes any leading part that is the best of its size."""
        priority = np.where(nodes.is_fixed, np.inf, np.where(nodes.is_in, nodes.strength, -np.inf))
        order = np.argsort(-priority, axis=1, kind="stable")
        place = np.argsort(order, axis=1)
        widths = nodes.is_in @ self._sizes
        columns = np.argsort(place[:, self._owners], axis=1, kind="stable")[:, : widths.max()]
        with_target = np.pad(columns, ((0, 0), (0, 1)), constant_values=-1)
        triangles = upper_factor(self._columns[with_target].swapaxes(1, 2))
        effects = triangles[:, :, -1]
        left = np.cumsum(effects[:, ::-1] ** 2, axis=1)[:, ::-1]  # by the first 0, 1, ... columns
        self._note_leading_parts(order, place, nodes.is_in.sum(axis=1), left)

        # Dropping a column costs its squared coefficient over its variance. A group costs no less.
        is_own = np.arange(columns.shape[1]) < widths[:, None]
        inverses = np.linalg.inv(triangles[:, :-1, :-1]) * is_own[:, None]
        coef = np.einsum("nij,nj->ni", inverses, effects[:, :-1])
        variances = np.einsum("nij,nij->ni", inverses, inverses)
        of_columns = np.divide(coef**2, variances, out=np.zeros_like(coef), where=is_own)
        costs = np.zeros(order.shape)
        each = np.arange(len(order))
        np.maximum.at(costs, (each[:, None], self._owners[columns]), of_columns)

        parent, dropped = np.nonzero(nodes.is_in & ~nodes.is_fixed)
        goes = self._needs[:, dropped].T | (np.arange(order.shape[1]) == dropped[:, None])
        is_fixed = place[parent] < place[parent, dropped][:, None]
        bound = left[each, widths][parent] + costs[parent, dropped]
        children = _Nodes(nodes.is_in[parent] & ~goes, is_fixed, costs[parent], bound)
        return children.take(~(is_fixed & goes).any(axis=1))

    def _note_leading_parts(self, order: Array, place: Array, counts: Array, left: Array) -> None:
        positions = np.arange(order.shape[1])
        is_part = positions < counts[:, None]
        if self._needs.any():
            last_needed = (self._needs * place[:, None]).max(axis=2)
            in_order = np.take_along_axis(last_needed, order, axis=1)
            is_part &= np.maximum.accumulate(in_order, axis=1) <= positions
        node, end = np.nonzero(is_part)
        sizes = np.cumsum(self._sizes[order], axis=1)[node, end]
        squares = left[node, sizes]
        for i in np.flatnonzero(squares < self._least[sizes]):
            if squares[i] < self._least[sizes[i]]:
                self._least[sizes[i]] = squares[i]
                self._subsets[int(sizes[i])] = tuple(order[node[i], : end[i] + 1].tolist())
