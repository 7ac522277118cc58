"""The functions of an expression, and what each takes after its first argument."""

import math
import re

TRIGONOMETRIC = ("sin", "cos")
"""The functions inside which ``pi`` is the number. Elsewhere it is a column, often inflation."""
DATE_PARTS = ("year", "quarter", "month", "weekday", "hour")
IN_NUMPY = (
    *("log", "log1p", "log2", "log10", "exp", "sqrt", "abs", *TRIGONOMETRIC),
    *("asinh", "floor", "round", "clip"),
)
"""Functions of numbers, which may be written with ``np.``."""
SHIFTS = ("lag", "lead", "diff")
"""Functions that read the unit's row at another time."""
FUNCTIONS = (*IN_NUMPY, "is_missing", "ifelse", "cut", "date", *DATE_PARTS, "row", *SHIFTS)
"""Those that may stand anywhere in an expression."""
TERM_FUNCTIONS = ("C", "poly", "center", "scale", "bs", "ns", "offset", "i", "sunab")
"""Those that make a term, and so cannot stand inside another function."""

PARAMETERS = {
    "ifelse": ("yes", "no"),
    "clip": ("lower", "upper"),
    "round": ("digits",),
    "cut": ("breaks",),
    "date": ("origin",),
    **dict.fromkeys(SHIFTS, ("k",)),
}
"""For each function with more than one argument, the names of the later ones."""
UNBOUNDED = {"lower": -math.inf, "upper": math.inf}
"""What stands for a limit of ``clip`` that is not given."""

_MEANT = {
    **dict.fromkeys(("factor", "as.factor", "as_factor", "categorical"), "C"),
    **dict.fromkeys(("is.na", "isna", "isnan", "isnull", "is_null"), "is_missing"),
    **dict.fromkeys(("where", "if_else", "iif"), "ifelse"),
    **dict.fromkeys(("as.date", "to_datetime", "to_date"), "date"),
    **dict.fromkeys(("row_number", "rownum"), "row"),
    **dict.fromkeys(("l", "shift"), "lag"),
    "f": "lead",
    **dict.fromkeys(("d", "difference"), "diff"),
    "ln": "log",
    "sqr": "sqrt",
    "standardize": "scale",
    "centre": "center",
    "arcsinh": "asinh",
    "cr": "ns",
}
"""Other tools' names for lineal's functions."""


def meant(name: str, known: tuple[str, ...]) -> str | None:
    """The function that another tool calls so, or whose letters were swapped or doubled.

    A name that is merely alike is often another function: ``sinh`` is not ``sin``.

    >>> [meant(name, FUNCTIONS) for name in ("ln", "sqtr", "math.exp", "tan", "sinh")]
    ['log', 'sqrt', 'exp', None, None]
    """

    def letters(text: str) -> list[str]:
        return sorted(re.sub(r"([a-z])\1", r"\1", text.lower()))

    last = name.lower().rpartition(".")[2]
    alike = (each for each in known if letters(each) == letters(last))
    return _MEANT.get(name.lower()) or _MEANT.get(last) or next(alike, None)
