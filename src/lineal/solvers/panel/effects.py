"""What a fit keeps of its absorbed factors: their levels, links and effects."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lineal.design import Plan, Rows
from lineal.design.labels import codes_among
from lineal.kernels import Array
from lineal.solvers.panel.slopes import LevelSlopes, SlopeColumn, slope_variables

if TYPE_CHECKING:
    import polars as pl


NULL_SUM = 1e-5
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
    `means`, `null` and `effects` go on with a row for each level of each slope.
    """

    levels: tuple["pl.Series", ...]
    counts: Array
    """Of rows, each as often as its frequency."""
    n_singletons: int
    """The rows that were left out for being alone in a level."""
    links: Mapping[tuple[int, int], Components]
    """For the pairs of factors that have more than one component."""
    weights: Array | None = None
    """The total weight of each level's rows. A fit without weights may keep only `counts`."""
    means: Array | None = None
    """The effects on each basis column but the constant. A fit keeps these only for one factor:
    they are then means within levels, and let more rows be added."""
    null: Array | None = None
    """For three factors, or two with slopes: random effects that add up to 0 in each fitted row."""
    effects: Array | None = None
    """On the residual, then on each relation that made a term redundant."""
    constant: float = 0.0
    """What the effects on the residual lack, because the basis columns are shifted."""
    within_ss: float = 0.0
    """The sum of squares that the effects alone leave of the target."""
    slopes: tuple[LevelSlopes, ...] = ()
    """For each factor that has any."""
    without_effects: tuple[int, ...] = ()
    """The factors whose levels have only slopes. Their rows of `effects` are 0."""
    known_rank: int | None = None
    """That of the effects and slopes together, where solving for them showed it."""

    @property
    def with_effects(self) -> list[int]:
        return [f for f in range(len(self.levels)) if f not in self.without_effects]

    @property
    def slope_starts(self) -> list[int]:
        """The first row in an array for each of `slopes`, and last the number of rows."""
        sizes = (slopes.exists.size for slopes in self.slopes)
        return list(itertools.accumulate(sizes, initial=self.starts[-1]))

    @property
    def size(self) -> int:
        """The number of rows in a table of effects."""
        return self.slope_starts[-1]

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

    def finer_factor(self, plan: Plan, f: int) -> int | None:
        """A factor that was given effects, and each of whose levels lies within one of f's."""
        for g, factor in enumerate(plan.absorbed):
            is_within = self.components(min(f, g), max(f, g)) == len(self.levels[f])
            if g != f and factor.has_effects and is_within:
                return g
        return None

    def rank(self) -> int:
        """That of the effects and slopes. Unless it is known, each slope that exists adds 1."""
        if self.known_rank is not None:
            return self.known_rank
        n_slopes = sum(int(slopes.exists.sum()) for slopes in self.slopes)
        return self.rank_of_effects(self.with_effects) + n_slopes

    def rank_of_effects(self, factors: Collection[int]) -> int:
        """Each factor adds its levels, less the most components that it has with an earlier one.

        That is exact for two factors. For more it can overcount, which errs toward larger errors.
        """
        chosen = [f for f in factors if f not in self.without_effects]
        return sum(
            len(self.levels[j]) - max((self.components(i, j) for i in chosen if i < j), default=0)
            for j in chosen
        )

    def codes(self, rows: Rows) -> list[Array]:
        """Each row's level in each factor, or -1."""
        return list(map(codes_among, rows.absorbed, self.levels))

    def slope_columns(
        self, plan: Plan, rows: Rows, window: slice, codes: list[Array]
    ) -> list[SlopeColumn]:
        """Each slope's column in a window of the rows, which has those `codes`."""
        columns = []
        for slopes, start in zip(self.slopes, self.slope_starts, strict=False):
            f = slopes.factor
            variables = slope_variables(plan, f, rows, window)
            for j, u in enumerate(slopes.columns(variables, codes[f])):
                columns.append(SlopeColumn(start + j * len(self.levels[f]), codes[f], u))
        return columns

    def summed(self, array: Array, codes: list[Array], slopes: list[SlopeColumn]) -> Array:
        """For each row, the sum of the array's rows for its levels, and for their `slopes`."""
        parts = (array[self.span(f)].take(own, axis=0) for f, own in enumerate(codes))
        total = sum(parts, np.zeros(()))
        for start, own, u in slopes:
            total += (array[start:].take(own, axis=0).T * u).T
        return total

    def estimable(
        self, plan: Plan, rows: Rows, codes: list[Array], slopes: list[SlopeColumn]
    ) -> Array:
        """Whether the fitted rows determine the sum of each row's effects."""
        known = np.ones(len(codes[0]), dtype=bool)
        for (i, j), link in self.links.items():
            known &= link.first[codes[i]] == link.second[codes[j]]
        if self.null is not None:
            known &= abs(self.summed(self.null, codes, slopes)) < NULL_SUM
        for each in self.slopes:
            variables = slope_variables(plan, each.factor, rows, slice(None))
            known &= each.estimable(variables, codes[each.factor])
        return known
