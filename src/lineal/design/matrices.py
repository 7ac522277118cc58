"""Evaluates a plan on the user's own arrays, in place."""

import math
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal.design.given_arrays import (
    as_numbers,
    as_predictors,
    as_response,
    checked_names,
    checked_sparse,
    column_labels,
    column_names,
    is_sparse,
    single_columns,
)
from lineal.design.labels import encode
from lineal.design.plan import Plan
from lineal.design.rows import Evaluated, Rows
from lineal.design.selection import Selection
from lineal.errors import DataError
from lineal.formula.nodes import ROW
from lineal.kernels import Array
from lineal.support.messages import did_you_mean

__all__ = [
    "Matrices", "as_numbers", "as_predictors", "as_response", "batch_rows", "checked_names",
    "checked_sparse", "column_labels", "column_names", "is_sparse", "single_columns",
]  # fmt: skip

_BATCH_CELLS = 2_000_000
"""16 MB of float64."""
_MOST_WIDE_ROWS = 4_096
"""Bounds the memory of a batch of very wide rows."""


def batch_rows(row_cells: int) -> int:
    """How many rows of this width make a batch.

    Wide rows get four for each column, so that summarising them outweighs adding summaries.
    """
    return max(_BATCH_CELLS // row_cells, min(4 * row_cells, _MOST_WIDE_ROWS))


def _is_readable(array: Any) -> bool:
    """Whether the kernels can read the array where it lies."""
    dtype = array.dtype
    if not isinstance(array, np.ndarray):
        return dtype.char in "df"
    whole_steps = math.gcd(*array.strides) % dtype.itemsize == 0
    is_half_or_long = dtype.char in "eg"
    return dtype.isnative and not is_half_or_long and array.flags.aligned and whole_steps


@dataclass(frozen=True)
class Matrices:
    """The user's arrays, as a source of rows for a plan."""

    plan: Plan
    selection: Selection
    arrays: tuple[Any, ...]
    """X and, unless it is only predicted, y."""

    @property
    def n_rows(self) -> int:
        return self.arrays[0].shape[0]

    def whole(self) -> Rows | None:
        """All rows at once, unchecked, if that needs no copy.

        Checking would cost as much as summarising, and a summary shows any NaN or infinity.
        """
        selection = self.selection
        simple = selection.where is None and selection.frequency is None and not selection.keys
        if simple and self.n_rows and all(map(_is_readable, self.arrays)):
            return Rows(self.arrays, self.n_rows, weights=selection.weights)
        return None

    def batches(self) -> Iterator[Evaluated]:
        """The rows a slice at a time, copied only where their type needs it."""
        matrix = self.arrays[0]
        dense = isinstance(matrix, np.ndarray)
        step = batch_rows(1 + (matrix.shape[1] if dense else matrix.nnz // max(self.n_rows, 1)))
        for start in range(0, self.n_rows, step):
            yield self._evaluate(slice(start, min(start + step, self.n_rows)))

    def _evaluate(self, window: slice) -> Evaluated:
        parts = [_rows_of(array, window) for array in self.arrays]
        values = tuple(part if _is_readable(part) else part.astype(np.float64) for part in parts)
        selection = self.selection
        rows = Rows(
            values,
            window.stop - window.start,
            weights=None if selection.weights is None else selection.weights[window],
            frequency=None if selection.frequency is None else selection.frequency[window],
            keys=tuple(encode(key[window]) for key in selection.keys),
            start=window.start,
        )
        return Evaluated(
            rows=rows,
            condition=self._condition(rows) if selection.where else None,
            gaps=lambda positions: self._gaps(rows.take(positions)),
            locate=lambda row: f"row {window.start + row + 1}",
            progress=window.stop / self.n_rows,
        )

    def _gaps(self, rows: Rows) -> Mapping[str, Array]:
        """For each column with a NaN, and each kind of weight or label, which rows lack it."""
        gaps: dict[str, Array] = {}
        first = 0
        for array in rows.values:
            if isinstance(array, np.ndarray):
                at, columns = np.nonzero(np.isnan(array).reshape(rows.count, -1))
            else:
                entries = array.tocoo()
                at, columns = (axis[np.isnan(entries.data)] for axis in entries.coords)
            for column in np.unique(columns):
                mask = np.bincount(at[columns == column], minlength=rows.count) > 0
                name = self.plan.variables[first + column].name
                gaps[name] = mask | gaps.get(name, False)
            first += array.shape[1] if array.ndim == 2 else 1
        for name, array in (("weights", rows.weights), ("frequency", rows.frequency)):
            if array is not None:
                gaps[f"({name})"] = np.isnan(array)
        if rows.keys:
            gaps["(labels)"] = np.logical_or.reduce([key.codes < 0 for key in rows.keys])
        return gaps

    def _condition(self, rows: Rows) -> Array:
        """The value of ``where`` in each row. It may name the terms and the responses."""
        import polars as pl

        from lineal.design.evaluation import condition_values

        assert self.selection.where is not None
        names = [variable.name for variable in self.plan.variables]
        columns = {}
        for name in self.selection.where.columns:
            if name not in names:
                raise DataError(f"where= names {name!r}, not a term.{did_you_mean(name, names)}")
            j = names.index(name)
            array = rows.values[0]
            if j >= self.plan.n_predictors:
                array = rows.values[1]
                j -= self.plan.n_predictors
            column = array.reshape(rows.count, -1)[:, [j]]
            columns[name] = (column.toarray() if is_sparse(column) else column)[:, 0]
        if self.selection.where.counts_rows:
            columns[ROW] = rows.source_rows() + 1
        return condition_values(pl.DataFrame(columns, height=rows.count), self.selection.where)


def _rows_of(array: Any, window: slice) -> Any:
    if isinstance(array, np.ndarray):
        return array[window]
    # SciPy's own slice copies the entries; this shares them.
    starts = array.indptr[window.start : window.stop + 1]
    part = sys.modules["scipy.sparse"].csr_array(
        (len(starts) - 1, array.shape[1]), dtype=array.dtype
    )
    entries = slice(starts[0], starts[-1])
    part.data = array.data[entries]
    part.indices = array.indices[entries]
    part.indptr = starts - starts[0]
    return part
