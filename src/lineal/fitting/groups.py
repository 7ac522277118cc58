"""Checks ``by=``, which names the groups of `fit_groups` and of `fit_rolling`."""

from typing import Any

from lineal.errors import OptionError
from lineal.messages import option


def read_by(by: Any) -> list[str]:
    """The names of the key columns."""
    columns = list(by) if isinstance(by, list | tuple) else [by]
    if not columns or not all(isinstance(column, str) for column in columns):
        raise OptionError(
            'by= takes the name of a column, or a list of names: by=["region", "year"]. '
            "Labels that are held apart must first be added to the data as a column."
        )
    if len(set(columns)) < len(columns):
        raise OptionError(option("by") + f" names a column twice in {by!r}. Name each once.")
    return columns
