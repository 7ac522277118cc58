import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import REFERENCE, needs_reference
from samples import mixed
from scipy import sparse
from statsmodels.stats.multitest import multipletests

import lineal

DATA = mixed().with_columns(
    d=(pl.col("firm") % 2), flag=pl.col("firm") > 25, share=(pl.col("firm") / 39)
)
COLUMNS = ["column", "level", "estimate", "se", "t", "p", "lower", "upper"]


def predicted(fit, data, **values):
    settings = {name: v if isinstance(v, pl.Expr) else pl.lit(v) for name, v in values.items()}
    return fit.predict(data.with_columns(**settings))


def by_differences(fit, data, name, step=1e-5):
    up, down = (predicted(fit, data, **{name: pl.col(name) + h}) for h in (step, -step))
    return (up - down) / (2 * step)


def same(ours, theirs):
    assert ours["level"].to_list() == theirs["level"].to_list()
    assert_allclose(ours.select("estimate", "se"), theirs.select("estimate", "se"), rtol=1e-9)


@needs_reference
@pytest.mark.parametrize("number", range(5))
def test_matches_marginaleffects(number):
    case = json.loads((REFERENCE / "r" / "effects.json").read_text())[number]
    data, vcov, expect = REFERENCE / "r" / "data" / case["data"], case["vcov"], case["expect"]
    vcov = vcov if isinstance(vcov, str) else lineal.Cluster(*vcov["cluster"])
    found = getattr(lineal.fit(case["formula"], data, vcov=vcov), case["call"])(data, case["of"])
    assert found.columns == COLUMNS
    assert_allclose(found["estimate"], expect["estimate"], rtol=1e-6)
    assert_allclose(found["se"], expect["se"], rtol=1e-6)
    levels = [None] if expect["levels"] is None else list(map(str, expect["levels"]))
    assert found["level"].to_list() == levels[-found.height :]


def test_an_effect_through_several_terms():
    data = {"x": [1, 2, 3, 4, 5], "y": [2, 6, 12, 20, 30]}
    fit = lineal.fit("y ~ x + I(x**2)", data)
    assert fit.effects(data)["estimate"][0] == pytest.approx(7, rel=1e-14)
    found = fit.effects(data, at={"x": [0, 2.5]})
    assert found["x"].to_list() == [0, 2.5]
    assert_allclose(found["estimate"], [1, 6], rtol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    "terms",
    [
        *(f"{f}(z) * g" for f in ("log", "log1p", "log2", "log10", "exp", "sqrt", "asinh")),
        *(f"{f}(z - 2)" for f in ("sin", "cos", "abs", "center", "scale")),
        *("I(x / z)", "I(z / x)", "I(z**x * 1e-20)", "I(2**z)", "I(z**z)", "I(z**-1.5)"),
        *("I(-z * x * z / w - z)", "I(z % 0.7)", "I(x % z)", "I(z + z // 0.5)"),
        *("I(z * (z > 2))", "I(z * floor(z))", "I(z + round(z, 1))", "I(z * (g in ['a', 'c']))"),
        *("clip(z, 1.5, 2.5)", "clip(z, upper=2)", "clip(w, z - 1.5, z / 2)"),
        *("ifelse(g == 'a', log(z), x)", "ifelse(z > 2, sqrt(z - 2) * z, 0)"),
        *("poly(z, 3) * g * h", "poly(log(z), 2, raw=True):x", "z * x * w", "z:g + I(z**3):h - 1"),
        *("bs(z, df=6) * h", "bs(log(z), df=4, degree=1)", "ns(z, df=4):x", "ns(z * w, df=3)"),
        *("x + offset(z**2)", "z + offset(z)", "z:log(z):sqrt(z)"),
    ],
)
def test_each_derivative_matches_differences(terms):
    fit = lineal.fit(f"y ~ {terms}", DATA)
    wider = DATA.with_columns(z=pl.col("z") * 1.2 - 0.4)  # past both ends of any spline
    for data in (DATA, wider):
        expected = by_differences(fit, data, "z", 1e-7).mean()
        assert fit.effects(data, "z")["estimate"][0] == pytest.approx(expected, rel=2e-6, abs=1e-8)


@pytest.mark.parametrize("term", ["floor(z)", "round(z)", "I(z > 2)", "I(z // 0.5)"])
def test_a_step_has_no_slope_and_says_so(term):
    with pytest.warns(lineal.LinealWarning, match="only in steps with z.*is 0.*means"):
        assert lineal.fit(f"y ~ {term}", DATA).effects(DATA)["estimate"][0] == 0
    fit = lineal.fit(f"y ~ z + {term}", DATA)
    with pytest.warns(lineal.LinealWarning, match="leaves those jumps out"):
        assert fit.effects(DATA)["estimate"][0] == pytest.approx(fit.coef[1])
    step = fit.means(DATA, "z", {"z": [1.2, 2.7]}, pairs=True)
    expected = (predicted(fit, DATA, z=2.7) - predicted(fit, DATA, z=1.2)).mean()
    assert step.row(0)[1:3] == ("2.7 - 1.2", pytest.approx(expected))


def test_a_column_that_is_only_cut_has_the_levels_of_the_cut():
    fit = lineal.fit("y ~ cut(z, [0, 2, 2.5, 3]) + x", DATA)
    for of in ("z", "cut(z, [0, 2, 2.5, 3])"):
        found = fit.effects(DATA, of)
        assert found["level"].to_list() == ["(2,2.5]", "(2.5,3]"]
        assert_allclose(found.select("estimate", "se"), np.c_[fit.coef, fit.se][1:3])


def test_a_gap_under_is_missing_keeps_its_row():
    data = DATA.with_columns(z=pl.when(pl.col("firm") > 9).then("z"))
    fit = lineal.fit("y ~ ifelse(is_missing(z), 0, z) + is_missing(z)", data)
    expected = fit.coef[1] * data["z"].count() / data.height
    assert fit.effects(data)["estimate"].to_list() == [pytest.approx(expected)]


def test_dates_move_by_days_and_times_by_seconds():
    days = pl.Series([dt.date(2020, 1, 1) + dt.timedelta(40 * i) for i in range(400)])
    times = days.cast(pl.Datetime("us")).dt.replace_time_zone("Asia/Tokyo")
    data = DATA.with_columns(day=days, t=times, m=days.dt.strftime("%Y-%m"))
    for term, value in (("day", "2021-03-04"), ("t", "2021-03-04 05:00"), ("date(m)", "2021-03")):
        fit = lineal.fit(f"y ~ {term}", data)
        [name] = fit.effects(data)["column"]
        assert fit.effects(data)["estimate"][0] == pytest.approx(fit.coef[1])
        new = pl.Series(name, [value])
        if name != "m":
            new = new.str.to_datetime(time_zone="Asia/Tokyo") if name == "t" else new.str.to_date()
        expected = fit.predict(new.to_frame())
        assert_allclose(fit.means(data, name, {name: value})["estimate"], expected)


@pytest.mark.parametrize("vcov", ["iid", "HC3", lineal.Cluster("firm")])
def test_errors_follow_the_covariance_and_weights_do_not_count(vcov):
    fit = lineal.fit("y ~ z * x + I(z**2)", DATA, weights="w", vcov=vcov)
    z, x = DATA["z"].mean(), DATA["x"].mean()
    gradient = np.array([0, 1, 0, 2 * z, x])
    found = fit.effects(DATA, "z", level=0.9).row(0, named=True)
    assert found["estimate"] == pytest.approx(gradient @ fit.coef)
    assert found["se"] == pytest.approx(np.sqrt(gradient @ fit.cov @ gradient))
    assert found["p"] == pytest.approx(fit.test(f"z + {2 * z} * I(z**2) + {x} * z:x").p)
    straight = lineal.fit("y ~ z + g", DATA, vcov=vcov)
    assert_allclose(straight.effects(DATA, level=0.9)[:, 2:], straight.table(0.9)[1:, 1:])


def test_levels_zero_one_columns_and_shares():
    formula = "y ~ C(g, reference='b') * z + d * x + I(d**3 * z) + flag:x + share + I(share**2)"
    fit = lineal.fit(formula + " + I(h == 'q'):z + I(g == 'c'):w", DATA)
    found = fit.effects(DATA, ["g", "d", "flag", "h", "share"])

    def difference(name, level, reference):
        return predicted(fit, DATA, **{name: level}) - predicted(fit, DATA, **{name: reference})

    expected = [
        *(difference("g", level, "b") for level in "ac"),
        *(difference("d", 1, 0), difference("flag", True, False), difference("h", "q", "p")),
        by_differences(fit, DATA, "share"),
    ]
    assert found["level"].to_list() == ["a", "c", "1", "True", "q", None]
    assert_allclose(found["estimate"], np.mean(expected, axis=1), rtol=1e-7)
    treated = DATA.filter(d=1)  # The fit knows d to be 0 or 1, whatever these rows hold.
    assert fit.effects(treated, "d")["level"].to_list() == ["1"]
    inside = lineal.fit("y ~ exp(d + z)", DATA)
    expected = (predicted(inside, DATA, d=1) - predicted(inside, DATA, d=0)).mean()
    assert inside.effects(DATA, "d")["estimate"][0] == pytest.approx(expected)


def test_by_and_at():
    fit = lineal.fit("y ~ poly(z, 2) * g + x:h + C(f) + f:z", DATA)
    found = fit.effects(DATA, "z", by=["g", "d"], at={"f": [1, 3], "h": "q"})
    assert found.columns == ["g", "d", "f", "h", *COLUMNS] and found.height == 12
    for g, d, f, h, _, _, estimate, *_ in found.iter_rows():
        rows = DATA.filter(g=g, d=d).with_columns(f=f, h=pl.lit(h))
        assert estimate == pytest.approx(by_differences(fit, rows, "z").mean(), rel=1e-6)
    assert found[:, :3].rows() == sorted(found[:, :3].rows())
    for d, z, _, level, estimate, *_ in fit.means(DATA, "g", {"z": [1, 2]}, by="d").iter_rows():
        assert estimate == pytest.approx(predicted(fit, DATA.filter(d=d), g=level, z=z).mean())


@pytest.mark.filterwarnings("ignore:Only p is adjusted")
def test_pairs_have_holms_p_values():
    found = lineal.fit("y ~ C(f) + x", DATA).means(DATA, "f", pairs=True)
    theirs = smf.ols("y ~ C(f) + x", DATA.to_pandas()).fit().t_test_pairwise("C(f)").result_frame
    assert found["level"].to_list() == ["2 - 1", "3 - 1", "3 - 2"]
    assert_allclose(found.select("estimate", "se"), theirs[["coef", "std err"]])
    assert_allclose(found["p"], multipletests(theirs["P>|t|"], method="holm")[1])


@pytest.mark.slow
@given(st.integers(7, 400), st.integers(0, 99))
def test_frequency_batches_and_order(batches_of, size, seed):
    formula, repeated = "y ~ log(z) * g + d:x", DATA[np.arange(400).repeat(DATA["f"])]
    expected = lineal.fit(formula, repeated).effects(repeated, by="h")
    fit, shuffled = (
        lineal.fit(formula, DATA, frequency="f"),
        DATA.sample(400, shuffle=True, seed=seed),
    )
    with batches_of(size):
        same(fit.effects(shuffled, by="h"), expected)


def test_the_rows_are_those_that_the_fit_would_use(tmp_path):
    gaps = {name: pl.when(pl.col("firm") != i).then(name) for i, name in enumerate("yzw")}
    data = DATA.with_columns(**gaps).with_columns(w=pl.col("w") * (pl.col("firm") != 5))
    options = {"weights": "w", "where": "x > 46", "vcov": lineal.Cluster("firm")}
    fit = lineal.fit("y ~ I(z**2)", data, **options)
    used = data.filter(pl.col("x") > 46).drop_nulls("z")
    weighed = used.filter(pl.col("w") > 0)
    for given_, rows in (
        (data, weighed.drop_nulls("y")),
        (data.drop("y"), weighed),
        (data.select("x", "z"), used),
    ):
        given_.write_csv(path := tmp_path / "rows.csv")
        for form in (given_, path, given_.iter_slices(64), given_.lazy(), given_.to_pandas()):
            found = fit.effects(form)["estimate"][0]
            assert found == pytest.approx(2 * fit.coef[1] * rows["z"].mean())


def test_dask_and_a_loaded_model(tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    (fit := lineal.fit("y ~ bs(z, df=4) * h + log(x)", DATA, vcov="HC1")).save(tmp_path / "m.json")
    parts = dask.from_pandas(DATA.to_pandas(), npartitions=3)
    same(lineal.load(tmp_path / "m.json").effects(parts, by="g"), fit.effects(DATA, by="g"))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_arrays(form):
    X, y, counts = DATA.select("x", "d").to_numpy(), DATA["y"].to_numpy(), DATA["f"].to_numpy()
    fit = lineal.fit_arrays(form(X), y, weights=DATA["w"])
    for data in (form(X), (form(X), y)):
        assert_allclose(fit.effects(data)[:, 2:], fit.table()[1:, 1:])
    fit = lineal.fit_arrays(form(X), y, frequency=counts)
    expected = fit.coef[0] + fit.coef[1] * np.average(X[:, 0], weights=counts) + [0, fit.coef[2]]
    assert_allclose(fit.means((form(X), y, counts), "x1")["estimate"], expected)
    with pytest.raises(lineal.OptionError, match="Give it again"):
        fit.means((form(X), y), "x1")


@pytest.mark.parametrize("solver", ["auto", "pinv"])
@pytest.mark.filterwarnings("ignore:.*(redundant|least norm|left out|cannot be est)")
def test_what_is_not_estimable_is_null_with_the_reason(solver):
    data = DATA.filter((pl.col("g") != "c") | (pl.col("h") == "p")).with_columns(u=2 * pl.col("x"))
    fit = lineal.fit("y ~ g * h + x + u + z", data, solver=solver)
    with pytest.warns(lineal.LinealWarning, match=r"g\[c\], h\[q\], x and u is not estimable"):
        found = fit.effects(data)
    assert found.drop_nulls("estimate")["column"].to_list() == ["g", "z"]
    assert fit.effects(data, "g", at={"h": "p"})["estimate"].count() == 2
    with pytest.warns(lineal.LinealWarning, match=r"g\[c\] is not estimable"):
        assert fit.means(data, "g")["estimate"].is_null().to_list() == [False, False, True]


def test_an_infinite_slope_and_an_unseen_level():
    fit = lineal.fit("y ~ sqrt(firm) + g", DATA)
    with pytest.warns(lineal.LinealWarning, match="firm is not estimable.*undefined"):
        assert fit.effects(DATA)["estimate"].is_null().to_list() == [True, False, False]
    new = {"firm": [4, 9], "g": ["a", "new"]}
    with pytest.warns(lineal.LinealWarning, match="1 row has a level that the fit never saw"):
        assert fit.effects(new, "firm")["estimate"][0] == pytest.approx(fit.coef[1] / 4)


def test_a_penalised_fit_gives_estimates_alone():
    fit = lineal.fit("y ~ z * g", DATA, penalty=lineal.L2(3.0))
    found = fit.effects(DATA)
    assert found["se"].count() == 0 and found["estimate"].count() == 3
    assert found["estimate"][0] == pytest.approx(by_differences(fit, DATA, "z").mean())


@pytest.mark.parametrize(
    ("method", "options", "says"),
    [
        ("effects", {"of": "zz"}, "Did you mean 'z'"),
        ("effects", {"of": "y"}, "not a column that the model predicts from"),
        ("effects", {"at": {"g": "zebra"}}, "never saw the level 'zebra'"),
        ("effects", {"at": {"z": "high"}}, "must be a finite number"),
        ("effects", {"at": {"z": []}}, "gives no value"),
        ("effects", {"at": [1]}, "takes a dict"),
        ("effects", {"of": "g", "at": {"g": "a"}}, "cannot also fix it"),
        ("effects", {"by": "z", "at": {"z": 1}}, "both name z"),
        ("effects", {"by": "absent"}, "no column 'absent'"),
        ("effects", {"at": {"z": range(9_000), "x": range(9_000)}}, "limited to"),
        ("means", {"of": "z"}, "has no levels. Give its values in at="),
    ],
)
def test_mistakes(method, options, says):
    with pytest.raises(lineal.LinealError, match=says):
        getattr(lineal.fit("y ~ z + x + g", DATA), method)(DATA, **options)


@pytest.mark.parametrize("frequency", [None, "f"])
def test_a_weighted_average(frequency):
    fit = lineal.fit("y ~ I(z**2) + g", DATA, weights="w", frequency=frequency)
    counts = DATA["w"] * (DATA["f"] if frequency else 1)
    slope = fit.effects(DATA.drop("y"), "z", weighted=True)
    multiple = 2 * np.average(DATA["z"], weights=counts)
    assert_allclose(
        slope.select("estimate", "se"), [[multiple * fit.coef[1], multiple * fit.se[1]]]
    )
    expected = [np.average(predicted(fit, DATA, g=g), weights=counts) for g in "abc"]
    assert_allclose(fit.means(DATA, "g", weighted=True)["estimate"], expected)


def test_a_weighted_average_of_absorbed_effects_and_by_an_array():
    w = DATA["w"].to_numpy()
    fit = lineal.fit("y ~ g | firm", DATA, weights=w)
    with pytest.warns(lineal.LinealWarning, match="absorbed"):
        found = fit.means(DATA, "g", weights=w, weighted=True)["estimate"][0]
    assert found == pytest.approx(np.average(predicted(fit, DATA, g="a"), weights=w))
    with pytest.raises(lineal.OptionError, match="Give it again"):
        fit.means(DATA, "g", weighted=True)


def test_a_weighted_average_needs_the_weights_and_is_named_where_it_was_meant():
    fit = lineal.fit("y ~ z", DATA, weights="w")
    with pytest.raises(lineal.OptionError, match="use weighted=True"):
        fit.effects(DATA, weights="w")
    with pytest.raises(lineal.DataError, match="'w'"):
        fit.effects(DATA.drop("w"), weighted=True)
    with pytest.raises(lineal.OptionError, match="it has none"):
        lineal.fit("y ~ z", DATA).effects(DATA, weighted=True)
