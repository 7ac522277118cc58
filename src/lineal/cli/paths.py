"""The files that a command reads and writes, checked before any long work."""

import os
import signal
from collections.abc import Mapping, Sequence

from lineal.cli.flags import Reading, flag_of, given
from lineal.errors import OptionError, OutputError
from lineal.output import check_output
from lineal.sources import Files, read
from lineal.sources.files.paths import expand


def input_files(paths: Sequence[str], flags: Reading) -> Files:
    options = given(flags)
    if flags.names:
        options["names"] = [name for names in flags.names for name in names.split(",")]
    if hasattr(signal, "siginterrupt"):
        # Polars makes system calls restart after Ctrl-C, so a wait on a pipe would go on.
        signal.siginterrupt(signal.SIGINT, True)
    return read(paths, **options)


def check_outputs(outputs: Mapping[str, str], inputs: Sequence[str], *others: str) -> None:
    """Each output, by its flag, can be written and is neither an input nor another output."""
    read_from = ["/dev/stdin" if path == "-" else path for path in expand(inputs)]
    read_from += map(os.path.expanduser, others)
    taken = (
        {os.path.realpath("/dev/stdout"): "standard output"}
        if os.path.isfile("/dev/stdout")
        else {}
    )
    for name, path in outputs.items():
        if path in ("", "-"):
            raise OptionError(f"{flag_of(name)} needs the name of a file, not {path!r}.")
        check_output(path, read_from)
        first = taken.setdefault(os.path.realpath(os.path.expanduser(path)), flag_of(name))
        if first != flag_of(name):
            raise OutputError(
                f"{first} and {flag_of(name)} both name {path}. Give each its own file."
            )
