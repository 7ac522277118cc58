import html
import re

import numpy as np

import lineal


def cells(page):
    return [html.unescape(cell) for cell in re.findall(r"<t[hd](?: [^>]*)?>(.*?)</t[hd]>", page)]


def test_it_shows_the_coefficients_and_statistics():
    page = lineal.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [6, 11, 17, 21]})._repr_html_()
    assert cells(page)[:3] == ["term", "coef", "se"]
    assert cells(page)[14:17] == ["x", "5.1", "0.2646"]  # √(0.35 / 5)
    assert "y = 1 + 5.1·x" in page and "0.9946" in page


def test_names_stay_text():
    data = {"<b>": ["a", "<script>1</script>", "$x$\u202e\x00"] * 2, "y": [1, 2, 3, 5, 4, 7]}
    page = lineal.fit("y ~ 0 + `<b>`", data)._repr_html_()
    assert not re.search("<script|<b>|\u202e|\x00", page)
    assert {"<b>[<script>1</script>]", r"<b>[$x$\u202e\x00]"} <= set(cells(page))
    assert "mathjax_ignore" in page


def test_its_style_reaches_nothing_else_in_the_notebook():
    page = lineal.fit_arrays([1, 2, 3], [6, 11, 16])._repr_html_()
    rules = re.findall(r"([^{}]+)\{", page.partition("<style>")[2].partition("</style>")[0])
    selectors = [selector.strip() for rule in rules for selector in rule.split(",")]
    assert selectors and all(selector.startswith(".lineal-summary") for selector in selectors)
    assert "The fit is perfect" in page


def test_a_long_table_is_cut_and_says_so():
    columns = np.random.default_rng(0).normal(size=(400, 251))
    page = lineal.fit_arrays(columns[:, 1:], columns[:, 0])._repr_html_()
    assert page.count("<tr>") == 201 and "51 more terms" in page
