import numpy as np
import pytest

import lineal


def test_cubic_far_from_zero():
    x = np.arange(2000.0, 2021)
    fit = lineal.fit("y ~ x + I(x**2) + I(x**3)", {"x": x, "y": (x - 2010) ** 3}, solver="qr")
    assert fit.coef == pytest.approx([-8120601000, 12120300, -6030, 1], rel=10**-fit.digits)
    assert fit.digits > 12
