import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lineal.kernels import backend
from lineal.kernels.relative_error import Evidence, Intercept, relative_error


def evidence(slopes, errors, lengths, residual=10.0, **others):
    slopes, errors, lengths = (np.array(each, float) for each in (slopes, errors, lengths))
    return Evidence(slopes, errors, lengths, np.ones(len(lengths)), residual, 1e12, 103, **others)


def test_a_large_column_does_not_hide_the_errors_of_the_others(kernels):
    found = relative_error(evidence([1, 2, 4], [0, 2e-3, 0], lengths=[1e12, 1, 1]))
    assert found == pytest.approx(1e-3)


def test_a_slope_near_zero_is_measured_by_the_residuals_deviation(kernels):
    slopes, errors = [1e-9, 50, 50, 50, 50], [1e-6, 0, 0, 0, 0]
    sigma = 10 / (103 - 5) ** 0.5
    assert relative_error(evidence(slopes, errors, [2] * 5)) == pytest.approx(1e-6 / (sigma / 2))


def test_an_error_that_is_not_a_number_is_not_lost(kernels):
    assert np.isnan(relative_error(evidence([1, 1, 1], [0, np.nan, 0], [1, 1, 1])))


@given(st.integers(0, 10**6), st.integers(0, 9), st.booleans(), st.booleans(), st.booleans())
def test_the_twin_agrees(seed, width, has_intercept, has_l1, shares_lengths):
    rng = np.random.default_rng(seed)

    def sizes(*shape):
        return 10 ** rng.uniform(-6, 6, shape) * (rng.random(shape) < 0.8)

    given = Evidence(
        slopes=sizes(3, width) * rng.choice([-1, 1], (3, width)),
        errors=sizes(3, width),
        lengths=sizes(width) if shares_lengths else sizes(3, width),
        units=sizes(width),
        residual=sizes(3),
        target=1 + sizes(3),
        rows=6,
        intercept=Intercept(sizes(3), sizes(width), sizes(3), seed % 2 == 0)
        if has_intercept
        else None,
        l1=sizes(3, width) if has_l1 else None,
    )
    found = relative_error(given)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backend, "native", None)
        np.testing.assert_allclose(found, relative_error(given), rtol=1e-12)
