"""The exceptions and warnings that lineal raises."""

import os
import sys
import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lineal import History

_PACKAGE = os.path.dirname(__file__) + os.sep


class LinealError(Exception):
    """Base of every error that lineal raises on purpose."""


class FormulaError(LinealError, ValueError):
    """A formula, condition or hypothesis cannot be understood."""


class DataError(LinealError, ValueError):
    """The data cannot be read, or cannot be used as asked."""


class OptionError(LinealError, ValueError):
    """An argument has a value that lineal does not accept."""


class UnavailableError(LinealError, ValueError):
    """What was asked for is not defined for this fit, or needs a package that is missing."""


class ModelFileError(LinealError, ValueError):
    """A model file is damaged, foreign, or newer than this release."""


class OutputError(LinealError, OSError):
    """A file cannot be written."""


class DivergenceError(LinealError, ArithmeticError):
    """A descent's loss grew without bound.

    ``learning_rate`` is the rate that was used, ``suggested_rate`` one that would work, and
    ``history`` holds the steps taken so far.
    """

    def __init__(
        self,
        message: str,
        learning_rate: float | None = None,
        suggested_rate: float | None = None,
        history: "History | None" = None,
    ) -> None:
        super().__init__(message)
        self.learning_rate = learning_rate
        self.suggested_rate = suggested_rate
        self.history = history


class LinealWarning(UserWarning):
    """Base of every warning that lineal gives."""


def warn(message: str) -> None:
    """Give a `LinealWarning` that points at the caller's line, not at one of lineal's."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LinealWarning, stacklevel=level)
