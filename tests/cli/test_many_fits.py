"""Windows, groups and panels on the command line."""

import datetime as dt
import io
import json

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


def test_a_file_of_many_fits_is_compared(run, refused):
    run("fit", "y ~ x", "data.csv", "--by", "g", "--save", "groups.json")
    run("fit", "y + d ~ x", "data.csv", "--save", "both.json")
    run("fit", "y ~ x", "data.csv", "--save", "all.json")
    for name in ("groups.json", "both.json"):
        assert run("compare", name).out == f"{lineal.compare(lineal.load(name))}\n"

    table = run("compare", "all.json", "groups.json", "--keep", "x", "--json").json["table"]
    assert list(table[0]) == ["term", "all", "groups: a", "groups: b", "groups: c"]
    assert float(table[0]["groups: a"]) == pytest.approx(43.5 / 45, abs=5e-4)  # Sxy / Sxx
    titled = run("compare", "both.json", "--title", "One", "--title", "Two").out
    assert titled.split()[:2] == ["One", "Two"]
    assert "3 in all" in refused("compare", "groups.json", "--title", "One")
    assert "holds many" in refused("compare", "all.json", "groups.json", "--anova")


def test_a_comparison_says_which_groups_it_cannot_show(run, refused):
    run("fit", "y ~ x", "data.csv", "--by", "g", "--by", "w", "--where", "g != 'c'", "--save", "m")
    status, out, err = run("compare", "m", "--json")
    assert list(json.loads(out)["table"][0]) == ["term", "a, 1", "a, 2", "b, 1", "b, 2"]
    assert (status, err) == (0, "lineal: note: In m, 2 groups have no fit, and so no column.\n")

    lineal.fit_groups("y ~ 1", {"g": range(101), "y": range(101)}, "g").save("crowd.json")
    assert "101 fits, and a comparison has room for 100" in refused("compare", "crowd.json")


@pytest.mark.parametrize(
    ("keys", "typed"),
    [
        (["a", "b"], "b"),
        ([1, 2], "2"),
        ([0.5, 1.5], "1.5"),
        ([False, True], "true"),
        ([dt.date(2024, 1, 1), dt.date(2024, 1, 2)], "2024-01-02"),
        ([dt.datetime(2024, 1, 1, 8), dt.datetime(2024, 1, 1, 9)], "2024-01-01T09:00"),
        ([dt.timedelta(minutes=1), dt.timedelta(minutes=2)], "120"),
    ],
)
def test_a_group_is_named_with_at(run, refused, keys, typed):
    data = {"g": keys * 2, "x": [1, 1, 2, 2], "y": [0, 10, 0, 20]}
    lineal.fit_groups("y ~ x", data, "g").save("m.json")
    out = run("predict", "m.json", "--at", "x=3", "--at", f"g={typed}").out
    assert out.split()[1] == "30.0,ok,true"
    assert "also needs 'g'" in refused("predict", "m.json", "--at", "x=3")


def test_responses_are_predicted_at_a_value(run, refused):
    run("fit", "y + log(y) ~ x", "line.csv", "--save", "m.json")
    _, out, err = run("predict", "m.json", "--at", "x=2")
    assert out.split()[1].startswith("11.0,") and "scale of log(y)" in err
    assert "--residuals gives one column" in refused("predict", "m.json", "line.csv", "--residuals")
