"""The one pass of a mixed model: sums of products within each level, and each pair of levels."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lineal.design import Basis, Numeric, Plan, Rows
from lineal.design.labelled_sums import LabelledSums, settled
from lineal.design.labels import combinations
from lineal.design.tiles import tiles
from lineal.kernels import Array, dd
from lineal.kernels.levels import add_by_level, level_table
from lineal.linalg.precision import Summarizer
from lineal.moments import Summary, merge
from lineal.moments.rebasing import rebase_columns
from lineal.passes import Passes
from lineal.support.memory import require_memory

Key = tuple[int, ...]
"""Positions in `Plan.groupings`: one for the sums within its levels, and two for their pairs."""


class _Part(NamedTuple):
    """The sums of some rows, in the basis of those rows' own summary."""

    basis: Basis
    sums: LabelledSums


@dataclass(frozen=True)
class GroupedSums:
    """For one factor, Σ w u zᵀ within each level; for two, Σ w u vᵀ within each pair that occurs.

    Here u and v are the `random_columns` of z for each factor.
    """

    summary: Summary
    parts: dict[Key, list[_Part]]

    def plus(self, other: "GroupedSums") -> "GroupedSums":
        """Parts are joined once the later ones outgrow the first, which keeps the work linear."""
        summary = merge(self.summary, other.summary)
        parts = {}
        for key, own in self.parts.items():
            first, *later = parts[key] = own + other.parts[key]
            if sum(len(part.sums.sums) for part in later) >= len(first.sums.sums):
                parts[key] = [_Part(summary.basis, _joined(key, parts[key], summary.basis))]
        return GroupedSums(summary, parts)

    def take(self, key: Key, basis: Basis) -> LabelledSums:
        """A row for each level or pair, in this basis. They are then no longer held here."""
        return _joined(key, self.parts.pop(key), basis)


def collect(passes: Passes, extended: bool) -> GroupedSums:
    summarize = Summarizer.of(passes, extended)
    factors = range(len(passes.plan.groupings))
    keys = [*itertools.combinations(factors, 1), *itertools.combinations(factors, 2)]

    def step(rows: Rows) -> GroupedSums:
        summary = summarize(rows)
        parts = _of_batch(summary.basis, rows, keys)
        return GroupedSums(summary, {key: [part] for key, part in zip(keys, parts, strict=True)})

    return passes.reduce(step, GroupedSums.plus)


def random_columns(basis: Basis, factor: int) -> Array:
    """The columns of z from which a factor's random terms are made. The constant comes first."""
    plan = basis.plan
    columns = {0}
    for random in plan.random:
        for term in random.terms if random.grouping == factor else ():
            numeric = [each for each in term.factors if isinstance(each, Numeric)]
            columns.update(_divisors(plan, numeric))
            if term.block is not None:
                columns.update(range(*basis.starts[term.block : term.block + 2]))
    return np.array(sorted(columns))


def _divisors(plan: Plan, factors: list[Numeric]) -> list[int]:
    """The monomials that the product of these factors may hold."""
    degrees: dict[int, int] = {}
    for factor in factors:
        for variable in range(
            factor.variable, factor.variable + (factor.size if factor.kind == "bs" else 1)
        ):
            degrees[variable] = degrees.get(variable, 0) + factor.degree
    return [
        position
        for position, monomial in enumerate(plan.monomials)
        if all(monomial.count(variable) <= degrees.get(variable, 0) for variable in monomial)
    ]


def _sides(key: Key, basis: Basis) -> tuple[Array, Array]:
    """The columns of z on the left and on the right of a table's products."""
    right = random_columns(basis, key[1]) if len(key) > 1 else np.arange(basis.size)
    return random_columns(basis, key[0]), right


def _of_batch(basis: Basis, rows: Rows, keys: list[Key]) -> list[_Part]:
    found = [combinations([rows.absorbed[factor] for factor in key]) for key in keys]
    sides = [_sides(key, basis) for key in keys]
    tables = []
    for (_, labels), (left, right) in zip(found, sides, strict=True):
        _check_room(len(labels[0]), len(left) * len(right))
        tables.append([level_table(len(labels[0]), len(right)) for _ in left])
    for tile in tiles(basis, rows, basis.size - basis.plan.width):
        z = np.asfortranarray(tile.dense())
        for (codes, _), (left, right), own in zip(found, sides, tables, strict=True):
            others = z if len(right) == basis.size else z[:, right]
            for column, table in zip(left, own, strict=True):
                weights = z[:, column] if tile.weights is None else z[:, column] * tile.weights
                add_by_level(others, weights, [codes[tile.window]], [0], table)
    return [
        _Part(basis, LabelledSums(tuple(labels), np.hstack([t[:, : len(right)] for t in own])))
        for (_, labels), (_, right), own in zip(found, sides, tables, strict=True)
    ]


def _joined(key: Key, parts: list[_Part], basis: Basis) -> LabelledSums:
    moved = [_in_basis(key, part, basis) for part in parts]
    _check_room(max(len(each.sums) for each in moved), moved[0].sums.shape[1])
    return settled(moved)


def _in_basis(key: Key, part: _Part, basis: Basis) -> LabelledSums:
    old = part.basis
    if old is basis:
        return part.sums
    change = rebase_columns(dd.promote(np.eye(old.size)), old, basis)[0]
    left, right = (
        change[np.ix_(new_side, old_side)]
        for new_side, old_side in zip(_sides(key, basis), _sides(key, old), strict=True)
    )
    left = np.ldexp(left, old.weight_exponent - basis.weight_exponent)
    if all(np.array_equal(each, np.eye(len(each))) for each in (left, right)):
        return part.sums
    count = len(part.sums.sums)
    half = (part.sums.sums.reshape(-1, right.shape[1]) @ right.T).reshape(count, -1, len(right))
    return part.sums._replace(sums=np.einsum("ab,lbc->lac", left, half).reshape(count, -1))


def _check_room(levels: int, sums: int) -> None:
    require_memory(
        6 * 8 * levels * sums,
        f"Keeping {sums:,} sums for each of {levels:,} levels",
        "Use fewer terms, or absorb the factor.",
    )
