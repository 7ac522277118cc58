"""The types of the public functions' arguments. They describe; `fitting.options` checks."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, Union

from numpy.typing import ArrayLike

import lineal
from lineal.inference import Vcov


class _ArrowStream(Protocol):
    """A Polars, pandas or Arrow table, or a DuckDB relation."""

    def __arrow_c_stream__(self) -> object: ...


class _LazyFrame(Protocol):
    """A Polars query."""

    def collect_schema(self) -> object: ...


class _SparseMatrix(Protocol):
    """Any SciPy sparse matrix or array."""

    def tocsr(self) -> object: ...


Path: TypeAlias = str | os.PathLike[str]
Table: TypeAlias = Mapping[Any, Any] | _ArrowStream | _LazyFrame
Data: TypeAlias = Union[
    Path, "lineal.Files", "lineal.Query", Table, Iterable[Any], Callable[[], Iterable[Table]]
]
"""What a formula is fitted to. An iterable is some paths or tables, or a Dask or Spark frame."""
Matrix: TypeAlias = ArrayLike | _SparseMatrix | Table
PerRow: TypeAlias = str | ArrayLike | None
"""A column's name, an expression, or a number for each row."""


class FitOptions(TypedDict, total=False):
    """The keyword options of every fitting function; `lineal.fit` describes them."""

    weights: PerRow
    frequency: PerRow
    where: str | None
    vcov: Vcov
    solver: "str | lineal.GradientDescent | lineal.SGD"
    penalty: "lineal.L1 | lineal.L2 | lineal.L1L2 | None"
    loss: "str | lineal.Huber | lineal.MM | lineal.Quantile"
    reml: bool
    time: str | None
    unit: str | Sequence[str] | None
    step: float | str | timedelta | None
    errors: Literal["independent", "ar1"]
    precision: Literal["auto", "extended"]
    missing: Literal["drop", "error"]
    singletons: Literal["drop", "keep"]
    threads: int | None
    progress: bool | None
