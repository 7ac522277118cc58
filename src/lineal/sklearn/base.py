"""The base classes of the estimators, which turn lineal's solutions into fitted attributes."""

from __future__ import annotations  # so that help() shows each type by its short name

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from lineal.design import RowCounts, Selection
from lineal.fitted import Fit
from lineal.fitting.lazy import LazyModels
from lineal.inference import Covariance
from lineal.inference.statistics import sum_of_squares
from lineal.kernels import Array
from lineal.model import Model
from lineal.model.record import assemble, remembered
from lineal.sklearn.spelling import as_parameter
from lineal.sklearn.training_data import TrainingData
from lineal.solvers import Solution, SolverInfo
from lineal.solvers.check import ENOUGH, shortfall_note
from lineal.solvers.routing.driver import Goal, minimize
from lineal.solvers.solved import Solved
from lineal.support.messages import spell

TargetFits = LazyModels | Fit
"""The fits of some targets: still to be made, or for a hard problem, one that had to be."""


class Estimator:
    """Finds the coefficients, and leaves the rest of each `Fit` until ``fit_`` is read."""

    _parts: list[TargetFits]
    """The fits of all the targets, in order. Pickles hold it by this name."""
    _flattens = True
    """Whether a y of one column gives a ``coef_`` of one dimension."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.array_api_support = False
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())  # type: ignore[call-overload]
        if "_parts" in state:
            state.pop("fit_", None)  # It can be made again from those.
        return state

    @cached_property
    def fit_(self) -> Fit | list[Fit]:
        """The `lineal.Fit`; for a y of several columns, a list of them."""
        fits: list[Fit] = []
        for part in self._parts:
            if isinstance(part, Fit):
                fits.append(part)
            else:
                fits += (_respelled(part(i)) for i in range(len(part.solved.coef)))
        return fits[0] if len(fits) == 1 else fits

    def to_sklearn(self) -> Any:
        """This fit in scikit-learn's own class, which holds nothing of lineal's: for serving."""
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(self)
        namesake = next(c for c in type(self).__mro__ if vars(linear_model).get(c.__name__) is c)
        names = namesake().get_params(deep=False)
        plain = namesake(**{name: copy.deepcopy(getattr(self, name)) for name in names})
        for name, value in vars(self).items():
            if name.endswith("_") and name != "fit_":
                setattr(plain, name, copy.deepcopy(value))
        return plain

    def _solve(
        self, data: TrainingData, goal: Goal, parts: Sequence[TrainingData] | None = None
    ) -> list[TargetFits]:
        """Fits every target. `parts` are those of the data, if a search has opened them already."""
        selection = remembered(data.selection, data.row_counts)
        fitted: list[TargetFits] = []
        done = 0
        with data.checking():
            for part in parts or data.parts(goal.aim):
                own = slice(done, done + part.task.responses)
                done = own.stop
                alphas = None if goal.alphas is None else goal.alphas[own]
                found = minimize(part.task, goal._replace(alphas=alphas)).finish()
                if isinstance(found, Solved):
                    fitted.append(LazyModels(found, selection, data.row_counts))
                else:
                    fitted += (as_fit(each, selection, data.row_counts) for each in found)
        self._record(data, fitted)
        return fitted

    def _record(self, data: TrainingData, parts: list[TargetFits]) -> None:
        """Sets the fitted attributes, and warns if any answer did not pass the check."""
        self._parts = parts
        vars(self).pop("fit_", None)
        results = list(map(_Results.of, parts))
        digits = min(each.digits for each in results)
        if digits < ENOUGH:
            text = spell(shortfall_note(digits).text, as_parameter)
            warnings.warn(text, ConvergenceWarning, stacklevel=4)
        coef = np.concatenate([each.coef for each in results], dtype=data.X.dtype)
        is_single = data.y.ndim == 1
        slopes = np.ascontiguousarray(coef[:, int(data.intercept) :])
        self.coef_ = slopes[0] if is_single or (self._flattens and len(coef) == 1) else slopes
        self.intercept_: Any = 0.0
        if data.intercept:
            self.intercept_ = coef[0, 0] if is_single else coef[:, 0].copy()
        steps = []
        for each in results:
            steps += [max(each.info.iterations, 1)] * len(each.coef)
        gaps = np.concatenate([each.gaps for each in results])
        self._describe(results[0].info.name, steps, gaps)

    def _describe(self, method: str, steps: list[int], gaps: Array) -> None:
        """Sets the attributes that say how the fit went, from each target's steps and gap."""


class DescentEstimator(Estimator):
    """An estimator with the lasso's ``n_iter_`` and ``dual_gap_``."""

    n_iter_: Any
    dual_gap_: Any

    def _describe(self, method: str, steps: list[int], gaps: Array) -> None:
        is_single = len(steps) == 1
        self.n_iter_ = steps[0] if is_single else steps
        self.dual_gap_ = gaps[0] if is_single else gaps


class _Results(NamedTuple):
    """What the fitted attributes need to know of the fits of some targets."""

    coef: Array
    """A row for each target, which starts with any intercept."""
    gaps: Array
    """Each target's duality gap, on scikit-learn's scale."""
    info: SolverInfo
    """The method, and how many steps it took."""
    digits: float
    """The correct digits of the least accurate target."""

    @classmethod
    def of(cls, part: TargetFits) -> _Results:
        if isinstance(part, LazyModels):
            solved = part.solved
            assert solved.digits is not None
            return cls(solved.coef, solved.gaps, solved.info, solved.digits.min())
        solution = part._model.solution
        gap = 0.0
        if solution.gap and solution.summary is not None:
            total = sum_of_squares(solution, solution.rss + solution.ess)
            gap = solution.gap * total / solution.summary.weight
        return cls(solution.coef[None], np.array([gap]), solution.info, solution.digits or 0.0)


def as_fit(solution: Solution, selection: Selection, counts: RowCounts) -> Fit:
    """The `Fit` of one target's solution."""
    return _respelled(assemble(solution, Covariance(), selection, counts))


def _respelled(model: Model) -> Fit:
    """The model's `Fit`, with its advice in an estimator's terms.

    Its warnings stay notes, because scikit-learn would be silent.
    """
    solution = model.solution
    notes = tuple(replace(note, text=spell(note.text, as_parameter)) for note in solution.notes)
    refusal = solution.refusal and spell(solution.refusal, as_parameter)
    return Fit(replace(model, solution=replace(solution, notes=notes, refusal=refusal)))
