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


@pytest.mark.slow
def test_maketables_reads_a_fit():
    import maketables

    tex = maketables.ETable([LINE, PANEL]).make("tex")
    assert f"{PANEL.coef[0]:.3f}" in tex and "firm" in tex and "175" in tex


YEARS = DATA.with_columns(
    year=pl.int_range(200) // 40, post=pl.int_range(200) // 100, region=pl.col("firm") // 20
).with_columns(g=pl.col("firm").mod(3).cast(pl.String), y=pl.col("y") + 100)


@pytest.mark.parametrize(
    ("absorbed", "other", "answer"),
    [
        ("year", "x + C(year) | firm", "Yes"),
        ("year", "x + i(year, ref=2)", "Yes"),
        ("year", "x | region^year", "Yes"),
        ("post", "x + post", "Yes"),
        ("region^year", "x | year^region", "Yes"),
        ("region^year", "x + C(year) * C(region)", "Yes"),
        ("region^year", "x + C(year) + C(region)", "No"),
        ("year", "x + year", "No"),
        ("year", "x + x:C(year)", "No"),
        ("year", "x + i(year, ref=[1, 2])", "No"),
    ],
)
def test_effects_count_however_they_are_written(absorbed, other, answer):
    fits = [lineal.fit(f"y ~ x | {absorbed}", YEARS), lineal.fit(f"y ~ {other}", YEARS)]
    found = cells(lineal.compare(fits, keep="x"))
    assert found[f"{absorbed} effects"] == ("Yes", answer)
    assert "year^region effects" not in found


def test_an_interaction_has_one_row_in_either_spelling():
    fits = [lineal.fit(f"y ~ {terms}", YEARS) for terms in ("x * z + x * g", "g + z * x + g:x")]
    assert {"z:x", "g[1]:x"} < set(fits[1].terms)
    found = cells(lineal.compare(fits))
    assert all(first == second != "" for first, second in list(found.values())[1:])
    assert list(cells(lineal.compare(fits, keep="z:x", statistics=[])))[:2] == ["x:z", "se x:z"]
    assert not any(":" in name for name in cells(lineal.compare(fits, drop=["z:x", "x:g*"])))
    assert cells(lineal.compare(fits, labels={"z:x": "Both"}))["Both"] == found["x:z"]


def test_an_interaction_is_tested_in_either_spelling():
    fit = lineal.fit("y ~ x * g + I(z**2) * g + x:z:g", YEARS)
    for first, second in (
        ("g:x", "x:g"),
        ("I(z ** 2):g", "g:I(z**2)"),
        ("z:g:x = 0, x", "x:g:z = 0, x"),
        ("2 * g[1]:x - g[2]:x = 1", "2 * x:g[1] - x:g[2] = 1"),
    ):
        assert fit.test(first).f == fit.test(second).f
    assert fit.term("g[1]:x") == fit.term("x:g[1]")
    assert fit.estimate("exp(g[1]:x)") == fit.estimate("exp(x:g[1])")
    with pytest.raises(lineal.FormulaError, match="not a term"):
        fit.test("g:xx")


def test_ratios_that_only_look_like_interactions_stay_apart():
    fits = [lineal.fit_arrays(x, e, names=[name]) for name in ("N:P", "P:N")]
    assert {"N:P", "P:N"} < cells(lineal.compare(fits)).keys()


def test_figures_that_cannot_be_compared():
    def notes(fits, statistics=None):
        return " ".join(lineal.compare(fits, statistics=statistics).notes)

    plain, logs = (lineal.fit(f"{response} ~ x", YEARS) for response in ("y", "log(y)"))
    assert "R² cannot be compared between fits with different responses" in notes([plain, logs])
    assert "AIC cannot be compared between fits with different resp" in notes([plain, logs], "aic")
    assert "AIC cannot be compared between fits to different rows" in notes([LINE, PANEL], "aic")
    assert "F is classical, and tests any absorbed effects too: (2)" in notes([LINE, PANEL], "f")
    assert "cannot" not in notes([plain, logs], "n") + notes([plain, plain], ["r2", "aic"])
    assert cells(lineal.compare([PANEL], statistics="wald"))["Wald F"] == (f"{PANEL.wald.f:.2f}",)


def test_maketables_is_told_the_kind_of_error():
    import maketables

    kinds = (lineal.DriscollKraay("year", 1), lineal.NeweyWest(2), lineal.Cluster("firm"), "HC1")
    fits = [lineal.fit("y ~ x", YEARS, vcov=vcov) for vcov in kinds]
    table = maketables.ETable(fits, model_stats=["se_type", "n_clusters"]).df
    assert table.iloc[-2].tolist() == ["Driscoll-Kraay (1)", "Newey-West (2)", "by: firm", "HC1"]
    assert table.iloc[-1].tolist() == ["-", "-", "40", "-"]
    assert PANEL.__maketables_stat__("fvalue") == PANEL.wald.f


def test_too_many_fits_are_refused_before_any_is_made(monkeypatch):
    fits = lineal.fit_groups("y ~ 1", {"g": np.arange(202) // 2, "y": np.arange(202)}, by="g")
    monkeypatch.setattr(lineal.Fits, "__getitem__", pytest.fail)
    for many in (fits, fits.values(), iter([LINE] * 101)):
        with pytest.raises(lineal.OptionError, match="room for 100"):
            lineal.compare(many)
