"""A Spark frame as a `PartitionedSource`."""

import math
import pickle
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame, functions

from lineal.errors import DataError, LinealError, UnavailableError
from lineal.passes.partitions import FAN_IN, Partition, PartitionedSource, Reduced, Work, narrowed
from lineal.passes.spark import tasks
from lineal.passes.spark.column_types import arrow_type, session_zone
from lineal.passes.spark.failures import reported
from lineal.passes.spark.tallies import PassRecord, Tally
from lineal.sources import Wanted, open_source
from lineal.sources.memory.arrays import unusable_type
from lineal.sources.names import match

T = TypeVar("T")
_SHUFFLE = re.compile(r"\b(?:Exchange|CollectLimit|TakeOrderedAndProject)\b")
"""The steps of a physical plan whose rows arrive from other executors, in no set order."""
_CACHED = re.compile(r"^([ :]*)\+- InMemoryRelation.*\n(?:\1 .*\n)*", re.MULTILINE)
"""A cached frame in a plan, and indented below it the steps that made it, which do not run."""


class SparkSource(PartitionedSource):
    """The wanted columns of a Spark frame.

    After a shuffle, each run of a query may give another order, other sums in their last bits, and
    another sample. So such a frame's wanted columns are cached on the executors until `close`.
    """

    system = "Spark"
    name = "the Spark frame"

    def __init__(self, frame: Any, wanted: Wanted) -> None:
        with reported():
            _require_table(frame)
            positions = match(wanted, frame.columns, self.name)
            self.wanted = narrowed(wanted, positions)
            self._layout = tasks.Layout(tuple(positions), session_zone(frame.sparkSession))
            self._frame = _with_hashes(_selected(frame, positions, wanted.unread))
            with open_source(self._empty_table(), self.wanted) as source:
                self.schema = source.schema
            self.blank = self._blank_columns()
            self._record = PassRecord()
            self._is_cached_here = _is_shuffled(self._frame)
            if self._is_cached_here:
                self._frame.persist()

    def close(self) -> None:
        if self._is_cached_here:
            self._is_cached_here = False
            with reported():
                self._frame.unpersist()

    def _empty_table(self) -> Any:
        """A table of the types in which the partitions will come."""
        fields = [(field.name, arrow_type(field.dataType)) for field in self._frame.schema]
        return self._layout.table([], pa.schema(fields))

    def _blank_columns(self) -> frozenset[str]:
        """The columns with no value, of those whose type would otherwise be taken amiss.

        Spark reads an empty column of a text file as text, though a model may know it as numbers.
        """
        blank = set()
        for name, field in zip(self._layout.names, self._frame.schema, strict=False):
            type_name = field.dataType.typeName()
            is_suspect = type_name == "string" and name in self.wanted.numbers
            if type_name == "void" or (is_suspect and self._has_no_value(field)):
                blank.add(name)
        return frozenset(blank)

    def _has_no_value(self, field: Any) -> bool:
        return self._frame.where(functions.col(field.name).isNotNull()).isEmpty()

    def run(self, work: Work[T], numbered: bool) -> Reduced[T]:
        if numbered and self._record.first is None:
            self._record.check(self._outcome(None, {}).tallies)
        outcome = self._outcome(work, self._record.starts() if numbered else {})
        self._record.check(outcome.tallies, numbered)
        if isinstance(outcome.result, LinealError):
            raise outcome.result
        return outcome.result

    def _outcome(self, work: Work[T] | None, starts: Mapping[int, int]) -> tasks.Outcome:
        """One job. Each level of the tree but the last, which is joined here, is a shuffle."""
        with reported():
            level = self._outputs(partial(tasks.reduce_partition, self._layout, work, starts))
            while level.getNumPartitions() > FAN_IN:
                count = math.ceil(level.getNumPartitions() / FAN_IN)
                keyed = level.map(lambda output: (output[0] // FAN_IN, tuple(output)))
                branches = keyed.groupByKey(count, partitionFunc=int)
                level = branches.mapValues(partial(tasks.join_branch, work))
            outputs = level.collect()
        return tasks.joined(work, outputs)

    def fetch(self) -> Iterator[tuple[Partition, float]]:
        seen = {}
        with reported():
            outputs = self._outputs(partial(tasks.send_partition, self._layout))
            count = outputs.getNumPartitions()
            for number, own in groupby(outputs.toLocalIterator(), itemgetter(0)):
                seen[number] = Tally()
                tables = [pickle.loads(pickled) for _, pickled in own]
                yield Partition(number, tasks.tallied(tables, seen[number])), (number + 1) / count
        self._record.check(seen)

    def _outputs(self, task: Callable[[Any], Iterator[Any]]) -> Any:
        """An RDD of what the task gives for each partition."""
        return self._frame.mapInArrow(task, tasks.OUTPUT).rdd


def _require_table(frame: Any) -> None:
    """Refuse any object of Spark's but a frame whose rows can be read in this session."""
    module = type(frame).__module__
    if module.startswith("pyspark.pandas"):
        raise DataError("Give a pandas-on-Spark frame as a Spark frame: frame.to_spark().")
    if not isinstance(frame, DataFrame):
        raise DataError(f"A Spark {type(frame).__name__} is not a table. Give a Spark DataFrame.")
    if module.startswith("pyspark.sql.connect"):
        raise UnavailableError(
            "Spark Connect has no RDDs, in which lineal combines the partitions' results. Use a "
            "classic session, or give lineal the frame's files."
        )
    if frame.isStreaming:
        raise DataError(
            "A streaming Spark frame has no last row. Give each of its batches to fit.update, "
            "in foreachBatch."
        )
    if frame.sparkSession._jsparkSession.sparkContext().isStopped():
        raise DataError("The Spark frame's session has stopped. Make the frame in a live one.")


def _selected(frame: Any, positions: Mapping[str, int], unread: frozenset[str]) -> Any:
    """The wanted columns, chosen by position: Spark would parse a name's dots and backticks."""
    plain = frame.toDF(*(f"c{i}" for i in range(len(frame.columns))))
    columns: list[Any] = []
    for name, position in positions.items():
        column = functions.lit(None)
        if name not in unread:
            dtype = frame.schema[position].dataType
            if arrow_type(dtype) is None:
                raise unusable_type(name, dtype.simpleString(), SparkSource.name)
            column = functions.col(f"c{position}")
        columns.append(column.alias(f"wanted{len(columns)}"))
    return plain.select(*columns)


def _with_hashes(frame: Any) -> Any:
    """The frame with a last column that hashes each row. It may have no other."""
    return frame.withColumn("hash", functions.xxhash64(functions.lit(0), *frame.columns))


def _is_shuffled(frame: Any) -> bool:
    """Whether each run of the frame's query shuffles rows."""
    plan = frame._jdf.queryExecution().executedPlan().toString()
    return _SHUFFLE.search(_CACHED.sub("", plan)) is not None
