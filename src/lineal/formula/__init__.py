"""Turns the text of a formula into terms. It sees no data, and runs none of the text."""

from lineal.formula.compiling.numbers import as_number
from lineal.formula.contrasts import full_dummies
from lineal.formula.expression import Expression, parse_expression
from lineal.formula.parsed import ParsedFormula, parse_formula
from lineal.formula.terms import AbsorbedFactor, Factor, Formula, Term

__all__ = [
    "AbsorbedFactor",
    "Expression",
    "Factor",
    "Formula",
    "ParsedFormula",
    "Term",
    "as_number",
    "full_dummies",
    "parse_expression",
    "parse_formula",
]
