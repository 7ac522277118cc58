"""Cuts text into tokens, which remember their place so that an error can point at it."""

import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from lineal.errors import FormulaError
from lineal.formula.limits import MAX_LENGTH, MAX_NESTING

# Python's own tokenizer would refuse `class` and `Sepal.Length`, and rewrite `µ` as `μ`.
_TOKEN = re.compile(
    r"""
      (?P<space>\s+)
    | (?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<name>\.?[^\s\x00-\x40\x5b-\x5e`\x7b-\x7f](?:[\w.]|[^\s\x00-\x7f])*+)
    | (?P<quoted>`[^`]*`)
    | (?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
    | (?P<symbol>\*\*|//|%in%|[<>=!]=|&&|\|\||[-+*/%^:~|&<>=!(),.\[\]])
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(
    r"""\\([\\'"nrt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})"""
)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_BACKTICKS = "If it is part of a column's name, put the name in backticks."
_HINTS = {
    "=": "To compare, write '=='.",
    "!": "Write 'not'.",
    "&&": "Write 'and'.",
    "||": "Write 'or'.",
    "%in%": 'Write \'in\', as in g in ["a", "b"].',
    "[": _BACKTICKS,
}
"""What to tell a user who typed one of these where it cannot stand."""
_CONTEXT = 36
"""How many characters an error shows on each side of its place."""
_LONGEST_QUOTED = 60
"""How many characters of a user's text a message repeats."""


class Token(NamedTuple):
    """A word, number, string or operator, with its place in the text."""

    kind: Literal["number", "name", "quoted", "string", "symbol", "end"]
    """"quoted" is a name in backticks, and "string" is text in quotes."""
    text: str
    """As it was typed, with any quotes."""
    start: int
    """The position of its first character."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def is_plain_name(name: str) -> bool:
    """Whether the name is read as one token without quotes."""
    match = _TOKEN.fullmatch(name)
    return match is not None and match.lastgroup == "name" and _odd_character(name) is None


def _odd_character(name: str) -> int | None:
    """The position of the first character that a name may not hold, if there is one."""
    if name.replace(".", "_").isidentifier():
        return None
    odd = (i for i, char in enumerate(name) if char != "." and not f"_{char}".isidentifier())
    return next(odd, 0)


def string_value(token: Token) -> str:
    """The text that a string literal stands for. An unknown escape keeps its backslash."""

    def unescape(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)

    return _ESCAPE.sub(unescape, token.text[1:-1])


def shorten(text: str) -> str:
    """Users' text as a message may quote it: short, on one line, without control characters."""
    if len(text) > _LONGEST_QUOTED:
        text = text[: _LONGEST_QUOTED - 3] + "..."
    return _printable(text)


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _width(text: str) -> int:
    """The columns that the text takes on a terminal: two for a wide character, none
    for an accent.
    """
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(unicodedata.category(char) == "Mn" for char in text)


class Tokens:
    """A cursor over the tokens of one formula or expression, which `role` names in messages."""

    def __init__(self, text: str, role: str) -> None:
        if not isinstance(text, str):
            raise FormulaError(f"Expected text for the {role}, but got {type(text).__name__}.")
        if len(text) > MAX_LENGTH:
            raise FormulaError(
                f"The {role} has {len(text):,} characters, and the limit is {MAX_LENGTH:,}. "
                "Shorten it: in a formula, '.' stands for all the other columns."
            )
        self.text = text
        self.role = role
        self.depth = 0
        self._rest = self._scan()
        self.previous = Token("end", "", 0)
        self.current = next(self._rest)
        self.following = next(self._rest)

    def _scan(self) -> Iterator[Token]:
        position = 0
        while position < len(self.text):
            match = _TOKEN.match(self.text, position)
            if match is None:
                raise self._bad_character(position)
            if match.lastgroup == "name" and (odd := _odd_character(match[0])) is not None:
                raise self._bad_character(position + odd)
            if match.lastgroup != "space":
                yield Token(match.lastgroup, match[0], position)  # type: ignore[arg-type]
            position = match.end()
        while True:
            yield Token("end", "", len(self.text.rstrip()))

    def _bad_character(self, position: int) -> FormulaError:
        char = self.text[position]
        if char in "`'\"":
            return self.error(f"this {char} is never closed.", position)
        hint = " For Stata's a#b write a:b, and for a##b write a*b." if char == "#" else ""
        return self.error(f"unexpected character {char!r}. {_BACKTICKS}{hint}", position)

    def take(self) -> Token:
        """Move on by one token, and return the one that was current."""
        upcoming = next(self._rest)
        self.previous = self.current
        self.current = self.following
        self.following = upcoming
        return self.previous

    def accept(self, *texts: str) -> bool:
        """Take the current token if it is one of these. Quotes are part of a token's text."""
        found = self.current.text in texts
        if found:
            self.take()
        return found

    def take_number(self) -> int | float:
        """Take a number, as an int where it is whole, so that ``2.0`` and ``2`` are the same."""
        token = self.take()
        value = float(token.text)
        if math.isinf(value):
            raise self.error("this number is too large for float64.", token.start)
        digits = token.text.replace("_", "")
        if digits.isdigit():
            return int(digits.lstrip("0") or "0")
        return int(value) if value.is_integer() and value < 2**53 else value

    def close(self, opening: Token) -> None:
        """Take the bracket that closes `opening`."""
        closing = ")" if opening.text == "(" else "]"
        if self.current.kind == "end":
            raise self.error(f"this '{opening.text}' is never closed.", opening.start)
        if not self.accept(closing):
            raise self.unexpected(f"'{closing}'")

    @contextmanager
    def nested(self) -> Iterator[None]:
        """Wrap the reading of anything that can hold itself, to limit the depth."""
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(
                f"it is nested more than {MAX_NESTING} deep, which is the limit. Simplify it.",
                self.previous.start,
            )
        yield
        self.depth -= 1

    def since(self, start: int) -> str:
        """What has been read from `start` on, for a message."""
        return shorten(self.text[start : self.previous.end])

    def unexpected(self, expected: str) -> FormulaError:
        """The error for the current token, which is not what was `expected`."""
        token = self.current
        if token.kind == "end":
            return self.error(f"expected {expected}, but the text ends.", token.start)
        hint = _HINTS.get(token.text, "")
        if token.kind in ("name", "number") and self.previous.kind in ("name", "number"):
            nearby = self.text[self.previous.start : self.previous.start + 80]
            words = shorten(re.split(r"[^\w. ]| (?:and|or|in|not) ", nearby)[0].strip())
            hint = f"If this is one column's name, put it in backticks: `{words}`."
        found = f"expected {expected}, but found '{shorten(token.text)}'. {hint}"
        return self.error(found.rstrip(), token.start)

    def error(self, problem: str, position: int) -> FormulaError:
        """An error that shows the text around `position`, with a caret under it."""
        start = max(0, position - _CONTEXT)
        stop = position + _CONTEXT
        before = ("..." if start else "") + _printable(self.text[start:position])
        after = _printable(self.text[position:stop]) + ("..." if stop < len(self.text) else "")
        caret = " " * _width(before) + "^"
        return FormulaError(f"In the {self.role}, {problem}\n  {before}{after}\n  {caret}")
