import datetime
import io
import subprocess
import sys
import tracemalloc
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest
from matplotlib import dates, pyplot
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.figure import Figure

import lineal
from lineal.plots import choosing as plots

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def table(n=60):
    rng = np.random.default_rng(1)
    g = np.arange(n) % 3
    x, z = rng.uniform(1, 5, n) + 2 * g, rng.normal(size=n)
    y = 9 + 2 * x + g + rng.normal(size=n)
    return pl.DataFrame({"x": x, "z": z, "g": np.array(list("abc"))[g], "w": 1 + g, "y": y})


DATA = table()
X, Y = DATA["x"].to_numpy(), DATA["y"].to_numpy()


def drawn(fit, data=DATA, kind="fit", **options):
    ax = Figure().add_subplot()
    assert fit.plot(data, kind, ax=ax, **options) is ax.figure
    return ax


def points(ax):
    return np.asarray(
        next(c for c in ax.collections if isinstance(c, PathCollection)).get_offsets()
    )


def bands(ax):
    return [c.get_paths()[0].vertices for c in ax.collections if isinstance(c, PolyCollection)]


def caption(ax):
    return " ".join(ax.texts[-1].get_text().split())


def standardized(w=1.0):
    """Leverages and standardised residuals of y ~ x, from the hat matrix itself."""
    root = np.sqrt(w * np.ones(len(X)))
    design = np.column_stack([root, root * X])
    hat = design @ np.linalg.pinv(design)
    e = root * Y - hat @ (root * Y)
    return hat.diagonal(), e / np.sqrt(e @ e / (len(X) - 2) * (1 - hat.diagonal()))


@pytest.mark.parametrize(
    ("terms", "columns"),
    [
        ("x", lambda x: [x]),
        ("x + I(x**2)", lambda x: [x, x * x]),
        ("poly(x, 2)", lambda x: [x, x * x]),
        ("log(x)", lambda x: [np.log(x)]),
        ("bs(x, df=3)", lambda x: [x, x**2, x**3]),
    ],
)
def test_the_curve_is_drawn_against_the_column_itself(terms, columns):
    def design(x):
        return np.column_stack([np.ones(len(x)), *columns(x)])

    ax = drawn(lineal.fit(f"y ~ {terms}", DATA))
    x, y = ax.lines[0].get_xydata().T
    assert (x[0], x[-1], ax.get_xlabel(), ax.get_ylabel()) == (X.min(), X.max(), "x", "y")
    np.testing.assert_allclose(y, design(x) @ np.linalg.lstsq(design(X), Y)[0])
    assert np.array_equal(points(ax), np.column_stack([X, Y]))


def test_the_band_is_the_textbook_interval_of_the_mean():
    (band,) = bands(drawn(lineal.fit_arrays(X, Y), (X, Y)))
    line, (x, edge) = np.polynomial.Polynomial.fit(X, Y, 1), band.T
    variance = ((Y - line(X)) ** 2).sum() / 58 * (1 / 60 + (x - X.mean()) ** 2 / (60 * X.var()))
    np.testing.assert_allclose(abs(edge - line(x)), 2.0017174841 * np.sqrt(variance))


@pytest.mark.parametrize("group", ["g", "C(w)", "flag"])
def test_each_level_has_a_curve_over_its_own_range(group):
    data = DATA.with_columns(flag=pl.col("w") > 1)
    ax = drawn(lineal.fit(f"y ~ x * {group}", data), data)
    parts = data.sort("w").partition_by("flag" if group == "flag" else "g")
    assert len(ax.get_legend().get_texts()) == len(bands(ax)) == len(parts)
    for line, part in zip(ax.lines, parts, strict=True):
        x, y = line.get_xydata().T
        assert (x[0], x[-1]) == (part["x"].min(), part["x"].max())
        np.testing.assert_allclose(y, np.polyval(np.polyfit(part["x"], part["y"], 1), x))


def test_many_levels_get_thin_lines_and_no_legend():
    data = table(900).with_columns(k=pl.int_range(900) % 90)
    ax = drawn(lineal.fit("y ~ x + C(k)", data), data)
    assert (len(ax.lines), ax.get_legend()) == (60, None)
    assert "the 60 most common of the 90 levels of k" in caption(ax)


@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("ns"), pl.Datetime("ms", "UTC")])
def test_dates_are_on_a_date_axis(dtype):
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(i) for i in range(60)]
    data = pl.DataFrame({"day": pl.Series(days).cast(dtype), "y": np.arange(60) * 2.0})
    ax = drawn(lineal.fit("y ~ day", data), data)
    assert isinstance(ax.xaxis.get_major_formatter(), dates.ConciseDateFormatter)
    np.testing.assert_allclose(points(ax)[:, 0], dates.date2num(days), rtol=1e-12)
    x, y = ax.lines[0].get_xydata().T
    np.testing.assert_allclose(y, 2 * (x - dates.date2num(days[0])), atol=1e-6)


def test_a_transformed_response_is_labelled():
    ax = drawn(lineal.fit("np.log(y) ~ x", DATA))
    assert ax.get_ylabel() == "log(y)" and "transformed scale" in caption(ax)
    np.testing.assert_allclose(points(ax)[:, 1], np.log(Y))


def test_several_predictors_give_observed_against_fitted():
    design = np.column_stack([np.ones(60), X, DATA["z"]])
    expected = np.column_stack([design @ np.linalg.lstsq(design, Y)[0], Y])
    ax = drawn(lineal.fit("y ~ x + z", DATA))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Fitted y", "Observed y")
    np.testing.assert_allclose(points(ax), expected)


def test_sparse_arrays_draw_like_dense_ones():
    from scipy.sparse import csr_array

    sparse = csr_array(X[:, None])
    ax = drawn(lineal.fit_arrays(sparse, Y), (sparse, Y))
    assert np.array_equal(points(ax), np.column_stack([X, Y]))


def test_new_rows_need_only_the_formulas_columns():
    fit = lineal.fit("y ~ x + g", DATA, weights="w", where="z > -1")
    assert len(points(drawn(fit))) == len(points(drawn(fit, DATA.drop("w")))) == sum(DATA["z"] > -1)
    new = {"x": [20, 30, 25, None], "g": ["a", "a", "new", "a"], "y": [50, 70, 60, 0]}
    ax = drawn(fit, new)
    assert points(ax).tolist() == [[20, 50], [30, 70]]
    assert "2 rows, and 1 left out" in caption(ax) and "Not drawn: 1 row" in caption(ax)
    with pytest.raises(lineal.DataError, match="nothing to draw"):
        drawn(fit, {"x": [1], "g": ["new"], "y": [1]})
    with pytest.raises(lineal.DataError, match="not the data that was fitted"):
        drawn(fit, DATA.head(30), "qq")


@pytest.mark.parametrize("weights", [None, DATA["w"].to_numpy()])
def test_residual_pictures_match_the_hat_matrix(weights):
    fit, w = lineal.fit("y ~ x", DATA, weights=weights), 1.0 if weights is None else weights
    h, r = standardized(w)
    fitted = np.polyval(np.polyfit(X, Y, 1, w=np.sqrt(w * np.ones(60))), X)
    expected = {
        "Residual": (fitted, np.sqrt(w) * (Y - fitted)),
        "Q-Q": ([NormalDist().inv_cdf((i + 0.5) / 60) for i in range(60)], np.sort(r)),
        "scale-location": (fitted, np.sqrt(abs(r))),
        "leverage": (h, r),
    }
    for kind, columns in expected.items():
        ax = drawn(fit, kind=kind, weights=weights)
        np.testing.assert_allclose(points(ax), np.column_stack(columns))
    worst = np.argsort(r * r * h / (1 - h))[-3:] + 1
    assert {int(text.get_text()) for text in ax.texts[:-1]} == set(worst)


def test_repeat_counts_draw_like_repeated_rows():
    repeated = DATA[np.repeat(np.arange(60), DATA["w"])]
    np.testing.assert_allclose(
        points(drawn(lineal.fit("y ~ x", DATA, frequency="w"), kind="qq")),
        points(drawn(lineal.fit("y ~ x", repeated), repeated, "qq")),
    )


@pytest.mark.parametrize("n", [300, 30_000])
def test_the_trend_finds_a_missed_curve(n):
    x = np.linspace(-1, 1, n)
    data = (x, 5 * x + x * x)
    fitted, mean = drawn(lineal.fit_arrays(*data), data, "residuals").lines[0].get_xydata().T
    np.testing.assert_allclose(mean, ((fitted - 1 / 3) / 5) ** 2 - 1 / 3, atol=0.1)


@pytest.mark.slow
def test_large_data_is_a_density_with_its_outlier_as_a_point():
    data = table(50_000)
    data[123, "y"] = 90.0
    fit = lineal.fit("y ~ x", data)
    ax = drawn(fit, data.iter_slices(7_000))
    assert ax.images[0].get_array().sum() == 50_000
    assert [data[123, "x"], 90] in points(ax).tolist() and len(points(ax)) < 500
    assert ax.get_ylim()[1] > 90
    tail = points(drawn(fit, data, "qq"))[-1000:, 1]
    np.testing.assert_allclose(tail, fit.influence(data)["standardized"].sort()[-1000:])


@pytest.mark.slow
def test_memory_does_not_grow_with_the_rows():
    batch = table(100_000).select("x", "y")
    fit = lineal.fit("y ~ x", batch)

    def peak(batches):
        tracemalloc.start()
        try:
            drawn(fit, [batch] * batches)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(30) < 1.3 * peak(6)


def test_a_dask_frame_gives_the_same_picture():
    frames = pytest.importorskip("dask.dataframe")
    data = table(12_000)
    fit, remote = lineal.fit("y ~ log(x) + g", data), frames.from_pandas(data.to_pandas(), 3)
    for kind in ("fit", "leverage"):
        here, there = drawn(fit, data, kind), drawn(fit, remote, kind)
        assert np.array_equal(here.images[0].get_array(), there.images[0].get_array())
        assert [t.get_text() for t in here.texts] == [t.get_text() for t in there.texts]


@pytest.mark.parametrize("far", [(5.0, 5.3, 9.0), (8.6, 8.8, 9.0)])
def test_no_number_hides_a_ringed_row_or_another_number(far):
    x = np.append(np.linspace(-2, 2, 200), far)
    data = {"x": x, "y": np.append(np.cos(np.arange(200)), [6.0, 6.0, 6.0])}
    ax = drawn(lineal.fit("y ~ x", data), data, "leverage")
    ax.figure.draw_without_rendering()
    labels = ax.texts[:-1]
    boxes = [label.get_window_extent() for label in labels]
    rings = ax.transData.transform([label.xy for label in labels])
    assert len(boxes) == 3
    for box in boxes:
        assert box.padded(3 * ax.figure.dpi / 72).count_contains(rings) == 0
        assert box.count_overlaps(boxes) == 1


def test_a_penalised_fit_draws_what_it_can():
    fit = lineal.fit("y ~ x", DATA, penalty=lineal.L2(1.0))
    ax = drawn(fit)
    x, y = ax.lines[0].get_xydata().T
    slope = np.cov(X, Y, bias=True)[0, 1] / (X.var() + 1)
    np.testing.assert_allclose(y, Y.mean() + slope * (x - X.mean()))
    assert not bands(ax) and "no confidence band" in caption(ax)
    assert np.mean(points(drawn(fit, kind="qq"))[:, 1] ** 2) == pytest.approx(1)
    assert "no intervals" in caption(drawn(fit, None, "coefficients"))
    with pytest.raises(lineal.UnavailableError, match="no leverages"):
        drawn(fit, kind="leverage")


@pytest.mark.parametrize(("x", "why"), [([1, 2, 3], "perfect"), ([1, 2], "as many")])
def test_an_exact_fit_draws_its_line_and_says_why_not_the_rest(x, why):
    data = (x, [1 + 5 * value for value in x])
    fit = lineal.fit_arrays(*data)
    np.testing.assert_allclose(drawn(fit, data).lines[0].get_xydata()[-1], [x[-1], data[1][-1]])
    with pytest.raises(lineal.UnavailableError, match=why):
        drawn(fit, data, "qq")


def test_coefficients_share_an_axis_only_when_their_sizes_allow():
    fit = lineal.fit("y ~ x + g", DATA)
    intervals = np.array(drawn(fit, None, "coef").collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(intervals, fit.confint()[1:])

    fit = lineal.fit("y ~ x + g", DATA.with_columns(pl.col("x") * 1e9))
    ax, limits = drawn(fit, None, "coef"), fit.confint()[1:]
    intervals = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(intervals[0], limits[0] / limits[0].max())
    np.testing.assert_allclose(intervals[1:], limits[1:] / abs(limits[1:]).max())
    assert "own scale" in ax.get_xlabel() and "e-9" in ax.texts[0].get_text()


def test_a_precise_coefficient_is_printed_to_its_margin():
    x = np.arange(12)
    fit = lineal.fit_arrays(x, 1000.0002 * x + np.tile([1, -1, -1, 1], 3) * 1e-4)
    assert drawn(fit, None, "coef").texts[0].get_text() == "1000.0002 ± 2e-5"


def test_of_hundreds_of_coefficients_the_clearest_are_drawn():
    columns = np.random.default_rng(0).normal(size=(900, 301))
    ax = drawn(lineal.fit_arrays(columns[:, :300], columns[:, 250] + columns[:, 300]), None, "coef")
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert len(names) == 40 and "x250" in names and "Of 300 terms" in caption(ax)


@pytest.mark.parametrize("kind", ["fit", "coefficients"])
def test_names_stay_text(kind):
    labels = {"a": r"$\broken{$", "b": "_hidden", "c": "\x1b[2J温\U0010fffd"}
    data = DATA.with_columns(pl.col("g").replace(labels)).rename({"x": "$a^$", "y": "温度"})
    ax = drawn(lineal.fit("温度 ~ `$a^$` + g - 1", data), data, kind)
    ax.figure.savefig(io.BytesIO(), format="png")  # bad mathematics raises; a missing glyph warns
    texts = ax.get_legend().get_texts() if kind == "fit" else ax.get_yticklabels()
    shown = " ".join(text.get_text() for text in texts)
    assert all(part in shown for part in (r"\$\broken{\$", "_hidden", r"\x1b[2J"))


def test_mistakes_are_explained_and_leave_no_figure():
    fit, before = lineal.fit("y ~ x", DATA), pyplot.get_fignums()
    with pytest.raises(lineal.OptionError, match="Did you mean 'leverage'"):
        fit.plot(DATA, "levrage")
    with pytest.raises(lineal.OptionError, match="keeps no rows"):
        fit.plot()
    with pytest.raises(lineal.OptionError, match="one Matplotlib Axes"):
        fit.plot(DATA, ax=Figure().subplots(2))
    assert pyplot.get_fignums() == before
    figure = fit.plot(DATA)
    assert pyplot.get_fignums() == [*before, figure.number]
    pyplot.close(figure)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_save_plot_takes_the_format_from_the_suffix(tmp_path, name, start):
    plots.save_plot(lineal.fit("y ~ x", DATA)._model, DATA, tmp_path / name)
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == [start]


def test_bad_plot_paths_are_refused(tmp_path):
    with pytest.raises(lineal.OptionError, match=".png, .svg"):
        plots.check_plot_path(tmp_path / "a.txt")
    with pytest.raises(lineal.OutputError, match="does not exist"):
        plots.check_plot_path(tmp_path / "no" / "a.png")
    DATA.write_csv(source := tmp_path / "data.csv")
    (link := tmp_path / "a.png").hardlink_to(source)
    with pytest.raises(lineal.OutputError, match="is an input"):
        plots.save_plot(lineal.fit("y ~ x", source)._model, source, link)


@pytest.mark.slow
def test_files_are_written_without_pyplot(tmp_path):
    script = """if True:
        import sys, lineal
        from lineal.plots.choosing import save_plot
        data = [1, 2, 3, 4], [6, 11, 17, 21]
        save_plot(lineal.fit_arrays(*data)._model, data, sys.argv[1])
        assert "matplotlib.pyplot" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.svg"], check=True)
    assert "<svg" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_a_column_of_zeros_and_ones_gets_a_line_for_each():
    data = DATA.with_columns(D=(pl.col("z") > 0).cast(int))
    fit = lineal.fit("y ~ D*x", data)
    ax = drawn(fit, data)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["0", "1"]
    for value, line in enumerate(ax.lines):
        own = data["D"].to_numpy() == value
        expected = np.polyval(np.polyfit(X[own], Y[own], 1), line.get_xdata())
        np.testing.assert_allclose(line.get_ydata(), expected)
    halves = data.with_columns(D=0.5)
    assert "Not drawn: 60 rows where D is not 0 or 1" in caption(drawn(fit, halves))
    assert drawn(lineal.fit("y ~ D", data), data).get_xlabel() == "D"


def test_an_event_plot_names_the_level_that_it_cannot_draw():
    data = DATA.with_columns(on=(pl.col("w") < 3) * pl.col("x"))
    with pytest.warns(lineal.LinealWarning, match="left out"):
        fit = lineal.fit("y ~ i(w, on, ref=1)", data)
    assert "At w = 3 the effect cannot be estimated" in caption(drawn(fit, None, "event"))
    with pytest.raises(lineal.OptionError, match="not this int"):
        fit.plot(kind="event", ax=1)
