"""Each kind of interval holds the truth as often as it says, in seeded simulations."""

import numpy as np
import polars as pl
import pytest

import lineal

LEVEL = 0.95
X = np.repeat([1.0, 2, 5, 10, 20], 2)
NEW_X = 7.0


def assert_covers(truth, lower, upper, at_least=False):
    """Within three standard errors of the level. With two dimensions, a row is one family."""
    covered = (np.asarray(lower) <= truth) & (truth <= np.asarray(upper))
    covered = covered.reshape(len(covered), -1).all(axis=1)
    margin = 3 * np.sqrt(LEVEL * (1 - LEVEL) / len(covered))
    print(f"coverage {covered.mean():.4f} of {len(covered):,}")
    assert covered.mean() > LEVEL - margin
    assert covered.mean() < LEVEL + (0.01 if at_least else margin)


def responses(x, runs, weighted, seed):
    """A row for each run. Weighted, the error is 5% of x."""
    sd = 0.05 * x if weighted else 0.3
    return 1 + 2 * x + sd * np.random.default_rng(seed).normal(size=(runs, np.size(x)))


@pytest.mark.parametrize("weighted", [False, True])
def test_confidence_and_prediction(weighted):
    runs = 10_000
    data = {
        "run": np.arange(runs).repeat(len(X)),
        "x": np.tile(X, runs),
        "y": responses(X, runs, weighted, seed=1).ravel(),
    }
    fits = lineal.fit_groups("y ~ x", data, by="run", weights="1/x**2" if weighted else None)
    slopes = fits.table().filter(term="x")
    assert_covers(2, slopes["lower"], slopes["upper"])
    new = {"run": np.arange(runs), "x": np.full(runs, NEW_X)}
    found = fits.predict_frame(new, "confidence")
    assert_covers(1 + 2 * NEW_X, found["lower"], found["upper"])
    found = fits.predict_frame(new, "prediction", weights=True)
    assert_covers(responses(NEW_X, runs, weighted, seed=2)[:, 0], found["lower"], found["upper"])
    alone = fits[0].predict_frame({"x": [NEW_X]}, "prediction", weights=True)
    assert alone["upper"][0] == pytest.approx(found["upper"][0])


@pytest.mark.slow
@pytest.mark.parametrize(("weighted", "logs"), [(False, False), (True, False), (False, True)])
def test_calibration(weighted, logs):
    runs = 1_000
    y = responses(np.append(X, NEW_X), runs, weighted, seed=3)
    y = np.exp(y) if logs else y
    data = {"run": np.arange(runs).repeat(len(X)), "x": np.tile(X, runs), "y": y[:, :-1].ravel()}
    formula = "log(y) ~ x" if logs else "y ~ x"
    fits = lineal.fit_groups(formula, data, by="run", weights="1/x**2" if weighted else None)
    found = [fits[run].invert(y[run, -1], weights=True, scale="original") for run in range(runs)]
    assert_covers(NEW_X, [each.lower for each in found], [each.upper for each in found])


@pytest.mark.slow
@pytest.mark.parametrize("pairs", ["tukey", "dunnett"])
@pytest.mark.parametrize("sizes", [(5, 5, 5, 5), (3, 12, 4, 7)])
def test_families(pairs, sizes):
    """A margin is sigma times what the design fixes, so one fit gives those of every run."""
    runs = 20_000
    group = np.arange(4).repeat(sizes)
    y = np.random.default_rng(4).normal(size=(runs, len(group)))
    data = pl.DataFrame({"g": group, "y": y[0]})
    fit = lineal.fit("y ~ C(g)", data)
    first = fit.means(data, "g", pairs=pairs)
    plus, minus = np.array([level.split(" - ") for level in first["level"]], dtype=int).T

    means = np.transpose([y[:, group == g].mean(axis=1) for g in range(4)])
    sigmas = np.sqrt(((y - means[:, group]) ** 2).sum(axis=1) / (len(group) - 4))
    margins = np.outer(sigmas / fit.sigma, first["upper"] - first["estimate"])
    differences = means[:, plus] - means[:, minus]
    np.testing.assert_allclose(differences[0] - margins[0], first["lower"])
    is_cautious = pairs == "tukey" and len(set(sizes)) > 1
    assert_covers(0, differences - margins, differences + margins, at_least=is_cautious)
