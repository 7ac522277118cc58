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
from lineal.errors import DataError
from lineal.kernels import Array, DoubleDouble, dd
from lineal.moments.coding_matrix import MatrixBuilder, RoundedRow
from lineal.moments.polynomials import Polynomial, factor_polynomials
from lineal.moments.references import as_spelled, reference_level, refuse_identifiers
from lineal.moments.summary import Summary

Part = tuple[Numeric | Coded, int]
"""A factor, and which of its columns or levels."""


@dataclass(frozen=True, eq=False)
class Coding:
    """How the model's columns are made from the basis z.

    Column j is 2**exponents[j] Σᵢ matrix[j, i] zᵢ. One more row follows the columns: the target,
    which is the response less any offsets.
    """

    basis: Basis
    """The columns z."""
    matrix: dd.Sparse
    """Within a row, the entry of the highest degree comes last."""
    exponents: Array
    """For each row of the matrix, the power of two that brings it to the user's units."""
    response: dd.Sparse
    """The response itself, in the target's scale."""
    references: tuple[int | None, ...] = ()
    """For each category, the level that contrasts leave out; None where all are kept."""
    polynomials: Mapping[Numeric, Sequence[Polynomial]] | None = None
    """For each numeric factor, its columns in the shifted variables. None for a plain plan."""

    @property
    def size(self) -> int:
        """The number of the model's columns."""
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
        return _columns(term, self.basis, self.references)

    def part_name(self, part: Part) -> str:
        """One factor's part in the name of a coefficient, such as ``g[b]``."""
        factor, i = part
        if isinstance(factor, Coded):
            name = self.basis.plan.categories[factor.category].name
            return f"{name}[{self.basis.levels[factor.category][i]}]"
        numbered = factor.kind in ("poly", "raw_poly", "bs")
        return f"{factor.name}[{i + 1}]" if numbered else factor.name

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each coefficient."""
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
    return Coding(
        basis=basis,
        matrix=dd.Sparse(starts, indices, values),
        exponents=np.concatenate(([0], basis.exponent)) if first else basis.exponent,
        response=dd.Sparse(starts[-2:] - starts[-2], indices[-2:], values[:, -2:].copy()),
    )


@lru_cache(maxsize=8)
def _plain_pattern(count: int, first: int) -> tuple[Array, Array, Array]:
    """The matrix of a plain plan of `count` variables, with 1 for every entry.

    Each variable's row has two entries: the constant's and its own. `first` is 1 with an intercept.
    """
    starts = np.concatenate([np.arange(first), first + 2 * np.arange(count + 1)])
    indices = np.zeros(starts[-1], dtype=np.int64)
    indices[first + 1 :: 2] = 1 + np.arange(count)
    return starts, indices, dd.promote(np.ones(len(indices)))


def code(summary: Summary, all_levels: bool = False) -> Coding:
    """The coding for a summary. With `all_levels`, no category has a reference level."""
    basis, plan = summary.basis, summary.plan
    if plan.is_plain:
        return plain_coding(basis)
    refuse_identifiers(summary)
    references = tuple(
        None if all_levels else reference_level(basis, c) for c in range(len(plan.categories))
    )
    factors = {f for term in plan.terms for f in term.factors if isinstance(f, Numeric)}
    offsets = [Numeric("", "linear", variable) for variable in plan.offsets]
    polynomials = {f: factor_polynomials(f, summary) for f in (*factors, *plan.responses, *offsets)}

    builder = MatrixBuilder(basis)
    if plan.intercept:
        builder.add(builder.rounded({(): Fraction(1)}, "Intercept"))
    for term in plan.terms:
        _add_term(builder, term, references, polynomials)
    if not builder.exponents and not plan.absorbed:
        raise DataError("The model has no columns. Add a term or an intercept.")

    name = plan.responses[0].name
    response = polynomials[plan.responses[0]][0]
    target = defaultdict(Fraction, response)
    for offset in offsets:
        for monomial, value in polynomials[offset][0].items():
            target[monomial] -= value
    # The response takes the target's scale, so that the two can be compared.
    unit = max(abs(value) for monomial, value in target.items() if monomial)
    builder.add(builder.rounded(target, name, unit=unit))
    alone = MatrixBuilder(basis)
    alone.add(alone.rounded(response, name, unit=unit))
    return Coding(
        basis=basis,
        matrix=builder.matrix(),
        exponents=np.array(builder.exponents),
        response=alone.matrix(),
        references=references,
        polynomials=polynomials,
    )


def _add_term(
    builder: MatrixBuilder,
    term: PlanTerm,
    references: Sequence[int | None],
    polynomials: Mapping[Numeric, Sequence[Polynomial]],
) -> None:
    """Add a row for each of the term's columns. Those that differ only in levels share the work."""
    rounded: dict[tuple[tuple[Numeric, int], ...], RoundedRow] = {}
    for column in _columns(term, builder.basis, references):
        numeric = tuple((f, i) for f, i in column if isinstance(f, Numeric))
        if numeric not in rounded:
            product = _product([polynomials[f][i] for f, i in numeric])
            rounded[numeric] = builder.rounded(product, term.name, term.block)
        levels = sorted((f.category, i) for f, i in column if isinstance(f, Coded))
        builder.add(rounded[numeric], term.block, [level for _, level in levels])


def _columns(
    term: PlanTerm, basis: Basis, references: Sequence[int | None]
) -> Iterator[tuple[Part, ...]]:
    choices = [
        [(factor, i) for i in _choices(factor, basis, references)] for factor in term.factors
    ]
    return (column[::-1] for column in itertools.product(*choices[::-1]))


def _choices(
    factor: Numeric | Coded, basis: Basis, references: Sequence[int | None]
) -> Sequence[int]:
    """Which of a factor's columns or levels are in the model."""
    if isinstance(factor, Numeric):
        return range(factor.size)
    skipped = None if factor.all_levels else references[factor.category]
    levels = basis.levels[factor.category]
    named = basis.plan.categories[factor.category].omitted or ()
    omitted = {as_spelled(level, levels) for level in named}
    return [i for i, level in enumerate(levels) if i != skipped and level not in omitted]


def _product(polynomials: Sequence[Polynomial]) -> Polynomial:
    product: Polynomial = polynomials[0] if polynomials else {(): Fraction(1)}
    for polynomial in polynomials[1:]:
        terms: dict[Monomial, Fraction] = defaultdict(Fraction)
        for (a, x), (b, y) in itertools.product(product.items(), polynomial.items()):
            terms[tuple(sorted(a + b))] += x * y
        product = terms
    return product
