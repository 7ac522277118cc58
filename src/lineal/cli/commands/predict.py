"""``lineal predict``: a saved model's predictions for files, or for values given with ``--at``."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

import polars as pl

import lineal
from lineal.cli.at_values import rows_at
from lineal.cli.flag_checks import at_most_one, given, refuse
from lineal.cli.flags import PredictFlags, ReadFlags
from lineal.cli.frame_grids import frame_text
from lineal.cli.inputs import input_rows, names_rows
from lineal.cli.paths import STANDARD_STREAM, check_outputs
from lineal.cli.scale_note import note_scale
from lineal.cli.table_output import check_rows_path, print_rows, write_table
from lineal.cli.terminal import emit, is_terminal, say
from lineal.design.column_types import column_type
from lineal.design.plan import ColumnType
from lineal.errors import OptionError, warn
from lineal.fitting.predicting.driver import Prediction
from lineal.fitting.predicting.request import PredictionRequest, read_frame_request
from lineal.fitting.predicting.statuses import AVERAGE_REMEDY, some_rows
from lineal.fitting.predicting.steps import ModelStep
from lineal.fitting.reopening import without_groups
from lineal.model.prediction import NEW_LEVEL, STATUSES, UNSEEN_LEVEL
from lineal.sources.names import AS_WRITTEN, quote
from lineal.support.messages import advice


def run_predict(
    model_path: str, paths: Sequence[str], reading: ReadFlags, flags: PredictFlags
) -> None:
    _check_flags(paths, reading, flags)
    rows = None if flags.at else input_rows(paths, reading)
    output = None if flags.output == STANDARD_STREAM else flags.output
    if output is not None:
        check_outputs({"output": output}, data=rows, models=[model_path])
        check_rows_path(output)
    loaded = lineal.load(model_path)
    request = read_frame_request(
        interval=flags.interval,
        level=flags.level,
        weights=flags.own_weights or _read_weights(flags.weights),
        scale=flags.scale,
        residuals=flags.residuals,
        random=not flags.population,
        unseen=flags.unseen,
    )
    prediction, keys = _prediction(loaded, request)
    plans = [step.model.plan for step in prediction.steps]
    read = without_groups(plans[0]) if flags.population else plans[0]
    data = rows_at(flags.at, read, keys) if flags.at else rows

    # The suffix asks for a column's text as it stands in the file, so that 00123 keeps its zeros.
    keep = tuple(dict.fromkeys(name + AS_WRITTEN for name in flags.keep or ()))
    tally = _RowTally(flags.unseen, prediction.could_average)
    with closing(prediction.frames(data, keep)) as frames:
        named = _with_kept_names(map(tally.add, frames))
        if output is not None:
            write_table(named, output)
        elif flags.at and is_terminal():
            emit(frame_text(pl.concat(named), has_keys=False))
        elif not print_rows(named):
            return  # the tally is of only some of the rows
    if flags.scale == "model":
        for plan in plans:
            note_scale(plan, "Predictions", remedy=" For those, try --scale original.")
    tally.report()


def _check_flags(paths: Sequence[str], reading: ReadFlags, flags: PredictFlags) -> None:
    either = "Give either a file of rows (- for standard input) or values such as --at x=4"
    if paths and flags.at:
        raise OptionError(either + ", not both. Each value needs an --at of its own.")
    if not names_rows(paths, reading) and not flags.at:
        raise OptionError(either + ", or else --query.")
    if flags.level is not None and not flags.interval:
        raise OptionError("--level is the level of an interval. Add --interval, or leave it out.")
    if flags.at:
        refuse(given(reading) | given(flags, "keep", "residuals"), "is for a file, not for --at.")
    at_most_one(given(flags, "weights", "own_weights"), "Give one of them.")


def _read_weights(text: str | None) -> float | str | None:
    """``--weights`` as one number for all the rows, or else as a column or an expression."""
    try:
        weight = float(text or "")
    except ValueError:
        return text
    if not 0 < weight < math.inf:
        raise OptionError(f"--weights {text} is not a weight. Give a column, or a number above 0.")
    return weight


def _prediction(
    loaded: "lineal.Fit | lineal.Fits", request: PredictionRequest
) -> tuple[Prediction, list[ColumnType]]:
    """The job for one fit or for many, and the key columns by which a row names its group."""
    if isinstance(loaded, lineal.Fit):
        model = loaded._model
        by = model.conformal.by if model.conformal and request.interval == "conformal" else ()
        others = [name for name in by if name not in model.plan.predictor_columns]
        keys = [ColumnType(name, "text") for name in others]
        return Prediction(request, [ModelStep(model, request)]), keys
    from lineal.manyfits.predictions import prediction_of

    collection = loaded._collection
    labels = [] if collection.of_responses else collection.keys.get_columns()
    return prediction_of(collection, request), [column_type(key.name, key.dtype) for key in labels]


class _RowTally:
    """Counts the rows that need a word on standard error, as their frames go by."""

    def __init__(self, unseen: str | None, could_average: bool) -> None:
        self._could_average = could_average
        self._unseen = unseen
        self._rows = 0
        self._extrapolated = 0
        self._failures: Counter[str] = Counter()

    def add(self, frame: pl.DataFrame) -> pl.DataFrame:
        statuses = frame["status"]
        self._rows += frame.height
        self._extrapolated += int(frame["extrapolated"].sum())
        self._failures.update(statuses.filter(statuses != "ok").to_list())
        return frame

    def report(self) -> None:
        if new := self._failures.pop(NEW_LEVEL, 0):
            rows = some_rows(new, self._rows, "has", "have")
            effect = "the average" if self._unseen == "mean" else "0"
            note = f"{rows} a level that the fit never saw, whose effect is taken as {effect}."
            say("note", note)
        if self._failures:
            causes = ", ".join(f"{count:,} {name}" for name, count in self._failures.most_common())
            failed = some_rows(self._failures.total(), self._rows, "has", "have")
            message = f"{failed} no prediction: {causes}."
            if self._could_average and self._failures[STATUSES[UNSEEN_LEVEL]]:
                message += " " + advice(AVERAGE_REMEDY)
            warn(message)
        if self._extrapolated:
            outside = some_rows(self._extrapolated, self._rows, "lies", "lie")
            say("note", f"{outside} outside the range that was fitted.")


def _with_kept_names(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The frames, with each kept column under the name that it is to be written with."""
    names = None
    for frame in frames:
        if names is None:
            kept = [column for column in frame.columns if column.endswith(AS_WRITTEN)]
            names = {column: _free_name(column, frame.columns) for column in kept}
        yield frame.rename(names)


def _free_name(kept: str, columns: list[str]) -> str:
    """The kept column's own name, unless a column of the predictions has that."""
    asked = kept.removesuffix(AS_WRITTEN)
    if asked not in columns:
        return asked
    name = asked + "_input"
    while name in columns or name + AS_WRITTEN in columns:
        name += "_input"
    warn(f"Predictions have a column {quote(asked)}, so yours is {quote(name)}.")
    return name
