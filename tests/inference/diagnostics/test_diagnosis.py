"""The diagnostics find planted faults, and judge them by size."""

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.stats import diagnostic, stattools

import lineal


def planted(n=2000, curve=0.0, spread=0.0, memory=0.0, overlap=0.0):
    rng = np.random.default_rng(0)
    x, z, e = rng.uniform(-1, 1, n), rng.normal(size=n), rng.normal(size=n)
    e[1:] += memory * e[:-1]
    return {"x": x, "z": z + overlap * x, "y": 3 * x + curve * x * x + e * (1 + spread * x)}


def problems(data, **options):
    findings = lineal.fit("y ~ x + z", data, **options).diagnose(data).findings
    assert all(finding.advice for finding in findings if finding.status == "problem")
    return [finding.topic for finding in findings if finding.status == "problem"]


@pytest.mark.parametrize(
    ("fault", "found"),
    [
        ({}, []),
        ({"curve": 1}, ["Curvature"]),
        ({"spread": 0.7}, ["Unequal variance", "Outliers"]),  # Those are against a common σ.
        ({"memory": 0.6}, ["Serial correlation"]),
        ({"overlap": 10}, ["Collinearity"]),
    ],
)
def test_each_planted_fault_is_found(fault, found):
    assert problems(planted(**fault)) == found


def test_what_robust_errors_allow_for_is_no_problem():
    assert problems(planted(spread=0.7), vcov="HC3") == ["Outliers"]
    assert problems(planted(memory=0.6), vcov=lineal.NeweyWest(3)) == []


def test_an_influential_row_is_named():
    data = planted(200)
    data["x"][41], data["y"][3] = 30, np.nan
    diagnosis = lineal.fit("y ~ x + z", data).diagnose(data)
    assert diagnosis.influential["row"][0] == 41
    assert "data row 42," in " ".join(str(diagnosis).split())


def test_tiny_effects_in_many_rows_are_minor():
    data = planted(400_000, curve=0.05, spread=0.02, memory=0.02)
    diagnosis = lineal.fit("y ~ x + z", data).diagnose(data)
    assert max(diagnosis.reset.p, diagnosis.breusch_pagan.p) < 1e-6
    assert [finding.status for finding in diagnosis.findings] == ["minor"] * 3 + ["ok"] * 4


def test_statistics_match_statsmodels_across_batches(batches_of):
    data = planted(300, curve=0.4, spread=0.2, memory=0.2)
    peer = sm.OLS(data["y"], sm.add_constant(np.column_stack([data["x"], data["z"]]))).fit()
    with batches_of(37):
        ours = lineal.fit("y ~ x + z", data).diagnose(data)
    assert ours.durbin_watson.statistic == pytest.approx(stattools.durbin_watson(peer.resid))
    assert ours.breusch_pagan.p == pytest.approx(
        diagnostic.het_breuschpagan(peer.resid, peer.model.exog)[1]
    )
    assert ours.reset.p == pytest.approx(diagnostic.linear_reset(peer, 3, use_f=True).pvalue)
    assert (
        ours.influential["row"].to_list()
        == np.argsort(-peer.get_influence().cooks_distance[0])[:10].tolist()
    )


def test_an_intercept_alone_and_a_perfect_fit():
    data = planted()
    diagnosis = lineal.fit("y ~ 1", data).diagnose(data)
    assert (diagnosis.reset, diagnosis.breusch_pagan, len(diagnosis.collinearity)) == (
        None,
        None,
        0,
    )
    with pytest.raises(lineal.UnavailableError, match="perfect"):
        lineal.fit_arrays([1, 2, 3], [2, 4, 6]).diagnose(([1, 2, 3], [2, 4, 6]))


@pytest.mark.parametrize("intercept", [True, False])
def test_the_weighted_tests_are_the_regressions_that_the_docs_name(intercept):
    import statsmodels.api as sm

    x, w, noise = np.random.default_rng(0).uniform(1, 3, (3, 80))
    y, X = x**2 * noise, np.column_stack([x**0, x])
    found = lineal.fit_arrays(x, y, intercept, weights=w).diagnose((x, y, w))
    small = sm.WLS(y, X[:, 1 - intercept :], w).fit()
    assert found.breusch_pagan.statistic == pytest.approx(
        80 * sm.OLS(w * small.resid**2, X).fit().rsquared
    )
    bigger = np.column_stack([small.model.exog, small.fittedvalues**2, small.fittedvalues**3])
    assert found.reset.statistic == pytest.approx(
        sm.WLS(y, bigger, w).fit().compare_f_test(small)[0]
    )
