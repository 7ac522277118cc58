"""The oracle agrees with rational arithmetic and with peers, so that it can judge lineal."""

import exact
import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn import linear_model
from solvers.hard_problems import benign_problem
from solvers.oracle import Goal, Oracle


def test_least_squares_and_its_yardstick_are_those_of_rational_arithmetic():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 4)) * [1, 1, 1e-9, 1e6]
    X[:, :2] += 1.7e9 + rng.uniform(0, 3e7, (30, 1))
    y, weights = X[:, 1] + rng.normal(size=30), rng.uniform(0.1, 5, 30)
    expected = exact.solve([np.ones(30), *X.T], y, weights)
    oracle = Oracle(X, y, weights)
    coef = oracle.minimum(Goal())
    assert expected.digits(coef) > 15.5
    floors = np.maximum(expected.se, expected.floors)
    np.testing.assert_allclose(oracle.ordinary_floors(coef), floors, rtol=1e-5)


@pytest.mark.parametrize("size", [(40, 10), (10, 40)])
def test_the_least_norm_is_the_pseudoinverse(size):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=size), rng.normal(size=size[0])
    X[:, 1] = 2 * X[:, 0]
    expected = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-10) @ y
    np.testing.assert_allclose(Oracle(X, y).minimum(Goal())[1:], expected, atol=1e-13)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 4])
@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
@pytest.mark.parametrize(("standardize", "positive"), [(False, True), (True, False)])
def test_an_elastic_net_is_that_of_scikit_learn(seed, l1_ratio, standardize, positive):
    problem = benign_problem(seed)
    X, y, weights = problem.X[:, :40], problem.y, problem.weights
    variances = np.cov(X.T, aweights=weights, ddof=0).diagonal()
    units = np.sqrt(variances) if standardize else 1
    peer = linear_model.ElasticNet(
        0.1, l1_ratio=l1_ratio, positive=positive, tol=1e-14, max_iter=10**6
    ).fit(X / units, y, weights)
    coef = Oracle(X, y, weights).minimum(Goal(0.1, l1_ratio, standardize, positive), np.ones(41))
    np.testing.assert_allclose(coef, np.append(peer.intercept_, peer.coef_ / units), atol=1e-8)


def test_least_squares_without_negative_slopes_is_that_of_scipy():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 15)), rng.normal(size=40)
    coef = Oracle(X, y, intercept=False).minimum(Goal(positive=True))
    np.testing.assert_allclose(coef[1:], nnls(X, y)[0], atol=1e-13)


def test_of_many_minima_it_gives_the_nearest():
    x = np.array([-1.0, 1.0])
    oracle, lasso = Oracle(np.column_stack([x, x]), 5 * x), Goal(1.0, 1.0)
    for split in ([0.0, 1.0, 3.0], [0.0, 4.0, 0.0]):
        np.testing.assert_allclose(oracle.minimum(lasso, np.array(split)), split, atol=1e-15)
    assert oracle.minimum(lasso, np.array([0.0, 2.0, 7.0])).sum() == pytest.approx(4)
