"""The order in which a model's factors are eliminated, and that elimination at one Ψ.

The factor with the most effects goes first, and then each that the last is nested in. Their levels
stay apart, so the work follows their number. Any others are crossed, and leave a dense matrix.
"""

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from lineal.errors import DataError
from lineal.kernels import Array
from lineal.kernels.links import Links
from lineal.solvers.mixed.stages import BlockStage, DenseStage, Slopes
from lineal.solvers.mixed.system import System
from lineal.support.memory import require_memory

MOST_CROSSED = 10_000
"""Columns of the dense matrix. A step of the search then takes about a minute."""
_SMALL_FRONTS = 100_000
_LARGEST_FRONTS = 20_000_000
"""Crossed factors join the fronts if that leaves so few numbers; or, to keep a second factor out
of the dense matrix, so many."""
_DENSE_COPIES = 9


class Layout:
    """A system's products, arranged for elimination."""

    def __init__(self, system: System) -> None:
        self.system = system
        groupings = system.groupings
        self.widths = [each.size * len(each.levels) for each in groupings]
        order = sorted(range(len(groupings)), key=lambda f: -len(groupings[f].levels))
        first = max(order, key=self.widths.__getitem__)
        self.chain = [first]
        """The factors that are eliminated level by level."""
        for factor in order:
            if factor != first and self._is_nested(self.chain[-1], factor):
                self.chain.append(factor)
        n_crossed = sum(self.widths) - sum(self.widths[f] for f in self.chain)
        cells = n_crossed * self.widths[first]
        is_linked = cells > (_SMALL_FRONTS if len(self.chain) == 1 else _LARGEST_FRONTS)
        if is_linked:
            del self.chain[1:]
        self.crossed = [factor for factor in order if factor not in self.chain]
        ends = itertools.accumulate((self.widths[f] for f in self.crossed), initial=0)
        *starts, self.n_crossed = ends
        self._starts = dict(zip(self.crossed, starts, strict=True))
        _check_crossed(self.n_crossed)

        self.links = self._links_of(first) if is_linked else None
        self.fronts = [self._front(position) for position in range(len(self.chain))]
        self.parents = list(itertools.starmap(self.parents_of, itertools.pairwise(self.chain)))
        self.dense = self._dense()

    def _is_nested(self, inner: int, outer: int) -> bool:
        return len(self.system.meetings(inner, outer).first) == len(
            self.system.groupings[inner].levels
        )

    def parents_of(self, inner: int, outer: int) -> Array:
        """For each level of one factor, the level of another that it is nested in."""
        meetings = self.system.meetings(inner, outer)
        parents = np.empty(len(meetings.first), np.intp)
        parents[meetings.first] = meetings.second
        return parents

    def _places(self, factor: int, levels: Array) -> Array:
        """The dense column of each effect of these levels of a crossed factor."""
        grouping = self.system.groupings[factor]
        return (
            self._starts[factor] + np.arange(grouping.size)[:, None] * len(grouping.levels) + levels
        )

    def _links_of(self, factor: int) -> Links:
        levels, columns, values = [], [], []
        for other in self.crossed:
            meetings = self.system.meetings(factor, other)
            places = self._places(other, meetings.second)
            levels.append(np.tile(meetings.first, len(places)))
            columns.append(places.ravel())
            values.append(meetings.sums.reshape(len(meetings.sums), -1).T)
        shape = len(self.system.groupings[factor].levels), self.n_crossed
        return Links(np.concatenate(levels), np.concatenate(columns), np.vstack(values), shape)

    def _front(self, position: int) -> Array:
        """That of a factor in the chain, before any nested in it is added."""
        factor, *outer = self.chain[position:]
        grouping = self.system.groupings[factor]
        count = len(grouping.levels)
        parts = [grouping.own]
        for other in outer:
            meetings = self.system.meetings(factor, other)
            parts.append(meetings.sums[:, :, np.argsort(meetings.first)])
        height = sum(part.shape[1] for part in parts)
        if self.links is None:
            parts.append(np.zeros((grouping.size, self.n_crossed, count)))
            for other in self.crossed:
                meetings = self.system.meetings(factor, other)
                parts[-1][:, self._places(other, meetings.second), meetings.first] = meetings.sums
        own_rows = np.concatenate([*parts, grouping.with_fixed], axis=1)
        front = np.zeros((height, *own_rows.shape[1:]))
        front[: grouping.size] = own_rows
        front[grouping.size :, : grouping.size] = own_rows[:, grouping.size : height].swapaxes(0, 1)
        return front

    def _dense(self) -> Array:
        """The products of the crossed factors' columns, and then of D."""
        system = self.system
        width = self.n_crossed
        dense = np.zeros((width + system.rank + 1,) * 2)
        dense[width:, width:] = np.diag([*np.ones(system.rank), system.rss])
        for factor in self.crossed:
            grouping = system.groupings[factor]
            places = self._places(factor, np.arange(len(grouping.levels)))
            dense[places[:, None], places] = grouping.own
            dense[places, width:] = grouping.with_fixed.swapaxes(1, 2)
        dense[width:, :width] = dense[:width, width:].T
        for one, other in itertools.permutations(self.crossed, 2):
            meetings = system.meetings(one, other)
            rows = self._places(one, meetings.first)
            dense[rows[:, None], self._places(other, meetings.second)] = meetings.sums
        return dense


def _check_crossed(width: int) -> None:
    if width > MOST_CROSSED:
        raise DataError(
            f"Beside the largest factor, the crossed ones have {width:,} effects, and the limit is "
            f"{MOST_CROSSED:,}. If they are only to be controlled for, absorb them: y ~ x | a + b."
        )
    require_memory(
        _DENSE_COPIES * 8 * width**2, f"Crossing {width:,} effects", "Absorb them: y ~ x | a + b."
    )


class Elimination:
    """Every factor eliminated, given each one's Λ. It raises LinAlgError if rounding defeats it."""

    def __init__(self, layout: Layout, roots: Sequence[Array]) -> None:
        self._layout = layout
        dense = layout.dense.copy()
        self._stages: list[BlockStage] = []
        for position, factor in enumerate(layout.chain):
            front = layout.fronts[position]
            if position:
                passed = self._stages[-1].passed_up
                parents = layout.parents[position - 1]
                added = [np.bincount(parents, each) for each in passed.reshape(-1, len(parents))]
                front = front + np.reshape(added, front.shape)
            self._stages.append(BlockStage(front, roots[factor], layout.links, dense))
        counts = [len(layout.system.groupings[factor].levels) for factor in layout.crossed]
        self._top = DenseStage(dense, [roots[factor] for factor in layout.crossed], counts)
        of_chain = sum(stage.log_determinant for stage in self._stages)
        self.log_determinant = of_chain + self._top.log_determinant
        self.fixed = (self._top.fixed + self._top.fixed.T) / 2
        """Dᵀ V⁻¹ D."""

    def back(self, of_fixed: Array, with_adjoints: bool = True) -> list[Slopes]:
        """Each factor's slopes, for a deviance whose derivative by `fixed` is this."""
        layout = self._layout
        of_crossed, of_dense = self._top.back(of_fixed)
        found = dict(zip(layout.crossed, of_crossed, strict=True))
        of_front = np.zeros(0)
        for position in reversed(range(len(layout.chain))):
            if position < len(layout.parents):
                of_front = of_front.take(layout.parents[position], axis=2)
            slopes, of_front = self._stages[position].back(
                of_front, of_dense, len(of_fixed), with_adjoints or position > 0
            )
            found[layout.chain[position]] = slopes
        return [found[factor] for factor in sorted(found)]

    def conditional_variances(self, columns: Sequence[Any]) -> Array:
        """For some rows, the variance of Z b over σ², given the data and the fixed effects.

        `columns` has each factor's part of Z, sparse, with its effects one after another.
        """
        layout = self._layout
        left = sparse.hstack([columns[factor] for factor in layout.chain + layout.crossed], "csr")
        variances = np.zeros(left.shape[0])
        for conditional, couplings in self._as_sparse:
            own = left[:, : conditional.shape[0]]
            solved = own @ conditional
            variances += solved.multiply(own).sum(axis=1)
            left = left[:, conditional.shape[0] :] - solved @ couplings
        if layout.n_crossed:
            variances += left.multiply(left @ self._top.conditional).sum(axis=1)
        return variances

    @cached_property
    def _as_sparse(self) -> list[tuple[Any, Any]]:
        """K and B of each factor in the chain."""
        layout = self._layout
        found = []
        for position, stage in enumerate(self._stages):
            factor, *outer = layout.chain[position:]
            width = 0
            places = [np.zeros((0, stage.conditional.shape[2]), np.intp)]
            for other in outer:
                grouping = layout.system.groupings[other]
                effects = np.arange(grouping.size)[:, None] * len(grouping.levels)
                places.append(width + effects + layout.parents_of(factor, other))
                width += layout.widths[other]
            blocks = [list(map(sparse.diags_array, row)) for row in stage.conditional]
            couplings = stage.couplings(
                np.vstack(places), width + layout.n_crossed, layout.n_crossed
            )
            found.append((sparse.block_array(blocks, format="csr"), couplings))
        return found
