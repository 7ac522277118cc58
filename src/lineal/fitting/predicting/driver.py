"""The one driver of prediction. It reads the rows, weighs them, and collects the answers."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lineal.design import PerRow, Rows, Selection, read_weights
from lineal.design.screening import check_weights
from lineal.errors import OptionError, warn
from lineal.fitting.options import read_switch
from lineal.fitting.predicting.request import (
    PredictionRequest,
    read_frame_request,
    read_scale,
    read_unseen,
)
from lineal.fitting.predicting.rescaling import rescaling_of
from lineal.fitting.predicting.statuses import StatusCounts
from lineal.fitting.predicting.steps import BatchAnswers, ModelStep, PredictionStep
from lineal.kernels import Array
from lineal.model import Model
from lineal.model.prediction import NEW_LEVEL, OK, STATUSES
from lineal.model.record import ARRAY
from lineal.model.shortcuts import predict_quickly
from lineal.support.messages import advice, counted, option

if TYPE_CHECKING:
    import polars as pl

_SAME_PREDICTION = 1e-12
"""Two quantiles' planes may go through one row, and then differ there by this share."""


def predict_values(
    model: Model,
    data: Any,
    residuals: bool = False,
    scale: Any = "model",
    random: Any = True,
    unseen: Any = None,
) -> Array:
    """One model's prediction or residual for each row, with one warning about any NaN."""
    scale = read_scale(scale)
    random = read_switch("random", random)
    averages_unseen = read_unseen(unseen)
    rescaling = rescaling_of(model, scale)
    if not residuals and not rescaling.needs_weights:
        # A clean matrix or a single row needs no batches, and every row of it has an answer.
        quick = predict_quickly(model.solution, data)
        if quick is not None:
            return rescaling.values(quick)
    request = PredictionRequest(
        scale=scale,
        with_fit=not residuals,
        with_residual=residuals,
        random=random,
        averages_unseen=averages_unseen,
    )
    [values] = Prediction(request, [ModelStep(model, request)]).arrays(data)
    return values


def predict_frames(
    model: Model,
    data: Any,
    interval: Any = None,
    level: Any = None,
    weights: Any = None,
    keep: tuple[str, ...] = (),
    scale: Any = "model",
    residuals: bool = False,
    random: Any = True,
    unseen: Any = None,
) -> Iterator["pl.DataFrame"]:
    """One model's predictions, as `Prediction.frames` gives them."""
    request = read_frame_request(
        interval=interval,
        level=level,
        weights=weights,
        scale=scale,
        residuals=residuals,
        random=random,
        unseen=unseen,
    )
    yield from Prediction(request, [ModelStep(model, request)]).frames(data, keep)


class Prediction(NamedTuple):
    """A request, and the steps that answer it: one for each response."""

    request: PredictionRequest
    steps: Sequence[PredictionStep]
    """They all read the same columns, and their fits were weighted alike."""
    headings: Sequence[Mapping[str, str]] | None = None
    """For each step, what a frame calls its ``fit``, ``lower`` and ``upper``, if not just that."""
    is_many: bool = False
    """Whether messages speak of several fits."""
    ascending: Sequence[int] = ()
    """For quantiles, the steps from the lowest to the highest. Their predictions should be too."""

    @property
    def could_average(self) -> bool:
        """Whether ``unseen="mean"`` would answer for new levels. A new group has no model."""
        if not self.request.with_fit or self.request.averages_unseen or self.request.interval:
            return False
        if not isinstance(self.steps[0], ModelStep):
            return False
        model = self.steps[0].model
        has_shares = model.solution.summary is not None or not model.plan.categories
        return has_shares and not any(factor.slopes for factor in model.plan.absorbed)

    def arrays(self, data: Any) -> list[Array]:
        """For each response, the one number that was requested. It warns once about any NaN."""
        [name] = self.request.columns
        parts = [[np.empty(0)] for _ in self.steps]
        counts = StatusCounts()
        for answers, _ in self._batches(data):
            for own_parts, answer in zip(parts, answers, strict=True):
                own_parts.append(answer.numbers[name])
            counts.add(_worst_status(answers))
        noun = "prediction" if self.request.with_fit else "residual"
        counts.warn(
            f"has no {noun}, and is NaN", f"have no {noun}, and are NaN", self.could_average
        )
        return [np.concatenate(own_parts) for own_parts in parts]

    def frames(
        self, data: Any, keep: tuple[str, ...] = ()
    ) -> Generator["pl.DataFrame", None, None]:
        """At least one frame, in the input's order. The input columns in `keep` come first."""
        import polars as pl

        is_empty = True
        for answers, kept in self._batches(data, keep):
            is_empty = False
            yield self._frame(answers, kept)
        if is_empty:
            answers = [BatchAnswers.blank(self.request, 0)] * len(self.steps)
            yield self._frame(answers, pl.DataFrame(schema=dict.fromkeys(keep, pl.String)))

    def _batches(
        self, data: Any, keep: tuple[str, ...] = ()
    ) -> Iterator[tuple[list[BatchAnswers], "pl.DataFrame | None"]]:
        """For each batch, every step's answers and the columns in `keep`."""
        self._warn_if_weights_are_left_out()
        self._warn_if_sigma_is_unknown()
        selection = Selection(weights=self._weights_to_read(), carried=keep)
        constant = self._constant_weight()
        crossed = 0
        with self.steps[0].open(data, selection) as feed:
            for batch in feed.batches():
                rows = batch.rows
                if constant is not None:
                    rows = replace(rows, weights=np.full(rows.count, constant))
                if rows.weights is not None:
                    check_weights("weight", rows.weights, np.True_, batch)
                answers = [self._answer(step, rows) for step in self.steps]
                crossed += self._crossings(answers)
                yield answers, batch.carried
        if crossed:
            warn(
                f"The quantiles cross in {counted(crossed, 'row')}: a higher one is predicted "
                "below a lower one. Each is fitted on its own, so that happens where the data is "
                "thin. Sort those rows' predictions, or fit quantiles that lie further apart."
            )

    def _crossings(self, answers: list[BatchAnswers]) -> int:
        """How many rows have a quantile below a lower one, by more than rounding."""
        if len(self.ascending) < 2:
            return 0
        values = np.array([answers[step].numbers["fit"] for step in self.ascending])
        if self.steps[0].rescaling.is_decreasing:
            values = values[::-1]
        falls = values[:-1] - values[1:]
        return int((falls > _SAME_PREDICTION * abs(values[1:])).any(axis=0).sum())

    def _answer(self, step: PredictionStep, rows: Rows) -> BatchAnswers:
        if rows.weights is not None and not self._is_weighted(step):
            rows = replace(rows, weights=None)  # they were read for another response's mean
        return step.answer(rows)

    def _frame(self, answers: list[BatchAnswers], kept: "pl.DataFrame | None") -> "pl.DataFrame":
        import polars as pl

        columns = [] if kept is None else kept.get_columns()
        for index, answer in enumerate(answers):
            for name, values in answer.numbers.items():
                heading = self.headings[index][name] if self.headings else name
                columns.append(pl.Series(heading, values, nan_to_null=True))
        statuses = _worst_status(answers)
        if (is_new := answers[0].is_new) is not None:
            statuses = np.where(is_new & (statuses == OK), len(STATUSES), statuses)
        columns.append(pl.Series("status", [*STATUSES, NEW_LEVEL]).gather(statuses))
        columns.append(pl.Series("extrapolated", answers[0].extrapolated))
        return pl.DataFrame(columns)

    def _warn_if_sigma_is_unknown(self) -> None:
        """Among many fits, the status of their rows says which have none."""
        sigma = self.steps[0].rescaling.sigma
        if not self.is_many and sigma is not None and np.isnan(sigma):
            warn(
                option("scale", "mean")
                + " needs sigma, and the fit has no residual degrees of freedom. "
                + advice("use " + option("scale", "original") + " for the median")
            )

    # The weights of the new rows

    def _is_weighted(self, step: PredictionStep) -> bool:
        """The mean of a logarithm takes the fit's own weights, even if none were asked for."""
        return self.request.weights is not None or step.rescaling.needs_weights

    def _constant_weight(self) -> float | None:
        given = self.request.weights
        return float(given) if given is not True and isinstance(given, Real) else None

    def _weights_to_read(self) -> PerRow:
        """The expression or the array that has each row's weight, if any does."""
        given = self.request.weights
        if self._constant_weight() is not None or not any(map(self._is_weighted, self.steps)):
            return None
        if given is not None and given is not True:
            return read_weights(given, "weights")
        return own_weights(self.steps[0].model, "predict_frame")

    def _warn_if_weights_are_left_out(self) -> None:
        if self.request.interval != "prediction" or self.steps[0].model.selection.weights is None:
            return
        if all(map(self._is_weighted, self.steps)):
            return
        warn_of_unit_weights(self.is_many)


def warn_of_unit_weights(is_many: bool) -> None:
    subject, owner = ("The fits are", "fits'") if is_many else ("The fit is", "fit's")
    warn(
        f"{subject} weighted, and these intervals are for rows of weight 1. "
        + advice(
            "give " + option("weights"),
            f"use the {owner} own with " + option("own_weights", text="weights=True"),
        )
    )


def own_weights(model: Model, method: str) -> PerRow:
    """What ``weights=True`` stands for in that `method`: the fit's expression, if it has one."""
    if model.selection.weights == ARRAY:
        remedy = option("weights") + " to " + option(method, text=method)
        raise OptionError(
            "This needs each row's weight, and the fit was given an array, which it does not "
            "keep. " + advice("give " + remedy)
        )
    return model.selection.weights


def _worst_status(answers: list[BatchAnswers]) -> Array:
    """Each row's status over all the responses: one may lack a prediction that another has."""
    return reduce(np.maximum, (answer.status for answer in answers))
