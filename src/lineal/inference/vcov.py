"""What a user may give as ``vcov=``. `lineal.inference.covariances` has the estimator of each."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal.errors import OptionError
from lineal.pickles import Pickled

NAMED = ("iid", "HC0", "HC1", "HC2", "HC3")
_MEANT = {
    ("hac", "nw", "newey"): " For serial correlation, write lineal.NeweyWest(lags).",
    ("dk", "driscoll"): " Write lineal.DriscollKraay(time, lags).",
    ("cr2", "cr3", "crv3"): " lineal.Cluster(column) is CR1, without that correction for leverage.",
    ("cr", "cluster"): " For clustered errors, write lineal.Cluster(column).",
    ("robust", "hetero", "stata"): " Stata's robust errors are 'HC1'.",
    ("nonrobust", "classic", "const", "ols"): " Classical errors are 'iid'.",
}
"""How other tools' names start. A name that is merely alike, as HAC is to HC3, is another thing."""


def _one_column(given: Any, owner: str = "Cluster") -> Any:
    """A column's name or its labels, which may come as a frame or a matrix of one column."""
    if isinstance(given, str):
        return given
    try:
        shape = getattr(given, "shape", None) or np.shape(given)
    except ValueError:  # ragged lists
        shape = ()
    if len(shape) == 1:
        return given
    if shape[1:] != (1,):
        raise OptionError(f"{owner} takes a column's name, or one label for each row.")
    if hasattr(given, "column_names"):  # Arrow
        return given.column(0)
    if hasattr(given, "iloc"):  # pandas
        return given.iloc[:, 0]
    if hasattr(given, "shape"):
        return given[:, 0]
    return [row[0] for row in given]


def _shown(column: Any) -> str:
    return repr(column) if isinstance(column, str) else f"<{len(column):,} labels>"


def _lags(lags: Any, owner: str) -> int:
    if isinstance(lags, bool) or not isinstance(lags, numbers.Integral) or lags < 0:
        raise OptionError(f"{owner} needs a whole number of lags, 0 or more, not {lags!r}.")
    return int(lags)


class Cluster(Pickled):
    """Errors that may be correlated within groups: one or two columns' names, or arrays of labels.

    With two, the covariance may have negative eigenvalues, which `repair` sets to 0.

    >>> Cluster("firm", "year")
    Cluster('firm', 'year')
    """

    repair: bool = False  # Also for a pickle that was made before there was such an option.

    def __init__(self, *columns: Any, repair: bool = False) -> None:
        if len(columns) not in (1, 2):
            raise OptionError(
                f"Cluster takes one or two columns, not {len(columns)}: "
                'Cluster("firm") or Cluster("firm", "year").'
            )
        if not isinstance(repair, bool | np.bool_):
            raise OptionError(f"Cluster's repair= is True or False, not {repair!r:.60}.")
        self.columns = tuple(map(_one_column, columns))
        self.repair = bool(repair)

    def __repr__(self) -> str:
        repair = ", repair=True" if self.repair else ""
        return f"Cluster({', '.join(map(_shown, self.columns))}{repair})"

    def _plain(self) -> list[Any] | dict[str, Any]:
        columns = [c if isinstance(c, str) else np.asarray(c) for c in self.columns]
        return {"columns": columns, "repair": True} if self.repair else columns

    @classmethod
    def _from_plain(cls, values: list[Any] | dict[str, Any]) -> "Cluster":
        if isinstance(values, dict):
            return cls(*values["columns"], repair=values["repair"])
        return cls(*values)


@dataclass(frozen=True)
class NeweyWest(Pickled):
    """Errors that may be correlated with those of up to `lags` steps earlier.

    They follow the fit's ``time`` and ``unit``, or else the rows' order. Without `lags`, Andrews'
    rule chooses them from the data.

    >>> NeweyWest(4)
    NeweyWest(lags=4)
    """

    lags: int | None = None

    def __post_init__(self) -> None:
        if self.lags is not None:
            _lags(self.lags, "NeweyWest")


class DriscollKraay(Pickled):
    """Errors that may be correlated across a panel's units, and over up to `lags` periods.

    `time` is a column's name, or a period for each row. The rows may come in any order.

    >>> DriscollKraay("year", 2)
    DriscollKraay('year', lags=2)
    """

    __slots__ = ("lags", "time")

    def __init__(self, time: Any, lags: int) -> None:
        self.time = _one_column(time, "DriscollKraay")
        self.lags = _lags(lags, "DriscollKraay")

    def __repr__(self) -> str:
        return f"DriscollKraay({_shown(self.time)}, lags={self.lags})"

    def _plain(self) -> list[Any]:
        return [self.time if isinstance(self.time, str) else np.asarray(self.time), self.lags]

    @classmethod
    def _from_plain(cls, values: list[Any]) -> "DriscollKraay":
        return cls(*values)


Vcov = str | Cluster | NeweyWest | DriscollKraay


def read_vcov(given: Any) -> Vcov:
    """The option, checked. A name may be in any letter case."""
    if isinstance(given, Vcov) and (not isinstance(given, str) or given in NAMED):
        return given
    for name in NAMED:
        if isinstance(given, str) and given.casefold() == name.casefold():
            return name
    text = str(given)[:60].casefold()
    hint = next((hint for starts, hint in _MEANT.items() if text.startswith(starts)), "")
    raise OptionError(
        f"vcov={given!r:.60} is not known.{hint} Choose "
        f"{', '.join(map(repr, NAMED))}, lineal.Cluster(column), lineal.NeweyWest(lags) or "
        "lineal.DriscollKraay(time, lags)."
    )
