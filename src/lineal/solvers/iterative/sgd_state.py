"""Runs stochastic descent's steps over the chunks of a design matrix."""

from collections.abc import Iterator

import numpy as np

from lineal.kernels import Array
from lineal.kernels.row_passes import Chunk, Scaling, descend, read_dense, read_weights
from lineal.solvers.matrix.chunks import joined
from lineal.solvers.matrix.coordinates import Coordinates


class SgdState:
    """The current iterate. A row's weight is scaled so that the mean weight is 1."""

    def __init__(
        self, design: Coordinates, batch: int, damped: bool, random: np.random.Generator | None
    ) -> None:
        self._design, self._damped, self._random = design, damped, random
        matrix, scaling = design.matrix, design.scaling
        self.batch = min(batch, matrix.chunks.rows)
        weight_scale = scaling.weight_scale * matrix.chunks.rows
        self._scaling = Scaling(scaling.shift * matrix.intercept, scaling.scale, weight_scale)
        # Mixed rows have no constant entry, so they get an idle one in front.
        self._pad = int(design.mixing is not None)
        self._coef = np.zeros(len(scaling.scale) + self._pad)
        self._lag, self._steps, self._seen = np.zeros(len(self._coef)), 0, 0
        with np.errstate(all="ignore"):
            shifted = matrix.stats.mean - self._scaling.shift
            self.lengths = np.hypot(shifted, matrix.stats.spread) * scaling.scale
        """The root mean square of each entry of a row, before any mixing."""
        self._decay = design.ridge
        if design.ridge is not None and len(design.ridge) > matrix.head:
            # A sparse coefficient decays only at the rows that have it, and so the more at each.
            width = len(design.ridge) - matrix.head
            counts = sum(
                np.bincount(chunk.sparse.indices, minlength=width) for chunk in matrix.chunks
            )
            self._decay = design.ridge * np.append(
                np.ones(matrix.head), matrix.chunks.rows / np.maximum(counts, 1)
            )
        if random is not None:
            matrix.chunks.deal(random)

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
        chunks = self._design.matrix.chunks
        chunk = chunks.chunk(int(self._random.integers(len(chunks))))
        self._run(chunk, self._random.integers(chunk.rows, size=rows), rate)

    def epoch(self, rate: float) -> bool:
        """One step for each batch of rows. False if it stopped early, having blown up."""
        self._lag[:], self._steps = 0, 0
        return all(self._run(chunk, order, rate) for chunk, order in self._shuffled())

    def safe_rate(self) -> float:
        """1 / max w ‖z‖², at which no row's step overshoots."""
        longest, scaling = 0.0, self._scaling
        for whole in self._design.matrix.chunks:
            step = max(1, 1_000_000 * whole.rows // whole.cells)
            for start in range(0, whole.rows, step):
                chunk = whole.take(slice(start, start + step))
                lengths = np.square(read_dense(chunk, scaling)[:, :-1]).sum(axis=1)
                if chunk.sparse is not None:
                    lengths += chunk.sparse.power(2) @ scaling.scale[chunk.head :] ** 2
                longest = max(longest, float((lengths * read_weights(chunk, scaling)).max()))
        return 1 / (longest + (0 if self._decay is None else self._decay.max()))

    def _shuffled(self) -> Iterator[tuple[Chunk, Array]]:
        """A chunk's spare rows join the next, so that only the last batch is short."""
        chunks, random, left = self._design.matrix.chunks, self._random, list[Chunk]()
        indices = np.arange(len(chunks)) if random is None else random.permutation(len(chunks))
        for index in indices:
            chunk = joined([*left, chunks.chunk(int(index))])
            order = np.arange(chunk.rows) if random is None else random.permutation(chunk.rows)
            spare = 0 if index == indices[-1] else chunk.rows % self.batch
            left = [chunk.take(order[-spare:])] if spare else []
            yield chunk, order[: chunk.rows - spare]

    def _run(self, chunk: Chunk, order: Array, rate: float) -> bool:
        start, longest = 0, max(16, (200_000 if self._pad else 20_000_000) // chunk.head)
        while start < len(order):
            # The first runs are short, so that a divergence is stopped while it is still finite.
            rows = longest if self._damped else min(max(4, self._seen), longest)
            run = order[start : start + -(-rows // self.batch) * self.batch]
            rows_in, scaling, at = (
                self._mixed(chunk.take(run)) if self._pad else (chunk, self._scaling, run)
            )
            constant = float(self._design.matrix.intercept and not self._pad)
            with np.errstate(all="ignore"):
                descend(
                    rows_in, scaling, at, self._coef, self._lag, rate=rate, batch=self.batch,
                    damped=self._damped, constant=constant, step=self._steps, decay=self._decay,
                )  # fmt: skip
            start, self._seen = start + len(run), self._seen + len(run)
            self._steps += -(-len(run) // self.batch)
            if not self._damped and self._has_blown_up():
                return False
        return True

    def _has_blown_up(self) -> bool:
        with np.errstate(all="ignore"):
            reach = abs(self.theta() * self.lengths).max()
        return not reach <= 1e12 * self.lengths[self._design.target]

    def _mixed(self, chunk: Chunk) -> tuple[Chunk, Scaling, Array]:
        rows, scaling = read_dense(chunk, self._scaling), self._scaling
        mixed = chunk._replace(dense=rows[:, :-1] @ self._design.mixing, target=rows[:, -1].copy())
        scale = np.append(np.ones(mixed.head), scaling.scale[chunk.head :])
        return (
            mixed,
            Scaling(np.zeros(len(scale)), scale, scaling.weight_scale),
            np.arange(chunk.rows),
        )
