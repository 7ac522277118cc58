"""Huber and MM fits against plain reweighting and planted answers."""

import warnings

import numpy as np
import pytest
from losses.problems import CONTINUOUS, huber_fixed_point, problem, sampled
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.sparse import csc_array

import lineal

either_way = pytest.mark.parametrize("size", [200, 10**9], ids=["streamed", "held"])
both_losses = pytest.mark.parametrize("loss", ["huber", "mm"])
redundancy = pytest.mark.filterwarnings("ignore:.*redundant:lineal.LinealWarning")


@pytest.mark.slow
@redundancy
@either_way
@pytest.mark.parametrize("shape", [*CONTINUOUS, "counts", "grid", "rounded"])
def test_huber_is_at_its_fixed_point(shape, size):
    case = problem(shape, 2_000, seed=0)
    with sampled(size):
        fit = case.fit("huber")
    coef, scale = huber_fixed_point(case.X, case.y, case.w)
    assert_allclose(case.residuals(fit), case.y - case.X @ coef, atol=1e-8)
    assert_allclose(fit.sigma, scale, rtol=1e-9)


@either_way
@pytest.mark.parametrize("k", [0.1, 3, 100])
def test_huber_at_another_threshold(k, size):
    case = problem("cauchy", 1_001, seed=1)
    with sampled(size):
        fit = case.fit(lineal.Huber(k))
    assert_allclose(fit.coef, huber_fixed_point(case.X, case.y, case.w, k)[0], rtol=1e-8)


def bisquare_fit(X, y, coef):
    """The MM coefficients and scale that plain reweighting reaches from `coef`."""

    def room(e, limit):
        return 1 - np.minimum(abs(e) / limit, 1) ** 2

    def s_scale(e):
        wanted = (len(y) - len(coef)) / 2
        return brentq(lambda s: np.sum(1 - room(e, 1.54764 * s) ** 3) - wanted, 1e-6, 1e6)

    for limit in (1.54764, 4.685061):
        for _ in range(2_000):
            e = y - X @ coef
            if limit < 2:
                scale = s_scale(e)
            roots = room(e, limit * scale)
            step = np.linalg.lstsq(X * roots[:, None], e * roots)[0]
            coef = coef + step
            if abs(step).max() < 1e-12:
                break
    return coef, scale


def spoiled(n, p, fault, seed):
    """Four rows in ten are bad. Returns X, y and the true coefficients."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    coef = rng.normal(size=p + 1)
    y = coef[0] + X @ coef[1:] + 0.1 * rng.normal(size=n)
    bad = rng.permutation(n)[: int(0.4 * n)]
    noise = rng.normal(size=len(bad))
    match fault:
        case "responses":
            y[bad] += 20 + noise
        case "leverage":
            X[bad, 0] += 10
            y[bad] = 50 + noise
        case "wild_x":
            X[bad, 0] = 1e10 * (1 + abs(noise))
        case "missing_code":
            X[bad] = 1e10
        case "wild_y":
            y[bad] = 1e17
        case "far_but_sound":
            X[bad[0], 0] = 1e7
            y[bad[0]] = coef[0] + X[bad[0]] @ coef[1:]
            y[bad[1:]] += 20
        case "off_the_correlation":
            X[:, 1] = X[:, 0] + 1e-3 * X[:, 1]
            y = coef[0] + X @ coef[1:] + 1e-4 * rng.normal(size=n)
            X[bad, 1] = noise
            y[bad] += 20
        case "wild_both":
            X[bad, -1] = 1e10 * noise
            y[bad] = 1e17 * rng.normal(size=len(bad))
    return X, y, coef


FAULTS = [
    "responses",
    "leverage",
    "wild_x",
    "missing_code",
    "wild_y",
    "wild_both",
    "far_but_sound",
    "off_the_correlation",
]


@pytest.mark.slow
@either_way
@pytest.mark.parametrize("p", [2, 10])
@pytest.mark.parametrize("fault", FAULTS)
def test_mm_sees_past_four_bad_rows_in_ten(fault, p, size):
    X, y, planted = spoiled(1_000, p, fault, seed=0)
    with sampled(size):
        fit = lineal.fit_arrays(X, y, loss="mm")
    coef, scale = bisquare_fit(np.column_stack([np.ones(len(y)), X]), y, planted)
    assert_allclose(fit.coef, coef, atol=1e-8)
    assert_allclose(fit.sigma, scale, rtol=1e-8)
    assert (fit.se < 0.01).all()


@pytest.mark.slow
@either_way
def test_mm_with_categories(size):
    rng = np.random.default_rng(0)
    x, e = rng.normal(size=(2, 1_200))
    g = rng.integers(0, 8, len(x))
    y = x + g + 0.1 * e
    x[:400] += 10
    y[:400] = -40 + 3 * e[:400]
    with sampled(size):
        fit = lineal.fit("y ~ x + C(g)", {"x": x, "g": g, "y": y}, loss="mm")
    assert_allclose(fit.coef, [0, 1, *range(1, 8)], atol=0.05)


@pytest.mark.slow
@redundancy
@pytest.mark.filterwarnings("ignore:1 row has leverage 1")
@either_way
@pytest.mark.parametrize("shape", CONTINUOUS)
def test_mm_solves_its_equations(shape, size):
    case = problem(shape, 1_000, seed=0)
    with sampled(size):
        fit = case.fit("mm")
    roots = np.sqrt(case.w)
    u = roots * case.residuals(fit) / fit.sigma
    psi = u * (1 - np.minimum(abs(u) / 4.685061, 1) ** 2) ** 2
    assert abs(psi @ np.linalg.qr(case.X * roots[:, None])[0]).max() < 1e-8


@either_way
def test_huber_does_not_care_how_wild_a_response_is(size):
    case = problem("plain", 1_000, seed=3)
    fits = []
    for wild in (1e3, 1e17):
        case.data["y"][:100] = wild
        with sampled(size):
            fits.append(case.fit("huber"))
    assert_allclose(fits[1].coef, fits[0].coef, rtol=1e-11)
    assert_allclose(fits[1].se, fits[0].se, rtol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["huber", "mm", "median"])
@pytest.mark.parametrize("wild", [slice(100), slice(-100, None)], ids=["first", "last"])
def test_a_wild_batch_does_not_draw_the_origin_away(loss, wild, batches_of):
    case = problem("plain", 1_001, seed=3)
    case.data["y"][wild] = 1e3
    expected = case.fit(loss)
    case.data["y"][wild] = 1e30
    with sampled(), batches_of(100):
        assert_allclose(case.fit(loss).coef, expected.coef, rtol=1e-10)


@pytest.mark.slow
@either_way
@pytest.mark.parametrize("loss", ["huber", "mm", "median"])
@pytest.mark.parametrize("gap", [1, 2.0**-10, 2.0**-18])
@pytest.mark.filterwarnings("ignore:.*(digits|collinearity):lineal.LinealWarning")
def test_digits_are_honest(loss, gap, size):
    """The second column is nearly the first, by a change of variables that is exact."""
    a, b, e = np.round(np.random.default_rng(0).normal(size=(3, 1_001)) * 2**20) / 2**20
    y = 1 + 2 * a - b + e
    plain = lineal.fit_arrays(np.column_stack([a, b]), y, loss=loss).coef
    with sampled(size):
        fit = lineal.fit_arrays(np.column_stack([a, a + gap * b]), y, loss=loss)
    expected = [plain[0], plain[1] - plain[2] / gap, plain[2] / gap]
    assert_allclose(fit.coef, expected, rtol=max(10**-fit.digits, 1e-13))
    assert fit.digits > 9 + np.log10(gap)


@pytest.mark.parametrize(("loss", "said"), [("huber", "do not rely on it"), ("mm", "leverage 1")])
def test_a_level_whose_two_rows_disagree(loss, said):
    case = problem("levels", 300, seed=0)
    case.data["g"][:2] = 9
    case.data["y"][:2] = -50, 50
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = case.fit(loss)
    assert any(said in str(each.message) for each in caught)
    assert (fit.se[:-1] < 0.3).all()


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["huber", "mm", "median"])
def test_a_sparse_matrix_is_as_its_array(loss):
    X, y, _ = spoiled(1_001, 2, "none", seed=0)
    X[X < 0] = 0
    with sampled():
        found, expected = (lineal.fit_arrays(each, y, loss=loss) for each in (csc_array(X), X))
    assert_allclose(found.coef, expected.coef, rtol=1e-9)
    assert_allclose(found.se, expected.se, rtol=1e-8)


@pytest.mark.slow
@both_losses
@either_way
@pytest.mark.parametrize("shape", ["mostly_exact", "zero_inflated"])
def test_a_scale_of_0_is_refused(loss, shape, size):
    case = problem(shape, 1_000, seed=0)
    if shape == "zero_inflated":
        case.data["y"][:700] = 0
    with sampled(size), pytest.raises(lineal.DataError, match="robust scale is 0"):
        case.fit(loss)


@both_losses
@pytest.mark.parametrize("y", [[1, 5], [3, 3, 3, 3, 3], [0, 2, 4, 6, 8]])
def test_a_perfect_fit_is_refused(loss, y):
    with pytest.raises(lineal.DataError, match="robust scale is 0"):
        lineal.fit("y ~ x", {"x": list(range(len(y))), "y": y}, loss=loss)


@pytest.mark.parametrize(
    ("loss", "limit"),
    [("huber", "huber._MOST_PASSES"), ("mm", "bisquare._MOST_STEPS")],
)
def test_a_fit_that_stops_short_says_so(loss, limit, monkeypatch):
    monkeypatch.setattr(f"lineal.solvers.losses.{limit}", 1)
    with sampled(30), pytest.warns(lineal.LinealWarning, match="did not converge"):
        fit = problem("plain", 2_000, seed=0).fit(loss)
    assert not fit.solver.converged and fit.digits == 0
