"""The model's own columns, as exact combinations of the basis columns.

Reference levels are chosen here, and ``poly``, ``center`` and ``scale`` learn their constants, so
none of that has to be known while the rows are read.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from lineal.design import Basis, Coded, Monomial, Numeric, PlanTerm
from lineal.design.lookalikes import lookalike
from lineal.errors import DataError
from lineal.kernels import Array, DoubleDouble, dd
from lineal.messages import did_you_mean
from lineal.moments.polynomials import Polynomial, factor_polynomials
from lineal.moments.summary import Summary

Part = tuple[Numeric | Coded, int]
"""A factor, and which of its columns or levels."""


@dataclass(frozen=True, eq=False)
class Coding:
    """Column j of the model is 2**exponents[j] Σᵢ matrix[j, i] zᵢ.

    One more row follows the columns: the target, which is the response less any offsets.
    """

    basis: Basis
    matrix: dd.Sparse
    """Within a row, the entry of the highest degree comes last."""
    exponents: Array
    response: dd.Sparse
    """The response itself, in the target's scale."""
    references: tuple[int | None, ...] = ()
    """For each category, the level that contrasts leave out; None where all are kept."""
    polynomials: Mapping[Numeric, Sequence[Polynomial]] | None = None

    @property
    def size(self) -> int:
        return len(self.exponents) - 1

    @property
    def leads(self) -> Array:
        """For each model column, the basis column of the highest degree in it."""
        return self.matrix.indices[self.matrix.starts[1:-1] - 1]

    @property
    def coef_exponents(self) -> Array:
        """The powers of two that bring solved coefficients back to the user's units."""
        return self.exponents[-1] - self.exponents[:-1]

    def residual(self, coef: DoubleDouble) -> DoubleDouble:
        """The basis coordinates of the target less the columns times `coef`, in solved units."""
        factors = np.concatenate([-coef, [[1.0], [0.0]]], axis=1)
        return self.matrix.transposed(self.basis.size).times(factors)

    def parts(self, term: PlanTerm) -> Iterator[tuple[Part, ...]]:
        """The term's columns in R's order: the first factor varies fastest."""
        choices = [
            [(factor, i) for i in _choices(factor, self.basis, self.references)]
            for factor in term.factors
        ]
        return (column[::-1] for column in itertools.product(*choices[::-1]))

    def part_name(self, part: Part) -> str:
        factor, i = part
        if isinstance(factor, Coded):
            name = self.basis.plan.categories[factor.category].name
            return f"{name}[{self.basis.levels[factor.category][i]}]"
        numbered = factor.kind in ("poly", "raw_poly", "bs")
        return f"{factor.name}[{i + 1}]" if numbered else factor.name

    @cached_property
    def names(self) -> tuple[str, ...]:
        plan = self.basis.plan
        if plan.is_plain:
            names = [term.name for term in plan.terms]
        else:
            columns = (column for term in plan.terms for column in self.parts(term))
            names = [":".join(map(self.part_name, column)) for column in columns]
        return ("Intercept", *names) if plan.intercept else tuple(names)

    @cached_property
    def spans(self) -> tuple[range, ...]:
        """The columns of each term."""
        plan = self.basis.plan
        sizes = (
            math.prod(len(_choices(factor, self.basis, self.references)) for factor in term.factors)
            for term in plan.terms
        )
        ends = list(itertools.accumulate(sizes, initial=int(plan.intercept)))
        return tuple(itertools.starmap(range, itertools.pairwise(ends)))

    def select(self, columns: Array) -> "Coding":
        """Some columns, in a new order, to be solved for; they have no names or spans."""
        rows = np.append(columns, self.size)
        return replace(self, matrix=self.matrix.take(rows), exponents=self.exponents[rows])


def plain_coding(basis: Basis) -> Coding:
    """The coding of a plain plan, whose columns are x = 2**exponent (origin scale + u)."""
    first = int(basis.plan.intercept)
    starts, indices, template = _plain_pattern(len(basis.origin), first)
    values = template.copy()
    values[0, first::2] = basis.origin * basis.scale
    response = dd.Sparse(starts[-2:] - starts[-2], indices[-2:], values[:, -2:].copy())
    exponents = np.concatenate(([0], basis.exponent)) if first else basis.exponent
    return Coding(basis, dd.Sparse(starts, indices, values), exponents, response)


@lru_cache(maxsize=8)
def _plain_pattern(count: int, first: int) -> tuple[Array, Array, Array]:
    starts = np.concatenate([np.arange(first), first + 2 * np.arange(count + 1)])
    indices = np.zeros(starts[-1], dtype=np.int64)
    indices[first + 1 :: 2] = 1 + np.arange(count)
    return starts, indices, dd.promote(np.ones(len(indices)))


def code(summary: Summary, all_levels: bool = False) -> Coding:
    """The coding for a summary. With `all_levels`, no category has a reference level."""
    basis, plan = summary.basis, summary.plan
    if plan.is_plain:
        return plain_coding(basis)
    _refuse_identifiers(summary)
    references = tuple(
        None if all_levels else _reference(basis, c) for c in range(len(plan.categories))
    )
    factors = {f for term in plan.terms for f in term.factors if isinstance(f, Numeric)}
    offsets = [Numeric("", "linear", variable) for variable in plan.offsets]
    polynomials = {f: factor_polynomials(f, summary) for f in (*factors, *plan.responses, *offsets)}

    rows = _Rows(basis)
    if plan.intercept:
        rows.add(rows.rounded({(): Fraction(1)}, "Intercept"))
    outline = Coding(basis, rows.matrix(), np.zeros(1), rows.matrix(), references, polynomials)
    for term in plan.terms:
        rounded: dict[tuple[Part, ...], _Rounded] = {}
        for column in outline.parts(term):
            numeric = tuple(part for part in column if isinstance(part[0], Numeric))
            if numeric not in rounded:
                product = _product([polynomials[f][i] for f, i in numeric])  # type: ignore[index]
                rounded[numeric] = rows.rounded(product, term.name, term.block)
            levels = sorted((f.category, i) for f, i in column if isinstance(f, Coded))
            rows.add(rounded[numeric], term.block, [level for _, level in levels])
    if not rows.exponents and not plan.absorbed:
        raise DataError("The model has no columns. Add a term or an intercept.")

    (name, *_), response = plan.responses[0], polynomials[plan.responses[0]][0]
    target = defaultdict(Fraction, response)
    for offset in offsets:
        for monomial, value in polynomials[offset][0].items():
            target[monomial] -= value
    largest = max(abs(value) for monomial, value in target.items() if monomial)
    rows.add(rows.rounded(target, name, unit=largest))
    alone = _Rows(basis)
    alone.add(alone.rounded(response, name, unit=largest))
    return replace(
        outline, matrix=rows.matrix(), exponents=np.array(rows.exponents), response=alone.matrix()
    )


_Rounded = tuple[list[int], list[list[float]], int]
"""A polynomial's positions among its block's monomials, its entries as pairs, and its exponent."""


class _Rows:
    """Collects the rows of a coding's matrix."""

    def __init__(self, basis: Basis) -> None:
        self.basis = basis
        self.starts = [0]
        self.indices: list[int] = []
        self.values: list[list[float]] = []
        self.exponents: list[int] = []

    def rounded(
        self,
        polynomial: Polynomial,
        name: str,
        block: int | None = None,
        unit: Fraction | None = None,
    ) -> _Rounded:
        """In double-double, scaled so that the leading entry (or `unit`) is near 1."""
        plan = self.basis.plan
        entries = sorted((plan.position[monomial], value) for monomial, value in polynomial.items())
        unit = unit or entries[-1][1]
        exponent = unit.numerator.bit_length() - unit.denominator.bit_length()
        scaled = [value / Fraction(2) ** exponent for _, value in entries]
        if max(map(abs, scaled)) > 1e140:
            raise DataError(
                f"The term {name!r} is a high power of values that are far from zero and close "
                "together. Subtract a typical value first, or use poly()."
            )
        positions = [position for position, _ in entries]
        if block is not None:
            positions = np.searchsorted(plan.blocks[block].monomials, positions).tolist()
        return positions, dd.from_fractions(scaled).T.tolist(), exponent

    def add(self, row: _Rounded, block: int | None = None, levels: Sequence[int] = ()) -> None:
        start = 0
        if block is not None:
            cell = 0
            for level, count in zip(levels, self.basis.shapes[block], strict=True):
                cell = cell * count + level
            start = self.basis.starts[block] + cell * len(self.basis.plan.blocks[block].monomials)
        self.indices += [start + position for position in row[0]]
        self.values += row[1]
        self.starts.append(len(self.indices))
        self.exponents.append(row[2])

    def matrix(self) -> dd.Sparse:
        values = np.array(self.values).reshape(-1, 2).T.copy()
        return dd.Sparse(np.array(self.starts), np.array(self.indices, dtype=np.int64), values)


def _choices(
    factor: Numeric | Coded, basis: Basis, references: Sequence[int | None]
) -> Sequence[int]:
    if isinstance(factor, Numeric):
        return range(factor.size)
    skipped = None if factor.all_levels else references[factor.category]
    omitted = basis.plan.categories[factor.category].omitted or ()
    levels = enumerate(basis.levels[factor.category])
    return [i for i, level in levels if i != skipped and level not in omitted]


def _product(polynomials: Sequence[Polynomial]) -> Polynomial:
    product: Polynomial = polynomials[0] if polynomials else {(): Fraction(1)}
    for polynomial in polynomials[1:]:
        terms: dict[Monomial, Fraction] = defaultdict(Fraction)
        for (a, x), (b, y) in itertools.product(product.items(), polynomial.items()):
            terms[tuple(sorted(a + b))] += x * y
        product = terms
    return product


def _reference(basis: Basis, index: int) -> int:
    category, levels = basis.plan.categories[index], basis.levels[index]
    named = category.omitted or (levels[0] if category.reference is None else category.reference,)
    for level in named:
        if level not in levels:
            shown = ", ".join(map(repr, levels[:8])) + (", …" if len(levels) > 8 else "")
            raise DataError(
                f"The reference level {level!r} of {category.name} is in no usable row."
                f"{did_you_mean(level, levels)} Choose one of {shown}."
            )
    return levels.index(named[0])


def _refuse_identifiers(summary: Summary) -> None:
    for category, levels in zip(summary.plan.categories, summary.basis.levels, strict=True):
        if summary.n >= 10 and len(levels) > 0.9 * summary.n:
            if note := lookalike(category, levels):
                raise DataError(
                    f"Nearly every row would have a coefficient of its own. {note.text}"
                )
            raise DataError(
                f"{category.name!r} has {len(levels):,} different values in {summary.n:,} rows, so "
                "it looks like an identifier, and as a category would give each row a coefficient "
                f"of its own. Remove it (after a dot, write - {category.expression.text})."
            )
