"""Passes over a Spark frame, on its executors. Only `source` is for other packages to import."""

from lineal.errors import UnavailableError

try:
    import pyarrow  # noqa: F401
except ImportError:
    raise UnavailableError(
        "A Spark frame is read through pyarrow. Run: pip install 'lineal[spark]'"
    ) from None
