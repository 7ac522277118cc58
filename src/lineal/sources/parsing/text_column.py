"""Cleans a column of text block by block, and notices one that is really a column of numbers."""

import re

import polars as pl

from lineal.errors import DataError
from lineal.kernels.numbering import number_text
from lineal.sources.names import quote
from lineal.sources.options import setting
from lineal.sources.parsing.faults import Faults
from lineal.sources.parsing.missing import MISSING_VALUE, without
from lineal.sources.parsing.numerals import is_numeral
from lineal.sources.parsing.style import Style

FEW = 1_000
"""Up to so many cells, a loop in Python is quicker than starting a query in Polars."""
_TRUTHS = {"true": "True", "TRUE": "True", "false": "False", "FALSE": "False"}
"""As a Boolean column's labels are spelled."""
_TWO_LETTER_CODES = 26 * 26
_REMEMBERED = 5_000
"""How many distinct values are kept, so that a later block of the same ones needs no work."""
_WORD = re.compile(r"[^\W\d](?:\D*[^\d\s])?|(?![A-Z]{3}\d|kr\d|zł\d)[^\W\d]+\d+")
"""Starts with a letter, and has no digits but at its end, unless those are a sum of money."""
_MAYBE_NUMBER = r"^\P{L}*[0-9]\P{L}*(?:[eE]\P{L}+)?$"
"""A quick test that leaves few cells for the full one."""


class TextColumn:
    """Reads a column as text, in one of three ways.

    `read` is for a column that only seems to be text, `read_labels` for one that the job uses as
    labels whatever it holds, and `read_verbatim` for one that the user called text.
    """

    def __init__(self, name: str, style: Style, missing: list[str]) -> None:
        self._name = name
        self._style = style
        self._missing = missing
        self._words = 0
        self._numerals = 0
        """How many cells so far were numbers."""
        self._clean: frozenset[str] = frozenset()
        """Recent values that were all words, and needed no change."""
        self._typo: DataError | None = None
        """The error for the first word, in case the column turns out to be mostly numbers."""

    def take_words(self, cells: pl.Series) -> bool:
        """Whether a few cells are plainly words, with nothing to change. If so, count them."""
        if len(cells) > FEW:
            return False
        special = {*self._missing, *MISSING_VALUE, "true", "false", "inf", "infinity"}
        words = set(cells.to_list()) - {None}
        if not all(_WORD.fullmatch(w) and special.isdisjoint((w, w.lower())) for w in words):
            return False
        self._words += cells.count()
        return True

    def read(self, cells: pl.Series, faults: Faults) -> pl.Series:
        """The cells trimmed, with missing values as null. Any numbers among them are counted."""
        written = _distinct(cells)
        if len(written) <= len(self._clean) and self._clean.issuperset(written.to_list()):
            self._words += cells.count()
            return cells
        text, distinct = self._trimmed(cells, written)
        words_before = self._words
        self._count(text, distinct, faults)
        are_all_words = self._words - words_before == cells.count()
        if are_all_words and len(written) <= _REMEMBERED and written.equals(distinct):
            self._clean = frozenset(written.to_list())
        return text

    def read_verbatim(self, cells: pl.Series) -> pl.Series:
        """The cells trimmed, with missing values as null."""
        return self._trimmed(cells, _distinct(cells))[0]

    def read_labels(self, cells: pl.Series) -> pl.Series:
        """The cells with one spelling for each label: 1.0 and 1 are the same, 007 and 7 are not.

        They become numbers if every one would be spelled the same again.
        """
        text, distinct = self._trimmed(cells, _distinct(cells))
        if distinct.is_in(list(_TRUTHS)).any():
            text = text.replace(_TRUTHS)
        if distinct.str.contains("^-?[0-9]+,[0-9]+$").any() and self._style.shown == {","}:
            text = text.str.replace(r"^(-?[0-9]+),([0-9]+)$", "${1}.${2}")
        if distinct.str.contains("[.,]0*$|[.,][0-9]*0$").any():  # zeros that end a fraction
            text = text.str.replace(r"^(-?[0-9]+)(?:\.0+|(\.[0-9]*[1-9])0+)$", "${1}${2}")
        for dtype in (pl.Int64, pl.Float64):
            values = text.cast(dtype, strict=False)
            if _spell_the_same(values, text):
                return values
        return text

    def finish(self) -> None:
        """Refuse a column that turned out, over the whole file, to be mostly numbers."""
        if self._typo and self._numerals >= max(self._words, 1):
            raise self._typo

    def _trimmed(self, text: pl.Series, distinct: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The cells without outer spaces or missing values, and their `distinct` values trimmed."""
        trimmed = distinct.str.strip_chars()
        if not trimmed.equals(distinct):
            text = text.str.strip_chars()
        if trimmed.is_in(self._missing).any():
            text = without(text, text.is_in(self._missing))
        if self._style.options.na is None and _has_na_among_codes(trimmed):
            self._style.note(
                f"In column {quote(self._name)}, NA was read as missing. If it is a code, as "
                + ("for Namibia or North America, set " + setting("na", "") + ".")
            )
        return text, trimmed

    def _count(self, text: pl.Series, distinct: pl.Series, faults: Faults) -> None:
        """Count the cells that are numbers and those that are words, for `finish`."""
        suspects = distinct.filter(distinct.str.contains(_MAYBE_NUMBER))
        numeric = suspects.filter(is_numeral(suspects)).to_list() if len(suspects) else []
        blanks = distinct.filter(distinct.str.to_lowercase().is_in(MISSING_VALUE)).to_list()
        n_numerals = int(text.is_in(numeric).sum()) if numeric else 0
        n_blanks = int(text.is_in(blanks).sum()) if blanks else 0
        self._numerals += n_numerals
        self._words += text.count() - n_numerals - n_blanks
        if self._typo is None and (words := text.is_in(numeric).not_().arg_true()).len():
            self._typo = faults.error(words[0], "is not a number, as most of the column is")


def _distinct(text: pl.Series) -> pl.Series:
    """A category has few distinct values, and they show what the whole column needs."""
    return text.gather(number_text(text)[1])


def _has_na_among_codes(distinct: pl.Series) -> bool:
    """Whether ``NA`` is one of several codes of two capital letters."""
    if not 2 < len(distinct) <= _TWO_LETTER_CODES or "NA" not in distinct:
        return False
    return bool(distinct.str.contains("^(?:[A-Z]{2})?$").all())


def _spell_the_same(numbers: pl.Series, text: pl.Series) -> bool:
    """Whether each number, written out, is the text that it was read from."""
    if numbers.null_count() != text.null_count() or not numbers.is_finite().all():
        return False
    return bool((numbers.cast(pl.String).str.strip_suffix(".0") == text).all())
