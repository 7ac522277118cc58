"""Where many fits were kept before `lineal.manyfits`. Pickles of release 0.1.0 name this module.

They need `Bulk` and `Collection`, from which `pickles.released_fits` reads the stored fields. The
other names are passed on for the modules that still import them from here.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from lineal.model.fit_status import NO_ROWS, STATUSES, status_of

__all__ = [
    "NO_ROWS",
    "STATUSES",
    "Bulk",
    "Collection",
    "long_table",
    "of_responses",
    "status_of",
    "t_quantiles",
]


class Bulk(NamedTuple):
    """The groups that were solved together, as release 0.1.0 pickled them."""

    members: Any
    terms: Any
    coef: Any
    se: Any
    df: Any
    ranks: Any
    model: Any


_MOVED = {
    "Collection": ("collection", "Collection"),
    "of_responses": ("collection", "of_responses"),
    "long_table": ("tables", "coefficient_table"),
    "t_quantiles": ("holders.interface", "t_quantiles"),
}

if TYPE_CHECKING:
    from lineal.manyfits.collection import Collection, of_responses
    from lineal.manyfits.holders.interface import t_quantiles
    from lineal.manyfits.tables import coefficient_table as long_table
else:

    def __getattr__(name: str) -> object:
        if name not in _MOVED:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module, new_name = _MOVED[name]
        return getattr(import_module(f"lineal.manyfits.{module}"), new_name)
