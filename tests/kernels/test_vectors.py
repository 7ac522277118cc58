"""A step along a vector, against NumPy's arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lineal.kernels.vectors import add_multiple


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_vectors_of_any_layout(kernels, step, dtype):
    total = np.arange(37.0)[::step]
    vector = np.arange(74, dtype=dtype)[:: 2 * step]
    expected = total - 3 * vector
    add_multiple(total, np.float64(-3), vector)
    assert_array_equal(total, expected)


def test_a_matrix_takes_a_factor_for_each_column(kernels):
    total = np.ones((3, 2))
    add_multiple(total, np.array([2.0, 0.0]), np.ones((3, 2)))
    assert_array_equal(total, [[3, 1]] * 3)
