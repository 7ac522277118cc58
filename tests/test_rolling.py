"""Every window against `fit` on its rows, which are found here one window at a time."""

import datetime as dt
import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import lineal
from lineal.fitting.windows.streaming import rolling_frames
from lineal.rolling import read_rolling

FORMULAS = [
    "y ~ x",
    "y ~ x + z",
    "y ~ 1",
    "y ~ 0 + x + z",
    "y ~ x * z",
    "y ~ x:z",
    "y ~ poly(x, 2, raw=True) + z",
    "y ~ x + d + I(1 - d)",
    "y ~ x + z + I(x + z)",
    "y ~ x + offset(z)",
    "y ~ x + c",
    "y ~ x * c",
    "y ~ 0 + c + z",
]


def sample(seed, rows=40, far=0.0, outliers=0, gaps=0, groups=1, shuffled=False):
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, rows))
    columns = {
        "x": x + far,
        "z": z,
        "y": 1 + 2 * x - z + noise + far,
        "w": rng.uniform(0.1, 9, rows),
    }
    for _ in range(outliers):
        columns[rng.choice(["x", "y", "z"])][rng.integers(rows)] = rng.choice([1e9, -1e17, 1e40])
    for _ in range(gaps):
        columns[rng.choice(["x", "y", "w"])][rng.integers(rows)] = np.nan
    frame = (
        pl.DataFrame(columns)
        .fill_nan(None)
        .with_columns(
            t=rng.choice([0, 0, 1, 1, 1, 4], rows).cumsum(),
            g=rng.integers(groups, size=rows),
            d=rng.integers(2, size=rows),
            c=rng.choice(list("abc"), rows, p=[0.2, 0.4, 0.4]),
        )
    )
    return frame.sample(fraction=1, shuffle=True, seed=seed) if shuffled else frame


def members(data, window, order, by):
    """For each row, the rows of its window, and those of the last window without it."""
    keys = data[by].to_list() if by else [0] * data.height
    times = data[order].to_list() if order else list(range(data.height))
    own, before = {}, {}
    for key in set(keys):
        line = sorted((i for i in range(data.height) if keys[i] == key), key=times.__getitem__)
        for k, i in enumerate(line):
            if isinstance(window, str):
                own[i] = [j for j in line if times[i] - int(window[:-1]) < times[j] <= times[i]]
            else:
                own[i] = line[max(k + 1 - (window or k + 1), 0) : k + 1]
            before[i] = next((j for j in line[:k][::-1] if i not in own[j]), None)
    return own, before


def close(ours, theirs, yardstick=0.0):
    if theirs is None or np.isnan(theirs):
        return ours is None
    return ours is not None and abs(ours - theirs) <= 1e-10 * max(abs(theirs), yardstick)


def check(formula, data, window, order=None, by=None, min_rows=1, **options):
    result = lineal.fit_rolling(
        formula, data, window, order=order, by=by, min_rows=min_rows, **options
    )
    terms = [name[5:] for name in result.columns if name.startswith("coef_")]
    own, before = members(data, window, order, by)
    largest = {i: data["y"][rows].abs().max() for i, rows in own.items()}
    fits, ridge = {}, "penalty" in options
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lineal.LinealWarning)
        for i, rows in own.items():
            try:
                fits[i] = lineal.fit(formula, data[rows], **options)
            except lineal.DataError:
                fits[i] = None
        for i, row in enumerate(result.iter_rows(named=True)):
            fit, earlier = fits[i], fits.get(before[i])
            if earlier is not None and earlier.n >= min_rows:
                yardstick = max(
                    1e-4 * largest[before[i]], 0 if ridge else np.nan_to_num(earlier.sigma)
                )
                assert close(row["forecast"], earlier.predict(data[i])[0], yardstick), (i, row)
            else:
                assert row["forecast"] is None
            assert row["n"] == (fit.n if fit else 0)
            if row["n"] < min_rows:
                assert row["status"] == "too_few_rows"
                assert all(row[name] is None for name in result.columns[1:-2])
                continue
            se = dict(zip(fit.terms, [np.nan] * 99 if ridge else fit.se, strict=False))
            for term in terms:
                yardstick = max(np.nan_to_num(se.get(term, 0)), 1e-8 * largest[i])
                assert close(row["coef_" + term], fit.coefficients.get(term), yardstick), (
                    i,
                    term,
                    row,
                )
                assert close(row["se_" + term], se.get(term)), (i, term, row)
            assert close(row["r2"], fit.r2, 1e-2), (i, row)
            assert close(row["sigma"], None if ridge else fit.sigma), (i, row)
            whole = len(fit.terms if ridge else fit.coef[~np.isnan(fit.coef)]) == len(terms)
            spent = not ridge and fit.df_resid <= 0
            assert row["status"] == ("no_residual_df" if spent else "ok" if whole else "aliased")
    return result


samples = st.builds(
    sample,
    seed=st.integers(0, 10**6),
    far=st.sampled_from([0.0, 0.0, 1e4, 1.7e9]),
    outliers=st.integers(0, 2),
    gaps=st.sampled_from([0, 1, 6]),
    groups=st.integers(1, 3),
    shuffled=st.booleans(),
)
windows = st.sampled_from([3, 8, 15, "1i", "6i", "20i", None])
choices = st.fixed_dictionaries({}, optional={"weights": st.just("w"), "where": st.just("z < 1")})


@pytest.mark.slow
@settings(max_examples=25)
@given(st.sampled_from(FORMULAS), samples, windows, st.integers(1, 3), choices)
def test_every_window_is_the_fit_to_its_rows(kernels, formula, data, window, min_rows, options):
    check(formula, data, window, "t", "g", min_rows, **options)


@pytest.mark.slow
@settings(max_examples=10)
@given(
    st.sampled_from(FORMULAS),
    samples,
    windows,
    st.sampled_from([0, 0.01, 5]),
    st.booleans(),
    choices,
)
def test_every_window_is_the_ridge_fit_to_its_rows(
    kernels, formula, data, window, alpha, standardize, options
):
    check(
        formula,
        data,
        window,
        "t",
        "g",
        penalty=lineal.L2(alpha, standardize=standardize),
        **options,
    )


def test_an_outlier_leaves_no_trace():
    data = {"x": range(1, 9), "y": [2, 1e17, 6, 8, 10, 12, 14, 16]}
    assert lineal.fit_rolling("y ~ x", data, 3)["coef_x"][4:].to_list() == [2.0] * 4


def test_a_gap_shortens_only_the_windows_that_hold_it():
    data = {"x": [1, 2, 4, None, 5, 7, 8, 9], "y": [1, 3, 2, 5, 4, 7, 6, 9]}
    result = lineal.fit_rolling("y ~ x", data, 3, min_rows=2)
    assert result["n"].to_list() == [1, 2, 3, 2, 2, 2, 3, 3]


def test_uneven_time():
    days = [dt.date(2024, 1, day) for day in (1, 2, 3, 10, 11)]
    result = lineal.fit_rolling("y ~ 1", {"day": days, "y": range(5)}, "3d", order="day")
    assert result["n"].to_list() == [1, 2, 3, 1, 2]


def test_months_have_their_own_lengths():
    days = [dt.date(2023, 1, 31), dt.date(2023, 2, 28), dt.date(2023, 3, 1), dt.date(2023, 3, 31)]
    result = lineal.fit_rolling("y ~ 1", {"day": days, "y": range(4)}, "1mo", order="day")
    assert result["n"].to_list() == [1, 2, 2, 2]


@pytest.mark.slow
@pytest.mark.parametrize("window", [7, "9i", None])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_file_in_small_batches_gives_the_same(tmp_path, batches_of, window, shuffled):
    data = sample(0, 300, gaps=6, groups=3, shuffled=shuffled)
    data.write_parquet(tmp_path / "rows.parquet")
    whole = lineal.fit_rolling("y ~ x + c", data, window, order="t", by="g")
    job = read_rolling("y ~ x + c", window, "t", "g", None)
    with batches_of(16):
        parts = list(rolling_frames(job, tmp_path / "rows.parquet", streaming=True))
    assert_frame_equal(pl.concat(parts), whole, rel_tol=1e-9)
    assert shuffled or window is None or len(parts) > 3


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("y ~ poly(x, 2)", {}, "raw=True"),
        ("y ~ scale(x)", {}, "x"),
        ("y ~ bs(x, df=4)", {}, "future"),
        ("y ~ x", {"window": "3d"}, "order"),
        ("y ~ x", {"window": 0}, "window"),
        ("y ~ x", {"penalty": lineal.L1(1)}, "ridge"),
        ("y ~ x", {"vcov": "HC1"}, "Robust"),
    ],
)
def test_refusals_give_their_reason(formula, options, reason):
    with pytest.raises(lineal.LinealError, match=reason):
        lineal.fit_rolling(formula, sample(0), **{"window": 5} | options)


def test_the_picture_has_a_panel_for_each_term_and_a_line_for_each_group():
    data = sample(0, 200, groups=2)
    result = lineal.fit_rolling("y ~ x", data, 20, order="t", by="g")
    figure = lineal.plot_rolling(result, data["t"], data["g"])
    assert [ax.get_title("left") for ax in figure.axes] == ["Intercept", "x"]
    own = result.filter(data["g"] == data["g"][0])["coef_x"]
    np.testing.assert_allclose(figure.axes[1].lines[0].get_ydata(), own.to_numpy())
