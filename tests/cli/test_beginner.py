"""A first hour: from a workbook to a checked model, a picture and a prediction, with no formula."""

import datetime as dt
import io
import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lineal
from lineal.cli import main
from lineal.text.frame_files import write_frames

COURSE = Path(__file__).parents[2] / "examples" / "course.xlsx"

AREA = np.linspace(500, 3000, 60).round()
NOISE = np.random.default_rng(0).normal(size=60)
HOUSES = pl.DataFrame(
    {
        "ID": np.arange(1, 61),
        "Address": [f"{i} High Street" for i in range(60)],
        "Floor area": AREA,
        "Garage": np.arange(60) % 2,
        "Town": ["=1+1", "Bath", "York"] * 20,
        "Notes": ["damp"] * 3 + [None] * 57,
        "Price": 50 + 0.1 * AREA + 4e-5 * AREA**2 + 5 * NOISE,
    }
)
LINE = ("fit", "houses.xlsx", "--y", "Price", "--x", "Floor area")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_frames([HOUSES], "houses.xlsx")

    def run(*words, status=0, terminal=False):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
        code = main(words)
        out, err = capsys.readouterr()
        assert code == status, err
        return out if status == 0 and "--json" in words else out + err

    return run


def formula(text):
    return json.loads(text)["formula"]


def test_columns_stand_for_a_formula(run):
    found = json.loads(run(*LINE, "--x", "garage", "--degree", "2", "--json"))
    assert found["formula"] == "Price ~ `Floor area` + I(`Floor area`**2) + garage"
    X = np.column_stack([AREA**0, AREA, AREA**2, HOUSES["Garage"]])
    assert_allclose(found["coef"], np.linalg.lstsq(X, HOUSES["Price"])[0], rtol=1e-7)


def test_without_x_every_usable_column_serves(run):
    assert formula(run(*LINE[:4], "--json")) == "Price ~ `Floor area` + Garage + Town"
    assert formula(run(*LINE[:4], "--by", "Town", "--json")) == "Price ~ `Floor area` + Garage"
    assert re.search("'ID'.*'Address'.*'Notes' .mostly empty", run(*LINE[:4]))


def test_a_pipe_can_be_surveyed_and_fitted(run, monkeypatch):
    pipe = io.BufferedReader(io.BytesIO(b"x,y\n1,2\n2,4\n4,8\n"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
    assert_allclose(json.loads(run("fit", "-", "--y", "y", "--json"))["coef"], [0, 2])


def test_a_file_alone_gets_a_command_that_works(run):
    text = run("fit", "houses.xlsx", "--sheet", "1", status=2)
    assert all(name in text for name in HOUSES.columns)
    _, *words = shlex.split(text.splitlines()[-1])
    assert words[:6] == ["fit", "houses.xlsx", "--sheet", "1", "--y", "Price"]
    assert "R²" in run(*words)


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["y ~ x", "houses.xlsx", "--y", "Price"], 1, "not both"),
        (["houses.xlsx", "--x", "Price"], 1, "goes with --y"),
        (["houses.xlsx", "--y", "Price", "--x", "price"], 1, "cannot explain itself"),
        (["houses.xlsx", "--y", "Prise"], 1, "Did you mean 'Price'"),
        (["house.xlsx"], 1, "Did you mean 'houses.xlsx'"),
        (["y ~ x"], 2, "FILE after the formula"),
    ],
)
def test_mistakes(run, words, status, cause):
    assert cause in run("fit", *words, status=status)


def test_a_terminal_is_told_of_problems_and_a_pipe_is_not(run):
    piped = run(*LINE)
    shown = run(*LINE, terminal=True)
    assert shown.startswith(piped) and "Curvature" not in piped
    assert re.search(r"^- Curvature: .* Try --degree 2\.$", shown, re.M)
    assert run(*LINE, "--degree", "2", terminal=True) == run(*LINE, "--degree", "2")
    assert run(*LINE, "--json", terminal=True) == run(*LINE, "--json")


def test_the_diagnosis_advises_a_formula_that_a_shell_takes(run):
    run(*LINE, "--save", "m.json")
    advised = re.search(r"the formula\s+('.*?')", run("diagnose", "m.json", "houses.xlsx"))[1]
    assert "poly(`Floor area`, 2)" in run("fit", *shlex.split(advised), "houses.xlsx")
    findings = json.loads(run("diagnose", "m.json", "houses.xlsx", "--json"))["findings"]
    assert (findings[0]["topic"], findings[0]["status"]) == ("Curvature", "problem")


@pytest.mark.parametrize(
    ("fitting", "drawing", "words"),
    [
        ([], ["houses.xlsx", "--interval", "prediction"], "prediction interval"),
        ([], ["houses.xlsx", "--kind", "qq"], "Normal Q-Q"),
        ([], ["houses.xlsx", "--kind", "means", "--of", "Floor area"], "Floor area"),
        ([], [], "Coefficients"),
        (["--solver", "gd"], ["--kind", "convergence"], "gd: converged"),
        (["--lasso", "cv"], ["--kind", "path"], "cross-validation"),
        (["--by", "Town"], [], "York"),
    ],
)
def test_pictures(run, fitting, drawing, words, tmp_path):
    run(*LINE, *fitting, "--save", "m.json")
    run("plot", "m.json", *drawing, "-o", "p.svg")
    assert words in (tmp_path / "p.svg").read_text(encoding="utf-8")


def test_a_picture_of_rows_asks_for_them(run):
    run(*LINE, "--save", "m.json")
    assert "Name the data's file" in run("plot", "m.json", "--kind", "qq", "-o", "p.png", status=1)


@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_the_advice_after_a_divergence_converges(run, solver):
    descent = (*LINE, "--solver", solver)
    text = run(*descent, "--learning-rate", "0.01", status=1)
    rate = re.search(r"use --standardize with --learning-rate ([\d.e-]+),", text)[1]
    found = json.loads(run(*descent, "--standardize", "--learning-rate", rate, "--json"))
    assert found["solver"]["converged"]
    assert_allclose(found["coef"], np.polyfit(AREA, HOUSES["Price"], 1)[::-1], rtol=0.05)


def test_predictions_in_a_workbook_keep_text_as_text(run):
    run(*LINE, "--save", "m.json", "--table", "t.xlsx")
    run("predict", "m.json", "houses.xlsx", "--keep", "Town", "-o", "p.xlsx")
    cell = openpyxl.load_workbook("p.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert_allclose(pl.read_excel("p.xlsx")["fit"], lineal.load("m.json").predict(AREA))
    assert pl.read_excel("t.xlsx")["term"].to_list() == ["Intercept", "Floor area"]


def test_what_a_cell_cannot_hold(tmp_path):
    path = tmp_path / "a.xlsx"
    days = [dt.date(1850, 1, 1), dt.date(2020, 1, 2)]
    write_frames([pl.DataFrame({"=k": [2**60, 1], "x": [np.inf, None], "d": days})], path)
    assert list(openpyxl.load_workbook(path).active.values) == [
        ("=k", "x", "d"),
        (str(2**60), "inf", "1850-01-01"),
        (1, None, dt.datetime(2020, 1, 2)),
    ]
    with pytest.raises(lineal.OutputError, match="A sheet holds 1,048,575 rows"):
        write_frames([pl.DataFrame({"x": np.zeros(2**20)})], path)


@pytest.mark.parametrize("command", ["fit", "predict", "plot", "diagnose", "effects", "compare"])
def test_help_shows_no_python(run, command):
    text = run(command, "--help")
    assert not re.search(r"<\w+.*>|\[x[<>]|<=x|None", text)
    if command == "fit":
        assert text[: text.index("Arguments")].count("  lineal fit ") == 4
        assert text.index("--y COL") < text.index("--weights COL")


@pytest.mark.parametrize("flags", ["--y CO2 --x Year --degree 2", "--y CO2 --degree 2"])
def test_the_sheet_that_has_the_columns_is_the_one_surveyed(run, flags):
    printed = run("fit", str(COURSE), *flags.split(), "--json")
    assert formula(printed) == "CO2 ~ Year + I(Year**2)"


def test_advice_on_a_curve_adds_only_the_next_power():
    x = np.linspace(1, 9, 200)
    data = {"x": x, "y": x**3 + np.random.default_rng(0).normal(size=200)}
    curve = lineal.fit("y ~ x + I(x**2)", data).diagnose(data).findings[0]
    assert "y ~ x + I(x**2) + I(x**3)" in curve.advice
