"""Lays out a subcommand's ``--help`` for a beginner: examples, the common flags, then the rest."""

from collections import defaultdict
from inspect import cleandoc
from typing import Any

_COMMON = ("y", "x", "degree", "where", "sheet", "plot", "report", "save", "table")
"""The flags of ``lineal fit`` that a first fit is likely to need, in the order that it would."""


def write_help(command: Any, ctx: Any, formatter: Any) -> None:
    """The command's docstring keeps its own lines, so that its examples can be copied."""
    arguments = [each for each in command.get_params(ctx) if each.param_type_name == "argument"]
    usage = [
        word if each.required or word.startswith("[") else f"[{word}]"
        for each in arguments
        for word in each.metavar.split()
    ]
    formatter.write_usage(ctx.command_path, " ".join([*usage, "[FLAGS]"]))
    formatter.write(f"\n{cleandoc(command.help)}\n")
    sections = {"Arguments": [(each.metavar, each.help) for each in arguments]}
    sections |= _flags_by_panel(command, ctx)
    for title, rows in sections.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows)


def _flags_by_panel(command: Any, ctx: Any) -> dict[str, list[tuple[str, str]]]:
    """Each flag as it is typed, with its help."""
    flags = {
        each.name: each for each in command.get_params(ctx) if each.param_type_name == "option"
    }
    panels = defaultdict(list)
    if "x" in flags:
        panels["Common flags"] = [_entry(flags.pop(name)) for name in _COMMON]
    del flags["help"]
    for flag in flags.values():
        panels[flag.rich_help_panel or "Flags"].append(_entry(flag))
    return panels


def _entry(flag: Any) -> tuple[str, str]:
    spellings = ", ".join(sorted(flag.opts, key=len))
    return (spellings if flag.is_flag else f"{spellings} {flag.metavar}"), flag.help
