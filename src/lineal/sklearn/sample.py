"""An estimator's X, y and weights: checked as scikit-learn does, and summarised once."""

import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_array, validate_data

from lineal.design import MAX_COLUMNS, Selection, read_weights
from lineal.errors import DataError, LinealError, OptionError
from lineal.fitted import Fit
from lineal.fitting.options import read_running
from lineal.fitting.responses import one_response
from lineal.fitting.single import fit_model
from lineal.kernels import Array
from lineal.messages import message_of, spell
from lineal.passes import Feed
from lineal.passes.arrays import open_arrays
from lineal.sklearn.spelling import as_parameter
from lineal.solvers import Problem, Solver


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that an estimator is fitted to, and how it asks for them to be read."""

    X: Any
    y: Array
    """With one dimension or two, as it was given."""
    weights: "Array | None"
    intercept: bool
    names: Sequence[str] | None
    threads: int

    @property
    def targets(self) -> Array:
        return self.y.reshape(len(self.y), -1)

    @cached_property
    def selection(self) -> Selection:
        return Selection(read_weights(self.weights, "sample_weight"), missing="error")

    @property
    def total_weight(self) -> float:
        return len(self.y) if self.weights is None else float(self.weights.sum())

    @property
    def is_wide(self) -> bool:
        return self.X.shape[1] > MAX_COLUMNS

    def open(self, y: Array) -> Feed:
        running = read_running(self.threads, progress=False)
        return open_arrays(self.X, y, self.intercept, self.names, self.selection, running, True)

    @cached_property
    def joint(self) -> Problem:
        """The problem that has every target."""
        return Problem(self.open(self.y))

    def problems(self) -> Iterator[Problem]:
        """One for each target. They share a pass, unless the targets far outnumber the columns."""
        count, step = self.targets.shape[1], max(self.X.shape[1], 32)
        if count == 1:
            yield self.joint
            return
        for start in range(0, count, step):
            shared = Problem(self.open(self.targets[:, start : start + step]))
            plan = shared.plan.with_response("y")
            yield from (one_response(shared, i, plan) for i in range(len(shared.plan.responses)))

    def fit(self, problem: Problem, solver: Solver) -> Fit:
        """A fit whose warnings stay among its notes, since scikit-learn would be silent."""
        with self.checking():
            model = fit_model(problem, solver)
        solution = model.solution
        notes = tuple(replace(n, text=spell(n.text, as_parameter)) for n in solution.notes)
        refusal = solution.refusal and spell(solution.refusal, as_parameter)
        return Fit(replace(model, solution=replace(solution, notes=notes, refusal=refusal)))

    @contextmanager
    def checking(self) -> Iterator[None]:
        """A summary finds NaN and infinities at no cost; scikit-learn's own words then say so."""
        try:
            yield
        except LinealError as error:
            assert_all_finite(self.X, input_name="X")
            error.args = (spell(message_of(error), as_parameter),)
            raise


def read_sample(estimator: Any, X: Any, y: Any, sample_weight: Any, reset: bool = True) -> Sample:
    _check_parameters(estimator)
    X, y = validate_data(
        estimator,
        X,
        y,
        reset=reset,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        ensure_all_finite=False,
        multi_output=True,
        y_numeric=True,
    )
    if not isinstance(y, np.ndarray):
        y = y.toarray()
    if sample_weight is not None:
        given = np.full(len(y), sample_weight) if np.isscalar(sample_weight) else sample_weight
        sample_weight = check_array(
            given, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
        )
        if sample_weight.shape != (len(y),) or sample_weight.min() < 0:
            raise DataError(
                f"sample_weight has the shape {sample_weight.shape}, and the least value "
                f"{sample_weight.min():g}. Give {len(y):,} weights. Negative values are refused."
            )
        if not sample_weight.any():
            raise DataError("Every sample weight is zero. Give some rows a positive weight.")
    names = list(getattr(estimator, "feature_names_in_", ()))
    usable = names and len({"Intercept", *names}) > len(names)
    threads = read_running().threads
    if (jobs := getattr(estimator, "n_jobs", None)) and jobs > 0:
        threads = min(jobs, threads)
    intercept = bool(estimator.fit_intercept)
    return Sample(X, y, sample_weight, intercept, names if usable else None, threads)


def _check_parameters(estimator: Any) -> None:
    """Those that have an effect here."""
    for name, value in vars(estimator).items():
        if name in ("fit_intercept", "positive") and not isinstance(value, bool | np.bool_):
            raise OptionError(f"The {name!r} parameter must be True or False, not {value!r}.")
        if most := {"alpha": sys.float_info.max, "l1_ratio": 1, "eps": math.inf}.get(name):
            values = np.ravel(value).tolist()
            if not values or not all(isinstance(v, Real) and 0 <= float(v) <= most for v in values):
                span = "from 0 to 1" if most == 1 else "finite, and 0 or more"
                raise OptionError(f"The {name!r} parameter must be {span}, not {value!r}.")
