"""The pieces of SQL that every database spells alike.

SQL is passed around as text, and any piece can stand as an operand without further parentheses.
"""

from collections.abc import Iterable, Sequence

from lineal.errors import UnavailableError

_LONGEST = 20_000_000
"""Characters. A function that reads its operand twice doubles the text at each level of nesting."""
_RUN = 50
"""A long sum is cut into runs of so many, since databases limit how deep an expression goes."""


def literal(value: float) -> str:
    """A finite number with every digit, and with an exponent so that it is not read as a decimal.

    >>> literal(0.1), literal(-3)
    ('0.1e0', '(-3.0e0)')
    """
    text = repr(float(value))
    if text in ("inf", "-inf", "nan"):
        raise UnavailableError(f"The SQL would need the constant {text}, which it cannot hold.")
    text = text if "e" in text else text + "e0"
    return f"({text})" if text.startswith("-") else text


def case(branches: Iterable[tuple[str, str]], otherwise: str = "", of: str = "") -> str:
    """The first branch whose condition holds, or whose value equals `of`; by default NULL."""
    whens = [f"WHEN {condition} THEN {value}" for condition, value in branches]
    if not whens:
        return otherwise or "NULL"
    parts = ["CASE", of, *whens, otherwise and f"ELSE {otherwise}", "END"]
    return checked(" ".join(filter(None, parts)))


def joined(parts: Sequence[str], operator: str, empty: str = "0e0") -> str:
    """The parts with an associative operator between them."""
    while len(parts) > 1:
        runs = (parts[i : i + _RUN] for i in range(0, len(parts), _RUN))
        parts = [checked(f"({f' {operator} '.join(run)})") for run in runs]
    return parts[0] if parts else empty


def checked(text: str) -> str:
    """The text, unless it is too long for a database to be asked to run it."""
    if len(text) > _LONGEST:
        raise UnavailableError(
            f"The SQL would have more than {_LONGEST:,} characters. Compute the deepest expression "
            "as a column of the data, or use fewer terms."
        )
    return text
