"""Goes over the usable rows of some data, in this process or on a Dask or Spark cluster."""

from lineal.passes.base import Passes, PastRows, Running
from lineal.passes.feed import Feed, NoRowsError

__all__ = ["Feed", "NoRowsError", "Passes", "PastRows", "Running"]
