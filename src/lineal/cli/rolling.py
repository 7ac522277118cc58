"""``lineal fit --window``."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import polars as pl

from lineal.cli.flags import Modelling, Outputs, Reading, Windows, given, refuse
from lineal.cli.paths import check_outputs, input_files
from lineal.cli.settings import fit_options
from lineal.cli.tables import check_table_path, print_table, write_table
from lineal.errors import OptionError
from lineal.fitting.options import read_level
from lineal.fitting.windows.streaming import rolling_frames
from lineal.rolling import read_rolling


def run_rolling(
    formula: str,
    paths: Sequence[str],
    reading: Reading,
    flags: Modelling,
    windows: Windows,
    outputs: Outputs,
    as_json: bool,
    level: float | None,
) -> None:
    """The groups, the order and any kept columns come first in each row."""
    unused = given(outputs) | given(flags, "cv", "wild") | ({"json": True} if as_json else {})
    unused.pop("plot", None)
    refuse(unused, "is for one fit, and --window makes one for each row. Write those with -o.")
    if level is not None and outputs.plot is None:
        raise OptionError("--level is the level of a picture's bands here. Add --plot.")
    text = (windows.window or "").strip()
    window: Any = int(text) if text.isdecimal() else None if text.lower() == "all" else text
    job = read_rolling(
        formula, window, windows.order, flags.by, windows.min_rows, **fit_options(flags)
    )
    output = None if windows.output == "-" else windows.output
    check_outputs(given(outputs) | ({"output": output} if output is not None else {}), paths)
    if output is not None:
        check_table_path(output)
    order = job.order.columns if job.order else ()
    keep = tuple(dict.fromkeys((*job.by, *order, *(windows.keep or ()))))
    frames: Any = rolling_frames(job, input_files(paths, reading), streaming=True, keep=keep)
    with closing(frames):
        if outputs.plot is not None:
            from matplotlib.figure import Figure

            from lineal.plots.kinds import check_plot_path, save_figure
            from lineal.plots.windows import plot_windows

            check_plot_path(outputs.plot)
            frames = [whole := pl.concat(frames)]
            groups = (
                whole.select(pl.concat_str(job.by, separator=", ")).to_series() if job.by else None
            )
            times = job.order and whole.select(job.order.to_polars(whole.schema)).to_series()
            bands = read_level(0.95 if level is None else level)
            save_figure(plot_windows(whole, times, groups, None, bands, None, Figure), outputs.plot)
        if output is not None:
            write_table(frames, output)
        elif outputs.plot is None:
            print_table(frames)
