"""A doubtful input draws advice that works when it is followed, and a clean one draws none."""

import ast
import os
import re
import sqlite3
import subprocess
import sys

import numpy as np
import openpyxl
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lineal
from lineal import DataError, FormulaError, LinealWarning, read

RANDOM = np.random.default_rng(0)
PANEL = {name: RANDOM.normal(size=40) for name in ("y", "emp", "z", "w")} | {
    "rep78": np.arange(40) % 4
}


def refusal(formula, data):
    with pytest.raises(DataError) as caught:
        lineal.fit(formula, data)
    return str(caught.value)


def csv(save, x):
    return save(pl.DataFrame({"x": x, "y": np.cos(np.arange(len(x)))}).write_csv())


@pytest.mark.parametrize("code", [-200, -1000, -888, 998, 32767])
def test_a_far_code_of_any_family(code, save):
    x = np.random.default_rng(1).uniform(5, 30, 300).round(1)
    x[::25] = code
    with pytest.warns(LinealWarning, match=f"has the value {code}, far.* na='{code}'"):
        lineal.fit("y ~ x", path := csv(save, x))
    assert lineal.fit("y ~ x", read(path, na=str(code))).n == 288


@pytest.mark.parametrize(
    "draw",
    [
        lambda r: r.integers(-50, 50, 300),
        lambda r: r.integers(-300, -200, 300),
        lambda r: r.standard_t(2, 300).round(),
        lambda r: np.repeat([-100, -10, -1, 0, 1], 60),
        lambda r: np.repeat((1000 * r.pareto(1, 30)).round(), 10),
        lambda r: np.where(r.random(300) < 0.3, 0, r.normal(100, 3, 300)),
    ],
)
def test_true_values_are_not_called_codes(draw, save):
    for seed in range(5):
        assert lineal.fit("y ~ x", csv(save, draw(np.random.default_rng(seed)))).n == 300


@pytest.mark.parametrize("flagged", ["1 e", "1 (p)", "1*", "<1"])
def test_numbers_with_flags(flagged, save):
    path = csv(save, [flagged, "2 e", "3", "4 p", flagged, "2", "2 e"])
    with pytest.warns(LinealWarning, match=r"some have a flag, such as '.*[ep*1]\)?'.* C\(x\)"):
        lineal.fit("y ~ x", path)
    assert lineal.fit("y ~ C(x)", path).n == 7
    assert lineal.fit("y ~ x", csv(save, ["1", "2a", "2b", "3+"] * 2)).n == 8


@pytest.mark.parametrize("question", ["How old are you?", '"1. Age,\nin years"'])
@pytest.mark.parametrize("more", [0, 30])
def test_three_header_rows(question, more, save):
    ids = '"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"'
    path = save(f"Age,Score\n{question},Your score\n{ids}\n20,3\n30,5\n" + "40,7\n" * more)
    found = re.search(r"header=(\d+) .* names=(\[.*\])", refusal("Score ~ Age", path))
    data = read(path, header=int(found[1]), names=ast.literal_eval(found[2]))
    fit = lineal.fit("Score ~ Age", data)
    assert fit.n == 2 + more
    assert_allclose(fit.coef, [-1, 0.2])


def test_columns_lists_names_that_repeat(save):
    with pytest.warns(LinealWarning, match="2 columns named 'n'"):
        listed = lineal.columns(path := save("x,y,n,n\n1,2,3,a\n2,3,4,b\n7,9,5,c\n"))
    assert listed["name"].to_list() == ["x", "y", "n (column 3)", "n (column 4)"]
    assert listed["kind"].to_list() == ["number"] * 3 + ["category"]
    assert "duplicate" in refusal("y ~ .", path)


@pytest.mark.parametrize(
    "notes",
    [
        [["Source:", "Survey"], ["Year:", 2020]],
        [["Author", "A. Smith"], []],
        [["Prices"], ["Collected by hand"], ["All in euros"], ["Not adjusted"], ["Draft"]],
    ],
)
def test_columns_looks_below_notes(notes, tmp_path):
    book = openpyxl.Workbook()
    for row in [*notes, ["x", "y"], [1, 3], [2, 5], [4, 9]]:
        book.active.append(row)
    book.save(path := tmp_path / "a.xlsx")
    with pytest.warns(LinealWarning, match=f"Line {len(notes) + 1} .* taken for the header"):
        listed = lineal.columns(path)
    assert listed.select("name", "values").rows() == [("x", "1 to 4"), ("y", "3 to 9")]


@pytest.mark.parametrize(
    ("name", "first"),
    [("i.rep78", "C(rep78)[1]"), ("ib2.rep78", "C(rep78)[0]"), ("c.emp", "emp"), ("2.rep78", None)],
)
def test_statas_operators(name, first):
    message = refusal(f"y ~ `{name}`", PANEL)
    assert "Did you mean" not in message
    term = re.search(r"write (.*)\. Its", message)[1]
    assert lineal.fit(f"y ~ {term}", PANEL).terms[1] == (first or "I(rep78 == 2)")


@pytest.mark.parametrize("name", ["L.emp", "L2.emp", "D.emp", "lnemp", "emp_lag", "emp2", "lemp"])
def test_a_function_of_a_column_is_no_misspelling(name):
    message = refusal(f"y ~ {name}", PANEL)
    assert "Did you mean" not in message and ("." not in name or "For Stata's" in message)


def test_a_slip_still_gets_its_hint():
    assert "Did you mean 'emp'" in refusal("y ~ empp", PANEL)
    with pytest.raises(FormulaError, match="a##b write a\\*b"):
        lineal.fit("y ~ emp##z", PANEL)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("y ~ emp | z", "y ~ 1 | emp ~ z"), ("y ~ emp + w | z + w", "y ~ w | emp ~ z")],
)
def test_an_instrument_after_the_bar(typed, meant):
    data = PANEL | {"emp": PANEL["z"] + PANEL["emp"] / 5}
    assert refusal(typed, data).endswith(f"write {meant}.")
    assert "emp" in lineal.fit(meant, data).terms
    assert lineal.fit("y ~ emp | q", data | {"q": 2020 + PANEL["rep78"] / 4}).n == 40


def test_a_database_connection():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table sales (x, y)")
    connection.executemany("insert into sales values (?, ?)", [(1, 3), (2, 5), (4, 9)])
    for data in (connection, connection.execute("select * from sales"), lambda: connection):
        assert 'lineal.query("select * from sales", connection)' in refusal("y ~ x", data)
    table = lineal.query("select * from sales", connection)
    assert_allclose(lineal.fit("y ~ x", table).coef, [1, 2])
    assert "needs arguments" in refusal("y ~ x", lambda path: table)


@pytest.mark.parametrize(
    "formula", ['I(voted == "yes") ~ x', 'x ~ I(voted in ["yes", "y"])', 'x ~ I("yes" != voted)']
)
def test_a_label_that_no_row_has(formula):
    data = {"voted": ["No", "Yes", "No", "Yes"], "x": [1, 2, 4, 8]}
    with pytest.warns(LinealWarning) as caught:
        lineal.fit(formula, data, vcov="HC1")
    (message,) = (str(each.message) for each in caught if "No row" in str(each.message))
    assert message.endswith("Its labels are 'No' and 'Yes'.")
    fit = lineal.fit(formula.replace('"yes"', '"Yes"'), data)
    assert len(fit.predict({"voted": ["No", "No"], "x": [1, 2]})) == 2


def python(code, **env):
    run = [sys.executable, "-c", code]
    return subprocess.run(run, capture_output=True, text=True, timeout=100, env=os.environ | env)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It forks.")
@pytest.mark.parametrize("used", [True, False])
def test_a_forked_worker_is_refused_only_if_its_parent_ran_polars(used, save):
    path = str(save("x,y\n" + "1,3\n2,5\n4,9\n" * 2000))
    result = python(f"""
import multiprocessing, polars, lineal
def slope(_):
    return round(lineal.fit("y ~ x", {path!r}).coef[1], 9)
if {used}:
    polars.read_csv({path!r})
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map_async(slope, [0, 1]).get(60))
""")
    assert 'get_context("spawn")' in result.stderr if used else result.stdout == "2.0 2.0\n"


@pytest.mark.slow
def test_time_zones_need_no_database_of_the_system():
    result = python(
        """
import lineal, pandas
t = pandas.date_range("2020-07-01", periods=4, freq="h", tz="Europe/Berlin")
print(lineal.fit("y ~ hour(t)", {"t": t, "y": [0, 1, 2, 3]}).coef.round(9) + 0)
""",
        PYTHONTZPATH="",
    )
    assert result.stdout == "[0. 1.]\n"
