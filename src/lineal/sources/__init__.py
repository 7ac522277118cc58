"""Files, frames and iterables, as batches of typed columns."""

from lineal.sources.base import Batch, Source, Wanted
from lineal.sources.opening import is_dask, open_source
from lineal.sources.options import Files, read

__all__ = ["Batch", "Files", "Source", "Wanted", "is_dask", "open_source", "read"]
