import csv
import datetime as dt
import io
import shlex
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import lineal


@pytest.fixture(autouse=True)
def models(folder):
    lineal.fit("y ~ x", "line.csv").save("line.json")
    lineal.fit("y ~ x + g", "data.csv").save("m.json")


def rows(outcome):
    assert outcome.status == 0, outcome.err
    return list(csv.DictReader(io.StringIO(outcome.out)))


def fits(outcome):
    return [float(row["fit"]) for row in rows(outcome)]


def test_at(run):
    assert (
        run("predict", "line.json", "--at", "x=4").out == "fit,status,extrapolated\n21.0,ok,true\n"
    )
    assert fits(run("predict", "line.json", "--at", "x=4", "--at", "X = -1.5")) == [21, -6.5]
    lineal.fit_arrays([1, 2, 3], [6, 11, 16]).save("arrays.json")
    assert fits(run("predict", "arrays.json", "--at", "x0=4")) == [21]


def test_at_takes_the_models_types(run):
    days = [dt.date(1970, 1, day) for day in (1, 2, 4, 8, 9, 12)]
    data = pl.DataFrame({"day": days, "zip": ["007", "7"] * 3, "a=b": [True, True, False] * 2})
    y = pl.col("day").cast(int) + 100 * (pl.col("zip") == "7") + 1000 * pl.col("a=b")
    lineal.fit("y ~ day + zip + `a=b`", data.with_columns(y=y)).save("t.json")
    at = ["--at=day=1970-01-21", "--at=zip=007", "--at=zip=7", "--at=a=b=TRUE"]
    assert fits(run("predict", "t.json", *at)) == pytest.approx([1020, 1120])


def test_one_bad_row_spoils_no_other(run):
    outcome = run("predict", "m.json", "-", stdin="x,g\n1,z\n1,a\n,a\n")
    assert [row["status"] for row in rows(outcome)] == ["unseen_level", "ok", "missing"]
    assert float(rows(outcome)[1]["fit"]) == pytest.approx(1.716667)
    assert "2 of 3 rows have no prediction: 1 unseen_level, 1 missing" in outcome.err


@pytest.mark.parametrize(("name", "read"), [("o.csv", pl.read_csv), ("o.parquet", pl.read_parquet)])
@pytest.mark.parametrize("weights", ["w", 2.0])
def test_files_hold_what_predict_frame_gives(run, monkeypatch, name, read, weights):
    monkeypatch.setattr("lineal.sources.stream.batch_rows", lambda width: 5)
    flags = ["--interval", "prediction", "--level", 0.8, "--weights", weights, "-o", name]
    assert run("predict", "m.json", "data.csv", *flags) == (0, "", "")
    expected = lineal.load("m.json").predict_frame("data.csv", "prediction", 0.8, weights)
    assert read(name).equals(expected)


def test_kept_columns_come_through_as_written(run):
    text = "id,x,status\n00123,01.50,NA\n12345678901234567890,2, -3.5\n1e5,3,@sum(A1)\n"
    outcome = run("predict", "line.json", "-", "--keep=id", "--keep=x", "--keep=status", stdin=text)
    assert outcome.out.splitlines() == [
        "id,x,status_input,fit,status,extrapolated",
        "00123,01.50,NA,8.5,ok,false",
        "12345678901234567890,2, -3.5,11.0,ok,false",
        "1e5,3,'@sum(A1),16.0,ok,false",
    ]


@pytest.mark.slow
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("=+-@ \t\n\",'1a("), min_size=1, max_size=5))
def test_kept_text_is_whole_and_never_a_formula(run, labels):
    pl.DataFrame({"x": 1, "id": labels}).write_parquet("new.parquet")
    kept = rows(run("predict", "line.json", "new.parquet", "--keep", "id"))
    for label, row in zip(labels, kept, strict=True):
        assert row["id"] in (label, "'" + label)
        assert not row["id"].lstrip().startswith(tuple("=+-@")) or not set(row["id"]) & set("a(=@")


def test_no_rows_give_a_header(run):
    outcome = run("predict", "line.json", "-", "--keep", "id", stdin="id,x\n")
    assert outcome == (0, "id,fit,status,extrapolated\n", "")


def test_a_transformed_scale_is_pointed_out(run):
    lineal.fit("log(y) ~ x", "line.csv").save("log.json")
    assert "scale of log(y)" in run("predict", "log.json", "line.csv").err
    assert "scale of log(y)" in run("score", "log.json", "line.csv").err
    assert run("predict", "line.json", "line.csv").err == ""


def test_a_failure_leaves_the_old_output(refused):
    Path("o.csv").write_text("old")
    refused("predict", "line.json", "-", "-o", "o.csv", stdin="x\n1\n2\n3..\n")
    assert Path("o.csv").read_text() == "old" and not list(Path().glob(".lineal*"))


def test_score(run):
    text = "x,y,w\n4,22,3\n5,23,1\n"
    score = run("score", "line.json", "-", "--weights", "w", "--json", stdin=text).json
    assert score == pytest.approx({"n": 2, "r2": -15, "mse": 3, "rmse": 3**0.5, "mae": 1.5})
    assert "MAE        2\n" in run("score", "line.json", "-", stdin=text).out


def test_show(run):
    assert (
        run("show", "m.json", "--json").json == run("fit", "y ~ x + g", "data.csv", "--json").json
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict m.json", "--at x=4"),
        ("predict m.json data.csv --at x=1", "not both"),
        ("predict m.json --at x=1", "also needs 'g'"),
        ("predict m.json --at x=1 --at g=a --at y=1", "'y', which the model does not"),
        ("predict m.json --at x=1,5 --at g=a", "must be a number"),
        ("predict m.json --at g=a,x=1", "an --at of its own"),
        ("predict m.json --at x=1 --at x=2 --at x=3 --at g=a --at g=b", "3 values for 'x' but 2"),
        ("predict line.json --at 4", "NAME=VALUE"),
        ("predict line.json --at x=4 --sheet 1", "--sheet is for a file"),
        ("predict m.json data.csv --level 0.9", "Add --interval"),
        ("predict m.json data.csv --interval confidence --level 95", "0.95"),
        ("predict m.json data.csv --weights w", "--interval prediction"),
        ("predict m.json data.csv --keep nothing", "no column 'nothing' in"),
        ("predict m.json line.csv", "no column 'g'"),
        ("predict m.json data.csv -o m.json", "is an input"),
        ("predict m.json 'd*.csv' -o data.csv", "is an input"),
        ("predict data.csv m.json", "data.csv"),
        ("score m.json data.csv --text x", "'x'"),
        ("show absent.json", "absent.json"),
    ],
)
def test_mistakes(refused, line, message):
    assert message in refused(*shlex.split(line))
