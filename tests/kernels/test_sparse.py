"""The kernels that read a whole matrix in place, against dense arithmetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from lineal.kernels import backend
from lineal.kernels.column_sums import column_sums
from lineal.kernels.cross_products import Packing, cross_products
from lineal.kernels.sparse import RUN, normal_product, sparse_cross_products

seeds, sizes = st.integers(0, 2**32), st.integers(1, 40)
LAYOUTS = {
    "csr": sparse.csr_array,
    "csc": sparse.csc_array,
    "by rows": np.ascontiguousarray,
    "by columns": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "float32": lambda X: X.astype(np.float32),
}


def uneven(rng, n, p):
    """Whole numbers, in rows that range from empty to full."""
    return (
        rng.integers(-9, 10, (n, p)) * (rng.random((n, p)) < rng.uniform(-0.2, 1.2, (n, 1))) * 1.0
    )


@given(seed=seeds, n=sizes, p=sizes, layout=st.sampled_from([*LAYOUTS]))
def test_column_sums(kernels, seed, n, p, layout):
    rng = np.random.default_rng(seed)
    X, w = uneven(rng, n, p), rng.integers(1, 5, n) * 1.0
    stored = (X != 0).sum(axis=0) if layout.startswith("cs") else np.full(p, n)
    expected = [X.min(axis=0), X.max(axis=0), w @ X, w @ X**2, stored]
    assert_array_equal(column_sums(LAYOUTS[layout](X), w), expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_nan_shows_in_the_sums_but_not_in_the_range(kernels, layout):
    X = np.arange(1.0, 122).reshape(11, 11)
    np.fill_diagonal(X, np.nan)
    sums = column_sums(LAYOUTS[layout](X), np.ones(11))
    assert_array_equal(sums[:2], [np.nanmin(X, axis=0), np.nanmax(X, axis=0)])
    assert np.isnan(sums[2:4]).all()


@given(seed=seeds, n=sizes, p=sizes, layout=st.sampled_from(["csr", "csc"]))
def test_normal_product(kernels, seed, n, p, layout):
    rng = np.random.default_rng(seed)
    X, v = uneven(rng, n, p), rng.integers(-9, 10, p) * 1.0
    product = normal_product(LAYOUTS[layout](X), 1)
    assert_array_equal(product(v), X.T @ X @ v)


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize("shape", [(2_001, 400), (3, 300_000)])
def test_normal_product_on_threads(kernels, layout, shape):
    rng = np.random.default_rng(0)
    X, v = uneven(rng, *shape), rng.integers(-9, 10, shape[1]) * 1.0
    product = normal_product(LAYOUTS[layout](X), 3)
    assert_array_equal(product(v), X.T @ (X @ v))


@pytest.mark.slow
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("repeats", [False, True])
def test_quick_sparse_sums_are_within_their_stated_rounding(kernels, threads, weighted, repeats):
    if backend.native is None:
        pytest.skip("The dense kernel stands in for this one.")
    rng, n, p = np.random.default_rng(0), 40_003, 30
    X = (rng.random((n, p)) < rng.random(p)) * rng.normal(size=(1 if repeats else n, p))
    Y = rng.normal(size=(1 if repeats else n, 2)) + np.zeros((n, 2))
    w = rng.lognormal(size=1 if repeats else n) + np.zeros(n) if weighted else None
    origin, scale = np.append(np.zeros(p), [0.3, -7]), 2.0 ** rng.integers(-3, 3, p + 2)
    packing = Packing(origin, scale, np.empty((0, 2), np.int32), 0.5 if weighted else 1.0)
    exact = cross_products([X, Y], w, packing, extended=True).gram
    quick = sparse_cross_products(sparse.csr_array(X), Y, w, packing, False, threads)
    norms = np.sqrt(exact[0].diagonal())
    assert_allclose((quick - exact).sum(axis=0) / np.outer(norms, norms), 0, atol=RUN * 2.0**-55)


@pytest.mark.parametrize("width", [2**16, 2**16 + 1])
def test_the_last_column_on_each_side_of_the_limit_of_short_indices(kernels, width):
    X = sparse.csr_array(([2.0, 3.0], ([0, 0], [0, width - 1])), shape=(1, width))
    vector = np.arange(1.0, width + 1)
    assert_array_equal(normal_product(X, 1)(vector), X.T @ (X @ vector))
