"""What a user may give as ``loss=``."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

from lineal.errors import OptionError
from lineal.pickles import Pickled
from lineal.support.messages import did_you_mean, option


def _is_number(given: Any) -> bool:
    return isinstance(given, numbers.Real) and not isinstance(given, bool)


@dataclass(frozen=True)
class Huber(Pickled):
    """Squares residuals of up to `k` scales, and counts larger ones only by their size.

    It resists wild responses, but not wild predictors. With normal errors, the default `k` keeps
    95% of the efficiency of least squares.

    >>> Huber()
    Huber(k=1.345)
    """

    k: float = 1.345

    def __post_init__(self) -> None:
        if not (_is_number(self.k) and 0 < self.k < math.inf):
            raise OptionError(f"Huber's k must be a number above 0, such as 1.345, not {self.k!r}.")
        object.__setattr__(self, "k", float(self.k))


@dataclass(frozen=True)
class MM(Pickled):
    """Ignores rows that lie far from the majority, whether in the response or in the predictors.

    `seed` chooses the subsets from which the search starts.

    >>> MM()
    MM(seed=0)
    """

    seed: int = 0

    def __post_init__(self) -> None:
        is_whole = _is_number(self.seed) and isinstance(self.seed, numbers.Integral)
        if not (is_whole and self.seed >= 0):
            raise OptionError(f"MM's seed must be a whole number, 0 or more, not {self.seed!r}.")
        object.__setattr__(self, "seed", int(self.seed))


@dataclass(frozen=True)
class Quantile(Pickled):
    """Fits the line below which a share `q` of the responses lie.

    >>> Quantile(0.9)
    Quantile(q=0.9)
    """

    q: float

    def __post_init__(self) -> None:
        if not (_is_number(self.q) and 0 < self.q < 1):
            raise OptionError(
                f"A quantile must lie between 0 and 1, and {self.q!r} does not. For the 90th "
                "percentile, write 0.9."
            )
        object.__setattr__(self, "q", float(self.q))


Loss = Huber | MM | Quantile

_NAMED: dict[str, Loss | None] = {
    "squared": None,
    "huber": Huber(),
    "mm": MM(),
    "median": Quantile(0.5),
}
_MEANT = {
    "quantile": " Say which: lineal.Quantile(0.9).",
    "robust": " 'mm' resists the most.",
    **dict.fromkeys(("l1", "lad", "absolute", "absolute_error"), " That is 'median'."),
    **dict.fromkeys(("l2", "ols", "squared_error"), " That is 'squared'."),
}
"""What other tools call a loss."""


def read_loss(given: Any) -> Loss | None:
    """The option, checked; None for least squares. A name may be in any letter case."""
    if isinstance(given, Loss):
        return given
    name = given.casefold() if isinstance(given, str) else ""
    if name in _NAMED:
        return _NAMED[name]
    hint = _MEANT.get(name) or did_you_mean(name, _NAMED)
    raise OptionError(
        option("loss", given) + f" is not known.{hint} Choose {', '.join(map(repr, _NAMED))}, "
        "lineal.Huber(k), lineal.MM(seed) or lineal.Quantile(q)."
    )
