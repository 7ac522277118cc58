"""The subcommands and their arguments. Each imports its work only when it runs."""

import os
import sys
from typing import Annotated, Literal

import typer

import lineal
from lineal.cli.flags import (
    Asking,
    ConfidenceLevel,
    EachFlagOnce,
    Json,
    Layout,
    Modelling,
    Outputs,
    Reading,
    TablePath,
    Text,
    Texts,
    Windows,
    given,
    refuse,
    with_groups,
)
from lineal.cli.terminal import emit

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})

_FILES = typer.Argument(
    metavar="FILE",
    help="CSV, Excel, Parquet, JSON, Stata and more; a glob or folder; - for standard input.",
)
ModelFile = Annotated[str, typer.Argument(metavar="MODEL", help="A file from lineal fit --save.")]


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

    Try: lineal fit 'y ~ x + group' data.csv
    """


@app.command(cls=EachFlagOnce)
@with_groups
def columns(files: Annotated[list[str], _FILES], reading: Reading, as_json: Json = False) -> None:
    """List a file's columns: their kinds, gaps and values. Run this first."""
    from lineal.cli.columns import run_columns

    run_columns(files, reading, as_json)


@app.command(cls=EachFlagOnce)
@with_groups
def fit(
    formula: Annotated[
        str, typer.Argument(metavar="FORMULA", help="In single quotes: 'log(y) ~ x + group'.")
    ],
    files: Annotated[list[str], _FILES],
    modelling: Modelling,
    windows: Windows,
    outputs: Outputs,
    reading: Reading,
    level: ConfidenceLevel = None,
    as_json: Json = False,
) -> None:
    """Fit a formula to files, and print the summary."""
    if modelling.threads and "polars" not in sys.modules:  # Pools are sized as they load.
        for pool in ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
            os.environ[pool] = str(min(modelling.threads, os.cpu_count() or 1))
    if windows.window is not None:
        from lineal.cli.rolling import run_rolling

        run_rolling(formula, files, reading, modelling, windows, outputs, as_json, level)
        return
    from lineal.cli.fitting import run_fit

    refuse(given(windows), "is for a rolling fit. Add --window; a fit's own table goes to --table.")
    run_fit(formula, files, reading, modelling, outputs, as_json, level)


@app.command(cls=EachFlagOnce)
@with_groups
def predict(
    model: ModelFile,
    reading: Reading,
    files: Annotated[Texts, _FILES] = None,
    at: Annotated[
        Texts, typer.Option(metavar="NAME=VALUE", help="A predictor's value, in place of a file.")
    ] = None,
    output: Annotated[
        Text, typer.Option("--output", "-o", metavar="FILE", help="Write CSV or Parquet here.")
    ] = None,
    interval: Annotated[
        Literal["confidence", "prediction"] | None,
        typer.Option(metavar="KIND", help="Add limits: confidence or prediction."),
    ] = None,
    level: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The interval's level; 0.95 by default.")
    ] = None,
    weights: Annotated[
        Text, typer.Option(metavar="COL", help="For a prediction interval; may be a number.")
    ] = None,
    keep: Annotated[
        Texts, typer.Option(metavar="COL", help="Carry a column along. May be repeated.")
    ] = None,
    scale: Annotated[
        Literal["model", "original", "mean"],
        typer.Option(
            "--scale",
            metavar="NAME",
            help="original undoes a log or sqrt; mean also corrects a log.",
        ),
    ] = "model",
    residuals: Annotated[
        bool, typer.Option("--residuals", help="Add the response less the prediction.")
    ] = False,
    own_weights: Annotated[
        bool, typer.Option("--own-weights", help="As --weights, with the fit's own expression.")
    ] = False,
) -> None:
    """Predict new rows with a saved model, as CSV."""
    from lineal.cli.predicting import run_predict

    shown = interval, level, weights, keep or [], scale, residuals, own_weights
    run_predict(model, files or [], reading, at or [], output, *shown)


@app.command(cls=EachFlagOnce)
@with_groups
def score(
    model: ModelFile,
    files: Annotated[list[str], _FILES],
    reading: Reading,
    weights: Annotated[
        Text, typer.Option(metavar="COL", help="Without it, rows count equally.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure how well a saved model predicts some rows."""
    from lineal.cli.predicting import run_score

    run_score(model, files, reading, weights, as_json)


@app.command(cls=EachFlagOnce)
@with_groups
def effects(
    model: ModelFile,
    files: Annotated[list[str], _FILES],
    asking: Asking,
    reading: Reading,
    as_json: Json = False,
) -> None:
    """Give the average effect of each column over some rows, or adjusted means."""
    from lineal.cli.answering import run_effects

    run_effects(model, files, reading, asking, as_json)


@app.command(cls=EachFlagOnce)
@with_groups
def compare(
    models: Annotated[
        list[str], typer.Argument(metavar="MODEL...", help="Files from lineal fit --save.")
    ],
    layout: Layout,
    anova: Annotated[
        bool, typer.Option("--anova", help="Give F tests of nested models, smallest first.")
    ] = False,
    table: TablePath = None,
    as_json: Json = False,
) -> None:
    """Put saved models side by side."""
    from lineal.cli.answering import run_compare

    run_compare(models, layout, anova, table, as_json)


@app.command(cls=EachFlagOnce)
def show(model: ModelFile, as_json: Json = False) -> None:
    """Print a saved model's summary."""
    from lineal.cli.results import fit_object, fit_text, fits_output, to_json

    if not isinstance(loaded := lineal.load(model), lineal.Fit):
        emit(fits_output(loaded, as_json))
    else:
        emit(to_json(fit_object(loaded)) if as_json else fit_text(loaded))
