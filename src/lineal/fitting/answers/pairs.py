"""Which means ``pairs=`` compares, and how a family of such comparisons is adjusted."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from lineal.errors import OptionError
from lineal.fitting.options import is_boolean
from lineal.inference import Estimates
from lineal.inference.answers import delta_method, families
from lineal.kernels import Array
from lineal.support.messages import advice, option

T = TypeVar("T")
Adjustment = Literal["holm", "tukey", "dunnett"]
_NAMED: tuple[Adjustment, ...] = ("tukey", "dunnett")

ONLY_P_IS_ADJUSTED = (
    "Only p is adjusted for the number of pairs, by Holm's method; the limits hold for each pair "
    "alone. " + advice("to adjust both, use " + option("tukey", text='pairs="tukey"'))
)


_NUMBERS_AT_ONCE = 250_000


class Gradients(NamedTuple):
    """The gradients of estimates that are averages, or differences of two, in the basis."""

    averages: Array
    """A row for each."""
    plus: Array
    minus: Array
    """For each estimate, the row that is added, and the row that is subtracted or else -1."""

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.plus)

    def within(self, chosen: Array | slice) -> "Gradients":
        return Gradients(self.averages, self.plus[chosen], self.minus[chosen])

    def pieces(self) -> Iterator[Array]:
        """A row for each estimate, a few at a time: all the pairs' would take gigabytes."""
        step = max(1, _NUMBERS_AT_ONCE // self.averages.shape[1])
        for start in range(0, self.count, step):
            piece = self.averages[self.plus[start : start + step]]
            minus = self.minus[start : start + step]
            with np.errstate(invalid="ignore"):
                np.subtract(piece, self.averages[minus], out=piece, where=minus[:, None] >= 0)
            yield piece


def read_pairs(pairs: Any) -> Adjustment | None:
    """The option ``pairs``, checked; None asks for the means themselves."""
    if is_boolean(pairs):
        return "holm" if pairs else None
    for name in _NAMED:
        if isinstance(pairs, str) and pairs.casefold() == name:
            return name
    raise OptionError(
        option("pairs", pairs) + " is not known. Choose True, False, 'tukey' or 'dunnett'."
    )


def count_pairs(n_means: int, adjustment: Adjustment) -> int:
    return n_means - 1 if adjustment == "dunnett" else math.comb(n_means, 2)


def pairs_of(means: Sequence[T], adjustment: Adjustment) -> list[tuple[T, T]]:
    """Each pair, with first the mean that is subtracted. The reference must lead the `means`."""
    if adjustment == "dunnett":
        return [(means[0], other) for other in means[1:]]
    return list(itertools.combinations(means, 2))


def adjust(
    family: dict[str, Array],
    adjustment: Adjustment,
    *,
    estimates: Estimates,
    gradients: Gradients,
    pairs: Array,
    level: float,
) -> None:
    """Overwrite the p-values of one family of comparisons and, except for Holm's, the limits.

    Each comparison has an entry in `gradients`, and a row of `pairs` that numbers its two means.
    One that has no test is no part of the family.
    """
    if adjustment == "holm":
        family["p"][:] = families.holm(family["p"])
        return
    tested = np.flatnonzero(~np.isnan(family["p"]) & (family["se"] > 0))
    if len(tested) < 2:
        return

    def directions() -> Iterator[Array]:
        pieces = gradients.within(tested).pieces()
        return (delta_method.directions_of(estimates, piece) for piece in pieces)

    df = min(float(np.min(estimates.df_along(piece))) for piece in directions())
    largest_t: families.Tukey | families.Dunnett
    if adjustment == "tukey":
        largest_t = families.Tukey(n_means=len(np.unique(pairs[tested])), df=df)
    else:
        largest_t = families.Dunnett(estimates.correlation_along(np.hstack([*directions()])), df)
    margin = family["se"][tested] * largest_t.multiple(level)
    family["p"][tested] = largest_t.p_values(family["t"][tested])
    family["lower"][tested] = family["estimate"][tested] - margin
    family["upper"][tested] = family["estimate"][tested] + margin
