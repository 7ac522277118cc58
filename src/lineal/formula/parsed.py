"""A formula that has been read, but whose ``.`` still waits for the data's column names."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from lineal.errors import FormulaError
from lineal.formula.expansion import expand_terms
from lineal.formula.expression import Expression
from lineal.formula.grammar import FormulaReader
from lineal.formula.terms import Factor, Formula
from lineal.formula.tokens import shorten


class ParsedFormula:
    """What a formula needs from the data, and the way to its terms."""

    def __init__(self, text: str) -> None:
        reader = FormulaReader(text)
        self.columns = tuple(reader.columns)
        """The columns it names, in order of appearance, even in terms that it removes."""
        self.has_dot = reader.has_dot
        names = (name for response in reader.responses for name in response.expression.columns)
        self.response_columns = tuple(dict.fromkeys(names))

        self._controls = reader.tree
        self._instrumented = reader.instrumented
        self._instruments = reader.instruments
        offsets = tuple(dict.fromkeys(reader.offsets))
        self._outline = Formula(
            text=text,
            responses=reader.responses,
            terms=(),
            intercept=reader.intercept and not any(f.has_effects for f in reader.absorbed),
            offsets=offsets,
            absorbed=tuple(reader.absorbed),
            random=tuple(dict.fromkeys(reader.random)),
        )
        self._named = self._with_terms(self.columns)
        """The formula, with a dot standing only for the columns that it names."""
        self.absorbs = bool(reader.absorbed)

        factors = _evaluated_factors(self._named)
        self.numeric_columns = _numeric_columns(factors, offsets)
        """The columns that must be numbers because something is computed from them."""
        labels = {f for f in factors if f.kind == "category" and f.expression.column is not None}
        self.expressions = (*offsets, *(factor.expression for factor in factors - labels))
        """What is evaluated for the offsets, and for every factor but a bare label."""
        computed = {name for expression in self.expressions for name in expression.columns}
        self.label_columns = frozenset(f.expression.columns[0] for f in labels) - computed
        """The columns used only as ``C(column)``, or after ``|``."""

    def expand(self, available: Sequence[str] = ()) -> Formula:
        """The terms, with ``.`` standing for the `available` columns that have no other role."""
        return self._with_terms(available) if self.has_dot else self._named

    def _with_terms(self, available: Sequence[str]) -> Formula:
        instrumented = expand_terms(self._instrumented, ())
        instruments = expand_terms(self._instruments, ())
        after_bar = replace(self._outline, terms=instrumented, offsets=(), instruments=instruments)
        # A random slope's column is still a fixed term too, and a label is not.
        labels = {name for part in after_bar.labels for name in part.columns}
        used = replace(after_bar, random=()).columns | labels
        controls = expand_terms(self._controls, [name for name in available if name not in used])
        exogenous = {frozenset(term.factors) for term in (*controls, *instruments)}
        for term in instrumented:
            if frozenset(term.factors) in exogenous:
                raise FormulaError(
                    f"In the formula, {shorten(term.name)!r} is instrumented, so it cannot also be "
                    "an instrument or stand before the first '|'. Name it once."
                )
        terms = (*instrumented, *controls)
        responses = {response.name for response in self._outline.responses}
        for term in (*terms, *instruments):
            if len(term.factors) == 1 and term.name in responses:
                raise FormulaError(
                    f"In the formula, the response {shorten(term.name)!r} is also a term, so it "
                    "would explain itself. Remove it from the right of '~'."
                )
        return replace(
            self._outline, terms=terms, n_instrumented=len(instrumented), instruments=instruments
        )


def parse_formula(text: str) -> ParsedFormula:
    """Parse a formula. Nothing in it is ever run as Python.

    >>> formula = parse_formula("np.log(y) ~ . * g - id - id:g").expand(["id", "x", "g", "y"])
    >>> [term.name for term in formula.terms]
    ['x', 'g', 'x:g']
    """
    return _remembered(text) if isinstance(text, str) else ParsedFormula(text)


_remembered = lru_cache(maxsize=16)(ParsedFormula)


def _evaluated_factors(formula: Formula) -> set[Factor]:
    """Every factor, with one standing in for each absorbed label, and each x of a slope."""
    factors = {*formula.responses, *formula.factors}
    factors |= {Factor("", "category", part) for part in formula.labels}
    factors |= {Factor("", "center", x) for x in formula.slopes}
    return factors | {Factor("", "center", factor.times) for factor in factors if factor.times}


def _numeric_columns(factors: Iterable[Factor], offsets: Sequence[Expression]) -> frozenset[str]:
    """The columns that are offsets, or that arithmetic is done on."""
    numeric = {offset.column for offset in offsets if offset.column is not None}
    numeric.update(*(offset.numeric_columns for offset in offsets))
    for factor in factors:
        column = factor.expression.column
        if column is not None and factor.kind not in ("plain", "category"):
            numeric.add(column)
        numeric |= factor.expression.numeric_columns
    return frozenset(numeric)
