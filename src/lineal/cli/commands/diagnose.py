"""``lineal diagnose``, and the short form of it with which ``lineal fit`` ends on a terminal."""

from collections.abc import Sequence
from typing import Any

import lineal
from lineal.cli.flags import ReadFlags
from lineal.cli.inputs import Input, input_rows
from lineal.cli.json_output import to_json
from lineal.cli.paths import load_one
from lineal.cli.spelling import as_flag
from lineal.cli.terminal import emit, is_terminal
from lineal.errors import UnavailableError
from lineal.kinds import Feature, offers
from lineal.sources import Files
from lineal.sources.files.paths import expand
from lineal.sources.files.unpack import is_pipe
from lineal.support.messages import counted

_MOST_ROWS = 100_000
"""Up to so many, the checks take too little time to notice."""
_DEGREES_TO_RAISE = (1, 2)
"""Past a cubic, another power is seldom the remedy."""


def run_diagnose(
    model_path: str, paths: Sequence[str], reading: ReadFlags, *, as_json: bool
) -> None:
    diagnosis = _diagnosis(load_one(model_path), input_rows(paths, reading))
    if not as_json:
        emit(repr(diagnosis))
        return
    members: dict[str, Any] = dict(vars(diagnosis))
    for name in ("collinearity", "influential", "outliers"):
        members[name] = members[name].to_dicts()
    emit(to_json(members))


def _diagnosis(fit: lineal.Fit, data: Input) -> "lineal.Diagnosis":
    from lineal.fitting.examining import diagnose

    return diagnose(fit._model, data, weights=None, front=as_flag)


def print_problems(fit: lineal.Fit, data: Input, degree: int | None) -> None:
    """A line for each problem, if a person is reading and the rows are few and can be read again.

    A fit that came from ``--y`` has a `degree`.
    """
    if not is_terminal() or fit._model.row_counts.read > _MOST_ROWS:
        return
    if not isinstance(data, Files):  # A query of few rows may yet be a long one to run.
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
        if degree in _DEGREES_TO_RAISE and finding.topic == "Curvature":
            remedy = f"Try --degree {degree + 1}."
        lines.append(f"- {finding.topic}: {finding.text} {remedy}")
    emit("\n".join(lines))
