"""Measures how far a model's predictions are from the responses of some rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from lineal.design import Rows, Selection, read_weights
from lineal.design.screening import check_weights
from lineal.design.tiles import combine_columns
from lineal.errors import DataError, OptionError
from lineal.fitting.options import is_boolean, one_of, read_level
from lineal.fitting.predicting.driver import own_weights, warn_of_unit_weights
from lineal.fitting.predicting.request import PredictionRequest
from lineal.fitting.predicting.statuses import STATUS_ADVICE, StatusCounts
from lineal.fitting.predicting.steps import BatchAnswers, ModelStep
from lineal.kernels import Array
from lineal.model import Model
from lineal.model.prediction import MISSING, NOT_ESTIMABLE, OK
from lineal.model.score import Errors, Score
from lineal.solvers import Solution
from lineal.support.messages import option


def score(model: Model, data: Any, weights: Any, interval: Any = None, level: Any = None) -> Score:
    """The errors of the predictions, over the rows that have both a response and a prediction."""
    solution = model.solution
    step = ModelStep(model, _request(interval, level))
    if interval == "prediction" and model.selection.weights is not None and weights is None:
        warn_of_unit_weights(is_many=False)
    outside = np.zeros(2)
    response = _response_about_its_origin(solution)
    errors = Errors()
    counts = StatusCounts()
    if is_boolean(weights):
        to_read = own_weights(model, "score") if weights else None
    else:
        to_read = read_weights(weights, "weights")
    with step.open(data, Selection(weights=to_read)) as feed:
        for batch in feed.batches():
            rows = batch.rows
            row_weights = np.ones(rows.count) if rows.weights is None else rows.weights
            check_weights("weight", row_weights, np.True_, batch)
            answers = step.answer(rows)
            _mark_unscorable(answers, row_weights)
            counts.add(answers.status)

            used = (answers.status == OK) & (row_weights > 0)
            y = _evaluated(response, solution, rows)[used]
            residuals = np.ldexp(answers.numbers["residual"][used], -solution.exponent)
            errors = errors.plus(Errors.of(y, residuals, row_weights[used]))
            if interval:
                outside += _outside(answers.numbers)[:, used] @ row_weights[used]
    if not errors.n:
        needed = "a prediction with limits" if interval else "a prediction"
        raise DataError(
            f"No row of {feed.name} ({counts.total:,} in all) has both a response and {needed}, "
            "so there is nothing to score. " + STATUS_ADVICE
        )
    counts.warn("was not scored", "were not scored")
    found = errors.score(solution.exponent)
    if not interval:
        return found
    below, above = (outside / errors.weight).tolist()
    return replace(
        found, coverage=1 - float(outside.sum()) / errors.weight, below=below, above=above
    )


def _mark_unscorable(answers: BatchAnswers, weights: Array) -> None:
    """A row may have a prediction, and yet no weight, no response or no limits."""
    status = answers.status
    status[np.isnan(weights)] = MISSING
    status[(status == OK) & np.isnan(answers.numbers["residual"])] = MISSING
    if "lower" in answers.numbers:
        status[(status == OK) & (weights > 0) & np.isnan(answers.numbers["lower"])] = NOT_ESTIMABLE


def _request(interval: Any, level: Any) -> PredictionRequest:
    one_of("interval", interval, (None, "prediction", "conformal"))
    if level is not None and interval is None:
        raise OptionError(
            option("level") + " is that of an interval. Give " + option("interval") + "."
        )
    return PredictionRequest(
        interval=interval,
        level=None if level is None else read_level(level),
        with_fit=interval is not None,
        with_residual=True,
    )


def _outside(numbers: dict[str, Array]) -> Array:
    """Which rows lie below their interval, and which above. One that is on a limit is inside."""
    fit = numbers["fit"]
    with np.errstate(invalid="ignore"):
        response = fit + numbers["residual"]
        return np.array([response < numbers["lower"], response > numbers["upper"]])


def _response_about_its_origin(solution: Solution) -> Array:
    """The response as a vector in the basis, less its constant.

    R² needs only differences, and this keeps the digits of a response that is far from zero.
    """
    coding = solution.coding
    vector = coding.response.dense(coding.basis.size)[0, 0]
    vector[0] = 0
    return vector


def _evaluated(response: Array, solution: Solution, rows: Rows) -> Array:
    """Each row's response in solved units. No category bears on it, so any level will do."""
    basis = solution.coding.basis
    first_levels = [np.zeros(rows.count, np.int32)] * len(basis.levels)
    with np.errstate(all="ignore"):
        return combine_columns(basis, rows, response, first_levels)
