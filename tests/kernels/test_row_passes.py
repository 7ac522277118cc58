"""Each pass, on every kernel, against its formula on the whole matrix."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from lineal.kernels import row_passes
from lineal.kernels.row_passes import Chunk, Scaling

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda values: values.repeat(2, axis=1)[:, ::2],
    "reversed": lambda values: values[::-1].copy()[::-1],
}


@st.composite
def parts(draw):
    """A chunk, its frame, its raw rows in one matrix, its scaled weights, and more randomness."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, width, gappy = draw(st.integers(1, 90)), draw(st.integers(0, 35)), draw(st.integers(0, 12))
    dtype = draw(st.sampled_from([np.float32, np.float64]))
    dense = LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](
        rng.normal(3, 1, (n, width)).astype(dtype)
    )
    entries = (rng.normal(2, 1, (n, gappy)) * (rng.random((n, gappy)) < rng.random())).astype(dtype)
    sparse = sp.csr_array(entries) if gappy else None
    if gappy and draw(st.booleans()):
        sparse.indices = sparse.indices.astype(np.int64)
    weights = rng.uniform(0.1, 3, n) if draw(st.booleans()) else None
    chunk = Chunk(dense, rng.normal(size=n), sparse, weights)
    shift = np.concatenate([[0], rng.normal(3, 1, width + 1), np.zeros(gappy)])
    scaling = Scaling(shift, np.append(1, rng.uniform(0.05, 0.3, chunk.size - 1)), 0.5)
    raw = np.column_stack([np.ones(n), dense, chunk.target, entries])
    return chunk, scaling, raw, 0.5 * (np.ones(n) if weights is None else weights), rng


@pytest.fixture
def small_pieces(monkeypatch):
    """Makes small slabs worth several threads, and several of a twin's windows."""
    monkeypatch.setattr(row_passes, "_TWIN_CELLS", 200)
    monkeypatch.setattr(row_passes, "_CELLS_PER_THREAD", 1)


@given(case=parts(), threads=st.integers(1, 3))
def test_survey(kernels, small_pieces, case, threads):
    chunk, scaling, raw, w, _ = case
    z = (raw - scaling.shift) * scaling.scale
    found = row_passes.column_sums(chunk, scaling, threads)
    assert_array_equal(found[:2], [raw.min(axis=0), raw.max(axis=0)])
    assert_allclose(found[2:], [w @ z, w @ z**2], rtol=1e-12, atol=1e-12)


@given(case=parts(), threads=st.integers(1, 3), carries=st.booleans())
def test_sweep(kernels, small_pieces, case, threads, carries):
    chunk, scaling, raw, w, rng = case
    matrix = (raw - scaling.shift) * scaling.scale * np.sqrt(w)[:, None]
    vector, carried = rng.normal(size=chunk.size), rng.normal(size=chunk.rows) if carries else None
    t = matrix @ vector + (-0.7 * carried if carries else 0)
    sums, squares = row_passes.sweep(chunk, scaling, vector, carried, -0.7, threads)
    assert_allclose([*sums, squares], [*t @ matrix, t @ t], rtol=1e-12, atol=1e-12)
    if carries:
        assert_allclose(carried, t, atol=1e-13)


@given(case=parts(), batch=st.sampled_from([1, 1, 2, 7, 100]), damped=st.booleans())
def test_descend(kernels, small_pieces, case, batch, damped):
    chunk, scaling, raw, w, rng = case
    z, last = (raw - scaling.shift) * scaling.scale, chunk.head - 1
    target, order = z[:, last].copy(), rng.permutation(chunk.rows)[: rng.integers(chunk.rows) + 1]
    coef, lag = rng.normal(size=(2, chunk.size))
    z[:, 0], z[:, last], coef[last] = 0.8, 0, 0
    expected, expected_lag = coef.copy(), lag.copy()
    for step, first in enumerate(range(0, len(order), batch), start=5):
        at = order[first : first + batch]
        gains = 0.1 * w[at] / len(at)
        gains /= 1 + damped * gains * (z[at] ** 2).sum(axis=1)
        move = (gains * (target[at] - z[at] @ expected)) @ z[at]
        expected, expected_lag = expected + move, expected_lag + step * move
    row_passes.descend(
        chunk, scaling, order, coef, lag, rate=0.1, batch=batch, damped=damped, constant=0.8, step=5
    )
    assert_allclose([coef, lag], [expected, expected_lag], rtol=1e-11, atol=1e-11)
