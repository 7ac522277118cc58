"""``lineal plot``: writes any picture of a saved model."""

from collections.abc import Sequence
from contextlib import nullcontext

from matplotlib.figure import Figure

import lineal
from lineal.cli.flag_checks import DEFAULT_LEVEL, given, refuse, values_by_name
from lineal.cli.flags import PlotFlags, ReadFlags
from lineal.cli.inputs import Input, input_rows, names_rows, rereadable
from lineal.cli.paths import check_outputs
from lineal.errors import OptionError
from lineal.plots.choosing import check_plot_path, needs_rows, read_kind, save_figure, save_plot


def run_plot(model_path: str, paths: Sequence[str], reading: ReadFlags, flags: PlotFlags) -> None:
    if flags.output is None:
        raise OptionError("Name the picture's file, such as -o picture.png.")
    data = input_rows(paths, reading) if names_rows(paths, reading) else None
    check_outputs({"output": flags.output}, data=data, models=[model_path])
    check_plot_path(flags.output)
    loaded = lineal.load(model_path)
    if not isinstance(loaded, lineal.Fit):
        _plot_many(loaded, data, flags, flags.output)
        return

    kind = read_kind(flags.kind or ("fit" if data or flags.interval else "coefficients"))
    choices = given(flags, "terms", "of", "along", "by", "interval")
    if flags.at:
        choices["at"] = values_by_name(flags.at, loaded._model.plan.predictor_columns)
    if not needs_rows(kind):
        save_plot(loaded._model, None, flags.output, kind, choices)
        return
    if data is None:
        raise OptionError(
            f"A saved model keeps no rows, and the {kind} plot needs them. Name the data's file "
            "after the model's, or give --query."
        )
    with rereadable(data) as data:
        save_plot(loaded._model, data, flags.output, kind, choices)


def _plot_many(fits: "lineal.Fits", data: Input | None, flags: PlotFlags, output: str) -> None:
    from lineal.plots.many_fits_plot import plot_many

    collection = fits._collection
    drawn = "fit" if data else "coefficients"
    is_as_asked = read_kind(flags.kind or drawn) == drawn
    if not collection.of_quantiles and (data or not is_as_asked):
        raise OptionError("A file of many fits draws only its coefficients, and takes no data.")
    if not is_as_asked:
        raise OptionError(
            "A file of quantiles has two pictures: their band (--kind fit) if you name the data, "
            "and their coefficients if you do not."
        )
    refuse(given(flags, "of", "along", "by", "at", "interval"), "is for a file of one fit.")
    with rereadable(data) if data else nullcontext() as data:
        figure = plot_many(collection, flags.terms, DEFAULT_LEVEL, None, Figure, data)
    save_figure(figure, output)
