"""The flags that come in groups. Each group is a record, whose fields are the flags.

A field's annotation has its help, and the word that stands for its value. The helper that it calls
names the panel of ``--help`` in which it is listed.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

import typer

DATABASE_VARIABLE = "LINEAL_DATABASE"
"""Holds the URI for ``--query``, out of sight of a shell's history and of the list of processes."""


def _flag(
    panel: str,
    help: str,
    metavar: str | None = None,
    *,
    names: tuple[str, ...] = (),
    **limits: Any,
) -> Any:
    """`names` are needed for a short form, and to keep Typer from adding ``--no-stars``."""
    return typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False, **limits
    )


_file = partial(_flag, "Reading")
_database = partial(_flag, "Databases")
_rows = partial(_flag, "Rows")
_errors = partial(_flag, "Standard errors")
_loss = partial(_flag, "Outliers and quantiles")
_solver = partial(_flag, "Solver")
_penalty = partial(_flag, "Penalty")
_many = partial(_flag, "Many fits")
_window = partial(_flag, "Windows")
_output = partial(_flag, "Output")
_question = partial(_flag, "Question")
_layout = partial(_flag, "Layout")

Text = str | None
Texts = list[str] | None
Json = Annotated[bool, _output("Print one JSON object.", names=("--json",))]
ConfidenceLevel = Annotated[
    float | None, _output("The level of the limits; 0.95 by default.", "SHARE")
]
TablePath = Annotated[
    Text,
    _output(
        "Write the table: .xlsx, .csv, .parquet, .tex, .md or .html.",
        "FILE",
        names=("--table", "-o"),
    ),
]


@dataclass(frozen=True)
class ReadFlags:
    """The options of `lineal.read`, and the arguments of `lineal.query`."""

    format: Annotated[Text, _file("Such as csv, excel, parquet or stata.", "NAME")] = None
    sheet: Annotated[Text, _file("A sheet's name, or its number from 1.", "NAME")] = None
    encoding: Annotated[Text, _file("Such as cp1252. The default is UTF-8.", "NAME")] = None
    separator: Annotated[Text, _file("One character, or tab.", "CHAR")] = None
    decimal: Annotated[Text, _file("The decimal mark: '.' or ','.", "CHAR")] = None
    date_order: Annotated[Text, _file("dmy, mdy or ymd.", "ORDER")] = None
    header: Annotated[int | None, _file("The header's line; 0 for none.", "LINE", min=0)] = None
    names: Annotated[Texts, _file("Names for the columns.", "A,B,...")] = None
    na: Annotated[Texts, _file("A mark for a missing value. May be repeated.", "TEXT")] = None
    rows: Annotated[int | None, _file("At most this many rows of each file.", "N", min=1)] = None
    from_table: Annotated[Text, _file("The table of a DuckDB or SQLite file.", "NAME")] = None
    comment: Annotated[Text, _file("Lines that start so are not rows.", "TEXT")] = None
    text: Annotated[Texts, _file("Read as text. May be repeated.", "COL", names=("--text",))] = None
    query: Annotated[Text, _database("Read the rows of this query, and no file.", "SQL")] = None
    database: Annotated[
        Text, _database(f"Such as sqlite:///shop.db; by default, ${DATABASE_VARIABLE}.", "URI")
    ] = None


@dataclass(frozen=True)
class ColumnFlags:
    """The columns of a model, in place of a formula."""

    y: Annotated[Text, _question("The column to explain or predict.", "COL")] = None
    x: Annotated[
        Texts, _question("A column to explain it by. Repeat it; by default, all others.", "COL")
    ] = None
    degree: Annotated[
        int | None, _question("Fit a curve: 2 adds the square of each --x.", "N", min=1, max=20)
    ] = None


@dataclass(frozen=True)
class ModelFlags:
    """How to fit: the options of `lineal.fit`, and the tests to add."""

    weights: Annotated[Text, _rows("Inverse variances: a column or expression.", "COL")] = None
    frequency: Annotated[Text, _rows("Repeat counts: a column or expression.", "COL")] = None
    where: Annotated[Text, _rows("Use rows that meet it: 'year >= 2010'.", "CONDITION")] = None
    missing: Annotated[
        Literal["drop", "error"], _rows("Incomplete rows: drop (default) or error.", "ACTION")
    ] = "drop"
    singletons: Annotated[
        Literal["drop", "keep"],
        _rows("Alone in an absorbed level: drop (default) or keep.", "ACTION"),
    ] = "drop"
    vcov: Annotated[
        Literal["iid", "HC0", "HC1", "HC2", "HC3"] | None,
        _errors("iid (default), or robust: HC0 to HC3.", "NAME", case_sensitive=False),
    ] = None
    cluster: Annotated[Texts, _errors("Clustered; twice for two-way.", "COL")] = None
    repair: Annotated[
        bool, _errors("Set a two-way covariance's negative eigenvalues to 0.", names=("--repair",))
    ] = False
    newey_west: Annotated[Text, _errors("Newey-West, with a number of lags or auto.", "LAGS")] = (
        None
    )
    driscoll_kraay: Annotated[
        int | None, _errors("Driscoll-Kraay, over the periods in --time.", "LAGS", min=0)
    ] = None
    errors: Annotated[
        Literal["independent", "ar1"] | None,
        _errors("ar1 models errors that last over time.", "NAME", case_sensitive=False),
    ] = None
    time: Annotated[Text, _errors("What orders the rows, for lags and errors.", "COL")] = None
    unit: Annotated[Texts, _errors("What names a series. May be repeated.", "COL")] = None
    step: Annotated[Text, _errors("The length of one lag: 5, 1d or 1mo.", "LENGTH")] = None
    wild: Annotated[Text, _errors("A wild cluster bootstrap: 'treated = 0'.", "HYPOTHESIS")] = None
    loss: Annotated[
        Literal["squared", "huber", "mm", "median"] | None,
        _loss(
            "squared (default); huber, mm or median resist outliers.", "NAME", case_sensitive=False
        ),
    ] = None
    quantile: Annotated[
        list[float] | None, _loss("Fit a quantile, such as 0.9. May be repeated.", "Q")
    ] = None
    huber_k: Annotated[float | None, _loss("Huber's threshold; 1.345 by default.", "K")] = None
    ml: Annotated[bool, _solver("Fit random effects by ML, and not REML.", names=("--ml",))] = False
    solver: Annotated[
        Literal["auto", "normal", "qr", "pinv", "gd", "sgd", "lsmr"],
        _solver("auto (default), normal, qr, pinv, gd, sgd or lsmr.", "NAME"),
    ] = "auto"
    learning_rate: Annotated[float | None, _solver("For gd and sgd.", "RATE")] = None
    max_iter: Annotated[int | None, _solver("Most steps of gd, or epochs of sgd.", "N")] = None
    tol: Annotated[float | None, _solver("When gd or sgd stops; 0 runs every step.", "X")] = None
    seed: Annotated[int | None, _solver("For sgd, mm, folds and --wild.", "N", min=0)] = None
    precision: Annotated[
        Literal["auto", "extended"], _solver("auto (default) or extended.", "NAME")
    ] = "auto"
    threads: Annotated[int | None, _solver("The default is every core.", "N", min=1)] = None
    ridge: Annotated[Text, _penalty("Ridge: a number, or cv to choose it.", "ALPHA")] = None
    lasso: Annotated[Text, _penalty("Lasso: a number, or cv to choose it.", "ALPHA")] = None
    l1_ratio: Annotated[
        float | None, _penalty("Elastic net: the lasso's share of ALPHA.", "SHARE", min=0, max=1)
    ] = None
    standardize: Annotated[
        bool,
        _penalty(
            "Put the columns on one scale, for a penalty, gd or sgd.", names=("--standardize",)
        ),
    ] = False
    by: Annotated[Texts, _many("A fit for each value. May be repeated.", "COL")] = None
    select: Annotated[
        Literal["bic", "aic", "cv"] | None,
        _many("Fit the best subset of the terms, by bic, aic or cv.", "BY", case_sensitive=False),
    ] = None
    cv: Annotated[
        int | None, _many("Cross-validate in K folds, or choose ALPHA in K.", "K", min=2)
    ] = None


@dataclass(frozen=True)
class WindowFlags:
    """The options of a rolling fit."""

    window: Annotated[
        Text, _window("A fit for each row: 60 rows, a span as 30d, or all.", "SIZE")
    ] = None
    order: Annotated[Text, _window("The column to sort by.", "COL")] = None
    min_rows: Annotated[int | None, _window("The usable rows that a window needs.", "N", min=1)] = (
        None
    )
    keep: Annotated[Texts, _window("Carry a column along. May be repeated.", "COL")] = None
    output: Annotated[
        Text, _window("Write .csv, .xlsx or .parquet here.", "FILE", names=("--output", "-o"))
    ] = None


@dataclass(frozen=True)
class OutputFlags:
    """The files that a fit writes."""

    table: Annotated[
        Text, _output("Write the coefficients: .xlsx, .csv, .parquet, .tex, .md or .html.", "FILE")
    ] = None
    save: Annotated[Text, _output("Write the model, for predict, diagnose and plot.", "FILE")] = (
        None
    )
    plot: Annotated[Text, _output("Draw the fit or event study, as PNG, SVG or PDF.", "FILE")] = (
        None
    )
    report: Annotated[Text, _output("Write an HTML page of checks and pictures.", "FILE")] = None
    fixed_effects: Annotated[
        Text, _output("Write the absorbed effects: .csv, .xlsx or .parquet.", "FILE")
    ] = None
    random_effects: Annotated[Text, _output("Write the random effects, likewise.", "FILE")] = None
    robust_weights: Annotated[
        Text, _output("Write each row's weight under huber or mm, likewise.", "FILE")
    ] = None


@dataclass(frozen=True)
class ConformalFlags:
    """The options of `Fit.conformal`."""

    level: Annotated[float, _question("The share to cover; 0.9 by default.", "SHARE")] = 0.9
    by: Annotated[Texts, _question("Limits for each value. May be repeated.", "COL")] = None
    save: Annotated[Text, _question("Write the model with its limits.", "FILE")] = None


@dataclass(frozen=True)
class ScoreFlags:
    """The options of `Fit.score`."""

    weights: Annotated[Text, _question("Without it, rows count equally.", "COL")] = None
    own_weights: Annotated[
        bool, _question("As --weights, with the fit's own expression.", names=("--own-weights",))
    ] = False
    interval: Annotated[
        Literal["prediction", "conformal"] | None,
        _question("Count the rows within: prediction or conformal.", "KIND"),
    ] = None
    level: Annotated[float | None, _question("The interval's level.", "SHARE")] = None


@dataclass(frozen=True)
class EffectFlags:
    """Which effects or means to give, and where to put them."""

    of: Annotated[Texts, _question("A column; all by default. May be repeated.", "COL")] = None
    by: Annotated[Texts, _question("Average within each group. May be repeated.", "COL")] = None
    at: Annotated[Texts, _question("Set a column first. May be repeated.", "NAME=VALUE")] = None
    means: Annotated[
        bool, _question("The average prediction at each level.", names=("--means",))
    ] = False
    pairs: Annotated[bool, _question("The differences of those means.", names=("--pairs",))] = False
    tukey: Annotated[
        bool, _question("All pairs, with limits that hold together.", names=("--tukey",))
    ] = False
    dunnett: Annotated[
        bool, _question("The same for each level against the reference.", names=("--dunnett",))
    ] = False
    weighted: Annotated[
        bool, _question("Average with the fit's weights.", names=("--weighted",))
    ] = False
    level: ConfidenceLevel = None
    table: TablePath = None
    plot: Annotated[Text, _output("Draw the answer, as PNG, SVG or PDF.", "FILE")] = None
    along: Annotated[Text, _output("The column to draw an effect along.", "COL")] = None


@dataclass(frozen=True)
class PlotFlags:
    """Which picture to draw, and where to put it."""

    kind: Annotated[
        Text,
        _question(
            "fit, residuals, qq, scale_location or leverage, of the rows; means or effects, over "
            "them; coefficients, importance, event, random_effects, convergence or path, which "
            "need none.",
            "KIND",
            names=("--kind",),
        ),
    ] = None
    output: Annotated[
        Text, _question("The picture: .png, .svg or .pdf.", "FILE", names=("--output", "-o"))
    ] = None
    interval: Annotated[
        Literal["confidence", "prediction"] | None,
        _question("The fit's band: confidence (default) or prediction.", "KIND"),
    ] = None
    terms: Annotated[Texts, _question("A coefficient to draw. May be repeated.", "TERM")] = None
    of: Annotated[Text, _question("The column whose means or effect to draw.", "COL")] = None
    along: Annotated[Text, _question("The column to draw an effect along.", "COL")] = None
    by: Annotated[Text, _question("Draw means or effects for each group.", "COL")] = None
    at: Annotated[Texts, _question("Set a column first. May be repeated.", "NAME=VALUE")] = None


@dataclass(frozen=True)
class InvertFlags:
    """The readings and options of `Fit.invert`."""

    y: Annotated[list[float] | None, _question("A reading. May be repeated.", "VALUE")] = None
    scale: Annotated[
        Literal["model", "original"],
        _question("original: readings are before the log or sqrt.", "NAME", names=("--scale",)),
    ] = "model"
    interval: Annotated[
        Literal["prediction", "confidence"],
        _question("prediction (default), or confidence for exact readings.", "KIND"),
    ] = "prediction"
    weights: Annotated[float | None, _question("A reading's weight: m for a mean of m.", "M")] = (
        None
    )
    own_weights: Annotated[
        bool, _question("The fit's own weight at the estimate.", names=("--own-weights",))
    ] = False
    level: ConfidenceLevel = None
    table: TablePath = None


@dataclass(frozen=True)
class CompareFlags:
    """The options of `lineal.compare`."""

    title: Annotated[Texts, _layout("One for each model; the files' names by default.", "TEXT")] = (
        None
    )
    keep: Annotated[Texts, _layout("Show this term; * is any text. May be repeated.", "TERM")] = (
        None
    )
    drop: Annotated[Texts, _layout("Leave this term out. May be repeated.", "TERM")] = None
    label: Annotated[Texts, _layout("Rename a term. May be repeated.", "TERM=TEXT")] = None
    digits: Annotated[int | None, _layout("Decimal places.", "N", min=0, max=15)] = None
    stars: Annotated[bool, _layout("Mark p below 0.05, 0.01 and 0.001.", names=("--stars",))] = (
        False
    )
    statistics: Annotated[Texts, _layout("The rows at the foot: n,r2,aic.", "A,B,...")] = None
    row: Annotated[Texts, _layout("A row of your own. May be repeated.", "LABEL=A,B,...")] = None
    note: Annotated[Texts, _layout("A line under the table. May be repeated.", "TEXT")] = None
    group: Annotated[Texts, _layout("Head the next N models. May be repeated.", "TEXT=N")] = None
    caption: Annotated[Text, _layout("Make a .tex table a numbered one.", "TEXT")] = None
    table_label: Annotated[Text, _layout("The key by which LaTeX refers to it.", "KEY")] = None
    latex: Annotated[
        bool, _layout("The texts given here are LaTeX: do not escape them.", names=("--latex",))
    ] = False
    plot: Annotated[Text, _output("Draw the models' coefficients together.", "FILE")] = None


@dataclass(frozen=True)
class PredictFlags:
    """What to predict, and where to put it."""

    at: Annotated[
        Texts, typer.Option(metavar="NAME=VALUE", help="A predictor's value, in place of a file.")
    ] = None
    output: Annotated[
        Text, typer.Option("--output", "-o", metavar="FILE", help="Write .csv, .xlsx or .parquet.")
    ] = None
    interval: Annotated[
        Literal["confidence", "prediction", "conformal"] | None,
        typer.Option(metavar="KIND", help="Add limits: confidence, prediction or conformal."),
    ] = None
    level: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The interval's level; 0.95 by default.")
    ] = None
    weights: Annotated[
        Text, typer.Option(metavar="COL", help="For a prediction interval; may be a number.")
    ] = None
    keep: Annotated[
        Texts, typer.Option(metavar="COL", help="Carry a column along. May be repeated.")
    ] = None
    scale: Annotated[
        Literal["model", "original", "mean"],
        typer.Option(
            "--scale",
            metavar="NAME",
            help="original undoes a log or sqrt; mean also corrects a log.",
        ),
    ] = "model"
    unseen: Annotated[
        Literal["mean"] | None,
        typer.Option(metavar="mean", help="Give a new level the average effect."),
    ] = None
    population: Annotated[
        bool, typer.Option("--population", help="Leave out the levels' random effects.")
    ] = False
    residuals: Annotated[
        bool, typer.Option("--residuals", help="Add the response less the prediction.")
    ] = False
    own_weights: Annotated[
        bool, typer.Option("--own-weights", help="As --weights, with the fit's own expression.")
    ] = False
