"""Makes a plan from a formula and the types of its columns."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from lineal.design.plan import (
    MAX_COLUMNS,
    Block,
    Category,
    Coded,
    ColumnType,
    Monomial,
    Numeric,
    Plan,
    PlanTerm,
    RandomPart,
    Spline,
    Variable,
)
from lineal.design.timeline import Timeline
from lineal.errors import DataError, FormulaError
from lineal.formula import AbsorbedFactor, Expression, Factor, Formula, Term, full_dummies
from lineal.formula.binding import bind
from lineal.formula.nodes import intervals, is_label
from lineal.formula.stored import spell_code
from lineal.formula.terms import RandomTerm


def make_plan(
    formula: Formula,
    columns: Sequence[ColumnType],
    knots: Mapping[str, tuple[float, ...]],
    dot: Sequence[str] = (),
    timeline: Timeline | None = None,
) -> Plan:
    """The plan for a formula. `knots` has each ``bs``'s inner knots, between its two ends."""
    if not (formula.terms or formula.intercept or formula.absorbed):
        raise FormulaError("The formula has no terms and no intercept. Add a term right of '~'.")
    columns = _with_coded_responses(formula, columns)
    if formula.instruments:
        # The rows are summed once for the terms and the instruments together.
        own = replace(formula, instruments=())
        used = own.columns
        structural = make_plan(own, [c for c in columns if c.name in used], knots, dot, timeline)
        joint = make_plan(
            replace(own, terms=own.terms + formula.instruments), columns, knots, dot, timeline
        )
        return replace(joint, structural=structural)
    planner = _Planner(columns, knots)
    with_effects = tuple(factor for factor in formula.absorbed if factor.has_effects)
    full = full_dummies(replace(formula, absorbed=with_effects), planner.is_category)
    terms = [planner.term(term, whole) for term, whole in zip(formula.terms, full, strict=True)]
    groupings: dict[frozenset[Expression], AbsorbedFactor] = {}
    random = []
    for each in formula.random:
        key = frozenset(each.grouping.parts)
        groupings.setdefault(key, each.grouping)
        random.append(planner.random_part(each, formula, list(groupings).index(key)))
    offsets = tuple(map(planner.variable, formula.offsets))
    slope_variables = tuple(map(planner.slopes, formula.absorbed))
    responses = tuple(map(planner.response, formula.responses))

    higher = sorted(planner.higher, key=lambda monomial: (len(monomial), monomial))
    singles = ((i,) for i in range(len(planner.variables)))
    position = {monomial: i for i, monomial in enumerate([(), *singles, *higher])}
    blocks = [
        Block(block.name, categories, tuple(sorted(position[m] for m in block.monomials)))
        for categories, block in planner.blocks.items()
    ]
    return Plan(
        formula=formula.text,
        from_arrays=False,
        columns=tuple(columns),
        intercept=formula.intercept,
        variables=tuple(planner.variables),
        terms=tuple(terms),
        responses=responses,
        offsets=offsets,
        splines=tuple(planner.splines.values()),
        categories=tuple(planner.categories),
        higher=tuple(higher),
        blocks=tuple(blocks),
        dot=tuple(name for name in dot if name in planner.types),
        absorbed=formula.absorbed,
        n_instrumented=formula.n_instrumented,
        random=tuple(random),
        groupings=tuple(groupings.values()),
        slope_variables=slope_variables,
        timeline=timeline,
    )


class _GrowingBlock(NamedTuple):
    """A `Block`, while terms may still add monomials to it."""

    position: int
    name: str
    monomials: set[Monomial]


class _Planner:
    """Collects the variables, categories and monomials that the terms need, each once."""

    def __init__(
        self, columns: Sequence[ColumnType], knots: Mapping[str, tuple[float, ...]]
    ) -> None:
        self.types = {column.name: column for column in columns}
        self.value_labels = {c.name: labels for c in columns if (labels := c.value_labels)}
        self.knots = knots
        self.variables: list[Variable] = []
        self.categories: dict[Category, int] = {}
        self.splines: dict[str, Spline] = {}
        self.higher: set[Monomial] = set()
        self.blocks: dict[tuple[int, ...], _GrowingBlock] = {}
        self._variable_of: dict[Expression, int] = {}

    def is_text(self, expression: Expression) -> bool:
        return is_label(expression.node, lambda name: self.types[name].kind == "text")

    def is_category(self, f: Factor) -> bool:
        return f.kind == "category" or (f.kind == "plain" and self.is_text(f.expression))

    def term(self, term: Term, all_levels: frozenset[Factor]) -> PlanTerm:
        """Register what a term needs. The categories in `all_levels` have no reference in it."""
        factors = tuple(part for f in term.factors for part in self.parts(f, f in all_levels))
        monomials = _monomials([f for f in factors if isinstance(f, Numeric)], term.name)
        self.higher.update(monomial for monomial in monomials if len(monomial) > 1)
        if len(self.higher) > MAX_COLUMNS:
            raise _too_many_products(term.name)
        categories = tuple(sorted(f.category for f in factors if isinstance(f, Coded)))
        if not categories:
            return PlanTerm(term.name, factors)
        new = _GrowingBlock(len(self.blocks), term.name, set())
        block = self.blocks.setdefault(categories, new)
        block.monomials.update(monomials)
        return PlanTerm(term.name, factors, block.position)

    def random_part(self, random: RandomTerm, formula: Formula, grouping: int) -> RandomPart:
        """Register what a random term needs. Its categories are coded as in a model of its own."""
        own = Formula(formula.text, (), random.terms, random.intercept, offsets=())
        terms = tuple(map(self.term, random.terms, full_dummies(own, self.is_category)))
        return RandomPart(random.name, grouping, terms, random.intercept, random.correlated)

    def parts(self, factor: Factor, all_levels: bool) -> Iterator[Numeric | Coded]:
        """The factor itself, or the two that ``i(f, x)`` is the product of."""
        is_category = self.is_category(factor)
        yield Coded(self.category(factor), all_levels) if is_category else self.numeric(factor)
        if (times := factor.times) is not None:
            if self.is_text(times):
                raise DataError(
                    f"In {factor.name}, {times.text} holds text, and must be a number. Compare it "
                    f'with a label: i({factor.expression.text}, {times.text} == "yes").'
                )
            yield Numeric(times.column or times.text, "linear", self.variable(times))

    def slopes(self, factor: AbsorbedFactor) -> tuple[int, ...]:
        """The positions of the variables on which the factor's levels have slopes."""
        for x in filter(self.is_text, factor.slopes):
            raise DataError(
                f"In {factor.name}, {x.text} holds text, and a slope needs numbers. For an effect "
                f"of each combination, write {factor.label}^{x.text}."
            )
        return tuple(map(self.variable, factor.slopes))

    def category(self, factor: Factor) -> int:
        """The factor's position among the categories."""
        expression = factor.expression
        omitted = factor.omitted
        column = expression.column
        labels = self.value_labels.get(column or "")

        def level(value: str | float | bool) -> str:
            return labels.level(value, column or "") if labels else spell_code(value)

        category = Category(
            name=factor.name if omitted is None else column or expression.text,
            expression=bind(expression, self.value_labels),
            by_value=not self.is_text(expression),
            order=intervals(expression.node) if column is None else self.types[column].order,
            reference=None if factor.reference is None else level(factor.reference),
            omitted=None if omitted is None else tuple(map(level, omitted)),
            codes=labels.codes if labels else (),
        )
        return self.categories.setdefault(category, len(self.categories))

    def numeric(self, factor: Factor) -> Numeric:
        """Register a numeric factor's variable, or the several of a spline."""
        if factor.kind != "bs":
            return _polynomial(factor, self.variable(factor.expression))
        if factor.name not in self.splines:
            spline = Spline(
                name=factor.name,
                expression=factor.expression,
                degree=factor.degree,
                knots=self.knots[factor.name],
                first=len(self.variables),
                natural=factor.natural,
            )
            self.splines[factor.name] = spline
            self.variables += [Variable(factor.name, None)] * spline.size
        spline = self.splines[factor.name]
        return Numeric(factor.name, "bs", spline.first, size=spline.size)

    def variable(self, expression: Expression) -> int:
        """The expression's position among the variables."""
        if expression not in self._variable_of:
            self._variable_of[expression] = self._new_variable(expression)
        return self._variable_of[expression]

    def response(self, factor: Factor) -> Numeric:
        if self.is_text(factor.expression):
            raise DataError(
                f"The response {factor.name!r} holds text, and a linear regression needs numbers. "
                f"For a 0 or 1 response, compare it with a label: I({factor.expression.text} == "
                '"yes").'
            )
        # A variable of its own, even if a term uses the same column, since prediction lacks it.
        return _polynomial(factor, self._new_variable(factor.expression))

    def _new_variable(self, expression: Expression) -> int:
        bare = () if expression.column is None else (expression.column,)
        single = any(self.types[c].kind == "float32" for c in (*bare, *expression.numeric_columns))
        name = expression.column or expression.text
        self.variables.append(Variable(name, bind(expression, self.value_labels), single))
        return len(self.variables) - 1


def _with_coded_responses(formula: Formula, columns: Sequence[ColumnType]) -> list[ColumnType]:
    """The columns, with each labelled one that is a response taken for its codes."""
    responses = {response.expression.column for response in formula.responses}

    def is_coded(column: ColumnType) -> bool:
        labels = column.value_labels
        return column.name in responses and labels is not None and labels.are_numbers

    return [ColumnType(c.name, "number") if is_coded(c) else c for c in columns]


def _polynomial(factor: Factor, variable: int) -> Numeric:
    match factor.kind:
        case "poly" if factor.raw:
            return Numeric(factor.name, "raw_poly", variable, factor.degree, size=factor.degree)
        case "poly":
            return Numeric(factor.name, "poly", variable, factor.degree, size=factor.degree)
        case "power" | "center" | "scale":
            return Numeric(factor.name, factor.kind, variable, factor.degree)
    return Numeric(factor.name, "linear", variable)


def _monomials(factors: Sequence[Numeric], term: str) -> set[Monomial]:
    """Every monomial in the product of the factors' columns, with its divisors."""
    monomials: set[Monomial] = {()}
    for factor in factors:
        choices: Iterable[Monomial]
        if factor.kind == "bs":
            choices = [(), *((factor.variable + i,) for i in range(factor.size))]
        else:
            choices = [(factor.variable,) * power for power in range(factor.degree + 1)]
        product: set[Monomial] = set()
        for a, b in itertools.product(monomials, choices):
            product.add(tuple(sorted(a + b)))
            if len(product) > MAX_COLUMNS + 1:
                raise _too_many_products(term)
        monomials = product
    return monomials


def _too_many_products(term: str) -> FormulaError:
    return FormulaError(
        f"With the term {term!r} the formula has more than {MAX_COLUMNS:,} powers and products, "
        "counting the lower-order ones that each is computed from. Use fewer interactions or a "
        "lower degree, or multiply the columns inside I(...)."
    )
