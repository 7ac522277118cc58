"""`Fit.wald`, the summary's F, and classical tests on a fit with robust errors."""

import pickle

import numpy as np
import pytest
from reference import REFERENCE, needs_reference
from samples import mixed
from scipy import stats

import lineal
from lineal import Cluster, LinealWarning

DATA = mixed()
R_DATA = REFERENCE / "r" / "data"


def f_line(fit):
    return " ".join(str(fit).split("\nF ")[1].split("\nLog-lik")[0].split())


@pytest.mark.filterwarnings("ignore:Newey-West errors follow the order")
@pytest.mark.parametrize("vcov", ["iid", "HC1", Cluster("firm"), lineal.NeweyWest(2)])
@pytest.mark.parametrize(
    "formula", ["y ~ x + z + g", "y ~ 0 + x + g", "y ~ x + z | g", "y ~ x | z ~ I(z**3)"]
)
def test_it_is_the_quadratic_form_in_the_covariance(formula, vcov):
    fit = lineal.fit(formula, DATA, vcov=vcov, weights="w")
    tested = [j for j, term in enumerate(fit.terms) if term != "Intercept"]
    coef = fit.coef[tested]
    f = coef @ np.linalg.solve(fit.cov[np.ix_(tested, tested)], coef) / len(tested)
    df2 = DATA["firm"].n_unique() - 1 if isinstance(vcov, Cluster) else fit.df_resid
    found = pickle.loads(pickle.dumps(fit)).wald
    assert (found.f, found.df1, found.df2) == pytest.approx((f, len(tested), df2))
    assert found.p == pytest.approx(stats.f.sf(f, len(tested), df2))
    np.testing.assert_array_equal([found.estimate, found.se], [coef, fit.se[tested]])
    assert f_line(fit).startswith(f"{f:.5g} on {len(tested)} and {df2} ")


@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
@pytest.mark.parametrize("solver", ["auto", "pinv"])
def test_redundant_terms_do_not_count(solver):
    plain = lineal.fit("y ~ x + z", DATA, vcov="HC1").wald
    found = lineal.fit("y ~ x + I(2 * x) + z", DATA, vcov="HC1", solver=solver).wald
    assert (found.f, found.df1) == pytest.approx((plain.f, 2))


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ 1 | g"])
def test_without_terms_there_is_nothing_to_test(formula):
    fit = lineal.fit(formula, DATA, vcov="HC1")
    assert fit.wald.df1 == 0 and np.isnan(fit.wald.f) and "\nF " not in str(fit)


@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
def test_more_terms_than_clusters_have_no_test():
    fit = lineal.fit("y ~ x + z + w", DATA, vcov=Cluster("g"))
    assert "singular" in f_line(fit)
    with pytest.raises(lineal.UnavailableError, match="singular for 3 hypotheses"):
        _ = fit.wald


@needs_reference
def test_the_summary_does_not_test_the_effects():
    data = R_DATA / "fatalities.csv"
    fit = lineal.fit("rate ~ beertax | state + year", data, vcov=Cluster("state"))
    assert fit.wald.f == pytest.approx(3.21, abs=0.005)
    assert fit.f == pytest.approx(51.9, abs=0.05)
    assert f_line(fit).startswith("3.21") and f_line(fit).endswith("(robust, terms only)")


@needs_reference
def test_classical_tests_of_a_robust_fit_name_the_robust_one():
    data, vcov = R_DATA / "orthodont.csv", Cluster("Subject")
    with pytest.warns(LinealWarning, match="only 27 clusters"):
        small, fit = (lineal.fit(f"distance ~ {x}", data, vcov=vcov) for x in ("age", "age + Sex"))
    with pytest.warns(LinealWarning, match=r"classical.*test\('Sex'\)"):
        fit.anova()
    with pytest.warns(LinealWarning, match=r"classical.*test\(\)"):
        lineal.anova(small, fit)
    assert fit.test("Sex").p == pytest.approx(0.0047, abs=5e-5)
    assert fit.with_vcov("iid").anova()["p"][1] == pytest.approx(8e-7, rel=0.1)


@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
def test_the_advice_between_test_and_anova_is_no_circle():
    fit = lineal.fit("y ~ x + I(2 * x)", DATA, vcov="HC1")
    with pytest.warns(LinealWarning, match=r"test\('x'\)"):
        fit.anova()
    with pytest.raises(lineal.UnavailableError, match=r"standard error\.$"):
        fit.test("I(2 * x)")
