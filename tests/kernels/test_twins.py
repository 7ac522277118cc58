"""Each kernel, native and twin, against exact arithmetic and against one another."""

from fractions import Fraction

import exact
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from lineal.errors import OptionError
from lineal.kernels import backend
from lineal.kernels import double_double as dd
from lineal.kernels.cross_products import CellSums, Packing, cross_products, rounding
from lineal.kernels.gram_schmidt import gram_schmidt
from lineal.kernels.numbering import number_text, number_values

seeds = st.integers(0, 2**32)
DTYPES = ["f8", "f4", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?"]


def twin(function, *args, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backend, "native", None)
        return function(*args, **options)


def value(wide):
    return (exact.rational(wide[0].ravel()) + exact.rational(wide[1].ravel())).reshape(
        wide.shape[1:]
    )


def gap(a, b):
    return abs((a[0] - b[0]) + (a[1] - b[1]))


@pytest.mark.slow
@given(
    seed=seeds,
    n=st.integers(1, 700),
    width=st.sampled_from([0, 1, 2, 3, 7, 12, 101]),
    dtype=st.sampled_from(DTYPES),
    layout=st.sampled_from(["C", "F", "strided", "reversed"]),
    options=st.fixed_dictionaries(
        dict.fromkeys(["weighted", "indexed", "extended"], st.booleans())
    ),
)
def test_cross_products_equal_their_twin(kernels, seed, n, width, dtype, layout, options):
    rng = np.random.default_rng(seed)
    matrix = (rng.uniform(0, 3, (2 * n, 2 * width))).astype(dtype)
    views = {"strided": matrix[::2, ::2], "reversed": matrix[:n, :width][::-1, ::-1]}
    arrays = [
        views.get(
            layout, np.array(matrix[:n, :width], order=layout[0] if len(layout) == 1 else "C")
        ),
        rng.normal(size=n),
    ]
    weights = rng.lognormal(size=n) if options["weighted"] else None
    products = np.array([[1, 1], [width + 2, width + 1]], dtype=np.int32)
    packing = Packing(
        rng.normal(size=width + 1), 2.0 ** rng.integers(-2, 2, width + 1), products, 4.0
    )
    a, b = rng.integers(0, 3, (2, n)).astype(np.int32)
    every, some = np.arange(width + 4, dtype=np.int32), np.array([0, 1], dtype=np.int32)
    tables = [CellSums(a, 3, some, None, 1, every), CellSums(a, 3, some[:1], b, 4, some)]
    settings = {
        "index": rng.integers(0, n, n) if options["indexed"] else None,
        "extended": options["extended"],
    }

    ours = cross_products(arrays, weights, packing, tables, **settings)
    theirs = twin(cross_products, arrays, weights, packing, tables, **settings)
    norms = np.sqrt(theirs.gram[0].diagonal())
    allowed = 4 * twin(rounding, options["extended"]) * np.outer(norms, norms)
    assert (gap(ours.gram, theirs.gram) <= allowed).all()
    for found, expected in zip(ours.tables, theirs.tables, strict=True):
        assert gap(found, expected).max() <= allowed.max()
    columns = slice(None if options["weighted"] else -1)
    assert_array_equal(ours.range[:, columns], theirs.range[:, columns])
    assert_allclose(ours.log_weights, theirs.log_weights, atol=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize("threads", [1, 3])
def test_cross_products_are_within_their_stated_rounding(kernels, extended, threads):
    """A few inexact values, repeated, are the worst case: their errors do not cancel."""
    rng = np.random.default_rng(0)
    block, w = rng.uniform(1, 2, (2, 6)), rng.uniform(1, 2, 2)
    packing = Packing(np.full(6, 0.1), np.ones(6), np.empty((0, 2), np.int32), 1.0)
    found = cross_products(
        [np.tile(block, (100_000, 1))],
        np.tile(w, 100_000),
        packing,
        extended=extended,
        threads=threads,
    )
    z = np.array([[Fraction(1), *(exact.rational(row) - Fraction(0.1))] for row in block])
    truth = (z.T * exact.rational(w)).dot(z) * 100_000
    assert float(abs(value(found.gram) / truth - 1).max()) <= rounding(extended) * (
        2 if extended else 1
    )


@pytest.mark.slow
@pytest.mark.parametrize("width", [255, 256, 270, 384, 413])
@pytest.mark.parametrize("n", [1, 70, 603])
def test_wide_cross_products_of_whole_numbers_are_exact(kernels, width, n):
    """From 256 columns some processors use outer products, in panels of 192."""
    rng = np.random.default_rng(0)
    z, w = rng.integers(-999, 999, (n, width)), rng.integers(1, 9, n)
    z[:, 0] = 1
    packing = Packing(np.zeros(width - 1), np.ones(width - 1), np.empty((0, 2), np.int32), 1.0)
    assert_array_equal(cross_products([z[:, 1:]], None, packing).gram.sum(axis=0), z.T @ z)
    weighted = cross_products([z[:, 1:]], w.astype(float), packing)
    assert_array_equal(weighted.gram.sum(axis=0), (z.T * w) @ z)


def test_wide_cross_products_are_on_average_within_their_stated_rounding(kernels):
    rng = np.random.default_rng(0)
    row = rng.uniform(1, 2, 260)
    packing = Packing(np.zeros(260), np.ones(260), np.empty((0, 2), np.int32), 1.0)
    truth = np.array(dd.two_product(*np.meshgrid(row, row))) * 4096
    for weights in (None, np.ones(4096)):  # Without weights, so few rows go to BLAS.
        sums = cross_products([np.tile(row, (4096, 1))], weights, packing)
        errors = gap(sums.gram[:, 1:, 1:], truth) / truth[0]
        assert np.sqrt(np.mean(errors**2)) <= sums.rounding
    assert sums.rounding == rounding(False)


def test_subnormal_weights_have_the_right_logarithm(kernels):
    packing = Packing(np.zeros(1), np.ones(1), np.empty((0, 2), np.int32), 1.0)
    weights = np.array([1e-320, 2.0, 3.0])
    assert cross_products([np.ones(3)], weights, packing).log_weights == pytest.approx(
        np.log(weights).sum()
    )


@pytest.mark.slow
@given(seed=seeds, width=st.integers(1, 19))
def test_double_double_arithmetic_has_31_digits(kernels, seed, width):
    rng = np.random.default_rng(seed)
    a, b = (dd.two_product(*rng.uniform(1, 2, (2, 4, width))) for _ in range(2))
    sparse = dd.two_product(*rng.uniform(1, 2, (2, 3, 4))) * (rng.random((3, 4)) < 0.6)
    pairs = [
        (dd.add(a, b), value(a) + value(b)),
        (dd.multiply(a, b), value(a) * value(b)),
        (dd.divide(a, b), value(a) / value(b)),
        (dd.total(a), value(a).sum(axis=0)),
        (dd.Sparse.of(sparse).times(a), value(sparse).dot(value(a))),
        (
            dd.Sparse.of(sparse).transposed(4).take(np.array([3, 0])).dense(3),
            value(sparse).T[[3, 0]],
        ),
    ]
    for found, expected in pairs:
        assert (abs(value(found) - expected) <= abs(expected) * Fraction(1, 10**30)).all()


@pytest.mark.slow
@given(seed=seeds, size=st.integers(3, 13))
def test_gram_schmidt_equals_its_twin_and_finds_the_redundant_vector(kernels, seed, size):
    rng = np.random.default_rng(seed)
    z = rng.integers(-9, 10, (40, size)).astype(float)
    vectors = np.tril(rng.integers(-3, 4, (size, size)), -1) + np.eye(size)
    vectors = np.insert(vectors, 2, vectors[0] - 2 * vectors[1], axis=0)
    inputs = dd.promote(z.T @ z), np.full(size, 1e-12), np.full(size, 1e-14)
    ours = gram_schmidt(inputs[0], dd.promote(vectors), *inputs[1:])
    theirs = twin(gram_schmidt, inputs[0], dd.promote(vectors), *inputs[1:])
    assert ours.kept.tolist() == theirs.kept.tolist() == [j != 2 for j in range(size)]
    assert gap(ours.mixes, theirs.mixes).max() <= 1e-26 * abs(ours.mixes).max()
    columns = z @ vectors[:-1][ours.kept].T
    target = exact.solve(list(columns.T), z @ vectors[-1])
    assert_allclose(
        -ours.mixes[0, -1, ours.kept], target.coef.astype(float), rtol=1e-15, atol=1e-25
    )
    assert ours.norms[-1] == pytest.approx(float(target.rss), rel=1e-15)


def numbered(values):
    codes = {value: i for i, value in enumerate(dict.fromkeys(v for v in values if v is not None))}
    return [codes.get(value, -1) for value in values], [values.index(value) for value in codes]


@given(
    st.lists(st.none() | st.sampled_from(["", "a", "é", "x" * 12, "x" * 13, "x" * 40]) | st.text())
)
def test_text_is_numbered_by_first_appearance(kernels, texts):
    whole = pl.Series(["before", *texts], dtype=pl.String)
    column = pl.concat([whole[1:3], whole[3:]], rechunk=False)
    codes, firsts = number_text(column)
    assert (codes.tolist(), firsts.tolist()) == numbered(texts)


@pytest.mark.parametrize("distinct", [3, 30_000])
@pytest.mark.parametrize(
    ("least", "step"), [(0, 2**40), (-7, 1), (-(2**63), 1), (2**63 - 30_000, 1), (0, 2**63 - 1)]
)
def test_whole_numbers_are_numbered_by_first_appearance(kernels, distinct, least, step):
    values = (least + step * np.random.default_rng(0).integers(0, distinct, 50_000)).repeat(2)
    codes, firsts = number_values(values)
    assert_array_equal(values[firsts][codes], values)
    assert_array_equal(firsts, np.sort(np.unique(values, return_index=True)[1]))


def test_an_unknown_choice_of_kernels_is_refused():
    with pytest.raises(OptionError, match="LINEAL_KERNELS.*numpy"):
        backend.load("avx3")
