"""What makes a comparison fit for a paper: rows, notes, headings, a caption and a picture."""

import html
import pickle
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import lineal
from lineal import Latex
from lineal.text.table_foot import statistic

pytestmark = pytest.mark.filterwarnings("ignore::lineal.LinealWarning")

AWKWARD = r"=1+1 <b>$5 & 10%</b> \bad{ #_^~ | *x*"
ESCAPED = r"\$5 \& 10\%"


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, z, v, u, e = rng.normal(size=(5, 200))
    d = z + u
    columns = {"x": x, "z": z, "v": v, "d": d, "y": 50 + 2 * d - x + u + e, "d2": v + e}
    return pl.DataFrame(columns).with_columns(
        firm=np.arange(200) % 40, w=rng.uniform(1, 9, 200), g=pl.Series(["a", "b_c"] * 100)
    )


@pytest.fixture(scope="module")
def fits(data):
    return [
        lineal.fit("y ~ d", data),
        lineal.fit("y ~ d * g + x", data, where="x > -2"),
        lineal.fit("y ~ x | firm | d ~ z", data, vcov=lineal.Cluster("firm")),
    ]


@pytest.fixture(scope="module")
def awkward(fits):
    return lineal.compare(
        fits,
        rows={AWKWARD: [AWKWARD, "[1]", "*"], "[a]": [None, None, None]},
        notes=[AWKWARD, "- one", "1. two", "    three", "---"],
        groups={AWKWARD: 2, "": 1},
    )


@pytest.fixture(scope="module")
def marked(fits):
    return lineal.compare(
        dict(zip(["A & B", Latex(r"$\ell_2$"), Latex(r"\emph{IV}", "IV")], fits, strict=True)),
        labels={"d": Latex(r"$\tau$", "tau"), "g": Latex("$G$"), "firm": Latex(r"$\alpha_i$")},
        rows={Latex("[$k$]"): [Latex(r"$\surd$"), "5%", 1]},
        notes=Latex(r"Errors are $\sqrt{n}$-consistent. " * 5),
        groups={Latex(r"$\beta$"): 2, "IV": 1},
        stars=True,
    )


def test_rows_notes_and_groups_in_text(fits):
    table = lineal.compare(
        fits,
        keep="d",
        digits=1,
        statistics="n_clusters",
        rows={"Controls": [False, True, np.True_], "Since": [2019, None, 0.25]},
        notes="Mine.",
        groups={"Ordinary least squares": 2, "IV": 1},
    )
    lines = repr(table).splitlines()
    assert lines[0].split() == ["Ordinary", "least", "squares", "IV"]
    assert lines[0].index("Ordinary") >= lines[1].index("-")
    assert len(lines[1]) == len(lines[4])
    assert lines[-1] == "Mine."
    rows = table.to_frame().rows()
    assert rows[0] == ("Group", "Ordinary least squares", "Ordinary least squares", "IV")
    assert ("Controls", "No", "Yes", "Yes") in rows
    assert ("Since", "2019", "", "0.25") in rows
    assert rows[-1] == ("Clusters", "", "", "40")
    assert 'colspan="2"' in table.to_html()
    assert r"\cmidrule(lr){2-3}\cmidrule(lr){4-4}" in table.to_latex()


@pytest.mark.parametrize(
    "options",
    [
        {"rows": {"a": ["x"]}},
        {"rows": {"a": "Yes"}},
        {"rows": {"a": {1, 2, 3}}},
        {"rows": ["a"]},
        {"notes": [1]},
        {"groups": {"a": 2}},
        {"groups": {"a": 3, "b": 0}},
        {"groups": {"a": 1.5, "b": 1.5}},
        {"groups": ["a", "b", "c"]},
    ],
)
def test_additions_that_do_not_fit_are_refused(fits, options):
    with pytest.raises(lineal.OptionError):
        lineal.compare(fits, **options)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {}),
        ("y ~ 0 + x + g + offset(d)", {}),
        ("y ~ x | firm + g", {}),
        ("y ~ x | d ~ z", {}),
        ("y ~ x | firm | d ~ z", {}),
        ("y ~ x + d", {"penalty": lineal.L2(1.0)}),
        ("y ~ x", {"loss": lineal.Huber()}),
        ("y ~ x", {"loss": lineal.MM()}),
        ("y ~ x", {"loss": lineal.Quantile(0.2)}),
    ],
)
@pytest.mark.parametrize("weights", [None, "w"])
def test_the_mean_is_that_of_the_fitted_rows(data, formula, options, weights):
    fit = lineal.fit(formula, data, where="v > -1.5", weights=weights, **options)
    rows = data.filter(pl.col("v") > -1.5)
    mean = np.average(rows["y"], weights=weights and rows[weights])
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        assert statistic(each, "mean_y") == pytest.approx(mean, rel=1e-12)


def test_a_mixed_fit_shows_no_mean(data):
    assert statistic(lineal.fit("y ~ x + (1 | firm)", data), "mean_y") is None


def test_the_first_stage_f_has_a_row_for_each_term_only_if_it_must(data, fits):
    one = f"{fits[2].first_stage['d'].test('z = 0').f:.2f}"
    frame = lineal.compare(fits, statistics="first_stage_f").to_frame()
    assert frame.row(-1) == ("First-stage F", "", "", one)
    both = lineal.fit("y ~ x | d + d2 ~ z + v", data)
    d, d2 = (f"{stage.test('z = 0, v = 0').f:.2f}" for stage in both.first_stage.values())
    rows = lineal.compare([fits[2], both], statistics="first_stage_f").to_frame().rows()
    assert rows[-2:] == [("First-stage F: d", one, d), ("First-stage F: d2", "", d2)]


def test_text_stays_text(awkward):
    assert repr(awkward).count(AWKWARD) == 4
    assert html.unescape(awkward.to_html()).count(AWKWARD) == 4
    assert "<b>" not in awkward.to_html()
    assert awkward.to_latex(caption=AWKWARD).count(ESCAPED) == 5
    page = MarkdownIt().enable("table").render(awkward.to_markdown())
    assert html.unescape(page).count(AWKWARD) == 5
    assert "<b>" not in page
    assert page.endswith("<p>- one</p>\n<p>1. two</p>\n<p>three</p>\n<p>---</p>\n")


def test_text_stays_text_in_a_workbook(awkward, marked, tmp_path):
    awkward.save(tmp_path / "table.xlsx")
    sheet = pl.read_excel(tmp_path / "table.xlsx")
    assert sum(row.count(AWKWARD) for row in sheet.rows()) == 5
    marked.save(tmp_path / "marked.xlsx")
    assert "tau" in pl.read_excel(tmp_path / "marked.xlsx")["term"]


def test_only_what_is_marked_is_left_unescaped(marked):
    for table in (marked, pickle.loads(pickle.dumps(marked))):
        latex = table.to_latex()
        assert r"& A \& B & $\ell_2$ & \emph{IV} \\" in latex
        assert r"$\tau$ $\times$ $G$: b\_c &" in latex
        assert r"$\alpha_i$ effects &" in latex
        assert r"{}[$k$] & $\surd$ & 5\% &" in latex
        assert r"Two-stage least squares: \emph{IV}." in latex
        assert "textbackslash" not in latex
        assert "tau × $G$: b_c" in repr(table)


def test_a_caption_makes_a_float(marked, tmp_path):
    assert r"\begin{table}" not in marked.to_latex()
    marked.save(tmp_path / "table.tex", caption="5%", label="tab:a_b")
    assert "\\caption{5\\%}\n\\label{tab:a_b}\n" in (tmp_path / "table.tex").read_text()
    with pytest.raises(lineal.OptionError, match="needs a caption"):
        marked.to_latex(label="a")
    with pytest.raises(lineal.OptionError, match="cannot refer"):
        marked.to_latex(caption="a", label="a}%")
    with pytest.raises(lineal.OptionError, match=r"Only a \.tex"):
        marked.save(tmp_path / "table.md", caption="a")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("preamble", ["", r"\usepackage{booktabs}"])
def test_the_latex_compiles(awkward, marked, preamble, tmp_path):
    parts = [
        rf"\documentclass{{article}}{preamble}\begin{{document}}\listoftables",
        marked.to_latex(caption=Latex(r"The effect $\tau$"), label="tab:a_b"),
        awkward.to_latex(caption=AWKWARD + ' "中" é `β²'),
        r"Table \ref{tab:a_b}.\end{document}",
    ]
    (tmp_path / "paper.tex").write_text("\n".join(parts), encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    for _ in range(2):  # The second run reads the captions and the labels back.
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
        assert run.returncode == 0, run.stdout.decode(errors="replace")
    assert b"undefined" not in run.stdout


def test_the_picture_has_each_estimate_and_its_interval(fits):
    table = pickle.loads(pickle.dumps(lineal.compare(fits, keep=["d", "x"], digits=0)))
    ax = Figure().add_subplot()
    assert table.plot(ax=ax) is ax.figure
    assert [label.get_text() for label in ax.get_yticklabels()] == ["d", "x"]
    for fit, lines, points in zip(fits, ax.collections[::2], ax.collections[1::2], strict=True):
        term = fit.term("d")
        assert_allclose(lines.get_segments()[0][:, 0], [term.lower, term.upper])
        assert points.get_offsets()[0, 0] == pytest.approx(term.coef)


def test_the_picture_sets_the_mathematics_that_it_can(fits, marked):
    ax = Figure().add_subplot()
    marked.plot(ax=ax).draw_without_rendering()
    assert ax.get_yticklabels()[0].get_text() == r"$\tau$"
    labels = {"d": Latex(r"$\unknown$", "plain"), "x": r"$\unknown$"}
    ax = Figure().add_subplot()
    lineal.compare(fits, keep=["d", "x"], labels=labels).plot(ax=ax).draw_without_rendering()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["plain", r"\$\unknown\$"]


def test_a_picture_of_no_terms_is_refused(fits):
    with pytest.raises(lineal.UnavailableError, match="room"):
        lineal.compare(fits, drop="*").plot()
