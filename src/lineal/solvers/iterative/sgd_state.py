"""Runs stochastic descent's steps over a store of rows."""

from collections.abc import Iterator

import numpy as np

from lineal.kernels.arrays import Array
from lineal.kernels.row_passes import Frame, Slab, descend, read_dense, read_weights
from lineal.solvers.matrix.chunks import joined
from lineal.solvers.matrix.design_operator import DesignOperator


class SgdState:
    """The current iterate. A row's weight is scaled so that the mean weight is 1."""

    def __init__(
        self, working: DesignOperator, batch: int, damped: bool, random: np.random.Generator | None
    ) -> None:
        self._working, self._damped, self._random = working, damped, random
        stored, frame = working.stored, working.frame
        self.batch = min(batch, stored.store.rows)
        weight_scale = frame.weight_scale * stored.store.rows
        self._frame = Frame(frame.shift * stored.intercept, frame.scale, weight_scale)
        # Mixed rows have no constant entry, so they get an idle one in front.
        self._pad = int(working.mixing is not None)
        self._coef = np.zeros(len(frame.scale) + self._pad)
        self._lag, self._steps, self._seen = np.zeros(len(self._coef)), 0, 0
        with np.errstate(all="ignore"):
            shifted = stored.survey.mean - self._frame.shift
            self.lengths = np.hypot(shifted, stored.survey.spread) * frame.scale
        """The root mean square of each entry of a row, before any mixing."""
        if random is not None:
            stored.store.deal(random)

    def theta(self, averaged: bool = False) -> Array:
        """The last iterate, or the mean of the last epoch's."""
        return (self._coef - self._lag / self._steps if averaged else self._coef.copy())[
            self._pad :
        ]

    def move(self, change: Array) -> None:
        """Moves the last iterate, and the mean with it."""
        self._coef[self._pad :] += change

    def warm_up(self, rate: float, rows: int) -> None:
        """Steps on about that many random rows."""
        assert self._random is not None
        store = self._working.stored.store
        slab = store.chunk(int(self._random.integers(len(store))))
        self._run(slab, self._random.integers(slab.rows, size=rows), rate)

    def epoch(self, rate: float) -> bool:
        """One step for each batch of rows. False if it stopped early, having blown up."""
        self._lag[:], self._steps = 0, 0
        return all(self._run(slab, order, rate) for slab, order in self._piles())

    def safe_rate(self) -> float:
        """1 / max w ‖z‖², at which no row's step overshoots."""
        longest, frame = 0.0, self._frame
        for pile in self._working.stored.store:
            step = max(1, 1_000_000 * pile.rows // pile.cells)
            for start in range(0, pile.rows, step):
                slab = pile.take(slice(start, start + step))
                lengths = np.square(read_dense(slab, frame)[:, :-1]).sum(axis=1)
                if slab.sparse is not None:
                    lengths += slab.sparse.power(2) @ frame.scale[slab.head :] ** 2
                longest = max(longest, float((lengths * read_weights(slab, frame)).max()))
        return 1 / longest

    def _piles(self) -> Iterator[tuple[Slab, Array]]:
        """A pile's spare rows join the next, so that only the last batch is short."""
        store, random, left = self._working.stored.store, self._random, list[Slab]()
        indices = np.arange(len(store)) if random is None else random.permutation(len(store))
        for index in indices:
            slab = joined([*left, store.chunk(int(index))])
            order = np.arange(slab.rows) if random is None else random.permutation(slab.rows)
            spare = 0 if index == indices[-1] else slab.rows % self.batch
            left = [slab.take(order[-spare:])] if spare else []
            yield slab, order[: slab.rows - spare]

    def _run(self, slab: Slab, order: Array, rate: float) -> bool:
        start, longest = 0, max(16, (200_000 if self._pad else 20_000_000) // slab.head)
        while start < len(order):
            # The first runs are short, so that a divergence is stopped while it is still finite.
            rows = longest if self._damped else min(max(4, self._seen), longest)
            run = order[start : start + -(-rows // self.batch) * self.batch]
            rows_in, frame, at = (
                self._mixed(slab.take(run)) if self._pad else (slab, self._frame, run)
            )
            constant = float(self._working.stored.intercept and not self._pad)
            with np.errstate(all="ignore"):
                descend(
                    rows_in, frame, at, self._coef, self._lag, rate=rate, batch=self.batch,
                    damped=self._damped, constant=constant, step=self._steps,
                )  # fmt: skip
            start, self._seen = start + len(run), self._seen + len(run)
            self._steps += -(-len(run) // self.batch)
            if not self._damped and self._has_blown_up():
                return False
        return True

    def _has_blown_up(self) -> bool:
        with np.errstate(all="ignore"):
            reach = abs(self.theta() * self.lengths).max()
        return not reach <= 1e12 * self.lengths[self._working.target]

    def _mixed(self, slab: Slab) -> tuple[Slab, Frame, Array]:
        rows, frame = read_dense(slab, self._frame), self._frame
        mixed = slab._replace(dense=rows[:, :-1] @ self._working.mixing, target=rows[:, -1].copy())
        scale = np.append(np.ones(mixed.head), frame.scale[slab.head :])
        return mixed, Frame(np.zeros(len(scale)), scale, frame.weight_scale), np.arange(slab.rows)
