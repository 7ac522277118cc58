"""Runs a pass on the partitions of a frame that lives on a cluster. Only its results travel.

The job is the same on Dask and on Spark. Each supplies a `PartitionedSource`, which knows how to
run a task on every partition.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Generic, NamedTuple, TypeVar

import polars as pl

from lineal.design import RowCounts, Rows
from lineal.design.frames import FrameEvaluator
from lineal.design.screening import screen
from lineal.errors import OptionError, UnavailableError
from lineal.passes.base import Reduction, Running, combined
from lineal.passes.feed import Feed
from lineal.sources import Batch, Source, Wanted, open_source
from lineal.sources.conforming import conform
from lineal.sources.places import rows_from

T = TypeVar("T")
FAN_IN = 8
"""Results that one task combines. Fewer make a deeper tree, and more hold more memory at once."""


class Partition(NamedTuple):
    """One partition of a frame, in the process that reads it."""

    number: int
    """Its place among the partitions, from 0."""
    tables: Iterable[Any]
    """Its rows, as tables in memory."""
    start: int = 0
    """How many rows come before it, if the job asked to know."""


class Reduced(NamedTuple, Generic[T]):
    """What a pass found in some consecutive rows."""

    values: list[T]
    """The result alone in a list, which is empty if no row was usable."""
    counts: RowCounts


NOTHING: Reduced[Any] = Reduced([], RowCounts())


@dataclass(frozen=True)
class Work(Generic[T]):
    """What a worker needs for a pass."""

    wanted: Wanted
    schema: dict[str, pl.DataType]
    evaluator: FrameEvaluator
    step: Callable[[Rows], T]
    combine: Callable[[T, T], T]

    def of_partition(self, partition: Partition) -> Reduced[T]:
        """The result for one partition."""
        return self.of_results(self._of_each_batch(partition))

    def of_results(self, results: Iterable[Reduced[T]]) -> Reduced[T]:
        """The results of neighbouring batches or partitions, as one."""
        return reduce(self._of_both, results, NOTHING)

    def _of_each_batch(self, partition: Partition) -> Iterator[Reduced[T]]:
        evaluator = self.evaluator
        for batch in evaluator(_batches(partition, self.wanted, self.schema), partition.start):
            rows, counts = screen(batch, evaluator.plan, evaluator.selection)
            yield Reduced([self.step(rows)] if rows.count else [], counts)

    def _of_both(self, first: Reduced[T], second: Reduced[T]) -> Reduced[T]:
        values = combined(first.values + second.values, self.combine)
        return Reduced(values, first.counts + second.counts)


class PartitionedSource(Source):
    """The wanted columns of a frame on a cluster. `batches` brings its partitions here in turn."""

    system: str
    """What a message calls the cluster's software."""
    wanted: Wanted
    """What is read from each table of a partition."""

    @abstractmethod
    def run(self, work: Work[T], numbered: bool) -> Reduced[T]:
        """The work on each partition, combined in order in a tree of `FAN_IN` branches.

        If `numbered`, each partition is told its `start`.
        """

    @abstractmethod
    def fetch(self) -> Iterator[tuple[Partition, float]]:
        """Each partition in this process, with the share of them that has then been read."""

    def feed(self, evaluator: FrameEvaluator) -> "PartitionedFeed":
        """Passes that run on the cluster."""
        return PartitionedFeed(self, evaluator)

    def batches(self) -> Iterator[Batch]:
        start = 0
        for partition, progress in self.fetch():
            for batch in _batches(partition, self.wanted, self.schema):
                yield replace(batch, start=start, progress=progress)
                start += batch.frame.height


def narrowed(wanted: Wanted, columns: Collection[str]) -> Wanted:
    """What to read from a partition, once the frame has been found to have these columns."""
    return replace(wanted, columns=tuple(columns), everything=False, optional=())


def _batches(
    partition: Partition, wanted: Wanted, schema: dict[str, pl.DataType]
) -> Iterator[Batch]:
    """The partition's batches in the frame's types, which Dask does not hold a partition to."""
    word = f"partition {partition.number + 1}, row"

    def located() -> Iterator[Batch]:
        start = 0
        for table in partition.tables:
            with open_source(table, wanted) as source:
                for batch in source.batches():
                    height = batch.frame.height
                    yield replace(batch, start=start, locate=rows_from(start, height, word))
                    start += height

    return conform(located(), schema, wanted.labels, {})


class PartitionedFeed(Feed):
    """A frame whose partitions are reduced where they are."""

    is_remote = True
    is_ordered = False

    def __init__(self, source: PartitionedSource, evaluator: FrameEvaluator) -> None:
        if evaluator.selection.arrays():
            raise OptionError(
                f"With a {source.system} frame, weights and labels must be its columns, not "
                "separate arrays."
            )
        running = Running(threads=1, progress=False)  # A cluster has its own threads and bar.
        super().__init__(
            evaluator.plan,
            evaluator.selection,
            running,
            evaluate=lambda: evaluator(source.batches()),
            source=source,
        )
        self._source = source
        self._evaluator = evaluator

    def run(self, job: Reduction[T]) -> T:
        source = self._source
        if self._evaluator.counts_rows:
            raise UnavailableError(
                "row() needs each row's place in the whole data, which a partition of a "
                f"{source.system} frame does not know. Add the rows' numbers as a column, or give "
                "lineal the files."
            )
        work = Work(source.wanted, source.schema, self._evaluator, job.step, job.combine)
        reduced = source.run(work, job.numbered)
        self.finish(reduced.counts)
        return reduced.values[0]

    def _why_unordered(self) -> str:
        return (
            " goes through the rows in sequence, which the partitions of a "
            f"{self._source.system} frame do not allow. Give lineal the frame's files instead: it "
            "reads them in bounded memory."
        )
