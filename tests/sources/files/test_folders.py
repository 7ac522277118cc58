"""A folder's stale files are never read, and a partition's value is never altered."""

import datetime as dt

import polars as pl
import pytest
from numpy.testing import assert_allclose

import lineal
from lineal import DataError, LinealWarning, read

ROWS = {"x": [1.0, 2, 4], "y": [3.0, 5, 9]}


def put(path, **more):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame = pl.DataFrame(ROWS).with_columns(**{name: pl.lit(v) for name, v in more.items()})
    frame.write_csv(path) if path.suffix == ".csv" else frame.write_parquet(path)
    return path


@pytest.mark.parametrize(
    ("system", "log", "data"),
    [
        ("Delta Lake", "_delta_log/00000000000000000000.json", "."),
        ("Iceberg", "metadata/00001-a1.metadata.json", "data"),
        ("Hudi", ".hoodie/hoodie.properties", "."),
    ],
)
def test_a_lakes_files_are_refused_however_they_are_named(system, log, data, tmp_path):
    table = tmp_path / "sales[1]"
    files = [put(table / data / "year=2020" / f"{name}.parquet") for name in ("old", "new")]
    (table / log).parent.mkdir()
    (table / log).write_text("{}")
    ways = {tmp_path, table / data, files[0].parent, tmp_path / "**" / "*.parquet"}
    for way in ways if system == "Hudi" else ways - {table}:
        with pytest.raises(DataError, match=rf"sales\[1\] is an? {system} table"):
            lineal.fit("y ~ x", way)
    with pytest.warns(LinealWarning, match=f"{system} table.*old and new rows"):
        lineal.fit("y ~ x", files)
    assert lineal.fit("y ~ x", files[1]).n == 3
    assert lineal.fit("y ~ x", put(table / "exports" / "a.csv").parent).n == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["1.1", "1.10", "1.2"], ["1.1", "1.10", "1.2"]),
        (["01", "1"], ["01", "1"]),
        (["01", "02", "10"], [1, 2, 10]),
        (["-0.5", "2"], [-0.5, 2]),
        (["5%25", "10%25"], ["5%", "10%"]),
        (["5%", "10%"], ["5%", "10%"]),
        (["1,000", "2,000"], ["1,000", "2,000"]),
        (["1", "2", "3b"], ["1", "2", "3b"]),
        (["NULL", "nan", "null", "NA", "a"], ["NULL", "nan", "null", "NA", "a"]),
        (["1", "NULL", "nan"], [1, None, None]),
        (["a", "__HIVE_DEFAULT_PARTITION__"], ["a", None]),
        (["9007199254740992", "9007199254740993"], ["9007199254740992", "9007199254740993"]),
        (["2020-03-04"], [dt.date(2020, 3, 4)]),
        (["03-04-2020"], ["03-04-2020"]),
    ],
)
def test_partition_values(written, values, tmp_path, load):
    paths = [put(tmp_path / f"k={each}" / "part.parquet") for each in written]
    assert load(paths, "k")["k"][::3] == values
    assert sorted(load(tmp_path, ".")["k"][::3], key=str) == sorted(
        load(paths, "k")["k"][::3], key=str
    )


def test_a_files_own_copy_comes_first(tmp_path, load):
    for folder, city, code in (("city=null/code=1", None, "1"), ("city=Bern/code=2", "Bern", "2")):
        frame = pl.DataFrame(
            {"city": [city], "code": [code], "y": [1]},
            {"city": pl.String} | {"code": pl.String, "y": pl.Int64},
        )
        (tmp_path / folder).mkdir(parents=True)
        frame.write_parquet(tmp_path / folder / "a.parquet")
    found = load(tmp_path, ".")
    assert list(found.items()) == [("y", [1, 1]), ("city", ["Bern", None]), ("code", ["2", "1"])]


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_glob_over_partitions(suffix, tmp_path, load):
    for year in (2019, 2020, 2021):
        put(tmp_path / f"year={year}" / f"a.{suffix}", y=2.0 * year)
    pattern = tmp_path / "year=202*" / f"*.{suffix}"
    fit = lineal.fit("y ~ year", pattern)
    assert fit.n == 6
    assert_allclose(fit.coef, [0, 2], atol=1e-9)
    assert_allclose(fit.predict(tmp_path / "year=2019"), [4038] * 3)
    assert list(load(pattern, ".")) == ["x", "y"]
    assert list(load(tmp_path / "year=2019", ".")) == ["x", "y"]
    assert load(read(pattern, text="year"), "year")["year"][::3] == ["2020", "2021"]


def test_litter_is_skipped(tmp_path):
    put(tmp_path / "a.csv")
    for name in ("desktop.ini", "Thumbs.db", "Desktop.ini", "~$book.xlsx", "_SUCCESS"):
        (tmp_path / name).write_bytes(b"[.ShellClassInfo]\r\n")
    assert lineal.fit("y ~ x", tmp_path).n == lineal.fit("y ~ x", tmp_path / "*").n == 3
