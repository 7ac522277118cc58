"""cross_validate equals refitting each fold."""

import dask.dataframe
import numpy as np
import polars as pl
import pytest
from scipy import sparse

import lineal
from lineal.solvers.folding.splits import deal


def table(n=120):
    rng = np.random.default_rng(0)
    x, u, g = rng.normal(2000, 5, n), rng.normal(size=n), rng.integers(3, size=n)
    columns = {"x": x, "u": u, "y": 0.1 * (x - 2000) ** 2 + u + g + rng.normal(size=n)}
    columns |= {"g": np.array([*"abc"])[g], "w": rng.uniform(0.1, 9, n)}
    return pl.DataFrame(columns | {"part": rng.integers(8, 12, size=n)})


def refitted(formula, data, labels, **options):
    rows = []
    for fold in np.unique(labels):
        fit = lineal.fit(formula, data.filter(labels != fold), **options)
        score = fit.score(data.filter(labels == fold), options.get("weights"))
        rows.append((fold, score.n, score.rmse, score.r2))
    return np.array(rows)


@pytest.mark.slow
@pytest.mark.parametrize("formula", ["y ~ poly(x, 3) + g*u", "y ~ 0 + scale(x) + g + offset(u)"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "w"},
        {"penalty": lineal.L2(0.1), "weights": "w"},
        {"penalty": lineal.L1(0.05, standardize=True)},
        {"penalty": lineal.L1(lineal.CV(3))},
        {"penalty": lineal.L2(0.1), "solver": "lsmr"},
        {"solver": "qr", "weights": "w"},
        {"solver": "pinv"},
        {"solver": "gd"},
    ],
)
def test_equals_refitting(formula, options):
    data = table()
    found = lineal.cross_validate(formula, data, folds="part", **options)
    assert found.columns == ["fold", "n", "rmse", "r2"]
    expected = refitted(formula, data, data["part"].to_numpy(), **options)
    np.testing.assert_allclose(
        found.to_numpy(), expected, rtol=1e-6 if "solver" in options else 1e-9
    )


def test_every_source_gives_the_same_folds(tmp_path):
    data = table().with_columns(pl.when(pl.col("u") < 1.5).then("u"))
    folds = deal(np.arange(120), 5, 7)[data["u"].is_not_null().to_numpy()]
    expected = refitted("y ~ x + u", data.drop_nulls(), folds)
    data.write_csv(file := tmp_path / "data.csv")
    frame = dask.dataframe.from_pandas(data.to_pandas(), npartitions=3)
    X, y = data.select("x", "u").to_numpy(), data["y"].to_numpy()
    sources = [("y ~ x + u", each) for each in (data, file, data.iter_slices(11), frame)]
    for arguments in (*sources, (X, y), (sparse.csr_array(X), y)):
        found = lineal.cross_validate(*arguments, folds=5, seed=7)
        np.testing.assert_allclose(found.to_numpy(), expected, rtol=1e-9)


def test_leave_one_out_has_the_closed_form():
    data = table(30)
    X, y = data.select("u", "w").to_numpy(), data["y"].to_numpy()
    hat = X @ np.linalg.pinv(X)
    found = lineal.cross_validate(X, y, folds=np.arange(30), intercept=False)
    np.testing.assert_allclose(found["rmse"], abs(y - hat @ y) / (1 - hat.diagonal()))
    assert found["r2"].null_count() == 30


def test_a_dot_leaves_out_the_fold_column():
    data = table().select("y", "u", "part")
    found = lineal.cross_validate("y ~ .", data, folds="part")
    assert found.equals(lineal.cross_validate("y ~ u", data, folds="part"))


def test_one_pass(monkeypatch):
    monkeypatch.setattr("lineal.linalg.precision.SMALL", 0)
    reads = []

    def batches():
        yield from table().iter_slices(50)
        reads.append(1)

    lineal.cross_validate("y ~ x + g", batches)
    assert len(reads) == 1


@pytest.mark.parametrize("scale", [1, 1e-150, 1e160])
def test_a_near_perfect_fit(fast_path, scale):
    data = table().with_columns(y=(pl.col("u") * 3 + pl.col("w") * 1e-8) * scale)
    found = lineal.cross_validate("y ~ u", data, folds="part")
    expected = refitted("y ~ u", data, data["part"].to_numpy())
    np.testing.assert_allclose(found.to_numpy(), expected, rtol=1e-6)


def test_rows_with_a_level_that_training_lacks_are_not_scored():
    data = table().with_columns(g=pl.when(pl.int_range(120) < 1).then(pl.lit("z")).otherwise("g"))
    with pytest.warns(lineal.LinealWarning, match="1 held-out row, .* was not.*g = 'z'"):
        found = lineal.cross_validate("y ~ u + g", data, folds="part", weights="w")
    with pytest.warns(lineal.LinealWarning):
        expected = refitted("y ~ u + g", data, data["part"].to_numpy(), weights="w")
    np.testing.assert_allclose(found.to_numpy(), expected)
    with pytest.warns(lineal.LinealWarning, match="no score for fold.*g = 'z'"):
        once = lineal.cross_validate("y ~ u + g", data.iter_slices(50), folds="part")
    assert once["rmse"].null_count() == 1


@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
@pytest.mark.parametrize("formula", ["y ~ u + I(2*u)", "y ~ u + rare"])
def test_redundant_columns(formula):
    data = table().with_columns(rare=(pl.int_range(120) == 5) * 1.0)
    with pytest.warns(lineal.LinealWarning, match="redundant"):
        found = lineal.cross_validate(formula, data, folds="part")
    np.testing.assert_allclose(found.to_numpy(), refitted(formula, data, data["part"].to_numpy()))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"folds": 121}, "more folds"),
        ("y ~ x", {"folds": 1}, "number of folds"),
        ("y ~ x", {"folds": 2.5}, "number of folds"),
        ("y ~ x", {"folds": "prat"}, "part"),
        ("y ~ x", {"folds": "part", "where": "part == 8"}, "same fold"),
        ("y ~ x", {"frequency": "part"}, "frequency="),
        ("y ~ x", {"vcov": "HC1"}, "vcov="),
        ("y ~ x", {"folds": True}, "number of folds"),
        ("y ~ x", {"seed": True}, "not a seed"),
        ("y ~ bs(x, df=4)", {}, "Give them as knots="),
        ("y ~ bs(x, knots=[2000]) + ns(u, df=3)", {}, r"ns\(u, df=3\) cannot"),
        ("y ~ bs(x, knots=[2000])", {"folds": "part", "where": "part == 8"}, "same fold"),
        ("y + u ~ x", {}, "several responses"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(lineal.LinealError, match=message):
        lineal.cross_validate(formula, table(), **options)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*(outside|extrapolat):lineal.LinealWarning")
@pytest.mark.parametrize(
    "options", [{}, {"penalty": lineal.L2(0.1), "weights": "w"}, {"solver": "qr"}]
)
@pytest.mark.parametrize(
    "formula",
    ["y ~ bs(x, knots=[1998, 2003]) + g", "y ~ w + ns(x, knots=[2000]) + bs(u, knots=[0]):w"],
)
def test_splines_with_given_knots_equal_refitting(formula, options):
    data = table()
    expected = refitted(formula, data, data["part"].to_numpy(), **options)
    for source in (data, data.iter_slices(50)):
        found = lineal.cross_validate(formula, source, folds="part", **options)
        np.testing.assert_allclose(found.to_numpy(), expected, rtol=1e-9)
    dealt = lineal.cross_validate(formula, data, folds=3, **options)
    expected = refitted(formula, data, deal(np.arange(120), 3, 0), **options)
    np.testing.assert_allclose(dealt.to_numpy(), expected, rtol=1e-9)


def test_a_knot_beyond_the_training_rows_names_the_fold():
    data = table().with_columns(late=pl.col("x") > 2000)
    with pytest.raises(lineal.DataError, match="Without the rows of fold.*strictly inside"):
        lineal.cross_validate("y ~ bs(x, knots=[2001])", data, folds="late")


def test_a_spline_on_dask_is_refused():
    frame = dask.dataframe.from_pandas(table().to_pandas(), npartitions=2)
    with pytest.raises(lineal.UnavailableError, match="Cross-validating a spline"):
        lineal.cross_validate("y ~ bs(x, knots=[2000])", frame)


@pytest.mark.slow
def test_the_advice_on_many_absorbed_levels_can_be_followed():
    rng = np.random.default_rng(0)
    s = np.tile(np.arange(8000), 4)
    km = rng.normal(size=len(s))
    y = 2 * km + rng.normal(size=8000)[s] + rng.normal(size=len(s))
    data = pl.DataFrame({"y": y, "km": km, "s": s, "half": np.arange(len(s)) // 16_000})
    with pytest.raises(lineal.FormulaError, match=r"as terms, C\("):
        lineal.cross_validate("y ~ km | s", data, folds="half")
    for source in (data, data.iter_slices(9000)):
        with pytest.raises(lineal.DataError, match='solver="lsmr"') as caught:
            lineal.cross_validate("y ~ km + C(s)", source, folds="half")
        assert "bsorb" not in str(caught.value)
    found = lineal.cross_validate("y ~ km + C(s)", data, folds="half", solver="lsmr")
    expected = refitted("y ~ km | s", data, data["half"].to_numpy())
    np.testing.assert_allclose(found.to_numpy(), expected, rtol=1e-8)

    ridge = {"penalty": lineal.L2(1e-4)}
    with pytest.raises(lineal.DataError, match="give a file or a table"):
        lineal.cross_validate("y ~ km + C(s)", data.iter_slices(9000), folds="half", **ridge)
    found = lineal.cross_validate("y ~ km + C(s)", data, folds="half", **ridge)
    expected = refitted("y ~ km + C(s)", data, data["half"].to_numpy(), **ridge)
    np.testing.assert_allclose(found.to_numpy(), expected, rtol=1e-8)
