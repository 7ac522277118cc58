"""Every public way to ask for a minimum, each as a function from a problem to its answers."""

import warnings
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from solvers.oracle import Goal

import lineal
import lineal.sklearn as ours


@dataclass(frozen=True)
class Answer:
    """What a front returned for one goal."""

    goal: Goal
    coef: np.ndarray
    """The intercept, if there is one, and the slopes."""
    fit: lineal.Fit | None = None
    """None for a point of a path, which has no `digits` of its own."""
    from_estimator: bool = False
    warned: tuple[warnings.WarningMessage, ...] = ()


def ask(front, problem, alpha):
    """The answers of the front of that name, each with the warnings that were given."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        answers = FRONTS[front](problem, alpha)
    return [replace(answer, warned=tuple(caught)) for answer in answers]


def applies(front, problem):
    """A formula is refused past 5,000 columns, and the path functions fit no intercept."""
    if front.startswith("formula"):
        return problem.X.shape[1] <= 5_000
    return not (front in ("lasso_path", "enet_path") and problem.intercept)


def _penalty(alpha, l1_ratio, standardize=False):
    if l1_ratio in (0, 1):
        return (lineal.L1 if l1_ratio else lineal.L2)(alpha, standardize=standardize)
    return lineal.L1L2(alpha, l1_ratio, standardize=standardize)


def by_arrays(problem, **options):
    return lineal.fit_arrays(
        problem.stored, problem.y, problem.intercept, weights=problem.weights, **options
    )


def by_formula(problem, **options):
    formula = "y ~ ." if problem.intercept else "y ~ . - 1"
    frame = pl.DataFrame(problem.X, orient="row").with_columns(y=problem.y)
    return lineal.fit(formula, frame, weights=problem.weights, **options)


def among_many(problem, **options):
    """Beside an easy response of another size, which must not set the standard for both."""
    easy = 1e3 * np.cos(np.arange(len(problem.y)))
    responses = np.column_stack([easy, problem.y])
    return lineal.fit_many(
        problem.stored, responses, intercept=problem.intercept, weights=problem.weights, **options
    )["y1"]


def unpenalised(fitter, solver, problem, alpha):
    fit = fitter(problem, solver=solver)
    return [Answer(Goal(least_norm=solver == "pinv"), fit.coef, fit)]


def penalised(fitter, l1_ratio, standardize, problem, alpha):
    fit = fitter(problem, penalty=_penalty(alpha, l1_ratio, standardize))
    return [Answer(Goal(alpha, l1_ratio, standardize), fit.coef, fit)]


def cross_validated(l1_ratio, problem, alpha):
    """The fit, and its path at the chosen alpha and at the last."""
    fit = by_arrays(problem, penalty=_penalty(lineal.CV(3), l1_ratio))
    path = fit.penalty.path
    points = sorted({abs(path.alphas - fit.penalty.alpha).argmin(), len(path.alphas) - 1})
    on_path = [Answer(Goal(path.alphas[i], l1_ratio), path.coef[i]) for i in points]
    return [Answer(Goal(fit.penalty.alpha, l1_ratio), fit.coef, fit), *on_path]


def _fitted(model, problem):
    model.set_params(fit_intercept=problem.intercept)
    return model.fit(problem.stored, problem.y, sample_weight=problem.weights)


def _answers_of(model, goal):
    coef = np.append([model.intercept_] * model.fit_intercept, model.coef_)
    return [Answer(goal, coef, model.fit_, from_estimator=True)]


def linear_regression(positive, problem, alpha):
    # scikit-learn's own takes `positive` for dense X only.
    problem = replace(problem, layout="C") if positive and "cs" in problem.layout else problem
    model = _fitted(ours.LinearRegression(positive=positive), problem)
    return _answers_of(model, Goal(positive=positive))


def ridge(positive, problem, alpha):
    model = _fitted(ours.Ridge(alpha * problem.total_weight, positive=positive), problem)
    return _answers_of(model, Goal(alpha, positive=positive))


def lasso(positive, problem, alpha):
    model = _fitted(ours.Lasso(alpha, positive=positive), problem)
    return _answers_of(model, Goal(alpha, 1.0, positive=positive))


def elastic_net(problem, alpha):
    return _answers_of(_fitted(ours.ElasticNet(alpha), problem), Goal(alpha, 0.5))


def ridge_cv(problem, alpha):
    alphas = alpha * problem.total_weight * np.array([1, 10, 100])
    model = _fitted(ours.RidgeCV(alphas), problem)
    return _answers_of(model, Goal(model.alpha_ / problem.total_weight))


def lasso_cv(problem, alpha):
    model = _fitted(ours.LassoCV(alphas=[10 * alpha, 3 * alpha, alpha], cv=3), problem)
    return _answers_of(model, Goal(model.alpha_, 1.0))


def along_path(function, l1_ratio, problem, alpha):
    alphas, coefs, _ = function(
        problem.stored, problem.y, alphas=[10 * alpha, alpha], sample_weight=problem.weights
    )
    return [Answer(Goal(a, l1_ratio), coef) for a, coef in zip(alphas, coefs.T, strict=True)]


L1_RATIOS = {"L2": 0.0, "L1": 1.0, "L1L2": 0.5}

FRONTS = {
    "arrays-lsmr": partial(unpenalised, by_arrays, "lsmr"),
    "LinearRegression": partial(linear_regression, False),
    "LinearRegression-positive": partial(linear_regression, True),
    "Ridge": partial(ridge, False),
    "Ridge-positive": partial(ridge, True),
    "Lasso": partial(lasso, False),
    "Lasso-positive": partial(lasso, True),
    "ElasticNet": elastic_net,
    "RidgeCV": ridge_cv,
    "LassoCV": lasso_cv,
    "lasso_path": partial(along_path, ours.lasso_path, 1.0),
    "enet_path": partial(along_path, ours.enet_path, 0.5),
}
for way, fitter in {"arrays": by_arrays, "formula": by_formula, "many": among_many}.items():
    for solver in ("auto", "pinv"):
        FRONTS[f"{way}-{solver}"] = partial(unpenalised, fitter, solver)
    for name, l1_ratio in L1_RATIOS.items():
        FRONTS[f"{way}-{name}"] = partial(penalised, fitter, l1_ratio, False)
for name, l1_ratio in L1_RATIOS.items():
    FRONTS[f"arrays-{name}-standardised"] = partial(penalised, by_arrays, l1_ratio, True)
    FRONTS[f"arrays-{name}-cv"] = partial(cross_validated, l1_ratio)
