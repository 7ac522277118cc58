from itertools import pairwise

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import lineal

x, noise = np.random.default_rng(0).uniform(1, 5, (2, 60))
DATA = {"x": x, "g": ["a", "b"] * 30, "y": x**2 + 3 * (np.arange(60) % 2) + noise}
FIT = lineal.fit("y ~ x + I(x**2) + g", DATA)


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def curves(ax):
    return [line.get_data() for line in ax.lines if len(line.get_xdata()) > 2]


def test_an_effect_along_its_column(ax):
    FIT.plot(DATA, "effects", of="x", along="x", ax=ax)
    ((at, slope),) = curves(ax)
    assert_allclose(slope, FIT.coefficients["x"] + 2 * FIT.coefficients["I(x**2)"] * np.array(at))


def test_the_prediction_by_group(ax):
    FIT.plot(DATA, "means", of="x", by="g", ax=ax)
    for level, (at, mean) in zip("ab", curves(ax), strict=True):
        assert_allclose(mean, FIT.predict({"x": at, "g": level}))
    assert len(ax.collections) == 2


def test_choosing_terms(ax):
    FIT.plot(kind="coefficients", terms="g", ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["g[b]"]


def test_ticks_of_six_digits_do_not_collide():
    data = {"x": 1e5 * x + 4e5, "y": noise}
    ax = Figure((3.5, 3), layout="constrained").add_subplot()
    lineal.fit("y ~ x", data).plot(data, ax=ax).draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert len(boxes) > 1 and all(left.x1 < right.x0 for left, right in pairwise(boxes))
