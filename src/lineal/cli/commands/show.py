"""``lineal show``: prints what ``lineal fit`` printed when it saved a model."""

import lineal
from lineal.cli.json_output import fit_object, to_json
from lineal.cli.summaries import fit_text, fits_output
from lineal.cli.terminal import emit


def run_show(model_path: str, *, as_json: bool) -> None:
    loaded = lineal.load(model_path)
    if isinstance(loaded, lineal.Fit):
        emit(to_json(fit_object(loaded)) if as_json else fit_text(loaded))
    else:
        emit(fits_output(loaded, as_json=as_json))
