"""The subset of columns with the least sum of squares for each size, by branch and bound.

The tree is that of Gatu and Kontoghiorghes (2006). A node is a list of candidates, of which the
first few are fixed. One QR gives the RSS of each of its leading parts. Each child drops one
candidate and fixes those before it, and no subset under a child fits better than the child itself.
Strong candidates come first, so that the largest branches are cut soonest.

The native kernel updates its parent's QR, and also bounds the cost of dropping several candidates.
So it gets much further than the twin on the same work.
"""

from typing import NamedTuple, cast

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array

_BATCH_CELLS = 200_000
"""The nodes that the twin factorises together hold about so many numbers."""


def search_subsets(
    triangle: Array, sizes: Array, needs: Array, to_beat: Array, tie: float, work: int
) -> tuple[dict[int, tuple[int, ...]], bool]:
    """For each size at which some subset leaves less than `to_beat`, the one that leaves least.

    `triangle` is the R of independent columns and then a target. Up to 64 candidates have `sizes`
    columns each. `needs` says whether that of each row needs that of each column, an earlier one,
    whether directly or through another. Sums of squares within `tie` count as equal. A node takes
    its cubed columns from `work`, and the second result is whether the search ended within that.
    """
    least = to_beat.copy()
    if backend.native is None:
        tree = _Tree(triangle, sizes, needs, least, tie)
        is_complete = tree.search(work)
        return tree.subsets, is_complete
    bits = np.uint64(1) << np.arange(len(sizes), dtype=np.uint64)
    best = np.zeros(len(least), np.uint64)
    is_complete = backend.native.search_subsets(
        np.ascontiguousarray(triangle), sizes, needs @ bits, tie, work, least, best
    )
    found = {size: np.flatnonzero(own & bits) for size, own in enumerate(best) if own}
    return {size: tuple(members.tolist()) for size, members in found.items()}, is_complete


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
    """The twin, which factorises many nodes at a time."""

    def __init__(
        self, triangle: Array, sizes: Array, needs: Array, least: Array, tie: float
    ) -> None:
        self._sizes = sizes
        self._owners = np.repeat(np.arange(len(sizes)), sizes)
        self._columns = triangle.T
        """One to a row, with the target last."""
        self._needs = needs
        self._tie = tie
        self._least = least - tie
        """For each size, what a subset must leave less than to be the best so far."""
        self.subsets: dict[int, tuple[int, ...]] = {}

    def search(self, work: int) -> bool:
        """Whether it got to the end."""
        shape = (1, len(self._sizes))
        width = len(self._owners)
        is_in = np.ones(shape, bool)
        root = _Nodes(is_in, ~is_in, strength=np.zeros(shape), bound=np.zeros(1))
        first_children = self._children(root)  # only to learn the candidates' strengths
        stack = [root._replace(strength=first_children.strength[:1])]
        at_once = max(1, _BATCH_CELLS // (width + 1) ** 2)
        visited = 0
        while stack and visited * width**3 < work:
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
        return not stack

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
        matrices = self._columns[with_target].swapaxes(1, 2)
        triangles = cast(Array, np.linalg.qr(matrices, mode="r"))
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
                self._least[sizes[i]] = squares[i] - self._tie
                self.subsets[int(sizes[i])] = tuple(sorted(order[node[i], : end[i] + 1].tolist()))
