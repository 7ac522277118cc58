"""Files, frames and iterables, as batches of typed columns."""

from lineal.sources.base import Batch, Source, Wanted, WrappedSource
from lineal.sources.opening import is_dask, open_source
from lineal.sources.options import Files, read

__all__ = ["Batch", "Files", "Source", "Wanted", "WrappedSource", "is_dask", "open_source", "read"]
