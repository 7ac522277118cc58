import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lineal.kernels import backend
from lineal.kernels.coordinate_descent import coordinate_descent


@pytest.mark.parametrize("positive", [False, True])
def test_reaches_a_planted_minimum(kernels, positive):
    X = np.random.default_rng(0).normal(size=(40, 7)) / 6
    gram, l1, l2 = X.T @ X, np.full(7, 0.1), np.linspace(0, 0.5, 7)
    planted = np.array([1, 0, 2, 0, 0, 0.5, 0 if positive else -1])
    pulls = np.where(planted == 0, -5 if positive else -0.05, l1 * np.sign(planted) + l2 * planted)
    cross = gram @ planted + pulls
    cross = np.append(cross, cross @ np.linalg.solve(gram, cross) + 1)

    def objective(b):
        return b @ gram @ b / 2 - b @ cross[:-1] + l1 @ abs(b) + l2 @ b**2 / 2

    coef, settings = np.zeros(7), {"positive": positive, "tolerance": 1e-13}
    gap, sweeps = coordinate_descent(gram, cross, l1, l2, coef, most=1, **settings)
    assert sweeps == 1 and gap >= objective(coef) - objective(planted) > 0
    gap, sweeps = coordinate_descent(gram, cross, l1, l2, coef, most=1000, **settings)
    assert gap <= 1e-13 and sweeps < 1000
    np.testing.assert_allclose(coef, planted, rtol=1e-10)


@given(
    seed=st.integers(0, 2**32), p=st.integers(1, 40), most=st.integers(1, 6), positive=st.booleans()
)
def test_sweeps_equal_their_twin(kernels, seed, p, most, positive):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(50, p)) + rng.normal(size=(50, 1))) / 10 * (rng.random(p) < 0.9)
    y, (l1, l2) = X @ rng.normal(size=p) + rng.normal(size=50) / 7, rng.uniform(0.01, 0.2, (2, p))
    problem = X.T @ X, np.append(X.T @ y, y @ y), l1, l2
    settings = {"positive": positive, "tolerance": 1e-9, "most": most, "period": 3}
    coef, expected = np.zeros((2, p))
    outcome = coordinate_descent(*problem, coef, **settings)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backend, "native", None)
        assert outcome == pytest.approx(
            coordinate_descent(*problem, expected, **settings), abs=1e-10
        )
    np.testing.assert_allclose(coef, expected, atol=1e-11)
