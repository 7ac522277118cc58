"""Runs stochastic descent's steps over the chunks of a design matrix."""

import math
from collections.abc import Iterator

import numpy as np

from lineal.kernels import Array
from lineal.kernels.row_passes import Chunk, Scaling, descend, read_dense, read_weights
from lineal.solvers.matrix.chunks import joined
from lineal.solvers.matrix.coordinates import Coordinates

_RUN_CELLS = 20_000_000
"""The numbers that one call of the kernel steps over."""
_MIXED_RUN_CELLS = 200_000
"""The same, where the rows must first be mixed, in a copy that should stay in cache."""
_LEAST_LONG_RUN = 16
_FIRST_RUN = 4
"""In rows: the least that those limits may come to, and an undamped descent's first run."""
_PIECE_CELLS = 1_000_000
"""The numbers that are scaled at one time, to measure the rows' lengths."""
_BLOWN_UP = 1e12
"""A term so many times as large as the target means that the steps are diverging."""


class SgdState:
    """The current iterate. A row's weight is scaled so that the mean weight is 1.

    A `damped` step is shortened where its rows are long, so that it cannot overshoot. With
    `random`, each epoch takes the rows in a new order.
    """

    def __init__(
        self, design: Coordinates, batch: int, damped: bool, random: np.random.Generator | None
    ) -> None:
        matrix = design.matrix
        scaling = design.scaling
        self._design = design
        self._damped = damped
        self._random = random
        self.batch = min(batch, matrix.chunks.rows)
        """The rows in one step."""
        weight_scale = scaling.weight_scale * matrix.chunks.rows
        self._scaling = Scaling(scaling.shift * matrix.intercept, scaling.scale, weight_scale)
        self._is_mixed = design.mixing is not None
        self._pad = int(self._is_mixed)
        """Mixed rows have no constant entry, so they get an idle one in front."""
        self._coef = np.zeros(len(scaling.scale) + self._pad)
        self._lag = np.zeros(len(self._coef))
        """The sum of how far the last iterate is ahead of each of this epoch's."""
        self._steps = 0
        """In this epoch."""
        self._rows_seen = 0
        """In all the epochs."""
        with np.errstate(all="ignore"):
            shifted = matrix.stats.mean - self._scaling.shift
            self.lengths = np.hypot(shifted, matrix.stats.spread) * scaling.scale
            """The root mean square of each entry of a row, before any mixing."""
        self._decay = _decay_of(design)
        if random is not None:
            matrix.chunks.deal(random)

    def theta(self, averaged: bool = False) -> Array:
        """The last iterate, or the mean of the last epoch's."""
        padded = self._coef - self._lag / self._steps if averaged else self._coef.copy()
        return padded[self._pad :]

    def move(self, change: Array) -> None:
        """Moves the last iterate, and the mean with it."""
        self._coef[self._pad :] += change

    def warm_up(self, rate: float, rows: int) -> None:
        """Steps on about that many random rows."""
        assert self._random is not None
        chunks = self._design.matrix.chunks
        chunk = chunks.chunk(int(self._random.integers(len(chunks))))
        self._step_through(chunk, self._random.integers(chunk.rows, size=rows), rate)

    def epoch(self, rate: float) -> bool:
        """One step for each batch of rows. False if it stopped early, having blown up."""
        self._lag[:] = 0
        self._steps = 0
        return all(self._step_through(chunk, order, rate) for chunk, order in self._shuffled())

    def safe_rate(self) -> float:
        """1 / max w ‖z‖², at which no row's step overshoots."""
        scaling = self._scaling
        longest = 0.0
        for whole in self._design.matrix.chunks:
            piece_rows = max(1, _PIECE_CELLS * whole.rows // whole.cells)
            for start in range(0, whole.rows, piece_rows):
                chunk = whole.take(slice(start, start + piece_rows))
                squares = np.square(read_dense(chunk, scaling)[:, :-1]).sum(axis=1)
                if chunk.sparse is not None:
                    squares += chunk.sparse.power(2) @ scaling.scale[chunk.head :] ** 2
                longest = max(longest, float((squares * read_weights(chunk, scaling)).max()))
        return 1 / (longest + (0 if self._decay is None else self._decay.max()))

    def _shuffled(self) -> Iterator[tuple[Chunk, Array]]:
        """Each chunk of an epoch, with the order in which to take its rows.

        A chunk's spare rows join the next, so that only the last batch is short.
        """
        chunks = self._design.matrix.chunks
        indices = self._order(len(chunks))
        left_over: list[Chunk] = []
        for index in indices:
            chunk = joined([*left_over, chunks.chunk(int(index))])
            order = self._order(chunk.rows)
            spare = 0 if index == indices[-1] else chunk.rows % self.batch
            left_over = [chunk.take(order[-spare:])] if spare else []
            yield chunk, order[: chunk.rows - spare]

    def _order(self, count: int) -> Array:
        return np.arange(count) if self._random is None else self._random.permutation(count)

    def _step_through(self, chunk: Chunk, order: Array, rate: float) -> bool:
        """Steps on the chunk's rows in that order, a run at a time. False if it blew up."""
        cells = _MIXED_RUN_CELLS if self._is_mixed else _RUN_CELLS
        longest = max(_LEAST_LONG_RUN, cells // chunk.head)
        start = 0
        while start < len(order):
            # The first runs are short, so that a divergence is stopped while it is still finite.
            rows = longest if self._damped else min(max(_FIRST_RUN, self._rows_seen), longest)
            run = order[start : start + math.ceil(rows / self.batch) * self.batch]
            self._run(chunk, run, rate)
            start += len(run)
            if not self._damped and self._has_blown_up():
                return False
        return True

    def _run(self, chunk: Chunk, order: Array, rate: float) -> None:
        """One call of the kernel, on the rows at `order`."""
        scaling = self._scaling
        if self._is_mixed:
            chunk, scaling = self._mixed(chunk.take(order))
            order = np.arange(chunk.rows)
        with np.errstate(all="ignore"):
            descend(
                chunk,
                scaling,
                order,
                self._coef,
                self._lag,
                rate=rate,
                batch=self.batch,
                damped=self._damped,
                constant=float(self._design.matrix.intercept and not self._is_mixed),
                step=self._steps,
                decay=self._decay,
            )
        self._rows_seen += len(order)
        self._steps += math.ceil(len(order) / self.batch)

    def _has_blown_up(self) -> bool:
        with np.errstate(all="ignore"):
            largest_term = abs(self.theta() * self.lengths).max()
        return not largest_term <= _BLOWN_UP * self.lengths[self._design.target]

    def _mixed(self, chunk: Chunk) -> tuple[Chunk, Scaling]:
        """The rows with their dense columns scaled and mixed, and the scaling left for the rest."""
        scaling = self._scaling
        rows = read_dense(chunk, scaling)
        mixed = chunk._replace(dense=rows[:, :-1] @ self._design.mixing, target=rows[:, -1].copy())
        scale = np.append(np.ones(mixed.head), scaling.scale[chunk.head :])
        return mixed, Scaling(np.zeros(len(scale)), scale, scaling.weight_scale)


def _decay_of(design: Coordinates) -> Array | None:
    """How fast the ridge shrinks each coefficient at a row; None without a ridge.

    A sparse coefficient decays only at the rows that have it, and so the more at each.
    """
    matrix = design.matrix
    if design.ridge is None or len(design.ridge) <= matrix.head:
        return design.ridge
    n_sparse = len(design.ridge) - matrix.head
    counts = sum(np.bincount(chunk.sparse.indices, minlength=n_sparse) for chunk in matrix.chunks)
    rarity = matrix.chunks.rows / np.maximum(counts, 1)
    return design.ridge * np.append(np.ones(matrix.head), rarity)
