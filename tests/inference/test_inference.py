"""Covariances, tests and influence, against statsmodels and against refitting."""

import exact
import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import D, K, assert_same_fit, mixed
from statsmodels.stats.anova import anova_lm

import lineal
from lineal import Cluster, DataError, LinealWarning, NeweyWest, UnavailableError

DATA = mixed().with_columns(pair=np.arange(400) % 33)
FORMULA = "y ~ g + x + z"


def peer(formula=FORMULA, **options):
    return smf.wls(formula, DATA.to_pandas(), weights=DATA["w"].to_numpy()).fit(
        use_t=True, **options
    )


@pytest.mark.slow
@pytest.mark.parametrize("size", [7, 1000])
@pytest.mark.parametrize(
    ("vcov", "kind", "settings"),
    [
        *((name, name, None) for name in ("HC0", "HC1", "HC2", "HC3")),
        (Cluster("firm"), "cluster", {"groups": DATA["firm"].to_numpy()}),
        (Cluster(DATA["firm"].cast(str).to_list()), "cluster", {"groups": DATA["firm"].to_numpy()}),
        (Cluster("firm", "pair"), "cluster", {"groups": DATA["firm", "pair"].to_numpy()}),
        *(
            (NeweyWest(lags), "HAC", {"maxlags": lags, "use_correction": True})
            for lags in (0, 3, 20)
        ),
    ],
)
def test_covariances_match_statsmodels(batches_of, size, vcov, kind, settings):
    expected = peer(cov_type=kind, cov_kwds=settings)
    with batches_of(size):
        fit = lineal.fit(FORMULA, iter([DATA]), weights="w", vcov=vcov)
        later = lineal.fit(FORMULA, DATA, weights="w").with_vcov(vcov, DATA)
    assert_allclose(fit.cov, expected.cov_params(), rtol=1e-8)
    assert_allclose(fit.p, expected.pvalues, rtol=1e-7)
    assert_same_fit(later, fit)
    assert_allclose(
        fit.test("x = z + 1.5, g[b] = 1").f, expected.f_test("x = z + 1.5, g[T.b] = 1").fvalue
    )


def test_a_missing_row_with_clusters():
    data = D.with_columns(D["x"].clone().scatter(3, None))
    for vcov in (Cluster("k"), Cluster(D["k"].to_numpy())):
        with pytest.warns(LinealWarning, match="3 clusters"):
            assert_allclose(
                lineal.fit("y ~ x", data, vcov=vcov).se, [0.007777, 0.000223], atol=5e-7
            )


def test_few_clusters():
    with pytest.warns(LinealWarning, match="only 3 clusters of k"):
        fit = lineal.fit("y ~ x", K, vcov=Cluster("k"))
    assert fit.p[1] == pytest.approx(0.03087, abs=5e-6)
    with pytest.raises(UnavailableError, match="singular"), pytest.warns(LinealWarning):
        lineal.fit("y ~ x + g", K, vcov=Cluster("k")).test("x = 0, g = 0")


def test_a_row_without_a_cluster_is_dropped_in_later_passes_too():
    data = DATA.with_columns(DATA["firm"].clone().scatter(5, None))
    fit = lineal.fit(FORMULA, data, vcov=Cluster("firm"))
    assert fit.n_dropped == 1
    assert fit.influence(data)["leverage"].is_null().arg_true().to_list() == [5]
    assert_same_fit(fit.with_vcov("HC1", data), lineal.fit(FORMULA, data.drop_nulls(), vcov="HC1"))


def test_a_single_cluster_is_refused():
    with pytest.raises(DataError, match="single cluster of 'k'"):
        lineal.fit("y ~ x", K.with_columns(k=1), vcov=Cluster("k"))


def test_errors_that_vanish_by_construction_are_flagged():
    with pytest.warns(LinealWarning, match="0 by construction"):
        lineal.fit("y ~ C(firm)", DATA, vcov=Cluster("firm"))


def test_a_row_of_leverage_1():
    data = K.with_columns(K["g"].clone().scatter(0, "d"))
    with pytest.warns(LinealWarning, match="1 row has leverage 1"):
        fit = lineal.fit("y ~ x + g", data, vcov="HC3")
    assert fit.se[1] == pytest.approx(lineal.fit("y ~ x + g", data[1:], vcov="HC3").se[1])
    assert fit.influence(data).row(0)[1:] == (1, None, None, None, None)


@pytest.mark.parametrize("other", [DATA[1:], DATA.with_columns(pl.col("y").reverse())])
def test_other_data_is_noticed(other):
    fit = lineal.fit(FORMULA, DATA)
    for method in (fit.diagnose, lambda data: fit.with_vcov("HC1", data)):
        with pytest.raises(DataError, match="not the data that was fitted"):
            method(other)
    with pytest.warns(LinealWarning, match="not the whole of the data"):
        fit.influence(other)


@pytest.mark.parametrize("kind", [1, 2])
def test_anova_matches_statsmodels(kind):
    formula = "y ~ g*h + x + z + x:z"
    ours = lineal.fit(formula, DATA).anova(kind)
    theirs = anova_lm(smf.ols(formula, DATA.to_pandas()).fit(), typ=kind).rename(
        {"Residual": "Residuals"}
    )
    terms = ours["term"].to_list() if kind == 2 else ["g", "h", "x:z", "Residuals"]
    ours = ours.filter(pl.col("term").is_in(terms))
    assert_allclose(ours["sum_sq", "df", "f"], theirs.loc[terms, ["sum_sq", "df", "F"]], rtol=1e-8)


def test_anova_gives_a_redundant_term_no_degrees_of_freedom():
    with pytest.warns(LinealWarning):
        fit = lineal.fit("y ~ x + I(2*x) + z", DATA)
    assert fit.anova(1)["df"].to_list() == [1, 0, 1, 397]
    assert fit.anova(2)["df"].to_list() == [0, 0, 1, 397]
    assert fit.vif()["gvif"].is_null().to_list() == [False, True, False]


def test_vif_is_the_ratio_of_determinants():
    data = DATA.with_columns(z=pl.col("z") + pl.col("x") / 3 + (pl.col("g") == "b"))
    r = np.corrcoef([data["g"] == "b", data["g"] == "c", data["x"], data["z"]])
    det = np.linalg.det
    expected = [det(r[:2, :2]) * det(r[2:, 2:]) / det(r), *np.linalg.inv(r).diagonal()[2:]]
    assert_allclose(lineal.fit(FORMULA, data).vif()["gvif"], expected)
    assert_allclose(lineal.fit("y ~ x + z", data).vif()["gvif"], [1 / (1 - r[2, 3] ** 2)] * 2)


def test_influence_equals_leaving_each_row_out():
    data = DATA[:30].with_columns(DATA["w"][:30].scatter(2, 0))
    fit = lineal.fit(FORMULA, data, weights="w")
    frame = fit.influence(data)
    assert frame.row(2) == (None,) * 6
    for i in (0, 7, 29):
        without = lineal.fit(FORMULA, pl.concat([data[:i], data[i + 1 :]]), weights="w")
        moved, row = fit.coef - without.coef, frame.row(i, named=True)
        assert row["cooks_d"] == pytest.approx(moved @ np.linalg.solve(fit.cov, moved) / fit.rank)
        shift = (fit.predict(data[i]) - without.predict(data[i]))[0] * data["w"][i] ** 0.5
        assert row["dffits"] == pytest.approx(shift / without.sigma / row["leverage"] ** 0.5)
        assert row["studentized"] == pytest.approx(row["standardized"] * fit.sigma / without.sigma)
        assert row["residual"] == pytest.approx(fit.residuals(data)[i])


def test_ways_to_write_a_hypothesis():
    fit = lineal.fit("y ~ poly(x, 2) + np.log(z) + g + `my w`", DATA.rename({"w": "my w"}))
    assert fit.test("log(z)").f == pytest.approx(fit.t[3] ** 2)
    assert fit.test("np.log(z) == 0").p == pytest.approx(fit.p[3])
    assert fit.test("`my w` = 0").se == pytest.approx(fit.se[-1])
    assert fit.test("(g[c] - 2*g[b])/2 = -1e-1").estimate == pytest.approx(
        fit.coef[5] / 2 - fit.coef[4] + 0.1
    )
    whole = fit.anova().filter(term="g")["f"][0]
    for texts in (
        "g",
        "g[b] = g[c] = 0",
        ["g[b]", "g[c] = 0", "g[b] = g[c]"],
        "g[b] = 0; g[c] = 0",
    ):
        assert (fit.test(texts).f, fit.test(texts).df1) == (pytest.approx(whole), 2)
    assert fit.test("poly(x,2)[1] = 0, poly(x, 2)[2] = 0").f == pytest.approx(fit.anova()["f"][0])


def test_a_joint_test_of_powers_of_a_year():
    fit = lineal.fit("y ~ poly(year, 4, raw=True)", DATA.with_columns(year=pl.col("firm") + 1980))
    assert fit.test("poly(year, 4, raw=True)").f == pytest.approx(fit.f, rel=1e-9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("xx = 0", "'xx' is not a term.*Did you mean 'x'"),
        ("x*z = 1", "not linear"),
        ("x/0 = 1", "not linear"),
        ("x > 0", "'>' is not a term"),
        ("x = x", "says nothing"),
        ("x = 1, x = 2", "contradict"),
        ("2*g = x", "several columns"),
        ("x + = 1", "cannot be read"),
        ("", "cannot be read"),
    ],
)
def test_bad_hypotheses(text, message):
    with pytest.raises(lineal.LinealError, match=message):
        lineal.fit(FORMULA, DATA).test(text)


@pytest.mark.parametrize("vcov", ["iid", "HC1"])
def test_a_joint_test_of_powers_of_a_timestamp(vcov):
    data = DATA.with_columns(t=pl.col("firm") + 1.7e9)
    raw, plain = (
        lineal.fit(f"y ~ {term} + x", data, vcov=vcov)
        for term in ("poly(t, 4, raw=True)", "poly(t, 4)")
    )
    assert raw.test("poly(t, 4, raw=True)").f == pytest.approx(
        plain.test("poly(t, 4)").f, rel=1e-10
    )


@pytest.mark.parametrize("noise", [1e-7, 1e-10, 1e-13])
def test_robust_errors_and_residuals_of_a_nearly_perfect_fit(noise):
    x, e = np.random.default_rng(0).normal(size=(2, 40))
    g = np.arange(40) % 2
    data = {"x": x, "g": g, "y": 1 + 2.1 * x + 0.3 * g + noise * e}
    X = np.array([exact.rational(column) for column in (np.ones(40), x, g)]).T
    truth = exact.solve(list(X.T), data["y"])
    residuals = exact.rational(data["y"]) - X.dot(truth.coef)
    variances = ((X.dot(truth.bread) * residuals[:, None]) ** 2).sum(axis=0)
    fit = lineal.fit("y ~ x + C(g)", data, vcov="HC0")
    assert_allclose(fit.se, [exact.root(variance) for variance in variances], rtol=1e-8)
    assert_allclose(fit.influence(data)["residual"], residuals.astype(float), rtol=1e-8)
