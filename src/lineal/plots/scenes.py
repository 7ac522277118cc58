"""The one pass over the rows that collects what pictures need, in bounded memory."""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lineal.design import Rows, Selection
from lineal.errors import DataError
from lineal.fitting.reopening import open_fitted_rows
from lineal.fitting.robust_weights import weights_of_rows
from lineal.inference import ResidualPass, RowCheck, statistics
from lineal.inference.residual_pass import FULL_LEVERAGE, SAME_RSS
from lineal.kernels import Array
from lineal.kinds import Feature, offers
from lineal.kinds import refusal as refusal_by_kind
from lineal.kinds.losses.quantile import QuantileKind
from lineal.kinds.losses.robust import SET_ASIDE, RobustKind
from lineal.model import OK, Predictor
from lineal.model.prediction import Interval
from lineal.model.record import ARRAY, Model
from lineal.passes import Feed
from lineal.plots.curves import CurveLayout, Reach
from lineal.plots.sketches import Cloud, Quantiles
from lineal.solvers import Solution
from lineal.support.messages import message_of, option

ANY_ROWS = ("fit", "residuals")
"""The kinds of picture that can be drawn of new rows too."""
FITTED_ROWS = ("qq", "scale_location", "leverage")
"""These standardise each residual by its leverage, which only a fitted row has."""
_NAMED = 3
"""How many of the most influential rows the leverage plot numbers."""


@dataclass(frozen=True)
class Leaders:
    """The rows of the largest Cook's distance, worst first."""

    table: Array
    """A row of (Cook's distance, source row, leverage, standardised residual) for each."""

    @classmethod
    def of(cls, table: Array) -> "Leaders":
        table = table[np.isfinite(table[:, 0])]
        if len(table) > _NAMED:
            table = table[table[:, 0] >= np.partition(table[:, 0], -_NAMED)[-_NAMED]]
        return cls(table[np.argsort(-table[:, 0], kind="stable")[:_NAMED]])

    def plus(self, other: "Leaders") -> "Leaders":
        return Leaders.of(np.vstack([self.table, other.table]))


@dataclass(frozen=True)
class Scene:
    """All that the pictures need of some rows, in bounded memory. Scenes can be added."""

    sketches: dict[str, Any]
    """One for each kind of picture; also ``reach`` for curves and ``leaders`` for leverage."""
    check: RowCheck
    unpredicted: int
    """Rows with an unseen level, or that the fit cannot estimate."""
    pinned: int
    """Rows of leverage 1, which have no standardised residual."""
    unused: int = 0
    """Rows that were incomplete, weightless or excluded."""
    is_weighted: bool = False
    """Whether the rows came with weights, by whose roots their residuals are multiplied."""
    band: Interval = "confidence"
    """The interval to draw around a fitted curve."""

    def plus(self, other: "Scene") -> "Scene":
        return Scene(
            {name: sketch.plus(other.sketches[name]) for name, sketch in self.sketches.items()},
            self.check.plus(other.check),
            self.unpredicted + other.unpredicted,
            self.pinned + other.pinned,
        )


def robust_kind(solution: Solution) -> RobustKind | None:
    return next((kind for kind in solution.kinds if isinstance(kind, RobustKind)), None)


def quantile_of(solution: Solution) -> float | None:
    """The quantile that the fit follows, if it follows one."""
    return next((kind.loss.q for kind in solution.kinds if isinstance(kind, QuantileKind)), None)


def refusal(solution: Solution, kind: str) -> str | None:
    """Why the fit has no picture of this kind."""
    if kind not in FITTED_ROWS:
        return None
    if solution.refusal is None and statistics.df_resid(solution) <= 0:
        return "There are as many coefficients as rows, so there are no residuals to examine."
    if statistics.is_perfect(solution):
        return "The fit is perfect, so there are no residuals to examine."
    if kind == "leverage" and (error := refusal_by_kind(Feature.LEVERAGE_PLOT, solution)):
        return message_of(error)
    if quantile_of(solution) is not None:
        return (
            "A quantile fit assumes nothing about its errors' shape or spread, so it has no "
            "standardised residuals to examine."
        )
    return None


def open_rows(
    model: Model, data: Any, weights: Any, kinds: Collection[str], replay: bool = False
) -> Feed:
    """The rows, chosen as the fit's were. For `ANY_ROWS`, as far as the data allows that."""
    layout = CurveLayout.of(model.solution) if "fit" in kinds else None
    keys = layout.keys if layout else ()
    if not set(kinds) <= set(ANY_ROWS):
        return open_fitted_rows(model, data, weights, keys=keys, replay=replay)

    def opened(selection: Selection) -> Feed:
        return open_fitted_rows(replace(model, selection=selection), data, weights, keys=keys)

    own = replace(model.selection, missing="drop")
    in_tuple = model.plan.from_arrays and isinstance(data, tuple) and len(data) == 3
    if weights is not None or in_tuple:
        return opened(own)
    own = replace(
        own,
        weights=None if own.weights == ARRAY else own.weights,
        frequency=None if own.frequency == ARRAY else own.frequency,
    )
    try:
        return opened(own)
    except DataError:
        # New rows need not have the columns that only weighted, clustered or chose the old ones.
        # An iterator has lost rows to the first try, so it gets no second.
        if not isinstance(data, Iterator) and (own.expressions() or own.required):
            for fewer in (Selection(where=own.where), Selection()):
                with suppress(DataError):
                    return opened(fewer)
        raise


def collect(model: Model, feed: Feed, kinds: Collection[str], purpose: str | None = None) -> Scene:
    """The scene for these kinds of picture, from one pass.

    `purpose` names something that needs the fitted rows, whatever the kinds.
    """
    solution = model.solution
    layout = CurveLayout.of(solution) if "fit" in kinds else None
    step = _Sketcher(model, frozenset(kinds), layout)
    scene = feed.reduce(step, Scene.plus, numbered="leverage" in kinds)
    if purpose or step.kinds.intersection(FITTED_ROWS):
        # A fit that refuses inference may have no summary to bound the rounding in its RSS.
        allowed = SAME_RSS * solution.rss + 1e-12 * abs(solution.ess)
        is_near = solution.refusal is not None and abs(scene.check.rss - solution.rss) <= allowed
        check = RowCheck(scene.check.n, solution.rss) if is_near else scene.check
        check.verify(solution, purpose or "Standardised residuals")
    if not scene.check.n:
        raise DataError(
            f"The fit can predict none of the {scene.unpredicted:,} complete rows in {feed.name}, "
            "so there is nothing to draw. "
            + option("predict_frame", text="predict_frame")
            + " gives each row's status."
        )
    scene = replace(scene, is_weighted=feed.selection.weights is not None)
    unused = feed.row_counts.read - feed.row_counts.used
    if scene.unpredicted == model.level_effects.n_singletons:  # The fit left those out too.
        return replace(scene, unpredicted=0, unused=unused + scene.unpredicted)
    return replace(scene, unused=unused)


@dataclass(frozen=True)
class _Sketcher:
    """Turns one batch into a `Scene`."""

    model: Model
    kinds: frozenset[str]
    layout: CurveLayout | None

    def __call__(self, batch: Rows) -> Scene:
        solution, covariance = self.model.solution, self.model.covariance
        basis = solution.coding.basis
        predicted = Predictor(solution, covariance)(batch)
        rows = batch
        fitted = predicted.values
        residuals = Predictor(solution, covariance, residuals=True)(batch).values
        if predicted.status.any():
            known = np.flatnonzero(predicted.status == OK)
            rows = batch.take(known)
            fitted = fitted[known]
            residuals = residuals[known]
        counts = np.ones(rows.count) if rows.frequency is None else rows.frequency
        weights = counts if rows.weights is None else rows.weights
        # √w e of one repeat of each row, in solved units.
        errors = np.ldexp(residuals, -solution.exponent)
        errors *= np.sqrt(weights * basis.packing.weight_scale / counts)

        sketches: dict[str, Any] = {}
        if "fit" in self.kinds:
            is_plain = basis.plan.responses[0].kind == "linear"
            y = np.ravel(rows.values[-1]).astype(np.float64) if is_plain else fitted + residuals
            sketches |= self._fit(rows, fitted, y, counts)
            if robust_kind(solution):
                far = np.flatnonzero(weights_of_rows(self.model, rows, residuals) < SET_ASIDE)
                x = fitted if self.layout is None else self.layout.x(rows)
                sketches["set_aside"] = Cloud.of(x[far], y[far], counts[far])
        if "residuals" in self.kinds:
            sketches["residuals"] = Cloud.of(fitted, residuals * np.sqrt(weights / counts), counts)
        pinned = 0
        if self.kinds.intersection(FITTED_ROWS):
            leverage, standardized = _standardized(solution, rows, errors)
            pinned = int(np.isnan(standardized).sum())
            sketches |= self._checks(rows, fitted, leverage, standardized, counts)
        check = RowCheck(int(counts.sum()), float((counts * errors) @ errors))
        return Scene(sketches, check, batch.count - rows.count, pinned)

    def _fit(self, rows: Rows, fitted: Array, y: Array, counts: Array) -> dict[str, Any]:
        """The sketches for the picture of the fit."""
        if (layout := self.layout) is None:
            return {"fit": Cloud.of(fitted, y, counts)}
        x = np.where(layout.has_curve(rows), layout.x(rows), np.nan)
        groups = layout.groups(rows)
        reach = Reach.of(x, groups, counts, len(layout.levels), layout.dtype(rows))
        return {"fit": Cloud.of(x, y, counts, groups), "reach": reach}

    def _checks(
        self, rows: Rows, fitted: Array, h: Array, r: Array, counts: Array
    ) -> dict[str, Any]:
        """The sketches that need each row's leverage h and standardised residual r."""
        sketches: dict[str, Any] = {}
        if "qq" in self.kinds:
            sketches["qq"] = Quantiles.of(r, counts)
        if "scale_location" in self.kinds:
            sketches["scale_location"] = Cloud.of(fitted, np.sqrt(abs(r)), counts)
        if "leverage" in self.kinds:
            rank = statistics.checked_factorization(self.model.solution, "leverages").rank
            cooks = r * r * h / (max(rank, 1) * (1 - h))
            sketches["leverage"] = Cloud.of(h, r, counts)
            sketches["leaders"] = Leaders.of(np.column_stack([cooks, rows.source_rows(), h, r]))
        return sketches


def _standardized(solution: Solution, rows: Rows, errors: Array) -> tuple[Array, Array]:
    """h, and r = √w e / (σ √(1 - h)), of one repeat of each row; NaN where h is 1.

    A fit without leverages takes h = 0, and for σ its own or the root mean square.
    """
    if not offers(Feature.LEVERAGE_PLOT, solution) or not rows.count:
        variance = solution.variance or solution.rss / solution.n
        return np.zeros(rows.count), errors / math.sqrt(variance)
    h = np.concatenate([part.leverages for part in ResidualPass.of(solution).tiles(rows)])
    h[h > FULL_LEVERAGE] = np.nan
    return h, errors / np.sqrt(statistics.error_variance(solution) * (1 - h))
