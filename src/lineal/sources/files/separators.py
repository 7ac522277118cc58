"""Finds what separates the fields of delimited text: that under which its header is found."""

import csv
import io
import re
from dataclasses import replace

from lineal.sources.files.layout import (
    NUMBER,
    SEARCHED,
    Layout,
    Row,
    find_header,
    make_row,
    no_header,
)
from lineal.sources.files.records import squeeze
from lineal.sources.files.unpack import Opened
from lineal.sources.names import fold
from lineal.sources.options import Files, setting

NO_SEPARATOR = "\x1f"
"""Nothing separates one column, so its commas belong to values."""
_USUAL = ",;\t|"


def find_layout(text: str, file: Opened) -> Layout:
    """The layout of delimited text that starts like this."""
    given = file.options.separator
    separators = given or [each for each in _USUAL if each in text] or ","
    layouts = [layout for each in separators if (layout := _layout(text, each, file))]
    if (
        len(separators) == 1
        and layouts
        and layouts[0].found == len(file.wanted.columns)
        and len(layouts[0].names) > 1
    ):
        best = layouts[0]
    else:
        # A separator that the text lacks shows it as one column, whose name may hold a comma.
        absent = [] if given else [each for each in _USUAL if each not in separators][:1]
        layouts += [layout for each in absent if (layout := _layout(text, each, file))]
        if not layouts and not given and (spaced := _layout(text, " ", file)):
            return spaced  # Under any other separator, its lines are too long for one field.
        if not layouts:
            raise no_header(file)
        best = max(layouts, key=_likelihood)
    if not given:
        best = _or_spaces(best, text, file)
        header = text.split("\n", best.skip)[best.header.first_line - 1] if best.header else None
        if len(best.names) == 1 and header is not None and best.separator not in header:
            best = replace(best, separator=NO_SEPARATOR)
    if (
        best.separator == ","
        and best.header
        and best.names[1:] == best.header.cells
        and not _starts_quoted(text, best)
    ):
        file.note(
            f"The rows of {file.name} have one field more than its header, so the first was taken "
            "for the row's name. If it is not that, name every column with "
            + (setting("header", best.header.first_line) + " and " + setting("names") + ".")
        )
    return best


def _likelihood(layout: Layout) -> tuple[int, ...]:
    if layout.header is None:
        width = max((len(row.cells) for row in layout.data), default=0)
        return 0, width > 1 and layout.alike, width
    width = len(layout.header.cells)
    return layout.found, width > 1, layout.alike, width


def _layout(text: str, separator: str, file: Opened) -> Layout | None:
    if separator == " ":
        top = text.split("\n", file.options.header + 5 * SEARCHED)[
            : file.options.header + 5 * SEARCHED
        ]
        text = squeeze("\n".join(top).encode()).decode()
    layout = find_header(_top_rows(text, separator, file.options), file, separator)
    if layout and _has_row_names(text, layout, file.options):
        return replace(layout, names=["", *layout.names])
    return layout


def _or_spaces(best: Layout, text: str, file: Opened) -> Layout:
    """The layout under runs of spaces and tabs, where that is clearly better than `best`.

    Spaces are inside many values, so they are the last resort.
    """
    sought = len(set(map(fold, file.wanted.columns))) if best.header else 0
    width = max(
        map(len, [row.cells for row in best.data[:20]] if best.header is None else [best.names]),
        default=0,
    )
    ragged = 2 * best.alike < len(best.data)
    fields = {row.width for row in (*best.data, *filter(None, [best.header]))}
    mixed = best.separator == "\t" and len(fields) > 1
    if best.found >= sought and width > 1 and not (mixed or (ragged and not sought)):
        return best
    spaced = _layout(text, " ", file) if " " in text or mixed else None
    if spaced is None or len(spaced.names) < 2 or spaced.found < best.found:
        return best
    rows = [row for row in spaced.data if not row.cells[0].startswith("#")]
    if 2 * sum(len(row.cells) > 1 for row in rows) < len(rows):
        return best
    if spaced.found > best.found:
        return spaced if spaced.found == sought or width == 1 else best
    if width > 1 and mixed:
        return spaced if spaced.alike >= len(rows) else best
    return spaced if (width == 1 or ragged) and 2 * spaced.alike > len(rows) else best


def _top_rows(text: str, separator: str, options: Files) -> list[Row]:
    """The filled rows in which the header is sought, as this separator divides them."""
    if '"' in text:  # A quote in a comment opens no field.
        comment = rf"(?m)^{re.escape(options.comment)}.*" if options.comment else r"\A(?:#.*\n)+"
        text = re.sub(comment, lambda found: _without_odd_quotes(found[0]), text)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    line = comments = 0
    try:
        for cells in reader:
            row, line = make_row(cells, line + 1, reader.line_num), reader.line_num
            if row.cells and (isinstance(options.header, bool) or line >= options.header):
                rows.append(row)
                comments += row.cells[0].startswith(options.comment or "#")
            if len(rows) - comments == SEARCHED or len(rows) == 5 * SEARCHED:
                break
    except csv.Error:
        pass  # A very long field ends the sample; the reader proper judges it.
    return rows


def _without_odd_quotes(lines: str) -> str:
    return "\n".join(s.replace('"', "") if s.count('"') % 2 else s for s in lines.split("\n"))


def _starts_quoted(text: str, layout: Layout) -> bool:
    line = layout.data[0].first_line
    return text.split("\n", line)[line - 1].lstrip().startswith('"')


def _has_row_names(text: str, layout: Layout, options: Files) -> bool:
    """Whether each row starts with a name of its own that has no heading, as R writes them.

    Bare numbers must count the rows, and may not precede a comma: 1,5 may be one value.
    """
    header, width = layout.header, len(layout.names) + 1
    if header is None or header.cells[0].startswith(options.comment or "#") or not layout.data:
        return False
    if header.width >= width or any(row.width != width for row in layout.data):
        return False
    firsts = [row.cells[0] for row in layout.data]
    if len(set(firsts)) < len(firsts) or all(len(row.cells) < width for row in layout.data):
        return False
    if _starts_quoted(text, layout) or not any(map(NUMBER.fullmatch, firsts)):
        return True
    counted = [[str(i + start) for i in range(len(firsts))] for start in (0, 1)]
    return layout.separator != "," and firsts in counted
