"""``lineal diagnose``, and the short form of it with which ``lineal fit`` ends on a terminal."""

import sys
from collections.abc import Sequence
from typing import Any

import lineal
from lineal.cli.flags import ReadFlags
from lineal.cli.json_output import to_json
from lineal.cli.paths import input_files, load_one
from lineal.cli.spelling import as_flag
from lineal.cli.terminal import emit
from lineal.errors import UnavailableError
from lineal.kinds import Feature, offers
from lineal.sources import Files
from lineal.sources.files.paths import expand
from lineal.sources.files.unpack import is_pipe
from lineal.support.messages import counted

_MOST_ROWS = 100_000
"""Up to so many, the checks take too little time to notice."""


def run_diagnose(
    model_path: str, paths: Sequence[str], reading: ReadFlags, *, as_json: bool
) -> None:
    diagnosis = _diagnosis(load_one(model_path), input_files(paths, reading))
    if not as_json:
        emit(repr(diagnosis))
        return
    members: dict[str, Any] = dict(vars(diagnosis))
    for name in ("collinearity", "influential", "outliers"):
        members[name] = members[name].to_dicts()
    emit(to_json(members))


def _diagnosis(fit: lineal.Fit, data: Files) -> "lineal.Diagnosis":
    from lineal.fitting.examining import diagnose

    return diagnose(fit._model, data, weights=None, front=as_flag)


def print_problems(fit: lineal.Fit, data: Files, may_add_degree: bool) -> None:
    """A line for each problem, if a person is reading and the rows are few and can be read again.

    `may_add_degree` says that the fit came from ``--y``, and has no powers yet.
    """
    is_terminal = sys.stdout is not None and sys.stdout.isatty()
    if not is_terminal or fit._model.row_counts.read > _MOST_ROWS:
        return
    if not offers(Feature.DIAGNOSTICS, fit._model.solution) or any(
        map(is_pipe, expand(data.paths))
    ):
        return
    try:
        findings = _diagnosis(fit, data).findings
    except UnavailableError:  # as for a perfect fit, whose summary says so
        return
    problems = [finding for finding in findings if finding.status == "problem"]
    if not problems:
        return
    lines = ["", f"Checking the fit found {counted(len(problems), 'problem')}:"]
    for finding in problems:
        remedy = finding.advice
        if may_add_degree and finding.topic == "Curvature":
            remedy = "Try --degree 2."
        lines.append(f"- {finding.topic}: {finding.text} {remedy}")
    emit("\n".join(lines))
