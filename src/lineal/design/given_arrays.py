"""Checks what a user gives as X and y, and turns it into arrays with no needless copy."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from lineal.errors import DataError, OptionError
from lineal.kernels import Array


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
    if not _has_sound_indices(matrix):
        raise DataError(
            f"{name} is a broken sparse matrix: its indices do not fit its shape, {matrix.shape}. "
            "Build it again from its rows, columns and values."
        )


def _has_sound_indices(matrix: Any) -> bool:
    if matrix.format == "coo":
        axes = zip(matrix.coords, matrix.shape, strict=True)
        return all(len(at) == len(matrix.data) and _are_within(at, size) for at, size in axes)
    if matrix.format not in ("csr", "csc", "bsr"):
        return _has_sound_indices(matrix.tocsr())
    rows, columns = (1, *matrix.shape)[-2:]
    block_height, block_width = getattr(matrix, "blocksize", (1, 1))
    major, minor = rows // block_height, columns // block_width
    if matrix.format == "csc":
        major, minor = minor, major
    starts = matrix.indptr
    if len(starts) != major + 1 or starts[0] != 0 or (starts[:-1] > starts[1:]).any():
        return False
    if starts[-1] > min(len(matrix.indices), len(matrix.data)):
        return False
    return _are_within(matrix.indices[: starts[-1]], minor)


def _are_within(indices: Any, size: int) -> bool:
    array = np.asarray(indices)
    if not array.size:
        return True
    # Seen as unsigned, a negative index is a large one.
    return array.dtype.kind in "iu" and array.view(f"u{array.itemsize}").max() < size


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
    """y as a vector with a value for each of X's `rows`; as a matrix, if it may be `several`."""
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
    """The names that were given for X's columns, which must all differ."""
    is_single = isinstance(names, str) or not np.iterable(names)
    names = (str(names),) if is_single else tuple(map(str, names))
    if len(names) != width:
        raise OptionError(f"X has {width:,} columns, but names= has {len(names):,}. Name each one.")
    seen = {"Intercept"} if intercept else set()
    for name in names:
        if name in seen:
            raise OptionError(f"Two terms would be named {name!r}. Give names= that all differ.")
        seen.add(name)
    return names
