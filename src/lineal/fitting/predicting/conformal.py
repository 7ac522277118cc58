"""Split conformal prediction: limits that cover, whatever the errors' distribution.

If a new row is like the m held-out ones, its residual is as likely to take any place among theirs.
So it falls below the k-th smallest with a chance of at most k / (m + 1) (Lei and others 2018).
"""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from lineal.design import Selection
from lineal.design.grouping import Numbering
from lineal.design.labels import JOINER, as_text, combine
from lineal.errors import DataError, warn
from lineal.fitting.options import read_by, read_key, read_level
from lineal.fitting.predicting.request import PredictionRequest
from lineal.fitting.predicting.statuses import StatusCounts
from lineal.fitting.predicting.steps import ModelStep
from lineal.inference.residual_pass import SAME_RSS
from lineal.kernels import Array
from lineal.kernels.runs import find_runs
from lineal.model import Model
from lineal.model.conformal import ConformalLimits
from lineal.model.prediction import OK
from lineal.support.messages import advice, counted, option


def with_conformal_limits(model: Model, data: Any, level: Any, by: Any) -> Model:
    """The model, holding the limits that these rows' residuals give."""
    level = read_level(level)
    columns = () if by is None else tuple(read_by(by))
    residuals, codes, labels, has_new_levels = _held_out_residuals(model, data, columns)
    runs = find_runs(codes, np.arange(len(labels)))
    groups = []
    offsets = []
    for group, positions in runs.each():
        where = f" where {' and '.join(columns)} is {labels[group].replace(JOINER, ' and ')}"
        k = _rank(len(positions), level, where if columns else "")
        places = [k - 1, len(positions) - k]
        groups.append(labels[group])
        offsets.append(np.partition(residuals[positions], places)[places])
    limits = ConformalLimits(
        level=level,
        by=columns,
        groups=tuple(groups),
        offsets=np.array(offsets),
        n=len(residuals),
        has_new_levels=has_new_levels,
    )
    if _are_fitted_rows(model, residuals):
        warn(
            "These are the rows that were fitted. The fit lies closer to them than to new rows, so "
            "the limits will be too narrow. Learn them from rows that were held out."
        )
    return replace(model, conformal=limits)


def _are_fitted_rows(model: Model, residuals: Array) -> bool:
    """Whether they have the fit's own count and sum of squares. A weighted fit cannot tell."""
    solution = model.solution
    if len(residuals) != solution.n or not solution.rss:
        return False
    in_solved_units = np.ldexp(residuals, -solution.exponent)
    return math.isclose(in_solved_units @ in_solved_units, solution.rss, rel_tol=SAME_RSS)


def _held_out_residuals(
    model: Model, data: Any, by: tuple[str, ...]
) -> tuple[Array, Array, list[str], bool]:
    """The residuals that can be had, their groups, the labels, and whether any level is new."""
    step = ModelStep(model, PredictionRequest(with_fit=False, with_residual=True))
    numbering = Numbering()
    counts = StatusCounts()
    residuals = [np.empty(0)]
    codes = [np.empty(0, np.int32)]
    has_new_levels = False
    with step.open(data, Selection(keys=tuple(map(read_key, by)))) as feed:
        for batch in feed.batches():
            answers = step.answer(batch.rows)
            counts.add(answers.status)
            used = np.flatnonzero(answers.status == OK)
            residuals.append(answers.numbers["residual"][used])
            has_new_levels |= answers.is_new is not None and bool(answers.is_new[used].any())
            groups = np.zeros(len(used), np.int32)
            if by:
                labels = combine(batch.rows.keys)
                groups[:] = numbering.numbers(as_text(labels.names))[labels.codes[used]]
            codes.append(groups)
    if not sum(map(len, residuals)):
        raise DataError(f"No row of {feed.name} has both a response and a prediction.")
    counts.warn("was not used for the limits", "were not used for the limits")
    return (
        np.concatenate(residuals),
        np.concatenate(codes),
        numbering.names.to_list() if by else [""],
        has_new_levels,
    )


def _rank(count: int, level: float, where: str) -> int:
    """floor((m + 1)(1 - level) / 2), with the level as the decimal that was written."""
    tail = (1 - Fraction(repr(level))) / 2
    k = math.floor((count + 1) * tail)
    if not k:
        remedies = ["hold out more", "lower " + option("level")]
        remedies += ["use fewer groups in " + option("by")] if where else []
        raise DataError(
            f"Limits at {100 * level:g}% need at least {math.ceil(1 / tail) - 1:,} held-out rows, "
            f"and there {'is' if count == 1 else 'are'} {counted(count, 'row')}{where}. "
            + advice(*remedies)
        )
    return k
