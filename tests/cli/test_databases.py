"""From a query or a table, through the choice of terms, to the SQL that scores rows."""

import io
import shlex
import sqlite3
from contextlib import closing

import polars as pl
import pytest

QUERY = ("--query", "select * from sales", "--database", "sqlite:///shop.db")


@pytest.fixture(autouse=True)
def shop(folder, monkeypatch):
    """The rows of data.csv, as the table sales."""
    monkeypatch.delenv("LINEAL_DATABASE", raising=False)
    with closing(sqlite3.connect("shop.db")) as connection:
        pl.read_csv("data.csv").to_pandas().to_sql("sales", connection, index=False)
        yield connection


@pytest.mark.parametrize(
    "command",
    [
        "fit 'y ~ x + g' --vcov HC1 --cv 3",
        "fit --y y --x x --degree 2",
        "fit --y y",
        "fit 'y ~ x' --by g",
        "fit 'y ~ x' --window 5",
        "diagnose model.json",
        "predict model.json --keep x",
        "score model.json",
        "effects model.json",
        "conformal model.json --level 0.5 --save ranged.json",
    ],
)
def test_a_query_or_a_table_gives_what_a_file_does(command, run):
    run("fit", "y ~ x + g", "data.csv", "--save", "model.json")
    words = shlex.split(command)
    expected = run(*words, "data.csv")
    assert expected.status == 0 and expected.out
    assert run(*words, *QUERY) == expected
    assert run(*words, "shop.db", "--from-table", "sales") == expected


@pytest.mark.slow
def test_pictures_of_a_query(run, folder):
    assert run("fit", "y ~ x", *QUERY, "--save", "model.json", "--plot", "a.png").status == 0
    assert run("plot", "model.json", *QUERY, "-o", "b.png").status == 0
    assert (folder / "a.png").read_bytes() == (folder / "b.png").read_bytes()


def test_the_uri_may_come_from_the_environment(run, monkeypatch):
    monkeypatch.setenv("LINEAL_DATABASE", "sqlite:///shop.db")
    assert run("columns", *QUERY[:2], "--json").json["rows"] == 12
    assert run("fit", "y ~ x", "line.csv", "--json").json["n"] == 3
    monkeypatch.setenv("LINEAL_DATABASE", "sqlite:///other.db")
    assert run("columns", *QUERY, "--json").json["rows"] == 12


def test_a_query_alone_suggests_a_command_that_works(run):
    status, out, _ = run("fit", *QUERY)
    assert status == 2
    assert run(*shlex.split(out.splitlines()[-1])[1:], "--json").json["n"] == 12


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (QUERY[:2], "needs a URI, in --database or LINEAL_DATABASE"),
        ((*QUERY[:3], "shop.db"), "such as sqlite:///shop.db"),
        (QUERY[2:], "--database needs a query"),
        (("data.csv", *QUERY), "files or --query, not both"),
        ((*QUERY, "--rows", 3), "--rows is for a file"),
        ((*QUERY, "--save", "shop.db"), "is an input"),
        (("--query", "select * from sails", *QUERY[2:]), "no such table: sails"),
        (("shop.db",), "Name the table to read, with --from-table"),
        (("shop.db", "--from-table", "sails"), "no such table: sails"),
        (("sqlite:///shop.db",), "use --query and --database"),
    ],
)
def test_mistakes(words, message, refused):
    assert message in refused("fit", "y ~ x", *words)


@pytest.mark.parametrize("command", ["columns", "fit", "score m.json", "diagnose m.json"])
def test_no_data_at_all(command, run):
    status, _, err = run(*command.split())
    assert status == 2 and "FILE, or give --query" in err


@pytest.mark.parametrize(
    "command",
    [
        "fit y~x --query 'select 1' --database URI",
        "fit y~x --query URI --database sqlite:///shop.db",
        "fit y~x URI",
        "fit y~x URI --from-table sales",
        "fit URI data.csv",
        "fit URI --query 'select 1' --database sqlite:///shop.db",
        "fit y~x data.csv --threads URI",
        "show model.json URI",
        "show URI",
    ],
)
@pytest.mark.parametrize("uri", ["nonesuch://me:Qwert%40Zxcvb@/db", "nonesuch:///?password=Qwert"])
def test_a_password_is_not_shown_wherever_it_is_typed(command, uri, refused):
    said = refused(*shlex.split(command.replace("URI", uri)))
    assert "Qwert" not in said and "Zxcvb" not in said


def test_select(run, refused):
    chosen = run("fit", "d ~ x + g + w", *QUERY, "--select", "bic", "--json").json
    assert chosen["terms"] == ["Intercept", "x"]
    assert chosen["coef"] == pytest.approx([1, 2])
    assert [each["size"] for each in chosen["subsets"]][-1] == 4
    assert "is for one fit" in refused("fit", "d ~ x", *QUERY, "--select", "aic", "--by", "g")


def test_unseen(run):
    run("fit", "y ~ g", "data.csv", "--save", "model.json")
    new = ("--query", "select 'new' as g", *QUERY[2:])
    _, out, err = run("predict", "model.json", *new)
    assert pl.read_csv(io.StringIO(out)).row(0)[:2] == (None, "unseen_level")
    assert "--unseen mean" in " ".join(err.split())
    _, out, err = run("predict", "model.json", *new, "--unseen", "mean")
    assert pl.read_csv(io.StringIO(out)).row(0)[:2] == (pytest.approx(70 / 12), "new_level")
    assert "average" in err


def test_sql(run, refused, shop):
    run("fit", "y ~ poly(x, 2) + g", *QUERY, "--save", "model.json")
    expression = run("show", "model.json", "--sql", "sqlite").out
    scores = [score for (score,) in shop.execute(f"select {expression} from sales")]
    predicted = pl.read_csv(io.StringIO(run("predict", "model.json", *QUERY).out))
    assert scores == pytest.approx(predicted["fit"].to_list(), rel=1e-9)
    assert "nonesuch" in refused("show", "model.json", "--sql", "nonesuch")
    assert "not both" in refused("show", "model.json", "--sql", "sqlite", "--json")
