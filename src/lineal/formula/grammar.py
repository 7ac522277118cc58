"""The grammar of formulas, with R's precedence: ``**``, a sign, ``:``, ``*``, then a sum."""

from collections.abc import Callable
from dataclasses import replace

from lineal.errors import FormulaError
from lineal.formula.arithmetic import read_shifts
from lineal.formula.expansion import Dot, Power, Product, Sum, Tree, expand_terms
from lineal.formula.expression import Expression
from lineal.formula.factors import Offset, read_factor
from lineal.formula.functions import SHIFTS
from lineal.formula.limits import MAX_ABSORBED, MAX_DEGREE
from lineal.formula.nodes import Chain, Column, Constant, Level
from lineal.formula.spelling import spell_name
from lineal.formula.terms import AbsorbedFactor, Factor, RandomTerm
from lineal.formula.tokens import Token, Tokens, shorten, string_value

_ARITHMETIC = ("-", "*", "/", "//", "%", "**", "^", "<", "<=", ">", ">=", "==", "!=", "&", "(")
_COMPARE = "a comparison goes inside I(), as in I(x > 0)."
_REFUSED = {
    "|": "'|' starts the effects, then the instruments: y ~ x | firm + year | d ~ z. For 'or', "
    "write I(a | b).",
    "||": "a random term goes in parentheses: y ~ x + (x || g).",
    "~": "there is a second '~'. Only instruments take another, after a bar: y ~ x | d ~ z.",
    "/": "'/' is not an operator on terms. To divide, write I(a / b); to nest, write a + a:b.",
    "%in%": "'%in%' is not an operator on terms. To nest b in a, write a + a:b.",
    "%": "arithmetic goes inside I(), as in I(a % b). A name with '%' in it goes in backticks.",
    "//": "arithmetic goes inside I(), as in I(a // b).",
    ",": "terms are joined with '+', not ','.",
    "=": "'=' is not an operator on terms. To compare, write I(a == b).",
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!=", "&"), _COMPARE),
}
"""What to tell a user who put one of these between terms."""


def _row_by_row(factor: Factor) -> Factor:
    """The factor, with any power of a column made an expression like any other."""
    if factor.kind != "power":
        return factor
    assert isinstance(factor.expression.node, Column)
    power = Chain(Level.POWER, (factor.expression.node, Constant(factor.degree)), ("**",))
    return replace(factor, kind="plain", expression=Expression.of_node(power), degree=1)


class FormulaReader:
    """Parses a formula by recursive descent as it is made. The results are its attributes."""

    def __init__(self, text: str) -> None:
        self.tokens = Tokens(text, "formula")
        self.columns: dict[str, None] = {}
        self.offsets: list[Expression] = []
        self.intercept = True
        self.has_dot = False
        self.random: list[RandomTerm] = []
        self._removing = False
        """Whether what is being read stands under an odd number of minus signs."""
        self.responses = self._left_side()
        self.tree = self._sum()
        self.absorbed: list[AbsorbedFactor] = []
        self.instrumented: Tree = Sum()
        self.instruments: Tree = Sum()
        if self.tokens.accept("|"):
            self._after_bar()
        if self.tokens.current.kind != "end":
            raise self._stray()

    def _after_bar(self) -> None:
        """The effects, or the instruments, or both."""
        tokens = self.tokens
        if not self._instruments_follow():
            self._effects()
            if not tokens.accept("|"):
                return
        start = tokens.current.start
        before = (self.intercept, len(self.offsets))
        self.instrumented = self._sum()
        if not tokens.accept("~"):
            raise tokens.unexpected("'~' and the instruments, as in 'y ~ x | firm | d ~ z'")
        self.instruments = self._sum()
        changes_model = before != (self.intercept, len(self.offsets))
        if changes_model or not all(map(_names_terms, (self.instrumented, self.instruments))):
            raise tokens.error(
                "name the instrumented terms and their instruments, as in 'd ~ z'. A dot, an "
                "offset and the intercept belong before the first '|'.",
                start,
            )

    def _instruments_follow(self) -> bool:
        """Whether a ``~`` comes before the next bar, outside any parentheses."""
        ahead = Tokens(self.tokens.text[self.tokens.current.start :], "formula")
        depth = 0
        while (token := ahead.take()).kind != "end" and (depth or token.text not in ("|", "~")):
            depth += (token.text == "(") - (token.text == ")")
        return token.text == "~"

    def _effects(self) -> None:
        """Read the factors to absorb. ``0`` stands for none."""
        tokens = self.tokens
        if tokens.accept("0"):
            return
        found: dict[frozenset[Expression], AbsorbedFactor] = {}
        while not found or tokens.accept("+"):
            parts = [self._label()]
            while tokens.accept("^"):
                parts.append(self._label())
            factor = self._with_slopes(tuple(dict.fromkeys(parts)))
            earlier = found.get(frozenset(parts), factor)
            found[frozenset(parts)] = AbsorbedFactor(
                parts=earlier.parts,
                slopes=tuple(dict.fromkeys(earlier.slopes + factor.slopes)),
                has_effects=earlier.has_effects or factor.has_effects,
            )
        if tokens.current.text in (":", "*", "[", "^"):
            raise tokens.error(
                "after '|', labels are joined with '+' and combined with '^', as in state^year. "
                "A slope for each level follows in brackets, as in state[x].",
                tokens.current.start,
            )
        if len(found) > MAX_ABSORBED:
            raise tokens.error(
                f"there are {len(found):,} factors to absorb, and the limit is {MAX_ABSORBED}.",
                tokens.previous.start,
            )
        self.absorbed = list(found.values())

    def _with_slopes(self, parts: tuple[Expression, ...]) -> AbsorbedFactor:
        """Read any ``[x, z]`` or ``[[x, z]]`` that follows these labels."""
        tokens = self.tokens
        if not tokens.accept("["):
            return AbsorbedFactor(parts)
        is_double = tokens.accept("[")
        slopes = [self._slope()]
        while tokens.accept(","):
            slopes.append(self._slope())
        for _ in range(1 + is_double):
            if not tokens.accept("]"):
                raise tokens.unexpected("']' after the slopes, as in id[x, z] or id[[x]]")
        return AbsorbedFactor(parts, tuple(slopes), has_effects=not is_double)

    def _slope(self) -> Expression:
        """Read one column on which each level has a slope."""
        tokens = self.tokens
        start = tokens.current.start
        if tokens.current.kind not in ("name", "quoted"):
            raise tokens.unexpected("a column on which each level has a slope")
        factor = self._factor()
        if isinstance(factor, Offset) or factor.kind not in ("plain", "power"):
            raise tokens.error(
                f"{tokens.since(start)} cannot have absorbed slopes, which are on plain columns of "
                "numbers. For a curve in each level, write id[x, I(x**2)].",
                start,
            )
        return _row_by_row(factor).expression

    def _label(self) -> Expression:
        """Read one part of an absorbed factor."""
        tokens = self.tokens
        start = tokens.current.start
        if tokens.current.kind not in ("name", "quoted"):
            raise tokens.unexpected("a column whose levels have effects")
        factor = self._factor()
        if isinstance(factor, Offset) or factor.kind not in ("plain", "category") or factor.times:
            raise tokens.error(f"{tokens.since(start)} is no label. Put it before '|'.", start)
        return factor.expression

    def _left_side(self) -> tuple[Factor, ...]:
        tokens = self.tokens
        if "~" not in tokens.text or tokens.current.text == "~":
            raise tokens.error(
                "expected a response, '~' and the terms, as in 'y ~ x'.",
                max(0, tokens.text.find("="), tokens.text.find("~")),
            )
        responses: dict[str, Factor] = {}
        while not responses or tokens.accept("+"):
            start = tokens.current.start
            response = self._response()
            if response.name in responses:
                raise tokens.error(f"the response {tokens.since(start)} is named twice.", start)
            responses[response.name] = response
        if not tokens.accept("~"):
            raise self._bad_response("'~'")
        return tuple(responses.values())

    def _response(self) -> Factor:
        """Read one response. A power is computed row by row here, like any other function."""
        tokens = self.tokens
        start = tokens.current.start
        if tokens.current.kind not in ("name", "quoted"):
            raise self._bad_response("a response")
        factor = self._factor()
        if isinstance(factor, Offset) or factor.kind in ("category", "poly", "bs"):
            raise tokens.error(
                f"{tokens.since(start)} cannot be a response, which is one column of numbers. "
                "It belongs on the right of '~'.",
                start,
            )
        return _row_by_row(factor)

    def _bad_response(self, expected: str) -> FormulaError:
        """The error for the current token, left of ``~``, with the likeliest remedy."""
        tokens, token = self.tokens, self.tokens.current
        if token.kind == "string":
            return self._quotes()
        starts_with_number = token.kind == "number" and tokens.previous.kind != "name"
        is_operand = starts_with_number and tokens.following.text in (*_ARITHMETIC, "~")
        if token.text in _ARITHMETIC or is_operand:
            left = shorten(tokens.text.partition("~")[0].strip())
            return tokens.error(
                f"arithmetic on the response goes inside I(): write I({left}). "
                "A column's name with such characters goes in backticks.",
                token.start,
            )
        if starts_with_number:  # as in 2nd_score, for which the next token gets the hint
            tokens.take()
        return tokens.unexpected(expected)

    def _factor(self) -> Factor | Offset:
        """Read a factor, and note its columns and how it was written."""
        tokens = self.tokens
        start = tokens.current.start
        factor = read_factor(tokens)
        if isinstance(factor, Offset):
            self.columns.update(dict.fromkeys(factor.expression.columns))
            return factor
        self.columns.update(dict.fromkeys(factor.columns))
        return replace(factor, source=tokens.text[start : tokens.previous.end])

    def _sum(self) -> Tree:
        parts = [(True, self._product("*"))]
        while self.tokens.accept("+", "-"):
            parts.append(self._after_sign(lambda: self._product("*"), self.tokens.current.start))
        return parts[0][1] if len(parts) == 1 else Sum(tuple(parts))

    def _product(self, operator: str) -> Tree:
        """Read operands joined by ``*``, or by ``:``, which binds more tightly."""
        tokens = self.tokens
        start = tokens.current.start
        offsets = len(self.offsets)
        random = len(self.random)
        operands: list[Tree] = []
        while not operands or tokens.accept(operator):
            operands.append(self._product(":") if operator == "*" else self._signed())
        if len(operands) == 1:
            return operands[0]
        self._refuse_offsets(offsets, start)
        if len(self.random) > random:
            raise tokens.error(
                "a random term can only be added. Put a slope inside it, as in (x | g). For 'or', "
                "write I(a | b).",
                start,
            )
        if not all(map(_adds_terms, operands)):
            raise tokens.error(
                f"one side of '{operator}' has no term. "
                f"To multiply, write I({tokens.since(start)}).",
                start,
            )
        return Product(tuple(operands), crossed=operator == "*")

    def _signed(self) -> Tree:
        if not self.tokens.accept("+", "-"):
            return self._power()
        with self.tokens.nested():
            return Sum((self._after_sign(self._signed, self.tokens.previous.start),))

    def _after_sign(self, read: Callable[[], Tree], start: int) -> tuple[bool, Tree]:
        """Whether the sign just taken adds terms, and the terms that follow it."""
        added = self.tokens.previous.text == "+"
        offsets = len(self.offsets)
        self._removing ^= not added
        tree = read()
        self._removing ^= not added
        if not added:
            self._refuse_offsets(offsets, start)
        return added, tree

    def _power(self) -> Tree:
        tokens = self.tokens
        start = tokens.current.start
        offsets = len(self.offsets)
        base = self._atom()
        written = tokens.text[start : tokens.previous.end]
        if not tokens.accept("**", "^"):
            return base
        self._refuse_offsets(offsets, start)
        position = tokens.current.start
        sign = "-" if tokens.accept("-") else ""
        exponent = tokens.take_number() if tokens.current.kind == "number" else None
        if len(_leaves(base)) < 2 and Dot() not in _leaves(base):
            power = f"{shorten(written)}**{sign}{2 if exponent is None else exponent}"
            remedy = f"write I({power})"
            if isinstance(base, Factor) and base.kind not in ("plain", "power"):
                remedy = "write I(x**2) or poly(x, 2) on the column itself"
            raise tokens.error(
                f"a power crosses terms, and one term crossed with itself is unchanged. "
                f"For arithmetic, {remedy}.",
                start,
            )
        if sign or not isinstance(exponent, int) or not 1 <= exponent <= MAX_DEGREE:
            raise tokens.error(
                f"the power of a sum of terms must be a whole number from 1 to the limit of "
                f"{MAX_DEGREE}. For arithmetic, use I().",
                position,
            )
        return Power(base, exponent)

    def _atom(self) -> Tree:
        tokens, token = self.tokens, self.tokens.current
        if token.kind == "name" and token.text in SHIFTS and tokens.following.text == "(":
            return self._shifts()
        if token.kind in ("name", "quoted"):
            factor = self._factor()
            if isinstance(factor, Factor):
                return factor
            self.offsets.append(factor.expression)
            return Sum()
        if token.kind == "number":
            return self._number()
        if token.kind == "string":
            raise self._quotes()
        if tokens.accept("."):
            self.has_dot = True
            return Dot()
        if not tokens.accept("("):
            raise self._stray() if token.text in ("~", "|") else tokens.unexpected("a term")
        outside = (self.intercept, len(self.offsets), len(self.random))
        self.intercept = True if self._bar_follows() else self.intercept
        with tokens.nested():
            tree = self._sum()
        if tokens.accept("|", "||"):
            self._random_term(tree, token, outside)
            return Sum()
        if tokens.current.text in _REFUSED:
            raise self._stray()
        tokens.close(token)
        return tree

    def _shifts(self) -> Tree:
        """Read ``lag(x, 1)``, or the sum of terms that ``lag(x, [1, 2])`` stands for."""
        expressions = list(map(Expression.of_node, read_shifts(self.tokens)))
        self.columns.update(dict.fromkeys(expressions[0].columns))
        factors = [Factor(each.text, "plain", each, source=each.text) for each in expressions]
        return factors[0] if len(factors) == 1 else Sum(tuple((True, each) for each in factors))

    def _bar_follows(self) -> bool:
        """Whether the parenthesis that was just opened holds a bar, outside any further ones."""
        rest = self.tokens.text[self.tokens.current.start :]
        if "|" not in rest:
            return False
        ahead = Tokens(rest, "formula")
        depth = 0
        while (token := ahead.take()).kind != "end" and depth >= 0:
            if not depth and token.text in ("|", "||"):
                return True
            depth += (token.text == "(") - (token.text == ")")
        return False

    def _random_term(self, tree: Tree, opening: Token, outside: tuple[bool, int, int]) -> None:
        """Read the rest of ``(x | g)``, after its bar. ``a/b`` stands for a, and for a:b.

        `outside` has the model's intercept, and how many offsets and random terms came before.
        """
        tokens = self.tokens
        correlated = tokens.previous.text == "|"
        has_intercept = self.intercept
        self.intercept = outside[0]
        parts = [self._label()]
        groupings = []
        while tokens.accept(":", "^", "/"):
            if tokens.previous.text == "/":
                groupings.append(tuple(dict.fromkeys(parts)))
            parts.append(self._label())
        groupings.append(tuple(dict.fromkeys(parts)))
        if tokens.current.text in ("+", "*"):
            raise tokens.error(
                "a random term has one label. For crossed ones write (1 | a) + (1 | b), and for "
                "nested ones (1 | a/b).",
                tokens.current.start,
            )
        tokens.close(opening)
        is_plain = outside[1:] == (len(self.offsets), len(self.random)) and Dot() not in _leaves(
            tree
        )
        terms = expand_terms(tree, ()) if is_plain else ()
        if not is_plain or self._removing or not (terms or has_intercept):
            raise tokens.error(
                "a random term is added to the others, and names what differs between the levels: "
                "(1 | g), (x | g) or (0 + x | g). For 'or', write I(a | b).",
                opening.start,
            )
        for each in groupings:
            self.random.append(RandomTerm(AbsorbedFactor(each), terms, has_intercept, correlated))
        if len(self.random) > MAX_ABSORBED:
            raise tokens.error(
                f"there are over {MAX_ABSORBED} random terms, the limit.", opening.start
            )

    def _number(self) -> Tree:
        """Read 0 or 1, which sets the intercept and adds no term."""
        tokens, token = self.tokens, self.tokens.current
        value = tokens.take_number()
        if tokens.current.kind == "name":
            raise self._stray()
        if value not in (0, 1):
            text = shorten(token.text)
            raise tokens.error(
                f"{text} is not a term: only 0 and 1 are, for the intercept. Arithmetic goes "
                f"inside I(), as in I({text} * x), and a column of that name in backticks.",
                token.start,
            )
        self.intercept = (value == 1) != self._removing
        return Sum()

    def _refuse_offsets(self, known: int, start: int) -> None:
        """Refuse any offset read since there were `known` of them."""
        if len(self.offsets) > known:
            raise self.tokens.error(
                "offset() can only be added. Put any sign or product inside it, as in offset(-x).",
                start,
            )

    def _quotes(self) -> FormulaError:
        token = self.tokens.current
        name = spell_name(shorten(string_value(token)))
        return self.tokens.error(f"quotes make text, not a column. Write {name}.", token.start)

    def _stray(self) -> FormulaError:
        """The error for a token that cannot follow a term."""
        token = self.tokens.current
        if token.text in _REFUSED:
            return self.tokens.error(_REFUSED[token.text], token.start)
        return self.tokens.unexpected("an operator such as '+'")


def _adds_terms(tree: Tree) -> bool:
    """Whether the tree has any term to add, as ``0``, ``1`` and ``-x`` have not."""
    return not isinstance(tree, Sum) or any(add and _adds_terms(part) for add, part in tree.parts)


def _names_terms(tree: Tree) -> bool:
    """Whether the tree adds terms, and spells them out with no dot."""
    return _adds_terms(tree) and Dot() not in _leaves(tree)


def _leaves(tree: Tree) -> set[Tree]:
    """The parts that a sum adds, through any parentheses. An interaction is one part."""
    match tree:
        case Sum(parts):
            return set().union(*(_leaves(part) for added, part in parts if added))
        case Product(operands, crossed=True):
            return set().union(*map(_leaves, operands))
        case Product(operands):
            widest = [
                leaves for leaves in map(_leaves, operands) if len(leaves) > 1 or Dot() in leaves
            ]
            return widest[0] if widest else {tree}
        case Power(base):
            return _leaves(base)
    return {tree}
