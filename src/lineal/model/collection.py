"""Stand-ins for two classes that the pickles of release 0.1.0 look for in this module.

`pickles.released_fits` reads their stored fields. Many fits themselves are in `lineal.manyfits`.
"""

from typing import Any, NamedTuple


class Bulk(NamedTuple):
    """The groups that were solved together."""

    members: Any
    terms: Any
    coef: Any
    se: Any
    df: Any
    ranks: Any
    model: Any


class _PickledCollection:
    """Takes the attributes that the record of all the fits had then."""


Collection = _PickledCollection
