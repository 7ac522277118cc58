"""What a model needs from each row, and how its terms are made from that.

A row is reduced to *variables* (numbers) and *categories* (labels). Every numeric part of a term is
a polynomial in the variables, so the plan lists the *monomials* to accumulate. The list holds the
divisors of its members, which makes moving a variable's origin an exact linear map.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from lineal.formula import AbsorbedFactor, Expression
from lineal.kernels import Array

MAX_COLUMNS = 5_000
"""Columns in a summary, counting every level of a category but not the constant or a response."""

_PRECISIONS = 1.2e-7, 1e-14

Monomial = tuple[int, ...]
"""A product of variables, as their sorted indices: x₀²x₃ is (0, 0, 3)."""

ColumnKind = Literal["number", "float32", "boolean", "date", "datetime", "duration", "text"]


class ColumnType(NamedTuple):
    """An input column, as it was when the model was fitted."""

    name: str
    kind: ColumnKind
    order: tuple[str, ...] = ()
    """The levels of an ordered categorical type."""
    zone: str | None = None
    """The time zone of datetimes: empty if they had none, and None if that is not known."""


class Variable(NamedTuple):
    """A number that each row supplies: a column, or an expression of columns."""

    name: str
    expression: Expression | None
    """None for a column of an array, and for the columns that a spline makes."""
    single: bool = False
    """Whether it comes from float32 data, and so has only 7 digits."""


class Spline(NamedTuple):
    """A ``bs`` or ``ns`` term with its knots. Each of its columns is a variable."""

    name: str
    expression: Expression
    degree: int
    knots: tuple[float, ...]
    """The inner knots, between the two ends of the training range."""
    first: int
    """The first of its variables."""
    natural: bool = False

    @property
    def size(self) -> int:
        return len(self.knots) - 2 + self.degree - 2 * self.natural


class Category(NamedTuple):
    """A label that each row supplies. `order` has the levels that its type declares."""

    name: str
    expression: Expression
    by_value: bool
    """Whether its labels sort as numbers."""
    order: tuple[str, ...]
    reference: str | None
    omitted: tuple[str, ...] | None = None
    """For ``i()``: the levels that it was told to leave out."""


class Numeric(NamedTuple):
    """A factor with `size` columns, each a polynomial in one variable (or, for bs, a variable)."""

    name: str
    kind: Literal["linear", "power", "raw_poly", "poly", "center", "scale", "bs"]
    variable: int
    degree: int = 1
    size: int = 1


class Coded(NamedTuple):
    """A factor that is a category."""

    category: int
    all_levels: bool


class PlanTerm(NamedTuple):
    """A product of factors. If some are categories, it is summed in that `block`."""

    name: str
    factors: tuple[Numeric | Coded, ...]
    block: int | None = None


class Block(NamedTuple):
    """Monomials that are accumulated within each cell of some categories."""

    name: str
    categories: tuple[int, ...]
    monomials: tuple[int, ...]
    """Positions in `Plan.monomials`, ascending."""


@dataclass(frozen=True, eq=False)
class Plan:
    """A formula once its columns' types are known. It holds nothing that the rows decide."""

    formula: str
    from_arrays: bool
    columns: tuple[ColumnType, ...]
    """The input columns that it reads."""
    intercept: bool
    variables: tuple[Variable, ...]
    """The responses come last."""
    terms: tuple[PlanTerm, ...]
    responses: tuple[Numeric, ...]
    offsets: tuple[int, ...] = ()
    splines: tuple[Spline, ...] = ()
    categories: tuple[Category, ...] = ()
    higher: tuple[Monomial, ...] = ()
    """The monomials of degree 2 and more, each after its divisors."""
    blocks: tuple[Block, ...] = ()
    dot: tuple[str, ...] = ()
    """The columns that ``.`` stood for; for a frame given as X, its labels if terms differ."""
    matrix: tuple[int | tuple[str, ...], bool | tuple[bool, ...]] | None = None
    """For arrays: the number or the names of X's columns, and which are float32."""
    absorbed: tuple[AbsorbedFactor, ...] = ()
    n_instrumented: int = 0
    """How many of the terms are instrumented. They come first."""
    structural: "Plan | None" = None
    """With instruments, this plan has them among its terms, and that one is the model's own."""

    @property
    def has_constant(self) -> bool:
        """Whether the model holds a constant: its intercept, or one within its absorbed effects."""
        return self.intercept or bool(self.absorbed)

    @property
    def is_panel(self) -> bool:
        """Whether it has absorbed effects, or instruments."""
        return bool(self.absorbed or self.n_instrumented)

    @property
    def absorbed_labels(self) -> list[Expression]:
        return [part for factor in self.absorbed for part in factor.parts]

    @cached_property
    def monomials(self) -> tuple[Monomial, ...]:
        return ((), *((i,) for i in range(len(self.variables))), *self.higher)

    @cached_property
    def position(self) -> dict[Monomial, int]:
        return {monomial: i for i, monomial in enumerate(self.monomials)}

    @cached_property
    def products(self) -> Array:
        """For each higher monomial, the positions of two earlier ones whose product it is."""
        pairs = [(self.position[monomial[:-1]], 1 + monomial[-1]) for monomial in self.higher]
        return np.array(pairs, dtype=np.int32).reshape(-1, 2)

    @cached_property
    def width(self) -> int:
        return 1 + len(self.variables) + len(self.higher)

    @cached_property
    def degree(self) -> int:
        return len(self.higher[-1]) if self.higher else 1

    @cached_property
    def n_predictors(self) -> int:
        """The number of variables before the responses."""
        return len(self.variables) - len(self.responses)

    @cached_property
    def is_plain(self) -> bool:
        """Whether the terms are just the variables, in order, as they are for arrays."""
        simple = [(Numeric(v.name, "linear", i),) for i, v in enumerate(self.variables)]
        return simple == [term.factors for term in self.terms] + [(y,) for y in self.responses]

    @cached_property
    def precisions(self) -> Array:
        """τ for each variable: the relative size of the rounding that its values may carry."""
        return np.where([variable.single for variable in self.variables], *_PRECISIONS)

    @cached_property
    def predictor_columns(self) -> tuple[str, ...]:
        """The input columns that a prediction needs."""
        if self.from_arrays:
            return tuple(variable.name for variable in self.variables[: self.n_predictors])
        parts: list[Variable | Spline | Category] = [*self.splines, *self.categories]
        parts += self.variables[: self.n_predictors]
        read = [*self.absorbed_labels, *(part.expression for part in parts if part.expression)]
        used = {name for expression in read for name in expression.columns}
        return tuple(column.name for column in self.columns if column.name in used)

    @cached_property
    def expressions(self) -> tuple[Expression, ...]:
        """All that is evaluated on a row."""
        parts: list[Variable | Spline | Category] = [
            *self.variables,
            *self.splines,
            *self.categories,
        ]
        return (*(part.expression for part in parts if part.expression), *self.absorbed_labels)

    def with_response(self, name: str) -> "Plan":
        """For arrays: the plan of the same X, and one response."""
        assert self.matrix is not None
        return array_plan(self.matrix[0], self.intercept, self.matrix[1], (name,), self.dot)


class _OnDemand(Sequence[Any]):
    """Stands for a tuple, and makes each item when it is read. A wide fit may read none."""

    def __init__(self, count: int, make: Callable[[int], Any]) -> None:
        self._count, self._make = count, make

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, at: Any) -> Any:
        chosen = range(self._count)[at]
        return tuple(map(self._make, chosen)) if isinstance(at, slice) else self._make(chosen)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self[:] == other[:]

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self[:],)


@lru_cache(maxsize=8)
def array_plan(
    names: int | tuple[str, ...],
    intercept: bool,
    singles: bool | tuple[bool, ...] = False,
    responses: tuple[str, ...] = ("y",),
    labels: tuple[str, ...] = (),
) -> Plan:
    """The plan for a matrix with that many columns, or columns of those names."""
    width = names if isinstance(names, int) else len(names)
    single = np.zeros(width + len(responses), dtype=bool)
    single[:width] = singles

    def name(i: int) -> str:
        return (
            responses[i - width] if i >= width else f"x{i}" if isinstance(names, int) else names[i]
        )

    def each(count: int, make: Callable[[int], Any]) -> Any:
        return _OnDemand(count, make) if count > 100 else tuple(map(make, range(count)))

    shown = (
        list(map(name, range(width))) if width <= 8 else [name(0), name(1), "…", name(width - 1)]
    )
    plan = Plan(
        formula=f"{' + '.join(responses)} ~ {' + '.join(['0'] * (not intercept) + shown) or '1'}",
        from_arrays=True,
        columns=each(
            len(single), lambda i: ColumnType(name(i), "float32" if single[i] else "number")
        ),
        intercept=intercept,
        variables=each(len(single), lambda i: Variable(name(i), None, bool(single[i]))),
        terms=each(width, lambda i: PlanTerm(name(i), (Numeric(name(i), "linear", i),))),
        responses=each(len(responses), lambda i: Numeric(responses[i], "linear", width + i)),
        dot=labels,
        matrix=(names, singles),
    )
    vars(plan).update(is_plain=True, precisions=np.where(single, *_PRECISIONS))
    return plan
