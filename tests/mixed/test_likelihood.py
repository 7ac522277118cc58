"""Mixed fits against R, against dense linear algebra, and under changes that must not matter."""

import json
import os
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mixed_designs import RANDOM_TERMS, dense, design
from numpy.testing import assert_allclose
from reference import REFERENCE, needs_reference
from scipy import stats

import lineal

pytestmark = pytest.mark.filterwarnings("ignore::lineal.LinealWarning")


@needs_reference
@pytest.mark.parametrize("index", range(9))
def test_matches_lme4(index):
    cases = json.loads((REFERENCE / "r" / "models.json").read_text())
    case = [case for case in cases if case["kind"] == "mixed"][index]
    data, expect = REFERENCE / "r" / "data" / case["data"], case["expect"]
    fit = lineal.fit(case["formula"], data, **case["options"])
    assert fit.n == expect["n"] and fit.loglik == pytest.approx(expect["loglik"], abs=1e-6)
    for name in ("coef", "se", "sigma"):
        assert_allclose(getattr(fit, name), expect[name], rtol=1e-4)
    assert_allclose(fit.df, expect["df"], rtol=1e-3)
    assert_allclose(fit.variances()["sd"].sort(), expect["sds"], rtol=1e-4, atol=1e-12)
    assert_allclose(fit.predict(data)[:10], expect["fitted"], rtol=1e-4)


def check_against_dense(seed, reml, weighted):
    formula, data = design(seed)
    fit = lineal.fit(formula, data, reml=reml, weights="w" if weighted else None)
    expected = dense(fit, data, reml, weighted)
    assert fit.solver.converged
    assert fit.loglik == pytest.approx(expected.loglik, abs=1e-8)
    assert_allclose(fit.coef, expected.coef, atol=1e-9)
    assert_allclose(fit.cov, expected.cov, atol=1e-9)
    effects = fit.random_effects()
    assert_allclose(effects["effect"], expected.effects, atol=1e-9)
    assert_allclose(effects["sd"] ** 2, expected.conditional.diagonal(), atol=1e-9)

    both = np.hstack([expected.X, expected.Z])
    predicted = fit.predict_frame(data, "confidence")
    assert_allclose(predicted["fit"], both @ [*expected.coef, *expected.effects], atol=1e-9)
    se = np.sqrt(np.einsum("ij,jk,ik->i", both, expected.joint, both))
    wider = fit.predict_frame(data, "confidence", level=0.5)
    ratios = [((each["upper"] - each["fit"]) / se).to_numpy() for each in (predicted, wider)]
    df = np.geomspace(1, 1e5, 20_000)[::-1]  # Both multiples must be those of one t distribution.
    implied = np.interp(ratios[0], stats.t.ppf(0.975, df), stats.t.ppf(0.75, df))
    assert_allclose(ratios[1], implied, rtol=1e-4)
    weights = data["w"].to_numpy() if weighted else 1
    assert fit.rss == pytest.approx((weights * fit.residuals(data) ** 2).sum())

    rng = np.random.default_rng(seed)
    for _ in range(4):
        moved = dense(fit, data, reml, weighted, scales=iter(rng.normal(1, 0.01, 9)))
        assert moved.loglik <= expected.loglik + 1e-9


@pytest.mark.slow
@settings(max_examples=36)
@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_is_generalised_least_squares_at_a_maximum(seed, reml, weighted):
    check_against_dense(seed, reml, weighted)


@pytest.mark.parametrize("seed", [5, 6, 7, 9])
def test_crossed_factors_by_their_links(seed, monkeypatch, kernels):
    monkeypatch.setattr("lineal.solvers.mixed.elimination._SMALL_FRONTS", 0)
    monkeypatch.setattr("lineal.solvers.mixed.elimination._LARGEST_FRONTS", 0)
    monkeypatch.setattr("lineal.solvers.mixed.optimum._MOST_EFFECTS_TO_RESTART", 0)
    check_against_dense(seed, reml=True, weighted=True)


def test_three_nested_factors_with_slopes():
    _, data = design(1)
    data = data.with_columns(c=pl.col("a") // 2, b=pl.col("a") // 4)
    fit = lineal.fit("y ~ x + (x | a) + (1 | c) + (x || b)", data)
    expected = dense(fit, data)
    assert fit.loglik == pytest.approx(expected.loglik, abs=1e-8)
    assert_allclose(fit.random_effects()["sd"] ** 2, expected.conditional.diagonal(), atol=1e-9)


@pytest.mark.slow
@settings(max_examples=12)
@given(st.integers(0, 10**6))
def test_units_origins_order_and_batches_do_not_matter(batches_of, seed):
    formula, data = design(seed)
    fit = lineal.fit(formula, data, reml=False)
    keeps_model = "||" not in formula and "0 +" not in formula
    changed = data.sample(fraction=1, shuffle=True, seed=0).with_columns(
        x=1e6 * pl.col("x") + 1e12 * keeps_model, y=1e-5 * pl.col("y") + 1, v=pl.col("v") / 1e9
    )
    with batches_of(7):
        other = lineal.fit(formula, changed, reml=False)
    assert other.loglik + fit.n * np.log(1e-5) == pytest.approx(fit.loglik, abs=1e-6)
    assert_allclose(other.t[1:], fit.t[1:], rtol=1e-5, atol=1e-6)
    assert_allclose(other.df[1:], fit.df[1:], rtol=1e-3)


def test_frequency_is_repeated_rows():
    formula, data = design(6)
    data = data.with_columns(k=1 + pl.int_range(pl.len()) % 3)
    repeated = data[np.repeat(np.arange(data.height), data["k"])]
    one = lineal.fit(formula, data, frequency="k", weights="w")
    other = lineal.fit(formula, repeated, weights="w")
    assert one.loglik == pytest.approx(other.loglik, abs=1e-8)
    assert_allclose(one.table()[:, 1:], other.table()[:, 1:], rtol=1e-4)


@pytest.mark.parametrize("spread", [1e-2, 1e2, 1e4])
def test_balanced_groups_give_the_analysis_of_variance(spread):
    rng = np.random.default_rng(3)
    y = rng.normal(size=(40, 6)) + spread * rng.normal(size=(40, 1))
    y += 3 * (y.mean(axis=1, keepdims=True) - y.mean()) * (spread < 1)
    fit = lineal.fit("y ~ (1 | g)", {"y": y.ravel(), "g": np.arange(40).repeat(6)})
    within, between = y.var(axis=1, ddof=1).mean(), y.mean(axis=1).var(ddof=1)
    assert fit.solver.converged
    assert_allclose(fit.variances()["variance"], [between - within / 6, within], rtol=1e-5)
    assert_allclose([fit.se[0], fit.df[0]], [(between / 40) ** 0.5, 39], rtol=1e-3)
    assert fit.icc == pytest.approx(1 - within / (between + within * 5 / 6), rel=1e-5)


LME4 = """
arguments <- commandArgs(TRUE)
formulas <- readLines(file.path(arguments[1], "formulas"))
for (i in seq_along(formulas)) {
  data <- read.csv(file.path(arguments[1], i))
  for (name in c("a", "b", "c")) data[[name]] <- factor(data[[name]])
  fit <- suppressWarnings(suppressMessages(lme4::lmer(formulas[i], data, REML = i %% 5 > 0)))
  cat(sprintf("%.12f", logLik(fit)), "\\n")
}
"""


@pytest.mark.slow
def test_is_never_below_lme4(tmp_path):
    rscript = os.environ.get("LINEAL_BENCH_RSCRIPT") or shutil.which("Rscript")
    if not rscript or subprocess.run([rscript, "-e", "library(lme4)"], check=False).returncode:
        pytest.skip("R's lme4 is absent")
    designs = [design(seed) for seed in range(17 * len(RANDOM_TERMS))]
    for number, (_, data) in enumerate(designs, 1):
        data.write_csv(tmp_path / str(number))
    (tmp_path / "formulas").write_text("".join(formula + "\n" for formula, _ in designs))
    (tmp_path / "fits.R").write_text(LME4)
    theirs = subprocess.check_output([rscript, tmp_path / "fits.R", tmp_path], text=True).split()
    fits = [lineal.fit(*each, reml=number % 5 > 0) for number, each in enumerate(designs, 1)]
    assert all(fit.solver.converged for fit in fits)
    assert sum(any("boundary" in note for note in fit.notes) for fit in fits) > 50
    assert (np.array(theirs, float) - [fit.loglik for fit in fits]).max() <= 1e-6
