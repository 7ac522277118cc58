"""What must not change a Huber, MM or quantile fit, whether its rows are held or streamed."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from losses.problems import held, sampled
from numpy.testing import assert_allclose

import lineal

FORMULA = "y ~ a + b + g"
ROWS = 700
pytestmark = pytest.mark.parametrize("loss", ["huber", "mm", lineal.Quantile(0.3137)], ids=str)
either_way = pytest.mark.parametrize("size", [150, 10**9], ids=["streamed", "held"])
seeds = st.integers(0, 2**32)
few = settings(max_examples=4)


def table(seed):
    """Its numbers are multiples of 2⁻²⁰, so that adding 1e9 to them is exact."""
    rng = np.random.default_rng(seed)
    a, b, e = rng.normal(size=(3, ROWS))
    g = rng.integers(0, 3, ROWS)
    y = 1 + 2 * a - b + g + e + 30 * (rng.random(ROWS) < 0.1)
    a, b, y = np.round(np.array([a, b, y]) * 2**20) / 2**20
    counts, w = rng.integers(1, 4, ROWS), rng.uniform(0.5, 2, ROWS)
    return pl.DataFrame({"y": y, "a": a, "b": b, "g": g.astype(str), "f": counts, "w": w})


def assert_same(found, expected, units=1, terms=slice(None)):
    assert_allclose((found.coef / units)[terms], expected.coef[terms], rtol=1e-8, atol=1e-9)
    assert_allclose((found.se / units)[terms], expected.se[terms], rtol=1e-7)
    assert_allclose(found.r2, expected.r2, rtol=1e-8)


@pytest.mark.slow
@either_way
@few
@given(seed=seeds, powers=st.tuples(*[st.integers(-30, 30)] * 3))
def test_units(loss, size, seed, powers):
    data = table(seed)
    y, a, w = 10.0 ** np.array(powers)
    scaled = data.with_columns(pl.col("y") * y, pl.col("a") * a, pl.col("w") * w)
    with sampled(size):
        found, expected = (lineal.fit(FORMULA, d, loss=loss, weights="w") for d in (scaled, data))
    assert_same(found, expected, units=y / np.array([1, a, 1, 1, 1]))


@pytest.mark.slow
@either_way
@pytest.mark.parametrize("moved", ["a", "y"])
def test_origin(loss, size, moved):
    data = table(0)
    with sampled(size):
        found = lineal.fit(FORMULA, data.with_columns(pl.col(moved) + 1e9), loss=loss)
        assert_same(found, lineal.fit(FORMULA, data, loss=loss), terms=slice(1, None))


@pytest.mark.slow
@either_way
def test_a_steep_slope(loss, size):
    data = table(0)
    with sampled(size):
        found = lineal.fit(
            FORMULA, data.with_columns(y=pl.col("y") + 2**23 * pl.col("a")), loss=loss
        )
        expected = lineal.fit(FORMULA, data, loss=loss)
    assert_allclose(found.coef - [0, 2**23, 0, 0, 0], expected.coef, atol=10**-found.digits)
    assert_allclose(found.se, expected.se, rtol=1e-6)


@pytest.mark.slow
@either_way
@few
@given(seed=seeds, key=st.sampled_from(["y", "a", "g"]))
def test_row_order(loss, size, seed, key):
    data = table(seed)
    with sampled(size):
        assert_same(*(lineal.fit(FORMULA, d, loss=loss) for d in (data.sort(key), data)))


@pytest.mark.slow
@either_way
@few
@given(seed=seeds, weights=st.sampled_from([None, "w"]))
def test_frequency_is_repeated_rows(loss, size, seed, weights):
    data = table(seed)
    repeated = data[np.arange(ROWS).repeat(data["f"])]
    with sampled(size):
        found = lineal.fit(FORMULA, data, loss=loss, weights=weights, frequency="f")
        assert_same(found, lineal.fit(FORMULA, repeated, loss=loss, weights=weights))


@pytest.mark.slow
@pytest.mark.parametrize("rows", [37, 699])
def test_batch_size(loss, rows, batches_of):
    data = table(1).sort("g")
    with sampled():
        expected = lineal.fit(FORMULA, data, loss=loss, where="b < 1")
        with batches_of(rows):
            assert_same(lineal.fit(FORMULA, data, loss=loss, where="b < 1"), expected)


@pytest.mark.slow
@pytest.mark.parametrize("vcov", ["iid", "HC1", lineal.Cluster("w")], ids=str)
def test_streamed_is_held(loss, vcov):
    data = table(2).with_columns(pl.col("w").round(2))
    with sampled():
        found = lineal.fit(FORMULA, data, loss=loss, weights="w", vcov=vcov)
    with held():
        assert_same(found, lineal.fit(FORMULA, data, loss=loss, weights="w", vcov=vcov))
