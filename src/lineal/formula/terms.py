"""The records that a formula is parsed into."""

from dataclasses import dataclass
from typing import Literal

from lineal.formula.expression import Expression


@dataclass(frozen=True)
class Factor:
    """One operand of ``:``. A plain factor is a number or a category, as its data's type says."""

    name: str
    """The canonical spelling: ``x``, ``log(x)``, ``C(g)``, ``I(x**2)``, ``poly(x, 2)``."""
    kind: Literal["plain", "category", "power", "poly", "center", "scale", "bs"]
    expression: Expression
    """What is evaluated on each row: ``x`` for ``C(x)``, ``I(x**2)`` and ``poly(x, 2)``."""
    degree: int = 1
    """The exponent of a power, or the degree of `poly` or `bs`."""
    raw: bool = False
    reference: str | float | bool | None = None
    df: int | None = None
    """The number of columns of `bs`."""
    knots: tuple[float, ...] | None = None
    """The inner knots of `bs`, where the formula gives them."""
    natural: bool = False
    """Whether the spline is ``ns``, which is straight beyond its ends. Its kind is "bs" too."""


@dataclass(frozen=True)
class Term:
    """A product of factors, in the order in which the formula first names them."""

    factors: tuple[Factor, ...]

    @property
    def name(self) -> str:
        return ":".join(factor.name for factor in self.factors)


@dataclass(frozen=True)
class Formula:
    """A formula with every operator expanded, its terms in R's order."""

    text: str
    responses: tuple[Factor, ...]
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Expression, ...]
