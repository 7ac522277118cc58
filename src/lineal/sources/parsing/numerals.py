"""Numbers as people write them: with either decimal mark, grouped digits, signs and units."""

import polars as pl

_UNIT = r"(?:[A-Z]{0,2}\p{Sc}|%|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|SEK|NOK|DKK|PLN|kr\.?|zł)"
_SHAPE = (
    rf"^(?<open>\()?(?<sign>[-+−–])?\s*(?<before>{_UNIT})?\s*(?<inner>[-−–(])?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,'’\s]*[0-9])?[.,]?)(?<exponent>[eE][-+]?[0-9]+)?"
    rf"(?<minus>-)?\s*(?<after>{_UNIT})?(?<close>\))?$"
)
"""The parts of a number, in which ``(5)`` and ``5-`` are negative, as in accounts."""
OTHER_MARK = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    """Digits in groups of three (or two, as in India), with this decimal mark."""
    group = rf"[{OTHER_MARK[mark]}'’\s]"
    grouped = rf"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+"
    indian = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    return rf"^(?:[0-9]*|{grouped}{indian})(?:[{mark}][0-9]*)?$"


def readings(text: pl.Series) -> pl.DataFrame:
    """Each cell's value under each decimal mark (columns ``.`` and ``,``), and its ``unit``.

    A value is null where the cell is not a number under that mark.
    """
    parts = text.str.extract_groups(_SHAPE).struct.unnest()
    col = pl.col

    def has(name: str) -> pl.Expr:
        return col(name).is_not_null().cast(pl.Int8)

    opened = has("open") + col("inner").eq_missing("(").cast(pl.Int8)
    negations = has("open") + has("inner") + has("minus") + (col("sign") != "+").fill_null(False)
    sound = (opened == has("close")) & (negations <= 1) & (has("before") + has("after") <= 1)
    # Infinity and NaN are spelled in letters, and are the same under either mark.
    plain = text.cast(pl.Float64, strict=False)
    special = pl.when(~pl.lit(plain).is_finite()).then(pl.lit(plain))

    def value(mark: str) -> pl.Expr:
        digits = col("digits").str.replace_all(f"[^0-9{mark}]", "")
        digits = digits.str.replace(",", ".", literal=True) + col("exponent").fill_null("")
        number = digits.cast(pl.Float64, strict=False) * (1 - 2 * negations.cast(pl.Float64))
        valid = sound & col("digits").str.contains(_pattern(mark))
        return pl.when(valid).then(number).otherwise(special).alias(mark)

    return parts.select(value("."), value(","), unit=pl.coalesce("before", "after"))


def is_numeral(text: pl.Series) -> pl.Series:
    """Whether each cell is a number under either decimal mark."""
    read = readings(text)
    return read["."].is_not_null() | read[","].is_not_null()


def proofs(read: pl.DataFrame) -> dict[str, int]:
    """For each mark, how many cells are numbers under that mark only."""
    return {
        mark: int((read[mark].is_not_null() & read[other].is_null()).sum())
        for mark, other in OTHER_MARK.items()
    }


def marks_shown(sample: pl.DataFrame) -> set[str]:
    """The decimal marks that the numeric columns of a sample of text prove to be in use."""
    if not sample.width:
        return set()
    cells = sample.unpivot().with_columns(pl.col("value").str.strip_chars())
    cells = cells.filter(pl.col("value").str.contains("[0-9]"))
    point, comma = pl.col(".").is_not_null(), pl.col(",").is_not_null()
    columns = (
        readings(cells["value"])
        .with_columns(cells["variable"])
        .group_by("variable")
        .agg(
            (point.all() & ~comma.all()).alias("."),
            (comma.all() & ~point.all()).alias(","),
        )
    )
    return {mark for mark in OTHER_MARK if columns[mark].any()}
