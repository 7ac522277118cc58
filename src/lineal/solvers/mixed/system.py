"""`System`: all that the likelihood needs of the rows, in columns that are well scaled."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from lineal.design import Labels
from lineal.design.labels import codes_among
from lineal.design.plan import RandomPart
from lineal.errors import DataError
from lineal.kernels import Array
from lineal.linalg.factorize import factorize
from lineal.moments import Summary, code
from lineal.solvers import Solution
from lineal.solvers.generalized import deviance_constants, fixed_columns
from lineal.solvers.mixed.sums import GroupedSums, random_columns
from lineal.support.messages import listing

if TYPE_CHECKING:
    import polars as pl

_MOST_EFFECTS = 50
"""For each level of one factor. The variances and correlations grow with its square."""


@dataclass(frozen=True, eq=False)
class Grouping:
    """A grouping factor, and the sums within its levels.

    Its random columns are rescaled, and within a correlated set made orthogonal. That changes
    nothing in the model, and makes the fit the same for any units and origins.
    """

    levels: "pl.Series"
    names: tuple[str, ...]
    """Of each level's effects, as the formula has them."""
    sets: tuple[int, ...]
    """The size of each run of effects that may be correlated."""
    columns: Array
    """A row's z times this gives its rescaled random columns."""
    to_user: Array
    """This times the rescaled effects gives the user's."""
    own: Array
    """Σ w Z Zᵀ, with the level on the last axis."""
    with_fixed: Array
    """Σ w Z Dᵀ likewise, where D is q and then the residual of least squares."""

    @property
    def size(self) -> int:
        return len(self.names)

    @cached_property
    def spans(self) -> list[slice]:
        ends = itertools.accumulate(self.sets, initial=0)
        return list(itertools.starmap(slice, itertools.pairwise(ends)))

    def codes(self, labels: Labels) -> Array:
        """Each row's level, or -1."""
        return codes_among(labels, self.levels)


class Meetings(NamedTuple):
    """The pairs of two factors' levels that occur."""

    first: Array
    second: Array
    sums: Array
    """Σ w Z₁ Z₂ᵀ, with the pair on the last axis."""

    def reversed(self) -> "Meetings":
        return Meetings(self.second, self.first, self.sums.swapaxes(0, 1))


@dataclass(frozen=True, eq=False)
class System:
    """In solved units. D is orthogonal, so its own products are 1 for each q, and then `rss`."""

    groupings: tuple[Grouping, ...]
    pairs: dict[tuple[int, int], Meetings]
    """For each two positions in `groupings`, the lesser first."""
    rss: float
    """That of least squares."""
    n: int
    ml_constant: float
    """What the units and the weights add to the deviance."""
    reml_constant: float

    @property
    def rank(self) -> int:
        """That of the fixed terms."""
        return self.groupings[0].with_fixed.shape[1] - 1

    def meetings(self, first: int, second: int) -> Meetings:
        return self.pairs[first, second] if first < second else self.pairs[second, first].reversed()


def system_of(sums: GroupedSums, least_squares: Solution) -> System:
    summary = least_squares.summary
    assert summary is not None
    count = len(summary.plan.groupings)
    to_fixed = fixed_columns(least_squares)
    groupings = tuple(_grouping(sums, summary, factor, to_fixed) for factor in range(count))
    pairs = {
        (i, j): _meetings(sums, summary, groupings, i, j)
        for i, j in itertools.combinations(range(count), 2)
    }
    return System(
        groupings, pairs, least_squares.rss, summary.n, *deviance_constants(least_squares)
    )


class _Set(NamedTuple):
    """Some effects that may be correlated. The fields are those of a `Grouping`."""

    names: tuple[str, ...]
    columns: Array
    to_user: Array


def _sets_of(part: RandomPart, summary: Summary) -> list[_Set]:
    """One for a correlated term, and otherwise one for each of its columns."""
    plan = replace(summary.plan, terms=part.terms, intercept=part.intercept)
    summary = replace(summary, basis=replace(summary.basis, plan=plan))
    coding = code(summary)
    every = np.arange(coding.size)
    if len(every) > _MOST_EFFECTS:
        raise DataError(
            f"{part.name} gives each level {len(every):,} effects, and the limit is "
            f"{_MOST_EFFECTS}. For a category f, (1 | g) + (1 | g:f) needs only two variances."
        )
    sets = []
    for chosen in [every] if part.correlated else every[:, None]:
        found = factorize(summary, coding.select(chosen))
        names = tuple(coding.names[j] for j in chosen)
        if not found.kept.all():
            idle = listing(np.array(names)[~found.kept].tolist())
            raise DataError(
                f"In {part.name}, {idle} does not vary, or is made up of the other terms, so it "
                "can have no variance of its own. Remove it."
            )
        root_n = math.sqrt(summary.n)
        to_user = np.ldexp(root_n * found.inverse.T, coding.coef_exponents[chosen, None])
        sets.append(_Set(names, root_n * found.orthonormal, to_user))
    return sets


def _grouping(sums: GroupedSums, summary: Summary, factor: int, to_fixed: Array) -> Grouping:
    basis = summary.basis
    parts = [part for part in summary.plan.random if part.grouping == factor]
    sets = [each for part in parts for each in _sets_of(part, summary)]
    names = tuple(name for each in sets for name in each.names)
    if repeated := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise DataError(
            f"{listing([part.name for part in parts])} both give each level a {repeated[0]}. Write "
            "it once; a second term takes '0 +', as in (1 | g) + (0 + x | g)."
        )
    columns = np.hstack([each.columns for each in sets])
    (levels,), table = sums.take((factor,), basis)
    left = random_columns(basis, factor)
    products = _between(columns[left], table, np.hstack([columns, to_fixed]))
    return Grouping(
        levels=levels,
        names=names,
        sets=tuple(len(each.names) for each in sets),
        columns=columns,
        to_user=block_diag(*(each.to_user for each in sets)),
        own=np.ascontiguousarray(products[:, : len(names)]),
        with_fixed=np.ascontiguousarray(products[:, len(names) :]),
    )


def _meetings(
    sums: GroupedSums, summary: Summary, groupings: tuple[Grouping, ...], i: int, j: int
) -> Meetings:
    labels, table = sums.take((i, j), summary.basis)
    numbered = np.arange(len(table), dtype=np.int32)
    first, second = (
        groupings[factor].codes(Labels(numbered, own))
        for factor, own in zip((i, j), labels, strict=True)
    )
    left, right = (groupings[f].columns[random_columns(summary.basis, f)] for f in (i, j))
    return Meetings(first, second, _between(left, table, right))


def _between(left: Array, table: Array, right: Array) -> Array:
    """leftᵀ T right, for the matrix T in each row of the table, which goes to the last axis."""
    matrices = table.T.reshape(len(left), len(right), -1)
    return np.tensordot(left.T, right.T @ matrices, axes=1)
