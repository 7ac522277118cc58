"""``lineal columns``."""

from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size

import lineal
from lineal.cli.flags import Reading
from lineal.cli.paths import input_files
from lineal.cli.results import to_json
from lineal.cli.terminal import emit
from lineal.formula.spelling import spell_name
from lineal.messages import counted, printable

_SEPARATORS = {"\t": "tabs", " ": "spaces", ",": "commas", ";": "semicolons"}
_WIDTH = 100


def run_columns(paths: Sequence[str], reading: Reading, as_json: bool) -> None:
    """Print the layout that was chosen, then each column under its spelling in a formula."""
    frame = lineal.columns(input_files(paths, reading))
    layout: dict[str, Any] = frame[:, 4:].row(0, named=True) if frame.height else {"rows": 0}
    if as_json:
        emit(to_json(layout | {"columns": frame[:, :4].to_dicts()}))
        return
    facts = [counted(layout["rows"], "row"), counted(frame.height, "column")]
    if sheet := layout.get("sheet"):
        facts.append(f"sheet {sheet!r}")
    if (header := layout.get("header")) is not None:
        facts.append(f"header on {'row' if sheet else 'line'} {header}" if header else "no header")
    if separator := layout.get("separator"):
        facts.append(f"separated by {_SEPARATORS.get(separator, repr(separator))}")
    table = [("name", "kind", "missing", "values")] + [
        (spell_name(name), kind, "" if gaps is None else f"{gaps:,}", printable(values or ""))
        for name, kind, gaps, values in frame[:, :4].rows()
    ]
    widths = [min(max(cell_len(row[i]) for row in table), 40) for i in range(3)]
    room, lines = _WIDTH - sum(widths) - 6, [", ".join(facts), ""]
    for name, kind, gaps, values in table:
        values = values if cell_len(values) <= room else set_cell_size(values, room - 3) + "..."
        padding = " " * (widths[0] - cell_len(name))
        lines.append(
            f"{name}{padding}  {kind:<{widths[1]}}  {gaps:>{widths[2]}}  {values}".rstrip()
        )
    emit("\n".join(lines))
