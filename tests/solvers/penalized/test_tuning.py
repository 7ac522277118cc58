"""Choosing alpha by cross-validation."""

import dask.dataframe
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model
from sklearn.model_selection import PredefinedSplit

import lineal
from lineal import CV, L1, L1L2, L2
from lineal.solvers.folding.splits import deal


def table(n=150):
    rng = np.random.default_rng(0)
    x, u, v, g = (
        rng.normal(5, 2, n),
        rng.normal(size=n),
        rng.normal(size=n),
        rng.integers(3, size=n),
    )
    y = x + 0.2 * x**2 + 0.2 * u + g + rng.normal(size=n)
    return pl.DataFrame(
        {"x": x, "u": u, "v": v, "g": np.array([*"abc"])[g], "y": y, "w": rng.uniform(0.2, 9, n)}
    )


@given(st.integers(1, 500), st.integers(2, 40), st.integers(0, 2**64 - 1))
def test_folds_are_balanced_and_belong_to_the_row(n, count, seed):
    folds = deal(np.arange(n), count, seed)
    assert np.ptp(np.bincount(folds, minlength=count)) <= 1
    some = np.arange(n // 2, n, 3)
    assert deal(some, count, seed).tolist() == folds[some].tolist()


def test_folds_follow_the_seed_and_no_period_of_the_rows():
    rows = np.arange(100_000)
    folds = deal(rows, 10, 0)
    assert (folds == deal(rows, 10, 1)).mean() == pytest.approx(0.1, abs=0.02)
    assert abs(np.bincount(folds * 10 + rows % 10) / 1000 - 1).max() < 0.35


@pytest.mark.slow
@pytest.mark.parametrize("ratio", [0, 0.5, 1])
@pytest.mark.parametrize("standardize", [False, True])
def test_the_path_equals_refitting_each_fold(ratio, standardize):
    data, formula = table(), "y ~ poly(x, 2) + scale(u) + v + g"
    options = {"weights": "w", "penalty": L1L2(CV(4, seed=3), ratio, standardize=standardize)}
    fit = lineal.fit(formula, data, **options)
    path, folds = fit.penalty.path, deal(np.arange(len(data)), 4, 3)
    assert fit.penalty.alpha == path.alpha_min == path.alphas[path.mse.argmin()]
    for i in (0, 30, int(path.mse.argmin()), 99):
        options["penalty"] = L1L2(path.alphas[i], ratio, standardize=standardize)
        errors, weights = np.array(
            [
                (
                    lineal.fit(formula, data.filter(folds != k), **options).score(held, "w").mse,
                    held["w"].sum(),
                )
                for k in range(4)
                for held in [data.filter(folds == k)]
            ]
        ).T
        assert path.mse[i] == pytest.approx(np.average(errors, weights=weights), rel=1e-7)
        assert path.se[i] ** 2 == pytest.approx(
            np.cov(errors, aweights=weights, ddof=0) / 3, rel=1e-5
        )
        refit = lineal.fit(formula, data, **options)
        np.testing.assert_allclose(path.coef[i], refit.coef, rtol=1e-6, atol=1e-7)


@pytest.mark.slow
def test_the_choice_is_scikit_learns(kernels):
    data = table()
    X, y = data.select("x", "u", "v").to_numpy(), data["y"].to_numpy()
    fit = lineal.fit_arrays(X, y, penalty=L1("cv"))
    path, split = fit.penalty.path, PredefinedSplit(deal(np.arange(len(y)), 10, 0))
    peer = linear_model.LassoCV(alphas=path.alphas, cv=split, tol=1e-13).fit(X, y)
    np.testing.assert_allclose(path.mse, peer.mse_path_.mean(axis=1), rtol=1e-8)
    np.testing.assert_allclose(fit.coef[1:], peer.coef_, atol=1e-9)
    assert not path.coef[0, 1:].any() and path.coef[1, 1:].any()


def test_one_standard_error_rule():
    fit = lineal.fit("y ~ x + u + v", table(), penalty=L1(CV(rule="1se")))
    path = fit.penalty.path
    within = path.mse <= path.mse.min() + path.se[path.mse.argmin()]
    assert fit.penalty.alpha == path.alphas[within].max() > path.alpha_min
    assert "one-standard-error" in str(fit)


def test_every_source_gives_the_same_path(tmp_path):
    data = table().with_columns(pl.when(pl.col("u") < 1.5).then("u"))
    data.write_parquet(file := tmp_path / "data.parquet")
    frame = dask.dataframe.from_pandas(data.to_pandas(), npartitions=3)
    expected = lineal.fit("y ~ x + u + g", data, penalty=L2(CV(3))).penalty.path
    for source in (file, data.iter_slices(7), frame):
        path = lineal.fit("y ~ x + u + g", source, penalty=L2(CV(3))).penalty.path
        np.testing.assert_allclose(path.mse, expected.mse, rtol=1e-9)


@pytest.mark.parametrize("kind", [L1, L2])
def test_one_pass(monkeypatch, kind):
    monkeypatch.setattr("lineal.linalg.precision.SMALL", 0)
    data, reads = table().with_columns(h=pl.col("v") > 0), []

    def batches():
        yield from data.iter_slices(50)
        reads.append(1)

    lineal.fit("y ~ x + u + g + C(h)", batches, weights="w", penalty=kind("cv"))
    assert len(reads) == 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", [L1, L2])
@pytest.mark.parametrize("scale", [1e150, 1e-150])
def test_units_do_not_change_the_choice(kind, scale):
    X, y = table().select("x", "u", "v").to_numpy(), table()["y"].to_numpy()
    plain = lineal.fit_arrays(X, y, penalty=kind("cv"))
    scaled = lineal.fit_arrays(X * scale, y, penalty=kind("cv"))
    np.testing.assert_allclose(scaled.predict(X * scale), plain.predict(X), rtol=1e-8)
    mixed = lineal.fit_arrays(X * [1 / scale, scale, 1], y, penalty=kind("cv"))
    assert mixed.r2 > 0.9


def test_a_saved_fit_keeps_its_path(tmp_path):
    fit = lineal.fit("y ~ x + g", table(), penalty=L1("cv"))
    fit.save(tmp_path / "model.json")
    loaded = lineal.load(tmp_path / "model.json")
    assert loaded.penalty.path.coef.tolist() == fit.penalty.path.coef.tolist()
    assert str(loaded) == str(fit)
    assert loaded.predict(table()).tolist() == fit.predict(table()).tolist()


def test_a_level_in_one_fold_is_predicted_with_zero():
    data = table().with_columns(g=pl.when(pl.int_range(150) == 4).then(pl.lit("Z")).otherwise("g"))
    with pytest.warns(lineal.LinealWarning, match="absent from its training rows: 'Z'"):
        path = lineal.fit("y ~ x + g", data, penalty=L2("cv")).penalty.path
    X = data.select("x", "g").to_dummies("g").to_numpy()
    dummies = lineal.fit_arrays(X, data["y"], penalty=L2("cv")).penalty.path
    np.testing.assert_allclose(path.mse, dummies.mse, rtol=1e-8)


def test_refusals():
    with pytest.raises(lineal.DataError, match=r"more folds \(10\) than usable rows \(4\)"):
        lineal.fit("y ~ x", table(4), penalty=L1("cv"))
    with pytest.raises(lineal.OptionError, match="frequency="):
        lineal.fit("y ~ x", table(), frequency=np.full(150, 2), penalty=L1("cv"))
