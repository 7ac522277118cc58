"""What a fit keeps of its absorbed factors: their levels, links and effects."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lineal.design import Rows
from lineal.design.labels import codes_among
from lineal.kernels import Array

if TYPE_CHECKING:
    import polars as pl


_NULL_SUM = 1e-5
"""`Absorbed.null` adds up to far less than this in a row that the fit determines, and to about 1
in any other."""


class Components(NamedTuple):
    """The connected components of two factors, whose levels are linked if a row has both."""

    number: int
    first: Array
    """The component of each level of the earlier factor."""
    second: Array


@dataclass(frozen=True, eq=False)
class Absorbed:
    """The absorbed factors of some rows. Fields are filled in as the fit finds them.

    Each array has a row for each level of each factor in turn, and is in solved units.
    """

    levels: tuple["pl.Series", ...]
    counts: Array
    """Of rows, each as often as its frequency."""
    n_singletons: int
    """The rows that were left out for being alone in a level."""
    links: Mapping[tuple[int, int], Components]
    """For the pairs of factors that have more than one component."""
    weights: Array | None = None
    """The total weight of each level's rows."""
    means: Array | None = None
    """The effects on each basis column but the constant. A fit keeps these, and `weights`, only
    for one factor: they are then means within levels, and let more rows be added."""
    null: Array | None = None
    """For three factors or more: random effects that add up to 0 in every fitted row."""
    effects: Array | None = None
    """On the residual, then on each relation that made a term redundant."""
    constant: float = 0.0
    """What the effects on the residual lack, because the basis columns are shifted."""
    within_ss: float = 0.0
    """The sum of squares that the effects alone leave of the target."""

    @cached_property
    def starts(self) -> list[int]:
        """Each factor's first row in an array, and last the number of rows."""
        return list(itertools.accumulate(map(len, self.levels), initial=0))

    def span(self, factor: int) -> slice:
        """The rows of an array that belong to one factor."""
        return slice(*self.starts[factor : factor + 2])

    def components(self, i: int, j: int) -> int:
        """How many connected components two factors have, for i < j."""
        return self.links[i, j].number if (i, j) in self.links else 1

    def rank(self, factors: Collection[int] | None = None) -> int:
        """Each factor adds its levels, less the most components that it has with an earlier one.

        That is exact for two factors. For more it can overcount, which errs toward larger errors.
        """
        chosen = range(len(self.levels)) if factors is None else factors
        return sum(
            len(self.levels[j]) - max((self.components(i, j) for i in chosen if i < j), default=0)
            for j in chosen
        )

    def codes(self, rows: Rows) -> list[Array]:
        """Each row's level in each factor, or -1."""
        return list(map(codes_among, rows.absorbed, self.levels))

    def summed(self, array: Array, codes: list[Array]) -> Array:
        """For each row, the sum of the array's rows for its levels."""
        parts = (array[self.span(f)].take(own, axis=0) for f, own in enumerate(codes))
        return sum(parts, np.zeros(()))

    def estimable(self, codes: list[Array]) -> Array:
        """Whether the fitted rows determine the sum of each row's effects."""
        known = np.ones(len(codes[0]), dtype=bool)
        for (i, j), link in self.links.items():
            known &= link.first[codes[i]] == link.second[codes[j]]
        if self.null is not None:
            known &= abs(self.summed(self.null, codes)) < _NULL_SUM
        return known
