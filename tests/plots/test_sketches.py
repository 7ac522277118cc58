from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lineal.plots.sketches import CELLS, TAIL, Cloud, Quantiles


def in_batches(sketch, batches, *columns):
    parts = zip(*(np.array_split(column, batches) for column in columns), strict=True)
    return reduce(sketch.plus, (sketch.of(*part) for part in parts))


@pytest.mark.slow
@given(st.integers(1, 9), st.integers(-200, 200), st.sampled_from([0, -3.5, 1e9]), st.booleans())
def test_a_cloud_counts_each_cell_exactly_however_it_is_batched(batches, power, shift, ordered):
    x, y = np.random.default_rng(batches).standard_t(3, (2, 30_000))
    x = ((np.sort(x) if ordered else x) + shift) * 10.0**power
    cloud = in_batches(Cloud, batches, x, y, np.ones(len(x)))
    across, up = cloud.rulers()
    edges = [np.linspace(*ruler.edges, ruler.size + 1) for ruler in (across, up)]
    expected = np.histogram2d(x, y, edges)[0]
    assert len(cloud.x) == np.count_nonzero(expected)
    assert np.array_equal(expected[across.cell(cloud.x), up.cell(cloud.y)], cloud.counts)
    assert CELLS / 2 <= across.size <= CELLS + 1
    assert set(zip(cloud.x, cloud.y, strict=True)) <= set(zip(x, y, strict=True))


@given(st.integers(1, 9), st.booleans())
def test_quantiles_are_exact_in_the_tails_and_close_between(batches, repeated):
    rng = np.random.default_rng(batches)
    values = rng.standard_t(3, 40_000)
    counts = rng.integers(1, 4 if repeated else 2, len(values))
    sketch = in_batches(Quantiles, batches, values, counts.astype(float))
    expected = np.sort(np.repeat(values, counts))
    found = sketch.at(np.arange(1, len(expected) + 1))
    assert len(sketch.values) < 12_000
    assert np.array_equal(found[:TAIL], expected[:TAIL])
    assert np.array_equal(found[-TAIL:], expected[-TAIL:])
    np.testing.assert_allclose(found, expected, rtol=0.002, atol=2e-6)
