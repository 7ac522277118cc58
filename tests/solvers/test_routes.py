"""Every route gives the same answer, and a fit that took a short one still offers everything."""

import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import linear_model

import lineal
import lineal.sklearn as ours
from lineal import CV, L1, L1L2, L2

pytestmark = pytest.mark.filterwarnings("ignore::lineal.LinealWarning")


@st.composite
def problems(draw):
    """Sparse enough to be stored either way, with any of the usual troubles."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, p = draw(st.sampled_from([(30, 70), (40, 230), (150, 70), (90, 90), (260, 210)]))
    X = rng.normal(size=(n, p)) * (rng.random((n, p)) < 0.1) * rng.choice([1, 1, 1, 8], p)
    intercept = draw(st.booleans())
    if draw(st.booleans()):
        X[:, 1], X[:, 2] = X[:, 0], 3.0
    if intercept and draw(st.booleans()):
        X[:, 3] = 1e6 + rng.normal(size=n)
    y = 50 * intercept + X[:, 4:9] @ rng.normal(size=5) + rng.normal(size=n)
    return X, y, intercept, rng.uniform(0.1, 5, n) if draw(st.booleans()) else None


def centred(X, y, intercept, w):
    w = np.ones(len(y)) if w is None else w
    both = np.column_stack([X, y])
    for _ in range(2 * intercept):
        both = both - np.average(both, axis=0, weights=w)
    both = both * np.sqrt(w / w.sum())[:, None]
    return both[:, :-1], both[:, -1]


def every_route(X, y, intercept, w, penalty, estimator):
    """The coefficients by the summary, then by each other way."""
    frame = pl.DataFrame(X).with_columns(y=y)
    formula = "y ~ ." if intercept else "y ~ . - 1"
    solver = {"solver": "pinv"} if penalty is None else {"penalty": penalty}
    yield lineal.fit_arrays(X, y, intercept, weights=w, precision="extended", **solver).coef
    yield lineal.fit(formula, frame, weights=w, **solver).coef
    for kind in (np.array, np.asfortranarray, sparse.csr_array, sparse.csc_array):
        yield lineal.fit_arrays(kind(X), y, intercept, weights=w, **solver).coef
        model = estimator.set_params(fit_intercept=intercept).fit(kind(X), y, sample_weight=w)
        yield np.append([model.intercept_] * intercept, model.coef_)


@pytest.mark.slow
@given(problems(), st.sampled_from([None, 1e-3, 1.0]))
@settings(max_examples=25)
def test_ridge_and_least_norm(problem, alpha):
    X, y, intercept, w = problem
    total = len(y) if w is None else w.sum()
    options = (
        (None, ours.LinearRegression()) if alpha is None else (L2(alpha), ours.Ridge(alpha * total))
    )
    exact, *others = every_route(*problem, *options)
    A, b = centred(*problem)
    stacked = np.vstack([A, np.sqrt(alpha or 0) * np.eye(A.shape[1])])
    expected = np.linalg.lstsq(stacked, np.append(b, np.zeros(A.shape[1])), rcond=1e-9)[0]
    size = abs(expected).max()
    np.testing.assert_allclose(exact[intercept:], expected, atol=1e-7 * size)
    for coef in others:
        np.testing.assert_allclose(coef[intercept:], exact[intercept:], atol=1e-8 * size, rtol=0)
        fitted = X @ (coef - exact)[intercept:] + (coef - exact)[0] * intercept
        assert abs(fitted).max() < 1e-6 * size


@pytest.mark.slow
@given(problems(), st.sampled_from([1.0, 0.5]), st.sampled_from([0.3, 0.01]))
@settings(max_examples=25)
def test_each_lasso_meets_its_optimality_conditions(problem, l1_ratio, alpha):
    X, _, intercept, _ = problem
    A, b = centred(*problem)
    found = list(
        every_route(*problem, L1L2(alpha, l1_ratio), ours.ElasticNet(alpha, l1_ratio=l1_ratio))
    )
    for coef in found:
        slopes = coef[intercept:]
        descent = A.T @ (b - A @ slopes) - alpha * (1 - l1_ratio) * slopes
        wanted = alpha * l1_ratio * np.sign(slopes)
        assert abs(descent - wanted)[slopes != 0].max(initial=0) < 1e-8
        assert abs(descent).max() < alpha * l1_ratio + 1e-8
        np.testing.assert_allclose(
            X @ slopes + coef[0] * intercept,
            X @ found[0][intercept:] + found[0][0] * intercept,
            atol=1e-6,
        )


def wide(n=30, p=220, responses=None):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n, p)) + 2
    y = X[:, :3] @ rng.normal(size=(3, responses or 1)) + rng.normal(size=(n, responses or 1))
    return X, y if responses else y[:, 0]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    "options", [{"penalty": L2(0.1)}, {"penalty": L1(0.1)}, {"solver": "pinv"}]
)
def test_a_wide_fit_updates_and_merges_after_saving(kind, options, tmp_path):
    X, y = wide(60)
    w, rows = np.linspace(1, 2, 60), X[:30].copy()
    first = lineal.fit_arrays(
        kind(X[:30]) if kind is not np.array else rows, y[:30], weights=w[:30], **options
    )
    rows[:] = 0  # What it kept is its own.
    first.save(tmp_path / "m.json")
    second = lineal.fit_arrays(X[30:], y[30:], weights=w[30:], **options)
    whole = lineal.fit_arrays(X, y, weights=w, precision="extended", **options)
    for fit in (pickle.loads(pickle.dumps(first)), lineal.load(tmp_path / "m.json"), first):
        assert (fit.predict(X) == first.predict(X)).all() and fit.rank == 30
        for grown in (fit.update((X[30:], y[30:], w[30:])), lineal.merge([fit, second])):
            np.testing.assert_allclose(grown.coef, whole.coef, atol=1e-9)


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge"])
@pytest.mark.parametrize("shape", [(60, 220), (600, 20)])
def test_partial_fit_continues_after_a_pickle(name, shape):
    X, Y = wide(*shape, responses=3)
    half = len(X) // 2
    model = pickle.loads(pickle.dumps(getattr(ours, name)().fit(X[:half], Y[:half])))
    np.testing.assert_allclose(model.fit_[2].predict(X), model.predict(X)[:, 2], atol=1e-10)
    expected = getattr(linear_model, name)().fit(X, Y).coef_
    np.testing.assert_allclose(model.partial_fit(X[half:], Y[half:]).coef_, expected, atol=1e-9)


def test_a_pickle_holds_no_rows_and_one_summary():
    X, y = wide()
    content = pickle.dumps(ours.Ridge().fit(X, y))
    assert len(content) < 1.4 * X.nbytes and X[7, 5].tobytes() not in content
    X, Y = wide(900, 150, responses=20)
    assert len(pickle.dumps(ours.Ridge().fit(X, Y))) < 8 * 170**2 + 60_000
    narrow, broad = (len(pickle.dumps(ours.Lasso(0.1).fit(*wide(20, p)))) for p in (6000, 12000))
    assert narrow < 20 * 6000 * 8 / 3 and broad < 2.1 * narrow


@pytest.mark.slow
@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
@pytest.mark.parametrize("make", [L1, L2, L1L2])
@pytest.mark.parametrize("standardize", [False, True])
def test_cross_validation_does_not_depend_on_the_route(kind, make, standardize):
    X, y = wide(40)
    X[5, 0], penalty = np.nan, make(CV(3), standardize=standardize)
    fit, exact = (
        lineal.fit_arrays(
            kind(X), y, weights=np.linspace(1, 3, 40), penalty=penalty, precision=precision
        )
        for precision in ("auto", "extended")
    )
    assert fit.solver.reason != exact.solver.reason
    for name in ("alphas", "mse", "se", "coef"):
        np.testing.assert_allclose(
            getattr(fit.penalty.path, name), getattr(exact.penalty.path, name), atol=2e-4
        )
    np.testing.assert_allclose(fit.coef, exact.coef, atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [np.array, sparse.csc_array])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("RidgeCV", {"alphas": [1, 30, 1000]}),
        ("RidgeCV", {"alphas": [1, 30, 1000], "cv": 3}),
        ("LassoCV", {"alphas": 8, "eps": 0.05, "cv": 3}),
        ("ElasticNetCV", {"alphas": 5, "eps": 0.05, "cv": 3, "l1_ratio": [0.3, 0.9]}),
        ("Lasso", {"alpha": 0.05, "positive": True}),
    ],
)
def test_wide_searches_agree_with_scikit_learn(name, options, kind, intercept):
    (X, y), w = wide(), np.linspace(0.5, 3, 30)
    tight = {} if name == "RidgeCV" else {"tol": 1e-12, "max_iter": 10**6}
    mine = getattr(ours, name)(**options, fit_intercept=intercept).fit(kind(X), y, w)
    theirs = getattr(linear_model, name)(**options, **tight, fit_intercept=intercept).fit(X, y, w)
    for attribute in (
        "alpha_",
        "alphas_",
        "l1_ratio_",
        "mse_path_",
        "best_score_",
        "coef_",
        "intercept_",
    ):
        if hasattr(theirs, attribute):
            np.testing.assert_allclose(
                getattr(mine, attribute), getattr(theirs, attribute), atol=1e-4
            )


def test_no_negative_coefficients_at_any_width():
    from scipy.optimize import nnls

    X, y = wide(12, 5200)
    X, y = abs(X), y - y.mean()
    model = ours.LinearRegression(positive=True, fit_intercept=False).fit(X, y)
    assert model.coef_.min() == 0
    assert np.linalg.norm(y - model.predict(X)) == pytest.approx(nnls(X, y)[1], rel=1e-9)


@pytest.mark.parametrize("shape", [(30, 220), (200, 8)])
@pytest.mark.parametrize("name", ["lasso_path", "enet_path"])
def test_paths_agree_with_scikit_learn(name, shape):
    X, y = wide(*shape)
    mine = getattr(ours, name)(X - 2, y, alphas=12, eps=0.02)
    theirs = getattr(linear_model, name)(X - 2, y, alphas=mine[0], tol=1e-13, max_iter=10**6)
    assert mine[0][0] == pytest.approx(
        abs((X - 2).T @ y).max() / len(y) * (1 + (name == "enet_path"))
    )
    np.testing.assert_allclose(mine[1], theirs[1], atol=1e-6)
    assert mine[2].max() <= 1e-8 * y @ y / len(y)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in ours.__all__ if not name.islower()])
def test_to_sklearn_exports_to_onnx(name):
    import onnxruntime
    import skl2onnx

    X, y = wide(80, 5)
    model = getattr(ours, name)().fit(X, y)
    plain = model.to_sklearn()
    assert type(plain) is getattr(linear_model, name) and b"lineal" not in pickle.dumps(plain)
    session = onnxruntime.InferenceSession(skl2onnx.to_onnx(plain, X[:1]).SerializeToString())
    np.testing.assert_allclose(session.run(None, {"X": X})[0].ravel(), model.predict(X))


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["gd", "sgd", lineal.GradientDescent(0.12)])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("formula", ["y ~ a + b", "y ~ 0 + a + b", "y ~ a + b + g"])
def test_the_descents_take_a_ridge(formula, solver, standardize):
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 3000))
    data = {
        "a": a + 1,
        "b": 3 * b + a,
        "g": rng.integers(300, size=3000).astype(str),
        "y": 2 * a + b + noise,
    }
    options = {"penalty": L2(0.5, standardize=standardize), "weights": rng.uniform(1, 2, 3000)}
    fit, exact = (
        lineal.fit(formula, data, solver=solver, **options),
        lineal.fit(formula, data, **options),
    )
    close = 0.02 if solver == "sgd" else 1e-5
    assert fit.solver.converged and fit.penalty.alpha == 0.5
    assert abs(fit.predict(data) - exact.predict(data)).mean() < close
    assert fit.rss == pytest.approx(exact.rss, rel=close)


@given(st.integers(0, 2**32), st.booleans(), st.sampled_from([(300, 40), (30_000, 30)]))
@settings(max_examples=8)
def test_sparse_sums_equal_dense_ones(seed, weighted, shape):
    from lineal.design import Rows
    from lineal.design.plan import array_plan
    from lineal.moments import rebase
    from lineal.moments.accumulate import summarize

    rng, plan = np.random.default_rng(seed), array_plan(shape[1], True)
    X, y = (
        sparse.random_array(shape, density=0.1, format="csr", random_state=rng),
        rng.normal(size=shape[0]) + 1e3,
    )
    rows = Rows((X, y), len(y), weights=rng.uniform(1, 9, len(y)) if weighted else None)
    for extended in (False, True):
        found = summarize(plan, rows, extended=extended, threads=2)
        exact = rebase(summarize(plan, rows.densified(), extended=True), found.basis)
        bound = np.outer(*[found.error_bound + exact.error_bound] * 2)
        assert (abs((found.dense - exact.dense).sum(axis=0)) <= bound).all()


def test_rows_that_are_nearly_alike_are_refined():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1, 300)) + 1e-3 * rng.normal(size=(40, 300)), rng.normal(size=40)
    u, s, v = np.linalg.svd(X, full_matrices=False)
    expected = v.T @ (s / (s**2 + 1e-6) * (u.T @ y))
    found = ours.Ridge(1e-6, fit_intercept=False).fit(X, y).coef_
    np.testing.assert_allclose(found, expected, atol=1e-11 * abs(expected).max(), rtol=0)


def test_an_estimator_takes_more_precision_where_float64_sums_would_lose_digits(fast_path):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50_000, 2)), rng.normal(size=50_000)
    X[-30_000:] = 1e3 * X[-30_000:, :1] + X[-30_000:]
    exact = lineal.fit_arrays(X, y, precision="extended").coef[1:]
    np.testing.assert_allclose(ours.LinearRegression().fit(X, y).coef_, exact, rtol=1e-12)


def test_sparse_least_squares_that_is_too_hard_for_conjugate_gradients():
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 1100), density=0.01, format="lil", random_state=rng)
    X[:, [0]] = X[:, [1]] + 1e-4 * X[:, [0]]
    coef = rng.normal(size=1100)
    model = ours.LinearRegression().fit(X.tocsr(), 3 + X @ coef)
    np.testing.assert_allclose(model.coef_, coef, atol=1e-6)
    assert model._parts[0].solved.info.name == "cg"


def test_a_positive_ridge_with_far_more_coefficients_than_rows():
    X, y = wide(20, 2000)
    coef = ours.Ridge(positive=True, fit_intercept=False).fit(X, y + 30).coef_
    np.testing.assert_allclose(coef, np.maximum(X.T @ (y + 30 - X @ coef), 0), atol=1e-7)
