"""Says how to write a name that was typed with one of Stata's operators, such as ``i.rep78``."""

import re

from lineal.formula.spelling import spell_name

_OPERATOR = re.compile(
    r"(?:(?P<category>i|ibn|i?b(?P<base>\d+))|(?P<level>\d+)|(?P<number>c)|(?P<time>(?:[lfds]\d*)+))"
    r"\.(?P<column>.+)",
    re.IGNORECASE,
)
_TIME_OPERATORS = {"l": "lag", "f": "lead", "d": "difference", "s": "seasonal difference"}


def operand_of(name: str) -> str | None:
    """The column that follows the operator; None if the name starts with none."""
    found = _OPERATOR.fullmatch(name)
    return found["column"] if found else None


def stata_hint(name: str) -> str:
    """A sentence on what to write for a name that has an operator.

    >>> stata_hint("ib2.rep78")
    "For Stata's ib2.rep78, write C(rep78, reference=2)."
    """
    found = _OPERATOR.fullmatch(name)
    assert found is not None
    column = spell_name(found["column"])
    if found["time"]:
        what = _TIME_OPERATORS[name[0].lower()]
        return (
            f"In Stata that is a {what} of {column}, and a formula has no such operator. Add the "
            f"{what} to the data as a column of its own, and name that."
        )
    if found["base"]:
        spelling = f"C({column}, reference={int(found['base'])})"
    elif found["level"]:
        spelling = f"I({column} == {int(found['level'])})"
    else:
        spelling = f"C({column})" if found["category"] else column
    return f"For Stata's {name}, write {spelling}."
