"""Conformal limits: their ranks, their groups and their coverage, for every kind of fit."""

import pickle

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lineal
from lineal import DataError, LinealWarning, OptionError, UnavailableError


def sample(n, seed):
    """Skewed errors, which are five times as wide in group b."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=n)
    x = z + rng.normal(size=n)
    g = rng.choice(["a", "b"], n)
    y = 30 + x + np.where(g == "a", 1, 5) * rng.exponential(size=n)
    return pl.DataFrame({"x": x, "z": z, "g": g, "w": rng.integers(1, 4, n), "y": y})


FITTED, HELD_OUT, NEW = sample(120, 0), sample(99, 1), sample(50, 2)


@pytest.fixture(scope="module")
def line():
    return lineal.fit("y ~ x", FITTED)


@pytest.fixture(scope="module")
def zero():
    """It predicts 0, so a row's residual is its response."""
    return lineal.fit("y ~ 1", {"y": [-1.0, 1.0]})


def offsets(fit, rows):
    frame = fit.predict_frame(rows, "conformal")
    return frame.select(pl.col("lower", "upper") - pl.col("fit")).to_numpy()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + g", {}),
        ("y ~ x", {"weights": "w"}),
        ("y ~ x", {"frequency": "w"}),
        ("y ~ x + z", {"penalty": lineal.L1(0.1)}),
        ("y ~ x | g", {}),
        ("y ~ 1 | x ~ z", {}),
        ("y ~ 1 | g | x ~ z", {}),
        ("y ~ x + offset(z)", {}),
        ("y ~ x", {"solver": "lsmr"}),
        ("y ~ x", {"loss": "huber"}),
        ("y ~ x", {"loss": "mm"}),
        ("y ~ x", {"loss": lineal.Quantile(0.8)}),
    ],
)
def test_every_kind_takes_the_fifth_residual_of_99_from_each_end(formula, options, tmp_path):
    fit = lineal.fit(formula, FITTED, **options)
    residuals = np.sort(HELD_OUT["y"].to_numpy() - fit.predict(HELD_OUT))
    ranged = fit.conformal(HELD_OUT)
    ranged.save(tmp_path / "model.json")
    for each in (ranged, lineal.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(ranged))):
        assert_allclose(offsets(each, NEW.drop("y", "w")), [residuals[[4, -5]]] * 50, atol=1e-9)
        assert "90% limits from 99 rows" in str(each)
    assert ranged.score(HELD_OUT, interval="conformal").coverage == pytest.approx(91 / 99)


def test_arrays():
    X, y = HELD_OUT.select("x", "z").to_numpy(), HELD_OUT["y"].to_numpy()
    fit = lineal.fit_arrays(FITTED.select("x", "z").to_numpy(), FITTED["y"].to_numpy())
    ranged = fit.conformal((X, y))
    assert_allclose(offsets(ranged, X[:1])[0], np.sort(y - fit.predict(X))[[4, -5]])
    assert ranged.score((X, y), interval="conformal").below == pytest.approx(4 / 99)
    with pytest.raises(OptionError, match="arrays"):
        fit.conformal((X, y), by="g")


@pytest.mark.parametrize(
    ("m", "level", "k"),
    [
        (19, 0.9, 1),
        (38, 0.9, 1),
        (39, 0.9, 2),
        (9, 0.8, 1),
        (39, 0.95, 1),
        (19, np.float64(0.7), 3),
    ],
)
def test_ranks_are_exact_where_floats_would_round_down(zero, m, level, k):
    ranged = zero.conformal({"y": np.arange(m, 0.0, -1)}, level)
    assert offsets(ranged, {"y": [0]}).tolist() == [[k, m + 1 - k]]


def test_too_few_rows(zero, line):
    with pytest.raises(DataError, match="at least 19 held-out rows, and there are 18 rows"):
        zero.conformal({"y": np.arange(18.0)})
    rare = pl.concat([HELD_OUT, NEW.head(1).with_columns(g=pl.lit("c"))])
    with pytest.raises(DataError, match="is 1 row where g is c"):
        line.conformal(rare, by="g")
    with pytest.raises(DataError, match="No row"):
        zero.conformal({"y": [np.nan] * 30})


@pytest.mark.parametrize("by", [["g"], ["w"], ["g", "w"]])
def test_each_group_has_its_own_limits(line, by, batches_of, tmp_path):
    with batches_of(7):
        line.conformal(HELD_OUT, 0.5, by).save(tmp_path / "model.json")
    ranged = lineal.load(tmp_path / "model.json")
    for part in HELD_OUT.partition_by(by):
        residuals = np.sort(part["y"].to_numpy() - line.predict(part))
        k = (len(part) + 1) // 4
        assert_allclose(offsets(ranged, part.head(1))[0], residuals[[k - 1, -k]])


def test_groups_are_the_same_whatever_their_type(line):
    ranged = line.conformal(HELD_OUT, 0.5, "w")
    assert_allclose(offsets(ranged, NEW.cast({"w": pl.Float64})), offsets(ranged, NEW))


def test_a_new_or_missing_group_has_no_limits(line):
    ranged = line.conformal(HELD_OUT, by="g")
    frame = ranged.predict_frame({"x": [0, 0, 0], "g": ["a", "c", None]}, "conformal")
    assert frame["status"].to_list() == ["ok", "unseen_level", "missing"]
    assert frame["lower"].is_null().to_list() == [False, True, True]
    assert_allclose(ranged.predict({"x": [0]}), line.coef[:1])


@pytest.mark.parametrize("column", ["x", "y", "g"])
def test_incomplete_rows_are_left_out(line, column):
    gaps = NEW.with_columns(pl.lit(None, NEW[column].dtype).alias(column))
    with pytest.warns(LinealWarning, match="50 .*not used for the limits"):
        ranged = line.conformal(pl.concat([HELD_OUT, gaps]), by="g")
    assert_allclose(offsets(ranged, NEW), offsets(line.conformal(HELD_OUT, by="g"), NEW))


def test_a_group_without_usable_rows_is_unseen(line):
    unusable = NEW.head(1).with_columns(g=pl.lit("0"), y=pl.lit(None, pl.Float64))
    with pytest.warns(LinealWarning, match="not used for the limits"):
        ranged = line.conformal(pl.concat([unusable, HELD_OUT]), by="g")
    assert ranged.predict_frame(unusable, "conformal")["status"][0] == "unseen_level"
    assert_allclose(offsets(ranged, NEW), offsets(line.conformal(HELD_OUT, by="g"), NEW))


@pytest.mark.slow
def test_files_and_dask(line, tmp_path):
    HELD_OUT.write_csv(tmp_path / "rows.csv")
    expected = offsets(line.conformal(HELD_OUT, by="g"), NEW)
    for data in (tmp_path / "rows.csv", dd.from_pandas(HELD_OUT.to_pandas(), npartitions=3)):
        assert_allclose(offsets(line.conformal(data, by="g"), NEW), expected)


@pytest.mark.parametrize(
    ("response", "undo"), [("log(y)", np.exp), ("I(-2 * y)", lambda value: value / -2)]
)
def test_the_original_scale(response, undo):
    ranged = lineal.fit(f"{response} ~ x", FITTED).conformal(HELD_OUT)
    plain = ranged.predict_frame(NEW, "conformal").select("lower", "upper").to_numpy()
    original = ranged.predict_frame(NEW, "conformal", scale="original").select("lower", "upper")
    assert_allclose(original.to_numpy(), np.sort(undo(plain), axis=1))


def test_only_the_stored_level_is_given(line):
    ranged = line.conformal(HELD_OUT, 0.8)
    assert ranged.predict_frame(NEW, "conformal", 0.8).equals(
        ranged.predict_frame(NEW, "conformal")
    )
    with pytest.raises(OptionError, match=r"level of 0\.8, and not of 0\.95"):
        ranged.predict_frame(NEW, "conformal", 0.95)
    with pytest.raises(OptionError, match=r"level of 0\.8"):
        ranged.score(NEW, interval="conformal", level=0.9)
    assert ranged.predict_frame(NEW, "prediction").equals(line.predict_frame(NEW, "prediction"))


def test_limits_last_as_long_as_the_predictions_do(line):
    ranged = line.conformal(HELD_OUT)
    assert_allclose(offsets(ranged.with_vcov("HC1", FITTED), NEW), offsets(ranged, NEW))
    for without in (line, ranged.update(NEW), lineal.merge([ranged, ranged])):
        with pytest.raises(UnavailableError, match="no conformal limits"):
            without.predict_frame(NEW, "conformal")


@pytest.mark.parametrize("loss", ["squared", "mm"])
def test_the_fitted_rows_are_noticed(loss):
    with pytest.warns(LinealWarning, match="rows that were fitted"):
        lineal.fit("y ~ x", FITTED, loss=loss).conformal(FITTED.reverse())


def test_score_counts_the_rows_on_each_side(line):
    limits = line.predict_frame(NEW, "prediction", 0.5)
    below = (NEW["y"] < limits["lower"]).mean()
    above = (NEW["y"] > limits["upper"]).mean()
    score = line.score(NEW, interval="prediction", level=0.5)
    assert_allclose([score.below, score.above, score.coverage], [below, above, 1 - below - above])
    assert line.score(NEW).coverage is None
    with pytest.raises(OptionError, match="interval"):
        line.score(NEW, level=0.5)
    with pytest.raises(OptionError, match="interval"):
        line.score(NEW, interval="confidence")


def test_score_weighs_the_rows(line):
    ranged = line.conformal(HELD_OUT, 0.5)
    limits = ranged.predict_frame(NEW, "conformal")
    inside = (NEW["y"] >= limits["lower"]) & (NEW["y"] <= limits["upper"])
    expected = np.average(inside, weights=NEW["w"])
    assert ranged.score(NEW, "w", interval="conformal").coverage == pytest.approx(expected)


@pytest.mark.slow
def test_the_limits_cover_skewed_errors_in_each_group(line):
    """With 39 rows k is 2, so each tail holds 2/40 on average. The mean's error is about 0.003."""
    new = sample(4000, 3).partition_by("g")
    tails = []
    for seed in range(10, 160):
        held_out = sample(200, seed).group_by("g").head(39)
        ranged = line.conformal(held_out, by="g")
        scores = [ranged.score(part, interval="conformal") for part in new]
        tails.append([(score.below, score.above) for score in scores])
    assert_allclose(np.mean(tails, axis=0), 0.05, atol=0.015)
