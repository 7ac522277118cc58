"""Evaluates a plan on the user's own arrays, in place."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal.design.labels import encode
from lineal.design.plan import Plan
from lineal.design.rows import Evaluated, Rows
from lineal.design.selection import Selection
from lineal.errors import DataError, OptionError
from lineal.kernels import Array
from lineal.messages import did_you_mean


def batch_rows(row_cells: int) -> int:
    """About 16 MB, but for wide rows enough that summarising them outweighs adding summaries."""
    return max(2_000_000 // row_cells, min(4 * row_cells, 4096))


def is_sparse(matrix: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(matrix)


def column_names(matrix: Any) -> tuple[str, ...] | None:
    """The names of a data frame's columns, if they are all text."""
    names = getattr(matrix, "column_names", None) or list(getattr(matrix, "columns", ()))
    return tuple(names) if names and all(isinstance(name, str) for name in names) else None


def column_labels(matrix: Any) -> tuple[str, ...] | None:
    """What a frame or a dict calls its columns, as text."""
    if isinstance(matrix, dict):
        return tuple(map(str, matrix))
    labels = getattr(matrix, "column_names", None) or getattr(matrix, "columns", ())
    return tuple(map(str, labels)) or None


def single_columns(frame: Any) -> tuple[bool, ...]:
    """Which of a data frame's columns are float32, which making it an array may hide."""
    dtypes = frame.schema.types if hasattr(frame, "column_names") else frame.dtypes
    return tuple(str(dtype).lower() in ("float32", "float") for dtype in dtypes)


def checked_sparse(matrix: Any, name: str = "X", as_rows: bool = False) -> Any:
    """A sound matrix of real numbers (CSR, if ``as_rows``), its indices in order and unrepeated."""
    _check_sparse(matrix, name)
    if as_rows:
        matrix = (matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix).tocsr()
    if matrix.dtype.kind not in "fiub":
        raise DataError(f"{name} holds {matrix.dtype} values. Give real numbers.")
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def as_numbers(given: Any, name: str) -> Any:
    """An array of real numbers, or a CSR matrix. One that is already such is not copied."""
    if type(given) is np.ndarray and given.dtype.kind in "fiub":
        return given
    if is_sparse(given):
        return checked_sparse(given, name, as_rows=True)
    try:
        if isinstance(given, list | tuple) and any(map(_is_masked, set(map(type, given)))):
            given = np.ma.array(given)
        if isinstance(given, np.ma.MaskedArray):
            return np.ma.filled(given.astype(np.result_type(given, np.float32)), np.nan)
        array = np.asarray(given)
        if array.dtype.kind == "O":
            if hasattr(given, "isna"):  # pandas' own missing value is no float
                array = np.where(given.isna(), np.nan, array)
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(
            f"{name} cannot be read as rows of numbers of one length: {error}. "
            "For text, dates or a file, use lineal.fit with a formula."
        ) from None
    if array.dtype.kind not in "fiub":
        holds = "text" if array.dtype.kind in "UST" else f"{array.dtype} values"
        raise DataError(
            f"{name} holds {holds}, not real numbers. For text, dates or a file, use lineal.fit "
            "with a formula."
        )
    return array


def _is_masked(kind: type) -> bool:
    return issubclass(kind, np.ma.MaskedArray)


def _check_sparse(matrix: Any, name: str) -> None:
    """Refuse an index outside the matrix. SciPy's routines, like our kernels, would follow it."""

    def within(indices: Any, size: int) -> bool:
        # Seen as unsigned, a negative index is a large one.
        array = np.asarray(indices)
        whole = array.dtype.kind in "iu"
        return not array.size or (whole and array.view(f"u{array.itemsize}").max() < size)

    rows, columns = (1, *matrix.shape)[-2:]
    if matrix.format == "coo":
        axes = zip(matrix.coords, matrix.shape, strict=True)
        sound = all(len(at) == len(matrix.data) and within(at, size) for at, size in axes)
    elif matrix.format in ("csr", "csc", "bsr"):
        height, width = getattr(matrix, "blocksize", (1, 1))
        major, minor = (rows // height, columns // width)[:: -1 if matrix.format == "csc" else 1]
        starts = matrix.indptr
        sound = len(starts) == major + 1 and starts[0] == 0 and (starts[:-1] <= starts[1:]).all()
        sound = sound and starts[-1] <= min(len(matrix.indices), len(matrix.data))
        sound = sound and within(matrix.indices[: starts[-1]], minor)
    else:
        return _check_sparse(matrix.tocsr(), name)
    if not sound:
        raise DataError(
            f"{name} is a broken sparse matrix: its indices do not fit its shape, {matrix.shape}. "
            "Build it again from its rows, columns and values."
        )
    return None


def as_predictors(given: Any, width: int | None = None) -> Any:
    """X with two dimensions. A vector is one column, or one row of a model with `width` columns."""
    matrix = as_numbers(given, "X")
    if matrix.ndim < 2:
        matrix = matrix.reshape((1, -1) if width not in (None, 1) else (-1, 1))
    if matrix.ndim != 2:
        raise DataError(f"X has shape {matrix.shape}. Give one row for each observation.")
    if width is not None and matrix.shape[1] != width:
        raise DataError(
            f"X has {matrix.shape[1]:,} columns, but the model was fitted on {width:,}. "
            "Give the same columns, in the same order."
        )
    return matrix


def as_response(given: Any, rows: int, several: bool = False) -> Array:
    response = as_numbers(given, "y")
    if is_sparse(response):
        response = response.toarray()
    if response.ndim == 0 or (response.ndim == 2 and response.shape[1] == 1):
        response = response.reshape(-1)
    if response.ndim > (2 if several else 1):
        raise DataError(
            f"y has shape {response.shape}, and a fit has one response. Give one value for each "
            "row; lineal.fit_many takes several responses."
        )
    if len(response) != rows:
        raise DataError(
            f"X has {rows:,} rows, but y has {len(response):,}. Give one y for each row of X."
        )
    return response


def checked_names(names: Sequence[str], width: int, intercept: bool) -> tuple[str, ...]:
    names = (
        (str(names),)
        if isinstance(names, str) or not np.iterable(names)
        else tuple(map(str, names))
    )
    if len(names) != width:
        raise OptionError(f"X has {width:,} columns, but names= has {len(names):,}. Name each one.")
    seen = {"Intercept"} if intercept else set()
    for name in names:
        if name in seen:
            raise OptionError(f"Two terms would be named {name!r}. Give names= that all differ.")
        seen.add(name)
    return names


def _is_readable(array: Any) -> bool:
    """Whether the kernels can read it where it lies."""
    dtype = array.dtype
    if not isinstance(array, np.ndarray):
        return dtype.char in "df"
    whole_steps = math.gcd(*array.strides) % dtype.itemsize == 0
    return dtype.isnative and dtype.char not in "eg" and array.flags.aligned and whole_steps


@dataclass(frozen=True)
class Matrices:
    """X and, unless it is only predicted, y."""

    plan: Plan
    selection: Selection
    arrays: tuple[Any, ...]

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
            rows,
            self._condition(rows) if selection.where else None,
            lambda positions: self._gaps(rows.take(positions)),
            lambda row: f"row {window.start + row + 1}",
            window.stop / self.n_rows,
        )

    def _gaps(self, rows: Rows) -> Mapping[str, Array]:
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
        import polars as pl

        from lineal.design.frames import condition_values

        assert self.selection.where is not None
        names = [variable.name for variable in self.plan.variables]
        columns = {}
        for name in self.selection.where.columns:
            if name not in names:
                raise DataError(f"where= names {name!r}, not a term.{did_you_mean(name, names)}")
            j, width = names.index(name), self.plan.n_predictors
            array, j = (rows.values[0], j) if j < width else (rows.values[1], j - width)
            column = array.reshape(rows.count, -1)[:, [j]]
            columns[name] = (column.toarray() if is_sparse(column) else column)[:, 0]
        return condition_values(pl.DataFrame(columns, height=rows.count), self.selection.where)


def _rows_of(array: Any, window: slice) -> Any:
    if isinstance(array, np.ndarray):
        return array[window]
    # SciPy's own slice copies the entries; this shares them.
    starts = array.indptr[window.start : window.stop + 1]
    part = sys.modules["scipy.sparse"].csr_array(
        (len(starts) - 1, array.shape[1]), dtype=array.dtype
    )
    part.data, part.indices = (
        array.data[starts[0] : starts[-1]],
        array.indices[starts[0] : starts[-1]],
    )
    part.indptr = starts - starts[0]
    return part
