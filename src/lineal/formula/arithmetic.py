"""The grammar of expressions: what stands inside ``I()``, a function, `weights` or `where`."""

import datetime
import math
from dataclasses import replace
from itertools import pairwise

from lineal.errors import FormulaError
from lineal.formula import nodes
from lineal.formula.functions import (
    FUNCTIONS,
    IN_NUMPY,
    PARAMETERS,
    SHIFTS,
    TERM_FUNCTIONS,
    TRIGONOMETRIC,
    UNBOUNDED,
    meant,
)
from lineal.formula.limits import (
    MAX_BREAKS,
    MAX_COMPARISON_NESTING,
    MAX_LAGS,
    MAX_PRODUCT,
    MAX_SHIFT,
    MAX_SHIFT_NESTING,
)
from lineal.formula.nodes import Chain, Column, Constant, Level, Node
from lineal.formula.shifts import shift_depth
from lineal.formula.tokens import Token, Tokens, shorten, string_value
from lineal.formula.values import read_value, read_values

# `&` and `|` bind as `and` and `or` do, as in R. With Python's precedence, `a > 1 & b < 2`
# would be `a > (1 & b) < 2`.
_SYNONYMS = {"&": "and", "|": "or", "^": "**"}
_LEVELS = {
    **dict.fromkeys(("or", "|"), Level.OR),
    **dict.fromkeys(("and", "&"), Level.AND),
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "in", "not"), Level.COMPARISON),
    **dict.fromkeys(("+", "-"), Level.SUM),
    **dict.fromkeys(("*", "/", "//", "%"), Level.PRODUCT),
}
_MOST_DIGITS = 15
"""Of ``round``: a float64 holds no more."""


def function_name(token: Token) -> str:
    """The function that a name stands for, without any ``np.``."""
    prefix, _, rest = token.text.partition(".")
    rest = rest.replace("arcsinh", "asinh")
    return rest if prefix in ("np", "numpy") and rest in IN_NUMPY else token.text


def read_expression(tokens: Tokens) -> Node:
    """Read one expression, stopping at the first token that cannot continue it."""
    return _ExpressionParser(tokens).checked(whole=True)


def read_operand(tokens: Tokens) -> Node:
    """Read one name, constant, call or parenthesis."""
    return _ExpressionParser(tokens).checked(whole=False)


def read_shifts(tokens: Tokens) -> list[Node]:
    """Read a term that calls ``lag``, ``lead`` or ``diff``: one node for each of its steps."""
    parser = _ExpressionParser(tokens)
    parser.list_depth = tokens.depth + 1
    call = parser.checked(whole=False)
    assert isinstance(call, nodes.Call)
    return [replace(call, arguments=(steps,)) for steps in call.arguments] or [call]


def _comparison_depth(node: Node) -> int:
    """How many comparisons lie inside one another. ``cut`` makes one for each break."""
    inner = max(map(_comparison_depth, nodes.children(node)), default=0)
    copies = isinstance(node, nodes.Call) and node.function == "cut"
    return inner + (copies or nodes.level_of(node) == Level.COMPARISON)


def _product_depth(node: Node) -> int:
    """The longest run of multiplications and divisions that each need the one before."""
    inner = max(map(_product_depth, nodes.children(node)), default=0)
    is_product = isinstance(node, Chain) and node.level == Level.PRODUCT
    return inner + (len(nodes.children(node)) - 1 if is_product else 0)


def _is_above(first: Node, second: Node) -> bool:
    """Whether both are constant numbers, and the first is the greater."""
    match first, second:
        case Constant(int() | float() as a), Constant(int() | float() as b):
            return a > b
    return False


class _ExpressionParser:
    """A precedence-climbing parser. Each method reads one kind of thing from the tokens."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.angles = 0
        """How many calls of ``sin`` or ``cos`` are open, inside which ``pi`` is the number."""
        self.list_depth: int | None = None
        """How deep in the tokens a list of steps may stand, as it does in ``lag(x, [1, 2])``."""

    def checked(self, whole: bool) -> Node:
        """Read a `whole` expression or one atom, and hold it to the limits."""
        start = self.tokens.current.start
        node = self.expression(Level.OR) if whole else self.atom()
        if _comparison_depth(node) > MAX_COMPARISON_NESTING:
            raise self.tokens.error(
                f"comparisons are nested more than {MAX_COMPARISON_NESTING} deep, which is the "
                "limit. Join them with 'and' or 'or'.",
                start,
            )
        if _product_depth(node) > MAX_PRODUCT:
            raise self.tokens.error(
                f"more than {MAX_PRODUCT} multiplications or divisions follow one another, which "
                "is the limit. Compute the value as a column of the data.",
                start,
            )
        if shift_depth(node) > MAX_SHIFT_NESTING:
            raise self.tokens.error(
                f"lags and differences are nested more than {MAX_SHIFT_NESTING} deep, which is the "
                "limit. For lag(lag(x)), write lag(x, 2).",
                start,
            )
        return node

    def expression(self, least: int) -> Node:
        """Read on while the operators bind at `least` this tightly."""
        tokens = self.tokens
        if least <= Level.NOT and tokens.accept("not", "~"):
            with tokens.nested():
                node: Node = nodes.Not(self.expression(Level.NOT))
        else:
            node = self.signed()
        while (level := _LEVELS.get(tokens.current.text)) is not None and level >= least:
            is_membership = tokens.current.text in ("in", "not")
            node = self.membership(node) if is_membership else self.chain(node, level)
            if level == Level.COMPARISON and _LEVELS.get(tokens.current.text) == level:
                raise tokens.error(
                    "'in' cannot be chained with a comparison. Join the two with 'and'.",
                    tokens.current.start,
                )
        return node

    def chain(self, first: Node, level: Level) -> Node:
        """Read the run of operators of one level that follows `first`."""
        tokens = self.tokens
        operands = [first]
        operators = []
        # (a + b) + c is a + b + c, but (a < b) < c is not a < b < c.
        if isinstance(first, Chain) and first.level == level != Level.COMPARISON:
            operands = list(first.operands)
            operators = list(first.operators)
        while _LEVELS.get(text := tokens.current.text) == level and text not in ("in", "not"):
            tokens.take()
            operators.append(_SYNONYMS.get(text, text))
            operands.append(self.expression(level + 1))
        if level >= Level.SUM:
            self.refuse_text(*operands)
        return Chain(level, tuple(operands), tuple(operators))

    def membership(self, operand: Node) -> Node:
        negated = self.tokens.accept("not")
        if not self.tokens.accept("in"):
            raise self.tokens.unexpected("'in'")
        return nodes.Membership(operand, read_values(self.tokens), negated)

    def signed(self) -> Node:
        """Read an atom with any signs before it and any power after it."""
        tokens = self.tokens
        if tokens.accept("-", "+"):
            negative = tokens.previous.text == "-"
            with tokens.nested():
                node = self.signed()
            self.refuse_text(node)
            if not negative:
                return node
            if isinstance(node, Constant) and not isinstance(node.value, str):
                return Constant(-node.value)
            return nodes.Negation(node)
        base = self.atom()
        if not tokens.accept("**", "^"):
            return base
        with tokens.nested():
            exponent = self.signed()
        self.refuse_text(base, exponent)
        return Chain(Level.POWER, (base, exponent), ("**",))

    def atom(self) -> Node:
        tokens = self.tokens
        token = tokens.current
        if token.kind == "number":
            return Constant(tokens.take_number())
        if token.kind == "string" or token.text in ("True", "False"):
            return Constant(read_value(tokens))
        if token.kind == "quoted":
            return Column(tokens.take().text[1:-1])
        if token.text == "(":
            return self.parenthesis()
        if token.text in ("not", "~"):
            raise tokens.error(f"put '{token.text}' and its condition in parentheses.", token.start)
        if token.kind != "name":
            raise tokens.unexpected("a column, a number or '('")
        tokens.take()
        if tokens.current.text == "(":
            return self.call(token)
        if token.text in ("np.pi", "numpy.pi") or (token.text == "pi" and self.angles):
            return Constant(math.pi)
        return Column(token.text)

    def parenthesis(self, function: str | None = None) -> Node:
        """Read ``(expression)``, which may be the one argument of a `function`."""
        tokens = self.tokens
        opening = tokens.take()
        with tokens.nested():
            node = self.expression(Level.OR)
        if function and tokens.current.text == ",":
            raise tokens.error(f"{function}() takes one argument.", tokens.current.start)
        tokens.close(opening)
        return node

    def call(self, token: Token) -> Node:
        tokens = self.tokens
        name = function_name(token)
        if name == "Q":
            opening = tokens.take()
            if tokens.current.kind != "string":
                raise tokens.unexpected('a name in quotes, as in Q("Ad spend")')
            column = Column(string_value(tokens.take()))
            tokens.close(opening)
            return column
        if name == "I":
            return self.parenthesis(name)
        if name == "row":
            tokens.take()
            if not tokens.accept(")"):
                raise tokens.error("row() takes no argument.", tokens.current.start)
            return nodes.RowNumber()
        if name not in FUNCTIONS:
            raise self.unknown_function(token)
        self.angles += name in TRIGONOMETRIC
        call = (
            self.with_arguments(name)
            if name in PARAMETERS
            else nodes.Call(name, self.parenthesis(name))
        )
        self.angles -= name in TRIGONOMETRIC
        if name in SHIFTS and any(isinstance(n, nodes.RowNumber) for n in nodes.walk(call)):
            raise tokens.error(f"row() cannot stand inside {name}().", token.start)
        if name != "date":
            self.refuse_text(call.operand, *(call.arguments if name == "clip" else ()))
        return call

    def with_arguments(self, function: str) -> nodes.Call:
        """Read a call whose later arguments may each be given by position or by name."""
        tokens = self.tokens
        known = PARAMETERS[function]
        usage = f"{function}() takes a value and then {' and '.join(known)}."
        given: dict[str, tuple[Node, ...]] = {}
        opening = tokens.take()
        with tokens.nested():
            operand = self.expression(Level.OR)
            while tokens.accept(","):
                start = tokens.current.start
                name = next((each for each in known if each not in given), "")
                if tokens.current.kind == "name" and tokens.following.text == "=":
                    name = tokens.take().text
                    tokens.take()
                if name not in known or name in given:
                    raise tokens.error(usage, start)
                given[name] = self.argument(name)
        tokens.close(opening)

        if function == "clip" and given:
            given = {name: (Constant(end),) for name, end in UNBOUNDED.items()} | given
            if _is_above(given["lower"][0], given["upper"][0]):
                raise tokens.error("the lower limit of clip() is above the upper.", start)
        if len(given) < len(known) and function not in ("round", "date", *SHIFTS):
            raise tokens.error(usage, opening.start)
        arguments = tuple(node for name in known for node in given.get(name, ()))
        return nodes.Call(function, operand, arguments)

    def argument(self, name: str) -> tuple[Node, ...]:
        """Read the argument of this name, as the nodes that its `Call` keeps."""
        tokens = self.tokens
        start = tokens.current.start
        if name in UNBOUNDED and tokens.accept("None"):
            return (Constant(UNBOUNDED[name]),)
        if name == "breaks":
            values = read_values(tokens, infinite=True)
            breaks = [value for value in values if not isinstance(value, str | bool)]
            rising = all(low < high for low, high in pairwise(breaks))
            if not (rising and 2 <= len(breaks) == len(values) <= MAX_BREAKS):
                rule = f"from 2 to {MAX_BREAKS:,} increasing numbers, as in [0, 10, inf]"
                raise tokens.error(f"the breaks of cut() must be {rule}.", start)
            return tuple(map(Constant, breaks))
        if name == "digits":
            digits = read_value(tokens)
            if type(digits) is not int or abs(digits) > _MOST_DIGITS:
                rule = f"a whole number from -{_MOST_DIGITS} to {_MOST_DIGITS}"
                raise tokens.error(f"digits must be {rule}.", start)
            return (Constant(digits),) if digits else ()
        if name == "origin":
            try:
                return (Constant(datetime.date.fromisoformat(read_value(tokens)).isoformat()),)  # type: ignore[arg-type]
            except (TypeError, ValueError):
                rule = 'a date in quotes, such as "1899-12-30" for Excel'
                raise tokens.error(f"the origin must be {rule}.", start) from None
        return self.steps() if name == "k" else (self.expression(Level.OR),)

    def steps(self) -> tuple[Node, ...]:
        """Read the k of ``lag(x, k)``: a whole number or, in a term of its own, a list of them."""
        tokens = self.tokens
        start = tokens.current.start
        is_list = tokens.current.text in ("[", "(")
        if is_list and tokens.depth != self.list_depth:
            raise tokens.error(
                "a list of lags makes several terms, so it cannot stand inside a function or as "
                "the response. Put the function inside, as in lag(log(x), [1, 2]).",
                start,
            )
        steps = read_values(tokens) if is_list else (read_value(tokens),)
        are_whole = all(type(k) is int and 0 <= k <= MAX_SHIFT for k in steps)
        if not are_whole or not 1 <= len(steps) <= MAX_LAGS or tokens.current.text == ":":
            raise tokens.error(
                f"k must be a whole number from 0 to {MAX_SHIFT:,}, or a list of up to "
                f"{MAX_LAGS:,} such as [1, 2, 3]. To look ahead, use lead().",
                start,
            )
        return tuple(map(Constant, steps))

    def unknown_function(self, token: Token) -> FormulaError:
        if token.text == "sunab":
            return self.tokens.error("sunab() can only stand as a term of a formula.", token.start)
        if token.text in TERM_FUNCTIONS:
            return self.tokens.error(
                f"{token.text}() can only stand as a term of a formula, not inside another "
                "function or an expression. Put the arithmetic inside it, as in "
                f"{token.text}(log(x){', 2' if token.text == 'poly' else ''}).",
                token.start,
            )
        known = (*FUNCTIONS, "I", "Q", *TERM_FUNCTIONS)
        name = shorten(token.text)
        nearest = f" Did you mean {found!r}?" if (found := meant(name, known)) else ""
        return self.tokens.error(
            f"{name!r} is not a known function.{nearest} The functions are {', '.join(known)}. "
            "A column's name with parentheses in it goes in backticks.",
            token.start,
        )

    def refuse_text(self, *operands: Node) -> None:
        """Refuse a string where a number is needed. It was probably meant as a column."""
        for operand in operands:
            if isinstance(operand, Constant) and isinstance(operand.value, str):
                text = shorten(operand.value)
                raise self.tokens.error(
                    f"the text {text!r} is used as a number. To name a column, write `{text}`.",
                    self.tokens.previous.start,
                )
