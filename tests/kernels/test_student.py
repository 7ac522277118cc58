import numpy as np
from numpy.testing import assert_allclose
from scipy.special import stdtr

from lineal.kernels.student import t_tails


def test_closed_forms(kernels):
    t = np.geomspace(1e-3, 1e120, 3001)
    assert_allclose(t_tails(t, np.ones(3001), 0 * t), 2 / np.pi * np.arctan(1 / t), 1e-12)
    root = np.sqrt(2 + t * t)
    assert_allclose(t_tails(-t, np.full(3001, 2.0), 0 * t), 2 / (root * (root + t)), 1e-12)


def test_agrees_with_scipy_everywhere(kernels):
    rng = np.random.default_rng(0)
    t = np.append(rng.normal(size=30_000) * 2, 10 ** rng.uniform(-2, 4, 30_001))
    df = np.floor(10 ** rng.uniform(0, 3.2, len(t)))
    t[:5], df[4] = [0, np.inf, -np.inf, np.nan, 1], 0
    assert_allclose(t_tails(t, df, 0 * df), 2 * stdtr(df, -abs(t)), 1e-12, 1e-300)
