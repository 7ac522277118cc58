"""Reads the literal values of a formula or an expression: numbers, text, truths and
lists of them.
"""

import math

from lineal.formula.nodes import Value
from lineal.formula.tokens import Tokens, string_value

_INFINITY = ("inf", "Inf", "np.inf", "numpy.inf")


def read_value(tokens: Tokens, infinite: bool = False) -> Value:
    """Read a string, a signed number, True or False; also ``inf``, if it may be `infinite`."""
    if tokens.current.kind == "string":
        text = string_value(tokens.take())
        if any("\ud800" <= char <= "\udfff" for char in text):
            raise tokens.error("this text is not valid Unicode. Retype it.", tokens.previous.start)
        return text
    if tokens.accept("True", "TRUE", "False", "FALSE"):
        return tokens.previous.text.startswith("T")
    negative = tokens.accept("-", "+") and tokens.previous.text == "-"
    if infinite and tokens.accept(*_INFINITY):
        return -math.inf if negative else math.inf
    if tokens.current.kind != "number":
        raise tokens.unexpected("a number, text in quotes, True or False")
    return -tokens.take_number() if negative else tokens.take_number()


def read_values(tokens: Tokens, infinite: bool = False) -> tuple[Value, ...]:
    """Read a list of values, in brackets or parentheses."""
    if not tokens.accept("[", "("):
        raise tokens.unexpected("a list such as [1, 2]")
    opening = tokens.previous
    values = []
    while tokens.current.text not in ("]", ")", ""):
        values.append(read_value(tokens, infinite))
        if not tokens.accept(","):
            break
    tokens.close(opening)
    return tuple(values)
