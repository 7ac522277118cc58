import numpy as np
import pytest

from lineal.kernels.standardize import standardize


def standardized(columns, origins, intercept):
    basis = np.column_stack([np.ones(len(columns)), columns - origins])
    return standardize(
        basis.T @ basis,
        origins=origins,
        low=columns.min(axis=0),
        high=columns.max(axis=0),
        precisions=np.full(len(origins), 1e-14),
        error_bound=np.zeros(len(origins) + 1),
        intercept=intercept,
        width=3,
    )


@pytest.mark.parametrize("intercept", [True, False])
def test_the_products_are_those_of_the_scaled_columns(kernels, intercept):
    columns = np.random.default_rng(0).normal(3, 1, (40, 5)) * [1, 1e4, 0, 1e-3, 7]
    found = standardized(columns, np.median(columns, axis=0), intercept)
    scaled = np.ldexp(columns, -found.shifts)
    np.testing.assert_allclose(found.means, scaled.mean(axis=0) * intercept)
    scaled -= found.means
    np.testing.assert_allclose(found.products, scaled.T @ scaled[:, :3] / 40, atol=1e-14)
    np.testing.assert_allclose(found.squares, np.square(scaled).mean(axis=0))
    assert found.is_live.tolist() == [True, True, False, True, True]
    assert ((found.squares >= 0.25) & (found.squares < 1))[found.is_live].all()
    assert 0 < found.rounding.max() < 1e-7


def test_a_column_far_from_its_origin_is_declined(kernels):
    columns = np.random.default_rng(0).normal(size=(40, 4)) + np.array([0, 1e3, 0, 0])
    assert standardized(columns, np.zeros(4), intercept=True) is None
