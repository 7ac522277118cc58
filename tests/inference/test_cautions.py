"""A fit warns where its errors, or its figures, do not mean what they seem to."""

import re

import numpy as np
import polars as pl
import pytest

import lineal


def panel(periods, units=40):
    unit, t = np.divmod(np.arange(units * periods), periods)
    x, y = np.random.default_rng(0).normal(size=(2, len(t)))
    return {"unit": unit, "t": t, "x": x, "y": y}


@pytest.mark.parametrize("periods", [3, 10, 40])
@pytest.mark.parametrize(
    "term", ["i(t, I(unit == 0), ref=0)", "i(ifelse(unit == 0, t, 0), ref=0)", "I(row() == 5)"]
)
@pytest.mark.parametrize(
    ("vcov", "words"), [(lineal.Cluster("unit"), "one cluster of unit"), ("HC1", "leverage 1")]
)
def test_one_treated_unit(periods, term, vcov, words):
    with pytest.warns(lineal.LinealWarning, match=words):
        lineal.fit(f"y ~ x + {term} | unit + t", panel(periods), vcov=vcov)


def test_a_level_of_one_row_among_many():
    data = panel(20)
    data["t"][7] = 99
    with pytest.warns(lineal.LinealWarning, match=r"C\(t\)\[99\] comes from one cluster"):
        lineal.fit("y ~ x + C(t)", data, vcov=lineal.Cluster("unit"))


@pytest.mark.parametrize("vcov", [lineal.Cluster("unit"), "HC1"])
def test_many_treated_units_and_a_singleton_draw_no_warning(vcov):
    data = panel(20)
    data["unit"][7] = 99
    formula = "y ~ i(t, I(unit < 9), ref=0) | unit + t"
    assert not lineal.fit(formula, data, vcov=vcov, singletons="keep").notes


@pytest.mark.parametrize("formula", ["y ~ x | unit", "y ~ x + C(unit)"])
def test_newey_west_on_a_panel_names_errors_that_ignore_the_order(formula):
    data = panel(10)
    with pytest.warns(lineal.LinealWarning, match="order of the rows") as caught:
        lineal.fit(formula, data, vcov=lineal.NeweyWest(3))
    assert 'vcov=lineal.Cluster("unit")' in str(caught[0].message)


def test_newey_west_with_seasons_is_one_series():
    data = panel(12)
    data["month"] = data["t"]
    for formula in ("y ~ x | month", "y ~ x + C(t)"):
        assert not lineal.fit(formula, data, vcov=lineal.NeweyWest(3)).notes


@pytest.mark.slow
@pytest.mark.parametrize("terms", ["a + b + c", "g", "g + a"])
@pytest.mark.parametrize("weights", [None, "a"])
def test_a_constant_in_disguise(terms, weights, tmp_path):
    rng = np.random.default_rng(0)
    a, b, c = rng.dirichlet([1, 1, 1], 60).T
    data = {"a": a, "b": b, "c": c, "g": list("pqr") * 20, "y": 1e6 + rng.normal(size=60)}
    r2 = lineal.fit("y ~ " + terms.removesuffix("+ c"), data, weights=weights).r2
    fit = lineal.fit(f"y ~ 0 + {terms}", data, weights=weights)
    assert fit.r2 > 0.999
    assert fit.notes[0].endswith(f"About the mean, R² is {r2:.4g}.")
    fit.report(data, tmp_path / "report.html")
    assert (
        f"explains {r2:.1%} of the variation in y, over" in (tmp_path / "report.html").read_text()
    )
    assert not lineal.fit("y ~ 0 + a + b", data, weights=weights).notes


def events():
    data = panel(4, units=4)
    data["adopted"] = np.array([2, 3, np.nan, np.nan])[data["unit"]]
    return data | {"rel": data["t"] - data["adopted"]}


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ i(rel, ref=-1) | unit + t",
        "y ~ i(rel, ref=-1) + C(unit) + C(t)",
        "y ~ I(t >= adopted) | unit + t",
    ],
)
def test_controls_that_were_dropped_come_back_by_the_advice(formula, batches_of):
    with pytest.warns(lineal.LinealWarning) as caught, batches_of(3):
        assert lineal.fit(formula, events()).n == 8
    message = str(caught[0].message)
    assert "(2 and 3), so these whole units were dropped" in message
    new, old = re.search(r"write (.*) in place of (.*)\.", message).groups()
    assert lineal.fit(formula.replace(old, new), events()).n == 16


def test_scattered_gaps_lose_no_unit():
    data = panel(6)
    data["rel"] = np.where(data["unit"] < 20, data["t"] - 3.0, -1)
    data["rel"][::7] = np.nan
    assert not lineal.fit("y ~ i(rel, ref=-1) | unit + t", data).notes


@pytest.mark.slow
@pytest.mark.parametrize("effects", ["", "| unit"])
def test_the_report_of_a_clustered_fit_with_population_weights(effects, tmp_path):
    data = panel(10)
    data["y"] += np.sin(data["unit"]) * 3
    data["people"] = 1e6 * (1 + data["unit"])
    fit = lineal.fit(f"y ~ x {effects}", data, weights="people", vcov=lineal.Cluster("unit"))
    fit.report(data, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    miss = np.average(fit.residuals(data) ** 2, weights=data["people"]) ** 0.5
    assert f"misses a typical row by {miss:.3g} (weighted" in page
    assert not re.search(r"cluster on|Cluster\(|use [a-z ]*cluster", page)


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("s:k", "s:k is redundant and was left out: it is a combination of x and the effects"),
        ("size:k", "the effects of u absorb all their variation: size:k"),
        ("I(size**2)", "the effects of u absorb all their variation"),
    ],
)
def test_only_a_term_that_the_effects_absorb_is_said_to_be(term, words):
    data = {"u": list("aaabbb"), "x": [1, 2, 4, 1, 3, 4], "s": [2, 3, 5, 4, 6, 7], "k": [1] * 6}
    data |= {"size": [0.1] * 3 + [0.7] * 3, "y": [1, 3, 2, 5, 4, 8]}
    with pytest.warns(lineal.LinealWarning, match=words):
        lineal.fit(f"y ~ x + {term} | u", data)


def test_two_columns_make_one_label_of_clusters(tmp_path):
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 8, (2, 400))
    data = {"a": a, "b": b, "ab": 8 * a + b, "x": rng.normal(size=400), "y": rng.normal(size=400)}
    expected = lineal.fit("y ~ x", data, vcov=lineal.Cluster("ab")).se
    pl.DataFrame(data).write_csv(tmp_path / "rows.csv")
    for source in (data, tmp_path / "rows.csv"):
        fit = lineal.fit("y ~ x", source, vcov=lineal.Cluster("a^b"))
        np.testing.assert_allclose(fit.se, expected)
        np.testing.assert_allclose(fit.with_vcov(lineal.Cluster("a^b"), source).se, expected)
    named_so = data | {"a^b": np.arange(400) // 10}
    assert "40 clusters" in repr(lineal.fit("y ~ x", named_so, vcov=lineal.Cluster("a^b")))
    with pytest.raises(lineal.DataError, match="no column 'c' from which"):
        lineal.fit("y ~ x", data, vcov=lineal.Cluster("a^c"))
