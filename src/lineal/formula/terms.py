"""The records that a formula is parsed into."""

from dataclasses import dataclass, field
from typing import Literal

from lineal.formula.expression import Expression


@dataclass(frozen=True)
class Factor:
    """One operand of ``:``. A plain factor is a number or a category, as its data's type says."""

    name: str
    """The canonical spelling: ``x``, ``log(x)``, ``C(g)``, ``I(x**2)``, ``poly(x, 2)``."""
    kind: Literal["plain", "category", "power", "poly", "center", "scale", "bs"]
    """What is made of the expression's values."""
    expression: Expression
    """What is evaluated on each row: ``x`` for ``C(x)``, ``I(x**2)`` and ``poly(x, 2)``."""
    degree: int = 1
    """The exponent of a power, or the degree of `poly` or `bs`."""
    raw: bool = False
    """Whether `poly` gives plain powers, and not orthogonal polynomials."""
    reference: str | float | bool | None = None
    """The level that ``C()`` names as the reference, if any."""
    df: int | None = None
    """The number of columns of `bs`."""
    knots: tuple[float, ...] | None = None
    """The inner knots of `bs`, where the formula gives them."""
    natural: bool = False
    """Whether the spline is ``ns``, which is straight beyond its ends. Its kind is "bs" too."""
    omitted: tuple[str | float | bool, ...] | None = None
    """For ``i()``, whose kind is "category": the levels that it was told to leave out."""
    times: Expression | None = None
    """The x of ``i(f, x)``."""
    source: str = field(default="", compare=False)
    """As it would be written in a formula."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.expression.columns, *(self.times.columns if self.times else ()))


@dataclass(frozen=True)
class Term:
    """A product of factors, in the order in which the formula first names them."""

    factors: tuple[Factor, ...]

    @property
    def name(self) -> str:
        return ":".join(factor.name for factor in self.factors)


@dataclass(frozen=True)
class AbsorbedFactor:
    """A label after ``|``, or with ``^`` the combination of several."""

    parts: tuple[Expression, ...]
    slopes: tuple[Expression, ...] = ()
    """The x and z of ``id[x, z]``, on which each level has a slope of its own."""
    has_effects: bool = True
    """False for ``id[[x]]``, whose levels have only slopes."""

    @property
    def label(self) -> str:
        """Its name without any slopes."""
        return "^".join(part.column or part.text for part in self.parts)

    @property
    def name(self) -> str:
        return self.label + self._bracketed([x.column or x.text for x in self.slopes])

    @property
    def slope_names(self) -> list[str]:
        return [f"{self.label}[{x.column or x.text}]" for x in self.slopes]

    @property
    def source(self) -> str:
        """As it would be written in a formula."""
        label = "^".join(part.text for part in self.parts)
        return label + self._bracketed(
            [x.text if x.column else f"I({x.text})" for x in self.slopes]
        )

    def _bracketed(self, slopes: list[str]) -> str:
        if not slopes:
            return ""
        listed = ", ".join(slopes)
        return f"[{listed}]" if self.has_effects else f"[[{listed}]]"


@dataclass(frozen=True)
class RandomTerm:
    """``(x | g)``: effects that differ at random between the levels of a label."""

    grouping: AbsorbedFactor
    """The label, or with ``:`` the combination of several."""
    terms: tuple[Term, ...]
    intercept: bool
    correlated: bool
    """False for ``||``."""

    @property
    def name(self) -> str:
        """As it could be written."""
        terms = [":".join(factor.source for factor in term.factors) for term in self.terms]
        left = " + ".join(terms if self.intercept else ["0", *terms]) or "1"
        label = ":".join(part.text for part in self.grouping.parts)
        return f"({left} {'|' if self.correlated else '||'} {label})"


@dataclass(frozen=True)
class Formula:
    """A formula with every operator expanded, its terms in R's order."""

    text: str
    """As it was typed."""
    responses: tuple[Factor, ...]
    """What stands left of ``~``."""
    terms: tuple[Term, ...]
    """Without the intercept, the offsets and the instruments."""
    intercept: bool
    """Whether the model has one. With absorbed effects it has not."""
    offsets: tuple[Expression, ...]
    """The terms whose coefficient is fixed at 1."""
    absorbed: tuple[AbsorbedFactor, ...] = ()
    """The factors after ``|``."""
    n_instrumented: int = 0
    """How many of the terms are instrumented. They come first."""
    instruments: tuple[Term, ...] = ()
    """The excluded instruments."""
    random: tuple[RandomTerm, ...] = ()

    @property
    def labels(self) -> list[Expression]:
        """What the absorbed factors and the groups of the random terms are made of."""
        factors = (*self.absorbed, *(each.grouping for each in self.random))
        return [part for factor in factors for part in factor.parts]

    @property
    def slopes(self) -> list[Expression]:
        """What the levels of the absorbed factors have slopes on."""
        return [x for factor in self.absorbed for x in factor.slopes]

    @property
    def factors(self) -> list[Factor]:
        """The factors of the terms, the instruments and the random terms."""
        terms = [*self.terms, *self.instruments, *(t for each in self.random for t in each.terms)]
        return [factor for term in terms for factor in term.factors]

    @property
    def columns(self) -> set[str]:
        """Every column that it reads."""
        parts: list[Factor | Expression] = [*self.responses, *self.factors, *self.offsets]
        parts += self.labels + self.slopes
        return {name for part in parts for name in part.columns}

    def first_stage(self, response: str) -> str:
        """The formula of `response` on the instruments and the other terms."""
        terms = (*self.instruments, *self.terms[self.n_instrumented :])
        right = [":".join(factor.source for factor in term.factors) for term in terms]
        if not (self.intercept or any(each.has_effects for each in self.absorbed)):
            right.insert(0, "0")
        text = f"{response} ~ {' + '.join(right)}"
        effects = " + ".join(each.source for each in self.absorbed)
        return f"{text} | {effects}" if effects else text
