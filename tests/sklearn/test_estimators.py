"""Each estimator can stand in for its namesake."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import lineal
import lineal.sklearn as ours

ESTIMATORS = [name for name in ours.__all__ if not name.islower()]
OTHER_LOSSES = ("HuberRegressor", "QuantileRegressor")
LEAST_SQUARES = [name for name in ESTIMATORS if name not in OTHER_LOSSES]
RNG = np.random.default_rng(0)
X = (RNG.normal(size=(60, 5)) + RNG.normal(size=(60, 1))) * [1, 3, 0.5, 2, 1] + 2
Y = X @ RNG.normal(size=(5, 3)) + RNG.normal(size=(60, 3)) * [1, 9, 30]
WEIGHTS = RNG.uniform(0.2, 3, 60) * (np.arange(60) != 7)
ALPHAS = np.geomspace(0.01, 1000, 12)


def both(name, **settings):
    tight = {"tol": 1e-13, "max_iter": 10**6} if name.startswith(("Lasso", "Elastic")) else {}
    return getattr(ours, name)(**settings), getattr(linear_model, name)(**settings, **tight)


def assert_alike(mine, theirs, atol=1e-7):
    for name, expected in vars(theirs).items():
        if name.endswith("_") and name not in ("solver_", "feature_names_in_"):
            assert expected is None or np.shape(getattr(mine, name)) == np.shape(expected), name
            if name != "n_iter_":
                np.testing.assert_allclose(getattr(mine, name), expected, atol=atol, err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize("name", ESTIMATORS)
def test_check_estimator(name):
    results = check_estimator(getattr(ours, name)(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.slow
@pytest.mark.parametrize("name", LEAST_SQUARES)
@pytest.mark.parametrize("y", [Y[:, 0], Y[:, :1], Y], ids=["vector", "column", "three"])
@pytest.mark.parametrize(
    ("weights", "intercept"), [(None, True), (WEIGHTS, True), (WEIGHTS, False)]
)
def test_same_attributes(name, y, weights, intercept):
    y = Y[:, 0] if name in ("LassoCV", "ElasticNetCV") else y
    mine, theirs = (m.fit(X, y, weights) for m in both(name, fit_intercept=intercept))
    assert_alike(mine, theirs)
    assert_alike(sklearn.clone(mine).fit(sparse.csc_array(X), y, weights), theirs)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(mine)).predict(X), theirs.predict(X))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings", "y"),
    [
        ("LinearRegression", {"positive": True}, Y),
        ("Ridge", {"alpha": np.array([0, 5, 500])}, Y),
        ("Lasso", {"alpha": 0.05, "positive": True}, Y),
        ("ElasticNet", {"alpha": 0.05, "l1_ratio": 0.1}, Y),
        ("LassoCV", {"positive": True, "eps": 0.01, "alphas": 20}, Y[:, 1]),
        ("LassoCV", {"alphas": [0.1, 3, 1], "cv": ShuffleSplit(3, random_state=0)}, Y[:, 1]),
        ("LassoCV", {"cv": TimeSeriesSplit(3)}, Y[:, 1]),
        ("RidgeCV", {"alphas": ALPHAS, "alpha_per_target": True}, Y),
        ("RidgeCV", {"alphas": ALPHAS, "cv": 4}, Y),
        ("RidgeCV", {"alphas": ALPHAS, "cv": KFold(3, shuffle=True, random_state=0)}, Y[:, 1]),
        ("RidgeCV", {"alphas": ALPHAS, "cv": TimeSeriesSplit(3)}, Y[:, 1]),
        ("RidgeCV", {"alphas": ALPHAS, "scoring": "neg_mean_absolute_error"}, Y[:, 1]),
        ("RidgeCV", {"alphas": ALPHAS, "store_cv_results": True}, Y),
    ],
)
@pytest.mark.parametrize("weights", [None, WEIGHTS + 0.1])
def test_same_settings(name, settings, y, weights):
    if name == "LassoCV" and "positive" in settings and sklearn.__version__.startswith("1.7"):
        pytest.skip("Its grid of alphas ignores positive=True.")
    assert_alike(*(model.fit(X, y, weights) for model in both(name, **settings)))


def test_positive_ridge_is_nonnegative_least_squares_with_extra_rows():
    found = ours.Ridge(9, positive=True, fit_intercept=False).fit(X, Y[:, 0])
    peer = linear_model.LinearRegression(positive=True, fit_intercept=False)
    peer.fit(np.vstack([X, 3 * np.eye(5)]), np.append(Y[:, 0], np.zeros(5)))
    np.testing.assert_allclose(found.coef_, peer.coef_, atol=1e-12)


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "RidgeCV"])
@pytest.mark.parametrize("rows", [4, 60])
def test_a_singular_design_is_silent_and_of_least_norm(name, rows):
    singular = np.column_stack([X, 2 * X[:, 0], X[:, 1] - X[:, 2], np.ones(60)])[:rows]
    assert_alike(*(model.fit(singular, Y[:rows, 0]) for model in both(name)))


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge"])
@pytest.mark.parametrize("dense", [False, True])
def test_past_the_summary(name, dense):
    wide = sparse.random_array((60, 5001), density=0.02, format="csr", random_state=0)
    mine, theirs = both(name)
    mine.fit(wide.toarray() if dense else wide, Y[:, 0])
    theirs.fit(wide.toarray(), Y[:, 0])
    np.testing.assert_allclose(mine.coef_, theirs.coef_, atol=1e-6)
    assert mine.intercept_ == pytest.approx(theirs.intercept_, abs=1e-6)


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge"])
def test_partial_fit_is_exact(name):
    mine, theirs = both(name)
    for rows in np.split(np.arange(60), [1, 3, 7, 8, 30]):
        mine.partial_fit(X[rows], Y[rows], WEIGHTS[rows])
    assert_alike(mine, theirs.fit(X, Y, WEIGHTS), atol=1e-10)
    with pytest.raises(lineal.DataError, match="same targets"):
        mine.partial_fit(X, Y[:, 0])
    assert_alike(mine.fit(X[:20], Y[:20]), theirs.fit(X[:20], Y[:20]))


@pytest.mark.slow
@pytest.mark.parametrize("name", LEAST_SQUARES)
def test_pipeline_and_grid_search(name):
    grid = {f"{name.lower()}__fit_intercept": [False, True]}
    mine, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=3).fit(X, Y[:, 0])
        for model in both(name)
    )
    np.testing.assert_allclose(*(s.cv_results_["mean_test_score"] for s in (mine, theirs)))


def test_groups_reach_the_splitter():
    with sklearn.config_context(enable_metadata_routing=True):
        models = both("LassoCV", cv=GroupKFold(3))
        assert_alike(*(model.fit(X, Y[:, 1], groups=np.arange(60) % 7) for model in models))


def test_the_fit_has_the_feature_names():
    frame = pd.DataFrame(X, columns=[*"abcde"])
    fit = ours.LinearRegression().fit(frame, Y[:, 0]).fit_
    assert fit.terms == ["Intercept", *"abcde"]
    np.testing.assert_allclose(fit.se, lineal.fit_arrays(X, Y[:, 0]).se)


def test_units_do_not_decide_the_rank():
    i = np.arange(12.0)
    model = ours.LinearRegression().fit(np.column_stack([1e6 * i, i % 2]), i + 5 * (i % 2))
    np.testing.assert_allclose(model.coef_, [1e-6, 5])
    with pytest.raises(lineal.OptionError, match="tol=0.1"):
        ours.LinearRegression(tol=0.1).fit(X, Y)


def test_without_scikit_learn():
    code = "import sys; sys.modules['sklearn'] = None; import lineal.sklearn"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "needs scikit-learn" in result.stderr


def test_notes_advise_only_what_an_estimator_can_set():
    from lineal.sklearn import LinearRegression

    notes = LinearRegression().fit(sparse.random(30, 5001, 0.01, random_state=0), np.arange(30.0))
    assert notes.fit_.notes and "solver=" not in repr(notes.fit_)


@pytest.mark.filterwarnings(
    "ignore:R\\^2 score is not well-defined", "ignore:One or more of the test"
)
def test_ridge_takes_a_fold_of_one_row_as_scikit_learn_does():
    from lineal.sklearn import RidgeCV

    ours, theirs = (kind(cv=5).fit(X[:7], Y[:7, 0]) for kind in (RidgeCV, linear_model.RidgeCV))
    assert ours.alpha_ == theirs.alpha_ and ours.coef_ == pytest.approx(theirs.coef_)


@pytest.mark.parametrize("wrong", [{"alpha": -1}, {"l1_ratio": 2}, {"positive": "yes"}])
def test_a_parameter_that_cannot_be_is_named(wrong):
    from lineal.sklearn import ElasticNet

    with pytest.raises(ValueError, match=next(iter(wrong))):
        ElasticNet(**wrong).fit(X, Y[:, 0])


@pytest.mark.parametrize("name", ["lasso_path", "enet_path"])
def test_a_path_of_one_column_is_shaped_as_scikit_learns(name):
    found = getattr(ours, name)(X, Y[:, :1], alphas=ALPHAS)
    expected = getattr(linear_model, name)(X, Y[:, :1], alphas=ALPHAS, tol=1e-13, max_iter=10**6)
    assert [part.shape for part in found] == [part.shape for part in expected]
    np.testing.assert_allclose(found[1], expected[1], atol=1e-6)


def test_a_multi_task_path_is_refused_with_advice_that_works():
    with pytest.raises(lineal.DataError, match=r"3 columns.*multi-task.*y\[:, k\]"):
        ours.lasso_path(X, Y)
    assert ours.lasso_path(X, Y[:, 1], alphas=ALPHAS)[1].shape == (5, 12)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_each_fault_of_the_weights_has_its_own_message(name):
    model = getattr(ours, name)()
    with pytest.raises(lineal.DataError, match=r"\(60, 1\).*\(60,\)\. Flatten it with np.ravel.$"):
        model.fit(X, Y[:, 0], sample_weight=WEIGHTS[:, None])
    model.fit(X, Y[:, 0], sample_weight=np.ravel(WEIGHTS[:, None]))
    with pytest.raises(lineal.DataError, match=r"\(59,\).*one for each row.$"):
        model.fit(X, Y[:, 0], sample_weight=WEIGHTS[1:])
    with pytest.raises(lineal.DataError, match="^Negative values.*least is -1"):
        model.fit(X, Y[:, 0], sample_weight=WEIGHTS - 1)


@pytest.mark.parametrize("name", ["RidgeCV", "LassoCV", "ElasticNetCV"])
@pytest.mark.parametrize("cv", [True, False, np.True_])
def test_a_boolean_is_no_number_of_folds(name, cv):
    with pytest.raises(lineal.OptionError, match=f"cv={cv} is not a number of folds"):
        getattr(ours, name)(cv=cv).fit(X, Y[:, 0])


def test_one_column_is_counted_in_the_singular():
    with pytest.raises(lineal.DataError, match="y has 1 column, but"):
        ours.Ridge().fit(X, Y).partial_fit(X, Y[:, 0])
