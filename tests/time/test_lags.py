"""lag, lead and diff against a join on unit and time, and through the rest of the library."""

import datetime as dt
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lineal
from lineal.passes.series import sorting

PANEL = {"time": "year", "unit": "firm"}


def panel(seed=0, firms=12, years=15, kept=0.85, step=1):
    random = np.random.default_rng(seed)
    n = firms * years
    frame = pl.DataFrame(
        {
            "firm": [f"f{i}" for i in np.arange(n) // years],
            "year": 1990 + step * (np.arange(n) % years),
            "x": random.normal(size=n),
            "z": random.normal(size=n),
            "y": random.normal(size=n),
        }
    )
    frame = frame.with_columns(x=pl.when(pl.Series(random.random(n) < 0.95)).then("x"))
    return frame.filter(random.random(n) < kept)


def joined(frame, step=1, **reads):
    """The frame with, under each name, a column's value of so many steps later."""
    for name, (column, offset) in reads.items():
        other = frame.select("firm", pl.col("year") - offset * step, pl.col(column).alias(name))
        frame = frame.join(other, on=["firm", "year"], how="left", maintain_order="left")
    return frame


def assert_same(fit, expected):
    assert fit.n == expected.n
    np.testing.assert_allclose(fit.coef, expected.coef, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(fit.se, expected.se, rtol=1e-9)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    k=st.integers(1, 3),
    step=st.sampled_from([1, 5]),
    order=st.sampled_from(["unit", "time", "shuffled", "reversed"]),
    size=st.sampled_from([1, 7, 50, 1000]),
    on_disk=st.booleans(),
)
def test_lags_are_a_join_in_any_order_and_batch_size(seed, k, step, order, size, on_disk):
    frame = panel(seed, firms=6, step=step)
    frame = {
        "unit": frame,
        "time": frame.sort("year"),
        "shuffled": frame.sample(fraction=1, shuffle=True, seed=seed),
        "reversed": frame.reverse(),
    }[order]
    ready = joined(frame, step, a=("x", -k), b=("z", k), c=("y", -1))
    expected = lineal.fit("I(y - c) ~ a + b", ready)
    with pytest.MonkeyPatch.context() as patch:
        if on_disk:
            patch.setattr(sorting, "PART_BYTES", 600)
        batches = list(frame.iter_slices(size))
        fit = lineal.fit(f"diff(y) ~ lag(x, {k}) + lead(z, {k})", iter(batches), **PANEL)
        assert_same(fit, expected)
        with pytest.warns(lineal.LinealWarning):
            np.testing.assert_allclose(fit.predict(batches), expected.predict(ready), atol=1e-10)


def test_lags_are_taken_before_where_and_work_inside_it():
    frame = panel()
    ready = joined(frame, a=("x", -1), b=("z", -2))
    fit = lineal.fit("y ~ lag(x)", frame, where="year > 1995 and lag(z, 2) < 1", **PANEL)
    assert_same(fit, lineal.fit("y ~ a", ready, where="year > 1995 and b < 1"))


def test_a_list_of_lags_is_several_terms_and_lags_nest():
    frame = panel()
    ready = joined(frame, a=("x", -1), b=("x", -2), c=("z", -1), d=("z", -2))
    fit = lineal.fit("y ~ lag(x, [1, 2]) + lag(diff(z))", frame, **PANEL)
    assert fit.terms == ["Intercept", "lag(x, 1)", "lag(x, 2)", "lag(diff(z))"]
    assert_same(fit, lineal.fit("y ~ a + b + I(c - d)", ready))


def test_a_lag_of_a_label_is_a_category_and_a_gap_is_not_a_missing_value():
    frame = panel().with_columns(
        g=pl.when(pl.col("z") > 0).then(pl.lit("u")).otherwise(pl.lit("d"))
    )
    ready = joined(frame.with_columns(m=pl.col("x").is_null()), h=("g", -1), n=("m", -1))
    fit = lineal.fit("y ~ lag(g) + lag(is_missing(x))", frame, **PANEL)
    assert_same(fit, lineal.fit("y ~ h + n", ready))


def test_without_a_time_each_units_rows_are_taken_as_they_come():
    frame = panel().sort("year")
    ready = frame.with_columns(a=pl.col("x").shift().over("firm"), b=pl.col("x").shift())
    batches = list(frame.iter_slices(20))
    assert_same(lineal.fit("y ~ lag(x)", batches, unit="firm"), lineal.fit("y ~ a", ready))
    assert_same(lineal.fit("y ~ lag(x)", batches), lineal.fit("y ~ b", ready))


def test_a_row_without_a_time_or_a_unit_is_nobodys_neighbour():
    frame = panel()
    strays = pl.DataFrame({"firm": [None, None, "f0", "f0"], "year": [1991, 1992, None, None]})
    mixed = pl.concat([frame[:30], strays.with_columns(x=9.0, z=9.0, y=9.0), frame[30:]])
    for data in (mixed, list(mixed.iter_slices(16))):
        assert_same(
            lineal.fit("y ~ lag(x)", data, **PANEL), lineal.fit("y ~ lag(x)", frame, **PANEL)
        )


def test_a_logarithm_of_a_negative_lag_is_refused_and_not_dropped():
    with pytest.raises(lineal.DataError, match="log needs values above 0"):
        lineal.fit("y ~ log(lag(x))", panel(), **PANEL)


MONTHS = [(2019, 11), (2019, 12), (2020, 1), (2020, 2), (2020, 4), (2020, 5)]
"""One is lacking, so that four rows have a lag."""


@pytest.mark.parametrize(
    ("times", "step", "said", "n"),
    [
        ([dt.date(*each, 1) for each in MONTHS], None, "1 month", 4),
        ([dt.date(*each, 1) - dt.timedelta(1) for each in MONTHS], None, "1 month", 4),
        ([dt.date(*each, 15) for each in MONTHS], "1mo", "1 month", 4),
        ([f"{year}-{month:02}" for year, month in MONTHS], None, "1 month", 4),
        (["2019Q3", "2019Q4", "2020Q1", "2020Q2", "2020Q4", "2021Q1"], None, "3 months", 4),
        ([round(year + month / 12, 3) for year, month in MONTHS], None, "0.08", 4),
        ([dt.date(2024, 3, day) for day in (6, 7, 8, 11, 12, 13)], None, "to the next date", 5),
        ([dt.date(2024, 3, day) for day in (6, 7, 8, 11, 12, 13)], "1d", "1 day", 4),
        ([dt.datetime(2024, 3, 1, h) for h in (1, 2, 3, 5, 6, 7)], dt.timedelta(hours=1), "1 h", 4),
        ([1, 2, 3, 4, 5, 6], 2, "2", 4),
    ],
)
def test_the_step(times, step, said, n):
    data = pl.DataFrame({"t": times, "y": [1.0, 4, 2, 8, 5, 7]}).reverse()
    fit = lineal.fit("y ~ lag(y)", data, time="t", step=step)
    assert fit.n == n
    assert f"t, step {said}" in str(fit)


def test_a_day_is_a_day_when_the_clocks_change():
    days = pl.datetime_range(
        dt.date(2024, 3, 28), dt.date(2024, 4, 3), "1d", time_zone="Europe/Paris", eager=True
    )
    data = pl.DataFrame({"t": days, "y": [1.0, 4, 2, 8, 5, 7, 3]})
    assert lineal.fit("y ~ lag(y)", data, time="t", step="1d").n == 6


@pytest.mark.parametrize("size", [1000, 10])
@pytest.mark.parametrize(
    "asked",
    [
        {"formula": "y ~ lag(z)"},
        {"formula": "y ~ z", "errors": "ar1"},
        {"formula": "y ~ z", "vcov": lineal.NeweyWest(1)},
    ],
)
def test_a_tie_is_named_where_order_matters(asked, size):
    frame = panel(kept=1)
    for tied, later in (
        (pl.concat([frame, frame[17]]), 181),
        (pl.concat([frame[:18], frame[17:]]), 19),
    ):
        said = f"Rows 18 and {later} of the data both have firm f1 and year 1992"
        with pytest.raises(lineal.DataError, match=said):
            lineal.fit(data=list(tied.iter_slices(size)), **asked, **PANEL)
        assert lineal.fit("y ~ z", tied, **PANEL).n == 181


def test_a_saved_fit_keeps_its_step_for_rows_that_would_suggest_another(tmp_path):
    frame = panel(kept=1)
    fit = lineal.fit("y ~ lag(y) + diff(z)", frame, **PANEL)
    fit.save(tmp_path / "model.json")
    sparse = frame.filter(pl.col("year") % 2 == 0)
    for again in (lineal.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):
        assert str(again) == str(fit)
        with pytest.warns(lineal.LinealWarning):
            np.testing.assert_array_equal(again.predict(frame), fit.predict(frame))
            assert np.isnan(again.predict(sparse)).all()


def test_the_next_period_is_predicted_from_the_last():
    fit = lineal.fit("y ~ lag(y)", panel(), **PANEL)
    rows = {"firm": ["new", "new"], "year": [2031, 2030], "y": [None, 2.0]}
    with pytest.warns(lineal.LinealWarning):
        assert fit.predict(rows)[0] == pytest.approx(fit.coef @ [1, 2])


def test_files_and_arrays_of_weights_line_up(tmp_path):
    frame = panel().sample(fraction=1, shuffle=True, seed=1)
    frame[:70].write_csv(tmp_path / "a.csv")
    frame[70:].write_csv(tmp_path / "b.csv")
    weights = np.arange(1.0, frame.height + 1)
    fit = lineal.fit("y ~ lag(x) | year", tmp_path / "*.csv", weights=weights, **PANEL)
    assert_same(fit, lineal.fit("y ~ a | year", joined(frame, a=("x", -1)), weights=weights))


@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
def test_every_fit_within_another_keeps_the_timeline():
    frame = panel().reverse()
    expected = lineal.fit("y ~ lag(z)", frame, **PANEL).predict(frame)
    of_response = lineal.fit_many("y + I(2 * y) ~ lag(z)", frame, **PANEL)["y"]
    first_stage = lineal.fit("z ~ 1 | y ~ lag(z)", frame, **PANEL).first_stage["y"]
    np.testing.assert_allclose(of_response.predict(frame), expected, rtol=1e-10)
    np.testing.assert_allclose(first_stage.predict(frame), expected, rtol=1e-10)
    curve = "y ~ bs(lag(z), knots=[0])"
    of_group = lineal.fit_groups(curve, frame.with_columns(g=1), by="g", **PANEL)[1]
    whole = lineal.fit(curve, frame, **PANEL)
    np.testing.assert_allclose(of_group.predict(frame), whole.predict(frame), rtol=1e-8)


def test_groups_and_windows_are_series():
    frame = panel().sort("year")
    ready = joined(frame, a=("z", -1))
    fits = lineal.fit_groups("y ~ lag(z)", frame, by="firm", time="year")
    assert_same(fits["f3"], lineal.fit("y ~ a", ready, where="firm == 'f3'"))
    expected = lineal.fit_rolling("y ~ a", ready, 6, order="year", by="firm")
    for order in ({"order": "year", "by": "firm"}, PANEL):
        windows = lineal.fit_rolling("y ~ lag(z)", frame, 6, **order)
        assert windows.rows() == expected.rows()


def test_cross_validation_does_not_leak():
    frame = panel()
    with pytest.raises(lineal.UnavailableError, match="would leak"):
        lineal.cross_validate("y ~ lag(y)", frame, **PANEL)
    with pytest.raises(lineal.UnavailableError, match="would leak"):
        lineal.fit("diff(y) ~ z", frame, penalty=lineal.L2("cv"), **PANEL)
    by_firm = lineal.cross_validate("y ~ lag(y)", frame, folds="firm", **PANEL)
    assert by_firm.equals(lineal.cross_validate("y ~ a", joined(frame, a=("y", -1)), folds="firm"))


def test_a_dask_frame_is_refused():
    frame = pytest.importorskip("dask.dataframe").from_pandas(panel().to_pandas(), npartitions=3)
    with pytest.raises(lineal.UnavailableError, match="another partition"):
        lineal.fit("y ~ lag(z)", frame, **PANEL)


def test_more_rows_are_refused():
    with pytest.raises(lineal.UnavailableError, match="lags may lie among the old"):
        lineal.fit("y ~ lag(z)", panel(), **PANEL).update(panel(1))


@pytest.mark.parametrize(
    ("formula", "hint"),
    [("y ~ L2.x", r"write lag\(x, 2\)"), ("y ~ D2.x", r"diff\(diff\(x\)\)"), ("y ~ l(x)", "'lag'")],
)
def test_other_tools_spellings_get_a_hint(formula, hint):
    with pytest.raises(lineal.LinealError, match=hint):
        lineal.fit(formula, panel(), **PANEL)


def test_the_effect_of_a_lagged_column_is_refused_and_not_zero():
    frame = panel()
    fit = lineal.fit("y ~ lag(x) + z", frame, **PANEL)
    assert fit.effects(frame)[:, 0].to_list() == ["z"]
    for asked in (lambda: fit.effects(frame, of="x"), lambda: fit.means(frame, "x", {"x": [0, 1]})):
        with pytest.raises(lineal.UnavailableError, match="how long a change lasts"):
            asked()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The instruments are weak")
@pytest.mark.parametrize("formula", ["y ~ lag(y)", "y ~ 1 | diff(z) ~ lag(z, 2)"])
def test_the_report_finds_the_fitted_rows_again(formula, tmp_path):
    lineal.fit(formula, panel(), **PANEL).save(tmp_path / "model.json")
    lineal.load(tmp_path / "model.json").report(panel(), tmp_path / "report.html")
    assert "year within firm" in (tmp_path / "report.html").read_text()
