"""The columns that carry absorbed slopes, as in ``| id[x]``: orthogonal within each level."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lineal.design import Plan, Rows
from lineal.kernels import Array


class SlopeColumn(NamedTuple):
    """One slope of one factor, at some rows. A row has `values` times its level's entry."""

    start: int
    """The row of a table of effects that belongs to the factor's first level."""
    codes: Array
    values: Array


@dataclass(frozen=True, eq=False)
class LevelSlopes:
    """For one factor's slopes on x, each level's columns u = transform · (1, x - centre).

    Within a level they are orthogonal, to each other and to any effect of the level's own, and have
    a mean square of 1. So it costs no digits that x is far from 0. Each array's last axis is the
    level, and its first the slope.
    """

    factor: int
    """Its position among the absorbed factors."""
    centres: Array
    transform: Array
    exists: Array
    """Whether the level's rows determine the slope. If not, its u is 0 in all of them."""
    slack: Array
    """How far from 0 the rounding of x may take the u of a slope that does not exist."""

    @cached_property
    def _all_exist(self) -> bool:
        return bool(self.exists.all())

    def remainders(self, variables: list[Array], codes: Array) -> list[Array]:
        """The u of each slope at some rows, whether it exists or not."""
        codes = codes.astype(np.intp)  # Or each `take` would convert them.
        centred = [x - own.take(codes) for x, own in zip(variables, self.centres, strict=True)]
        found = []
        for j, (constant, *multiples) in enumerate(self.transform):
            u = constant.take(codes)
            for x, multiple in zip(centred[: j + 1], multiples, strict=False):
                u += x * multiple.take(codes)
            found.append(u)
        return found

    def columns(self, variables: list[Array], codes: Array) -> list[Array]:
        """The u of each slope at some rows, and 0 where it does not exist."""
        found = self.remainders(variables, codes)
        for u, exists in zip(found, self.exists, strict=True):
            if not self._all_exist:
                u *= exists.take(codes)
        return found

    def estimable(self, variables: list[Array], codes: Array) -> Array:
        """Whether each row needs only slopes that exist, as where x is its level's one value."""
        known = np.ones(len(codes), dtype=bool)
        for j, u in enumerate(self.remainders(variables, codes)):
            known &= self.exists[j].take(codes) | (abs(u) <= self.slack[j].take(codes))
        return known

    def on_variables(self, effects: Array) -> tuple[Array, Array]:
        """From the effects on u: what each level adds where x is 0, and its slopes on x."""
        multiples = np.einsum("jl,jil->il", effects * self.exists, self.transform)
        slopes = multiples[1:]
        return multiples[0] - (slopes * self.centres).sum(axis=0), slopes


def slope_variables(plan: Plan, factor: int, rows: Rows, window: slice) -> list[Array]:
    """The x of each of a factor's slopes. They are not shifted, which would round them."""
    columns = [
        column
        for array in rows.values
        for column in (array[window].T if array.ndim == 2 else [array[window]])
    ]
    return [np.asarray(columns[v], np.float64) for v in plan.slope_variables[factor]]
