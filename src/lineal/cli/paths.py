"""The files that a command reads and writes, checked before any long work."""

import os
from collections.abc import Mapping, Sequence

import lineal
from lineal.cli.flag_checks import flag_of
from lineal.cli.inputs import Input, stored_in
from lineal.errors import OptionError, OutputError
from lineal.sources.files.paths import expand
from lineal.support.output import check_output

STANDARD_STREAM = "-"
"""The path that stands for standard input or, after ``-o``, for standard output."""


def load_one(path: str) -> "lineal.Fit":
    """The fit in a model file, for a command that cannot take many."""
    loaded = lineal.load(path)
    if not isinstance(loaded, lineal.Fit):
        raise OptionError(f"{path} holds many fits, and this takes a file of one.")
    return loaded


def check_outputs(
    outputs: Mapping[str, str | None], *, data: Input | None = None, models: Sequence[str] = ()
) -> None:
    """Refuse an output that cannot be written, or is an input, or is another output too.

    `outputs` has each path under the name of its flag, or None if that was not given.
    """
    files = expand(stored_in(data))
    inputs = ["/dev/stdin" if path == STANDARD_STREAM else path for path in files]
    inputs += map(os.path.expanduser, models)
    writers = {}
    if os.path.isfile("/dev/stdout"):  # the shell has sent it to a file
        writers[os.path.realpath("/dev/stdout")] = "standard output"
    for name, path in outputs.items():
        if path is None:
            continue
        flag = flag_of(name)
        if path in ("", STANDARD_STREAM):
            raise OptionError(f"{flag} needs the name of a file, not {path!r}.")
        check_output(path, inputs)
        first_writer = writers.setdefault(os.path.realpath(os.path.expanduser(path)), flag)
        if first_writer != flag:
            raise OutputError(
                f"{first_writer} and {flag} both name {path}. Give each its own file."
            )
