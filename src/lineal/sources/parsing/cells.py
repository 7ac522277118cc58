"""Decides what an untyped column holds, and refuses a later cell that does not fit."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import polars as pl

from lineal.sources.base import Wanted
from lineal.sources.names import AS_WRITTEN, fold, quote
from lineal.sources.parsing import dates, numerals, spans
from lineal.sources.parsing.date_column import DateColumn
from lineal.sources.parsing.faults import Faults
from lineal.sources.parsing.missing import MISSING_TEXT, MISSING_VALUE, without
from lineal.sources.parsing.missing_codes import MissingCodes
from lineal.sources.parsing.number_column import NumberColumn
from lineal.sources.parsing.style import Style
from lineal.sources.parsing.text_column import TextColumn

_BOOLEANS = {"true": True, "false": False}
_SAMPLE = 1_000
"""How many of a column's first values decide its kind."""
_MERGED_SHARE = 0.4
"""Merging cells in pairs or more leaves about half of them empty, or more."""

_Kind = Literal["numbers", "dates", "spans", "booleans", "text", "labels", "verbatim"]
"""The last three are all read as text: see `TextColumn`."""


class CellColumn:
    """Types one column of cells. Its kind is learned from the first block that has values."""

    def __init__(self, name: str, wanted: Wanted, style: Style) -> None:
        options = style.options
        self.name = name
        self._style = style
        self._must_be_numbers = name in wanted.numbers
        self._kind: _Kind | None = None
        if name in wanted.text | wanted.unread or fold(name) in map(fold, options.text):
            self._kind = "verbatim"
        elif name in wanted.labels:
            self._kind = "labels"
        self._missing = ["", *(MISSING_TEXT if options.na is None else options.na)]
        self._is_first_block = True

        is_compared = name in wanted.compared
        self.numbers = NumberColumn(style)
        self._dates = DateColumn(options.date_order, style.note if is_compared else None)
        self._text = TextColumn(name, style, self._missing)
        # A condition on the column, or na="", shows that the user knows its values.
        self._codes = None if is_compared or options.na == ("",) else MissingCodes()

    def convert(self, cells: pl.Series, locate: Callable[[int], str]) -> pl.Series:
        """The next block of cells, with the column's type."""
        if self.name.endswith(AS_WRITTEN):
            return cells.alias(self.name)
        is_first_block = self._is_first_block
        self._is_first_block = False
        values = cells
        if cells.dtype == pl.String:
            faults = Faults(self.name, cells, locate, may_be_labels=not self._must_be_numbers)
            values = self._from_text(cells, faults)
        if (na := self._style.options.na) and values.dtype == pl.Float64:
            # -999 also stands for -999.0.
            codes = pl.Series(na).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            values = without(values, values.is_in(codes.drop_nulls().to_list()))
        if self._codes and self._kind == "numbers" and values.dtype == pl.Float64:
            self._codes.add(values)
        elif is_first_block and self._is_text and _looks_merged(cells):
            self._style.note(
                f"Column {quote(self.name)} has each label once, above empty cells, as if they "
                "were merged. Those rows have no label. If it holds for them, fill it in."
            )
        return values.alias(self.name)

    def finish(self) -> None:
        """Make the checks that need the whole column."""
        self._text.finish()
        if self._codes and (warning := self._codes.warning(self.name)):
            self._style.note(warning)

    @property
    def _is_text(self) -> bool:
        return self._kind in ("text", "labels", "verbatim")

    def _from_text(self, cells: pl.Series, faults: Faults) -> pl.Series:
        """The cells as the column's kind, which is chosen now if these are its first values."""
        if cells.null_count() == len(cells):
            return cells.cast(pl.Null)
        # Clean words and clean numbers need none of the work that follows.
        may_be_words = self._kind in (None, "text") and not self._must_be_numbers
        if may_be_words and self._text.take_words(cells):
            self._kind = "text"
            return cells
        if self._is_text:
            return self._read(cells, faults)
        if self._kind in (None, "numbers") and not self._style.options.na:
            values = self.numbers.bare(cells, MISSING_TEXT if self._kind else ())
            if values is not None and (self._kind or not np.isnan(values.to_numpy()).all()):
                self._kind = "numbers"
                return values

        self.numbers.plain = False
        cells = cells.str.strip_chars()
        text = without(cells, cells.is_in(self._missing))
        values = without(text, text.str.to_lowercase().is_in(MISSING_VALUE))
        if values.null_count() == len(values):
            # A column of nothing but "None" so far is more likely to be labels than numbers.
            undecided = self._kind is None and not self._must_be_numbers
            if not (undecided and text.str.contains(r"^\p{L}+$").any()):
                return values.cast(pl.Null)
        self._kind = self._kind or self._choose(values.drop_nulls())
        return self._read(cells if self._is_text else values, faults)

    def _read(self, cells: pl.Series, faults: Faults) -> pl.Series:
        """The cells as the kind that was chosen."""
        match self._kind:
            case "text":
                return self._text.read(cells, faults)
            case "labels":
                return self._text.read_labels(cells)
            case "verbatim":
                return self._text.read_verbatim(cells)
            case "numbers":
                return self.numbers.read(cells, faults)
            case "dates":
                return self._dates.read(cells, faults)
            case "spans":
                distinct = cells.drop_nulls().unique()
                durations = cells.replace_strict(distinct, spans.readings(distinct)["value"])
                faults.require(durations, cells, "is not a time like the column's others")
                return durations
        truths = cells.str.to_lowercase().replace_strict(_BOOLEANS, default=None)
        faults.require(truths, cells, "is not true or false, as the column's others are")
        return truths

    def _choose(self, values: pl.Series) -> _Kind:
        """The kind of at least half the cells; the others will be reported as mistakes."""
        if values.is_empty():
            return "text"
        if values.str.to_lowercase().is_in(list(_BOOLEANS)).all():
            return "booleans"
        sample = values.sample(min(len(values), _SAMPLE), seed=0)
        if sample.str.contains("[0-9]").any():
            if 2 * numerals.is_numeral(sample).sum() >= len(sample):
                return "numbers"
            if self._are_spans(sample):
                return "spans"
            if self._are_dates(sample):
                return "dates"
        return "numbers" if self._must_be_numbers else "text"

    def _are_spans(self, sample: pl.Series) -> bool:
        if not sample.str.contains("(?i):| days?$|^-?pt").any():
            return False
        read = spans.readings(sample)
        are_meant = self._must_be_numbers or read["certain"].any()
        return are_meant and 2 * read["value"].count() >= len(sample)

    def _are_dates(self, sample: pl.Series) -> bool:
        if not sample.str.contains("[0-9].*[-/., ].*[0-9]").any():
            return False
        read = dates.readings(sample)
        # Dates that contradict the stated order are mistakes, and never labels.
        orders = [self._style.options.date_order or "dmy", *dates.candidates(read)]
        return 2 * max(read[order].count() for order in orders) >= len(sample)


def _looks_merged(cells: pl.Series) -> bool:
    """Whether many cells are empty, and each label heads a run of them and never returns."""
    if not len(cells) or cells[0] is None or cells.null_count() / len(cells) < _MERGED_SHARE:
        return False
    heads = cells.is_not_null() & cells.shift(-1, fill_value="").is_null()
    return int(heads.sum()) >= 2 and cells.drop_nulls().is_unique().all()
