"""``lineal show``: prints what ``lineal fit`` printed when it saved a model."""

import lineal
from lineal.cli.json_output import fit_object, to_json
from lineal.cli.paths import load_one
from lineal.cli.summaries import fit_text, fits_output
from lineal.cli.terminal import emit
from lineal.errors import OptionError


def run_show(model_path: str, *, as_json: bool, dialect: str | None = None) -> None:
    if dialect is not None:
        if as_json:
            raise OptionError("Give --sql or --json, and not both.")
        emit(load_one(model_path).to_sql(dialect))
        return
    loaded = lineal.load(model_path)
    if isinstance(loaded, lineal.Fit):
        emit(to_json(fit_object(loaded)) if as_json else fit_text(loaded))
    else:
        emit(fits_output(loaded, as_json=as_json))
