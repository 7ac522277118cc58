"""``lineal invert``: the x at which a saved straight line gives each reading."""

import polars as pl

from lineal.cli.flag_checks import DEFAULT_LEVEL, at_most_one, given
from lineal.cli.flags import InvertFlags
from lineal.cli.paths import check_outputs, load_one
from lineal.cli.table_output import check_table_path, show_table
from lineal.errors import OptionError


def run_invert(model_path: str, flags: InvertFlags, *, as_json: bool) -> None:
    if not flags.y:
        raise OptionError("Give a reading, such as --y 4.2.")
    at_most_one(given(flags, "weights", "own_weights"), "Give one of them.")
    check_table_path(flags.table)
    check_outputs(given(flags, "table"), models=[model_path])
    found = load_one(model_path).invert(
        flags.y,
        DEFAULT_LEVEL if flags.level is None else flags.level,
        interval=flags.interval,
        weights=flags.own_weights or flags.weights,
        scale=flags.scale,
    )
    table = pl.DataFrame({"reading": flags.y, **vars(found)}).fill_nan(None)
    show_table(table, path=flags.table, as_json=as_json)
