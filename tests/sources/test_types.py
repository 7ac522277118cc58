"""Each type of column has one meaning, whichever library or file it arrives through."""

import datetime as dt
from decimal import Decimal

import dask
import dask.dataframe as dd
import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import lineal
from lineal import Cluster, LinealError, LinealWarning
from lineal.sklearn import LinearRegression

START = pd.Timestamp("2023-03-01 20:00")
# From whole numbers k: the column, and how much one step of k is in the coefficient's unit.
TYPES = {
    "naive": (lambda k: START + pd.to_timedelta(k, "h"), 3600),
    "zoned": (lambda k: START.tz_localize("America/Chicago") + pd.to_timedelta(k, "h"), 3600),
    "date": (lambda k: [dt.date(2020, 1, 1) + dt.timedelta(int(i)) for i in k], 1),
    "time": (lambda k: [dt.time(i // 60, i % 60) for i in k], 60),
    "duration": (lambda k: pd.to_timedelta(k * 7, "h"), 7 * 3600),
    "nullable": (lambda k: pd.array(k, "Int64"), 1),
    "decimal": (lambda k: [Decimal(int(i)) / 4 for i in k], 0.25),
    "text": (lambda k: pd.Categorical(["abc"[i % 3] for i in k]), None),
    "integers": (lambda k: pd.Categorical([(1, 3, 12)[i % 3] for i in k]), None),
    "period": (lambda k: pd.period_range("2020Q1", periods=3, freq="Q")[k % 3], None),
}
# What cannot hold the type. Where the text of a label would read as a number, neither can text.
UNABLE = {
    "zoned": {"workbook"},
    "duration": {"csv"},
    "integers": {"polars", "duckdb", "csv", "workbook"},
    "period": {"polars", "duckdb"},
}


def routes(frame, kind, folder):
    table = pa.Table.from_pandas(frame)

    def written(suffix, write):
        write(path := folder / f"{kind}.{suffix}")
        return path

    def workbook(path):
        save_workbook(frame.astype({"x": str}) if kind == "period" else frame, path)

    makers = {
        "pandas": lambda: frame,
        "arrow": lambda: table,
        "polars": lambda: pl.from_pandas(frame),
        "parquet": lambda: written("parquet", frame.to_parquet),
        "feather": lambda: written("feather", frame.to_feather),
        "dask": lambda: dd.from_pandas(frame, npartitions=2),
        "duckdb": lambda: duckdb.from_arrow(table),
        "csv": lambda: written("csv", lambda path: frame.to_csv(path, index=False)),
        "workbook": lambda: written("xlsx", workbook),
    }
    return {name: make() for name, make in makers.items() if name not in UNABLE.get(kind, ())}


@pytest.mark.slow
@pytest.mark.parametrize("kind", TYPES)
@settings(max_examples=3)
@given(steps=st.lists(st.integers(3, 200), min_size=4, max_size=8))
def test_a_model_from_any_source_predicts_from_any_other(kind, steps, tmp_path_factory):
    k, (make, step) = np.array([0, 1, 2, *steps]), TYPES[kind]
    y = 2.0 * k + 1 if step else 10.0 * (k % 3) + 1
    frame = pd.DataFrame({"x": make(k), "y": y})
    with dask.config.set({"dataframe.convert-string": False, "scheduler": "synchronous"}):
        sources = routes(frame, kind, tmp_path_factory.mktemp("types"))
        fits = {name: lineal.fit("y ~ x", data) for name, data in sources.items()}
        for name, fit in fits.items():
            assert fit.terms == fits["pandas"].terms, name
            if step:
                assert fit.coef[1] == pytest.approx(2 / step, rel=1e-9), name
            for other, data in sources.items():
                assert_allclose(fit.predict(data), y, atol=1e-6, err_msg=f"{name}, {other}")


def test_a_time_zone_is_kept():
    times = pd.date_range(START, periods=6, freq="h", tz="America/Chicago")
    data = pd.DataFrame({"t": times, "y": np.arange(1.0, 7)})
    late = lineal.fit("y ~ 1", data, where="t >= '2023-03-01 23:00'")
    assert (late.n, late.coef[0]) == (3, 5)
    assert lineal.fit("y ~ t", data).predict({"t": dt.datetime(2023, 3, 1, 23)}) == pytest.approx(4)


def test_labels_that_disagree_with_positions():
    x, y = pd.Series([1, 2, 4]), pd.Series([30, 20, 0]).sort_values()
    frame = pd.DataFrame({"x": x, "y": y.to_numpy()})
    for call in (
        lambda: lineal.fit_arrays(x, y),
        lambda: lineal.fit("y ~ x", {"x": x, "y": y}),
        lambda: lineal.fit("y ~ x", frame, weights=pd.Series(1, y.index)),
    ):
        with pytest.warns(LinealWarning, match="index"):
            assert call().coef[1] == pytest.approx(65 / 7)
    with pytest.warns(LinealWarning) as caught:
        lineal.fit("y ~ x", frame, vcov=Cluster(y))
    assert any("index" in str(each.message) for each in caught)
    assert LinearRegression().fit(x.to_frame(), y).coef_[0] == pytest.approx(65 / 7)


def test_names_that_are_not_text():
    X = pd.DataFrame({7: [1.0, 2, 4, 3], 3: [0.0, 5, 1, 1]})
    y = X[7] + 10 * X[3]
    fit = lineal.fit_arrays(X, y)
    assert_allclose(fit.predict(X[[3, 7]]), y)
    assert_allclose(fit.predict(pd.Series({3: 1.0, 7: 2.0})), [12])


@pytest.mark.parametrize("through_feather", [False, True])
def test_an_integer_categorical(through_feather, tmp_path):
    data = pd.DataFrame({"floor": pd.Categorical([1, 1, 3, 3, 12, 12]), "y": [1, 3, 5, 7, 20, 22]})
    if through_feather:
        data.to_feather(data := tmp_path / "floors.feather")
    fit = lineal.fit("y ~ floor", data)
    assert len(fit.terms) == 3
    for floor in (3, "3"):
        assert_allclose(fit.predict({"floor": floor}), [6])
        assert lineal.fit("y ~ 1", data, where=f"floor == {floor!r}").coef[0] == 6
        assert lineal.fit_groups("y ~ 1", data, by="floor")[floor].coef[0] == 6


def test_dates_meet_datetimes():
    fit = lineal.fit("y ~ d", {"d": [dt.date(2024, 5, day) for day in (1, 2, 4)], "y": [0, 2, 6]})
    assert_allclose(fit.predict({"d": dt.datetime(2024, 5, 3, 12)}), [5])
    assert "per day" in str(fit)


def test_periods_are_a_category_with_a_note():
    quarters = pd.period_range("2020Q1", periods=4, freq="Q").repeat(2)
    data = pd.DataFrame({"q": quarters, "y": [0, 1, 91, 92, 182, 183, 274, 275]})
    fit = lineal.fit("y ~ q", data)
    assert len(fit.terms) == 4 and "date(q)" in " ".join(fit.notes)
    assert lineal.fit("y ~ date(q)", data).coef[1] == pytest.approx(1)


def test_an_index_is_no_predictor_unless_it_is_named(tmp_path):
    data = pd.DataFrame({"x": [1, 2, 4, 5, 7], "y": [3, 5, 9, 11, 15]}, index=[9, 4, 6, 1, 0])
    dd.from_pandas(data, npartitions=2, sort=False).to_parquet(tmp_path / "parts")
    for source in (pa.Table.from_pandas(data), tmp_path / "parts"):
        assert list(lineal.fit("y ~ .", source).terms) == ["Intercept", "x"]
    assert_allclose(lineal.fit("y ~ x", data.set_index("x")).coef, [1, 2])


def test_a_frame_of_one_column_is_that_column():
    rng = np.random.default_rng(0)
    d = pd.DataFrame({"x": rng.random(200), "y": rng.random(200), "g": np.arange(200) % 50})
    one, other = (lineal.fit("y ~ x", d, vcov=Cluster(g)).se for g in (d[["g"]], d.g))
    assert one.tolist() == other.tolist()


@pytest.mark.parametrize("hours", [[1, 2, 4], [1, 30, 50], [1, 30, 2000]])
def test_times_of_day_and_durations_count_seconds(hours, tmp_path):
    values = [dt.time(h) if max(hours) < 24 else dt.timedelta(hours=h) for h in hours]
    frame = pl.DataFrame({"t": values, "y": [3600 * h for h in hours]})
    frame.to_pandas().pipe(save_workbook, tmp_path / "times.xlsx")
    for data in (frame, tmp_path / "times.xlsx"):
        assert_allclose(lineal.fit("y ~ t", data).coef, [0, 1], atol=1e-6)


def save_workbook(frame, path):
    book = openpyxl.Workbook()
    for row in [list(frame), *frame.itertuples(index=False)]:
        book.active.append(row)
    book.save(path)


def test_a_mask_in_a_list_of_rows():
    X = np.ma.array([[1.0], [2], [3], [4]], mask=[[0], [0], [1], [0]])
    fit = lineal.fit_arrays(list(X), [3, 5, 99, 9])
    assert fit.n_dropped == 1
    assert_allclose(fit.coef, [1, 2])


def test_two_terms_never_share_a_name():
    x, z, other, y = np.random.default_rng(0).normal(size=(4, 9))
    try:
        fit = lineal.fit("y ~ x:z + `x:z`", {"x": x, "z": z, "x:z": other, "y": y})
    except LinealError as error:
        assert "x:z" in str(error)
    else:
        assert len(fit.coefficients) == 3


def test_a_query_with_no_fixed_order():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"g": rng.integers(5000, size=40_000), "x": rng.integers(9, size=40_000)})
    rows = rows.with_columns(y=pl.col("x") + rng.integers(9, size=40_000))
    lazy = rows.lazy().group_by("g").agg(pl.col("x", "y").sum())
    query = duckdb.sql("select sum(x)::double as x, sum(y)::double as y from rows group by g")
    expected = lineal.fit("y ~ x", lazy.collect(), vcov="HC1").se
    for data in (lazy, query):
        assert_allclose(lineal.fit("y ~ x", data, vcov="HC1").se, expected, rtol=1e-10)

    seen = []

    def shuffled():
        seen.append(rows.sample(300, seed=0).sample(fraction=1, shuffle=True, seed=len(seen)))
        return [seen[-1]]

    fit = lineal.fit("y ~ x", shuffled, vcov=lineal.NeweyWest(3))
    assert_allclose(fit.se, lineal.fit("y ~ x", seen[-1], vcov=lineal.NeweyWest(3)).se)


def test_an_unused_column_of_a_rare_type(tmp_path):
    plain = {"x": [1, 2, 4], "y": [3, 5, 9]}
    rare = {
        "zone": pa.array([0, 1, 2], pa.timestamp("s", "+05:30")),
        "huge": pa.array([Decimal(1)] * 3, pa.decimal256(60, 2)),
    }
    for name, column in rare.items():
        pq.write_table(table := pa.table(plain | {name: column}), tmp_path / f"{name}.parquet")
        assert_allclose(lineal.fit("y ~ x", table).coef, [1, 2])
    query = "select range as x, 1 + 2 * x as y, interval 3 month as span from range(4)"
    duckdb.sql(query).write_parquet(str(tmp_path / "interval.parquet"))
    for path in tmp_path.iterdir():
        assert_allclose(lineal.fit("y ~ x", path).coef, [1, 2], atol=1e-14)
