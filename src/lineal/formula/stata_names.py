"""Says how to write a name that was typed with one of Stata's operators, such as ``i.rep78``."""

import re

from lineal.formula.limits import MAX_SHIFT_NESTING
from lineal.formula.spelling import spell_name

_OPERATOR = re.compile(
    r"(?:(?P<category>i|ibn|i?b(?P<base>\d+))|(?P<level>\d+)|(?P<number>c)|(?P<time>(?:[lfds]\d*)+))"
    r"\.(?P<column>.+)",
    re.IGNORECASE,
)
_TIME_FUNCTIONS = {"l": "lag", "f": "lead", "s": "diff"}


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
        spelling = column
        for letter, digits in reversed(re.findall(r"([lfds])(\d*)", found["time"].lower())):
            spelling = _time_operator(letter, int(digits or 1), spelling)
        return f"For Stata's {name}, write {spelling}, and give the time and the unit."
    if found["base"]:
        spelling = f"C({column}, reference={int(found['base'])})"
    elif found["level"]:
        spelling = f"I({column} == {int(found['level'])})"
    else:
        spelling = f"C({column})" if found["category"] else column
    return f"For Stata's {name}, write {spelling}."


def _time_operator(letter: str, count: int, operand: str) -> str:
    """The call for one operator. Stata's D2 is the difference of the difference, unlike its S2."""
    if letter != "d":
        return f"{_TIME_FUNCTIONS[letter]}({operand}, {count})"
    count = min(count, MAX_SHIFT_NESTING + 1)
    return "diff(" * count + operand + ")" * count
