"""``lineal fit``: one fit, or one for each group or response. `fit_windows` has ``--window``."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import lineal
from lineal.cli.commands.diagnose import print_problems
from lineal.cli.fit_options import chooses_alpha, fit_options
from lineal.cli.flag_checks import DEFAULT_LEVEL, given, refuse
from lineal.cli.flags import ColumnFlags, ModelFlags, OutputFlags, ReadFlags
from lineal.cli.frame_grids import frame_text
from lineal.cli.inputs import Input, input_rows, rereadable
from lineal.cli.json_output import fit_object, to_json
from lineal.cli.paths import check_outputs
from lineal.cli.spelling import as_flag
from lineal.cli.summaries import fit_text, fits_output
from lineal.cli.table_output import check_rows_path, check_table_path, write_table
from lineal.cli.terminal import emit
from lineal.fitting.options import read_level, read_options
from lineal.formula import Formula, parse_formula
from lineal.support.messages import number, printable


@dataclass(frozen=True)
class FitCommand:
    """The arguments and the flags of one ``lineal fit``."""

    formula: str
    paths: Sequence[str]
    columns: ColumnFlags
    reading: ReadFlags
    modelling: ModelFlags
    outputs: OutputFlags
    level: float | None
    """As it was given, if it was."""
    as_json: bool

    @property
    def confidence(self) -> float:
        """The level of the limits, checked."""
        return read_level(DEFAULT_LEVEL if self.level is None else self.level)

    @property
    def validates(self) -> bool:
        """Whether ``--cv`` asks for a table of folds, and not for the folds of a penalty."""
        return self.modelling.cv is not None and not chooses_alpha(self.modelling)


class _Addendum(NamedTuple):
    """A result that follows the summary."""

    key: str
    value: Any
    """What ``--json`` has under that key."""
    text: str


def run_fit(command: FitCommand) -> None:
    # Every mistake in the flags is found first: none must wait until a pipe has been copied.
    level = command.confidence
    options = fit_options(command.modelling)
    data = input_rows(command.paths, command.reading)
    read_options(**options)
    formula = parse_formula(command.formula).expand()
    _check_flags(command, formula, data)

    if len(quantiles := command.modelling.quantile or ()) > 1:
        del options["loss"]
        _show_many(lineal.fit_quantiles(command.formula, data, quantiles, **options), command)
    elif command.modelling.by:
        _show_many(
            lineal.fit_groups(command.formula, data, command.modelling.by, **options), command
        )
    elif len(formula.responses) > 1:
        _show_many(lineal.fit_many(command.formula, data, **options), command)
    else:
        outputs = command.outputs
        of_rows = given(outputs, "plot", "report", "robust_weights")
        rereads = command.validates or command.modelling.wild or of_rows
        with rereadable(data) if rereads else nullcontext(data) as data:
            addenda = [_cross_validation(command, data, options)] if command.validates else []
            if by := command.modelling.select:
                fit = lineal.select(command.formula, data, by, **options)
            else:
                fit = lineal.fit(command.formula, data, **options)
            if command.modelling.wild:
                addenda.append(_wild_test(fit, data, command.modelling))
            # The model and the summary come first, so that a failed picture loses no long fit.
            _show_one(fit, addenda, command, level)
            _draw_one(fit, data, outputs)
            if not command.as_json:
                degree = None if command.columns.y is None else command.columns.degree or 1
                print_problems(fit, data, degree)


def _check_flags(command: FitCommand, formula: Formula, data: Input) -> None:
    outputs = command.outputs
    check_rows_path(outputs.fixed_effects)
    if not formula.absorbed:
        refuse(given(outputs, "fixed_effects"), "needs effects to absorb: 'y ~ x | firm'.")

    check_rows_path(outputs.random_effects)
    if not formula.random:
        for_mixed = given(outputs, "random_effects")
        if command.modelling.errors != "ar1":
            for_mixed |= given(command.modelling, "ml")
        refuse(for_mixed, "needs a random term: 'y ~ x + (1 | g)'.")
    check_rows_path(outputs.robust_weights)
    if command.modelling.loss not in ("huber", "mm"):
        refuse(given(outputs, "robust_weights"), "needs --loss huber or --loss mm.")

    for_one_fit = [*given(outputs, "report", "fixed_effects", "random_effects", "robust_weights")]
    for_one_fit += given(command.modelling, "wild", "select")
    if command.validates:
        for_one_fit.append("cv")
    remedy = "Leave it out, or fit one at a time."
    if len(formula.responses) > 1:
        for_one_fit += given(command.modelling, "by")
        refuse(for_one_fit, f"is for one fit, and several responses make many. {remedy}")
    elif len(command.modelling.quantile or ()) > 1:
        for_one_fit += given(command.modelling, "by")
        refuse(for_one_fit, f"is for one fit, and several quantiles make many. {remedy}")
    elif command.modelling.by:
        refuse(for_one_fit, f"is for one fit, and --by makes many. {remedy}")

    check_table_path(outputs.table)
    check_outputs(given(outputs), data=data)
    if outputs.plot is not None:
        from lineal.plots.choosing import check_plot_path

        check_plot_path(outputs.plot)


def _cross_validation(command: FitCommand, data: Input, options: dict[str, Any]) -> _Addendum:
    flags = command.modelling
    assert flags.cv is not None
    without_vcov = {name: value for name, value in options.items() if name != "vcov"}
    folds = lineal.cross_validate(
        command.formula,
        data,
        folds=flags.cv,
        seed=flags.seed or 0,
        select=flags.select,
        **without_vcov,
    )
    mean: Any = folds["rmse"].mean()
    rmse = number(math.nan if mean is None else mean)
    heading = f"Cross-validation: mean RMSE {rmse} over {folds.height:,} folds"
    return _Addendum("cross_validate", folds.to_dicts(), f"{heading}\n{frame_text(folds)}")


def _wild_test(fit: lineal.Fit, data: Input, flags: ModelFlags) -> _Addendum:
    assert flags.wild is not None
    test = fit.wild_test(flags.wild, data, seed=flags.seed or 0)
    heading = f"Wild cluster bootstrap of {printable(flags.wild)}"
    figures = f"t = {test.statistic:.2f}, p = {number(test.p, 3)}, from {test.draws:,} draws"
    return _Addendum("wild_test", test, f"{heading}: {figures}")


def _show_one(fit: lineal.Fit, addenda: list[_Addendum], command: FitCommand, level: float) -> None:
    """Write the model and its tables, and print the summary."""
    outputs = command.outputs
    if outputs.save is not None:
        fit.save(outputs.save)
    if outputs.table is not None:
        write_table([fit.table(level)], outputs.table)
    if outputs.fixed_effects is not None:
        write_table([fit.fixed_effects()], outputs.fixed_effects)
    if outputs.random_effects is not None:
        write_table([fit.random_effects()], outputs.random_effects)
    if command.as_json:
        emit(to_json(fit_object(fit, level) | {each.key: each.value for each in addenda}))
    else:
        emit("\n\n".join([fit_text(fit, level), *(each.text for each in addenda)]))


def _draw_one(fit: lineal.Fit, data: Input, outputs: OutputFlags) -> None:
    """Write the picture, the report and the robust weights, which read the rows again."""
    if outputs.robust_weights is not None:
        import polars as pl

        weights = pl.Series("weight", fit.robust_weights(data), nan_to_null=True)
        write_table([weights.to_frame().with_row_index("row", offset=1)], outputs.robust_weights)
    if outputs.plot is not None:
        from lineal.plots.choosing import save_plot
        from lineal.plots.event_plot import periods

        kind = "event" if periods(fit._model.solution.coding) else "fit"
        save_plot(fit._model, data, outputs.plot, kind)
    if outputs.report is not None:
        from lineal.text.report import write_report

        write_report(fit._model, data, outputs.report, front=as_flag)


def _show_many(fits: "lineal.Fits", command: FitCommand) -> None:
    """Write the models and their table, print them, and last draw them."""
    outputs = command.outputs
    if outputs.save is not None:
        fits.save(outputs.save)
    if outputs.table is not None:
        write_table([fits.table(command.confidence)], outputs.table)
    emit(fits_output(fits, as_json=command.as_json, level=command.level))
    if outputs.plot is not None:
        from matplotlib.figure import Figure

        from lineal.plots.choosing import save_figure
        from lineal.plots.many_fits_plot import plot_many

        figure = plot_many(fits._collection, None, command.confidence, ax=None, new=Figure)
        save_figure(figure, outputs.plot)
