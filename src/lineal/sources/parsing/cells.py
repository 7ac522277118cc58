"""Decides what an untyped column holds, and refuses a later cell that does not fit."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from lineal.errors import DataError
from lineal.kernels.numbering import number_text
from lineal.sources.base import Wanted
from lineal.sources.names import AS_WRITTEN, fold, quote
from lineal.sources.options import setting
from lineal.sources.parsing import dates, numerals, spans
from lineal.sources.parsing.date_column import DateColumn
from lineal.sources.parsing.faults import Faults
from lineal.sources.parsing.missing_codes import MissingCodes
from lineal.sources.parsing.number_column import NumberColumn
from lineal.sources.parsing.style import Style

MISSING_TEXT = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
"""Missing in any column. Other spellings, such as ``None`` and ``-``, can be real labels."""
MISSING_VALUE = (
    *("na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "null", "(null)", "none", "nil"),
    *("missing", "\\n", "-", "--", "---", "–", "—", ".", "..", "...", "?", "#n/a", "#na"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
"""Missing among numbers, dates and Booleans, in any letter case."""
_BOOLEANS = {"true": True, "false": False}
_TRUTHS = {"true": "True", "TRUE": "True", "false": "False", "FALSE": "False"}
"""As a Boolean column's labels are spelled."""
_TWO_LETTER_CODES = 26 * 26
_REMEMBERED = 5_000
FEW = 1_000
"""Up to so many cells, a loop in Python is quicker than starting a query in Polars."""
_WORD = re.compile(r"[^\W\d](?:\D*[^\d\s])?|(?![A-Z]{3}\d|kr\d|zł\d)[^\W\d]+\d+")
"""Starts with a letter, and has no digits but at its end, unless those are a sum of money."""


class Column:
    """One column's kind, learned from the first block in which it has values."""

    def __init__(self, name: str, wanted: Wanted, style: Style) -> None:
        self.name, self._style = name, style
        self._must_be_numbers = name in wanted.numbers
        self._kind: str | None = None
        if name in wanted.text | wanted.unread or fold(name) in map(fold, style.options.text):
            self._kind = "verbatim"
        elif name in wanted.labels:
            self._kind = "labels"
        is_compared = name in wanted.compared
        self.numbers = NumberColumn(style)
        self._dates = DateColumn(style.options.date_order, style.note if is_compared else None)
        # A condition on the column, or na="", shows that the user knows its values.
        self._codes = None if is_compared or style.options.na == ("",) else MissingCodes()
        self._is_new = True
        self._missing = ["", *(MISSING_TEXT if style.options.na is None else style.options.na)]
        self._words = self._numerals = 0
        self._clean: frozenset[str] = frozenset()
        """Recent values that were all words, and needed no change."""
        self._typo: DataError | None = None

    def convert(self, cells: pl.Series, locate: Callable[[int], str]) -> pl.Series:
        """The next block of cells, with the column's type."""
        if self.name.endswith(AS_WRITTEN):
            return cells.alias(self.name)
        na = self._style.options.na
        written, is_new, self._is_new = cells, self._is_new, False
        if cells.dtype == pl.String:
            faults = Faults(self.name, cells, locate, not self._must_be_numbers)
            cells = self._from_text(cells, faults)
        if na and cells.dtype == pl.Float64:
            # -999 also stands for -999.0.
            codes = pl.Series(na).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            cells = _without(cells, cells.is_in(codes.drop_nulls().to_list()))
        if self._codes and self._kind == "numbers" and cells.dtype == pl.Float64:
            self._codes.add(cells)
        elif is_new and self._kind in ("text", "labels", "verbatim") and _looks_merged(written):
            self._style.note(
                f"Column {quote(self.name)} has each label once, above empty cells, as if they "
                "were merged. Those rows have no label. If it holds for them, fill it in."
            )
        return cells.alias(self.name)

    def finish(self) -> None:
        """Refuse a column of text that turned out, over the whole file, to be mostly numbers."""
        if self._typo and self._numerals >= max(self._words, 1):
            raise self._typo
        if self._codes and (warning := self._codes.warning(self.name)):
            self._style.note(warning)

    def _from_text(self, cells: pl.Series, faults: Faults) -> pl.Series:
        """The cells as the column's kind, which is chosen now if these are its first values."""
        if cells.null_count() == len(cells):
            return cells.cast(pl.Null)
        na = self._style.options.na
        if self._kind in (None, "text") and not self._must_be_numbers and self._are_words(cells):
            self._kind, self._words = "text", self._words + cells.count()
            return cells
        if self._kind in ("verbatim", "labels", "text"):
            return self._text(cells, faults)
        if self._kind in (None, "numbers") and not na:
            values = self.numbers.bare(cells, MISSING_TEXT if self._kind else ())
            if values is not None and (self._kind or not np.isnan(values.to_numpy()).all()):
                self._kind = "numbers"
                return values
        self.numbers.plain = False
        cells = cells.str.strip_chars()
        text = _without(cells, cells.is_in(self._missing))
        values = _without(text, text.str.to_lowercase().is_in(MISSING_VALUE))
        if values.null_count() == len(values):
            # A column of nothing but "None" so far is more likely to be labels than numbers.
            undecided = self._kind is None and not self._must_be_numbers
            if not (undecided and text.str.contains(r"^\p{L}+$").any()):
                return values.cast(pl.Null)
        self._kind = self._kind or self._choose(values.drop_nulls())
        if self._kind == "text":
            return self._text(cells, faults)
        if self._kind == "numbers":
            return self.numbers.read(values, faults)
        if self._kind == "dates":
            return self._dates.read(values, faults)
        if self._kind == "spans":
            distinct = values.drop_nulls().unique()
            read = values.replace_strict(distinct, spans.readings(distinct)["value"])
            faults.require(read, values, "is not a time like the column's others")
            return read
        truths = values.str.to_lowercase().replace_strict(_BOOLEANS, default=None)
        faults.require(truths, values, "is not true or false, as the column's others are")
        return truths

    def _are_words(self, cells: pl.Series) -> bool:
        """Whether these few cells are plainly labels, with nothing to trim, convert or count."""
        if len(cells) > FEW:
            return False
        special = {*self._missing, *MISSING_VALUE, *_BOOLEANS, "inf", "infinity"}
        words = set(cells.to_list()) - {None}
        return all(_WORD.fullmatch(w) and special.isdisjoint((w, w.lower())) for w in words)

    def _choose(self, values: pl.Series) -> str:
        """The kind of at least half the cells; the others will be reported as mistakes."""
        if values.is_empty():
            return "text"
        if values.str.to_lowercase().is_in(list(_BOOLEANS)).all():
            return "booleans"
        sample = values.sample(min(len(values), 1000), seed=0)
        if sample.str.contains("[0-9]").any():
            if 2 * _is_numeral(sample).sum() >= len(sample):
                return "numbers"
            if sample.str.contains("(?i):| days?$|^-?pt").any():
                read = spans.readings(sample)
                meant = self._must_be_numbers or read["certain"].any()
                if meant and 2 * read["value"].count() >= len(sample):
                    return "spans"
            if sample.str.contains("[0-9].*[-/., ].*[0-9]").any():
                read = dates.readings(sample)
                # Dates that contradict the stated order are mistakes, and never labels.
                orders = [self._style.options.date_order or "dmy", *dates.candidates(read)]
                if 2 * max(read[order].count() for order in orders) >= len(sample):
                    return "dates"
        return "numbers" if self._must_be_numbers else "text"

    def _text(self, text: pl.Series, faults: Faults) -> pl.Series:
        """The cells trimmed, with missing values as null."""
        # A category has few distinct values, and they show what the whole column needs.
        distinct = text.gather(number_text(text)[1])
        if len(distinct) <= len(self._clean) and self._clean.issuperset(distinct.to_list()):
            self._words += text.count()
            return text
        written, words = distinct, self._words + text.count()
        if not (trimmed := distinct.str.strip_chars()).equals(distinct):
            text, distinct = text.str.strip_chars(), trimmed
        if distinct.is_in(self._missing).any():
            text = _without(text, text.is_in(self._missing))
        if (
            self._style.options.na is None
            and 2 < len(distinct) <= _TWO_LETTER_CODES
            and "NA" in distinct
            and distinct.str.contains("^(?:[A-Z]{2})?$").all()
        ):
            self._style.note(
                f"In column {quote(self.name)}, NA was read as missing. If it is a code, as "
                + ("for Namibia or North America, set " + setting("na", "") + ".")
            )
        if self._kind == "labels":
            return self._labels(text, distinct)
        if self._kind == "text":
            self._count(text, distinct, faults)
            if self._words == words and len(written) <= _REMEMBERED and written.equals(distinct):
                self._clean = frozenset(written.to_list())
        return text

    def _count(self, text: pl.Series, distinct: pl.Series, faults: Faults) -> None:
        """Count the cells that are numbers and those that are words, for `finish`."""
        suspects = distinct.filter(distinct.str.contains(r"^\P{L}*[0-9]\P{L}*(?:[eE]\P{L}+)?$"))
        numeric = suspects.filter(_is_numeral(suspects)).to_list() if len(suspects) else []
        blanks = distinct.filter(distinct.str.to_lowercase().is_in(MISSING_VALUE)).to_list()
        numerals = int(text.is_in(numeric).sum()) if numeric else 0
        self._numerals += numerals
        self._words += text.count() - numerals - (int(text.is_in(blanks).sum()) if blanks else 0)
        if self._typo is None and (words := text.is_in(numeric).not_().arg_true()).len():
            self._typo = faults.error(words[0], "is not a number, as most of the column is")

    def _labels(self, text: pl.Series, distinct: pl.Series) -> pl.Series:
        """The cells with one spelling for each label: 1.0 and 1 are the same, 007 and 7 are not."""
        if distinct.is_in(list(_TRUTHS)).any():
            text = text.replace(_TRUTHS)
        if distinct.str.contains("^-?[0-9]+,[0-9]+$").any() and self._style.shown == {","}:
            text = text.str.replace(r"^(-?[0-9]+),([0-9]+)$", "${1}.${2}")
        if distinct.str.contains("[.,]0*$|[.,][0-9]*0$").any():
            text = text.str.replace(r"^(-?[0-9]+)(?:\.0+|(\.[0-9]*[1-9])0+)$", "${1}${2}")
        for dtype in (pl.Int64, pl.Float64):
            values = text.cast(dtype, strict=False)
            if (
                values.null_count() == text.null_count()
                and values.is_finite().all()
                and (values.cast(pl.String).str.strip_suffix(".0") == text).all()
            ):
                return values
        return text


def _looks_merged(cells: pl.Series) -> bool:
    """Whether many cells are empty, and each label heads a run of them and never returns."""
    if 5 * cells.null_count() < 2 * len(cells) or not len(cells) or cells[0] is None:
        return False
    heads = cells.is_not_null() & cells.shift(-1, fill_value="").is_null()
    return int(heads.sum()) >= 2 and cells.drop_nulls().is_unique().all()


def _is_numeral(text: pl.Series) -> pl.Series:
    read = numerals.readings(text)
    return read["."].is_not_null() | read[","].is_not_null()


def _without(cells: pl.Series, mask: pl.Series) -> pl.Series:
    return cells.set(mask.fill_null(False), None) if mask.any() else cells
