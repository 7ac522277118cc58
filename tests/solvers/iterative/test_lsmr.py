import numpy as np
import pytest
import scipy.sparse as sp

import lineal


@pytest.mark.parametrize("standardize", [False, True])
def test_ridge_is_stationary(standardize):
    rng = np.random.default_rng(0)
    X = sp.random_array((400, 5_001), density=0.05, random_state=rng, format="csr")
    y, w = rng.normal(9, 1, 400), rng.uniform(1, 3, 400)
    fit = lineal.fit_arrays(X, y, weights=w, penalty=lineal.L2(0.1, standardize=standardize))
    w /= w.sum()
    pull, variances = w * (y - fit.predict(X)), w @ X.power(2) - (w @ X) ** 2
    assert abs(pull.sum()) < 1e-7
    np.testing.assert_allclose(pull @ X, 0.1 * fit.coef[1:] * variances**standardize, atol=1e-8)


def test_sparse_weighted_rows_on_every_kernel(kernels):
    rng = np.random.default_rng(0)
    X = sp.random_array((600, 70), density=0.1, random_state=rng, format="csr", dtype=np.float32)
    y, w = rng.normal(size=600), rng.uniform(1, 3, 600)
    exact, fit = (lineal.fit_arrays(X, y, weights=w, solver=s) for s in ("normal", "lsmr"))
    assert max(abs(fit.coef - exact.coef) / exact.se) < 1e-4
    assert fit.solver.history.loss[-1] == pytest.approx(exact.rss / 2 / w.sum())


def test_more_levels_than_a_summary_holds():
    rng = np.random.default_rng(0)
    g, x, effects = np.arange(20_000) % 5_200, rng.normal(1e6, 1, 20_000), rng.normal(size=5_200)
    fit = lineal.fit("y ~ x + C(g)", {"y": 2 * x + effects[g], "x": x, "g": g}, solver="lsmr")
    np.testing.assert_allclose(fit.coef[1:], [2, *(effects[1:] - effects[0])], atol=1e-7)


@pytest.mark.parametrize("solver", ["normal", "lsmr"])
@pytest.mark.parametrize("form", ["arrays", "formula"])
def test_a_constant_column_is_standardized_by_its_size(solver, form):
    x, y = np.random.default_rng(0).normal(4, 2, (2, 50))
    X, options = np.column_stack([np.full(50, -3.3), x]), {"solver": solver}
    options["penalty"] = lineal.L2(0.5, standardize=True)
    if form == "arrays":
        fit = lineal.fit_arrays(X, y, intercept=False, **options)
    else:
        fit = lineal.fit("y ~ 0 + c + x", {"c": X[:, 0], "x": x, "y": y}, **options)
    expected = np.linalg.solve(X.T @ X / 50 + 0.5 * np.diag([3.3**2, x.var()]), X.T @ y / 50)
    np.testing.assert_allclose(fit.coef, expected, rtol=1e-8)
