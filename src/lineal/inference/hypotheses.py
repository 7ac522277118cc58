"""Reads what is written about the coefficients, such as the hypothesis ``educ = 2*exper``."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from lineal.errors import FormulaError
from lineal.formula import nodes, parse_expression
from lineal.inference.term_names import TermNames, without_spaces
from lineal.kernels import Array
from lineal.moments import Coding
from lineal.support.messages import did_you_mean

_MAX_LENGTH = 500_000
"""Room to name each of 5,000 columns, at 100 characters."""
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


class TermReader:
    """Finds the names of terms in arithmetic, and puts a mark such as ``b3`` in the place of each.

    Names hold brackets, commas and spaces, so they are matched whole before anything is parsed.
    """

    def __init__(self, coding: Coding) -> None:
        self._terms = TermNames(coding)
        self._columns = self._terms.columns
        self._names = sorted(self._columns, key=len, reverse=True)
        self._squeezed = {without_spaces(name): name for name in self._names}

    def columns_of(self, mark: str) -> list[int]:
        """The columns of the term or coefficient that a mark stands for."""
        return self._columns[self._names[int(mark[1:])]]

    def marked(self, text: str, role: str, functions: Sequence[str] = ()) -> str:
        """The text with a mark for each name. Beside arithmetic, it may call these `functions`."""
        spelled = "|".join(re.escape(name).replace(r"\ ", r"\s*") for name in self._names)
        calls = "".join(rf"|{function}(?=\s*\()" for function in functions)
        token = re.compile(
            rf"\s*(?:(?P<quote>`?)(?:np\.)?(?P<name>{spelled})(?P=quote)(?![\w.\[:(])"
            rf"|(?:np\.)?(?P<plain>{_NUMBER}|\*\*|[-+*/^(),;]{calls})|(?P<equals>==?))"
        )
        marked = []
        at = 0
        while text[at:].strip():
            if found := token.match(text, at):
                name = found["name"]
                marked.append(self._mark_of(name) if name else found["plain"] or "=")
                at = found.end()
            elif reordered := self._terms.interaction_at(text, at):
                name, at = reordered
                marked.append(self._mark_of(name))
            else:
                raise self._unknown_word(text, at, role, functions)
        return " ".join(marked)

    def _mark_of(self, name: str) -> str:
        if name not in self._columns:  # It was typed with other spaces.
            name = self._squeezed[without_spaces(name)]
        return f"b{self._names.index(name)}"

    def _unknown_word(
        self, text: str, at: int, role: str, functions: Sequence[str]
    ) -> FormulaError:
        word = re.split(r"[-+*/=,;<>]", text[at:])[0].strip() or text[at:].strip()[0]
        if word.count(")") > word.count("("):
            word = word.removesuffix(")")
        allowed = f"+ - * / ** and {', '.join(functions)}" if functions else "+ - * / and ="
        return FormulaError(
            f"In the {role} {text!r}, {word!r} is not a term of the model."
            f"{did_you_mean(word, self._names)} Use names from fit.terms, numbers, {allowed}."
        )


def read_hypotheses(texts: str | Sequence[str], coding: Coding) -> Array:
    """One row (c, -r) for each equation c·b = r. A term's name alone sets all its columns to 0."""
    texts = [texts] if isinstance(texts, str) else list(texts)
    if not texts or not all(isinstance(text, str) and len(text) <= _MAX_LENGTH for text in texts):
        raise FormulaError(
            f'Give a hypothesis as text of up to {_MAX_LENGTH:,} characters, such as "a = 2*b", '
            "or a list of them."
        )
    reader = TermReader(coding)
    rows = []
    for text in texts:
        for equation in re.split("[,;]", reader.marked(text, "hypothesis")):
            rows += _rows(equation, text, reader, coding.size)
    return np.array(rows)


def _rows(equation: str, text: str, reader: TermReader, size: int) -> list[Array]:
    """The rows for one marked equation of `text`, which may chain several: ``a = b = 0``."""
    not_linear = "is not linear. Multiply and divide coefficients only by numbers"

    def unit(j: int) -> Array:
        return np.eye(1, size + 1, j)[0]

    def refuse(problem: str) -> FormulaError:
        return FormulaError(f"The hypothesis {text!r} {problem}.")

    def linear(node: nodes.Node) -> Array:
        """The node as a multiplier for each coefficient, and then a constant."""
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
                for operator, operand in zip(operators, operands[1:], strict=True):
                    result = applied(operator, result, linear(operand))
                return result
        raise refuse(not_linear)

    def applied(operator: str, left: Array, right: Array) -> Array:
        if operator == "+":
            return left + right
        if operator == "-":
            return left - right
        if operator == "*" and is_number(left):
            return right * left[size]
        if operator == "*" and is_number(right):
            return left * right[size]
        if is_number(right) and right[size]:
            return left / right[size]
        raise refuse(not_linear)

    def is_number(row: Array) -> bool:
        return not row[:size].any()

    if whole := re.fullmatch(r"\s*(b\d+)\s*(=\s*0\s*)?", equation):
        return [unit(j) for j in reader.columns_of(whole[1])]
    try:
        trees = [parse_expression(side).node for side in equation.split("=")]
    except FormulaError:
        raise refuse('cannot be read. Write an equation such as "a + 2*b = 1"') from None
    sides = list(map(linear, trees))
    if len(sides) == 1:  # Without "=", it is to be 0.
        sides.append(np.zeros(size + 1))
    rows = [left - right for left, right in pairwise(sides)]
    if any(map(is_number, rows)):
        raise refuse("says nothing about any coefficient. Name a term in each equation")
    return rows
