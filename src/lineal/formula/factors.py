"""Reads one operand of a formula: a column, or a call with its options."""

import math
from dataclasses import dataclass

from lineal.errors import FormulaError
from lineal.formula.arithmetic import read_operand
from lineal.formula.expression import Expression, read_argument
from lineal.formula.functions import TERM_FUNCTIONS
from lineal.formula.limits import MAX_DEGREE, MAX_SPLINE_COLUMNS
from lineal.formula.nodes import Chain, Column, Constant, Level, Value
from lineal.formula.spelling import spell_name
from lineal.formula.staggering import DEFAULT_REFERENCE, SUNAB, Staggering
from lineal.formula.terms import Factor
from lineal.formula.tokens import Tokens, shorten
from lineal.formula.values import read_value, read_values
from lineal.support.messages import did_you_mean

_Option = Value | tuple[Value, ...]

_OPTIONS = {
    "C": ("reference",),
    "i": ("reference", "ref"),
    "poly": ("degree", "raw"),
    "bs": ("df", "knots", "degree"),
    "ns": ("df", "knots"),
    SUNAB: ("reference", "last"),
}
"""For each function, its options. Only the first may be given without its name."""


@dataclass(frozen=True)
class Offset:
    """``offset(expression)``: a term whose coefficient is fixed at 1."""

    expression: Expression


@dataclass(frozen=True)
class _Call:
    """A call of one of the functions that make terms, before its options are checked."""

    tokens: Tokens
    start: int
    """Where its name stands in the text."""
    function: str
    expression: Expression
    """Its first argument."""
    options: dict[str, _Option]
    """The others, by name."""
    times: Expression | None
    """The x of ``i(f, x)``, or the period of ``sunab``."""

    def error(self, problem: str) -> FormulaError:
        return self.tokens.error(problem, self.start)

    def whole(self, option: str, default: int, least: int, most: int) -> int:
        """An option that must be a whole number within these limits."""
        value = self.options.get(option, default)
        if type(value) is not int or not least <= value <= most:
            raise self.error(
                f"the {option} of {self.function}() is {shorten(repr(value))}, but must be a whole "
                f"number from {least} to the limit of {most:,}."
            )
        return value


def column_factor(name: str) -> Factor:
    """The factor that is just this column."""
    return Factor(name, "plain", Expression.of_column(name), source=spell_name(name))


def read_factor(tokens: Tokens) -> Factor | Offset:
    """Read the operand that starts at the current name."""
    token = tokens.current
    if token.kind == "quoted":
        return column_factor(tokens.take().text[1:-1])
    if tokens.following.text != "(":
        return column_factor(tokens.take().text)
    if token.text in TERM_FUNCTIONS:
        return _term_function(_read_call(tokens))
    if token.text == "I":
        return _identity(_read_call(tokens).expression)
    node = read_operand(tokens)
    if isinstance(node, Column):
        return column_factor(node.name)
    expression = Expression.of_node(node)
    return Factor(expression.text, "plain", expression)


def _identity(expression: Expression) -> Factor:
    """The factor ``I(expression)``. A whole power of a column is marked, to be formed exactly."""
    name = f"I({expression.text})"
    match expression.node:
        case Chain(Level.POWER, (Column(base), Constant(int(degree)))) if 2 <= degree <= MAX_DEGREE:
            return Factor(name, "power", Expression.of_column(base), degree)
    return Factor(name, "plain", expression)


def _read_call(tokens: Tokens) -> _Call:
    """Read ``name(expression, options...)``."""
    name = tokens.take()
    opening = tokens.take()
    known: tuple[str, ...] = _OPTIONS.get(name.text, ())
    with tokens.nested():
        expression = read_argument(tokens)
    options: dict[str, _Option] = {}
    times = None
    while tokens.accept(",") and tokens.current.text not in (")", ""):
        token = tokens.current
        is_operand = token.kind in ("name", "quoted") and tokens.following.text != "="
        is_period = name.text == SUNAB and tokens.following.text != "="
        if (is_period or (name.text == "i" and is_operand)) and not (times or options):
            with tokens.nested():
                times = read_argument(tokens)
            continue
        if not known:
            raise tokens.error(f"{name.text}() takes one argument.", token.start)
        if token.kind == "name" and tokens.following.text == "=":
            option = tokens.take().text
            tokens.take()
        elif not options:
            option = known[0]
        else:
            raise tokens.error(f"this option needs its name: {', '.join(known)}.", token.start)
        if option not in known:
            raise tokens.error(
                f"{name.text}() has no option {shorten(option)!r}."
                f"{did_you_mean(shorten(option), known)} It takes {', '.join(known)}.",
                token.start,
            )
        if option in options:
            raise tokens.error(f"{option} is given twice.", token.start)
        is_list = name.text in ("i", SUNAB) and tokens.current.text in ("[", "(")
        options[option] = (
            read_values(tokens, infinite=True) if is_list else _read_option(tokens, option)
        )
    tokens.close(opening)
    return _Call(
        tokens=tokens,
        start=name.start,
        function=name.text,
        expression=expression,
        options=options,
        times=times,
    )


def _read_option(tokens: Tokens, option: str) -> _Option:
    """Read an option's value. A reference may be wrapped in patsy's ``Treatment()``."""
    if option == "knots":
        return read_values(tokens)
    if option != "reference" or tokens.following.text != "(" or not tokens.accept("Treatment"):
        return read_value(tokens, infinite=option in ("reference", "ref"))
    opening = tokens.take()
    if tokens.accept("reference") and not tokens.accept("="):
        raise tokens.unexpected("'='")
    value = read_value(tokens)
    tokens.close(opening)
    return value


def _term_function(call: _Call) -> Factor | Offset:
    name = f"{call.function}({call.expression.text})"
    match call.function:
        case "offset":
            return Offset(call.expression)
        case "center" | "scale":
            return Factor(name, call.function, call.expression)
        case "poly":
            return _poly(call)
        case "bs" | "ns":
            return _spline(call)
        case "i":
            return _indicators(call)
        case "sunab":
            return _cohort_cells(call)
    reference = call.options.get("reference")
    assert not isinstance(reference, tuple)
    return Factor(name, "category", call.expression, reference=reference)


def _indicators(call: _Call) -> Factor:
    """The factor ``i(f)`` or ``i(f, x)``."""
    if len(call.options) > 1:
        raise call.error("ref is another name for reference. Give one of them.")
    given = next(iter(call.options.values()), ())
    omitted = given if isinstance(given, tuple) else (given,)
    name = f"i({', '.join(each.text for each in (call.expression, call.times) if each)})"
    return Factor(name, "category", call.expression, omitted=omitted, times=call.times)


def _cohort_cells(call: _Call) -> Factor:
    """The factor ``sunab(cohort, period)``: a category whose base level has no coefficient."""
    if call.times is None or not call.times.columns:
        raise call.error(
            "sunab() needs two columns: the period in which the unit was first treated, and the "
            "row's own, as in sunab(adopted, year)."
        )
    given = call.options.get("reference", DEFAULT_REFERENCE)
    listed = given if isinstance(given, tuple) else (given,)
    references = [float(each) for each in listed if not isinstance(each, str | bool)]
    if not listed or len(references) < len(listed) or max(references) >= 0:
        raise call.error(
            "the reference of sunab() counts periods from the first of treatment, and must lie "
            "before it: a negative number such as -1, or a list of them."
        )
    last = call.options.get("last", math.inf)
    if isinstance(last, str | bool | tuple):
        raise call.error("the last period of sunab() must be a number.")
    staggering = Staggering(
        cohort=call.expression.node,
        period=call.times.node,
        references=tuple(sorted(set(references))),
        last=float(last),
    )
    expression = Expression.of_node(staggering.call)
    return Factor(expression.text, "category", expression, omitted=(staggering.base_label,))


def _poly(call: _Call) -> Factor:
    if "degree" not in call.options:
        raise call.error(f"poly() needs a degree, as in poly({shorten(call.expression.text)}, 2).")
    degree = call.whole("degree", default=1, least=1, most=MAX_DEGREE)
    raw = call.options.get("raw", False)
    if not isinstance(raw, bool):
        raise call.error("raw must be True or False.")
    name = f"poly({call.expression.text}, {degree}{', raw=True' if raw else ''})"
    return Factor(name, "poly", call.expression, degree, raw=raw)


def _spline(call: _Call) -> Factor:
    """A B-spline basis without its constant has degree + (inner knots) columns, as in R's bs.

    A natural spline has two fewer, since it has no curvature at either end.
    """
    function = call.function
    natural = function == "ns"
    degree = call.whole("degree", default=3, least=1, most=MAX_DEGREE)
    arguments = [call.expression.text]
    knots = None
    if isinstance(given := call.options.get("knots"), tuple):
        numbers = sorted(knot for knot in given if not isinstance(knot, str | bool))
        if len(numbers) < len(given):
            raise call.error(f"the knots of {function}() must be numbers.")
        knots = tuple(map(float, numbers))
        arguments.append(f"knots={numbers}")
    least = degree - 2 * natural
    implied = least + len(knots or ())
    df = call.whole("df", default=implied, least=least, most=MAX_SPLINE_COLUMNS)
    if knots is not None and df != implied:
        raise call.error(
            f"the knots and degree of {function}() give df={implied}, not {df}. Leave df out."
        )
    if knots is None and "df" in call.options:
        arguments.append(f"df={df}")
    if degree != 3:
        arguments.append(f"degree={degree}")
    name = f"{function}({', '.join(arguments)})"
    return Factor(name, "bs", call.expression, degree, df=df, knots=knots, natural=natural)
