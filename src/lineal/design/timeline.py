"""`Timeline`: which columns place a row in time, and how long one step is."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from lineal.support.messages import counted

StepUnit = Literal["number", "microseconds", "months", "dates"]

_MICROSECONDS = {
    "week": 604_800_000_000,
    "day": 86_400_000_000,
    "hour": 3_600_000_000,
    "minute": 60_000_000,
    "second": 1_000_000,
    "millisecond": 1_000,
    "microsecond": 1,
}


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
        name = next(name for name, length in _MICROSECONDS.items() if self.size % length == 0)
        return counted(int(self.size // _MICROSECONDS[name]), name)


@dataclass(frozen=True)
class Timeline:
    """The options ``time``, ``unit`` and ``step``."""

    time: str | None = None
    """The column that orders the rows. Without one, a unit's rows are taken as they come."""
    unit: tuple[str, ...] = ()
    """The columns that name a series."""
    step: Step | None = None
    """None until it has been found from the rows, unless the user gave it."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.unit if self.time is None else (*self.unit, self.time)

    def __str__(self) -> str:
        """As the summary has it: ``year within firm, step 1``."""
        within = f" within {', '.join(self.unit)}" if self.unit else ""
        if self.time is None:
            return f"the rows' order{within}"
        return f"{self.time}{within}" + (f", step {self.step}" if self.step else "")
