import datetime as dt
import pickle
import warnings
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import lineal
from lineal import LinealWarning
from lineal.manyfits import group_rows
from lineal.sources import stream

NUMBERS = ["coef", "se", "t", "p", "lower", "upper"]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(stream, "batch_rows", lambda width: 37)


def sample(n=300, groups=5, seed=0):
    rng = np.random.default_rng(seed)
    g, (x, z, e) = rng.integers(groups, size=n), rng.normal(size=(3, n))
    return pl.DataFrame(
        {
            "g": g,
            "x": np.where(rng.random(n) < 0.05, np.nan, x + 3 * g),
            "z": z,
            "c": np.array(list("abcdefghijk"))[g % 8 + rng.integers(3, size=n)],
            "k": rng.integers(9, size=n),
            "w": rng.choice([0, 0.3, 1, 7.1], n),
            "f": rng.integers(4, size=n),
            "y": g * x - z + e,
        }
    )


def quietly(function, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LinealWarning)
        return function(*args, **options)


def assert_like_a_loop(formula, frame, data=None, rtol=1e-9, **options):
    fits = quietly(lineal.fit_groups, formula, frame if data is None else data, "g", **options)
    table = fits.table()
    assert list(fits) == sorted(set(frame["g"]))
    for key, ours in fits.items():
        alone = quietly(lineal.fit, formula, frame.filter(g=key), **options)
        expected = alone.table()
        for found in (table.filter(g=key), ours.table()):
            assert found["term"].to_list() == alone.terms
            for name in NUMBERS:
                rough = 100 if name == "p" else 1
                assert_allclose(found[name], expected[name], rtol * rough, 1e-300, err_msg=name)
        for name in ("n", "n_dropped", "n_excluded", "rank", "aliased"):
            assert getattr(ours, name) == getattr(alone, name), name
        assert_allclose(ours.rss, alone.rss, rtol)
        if alone.penalty is None and alone.solver.name == "normal":
            assert_allclose([ours.loglik, ours.r2], [alone.loglik, alone.r2], rtol)
            status = "aliased" if alone.aliased else "ok"
            status = status if alone.df_resid else "no_residual_df"
            assert set(table.filter(g=key)["status"]) == {status}
    return fits


def test_one_bad_group(kernels):
    data = {"g": list("aaab"), "x": [1, 2, 3, 4], "y": [3, 5, 7, 1]}
    fits = lineal.fit_groups("y ~ x", data, by="g")
    assert fits.table().columns == ["g", "term", *NUMBERS, "status"]
    assert fits.table().select("g", "term", "coef", "se", "status").rows() == [
        ("a", "Intercept", 1, 0, "ok"),
        ("a", "x", 2, 0, "ok"),
        ("b", "Intercept", 1, None, "no_residual_df"),
        ("b", "x", None, None, "no_residual_df"),
    ]
    assert fits["a"].coef.tolist() == [1, 2]
    assert fits["b"].aliased == ["x"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + z",
        "y ~ 1",
        "y ~ 0 + x + z",
        "y ~ x * z + I(x**2)",
        "y ~ x:z + I(z**3)",
        "y ~ poly(x, 3, raw=True):poly(z, 2, raw=True)",
        "y ~ x + offset(z) + offset(2 * x)",
        "y ~ x + z + I(x + z)",
    ],
)
def test_bulk_equals_a_loop(formula, kernels):
    assert_like_a_loop(formula, sample(groups=3))


@pytest.mark.parametrize("formula", ["y ~ x * c", "y ~ poly(x, 2) + scale(z)", "y ~ x + C(g)"])
def test_each_group_has_its_own_levels_and_constants(formula):
    assert_like_a_loop(formula, sample())


@pytest.mark.slow
@pytest.mark.parametrize("formula", ["y ~ x * z", "y ~ x + c"])
@pytest.mark.parametrize(
    "options",
    [
        {"weights": "w"},
        {"frequency": "f", "precision": "extended"},
        {"weights": "1 / (1 + z**2)", "frequency": "f", "where": "k > 1", "threads": 1},
        {"vcov": "HC3", "weights": "w", "frequency": "f"},
        {"vcov": lineal.Cluster("k"), "where": "z > -1"},
        {"vcov": lineal.NeweyWest(2)},
    ],
)
def test_options_over_many_batches(formula, options, small_batches):
    frame = sample(groups=3)
    assert_like_a_loop(formula, frame, frame.iter_slices(50), **options)


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "qr"},
        {"solver": "pinv"},
        {"solver": "lsmr"},
        {"penalty": lineal.L2(0.1)},
        {"penalty": lineal.L1("cv")},
    ],
)
def test_other_solvers(options):
    assert_like_a_loop("y ~ x + z + c", sample(groups=2), rtol=1e-7, **options)


@pytest.mark.slow
def test_many_groups_of_a_file_with_categories_go_through_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "batch_rows", lambda width: 400)
    monkeypatch.setattr(group_rows, "_IN_MEMORY_BYTES", 100)
    monkeypatch.setattr(group_rows, "_BATCH_CELLS", 40)
    frame = sample(1200, groups=55)
    frame.write_parquet(tmp_path / "rows.parquet")
    assert_like_a_loop("y ~ x + c", frame, tmp_path / "rows.parquet")


def exact_line(x, y, w):
    x, y, w = ([Fraction(value) for value in column] for column in (x, y, w))
    mx, my = (sum(a * b for a, b in zip(w, v, strict=True)) / sum(w) for v in (x, y))
    rows = list(zip(x, y, w, strict=True))
    sxx = sum(c * (a - mx) ** 2 for a, _, c in rows)
    slope = sum(c * (a - mx) * (b - my) for a, b, c in rows) / sxx
    rss = sum(c * (b - my - slope * (a - mx)) ** 2 for a, b, c in rows)
    return [float(my - slope * mx), float(slope)], rss / (len(x) - 2) / sxx


@pytest.mark.slow
@pytest.mark.parametrize("weighted", [False, True])
def test_hard_groups_keep_their_digits(kernels, small_batches, weighted):
    rng = np.random.default_rng(1)
    i, e = np.arange(40.0), rng.normal(size=40)
    hard = {
        "seconds": (1.7e9 + 60 * i, i + e, 1),
        "microseconds": (1.7e15 + 1000 * i, i + e, 1),
        "huge": (1e160 * i, 1e170 * (i + e), 1e200),
        "tiny": (1e-170 * i, 1e-160 * (i + e), 1e-200),
        "far apart": (1e-100 * i, 1e100 * (i + e), 1),
        "nearly perfect": (i, 1e3 + i + 1e-9 * e, 1),
        "growing": (10.0 ** (5 * i - 100), 10.0 ** (5 * i - 100) * (2 + e) + 1e90 * e, 1),
        "light outliers": (np.where(i < 9, 1e15, i), i + e, np.where(i < 9, 1e-60, 1)),
    }
    parts = [
        pl.DataFrame({"i": i, "g": name, "x": x, "y": y, "w": w * np.ones(40)})
        for name, (x, y, w) in hard.items()
    ]
    frame = pl.concat(parts).sort("i")
    options = {"weights": "w"} if weighted else {}
    fits = quietly(lineal.fit_groups, "y ~ x", frame.iter_slices(50), "g", **options)
    for name, (x, y, w) in hard.items():
        coef, variance = exact_line(x, y, (w if weighted else 1) * np.ones(40))
        for table in (fits.table().filter(g=name), fits[name].table()):
            assert_allclose(table["coef"], coef, 1e-11, err_msg=name)
            assert abs(Fraction(table["se"][1]) ** 2 / variance - 1) < 1e-10, name


@pytest.mark.slow
def test_a_high_power_whose_rows_come_one_at_a_time(kernels, monkeypatch):
    monkeypatch.setattr(stream, "batch_rows", lambda width: 2)
    x = np.linspace(-8.8, -3.1, 30).repeat(2) + np.tile([0, 2000], 30)
    frame = pl.DataFrame({"g": [0, 1] * 30, "x": x, "y": np.sin(x**2)})
    assert_like_a_loop("y ~ poly(x, 10, raw=True)", frame, frame.iter_slices(2), rtol=1e-10)


def test_each_group_has_its_own_rank(kernels):
    i = np.arange(12.0)
    start, duration = 1.7e9 + 1000.1 * i**2, 0.3 * (i % 5)
    columns = {
        "difference": (start, start + duration, duration),
        "constant": (i, np.full(12, 0.1), i**2),
        "zero": (0 * i, i, i**2),
        "full": (i, i % 2, i**2),
    }
    frame = pl.concat(
        pl.DataFrame({"g": name, "a": a, "b": b, "c": c, "y": np.sin(i)})
        for name, (a, b, c) in columns.items()
    )
    fits = assert_like_a_loop("y ~ a + b + c", frame)
    aliased = {key: fit.aliased for key, fit in fits.items()}
    assert aliased == {"constant": ["b"], "difference": ["c"], "full": [], "zero": ["a"]}


def test_float32_redundancy_is_found():
    frame = sample().with_columns(pl.col("x", "z").cast(pl.Float32))
    fits = assert_like_a_loop("y ~ x + z + s", frame.with_columns(s=pl.col("x") + pl.col("z")))
    assert all(fit.aliased == ["s"] for fit in fits.values())


@pytest.mark.slow
@given(
    st.lists(st.tuples(*[st.integers(-2, 2)] * 4), min_size=1, max_size=25),
    st.sampled_from(["y ~ x + z", "y ~ 0 + x + z", "y ~ x * z", "y ~ x:z + x", "y ~ x + I(x**2)"]),
    st.sampled_from([0, 0.1, 2020]),
)
def test_tiny_degenerate_groups_match_fit(rows, formula, shift):
    frame = pl.DataFrame(rows, ["g", "x", "z", "y"], orient="row").with_columns(pl.col("x") + shift)
    table = quietly(lineal.fit_groups, formula, frame, "g").table()
    for (key,), part in table.group_by("g"):
        alone = quietly(lineal.fit, formula, frame.filter(g=key))
        assert_allclose(part["coef"], alone.coef, 1e-9, 1e-14)
        assert_allclose(part["se"], alone.se, 1e-9, 1e-14)


@pytest.mark.slow
def test_threads_and_row_order_do_not_matter():
    frame = sample(200_000, groups=12_000).drop_nans()
    tables = [
        lineal.fit_groups("y ~ x + z", data, "g", threads=threads).table()
        for data, threads in [(frame, 1), (frame, 3), (frame.sort("g"), 3)]
    ]
    assert tables[0].equals(tables[1])
    assert_allclose(tables[2].select(NUMBERS), tables[0].select(NUMBERS), 1e-9, 1e-300)


@pytest.mark.parametrize(
    "labels",
    [
        pl.Series([9, 10], dtype=pl.UInt8),
        pl.Series([2**60, 2**60 + 1]),
        pl.Series([-1.0, 2.0]),
        pl.Series([False, True]),
        pl.Series([dt.date(2020, 1, 1), dt.date(2021, 1, 1)]),
        pl.Series([dt.datetime(2020, 1, 1, hour, tzinfo=dt.UTC) for hour in (1, 2)]),
        pl.Series(["a", "b"], dtype=pl.Categorical),
        pl.Series(["low", "high"], dtype=pl.Enum(["low", "high"])),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_keys_keep_their_type_and_order(labels):
    fits = lineal.fit_groups("y ~ 1", pl.DataFrame({"g": labels[[1, 0, 1]], "y": [1, 5, 3]}), "g")
    assert [(type(key), key) for key in fits] == [(type(key), key) for key in labels]
    assert fits.table()["g"].equals(labels, check_dtypes=True)
    assert fits.table()["coef"].to_list() == [5, 2]


def test_several_key_columns(small_batches):
    frame = sample().with_columns(pl.col("c").alias("status"), t=pl.col("k") % 2, t_key="g")
    by = ["t", "status", "t_key"]
    fits = lineal.fit_groups("y ~ 1", frame.iter_slices(50), by)
    means = frame.group_by(by).agg(pl.col("y").mean()).sort(by)
    assert list(fits) == means.select(by).rows()
    assert fits.table().columns[:4] == ["t_key_key", "status_key", "t_key", "term"]
    assert_allclose(fits.table()["coef"], means["y"], 1e-12)


@pytest.mark.parametrize(
    ("formula", "options"), [("y ~ x", {}), ("y ~ .", {}), ("y ~ x", {"where": "g > 0"})]
)
def test_whole_numbers_of_a_csv_are_integers(tmp_path, formula, options):
    (tmp_path / "a.csv").write_text("g,x,y\n10,1,2\n9,1,3\n10,3,7\n")
    fits = lineal.fit_groups(formula, tmp_path / "a.csv", "g", **options)
    assert fits.table().select("g", "term").rows()[-1] == (10, "x")
    assert fits.table()["g"].dtype == pl.Int64


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ ."])
def test_labels_of_a_csv_stay_apart(tmp_path, formula):
    (tmp_path / "a.csv").write_text("g,y\n007,1\n7,2\n")
    assert list(lineal.fit_groups(formula, tmp_path / "a.csv", "g")) == ["007", "7"]


@given(st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=4), min_size=1), st.booleans())
def test_groups_are_found_across_batches(parts, in_order):
    keys = [key for part in parts for key in part]
    frame = pl.DataFrame({"g": sorted(keys) if in_order else keys, "y": range(len(keys))})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stream, "batch_rows", lambda width: len(parts[0]))
        table = lineal.fit_groups("y ~ 1", frame.iter_slices(3), "g").table()
    means = frame.group_by("g").mean().sort("g")
    assert table["g"].equals(means["g"])
    assert_allclose(table["coef"], means["y"], 1e-14)


def test_keys_whose_type_changes_between_batches():
    batches = [{"g": [1, 2], "y": [1, 2]}, {"g": [1.0, 2.5], "y": [3, 4]}, {"g": ["1"], "y": [8]}]
    table = lineal.fit_groups("y ~ 1", batches, "g").table()
    assert table.select("g", "coef").rows() == [("1", 4), ("2", 2), ("2.5", 4)]


def test_a_missing_key_is_counted_and_told():
    data = {"g": [1, None, 1, None, None], "h": [1, 1, 1, 1, 1], "y": [1, 2, 3, 4, 5]}
    for by in ("g", ["h", "g"]):
        with pytest.warns(LinealWarning, match="2 rows have no value of") as caught:
            fits = lineal.fit_groups("y ~ 1", data, by, where="y < 5")
        assert (len(caught), fits.n_dropped, fits.table()["coef"].to_list()) == (1, 2, [2])
    with pytest.raises(lineal.DataError, match="'g' is missing at row 2"):
        lineal.fit_groups("y ~ 1", data, "g", missing="error")


@pytest.mark.parametrize("options", [{}, {"vcov": "HC1"}])
def test_groups_without_rows(options):
    data = {"g": list("aabcd"), "y": [1, 3, None, 9, 1], "w": [1, 1, 1, 1, 0]}
    fits = lineal.fit_groups("y ~ 1", data, "g", weights="w", where="g != 'c'", **options)
    assert fits.table().select("g", "term", "coef", "status").rows() == [
        ("a", "Intercept", 2, "ok"),
        *((key, None, None, "no_rows") for key in "bcd"),
    ]
    assert (list(fits), len(fits), "b" in fits, fits.get("b")) == (["a"], 1, False, None)
    with pytest.raises(KeyError, match="'b' has no fit. All its rows"):
        fits["b"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "change", "options", "cause"),
    [
        ("y ~ x", {"x": np.inf}, {}, "'x' is infinite"),
        ("y ~ log(f + 1)", {"f": -2}, {}, "log needs values above 0"),
        ("y ~ x", {"w": -1}, {"weights": "w"}, "is negative"),
        ("y ~ x", {"f": 0.5}, {"frequency": "f"}, "is fractional"),
        ("y ~ C(k, reference=0)", {"k": 1}, {}, "reference level"),
        ("y ~ x", {"k": 1}, {"vcov": lineal.Cluster("k")}, "single cluster"),
    ],
)
def test_a_refused_group_spoils_no_other(formula, change, options, cause, small_batches):
    clean = sample(groups=3)
    frame = clean.with_columns(
        pl.when(g=1).then(value).otherwise(name).alias(name) for name, value in change.items()
    )
    with pytest.warns(LinealWarning) as caught:
        fits = lineal.fit_groups(formula, frame.iter_slices(50), "g", **options)
    assert "no fit for the group 1" in str(caught[0].message)
    expected = quietly(lineal.fit_groups, formula, clean.filter(pl.col("g") != 1), "g", **options)
    assert fits.table().filter(g=1)["status"].to_list() == ["refused"]
    assert_allclose(fits.table().filter(status="ok")["se"], expected.table()["se"], 1e-10)
    with pytest.raises(lineal.LinealError, match=cause):
        fits[1]
    with pytest.raises(lineal.DataError, match=cause):
        lineal.fit_groups(formula, frame.filter(g=1), "g", **options)


def test_cautions_make_one_warning():
    frame = sample(groups=6).with_columns(near=pl.col("z") + 1e-6 * pl.col("k"))
    with pytest.warns(LinealWarning, match=r"6 groups \(0, 1 and 4 more\).*near is near") as caught:
        lineal.fit_groups("y ~ z + near", frame, "g")
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("formula", "by", "options", "message"),
    [
        ("y ~ bs(x, df=4)", "g", {}, "knots would differ"),
        ("y + z ~ x", "g", {}, "several responses"),
        ("y ~ x", "gg", {}, "gg"),
        ("y ~ x", [], {}, "by= takes"),
        ("y ~ x", np.zeros(300), {}, "by= takes"),
        ("y ~ x", ["g", "g"], {}, "twice"),
        ("y ~ x", "g", {"where": "g > 9"}, "no usable rows"),
    ],
)
def test_refusals(formula, by, options, message):
    with pytest.raises(lineal.LinealError, match=message):
        lineal.fit_groups(formula, sample(), by, **options)


def test_a_group_saves_and_updates_alone(tmp_path):
    frame = sample()
    fits = pickle.loads(pickle.dumps(lineal.fit_groups("y ~ x * z", frame[:200], "g", weights="w")))
    fits[2].save(tmp_path / "two.json")
    updated = lineal.load(tmp_path / "two.json").update(frame[200:].filter(g=2).drop("g"))
    alone = lineal.fit("y ~ x * z", frame.filter(g=2), weights="w")
    assert_allclose([*updated.coef, updated.aic], [*alone.coef, alone.aic], 1e-11)


def test_a_dask_frame():
    dask = pytest.importorskip("dask.dataframe")
    frame = sample(groups=2)
    assert_like_a_loop("y ~ x + c", frame, dask.from_pandas(frame.to_pandas(), npartitions=3))


def test_repr_is_short_and_printable():
    data = {"g": [f"\x1b{i:02}" for i in range(12)] * 2, "y": [1] * 12 + [3] * 11 + [None]}
    lines = repr(lineal.fit_groups("y ~ 1", data, "g")).splitlines()
    assert lines[:2] == ["y ~ 1, by g: 11 ok, 1 no_residual_df", "  \\x1b00  y = 2"]
    assert lines[-2:] == ["  … and 2 more; see table()", "1 row dropped for missing values"]
