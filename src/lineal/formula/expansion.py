"""Expands the operators of a formula's right side into terms, as R's ``terms.formula`` does."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from lineal.errors import FormulaError
from lineal.formula.factors import column_factor
from lineal.formula.limits import MAX_DEGREE, MAX_EXPANSION_STEPS, MAX_TERMS
from lineal.formula.terms import Factor, Term
from lineal.formula.tokens import shorten


@dataclass(frozen=True)
class Dot:
    """Every available column that the response does not use."""


@dataclass(frozen=True)
class Sum:
    """Parts that are added (True) or removed (False) in turn. ``0`` and ``1`` are empty sums."""

    parts: tuple[tuple[bool, "Tree"], ...] = ()


@dataclass(frozen=True)
class Product:
    """Operands joined by ``:``, or by ``*`` if `crossed`."""

    operands: tuple["Tree", ...]
    crossed: bool


@dataclass(frozen=True)
class Power:
    """A sum crossed with itself, as in ``(a + b + c)**2``."""

    base: "Tree"
    exponent: int


Tree = Factor | Dot | Sum | Product | Power

# An ordered set of terms. A term is the set of its factors' ranks by first appearance.
_Terms = dict[frozenset[int], None]


def expand_terms(tree: Tree, dot: Sequence[str]) -> tuple[Term, ...]:
    """The terms, by number of factors and then in the order they arise."""
    expansion = _Expansion(dot)
    terms = sorted(expansion.terms(tree), key=len)
    factors = list(expansion.ranks)
    named: dict[str, int] = {}
    for rank in set().union(*terms):
        if named.setdefault(factors[rank].name, rank) != rank:
            raise FormulaError(
                f"In the formula, two different terms are both called "
                f"{shorten(factors[rank].name)!r}. Write C() with the same reference each time, "
                "and rename any column whose name spells another term."
            )
    return tuple(Term(tuple(factors[rank] for rank in sorted(term))) for term in terms)


class _Expansion:
    """Walks a tree, numbering its factors and counting the work against the limits."""

    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.ranks: dict[Factor, int] = {}
        self.steps = 0

    def terms(self, tree: Tree) -> _Terms:
        match tree:
            case Factor():
                return {self.single(tree): None}
            case Dot():
                return self.dot_terms
            case Sum():
                return self.sum(tree)
            case Product():
                return self.product(tree)
            case Power():
                result = base = self.terms(tree.base)
                for _ in range(tree.exponent - 1):
                    result = self.interact(base, result)
                return result

    @cached_property
    def dot_terms(self) -> _Terms:
        _check_count(len(self.dot))
        return {self.single(column_factor(name)): None for name in self.dot}

    def single(self, factor: Factor) -> frozenset[int]:
        """The term of this one factor."""
        return frozenset((self.ranks.setdefault(factor, len(self.ranks)),))

    def sum(self, tree: Sum) -> _Terms:
        result: _Terms = {}
        for added, part in tree.parts:
            terms = self.terms(part)
            self.spend(len(terms))
            if added:
                result.update(terms)
                _check_count(len(result))
            else:
                for term in terms:
                    result.pop(term, None)
        return result

    def product(self, tree: Product) -> _Terms:
        result = self.terms(tree.operands[0])
        for operand in tree.operands[1:]:
            right = self.terms(operand)
            products = self.interact(result, right)
            if tree.crossed:
                self.spend(len(result) + len(right))
                products = result | right | products
                _check_count(len(products))
            result = products
        return result

    def interact(self, left: _Terms, right: _Terms) -> _Terms:
        """The product of each term on the left with each on the right."""
        result: _Terms = {}
        for first in left:
            self.spend(len(right))
            for second in right:
                term = first | second
                if len(term) > MAX_DEGREE:
                    raise FormulaError(
                        f"The formula has an interaction of more than {MAX_DEGREE} factors, "
                        "which is the limit. Use fewer."
                    )
                result[term] = None
            _check_count(len(result))
        return result

    def spend(self, steps: int) -> None:
        """Count some work, and refuse a formula that takes too much."""
        self.steps += steps
        if self.steps > MAX_EXPANSION_STEPS:
            raise FormulaError(
                f"Expanding the formula forms more than {MAX_EXPANSION_STEPS:,} terms, repeats "
                "included, which is the limit. Use fewer interactions or a lower power."
            )


def _check_count(count: int) -> None:
    if count > MAX_TERMS:
        raise FormulaError(
            f"The formula expands to more than {MAX_TERMS:,} terms, which is the limit. "
            "Use fewer columns, fewer interactions or a lower power."
        )
