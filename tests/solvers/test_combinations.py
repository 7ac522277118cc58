"""Every solver, through the features that are built on a fit."""

import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot

import lineal

BOUNDS = {"qr": 1e-6, "pinv": 1e-6, "gd": 1e-3, "lsmr": 1e-3, "sgd": 0.5}
pytestmark = pytest.mark.parametrize("solver", BOUNDS)

rng = np.random.default_rng(0)
x, g, e = rng.normal(100, 5, 200), rng.choice(list("abc"), 200), rng.normal(size=(2, 200))
DATA = pl.DataFrame(
    {"y": 2 * x + (g == "b") + e[0], "v": e[1] - x, "x": x, "g": g, "k": np.arange(200) % 2}
)


def assert_near(fit, exact, solver):
    assert (fit.solver.name, fit.terms, fit.n) == (solver, exact.terms, exact.n)
    assert (abs(fit.coef - exact.coef) / exact.se).max() < BOUNDS[solver]


@pytest.mark.filterwarnings("ignore:There are cautions")
def test_groups(solver):
    few = DATA.head(3).with_columns(k=pl.Series([2, 3, 3]), g=pl.lit("a"))
    fits = lineal.fit_groups("y ~ x + g", pl.concat([DATA, few]), by="k", solver=solver)
    for k in (0, 1):
        assert_near(fits[k], lineal.fit("y ~ x + g", DATA.filter(k=k)), solver)
    table = fits.table().filter(term="Intercept")
    assert table["status"].to_list() == ["ok", "ok", "no_residual_df", "no_residual_df"]
    assert table["se"].null_count() == (4 if solver in ("sgd", "lsmr") else 2)


@pytest.mark.slow
def test_a_response_saved_scored_drawn_and_reported(solver, tmp_path):
    fits = lineal.fit_many("v + y ~ x + g", DATA, solver=solver)
    for response, fit in fits.items():
        assert_near(fit, lineal.fit(f"{response} ~ x + g", DATA), solver)
    fits["y"].save(tmp_path / "model.json")
    loaded = lineal.load(tmp_path / "model.json")
    fitted = np.column_stack([np.ones(200), x, g == "b", g == "c"]) @ loaded.coef
    assert loaded.score(DATA).mse == pytest.approx(np.mean((DATA["y"].to_numpy() - fitted) ** 2))
    assert loaded.plot(DATA).axes[0].get_xlabel() == "x"
    pyplot.close()
    if solver == "sgd":  # a report is slow to draw, and this one has the least to go on
        loaded.report(DATA, tmp_path / "report.html")
        assert "sgd" in (tmp_path / "report.html").read_text(encoding="utf-8")
