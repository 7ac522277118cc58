"""``lineal predict`` and ``lineal score``."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from typing import Any

import polars as pl

import lineal
from lineal.cli.flags import Reading, given, refuse
from lineal.cli.paths import check_outputs, input_files
from lineal.cli.points import read_points
from lineal.cli.results import score_text, to_json
from lineal.cli.tables import check_table_path, print_table, write_table
from lineal.cli.terminal import emit, say
from lineal.design import Plan
from lineal.errors import OptionError, warn
from lineal.fitting.predicting.driver import Prediction
from lineal.fitting.predicting.request import read_frame_request
from lineal.fitting.predicting.steps import ModelStep
from lineal.manyfits.predictions import prediction_of
from lineal.sources.names import AS_WRITTEN, quote


def run_predict(
    model_path: str,
    paths: Sequence[str],
    reading: Reading,
    at: Sequence[str],
    output: str | None,
    interval: str | None,
    level: float | None,
    weights: str | None,
    keep: Sequence[str],
    scale: str = "model",
    residuals: bool = False,
    own_weights: bool = False,
) -> None:
    if bool(paths) == bool(at):
        raise OptionError(
            "Give either a file of rows (- for standard input) or values such as --at x=4"
            + (", not both. Each value needs an --at of its own." if at else ".")
        )
    if level is not None and not interval:
        raise OptionError("--level is the level of an interval. Add --interval, or leave it out.")
    if at:
        of_files = {"keep": keep, "residuals": residuals}
        refuse(
            given(reading) | {k: v for k, v in of_files.items() if v},
            "is for a file, not for --at.",
        )
    if own_weights and weights is not None:
        raise OptionError("--weights and --own-weights contradict each other. Give one of them.")
    output = None if output == "-" else output
    if output is not None:
        check_outputs({"output": output}, paths, model_path)
        check_table_path(output)
    loaded = lineal.load(model_path)
    carried = tuple(dict.fromkeys(name + AS_WRITTEN for name in keep))
    counts: Counter[str] = Counter()
    level, own = 0.95 if level is None else level, own_weights or _weights(weights)
    request = read_frame_request(
        interval=interval, level=level, weights=own, scale=scale, residuals=residuals
    )
    if isinstance(loaded, lineal.Fit):
        prediction = Prediction(request, [ModelStep(loaded._model, request)])
    else:
        refuse({"at": at} if at else {}, f"is for one fit, and {model_path} holds many.")
        prediction = prediction_of(loaded._collection, request)
    plan = prediction.steps[0].model.plan
    data = read_points(at, plan) if at else input_files(paths, reading)
    frames: Any = prediction.frames(data, carried)
    with closing(frames):
        named = _named(_counted(frames, counts))
        if output is not None:
            write_table(named, output)
        elif not print_table(named):
            return
    if scale == "model":
        note_scale(plan, "Predictions")
    _warn_of(counts)


def run_score(
    model_path: str, paths: Sequence[str], reading: Reading, weights: str | None, as_json: bool
) -> None:
    fit = load_one(model_path)
    score = fit.score(input_files(paths, reading), weights)
    emit(to_json(asdict(score)) if as_json else score_text(score))
    note_scale(fit._model.plan, "Errors")


def load_one(path: str) -> lineal.Fit:
    if not isinstance(fit := lineal.load(path), lineal.Fit):
        raise OptionError(f"{path} holds many fits, and this takes a file of one.")
    return fit


def _weights(text: str | None) -> float | str | None:
    try:
        weight = float(text or "")
    except ValueError:
        return text
    if not 0 < weight < math.inf:
        raise OptionError(f"--weights {text} is not a weight. Give a column, or a number above 0.")
    return weight


def _counted(frames: Iterable[pl.DataFrame], counts: Counter[str]) -> Iterator[pl.DataFrame]:
    for frame in frames:
        counts["rows"] += frame.height
        counts["extrapolated"] += int(frame["extrapolated"].sum())
        counts.update(frame["status"].filter(frame["status"] != "ok").to_list())
        yield frame


def _named(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Give kept columns their names, but for one that a column of the predictions has."""
    names: dict[str, str] = {}
    for frame in frames:
        for key in frame.columns:
            if key.endswith(AS_WRITTEN) and key not in names:
                name = asked = key.removesuffix(AS_WRITTEN)
                while name in frame.columns or (name != asked and name + AS_WRITTEN in frame):
                    name += "_input"
                if name != asked:
                    warn(f"Predictions have a column {quote(asked)}, so yours is {quote(name)}.")
                names[key] = name
        yield frame.rename(names)


def note_scale(plan: Plan, subject: str) -> None:
    [response] = plan.responses
    expression = plan.variables[response.variable].expression
    if expression is not None and (expression.column is None or response.kind != "linear"):
        say(
            "note",
            f"{subject} are on the transformed scale of {response.name}, not in the units of "
            f"{' or '.join(expression.columns)}.",
        )


def _warn_of(counts: Counter[str]) -> None:
    rows, extrapolated = counts.pop("rows"), counts.pop("extrapolated")
    if counts:
        causes = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
        warn(f"{counts.total():,} of {rows:,} rows have no prediction: {causes}.")
    if extrapolated:
        say("note", f"{extrapolated:,} of {rows:,} rows lie outside the range that was fitted.")
