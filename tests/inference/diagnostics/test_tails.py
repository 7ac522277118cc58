"""Outliers and the shape of the residuals, and how often any finding cries wolf."""

import pickle
from collections import Counter

import numpy as np
import pytest
import statsmodels.api as sm
from reference import REFERENCE, needs_reference
from scipy import stats

import lineal


def by_topic(diagnosis):
    return {finding.topic: finding for finding in diagnosis.findings}


def diagnosed(x, y):
    return lineal.fit_arrays(x, y).diagnose((x, y))


def test_a_slipped_decimal_point_in_the_middle():
    x = np.arange(20.0)
    data = {"x": x, "y": np.where(x == 10, 100, x + np.sin(x * x))}
    diagnosis = pickle.loads(pickle.dumps(lineal.fit("y ~ x", data).diagnose(data)))
    assert diagnosis.outliers.columns == ["row", "studentized", "p"]
    assert diagnosis.outliers.row(0)[:2] == (10, pytest.approx(122.27, abs=0.01))
    first = diagnosis.findings[0]
    assert (first.topic, first.status) == ("Outliers", "problem")
    assert 'where="row() != 11"' in first.advice


@needs_reference
def test_the_misrecorded_hill_race():
    path = REFERENCE / "r/data/hills.csv"
    diagnosis = lineal.fit("time ~ dist + climb", path).diagnose(path)
    assert diagnosis.outliers.rows() == [pytest.approx((17, 7.610845, 4.8905e-7), rel=1e-4)]
    assert by_topic(diagnosis)["Influential rows"].status == "problem"


def test_outliers_and_shape_match_peers_across_batches(batches_of):
    rng = np.random.default_rng(3)
    x, w = rng.uniform(1, 3, (2, 900))
    y = x + rng.exponential(size=900) / np.sqrt(w)
    peer = sm.OLS(np.sqrt(w) * y, np.sqrt(w)[:, None] * sm.add_constant(x)).fit()
    t = peer.get_influence().resid_studentized_external
    p = 900 * 2 * stats.t.sf(abs(t), 897)
    rows = np.argsort(p)[: (p < 0.05).sum()]
    data = {"x": [None, *x], "y": [0, *y], "w": [1, *w]}
    with batches_of(70):
        diagnosis = lineal.fit("y ~ x", data, weights="w").diagnose(data)
    assert len(rows) > 2
    np.testing.assert_allclose(diagnosis.outliers, np.column_stack([rows + 1, t[rows], p[rows]]))
    rest = np.delete(peer.resid, rows)
    tails = by_topic(diagnosis)["Tails"]
    assert tails.status == "problem"
    assert (
        f"{stats.skew(rest):.2f} and an excess kurtosis of {stats.kurtosis(rest):.2f}" in tails.text
    )


def test_an_outlier_between_the_two_levels_is_minor():
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 100))
    y[5] = 2.5
    diagnosis = diagnosed(x, y)
    assert 0.01 < diagnosis.outliers["p"][0] < 0.05
    assert by_topic(diagnosis)["Outliers"].status == "minor"


def test_a_vast_outlier_does_not_spoil_the_shape_of_the_rest():
    data = {"y": np.append(np.random.default_rng(0).normal(size=200), 1e9)}
    findings = by_topic(lineal.fit("y ~ 1", data).diagnose(data))
    assert (findings["Outliers"].status, findings["Tails"].status) == ("problem", "ok")


def test_one_residual_degree_of_freedom_has_no_outliers():
    diagnosis = diagnosed([1, 2, 3], [1, 3, 2])
    assert diagnosis.outliers.is_empty() and "Outliers" not in by_topic(diagnosis)


def test_a_p_under_the_customary_level_is_not_called_no_sign():
    x, noise = np.random.default_rng(0).normal(size=(2, 100))
    weak = (diagnosed(x, x + bend * x * x + noise) for bend in np.arange(0, 0.4, 0.02))
    text = by_topic(next(each for each in weak if 0.01 < each.reset.p < 0.05))["Curvature"].text
    assert text.startswith("Only a weak sign")


@pytest.mark.slow
@pytest.mark.parametrize(("n", "runs"), [(15, 200), (40, 200), (1000, 100), (100_000, 3)])
def test_clean_data_seldom_has_a_problem(n, runs):
    rng = np.random.default_rng(n)
    alarms = Counter()
    for _ in range(runs):
        X = rng.normal(size=(n, 2))
        diagnosis = diagnosed(X, X.sum(axis=1) + rng.normal(size=n))
        alarms.update(each.topic for each in diagnosis.findings if each.status == "problem")
    assert max(alarms.values(), default=0) <= 0.05 * runs
