"""What every estimator shares: solving, the fitted attributes, and the way back to scikit-learn."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from lineal.fitted import Fit
from lineal.fitting.lazy import LazyModels
from lineal.fitting.single import fit_model
from lineal.inference.statistics import sum_of_squares
from lineal.kernels import Array
from lineal.messages import spell
from lineal.model import Model
from lineal.model.record import remembered
from lineal.sklearn.sample import Sample
from lineal.sklearn.spelling import as_parameter
from lineal.solvers import Problem, SolverInfo
from lineal.solvers.penalized.by_gram import ByGram
from lineal.solvers.penalized.by_rows import ByRows
from lineal.solvers.penalized.lasso import unconverged_note
from lineal.solvers.penalized.least_norm import LeastNorm
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.penalized.solver import Penalized

Part = LazyModels | Fit
"""The fits of some targets: still to be made, or for a hard problem, one that had to be."""
_SUMMARY = "The summary fits in memory, and gives the exact answer."


class Estimator:
    """Finds the coefficients, and leaves the rest of each `Fit` until ``fit_`` is read."""

    _parts: list[Part]
    _flattens = True
    """Whether a y of one column gives a ``coef_`` of one dimension."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.array_api_support, tags.input_tags.sparse = False, True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())  # type: ignore[call-overload]
        if "_parts" in state:
            state.pop("fit_", None)
        return state

    @cached_property
    def fit_(self) -> Fit | list[Fit]:
        """The `lineal.Fit`; for a y of several columns, a list of them."""
        fits: list[Fit] = []
        for part in self._parts:
            if isinstance(part, Fit):
                fits.append(part)
            else:
                fits += (_as_fit(part(i)) for i in range(len(part.solved.coef)))
        return fits[0] if len(fits) == 1 else fits

    def to_sklearn(self) -> Any:
        """This fit in scikit-learn's own class, which holds nothing of lineal's: for serving."""
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(self)
        kind = next(c for c in type(self).__mro__ if vars(linear_model).get(c.__name__) is c)
        names = kind().get_params(deep=False)
        plain = kind(**{name: copy.deepcopy(getattr(self, name)) for name in names})
        for name, value in vars(self).items():
            if name.endswith("_") and name != "fit_":
                setattr(plain, name, copy.deepcopy(value))
        return plain

    def _solve(
        self,
        sample: Sample,
        spec: PenaltySpec,
        alphas: Array | None,
        routes: Sequence[ByRows | ByGram | None] = (),
    ) -> None:
        """Fits each target at its alpha. `routes` are those of the sample's parts, if open."""
        parts: list[Part] = []
        selection, done = remembered(sample.selection, sample.row_counts), 0
        with sample.checking():
            for i, part in enumerate(sample.parts(spec)):
                own = slice(done, done := done + part.targets.shape[1])
                route, strengths = (
                    routes[i] if routes else part.route(spec),
                    None if alphas is None else alphas[own],
                )
                reason = part.reason_for_rows(spec) or _SUMMARY
                if solved := route and route.solve(strengths, reason):
                    parts.append(LazyModels(solved, selection, sample.row_counts))
                    self._measure(route, solved.rank)
                else:
                    parts += self._exactly(part.problems(), spec, strengths)
        self._record(sample, parts)

    def _measure(self, route: ByRows | ByGram | None, rank: int | None) -> None:
        """Keeps what can be had only while the rows are at hand."""

    def _exactly(self, problems: Any, spec: PenaltySpec, alphas: Array | None) -> list[Part]:
        def fit(index: int, problem: Problem) -> Fit:
            if alphas is None:
                return _as_fit(fit_model(problem, LeastNorm("It takes the least norm.", True)))
            return _as_fit(fit_model(problem, Penalized(float(alphas[index]), spec)))

        return [fit(*pair) for pair in enumerate(problems)]

    def _record(self, sample: Sample, parts: list[Part]) -> None:
        self._parts = parts
        vars(self).pop("fit_", None)
        coefs, gaps, infos = zip(*map(_outcome, parts), strict=True)
        coef = np.concatenate(coefs, dtype=sample.X.dtype)
        if not all(info.converged for info in infos):
            warnings.warn(spell(unconverged_note().text, as_parameter), ConvergenceWarning, 4)
        single = sample.y.ndim == 1
        slopes = np.ascontiguousarray(coef[:, int(sample.intercept) :])
        self.coef_ = slopes[0] if single or (self._flattens and len(coef) == 1) else slopes
        self.intercept_: Any = 0.0
        if sample.intercept:
            self.intercept_ = coef[0, 0] if single else coef[:, 0].copy()
        steps = [max(i.iterations, 1) for i, each in zip(infos, coefs, strict=True) for _ in each]
        self._describe(infos[0].name, steps, np.concatenate(gaps))

    def _describe(self, method: str, steps: list[int], gaps: Array) -> None:
        """Sets the attributes that say how the fit went."""


class Descent(Estimator):
    """An estimator with the lasso's ``n_iter_`` and ``dual_gap_``."""

    n_iter_: Any
    dual_gap_: Any

    def _describe(self, method: str, steps: list[int], gaps: Array) -> None:
        self.n_iter_, self.dual_gap_ = (steps[0], gaps[0]) if len(steps) == 1 else (steps, gaps)


def _outcome(part: Part) -> tuple[Array, Array, SolverInfo]:
    if isinstance(part, LazyModels):
        return part.solved.coef, part.solved.gaps, part.solved.info
    solution = part._model.solution
    gap = solution.gap and solution.gap * sum_of_squares(solution, solution.rss + solution.ess)
    weight = solution.summary.weight if gap and solution.summary else 1
    return solution.coef[None], np.array([gap / weight]), solution.info


def _as_fit(model: Model) -> Fit:
    """Its warnings stay among its notes, since scikit-learn would be silent."""
    solution = model.solution
    notes = tuple(replace(note, text=spell(note.text, as_parameter)) for note in solution.notes)
    refusal = solution.refusal and spell(solution.refusal, as_parameter)
    return Fit(replace(model, solution=replace(solution, notes=notes, refusal=refusal)))
