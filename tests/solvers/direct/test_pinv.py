import numpy as np
import pytest

import lineal


@pytest.mark.parametrize("shape", [(40, 6, 4), (8, 30, 8), (20, 200, 5), (12, 5_100, 9)])
@pytest.mark.parametrize("intercept", [False, True])
def test_equals_numpy(shape, intercept):
    (n, p, rank), rng = shape, np.random.default_rng(0)
    X = rng.integers(-9, 9, (n, rank)) @ rng.integers(-9, 9, (rank, p)) * 1.0
    y = rng.normal(size=n)
    b = np.linalg.pinv(X - intercept * X.mean(axis=0), rcond=1e-10) @ y
    expected = [y.mean() - X.mean(axis=0) @ b] * intercept + [*b]
    fit = lineal.fit_arrays(X, y, intercept=intercept, solver="pinv")
    np.testing.assert_allclose(fit.coef, expected, atol=1e-11)
    np.testing.assert_allclose(fit.predict(X), X @ b + intercept * expected[0], atol=1e-9)


def test_only_undetermined_terms_lose_their_errors():
    small, big, y = np.random.default_rng(0).normal(5, 1, (3, 50)) * [[1e-3], [1e6], [1]]
    alone = lineal.fit_arrays(np.column_stack([small, big]), y)
    fit = lineal.fit_arrays(np.column_stack([small, big, 3 * big]), y, solver="pinv")
    assert fit.coef == pytest.approx(
        [*alone.coef[:2], *alone.coef[2] * np.array([0.1, 0.3])], rel=1e-9, abs=0
    )
    np.testing.assert_allclose(fit.se, [*alone.se[:2], np.nan, np.nan])


@pytest.mark.parametrize("shape", [(40, 6, 4), (9, 30, 9), (40, 6, 6)])
@pytest.mark.parametrize("other", ["pinv", "normal"])
@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
def test_updates_and_merges_keep_the_least_norm(shape, other, tmp_path):
    (n, p, rank), rng = shape, np.random.default_rng(1)
    X = rng.integers(-9, 9, (n, rank)) @ rng.integers(-9, 9, (rank, p)) * 1.0
    y = rng.normal(size=n)
    b = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-10) @ y
    lineal.fit_arrays(X[:3], y[:3], solver="pinv").save(tmp_path / "first.json")
    first, rest = lineal.load(tmp_path / "first.json"), (X[3:], y[3:])
    merged = lineal.merge([lineal.fit_arrays(*rest, solver=other), first])
    for fit in (first.update(rest), merged):
        assert (fit.solver.name, fit.n) == ("pinv", n)
        np.testing.assert_allclose(fit.coef, [y.mean() - X.mean(axis=0) @ b, *b], atol=1e-11)
