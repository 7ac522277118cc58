"""Absorbed slopes, against explicit dummies and fixest."""

import datetime
import json
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import REFERENCE, needs_reference

import lineal
from lineal.solvers.panel import slope_system

pytestmark = pytest.mark.filterwarnings("ignore::lineal.LinealWarning")

# What follows the bar, and its columns: each is a label's dummies, perhaps times a number.
DESIGNS = {
    "id[t]": ["id", "id*t"],
    "id[t, s]": ["id", "id*t", "id*s"],
    "id[[t]]": ["one", "id*t"],
    "id[[t]] + id": ["id", "id*t"],
    "id[t] + t": ["id", "id*t", "t"],
    "id[[s]] + t": ["id*s", "t"],
    "id[[s]] + g[[t]]": ["one", "id*s", "g*t"],
    "region[[t]] + id + t": ["region*t", "id", "t"],
    "id[s] + g[t, s]": ["id", "id*s", "g", "g*t", "g*s"],
    "region^g[s] + id": ["cell", "cell*s", "id"],
}


def panel(seed=0, n=400, units=25):
    rng = np.random.default_rng(seed)
    unit = rng.integers(units, size=n)
    t = rng.integers(6, size=n).astype(float)
    t[unit == 0] = 3  # No slope.
    s, x, z, e = rng.normal(size=(4, n))
    s[unit == 1] = 2 * t[unit == 1] + 1  # One slope of two.
    g = rng.integers(3, size=n)
    d = z + e + rng.normal(size=n)
    y = x + d + np.sin(unit) * t + np.cos(unit) + e
    columns = {"id": unit, "region": unit % 4, "g": g, "cell": unit % 4 * 3 + g, "one": 0 * g}
    weights = {"w": rng.uniform(0.5, 2, n), "f": rng.integers(1, 4, n)}
    return pl.DataFrame(columns | weights | {"t": t, "s": s, "x": x, "z": z, "d": d, "y": y})


def dummies(data, effects):
    blocks = []
    for each in DESIGNS[effects]:
        label, _, number = each.partition("*")
        labels = data[label].to_numpy()
        block = labels[:, None] == np.unique(labels)
        blocks.append(block * (data[number].to_numpy()[:, None] if number else 1.0))
    return np.hstack(blocks)


def explicit(data, effects, weights=None):
    """The coefficient of x, its classical error, the rank and the fitted values."""
    root = np.sqrt(data[weights].to_numpy()) if weights else np.ones(len(data))
    u, values, _ = np.linalg.svd(dummies(data, effects) * root[:, None], full_matrices=False)
    u = u[:, values > 1e-10 * values[0]]
    x, y = (v - u @ (u.T @ v) for v in data.select("x", "y").to_numpy().T * root)
    coef = x @ y / (x @ x)
    e = y - coef * x
    rank = u.shape[1] + 1
    se = np.sqrt(e @ e / (len(e) - rank) / (x @ x))
    return coef, se, rank, data["y"].to_numpy() - e / root


def with_dummies(data, effects):
    """The data with the dummies as columns, and their sum for a formula."""
    columns = pl.from_numpy(dummies(data, effects))
    return data.hstack(columns), " + ".join(columns.columns)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 1000),
    effects=st.sampled_from(list(DESIGNS)),
    units=st.integers(5, 30),
    weights=st.sampled_from([None, "w"]),
)
def test_slopes_are_explicit_dummies(seed, effects, units, weights):
    data = panel(seed, 130, units)
    fit = lineal.fit(f"y ~ x | {effects}", data, weights=weights, singletons="keep")
    coef, se, rank, fitted = explicit(data, effects, weights)
    assert fit.rank == rank
    assert_allclose([fit.coef[-1], fit.se[-1]], [coef, se], rtol=1e-9)
    assert_allclose(fit.predict(data), fitted, atol=1e-8)


@pytest.mark.parametrize("effects", DESIGNS)
@pytest.mark.parametrize("most_dense", [0, 1000])
@pytest.mark.slow
def test_many_rows(effects, most_dense, monkeypatch):
    monkeypatch.setattr(slope_system, "_MOST_DENSE", most_dense)
    monkeypatch.setattr("lineal.solvers.panel.within._SMALL", 0)
    data = panel(n=3000, units=300)
    fit = lineal.fit(f"y ~ x | {effects}", data, singletons="keep")
    coef, _, rank, fitted = explicit(data, effects)
    assert fit.rank >= rank
    assert_allclose(fit.coef[-1], coef, rtol=1e-11)
    assert_allclose(fit.predict(data), fitted, atol=1e-6)


@needs_reference
@pytest.mark.parametrize(("name", "rtol"), [("unit_trends", 1e-7), ("unit_trends_clustered", 5e-3)])
def test_fixest(name, rtol):
    cases = json.loads((REFERENCE / "r" / "models.json").read_text())
    case = next(case for case in cases if case["name"] == name)
    vcov = case["options"]["vcov"]
    vcov = vcov if vcov == "iid" else lineal.Cluster(*vcov["cluster"])
    fit = lineal.fit(case["formula"], REFERENCE / "r" / "data" / case["data"], vcov=vcov)
    assert fit.n == case["expect"]["n"]
    assert_allclose(fit.coef, case["expect"]["coef"], rtol=1e-7)
    assert_allclose(fit.se, case["expect"]["se"], rtol=rtol)


@pytest.mark.parametrize("effects", ["id[t]", "id[t] + t", "region[[t]] + id + t"])
def test_a_far_origin_costs_no_digits(effects):
    data = panel()
    near = lineal.fit(f"y ~ x | {effects}", data)
    start = datetime.datetime(2020, 1, 1)
    days = pl.duration(days=pl.col("t").cast(int))
    for t in (pl.col("t") + 1.7e12, pl.lit(start.date()) + days, pl.lit(start) + days):
        moved = data.with_columns(t=t)
        far = lineal.fit(f"y ~ x | {effects}", moved)
        assert_allclose([far.coef, far.se], [near.coef, near.se], rtol=1e-13)
        assert_allclose(far.predict(moved), near.predict(data), atol=1e-11)


def test_a_curve_in_the_year():
    data = panel().with_columns(year=pl.col("t") + 2015)
    near = lineal.fit("y ~ x | id[t, I(t**2)]", data)
    far = lineal.fit("y ~ x | id[year, I(year**2)]", data)
    assert far.rank == near.rank
    assert abs(far.coef[0] / near.coef[0] - 1) < 10**-far.digits < 1e-10


@pytest.mark.parametrize("effects", ["id[t]", "id[[t]]", "id[t] + t"])
@pytest.mark.parametrize("terms", ["x + C(g) | {}", "x | {} | d ~ z"])
def test_robust_errors_and_instruments(effects, terms):
    data, columns = with_dummies(panel(), effects)
    before, _, after = terms.partition(" | {}")
    vcovs = ["iid", "HC1"] + ["HC3"] * (not after and "+" not in effects)
    for vcov in vcovs:
        fit = lineal.fit("y ~ " + terms.format(effects), data, weights="w", vcov=vcov)
        plain = lineal.fit(f"y ~ {before} + {columns}{after}", data, weights="w", vcov=vcov)
        own = [j for j, name in enumerate(fit.terms) if name != "Intercept"]
        theirs = [list(plain.terms).index(fit.terms[j]) for j in own]
        assert_allclose(fit.coef[own], plain.coef[theirs], rtol=1e-9)
        assert_allclose(fit.se[own], plain.se[theirs], rtol=1e-9)
        assert_allclose(fit.r2, plain.r2, rtol=1e-9)
        assert_allclose(fit.predict(data), plain.predict(data), atol=1e-8)


@pytest.mark.parametrize("terms", ["x", "0 + x", "0 + C(g)"])
def test_slopes_alone_leave_the_intercept_to_the_formula(terms):
    data = panel()
    fit = lineal.fit(f"y ~ {terms} | id[[s]]", data, vcov=lineal.Cluster("id"))
    plain = lineal.fit(f"y ~ {terms} + i(id, s)", data, vcov=lineal.Cluster("id"))
    count = len(fit.coef)
    assert_allclose([fit.coef, fit.se], [plain.coef[:count], plain.se[:count]], rtol=1e-9)
    assert_allclose(fit.fixed_effects()["effect"], plain.coef[count:], rtol=1e-8)
    assert_allclose([fit.r2, fit.sigma], [plain.r2, plain.sigma])


def test_a_lone_row_stays_if_its_level_has_only_a_slope():
    lone = panel().head(1).with_columns(id=pl.lit(99, pl.Int64), s=0.0)
    data = pl.concat([panel(), lone])
    assert lineal.fit("y ~ x | id[[s]] + t", data).n == len(data)
    assert lineal.fit("y ~ x | id[s] + t", data).n_singletons == 1


def test_frequency_where_and_gaps():
    data = panel().with_columns(s=pl.when(pl.col("z") < 1).then("s"))
    fit = lineal.fit("y ~ x | id[s] + t", data, frequency="f", where="g > 0", vcov="HC1")
    kept = data.drop_nulls().filter(pl.col("g") > 0)
    repeated = kept[np.repeat(np.arange(len(kept)), kept["f"])]
    plain = lineal.fit("y ~ x | id[s] + t", repeated, vcov="HC1")
    assert_allclose([fit.coef, fit.se], [plain.coef, plain.se], rtol=1e-10)


@pytest.mark.slow
def test_files_dask_and_many_fits(tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    data = panel()
    formula = "y ~ x | id[t, s] + g[s]"
    vcov = lineal.Cluster("id")
    whole = lineal.fit(formula, data, vcov=vcov)
    for i, part in enumerate(data.iter_slices(150)):
        part.write_csv(tmp_path / f"{i}.csv")
    fits = [
        lineal.fit(formula, str(tmp_path / "*.csv"), vcov=vcov),
        lineal.fit(formula, dask.from_pandas(data.to_pandas(), npartitions=3), vcov=vcov),
        lineal.fit_many("d + " + formula, data, vcov=vcov)["y"],
        lineal.fit_groups(formula, data, by="one", vcov=vcov)[0],
        lineal.fit(formula, data).with_vcov(vcov, data),
    ]
    for fit in fits:
        assert_allclose([fit.coef, fit.se], [whole.coef, whole.se], rtol=1e-10)
        assert_allclose(fit.predict(data), whole.predict(data), atol=1e-9)


def test_the_first_stage_keeps_the_slopes():
    data = panel()
    stage = lineal.fit("y ~ x | id[t, I(s**2), log(w)] + g[[s]] | d ~ z", data).first_stage["d"]
    plain = lineal.fit("d ~ z + x | id[t, I(s**2), log(w)] + g[[s]]", data)
    assert_allclose(stage.predict(data), plain.predict(data), atol=1e-9)


@pytest.mark.parametrize("effects", ["id[t, s]", "id[t] + t", "region[[t]] + id + t"])
def test_the_table_of_effects_gives_the_predictions(effects):
    data = panel().with_columns(pl.col("t").cast(int) + 2000)
    fit = lineal.fit(f"y ~ x | {effects}", data)
    total = fit.coef[0] * data["x"].to_numpy()
    for (name,), table in fit.fixed_effects().fill_nan(0).group_by("factor"):
        label, _, number = name.rstrip("]").partition("[")
        own = data[label].cast(str).replace_strict(table["level"], table["effect"]).to_numpy()
        total += own * (data[number].to_numpy() if number else 1)
    assert_allclose(total, fit.predict(data), atol=1e-8)


@pytest.mark.parametrize("effects", DESIGNS)
def test_saving_and_pickling(effects, tmp_path):
    data = panel()
    fit = lineal.fit(f"y ~ x + t | {effects}", data)
    assert np.isfinite(fit.predict(data)).all()
    fit.save(tmp_path / "model.json")
    for again in (lineal.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):
        assert str(again) == str(fit)
        assert_allclose(again.predict(data), fit.predict(data), rtol=1e-14)
        assert again.fixed_effects().equals(fit.fixed_effects())


def test_a_level_without_a_slope_predicts_only_where_it_was_seen():
    fit = lineal.fit("y ~ x | id[t]", panel())
    new = {"id": [0, 0, 2, 99, 2], "t": [3, 4, 40, 1, None], "x": [0] * 5}
    statuses = ["ok", "not_estimable", "ok", "unseen_level", "missing"]
    assert fit.predict_frame(new)["status"].to_list() == statuses
    assert fit.absorbed == {"id": 25, "id[t]": 24}
    assert "id[t] (25 levels, 24 slopes)" in str(fit)


def test_a_term_that_the_slopes_absorb_is_left_out():
    fit = lineal.fit("y ~ x + t | id[t]", panel().with_columns(pl.col("t") / 7 + 2020))
    assert np.isnan(fit.coef).tolist() == [False, True]


def test_the_wild_bootstrap_is_that_of_explicit_dummies():
    data, columns = with_dummies(panel(units=9), "id[t] + t")
    vcov = lineal.Cluster("id")
    fit = lineal.fit("y ~ z | id[t] + t", data, vcov=vcov)
    plain = lineal.fit(f"y ~ z + {columns}", data, vcov=vcov)
    assert fit.wild_test("z = 1", data).p == pytest.approx(plain.wild_test("z = 1", data).p)


def test_refusals():
    data = panel().with_columns(name=pl.lit("a"), far=pl.col("t") + 1e9)
    fit = lineal.fit("y ~ x | id[t]", data)
    crossing = fit.with_vcov(lineal.Cluster("g"), data)
    refused = {
        "no slopes or instruments": lambda: fit.update(data),
        "t is absorbed": lambda: fit.effects(data, "t"),
        "cross the clusters": lambda: crossing.wild_test("x = 0", data),
        "text|number": lambda: lineal.fit("y ~ x | id[name]", data),
        "plain columns": lambda: lineal.fit("y ~ x | id[poly(t, 2)]", data),
        "after the slopes": lambda: lineal.fit("y ~ x | id[[t]", data),
        "hardly varies": lambda: lineal.fit("y ~ x | id[[far]] + g", data),
    }
    for reason, call in refused.items():
        with pytest.raises(lineal.LinealError, match=reason):
            call()
