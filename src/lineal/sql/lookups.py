"""Looks up a number by the row's level of some categories, in SQL."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lineal.errors import UnavailableError
from lineal.formula import Expression
from lineal.formula.staggering import Cell, Staggering
from lineal.sql.arithmetic import WHOLE_FLOATS
from lineal.sql.comparisons import Comparisons, as_held, may_be_long
from lineal.sql.dialect import Dialect
from lineal.sql.expressions import Translator
from lineal.sql.syntax import case, joined, literal
from lineal.sql.tables import Entries, looked_up
from lineal.sql.times import number_of
from lineal.sql.values import Value

MOST_LEVELS = 5_000
_TICKS_A_SECOND = 1e6
"""Times are matched in whole microseconds, since databases round their fractions differently."""
_TICKS_A_PERIOD = 1e9
"""The relative periods of ``sunab`` have nine decimals."""
_IN_NO_CELL = ("0e0", "5e-1")
"""The cohort and the ticks that stand for the base level of ``sunab``. A cell's ticks are whole."""
_TRUTHS = {"True": "1", "False": "0"}


class _Keys(NamedTuple):
    """How a row's level of one category is recognised."""

    of_row: tuple[str, ...]
    """One expression; for ``sunab``, two."""
    of_levels: dict[str, tuple[str, ...]]
    """For each level, the constants that those equal."""


class Lookups:
    """Writes tables of numbers into the expression."""

    def __init__(self, dialect: Dialect, translator: Translator) -> None:
        self._dialect = dialect
        self._translator = translator

    def of_cells(
        self, labels: Sequence[Expression], cells: Sequence[Sequence[str]], values: Iterable[float]
    ) -> str:
        """The value of the row's cell, which has a level of each label; NULL for any other."""
        name = "^".join(each.text for each in labels)
        if len(cells) > MOST_LEVELS:
            raise UnavailableError(
                f"{name} has {len(cells):,} levels, and SQL is written for up to {MOST_LEVELS:,}. "
                "Put the coefficients or the effects in a table, and join the rows to that."
            )
        if any(len(cell) != len(labels) for cell in cells):
            raise self._dialect.refusal(f"{name}, as a label holds the character 0x1F", "Remove it")
        keys = [self._keys(label, {cell[i] for cell in cells}) for i, label in enumerate(labels)]
        # With the label of fewest levels outermost, there are few tables within tables.
        order = sorted(range(len(keys)), key=lambda i: len(keys[i].of_levels))
        entries: Entries = []
        for cell, value in zip(cells, values, strict=True):
            each = (keys[i].of_levels[cell[i]] for i in order)
            entries.append((sum(each, ()), literal(value)))
        return looked_up(self._dialect, [key for i in order for key in keys[i].of_row], entries)

    def are_present(self, labels: Sequence[Expression]) -> str:
        """The condition that the row has each of the labels, be it known or new."""
        translator = self._translator
        values = (translator.comparable(translator.value(label.node)) for label in labels)
        return joined([f"{value.sql} IS NOT NULL" for value in values], "AND")

    def _keys(self, label: Expression, levels: set[str]) -> _Keys:
        if staggering := Staggering.of(label.node):
            return self._staggered_keys(staggering, levels)
        value = self._translator.value(label.node)
        if value.kind == "condition":
            value = self._translator.comparable(value)
        key, constants = self._key(value, levels)
        if len(set(map(self._dialect.as_compared, constants.values()))) < len(levels):
            raise self._dialect.refusal(
                f"{label.text}, two of whose levels are equal there", "Give them other labels"
            )
        return _Keys((key,), {level: (constant,) for level, constant in constants.items()})

    def _key(self, value: Value, levels: set[str]) -> tuple[str, dict[str, str]]:
        """What to match, and the constant that it equals at each level."""
        if value.kind == "text":
            return value.sql, {level: self._dialect.text(level) for level in levels}
        if value.kind == "date":
            return value.sql, {level: literal(number_of(level, "date")) for level in levels}
        if value.kind != "number":
            ticks = {
                level: _ticks(number_of(level, value.kind), _TICKS_A_SECOND) for level in levels
            }
            return self._in_ticks(value.sql, _TICKS_A_SECOND), ticks
        numbers = {level: float(_TRUTHS.get(level, level)) for level in levels}
        are_whole = all(level.lstrip("-").isdecimal() for level in levels)
        if may_be_long(value) and are_whole and max(map(abs, numbers.values())) >= WHOLE_FLOATS:
            exact = Comparisons(self._dialect).exact(value)
            return exact, {level: f"({level})" for level in levels}
        constant = self._dialect.constant
        return value.sql, {level: constant(as_held(value, x)) for level, x in numbers.items()}

    def _staggered_keys(self, staggering: Staggering, levels: set[str]) -> _Keys:
        """A row's cohort and its period relative to that, as in `formula.compiling.cells`."""
        finite = self._dialect.finite
        cohort = finite(self._translator.number(staggering.cohort))
        period = finite(self._translator.number(staggering.period))
        relative = self._in_ticks(f"({period} - {cohort})", _TICKS_A_PERIOD)
        in_no_cell = [f"{cohort} IS NULL"]
        if math.isfinite(staggering.last):
            in_no_cell.append(f"({cohort} > {literal(staggering.last)} AND {cohort} > {period})")
        for reference in filter(math.isfinite, staggering.references):
            in_no_cell.append(f"{relative} = {_ticks(reference, _TICKS_A_PERIOD)}")
        is_base = joined(in_no_cell, "OR")
        of_row = tuple(
            case([(f"{period} IS NULL", "NULL"), (is_base, base)], own)
            for base, own in zip(_IN_NO_CELL, (cohort, relative), strict=True)
        )

        def constants(cell: Cell | None) -> tuple[str, ...]:
            if cell is None:
                return _IN_NO_CELL
            return literal(cell.cohort), _ticks(cell.relative, _TICKS_A_PERIOD)

        return _Keys(of_row, {level: constants(Cell.of_label(level)) for level in levels})

    def _in_ticks(self, x: str, per_unit: float) -> str:
        return self._dialect.call("floor", f"({x} * {literal(per_unit)} + 5e-1)")


def _ticks(x: float, per_unit: float) -> str:
    """The constant that `Lookups._in_ticks` gives for x."""
    return literal(math.floor(x * per_unit + 0.5))
