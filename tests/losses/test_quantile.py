"""Quantile fits against linear programming."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from losses.problems import (
    CONTINUOUS,
    TIED,
    check_loss,
    held,
    least_check_loss,
    problem,
    sampled,
    width_of_minimum,
)
from numpy.testing import assert_allclose
from scipy.stats import iqr, norm

import lineal
from lineal import Quantile

seeds = st.integers(0, 2**32)


def quietly(fitting, *args, **options):
    """The fit, and all its warnings as one text."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", lineal.LinealWarning)
        fit = fitting(*args, **options)
    return fit, " ".join(str(each.message) for each in caught)


def assert_least(case, q):
    fit, said = quietly(case.fit, Quantile(q))
    least = least_check_loss(case.X, case.y, q, case.w)
    assert check_loss(case.residuals(fit), q, case.w) <= least * (1 + 1e-11) + 1e-11
    assert "converge" not in said and "digit" not in said
    return fit, said


@pytest.mark.slow
@given(
    st.sampled_from(CONTINUOUS + TIED),
    st.integers(20, 300),
    st.sampled_from([0.01, 0.1, 0.25, 0.5, 0.73, 0.99]),
    seeds,
)
def test_held_rows_reach_the_least_loss(shape, n, q, seed):
    assert_least(problem(shape, n, seed), q)


@pytest.mark.slow
@pytest.mark.parametrize("q", [0.01, 0.5, 0.8])
@pytest.mark.parametrize("shape", CONTINUOUS + TIED)
def test_streamed_rows_reach_the_least_loss(shape, q):
    case = problem(shape, 2_000, seed=0)
    with sampled():
        streamed, said = assert_least(case, q)
    with held():
        whole, said_of_whole = quietly(case.fit, Quantile(q))
    assert said == said_of_whole
    assert_allclose(streamed.coef, whole.coef, rtol=1e-9, atol=1e-12)
    assert_allclose(streamed.r2, whole.r2, rtol=1e-9, atol=1e-12)
    if shape in CONTINUOUS:
        assert_allclose(streamed.se, whole.se, rtol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("shape", CONTINUOUS + TIED)
@pytest.mark.parametrize(
    "setting", ["quantile._FEW_COLUMNS", "approach._LEAST_NEAR"], ids=["interior", "newton"]
)
def test_each_way_to_come_near(shape, setting, monkeypatch):
    monkeypatch.setattr(f"lineal.solvers.losses.{setting}", 0)
    fit, _ = assert_least(problem(shape, 1_000, seed=0), 0.03)
    assert fit.solver.iterations < 100


def test_errors_are_powells_under_very_uneven_weights():
    case = problem("levels", 1_001, seed=0)
    w = np.where(case.data["g"] == 3, 1e-7, 1) * np.linspace(1, 2, 1_001)
    q, n = 0.3, len(w)
    fit = case._replace(weights=w).fit(Quantile(q))
    X, e, z = case.X * w[:, None], w * case.residuals(fit), norm.ppf(q)
    b = (norm.ppf(0.975) ** 2 * 1.5 * norm.pdf(z) ** 2 / (2 * z * z + 1) / n) ** (1 / 3)
    h = (norm.ppf(q + b) - norm.ppf(q - b)) * min(e.std(ddof=1), iqr(e) / 1.34)
    bread = np.linalg.inv((X.T * norm.pdf(e, scale=h)) @ X)
    assert_allclose(fit.se**2, np.diag(q * (1 - q) * bread @ X.T @ X @ bread), rtol=1e-6)


def test_a_fit_that_stops_short_says_so(monkeypatch):
    monkeypatch.setattr("lineal.solvers.losses.simplex._last_crossing", lambda *args: None)
    with pytest.warns(lineal.LinealWarning, match="did not converge"):
        assert problem("plain", 101, seed=0).fit("median").digits == 0


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["plain", "levels", "constant_only", "grid", "counts", "binary"])
def test_it_says_just_when_the_minimum_is_not_unique(shape):
    for seed in range(16):
        q = (0.5, 0.25)[seed % 2]
        case = problem(shape, 20 + seed, seed)
        _, said = quietly(case.fit, Quantile(q))
        assert ("not unique" in said) == (width_of_minimum(case.X, case.y, q, case.w) > 1e-4), seed


@pytest.mark.parametrize(
    ("y", "median", "is_unique"),
    [([1, 2, 3], 2, True), ([1, 2, 3, 4], 2, False), ([1, 2, 2, 4], 2, True)],
)
@pytest.mark.parametrize("repeats", [1, 500])
def test_a_plain_median(y, median, is_unique, repeats):
    with sampled():
        fit, said = quietly(lineal.fit, "y ~ 1", {"y": y * repeats}, loss="median")
    assert fit.coef[0] == median
    assert ("not unique" not in said) == is_unique


def test_several_quantiles_are_each_as_if_alone():
    case = problem("weights", 3_000, seed=1)
    quantiles = [0.9, 0.05, 0.5, 0.4]
    with sampled():
        fits = lineal.fit_quantiles(case.formula, case.data, quantiles, weights=case.weights)
    for q in quantiles:
        alone = case.fit(Quantile(q))
        assert_allclose(fits[q].coef, alone.coef, rtol=1e-10)
        assert_allclose(fits[q].se, alone.se, rtol=1e-9)


@pytest.mark.parametrize("size", [150, 10**9])
def test_rows_may_move_any_way_off_on_their_own_side(size):
    case = problem("plain", 1_001, seed=2)
    plain = case.fit("median")
    case.data["y"][np.flatnonzero(case.residuals(plain) > 1)[:20]] = 1e17
    with sampled(size):
        assert_allclose(case.fit("median").coef, plain.coef, rtol=1e-11)


def test_too_few_rows_are_warned_of():
    with pytest.warns(lineal.LinealWarning, match="too few rows for the 0.01 quantile"):
        problem("plain", 50, seed=0).fit(Quantile(0.01))


def test_errors_are_refused_where_most_residuals_are_equal():
    fit = problem("mostly_exact", 201, seed=0).fit("median")
    assert_allclose(fit.coef, [1, 2, -1], rtol=1e-13)
    with pytest.raises(lineal.UnavailableError, match="residuals or more are equal"):
        _ = fit.se
