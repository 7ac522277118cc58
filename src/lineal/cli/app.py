"""The subcommands and their arguments. Each imports its work only when it runs."""

import os
import sys
from typing import Annotated

import typer

import lineal
from lineal.cli.flag_checks import given, refuse
from lineal.cli.flag_groups import Subcommand, with_groups
from lineal.cli.flags import (
    ColumnFlags,
    CompareFlags,
    ConfidenceLevel,
    ConformalFlags,
    EffectFlags,
    InvertFlags,
    Json,
    ModelFlags,
    OutputFlags,
    PlotFlags,
    PredictFlags,
    ReadFlags,
    ScoreFlags,
    TablePath,
    Texts,
    WindowFlags,
)
from lineal.cli.terminal import emit

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})

_FILES = typer.Argument(
    metavar="FILE...",
    help="CSV, Excel, Parquet, JSON, Stata and more; a glob or folder; - for standard input.",
)
DataFiles = Annotated[Texts, _FILES]
ModelFile = Annotated[str, typer.Argument(metavar="MODEL", help="A file from lineal fit --save.")]


def _required(files: list[str] | None, reading: ReadFlags) -> list[str]:
    """The files of a command that needs data. There may be none if it has a query."""
    if not files and not given(reading, "query", "database"):
        raise typer.TyperException("Missing argument: name the data's FILE, or give --query.")
    return files or []


def _version(asked: bool) -> None:
    if asked:
        from lineal.kernels.backend import describe

        emit(f"lineal {lineal.__version__}, kernels: {describe()}")
        raise typer.Exit


@app.callback()
def _lineal(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Show the version and the kernels.")
    ] = False,
) -> None:
    """Fast, exact linear regression for data of any size.

    Start with: lineal fit data.xlsx
    """


@app.command(cls=Subcommand)
@with_groups
def columns(reading: ReadFlags, files: DataFiles = None, as_json: Json = False) -> None:
    """List a file's columns: their kinds, gaps and values. Run this first."""
    from lineal.cli.commands.columns import run_columns

    run_columns(_required(files, reading), reading, as_json=as_json)


@app.command(cls=Subcommand)
@with_groups
def fit(
    words: Annotated[
        Texts,
        typer.Argument(
            metavar="[FORMULA] FILE...",
            help="Any formula, in single quotes, and then the data: CSV, Excel, Parquet, JSON, "
            "Stata and more; a glob or folder; - for standard input.",
        ),
    ] = None,
    *,
    columns: ColumnFlags,
    modelling: ModelFlags,
    windows: WindowFlags,
    outputs: OutputFlags,
    reading: ReadFlags,
    level: ConfidenceLevel = None,
    as_json: Json = False,
) -> None:
    """Fit a model to files or a query, and print its summary.

    A straight line, and its picture:
      lineal fit houses.xlsx --y Price --x "Floor area" --plot line.png

    Several columns and a curve, saved for lineal predict:
      lineal fit houses.xlsx --y Price --x Age --x Rooms --degree 2 --save model.json

    A formula, with errors that allow for groups:
      lineal fit 'log(wage) ~ age + sector' people.csv --cluster firm

    The rows of a database:
      lineal fit 'price ~ area' --query 'select * from sales' --database sqlite:///shop.db

    Given a file alone, it lists the columns and suggests a command.
    """
    words = _required(words, reading)
    if modelling.threads:
        _size_thread_pools(modelling.threads)
    from lineal.cli.commands.fit import FitCommand, run_fit
    from lineal.cli.fit_arguments import formula_and_files

    with formula_and_files(words, columns, modelling, reading) as (formula, files):
        command = FitCommand(
            formula=formula,
            paths=files,
            columns=columns,
            reading=reading,
            modelling=modelling,
            outputs=outputs,
            level=level,
            as_json=as_json,
        )
        if windows.window is not None:
            from lineal.cli.commands.fit_windows import run_fit_windows

            run_fit_windows(command, windows)
            return
        remedy = "Add --window; a fit's own table goes to --table."
        refuse(given(windows), f"is for a rolling fit. {remedy}")
        run_fit(command)


def _size_thread_pools(threads: int) -> None:
    """Polars and BLAS size their pools as they load, so this must come before they are imported."""
    if "polars" not in sys.modules:
        for variable in ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
            os.environ[variable] = str(min(threads, os.cpu_count() or 1))


@app.command(cls=Subcommand)
@with_groups
def diagnose(
    model: ModelFile, reading: ReadFlags, files: DataFiles = None, as_json: Json = False
) -> None:
    """Check a saved model on the rows that it was fitted to.

    It looks for curves, unequal spread, outliers and more, and says what to try:
      lineal diagnose model.json houses.xlsx
    """
    from lineal.cli.commands.diagnose import run_diagnose

    run_diagnose(model, _required(files, reading), reading, as_json=as_json)


@app.command(cls=Subcommand)
@with_groups
def plot(
    model: ModelFile,
    flags: PlotFlags,
    reading: ReadFlags,
    files: DataFiles = None,
) -> None:
    """Draw a saved model.

    The data, the line, and where new rows should fall:
      lineal plot model.json houses.xlsx --interval prediction -o fit.png

    The loss of a gradient descent, step by step:
      lineal plot model.json --kind convergence -o loss.png
    """
    from lineal.cli.commands.plot import run_plot

    run_plot(model, files or [], reading, flags)


@app.command(cls=Subcommand)
@with_groups
def predict(
    model: ModelFile,
    reading: ReadFlags,
    files: DataFiles = None,
    *,
    flags: PredictFlags,
) -> None:
    """Predict new rows with a saved model, as CSV.

    One value, with the range in which it should fall:
      lineal predict model.json --at "Floor area=120" --interval prediction

    Every row of a file:
      lineal predict model.json new.xlsx -o predictions.xlsx
    """
    from lineal.cli.commands.predict import run_predict

    run_predict(model, files or [], reading, flags)


@app.command(cls=Subcommand)
@with_groups
def score(
    model: ModelFile,
    files: DataFiles = None,
    *,
    reading: ReadFlags,
    flags: ScoreFlags,
    as_json: Json = False,
) -> None:
    """Measure how well a saved model predicts some rows."""
    from lineal.cli.commands.score import run_score

    run_score(model, _required(files, reading), reading, flags, as_json=as_json)


@app.command(cls=Subcommand)
@with_groups
def conformal(
    model: ModelFile, files: DataFiles = None, *, flags: ConformalFlags, reading: ReadFlags
) -> None:
    """Learn limits that cover, from rows that the model was not fitted to.

    Learn them, and then use them:
      lineal conformal model.json held_out.csv --level 0.9 --save ranged.json
      lineal predict ranged.json new.csv --interval conformal
    """
    from lineal.cli.commands.conformal import run_conformal

    run_conformal(model, _required(files, reading), reading, flags)


@app.command(cls=Subcommand)
@with_groups
def effects(
    model: ModelFile,
    files: DataFiles = None,
    *,
    flags: EffectFlags,
    reading: ReadFlags,
    as_json: Json = False,
) -> None:
    """Give the average effect of each column over some rows, or adjusted means."""
    from lineal.cli.commands.effects import run_effects

    run_effects(model, _required(files, reading), reading, flags, as_json=as_json)


@app.command(cls=Subcommand)
@with_groups
def invert(model: ModelFile, flags: InvertFlags, as_json: Json = False) -> None:
    """Calibrate: find the x at which a saved straight line gives a reading."""
    from lineal.cli.commands.invert import run_invert

    run_invert(model, flags, as_json=as_json)


@app.command(cls=Subcommand)
@with_groups
def compare(
    models: Annotated[
        list[str], typer.Argument(metavar="MODEL...", help="Files from lineal fit --save.")
    ],
    flags: CompareFlags,
    anova: Annotated[
        bool, typer.Option("--anova", help="Give F tests of nested models, smallest first.")
    ] = False,
    table: TablePath = None,
    as_json: Json = False,
) -> None:
    """Put saved models side by side."""
    from lineal.cli.commands.compare import run_anova, run_compare

    run = run_anova if anova else run_compare
    run(models, flags, table=table, as_json=as_json)


@app.command(cls=Subcommand)
def show(
    model: ModelFile,
    as_json: Json = False,
    sql: Annotated[
        str | None,
        typer.Option(metavar="DIALECT", help="Print the SQL that scores rows: postgres, say."),
    ] = None,
) -> None:
    """Print a saved model's summary, or its SQL."""
    from lineal.cli.commands.show import run_show

    run_show(model, as_json=as_json, dialect=sql)
