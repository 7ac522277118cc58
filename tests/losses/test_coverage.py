"""Simulations, in which 95% confidence intervals must hold the true slope about that often."""

import numpy as np
import pytest

import lineal

TRIALS = 250
ROWS = 480
CLUSTERS = 60
LOWEST, HIGHEST = 0.91, 0.99
"""Three standard errors of so many trials, each side of 0.95."""


def trial(errors, seed):
    """Errors that are symmetric about 0, so that the slope of each loss is 2."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=ROWS)
    e = rng.standard_t(3, ROWS)
    g = np.arange(ROWS) % CLUSTERS
    if errors == "unequal":
        e *= 0.5 + abs(x) / 2
    if errors == "clustered":
        x += rng.normal(size=CLUSTERS)[g]
        e += rng.normal(size=CLUSTERS)[g]
    return {"x": x, "y": 1 + 2 * x + e, "g": g}


def coverage(loss, errors, vcov, trials=TRIALS):
    fits = (lineal.fit("y ~ x", trial(errors, i), loss=loss, vcov=vcov) for i in range(trials))
    low, high = np.transpose([fit.confint()[1] for fit in fits])
    return np.mean((low < 2) & (high > 2))


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["huber", "mm", "median"])
@pytest.mark.parametrize(
    ("errors", "vcov"),
    [("equal", "iid"), ("unequal", "HC1"), ("clustered", lineal.Cluster("g"))],
    ids=["default", "HC1", "clustered"],
)
def test_intervals_cover(loss, errors, vcov, monkeypatch):
    # These data have one minimum, which a short search finds.
    monkeypatch.setattr("lineal.solvers.losses.subsets._LEAST_SUBSETS", 1)
    monkeypatch.setattr("lineal.solvers.losses.mm._BEST", 1)
    monkeypatch.setattr("lineal.solvers.losses.mm._UNLIKE", 0)
    assert LOWEST <= coverage(loss, errors, vcov) <= HIGHEST


@pytest.mark.slow
def test_intervals_cover_at_an_upper_quantile():
    assert LOWEST <= coverage(lineal.Quantile(0.87), "equal", "iid") <= HIGHEST
