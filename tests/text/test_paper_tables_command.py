"""``lineal compare`` makes the tables for a paper that the library does."""

import pytest

import lineal
from lineal.cli import main

ROWS = {"x": [1, 2, 3, 4, 5], "z": [1, 0, 0, 1, 1], "y": [6, 11, 17, 21, 28]}


@pytest.fixture
def fits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = {"a_1": lineal.fit("y ~ x", ROWS), "b": lineal.fit("y ~ x + z", ROWS)}
    for name, fit in found.items():
        fit.save(f"{name}.json")
    return found


def compare(*flags):
    return main(["compare", "a_1.json", "b.json", *flags])


@pytest.mark.parametrize("is_latex", [False, True])
def test_the_flags_give_the_table_of_the_library(fits, tmp_path, is_latex):
    status = compare(
        *("--row", '$k=1$=No,"1,000"', "--note", "$n$", "--group", "$g$=2", "--label", "x=$x$"),
        *("--caption", "$c$", "--table-label", "tab:a", "--table", "t.tex", "--plot", "p.png"),
        *["--latex"] * is_latex,
    )
    text = lineal.Latex if is_latex else str
    table = lineal.compare(
        fits,
        rows={text("$k=1$"): ["No", "1,000"]},
        notes=text("$n$"),
        groups={text("$g$"): 2},
        labels={"x": text("$x$")},
    )
    assert not status
    assert (tmp_path / "t.tex").read_text() == table.to_latex(caption=text("$c$"), label="tab:a")
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--row", "Controls"], "NAME=VALUE"),
        (["--row", "Controls=Yes"], "2 cells"),
        (["--row", "A=1,2", "--row", "A=3,4"], "twice"),
        (["--group", "OLS=two"], "number of models"),
        (["--group", "OLS=1"], "cover 1 fit"),
        (["--caption", "Wages", "--table", "t.md"], "needs --table"),
        (["--table-label", "a", "--table", "t.tex"], "needs --caption"),
        (["--plot", "p.doc"], "picture's format"),
        (["--anova", "--note", "a"], "--anova"),
    ],
)
def test_flags_that_cannot_be_followed_are_refused(fits, capsys, flags, reason):
    assert compare(*flags)
    assert reason in " ".join(capsys.readouterr().err.split())
