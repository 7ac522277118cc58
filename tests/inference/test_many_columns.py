"""The routes that keep errors and sums of squares cheap beside many columns."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import lineal
from lineal.inference.residual_pass import ResidualPass

pytestmark = pytest.mark.filterwarnings("ignore::lineal.LinealWarning")


@pytest.mark.slow
@pytest.mark.parametrize("vcov", ["HC1", "HC3", 0, 3])
def test_robust_errors_beside_a_large_category(vcov, batches_of):
    rng = np.random.default_rng(0)
    g, (x, w, noise) = rng.permutation(1500) % 250, rng.uniform(1, 2, (3, 1500))
    data = {"g": g, "x": x, "y": x * noise, "w": w}
    peer = sm.WLS(data["y"], np.column_stack([x**0, x, np.eye(250)[g, 1:]]), w)
    if isinstance(vcov, str):
        expected = peer.fit(cov_type=vcov).bse
    else:
        expected = peer.fit(cov_type="HAC", cov_kwds={"maxlags": vcov, "use_correction": True}).bse
        vcov = lineal.NeweyWest(vcov)
    with batches_of(700):
        fit = lineal.fit("y ~ x + C(g)", data, weights="w", vcov=vcov)
    assert ResidualPass.of(fit._model.solution).keeps_sparse(4)
    assert_allclose(fit.se, expected, rtol=1e-9)


@given(st.integers(0, 999), st.sampled_from([np.float64, np.float32]), st.sampled_from([0, 50]))
def test_type_2_with_redundant_columns(seed, dtype, origin):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(60, 7)) + origin, rng.normal(size=60)
    a, b, c = rng.permutation(7)[:3]
    X[:, a] = X[:, b] - 0.3 * X[:, c]
    table = lineal.fit_arrays(X.astype(dtype), y).anova()

    def rss(without):
        return sm.OLS(y, sm.add_constant(np.delete(X, without, 1))).fit().ssr

    apart = [j not in (a, b, c) for j in range(7)]
    assert table["df"][:7].to_list() == apart
    expected = [rss([a, j]) - rss([a]) if apart[j] else 0 for j in range(7)]
    assert_allclose(table["sum_sq"][:7], expected, atol=1e-10 if dtype == np.float64 else 1e-3)


def test_an_interaction_whose_cells_are_mostly_empty():
    rng = np.random.default_rng(0)
    data = {"a": np.arange(90) % 15, "b": rng.permutation(90) % 15, "y": rng.normal(size=90)}
    fit = lineal.fit("y ~ C(a) * C(b)", data)
    cells = np.unique(data["a"] * 15 + data["b"], return_inverse=True)[1]
    assert fit.rank == cells.max() + 1 and fit._model.solution.factorization.rounding
    means = np.bincount(cells, data["y"]) / np.bincount(cells)
    assert_allclose(fit.predict(data), means[cells], atol=1e-12)
