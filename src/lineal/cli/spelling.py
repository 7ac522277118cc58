"""How the command spells the options that messages name. See `lineal.messages`."""

import shlex
from dataclasses import fields

from lineal.cli.flags import Modelling, Outputs, Reading, Windows, flag_of
from lineal.messages import Option, spell

FLAGS = {
    **{f.name: flag_of(f.name) for g in (Reading, Modelling, Windows, Outputs) for f in fields(g)},
    "interval": "--interval",
    "level": "--level",
    **{name: flag_of(name) for name in ("of", "at", "along", "scale", "own_weights")},
    **{name: flag_of(name) for name in ("keep", "drop", "digits", "statistics")},
    "epochs": "--max-iter",
    "folds": "--cv",
}
"""The options that a flag sets. A value, if the message gives one, follows the flag."""

PHRASES = {
    "standardize": "--standardize",
    "penalty": "--ridge or --lasso",
    "predict_frame": "lineal predict",
    "pairs": "--pairs",
    "means": "--pairs and an --at for each",
}
"""The options, classes and functions that the command words in its own way."""


def as_flag(option: Option) -> str | None:
    """The command's `Front`: an option's flag, or None if the command cannot set it."""
    if option.name in PHRASES:
        return PHRASES[option.name]
    flag = FLAGS.get(option.name)
    return flag if flag is None or option.value is None else f"{flag} {shlex.quote(option.value)}"


def with_flags(message: str) -> str:
    return spell(message, as_flag)
