"""Writes the manual's page of benchmarks from what one run recorded."""

import datetime
import platform
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from itertools import groupby
from pathlib import Path
from typing import Any

import psutil

from lineal.kernels import backend

Record = Mapping[str, Any]
"""One figure: its `heading`, `what`, `value`, and any `unit` or `verdict`."""

_PEERS = (
    "scikit-learn",
    "scikit-learn-intelex",
    "statsmodels",
    "polars-ds",
    "pyfixest",
    "polars",
    "numpy",
)
_A_RACE = "times as fast"


def page(parts: Mapping[str, tuple[str, Sequence[Record]]]) -> str:
    """The Markdown. Each part has its description and its records."""
    every = [record for _, records in parts.values() for record in records]
    lost = [each for each in every if _A_RACE in each["what"] and each["value"] < 1]
    missed = [each for each in every if each.get("verdict", "").endswith("MISSED")]
    sections = [
        f"### {name.capitalize()}\n\n{description}\n\n{_table(records)}"
        for name, (description, records) in parts.items()
        if records
    ]
    return (
        Path(__file__)
        .with_name("page.md")
        .read_text(encoding="utf-8")
        .format(
            machine=_machine(),
            lost=_table(lost),
            missed=_table(missed),
            parts="\n\n".join(sections),
        )
    )


def _machine() -> str:
    processor = platform.processor() or platform.machine()
    if (info := Path("/proc/cpuinfo")).exists():
        names = [line for line in info.read_text().splitlines() if line.startswith("model name")]
        processor = names[0].partition(":")[2].strip() if names else processor
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in _PEERS)
    return (
        f"{datetime.date.today()}, on {backend.usable_cores()} cores of an {processor} with "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB (kernels: {backend.describe()}), "
        f"against {versions}"
    )


def _table(records: Iterable[Record]) -> str:
    lines = ["| work | figure | value | target |", "| --- | --- | --- | --- |"]
    for heading, run in groupby(records, lambda record: record["heading"]):
        for i, record in enumerate(run):
            value = record["value"]
            shown = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
            cells = (
                "" if i else heading,
                record["what"],
                shown + record.get("unit", ""),
                record.get("verdict", ""),
            )
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines)
