"""Finds what separates the fields of delimited text: that under which its header is found."""

import csv
import io
import re
from dataclasses import replace

from lineal.sources.files.layout import (
    NUMBER,
    SEARCHED,
    SEARCHED_LINES,
    Row,
    TableLayout,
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


def find_layout(text: str, file: Opened) -> TableLayout:
    """The layout of delimited text that starts like this."""
    given = file.options.separator
    separators = given or [each for each in _USUAL if each in text] or ","
    layouts = [layout for each in separators if (layout := _layout(text, each, file))]
    if len(separators) == 1 and layouts and _has_all_columns(layouts[0], file):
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
        if _is_one_column(best, text):
            best = replace(best, separator=NO_SEPARATOR)
    _note_doubtful_row_names(best, text, file)
    return best


def _has_all_columns(layout: TableLayout, file: Opened) -> bool:
    return layout.found == len(file.wanted.columns) and len(layout.names) > 1


def _is_one_column(layout: TableLayout, text: str) -> bool:
    """Whether the header's line is one name, with no separator even at its end."""
    if layout.header is None or len(layout.names) != 1:
        return False
    line = text.split("\n", layout.skip)[layout.header.first_line - 1]
    return layout.separator not in line


def _note_doubtful_row_names(layout: TableLayout, text: str, file: Opened) -> None:
    """Warn where each row's first field was taken for its name, but may be half of a value."""
    header = layout.header
    if header is None or layout.separator != "," or layout.names[1:] != header.cells:
        return
    if not _starts_quoted(text, layout):
        file.note(
            f"The rows of {file.name} have one field more than its header, so the first was taken "
            "for the row's name. If it is not that, name every column with "
            + (setting("header", header.first_line) + " and " + setting("names") + ".")
        )


def _likelihood(layout: TableLayout) -> tuple[int, ...]:
    """Ranks layouts: by the wanted names found, then by having columns, then by regular rows."""
    if layout.header is None:
        width = max((len(row.cells) for row in layout.data), default=0)
        return 0, width > 1 and layout.alike, width
    width = len(layout.header.cells)
    return layout.found, width > 1, layout.alike, width


def _layout(text: str, separator: str, file: Opened) -> TableLayout | None:
    """The layout under this separator; None if it shows no table."""
    if separator == " ":
        n_lines = file.options.header + SEARCHED_LINES
        top = text.split("\n", n_lines)[:n_lines]
        text = squeeze("\n".join(top).encode()).decode()
    layout = find_header(_top_rows(text, separator, file.options), file, separator)
    if layout and _has_row_names(text, layout, file.options):
        return replace(layout, names=["", *layout.names])
    return layout


def _or_spaces(best: TableLayout, text: str, file: Opened) -> TableLayout:
    """The layout under runs of spaces and tabs, where that is clearly better than `best`.

    Spaces are inside many values, so they are the last resort.
    """
    sought = len(set(map(fold, file.wanted.columns))) if best.header else 0
    if best.header:
        width = len(best.names)
    else:
        width = max((len(row.cells) for row in best.data[:20]), default=0)
    is_ragged = 2 * best.alike < len(best.data)
    # Columns that were lined up with tabs have a varying number of them.
    widths = {row.width for row in (*best.data, *filter(None, [best.header]))}
    is_aligned = best.separator == "\t" and len(widths) > 1
    is_doubtful = is_aligned or (is_ragged and not sought)
    if best.found >= sought and width > 1 and not is_doubtful:
        return best

    spaced = _layout(text, " ", file) if " " in text or is_aligned else None
    if spaced is None or len(spaced.names) < 2 or spaced.found < best.found:
        return best
    rows = [row for row in spaced.data if not row.cells[0].startswith("#")]
    if 2 * sum(len(row.cells) > 1 for row in rows) < len(rows):
        return best
    if spaced.found > best.found:
        is_better = spaced.found == sought or width == 1
    elif width > 1 and is_aligned:
        is_better = spaced.alike >= len(rows)
    else:
        is_better = (width == 1 or is_ragged) and 2 * spaced.alike > len(rows)
    return spaced if is_better else best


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
            row = make_row(cells, line + 1, reader.line_num)
            line = reader.line_num
            if row.cells and (isinstance(options.header, bool) or line >= options.header):
                rows.append(row)
                comments += row.cells[0].startswith(options.comment or "#")
            if len(rows) - comments == SEARCHED or len(rows) == SEARCHED_LINES:
                break
    except csv.Error:
        pass  # A very long field ends the sample; the reader proper judges it.
    return rows


def _without_odd_quotes(lines: str) -> str:
    return "\n".join(s.replace('"', "") if s.count('"') % 2 else s for s in lines.split("\n"))


def _starts_quoted(text: str, layout: TableLayout) -> bool:
    """Whether the first row of data starts with a quote, as R's row names do."""
    line = layout.data[0].first_line
    return text.split("\n", line)[line - 1].lstrip().startswith('"')


def _has_row_names(text: str, layout: TableLayout, options: Files) -> bool:
    """Whether each row starts with a name of its own that has no heading, as R writes them.

    Bare numbers must count the rows, and may not precede a comma: 1,5 may be one value.
    """
    header = layout.header
    width = len(layout.names) + 1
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
