"""The kernels of `fit_groups`, against NumPy on each group's own rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from lineal.kernels import group_sums
from lineal.kernels.group_solve import Recipe, solve_groups
from lineal.kernels.runs import find_runs

seeds, thread_counts = st.integers(0, 2**32), st.integers(1, 3)


@given(seed=seeds, n=st.integers(1, 300), count=st.integers(1, 40), ordered=st.booleans())
def test_runs_hold_each_groups_rows_in_order(kernels, seed, n, count, ordered):
    rng = np.random.default_rng(seed)
    codes, groups = rng.integers(0, count, n, dtype=np.int32), rng.permutation(count)
    if ordered:
        codes.sort()
    found = {group: rows.tolist() for group, rows in find_runs(codes, groups).each()}
    assert found == {groups[code]: np.flatnonzero(codes == code).tolist() for code in set(codes)}


@pytest.mark.slow
@given(
    seed=seeds,
    n=st.integers(1, 400),
    count=st.integers(1, 19),
    width=st.integers(1, 5),
    options=st.sets(st.sampled_from(["weighted", "ordered", "float32", "squared"])),
    threads=thread_counts,
)
def test_two_batches_add_up(kernels, monkeypatch, seed, n, count, width, options, threads):
    monkeypatch.setattr(group_sums, "_WORK_PER_CHUNK", 500)
    rng = np.random.default_rng(seed)
    codes, w = rng.integers(0, count, (2, n), dtype=np.int32), np.ones((2, n))
    # The second batch is more spread out, so that the first one's sums must be scaled again.
    values = 1e3 + rng.normal(size=(2, n, width)) * np.array([1, 50])[:, None, None]
    values = values.astype(np.float32) if "float32" in options else values
    codes = np.sort(codes) if "ordered" in options else codes
    w = rng.uniform(0.1, 1, (2, n)) if "weighted" in options else w
    products = np.array([[1, width]] * ("squared" in options), dtype=np.int32).reshape(-1, 2)
    upper = np.triu_indices(1 + width + len(products))
    frames, sums = np.zeros((count, 4, width)), np.zeros((count, 2, len(upper[0])))
    for batch in range(2):
        runs = find_runs(codes[batch], np.arange(count))
        weights = runs.arranged(w[batch]) if "weighted" in options else None
        anchors = np.column_stack([runs.starts, (runs.starts + runs.ends) // 2, runs.ends - 1])
        columns = list(values[batch].T)
        group_sums.add_runs(columns, weights, runs, anchors, products, frames, sums, threads)

    assert not np.delete(sums, codes.ravel(), axis=0).any()
    for group in np.unique(codes):
        (origin, low, high, scale), own = frames[group], values[codes == group].astype(float)
        assert_array_equal([low, high], [own.min(axis=0), own.max(axis=0)])
        assert (own == origin).any(axis=0).all()
        z = np.column_stack([np.ones(len(own)), (own - origin) * scale])
        assert abs(z).max() <= 2
        z = np.column_stack([z, *(z[:, a] * z[:, b] for a, b in products)])
        gram = z.T * w[codes == group] @ z
        assert_allclose(sums[group].sum(axis=0), gram[upper], rtol=1e-12, atol=1e-12)


@pytest.mark.slow
@given(seed=seeds, count=st.integers(3, 30), p=st.integers(2, 6), threads=thread_counts)
def test_solves_as_lapack_does_and_doubts_a_copied_column(
    kernels, monkeypatch, seed, count, p, threads
):
    monkeypatch.setattr(group_sums, "_WORK_PER_CHUNK", 500)
    rng, n = np.random.default_rng(seed), 25
    z = rng.integers(-50, 50, (count, n, p + 1)).astype(float)  # so that the sums are exact
    z[:, :, 0], z[0, :, 1], origins = 1, 3, rng.normal(0, 100, (count, p))
    i, j = np.triu_indices(p + 1)
    sums = np.zeros((count, 2, len(i)))
    sums[:, 0] = (z[:, :, i] * z[:, :, j]).sum(axis=1)
    steps = np.array([(k, 0) for k in range(1, p + 1)], dtype=np.int32)
    columns = np.arange(p + 1, dtype=np.int32)
    recipe = Recipe(steps, columns, np.ones(p + 1, dtype=bool), np.full(p + 1, 1e-9))
    found = solve_groups(sums, np.full((count, 2), n), recipe, origins, 1e-30, threads)

    assert found.ranks.tolist() == [-1] + [p] * (count - 1)
    for group in range(1, count):
        rows = z[group] + np.append(0, origins[group])
        X, y = rows[:, :-1], rows[:, -1]
        coef, (rss,), *_ = np.linalg.lstsq(X, y, rcond=None)
        assert_allclose(found.coef[group], coef, rtol=1e-9, atol=1e-10)
        variances = (np.linalg.pinv(X) ** 2).sum(axis=1) * rss / (n - p)
        assert_allclose(found.variances[group], variances, rtol=1e-9)
