import numpy as np
import pytest
from matplotlib import pyplot

import lineal


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 9))
    names = ["$\\bad$", "_under", *"abcdefg"]
    y = 3 * X[:, 0] - 2 * X[:, 1] + rng.normal(size=80)
    yield lineal.fit_arrays(X, y, names=names, penalty=lineal.L1("cv"))
    pyplot.close("all")


@pytest.mark.slow
def test_a_loaded_fit_draws_its_path_and_errors(fit, tmp_path):
    fit.save(tmp_path / "model.json")
    figure, path = lineal.load(tmp_path / "model.json").plot_path(), fit.penalty.path
    figure.canvas.draw()
    left, right = figure.axes
    drawn = [list(line.get_ydata()) for line in left.lines]
    assert all(list(column) in drawn for column in path.coef.T[1:])
    assert right.lines[0].get_xydata().tolist() == np.c_[path.alphas, path.mse].tolist()
    assert any("_under" in text.get_text() for text in left.get_legend().get_texts())


def test_the_callers_axes_get_both(fit):
    figure, ax = pyplot.subplots()
    assert fit.plot_path(ax=ax) is figure
    assert [each.get_ylabel() for each in figure.axes] == [
        "coefficient",
        "held-out mean squared error",
    ]


@pytest.mark.parametrize("penalty", [None, lineal.L2(1)])
def test_a_fit_without_a_path_says_how_to_get_one(penalty):
    with pytest.raises(lineal.UnavailableError, match='L1\\("cv"\\)'):
        lineal.fit_arrays([1, 2, 4], [1, 3, 4], penalty=penalty).plot_path()
