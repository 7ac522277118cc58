import html
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

import lineal

HOSTILE = ["cost_$ & 50%", r"\input{x}#~^", "<b>a|b</b>*", "[1] =A1"]
x, z, e = np.random.default_rng(0).normal(size=(3, 200))
DATA = pl.DataFrame({"x": x, "z": 1000 * z, "firm": np.arange(200) % 40, "y": 20 * x + z + e})
LINE = lineal.fit("y ~ x", DATA)
PANEL = lineal.fit("y ~ x + z | firm", DATA, vcov=lineal.Cluster("firm"), where="firm > 4")


def cells(table):
    rows = table.to_frame().rows()
    return {row[0] or f"se {rows[i - 1][0]}": row[1:] for i, row in enumerate(rows)}


def test_estimates_errors_and_the_foot():
    table = lineal.compare({"Pooled": LINE, "Within": PANEL}, digits=2, stars=True)
    found = cells(table)
    assert found["x"] == (f"{LINE.coef[1]:.2f}***", f"{PANEL.coef[0]:.2f}***")
    assert found["se x"] == (f"({LINE.se[1]:.2f})", f"({PANEL.se[0]:.2f})")
    assert found["z"][0] == found["Intercept"][1] == ""
    assert found["firm effects"] == ("No", "Yes")
    assert found["Standard errors"] == ("Classical", "Clustered: firm")
    assert found["Observations"] == ("200", "175")
    assert any("different rows" in note for note in table.notes)
    assert not any("different rows" in note for note in lineal.compare([LINE, LINE]).notes)


def test_small_coefficients_keep_their_digits_and_points_line_up():
    table = lineal.compare([PANEL], statistics=["r2"])
    assert float(cells(table)["z"][0]) == pytest.approx(PANEL.coef[1], rel=0.01)
    assert (
        len(
            {found.end() for line in str(table).splitlines() if (found := re.search(r"\d\.", line))}
        )
        == 1
    )


def test_choosing_and_naming_terms():
    found = cells(lineal.compare([LINE, PANEL], drop="Intercept", labels={"x": "Price"}))
    assert list(found)[:4] == ["Price", "se Price", "z", "se z"]
    assert "x" not in cells(lineal.compare([LINE, PANEL], keep="z"))
    with pytest.raises(lineal.OptionError, match="absent"):
        lineal.compare([LINE], keep="absent")


@pytest.fixture
def hostile():
    X = np.random.default_rng(1).normal(size=(200, len(HOSTILE)))
    return lineal.compare({"50% & _": lineal.fit_arrays(X, e, names=HOSTILE)}, stars=True)


def test_names_stay_text(hostile, tmp_path):
    for suffix in ("tex", "md", "html", "csv"):
        hostile.save(tmp_path / f"t.{suffix}")
    tex, markdown, page = ((tmp_path / f"t.{s}").read_text("utf-8") for s in ("tex", "md", "html"))
    assert r"cost\_\$ \& 50\%" in tex and r"\input" not in tex
    assert "<b>" not in markdown + page and all(name in html.unescape(page) for name in HOSTILE)
    rows = [line for line in markdown.splitlines() if line.startswith("|")]
    assert {len(re.findall(r"(?<!\\)\|", row)) for row in rows} == {3}
    assert set(HOSTILE) < set(pl.read_csv(tmp_path / "t.csv")["term"])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="It needs TeX.")
def test_the_latex_compiles(hostile, tmp_path):
    document = r"\documentclass{article}\begin{document}" + hostile.to_latex() + r"\end{document}"
    (tmp_path / "t.tex").write_text(document, "utf-8")
    run = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "t.tex"]
    assert subprocess.run(run, cwd=tmp_path, capture_output=True).returncode == 0


def test_maketables_reads_a_fit():
    import maketables

    tex = maketables.ETable([LINE, PANEL]).make("tex")
    assert f"{PANEL.coef[0]:.3f}" in tex and "firm" in tex and "175" in tex
