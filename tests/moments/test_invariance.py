"""What must not change the answer: row order, batch size, units, threads, merging."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import assert_same_fit, mixed

import lineal
from lineal import UnavailableError

FORMULAS = st.sampled_from(
    [
        "y ~ x + z",
        "y ~ 0 + x + g",
        "y ~ x*g + h",
        "y ~ poly(x, 3) + g*h",
        "y ~ x*z + I(z**2):h + offset(w)",
    ]
)
seeds = st.integers(0, 2**32)


def assert_within_digits(fit, other, units=1.0):
    errors = abs(fit.coef - other.coef * units) / np.maximum(abs(fit.coef), fit.se)
    assert errors.max() <= 10**-fit.digits + 10**-other.digits
    assert_allclose(fit.se, other.se * units, rtol=1e-9)


@pytest.fixture(params=["small", "fast_path"])
def either_path(request):
    if request.param != "small":
        request.getfixturevalue(request.param)


@pytest.mark.slow
@given(formula=FORMULAS, seed=seeds, size=st.integers(1, 150), weights=st.sampled_from([None, "w"]))
def test_row_order_and_batch_size(either_path, batches_of, formula, seed, size, weights):
    data = mixed(120, seed)
    fit = lineal.fit(formula, data, weights=weights)
    with batches_of(size):
        for order in (data.sample(fraction=1, shuffle=True, seed=seed), data.sort("g", "x")):
            assert_within_digits(fit, lineal.fit(formula, order, weights=weights))


@pytest.mark.slow
@given(seed=seeds, powers=st.lists(st.integers(-250, 250), min_size=4, max_size=4))
def test_units(either_path, seed, powers):
    data, (x, z, y, w) = mixed(60, seed), 2.0 ** np.array(powers)
    scaled = data.with_columns(pl.col("x") * x, pl.col("z") * z, pl.col("y") * y, pl.col("w") * w)
    fit, other = (lineal.fit("y ~ x*z + h", table, weights="w") for table in (data, scaled))
    assert_within_digits(fit, other, np.array([1, x, z, 1, x * z]) / y)
    assert other.r2 == pytest.approx(fit.r2, rel=1e-12)


@given(threads=st.integers(2, 7), seed=st.integers(0, 2))
def test_threads(fast_path, threads, seed):
    data = LARGE[seed]
    fit = lineal.fit("y ~ x*g + z", data, threads=threads)
    assert_within_digits(fit, lineal.fit("y ~ x*g + z", data, threads=1))
    assert_array_equal(fit.coef, lineal.fit("y ~ x*g + z", data, threads=threads).coef)


LARGE = [mixed(120_001, seed) for seed in range(3)]


@pytest.mark.slow
@given(formula=FORMULAS, seed=seeds, cut=st.integers(30, 90))
@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
def test_update_and_merge_equal_one_fit(formula, seed, cut):
    data = mixed(120, seed).sort("g", descending=True)  # the reference level comes last
    whole, first, second = (
        lineal.fit(formula, part, weights="w") for part in (data, data[:cut], data[cut:])
    )
    for combined in (
        first.update(data[cut:]),
        lineal.merge([first, second]),
        lineal.merge([second, first]),
    ):
        assert_same_fit(combined, whole, 1e-12)


def test_twelve_monthly_fits_saved_and_merged(tmp_path):
    data = mixed(2400).with_columns(month=np.arange(2400) // 200, t=1.7e9 + np.arange(2400) * 13e3)
    data = data.with_columns(data["z"].clone().scatter([5, 700], None))
    formula = "y ~ poly(t, 2) + x*g + z + C(month // 4)"
    for month in range(12):
        lineal.fit(formula, data, where=f"month == {month}").save(tmp_path / f"{month}.json")
    merged = lineal.merge(lineal.load(tmp_path / f"{month}.json") for month in range(12))
    assert_same_fit(merged, lineal.fit(formula, data), 1e-12)
    assert merged.n_dropped == 2
    assert_same_fit(merged.with_vcov("HC1", data), lineal.fit(formula, data, vcov="HC1"))


def test_update_keeps_the_options_and_counts_a_batch_without_usable_rows():
    data = mixed()
    first = lineal.fit("y ~ x", data[:200], where="z < 2", weights="w")
    updated = first.update(data[200:]).update(data[:3].with_columns(y=None, z=1))
    assert_same_fit(updated, lineal.fit("y ~ x", data, where="z < 2", weights="w"))
    assert (updated.n_dropped, first.n_dropped) == (3, 0)


def test_update_of_arrays_needs_the_weights_again():
    X, y, w = (mixed()[name].to_numpy() for name in "xyw")
    first = lineal.fit_arrays(X[:99], y[:99], weights=w[:99])
    assert_same_fit(first.update((X[99:], y[99:], w[99:])), lineal.fit_arrays(X, y, weights=w))
    with pytest.raises(lineal.OptionError, match=r"\(X, y, weights\)"):
        first.update((X, y))


@pytest.mark.parametrize(
    ("formulas", "options", "message"),
    [
        (("y ~ x", "y ~ z"), {}, "different terms"),
        (("y ~ x", "log(y) ~ x"), {}, "different terms"),
        (("y ~ bs(x, df=5)",) * 2, {}, "knots"),
        (("y ~ x",) * 2, {"weights": "w"}, "weighted differently"),
        (("y ~ x",) * 2, {"vcov": "HC1"}, "with_vcov"),
    ],
)
def test_what_cannot_be_merged(formulas, options, message):
    fits = [lineal.fit(formulas[0], mixed()), lineal.fit(formulas[1], mixed(seed=1), **options)]
    with pytest.raises(UnavailableError, match=message):
        lineal.merge(fits)
