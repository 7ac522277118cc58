"""Holds a column of numbers to one decimal mark and one unit, from its first cell to its last."""

import polars as pl

from lineal.sources.base import ColumnError
from lineal.sources.options import setting
from lineal.sources.parsing import numerals
from lineal.sources.parsing.faults import Faults
from lineal.sources.parsing.style import Style


class NumberColumn:
    """Reads a column block by block. A later cell may not contradict how earlier ones were read."""

    def __init__(self, style: Style) -> None:
        self.plain = False
        """Whether Polars' own parser may read the next block as Float64."""
        self._style = style
        self._mark = style.options.decimal
        """The decimal mark, once it is stated or proved."""
        self._took_point = False
        """Whether some cells were read with a decimal point, without proof."""
        self._units: set[str] = set()
        """The currency and percent signs so far; an empty one for a bare number."""

    def bare(self, cells: pl.Series, missing: tuple[str, ...] = ()) -> pl.Series | None:
        """The cells as numbers, if each is `missing` or bare digits with an undoubted mark."""
        if "%" in self._units:
            return None
        if self._mark == ",":
            if cells.str.contains(".", literal=True).any():
                return None
            cells = cells.str.replace(",", ".", literal=True)
        values = cells.cast(pl.Float64, strict=False)
        gaps = values.null_count() > cells.null_count()
        if gaps and not (missing and cells.filter(values.is_null()).is_in(missing).all()):
            return None
        point = self._mark == "." or (self._mark is None and self._style.point_is_usual)
        if not (point or self._mark) and cells.str.contains(".", literal=True).any():
            return None
        self.plain = point and not gaps
        self._took_point |= point
        self._units.add("")
        return values

    def read(self, cells: pl.Series, faults: Faults) -> pl.Series:
        """Trimmed cells, with missing values already null, as numbers."""
        if (values := self.bare(cells)) is not None:
            self.plain = False  # Its spaces or missing values would stop Polars' parser again.
            return values
        read = numerals.readings(cells)
        either = read["."].fill_null(read[","])
        faults.require(either, cells, "is not a number")
        # Zero is the same in any unit.
        units = read["unit"].fill_null("").zip_with(either != 0, cells.clear(len(cells)))
        self._check_units(units, faults)
        if self._mark is None:
            proofs = numerals.proofs(read)
            if any(proofs.values()):
                self._mark = "." if self._took_point else max(proofs, key=proofs.__getitem__)
        if self._mark is None:
            return self._unproven(read, cells, faults)
        fault = f"is not a number with {self._mark!r} as the decimal mark"
        remedy = "Write the whole column one way, and state the mark with " + setting("decimal")
        faults.require(read[self._mark], cells, fault, remedy + ".")
        return read[self._mark]

    def _unproven(self, read: pl.DataFrame, cells: pl.Series, faults: Faults) -> pl.Series:
        """Numbers none of which proves a mark: 1,234 is settled by the file's other columns."""
        style = self._style
        doubtful = read["."] != read[","]
        if not doubtful.any():
            return read["."]
        commas = doubtful & cells.str.contains(",", literal=True)
        if style.shown == {"."} or (style.point_is_usual and not commas.any()):
            self._took_point = True
            return read["."]
        if style.shown == {","} and (style.separator != "," or commas.equals(doubtful)):
            self._mark = ","
            return read[","]
        row = (commas if commas.any() else doubtful).arg_true()[0]
        raise ColumnError(
            f"{faults.cell(row)} is ambiguous: it may be {read['.'][row]:.15g} or "
            f"{read[','][row]:.15g}. Set "
            + (setting("decimal", ".") + " for the first, or ',' for the second."),
            faults.name,
        )

    def _check_units(self, units: pl.Series, faults: Faults) -> None:
        """Refuse two currencies, or 12% beside 0.12: without their signs they would be misread."""
        for unit in units.drop_nulls().unique(maintain_order=True):
            self._units.add(unit)
            has_two_signs = len(self._units - {""}) > 1
            if has_two_signs or {"", "%"} <= self._units:
                raise ColumnError(
                    f"{faults.cell((units == unit).arg_true()[0])} is not in the "
                    "unit of the values before it. Write the whole column in one unit.",
                    faults.name,
                )
