"""A formula that has been read, but whose ``.`` still waits for the data's column names."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lineal.errors import FormulaError
from lineal.formula.expansion import Tree, expand_terms
from lineal.formula.grammar import FormulaReader
from lineal.formula.terms import Factor, Formula
from lineal.formula.tokens import shorten


@dataclass(frozen=True)
class ParsedFormula:
    """What a formula needs from the data, and the way to its terms."""

    text: str
    columns: tuple[str, ...]
    """The columns it names, in order of appearance, even in terms that it removes."""
    has_dot: bool
    response_columns: tuple[str, ...]
    numeric_columns: frozenset[str]
    """The columns that must be numbers because something is computed from them."""
    label_columns: frozenset[str]
    """The columns used only as ``C(column)``."""
    _tree: Tree = field(repr=False, compare=False)
    _named: Formula = field(repr=False, compare=False)
    """The expansion over the named columns alone."""

    def expand(self, available: Sequence[str] = ()) -> Formula:
        """The terms, with ``.`` standing for the `available` columns not in the response."""
        if not self.has_dot:
            return self._named
        return _expand(self._named, self._tree, available)


def parse_formula(text: str) -> ParsedFormula:
    """Parse a formula. Nothing in it is ever run as Python.

    >>> formula = parse_formula("np.log(y) ~ . * g - id - id:g").expand(["id", "x", "g", "y"])
    >>> [term.name for term in formula.terms]
    ['x', 'g', 'x:g']
    """
    reader = FormulaReader(text)
    columns, offsets = tuple(reader.columns), tuple(dict.fromkeys(reader.offsets))
    outline = Formula(text, reader.responses, (), reader.intercept, offsets)
    named = _expand(outline, reader.tree, columns)

    factors = {*named.responses, *(factor for term in named.terms for factor in term.factors)}
    numeric = {column for offset in offsets for column in offset.columns if offset.column == column}
    numeric.update(*(offset.numeric_columns for offset in offsets), *map(_numeric, factors))
    labels = {factor for factor in factors if _is_label(factor)}
    others = [*offsets, *(factor.expression for factor in factors - labels)]
    label_columns = frozenset(factor.expression.columns[0] for factor in labels).difference(
        *(expression.columns for expression in others)
    )
    return ParsedFormula(
        text=text,
        columns=columns,
        has_dot=reader.has_dot,
        response_columns=_response_columns(named),
        numeric_columns=frozenset(numeric),
        label_columns=label_columns,
        _tree=reader.tree,
        _named=named,
    )


def _numeric(factor: Factor) -> frozenset[str]:
    column = factor.expression.column
    if column is not None and factor.kind not in ("plain", "category"):
        return frozenset((column,))
    return factor.expression.numeric_columns


def _is_label(factor: Factor) -> bool:
    return factor.kind == "category" and factor.expression.column is not None


def _response_columns(formula: Formula) -> tuple[str, ...]:
    names = (name for response in formula.responses for name in response.expression.columns)
    return tuple(dict.fromkeys(names))


def _expand(outline: Formula, tree: Tree, available: Sequence[str]) -> Formula:
    used = set(_response_columns(outline))
    terms = expand_terms(tree, [name for name in available if name not in used])
    responses = {response.name for response in outline.responses}
    for term in terms:
        if len(term.factors) == 1 and term.name in responses:
            raise FormulaError(
                f"In the formula, the response {shorten(term.name)!r} is also a term, so it would "
                "explain itself. Remove it from the right of '~'."
            )
    return replace(outline, terms=terms)
