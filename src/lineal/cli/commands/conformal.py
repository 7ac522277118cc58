"""``lineal conformal``: learns limits for a saved model from held-out rows."""

from collections.abc import Sequence

from lineal.cli.flags import ConformalFlags, ReadFlags
from lineal.cli.inputs import input_rows
from lineal.cli.paths import check_outputs, load_one
from lineal.cli.summaries import fit_text
from lineal.cli.terminal import emit
from lineal.errors import OptionError


def run_conformal(
    model_path: str, paths: Sequence[str], reading: ReadFlags, flags: ConformalFlags
) -> None:
    if flags.save is None:
        raise OptionError(
            "Name the file for the model with its limits, such as --save ranged.json."
        )
    data = input_rows(paths, reading)
    check_outputs({"save": flags.save}, data=data)
    fit = load_one(model_path).conformal(data, flags.level, flags.by)
    fit.save(flags.save)
    emit(fit_text(fit))
