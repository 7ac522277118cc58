"""The inner step of a prediction: from one batch of rows to the numbers for each."""

from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from lineal.design import Rows, Selection
from lineal.errors import OptionError, UnavailableError
from lineal.fitting.options import DEFAULT_LEVEL, read_key
from lineal.fitting.predicting.request import PredictionRequest
from lineal.fitting.predicting.rescaling import Rescaling, rescaling_of
from lineal.fitting.reopening import open_new_rows
from lineal.kernels import Array
from lineal.model import Model
from lineal.model.conformal import ConformalLimits
from lineal.model.prediction import MISSING, NOT_ESTIMABLE, OK, UNSEEN_LEVEL, Predicted, Predictor
from lineal.passes import Feed
from lineal.support.messages import advice, option


class BatchAnswers(NamedTuple):
    """What one response gets for a batch. Every array has an entry for each row."""

    numbers: dict[str, Array]
    """Under the names in `PredictionRequest.columns`."""
    status: Array
    """Positions in `model.prediction.STATUSES`."""
    extrapolated: Array | None
    """None unless the request is `with_range`."""
    is_new: Array | None = None
    """Which rows were predicted, though one of their levels is new."""

    @classmethod
    def blank(cls, request: PredictionRequest, count: int) -> "BatchAnswers":
        """Room for the answers of that many rows."""
        return cls(
            numbers={name: np.full(count, np.nan) for name in request.columns},
            status=np.zeros(count, dtype=np.int8),
            extrapolated=np.zeros(count, dtype=bool) if request.with_range else None,
            is_new=np.zeros(count, dtype=bool),
        )

    def put(self, positions: Array, part: "BatchAnswers") -> None:
        """Overwrite the answers of the rows at those positions."""
        for name, values in self.numbers.items():
            values[positions] = part.numbers[name]
        self.status[positions] = part.status
        if self.is_new is not None and part.is_new is not None:
            self.is_new[positions] = part.is_new
        if self.extrapolated is not None:
            self.extrapolated[positions] = part.extrapolated


class PredictionStep(Protocol):
    """What the driver needs in order to predict one response."""

    model: Model
    """The model or, where there are many, any one of them: it says how the fit was weighted."""
    rescaling: Rescaling
    """That model's."""

    def open(self, data: Any, selection: Selection) -> Feed:
        """The data, as the rows that `answer` takes."""

    def answer(self, rows: Rows) -> BatchAnswers:
        """The answers for one batch."""


class ModelStep:
    """Answers every row by one model. Making it refuses a request that the model cannot meet."""

    def __init__(self, model: Model, request: PredictionRequest) -> None:
        self.model = model
        self._request = request
        self._limits = _conformal_limits(model, request)
        self._predictor = Predictor(
            model.solution,
            model.covariance,
            interval=None if self._limits else request.interval,
            level=request.level or DEFAULT_LEVEL,
            with_range=request.with_range,
            averages_unseen=request.averages_unseen,
        )
        self.rescaling = rescaling_of(model, request.scale)

    def open(self, data: Any, selection: Selection) -> Feed:
        with_response = self._request.with_residual
        if self._limits:
            selection = replace(selection, keys=tuple(map(read_key, self._limits.by)))
        return open_new_rows(
            self.model,
            data,
            with_response=with_response,
            selection=selection,
            with_groups=self._request.random,
        )

    def _predict(self, rows: Rows) -> Predicted:
        predicted = self._predictor(rows)
        if self._limits is None:
            return predicted
        offsets = self._limits.of_rows(rows)
        predicted.status[(predicted.status == OK) & np.isnan(offsets[:, 0])] = UNSEEN_LEVEL
        # The errors of known levels say nothing of how far a new one may lie.
        is_unlike = predicted.is_averaged if self._limits.has_new_levels else predicted.is_new
        if is_unlike is not None:
            offsets = np.where(is_unlike[:, None], np.nan, offsets)
        return predicted._replace(offsets=offsets)

    def answer(self, rows: Rows) -> BatchAnswers:
        request = self._request
        if not request.with_residual:
            return rescaled(self._predict(rows), rows.weights, self.rescaling, request)

        # Residuals are computed on their own, since y less the prediction would cancel digits.
        residuals = replace(self._predictor, residuals=True, interval=None, with_range=False)(rows)
        if not request.with_fit:
            return BatchAnswers(
                {"residual": residuals.values}, residuals.status, None, residuals.is_new
            )

        # A row without its response, which comes last, still has a prediction.
        predicted = self._predict(replace(rows, values=rows.values[:-1]))
        answers = rescaled(predicted, rows.weights, self.rescaling, request)
        if self.rescaling.undo is None:
            answers.numbers["residual"] = residuals.values
        else:
            response = self.rescaling.undo(predicted.values + residuals.values)
            answers.numbers["residual"] = response - answers.numbers["fit"]
        return answers


def _conformal_limits(model: Model, request: PredictionRequest) -> ConformalLimits | None:
    """The model's own, if the request is for them."""
    if request.interval != "conformal":
        return None
    if model.plan.random and not request.random:
        raise OptionError("Conformal limits are about predictions that have the levels' effects.")
    learn = option("conformal", text="fit.conformal(held_out)")
    if model.conformal is None:
        raise UnavailableError(
            "This fit has no conformal limits. " + advice("learn them with " + learn)
        )
    if request.level not in (None, model.conformal.level):
        raise OptionError(
            f"The conformal limits were learned at a level of {model.conformal.level:g}, and not "
            f"of {request.level:g}. "
            + advice("leave out " + option("level"), "learn others with " + learn)
        )
    return model.conformal


def rescaled(
    predicted: Predicted, weights: Array | None, rescaling: Rescaling, request: PredictionRequest
) -> BatchAnswers:
    """The fit and any limits on the scale that was asked for, from those on the model's."""
    status = predicted.status
    if rescaling.needs_weights and weights is not None:
        status[(status == OK) & ~(weights > 0)] = MISSING
    if rescaling.sigma is not None:  # It is NaN without residual degrees of freedom.
        status[(status == OK) & np.isnan(rescaling.sigma)] = NOT_ESTIMABLE
    numbers = {"fit": rescaling.values(predicted.values, weights)}
    if (limits := predicted.limits) is not None:
        numbers["lower"], numbers["upper"] = rescaling.limits(
            *limits,
            interval=request.interval,
            weights=weights,
        )
    return BatchAnswers(numbers, status, predicted.extrapolated, predicted.is_new)
