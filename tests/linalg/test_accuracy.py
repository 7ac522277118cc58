"""Hard problems, against exact rational arithmetic."""

from functools import cache

import exact
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lineal

pytestmark = pytest.mark.filterwarnings("ignore:.*(nearly|Columns):lineal.LinealWarning")
N = 600


def powers(x, degree):
    return [exact.rational(x) ** k for k in range(degree + 1)]


def timestamps(rng):
    t = 1.7e9 + rng.uniform(0, 3600, N)
    return "y ~ t", {"t": t, "y": 3 + 1e-3 * (t - 1.7e9) + rng.normal(size=N)}, powers(t, 1)


def quintic_in_a_timestamp(rng):
    t = 1.7e9 + rng.uniform(0, 1000, N)
    y = np.sin((t - 1.7e9) / 200) + rng.normal(size=N) / 100
    return "y ~ poly(t, 5, raw=True)", {"t": t, "y": y}, powers(t, 5)


def quartic_in_a_year(rng):
    year = rng.integers(1990, 2025, N)
    data = {"year": year, "y": (year - 2000.0) ** 3 / 100 + rng.normal(size=N)}
    return "y ~ year + I(year**2) + I(year**3) + I(year**4)", data, powers(year, 4)


def powers_out_of_order(rng):
    _, data, (one, x, square, cube, _) = quartic_in_a_year(rng)
    return "y ~ I(year**3) + year + I(year**2)", data, [one, cube, x, square]


def power_without_its_lower_terms(rng):
    _, data, (one, x, _, cube, _) = quartic_in_a_year(rng)
    return "y ~ year + I(year**3)", data, [one, x, cube]


def interaction_far_from_zero(rng):
    a, b = 1e8 + rng.normal(size=N), -3e6 + rng.normal(size=N)
    data = {"a": a, "b": b, "y": (a - 1e8) * (b + 3e6) + rng.normal(size=N)}
    return "y ~ a*b", data, [np.ones(N), a, b, exact.rational(a) * exact.rational(b)]


def slopes_by_level_far_from_zero(rng):
    _, data, (one, t) = timestamps(rng)
    data["g"] = rng.choice(["a", "b"], N)
    return "y ~ g:t", data, [one, t * (data["g"] == "a"), t * (data["g"] == "b")]


def levels_far_apart(rng):
    g = rng.choice(["a", "b"], N)
    x = rng.normal(size=N) + 1e7 * (g == "b")
    data = {"g": g, "x": x, "y": x + rng.normal(size=N)}
    return "y ~ g*x", data, [np.ones(N), 1.0 * (g == "b"), x, x * (g == "b")]


def no_intercept_far_from_zero(rng):
    a, b = 1e9 + rng.normal(size=(2, N))
    return "y ~ 0 + a + b", {"a": a, "b": b, "y": a - b + rng.normal(size=N)}, [a, b]


def huge_and_tiny(rng):
    a, b = rng.normal(5, 1, N) * 1e150, rng.normal(5, 1, N) * 1e-150
    y = a * 1e-150 + b * 1e150 + rng.normal(size=N)
    columns = [np.ones(N), a, b, exact.rational(a) * exact.rational(b)]
    return "y ~ a*b", {"a": a, "b": b, "y": y}, columns


def huge_response(rng):
    x = rng.normal(size=N) * 1e-100
    return "y ~ x", {"x": x, "y": x * 1e280 + rng.normal(size=N) * 1e180}, powers(x, 1)


def near_perfect(rng, noise=1e-10):
    a, b = rng.normal(size=(2, N))
    data = {"a": a, "b": b, "y": 1 + 2 * a + noise * rng.normal(size=N)}
    return "y ~ a + b", data, [np.ones(N), a, b]


def perfect_but_for_the_last_digits(rng):
    return near_perfect(rng, 1e-13)


def near_collinear(rng):
    a = rng.normal(size=N)
    b = a + 1e-8 * rng.normal(size=N)
    return "y ~ a + b", {"a": a, "b": b, "y": a + rng.normal(size=N)}, [np.ones(N), a, b]


def extreme_weights(rng):
    formula, data, columns = near_perfect(rng, 1)
    return (
        formula,
        data | {"w": 10.0 ** rng.uniform(-150, 150, 1) * 10 ** rng.uniform(-12, 12, N)},
        columns,
    )


def one_overwhelming_weight(rng):
    formula, data, columns = near_perfect(rng, 1)
    return formula, data | {"w": np.where(np.arange(N) == 7, 1e22, 1)}, columns


def a_start_unlike_the_rest(rng):
    early = np.arange(N) < N // 6
    x = np.where(early, 1e-9 * rng.normal(size=N), 1e7 + rng.normal(size=N))
    data = {
        "x": x,
        "y": np.where(early, 0, x - 1e7) + rng.normal(size=N),
        "w": np.where(early, 1e-18, 1),
    }
    return "y ~ x + I(x**2)", data, powers(x, 2)


def a_rare_huge_value(rng):
    x = rng.normal(size=N) * 1e-100
    x[301] = 1e100
    return "y ~ x", {"x": x, "y": rng.normal(size=N)}, powers(x, 1)


def few_inexact_values(rng):
    a, b = rng.choice([0.1, 0.7], N), rng.choice([1 / 3, 0.9, 1.3], N)
    data = {"a": a, "b": b, "y": a + rng.choice([-0.03, 0.03], N), "w": np.full(N, 0.3)}
    return "y ~ a + b", data, [np.ones(N), a, b]


PROBLEMS = [
    timestamps, quintic_in_a_timestamp, quartic_in_a_year, powers_out_of_order,
    power_without_its_lower_terms, interaction_far_from_zero, slopes_by_level_far_from_zero,
    levels_far_apart, no_intercept_far_from_zero, huge_and_tiny, huge_response, near_perfect,
    perfect_but_for_the_last_digits, near_collinear, extreme_weights, one_overwhelming_weight,
    a_start_unlike_the_rest, a_rare_huge_value, few_inexact_values,
]  # fmt: skip


@cache
def posed(problem, repeats=1):
    formula, data, columns = problem(np.random.default_rng(1))
    truth = exact.solve(columns, data["y"], data.get("w"), repeats)
    return formula, pl.DataFrame(data), "w" if "w" in data else None, truth


def check(fit, truth):
    digits = truth.digits(fit.coef)
    assert digits >= 10
    assert 9 <= fit.digits <= digits + 0.5
    assert_allclose(fit.se, truth.se, rtol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("problem", PROBLEMS)
def test_by_default(problem, kernels):
    formula, data, weights, truth = posed(problem)
    check(lineal.fit(formula, data, weights=weights), truth)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_from_the_fast_path(problem, kernels, fast_path):
    formula, data, weights, truth = posed(problem)
    check(lineal.fit(formula, data, weights=weights), truth)


@pytest.mark.slow
@pytest.mark.parametrize("problem", PROBLEMS)
def test_in_small_batches(problem, fast_path, batches_of):
    formula, data, weights, truth = posed(problem)
    with batches_of(50):
        check(lineal.fit(formula, data, weights=weights), truth)
        check(lineal.fit(formula, data.lazy(), weights=weights), truth)


@pytest.mark.slow
@pytest.mark.parametrize(
    "problem", [timestamps, quartic_in_a_year, near_perfect, few_inexact_values]
)
def test_at_a_size_that_takes_the_fast_path(problem):
    """Repeating rows is the worst case, since their rounding errors repeat too."""
    formula, data, weights, truth = posed(problem, 45_000)
    part = pl.concat([data] * 1000, rechunk=True)
    check(lineal.fit(formula, pl.concat([part] * 45, rechunk=False), weights=weights), truth)


@pytest.mark.slow
@pytest.mark.parametrize("width", [10, 200])
def test_ordinary_data_stays_on_the_fast_path(width):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * 10**8 // width**2, width))
    y = X @ rng.normal(size=width) + 0.1 * rng.normal(size=len(X))
    fit, careful = lineal.fit_arrays(X, y), lineal.fit_arrays(X, y, precision="extended")
    assert not fit._model.solution.summary.extended
    assert careful.digits == 15
    errors = abs(fit.coef - careful.coef) / np.maximum(abs(careful.coef), careful.se)
    assert errors.max() < 10**-fit.digits
    assert_allclose(fit.se, careful.se, rtol=1e-10)


PATTERNS = {
    "continuous": lambda rng, n: rng.normal(size=(n, 4)),
    "heavy tails": lambda rng, n: rng.standard_t(3, size=(n, 4)),
    "rounded": lambda rng, n: rng.normal(size=(n, 4)).round(1),
    "a short cycle": lambda rng, n: np.tile(rng.normal(size=(64, 4)), (n // 64, 1)),
    "long runs": lambda rng, n: rng.normal(size=(100, 4)).repeat(n // 100, axis=0),
}


@pytest.mark.slow
@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("weight", [None, 0.3])
def test_the_fast_path_never_claims_more_digits_than_it_has(kernels, fast_path, pattern, weight):
    table = PATTERNS[pattern](np.random.default_rng(0), 64_000)
    X, y = table[:, :3], table @ [3, 0, 7, 0.3]
    weights = weight and np.full(len(y), weight)
    fit = lineal.fit_arrays(X, y, weights=weights)
    careful = lineal.fit_arrays(X, y, weights=weights, precision="extended")
    assert not fit._model.solution.summary.extended
    errors = abs(fit.coef - careful.coef) / np.maximum(abs(careful.coef), careful.se)
    assert errors.max() <= min(1e-10, 10 ** (0.5 - fit.digits))


def test_a_merge_that_cannot_be_sure_says_so(fast_path):
    """Float64 summaries of easy fits, whose sum is a hard one."""
    rng = np.random.default_rng(0)
    parts = []
    for shift in (0, 1e6):
        a, b = rng.normal(size=(2, 500)) + shift
        parts.append(lineal.fit_arrays(np.column_stack([a, b]), a - b + rng.normal(size=500)))
    with pytest.warns(lineal.LinealWarning, match='precision="extended"'):
        assert lineal.merge(parts).digits < 9


def test_lost_digits_are_reported():
    rng = np.random.default_rng(0)
    weights = np.where(np.arange(500) < 2, 1e26, 1)
    with pytest.warns(lineal.LinealWarning, match="correct digits"):
        fit = lineal.fit_arrays(rng.normal(size=(500, 3)), rng.normal(size=500), weights=weights)
    assert fit.digits < 9


def test_a_coefficient_beyond_float64_is_refused():
    x = np.array([1, 2, 3, 5]) * 1e-200
    with pytest.raises(lineal.DataError, match="x0.*1e400.*units"):
        lineal.fit_arrays(x, x * 1e200 * 1e200)


def test_clustered_errors_on_a_year_and_its_square():
    rng = np.random.default_rng(0)
    year, firm = rng.integers(2000, 2021, 300), rng.integers(0, 40, 300)
    y = (year - 2010.0) ** 2 / 20 + rng.normal(size=40)[firm] + rng.normal(size=300)
    X = np.column_stack(powers(year, 2))
    truth = exact.solve(list(X.T), y)
    scores = X * (exact.rational(y) - X.dot(truth.coef))[:, None]
    sums = np.array([scores[firm == g].sum(axis=0) for g in range(40)]).dot(truth.bread)
    expected = [exact.root(v * 40 * 299 / 39 / 297) for v in (sums * sums).sum(axis=0)]
    data = {"y": y, "year": year, "firm": firm}
    fit = lineal.fit("y ~ year + I(year**2)", data, vcov=lineal.Cluster("firm"))
    assert_allclose(fit.se, expected, rtol=1e-12)
