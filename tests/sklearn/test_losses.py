"""The Huber and quantile estimators reach the minimum of scikit-learn's own objectives."""

import pickle

import numpy as np
import pytest
from losses.problems import check_loss, sampled
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model

import lineal.sklearn as ours

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning:sklearn")
SHAPES = ["plain", "weights", "no_intercept", "wide", "singular", "sparse", "units", "ties"]


def sample(shape, n=80):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 30) if shape == "wide" else (n, 4)) + 1
    y = X[:, :3] @ [1, -2, 3] + 5 + rng.standard_t(2, len(X))
    weights = np.ones(len(X))
    match shape:
        case "weights":
            weights = rng.uniform(0.2, 3, n) * (np.arange(n) != 7)
        case "singular":
            X = np.column_stack([X, 2 * X[:, 0], np.ones(n), np.zeros(n)])
        case "sparse":
            X = sparse.csr_array(X * (X > 1))
        case "units":
            X, y, weights = X * [1e3, 1, 1e-2, 1], y * 1e3, weights * 50
        case "ties":
            X, y = X.round(), y.round()
    return X, y, weights


def huber_objective(model, X, y, weights):
    u = abs(y - model.predict(X)) / model.scale_
    losses = np.where(u < model.epsilon, u * u, model.epsilon * (2 * u - model.epsilon))
    return model.scale_ * weights @ (1 + losses) + model.alpha * model.coef_ @ model.coef_


def quantile_objective(model, X, y, weights):
    loss = check_loss(y - model.predict(X), model.quantile, weights) / weights.sum()
    return loss + model.alpha * abs(model.coef_).sum()


def fitted_pair(name, shape, data, **settings):
    settings["fit_intercept"] = shape != "no_intercept"
    mine, theirs = (getattr(home, name)(**settings).fit(*data) for home in (ours, linear_model))
    for attribute, expected in vars(theirs).items():
        assert np.shape(getattr(mine, attribute)) == np.shape(expected), attribute
    assert_allclose(pickle.loads(pickle.dumps(mine)).predict(data[0]), mine.predict(data[0]))
    return mine, theirs


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("epsilon", "alpha"), [(1.35, 1e-4), (1.1, 0), (2, 10), (1, 1)])
def test_huber(shape, epsilon, alpha):
    data = sample(shape)
    settings = {"epsilon": epsilon, "alpha": alpha, "max_iter": 1_000, "tol": 1e-9}
    mine, theirs = fitted_pair("HuberRegressor", shape, data, **settings)
    assert huber_objective(mine, *data) <= huber_objective(theirs, *data) * (1 + 1e-11) + 1e-10
    if shape in ("plain", "weights", "no_intercept", "sparse") and epsilon > 1:
        assert_allclose(mine.coef_, theirs.coef_, atol=1e-3)
        assert_allclose(mine.scale_, theirs.scale_, rtol=1e-3)
        assert (mine.outliers_ == theirs.outliers_).all()


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("quantile", "alpha"), [(0.5, 1), (0.9, 0), (0.2, 0.05)])
def test_quantile(shape, quantile, alpha):
    data = sample(shape)
    mine, theirs = fitted_pair("QuantileRegressor", shape, data, quantile=quantile, alpha=alpha)
    least = quantile_objective(theirs, *data)
    assert quantile_objective(mine, *data) <= least * (1 + 1e-11) + 1e-12
    if alpha and shape in ("plain", "weights", "sparse"):
        assert ((mine.coef_ == 0) == (theirs.coef_ == 0)).all()


@pytest.mark.parametrize("alpha", [0, 0.1])
def test_quantile_on_more_rows_than_its_sample(alpha):
    data = sample("weights", n=1_000)
    with sampled():
        mine, theirs = fitted_pair("QuantileRegressor", "weights", data, alpha=alpha)
    assert_allclose(mine.coef_, theirs.coef_, atol=1e-9)


@pytest.mark.parametrize("name", ["HuberRegressor", "QuantileRegressor"])
@pytest.mark.parametrize("slope", [0, 2])
def test_a_perfect_fit(name, slope):
    X = np.arange(10.0)[:, None]
    model = getattr(ours, name)(alpha=0).fit(X, 3 + slope * X[:, 0])
    assert_allclose([model.intercept_, *model.coef_], [3, slope], atol=1e-11)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("HuberRegressor", {"epsilon": 0.5}),
        ("HuberRegressor", {"alpha": -1}),
        ("QuantileRegressor", {"quantile": 1}),
        ("QuantileRegressor", {"alpha": -1}),
    ],
)
def test_bad_settings_are_refused(name, settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))}"):
        getattr(ours, name)(**settings).fit(*sample("plain"))
