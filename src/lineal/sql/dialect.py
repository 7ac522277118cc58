"""`Dialect`: names, text and function calls as one database spells them, by way of sqlglot."""

import math
import re

from lineal.errors import OptionError, UnavailableError
from lineal.sql.syntax import checked, literal
from lineal.sql.templates import FOR_ANY, OWN
from lineal.support.messages import option

_HOLE = re.compile(r"\b__([ab])__\b")
_IS_OPERAND = re.compile(r"\w+(\([^()]*\))?|CASE .* END")
"""A template that needs no parentheses around it."""
_OTHER_NAMES = {"postgresql": "postgres", "sqlite3": "sqlite", "pyspark": "spark"}
_NOT_SQL = ("", "dax", "prql", "tableau")
"""sqlglot's dialects that are of no database, or have no CASE."""
_SPARKS = ("spark", "databricks")
_SUBSTITUTING = (*_SPARKS, "spark2", "hive")
"""They replace ``${...}`` by a setting before they parse a query, even within quotes."""
_WITH_NATIONAL_TEXT = ("tsql", "fabric")
"""They narrow a constant to a code page, unless it is marked with an N."""
_CASELESS_NAMES = ("sqlite", "duckdb")
"""They take either of two names that differ in case for the same column, without an error."""
_CASELESS_TEXT = ("mysql", "singlestore", "teradata", "tsql")
"""By default, their = ignores letter case and the spaces at the end."""


class Dialect:
    """Writes the pieces of one expression for one database."""

    def __init__(self, name: object) -> None:
        try:
            import sqlglot
        except ImportError:
            raise UnavailableError(
                'SQL is written by sqlglot: pip install "lineal[sql]".'
            ) from None
        known = sorted(each.value for each in sqlglot.Dialects if each.value not in _NOT_SQL)
        self.name = _OTHER_NAMES.get(str(name).lower(), str(name).lower())
        if self.name not in known:
            raise OptionError(option("dialect", name) + f" is not one of {', '.join(known)}.")
        self._sqlglot = sqlglot
        self._grammar = sqlglot.Dialect.get_or_raise(self.name)
        self._templates = dict(OWN.get(self.name, {}))
        self._columns: dict[str, str] = {}

    def column(self, name: str) -> str:
        """The name in quotes."""
        first = self._columns.setdefault(name.lower(), name)
        if first != name and self.name in _CASELESS_NAMES:
            raise self.refusal(
                f"both {first!r} and {name!r}, which are one name there", "Rename one"
            )
        if "\0" in name:
            raise self.refusal(f"the name {name!r}, which holds a NUL", "Rename the column")
        in_backticks = "`" + name.replace("`", "``") + "`"
        if self.name == "sqlite":  # In double quotes, a column that is not there would be text.
            return in_backticks
        if self.name in _SPARKS and "${" in name:
            return f"IDENTIFIER({self.text(in_backticks)})"
        return self._quoted(self._sqlglot.exp.to_identifier(name, quoted=True), name)

    def text(self, value: str) -> str:
        """A constant that is this text, whatever the session's settings say of backslashes."""
        if self.name in _SPARKS and re.search(r"['\\\x00-\x1f]|\$\{", value):
            return f"CAST(X'{value.encode().hex()}' AS STRING)"
        if "\0" in value:
            raise self.refusal(f"the text {value!r}, which holds a NUL", "Change that label")
        if self.name == "postgres" and "\\" in value:
            return "E'" + value.replace("\\", "\\\\").replace("'", "''") + "'"
        prefix = "N" if self.name in _WITH_NATIONAL_TEXT else ""
        return prefix + self._quoted(self._sqlglot.exp.Literal.string(value), value)

    def _quoted(self, node: object, text: str) -> str:
        """The SQL of a name or a constant. It is refused unless it reads back as just that text."""
        sql: str = self._grammar.generate(node)  # type: ignore[arg-type]
        if text.isalnum():
            return sql
        try:
            read_back = [token.text for token in self._grammar.tokenize(sql)]
        except self._sqlglot.errors.SqlglotError:
            read_back = []
        if read_back != [text] or (self.name in _SUBSTITUTING and "${" in text):
            raise self.refusal(f"{text!r} within quotes", "Change that name or label")
        return sql

    def as_compared(self, constant: str) -> str:
        """A form of the constant that is the same for all those that the database finds equal."""
        return constant.lower().rstrip("' ") if self.name in _CASELESS_TEXT else constant

    def has(self, function: str) -> bool:
        """Whether `call` can write the function, which is one of those in `templates`."""
        return function in self._templates or function in FOR_ANY

    def require(self, function: str, what: str) -> None:
        """Refuse `what`, unless the dialect has the function."""
        if not self.has(function):
            raise self.refusal(what)

    def call(self, function: str, *operands: str) -> str:
        """One of the functions in `templates`."""
        if function not in self._templates:
            self._templates[function] = self._translated(function)
        template = self._templates[function]
        # In one sweep, so that nothing in an operand is taken for a hole.
        filled = _HOLE.sub(lambda hole: operands["ab".index(hole[1])], template)
        return checked(filled if _IS_OPERAND.fullmatch(template) else f"({filled})")

    def _translated(self, function: str) -> str:
        sqlglot = self._sqlglot
        try:
            [text] = sqlglot.transpile(
                FOR_ANY[function], "duckdb", self.name, unsupported_level=sqlglot.ErrorLevel.RAISE
            )
        except sqlglot.errors.SqlglotError:
            raise self.refusal(f"{function}()") from None
        return text

    def constant(self, value: float) -> str:
        """A number that may be infinite."""
        if not math.isinf(value):
            return literal(value)
        self.require("infinity", "an infinite constant")
        return self.infinity(value)

    def infinity(self, sign: float = 1) -> str:
        """The infinity of that sign; NULL in a dialect that has none."""
        if not self.has("infinity"):
            return "NULL"
        return self.call("infinity") if sign > 0 else f"(-{self.call('infinity')})"

    def not_nan(self, value: str) -> str:
        """NULL in place of NaN, which a database takes for the largest of numbers."""
        return self.call("not_nan", value) if self.has("not_nan") else value

    def finite(self, value: str) -> str:
        """NULL in place of anything but a finite number."""
        return self.call("finite", value) if self.has("finite") else value

    def refusal(
        self, what: str, remedy: str = "Compute it as a column of the data, and fit that"
    ) -> UnavailableError:
        return UnavailableError(f"SQL for {self.name} cannot express {what}. {remedy}.")
