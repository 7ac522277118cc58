"""The native `pack` against its twin."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lineal.kernels.packing import Packing, pack

TABLE = np.random.default_rng(0).normal(size=(37, 8)) + 1e6
LAYOUTS = {
    "rows": [TABLE[:, :3].copy(), TABLE[:, 3].copy()],
    "columns": [np.asfortranarray(TABLE[:, :3]), TABLE[:, 3]],
    "vectors": list(TABLE.T[:4].copy()),
    "strided": [TABLE[::2, ::3], TABLE[::2, 1]],
    "backwards": [TABLE[::-1, 2::-1], TABLE[::-1, 3]],
    "repeated": [np.broadcast_to(TABLE[0, :3], (37, 3)), TABLE[:, 3]],
    "without_response": [TABLE[:, :3]],
    "no_predictors": [TABLE[:, :0], TABLE[:, 0]],
    "one_row": [TABLE[:1, :3], TABLE[:1, 3]],
    "other_types": [TABLE[:, :3].astype(np.float32), TABLE[:, 3].astype(np.int64)],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_z(layout, kernels):
    arrays = LAYOUTS[layout]
    origin, scale = 1e6 + np.arange(4) / 3, 2.0 ** np.array([-3, 0, 5, 1])
    packing = Packing(origin, scale, np.array([[1, 2], [5, 1]], dtype=np.int32), 1.0)
    given = np.column_stack(arrays)
    values = np.tile(origin, (len(given), 1))
    values[:, : given.shape[1]] = given
    u = (values - origin) * scale
    product = u[:, 0] * u[:, 1]
    expected = np.column_stack([np.ones(len(u)), u, product, product * u[:, 0]])
    assert_array_equal(pack(arrays, len(u), packing), expected)
