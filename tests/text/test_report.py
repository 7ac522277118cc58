import base64
import html
import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import lineal

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def table(n=80):
    x, z, e = np.random.default_rng(2).normal(size=(3, n))
    return pl.DataFrame({"x": x, "z": z, "w": 1 + np.arange(n) % 3, "y": 1 + 3 * x + z + e})


DATA = table()


def written(fit, data, folder):
    fit.report(data, folder / "r.html")
    return (folder / "r.html").read_text(encoding="utf-8")


def words(page, section):
    inner = re.search(f'<section id="{section}">(.*?)</section>', page, re.S)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", inner)).split())


@pytest.mark.slow
def test_a_report_on_a_file_puts_true_findings_first(tmp_path):
    data = table(30_000)
    data[41, "x"], data[41, "y"] = 40.0, -60.0
    data.write_csv(source := tmp_path / "rows.csv")
    page = written(lineal.fit("y ~ x + z", source), source, tmp_path)
    sections = ["findings", "model", "coefficients", "anova", "pictures", "influence"]
    assert re.findall(r'<section id="(\w+)"', page) == sections

    design, y = np.column_stack([np.ones(30_000), data["x"], data["z"]]), data["y"].to_numpy()
    coef, (rss,), *_ = np.linalg.lstsq(design, y)
    without_x, total = np.linalg.lstsq(design[:, ::2], y)[1][0], 30_000 * y.var()
    findings = words(page, "findings")
    assert f"explains {1 - rss / total:.1%} of the variation in y, over 30,000 rows" in findings
    assert f"typical row by {np.sqrt(rss / 30_000):.3g} " in findings
    x_alone = total - np.linalg.lstsq(design[:, :2], y)[1][0]
    assert f"x matters most: its share is {(x_alone + without_x - rss) / 2 / total:.1%}" in findings
    assert f"One more unit of x goes with a change of {coef[1]:.4g} in y" in findings
    assert "Problem Influential rows. The fit leans on data row 42," in findings
    assert "leverage 42 " in words(page, "influence")
    assert f"x 1 {without_x - rss:,.0f} " in words(page, "anova")

    assert page.count("<img") == 7 and len(page) < 1_500_000
    assert "Shares of R²" in words(page, "pictures")
    assert set(re.findall(r'(?:src|srcset|href)="(\w*)', page)) == {"data"}
    assert not re.search(r"url\(|@import|<script|https?:", page)
    assert "rows.csv" in page and tmp_path.name not in page


@pytest.mark.slow
def test_terms_with_nearly_equal_shares_are_not_ranked(tmp_path):
    x, z, v, e = (np.where(np.arange(16) & bit, 1.0, -1.0) for bit in (1, 2, 4, 8))
    data = {"x": x, "z": z, "v": v, "y": 19 * x + 20 * z + 10 * v + 139**0.5 * e}
    findings = words(written(lineal.fit("y ~ x + z + v", data), data, tmp_path), "findings")
    assert "z (40.0%) and x (36.1%) have the largest shares of the variation. None" in findings
    assert "matters most" not in findings


@pytest.mark.slow
def test_names_stay_text_in_the_page_and_its_pictures(tmp_path):
    labels = ["</text><script>1</script>", "$a^$ 温度\x00", "_b"]
    data = DATA.with_columns(g=pl.Series(labels).gather(DATA["w"] - 1)).rename({"y": '"><i>'})
    page = written(lineal.fit('`"><i>` ~ x * g', data), data.iter_slices(30), tmp_path)
    assert not re.search("<script|<i>|\x00", page)
    assert "g[</text><script>1</script>]" in words(page, "coefficients")
    assert "One more unit" not in page  # x has no one slope here
    picture = ElementTree.fromstring(base64.b64decode(re.search('base64,([^"]*)', page)[1]))
    texts = {node.text for node in picture.iter("{http://www.w3.org/2000/svg}text")}
    assert {r"$a^$ 温度\x00", '"><i>'} <= texts


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "data", "options", "pictures", "says"),
    [
        ("y ~ 1", DATA, {"weights": "w"}, 6, "has no predictors"),
        ("y ~ offset(z) + x", {"x": [1, 2], "z": [0, 1], "y": [6, 11]}, {}, 3, "y less its offset"),
        ("y ~ x", DATA, {"frequency": "w"}, 6, "no clear meaning with repeat counts"),
        ("y ~ x", DATA, {"penalty": lineal.L2(0.1)}, 5, "There are no standard errors"),
        ("y ~ x", {"x": [1, 2, 3], "y": [6, 11, 16]}, {}, 3, "The fit is perfect"),
        ("y ~ x", {"x": [1, 2], "y": [6, 11]}, {}, 3, "as many coefficients as rows"),
    ],
)
def test_a_loaded_fit_reports_what_it_can(tmp_path, formula, data, options, pictures, says):
    lineal.fit(formula, data, **options).save(tmp_path / "m.json")
    page = written(lineal.load(tmp_path / "m.json"), data, tmp_path)
    assert page.count("<img") == pictures and page.count("Not drawn.") == 6 - pictures
    assert says in words(page, "findings")


def test_the_path_is_checked_before_any_row_is_read(tmp_path):
    batches = DATA.iter_slices(10)
    with pytest.raises(lineal.OutputError, match="does not exist"):
        lineal.fit("y ~ x", DATA).report(batches, tmp_path / "no" / "r.html")
    assert len(list(batches)) == 8


def test_an_input_is_never_overwritten(tmp_path):
    DATA.write_csv(source := tmp_path / "rows.csv")
    with pytest.raises(lineal.OutputError, match="is an input"):
        lineal.fit("y ~ x", source).report(str(tmp_path / "*.csv"), source)
    assert pl.read_csv(source).equals(DATA)


def test_other_rows_are_refused_and_the_old_report_stays(tmp_path):
    (path := tmp_path / "r.html").write_text("old")
    for penalty in (None, lineal.L2(0.1)):
        with pytest.raises(lineal.DataError, match="not the data that was fitted"):
            lineal.fit("y ~ x", DATA, penalty=penalty).report(DATA.with_columns(y="z"), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.slow
def test_logs_and_interactions_are_stated_in_plain_terms(tmp_path):
    data = DATA.with_columns(p=pl.col("x").exp(), q=(pl.col("y") / 10).exp())
    fit = lineal.fit("log(q) ~ log(p) + z", data)
    findings = words(written(fit, data, tmp_path), "findings")
    assert "elasticity" in findings and f"{100 * np.expm1(fit.coef[2]):.3g}% in q" in findings
    fit = lineal.fit("y ~ x * z", DATA)
    effect = fit.effects(DATA, "x")["estimate"][0]
    assert re.search(
        f"On average.* of x .*?{effect:.4g}", words(written(fit, DATA, tmp_path), "findings")
    )


@pytest.mark.slow
def test_a_response_of_0_and_1_is_noted(tmp_path):
    page = written(lineal.fit("I(y > 1) ~ x", DATA), DATA, tmp_path)
    assert re.search("chance of a 1.*robust", words(page, "findings"))


@pytest.mark.slow
def test_a_panel_with_instruments_says_what_it_lacks(tmp_path):
    data = DATA.with_columns(d=pl.col("x") + pl.col("z"))
    page = written(lineal.fit("y ~ 1 | w | d ~ x", data), data, tmp_path)
    assert "with instruments" in words(page, "anova") and "None" not in words(page, "findings")
