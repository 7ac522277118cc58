"""How the command spells the options that messages name. See `lineal.support.messages`."""

import shlex
from dataclasses import fields

from lineal.cli.flag_checks import flag_of
from lineal.cli.flags import ModelFlags, OutputFlags, PredictFlags, ReadFlags, WindowFlags
from lineal.support.messages import Option, spell

_NAMED_ALIKE = [
    *(
        field.name
        for group in (ReadFlags, ModelFlags, WindowFlags, OutputFlags, PredictFlags)
        for field in fields(group)
    ),
    *("of", "along", "terms", "kind"),  # of lineal effects and lineal plot
    *("drop", "digits", "statistics"),  # of lineal compare
]
FLAGS = {name: flag_of(name) for name in _NAMED_ALIKE} | {"epochs": "--max-iter", "folds": "--cv"}
"""The options that a flag sets. A value, if the message gives one, follows the flag."""

PHRASES = {
    "standardize": "--standardize",
    "query": "--query and --database",
    "database_table": "--from-table",
    "penalty": "--ridge or --lasso",
    "predict_frame": "lineal predict",
    "fits_table": "the --table of lineal fit",
    "tukey": "--tukey",
    "repair": "--repair",
    "weighted": "--weighted",
    "conformal": "lineal conformal",
    "score": "lineal score",
    "means": "--pairs and an --at for each",
}
"""The options, classes and functions that the command words in its own way."""


def as_flag(option: Option) -> str | None:
    """The command's `Front`: an option's flag, or None if the command cannot set it."""
    if option.name in PHRASES:
        return PHRASES[option.name]
    if option.name == "formula":  # In double quotes, a shell would run its backticks.
        return shlex.quote(option.value or "")
    flag = FLAGS.get(option.name)
    if flag is None or option.value is None:
        return flag
    return f"{flag} {shlex.quote(option.value)}"


def with_flags(message: str) -> str:
    """The message, with the options that it names spelled as flags."""
    return spell(message, as_flag)
