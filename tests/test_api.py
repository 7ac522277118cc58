"""Fitting, as a user meets it."""

import datetime as dt
import inspect
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import PENGUINS, D, K, assert_same_fit, mixed
from scipy import sparse

import lineal
from lineal import DataError, FormulaError, LinealWarning, OptionError


def test_a_line_through_three_points():
    fit = lineal.fit_arrays([1, 2, 3], [6, 11, 16])
    assert fit.coefficients == {"Intercept": 1, "x0": 5}
    assert fit.predict(4).tolist() == [21]
    assert (fit.rss, fit.r2, fit.aliased, fit.se.tolist()) == (0, 1, [], [0, 0])
    assert "perfect" in str(fit)


@pytest.mark.slow
def test_importing_loads_no_heavy_package():
    code = "import sys, lineal; lineal.fit_arrays([1, 2, 4], [1, 3, 4]).se; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"polars", "scipy", "pandas", "matplotlib", "rich"} & set(loaded.stdout.split())


def test_every_public_name_exists():
    assert all(getattr(lineal, name).__doc__ for name in lineal.__all__)


def unaligned(X):
    records = np.zeros(len(X), dtype=[("pad", "u1"), ("x", "f8", X.shape[1])])
    records["x"] = X
    return records["x"]


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        np.float32,
        np.int16,
        np.uint8,
        np.float16,
        np.longdouble,
        sparse.csr_array,
        sparse.csc_matrix,
        sparse.coo_array,
        unaligned,
        pd.DataFrame,
        np.ma.array,
        lambda X: X.astype(">f8"),
        lambda X: X.astype(object),
        lambda X: pd.DataFrame(X).astype("Int64"),
    ],
)
def test_every_form_of_array_gives_the_same_fit(form):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 4, (60, 3)).astype(float), rng.normal(size=60)
    fit = lineal.fit_arrays(form(X), y)
    ones = np.column_stack([np.ones(60), X])
    assert_allclose(fit.coef, np.linalg.lstsq(ones, y)[0], rtol=1e-12)
    assert_allclose(fit.predict(form(X)), ones @ fit.coef, atol=1e-14)
    assert_allclose(fit.residuals((form(X), y)), y - ones @ fit.coef, atol=1e-14)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f8", "f4", "i4"])
@pytest.mark.parametrize("gap", [False, True])
def test_arrays_are_never_copied_whole(dtype, gap):
    X = np.tile(np.random.default_rng(0).normal(0, 9, (1000, 10)).astype(dtype), (3000, 1))
    y = np.arange(len(X)) % 7.0
    y[1234] = np.nan if gap else 0
    tracemalloc.start()
    fit = lineal.fit_arrays(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.n_dropped == gap
    assert peak < X.nbytes / 3


def test_a_frames_names_become_terms_and_find_columns():
    frame = mixed().select("x", "z")
    fit = lineal.fit_arrays(frame, mixed()["y"])
    assert fit.terms == ["Intercept", "x", "z"]
    for other in (frame.select("z", "x"), mixed().to_pandas(), frame.to_dict(as_series=False)):
        assert_allclose(fit.predict(other), fit.predict(frame.to_numpy()))
    with pytest.raises(DataError, match="no column 'z'"):
        fit.predict(frame.rename({"z": "zz"}))


def test_a_fit_is_immutable_and_pickles():
    fit = lineal.fit("y ~ poly(x, 2) + g", mixed(), weights=np.arange(400.0), vcov="HC1")
    with pytest.raises(AttributeError, match="immutable"):
        fit.coef = 0
    fit.coef[:], fit.se[:] = 0, 0
    assert fit.coef.all()
    assert fit.se.all()
    again = pickle.loads(pickle.dumps(fit))
    assert str(again) == str(fit)
    assert_array_equal(again.predict(mixed()), fit.predict(mixed()))
    larger = lineal.fit(
        "y ~ poly(x, 2) + g", mixed(40_000), weights=np.arange(40_000.0), vcov="HC1"
    )
    assert len(pickle.dumps(larger)) < 2 * len(pickle.dumps(fit))


def test_rows_left_out_are_counted_by_cause():
    data = {
        "x": [0, 1, 2, 3, None, 5, 6, np.nan, 8, 9],
        "y": [1, 3, 4, 8, 9, None, 0, None, 17, 99],
        "w": [1, 1, 1, 1, 1, 1, 0, 1, 1, -1],
        "year": [1, 1, 1, 1, 1, 1, 1, 1, None, 0],
    }
    fit = lineal.fit("y ~ x", data, weights="w", where="year > 0")
    assert (fit.n, fit.n_dropped, fit.n_excluded) == (4, 4, 1)
    assert_allclose(fit.coef, [0.7, 2.2])
    text = " ".join(str(fit).split())
    assert (
        "4 dropped for missing values (y 2, x 2, year 1); 1 excluded by where year > 0; "
        "1 of weight 0" in text
    )


def test_array_options_match_formula_options():
    data = mixed()
    X, w = data.select("x", "z").to_numpy(writable=True), data["w"].to_numpy(writable=True)
    X[3, 1], w[5], w[6] = np.nan, 0, np.nan
    arrays = lineal.fit_arrays(X, data["y"], names=["x", "z"], weights=w, where="z < 2.5 or y > 26")
    data = data.with_columns(z=X[:, 1], w=w)
    formula = lineal.fit("y ~ x + z", data, weights="w", where="z < 2.5 or y > 26")
    assert_same_fit(arrays, formula)
    assert (arrays.n_dropped, arrays.n_excluded) == (formula.n_dropped, formula.n_excluded)


def test_weights_by_name_expression_or_array():
    data = mixed().with_columns((1 / pl.col("z") ** 2).alias("my weight"))
    expected = lineal.fit("y ~ x", data, weights=data["my weight"].to_numpy())
    for weights in ("my weight", "`my weight`", "1/z**2", data["my weight"].to_list()):
        assert_same_fit(lineal.fit("y ~ x", data, weights=weights), expected)
    assert lineal.fit("y ~ .", data["y", "x", "w"], weights="w").terms == ["Intercept", "x"]


@pytest.mark.parametrize("vcov", ["iid", "HC1", "HC3", lineal.Cluster("firm")])
@pytest.mark.parametrize("weights", [None, "w"])
def test_frequency_equals_repeating_the_rows(vcov, weights):
    data, formula = mixed(), "y ~ poly(x, 2) + scale(w) + bs(z, df=5) + g"
    repeated = data[np.arange(len(data)).repeat(data["f"])]
    fit = lineal.fit(formula, data, frequency="f", weights=weights, vcov=vcov)
    assert_same_fit(fit, lineal.fit(formula, repeated, weights=weights, vcov=vcov))


def test_what_frequency_refuses():
    with pytest.raises(OptionError, match="NeweyWest.*frequency"):
        lineal.fit("y ~ x", mixed(), frequency="f", vcov=lineal.NeweyWest(2))
    fit = lineal.fit("y ~ x", mixed(), frequency="f")
    for refused in (fit.influence, lambda data: fit.with_vcov(lineal.NeweyWest(1), data)):
        with pytest.raises(lineal.UnavailableError, match="frequency"):
            refused(mixed())


def test_an_offset_is_subtracted_and_added_back():
    data = mixed()
    fit, moved = lineal.fit("y ~ x + offset(2*z)", data), lineal.fit("I(y - 2*z) ~ x", data)
    assert_same_fit(fit, moved)
    assert_allclose(fit.predict(data), moved.predict(data) + 2 * data["z"].to_numpy())


def test_no_residual_degrees_of_freedom():
    for vcov in ("iid", "HC3"):
        fit = lineal.fit("y ~ x", {"x": [1, 3], "y": [2, 6]}, vcov=vcov)
        assert (fit.coef.tolist(), fit.df_resid) == ([0, 2], 0)
        assert np.isnan(
            [*fit.se, *fit.p, fit.sigma, fit.f, fit.adj_r2, *fit.confint().ravel()]
        ).all()
        assert "no standard errors" in " ".join(fit.notes)
        assert fit.table()["se"].null_count() == 2


def test_a_constant_response():
    fit = lineal.fit("y ~ x + g", D.with_columns(y=0.1))
    assert fit.coef.tolist() == [0.1, 0, 0, 0]
    assert np.isnan(fit.r2)
    assert not lineal.fit("y ~ x:z + z", mixed().with_columns(y=0.1)).se.any()
    assert "constant" in str(fit)


def test_types_as_numbers():
    days = [dt.date(1970, 1, 1) + dt.timedelta(d) for d in (0, 1, 5, 9, 11)]
    data = pl.DataFrame({"day": days, "flag": [True, False, True, False, False]})
    data = data.with_columns(time=pl.col("day").cast(pl.Datetime), y=np.array([4, 3, 14, 19, 23]))
    assert lineal.fit("y ~ day + flag", data).coefficients == {"Intercept": 1, "day": 2, "flag": 3}
    assert_allclose(lineal.fit("y ~ time + flag", data).coef, [1, 2 / 86400, 3], rtol=1e-15)


def test_whole_numbers_do_not_overflow():
    a = np.array([100_000, 1, 2, 5], dtype=np.int32)
    data = pl.DataFrame({"a": a, "b": a, "y": [1e10, 1, 4, 25]})
    assert lineal.fit("y ~ 0 + a:b", data).coef.tolist() == [1]
    assert lineal.fit("y ~ 0 + I(a*b)", data).coef.tolist() == [1]


def test_nan_is_missing():
    fit = lineal.fit("y ~ x", D.with_columns(D["x"].clone().scatter(3, np.nan)))
    assert (fit.n, fit.n_dropped) == (11, 1)
    assert_same_fit(fit, lineal.fit("y ~ x", D.filter(pl.col("x") != 3)))


def test_powers_in_a_formula():
    data = {"x": np.arange(8), "y": np.arange(8) ** 2}
    assert lineal.fit("y ~ x + I(x^2)", data).coef.tolist() == [0, 0, 1]
    with pytest.raises(FormulaError, match=r"I\(x\*\*2\)"):
        lineal.fit("y ~ x + x**2", data)


def with_value(column, row, value):
    return D.with_columns(D[column].clone().scatter(row, value))


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("body_mass_g ~ flipper_lenght_mm", PENGUINS, {}, "Did you mean 'flipper_length_mm'"),
        ("species ~ year", PENGUINS, {}, "'species'.* text"),
        ("g ~ x", D, {}, "response 'g' holds text"),
        ("y ~ log(x)", D, {}, r"row 1, 'log\(x\)' is infinite.*where="),
        ("y ~ sqrt(x - 3)", D, {}, r"row 1, 'sqrt\(x - 3\)' is undefined"),
        ("y ~ x", with_value("y", 4, np.inf), {}, "row 5, 'y' is infinite"),
        ("y ~ x", D, {"weights": "x - 1"}, r"weight at row 1 is negative \(-1\)"),
        ("y ~ x", D, {"weights": "1/x"}, "weight at row 1 is infinite"),
        ("y ~ x", D, {"weights": "g"}, "'g'.* text"),
        ("y ~ x", D, {"frequency": "x/2"}, "frequency at row 2 is fractional"),
        ("y ~ x", D, {"weights": [1, 2]}, "12 rows, but there are 2 weights"),
        ("y ~ x", D.lazy(), {"weights": [1] * 13}, "12 rows, but there are 13 weights"),
        ("y ~ x", D, {"where": "x > 99"}, "no usable rows.*12 fail the where"),
        ("y ~ x", D, {"where": "x"}, "true or false"),
        ("y ~ x", D.with_columns(x=None), {}, "no usable rows.*'x' in 12"),
        ("y ~ x", D.clear(), {}, "no rows at all"),
        ("y ~ x", with_value("x", 2, None), {"missing": "error"}, "'x' is missing at row 3"),
        ("y ~ x + id", D.with_columns(id=pl.format("r{}", "x")), {}, "'id' has 12 .* identifier"),
        (
            "y ~ C(x)",
            {"x": np.arange(12000) // 2, "y": np.ones(12000)},
            {},
            r"'C\(x\)' has at least 6,000 levels",
        ),
        ('y ~ C(g, reference="d")', D, {}, "reference level 'd'.*'a', 'b', 'c'"),
        ("y ~ bs(k, df=9)", D, {}, "knots of bs.*Lower df"),
        ("y ~ 0", D, {}, "no terms"),
        ("y + x ~ k", D, {}, "fit_many"),
        ("y ~ " + ":".join(f"I(x + {i})" for i in range(14)), D, {}, "5,000 powers and products"),
        ("y ~ x", D, {"vcov": "HC4"}, "'HC3'"),
        ("y ~ x", D, {"precision": "high"}, "'extended'"),
        ("y ~ x", D, {"threads": 0}, "threads=0"),
    ],
)
def test_bad_input_names_its_cause(formula, data, options, message):
    with pytest.raises(lineal.LinealError, match=message) as caught:
        lineal.fit(formula, data, **options)
    assert isinstance(caught.value, ValueError)


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([1, 2, 3], [1, 2], {}, "3 rows, but y has 2"),
        ([[1, 2], [3]], [1, 2], {}, "one length"),
        (["a", "b"], [1, 2], {}, "text"),
        ([1j, 2], [1, 2], {}, "complex"),
        ([], [], {}, "no rows"),
        ([1, 2, 3], np.ones((3, 2)), {}, "fit_many"),
        (np.where(np.arange(999) == 500, np.inf, 1), np.ones(999), {}, "row 501, 'x0' is infinite"),
        (
            np.arange(999),
            np.ones(999),
            {"weights": np.where(np.arange(999) == 500, -1, 1)},
            "row 501 is negative",
        ),
        ([1, 2, 3], [1, 2, 3], {"weights": "w"}, "arrays"),
        ([1, 2, 3], [1, 2, 3], {"names": ["a", "b"]}, "names= has 2"),
    ],
)
def test_bad_arrays_name_their_cause(X, y, options, message):
    with pytest.raises(lineal.LinealError, match=message):
        lineal.fit_arrays(X, y, **options)


def test_labels_that_differ_only_in_case_get_a_warning():
    with pytest.warns(LinealWarning, match="letter case.*'A' / 'a'") as caught:
        lineal.fit("y ~ g", K.with_columns(K["g"].clone().scatter(0, "A")))
    assert caught[0].filename == __file__


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
def test_an_interrupt_lands_inside_a_long_fit():
    """The rows are one broadcast row, and would take hours."""
    code = """if True:
        import signal, numpy as np, lineal
        X = np.broadcast_to(np.arange(300.0), (10**9, 300))
        lineal.fit_arrays([1, 2, 4], [1, 3, 4])
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            lineal.fit_arrays(X, X[:, 0])
        except KeyboardInterrupt:
            print("stopped")
    """
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60).stdout
        == b"stopped\n"
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: lineal.fit("y ~ x", K, weight="x"), "no option weight=. Did you mean 'weights'"),
        (lambda _: lineal.fit("y ~ x", K, cluster="k"), r"vcov=lineal.Cluster\(column\)"),
        (lambda _: lineal.fit_arrays([1, 2], [3, 4], np.ones(2)), "True or False"),
        (lambda _: lineal.fit_arrays([1, 2], [3, 4], intercept="no"), "True or False"),
        (lambda _: lineal.fit_arrays(np.eye(2), [3, 4], names=2), "Name each one"),
        (lambda _: lineal.load(None), "path="),
        (lambda fit: fit.save(3), "path="),
        (lambda fit: fit.report(K, None), "path="),
        (lambda fit: fit.test(3), "hypothesis as text"),
        (lambda fit: fit.with_vcov("HC1"), "needs rows"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_explained(call, message):
    with pytest.raises(lineal.LinealError, match=message):
        call(lineal.fit("y ~ x", K))


@pytest.mark.parametrize(
    ("first", "second"), [([1, 2], ["1.0", "2.0"]), ([True, False], [1, 0])], ids=str
)
def test_one_number_spelt_as_two_labels_gets_a_warning(first, second):
    fits = [lineal.fit("y ~ C(k)", {"k": k * 2, "y": [1, 2, 4, 3]}) for k in (first, second)]
    with pytest.warns(LinealWarning, match="the way a number is written"):
        lineal.merge(fits)


def test_update_keeps_to_the_threads_that_were_asked_for(monkeypatch):
    from lineal.moments import accumulate

    fit, seen, real = lineal.fit("y ~ x", D, threads=7), [], accumulate.cross_products
    monkeypatch.setattr(
        accumulate, "cross_products", lambda *a, **k: seen.append(k["threads"]) or real(*a, **k)
    )
    fit.update(D).update(D)
    assert seen == [7, 7]


def test_the_reason_counts_a_second_pass(fast_path):
    x, z, noise = np.random.default_rng(0).normal(size=(3, 200))
    assert "pass" not in lineal.fit_arrays(np.column_stack([x, z]), noise).solver.reason
    hard = lineal.fit_arrays(np.column_stack([x, x + 1e-3 * z]), noise)
    assert "1 more pass" in hard.solver.reason


def test_one_predictor_takes_bare_values():
    data = {"area": [1000, 2000, 4000], "price": [3, 5, 9], "age": [1, 5, 2]}
    fit = lineal.fit("price ~ area", data)
    for values in (3000, [3000], np.array([3000.0]), pl.Series([3000]), np.int64(3000)):
        np.testing.assert_allclose(fit.predict(values), [7])
    assert fit.predict_frame(range(0, 6000, 3000))["extrapolated"].to_list() == [True, False]
    with pytest.raises(lineal.DataError, match="a dict such as {'area': ..., 'age': ...}"):
        lineal.fit("price ~ area + age", data).predict(3000)


def test_signatures_are_readable():
    holders = (lineal.Fit, lineal.Fits)
    members = [member for holder in holders for member in vars(holder).values()]
    for function in filter(inspect.isfunction, [*members, *map(lineal.__getattr__, lineal._HOMES)]):
        assert "numpy" not in str(inspect.signature(function)), function


def test_the_summary_says_why_a_polynomial_has_two_intercepts():
    data = {"x": [1, 2, 3, 4, 5], "y": [2, 5, 11, 17, 25]}
    assert "orthogonal" in repr(lineal.fit("y ~ poly(x, 2)", data))
    assert "orthogonal" not in repr(lineal.fit("y ~ poly(x, 2, raw=True)", data))


def test_a_plot_can_show_the_prediction_band():
    from matplotlib.figure import Figure

    data = {"x": [1, 2, 3, 4, 5], "y": [2, 5, 11, 17, 25]}
    fit = lineal.fit("y ~ x", data)
    fit.plot(data, interval="prediction", ax=(ax := Figure().add_subplot()))
    heights = ax.collections[-1].get_paths()[0].vertices[:, 1]
    limits = fit.predict_frame([1, 5], "prediction")
    np.testing.assert_allclose(
        [heights.min(), heights.max()], [limits["lower"][0], limits["upper"][1]]
    )
