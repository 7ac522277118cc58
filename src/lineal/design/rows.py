"""A batch of rows, reduced to what a plan needs."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.pickles import old_names

if TYPE_CHECKING:
    import polars as pl

    from lineal.passes.series.index import SeriesIndex


class Labels(NamedTuple):
    """A column of labels, as codes."""

    codes: Array
    """For each row, its label's int32 position in `names`; -1 where it has none."""
    names: "pl.Series"
    """Distinct, in the column's own type and in no set order. Some may be unused."""

    def take(self, rows: Array | slice) -> "Labels":
        return Labels(self.codes[rows], self.names)


class Places(NamedTuple):
    """Where some rows lie in time."""

    keys: Array
    """For each row, a number that says its unit and its time."""
    index: "SeriesIndex"  # type: ignore[assignment]
    """What the keys mean."""

    def take(self, rows: Array | slice) -> "Places":
        return Places(self.keys[rows], self.index)


@dataclass(frozen=True)
class RowCounts:
    """Where the rows that were read went. Each is counted once, under the first cause here."""

    read: int = 0
    """All the rows."""
    excluded: int = 0
    """Those that fail the ``where`` condition."""
    weightless: int = 0
    """Those with a weight or a repeat count of 0."""
    dropped: int = 0
    """Those with a missing value."""
    missing: Mapping[str, int] = field(default_factory=dict)
    """Among the dropped rows, how many lack each column."""

    @property
    def used(self) -> int:
        return self.read - self.excluded - self.weightless - self.dropped

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(
            read=self.read + other.read,
            excluded=self.excluded + other.excluded,
            weightless=self.weightless + other.weightless,
            dropped=self.dropped + other.dropped,
            missing=dict(Counter(self.missing) + Counter(other.missing)),
        )


@dataclass(frozen=True)
class Rows:
    """A batch of rows, as the numbers, category codes and weights that a plan asks for."""

    values: tuple[Any, ...]
    """The plan's variables, side by side: arrays of one or two dimensions, or first a CSR matrix.

    They may be the user's own, of any numeric type, so are never written to.
    """
    count: int
    """The number of rows."""
    categories: tuple[Labels, ...] = ()
    """The labels of each of the plan's categories."""
    weights: Array | None = None
    """Inverse variances times repeat counts."""
    frequency: Array | None = None
    """The repeat counts alone."""
    keys: tuple[Labels, ...] = ()
    """Cluster, group or fold labels."""
    start: int = 0
    """How many rows of the source came before this batch."""
    positions: Array | None = None
    """Where in the batch each row stood, if some were left out."""
    absorbed: tuple[Labels, ...] = ()
    """The labels of each absorbed factor, or of each that a random term is grouped by."""
    places: Places | None = None
    """For a job that follows time."""

    @property
    def labels(self) -> tuple[Labels, ...]:
        """Every column of labels. A row that lacks one is dropped."""
        return (*self.categories, *self.absorbed, *self.keys)

    @property
    def is_sparse(self) -> bool:
        return bool(self.values) and not isinstance(self.values[0], np.ndarray)

    def source_rows(self) -> Array:
        """Each row's number in the source, from 0."""
        return self.start + (np.arange(self.count) if self.positions is None else self.positions)

    def take(self, rows: Array | slice) -> "Rows":
        """The rows at those positions."""
        if self.positions is not None:
            positions = self.positions[rows]
        elif isinstance(rows, slice):
            positions = np.arange(*rows.indices(self.count))
        else:
            positions = rows
        return Rows(
            values=tuple(array[rows] for array in self.values),
            count=len(positions),
            categories=tuple(labels.take(rows) for labels in self.categories),
            weights=None if self.weights is None else self.weights[rows],
            frequency=None if self.frequency is None else self.frequency[rows],
            keys=tuple(labels.take(rows) for labels in self.keys),
            start=self.start,
            positions=positions,
            absorbed=tuple(labels.take(rows) for labels in self.absorbed),
            places=None if self.places is None else self.places.take(rows),
        )

    def densified(self) -> "Rows":
        """The same rows with no sparse matrix."""
        if not self.is_sparse:
            return self
        return replace(self, values=(self.values[0].toarray(), *self.values[1:]))


class Evaluated(NamedTuple):
    """Every row of an input batch, before any is left out. Missing numbers are NaN."""

    rows: Rows
    """Its `weights` are not yet multiplied by `frequency`."""
    condition: Array | None
    """1, 0, or NaN where ``where`` cannot be decided."""
    gaps: Callable[[Array], Mapping[str, Array]]
    """For some rows' positions, which of them lack each input column."""
    locate: Callable[[int], str]
    """Names a row for a message, such as ``sales.csv, line 12``."""
    progress: float | None = None
    """The share of the data that has been read after this batch, where that is known."""
    carried: "pl.DataFrame | None" = None
    """The columns that the selection hands on untouched."""


if not TYPE_CHECKING:
    __getattr__ = old_names(__name__)
