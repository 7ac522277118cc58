import os
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lineal

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


def test_the_summary(run):
    status, out, err = run("fit", "body_mass_g ~ flipper_length_mm + species", PENGUINS)
    assert (status, err) == (0, "")
    assert "342 used; 2 dropped" in out and "40.7054" in out and "species = Adelie" in out
    assert max(map(len, out.splitlines())) <= 80


def test_json_is_keyed_by_members_and_has_no_nan(run):
    fit = run("fit", "y ~ x + I(2*x)", "line.csv", "--json").json
    assert all(hasattr(lineal.Fit, key) for key in fit)
    assert fit["coef"] == [pytest.approx(1), pytest.approx(5), None]
    assert fit["aliased"] == fit["terms"][2:] and fit["loglik"] is None
    assert (fit["n"], fit["rank"], fit["solver"]["name"]) == (3, 2, "normal")


def test_refused_members_are_null(run):
    fit = run("fit", "y ~ x", "line.csv", "--ridge", 2 / 3, "--json").json
    assert fit["coef"] == pytest.approx([6, 2.5])
    assert [fit[key] for key in ("se", "p", "cov", "confint")] == [None] * 4


def test_few_clusters(run):
    outcome = run("fit", "y ~ x", "data.csv", "--cluster", "k", "--json")
    assert outcome.json["p"][1] == pytest.approx(0.03087, abs=1e-5)
    assert outcome.err.startswith("lineal: warning: ") and outcome.err.count("\n") == 1


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--weights 1/w --where 'x > 1'", lambda: {"weights": "1/w", "where": "x > 1"}),
        ("--frequency w --precision extended --threads 1", lambda: {"frequency": "w"}),
        ("--vcov hc3", lambda: {"vcov": "HC3"}),
        ("--cluster k --cluster g", lambda: {"vcov": lineal.Cluster("k", "g")}),
        ("--newey-west 0", lambda: {"vcov": lineal.NeweyWest(0)}),
        ("--solver qr", lambda: {"solver": "qr"}),
        ("--solver sgd --seed 3 --max-iter 50", lambda: {"solver": lineal.SGD(seed=3, epochs=50)}),
        ("--lasso 0.5 --standardize", lambda: {"penalty": lineal.L1(0.5, standardize=True)}),
        ("--ridge 0", lambda: {"penalty": lineal.L2(0)}),
        ("--lasso 1 --l1-ratio 0.2", lambda: {"penalty": lineal.L1L2(1, 0.2)}),
        ("--ridge cv --cv 3 --seed 2", lambda: {"penalty": lineal.L2(lineal.CV(3, 2))}),
    ],
)
def test_flags_are_the_librarys_options(run, flags, options):
    shown = run("fit", "y ~ x", "data.csv", *shlex.split(flags))
    expected = f"{lineal.fit('y ~ x', 'data.csv', **options())!r}\n"
    assert shown.out.partition("Notes")[0] == expected.partition("Notes")[0]
    assert run("fit", "y ~ x", "data.csv", *shlex.split(flags), "--json").json["n"] >= 10


def test_a_textbook_step_of_descent(run):
    flags = ["--solver", "gd", "--learning-rate", 0.002, "--tol", 0, "--max-iter", 1, "--json"]
    assert run("fit", "y ~ x", "line.csv", *flags).json["coef"] == pytest.approx([0.022, 0.0506667])


def test_reading_flags(run, folder):
    text = "Köln;1;1.006;01/02/2020\nKöln;2;1.011;01/02/2020\nBonn;3;1.016;\nBonn;4;-999;\n"
    (folder / "u.dat").write_text(text, encoding="cp1252")
    flags = "--format csv --encoding cp1252 --separator ; --decimal , --date-order dmy --header 0"
    flags += " --names city,x,y --names day --na -999 --text city --json"
    fit = run("fit", "y ~ x", "u.dat", *flags.split()).json
    assert fit["coef"] == pytest.approx([1001, 5]) and fit["n_dropped"] == 1


def test_several_responses(run):
    whole = run("fit", "y + d ~ x", "data.csv", "--json", "--table", "t.csv").json
    assert whole["fits"]["d"]["coef"] == pytest.approx([1, 2])
    assert pl.read_csv("t.csv")["response"].to_list() == list("yydd")
    assert run("fit", "y + d ~ x", "data.csv").out.count("Sigma") == 2


def test_groups_whose_keys_a_spreadsheet_would_run(run, folder):
    rows = "=a(),1,3\n=a(),2,5\n=a(),3,7\n-1,4,1\n"
    (folder / "g.csv").write_text("@g,x,y\n" + rows)
    table = run("fit", "y ~ x", "g.csv", "--by", "@g", "--json", "--table", "t.csv").json["table"]
    assert [row["status"] for row in table] == ["no_residual_df"] * 2 + ["ok"] * 2
    assert [row["coef"] for row in table[2:]] == pytest.approx([1, 2])
    assert pl.read_csv("t.csv")["'@g"].to_list() == ["-1", "-1", "'=a()", "'=a()"]
    assert "no_residual_df" in run("fit", "y ~ x", "g.csv", "--by", "@g").out


def test_cross_validation(run):
    folds = run("fit", "y ~ x", "data.csv", "--cv", 3, "--seed", 1, "--json").json["cross_validate"]
    assert folds == lineal.cross_validate("y ~ x", "data.csv", folds=3, seed=1).to_dicts()
    assert "3 folds" in run("fit", "y ~ x", "data.csv", "--cv", 3).out


@pytest.mark.slow
def test_every_output_from_standard_input(run, folder, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    flags = "--vcov HC1 --save m.json --table t.parquet --plot p.png --report r.html"
    status, out, _ = run("fit", "d ~ x", "-", *flags.split(), stdin=Path("data.csv").read_text())
    assert status == 0 and run("show", "m.json").out == out
    np.testing.assert_allclose(pl.read_parquet("t.parquet")["coef"], [1, 2])
    assert (
        Path("p.png").read_bytes().startswith(b"\x89PNG") and "<html" in Path("r.html").read_text()
    )
    assert len(os.listdir()) == 6


def test_a_copied_pipe_keeps_its_name_and_is_removed(refused, folder, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    message = refused("fit", "y ~ x", "-", "--report", "r.html", stdin="x,y\n1,2\n1..,3\n2,4\n")
    assert "standard input, line 3" in message and len(os.listdir()) == 2


def test_labels_cannot_drive_the_terminal(run, folder):
    label = "[bold]\x1b[2J"
    (folder / "e.csv").write_text(f"g,y\nA,1\nA,2\n{label},3\n{label},5\n")
    for arguments in (["y ~ g"], ["y ~ 1", "--by", "g"], [f"y ~ `{label}`"], [f"--{label}"]):
        _, out, err = run("fit", *arguments, "e.csv")
        assert "\x1b" not in out + err and "[bold]" in out + err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("'y ~ xx' data.csv", "Did you mean 'x'"),
        ("'y ~ x +' data.csv", "^"),
        ("'y ~ x' date.csv", "Did you mean 'data.csv'"),
        ("'y ~ x'", "FILE"),
        ("'y ~ x' data.csv --wieghts w", "--weights"),
        ("'y ~ x' data.csv --weights x-1", "negative"),
        ("'y ~ x' data.csv --vcov HC1 --cluster k", "--vcov and --cluster contradict"),
        ("'y ~ x' data.csv --where 'x > 1' --where 'x < 9'", "--where is given 2 times"),
        ("'y ~ x' data.csv --na \udcff", "not UTF-8"),
        ("'y ~ x' data.csv --cluster k --cluster k", "two different"),
        ("'y ~ x' data.csv --cluster k --where 'k == 1'", "cluster"),
        ("'y ~ x' data.csv --ridge 1 --lasso 1", "--l1-ratio"),
        ("'y ~ x' data.csv --ridge much", "a number or cv"),
        ("'y ~ x' data.csv --lasso -1", "negative"),
        ("'y ~ x' data.csv --lasso 1 --vcov HC1", "standard errors"),
        ("'y ~ x' data.csv --l1-ratio 0", "needs a penalty"),
        ("'y ~ x' data.csv --tol 0", "--solver gd"),
        ("'y ~ x' data.csv --seed 0", "--seed has no use"),
        ("'y ~ x' data.csv --solver gd --learning-rate 10", "with --learning-rate 10 "),
        ("'y ~ x' data.csv --solver sgd --max-iter 0", "error: --max-iter 0 is not"),
        ("'y ~ x' data.csv --solver gd --tol -1", "error: --tol -1.0 is not"),
        ("'y ~ x' data.csv --solver qr --ridge 1", "--solver qr cannot fit this penalty"),
        ("'y ~ x' data.csv --solver lsmr --ridge cv", "a ridge whose alpha is given"),
        ("'y ~ x' data.csv --cv 13", "folds"),
        ("'y ~ x' data.csv --by g --report r.html", "--report is for one fit"),
        ("'y + d ~ x' data.csv --by g", "--by is for one fit"),
        ("'y ~ x' data.csv --sheet 1", "error: --sheet does not apply"),
        ("'y ~ absent' data.csv --save data.csv", "is an input"),
        ("'y ~ absent' '*.csv' --table ./line.csv", "is an input"),
        ("'y ~ absent' data.csv --save a.html --report ./a.html", "both name"),
        ("'y ~ absent' data.csv --report no/r.html", "folder does not exist"),
        ("'y ~ absent' data.csv --plot p.txt", "format"),
        ("'y ~ absent' data.csv --table t.ods", ".xlsx or .parquet"),
    ],
)
def test_mistakes(refused, line, message):
    assert message in refused("fit", *shlex.split(line))
    assert sorted(os.listdir()) == ["data.csv", "line.csv"]


@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_notes_name_flags(run, solver):
    flags = f"--solver {solver} --learning-rate 1e-6 --max-iter 2 --save m.json"
    out, err = run("fit", "d ~ x", "data.csv", *flags.split())[1:]
    assert run("show", "m.json").out == out
    for text in (" ".join(out.partition("Notes")[2].split()), err):
        assert "--max-iter" in text and "--learning-rate" in text
        assert "=" not in text and "_" not in text
    assert "learning_rate" in lineal.load("m.json").notes[0]


def test_the_users_own_text_is_quoted_as_it_is(refused, folder):
    (folder / "odd.csv").write_text("x,y\n1,2\n2,4\n3,use tol=5 here\n")
    message = refused("fit", "y ~ x", "odd.csv")
    assert "'use tol=5 here'" in message and "--na" in message and "lineal.read" not in message


def test_the_advice_to_repair_a_two_way_covariance_works(run, refused):
    command = ("fit", "y ~ x * w", "data.csv", "--cluster", "g")
    assert "Give --cluster twice" in refused(*command, "--repair")
    assert "--repair" in run(*command, "--cluster", "k").err
    repaired = run(*command, "--cluster", "k", "--repair", "--json")
    assert "--repair" not in repaired.err
    with pytest.warns(lineal.LinealWarning):
        fit = lineal.fit("y ~ x * w", "data.csv", vcov=lineal.Cluster("g", "k", repair=True))
    assert repaired.json["se"] == pytest.approx(fit.se)
