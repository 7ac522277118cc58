"""Gives types to the columns of a file that has none, and holds every later cell to them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from lineal.errors import DataError
from lineal.sources import dates, numerals
from lineal.sources.base import Wanted
from lineal.sources.names import fold, quote
from lineal.sources.options import Files, option

MISSING_TEXT = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
"""Missing in any column. Other spellings, such as ``None`` and ``-``, can be real labels."""
MISSING_VALUE = (
    *("na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "null", "(null)", "none", "nil"),
    *("missing", "\\n", "-", "--", "---", "–", "—", ".", "..", "...", "?", "#n/a", "#na"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
"""Missing among numbers, dates and Booleans, in any letter case."""
_BOOLEANS = {"true": True, "false": False}
_SAMPLE_CELLS = 20_000

Locate = Callable[[int], str]


@dataclass(frozen=True)
class Style:
    """What is known of how one file writes its values."""

    options: Files
    sample: pl.DataFrame
    """The first rows of every column, as text."""
    note: Callable[[str], None]
    separator: str = ","

    @cached_property
    def shown(self) -> set[str]:
        """The decimal marks that are stated, or that the file's first rows prove."""
        if self.options.decimal:
            return {self.options.decimal}
        rows = max(_SAMPLE_CELLS // max(self.sample.width, 1), 5)
        return numerals.marks_shown(self.sample.head(min(rows, 1000)))

    @property
    def point_is_usual(self) -> bool:
        """Whether 1.234 can be taken for a little over one without proof from its own column."""
        return self.shown == {"."} or not (self.shown or self.separator == ";")


class Column:
    """One column's kind and spelling, learned from its first values."""

    def __init__(self, name: str, wanted: Wanted, style: Style) -> None:
        self.name, self._style = name, style
        self._must_be_numbers = name in wanted.numbers
        self._kind: str | None = None
        if name in wanted.text or fold(name) in map(fold, style.options.text):
            self._kind = "verbatim"
        elif name in wanted.labels:
            self._kind = "labels"
        self.plain = False
        """Whether Polars' own parser may read the next block of this column as Float64."""
        self._mark, self._order = style.options.decimal, style.options.date_order
        self._took_point = self._has_times = False
        self._units: set[str] = set()
        self._cells = self._numerals = 0
        self._first_text = ""

    def convert(self, cells: pl.Series, locate: Locate) -> pl.Series:
        """The next block of cells, with the column's type."""
        na = self._style.options.na
        if cells.dtype == pl.String:
            cells = self._from_text(cells, locate)
        if na and cells.dtype == pl.Float64:
            spelled = pl.Series(na).str.replace(",", ".", literal=True)
            cells = _without(cells, cells.is_in(spelled.cast(pl.Float64, strict=False).to_list()))
        return cells.alias(self.name)

    def finish(self) -> None:
        """Refuse a column of text that turned out, over the whole file, to be mostly numbers."""
        if self._numerals and 2 * self._numerals >= self._cells:
            raise self._mistake(self._first_text, "is not a number, as most of the column is")

    def _from_text(self, cells: pl.Series, locate: Locate) -> pl.Series:
        if cells.null_count() == len(cells):
            return cells.cast(pl.Null)
        na = self._style.options.na
        if self._kind in (None, "numbers") and not na and (plain := self._plain(cells)) is not None:
            self._kind = "numbers"
            return plain
        self.plain = False
        cells = cells.str.strip_chars()
        text = _without(cells, cells.is_in(["", *(MISSING_TEXT if na is None else na)]))
        if self._kind in ("verbatim", "labels", "text"):
            return self._text(text, cells, locate)
        values = _without(text, text.str.to_lowercase().is_in(MISSING_VALUE))
        if values.null_count() == len(values):
            if self._kind or self._must_be_numbers or text.null_count() == len(text):
                return values.cast(pl.Null)
            if not text.str.contains("^(?i:none|nil|missing)$").any():
                return values.cast(pl.Null)
        self._kind = self._kind or self._choose(values.drop_nulls())
        if self._kind == "text":
            return self._text(text, cells, locate)
        if self._kind == "numbers":
            return self._numbers(values, locate)
        if self._kind == "dates":
            return self._dates(values, locate)
        truths = values.str.to_lowercase().replace_strict(_BOOLEANS, default=None)
        self._require(truths, values, locate, "is not true or false, as the column's others are")
        return truths

    def _choose(self, values: pl.Series) -> str:
        """The kind of at least half the cells; the others will be reported as mistakes."""
        if values.is_empty():
            return "text"
        if values.str.to_lowercase().is_in(list(_BOOLEANS)).all():
            return "booleans"
        sample = values.gather_every(max(len(values) // 1000, 1))
        if sample.str.contains("[0-9]").any():
            read = numerals.readings(sample)
            if 2 * (read["."].is_not_null() | read[","].is_not_null()).sum() >= len(sample):
                return "numbers"
            read = dates.readings(sample)
            if 2 * read[self._order or dates.candidates(read)[0]].count() >= len(sample):
                return "dates"
        return "numbers" if self._must_be_numbers else "text"

    def _text(self, text: pl.Series, cells: pl.Series, locate: Locate) -> pl.Series:
        distinct = cells.unique().drop_nulls()
        if self._style.options.na is None and 2 < len(distinct) < 700 and "NA" in distinct:  # noqa: SIM102
            if distinct.str.contains("^(?:[A-Z]{2})?$").all():
                self._style.note(
                    f"In column {quote(self.name)}, NA was read as missing. If it is a code, as "
                    f"for Namibia or North America, set {option('na', '')}."
                )
        if self._kind == "verbatim":
            return text
        has_digits = distinct.str.contains("[0-9]")
        if self._kind == "labels":
            return self._labels(text) if has_digits.any() else text
        suspects = distinct.filter(has_digits & distinct.str.contains(r"^\P{L}*(?:[eE]\P{L}+)?$"))
        numeric = []
        if len(suspects):
            read = numerals.readings(suspects)
            numeric = suspects.filter(read["."].is_not_null() | read[","].is_not_null()).to_list()
        self._cells += text.count()
        if numeric:
            self._numerals += int(text.is_in(numeric).sum())
        if not self._first_text and (words := text.is_in(numeric).not_().arg_true()).len():
            self._first_text = self._cell(text, words[0], locate)
        return text

    def _labels(self, text: pl.Series) -> pl.Series:
        """1.0 and 1 are one label whatever else their block holds; 007 and 7 are two."""
        if self._style.shown == {","}:
            text = text.str.replace(r"^(-?[0-9]+),([0-9]+)$", "${1}.${2}")
        if text.str.contains(".", literal=True).any():
            text = text.str.replace(r"^(-?[0-9]+)(?:\.0*|(\.[0-9]*[1-9])0*)$", "${1}${2}")
        for dtype in (pl.Int64, pl.Float64):
            values = text.cast(dtype, strict=False)
            same = values.null_count() == text.null_count()
            if same and (values.cast(pl.String).str.strip_suffix(".0") == text).all():
                return values
        return text

    def _plain(self, cells: pl.Series) -> pl.Series | None:
        """The cells as numbers, if all are bare digits with a mark that is beyond doubt."""
        if "%" in self._units:
            return None
        if self._mark == ",":
            if cells.str.contains(".", literal=True).any():
                return None
            cells = cells.str.replace(",", ".", literal=True)
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() > cells.null_count():
            return None
        self.plain = self._mark == "." or (self._mark is None and self._style.point_is_usual)
        if not (self.plain or self._mark) and cells.str.contains(".", literal=True).any():
            return None
        self._took_point |= self.plain
        self._units.add("")
        return values

    def _numbers(self, cells: pl.Series, locate: Locate) -> pl.Series:
        if (values := self._plain(cells)) is not None:
            self.plain = False  # Its spaces or missing values would stop Polars' parser again.
            return values
        read = numerals.readings(cells)
        either = read["."].fill_null(read[","])
        self._require(either, cells, locate, "is not a number")
        self._check_units(read["unit"].fill_null("").zip_with(either != 0, cells.clear(len(cells))),
                          cells, locate)  # fmt: skip
        if self._mark is None:
            proofs = numerals.proofs(read)
            if proofs["."] or (proofs[","] and self._took_point):
                self._mark = "." if self._took_point else max(proofs, key=proofs.__getitem__)
            elif proofs[","]:
                self._mark = ","
        if self._mark is None:
            return self._unproven(read, cells, locate)
        self._require(
            read[self._mark],
            cells,
            locate,
            f"is not a number with {self._mark!r} as the decimal mark",
            f"Write the whole column one way, and state the mark with {option('decimal')}.",
        )
        return read[self._mark]

    def _unproven(self, read: pl.DataFrame, cells: pl.Series, locate: Locate) -> pl.Series:
        """Numbers none of which proves a mark: 1,234 is settled by the file's other columns."""
        style, doubtful = self._style, read["."] != read[","]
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
        raise DataError(
            f"{self._cell(cells, row, locate)} is ambiguous: it may be {read['.'][row]:.15g} or "
            f"{read[','][row]:.15g}. Set {option('decimal', '.')} for the first, or ',' for the "
            "second."
        )

    def _check_units(self, units: pl.Series, cells: pl.Series, locate: Locate) -> None:
        """Signs are dropped, so two currencies, or 12% beside 0.12, would be misread."""
        for unit in units.drop_nulls().unique(maintain_order=True):
            self._units.add(unit)
            if len(self._units - {""}) > 1 or {"", "%"} <= self._units:
                raise DataError(
                    f"{self._cell(cells, (units == unit).arg_true()[0], locate)} is not in the "
                    "unit of the values before it. Write the whole column in one unit."
                )

    def _dates(self, cells: pl.Series, locate: Locate) -> pl.Series:
        values = dates.iso(cells)
        if values is None:
            distinct = cells.drop_nulls().unique()
            read = dates.readings(distinct)
            orders = [self._order] if self._order else dates.candidates(read)
            values, *others = (cells.replace_strict(distinct, read[order]) for order in orders)
            remedy = f"Correct it, or state the order with {option('date_order')}."
            self._require(values, cells, locate, "is not a date like the column's others", remedy)
            for other in others:
                if (rows := (values != other).arg_true()).len():
                    raise DataError(
                        f"{self._cell(cells, rows[0], locate)} is ambiguous: it may be "
                        f"{values[rows[0]]:%d %B %Y} or {other[rows[0]]:%d %B %Y}. Set "
                        f"{option('date_order')} to {' or '.join(map(repr, orders))}."
                    )
            if len(orders) == 1 and not read["dmy"].equals(read["mdy"]):
                self._order = orders[0]
        if not self._cells:
            self._cells, self._has_times = 1, bool(cells.str.contains(":", literal=True).any())
        if self._has_times:
            return values
        days = values.cast(pl.Date)
        whole = _without(days, days.cast(values.dtype) != values)
        remedy = "Give every date in the column a time, or none."
        self._require(whole, cells, locate, "has a time, unlike the dates before it", remedy)
        return days

    def _cell(self, cells: pl.Series, row: int, locate: Locate) -> str:
        return f"{locate(row)}, column {quote(self.name)}: {quote(cells[row])}"

    def _require(
        self, values: pl.Series, cells: pl.Series, locate: Locate, fault: str, remedy: str = ""
    ) -> None:
        if values.null_count() > cells.null_count():
            row = (values.is_null() & cells.is_not_null()).arg_true()[0]
            raise self._mistake(self._cell(cells, row, locate), fault, remedy)

    def _mistake(self, cell: str, fault: str, remedy: str = "") -> DataError:
        if not remedy:
            remedy = f"Correct it, or list it in {option('na')} if it marks a missing value."
        if not self._must_be_numbers:
            name = self.name if self.name.isidentifier() else f"`{self.name}`"
            remedy += (
                f" If the column holds labels, write C({name}) or list it in {option('text')}."
            )
        return DataError(f"{cell} {fault}. {remedy}")


def _without(cells: pl.Series, mask: pl.Series) -> pl.Series:
    return cells.set(mask.fill_null(False), None) if mask.any() else cells
