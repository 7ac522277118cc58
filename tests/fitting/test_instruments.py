import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import lineal

FORMULA = "y ~ x | d ~ z + u"


def market(n=400, seed=0):
    rng = np.random.default_rng(seed)
    x, z, u, v, hidden, noise = rng.normal(size=(6, n))
    f, c = rng.integers(0, 40, n), rng.choice(["no", "yes"], n)
    d = z + u + x + hidden + np.sin(f)
    e = z - u + 2 * v + hidden + rng.normal(size=n)
    y = 1 + 2 * d - e + x + 3 * hidden + noise + np.cos(f)
    taken = np.where(z + hidden / 2 > 0, "yes", "no")
    columns = {"y": y, "x": x, "d": d, "e": e, "z": z, "u": u, "v": v, "f": f, "c": c}
    return pl.DataFrame(columns | {"taken": taken, "w": rng.uniform(0.5, 2, n)})


def by_hand(y, x, z):
    """The coefficients, their HC0 errors and the residuals."""
    influence = np.linalg.pinv(z @ np.linalg.lstsq(z, x, rcond=None)[0])
    residuals = y - x @ influence @ y
    return influence @ y, np.sqrt(influence**2 @ residuals**2), residuals


def test_residuals_use_the_real_regressor():
    data = {"z": [0, 0, 1, 1], "x": [0, 2, 1, 3], "y": [2, 0, 4, 2]}
    with pytest.warns(lineal.LinealWarning, match="instruments are weak"):
        fit = lineal.fit("y ~ 1 | x ~ z", data)
    assert_allclose([*fit.coef, fit.se[1], fit.r2], [-1, 2, 18**0.5, -3.5])
    assert fit.iv_tests()["test"].to_list() == ["first_stage", "wu_hausman"]
    assert fit.iv_tests()["statistic"][0] == pytest.approx(0.5)
    assert_allclose(fit.predict({"x": [10]}), [19])


def test_the_first_stage_f_tests_the_instruments_alone():
    with pytest.warns(lineal.LinealWarning, match="instruments are weak"):
        fit = lineal.fit("y ~ z + u | d ~ v", market())
    first = fit.first_stage["d"]
    assert first.f > 50
    assert fit.iv_tests()["statistic"][0] == pytest.approx(first.test("v = 0").f)


def test_a_gap_in_an_instrument_drops_the_row_from_both_stages():
    data = market()
    gappy = data.with_columns(z=pl.when(pl.int_range(400) > 0).then("z"))
    fit, rest = lineal.fit(FORMULA, gappy), lineal.fit(FORMULA, data[1:])
    assert (fit.n, fit.first_stage["d"].n, fit.n_dropped) == (399, 399, 1)
    assert_allclose(fit.with_vcov("HC1", gappy).se, rest.with_vcov("HC1", data[1:]).se)
    assert_allclose(fit.effects(gappy, "d")["se"], rest.se[1])


@pytest.mark.slow
@given(
    seed=st.integers(0, 999),
    absorbs=st.booleans(),
    far=st.sampled_from([0, 1e6]),
    fast=st.booleans(),
)
def test_two_stages_by_hand(seed, absorbs, far, fast):
    data = market(seed=seed).with_columns((pl.col("x", "d", "z") * 2**20).round() / 2**20)
    root = np.sqrt(data["w"].to_numpy())[:, None]
    constants = data["f"].to_dummies().to_numpy() if absorbs else np.ones((400, 1))
    x, z = (
        np.hstack([data[list(names)].to_numpy(), constants]) * root for names in ("dex", "zuvx")
    )
    coef, se, _ = by_hand(data["y"].to_numpy() * root[:, 0], x, z)
    formula = f"y ~ x {'| f' * absorbs} | d + e ~ z + u + v"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lineal.linalg.precision.SMALL", 0 if fast else 10**8)
        moved = data.with_columns(pl.col("x", "d", "z") + far)
        fit = lineal.fit(formula, moved, weights="w", vcov="HC0", singletons="keep")
    assert_allclose(fit.coef[-3:], coef[:3], 1e-10)
    assert_allclose(fit.se[-3:], se[:3], 1e-8)


def test_categories_and_products_can_be_instrumented():
    data = market(2000)
    fit = lineal.fit("y ~ c + x | taken + d:x ~ z + u:x + u:c", data, vcov="HC1")
    made = data.with_columns(t=pl.col("taken") == "yes", dx=pl.col("d") * pl.col("x"))
    plain = lineal.fit("y ~ c + x | t + dx ~ z + u:x + u:c", made, vcov="HC1")
    assert list(fit.first_stage) == ["taken[yes]", "d:x"]
    assert_allclose([fit.coef, fit.se], [plain.coef, plain.se], 1e-10)
    assert_allclose(fit.iv_tests()["statistic"], plain.iv_tests()["statistic"], 1e-9)
    for ours, theirs in zip(fit.first_stage.values(), plain.first_stage.values(), strict=True):
        assert_allclose(ours.residuals(data), theirs.residuals(made), atol=1e-12)
        assert ours.r2 == pytest.approx(theirs.r2)


def test_instruments_that_are_strong_for_each_term_but_not_for_both():
    data = market().with_columns(e=pl.col("d") + pl.col("v"))
    with pytest.warns(lineal.LinealWarning, match="Sanderson-Windmeijer") as caught:
        fit = lineal.fit("y ~ x | d + e ~ z + u", data)
    assert fit.iv_tests()["statistic"][:2].min() > 50
    rest = lineal.fit("d ~ x | e ~ z + u", data).residuals(data)
    f = 2 * lineal.fit("r ~ x + z + u", data.with_columns(r=rest)).test("z = 0, u = 0").f
    assert f"d ({f:.3g})" in str(caught[0].message)


def test_joint_tests_and_intervals_follow_the_covariance():
    data = market()
    for vcov in ("iid", lineal.Cluster("f"), lineal.NeweyWest(2)):
        fit = lineal.fit(FORMULA, data, vcov=vcov)
        slopes, cov = fit.coef[1:], fit.cov[1:, 1:]
        assert fit.test("d = 0, x = 0").f == pytest.approx(
            slopes @ np.linalg.solve(cov, slopes) / 2
        )
        limits = fit.predict_frame({"d": [0], "x": [0]}, "confidence")["lower", "upper"]
        assert_allclose(limits.to_numpy(), fit.confint()[:1])
    classical = fit.with_vcov("iid")
    assert classical.f == pytest.approx(classical.test("d = 0, x = 0").f)
    assert classical.iv_tests().equals(lineal.fit(FORMULA, data).iv_tests())


def test_it_updates_merges_saves_and_shares_a_pass(tmp_path):
    data = market()
    whole, first, second = (lineal.fit(FORMULA, part) for part in (data, data[:200], data[200:]))
    first.save(tmp_path / "model.json")
    loaded = lineal.load(tmp_path / "model.json")
    assert str(loaded) == str(first) == str(pickle.loads(pickle.dumps(first)))
    assert_array_equal(loaded.first_stage["d"].se, first.first_stage["d"].se)
    many = lineal.fit_many("e + y ~ x | d ~ z + u", data)["y"]
    for fit in (loaded.update(data[200:]), lineal.merge([loaded, second]), many.update(data[:0])):
        assert_allclose([fit.coef, fit.se], [whole.coef, whole.se], 1e-11)
        assert_allclose(fit.iv_tests()["statistic"], whole.iv_tests()["statistic"], 1e-9)


def test_a_control_made_of_an_instrumented_column_is_questioned():
    with pytest.warns(lineal.LinealWarning, match=r"I\(d\*\*2\) is made from an instrumented"):
        lineal.fit("y ~ I(d**2) | d ~ z", market())


@pytest.mark.slow
def test_the_report(tmp_path):
    data = market()
    lineal.fit("y ~ x | f | d ~ z + u", data).report(data, tmp_path / "page.html")
    assert "One more unit of d goes with" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("y ~ x | d + e ~ z", r"2 instrumented terms \(d and e\) but 1 instrument,"),
        ("y ~ x | d ~ x", "1 instrumented term .* but 0 instruments"),
        ("y ~ x | f | d ~ I(2 * f)", "but 0 instruments"),
        ("y ~ d | d ~ z", "Name it once"),
        ("y ~ x | d ~ 0 + z", "belong before"),
        ("y ~ x | poly(d, 2) ~ z + u", "cannot be instrumented"),
    ],
)
def test_what_cannot_be_identified_is_refused(formula, reason):
    with pytest.raises(lineal.LinealError, match=reason):
        lineal.fit(formula, market())
