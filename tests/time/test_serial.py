"""AR(1) and Newey-West errors against dense matrices, and the advice that leads to them."""

import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import lineal
from lineal.passes.series import sorting

PANEL = {"time": "t", "unit": "id"}


def series(seed, rho, units=1, length=200, kept=1.0):
    random = np.random.default_rng(seed)

    def wandering(rho):
        return lfilter([1], [1, -rho], random.normal(size=(units, length))).ravel()

    n = units * length
    x = wandering(0.7)
    frame = pl.DataFrame({"id": np.arange(n) // length, "t": np.arange(n) % length, "x": x})
    frame = frame.with_columns(y=1 + x + wandering(rho), w=random.uniform(0.5, 2, n))
    return frame.filter(random.random(n) < kept)


def distances(frame):
    """Between each two rows, in steps; infinite between units."""
    t, unit = frame["t"].to_numpy(), frame["id"].to_numpy()
    return np.where(unit[:, None] == unit, abs(t[:, None] - t), np.inf)


def dense_gls(frame, rho, reml):
    apart = distances(frame)
    roots = np.sqrt(frame["w"].to_numpy())
    V = np.where(np.isinf(apart), 0, rho ** np.nan_to_num(apart, posinf=0)) / np.outer(roots, roots)
    X = np.column_stack([np.ones(frame.height), frame["x"]])
    y = frame["y"].to_numpy()
    information = X.T @ np.linalg.solve(V, X)
    coef = np.linalg.solve(information, X.T @ np.linalg.solve(V, y))
    df = len(y) - 2 * reml
    variance = (y - X @ coef) @ np.linalg.solve(V, y - X @ coef) / df
    deviance = np.linalg.slogdet(V)[1] + df * (1 + np.log(2 * np.pi * variance))
    deviance += reml * np.linalg.slogdet(information)[1]
    return coef, np.sqrt(variance * np.linalg.inv(information).diagonal()), -deviance / 2


def arranged(frame, shuffled, size):
    return list(frame.sample(fraction=1, shuffle=shuffled, seed=0).iter_slices(size))


@settings(max_examples=30)
@given(
    seed=st.integers(0, 1000),
    rho=st.sampled_from([-0.6, 0, 0.5, 0.8]),
    reml=st.booleans(),
    shuffled=st.booleans(),
    size=st.sampled_from([3, 25, 1000]),
)
def test_ar1_is_generalised_least_squares_at_the_best_rho(seed, rho, reml, shuffled, size):
    frame = series(seed, rho, units=5, length=20, kept=0.7)
    data = arranged(frame, shuffled, size)
    fit = lineal.fit("y ~ x", data, errors="ar1", weights="w", reml=reml, **PANEL)
    coef, se, loglik = dense_gls(frame, fit.rho, reml)
    np.testing.assert_allclose(fit.coef, coef, rtol=1e-9)
    np.testing.assert_allclose(fit.se, se, rtol=1e-9)
    assert fit.loglik == pytest.approx(loglik, abs=1e-8)
    for other in (fit.rho - 1e-4, fit.rho + 1e-4, -0.9, -0.3, 0.3, 0.9):
        assert dense_gls(frame, other, reml)[2] <= loglik + 1e-10


@settings(max_examples=30)
@given(
    seed=st.integers(0, 1000),
    lags=st.sampled_from([0, 1, 3, 30]),
    shuffled=st.booleans(),
    size=st.sampled_from([1, 25, 1000]),
)
def test_newey_west_pairs_a_units_rows_by_their_distance(seed, lags, shuffled, size):
    frame = series(seed, 0.5, units=4, length=20, kept=0.7)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sorting, "PART_BYTES", 600)
        data = arranged(frame, shuffled, size)
        fit = lineal.fit("y ~ x", data, vcov=lineal.NeweyWest(lags), **PANEL)
    X = np.column_stack([np.ones(frame.height), frame["x"]])
    scores = X @ np.linalg.inv(X.T @ X) * (frame["y"].to_numpy() - X @ fit.coef)[:, None]
    kernel = (1 - distances(frame) / (lags + 1)).clip(min=0)
    expected = (scores.T @ kernel @ scores).diagonal() * fit.n / (fit.n - 2)
    np.testing.assert_allclose(fit.se**2, expected, rtol=1e-9)


def test_andrews_rule_gives_the_bandwidth_of_its_formula():
    frame = series(0, 0.7, length=20_000)
    rho = 0.7 * 0.7  # that of the product of two independent series
    expected = 1.1447 * (20_000 * (2 * rho / (1 - rho**2)) ** 2) ** (1 / 3)
    said = str(lineal.fit("y ~ x", frame, vcov=lineal.NeweyWest()))
    lags = int(said.partition("lags = ")[2].split()[0])
    assert lags == pytest.approx(expected, rel=0.08)
    rescaled = frame.with_columns(x=1e6 * pl.col("x") + 1e9).reverse()
    assert f"lags = {lags}\n" in str(
        lineal.fit("y ~ x", rescaled, vcov=lineal.NeweyWest(), time="t")
    )


def test_a_loaded_fit_takes_newey_west_within_its_units(tmp_path):
    frame = series(0, 0.5, units=5, length=30, kept=0.8).sort("t")
    lineal.fit("y ~ x | id", frame, **PANEL).save(tmp_path / "model.json")
    later = lineal.load(tmp_path / "model.json").with_vcov(lineal.NeweyWest(2), frame)
    at_once = lineal.fit("y ~ x | id", frame, vcov=lineal.NeweyWest(2), **PANEL)
    np.testing.assert_allclose(later.se, at_once.se, rtol=1e-10)


@pytest.mark.parametrize("asked", [{"errors": "ar1"}, {"vcov": lineal.NeweyWest(3)}])
def test_groups_and_responses_follow_time(asked):
    frame = series(1, 0.5, units=3, length=60, kept=0.8).sample(fraction=1, shuffle=True, seed=0)
    alone = lineal.fit("y ~ x", frame, where="id == 1", time="t", **asked)
    of_group = lineal.fit_groups("y ~ x", frame, by="id", time="t", **asked)[1]
    of_response = lineal.fit_many("w + y ~ x", frame, where="id == 1", time="t", **asked)["y"]
    np.testing.assert_allclose(of_group.se, alone.se, rtol=1e-9)
    np.testing.assert_allclose(of_response.se, alone.se, rtol=1e-9)


def test_a_missing_row_of_an_array_is_a_gap():
    frame = series(2, 0.6).with_columns(y=pl.when(pl.col("t") % 7 > 0).then("y"))
    of_arrays = lineal.fit_arrays(frame["x"].to_numpy(), frame["y"].to_numpy(), errors="ar1")
    expected = lineal.fit("y ~ x", frame.drop_nulls(), errors="ar1", time="t")
    assert of_arrays.rho == pytest.approx(expected.rho, rel=1e-10)


def test_columns_far_from_zero_cost_no_digits():
    frame = series(3, 0.8).with_columns(pl.col("x", "y").mul(1024).round() / 1024)
    near = lineal.fit("y ~ x + t", frame, errors="ar1")
    far = lineal.fit("y ~ x + t", frame.with_columns(pl.col("x", "t", "y") + 10**9), errors="ar1")
    np.testing.assert_allclose([far.rho, *far.coef[1:]], [near.rho, *near.coef[1:]], rtol=1e-9)


@pytest.mark.parametrize("steps", [2, 3, 86_400])
def test_a_finer_step_only_takes_the_root_of_rho(steps):
    frame = series(1, 0.05, length=3000)
    rho = lineal.fit("y ~ x", frame, errors="ar1").rho
    finer = frame.with_columns(pl.col("t") * steps)
    fit = lineal.fit("y ~ x", finer, errors="ar1", time="t", step=1)
    assert fit.rho**steps == pytest.approx(rho, rel=1e-6)


def test_an_ar1_fit_is_saved_whole(tmp_path):
    frame = series(4, 0.6)
    fit = lineal.fit("y ~ x", frame, errors="ar1", time="t")
    fit.save(tmp_path / "model.json")
    for again in (lineal.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):
        assert (again.rho, str(again)) == (fit.rho, str(fit))
        assert again.test("x = 1").p == pytest.approx(fit.test("x = 1").p)
        np.testing.assert_array_equal(again.predict(frame), fit.predict(frame))


def serial_finding(frame, **options):
    findings = lineal.fit("y ~ x", frame, **options).diagnose(frame).findings
    return next(each for each in findings if each.topic == "Serial correlation")


def test_the_diagnosis_follows_time_and_advises_ar1():
    shuffled = series(5, 0.6).sample(fraction=1, shuffle=True, seed=0)
    assert serial_finding(shuffled).status != "problem"
    assert serial_finding(shuffled.with_columns(pl.col("t") // 2), time="t").status != "problem"
    advice = serial_finding(shuffled, time="t").advice
    assert "errors='ar1'" in advice.replace('"', "'")
    assert "random walk" not in advice


def test_a_random_walk_is_told_to_take_differences():
    assert '"diff(y) ~ diff(x)"' in serial_finding(series(6, 1.0), time="t").advice
    assert "random walk" in str(lineal.fit("y ~ x", series(9, 0.95), errors="ar1"))
