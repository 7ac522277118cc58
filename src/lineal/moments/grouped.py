"""The summaries of many groups, side by side in a few arrays, for a plan without categories."""

import math

import numpy as np

from lineal.design import Basis, Plan, Rows
from lineal.kernels import Array
from lineal.kernels.cross_products import rounding
from lineal.kernels.group_solve import full_gram
from lineal.kernels.group_sums import add_runs
from lineal.kernels.runs import Runs, with_room
from lineal.moments.summary import Summary

_HEAVIEST = 2.0**24
"""How far a weight may exceed those of the rows that placed its group's origin."""


class GroupSums:
    """Each group has its own origin and scale, and is summed in extended precision."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.frames = np.zeros((0, 4, len(plan.variables)))
        """Each variable's origin, least value, greatest value and scale."""
        self.sums = np.zeros((0, 2, plan.width * (plan.width + 1) // 2))
        self.counts = np.zeros((0, 2))
        """The rows, and n, which counts their repeats."""
        self.weighing = np.zeros((0, 3))
        """The weights' exponent, Σ log w, and how many rows have a weight besides their repeats."""

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.frames, self.sums, self.counts, self.weighing

    def reserve(self, count: int) -> None:
        grown = (with_room(array, count) for array in self.arrays)
        self.frames, self.sums, self.counts, self.weighing = grown

    def add(self, rows: Rows, runs: Runs, threads: int) -> Runs:
        """Returns the runs that it left out, being too heavy to sum about their group's origin."""
        self.reserve(int(runs.groups.max()) + 1)
        if rows.weights is None:
            weights, taken, n = None, np.ones(len(runs.groups), dtype=bool), runs.sizes
            anchors = _spread(runs.starts, runs.ends)
        else:
            weights, taken, n, anchors = self._weigh(rows, runs)
        left_out = runs.take(~taken)
        if len(left_out.groups):
            runs, anchors, n = runs.take(taken), anchors[taken], n[taken]
        self.counts[:, 0][runs.groups] += runs.sizes
        self.counts[:, 1][runs.groups] += n
        products = self.plan.products
        add_runs(rows.values, weights, runs, anchors, products, self.frames, self.sums, threads)
        return left_out

    def _weigh(self, rows: Rows, runs: Runs) -> tuple[Array, Array, Array, Array]:
        """The scaled weights; then for each run, whether to take it, its n and its anchors."""
        assert rows.weights is not None
        groups, starts, weights = runs.groups, runs.starts, runs.arranged(rows.weights)
        heaviest, new = np.maximum.reduceat(weights, starts), self.counts[groups, 0] == 0
        self.weighing[groups[new], 0] = np.maximum((np.frexp(heaviest[new])[1] - 1) & ~1, -1000)
        units = np.ldexp(1.0, self.weighing[groups, 0].astype(np.int32))
        taken = heaviest / _HEAVIEST <= units
        if rows.frequency is None:
            n, logs, own = runs.sizes, np.log(weights), runs.sizes
        else:
            repeats = runs.arranged(rows.frequency)
            n, logs = np.add.reduceat(repeats, starts), repeats * np.log(weights / repeats)
            own = np.logical_or.reduceat(weights != repeats, starts)
        self.weighing[groups, 1] += np.add.reduceat(logs, starts) * taken
        self.weighing[groups, 2] += own
        # A light row may lie anywhere, so only heavy ones can stand for the weighted mean.
        heavy = np.flatnonzero(weights >= (heaviest / 16).repeat(runs.sizes))
        anchors = heavy[_spread(heavy.searchsorted(starts), heavy.searchsorted(runs.ends))]
        return weights / np.where(taken, units, np.inf).repeat(runs.sizes), taken, n, anchors

    def basis(self, group: int) -> Basis:
        origin, low, high, scale = self.frames[group].copy()
        heavy = int(self.weighing[group, 0])
        return Basis(self.plan, (), origin, 1 - np.frexp(scale)[1], heavy, low, high)

    def summary(self, group: int) -> Summary:
        gram, (rows, n) = full_gram(self.sums[group]), self.counts[group].tolist()
        error_bound = np.sqrt(abs(gram[0].diagonal()) * rounding_after(rows))
        _, log_weights, own = self.weighing[group].tolist()
        return Summary(self.basis(group), gram, {}, error_bound, int(n), log_weights, own > 0, True)


def rounding_after(rows: float) -> float:
    """ε for a sum of that many rows, whose tiles are added one after another."""
    return rounding(True) * (1 + math.sqrt(rows) / 16)


def _spread(starts: Array, ends: Array) -> Array:
    """A quarter, a half and three quarters of the way along each span."""
    sizes = ends - starts
    return np.column_stack([starts + (sizes * k >> 2) for k in (1, 2, 3)])
