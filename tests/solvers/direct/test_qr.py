import numpy as np
import pytest

import lineal


def test_cubic_far_from_zero():
    x = np.arange(2000.0, 2021)
    fit = lineal.fit("y ~ x + I(x**2) + I(x**3)", {"x": x, "y": (x - 2010) ** 3}, solver="qr")
    assert fit.coef == pytest.approx([-8120601000, 12120300, -6030, 1], rel=10**-fit.digits)
    assert fit.digits > 12


@pytest.mark.parametrize("precision", ["auto", "extended"])
def test_its_coefficients_are_its_own(precision, fast_path, monkeypatch):
    """With 1% of the rows kept from the QR, the answer is the one without them, and says so."""
    from lineal.solvers.direct import qr

    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 3)), rng.normal(size=1000)
    whole = qr._triangle
    monkeypatch.setattr(qr, "_triangle", lambda b, c, rows: whole(b, c, rows.take(slice(10, None))))
    with pytest.warns(lineal.LinealWarning, match="correct digits"):
        fit = lineal.fit_arrays(X, y, solver="qr", precision=precision)
    expected = np.linalg.lstsq(np.column_stack([np.ones(990), X[10:]]), y[10:])[0]
    assert fit.coef == pytest.approx(expected, rel=1e-10)
