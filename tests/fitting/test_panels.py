import json
import pickle
import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import REFERENCE, needs_reference

import lineal
from lineal.solvers.panel import preconditioning, system

pytestmark = pytest.mark.filterwarnings("ignore:.*There are only .* clusters")
TWO_WAY = "y ~ x + z | f + g"


def panel(n=300, sizes=(30, 8, 4), seed=0, islands=1):
    rng = np.random.default_rng(seed)
    island = rng.integers(0, islands, n)
    f, g, h = (rng.integers(0, size, n) + 1000 * island for size in sizes)
    x = rng.normal(size=n) + np.sin(f) + np.cos(g)
    z = rng.normal(size=n) + np.sin(h)
    y = 2 * x - z + np.cos(f) + np.sin(3 * g) + rng.normal(size=n) * (1 + abs(z))
    columns = {"y": y, "x": x, "z": z, "f": f, "g": g, "h": h, "nest": f // 3}
    more = {
        "w": rng.uniform(0.2, 5, n),
        "k": rng.integers(1, 4, n),
        "c": rng.choice(list("abc"), n),
    }
    return pl.DataFrame(columns | more)


def dummies(data, factors):
    return np.hstack([data[f].to_dummies().to_numpy().astype(float) for f in factors])


def without_singletons(data, factors):
    while True:
        kept = data.filter(*(pl.len().over(f) > 1 for f in factors))
        if kept.height == data.height:
            return data
        data = kept


def by_dummies(data, factors, weights=None):
    """Coefficients, HC0 errors, residuals and the effects' rank, by NumPy."""
    root = np.sqrt(data[weights].to_numpy()[:, None]) if weights else np.ones((data.height, 1))
    d, columns = dummies(data, factors) * root, data.select("x", "z", "y").to_numpy() * root
    columns = columns - d @ np.linalg.lstsq(d, columns, rcond=1e-10)[0]
    influence = np.linalg.pinv(columns[:, :2])
    coef = influence @ columns[:, 2]
    errors = columns[:, 2] - columns[:, :2] @ coef
    return coef, np.sqrt(influence**2 @ errors**2), errors / root[:, 0], np.linalg.matrix_rank(d)


def reference_cases():
    path = REFERENCE / "r" / "panels.json"
    cases = json.loads(path.read_text()) if path.exists() else [{"name": "absent"}]
    return [pytest.param(case, id=case["name"]) for case in cases]


@pytest.mark.slow
@needs_reference
@pytest.mark.parametrize("case", reference_cases())
def test_r_agrees(case):
    vcov, expect = case["vcov"], case["expect"]
    if isinstance(vcov, dict):
        vcov = (
            lineal.Cluster(*vcov["cluster"])
            if "cluster" in vcov
            else lineal.DriscollKraay(vcov["time"], vcov["driscoll_kraay"])
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The instruments are weak: the Sanderson")
        path = REFERENCE / "r" / "data" / case["data"]
        fit = lineal.fit(case["formula"], path, weights=case["weights"], vcov=vcov)
    assert fit.terms == expect["terms"]
    for name in {"coef", "se", "p", "n", "r2", "r2_within"} & expect.keys():
        assert_allclose(getattr(fit, name), expect[name], 1e-7, err_msg=name)
    for name in {"first_stage_f", "wu_hausman", "sargan"} & expect.keys():
        found = fit.iv_tests().filter(test=name.removesuffix("_f"))["statistic"]
        assert_allclose(found, expect[name], 1e-7, err_msg=name)


@pytest.mark.slow
@given(
    seed=st.integers(0, 999),
    n=st.integers(120, 400),
    sizes=st.sampled_from([(30, 8, 4), (60, 40, 3), (5, 50, 5)]),
    islands=st.integers(1, 3),
    factors=st.sampled_from(["f", "f g", "g f h", "nest f g", "f nest"]).map(str.split),
    weights=st.sampled_from([None, "w"]),
    batch=st.sampled_from([17, 1000]),
    sparse=st.booleans(),
)
def test_absorbing_equals_explicit_dummies(
    kernels, batches_of, seed, n, sizes, islands, factors, weights, batch, sparse
):
    data = panel(n, sizes, seed, islands)
    kept = without_singletons(data, factors)
    assume(kept.height > 20)
    coef, se, residuals, rank = by_dummies(kept, factors, weights)
    assume(kept.height > rank + 6)
    shuffled = data.sample(fraction=1, shuffle=True, seed=seed)
    with pytest.MonkeyPatch.context() as patch, batches_of(batch):
        patch.setattr("lineal.solvers.panel.pairs._FEW_LEVELS", 0 if sparse else 256)
        patch.setattr("lineal.solvers.panel.within._SMALL", seed % 2 * 10**9)
        parts = list(shuffled.iter_slices(batch))
        formula = f"y ~ x + z | {' + '.join(factors)}"
        fit = lineal.fit(formula, iter(parts), weights=weights, vcov="HC0")
    assert_allclose(fit.coef, coef, 1e-10)
    assert_allclose(fit.se, se, 1e-7)
    assert_allclose(fit.residuals(kept), residuals, atol=1e-7)
    assert (fit.n, fit.n_singletons) == (kept.height, n - kept.height)
    assert fit.rank == rank + 2 if len(factors) < 3 else fit.rank >= rank + 2


def test_singletons_cascade():
    data = {"f": list("aabbccd"), "g": list("pqpqqrr"), "y": [1, 2, 4, 3, 5, 6, 7]}
    fit = lineal.fit("y ~ 1 | f + g", data)
    assert (fit.n, fit.n_singletons, fit.absorbed) == (4, 3, {"f": 2, "g": 2})
    assert "3 dropped as singletons" in str(fit)
    assert lineal.fit("y ~ 1 | f + g", data, singletons="keep").n == 7
    assert lineal.fit("y ~ 1 | f + g", data | {"k": [1] * 6 + [2]}, frequency="k").n == 8
    with pytest.raises(lineal.DataError, match="Every row is alone"):
        lineal.fit("y ~ 1 | y2", data | {"y2": range(7)})


def test_effects_nested_in_clusters_cost_one_degree_of_freedom():
    data = {"f": list("aabbcc"), "x": [0, 1, 0, 2, 0, 3], "y": [0, 1, 0, 1, 0, 5]}
    for labels in ("f", data["f"]):
        fit = lineal.fit("y ~ x | f", data, vcov=lineal.Cluster(labels))
        assert_allclose([fit.coef[0], fit.se[0]], [9 / 7, 0.4558], 1e-4)
    with warnings.catch_warnings(action="ignore"):
        explicit = lineal.fit("y ~ x + C(f)", data, vcov=lineal.Cluster("f"))
    assert explicit.se[1] == pytest.approx(0.6446, 1e-4)


def test_several_nested_factors_cost_one_between_them():
    data = panel(900).with_columns(state=pl.col("f") % 5)
    formula = "y ~ x + z | f + state^h"
    fit = lineal.fit(formula, data, vcov=lineal.Cluster("state"))
    with warnings.catch_warnings(action="ignore"):
        explicit = lineal.fit(
            "y ~ x + z + C(f) + C(state * 10 + h)", data, vcov=lineal.Cluster("state")
        )
    assert_allclose(fit.se**2 * (900 - 3), explicit.se[1:3] ** 2 * explicit.df_resid, 1e-9)


def test_two_components():
    data = {"f": list("aabbccdd"), "g": list("pqpqrsrs"), "y": [1, 2, 4, 3, 5, 6, 9, 7]}
    fit = lineal.fit("y ~ 1 | f + g", data)
    assert fit.rank == 6
    statuses = fit.predict_frame({"f": list("aaz"), "g": list("prp")})["status"]
    assert statuses.to_list() == ["ok", "not_estimable", "unseen_level"]
    effects = fit.fixed_effects()
    assert effects["component"].to_list() == [0, 0, 1, 1] * 2
    assert_allclose(effects["effect"], [1.5, 3.5, 5.5, 8, 0, 0, 0.25, -0.25], atol=1e-14)


def test_a_combination_that_three_factors_cannot_estimate():
    age, year = (each.ravel().repeat(2) for each in np.meshgrid(range(5), range(6)))
    data = {"age": age, "year": year, "born": year - age, "y": np.sin(np.arange(60))}
    fit = lineal.fit("y ~ 1 | age + year + born", data)
    new = {"age": [1, 1], "year": [3, 3], "born": [2, 1]}
    assert fit.predict_frame(new)["status"].to_list() == ["ok", "not_estimable"]


def test_weighted_effects():
    data = {"f": list("aabb"), "y": [0, 10, 1, 3], "w": [1, 9, 1, 1]}
    assert_allclose(lineal.fit("y ~ 1 | f", data, weights="w").predict({"f": ["a", "b"]}), [9, 2])


@pytest.mark.parametrize("terms", ["x * c + poly(z, 2)", "bs(x, df=4) + offset(z)", "i(h, x) + z"])
def test_every_statistic_is_that_of_the_dummies(terms):
    data, options = panel(), {"weights": "w", "frequency": "k", "where": "x > -2"}
    fit = lineal.fit(f"y ~ {terms} | f + g", data, **options)
    explicit = lineal.fit(f"y ~ {terms} + C(f) + C(g)", data, **options)
    own = [explicit.terms.index(term) for term in fit.terms]
    assert_allclose(fit.cov, explicit.cov[np.ix_(own, own)], 1e-8, 1e-14)
    for name in ("n", "rank", "rss", "sigma", "r2", "adj_r2", "f", "loglik", "aic"):
        assert getattr(fit, name) == pytest.approx(getattr(explicit, name), 1e-10), name
    inside = data.filter(pl.col("x") > -2)
    assert_allclose(fit.predict(inside), explicit.predict(inside), atol=1e-10)
    hypotheses = [f"`{term}` = 0" for term in fit.terms[:2]]
    assert fit.test(hypotheses).f == pytest.approx(explicit.test(hypotheses).f, 1e-9)
    ours, theirs = (each.effects(data, "x").select("estimate", "se") for each in (fit, explicit))
    assert_allclose(ours, theirs, 1e-9)
    assert_allclose(fit.anova(2)["f"][0], explicit.anova(2)["f"][0], 1e-9)


def test_the_effects_add_up_to_the_prediction():
    data = panel(islands=2).with_columns(x=pl.col("x") + 1000)
    fit = lineal.fit("y ~ x + z | f + g^c", data, singletons="keep")
    effects = {(f, level): e for f, level, e, *_ in fit.fixed_effects().iter_rows()}
    added = [
        effects["f", str(f)] + effects["g^c", f"{g}^{c}"] for f, g, c in data["f", "g", "c"].rows()
    ]
    assert_allclose(data["x", "z"].to_numpy() @ fit.coef + added, fit.predict(data), atol=1e-9)
    with pytest.warns(lineal.LinealWarning, match="hold the absorbed effects"):
        means = fit.means(data, "z", at={"z": [0]})
    assert means["estimate"][0] == pytest.approx(fit.predict(data.with_columns(z=0)).mean())


def chain(levels, seed=0):
    """Level i of f meets only levels i and i + 1 of g."""
    rng = np.random.default_rng(seed)
    f = np.arange(levels).repeat(4)
    g = f + np.tile([0, 0, 1, 1], levels)
    x, noise = rng.normal(size=(2, len(f)))
    walk = rng.normal(size=levels + 1).cumsum()
    trait = walk[g] + np.sin(f)
    return pl.DataFrame(
        {"f": f, "g": g, "x": x + walk[g], "trait": trait, "y": x + noise + 9 * trait}
    )


@pytest.mark.slow
@pytest.mark.parametrize("fill", [1e9, 0], ids=["factorised", "spanning tree"])
def test_a_long_chain_is_exact_and_its_absorbed_term_is_named(monkeypatch, fill):
    monkeypatch.setattr(preconditioning, "_MOST_FILL", fill)
    data = chain(30_000)
    with pytest.warns(lineal.LinealWarning, match="absorb all their variation: trait"):
        fit = lineal.fit("y ~ trait + x | f + g", data)
    # The graph is a tree, so the effects fit each pair's mean.
    x, y = data.select(pl.col("x", "y") - pl.col("x", "y").mean().over("f", "g")).to_numpy().T
    assert fit.aliased == ["trait"]
    assert fit.coef[1] == pytest.approx(x @ y / (x @ x), 1e-11)
    assert fit.digits > 10
    moved = data.head(2).with_columns(trait=pl.col("trait") + pl.Series([0, 1]))
    assert fit.predict_frame(moved)["status"].to_list() == ["ok", "not_estimable"]


def test_effects_that_have_not_converged_say_so(monkeypatch):
    monkeypatch.setattr(system, "MAX_STEPS", 10)
    with pytest.warns(lineal.LinealWarning) as caught:
        fit = lineal.fit("y ~ x | f + g", chain(2_000))
    assert "had not converged" in str(caught[0].message)
    assert not fit.solver.converged
    assert fit.digits < 3


def test_columns_far_from_zero_and_huge_effects_lose_nothing():
    data = panel().with_columns((pl.col("x", "y") * 1024).round() / 1024)
    far = data.with_columns(
        x=pl.col("x") + 2.0**36, y=pl.col("y") + 1e9 * pl.col("f") - 1e8 * pl.col("g")
    )
    near, fit = (lineal.fit(TWO_WAY, each, vcov="HC1") for each in (data, far))
    assert_allclose(fit.coef, near.coef, 1e-10)
    assert_allclose(fit.se, near.se, 1e-5)
    assert fit.rss == pytest.approx(near.rss, 1e-9)


def test_leverages_with_one_factor():
    data = panel()
    for vcov in ("HC2", "HC3"):
        fit = lineal.fit("y ~ x | g", data, weights="w", vcov=vcov)
        explicit = lineal.fit("y ~ x + C(g)", data, weights="w", vcov=vcov)
        assert fit.se[0] == pytest.approx(explicit.se[1], 1e-10)
    assert_allclose(fit.influence(data), explicit.influence(data), 1e-8)


def test_one_factor_updates_and_merges():
    data = panel().sort("c")
    formula, options = "y ~ x * c + I(z**2) | f", {"weights": "w", "singletons": "keep"}
    parts = [data[:150], data[150:].with_columns(x=pl.col("x") + 50, w=pl.col("w") * 100)]
    whole = lineal.fit(formula, pl.concat(parts), **options)
    with warnings.catch_warnings(action="ignore"):
        first, second = (lineal.fit(formula, part, **options) for part in parts)
    for fit in (pickle.loads(pickle.dumps(first)).update(parts[1]), lineal.merge([first, second])):
        assert_allclose([fit.coef, fit.se], [whole.coef, whole.se], 1e-9)
        assert_allclose([fit.r2, fit.r2_within], [whole.r2, whole.r2_within], 1e-10)
        assert_allclose(fit.predict(data), whole.predict(data), atol=1e-9)
    fit, more = lineal.fit("y ~ x | g", data), data[:2].with_columns(g=pl.Series([0, 99]))
    assert (fit.update(more).n, fit.update(more).n_singletons) == (301, 1)
    with pytest.raises(lineal.UnavailableError, match='singletons="keep"'):
        fit.update(more).update(more)


def test_a_saved_model_predicts_the_same_bits_from_any_source(tmp_path):
    data = panel(islands=2).with_columns(trait=pl.col("f") * 2.0)
    with pytest.warns(lineal.LinealWarning, match="trait"):
        fit = lineal.fit("y ~ x + c + trait | f + g + h", data, vcov=lineal.Cluster("nest"))
    fit.save(tmp_path / "model.json")
    data.write_csv(tmp_path / "rows.csv")
    for again in (lineal.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):
        assert again.predict_frame(tmp_path / "rows.csv").equals(fit.predict_frame(data))
        assert again.fixed_effects().equals(fit.fixed_effects())
        assert str(again) == str(fit)
        assert_array_equal(again.cov, fit.cov)


def test_with_vcov_many_groups_and_dask():
    import dask.dataframe

    data, vcov = panel(600), lineal.Cluster("nest", "g")
    fit = lineal.fit(TWO_WAY, data, vcov=vcov)
    later = lineal.fit(TWO_WAY, data).with_vcov(vcov, data.reverse())
    spread = lineal.fit(TWO_WAY, dask.dataframe.from_pandas(data.to_pandas(), 4), vcov=vcov)
    many = lineal.fit_many("w + y ~ x + z | f + g", data, vcov=vcov)["y"]
    both = pl.concat([data.with_columns(part=1), panel(seed=1).with_columns(part=2)])
    group = lineal.fit_groups(TWO_WAY, both, by="part", vcov=vcov)[1]
    for other in (later, spread, many, group):
        assert_allclose([other.coef, other.se], [fit.coef, fit.se], 1e-9)
    with pytest.raises(lineal.DataError, match="not the data that was fitted"):
        fit.with_vcov("HC1", data.with_columns(y=pl.col("y") * 1.1))


def test_driscoll_kraay_reads_time_in_its_own_order():
    data = panel().with_columns(t=pl.col("g") + 5, month=pl.format("2020-0{}", pl.col("g")))
    fits = [
        lineal.fit("y ~ x | f", data, vcov=lineal.DriscollKraay(t, 2)) for t in ("g", "t", "month")
    ]
    assert_allclose([fit.se for fit in fits], [fits[0].se] * 3)
    with pytest.raises(lineal.DataError, match="order in time"):
        lineal.fit("y ~ x", data, vcov=lineal.DriscollKraay("c", 1))


def test_indicators():
    data = panel().with_columns(t=pl.col("h") - 2)
    terms = {
        "i(t)": ["t[-1]", "t[0]", "t[1]"],
        "i(t, ref=-1)": ["t[-2]", "t[0]", "t[1]"],
        "i(t, x)": ["t[-2]:x", "t[-1]:x", "t[0]:x", "t[1]:x"],
        "x + i(t, x, reference=[-1, 1])": ["x", "t[-2]:x", "t[0]:x"],
        "i(c, ref='b')": ["c[a]", "c[c]"],
    }
    for text, names in terms.items():
        assert lineal.fit(f"y ~ {text} | f", data).terms == names
    fit = lineal.fit("y ~ i(t, x, reference=-1) | f", data)
    made = lineal.fit("y ~ I((t == -2) * x) + I((t == 0) * x) + I((t == 1) * x) | f", data)
    assert_allclose(fit.coef, made.coef)
    points, reference = fit.plot(kind="event").axes[0].collections[1:]
    assert_allclose(points.get_offsets(), np.column_stack([[-2, 0, 1], fit.coef]))
    assert_allclose(reference.get_offsets(), [[-1, 0]])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "explicit"),
    [
        ("y ~ x + z", "y ~ x + z"),
        ("y ~ x + z | g", "y ~ x + z + C(g)"),
        ("y ~ x + z | g + h", "y ~ x + z + C(g) + C(h)"),
    ],
)
def test_the_wild_bootstrap_equals_refits(formula, explicit):
    data, options = panel(90, (9, 5, 4)), {"weights": "w", "vcov": lineal.Cluster("g")}
    found = lineal.fit(formula, data, **options).wild_test("z = -0.8", data)
    null = lineal.fit(explicit.replace("+ z", "+ offset(-0.8 * z)"), data, weights="w")
    fitted, errors = null.predict(data), null.residuals(data)

    def size_of_t(draw):
        signs = 1 - 2 * (draw >> data["g"].to_numpy() & 1)
        with warnings.catch_warnings(action="ignore"):
            refit = lineal.fit(explicit, data.with_columns(y=fitted + signs * errors), **options)
        return abs((refit.coef[2] + 0.8) / refit.se[2])

    t = np.array(list(map(size_of_t, range(32))))
    assert (found.draws, found.p) == (32, np.mean(t >= t[0] * (1 - 1e-9)))
    assert 2 / 32 < found.p < 1


def test_random_draws_are_seeded_and_near_the_whole():
    data = panel(400, (14, 5, 4))
    fit = lineal.fit("y ~ x + z | h", data, vcov=lineal.Cluster("f"))
    drawn = fit.wild_test("z = -0.9", data)
    assert drawn.p == fit.wild_test("z = -0.9", data.reverse()).p
    assert drawn.p == pytest.approx(fit.wild_test("z = -0.9", data, 2**14).p, abs=0.02)
    assert drawn.statistic**2 == pytest.approx(fit.test("z = -0.9").f)
    assert "wild_test" in fit.notes[0]


def test_many_dummies_are_folded_away_with_a_note():
    text = str(lineal.fit("y ~ x + C(f)", panel(2000, (150, 2, 2))))
    assert "149 dummies of C(f)" in text
    assert "| f" in " ".join(text.split())
    assert "C(f)[7]" not in text


@pytest.mark.slow
def test_the_report_of_an_event_study(tmp_path):
    data = panel(200, (70, 8, 4))
    lineal.fit("y ~ z + i(h, x, ref=0) | f + h", data).report(data, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "Event study" in page
    assert "with the effects of f and h" in page


@pytest.mark.parametrize(
    ("attempt", "reason"),
    [
        (lambda d: lineal.fit(TWO_WAY, d, penalty=lineal.L2(1)), "no penalty"),
        (lambda d: lineal.fit(TWO_WAY, d, solver="gd"), "no other solver"),
        (lambda d: lineal.fit(TWO_WAY, d, vcov="HC3"), "exact leverages"),
        (lambda d: lineal.fit(TWO_WAY, d).influence(d), "exact leverages"),
        (lambda d: lineal.fit(TWO_WAY, d).update(d), "one absorbed factor"),
        (lambda d: lineal.fit(TWO_WAY, d).diagnose(d), "ordinary fit"),
        (lambda d: lineal.fit(TWO_WAY, d).predict_frame(d, "confidence"), "errors of the absorbed"),
        (lambda d: lineal.fit(TWO_WAY, d).effects(d, "g"), "g is absorbed"),
        (lambda d: lineal.fit(TWO_WAY, d).wild_test("x = 0", d), "clusters by one column"),
        (lambda d: lineal.cross_validate(TWO_WAY, d), "may hold a whole level"),
        (lambda d: lineal.fit_rolling(TWO_WAY, d, 50), "window"),
        (lambda d: lineal.fit("y ~ x | f:g", d), "combined with"),
        (lambda d: lineal.fit("y ~ x | poly(z, 2)", d), "no label"),
        (lambda d: lineal.fit("y ~ x | f | g", d), "instruments"),
        (lambda d: lineal.fit("y ~ i(g, c)", d), "must be a number"),
        (lambda d: lineal.fit("y ~ i(g, ref=77)", d), "in no usable row"),
    ],
)
def test_refusals_give_their_reason(attempt, reason):
    with pytest.raises(lineal.LinealError, match=reason):
        attempt(panel())


def test_the_listed_effects_add_up_to_each_prediction():
    rng = np.random.default_rng(0)
    f, x, y = np.arange(60) % 6, rng.normal(size=60), rng.normal(9, 1, 60)
    data = {"f": f, "g": rng.integers(3, size=60) + 3 * (f > 2), "x": x, "y": y}
    fit = lineal.fit("y ~ x | f + g", data, weights="exp(x)")
    effects = {(name, int(level)): e for name, level, e, _, _ in fit.fixed_effects().rows()}
    sums = sum(np.array([effects[name, level] for level in data[name]]) for name in "fg")
    np.testing.assert_allclose(sums + fit.coef[0] * x, fit.predict(data), rtol=1e-12)
