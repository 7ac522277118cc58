import numpy as np
import pytest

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
