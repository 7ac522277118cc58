"""The Anderson-Rubin set against direct tests, and Hansen's J against two-step GMM in NumPy."""

import math
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import lineal

pytestmark = pytest.mark.filterwarnings("ignore::lineal.LinealWarning")

UNITS = 24
PERIODS = 15
COVARIANCES = {
    "iid": "iid",
    "HC0": "HC0",
    "HC1": "HC1",
    "cluster": lineal.Cluster("firm"),
    "newey_west": lineal.NeweyWest(3),
    "driscoll_kraay": lineal.DriscollKraay("year", 2),
}
TWO_WAY = lineal.Cluster("firm", "year")
FORMULA = "y ~ x | d ~ z1 + z2"


def panel(seed=0, strength=0.3, invalid=0.0):
    """Rows in which d is endogenous. An `invalid` z2 has a path of its own to y."""
    rng = np.random.default_rng(seed)
    n = UNITS * PERIODS
    firm = np.repeat(np.arange(UNITS), PERIODS)
    x, z1, z2, z3, shared, noise = rng.normal(size=(6, n))
    d = strength * (z1 + z2 / 2) + x / 2 + shared + rng.normal(size=n)
    error = shared + noise * (0.5 + abs(z1)) + rng.normal(size=UNITS)[firm]
    columns = {"x": x, "z1": z1, "z2": z2, "z3": z3, "d": d, "firm": firm}
    columns["y"] = 1 + 2 * d - x + invalid * z2 + error
    columns["year"] = np.tile(np.arange(PERIODS), UNITS)
    columns["w"] = rng.uniform(0.5, 2, n)
    columns["count"] = rng.integers(1, 4, n)
    return pl.DataFrame(columns)


def direct_p(data, b, instruments=("z1", "z2"), effects="", **options):
    """The p of the instruments in a fit of y - b d."""
    rows = data.with_columns(rest=pl.col("y") - b * pl.col("d"))
    fit = lineal.fit(f"rest ~ x + {' + '.join(instruments)} {effects}", rows, **options)
    return fit.test([f"{name} = 0" for name in instruments]).p


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 10_000),
    strength=st.sampled_from([0.0, 0.1, 0.3, 1000.0]),
    count=st.integers(1, 3),
    vcov=st.sampled_from(list(COVARIANCES)),
    effects=st.sampled_from(["", "| firm", "| firm + year"]),
    selection=st.sampled_from([{}, {"weights": "w"}, {"where": "x > -1"}]),
    level=st.sampled_from([0.5, 0.9, 0.95]),
)
def test_the_set_is_what_a_direct_test_accepts(
    seed, strength, count, vcov, effects, selection, level
):
    data = panel(seed, strength)
    instruments = ["z1", "z2", "z3"][:count]
    options = {"vcov": COVARIANCES[vcov], **selection}
    fit = lineal.fit(f"y ~ x {effects} | d ~ {' + '.join(instruments)}", data, **options)
    found = fit.anderson_rubin(data, level)

    def p(b):
        return direct_p(data, b, instruments, effects, **options)

    assert found.p == pytest.approx(p(0), rel=1e-5)
    for end in filter(math.isfinite, np.ravel(found.intervals)):
        assert p(end) == pytest.approx(1 - level, rel=1e-6)
    for b in (-1e6, -3, 1, 2, fit.term("d").coef, 2.5, 6, 1e6):
        is_inside = any(lower <= b <= upper for lower, upper in found.intervals)
        assert is_inside == (p(b) >= 1 - level)


@pytest.mark.parametrize("options", [{"vcov": TWO_WAY}, {"vcov": "HC1", "frequency": "count"}])
def test_two_way_clusters_and_repeats(options):
    data = panel(strength=0.6)
    [ends] = lineal.fit(FORMULA, data, **options).anderson_rubin(data).intervals
    assert_allclose([direct_p(data, end, **options) for end in ends], 0.05)


def test_an_empty_set_and_an_unbounded_one_say_so():
    data = panel(strength=1, invalid=3)
    empty = lineal.fit(FORMULA, data).anderson_rubin(data)
    assert empty.intervals == []
    assert "empty" in repr(empty)
    data = panel(strength=0)
    everything = lineal.fit(FORMULA, data).anderson_rubin(data, 0.9999)
    assert everything.intervals == [(-math.inf, math.inf)]
    assert "99.99% set for d: (-inf, inf)" in repr(everything)
    assert pickle.loads(pickle.dumps(everything)) == everything


@pytest.mark.parametrize("vcov", ["iid", "HC1"])
def test_the_set_follows_units_and_origins(vcov):
    data = panel()
    moved = data.with_columns(y=pl.col("y") * 1e9 + 1e13, d=pl.col("d") * 1e-7 + 1e-2)
    plain = lineal.fit(FORMULA, data, vcov=vcov).anderson_rubin(data)
    found = lineal.fit(FORMULA, moved, vcov=vcov).anderson_rubin(moved)
    assert_allclose(found.intervals, np.array(plain.intervals) * 1e16, 1e-7)


def test_a_term_that_its_instrument_gives_exactly_has_the_ordinary_interval():
    data = panel().with_columns(z1=2 * pl.col("d"))
    found = lineal.fit("y ~ x | d ~ z1", data, vcov="HC1").anderson_rubin(data)
    ordinary = lineal.fit("y ~ x + d", data, vcov="HC1").term("d")
    assert_allclose(found.intervals, [(ordinary.lower, ordinary.upper)])


def test_categories_serve_as_the_term_and_as_instruments():
    data = panel(strength=1).with_columns(
        high=pl.when(pl.col("d") > 0).then(pl.lit("yes")).otherwise(pl.lit("no")),
        band=pl.col("z1").round().clip(-1, 1),
    )
    found = lineal.fit("y ~ x | high ~ C(band)", data).anderson_rubin(data)
    numbers = data.with_columns(d=pl.col("d") > 0, z1=pl.col("band") == 0, z2=pl.col("band") == 1)
    assert found.term == "high[yes]"
    assert_allclose([direct_p(numbers, end) for end in found.intervals[0]], 0.05)


def test_a_loaded_model_reads_a_file(tmp_path):
    data = panel()
    data.write_csv(tmp_path / "rows.csv")
    fit = lineal.fit("y ~ x | year | d ~ z1 + z2", data, vcov=lineal.Cluster("firm"), weights="w")
    fit.save(tmp_path / "model.json")
    loaded = lineal.load(tmp_path / "model.json")
    found = loaded.anderson_rubin(tmp_path / "rows.csv")
    assert_allclose(found.intervals, fit.anderson_rubin(data).intervals)
    assert loaded.iv_tests().equals(fit.iv_tests())


def test_an_array_of_weights_is_given_again():
    data = panel()
    weights = data["w"].to_numpy()
    found = lineal.fit(FORMULA, data, weights=weights).anderson_rubin(data, weights=weights)
    assert found.p == pytest.approx(direct_p(data, 0, weights="w"))


@pytest.mark.parametrize(
    ("formula", "vcov", "reason"),
    [
        ("y ~ x", "iid", "no instruments"),
        ("y ~ 1 | d + x ~ z1 + z2", "iid", "one instrumented term"),
        (FORMULA, lineal.Cluster(panel()["firm"]), "as an array"),
        (FORMULA, lineal.Cluster("firm", "year", repair=True), "repair"),
        (FORMULA, lineal.Cluster("half"), "singular"),
    ],
)
def test_what_has_no_set_is_refused(formula, vcov, reason):
    data = panel().with_columns(half=pl.col("firm") % 2)
    with pytest.raises(lineal.UnavailableError, match=reason):
        lineal.fit(formula, data, vcov=vcov).anderson_rubin(data)


def test_other_rows_are_refused():
    data = panel()
    fit = lineal.fit(FORMULA, data, vcov=lineal.NeweyWest(3))
    for other in (data[1:], panel(1), data.sort("x")):
        with pytest.raises(lineal.DataError, match="not the data that was fitted"):
            fit.anderson_rubin(other)


def test_the_warning_of_weak_instruments_names_the_set():
    with pytest.warns(lineal.LinealWarning, match=r"weak.*fit\.anderson_rubin\(data\)"):
        lineal.fit(FORMULA, panel(strength=0))


def bartlett(times, lags):
    return np.maximum(1 - abs(np.subtract.outer(np.array(times), np.array(times))) / (lags + 1), 0)


def gmm_criterion(y, x, z, pairs):
    """Its value at the estimate of two-step GMM. `pairs` is a `kernel`."""

    def residuals(weighting):
        return y - x @ np.linalg.solve(x.T @ z @ weighting @ z.T @ x, x.T @ z @ weighting @ z.T @ y)

    scores = z * residuals(np.linalg.inv(z.T @ z))[:, None]
    weighting = np.linalg.inv(scores.T @ pairs @ scores)
    moments = z.T @ residuals(weighting)
    return moments @ weighting @ moments


def kernel(data, name):
    """How much each pair of rows counts in the covariance of the moments."""
    firm = data["firm"].to_numpy()
    year = data["year"].to_numpy()
    return {
        "HC0": np.eye(len(data)),
        "HC1": np.eye(len(data)),
        "cluster": bartlett(firm, 0),
        "two_way": np.maximum(bartlett(firm, 0), bartlett(year, 0)),
        "newey_west": bartlett(np.arange(len(data)), 3),
        "driscoll_kraay": bartlett(year, 2),
    }[name]


@pytest.mark.parametrize("effects", ["", "| firm"])
@pytest.mark.parametrize("name", [*list(COVARIANCES)[1:], "two_way"])
def test_hansen_is_the_criterion_of_two_step_gmm(name, effects):
    data = panel(invalid=0.2)
    root = np.sqrt(data["w"].to_numpy())[:, None]
    levels = np.eye(UNITS)[data["firm"]] if effects else np.ones((len(data), 1))
    columns = root * data.select("y", "d", "x", "z1", "z2", "z3").to_numpy()
    if effects:
        columns -= root * levels @ np.linalg.lstsq(root * levels, columns)[0]
    else:
        columns = np.insert(columns, [2], root, axis=1)
    expected = gmm_criterion(columns[:, 0], columns[:, 1:-3], columns[:, 2:], kernel(data, name))

    vcov = COVARIANCES.get(name, TWO_WAY)
    fit = lineal.fit(f"y ~ x {effects} | d ~ z1 + z2 + z3", data, vcov=vcov, weights="w")
    found = fit.iv_tests().row(-1, named=True)
    assert (found["test"], found["df1"]) == ("hansen", 2)
    assert found["statistic"] == pytest.approx(expected, rel=1e-9)
    assert found["p"] == pytest.approx(math.exp(-found["statistic"] / 2))
    assert "Hansen J" in str(fit)


def test_hansen_comes_and_goes_with_robust_errors():
    data = panel()
    robust = lineal.fit(FORMULA, data).with_vcov("HC1", data)
    assert "hansen" in robust.iv_tests()["test"]
    assert "hansen" not in robust.with_vcov("iid").iv_tests()["test"]
    assert "hansen" not in lineal.fit("y ~ x | d ~ z1", data, vcov="HC1").iv_tests()["test"]


def test_hansen_has_no_value_with_too_few_clusters(tmp_path):
    data = panel().with_columns(half=pl.col("firm") % 2)
    fit = lineal.fit("y ~ x | d ~ z1 + z2 + z3", data, vcov=lineal.Cluster("half"))
    fit.save(tmp_path / "model.json")
    row = lineal.load(tmp_path / "model.json").iv_tests().row(-1)
    assert row == ("hansen", None, None, 2, None, None)


def test_newey_west_follows_time_and_units_with_the_lags_that_the_fit_chose():
    data = panel(strength=0.6).filter(pl.col("year") != 7).sample(fraction=1, shuffle=True, seed=0)
    wave = (pl.col("year") / 3 + pl.col("firm")).sin()
    data = data.with_columns(
        y=pl.col("y") + 3 * (pl.col("year") / 4 + 2 * pl.col("firm")).cos(),
        x=pl.col("x") / 4 + wave,
    )
    order = {"time": "year", "unit": "firm"}
    fit = lineal.fit(FORMULA, data, vcov=lineal.NeweyWest(), **order)
    lags = fit._model.covariance.lags
    assert lags > 0
    fixed = {"vcov": lineal.NeweyWest(lags), **order}
    [ends] = pickle.loads(pickle.dumps(fit)).anderson_rubin(data).intervals
    assert_allclose([direct_p(data, end, **fixed) for end in ends], 0.05)
    assert fit.iv_tests().equals(lineal.fit(FORMULA, data, **fixed).iv_tests())

    x = data.select(pl.lit(1), "x", "d").to_numpy()
    z = data.select(pl.lit(1), "x", "z1", "z2").to_numpy()
    within_units = bartlett(data["year"], lags) * bartlett(data["firm"], 0)
    expected = gmm_criterion(data["y"].to_numpy(), x, z, within_units)
    assert fit.iv_tests()["statistic"][-1] == pytest.approx(expected)


def test_a_lag_serves_as_an_instrument():
    data = panel().with_columns(before=pl.col("z1").shift().over("firm"))
    data = data.with_columns(d=pl.col("d") + pl.col("before").fill_null(0))
    fit = lineal.fit("y ~ x | firm | d ~ lag(z1)", data, time="year", unit="firm", vcov="HC1")
    [ends] = fit.anderson_rubin(data).intervals
    assert_allclose([direct_p(data, end, ["before"], "| firm", vcov="HC1") for end in ends], 0.05)
