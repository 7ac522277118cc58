import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from lineal.kernels.elastic_net import on_columns, on_gram


@pytest.mark.parametrize("positive", [False, True])
def test_reaches_a_planted_minimum(kernels, positive):
    X = np.random.default_rng(0).normal(size=(40, 7)) / 6
    gram, l1, l2 = X.T @ X, np.full(7, 0.1), np.linspace(0, 0.5, 7)
    planted = np.array([1, 0, 2, 0, 0, 0.5, 0 if positive else -1])
    slopes = np.where(planted == 0, -5 if positive else -0.05, l1 * np.sign(planted) + l2 * planted)
    cross = gram @ planted + slopes
    cross = np.append(cross, cross @ np.linalg.solve(gram, cross) + 1)
    found = on_gram(gram, cross, l1[None], l2[None], np.zeros(7), positive, 1e-13)
    assert found.gaps[0] <= 1e-13
    np.testing.assert_allclose(found.coef[0], planted, rtol=1e-10)


def violation(X, y, coef, l1, l2, positive):
    descent = X.T @ (y - X @ coef) - l2 * coef
    idle = np.maximum((descent if positive else abs(descent)) - l1, 0)
    return np.where(coef == 0, idle, abs(descent - l1 * np.sign(coef))).max()


@given(st.integers(0, 2**32), st.integers(2, 60), st.booleans(), st.sampled_from([0, 0.3]))
def test_a_path_meets_the_optimality_conditions(kernels, seed, p, positive, ridge):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(25, p)) + 2 * rng.normal(size=(25, 1))) / 10 * (rng.random(p) < 0.9)
    X[:, -1], y = X[:, 0], rng.normal(size=25) / 5
    l1 = np.geomspace(0.3, 1e-4, 6)[:, None] * np.ones(p)
    found = on_gram(
        X.T @ X, np.append(X.T @ y, y @ y), l1, ridge * l1, np.zeros(p), positive, 1e-12
    )
    for coef, each in zip(found.coef, l1, strict=True):
        assert violation(X, y, coef, each, ridge * each, positive) < 1e-10


@given(st.integers(0, 2**32), st.booleans(), st.booleans())
def test_descent_on_columns_centres_them_implicitly(kernels, seed, positive, dense):
    rng, root = np.random.default_rng(seed), np.full(40, 40**-0.5)
    raw = np.eye(40, 15) + rng.random((40, 15)) * (rng.random((40, 15)) < 0.2)
    raw /= np.linalg.norm(raw - raw.mean(axis=0), axis=0)
    X, y, l1, l2 = raw - raw.mean(axis=0), rng.normal(size=40) / 6, np.full(15, 0.02), np.zeros(15)
    stored = (np.asfortranarray(X), l2) if dense else (sparse.csc_array(raw), root @ raw)
    found = on_columns(*stored, root, y - y.mean(), l1, l2, np.zeros(15), positive, 1e-12, 5000)
    assert violation(X, y, found.coef[0], l1, l2, positive) < 1e-10
