import numpy as np
import pytest
import scipy.sparse as sp

import lineal
from lineal import GradientDescent


def line(**settings):
    return lineal.fit_arrays([1, 2, 3], [6, 11, 16], solver=GradientDescent(**settings))


@pytest.mark.parametrize(
    ("steps", "coef"),
    [
        (1, (0.022, 0.0506667)),
        (2, (0.0437533, 0.100772)),
        (11, (0.228875, 0.527489)),
        (50_000, (1, 5)),
    ],
)
def test_textbook_steps(steps, coef):
    fit = line(learning_rate=0.002, tol=0, max_iter=steps)
    assert fit.coef == pytest.approx(coef, rel=1e-5)
    assert fit.solver.iterations == len(fit.solver.history.loss) == steps


def test_heavy_ball_from_a_start():
    fit = line(learning_rate=0.05, momentum=0.5, start=[3, -1], max_iter=40, tol=0, keep_coef=True)
    X, y, b, v = np.array([[1, 1], [1, 2], [1, 3]]), np.array([6, 11, 16]), np.array([3, -1]), 0
    for coef, loss in zip(fit.solver.history.coef, fit.solver.history.loss, strict=True):
        v = 0.5 * v + 0.05 * X.T @ (y - X @ b) / 3
        b = b + v
        assert [*coef, loss] == pytest.approx([*b, np.mean((y - X @ b) ** 2) / 2])


def test_divergence_gives_a_rate_that_works():
    with pytest.raises(lineal.DivergenceError, match="learning_rate=1 ") as caught:
        line(learning_rate=1)
    assert len(caught.value.history.loss) < 10
    assert line(learning_rate=caught.value.suggested_rate).coef == pytest.approx([1, 5])


def test_step_limit():
    with pytest.warns(lineal.LinealWarning, match="did not converge in 3 steps"):
        fit = line(learning_rate=0.002, max_iter=3)
    assert not fit.solver.converged and "NOT converged" in str(fit)
    with pytest.raises(lineal.UnavailableError):
        _ = fit.se


def test_more_columns_than_a_summary_holds():
    rng = np.random.default_rng(0)
    X = sp.random_array((30_000, 5_001), density=0.002, random_state=rng, format="csr")
    b = rng.normal(size=5_001)
    assert lineal.fit_arrays(X, 3 + X @ b, solver="gd").coef == pytest.approx([3, *b], abs=1e-6)


@pytest.mark.parametrize(
    "wrong", [{"learning_rate": 0}, {"max_iter": 1.5}, {"momentum": 1}, {"start": [1, 2, 3]}]
)
def test_wrong_settings(wrong):
    with pytest.raises(lineal.OptionError, match=next(iter(wrong))):
        line(**wrong)


def test_a_slow_divergence_is_not_returned():
    """The greatest stable rate is 0.3606. At 0.37, five steps have not yet doubled the loss."""
    with pytest.raises(lineal.DivergenceError, match="growing at step 5"):
        line(learning_rate=0.37, max_iter=5, tol=0)


def test_an_unstable_rate_is_named_before_the_loss_grows():
    with pytest.warns(lineal.LinealWarning, match=r"in 1 step.*too large.*learning_rate=0.18"):
        line(learning_rate=0.37, max_iter=1, start=[10, 1.04])


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        *((lineal.GradientDescent, n) for n in ("learning_rate", "max_iter", "tol", "start")),
        *((lineal.SGD, n) for n in ("learning_rate", "batch_size", "epochs", "seed", "tol")),
    ],
)
@pytest.mark.parametrize("value", [True, np.True_, [0.5, True]])
def test_true_is_not_a_number(settings, name, value):
    with pytest.raises(lineal.OptionError, match=f"{name}=.* is not .*number"):
        settings(**{name: value})


def test_numpys_true_asks_for_acceleration_too():
    assert lineal.GradientDescent(momentum=np.True_).momentum is True


def test_one_of_a_thing_is_singular():
    with pytest.raises(lineal.OptionError, match="has 1 number, but the model has 2 coefficients"):
        lineal.fit_arrays([1, 2, 3], [1, 2, 4], solver=lineal.GradientDescent(start=[0]))
    with pytest.raises(lineal.OptionError, match="has 2 numbers, but the model has 1 coefficient:"):
        lineal.fit("y ~ 1", {"y": [1, 2]}, solver=lineal.GradientDescent(start=[0, 0]))
