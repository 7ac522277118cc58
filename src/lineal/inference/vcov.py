"""The choices for ``vcov=``."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal.errors import OptionError
from lineal.messages import did_you_mean, option
from lineal.pickles import Pickled

NAMED = ("iid", "HC0", "HC1", "HC2", "HC3")
NO_TIME_ORDER = (
    option("newey_west", text="NeweyWest")
    + " needs the rows in time order, which repeat counts do not give. Repeat the rows themselves"
    + (" in place of " + option("frequency") + ", or choose another kind of standard error.")
)


class Cluster(Pickled):
    """Errors that may be correlated within groups: one or two columns' names, or arrays of labels.

    >>> Cluster("firm", "year")
    Cluster('firm', 'year')
    """

    __slots__ = ("columns",)

    def __init__(self, *columns: Any) -> None:
        if len(columns) not in (1, 2):
            raise OptionError(
                f"Cluster takes one or two columns, not {len(columns)}: "
                'Cluster("firm") or Cluster("firm", "year").'
            )
        for column in columns:
            if (
                not isinstance(column, str)
                and len(getattr(column, "shape", None) or np.shape(column)) != 1
            ):
                raise OptionError("Cluster takes a column's name, or one label for each row.")
        self.columns = columns

    def __repr__(self) -> str:
        shown = (repr(c) if isinstance(c, str) else f"<{len(c):,} labels>" for c in self.columns)
        return f"Cluster({', '.join(shown)})"

    def _plain(self) -> list[Any]:
        return [c if isinstance(c, str) else np.asarray(c) for c in self.columns]

    @classmethod
    def _from_plain(cls, values: list[Any]) -> "Cluster":
        return cls(*values)


@dataclass(frozen=True)
class NeweyWest(Pickled):
    """Errors that may be correlated with those of up to `lags` earlier rows, in the data's order.

    >>> NeweyWest(4)
    NeweyWest(lags=4)
    """

    lags: int

    def __post_init__(self) -> None:
        lags = self.lags
        if isinstance(lags, bool) or not isinstance(lags, numbers.Integral) or lags < 0:
            raise OptionError(f"NeweyWest needs a whole number of lags, 0 or more, not {lags!r}.")


Vcov = str | Cluster | NeweyWest


def read_vcov(given: Any) -> Vcov:
    if isinstance(given, Cluster | NeweyWest) or (isinstance(given, str) and given in NAMED):
        return given
    for name in NAMED:
        if isinstance(given, str) and given.casefold() == name.casefold():
            return name
    raise OptionError(
        f"vcov={given!r} is not known.{did_you_mean(str(given), NAMED)} Choose "
        f"{', '.join(map(repr, NAMED))}, lineal.Cluster(column) or lineal.NeweyWest(lags)."
    )
