"""Every solver, with its defaults, on every kind of problem and source."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline

import lineal
from lineal.solvers.matrix import chunks as store

BOUNDS = {"normal": 1e-6, "qr": 1e-6, "pinv": 1e-6, "gd": 1e-3, "lsmr": 1e-3, "sgd": 0.5}
every_solver = pytest.mark.parametrize("solver", BOUNDS)


def unscaled(n, p=6, seed=0, correlation=0.5):
    """X, y, and the unit columns that X was made from, with their scales and means."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, p)) + correlation * rng.normal(size=(n, 1))
    scales = np.geomspace(1e-3, 1e6, p)
    means = scales * rng.uniform(50, 1000, p)
    return z * scales + means, 7 + z @ rng.normal(size=p) + rng.normal(size=n)


def by_lapack(X, y, w=None, intercept=True):
    """Coefficients and standard errors, by LAPACK on centred and scaled columns."""
    w = np.ones(len(y)) if w is None else w
    mean = np.average(X, axis=0, weights=w) * intercept
    scale = np.sqrt(np.square(X - mean).mean(axis=0))
    z = (X - mean) / scale
    back = np.diag(1 / scale)
    if intercept:
        z = np.column_stack([np.ones(len(y)), z])
        back = np.diag(np.append(1, 1 / scale))
        back[0, 1:] = -mean / scale
    q, r = np.linalg.qr(z * np.sqrt(w)[:, None])
    theta = np.linalg.solve(r, q.T @ (y * np.sqrt(w)))
    variance = w @ (y - z @ theta) ** 2 / (len(y) - len(theta))
    return back @ theta, np.linalg.norm(back @ np.linalg.inv(r), axis=1) * np.sqrt(variance)


def dummies(labels, reference=True):
    return (labels[:, None] == np.unique(labels)[int(reference) :]).astype(float)


def orthonormal_powers(x, degree):
    """R's poly: the powers orthonormalised in turn, each with a positive leading coefficient."""
    q, r = np.linalg.qr(np.vander(x - x.mean(), degree + 1, increasing=True))
    return (q * np.sign(r.diagonal()))[:, 1:]


def cubic_splines(x, df):
    """R's bs: knots at equally spaced quantiles, and without the first function."""
    knots = np.pad(np.quantile(x, np.linspace(0, 1, df - 1)), 3, mode="edge")
    return BSpline.design_matrix(x, knots, 3).toarray()[:, 1:]


BY_HAND = {
    "y ~ x + year": lambda d: [d["x"], d["year"]],
    "y ~ x + g": lambda d: [d["x"], dummies(d["g"])],
    "y ~ year + I(year**2) + I(year**3) + x": lambda d: [d["year"][:, None] ** [1, 2, 3], d["x"]],
    "y ~ poly(year, 2) + g + x": lambda d: [
        orthonormal_powers(d["year"], 2),
        dummies(d["g"]),
        d["x"],
    ],
    "y ~ poly(year, 3) + g * x + offset(o)": lambda d: [
        orthonormal_powers(d["year"], 3),
        dummies(d["g"]),
        d["x"],
        dummies(d["g"]) * d["x"][:, None],
    ],
    "y ~ g + g:year + gappy": lambda d: [
        dummies(d["g"]),
        d["gappy"],
        dummies(d["g"], reference=False) * d["year"][:, None],
    ],
    "y ~ 0 + x + year + o": lambda d: [d["x"], d["year"], d["o"]],
    "y ~ 0 + g + x:year": lambda d: [dummies(d["g"], reference=False), d["x"] * d["year"]],
    "y ~ C(k) + g + x + bs(year, df=5)": lambda d: [
        dummies(d["k"]),
        dummies(d["g"]),
        d["x"],
        cubic_splines(d["year"], 5),
    ],
    "y ~ 1": lambda d: [np.empty((len(d["y"]), 0))],
}
"""Each formula's columns, other than the intercept, built without lineal."""


def outside_answer(formula, table, weights=None, frequency=None, where=None):
    """A formula's coefficients, standard errors, count of rows and R², without lineal."""
    if where:
        table = table.sql(f"select * from self where {where}")
    if "gappy" in formula:
        table = table.drop_nulls("gappy")
    if frequency:
        table = table[np.arange(len(table)).repeat(table[frequency])]
    data = {name: table[name].to_numpy() for name in table.columns}
    X = np.column_stack(BY_HAND[formula](data))
    y = data["y"] - data["o"] * ("offset(o)" in formula)
    w = data[weights] if weights else np.ones(len(y))
    intercept = "~ 0" not in formula
    coef, se = by_lapack(X, y, w, intercept)
    residuals = y - X @ coef[int(intercept) :] - coef[0] * intercept
    total = w @ (y - np.average(y, weights=w) * intercept) ** 2
    return coef, se, len(y), 1 - w @ residuals**2 / total


def assert_near(fit, coef, se, solver):
    assert fit.solver.name == solver and fit.solver.converged
    assert (abs(fit.coef - coef) / se).max() < BOUNDS[solver]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    n = 3000
    year, g = rng.uniform(1990, 2020, n), rng.choice(list("abcd"), n, p=[0.02, 0.5, 0.3, 0.18])
    x, o = rng.normal(5e5, 1e3, n), rng.normal(100, 3, n)
    y = 0.02 * (year - 2000) ** 2 + 1e-3 * x + (g == "b") * 2 + o + rng.normal(size=n)
    columns = {"y": y, "year": year, "x": x, "g": g, "o": o, "w": rng.uniform(0.2, 5, n)}
    columns |= {"f": rng.integers(0, 4, n), "k": rng.integers(0, 80, n).astype(str)}
    return pl.DataFrame(columns).with_columns(gappy=pl.when(pl.col("w") > 0.5).then("x"))


@every_solver
@pytest.mark.parametrize(("n", "p"), [(12, 2), (200, 6), (20_000, 10), (5_000, 40)])
def test_unscaled_columns(solver, n, p):
    X, y = unscaled(n, p)
    assert_near(lineal.fit_arrays(X, y, solver=solver), *by_lapack(X, y), solver)


@pytest.mark.slow
@every_solver
@given(st.integers(0, 10_000), st.integers(20, 300), st.integers(1, 5), st.sampled_from([0, 1, 30]))
def test_random_weighted_problems(solver, seed, n, p, correlation):
    X, y = unscaled(n, p, seed, correlation)
    w = np.random.default_rng(seed).uniform(0.1, 3, n)
    assert_near(lineal.fit_arrays(X, y, weights=w, solver=solver), *by_lapack(X, y, w), solver)


@pytest.mark.slow
@every_solver
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + year", {}),
        ("y ~ year + I(year**2) + I(year**3) + x", {"weights": "w"}),
        ("y ~ poly(year, 3) + g * x + offset(o)", {"where": "w > 1"}),
        ("y ~ g + g:year + gappy", {"frequency": "f"}),
        ("y ~ 0 + x + year + o", {}),
        ("y ~ 0 + g + x:year", {"weights": "w", "frequency": "f"}),
        ("y ~ C(k) + g + x + bs(year, df=5)", {}),
        ("y ~ 1", {}),
    ],
)
def test_formulas(solver, formula, options, table):
    coef, se, n, r2 = outside_answer(formula, table, **options)
    fit = lineal.fit(formula, table, solver=solver, **options)
    assert (len(fit.terms), fit.n) == (len(coef), n)
    assert_near(fit, coef, se, solver)
    assert fit.r2 == pytest.approx(r2, abs=1e-3 if solver == "sgd" else 1e-9)


@every_solver
def test_rss_is_that_of_the_coefficients_returned(solver):
    X, y = unscaled(500)
    X[3, 1], w = np.nan, np.arange(500) % 4
    fit = lineal.fit_arrays(X, y, weights=w, solver=solver)
    fitted = fit.coef[0] + X @ fit.coef[1:]
    assert (fit.n, fit.n_dropped) == (374, 1)
    assert fit.rss == pytest.approx(np.nansum(w * (y - fitted) ** 2), rel=1e-10)
    with pytest.warns(lineal.LinealWarning):
        np.testing.assert_allclose(fit.predict(X), fitted, atol=1e-9)


@pytest.mark.slow
@every_solver
@pytest.mark.parametrize("width", [5, 90])
@pytest.mark.parametrize("intercept", [True, False])
def test_sparse_and_dense_agree(solver, width, intercept):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(3000, width)) * (rng.random((3000, width)) < 0.1)
    X[:, 2] = rng.normal(1e5, 1, 3000)
    y = X @ rng.normal(size=width) + rng.normal(size=3000)
    X *= np.geomspace(1e-3, 1e6, width)
    coef, se = by_lapack(X, y, intercept=intercept)
    fit = lineal.fit_arrays(sp.csc_array(X), y, intercept=intercept, solver=solver)
    assert_near(fit, coef, se, solver)
    assert not fit.predict_frame(sp.csr_array(X))["extrapolated"].any()
    if width == 5:
        dense = lineal.fit_arrays(X, y, intercept=intercept, solver=solver)
        assert (abs(fit.coef - dense.coef) / se).max() < 1e-5


@pytest.mark.slow
@every_solver
@pytest.mark.parametrize("kind", ["csv", "iterator"])
def test_sorted_sources_larger_than_the_store(solver, kind, table, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MEMORY_CELLS", 2000)
    monkeypatch.setattr(store, "CHUNK_CELLS", 4000)
    rows, formula = table.sort("year"), "y ~ poly(year, 2) + g + x"
    rows.write_csv(tmp_path / "rows.csv")
    data = tmp_path / "rows.csv" if kind == "csv" else rows.iter_slices(500)
    coef, se, *_ = outside_answer(formula, table)
    assert_near(lineal.fit(formula, data, solver=solver), coef, se, solver)


@every_solver
def test_dask(solver, table):
    dask_frames = pytest.importorskip("dask.dataframe")
    frame = dask_frames.from_pandas(table.to_pandas(), npartitions=3)
    if solver in ("sgd", "lsmr"):
        with pytest.raises(lineal.UnavailableError, match=f"{solver} goes through the rows"):
            lineal.fit("y ~ x + g", frame, solver=solver)
    else:
        coef, se, *_ = outside_answer("y ~ x + g", table)
        assert_near(lineal.fit("y ~ x + g", frame, solver=solver), coef, se, solver)


@every_solver
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e160, 1e100), (1e-170, 1e-100), (1, 1e170)])
def test_extreme_units(solver, x_unit, y_unit):
    X, y = unscaled(100, 2)
    coef, se = by_lapack(X, y)
    units = y_unit / np.array([1, x_unit, x_unit])
    fit = lineal.fit_arrays(X * x_unit, y * y_unit, solver=solver)
    assert_near(fit, coef * units, se * units, solver)


@every_solver
@pytest.mark.parametrize(("intercept", "slope"), [(0, 2), (5, 0), (0, 0)])
def test_perfect_lines(solver, intercept, slope):
    x = 100 * np.arange(12)
    fit = lineal.fit_arrays(x, intercept + slope * x, solver=solver)
    assert fit.solver.converged
    np.testing.assert_allclose(fit.coef, [intercept, slope], atol=1e-6)


@pytest.mark.parametrize("solver", ["normal", "qr", "gd", "sgd", "lsmr"])
@pytest.mark.parametrize("n", [50, 5000])
def test_redundant_columns_are_named(solver, n):
    X, y = unscaled(n, 3)
    wider = np.column_stack([X, 2 * X[:, 1], np.full(n, 5.0)])
    with pytest.warns(lineal.LinealWarning) as caught:
        fit = lineal.fit_arrays(wider, y, solver=solver)
    said = " ".join(str(warning.message) for warning in caught)
    assert "x3" in said and "x4" in said and fit.solver.converged
    coef, _ = by_lapack(X, y)
    assert fit.rss == pytest.approx(np.square(y - coef[0] - X @ coef[1:]).sum(), rel=1e-3)


@every_solver
@pytest.mark.parametrize("formula", ["y ~ year", "y ~ x + g"])
def test_saved_fits_keep_their_history(solver, formula, table, tmp_path):
    fit = lineal.fit(formula, table, solver=solver)
    fit.save(tmp_path / "model.json")
    loaded = lineal.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict(table), fit.predict(table))
    np.testing.assert_array_equal(loaded.solver.history.loss, fit.solver.history.loss)
    assert len(fit.solver.history.loss) == fit.solver.iterations
    assert str(loaded) == str(fit)
