"""`Dialect`: the few pieces of SQL that databases spell differently, by way of sqlglot.

SQL is passed around as text, and any piece that is not a single word is in parentheses.
"""

import math
import re
from collections.abc import Iterable, Sequence

from lineal.errors import OptionError, UnavailableError
from lineal.support.messages import option

_LONGEST = 20_000_000
"""Characters. A function that reads its operand twice doubles the text at each level of nesting."""
_SUMMED = 50
"""A long sum is cut into runs of so many, since databases limit how deep an expression goes."""
_HOLE = re.compile(r"\b__(\w)__\b")
_FOR_ANY = {
    "number": "CAST(__a__ AS DOUBLE)",
    "days": "DATE_DIFF('DAY', CAST('1970-01-01' AS DATE), CAST(__a__ AS DATE))",
    "power": "POWER(__a__, __b__)",
    "log2": "LN(__a__) / LN(2e0)",
    "log10": "LN(__a__) / LN(1e1)",
    **{name: f"{name.upper()}(__a__)" for name in ("ln", "exp", "sqrt", "abs", "sin", "cos")},
    "floor": "CAST(FLOOR(__a__) AS DOUBLE)",
}
"""In DuckDB's spelling, from which sqlglot translates."""
_EXACT_LOGARITHMS = {"log2": "LOG2(__a__)", "log10": "LOG10(__a__)"}
_CALENDAR = {
    part: f"EXTRACT({part.upper()} FROM DATE '1970-01-01' + CAST(__a__ AS INT))"
    for part in ("year", "month")
}
"""Of a number of days."""
_OWN = {
    "sqlite": {
        "days": "JULIANDAY(DATE(__a__)) - 2440587.5",
        "seconds": "STRFTIME('%s', __a__) + (STRFTIME('%f', __a__) - STRFTIME('%S', __a__))",
        "year": "STRFTIME('%Y', __a__ + 2440587.5)",
        "month": "STRFTIME('%m', __a__ + 2440587.5)",
        "finite": "NULLIF(NULLIF(__a__, 9e999), -9e999)",
        **_EXACT_LOGARITHMS,
    },
    "duckdb": {"seconds": "EPOCH(__a__)", **_CALENDAR, **_EXACT_LOGARITHMS},
    "postgres": {
        "days": "CAST(__a__ AS DATE) - DATE '1970-01-01'",
        "seconds": "EXTRACT(EPOCH FROM __a__)",
        "log10": "LOG(__a__)",
        **_CALENDAR,
    },
    "spark": {
        "seconds": "UNIX_MICROS(CAST(__a__ AS TIMESTAMP)) / 1e6",
        **_CALENDAR,
        **_EXACT_LOGARITHMS,
    },
}
"""What some dialects say in their own way, and what only those can say."""
_WITH_NAN = ("duckdb", "postgres", "spark")
"""Their floats may be NaN, which equals itself there."""
_OTHER_NAMES = {"postgresql": "postgres", "sqlite3": "sqlite", "pyspark": "spark"}


class Dialect:
    """Writes names, text and function calls for one database."""

    def __init__(self, name: object) -> None:
        try:
            import sqlglot
        except ImportError:
            raise UnavailableError(
                'SQL is written by sqlglot: pip install "lineal[sql]".'
            ) from None
        known = sorted(each.value for each in sqlglot.Dialects if each.value)
        self.name = _OTHER_NAMES.get(str(name).lower(), str(name).lower())
        if self.name not in known:
            raise OptionError(option("dialect", name) + f" is not one of {', '.join(known)}.")
        self._sqlglot = sqlglot
        self._templates = dict(_OWN.get(self.name, {}))

    def column(self, name: str) -> str:
        return self._sqlglot.exp.to_identifier(name, quoted=True).sql(self.name)

    def text(self, value: str) -> str:
        if "\0" in value:
            raise self.refusal(f"the text {value!r}, which holds a NUL")
        return self._sqlglot.exp.Literal.string(value).sql(self.name)

    def call(self, function: str, *operands: str) -> str:
        """One of the functions above."""
        if function not in self._templates:
            if function not in _FOR_ANY:
                raise self.refusal(f"the {function} of a date or a time")
            self._templates[function] = self._translated(function)
        # In one sweep, so that nothing in an operand is taken for a hole.
        filled = _HOLE.sub(lambda hole: operands["ab".index(hole[1])], self._templates[function])
        return checked(f"({filled})")

    def _translated(self, function: str) -> str:
        sqlglot = self._sqlglot
        try:
            [text] = sqlglot.transpile(
                _FOR_ANY[function], "duckdb", self.name, unsupported_level=sqlglot.ErrorLevel.RAISE
            )
        except sqlglot.errors.SqlglotError:
            raise self.refusal(f"{function}()") from None
        return text

    def without_nan(self, value: str) -> str:
        """NULL in place of NaN, as lineal takes both for missing."""
        return self._null_for(value, ["NaN"])

    def finite(self, value: str) -> str:
        """NULL in place of anything but a finite number."""
        if "finite" in self._templates:
            return self.call("finite", value)
        return self._null_for(value, ["NaN", "Infinity", "-Infinity"])

    def _null_for(self, value: str, specials: Iterable[str]) -> str:
        for special in specials if self.name in _WITH_NAN else ():
            value = f"NULLIF({value}, {self.call('number', self.text(special))})"
        return value

    def refusal(self, what: str) -> UnavailableError:
        return UnavailableError(
            f"SQL for {self.name} cannot express {what}. Compute it as a column of the data, and "
            "fit that."
        )


def literal(value: float) -> str:
    """With every digit, and with an exponent so that it is read as a float and not a decimal."""
    if not math.isfinite(value):
        raise UnavailableError("SQL has no infinite constant, which this model would need.")
    text = repr(float(value))
    text = text if "e" in text else text + "e0"
    return f"({text})" if text.startswith("-") else text


def case(branches: Iterable[tuple[str, str]], otherwise: str = "", of: str = "") -> str:
    """The first branch whose condition holds, or whose value equals `of`; by default NULL."""
    whens = [f"WHEN {condition} THEN {value}" for condition, value in branches]
    if not whens:
        return otherwise or "NULL"
    parts = ["CASE", of, *whens, otherwise and f"ELSE {otherwise}", "END"]
    return checked(f"({' '.join(filter(None, parts))})")


def joined(parts: Sequence[str], operator: str, empty: str = "0e0") -> str:
    """The parts with an associative operator between them."""
    while len(parts) > 1:
        runs = (parts[i : i + _SUMMED] for i in range(0, len(parts), _SUMMED))
        parts = [checked(f"({f' {operator} '.join(run)})") for run in runs]
    return parts[0] if parts else empty


def checked(text: str) -> str:
    if len(text) > _LONGEST:
        raise UnavailableError(
            f"The SQL would have more than {_LONGEST:,} characters. Compute the deepest expression "
            "as a column of the data, or use fewer terms."
        )
    return text
