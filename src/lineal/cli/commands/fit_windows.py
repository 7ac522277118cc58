"""``lineal fit --window``: a fit for each row, written as the rows are read."""

from contextlib import closing
from typing import Any

import polars as pl

from lineal.cli.commands.fit import FitCommand
from lineal.cli.fit_options import fit_options
from lineal.cli.flag_checks import given, refuse
from lineal.cli.flags import WindowFlags
from lineal.cli.inputs import input_rows
from lineal.cli.paths import STANDARD_STREAM, check_outputs
from lineal.cli.table_output import check_rows_path, print_rows, write_table
from lineal.errors import OptionError
from lineal.fitting.windows.streaming import Rolling, rolling_frames
from lineal.rolling import read_rolling


def run_fit_windows(command: FitCommand, windows: WindowFlags) -> None:
    """The groups, the order and any kept columns come first in each row."""
    _check_flags(command)
    job = read_rolling(
        command.formula,
        _read_window(windows.window or ""),
        windows.order,
        command.modelling.by,
        windows.min_rows,
        **fit_options(command.modelling),
    )
    plot = command.outputs.plot
    output = None if windows.output == STANDARD_STREAM else windows.output
    data = input_rows(command.paths, command.reading)
    check_outputs({"plot": plot, "output": output}, data=data)
    check_rows_path(output)

    order_columns = job.order.columns if job.order else ()
    keep = tuple(dict.fromkeys((*job.by, *order_columns, *(windows.keep or ()))))
    frames: Any = rolling_frames(job, data, streaming=True, keep=keep)
    with closing(frames):
        if plot is not None:
            from lineal.plots.choosing import check_plot_path

            check_plot_path(plot)
            level = command.confidence
            frames = [pl.concat(frames)]  # a picture needs all the rows at once
            _draw(frames[0], job, level, plot)
        if output is not None:
            write_table(frames, output)
        elif plot is None:
            print_rows(frames)


def _check_flags(command: FitCommand) -> None:
    for_one_fit = [name for name in given(command.outputs) if name != "plot"]
    for_one_fit += given(command.modelling, "cv", "wild", "select")
    if command.as_json:
        for_one_fit.append("json")
    refuse(for_one_fit, "is for one fit, and --window makes one for each row. Write those with -o.")
    if command.level is not None and command.outputs.plot is None:
        raise OptionError("--level is the level of a picture's bands here. Add --plot.")


def _read_window(text: str) -> int | str | None:
    """A number of rows, a span such as "30d", or None for all the rows so far."""
    text = text.strip()
    if text.isdecimal():
        return int(text)
    return None if text.lower() == "all" else text


def _draw(fits: pl.DataFrame, job: Rolling, level: float, path: str) -> None:
    """Draw each coefficient along the order, with a line for each group."""
    from matplotlib.figure import Figure

    from lineal.plots.choosing import save_figure
    from lineal.plots.windows import plot_windows

    groups = fits.select(pl.concat_str(job.by, separator=", ")).to_series() if job.by else None
    times = fits.select(job.order.to_polars(fits.schema)).to_series() if job.order else None
    figure = plot_windows(fits, times, groups, asked=None, level=level, ax=None, new=Figure)
    save_figure(figure, path)
