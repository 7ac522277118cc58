import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import lineal
from lineal.manyfits.holders.joint_responses import JointResponses


def sample(n=400):
    rng = np.random.default_rng(0)
    x, z, a, b = rng.normal(size=(4, n))
    b = np.where(rng.random(n) < 0.1, np.nan, 1e6 + b - z)
    columns = {"x": x, "z": z, "g": rng.choice(list("pqr"), n), "k": rng.integers(40, size=n)}
    return pl.DataFrame(columns | {"a": np.exp(a + x), "b ~ +": b, "w": rng.random(n)})


def assert_same(ours, alone):
    assert (ours.terms, ours.n) == (alone.terms, alone.n)
    for name in ("coef", "se"):
        assert_allclose(ours.table()[name], alone.table()[name], 1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("right", ["x + z", "poly(x, 2) * g + offset(z)", "0 + bs(x, df=4) + g:z"])
def test_each_response_is_a_fit_of_its_own(right, tmp_path):
    frame, lefts = sample(), ["log(a + 1)", "`b ~ +`", "I(a**2)"]
    complete = frame.drop_nans()
    fits = lineal.fit_many(f"{' + '.join(lefts)} ~ {right}", frame.iter_slices(90))
    assert list(fits) == ["log(a + 1)", "b ~ +", "I(a**2)"]
    assert fits.table().columns[:2] == ["response", "term"]
    for left, (key, ours) in zip(lefts, fits.items(), strict=True):
        alone = lineal.fit(f"{left} ~ {right}", complete)
        assert (ours.formula, ours.n_dropped) == (alone.formula, frame.height - complete.height)
        assert_same(ours, alone)
        assert fits.table().filter(response=key).drop("response", "status").equals(ours.table())
        ours.save(tmp_path / "model.json")
        loaded = lineal.load(tmp_path / "model.json")
        assert_allclose(loaded.predict(complete["x", "z", "g"]), alone.predict(complete), 1e-9)
        assert_same(loaded.with_vcov("HC1", frame), alone.with_vcov("HC1", complete))
        assert_same(loaded.update(complete), alone.update(complete))


def test_a_dot_leaves_out_every_response(tmp_path):
    fits = lineal.fit_many("a + z ~ .", sample()["a", "x", "z"])
    fits["a"].save(tmp_path / "model.json")
    assert lineal.load(tmp_path / "model.json").terms == fits["z"].terms == ["Intercept", "x"]


@pytest.mark.parametrize(
    "options",
    [
        {"weights": "w", "where": "x > -1"},
        {"vcov": lineal.Cluster("k")},
        {"vcov": lineal.NeweyWest(3)},
        {"solver": "qr"},
        {"solver": "pinv"},
        {"solver": "lsmr"},
        {"penalty": lineal.L2(0.1)},
        {"penalty": lineal.L1("cv")},
    ],
)
def test_options_on_rows_that_come_once(options):
    frame = sample()
    for key, ours in lineal.fit_many("a + z ~ x + g", frame.iter_slices(90), **options).items():
        assert_same(ours, lineal.fit(f"{key} ~ x + g", frame, **options))


def test_the_data_is_read_once():
    reads = []
    lineal.fit_many("a + z + w ~ x", lambda: reads.append(1) or sample().iter_slices(90))
    assert reads == [1]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "options", [{}, {"vcov": "HC2"}, {"intercept": False, "names": ["u", "v"]}]
)
def test_arrays(form, options):
    X, Y = sample()["x", "z"].to_numpy(), sample()["a", "b ~ +"].to_numpy()
    fits, complete = lineal.fit_many(form(X), Y, **options), ~np.isnan(Y[:, 1])
    assert list(fits) == ["y0", "y1"]
    for ours, y in zip(fits.values(), Y[complete].T, strict=True):
        assert_same(ours, lineal.fit_arrays(X[complete], y, **options))


def test_a_frame_of_responses_names_them():
    assert list(lineal.fit_many(sample()["x"], sample()["a", "z"])) == ["a", "z"]


def test_one_hard_response_gets_its_digits():
    rng = np.random.default_rng(0)
    X, noise = rng.integers(-99, 99, (70_000, 40)) / 1.0, rng.normal(size=70_000)
    Y = np.column_stack([noise, X.sum(axis=1) + 1e-7 * noise])
    fits = lineal.fit_many(X, Y)
    assert_allclose(fits["y1"].se, lineal.fit_arrays(X, Y[:, 1] - X.sum(axis=1)).se, 1e-9)


def test_a_dask_frame():
    dask = pytest.importorskip("dask.dataframe")
    frame = dask.from_pandas(sample().to_pandas(), npartitions=3)
    fits = lineal.fit_many("a + z ~ x", frame, vcov="HC1")
    assert_same(fits["z"], lineal.fit("z ~ x", sample(), vcov="HC1"))


def test_redundancy_is_told_once():
    with pytest.warns(lineal.LinealWarning, match="2 responses.*redundant") as caught:
        fits = lineal.fit_many("a + z ~ x + I(2 * x)", sample())
    assert (len(caught), set(fits.table()["status"])) == (1, {"aliased"})


def test_array_arguments_are_refused_with_a_formula():
    with pytest.raises(lineal.OptionError, match="for arrays"):
        lineal.fit_many("a + z ~ x", sample(), intercept=False)


@pytest.mark.parametrize("intercept", [True, False])
def test_many_responses_are_solved_together(intercept, tmp_path):
    rng = np.random.default_rng(0)
    X, w = rng.normal(2, 1, (200, 4)), rng.uniform(1, 2, 200)
    Y = (X @ rng.normal(size=(4, 20)) + rng.normal(size=(200, 20))) * np.logspace(-3, 3, 20)
    fits = lineal.fit_many(X, Y, weights=w, intercept=intercept)
    assert isinstance(fits._collection.holders[0], JointResponses)
    alone = [lineal.fit_arrays(X, y, weights=w, intercept=intercept) for y in Y.T]
    X[:] = 0
    fits.save(tmp_path / "fits.json")
    for found in (fits, lineal.load(tmp_path / "fits.json")):
        for name in ("coef", "se"):
            expected = np.concatenate([getattr(fit, name) for fit in alone])
            np.testing.assert_allclose(found.table()[name], expected, rtol=1e-10)
        assert found["y7"].r2 == pytest.approx(alone[7].r2, rel=1e-12)


def test_many_ridges_are_solved_together():
    rng, penalty = np.random.default_rng(0), lineal.L2(0.3)
    X, Y = rng.normal(2, 3, (200, 4)), rng.normal(size=(200, 20))
    fits = lineal.fit_many(X, Y, penalty=penalty)
    assert isinstance(fits._collection.holders[0], JointResponses)
    expected = [lineal.fit_arrays(X, y, penalty=penalty).coef for y in Y.T]
    np.testing.assert_allclose(fits.table()["coef"], np.ravel(expected), rtol=1e-10)
    np.testing.assert_allclose(fits["y7"].coef, expected[7], rtol=1e-10)
    assert fits.table()["se"].is_null().all()


def test_responses_in_several_parts_each_have_their_own_errors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 2))
    Y = rng.normal(size=(30, 600)) * 10.0 ** rng.integers(-9, 9, 600)
    design = np.column_stack([np.ones(30), X])
    coef = np.linalg.lstsq(design, Y)[0]
    variances = ((Y - design @ coef) ** 2).sum(axis=0) / 27
    se = np.sqrt(np.outer(variances, np.linalg.inv(design.T @ design).diagonal()))
    fits = lineal.fit_many(X, Y)
    assert len(fits._collection.holders) > 1
    np.testing.assert_allclose(fits.table()["coef"], coef.T.ravel(), rtol=1e-9)
    np.testing.assert_allclose(fits.table()["se"], se.ravel(), rtol=1e-9)
    np.testing.assert_allclose(fits["y599"].se, se[-1], rtol=1e-9)
