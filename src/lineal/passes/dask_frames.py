"""Runs a pass on the partitions of a Dask frame. Only its results travel, combined in a tree."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

import dask
import polars as pl

from lineal.design import RowCounts, Rows
from lineal.design.frames import FrameEvaluator
from lineal.design.screening import screen
from lineal.errors import DataError, OptionError
from lineal.passes.base import Reduction, Running, combined
from lineal.passes.feed import Feed
from lineal.sources import Batch, Source, Wanted, open_source
from lineal.sources.conforming import conform
from lineal.sources.memory.tables import index_names
from lineal.sources.names import match

T = TypeVar("T")
_FAN_IN = 8
"""Results that one task combines. Fewer make a deeper graph, and more hold more memory at once."""


class DaskSource(Source):
    """The wanted columns of a Dask frame. `batches` brings the partitions here, one at a time."""

    name = "the Dask frame"

    def __init__(self, frame: Any, wanted: Wanted) -> None:
        if not hasattr(frame, "columns") or not hasattr(frame, "to_delayed"):
            raise DataError(f"A Dask {type(frame).__name__} is not a table. Give a Dask DataFrame.")
        index = index_names(frame._meta)
        names = [*frame.columns, *index]
        positions = match(wanted, list(map(str, names)), self.name, index=index)
        if any(names[i] in index for i in positions.values()):
            frame = frame.reset_index()
        frame = frame[[names[i] for i in dict.fromkeys(positions.values())]]
        self.partitions = frame.to_delayed()
        self.wanted = replace(wanted, columns=tuple(positions), everything=False)
        # Dask's own record of the types cannot tell text from other objects; the values can.
        self.schema = {}
        blank = set(positions)
        for partition in self.partitions:
            schema, empty = dask.delayed(_types)(partition, self.wanted).compute()
            self.schema |= {name: dtype for name, dtype in schema.items() if name in blank}
            blank &= empty
            if not blank:
                break
        self.blank = frozenset(blank)

    def feed(self, evaluator: FrameEvaluator) -> "DaskFeed":
        return DaskFeed(self, evaluator)

    def batches(self) -> Iterator[Batch]:
        start = 0
        for number, partition in enumerate(self.partitions, 1):
            for batch in _batches(partition.compute(), self.wanted, self.schema, number):
                yield replace(batch, start=start, progress=number / len(self.partitions))
                start += batch.frame.height


def _types(partition: Any, wanted: Wanted) -> tuple[dict[str, pl.DataType], frozenset[str]]:
    """The types of a partition's columns, and the names of those that hold no value."""
    with open_source(partition, wanted) as source:
        return source.schema, source.blank


def _batches(
    partition: Any, wanted: Wanted, schema: dict[str, pl.DataType], number: int
) -> Iterator[Batch]:
    """The partition's batches in the frame's types, which Dask does not hold a partition to."""
    with open_source(partition, wanted) as source:
        located = (
            replace(batch, locate=partial(_located, number, batch.locate))
            for batch in source.batches()
        )
        yield from conform(located, schema, wanted.labels, {})


def _located(number: int, locate: Callable[[int], str], row: int) -> str:
    return f"partition {number}, {locate(row)}"


@dataclass(frozen=True)
class _Work(Generic[T]):
    """What a worker needs for a pass.

    A result is a list of one value, or of none where there were no usable rows.
    """

    wanted: Wanted
    schema: dict[str, pl.DataType]
    evaluator: FrameEvaluator
    step: Callable[[Rows], T]
    combine: Callable[[T, T], T]

    def of_partition(self, partition: Any, number: int, start: int) -> tuple[list[T], RowCounts]:
        """The result for one partition, which follows `start` rows, and where its rows went."""
        evaluator = self.evaluator
        results = []
        for batch in evaluator(_batches(partition, self.wanted, self.schema, number), start):
            rows, counts = screen(batch, evaluator.plan, evaluator.selection)
            results.append(([self.step(rows)] if rows.count else [], counts))
        return self.of_results(*results)

    def of_results(self, *results: tuple[list[T], RowCounts]) -> tuple[list[T], RowCounts]:
        """The results of neighbouring batches or partitions, as one."""
        values = (value for values, _ in results for value in values)
        return combined(values, self.combine), sum((counts for _, counts in results), RowCounts())


class DaskFeed(Feed):
    """A Dask frame, whose partitions are reduced where they are."""

    is_remote = True
    is_ordered = False

    def __init__(self, source: DaskSource, evaluator: FrameEvaluator) -> None:
        if evaluator.selection.arrays():
            raise OptionError(
                "With a Dask frame, weights and labels must be its columns, not separate arrays."
            )
        running = Running(threads=1, progress=False)  # Dask has its own threads, and its own bar
        super().__init__(
            evaluator.plan,
            evaluator.selection,
            running,
            evaluate=lambda: evaluator(source.batches()),
            source=source,
        )
        self._source = source
        self._evaluator = evaluator

    @cached_property
    def _starts(self) -> list[int]:
        """How many rows come before each partition. Counting them costs a pass."""
        lengths = dask.compute(*map(dask.delayed(len), self._source.partitions))
        return list(itertools.accumulate(lengths, initial=0))

    def run(self, job: Reduction[T]) -> T:
        """A task for each partition, and a tree of tasks that combine their results in order."""
        # As one node of the graph, the work goes to each worker once, not once for each partition.
        work = _Work(
            self._source.wanted, self._source.schema, self._evaluator, job.step, job.combine
        )
        shared = dask.delayed([work], traverse=False)[0]
        level = [
            dask.delayed(_Work.of_partition)(
                shared, partition, i + 1, self._starts[i] if job.numbered else 0
            )
            for i, partition in enumerate(self._source.partitions)
        ]
        while len(level) > 1:
            groups = (level[i : i + _FAN_IN] for i in range(0, len(level), _FAN_IN))
            level = [dask.delayed(_Work.of_results)(shared, *group) for group in groups]
        values, row_counts = level[0].compute()
        self.finish(row_counts)
        return values[0]

    def _why_unordered(self) -> str:
        return (
            " goes through the rows in sequence, which the partitions of a Dask frame do not "
            "allow. Give lineal the frame's files instead: it reads them in bounded memory."
        )
