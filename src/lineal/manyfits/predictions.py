"""The steps by which many fits predict. `fitting.predicting` drives them, as it does one fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from lineal.design import Rows, Selection
from lineal.design.screening import incomplete
from lineal.errors import OptionError
from lineal.fitting.options import read_key, read_running
from lineal.fitting.predicting.driver import Prediction
from lineal.fitting.predicting.request import PredictionRequest
from lineal.fitting.predicting.steps import BatchAnswers, ModelStep
from lineal.fitting.reopening import without_groups
from lineal.kernels import Array
from lineal.kernels.runs import find_runs
from lineal.manyfits.collection import Collection
from lineal.manyfits.group_splines import reading_plan, with_spline_columns
from lineal.manyfits.holders.interface import IN_DOUBT, Shortcut
from lineal.manyfits.keys import NO_KEY, UNSEEN_KEY, MatchedKeys, key_names, match_keys
from lineal.model.prediction import MISSING, NOT_ESTIMABLE, OK, UNSEEN_LEVEL
from lineal.passes import Feed
from lineal.passes.tables import reopen_table
from lineal.support.messages import advice, option


def prediction_of(collection: Collection, request: PredictionRequest) -> Prediction:
    """For responses, a step for each one's model; for groups, one that picks each row's model."""
    if not collection.of_responses:
        return Prediction(request, [GroupStep(collection, request)], is_many=True)
    if request.with_residual:
        raise OptionError(
            option("residuals")
            + " gives one column, and these fits have several responses. "
            + advice("leave it out", "fit one response at a time")
        )
    steps = [ModelStep(collection.model(member), request) for member in collection.members.tolist()]
    ascending = collection.keys.to_series().arg_sort().to_list() if collection.of_quantiles else ()
    return Prediction(request, steps, _headings(collection), is_many=True, ascending=ascending)


def _headings(collection: Collection) -> list[dict[str, str]]:
    """Each response y has the columns ``y``, ``y_lower`` and ``y_upper``."""
    responses = list(map(str, collection.keys.to_series()))
    limits = [f"{response}_{end}" for response in responses for end in ("lower", "upper")]
    names = key_names(responses, taken=["status", "extrapolated", *limits])
    return [{"fit": name, "lower": f"{name}_lower", "upper": f"{name}_upper"} for name in names]


class GroupStep:
    """Answers each row by the model of its group.

    If a holder has a shortcut, that answers first. The rows that it cannot vouch for, and those of
    all other groups, go to each group's own `ModelStep`.
    """

    def __init__(self, collection: Collection, request: PredictionRequest) -> None:
        self._collection = collection
        self._request = request
        first = ModelStep(collection.first_model(), request)  # it refuses what all would refuse
        self.model = first.model
        self.rescaling = first.rescaling

        # These two have an entry for each member, and then for `UNSEEN_KEY` and `NO_KEY`.
        size = len(collection.members) + 2
        self._statuses = np.empty(size, dtype=np.int8)
        """What a key alone says of its rows: `OK` if they are for the shortcut."""
        self._statuses[:-2] = np.where(collection.has_fit, IN_DOUBT, NOT_ESTIMABLE)
        self._statuses[UNSEEN_KEY] = UNSEEN_LEVEL
        self._statuses[NO_KEY] = MISSING
        self._stand_ins = np.empty(size, dtype=np.int32)
        """The member as which the shortcut treats a key: any of its own will do for the others."""

        self._shortcut: Shortcut | None = None
        for holder in collection.holders:
            if request.averages_unseen:  # Only a group's own model knows its levels' shares.
                break
            self._shortcut = holder.shortcut(request, self.rescaling)
            if self._shortcut is not None:
                self._statuses[holder.members] = OK
                self._stand_ins[:] = holder.members[0]
                self._stand_ins[holder.members] = holder.members
                break

    def open(self, data: Any, selection: Selection) -> Feed:
        keys = tuple(map(read_key, self._collection.keys.columns))
        plan = reading_plan(self.model.plan)
        return reopen_table(
            plan if self._request.random else without_groups(plan),
            data,
            replace(selection, keys=keys),
            read_running(self.model.threads),
            with_response=self._request.with_residual,
            levels=self.model.solution.coding.basis.levels,
        )

    def answer(self, rows: Rows) -> BatchAnswers:
        matched = match_keys(self._collection, rows.keys)
        rows = replace(rows, keys=())
        if self._shortcut is None:
            answers = BatchAnswers.blank(self._request, rows.count)
        else:
            # It takes the whole batch, since picking out its rows would cost more than answering.
            answers = self._shortcut(rows, self._stand_ins[matched.members].take(matched.codes))
        self._blank_other_keys(answers, rows, matched)
        if answers.status.min() == IN_DOUBT:
            self._answer_by_own_models(answers, rows, matched)
        return answers

    def _blank_other_keys(self, answers: BatchAnswers, rows: Rows, matched: MatchedKeys) -> None:
        """Give the rows that are not for the shortcut no numbers, and the status of their key."""
        of_keys = self._statuses[matched.members]
        if not of_keys[:NO_KEY].any() and matched.codes.min() >= 0:
            return
        of_rows = of_keys.take(matched.codes)
        others = np.flatnonzero(of_rows)
        blank = BatchAnswers.blank(self._request, len(others))
        answers.put(others, blank._replace(status=of_rows[others]))
        lacking = self._lacks_a_predictor(rows)
        if lacking is not None:  # as for one fit, that cause comes before any other
            answers.status[lacking & (answers.status > OK)] = MISSING

    def _lacks_a_predictor(self, rows: Rows) -> Array | None:
        if self._request.with_residual:
            rows = replace(rows, values=rows.values[:-1])
        return incomplete(rows)

    def _answer_by_own_models(
        self, answers: BatchAnswers, rows: Rows, matched: MatchedKeys
    ) -> None:
        waiting = np.flatnonzero(answers.status == IN_DOUBT)
        for member, own in find_runs(matched.codes[waiting], matched.members[:NO_KEY]).each():
            positions = waiting[own]
            model = self._collection.model(member)
            own_rows = with_spline_columns(model.plan, rows.take(positions))
            answers.put(positions, ModelStep(model, self._request).answer(own_rows))
