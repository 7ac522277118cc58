"""Each piece of advice is followed, and must lead to a fit without that problem."""

import ast
import re

import numpy as np
import polars as pl
import pytest
from reference import REFERENCE, needs_reference

import lineal

pytestmark = pytest.mark.filterwarnings("ignore:There are only")
FILES = REFERENCE / "r" / "data"
X, Z, NOISE = np.random.default_rng(1).uniform(-1, 1, (3, 300))


def finding(topic, formula, data, **options):
    findings = lineal.fit(formula, data, **options).diagnose(data).findings
    return next(each for each in findings if each.topic == topic)


def pasted(advice):
    """The first keyword argument in the advice, as Python reads it."""
    text = re.search(r"""(where|vcov|penalty)=(lineal\.[^)]*\)+|".*?"|'.*?')""", advice)[0]
    return eval(f"dict({text})", {"lineal": lineal})


def formulas(advice):
    return list(map(ast.literal_eval, re.findall(r"""formula (".*?"|'.*?')""", advice)))


def series(n, rho):
    e = np.random.default_rng(0).normal(size=n)
    for t in range(1, n):
        e[t] += rho * e[t - 1]
    return {"t": np.arange(n), "month": np.arange(n) // 30, "y": e}


def panel(units=40, periods=10):
    rng = np.random.default_rng(0)
    unit, period = np.divmod(np.arange(units * periods), periods)
    y = 2 * rng.normal(size=units)[unit] + rng.normal(size=len(unit))
    return {
        "size": np.sqrt(unit),
        "the id": unit,
        "half": np.arange(len(y)) // 5,
        "t": period,
        "y": y,
    }


def test_leaving_out_an_outlier_keeps_the_fits_own_condition():
    data = {"x": X, "y": X + NOISE, "g": ["a", "b", "b"] * 100}
    data["y"][[40, 100]] = 9, -8
    found = finding("Outliers", "y ~ x", data, where='g == "b"')
    options = pasted(found.advice)
    assert options == {"where": '(g == "b") and row() not in [41, 101]'}
    assert lineal.fit("y ~ x", data, **options).n == 198
    assert finding("Outliers", "y ~ x", data, **options).status == "ok"


def test_leaving_out_an_influential_row():
    data = {"x": X.copy(), "y": X + NOISE}
    data["x"][6] = 30
    diagnosis = lineal.fit("y ~ x", data).diagnose(data)
    assert 'where="row() != 7"' in str(diagnosis)
    options = pasted(finding("Influential rows", "y ~ x", data).advice)
    assert finding("Influential rows", "y ~ x", data, **options).status == "ok"


def test_arrays_are_not_told_of_where():
    y = X + NOISE + 9 * (np.arange(300) == 4)
    text = str(lineal.fit_arrays(X, y).diagnose((X, y)))
    assert "[problem] Outliers" in text and "where" not in text


@pytest.mark.parametrize(
    ("formula", "y", "expected"),
    [
        ("y ~ z + `a b`", 5 * X + 3 * X**2 + Z, "y ~ z + poly(`a b`, 2)"),
        ("y ~ z + `a b`", 5 * X + 4 * X**3, "y ~ z + poly(`a b`, 3)"),
        ("y ~ .", 5 * X + 3 * X**2, "y ~ z + poly(`a b`, 2)"),
        (
            "y ~ 0 + `a b` + offset(z)",
            5 * X + 3 * X**2 + Z,
            "y ~ 0 + `a b` + offset(z) + I(`a b`**2)",
        ),
        ("y ~ z + `a b`", 3 * X + 2 * Z + 2 * X * Z, "y ~ z + `a b` + `a b`:z"),
        ("y ~ poly(`a b`, 2)", 9 * X**3, "y ~ bs(`a b`, df=5)"),
    ],
)
def test_a_curve_is_put_on_the_predictor_that_bends(formula, y, expected):
    data = {"z": Z, "a b": X, "y": y + NOISE}
    advised = formulas(finding("Curvature", formula, data).advice)[0]
    assert advised == expected
    assert finding("Curvature", advised, data).status == "ok"


def test_advice_keeps_a_term_that_is_written_with_i():
    data = {"x": X, "z": Z, "t": np.arange(300) % 3, "y": 5 * X + 3 * X**2 + NOISE}
    (advised,) = formulas(finding("Curvature", "y ~ x + i(t, z, ref=0)", data).advice)
    assert lineal.fit(advised, data).terms[-2:] == ["t[1]:z", "t[2]:z"]


@pytest.mark.parametrize(("topic", "slope", "sd"), [("Tails", 0, 1), ("Unequal variance", 1, 0.6)])
def test_a_skewed_response_is_logged_once(topic, slope, sd):
    data = {"x": X, "y": np.exp(3 + slope * X + np.random.default_rng(0).normal(0, sd, 300))}
    assert formulas(finding(topic, "y ~ x", data).advice) == ["log(y) ~ x"]
    assert finding(topic, "log(y) ~ x", data).status == "ok"
    transformed = finding(topic, "I(y + 1) ~ x", data)
    assert transformed.status == "problem" and not formulas(transformed.advice)


def test_unequal_variance_is_allowed_for():
    data = {"x": X, "y": NOISE * (1 + X)}
    options = pasted(finding("Unequal variance", "y ~ x", data).advice)
    assert finding("Unequal variance", "y ~ x", data, **options).status == "minor"


def test_rare_outcomes_are_not_to_be_left_out():
    data = {"x": X, "y": (np.arange(300) % 100 == 0) * 1}
    assert "Keep them" in finding("Outliers", "y ~ x", data).advice


def test_collinearity_is_centred_away_or_penalised():
    data = {"x": X + 9, "z": Z + 9, "near": X + Z / 100, "y": NOISE}
    (advised,) = formulas(finding("Collinearity", "y ~ x*z", data).advice)
    assert finding("Collinearity", advised, data).status == "ok"
    options = pasted(finding("Collinearity", "y ~ x + near", data).advice)
    assert lineal.fit("y ~ x + near", data, **options).penalty.alpha > 0


@pytest.mark.parametrize(
    ("vcov", "columns"),
    [
        ("iid", ("the id",)),
        (lineal.NeweyWest(4), ("the id",)),
        (lineal.Cluster("half"), ("the id",)),
        (lineal.Cluster("t"), ("t", "the id")),
    ],
)
@pytest.mark.filterwarnings("ignore:The two-way covariance")
def test_rows_in_runs_are_clustered_on_that_column(vcov, columns, tmp_path):
    pl.DataFrame(panel()).write_csv(path := tmp_path / "panel.csv")
    options = pasted(finding("Serial correlation", "y ~ t", path, vcov=vcov).advice)
    assert options["vcov"].columns == columns
    after = finding("Serial correlation", "y ~ t", path, **options)
    assert (after.status, after.advice) == ("minor", "")


def test_a_few_groups_become_a_term():
    data = panel(units=3, periods=50)
    data["y"] += 2 * data["the id"]
    (advised,) = formulas(finding("Serial correlation", "y ~ t", data).advice)
    assert advised == "y ~ t + C(`the id`)"
    assert finding("Serial correlation", advised, data).status == "ok"


@pytest.mark.parametrize("vcov", ["iid", lineal.NeweyWest(0), lineal.NeweyWest(2)])
def test_a_series_is_given_enough_lags(vcov):
    data = series(3000, 0.7)
    found = finding("Serial correlation", "y ~ t", data, vcov=vcov)
    assert found.status == "problem" and "month" not in found.text
    fit = lineal.fit("y ~ 1", data, **pasted(found.advice))
    assert fit.se[0] == pytest.approx(1 / (1 - 0.7) / 3000**0.5, rel=0.15)
    assert finding("Serial correlation", "y ~ t", data, **pasted(found.advice)).status == "minor"


def test_a_stream_is_not_read_again():
    frame = pl.DataFrame(panel())
    findings = lineal.fit("y ~ t", frame).diagnose(iter([frame])).findings
    assert "If they are sorted by a group" in findings[0].advice


@needs_reference
@pytest.mark.parametrize("lags", [0, 4])
def test_a_short_series_is_not_waved_through(lags):
    vcov = lineal.NeweyWest(lags)
    found = finding("Serial correlation", "level ~ year", FILES / "huron.csv", vcov=vcov)
    assert found.status == "problem" and "0.78" in found.text and "too short" in found.text


@needs_reference
def test_the_giant_stars_and_the_sleepers_are_named():
    found = finding("Curvature", "log_light ~ log_Te", FILES / "stars.csv")
    options = pasted(found.advice)
    assert options == {"where": "row() not in [11, 20, 30, 34]"}
    assert lineal.fit("log_light ~ log_Te", FILES / "stars.csv", **options).coef[1] > 2
    found = finding("Serial correlation", "Reaction ~ Days", FILES / "sleep.csv")
    assert pasted(found.advice)["vcov"].columns == ("Subject",)
