"""Turns Spark's failures, whose text is pages of Java's stack, into a sentence or two."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark.errors import PySparkException

from lineal.errors import DataError, LinealError, UnavailableError

_LONGEST = 400
"""The most of Spark's own words that a message repeats."""
_RAISED_IN_PYTHON = re.compile(r'^ *File ".*\n(?: .*\n)*(\S.*)', re.MULTILINE)
"""The line that ends a traceback."""
_CAUSED_BY = re.compile(r"^Caused by: (.*)", re.MULTILINE)
_MISSING_MODULE = re.compile(r"ModuleNotFoundError: No module named '(lineal|pyarrow|pandas)\b")


@contextmanager
def reported() -> Iterator[None]:
    """Raises a failure of Spark's as a `LinealError`, whose cause is the original."""
    try:
        yield
    except (Py4JError, PySparkException, ConnectionError) as error:
        raise _explained(error) from error


def _explained(error: Exception) -> LinealError:
    cause = _root_cause(error)
    if missing := _MISSING_MODULE.match(cause):
        return UnavailableError(
            f"Spark's executors have no {missing[1]}. In the Python that they use, run: "
            "pip install 'lineal[spark]'"
        )
    return DataError(f"Spark failed to compute the frame: {cause[:_LONGEST]}")


def _root_cause(error: Exception) -> str:
    """The one line of the error that says what went wrong."""
    text = str(error)
    if causes := _RAISED_IN_PYTHON.findall(text) or _CAUSED_BY.findall(text):
        return causes[-1]
    if isinstance(error, Py4JJavaError):  # Its own first line names only the method.
        text = error.java_exception.toString()
    return text.strip().partition("\n")[0]
