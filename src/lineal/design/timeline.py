"""`Timeline`: which columns place a row in time, and how long one step is."""

import datetime
import numbers
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from lineal.errors import FormulaError, OptionError, UnavailableError
from lineal.formula import Expression, parse_expression
from lineal.formula.shifts import reads
from lineal.support.messages import advice, counted, option

if TYPE_CHECKING:
    from lineal.design.plan import Plan

StepUnit = Literal["number", "microseconds", "months", "dates"]

DAY = 86_400_000_000
"""In microseconds, as are the other `_LENGTHS`."""
_LENGTHS = {
    ("w", "week"): 7 * DAY,
    ("d", "day"): DAY,
    ("h", "hour"): 3_600_000_000,
    ("m", "minute"): 60_000_000,
    ("s", "second"): 1_000_000,
    ("ms", "millisecond"): 1_000,
    ("us", "microsecond"): 1,
}
_LONGEST_STEP = 2**62
_MONTHS = {"mo": 1, "q": 3, "y": 12}


class Step(NamedTuple):
    """The time from one row of a series to the next, where there is no gap."""

    size: float
    unit: StepUnit
    """``"dates"`` counts the distinct times that occur anywhere in the data."""

    def __str__(self) -> str:
        if self.unit == "dates":
            return "to the next date in the data"
        if self.unit == "months":
            return counted(int(self.size), "month")
        if self.unit == "number":
            return f"{self.size:.12g}"
        name, length = next((n, size) for (_, n), size in _LENGTHS.items() if self.size % size == 0)
        return counted(int(self.size // length), name)


@dataclass(frozen=True)
class Timeline:
    """The options ``time``, ``unit`` and ``step``."""

    time: Expression | None = None
    """What orders the rows. Without it, a unit's rows are taken as they come."""
    unit: tuple[str, ...] = ()
    """The columns that name a series."""
    step: Step | None = None
    """None until it has been found from the rows, unless the user gave it."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.unit, *(self.time.columns if self.time else ()))

    @property
    def time_name(self) -> str:
        return (self.time.column or self.time.text) if self.time else "the rows' order"

    def __str__(self) -> str:
        """As the summary has it: ``year within firm, step 1``."""
        within = f" within {', '.join(self.unit)}" if self.unit else ""
        return self.time_name + within + (f", step {self.step}" if self.step else "")


def evaluated(plan: "Plan", with_response: bool) -> tuple[Expression, ...]:
    """The plan's expressions, without the responses' if the rows are only to be predicted."""
    if plan.from_arrays:
        return ()
    if not with_response:
        plan = replace(plan, variables=plan.variables[: plan.n_predictors], responses=())
    return plan.expressions


def shifts_of(plan: "Plan") -> list[Expression]:
    """The plan's calls of ``lag``, ``lead`` and ``diff`` that stand inside no other."""
    return [shift for each in evaluated(plan, with_response=True) for shift in each.shifts]


def require_no_leak(plan: "Plan", folds: Any = None) -> None:
    """Refuse to cross-validate where a held-out response is, by a lag, also in a training row.

    `folds` is what the user gave. Whole units are safe, since no lag leaves its unit.
    """
    if plan.timeline is None or (isinstance(folds, str) and folds in plan.timeline.unit):
        return
    responses = (variable.expression for variable in plan.variables[plan.n_predictors :])
    names = {name for each in responses if each for name in each.columns}
    every = {read for each in plan.expressions for read in reads(each.node)}
    for name in sorted(names):
        if sum(column == name for column, _ in every) > 1:
            raise UnavailableError(
                f"Cross-validation would leak: by a lag, a held-out row's {name} is in a training "
                "row too. "
                + advice(
                    "fit the earlier rows with " + option("where") + ", and score the later ones",
                    "give cross_validate the unit's column as " + option("folds"),
                )
            )


def read_timeline(time: Any, unit: Any, step: Any) -> Timeline | None:
    """The three options, checked; None if none was given."""
    if time is None and step is not None:
        raise OptionError(
            option("step") + " needs the times. Name their column as " + option("time")
        )
    if time is None and unit is None:
        return None
    columns = () if unit is None else tuple(unit) if isinstance(unit, list | tuple) else (unit,)
    if not all(isinstance(column, str) for column in columns):
        raise OptionError('unit= takes the name of a column, or a list of names: unit="firm".')
    timeline = Timeline(read_order(time, "time"), tuple(dict.fromkeys(columns)), _read_step(step))
    if timeline.time and timeline.time.column in timeline.unit:
        raise OptionError(
            f"{timeline.time_name!r} is both the time and the unit. The unit names a series, such "
            "as a firm, and the time orders its rows."
        )
    return timeline


def read_order(order: Any, role: str) -> Expression | None:
    """A column's name, whatever it looks like; or a call of ``date()`` that can be parsed."""
    if order is None:
        return None
    if not isinstance(order, str):
        raise OptionError(
            f'{role}= takes the name of a column: {role}="day". Times that are held apart must '
            "first be added to the data as a column."
        )
    if re.fullmatch(r"date\(.+\)", order):
        with suppress(FormulaError):
            return parse_expression(order, role)
    return Expression.of_column(order)


def _read_step(given: Any) -> Step | None:
    """A number above 0, a timedelta, or a duration in text.

    >>> str(_read_step("2w")), str(_read_step("1q")), str(_read_step(0.25))
    ('2 weeks', '3 months', '0.25')
    """
    if given is None:
        return None
    step = None
    if isinstance(given, datetime.timedelta):
        step = Step(given // datetime.timedelta(microseconds=1), "microseconds")
    elif isinstance(given, numbers.Real) and not isinstance(given, bool):
        step = Step(float(given), "number")
    elif isinstance(given, str) and (found := re.fullmatch(r"(\d{1,9})([a-z]+)", given.strip())):
        lengths = {short: length for (short, _), length in _LENGTHS.items()}
        if found[2] in _MONTHS:
            step = Step(int(found[1]) * _MONTHS[found[2]], "months")
        elif found[2] in lengths:
            step = Step(int(found[1]) * lengths[found[2]], "microseconds")
    if step is None or not 0 < step.size < _LONGEST_STEP:
        raise OptionError(
            option("step", given) + " is not a length of time. Give a number above 0, or a "
            "duration such as 1d, 2w, 1mo, 1q, 1y, 6h or 15m."
        )
    return step
