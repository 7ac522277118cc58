"""Lets a subcommand take its flags in records, where Typer knows only single parameters."""

import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any

from typer.core import TyperCommand

from lineal.cli.help_page import write_help
from lineal.errors import OptionError


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each parameter that is a dataclass replaced by that class's fields.

    Typer makes a flag of each field. When the command runs, they are gathered into records again.
    """
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            flat += inspect.signature(groups[parameter.name]).parameters.values()
        else:
            flat.append(parameter)
    # Only among keywords may a parameter without a default follow one that has one.
    flat = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in flat]

    @wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            own = {field.name: values.pop(field.name) for field in fields(group)}
            values[name] = group(**own)
        command(**values)

    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


class Subcommand(TyperCommand):
    """Refuses a second ``--where``, say, which would otherwise replace the first in silence.

    It also has lineal's own page of help, since Typer's shows Python's types.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, flags_as_given = self.make_parser(ctx).parse_args(list(args))
        for flag, count in Counter(flags_as_given).items():
            if count > 1 and not flag.multiple:
                raise OptionError(f"{flag.opts[0]} is given {count} times. Give it once.")
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        write_help(self, ctx, formatter)
