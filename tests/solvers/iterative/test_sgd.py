import numpy as np
import pytest

import lineal
from lineal import SGD
from lineal.solvers.matrix import chunks as store

rng = np.random.default_rng(0)
X = rng.normal(1, 1, size=(50, 2))
y = X @ [2, -1] + rng.normal(size=50)


@pytest.mark.parametrize("batch", [1, 8])
@pytest.mark.parametrize("average", [False, True])
def test_textbook_steps(kernels, batch, average, monkeypatch):
    monkeypatch.setattr(store, "MEMORY_CELLS", 10)
    solver = SGD(0.02, "inverse", batch, epochs=3, average=average, shuffle=False, tol=0)
    tables = [
        {"a": X[i : i + 5, 0], "b": X[i : i + 5, 1], "y": y[i : i + 5]} for i in range(0, 50, 5)
    ]
    ones, b = np.column_stack([np.ones(50), X]), np.zeros(3)
    for epoch in (1, 2, 3):
        seen = []
        for i in range(0, 50, batch):
            z = ones[i : i + batch]
            seen.append(b := b + 0.02 / epoch * z.T @ (y[i : i + batch] - z @ b) / len(z))
    fit = lineal.fit("y ~ a + b", tables, solver=solver)
    assert fit.coef == pytest.approx(np.mean(seen, axis=0) if average else b, rel=1e-10)


def test_repeats_for_a_seed():
    a, b, c = (lineal.fit_arrays(X, y, solver=SGD(seed=s)).coef.tolist() for s in (1, 1, 2))
    assert a == b != c


def test_divergence_gives_a_rate_that_works():
    with pytest.raises(lineal.DivergenceError) as caught:
        lineal.fit_arrays(100 * X, y, solver=SGD(0.01))
    solver = SGD(caught.value.suggested_rate, epochs=20, average=True)
    with pytest.warns(lineal.LinealWarning, match="did not converge in 20 epochs"):
        assert lineal.fit_arrays(100 * X, y, solver=solver).r2 > 0.5


@pytest.mark.parametrize(
    "formula", ["y ~ C(k) + z", "y ~ 0 + C(k) + z", "y ~ C(k) + I(z + k)", "y ~ 0 + C(k)"]
)
def test_hundreds_of_levels_with_a_rare_reference(formula):
    rng, shares = np.random.default_rng(0), np.arange(300, 0, -1) ** -1.2
    k, z = np.sort(rng.choice(300, 20_000, p=shares / shares.sum())), rng.normal(50, 3, 20_000)
    data = {"k": k, "z": z, "y": z + rng.normal(0, 50, 300)[k] + rng.normal(size=20_000)}
    exact, fit = (lineal.fit(formula, data, solver=solver) for solver in ("normal", "sgd"))
    assert fit.solver.converged and max(abs(fit.coef - exact.coef) / exact.se) < 0.5
