"""Windows, groups and panels on the command line."""

import io

import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import lineal

pytestmark = pytest.mark.filterwarnings("ignore::lineal.LinealWarning")


def test_windows_are_printed_written_and_drawn(run, folder):
    command = "fit", "y ~ x", "data.csv", "--window", "7i", "--order", "x", "--by", "g"
    expected = lineal.fit_rolling("y ~ x", "data.csv", "7i", order="x", by="g")
    printed = pl.read_csv(io.StringIO(run(*command, "--keep", "k").out))
    assert printed.columns[:3] == ["g", "x", "k"]
    assert_frame_equal(printed[:, 3:], expected)
    assert run(*command, "-o", "out.parquet", "--plot", "out.png").status == 0
    assert_frame_equal(pl.read_parquet("out.parquet")[:, 2:], expected)
    assert (folder / "out.png").read_bytes().startswith(b"\x89PNG")


def test_an_expanding_window_from_a_pipe(run):
    out = run("fit", "y ~ 1", "-", "--window", "all", stdin="y\n1\n3\n8\n").out
    assert pl.read_csv(io.StringIO(out))["coef_Intercept"].to_list() == [None, 2, 4]


def test_groups_are_saved_shown_drawn_and_predict(run, refused, folder):
    fitted = run("fit", "y ~ x", "data.csv", "--by", "g", "--save", "m.json", "--plot", "m.svg")
    assert run("show", "m.json").out == fitted.out
    assert "<svg" in (folder / "m.svg").read_text()
    predicted = pl.read_csv(io.StringIO(run("predict", "m.json", "data.csv", "--keep", "g").out))
    assert_allclose(
        predicted["fit"], lineal.fit_groups("y ~ x", "data.csv", "g").predict("data.csv")
    )
    assert "holds many" in refused("score", "m.json", "data.csv")


def test_a_panel(run):
    command = "fit", "y ~ x | g", "data.csv", "--cluster", "k", "--wild", "x = 0"
    found = run(*command, "--fixed-effects", "effects.csv", "--save", "m.json", "--json").json
    fit = lineal.fit("y ~ x | g", "data.csv", vcov=lineal.Cluster("k"))
    assert (found["se"], found["absorbed"]) == (fit.se.tolist(), {"g": 3})
    assert found["wild_test"]["p"] == fit.wild_test("x = 0", "data.csv").p
    assert_frame_equal(pl.read_csv("effects.csv"), fit.fixed_effects())
    assert "Test with --wild" in " ".join(run(*command).out.split())
    out = run("predict", "m.json", "--at", "x=2", "--at", "g=b").out
    assert float(out.split()[1].split(",")[0]) == fit.predict({"x": [2], "g": ["b"]})[0]


def test_instruments_and_driscoll_kraay(run):
    found = run("fit", "y ~ 1 | d ~ x", "data.csv", "--driscoll-kraay", 1, "--time", "k", "--json")
    fit = lineal.fit("y ~ 1 | d ~ x", "data.csv", vcov=lineal.DriscollKraay("k", 1))
    assert found.json["iv_tests"] == fit.iv_tests().to_dicts()


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--order x", "Add --window"),
        ("--window 3 --save m.json", "one for each row"),
        ("--window 3 --vcov HC1", "--vcov"),
        ("--window soon", "--window"),
        ("--driscoll-kraay 1", "--time"),
        ("--wild x=0", "--cluster once"),
        ("--fixed-effects e.csv", "effects to absorb"),
    ],
)
def test_flags_that_would_be_ignored_are_refused(refused, flags, reason):
    assert reason in refused("fit", "y ~ x", "data.csv", *flags.split())
