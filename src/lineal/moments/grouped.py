"""The summaries of many groups, side by side in a few arrays, for a plan without categories."""

import math

import numpy as np

from lineal.design import Basis, Plan, Rows
from lineal.kernels import Array
from lineal.kernels.cross_products import rounding
from lineal.kernels.group_solve import full_gram
from lineal.kernels.group_sums import add_runs
from lineal.kernels.runs import Runs, with_room
from lineal.kernels.scales import LEAST_EXPONENT
from lineal.moments.summary import Summary

_HEAVIEST = 2.0**24
"""How far a weight may exceed those of the rows that placed its group's origin."""
_ANCHOR_RATIO = 16
"""A row may place its group's origin if it is within this factor of the heaviest."""
_ROWS, _N = range(2)
"""The columns of `GroupSums.counts`."""
_EXPONENT, _LOG_WEIGHTS, _WEIGHTED = range(3)
"""The columns of `GroupSums.weighing`."""


class GroupSums:
    """The cross-products of each group, in extended precision, in its own origin and scale.

    Every array has a row for each group.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.frames = np.zeros((0, 4, len(plan.variables)))
        """Each variable's origin, least value, greatest value and scale."""
        self.sums = np.zeros((0, 2, plan.width * (plan.width + 1) // 2))
        """The upper triangle of Σ w z zᵀ, in double-double."""
        self.counts = np.zeros((0, 2))
        """The rows, and n, which counts their repeats."""
        self.weighing = np.zeros((0, 3))
        """The weights' exponent, Σ log w, and how many rows have a weight besides their repeats."""

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.frames, self.sums, self.counts, self.weighing

    def reserve(self, count: int) -> None:
        """Make room for `count` groups."""
        grown = (with_room(array, count) for array in self.arrays)
        self.frames, self.sums, self.counts, self.weighing = grown

    def add(self, rows: Rows, runs: Runs, threads: int) -> Runs:
        """Add a batch's runs to their groups.

        Returns the runs that it left out, being too heavy to sum about their group's origin.
        """
        self.reserve(int(runs.groups.max()) + 1)
        if rows.weights is None:
            weights = None
            taken = np.ones(len(runs.groups), dtype=bool)
            n = runs.sizes
            anchors = _spread(runs.starts, runs.ends)
        else:
            weights, taken, n, anchors = self._weigh(rows, runs)
        left_out = runs.take(~taken)
        if len(left_out.groups):
            runs = runs.take(taken)
            anchors = anchors[taken]
            n = n[taken]
        self.counts[:, _ROWS][runs.groups] += runs.sizes
        self.counts[:, _N][runs.groups] += n
        add_runs(
            rows.values,
            weights,
            runs,
            anchors=anchors,
            products=self.plan.products,
            frames=self.frames,
            sums=self.sums,
            threads=threads,
        )
        return left_out

    def _weigh(self, rows: Rows, runs: Runs) -> tuple[Array, Array, Array, Array]:
        """Record the runs' weights in `weighing`.

        Returns the scaled weights; then for each run, whether to take it, its n, and its *anchors*:
        the three rows whose median becomes a new group's origin.
        """
        assert rows.weights is not None
        groups, starts = runs.groups, runs.starts
        weights = runs.arranged(rows.weights)
        heaviest = np.maximum.reduceat(weights, starts)
        is_new = self.counts[groups, _ROWS] == 0
        even_exponents = (np.frexp(heaviest[is_new])[1] - 1) & ~1  # as `weight_exponent` gives
        self.weighing[groups[is_new], _EXPONENT] = np.maximum(even_exponents, LEAST_EXPONENT)
        units = np.ldexp(1.0, self.weighing[groups, _EXPONENT].astype(np.int32))
        taken = heaviest / _HEAVIEST <= units

        if rows.frequency is None:
            n = weighted = runs.sizes
            logs = np.log(weights)
        else:
            repeats = runs.arranged(rows.frequency)
            n = np.add.reduceat(repeats, starts)
            weighted = np.logical_or.reduceat(weights != repeats, starts)
            logs = repeats * np.log(weights / repeats)
        self.weighing[groups, _LOG_WEIGHTS] += np.add.reduceat(logs, starts) * taken
        self.weighing[groups, _WEIGHTED] += weighted

        # A light row may lie anywhere, so only heavy ones can stand for the weighted mean.
        heavy = np.flatnonzero(weights >= (heaviest / _ANCHOR_RATIO).repeat(runs.sizes))
        anchors = heavy[_spread(heavy.searchsorted(starts), heavy.searchsorted(runs.ends))]
        scaled = weights / np.where(taken, units, np.inf).repeat(runs.sizes)
        return scaled, taken, n, anchors

    def basis(self, group: int) -> Basis:
        origin, low, high, scale = self.frames[group].copy()
        return Basis(
            plan=self.plan,
            levels=(),
            origin=origin,
            exponent=1 - np.frexp(scale)[1],
            weight_exponent=int(self.weighing[group, _EXPONENT]),
            low=low,
            high=high,
        )

    def summary(self, group: int) -> Summary:
        """One group's sums, as the summary of a single fit."""
        gram = full_gram(self.sums[group])
        rows, n = self.counts[group].tolist()
        _, log_weights, weighted = self.weighing[group].tolist()
        return Summary(
            basis=self.basis(group),
            dense=gram,
            tables={},
            error_bound=np.sqrt(abs(gram[0].diagonal()) * rounding_after(rows)),
            n=int(n),
            log_weights=log_weights,
            weighted=weighted > 0,
            extended=True,
        )


def rounding_after(rows: float) -> float:
    """ε for a sum of that many rows, whose tiles are added one after another."""
    return rounding(True) * (1 + math.sqrt(rows) / 16)


def _spread(starts: Array, ends: Array) -> Array:
    """A quarter, a half and three quarters of the way along each span."""
    sizes = ends - starts
    return np.column_stack([starts + (sizes * k >> 2) for k in (1, 2, 3)])
