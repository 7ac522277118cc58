from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from lineal.kernels import dd
from lineal.kernels.extended_product import extended_product

LAYOUTS = [np.ascontiguousarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(1, 1), (5, 37), (37, 5)])
def test_the_product_has_thirty_digits(kernels, layout, shape):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=shape) * 10.0 ** rng.integers(-6, 7, shape) * (rng.random(shape) < 0.7)
    vector = dd.two_product(*rng.normal(size=(2, shape[1])))
    terms = np.vectorize(Fraction)(matrix) * np.array(dd.to_fractions(vector))
    found = np.array(dd.to_fractions(extended_product(layout(matrix), vector)))
    assert (abs(found - terms.sum(axis=1)) <= abs(terms).sum(axis=1) / 10**30).all()
