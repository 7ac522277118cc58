import re

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import mixed
from statsmodels.stats.anova import anova_lm

import lineal

DATA = mixed()


def fits(*terms, data=DATA, **options):
    return [lineal.fit(f"y ~ {each}", data, **options) for each in terms]


def test_matches_statsmodels():
    terms = ("1", "x", "x + g", "x * g + z")
    frame, weights = DATA.to_pandas(), DATA["w"].to_numpy()
    theirs = anova_lm(*(smf.wls(f"y ~ {each}", frame, weights=weights).fit() for each in terms))
    ours = lineal.anova(*fits(*terms, weights="w"))
    assert ours.columns == ["formula", "df_resid", "rss", "df", "sum_sq", "f", "p"]
    assert_allclose(ours[1:, 1:6], theirs.iloc[1:, :5])
    assert ours.row(0)[3:] == (None,) * 4
    small, big = fits("x", "x + g")
    assert lineal.anova(small, big)["p"][1] == pytest.approx(big.test("g").p)


@pytest.mark.parametrize(
    ("small", "big", "df"),
    [
        ("x", "poly(x, 3)", 2),
        ("x + I(x**2)", "bs(x, df=5)", 3),
        ("log(z)", "ns(log(z), df=3)", 2),
        ("f + log(f)", "C(f) + x", 1),
        ("I(x + z)", "x + z", 1),
        ("I(g == 'a')", "g", 1),
        ("offset(z) + x", "x + z", 1),
        ("1", "0 + g", 2),
        ("g + h", "g:h - 1", 2),
        ("x + g", "C(g, reference='b') + scale(x)", 0),
        ("0 + x", "x", 1),
    ],
)
def test_nesting_is_found_whatever_the_spelling(small, big, df):
    assert lineal.anova(*fits(small, big))["df"][1] == df


@pytest.mark.parametrize(
    ("small", "big"),
    [
        ("h", "x + z"),
        ("w", "log(w) + x"),
        ("log(w)", "poly(w, 3) + x"),
        ("bs(z, df=4)", "bs(z, df=5) + bs(x, df=4):g"),
        ("offset(w)", "x + z"),
        ("w", "0 + x + w + z"),
        ("0 + center(w)", "0 + w + x + z"),
        ("w:h", "w + h + x"),
        ("I(w > 1.99)", "w + x"),
    ],
)
def test_fits_that_are_not_nested_are_refused(small, big):
    with pytest.raises(lineal.UnavailableError, match="is not nested in.*aic"):
        lineal.anova(*fits(small, big))


def test_different_rows_are_refused_with_a_remedy_that_works():
    data = DATA.with_columns(z=pl.when(pl.col("firm") > 3).then("z"))
    with pytest.raises(lineal.UnavailableError, match="different rows") as refusal:
        lineal.anova(*fits("x", "x + z", data=data))
    where = re.search('where="(.*)"', str(refusal.value))[1]
    assert lineal.anova(*fits("x", "x + z", data=data, where=where))["df"][1] == 1
    with pytest.raises(lineal.UnavailableError, match="399 each"):
        lineal.anova(*fits("x", data=DATA[1:]), *fits("x + z", data=DATA[:-1]))


def test_other_mistakes():
    small, big = fits("x", "x + z")
    for given, says in (
        ((big, small), "smallest to the largest"),
        ((small,), "two or more"),
        ((small, "y ~ x"), "takes fits"),
        ((small, lineal.fit("log(y) ~ x + z", DATA)), "different responses"),
        ((small, *fits("x + z", weights="w")), "different weights"),
        ((small, *fits("x + z", penalty=lineal.L2(1))), "no F tests"),
    ):
        with pytest.raises(lineal.LinealError, match=says):
            lineal.anova(*given)
    with pytest.warns(lineal.LinealWarning, match="classical"):
        lineal.anova(*fits("x", "x + z", vcov="HC1"))


def test_the_columns_of_arrays_are_known_by_their_values():
    X, y = DATA.select("x", "z", "w").to_numpy(), DATA["y"].to_numpy()
    big = lineal.fit_arrays(X, y)
    assert lineal.anova(lineal.fit_arrays(X[:, [2, 0]], y), big)["f"][1] == pytest.approx(
        big.t[2] ** 2
    )
    with pytest.raises(lineal.UnavailableError, match="not nested"):
        lineal.anova(lineal.fit_arrays(np.log(X[:, 2]), y), big)


def test_ar1_errors_are_not_nested_in_random_effects():
    rng = np.random.default_rng(0)
    group = np.arange(120) // 10
    x, noise = rng.normal(size=(2, 120))
    data = {"g": group, "x": x, "y": x + rng.normal(size=12)[group] + noise}
    serial = lineal.fit("y ~ 1", data, errors="ar1")
    mixed = lineal.fit("y ~ x + (1 | g)", data)
    for fits in ((serial, mixed), (mixed, serial)):
        with pytest.raises(lineal.UnavailableError, match="not nested"):
            lineal.anova(*fits)
