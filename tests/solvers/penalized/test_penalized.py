"""Ridge, lasso and elastic net at a given alpha."""

from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import linear_model

import lineal
from lineal import CV, L1, L1L2, L2


def sample(n=200, p=8, seed=0, correlation=0.7):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, p)) + correlation * rng.normal(size=(n, 1))) * rng.uniform(0.3, 4, p)
    X += rng.normal(size=p) * 3
    return X, 2 + X @ (rng.normal(size=p) * (np.arange(p) % 3 == 0)) + rng.normal(size=n)


def peer(X, y, alpha, ratio, weights=None, intercept=True):
    if ratio:
        model = linear_model.ElasticNet(alpha, l1_ratio=ratio, tol=1e-13, max_iter=10**6)
    else:
        model = linear_model.Ridge(alpha * (len(y) if weights is None else weights.sum()))
    model.set_params(fit_intercept=intercept).fit(X, y, sample_weight=weights)
    return np.append([model.intercept_] * intercept, model.coef_)


def rational_minimum(X, y, l1, l2, signs):
    """The minimum with these signs, in exact arithmetic, and each column's pull there."""
    rows = np.array([[Fraction(v) for v in row] for row in np.column_stack([X, y]).tolist()])
    means = rows.sum(axis=0) / len(rows)
    gram = (rows - means).T @ (rows - means) / len(rows)
    at = np.flatnonzero(signs)
    system = gram[np.ix_(at, [*at, -1])]
    for k, j in enumerate(at):
        system[k, k] += Fraction(l2)
        system[k, -1] -= Fraction(l1) * int(signs[j])
    for k in range(len(at)):
        system[k] /= system[k, k]
        for other in set(range(len(at))) - {k}:
            system[other] -= system[other, k] * system[k]
    coef = np.array([Fraction(0)] * len(signs))
    coef[at] = system[:, -1]
    pulls = gram[:-1, -1] - gram[:-1, :-1] @ coef
    return np.array([means[-1] - means[:-1] @ coef, *coef], dtype=float), pulls.astype(float)


def assert_exact(X, y, alpha, ratio, rtol=1e-9):
    coef = lineal.fit_arrays(X, y, penalty=L1L2(alpha, ratio)).coef
    signs = np.sign(coef[1:]) if ratio else np.ones(X.shape[1])
    exact, pulls = rational_minimum(X, y, alpha * ratio, alpha * (1 - ratio), signs)
    np.testing.assert_allclose(coef, exact, rtol=rtol)
    assert (abs(pulls[signs == 0]) <= alpha * ratio * (1 + 1e-9)).all()


@pytest.mark.slow
@pytest.mark.parametrize("ratio", [0, 0.4, 1])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
def test_agrees_with_scikit_learn(kernels, ratio, weighted, intercept):
    X, y = sample()
    weights = np.random.default_rng(1).uniform(0, 50, len(y)) if weighted else None
    fit = lineal.fit_arrays(X, y, intercept, weights=weights, penalty=L1L2(0.1, ratio))
    expected = peer(X, y, 0.1, ratio, weights, intercept)
    np.testing.assert_allclose(fit.coef, expected, atol=1e-8)
    assert list(fit.coef == 0) == list(expected == 0)
    w = np.ones(len(y)) if weights is None else weights
    rss = w @ (y - fit.predict(X)) ** 2
    assert fit.rss == pytest.approx(rss, rel=1e-11)
    assert fit.r2 == pytest.approx(1 - rss / (w @ (y - intercept * np.average(y, weights=w)) ** 2))
    assert fit.solver.converged and fit.penalty.alpha == 0.1 and fit.rank == 8 + intercept


@pytest.mark.parametrize("ratio", [0, 0.5, 1])
def test_more_columns_than_rows(ratio):
    X, y = sample(30, 90)
    fit = lineal.fit_arrays(X, y, penalty=L1L2(0.02, ratio))
    np.testing.assert_allclose(fit.coef, peer(X, y, 0.02, ratio), atol=1e-7)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.3, 1]), st.integers(-9, 2), st.integers(0, 6))
def test_equals_the_exact_minimum(seed, ratio, power, collinearity):
    X, y = sample(12, 4, seed, correlation=10.0**collinearity)
    assert_exact(X * [1e-3, 1, 1e5, 1], y, 10.0**power, ratio)


@pytest.mark.parametrize("ratio", [0, 1])
@pytest.mark.parametrize("alpha", [1e-9, 1e-3, 10])
def test_powers_of_a_year(ratio, alpha):
    x = np.arange(2000.0, 2021)
    assert_exact(np.column_stack([x, x**2, x**3]), (x - 2010) ** 3 + x % 3, alpha, ratio)


@pytest.mark.parametrize("ratio", [0, 0.5, 1])
@pytest.mark.parametrize("scale", [1e150, 1e-150, 1e200, 1e-200])
def test_extreme_units(ratio, scale):
    X, y = sample(15, 3)
    assert_exact(X * [scale, 1, 1], y, 0.05, ratio)
    penalty = L1L2(0.05, ratio, standardize=True)
    scaled = lineal.fit_arrays(X * [scale, 1, 1 / scale], y, penalty=penalty).coef
    plain = lineal.fit_arrays(X, y, penalty=penalty).coef
    np.testing.assert_allclose(scaled * [1, scale, 1, 1 / scale], plain, rtol=1e-11)


@pytest.mark.parametrize("scale", [1, 1e6, 1e12, 1e150])
def test_ridge_shares_between_copies_of_a_column(scale):
    X, y = sample(15, 2)
    assert_exact(np.column_stack([X[:, 0] * scale, X[:, 1], X[:, 0] * scale * 2]), y, 0.1, 0)


@pytest.mark.parametrize("seed", range(12))
def test_a_ridge_near_the_rounding_of_wide_data(seed):
    rng = np.random.default_rng(seed)
    X = np.round(rng.normal(size=(5, 6)) * 64) * 2.0 ** rng.choice([10, 40, 70], 6)
    y = rng.normal(size=5)
    coef = lineal.fit_arrays(X, y, penalty=L2(1e-12)).coef
    exact = rational_minimum(X, y, 0, 1e-12, np.ones(6))[0]
    assert abs((coef - exact)[1:] * X.std(axis=0)).max() < 1e-7


@pytest.mark.parametrize("ratio", [0, 0.5, 1])
@pytest.mark.parametrize("intercept", [False, True])
def test_standardize(ratio, intercept):
    X, y = sample()
    weights = np.linspace(0.1, 3, len(y))
    sd = np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal())
    penalty = L1L2(0.1, ratio, standardize=True)
    fit = lineal.fit_arrays(X, y, intercept, weights=weights, penalty=penalty)
    expected = peer(X / sd, y, 0.1, ratio, weights, intercept) / np.append([1] * intercept, sd)
    np.testing.assert_allclose(fit.coef, expected, atol=1e-8)


@pytest.mark.parametrize("kind", [L1, L2])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("alpha", [0, 0.1])
def test_a_constant_column_gets_zero(kind, standardize, alpha):
    X, y = sample(p=3)
    penalty, nearly = kind(alpha, standardize=standardize), np.resize([0.3, 0.1 + 0.2], len(y))
    fit = lineal.fit_arrays(np.column_stack([X, 0 * y + 5, 0 * y, nearly]), y, penalty=penalty)
    np.testing.assert_allclose(fit.coef, [*lineal.fit_arrays(X, y, penalty=penalty).coef, 0, 0, 0])
    assert lineal.fit_arrays(X, 0 * y + 7, penalty=penalty).coef.tolist() == [7, 0, 0, 0]
    assert lineal.fit("y ~ 1", {"y": [1, 2, 6]}, penalty=penalty).coef.tolist() == [3]


@pytest.mark.parametrize("kind", [L1, L2])
@pytest.mark.parametrize("n", [5, 50])
def test_no_penalty_is_least_squares_of_least_norm(kind, n):
    X, y = sample(n, 6)
    X = np.column_stack([X, 4 * X[:, 0], X[:, 1] + X[:, 2]])
    slopes = np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ (y - y.mean())
    np.testing.assert_allclose(lineal.fit_arrays(X, y, penalty=kind(0)).coef[1:], slopes)


def table(n=120):
    X, y = sample(n, 2)
    g, h = np.arange(n) % 3, np.arange(n) // 7 % 2
    columns = {"x": X[:, 0], "o": X[:, 1], "y": y + 2 * g + 3 * h, "k": 1 + np.arange(n) % 4}
    return pl.DataFrame(columns | {"g": np.array([*"abc"])[g], "h": np.array([*"uv"])[h]})


@pytest.mark.parametrize("ratio", [0, 0.5, 1])
def test_every_level_is_kept(ratio):
    data = table()
    fit = lineal.fit("y ~ x + g + h + offset(o)", data, penalty=L1L2(0.05, ratio))
    assert fit.terms == ["Intercept", "x", "g[a]", "g[b]", "g[c]", "h[u]", "h[v]"]
    X = data.select("x", "g", "h").to_dummies(["g", "h"]).to_numpy().astype(float)
    expected = peer(X, (data["y"] - data["o"]).to_numpy(), 0.05, ratio)
    np.testing.assert_allclose(fit.predict(data), expected[0] + X @ expected[1:] + data["o"])
    np.testing.assert_allclose(fit.coef, expected, atol=1e-7)


@pytest.mark.parametrize("penalty", [L2(0.3), L1L2(0.1, standardize=True)])
def test_frequency_is_repeated_rows(penalty):
    data = table()
    repeated = data[np.repeat(np.arange(len(data)), data["k"])]
    counted = lineal.fit("y ~ poly(x, 2) + g", data, frequency="k", penalty=penalty)
    expected = lineal.fit("y ~ poly(x, 2) + g", repeated, penalty=penalty)
    np.testing.assert_allclose(counted.coef, expected.coef, atol=1e-12)


@pytest.mark.parametrize("ratio", [0, 1])
def test_hard_data_is_read_again_in_extended_precision(fast_path, ratio):
    assert_exact(*sample(40, 3, correlation=1e6), 1e-7, ratio)
    X, _ = sample(40, 3)
    y = X @ [1, 2, 3] + 1e-7 * np.sin(np.arange(40))
    fit = lineal.fit_arrays(X, y, penalty=L1L2(1e-12, ratio))
    assert fit.rss == pytest.approx(((y - fit.predict(X)) ** 2).sum(), rel=1e-6, abs=0)


@pytest.mark.parametrize("alpha", [1e-12, 1e-6, 1])
@pytest.mark.parametrize("formula", ["y ~ x + g + h", "y ~ x*g + g*h", "y ~ 0 + g + h"])
def test_a_weak_ridge_shares_among_levels_without_extended_precision(fast_path, formula, alpha):
    options = {"weights": "1/k", "penalty": L2(alpha)}
    quick = lineal.fit(formula, table(), **options)
    exact = lineal.fit(formula, table(), precision="extended", **options)
    assert not quick._model.solution.summary.extended
    np.testing.assert_allclose(quick.coef, exact.coef, rtol=1e-9)


def test_update_merge_save_and_load(tmp_path):
    data, penalty = table(), L1L2(0.05, standardize=True)
    whole, first, second = (
        lineal.fit("y ~ x + g", part, penalty=penalty) for part in (data, data[:50], data[50:])
    )
    first.save(tmp_path / "model.json")
    for fit in (
        lineal.merge([first, second]),
        lineal.load(tmp_path / "model.json").update(data[50:]),
    ):
        np.testing.assert_allclose(fit.coef, whole.coef, atol=1e-12)
    for other in (None, L1(0.05)):
        with pytest.raises(lineal.UnavailableError, match="penalties differ"):
            lineal.merge([first, lineal.fit("y ~ x + g", data, penalty=other)])
    with pytest.raises(lineal.UnavailableError, match="needs the old rows"):
        lineal.fit("y ~ x", data, penalty=L1("cv")).update(data)


def test_inference_is_refused():
    fit = lineal.fit("y ~ x", table(), penalty=L1(0.5))
    with pytest.raises(lineal.UnavailableError, match="Fit without a penalty"):
        _ = fit.p
    assert fit.table()["se"].null_count() == 2
    assert "lasso, alpha = 0.5" in str(fit)


def test_a_penalty_that_rounding_hides_warns():
    """The copies share equally, but only by a ridge that is 1e-40 of their squares."""
    X, y = sample(40, 2)
    X = np.column_stack([X[:, 0] * 1e20, X[:, 1], X[:, 0] * 1e20])
    with pytest.warns(lineal.LinealWarning, match="did not converge.*no correct digits"):
        fit = lineal.fit_arrays(X, y, penalty=L1L2(0.1))
    assert not fit.solver.converged and fit.digits == 0


@pytest.mark.parametrize("shortfall", [0, 1e-15, 1e-12, 1e-9])
def test_a_lasso_that_barely_keeps_a_coefficient_does_not_warn(shortfall):
    X, y = sample()
    largest = abs((X - X.mean(axis=0)).T @ y).max() / len(y)
    fit = lineal.fit_arrays(X, y, penalty=L1(largest * (1 - shortfall)))
    assert fit.digits >= 9 and abs(fit.coef[1:]).max() < 1e-8


@pytest.mark.slow
@pytest.mark.parametrize(("penalty", "l1_ratio"), [(L2(0.01), 0), (L1(0.002), 1)])
def test_no_penalty_is_refused_for_its_number_of_columns(penalty, l1_ratio):
    X = sparse.random_array((60, 5001), density=0.02, format="csr", random_state=0)
    y = np.sin(np.arange(60))
    fit = lineal.fit_arrays(X, y, penalty=penalty)
    assert (fit.penalty.alpha, fit.rank) == (penalty.alpha, None)
    np.testing.assert_allclose(fit.coef, peer(X.toarray(), y, penalty.alpha, l1_ratio), atol=1e-6)


def test_the_lasso_takes_a_category_of_any_size():
    """Each level's effect is its mean's distance from the intercept, shrunk by n alpha / 2."""
    g = np.arange(10_200) % 5100
    y = 1e6 + 9.0 * (g < 3) - 4.0 * (g == 7)
    many = {"g": [f"g{i:04}" for i in g], "y": y}
    fit = lineal.fit("y ~ g", many, penalty=L1(2 / 10_200))
    level = 2 / 5096
    assert fit.coef[0] == pytest.approx(1e6 + level, abs=1e-9)
    assert fit.coef[1:9] == pytest.approx([8 - level] * 3 + [0] * 4 + [-3 - level], abs=1e-9)
    assert fit.predict({"g": ["g0001"]}) == pytest.approx(1e6 + 8, abs=1e-9)
    assert lineal.fit("y ~ g", many, penalty=L2(0.01)).solver.name == "lsmr"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: L1(-1), "negative"),
        (lambda: L2(np.nan), "not finite"),
        (lambda: L2("auto"), "not known"),
        (lambda: L1(True), "not known"),
        (lambda: L1L2(1, 1.5), "between 0 and 1"),
        (lambda: L1(1, standardize="yes"), "True or False"),
        (lambda: CV(1), "number of folds"),
        (lambda: CV(seed=-1), "not a seed"),
        (lambda: CV(rule="2se"), "'min' or '1se'"),
        (lambda: lineal.fit_arrays([1, 2], [1, 2], penalty="lasso"), "lineal.L1"),
        (lambda: lineal.fit_arrays([1, 2], [1, 2], penalty=L1(1), solver="lsmr"), "cannot fit"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(lineal.OptionError, match=message):
        make()
