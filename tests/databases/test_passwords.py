"""A password is in no message, traceback, model file or report."""

import pickle
import traceback
from urllib.parse import quote

import pytest
from databases.optional import needed
from databases.postgres_server import PASSWORD
from hypothesis import given, settings
from hypothesis import strategies as st

import lineal
from lineal.cli import main
from lineal.support.passwords import without_password

ROWS = "select i as x, i * i % 7 as y from generate_series(1, 30) as i"


def failure(data):
    with pytest.raises(lineal.LinealError) as caught:
        lineal.fit("y ~ x", data)
    assert caught.value.__context__ is None
    return "".join(traceback.format_exception(caught.value))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("@:/?#%&;= '\\+é", max_size=3), st.booleans())
def test_every_spelling_is_hidden(marks, as_parameter):
    password = f"Qwert{marks}Zxcvb"
    encoded = quote(password, safe="")
    uri = f"db://me@host/shop?password={encoded}" if as_parameter else f"db://me:{password}@host"
    said = without_password(f"host: {uri} {password} {password!r} {encoded}", uri)
    assert "Qwert" not in said and "Zxcvb" not in said
    assert said.startswith("host: db://me")


def test_a_short_password_leaves_the_message_legible():
    assert without_password("a table has gone", "db://me:a@host") == "*** table has gone"


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["postgresql", "postgresql+psycopg", "nonesuch", "sqlite"])
@pytest.mark.parametrize(
    "spelling",
    [
        "lineal:Qwert%zzZxcvb@{}",
        "lineal:Qwert%40Zxcvb@{}",
        "lineal:Qwert Zxcvb@{}",
        "lineal@{}?password=Qwert%zzZxcvb",
        "lineal@{}?password=Qwert=Zxcvb",
        "lineal@{}?password=Qwert%26Zxcvb&nonesuch=1",
        "lineal@{}?password=Qwert&Zxcvb",
    ],
)
def test_a_wrong_password_is_never_shown(scheme, spelling, postgres_uri):
    needed("psycopg")
    uri = f"{scheme}://{spelling.format(postgres_uri.partition('@')[2])}"
    data = lineal.query(ROWS, uri)
    said = repr(data) + failure(data) + failure(uri) + failure(lineal.read(uri, table="t"))
    assert "cannot be opened" in said
    assert "Qwert" not in said and "Zxcvb" not in said


@pytest.mark.slow
def test_nothing_that_a_fit_writes_has_the_password(postgres_uri, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LINEAL_DATABASE", postgres_uri)
    assert main(["fit", "y ~ x", "--query", ROWS, "--save", "m.json", "--report", "r.html"]) == 0
    assert main(["fit", "--query", ROWS, "--database", postgres_uri]) == 2
    assert main(["fit", "--help"]) == 0
    assert main(["fit", "y ~ x", "--query", "select * from nowhere"]) == 1
    written = [path.read_text() for path in tmp_path.iterdir()]
    assert len(written) == 2
    assert PASSWORD not in "".join([*written, *capsys.readouterr()])
    fit = lineal.fit("y ~ x", lineal.query(ROWS, postgres_uri))
    fits = lineal.fit_groups("x ~ 1", lineal.query(ROWS, postgres_uri), by="y")
    assert PASSWORD.encode() not in pickle.dumps([fit, fits])
