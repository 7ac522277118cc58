"""What a model needs from each row, and how its terms are made from that.

A row is reduced to *variables* (numbers) and *categories* (labels). Every numeric part of a term is
a polynomial in the variables, so the plan lists the *monomials* to accumulate. The list holds the
divisors of its members, which makes moving a variable's origin an exact linear map.

Pickles of the first release name these records, so they keep their names and their fields' order.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from lineal.design.timeline import Timeline
from lineal.formula import AbsorbedFactor, Expression
from lineal.formula.stored import Code, ValueLabels
from lineal.kernels import Array

MAX_COLUMNS = 5_000
"""Columns in a summary, counting every level of a category but not the constant or a response."""

_FLOAT32_PRECISION = 1.2e-7
_FLOAT64_PRECISION = 1e-14
"""The relative rounding of a value: float32's ε, or that of a float64 written with 15 digits."""
_LAZY_FROM = 100
"""A plan of more columns than this makes their records only when they are read."""
_NAMES_SHOWN = 8
"""The formula of a wider matrix names only its first and last columns."""

Monomial = tuple[int, ...]
"""A product of variables, as their sorted indices: x₀²x₃ is (0, 0, 3)."""

ColumnKind = Literal["number", "float32", "boolean", "date", "datetime", "duration", "text"]


class ColumnType(NamedTuple):
    """An input column, as it was when the model was fitted."""

    name: str
    """As the formula spells it."""
    kind: ColumnKind
    """What it holds."""
    order: tuple[str, ...] = ()
    """The levels of an ordered categorical type."""
    zone: str | None = None
    """The time zone of datetimes: empty if they had none, and None if that is not known."""
    codes: tuple[Code, ...] = ()
    """For a labelled column of Stata, SPSS or SAS, the code of each level in `order`."""

    @property
    def value_labels(self) -> ValueLabels | None:
        return ValueLabels(self.order, self.codes) if self.codes else None


class Variable(NamedTuple):
    """A number that each row supplies: a column, or an expression of columns."""

    name: str
    """The column's name, or the expression's text."""
    expression: Expression | None
    """None for a column of an array, and for the columns that a spline makes."""
    single: bool = False
    """Whether it comes from float32 data, and so has only 7 digits."""


class Spline(NamedTuple):
    """A ``bs`` or ``ns`` term with its knots. Each of its columns is a variable."""

    name: str
    """The term as it is spelled, such as ``bs(x, df=5)``."""
    expression: Expression
    """Its x."""
    degree: int
    """Of its pieces."""
    knots: tuple[float, ...]
    """The inner knots, between the two ends of the training range."""
    first: int
    """The first of its variables."""
    natural: bool = False
    """Whether it is ``ns``, which is straight beyond its ends."""

    @property
    def size(self) -> int:
        """The number of its columns."""
        return len(self.knots) - 2 + self.degree - 2 * self.natural


class Category(NamedTuple):
    """A label that each row supplies."""

    name: str
    """What its coefficients' names start with: ``g`` or ``C(g)``."""
    expression: Expression
    """What gives the label."""
    by_value: bool
    """Whether its labels sort as numbers."""
    order: tuple[str, ...]
    """The levels that its type declares, in their order."""
    reference: str | None
    """The level that the formula names as the reference, if any."""
    omitted: tuple[str, ...] | None = None
    """For ``i()``: the levels that it was told to leave out."""
    codes: tuple[Code, ...] = ()
    """For a labelled column, the code of each level in `order`."""


class Numeric(NamedTuple):
    """A factor whose columns are numbers: polynomials in one variable, or a spline's variables."""

    name: str
    """The factor as it is spelled."""
    kind: Literal["linear", "power", "raw_poly", "poly", "center", "scale", "bs"]
    """Which function of the variable it is."""
    variable: int
    """Its position in `Plan.variables`; for a spline, that of the first."""
    degree: int = 1
    """The highest power of the variable."""
    size: int = 1
    """The number of its columns."""


class Coded(NamedTuple):
    """A factor that is a category."""

    category: int
    """Its position in `Plan.categories`."""
    all_levels: bool
    """Whether it keeps every level in this term, with no reference."""


class PlanTerm(NamedTuple):
    """One term of the model."""

    name: str
    """The term as it is spelled, such as ``x:g``."""
    factors: tuple[Numeric | Coded, ...]
    """What it is the product of."""
    block: int | None = None
    """If some factors are categories, the position in `Plan.blocks` where it is summed."""


class RandomPart(NamedTuple):
    """A random term. The basis holds its columns, though they need not be among the model's."""

    name: str
    """As it could be written, such as ``(x | g)``."""
    grouping: int
    """Its position in `Plan.groupings`."""
    terms: tuple[PlanTerm, ...]
    intercept: bool
    correlated: bool


class Block(NamedTuple):
    """Monomials that are accumulated within each cell of some categories."""

    name: str
    """That of the first term that needs it, for messages."""
    categories: tuple[int, ...]
    """Positions in `Plan.categories`, ascending."""
    monomials: tuple[int, ...]
    """Positions in `Plan.monomials`, ascending."""


@dataclass(frozen=True, eq=False)
class Plan:
    """A formula once its columns' types are known. It holds nothing that the rows decide."""

    formula: str
    """The text of the formula."""
    from_arrays: bool
    """Whether it was given a matrix X, and no formula."""
    columns: tuple[ColumnType, ...]
    """The input columns that it reads."""
    intercept: bool
    """Whether the model has one. With absorbed effects it has not."""
    variables: tuple[Variable, ...]
    """The numbers that each row supplies. The responses come last."""
    terms: tuple[PlanTerm, ...]
    """In the order of their coefficients, without the intercept."""
    responses: tuple[Numeric, ...]
    """One, or several that share the terms."""
    offsets: tuple[int, ...] = ()
    """The positions of the variables whose coefficient is fixed at 1."""
    splines: tuple[Spline, ...] = ()
    """The ``bs`` and ``ns`` factors, with their knots."""
    categories: tuple[Category, ...] = ()
    """The labels that each row supplies for the terms."""
    higher: tuple[Monomial, ...] = ()
    """The monomials of degree 2 and more, each after its divisors."""
    blocks: tuple[Block, ...] = ()
    """One for each set of categories that occurs in a term."""
    dot: tuple[str, ...] = ()
    """The columns that ``.`` stood for; for a frame given as X, its labels if terms differ."""
    matrix: tuple[int | tuple[str, ...], bool | tuple[bool, ...]] | None = None
    """For arrays: the number or the names of X's columns, and which are float32."""
    absorbed: tuple[AbsorbedFactor, ...] = ()
    """The factors after ``|``."""
    n_instrumented: int = 0
    """How many of the terms are instrumented. They come first."""
    structural: "Plan | None" = None
    """With instruments, this plan has them among its terms, and that one is the model's own."""
    random: tuple[RandomPart, ...] = ()
    groupings: tuple[AbsorbedFactor, ...] = ()
    """The factors between whose levels the random terms differ."""
    timeline: Timeline | None = None
    """What places a row in time, if the fit was told or has lags."""
    slope_variables: tuple[tuple[int, ...], ...] = ()
    """For each absorbed factor, the positions of the variables that its levels have slopes on."""

    @property
    def absorbs_constant(self) -> bool:
        """Whether the absorbed effects hold a constant, which slopes alone do not."""
        return any(factor.has_effects for factor in self.absorbed)

    @property
    def label_factors(self) -> tuple[AbsorbedFactor, ...]:
        """Those whose labels a row carries in `Rows.absorbed`."""
        return (*self.absorbed, *self.groupings)

    @property
    def has_constant(self) -> bool:
        """Whether the model holds a constant: its intercept, or one within its absorbed effects."""
        return self.intercept or self.absorbs_constant

    @property
    def absorbed_labels(self) -> list[Expression]:
        """The expressions that the `label_factors` are made of."""
        return [part for factor in self.label_factors for part in factor.parts]

    @cached_property
    def value_labels(self) -> dict[str, ValueLabels]:
        """For each labelled column of Stata, SPSS or SAS that it reads, the labels and codes."""
        columns = () if self.from_arrays else self.columns
        return {c.name: labels for c in columns if (labels := c.value_labels)}

    @cached_property
    def monomials(self) -> tuple[Monomial, ...]:
        """The constant, then each variable, then the higher ones."""
        return ((), *((i,) for i in range(len(self.variables))), *self.higher)

    @cached_property
    def position(self) -> dict[Monomial, int]:
        """Where each monomial is in `monomials`."""
        return {monomial: i for i, monomial in enumerate(self.monomials)}

    @cached_property
    def products(self) -> Array:
        """For each higher monomial, the positions of two earlier ones whose product it is."""
        pairs = [(self.position[monomial[:-1]], 1 + monomial[-1]) for monomial in self.higher]
        return np.array(pairs, dtype=np.int32).reshape(-1, 2)

    @cached_property
    def width(self) -> int:
        """The number of monomials."""
        return 1 + len(self.variables) + len(self.higher)

    @cached_property
    def degree(self) -> int:
        """That of the highest monomial."""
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
        return _precisions([variable.single for variable in self.variables])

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

    @cached_property
    def response_names(self) -> tuple[str, ...]:
        return tuple(response.name for response in self.responses)

    def with_response(self, *responses: str) -> "Plan":
        """For arrays: the plan of the same X, and the responses of these names."""
        assert self.matrix is not None
        names, singles = self.matrix
        return array_plan(names, self.intercept, singles, responses=responses, labels=self.dot)


def _precisions(is_single: Any) -> Array:
    return np.where(is_single, _FLOAT32_PRECISION, _FLOAT64_PRECISION)


class _OnDemand(Sequence[Any]):
    """Stands for a tuple, and makes each item when it is read. A wide fit may read none."""

    def __init__(self, count: int, make: Callable[[int], Any]) -> None:
        self._count = count
        self._make = make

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
    """The plan for a matrix X and its `responses`.

    `names` is the number of X's columns, or their names. `singles` says which are float32. `labels`
    are what a frame given as X calls them, if the terms are named otherwise.
    """
    width = names if isinstance(names, int) else len(names)
    count = width + len(responses)
    single = np.zeros(count, dtype=bool)
    single[:width] = singles

    def name(i: int) -> str:
        if i >= width:
            return responses[i - width]
        return f"x{i}" if isinstance(names, int) else names[i]

    def each(count: int, make: Callable[[int], Any]) -> Any:
        return _OnDemand(count, make) if count > _LAZY_FROM else tuple(map(make, range(count)))

    if width <= _NAMES_SHOWN:
        shown = list(map(name, range(width)))
    else:
        shown = [name(0), name(1), "…", name(width - 1)]
    right = " + ".join(shown if intercept else ["0", *shown]) or "1"
    plan = Plan(
        formula=f"{' + '.join(responses)} ~ {right}",
        from_arrays=True,
        columns=each(count, lambda i: ColumnType(name(i), "float32" if single[i] else "number")),
        intercept=intercept,
        variables=each(count, lambda i: Variable(name(i), None, bool(single[i]))),
        terms=each(width, lambda i: PlanTerm(name(i), (Numeric(name(i), "linear", i),))),
        responses=each(len(responses), lambda i: Numeric(responses[i], "linear", width + i)),
        dot=labels,
        matrix=(names, singles),
    )
    # These cached properties are known already, and computing them would make every record.
    vars(plan).update(is_plain=True, precisions=_precisions(single), response_names=responses)
    return plan
