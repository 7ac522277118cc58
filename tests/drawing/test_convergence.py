import numpy as np
import pytest
from matplotlib import pyplot

import lineal


@pytest.mark.parametrize("solver", ["gd", "sgd", "lsmr", lineal.GradientDescent(0.1)])
def test_path_ends_at_the_answer(solver):
    fit = lineal.fit_arrays([1, 2, 3, 4], [6, 12, 17, 21], solver=solver)
    lines = {line.get_label(): line.get_xydata() for line in fit.plot_convergence().axes[1].lines}
    assert lines["path"][-1] == pytest.approx(fit.coef)
    assert lines["exact answer"][0] == pytest.approx([1.5, 5])
    pyplot.close()


@pytest.mark.parametrize("settings", [lineal.GradientDescent, lineal.SGD])
def test_divergence_can_be_drawn(settings):
    with pytest.raises(lineal.DivergenceError) as caught:
        lineal.fit_arrays([1, 2, 3], [6, 11, 16], solver=settings(2.0))
    assert caught.value.history.plot().axes[0].get_yscale() == "log"
    pyplot.close()


@pytest.mark.parametrize(
    "solver", [lineal.GradientDescent(0.01, 5, tol=0), lineal.SGD(0.01, epochs=5, tol=0)]
)
def test_a_lines_excess_loss_is_drawn_from_the_start(solver):
    y = np.array([6, 12, 17, 21])
    fit, least = lineal.fit_arrays([1, 2, 3, 4], y, solver=solver), 1 / 8
    steps, excess = fit.plot_convergence().axes[0].lines[0].get_data()
    assert steps.tolist() == [0, 1, 2, 3, 4, 5]
    assert excess + least == pytest.approx([y @ y / 8, *fit.solver.history.loss])
    pyplot.close()
