"""Ordinary inputs on which a fast route once stopped early, and said nothing."""

import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from solvers.fronts import Answer, ask
from solvers.hard_problems import Problem
from solvers.oracle import Goal, Oracle
from solvers.verdicts import PROMISED_DIGITS, Judge

import lineal
import lineal.sklearn as ours
from lineal.design import Rows
from lineal.kernels import dd
from lineal.linalg.rank import TAU
from lineal.solvers.matrix.held import hold
from lineal.solvers.rows.iterated import iterated_curvature
from lineal.solvers.rows.refinement import Objective, check, refine

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def rss(model, X, y):
    return np.square(y - model.predict(X)).sum()


def coef_of(model):
    return np.append(model.intercept_, model.coef_)


def indicators_and_price():
    i = np.arange(4000)
    a, b, price = i % 200, i % 7, 1e5 * (1 + 37 * i % 101)
    X = np.column_stack([np.eye(200)[a], np.eye(7)[b], price])
    return X, price / 2 + np.sin(a) + b + np.cos(i**2)


def columns_that_nearly_agree(columns_of_noise=0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 100)) * (rng.random((300, 100)) < 0.1)
    X[:, 0] = 1.7e9 + rng.uniform(0, 3e7, 300)
    X[:, 1] = X[:, 0] + rng.normal(size=300)
    y = X[:, 1:6].sum(axis=1) + rng.normal(size=300)
    return np.hstack([X, rng.normal(size=(300, columns_of_noise))]), y


def one_large_column(scale, columns_of_noise=0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 100)) * (rng.random((300, 100)) < 0.1)
    X[:, 0] *= scale
    y = X[:, :6].sum(axis=1) + rng.normal(size=300)
    return np.hstack([X, rng.normal(size=(300, columns_of_noise))]), y


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array, np.array])
def test_indicators_beside_one_large_column(layout):
    X, y = indicators_and_price()
    model = ours.LinearRegression().fit(layout(X), y)
    assert rss(model, X, y) == pytest.approx(1846.08, abs=0.005)
    assert model.fit_.rss == pytest.approx(1846.08, abs=0.005)
    np.testing.assert_array_equal(coef_of(model), model.fit_.coef)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "goal", "least"),
    [
        (ours.LinearRegression(), Goal(), 194.75),
        (ours.Ridge(), Goal(1 / 300), 195.35),
        (ours.Lasso(0.01), Goal(0.01, 1.0), 225.58),
    ],
    ids=["LinearRegression", "Ridge", "Lasso"],
)
def test_two_large_columns_that_nearly_agree(model, goal, least):
    X, y = columns_that_nearly_agree()
    model.fit(sparse.csr_array(X), y)
    assert rss(model, X, y) == pytest.approx(least, abs=0.005)
    assert model.fit_.solver.converged
    answer = Answer(goal, coef_of(model), model.fit_)
    assert not Judge(Problem(X, y)).verdict(answer).faults


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1e5, 1e8, 1e11])
@pytest.mark.parametrize("front", ["LinearRegression", "Ridge", "Lasso"])
def test_one_large_column_alone(front, scale):
    problem = Problem(*one_large_column(scale), layout="csr")
    (answer,) = ask(front, problem, alpha=0.01)
    verdict = Judge(problem).verdict(answer)
    assert verdict.true_digits >= PROMISED_DIGITS
    assert not verdict.faults


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
@pytest.mark.parametrize(
    "data",
    [columns_that_nearly_agree(columns_of_noise=220), one_large_column(1e8, columns_of_noise=220)],
    ids=["two large columns", "one large column"],
)
def test_a_wide_dense_lasso(data):
    oracle, goal = Oracle(*data), Goal(0.01, 1.0)
    extended = lineal.fit_arrays(*data, penalty=lineal.L1(0.01), precision="extended")
    least = pytest.approx(oracle.objective(goal, oracle.minimum(goal, extended.coef)), rel=1e-9)
    assert oracle.objective(goal, extended.coef) == least
    assert oracle.objective(goal, lineal.fit_arrays(*data, penalty=lineal.L1(0.01)).coef) == least
    assert oracle.objective(goal, coef_of(ours.Lasso(0.01).fit(*data))) == least


@pytest.mark.parametrize("front", ["Ridge", "arrays-L2"])
def test_a_ridge_that_rounding_decides(front):
    rng = np.random.default_rng(0)
    X, y = 1e7 * rng.normal(size=(20, 100)), rng.normal(size=20)
    X[1] = X[0]
    problem = Problem(X, y)
    (answer,) = ask(front, problem, alpha=1 / 20)
    assert not Judge(problem).verdict(answer).faults
    if answer.fit.digits < PROMISED_DIGITS:
        assert any("digit" in str(note) for note in answer.fit.notes)


def test_a_ridge_with_a_huge_outlier():
    data = {
        "a": [0.8, 0.8, -0.3, 1e12, 0.2, -2.4],
        "b": [0.4, -0.5, -0.8, 0.9, 0.3, 1.2],
        "y": [1.8, 0.1, -1.5, 3.1, 2.3, 0.7],
    }
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = lineal.fit("y ~ a*b", data, penalty=lineal.L2(0.1))
    if any("digit" in str(warning.message) for warning in caught):
        assert fit.digits < PROMISED_DIGITS
    else:
        assert fit.coef[list(fit.terms).index("a")] == pytest.approx(0.168, abs=5e-4)


@pytest.mark.slow
def test_a_fit_that_falls_back_on_lsmr_says_so():
    """Two columns differ by 1e-9, among too many for any route that factorises."""
    rng = np.random.default_rng(0)
    X = sparse.random_array((12_000, 5_001), density=0.002, format="lil", random_state=rng)
    X[:, [0]] = X[:, [1]] + 1e-9 * X[:, [0]]
    y = rng.normal(size=12_000)
    with pytest.warns(ConvergenceWarning, match="correct digits"):
        fit = ours.LinearRegression().fit(X.tocsr(), y).fit_
    assert fit.solver.name == "lsmr"
    assert not fit.solver.converged and fit.digits < PROMISED_DIGITS


def test_the_check_rejects_an_equal_split_of_two_large_columns():
    """Its gradient is below the rounding of float64, and yet it has a third too much RSS."""
    X, y = columns_that_nearly_agree()
    merged = np.column_stack([np.ones(300), (X[:, 0] + X[:, 1]) / 2 - 1.7e9, X[:, 2:]])
    coef, (split_rss,), *_ = np.linalg.lstsq(merged / merged.std(axis=0).clip(1), y)
    coef /= merged.std(axis=0).clip(1)
    split = dd.promote(np.concatenate([[coef[1] / 2] * 2, coef[2:]]))
    assert split_rss > 1.3 * 194.75

    rows = Rows((sparse.csr_array(X), y), len(y))
    operator = hold(
        rows, intercept=True, standardize=False, precisions=np.full(100, TAU), threads=1
    )
    objective = Objective(operator, 0, ridges=np.zeros(100))
    curvature = iterated_curvature(operator, objective.ridges, least_norm=True)
    assert check(objective, curvature, split).digits < 1
    refined = refine(objective, curvature, split)
    assert refined.digits >= PROMISED_DIGITS
    assert refined.gradient.rss == pytest.approx(194.75, abs=0.005)


def test_rows_that_differ_in_their_last_digits_are_not_taken_for_copies():
    rng = np.random.default_rng(0)
    X, y = 1e7 * rng.normal(size=(20, 100)), rng.normal(size=20)
    X[1] = np.nextafter(X[0], np.inf)
    problem = Problem(X, y)
    (answer,) = ask("Ridge", problem, alpha=1 / 20)
    assert not Judge(problem).verdict(answer).faults


@pytest.mark.parametrize(
    ("front", "routes"),
    [
        ("arrays-lsmr", {"lsmr"}),
        ("LinearRegression", {"normal", "pinv", "cg", "lsmr"}),
        ("Ridge", {"normal", "cg", "lsmr"}),
        ("Lasso", {"coordinate_descent"}),
    ],
)
def test_each_route_has_its_name(front, routes):
    (answer,) = ask(front, Problem(*one_large_column(1e8), layout="csr"), alpha=0.01)
    assert answer.fit.solver.name in routes
