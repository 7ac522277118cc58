"""A category of many levels beside absorbed effects, whose dummies are never formed."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lineal
from lineal.solvers.panel import within

pytestmark = pytest.mark.filterwarnings("ignore::lineal.LinealWarning")


def staggered(units=1500, periods=10):
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(units), periods)
    year = np.tile(np.arange(periods), units)
    adopted = rng.choice([2, 4, 6, 8, 99], units)[unit]
    is_reference = (adopted == 99) | (year == adopted - 1)
    x, z, e = rng.normal(size=(3, len(unit)))
    columns = {
        "id": unit,
        "year": year,
        "cell": np.where(is_reference, 0, 100 * adopted + year),
        "g": rng.integers(3, size=len(unit)),
        "firm": rng.integers(400, size=len(unit)),
        "w": rng.choice([0.1, 0.3, 7.7], len(unit)),
        "x": x,
        "z": z,
        "d": z + e,
        "y": x + (year >= adopted) + 100 * np.sin(unit) + e,
    }
    return pl.DataFrame(columns).filter(rng.random(len(unit)) < 0.9)


@pytest.fixture
def from_codes(monkeypatch):
    """For each attempt to keep the dummies as codes, whether its products were used."""
    attempts = []
    attempt = within.products_with_dummies

    def noted(*arguments):
        found = attempt(*arguments)
        attempts.append(found is not None)
        return found

    monkeypatch.setattr(within, "products_with_dummies", noted)
    return attempts


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("clusters", [["id"], ["firm", "g"]])
@pytest.mark.parametrize("rest", ["| id + year", "+ C(g) | id", "| id + year | d ~ z"])
def test_codes_give_the_answer_of_columns(rest, clusters, weights, from_codes):
    data = staggered()
    formula = f"y ~ x + i(cell, 0) {rest}"
    options = {"weights": weights, "vcov": lineal.Cluster(*clusters)}
    fit = lineal.fit(formula, data, **options)
    exact = lineal.fit(formula, data, precision="extended", **options)
    assert from_codes == [True]
    yardsticks = np.fmax(abs(exact.coef), exact.with_vcov("iid").se)
    assert (abs(fit.coef - exact.coef) <= 10**-fit.digits * yardsticks).all()
    assert_allclose(fit.se, exact.se, rtol=1e-9)


def test_effects_that_were_iterated_fall_back_on_columns(from_codes):
    data = staggered()
    fit = lineal.fit("y ~ x + i(cell, 0) | id + firm", data)
    exact = lineal.fit("y ~ x + i(cell, 0) | id + firm", data, precision="extended")
    assert from_codes == [False]
    assert_allclose(fit.coef, exact.coef, atol=1e-12)


def test_dummies_that_the_effects_absorb_are_left_out():
    data = staggered().with_columns(team=pl.col("id") % 30)
    fit = lineal.fit("y ~ x + C(team) | id + year", data)
    assert np.isnan(fit.coef[1:]).all()


@pytest.mark.slow
def test_files_dask_and_the_wild_bootstrap(tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    data = staggered()
    formula = "y ~ x + i(cell, 0) | id + year"
    vcov = lineal.Cluster("id")
    exact = lineal.fit(formula, data, vcov=vcov, precision="extended")
    for i, part in enumerate(data.sample(fraction=1, shuffle=True, seed=0).iter_slices(5000)):
        part.write_parquet(tmp_path / f"{i}.parquet")
    for source in (str(tmp_path / "*.parquet"), dask.from_pandas(data.to_pandas(), npartitions=3)):
        fit = lineal.fit(formula, source, vcov=vcov)
        assert_allclose([fit.coef, fit.se], [exact.coef, exact.se], atol=1e-11)
    wild = [each.wild_test("x = 1", data, draws=199).p for each in (fit, exact)]
    assert wild[0] == pytest.approx(wild[1])
