import numpy as np
import pytest
import scipy.sparse as sp

import lineal


@pytest.mark.filterwarnings("ignore:There are more columns")
@pytest.mark.parametrize(
    ("width", "kind", "name"),
    [
        (2, np.array, "normal"),
        (2, sp.csr_array, "normal"),
        (5001, np.array, "pinv"),
        (5001, sp.csr_array, "lsmr"),
    ],
)
def test_choice(width, kind, name):
    X = np.random.default_rng(0).normal(size=(6, width))
    fit = lineal.fit_arrays(kind(X), X[:, 0])
    assert fit.solver.name == name and fit.solver.reason.endswith(".")
    assert fit.predict(X) == pytest.approx(X[:, 0])


def test_unknown_solver():
    with pytest.raises(lineal.OptionError, match="Did you mean 'lsmr'"):
        lineal.fit_arrays([1, 2], [1, 2], solver="lsqr")
