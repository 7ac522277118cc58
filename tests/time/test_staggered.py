"""Staggered treatment: ``sunab``, its averages, the test of pre-trends, and the warnings."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from reference import REFERENCE, needs_reference

import lineal

FORMULA = "y ~ x + sunab(adopted, year) | unit + year"
CLUSTERED = lineal.Cluster("unit")
COHORTS = (3, 5, 12, None)
YEARS = 13


def panel(cohorts=COHORTS, units=80, noise=1.0):
    """The effect in the k-th period of treatment is (k + 1) times the cohort."""
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(units), YEARS)
    year = np.tile(np.arange(1, YEARS + 1), units)
    adopted = np.array(cohorts, dtype=float)[unit % len(cohorts)]
    on = year >= adopted
    effect = np.where(on, (year - adopted + 1) * adopted, 0)
    x = rng.normal(size=len(unit))
    y = effect + x + np.sin(unit) + np.sqrt(year) + noise * rng.normal(size=len(unit))
    w = rng.integers(1, 5, len(unit))
    columns = {"unit": unit, "year": year, "adopted": adopted, "on": on.astype(int)}
    frame = pl.DataFrame(columns | {"x": x, "y": y, "w": w, "effect": effect})
    return frame.fill_nan(None)


def assert_same_effects(fit, other):
    for by in (None, "period", "cohort"):
        assert fit.att(by)["level"].to_list() == other.att(by)["level"].to_list()
        assert_allclose(fit.att(by)["estimate", "se"], other.att(by)["estimate", "se"], rtol=1e-7)


@needs_reference
@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
@pytest.mark.parametrize("name", ["cohorts", "cohorts_weighted"])
def test_matches_fixest(name):
    cases = json.loads((REFERENCE / "r" / "models.json").read_text())
    case = next(c for c in cases if (c["kind"], c["name"]) == ("staggered", name))
    options = case["options"]
    fit = lineal.fit(
        case["formula"],
        REFERENCE / "r" / "data" / case["data"],
        vcov=lineal.Cluster(*options["vcov"]["cluster"]),
        weights=options.get("weights"),
    )
    assert fit.n == case["expect"]["n"]
    for by in (None, "period", "cohort"):
        expected = case["expect"][by or "att"]
        found = fit.att(by)
        assert found["level"].to_list() == (expected["level"] or [None])
        assert_allclose(found["estimate"], expected["estimate"], rtol=1e-7)
        assert_allclose(found["se"], expected["se"], rtol=1e-7)


@pytest.mark.parametrize("weights", [None, "w"])
def test_planted_effects_are_averaged_by_their_rows(weights):
    data = panel(noise=1e-9).sample(fraction=0.8, seed=1, shuffle=True)
    lone = data.filter(on=1).head(1).with_columns(unit=pl.lit(999, pl.Int64))
    fit = lineal.fit(FORMULA, pl.concat([data, lone]), weights=weights)
    assert fit.n_singletons == 1
    treated = data.filter(on=1).with_columns(w=pl.col("w") if weights else 1)
    mean = (pl.col("effect") * pl.col("w")).sum() / pl.col("w").sum()
    assert fit.att()["estimate"][0] == pytest.approx(treated.select(mean).item())
    by_cohort = treated.group_by("adopted").agg(mean).sort("adopted")
    assert_allclose(fit.att("cohort")["level", "estimate"], by_cohort)
    by_period = treated.group_by(k=pl.col("year") - pl.col("adopted")).agg(mean).sort("k")
    assert_allclose(fit.att("period").filter(pl.col("level") >= 0)["level", "estimate"], by_period)


def test_cells_are_named_in_numeric_order():
    names = lineal.fit(FORMULA, panel()).terms[1:]
    cells = [(c, t - c) for c in COHORTS[:-1] for t in range(1, YEARS + 1) if t != c - 1]
    assert list(names) == [f"sunab(adopted, year)[{c}, {k}]" for c, k in cells]


@pytest.mark.parametrize("never", [np.nan, np.inf, -np.inf, YEARS + 1, 9999])
def test_spellings_of_never(never):
    data = panel()
    fit = lineal.fit(FORMULA, data.with_columns(pl.col("adopted").fill_null(never)))
    assert fit.n == len(data)
    assert_same_effects(fit, lineal.fit(FORMULA, data))


def test_a_missing_cohort_is_no_gap():
    data = panel()
    lineal.fit(FORMULA, data, missing="error")
    gappy = data.with_columns(x=pl.when(pl.col("year") != 13).then("x"))
    assert "dropped for missing values (x 80)" in str(lineal.fit(FORMULA, gappy))


def test_always_treated_are_dropped_and_remembered(tmp_path):
    data = panel((0, 1, *COHORTS))
    with pytest.warns(lineal.LinealWarning, match="0 and 1 were dropped.*0 often means never"):
        fit = lineal.fit(FORMULA, data, where="x < 2")
    kept = data.filter(pl.col("adopted").fill_null(99) > 1)
    assert_same_effects(fit, lineal.fit(FORMULA, kept, where="x < 2"))
    fit.save(tmp_path / "model.json")
    loaded = lineal.load(tmp_path / "model.json")
    assert_same_effects(
        loaded.with_vcov(CLUSTERED, data), lineal.fit(FORMULA, kept, where="x < 2", vcov=CLUSTERED)
    )
    with pytest.warns(lineal.LinealWarning):
        assert np.isnan(loaded.predict(data.filter(adopted=0))).all()
    assert (
        lineal.fit(FORMULA.replace("adopted", "ifelse(adopted < 2, 1e9, adopted)"), data).n == 1040
    )


def test_saved_fits_answer_and_predict(tmp_path):
    data = panel((*COHORTS, 20))
    fit = lineal.fit(FORMULA, data, weights="w", vcov=CLUSTERED)
    fit.save(tmp_path / "model.json")
    for other in (lineal.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):
        assert_same_effects(other, fit)
        assert other.pretrends().f == pytest.approx(fit.pretrends().f)
        for rows in (pl.col("year") == 2, pl.col("adopted").is_null()):
            is_chosen = data.select(rows).to_series().to_numpy()
            assert_allclose(other.predict(data.filter(rows)), fit.predict(data)[is_chosen])


def test_a_later_treatment_is_not_predicted_as_none():
    fit = lineal.fit("y ~ sunab(adopted, year) + year | unit", panel((*COHORTS, 20)))
    with pytest.warns(lineal.LinealWarning):
        predicted = fit.predict({"unit": [4, 4], "year": [15, 20], "adopted": [20, 20]})
    assert np.isnan(predicted).tolist() == [False, True]


def test_files_streams_and_dask_agree(tmp_path):
    data = panel()
    expected = lineal.fit(FORMULA, data)
    data.sort("adopted").write_csv(tmp_path / "panel.csv")
    assert_same_effects(lineal.fit(FORMULA, tmp_path / "panel.csv"), expected)
    assert_same_effects(lineal.fit(FORMULA, data.sort("year").iter_slices(100)), expected)
    frames = pytest.importorskip("dask.dataframe")
    parts = frames.from_pandas(data.to_pandas(), npartitions=3)
    assert_same_effects(lineal.fit(FORMULA, parts), expected)


def test_other_ways_to_write_the_model_agree():
    data = panel().with_columns(z=pl.col("x"), y2=pl.col("y"))
    expected = lineal.fit(FORMULA, data, weights="w")
    for formula in (
        "y ~ x + sunab(adopted, year) + C(unit) + C(year)",
        "y ~ sunab(adopted, year, -1,) | unit + year | x ~ z",
        "y ~ bs(x, degree=1) + sunab(adopted, year) | unit + year",
    ):
        assert_same_effects(lineal.fit(formula, data, weights="w"), expected)
    tenths = lineal.fit("y ~ x + sunab(adopted / 10, year / 10, -0.1) | unit + year", data)
    plain = lineal.fit(FORMULA, data)
    assert_allclose(tenths.att("period")["estimate"], plain.att("period")["estimate"])


def test_a_lag_leaves_the_first_period_unusable():
    data = panel((2, 5, 12, None))
    ready = data.with_columns(earlier=pl.col("x").shift().over("unit"))
    with pytest.warns(lineal.LinealWarning, match="first period, 2"):
        lagged = lineal.fit(FORMULA.replace("x", "lag(x)"), data, time="year", unit="unit")
    with pytest.warns(lineal.LinealWarning, match="first period, 2"):
        expected = lineal.fit(FORMULA.replace("x", "earlier"), ready)
    assert_same_effects(lagged, expected)


def test_frequencies_are_repeated_rows():
    data = panel()
    repeated = data[np.repeat(np.arange(len(data)), data["w"])]
    assert_same_effects(lineal.fit(FORMULA, data, frequency="w"), lineal.fit(FORMULA, repeated))


def test_one_cohort_is_an_event_study_with_i():
    data = panel((5, None)).with_columns(treated=pl.col("adopted").is_not_null())
    cells = lineal.fit("y ~ sunab(adopted, year, reference=-2) | unit + year", data, vcov=CLUSTERED)
    levels = lineal.fit("y ~ i(year, treated, reference=3) | unit + year", data, vcov=CLUSTERED)
    assert_allclose(cells.att("period")["estimate"], levels.coef)
    direct = levels.test([f"{name} = 0" for name in levels.terms[:2]])
    found = levels.pretrends()
    assert (found.f, found.df1, found.df2, found.p) == pytest.approx((direct.f, 2, 79, direct.p))
    with_later = levels.test([f"{name} = 0" for name in levels.terms[:3]])
    assert cells.pretrends().f == pytest.approx(with_later.f)


def test_pretrends_tests_the_averages():
    fit = lineal.fit(FORMULA, panel((3, 4, None), units=60), vcov=CLUSTERED)
    cell = "sunab(adopted, year)"
    direct = fit.test([f"{cell}[4, -3] = 0", f"{cell}[3, -2] + {cell}[4, -2] = 0"])
    assert (fit.pretrends().f, fit.pretrends().p) == pytest.approx((direct.f, direct.p))


@pytest.mark.parametrize("never", [-1000, 1000])
def test_pretrends_passes_over_a_code_for_never(never):
    data = panel().with_columns(k=(pl.col("year") - pl.col("adopted")).fill_null(never))
    assert lineal.fit(f"y ~ i(k, ref=[-1, {never}]) | unit + year", data).pretrends().df1 == 10


@pytest.mark.parametrize("effects", ["| unit + year", "+ C(unit) + C(year)"])
def test_without_controls_it_warns_and_refuses(effects, tmp_path):
    data = panel((3, 5, 12))
    formula = f"y ~ sunab(adopted, year) {effects}"
    with pytest.warns(lineal.LinealWarning) as caught:
        fit = lineal.fit(formula, data)
    assert "no untreated rows" in str(caught[0].message)
    assert "year < 12" in str(caught[0].message)
    fit.report(data, tmp_path / "report.html")
    for answer in (fit.att, fit.pretrends, lambda: fit.plot(kind="event")):
        with pytest.raises(lineal.UnavailableError, match="cannot be told"):
            answer()
    assert "There is no average effect" in str(fit)
    assert lineal.fit(formula, data, where="year < 12").att("cohort")["level"].to_list() == [3, 5]


@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
def test_a_cohort_without_its_reference_is_refused():
    fit = lineal.fit("y ~ sunab(adopted, year, -3) | unit + year", panel())
    with pytest.raises(lineal.UnavailableError, match="in the cohort 3,"):
        fit.att()


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("sunab(adopted)", "two columns"),
        ("sunab(adopted, -1)", "two columns"),
        ("sunab(adopted, year, 0)", "negative number"),
        ("sunab(adopted, year, -50)", "no usable row is at the reference"),
        ("sunab(adopted, year, last=5)", "go on to 13"),
        ("sunab(on, year)", "no cohort"),
        ("sunab(adopted, year) * x", "term of its own"),
        ("sunab(adopted, year) + sunab(w, year)", "once"),
        ("log(sunab(adopted, year))", "only stand as a term"),
        ("sunab(adopted, day)", "dates"),
    ],
)
def test_bad_terms_are_refused(terms, message):
    data = panel().with_columns(day=pl.date(2000 + pl.col("year"), 1, 1))
    with pytest.raises(lineal.LinealError, match=message):
        lineal.fit(f"y ~ {terms} | unit + year", data)


def test_other_fits_refuse_the_answers():
    data = panel()
    plain = lineal.fit("y ~ x", data)
    for answer in (plain.att, plain.pretrends):
        with pytest.raises(lineal.UnavailableError, match="sunab"):
            answer()
    with pytest.raises(lineal.OptionError):
        lineal.fit(FORMULA, data).att("year")
    with pytest.raises(lineal.UnavailableError, match="least squares"):
        lineal.fit("y ~ sunab(adopted, year) + C(year) + (1 | unit)", data).att()


def test_fits_that_differ_on_never_are_not_combined():
    data = panel()
    formula = "y ~ sunab(adopted, year) + year"
    early = lineal.fit(formula, data.filter(pl.col("year") < 9))
    with pytest.raises(lineal.UnavailableError):
        lineal.merge([early, lineal.fit(formula, data)])
    with pytest.raises(lineal.UnavailableError, match="afresh"):
        early.update(data.filter(pl.col("year") >= 9)).att()


def test_a_group_that_ends_before_a_treatment_is_warned_of():
    data = panel().with_columns(g=pl.col("unit") // 40)
    data = data.filter((pl.col("g") == 1) | (pl.col("year") < 9))
    with pytest.warns(lineal.LinealWarning, match="treatment that starts in 12"):
        lineal.fit_groups(FORMULA, data, by="g")


def test_summary_and_picture_show_averages():
    fit = lineal.fit(FORMULA, panel())
    text = str(fit)
    assert "\nATT " in text and "\nx " in text and 'att("period")' in text
    assert "[3, 0]" not in text
    ax = fit.plot(kind="event").axes[0]
    assert_allclose(ax.collections[1].get_offsets(), fit.att("period")["level", "estimate"])


def is_noted(data, formula="y ~ x + on | unit + year"):
    return "sunab" in str(lineal.fit(formula, data))


def test_two_way_fit_on_staggered_adoption_is_noted():
    data = panel()
    assert is_noted(data)
    assert is_noted(data, "y ~ I(on == 1) | year + unit")
    assert is_noted(data.with_columns(year=pl.date(2000 + pl.col("year"), 1, 1)))
    assert is_noted(data.sort("year").iter_slices(80))


def test_other_two_way_fits_are_not_noted():
    common = panel((5, None))
    assert not is_noted(common)
    assert not is_noted(common.sample(fraction=0.6, seed=0))
    assert not is_noted(panel((0, 5, None)))
    ends = (pl.col("unit") == 0) & (pl.col("year") == YEARS)
    ending = panel().with_columns(on=pl.when(ends).then(0).otherwise("on"))
    assert not is_noted(ending)
    assert not is_noted(ending.sort("year").iter_slices(80))
    assert not is_noted(panel().with_columns(on=pl.col("on") * pl.col("w") / 4))


@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
def test_in_a_table_the_average_stands_for_the_cells():
    fit = lineal.fit("log(homicide) ~ sunab(adopted, year) | state + year", "examples/castle.csv")
    average = ("ATT", f"{fit.att()['estimate'][0]:.4f}")
    rows = lineal.compare([fit], digits=4).to_frame().rows()
    assert average in rows
    assert not any("sunab" in row[0] for row in rows)
    kept = lineal.compare([fit], keep=["ATT", "sunab*"], digits=4).to_frame().rows()
    assert average in kept
    assert sum("sunab" in row[0] for row in kept) == len(fit.terms)
