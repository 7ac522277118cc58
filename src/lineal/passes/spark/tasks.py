"""What runs on Spark's executors.

A task takes a partition's Arrow batches from ``mapInArrow``, and gives rows of `OUTPUT`.
"""

import pickle
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark import TaskContext, cloudpickle

from lineal.errors import LinealError
from lineal.passes.partitions import NOTHING, Partition, Reduced, Work
from lineal.passes.spark.tallies import Tallies, Tally
from lineal.sources.regroup import batch_rows

OUTPUT = "number int, pickled binary"
"""The number of a partition, and something that came of it."""
HASH = ""
"""The last column of a table, with each row's hash. No wanted column can have this name."""


class Outcome(NamedTuple):
    """What came of a pass over some consecutive partitions."""

    tallies: Tallies
    result: Reduced[Any] | LinealError
    """An error travels as a value: Spark would try the task again, and then keep only its text."""


@dataclass(frozen=True)
class Layout:
    """How the batches that Spark gives become tables."""

    names: tuple[str, ...]
    """The names that the columns are delivered by."""
    zone: str
    """The session's time zone."""

    def table(self, batches: Iterable[Any], schema: Any = None) -> Any:
        """One Arrow table, whose timestamps show the session's clock."""
        table = pa.Table.from_batches(batches, schema)
        columns = [
            column.cast(pa.timestamp(column.type.unit, self.zone))
            if pa.types.is_timestamp(column.type) and column.type.tz
            else column
            for column in table.columns
        ]
        return pa.table(columns, names=[*self.names, HASH])

    def tables(self, batches: Iterable[Any]) -> Iterator[Any]:
        """Spark's small batches, joined into tables that are large enough to be worth a step."""
        enough = batch_rows(len(self.names))
        held = []
        rows = 0
        for batch in batches:
            held.append(batch)
            rows += batch.num_rows
            if rows >= enough:
                yield self.table(held)
                held = []
                rows = 0
        if rows:
            yield self.table(held)


def tallied(tables: Iterable[Any], tally: Tally) -> Iterator[Any]:
    """The same tables, each added to the tally as it goes by."""
    for table in tables:
        tally.add(table[HASH].to_numpy())
        yield table


def reduce_partition(
    layout: Layout, work: Work[Any] | None, starts: Mapping[int, int], batches: Iterable[Any]
) -> Iterator[Any]:
    """The task that gives a partition's `Outcome`. With no work, it only tallies the rows."""
    number = TaskContext.get().partitionId()
    tally = Tally()
    tables = tallied(layout.tables(batches), tally)
    result: Reduced[Any] | LinealError = NOTHING
    try:
        if work is not None:
            result = work.of_partition(Partition(number, tables, starts.get(number, 0)))
    except LinealError as error:
        result = error
    deque(tables, maxlen=0)  # The whole tally tells whether an error came of rows that changed.
    if tally.rows:
        yield _output(number, Outcome({number: tally}, result))


def send_partition(layout: Layout, batches: Iterable[Any]) -> Iterator[Any]:
    """The task that gives a partition's tables themselves."""
    for table in layout.tables(batches):
        yield _output(TaskContext.get().partitionId(), table)


def joined(work: Work[Any] | None, outputs: Iterable[tuple[int, bytes]]) -> Outcome:
    """The outcomes of neighbouring partitions or branches, as one. The earliest error is kept."""
    outcomes = [pickle.loads(pickled) for _, pickled in sorted(outputs)]
    tallies = {number: tally for each in outcomes for number, tally in each.tallies.items()}
    results = [each.result for each in outcomes]
    if errors := [each for each in results if isinstance(each, LinealError)]:
        return Outcome(tallies, errors[0])
    try:
        return Outcome(tallies, NOTHING if work is None else work.of_results(results))
    except LinealError as error:
        return Outcome(tallies, error)


def join_branch(work: Work[Any] | None, outputs: Iterable[tuple[int, bytes]]) -> bytes:
    """`joined`, for the next level of the tree."""
    return cloudpickle.dumps(joined(work, outputs))


def _output(number: int, value: object) -> Any:
    return pa.record_batch(
        {
            "number": pa.array([number], pa.int32()),
            "pickled": pa.array([cloudpickle.dumps(value)], pa.binary()),
        }
    )
