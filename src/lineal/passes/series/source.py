"""A source whose rows know their place in time, and what their neighbours hold."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from lineal.design.rows import Places
from lineal.design.timeline import Timeline
from lineal.kernels import Array
from lineal.passes.series.index import SeriesIndex
from lineal.passes.series.neighbours import ROW_NUMBER, Neighbours, Reads
from lineal.passes.series.sorting import KEY, sorted_by_key
from lineal.sources import Batch, Source, WrappedSource
from lineal.support.row_cache import RowCache


class SeriesSource(WrappedSource):
    """Each batch gains its `Places`, and a column for each of the `reads`.

    The rows keep the order in which they came, so predictions and arrays of weights line up with
    them. Making one takes a pass.
    """

    def __init__(self, inner: Source, timeline: Timeline, reads: Reads) -> None:
        super().__init__(inner)
        reach = max((abs(offset) for _, offset in reads), default=0)
        self._index = SeriesIndex(inner, timeline, reach)
        self.timeline = self._index.timeline
        self._neighbours = Neighbours(self._index, reads) if reads else None
        self._kept: RowCache[pl.DataFrame] | None = None
        """For rows that are out of order, their neighbours' values in the source's order."""

    def batches(self) -> Iterator[Batch]:
        neighbours = self._neighbours
        if neighbours is None:
            return (self._completed(batch, keys) for batch, keys in self._keyed())
        if self._index.is_one_batch:
            return self._at_once(neighbours)
        return self._streamed(neighbours) if self._index.in_order else self._sorted(neighbours)

    def _keyed(self) -> Iterator[tuple[Batch, Array]]:
        return self._index.keyed(self.inner.batches())

    def _completed(self, batch: Batch, keys: Array, shifted: pl.DataFrame | None = None) -> Batch:
        frame = batch.frame if shifted is None else batch.frame.hstack(shifted)
        return replace(batch, frame=frame, places=Places(keys, self._index))

    def _at_once(self, neighbours: Neighbours) -> Iterator[Batch]:
        for batch, keys in self._keyed():
            shifted = neighbours.within(neighbours.inputs(batch.frame, keys, batch.start))
            yield self._completed(batch, keys, shifted)

    def _streamed(self, neighbours: Neighbours) -> Iterator[Batch]:
        """Only the batches that a lead reaches into are held."""
        waiting: deque[tuple[Batch, Array]] = deque()

        def inputs() -> Iterator[pl.DataFrame]:
            for batch, keys in self._keyed():
                waiting.append((batch, keys))
                yield neighbours.inputs(batch.frame, keys, batch.start)

        for shifted in neighbours.along(inputs()):
            yield self._completed(*waiting.popleft(), shifted.drop(ROW_NUMBER))

    def _sorted(self, neighbours: Neighbours) -> Iterator[Batch]:
        """The first time, the columns that are read are sorted by key, and the answers back."""
        if self._kept is None:
            inputs = (neighbours.inputs(b.frame, keys, b.start) for b, keys in self._keyed())
            answers = neighbours.along(sorted_by_key(inputs))
            kept = RowCache[pl.DataFrame]()
            for part in sorted_by_key(each.rename({ROW_NUMBER: KEY}) for each in answers):
                kept.add(part.drop(KEY))
            self._kept = kept
        parts = self._kept.pieces()
        held = next(parts)
        for batch, keys in self._keyed():
            while held.height < len(keys):
                held = pl.concat([held, next(parts)], how="vertical_relaxed")
            yield self._completed(batch, keys, held.head(len(keys)))
            held = held.slice(len(keys))

    def close(self) -> None:
        if self._kept is not None:
            self._kept.close()
        super().close()
