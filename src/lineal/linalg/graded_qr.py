"""A QR factorisation that is accurate however much the rows differ in size."""

import numpy as np
from scipy import linalg

from lineal.kernels import Array


def graded_qr(matrix: Array) -> tuple[Array, Array, Array]:
    """Q, R and an order of the columns, with ``matrix[:, order]`` = QR.

    Householder's method keeps the digits of small rows only if the large ones come first and the
    columns are pivoted (Cox and Higham 1998).
    """
    if not matrix.size:
        return matrix, np.zeros((0, 0)), np.arange(0)
    by_size = np.argsort(-abs(matrix).max(axis=1), kind="stable")
    orthonormal, triangle, order = linalg.qr(
        matrix[by_size], mode="economic", pivoting=True, check_finite=False
    )
    return orthonormal[np.argsort(by_size)], triangle, order
