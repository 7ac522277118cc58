"""Reads what is written about the coefficients, such as the hypothesis ``educ = 2*exper``."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from lineal.errors import FormulaError
from lineal.formula import nodes, parse_expression
from lineal.kernels import Array
from lineal.messages import did_you_mean
from lineal.moments import Coding

_MAX_LENGTH = 500_000
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


class TermReader:
    """Finds the names of terms in arithmetic, and puts a mark such as ``b3`` in the place of each.

    Names hold brackets, commas and spaces, so they are matched whole before anything is parsed.
    """

    def __init__(self, coding: Coding) -> None:
        self._columns = coding_columns(coding)
        self._names = sorted(self._columns, key=len, reverse=True)
        self._squeezed = {"".join(name.split()): name for name in self._names}

    def columns_of(self, mark: str) -> list[int]:
        return self._columns[self._names[int(mark[1:])]]

    def marked(self, text: str, role: str, functions: Sequence[str] = ()) -> str:
        spelled = "|".join(re.escape(name).replace(r"\ ", r"\s*") for name in self._names)
        calls = "".join(rf"|{function}(?=\s*\()" for function in functions)
        token = re.compile(
            rf"\s*(?:(?P<quote>`?)(?:np\.)?(?P<name>{spelled})(?P=quote)(?![\w.\[:(])"
            rf"|(?:np\.)?(?P<plain>{_NUMBER}|\*\*|[-+*/^(),;]{calls})|(?P<equals>==?))"
        )
        marked, at = [], 0
        while text[at:].strip():
            if (found := token.match(text, at)) is None:
                word = re.split(r"[-+*/=,;<>]", text[at:])[0].strip() or text[at:].strip()[0]
                word = word.removesuffix(")") if word.count(")") > word.count("(") else word
                rest = f"+ - * / ** and {', '.join(functions)}" if functions else "+ - * / and ="
                raise FormulaError(
                    f"In the {role} {text!r}, {word!r} is not a term of the model."
                    f"{did_you_mean(word, self._names)} Use names from fit.terms, numbers, {rest}."
                )
            if name := found["name"]:
                name = name if name in self._columns else self._squeezed["".join(name.split())]
            marked.append(f"b{self._names.index(name)}" if name else found["plain"] or "=")
            at = found.end()
        return " ".join(marked)


def coding_columns(coding: Coding) -> dict[str, list[int]]:
    """The columns that each name stands for: a coefficient's own, or all those of a term."""
    terms = zip(coding.basis.plan.terms, coding.spans, strict=True)
    columns = {term.name: list(span) for term, span in terms}
    return columns | {name: [j] for j, name in enumerate(coding.names)}


def read_hypotheses(texts: str | Sequence[str], coding: Coding) -> Array:
    """One row (c, -r) for each equation c·b = r. A term's name alone sets all its columns to 0."""
    texts = [texts] if isinstance(texts, str) else list(texts)
    if not texts or not all(isinstance(text, str) and len(text) <= _MAX_LENGTH for text in texts):
        raise FormulaError(
            f'Give a hypothesis as text of up to {_MAX_LENGTH:,} characters, such as "a = 2*b", '
            "or a list of them."
        )
    reader, rows = TermReader(coding), []
    for text in texts:
        for equation in re.split("[,;]", reader.marked(text, "hypothesis")):
            rows += _rows(equation, text, reader, coding.size)
    return np.array(rows)


def _rows(equation: str, text: str, reader: TermReader, size: int) -> list[Array]:
    def unit(j: int) -> Array:
        return np.eye(1, size + 1, j)[0]

    def refuse(problem: str) -> FormulaError:
        return FormulaError(f"The hypothesis {text!r} {problem}.")

    def linear(node: nodes.Node) -> Array:
        match node:
            case nodes.Constant(value):
                return unit(size) * float(value)
            case nodes.Column(name) if len(own := reader.columns_of(name)) == 1:
                return unit(own[0])
            case nodes.Column():
                raise refuse("does arithmetic on a term with several columns. Name one of them")
            case nodes.Negation(operand):
                return -linear(operand)
            case nodes.Chain(level, operands, operators) if level != nodes.Level.POWER:
                result = linear(operands[0])
                for operator, other in zip(operators, map(linear, operands[1:]), strict=True):
                    if operator in "+-":
                        result = result + other if operator == "+" else result - other
                    elif operator == "*" and not result[:size].any():
                        result = other * result[size]
                    elif not other[:size].any() and (operator == "*" or other[size]):
                        result = result * other[size] if operator == "*" else result / other[size]
                    else:
                        break
                else:
                    return result
        raise refuse("is not linear. Multiply and divide coefficients only by numbers")

    if whole := re.fullmatch(r"\s*(b\d+)\s*(=\s*0\s*)?", equation):
        return [unit(j) for j in reader.columns_of(whole[1])]
    try:
        trees = [parse_expression(side).node for side in equation.split("=")]
    except FormulaError:
        raise refuse('cannot be read. Write an equation such as "a + 2*b = 1"') from None
    sides = [*map(linear, trees), *([np.zeros(size + 1)] if len(trees) == 1 else [])]
    rows = [left - right for left, right in pairwise(sides)]
    if not all(row[:size].any() for row in rows):
        raise refuse("says nothing about any coefficient. Name a term in each equation")
    return rows
