"""A Dask frame as a `PartitionedSource`."""

import itertools
from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeVar

import dask
import polars as pl

from lineal.errors import DataError
from lineal.passes.partitions import FAN_IN, Partition, PartitionedSource, Reduced, Work, narrowed
from lineal.sources import Wanted, open_source
from lineal.sources.memory.tables import index_names
from lineal.sources.names import match

T = TypeVar("T")


class DaskSource(PartitionedSource):
    """The wanted columns of a Dask frame."""

    system = "Dask"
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
        self.wanted = narrowed(wanted, positions)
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

    @cached_property
    def _starts(self) -> list[int]:
        """How many rows come before each partition. Counting them costs a pass."""
        lengths = dask.compute(*map(dask.delayed(len), self.partitions))
        return list(itertools.accumulate(lengths, initial=0))

    def run(self, work: Work[T], numbered: bool) -> Reduced[T]:
        # As one node of the graph, the work goes to each worker once, not once for each partition.
        shared = dask.delayed([work], traverse=False)[0]
        level = [
            dask.delayed(_of_partition)(shared, partition, i, self._starts[i] if numbered else 0)
            for i, partition in enumerate(self.partitions)
        ]
        while len(level) > 1:
            groups = (level[i : i + FAN_IN] for i in range(0, len(level), FAN_IN))
            level = [dask.delayed(Work.of_results)(shared, group) for group in groups]
        return level[0].compute()

    def fetch(self) -> Iterator[tuple[Partition, float]]:
        for i, partition in enumerate(self.partitions):
            yield Partition(i, [partition.compute()]), (i + 1) / len(self.partitions)


def _types(partition: Any, wanted: Wanted) -> tuple[dict[str, pl.DataType], frozenset[str]]:
    """The types of a partition's columns, and the names of those that hold no value."""
    with open_source(partition, wanted) as source:
        return source.schema, source.blank


def _of_partition(work: Work[T], table: Any, number: int, start: int) -> Reduced[T]:
    return work.of_partition(Partition(number, [table], start))
