"""Every way of predicting takes the same options, and gives the same answers."""

import io
import pickle
import warnings
from contextlib import redirect_stderr, redirect_stdout
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import lineal
from lineal.cli import main
from lineal.manyfits.holders.bulk_groups import BulkGroups
from lineal.manyfits.holders.joint_responses import JointResponses

SIX = {"g": ["a"] * 6, "x": [1, 2, 3, 4, 5, 6], "y": [1, 3, 2, 5, 4, 7], "w": [25] * 6}
AT_THREE = {"g": ["a"], "x": [3], "w": [25]}


@pytest.mark.parametrize("solver", ["auto", "qr"])
def test_true_stands_for_the_fits_own_weights(solver):
    fits = lineal.fit_groups("y ~ x", SIX, by="g", weights="w", solver=solver)
    for each in (fits, fits["a"]):
        frame = each.predict_frame(AT_THREE, "prediction", weights=True)
        assert frame["lower", "upper"].row(0) == pytest.approx((-0.159, 6.464), abs=5e-4)


@pytest.mark.parametrize("solver", ["auto", "qr"])
def test_many_fits_undo_a_logarithm(solver):
    line, [rss], *_ = np.polyfit(SIX["x"], np.log(SIX["y"]), 1, full=True)
    median = np.exp(np.polyval(line, 3))
    expected = {"original": median, "mean": median * np.exp(rss / 4 / 2)}
    groups = lineal.fit_groups("log(y) ~ x", SIX, by="g", weights="w", solver=solver)
    responses = lineal.fit_many("log(y) + y ~ x", SIX, weights="w", solver=solver)
    for scale, value in expected.items():
        assert_allclose(groups.predict(AT_THREE, scale=scale), [value])
        assert_allclose(groups.predict_frame(AT_THREE, scale=scale)["fit"], [value])
        assert_allclose(responses.predict(AT_THREE, scale=scale)[:, 0], [value])


def fitted_rows(seed):
    """Two groups with different lines and different errors."""
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, 36))
    size = np.tile([1, 3], 18)
    return pl.DataFrame(
        {
            "g": ["a", "b"] * 18,
            "x": x,
            "z": z,
            "c": list("ppqqrr") * 6,
            "w": rng.uniform(0.5, 30, 36),
            "y": np.exp(2 + size * (x + noise) / 5),
            "other": noise,
        }
    )


NEW = pl.DataFrame(
    [
        ("a", 0.3, -0.2, "p", 4.0, 7.0),
        ("b", 0.1, 0.4, "q", 9.0, 5.0),
        ("a", 6.0, 0.0, "r", 0.5, None),  # outside the range, and without a response
        ("a", None, 1.0, "p", 1.0, 8.0),
        ("b", -0.5, 0.2, "new", 2.0, 6.0),
        ("b", 0.2, 0.1, "p", 0.0, 9.0),
        ("a", 0.2, 0.1, "q", None, 3.0),
    ],
    schema=["g", "x", "z", "c", "w", "y"],
    orient="row",
)
IN_A = NEW["g"] == "a"
NEW_A = NEW.filter(IN_A)

FORMULAS = st.tuples(
    st.sampled_from(["log(y)", "y", "sqrt(y)", "I(1 - log10(y))", "scale(log(y))"]),
    st.sampled_from(
        ["x + z", "x * z", "0 + x", "x + I(x**2) + offset(z)", "x + c", "ns(x, knots=[0])"]
    ),
)
OPTIONS = st.fixed_dictionaries(
    {
        "interval": st.sampled_from(["prediction", "confidence", None]),
        "level": st.sampled_from([0.95, 0.8]),
        "weights": st.sampled_from([None, True, False, 2.5, "w", "2 * w"]),
        "scale": st.sampled_from(["model", "mean", "original"]),
    }
)
OWN_WEIGHTS = {"interval": "prediction", "level": 0.95, "weights": True, "scale": "model"}
THE_MEAN = {"interval": "confidence", "level": 0.8, "weights": None, "scale": "mean"}


def outcome(predict):
    """The answer or the class of its refusal, and whether it warned of rows of weight 1."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            answer = predict()
        except lineal.LinealError as error:
            return type(error), False
    assert all(each.category is lineal.LinealWarning for each in caught)
    return answer, any("rows of weight 1" in str(each.message) for each in caught)


def assert_alike(expected, predict, way):
    (found, warned), (answer, should_warn) = outcome(predict), expected
    assert warned == should_warn, way
    if isinstance(answer, type) or isinstance(found, type):
        assert isinstance(found, type) and found is answer, way
    elif isinstance(answer, pl.DataFrame):
        assert_frame_equal(found, answer, rel_tol=1e-9, abs_tol=1e-11)
    else:
        assert_allclose(found, answer, rtol=1e-9, atol=1e-11, err_msg=way)


def of_response(fits, name, data, **options):
    """One response's part of the frame, under the names that a `Fit` gives it."""
    frame = fits.predict_frame(data, **options)
    names = {name: "fit", f"{name}_lower": "lower", f"{name}_upper": "upper"}
    own = [frame[old].alias(new) for old, new in names.items() if old in frame.columns]
    return pl.DataFrame([*own, frame["status"], frame["extrapolated"]])


def by_command(model, file, *more, interval, level, weights, scale):
    """What ``lineal predict`` prints, with its warnings and its refusal as Python's."""
    flags = ["--scale", scale, *more]
    if interval:
        flags += ["--interval", interval, "--level", level]
    if weights:
        flags += ["--own-weights"] if weights is True else ["--weights", weights]
    with redirect_stdout(io.TextIOWrapper(io.BytesIO())) as out:
        with redirect_stderr(io.StringIO()) as err:
            status = main(list(map(str, ["predict", model, file, *flags])))
        if status:
            raise lineal.LinealError(err.getvalue())
        warnings.warn(err.getvalue(), lineal.LinealWarning, stacklevel=1)
        frame = pl.read_csv(out.buffer.getvalue())
    return frame.with_columns(pl.exclude("status", "extrapolated").cast(pl.Float64))


@pytest.mark.slow
@settings(max_examples=25)
@given(st.integers(0, 99), FORMULAS, st.sampled_from(["w", None]), OPTIONS)
@example(0, ("y", "x + z"), "w", OWN_WEIGHTS)
@example(1, ("log(y)", "x * z"), "w", THE_MEAN)
@example(3, ("sqrt(y)", "z + ns(x, knots=[0])"), None, OWN_WEIGHTS)
@example(2, ("scale(log(y))", "x + c"), "w", OWN_WEIGHTS | {"scale": "mean"})
def test_every_way_of_predicting_from_a_formula_agrees(
    tmp_path_factory, seed, sides, weights, options
):
    folder = tmp_path_factory.mktemp("ways")
    formula = " ~ ".join(sides)
    data = fitted_rows(seed)
    alone = {key: lineal.fit(formula, data.filter(g=key), weights=weights) for key in "ab"}
    NEW.write_csv(folder / "new.csv")
    NEW_A.write_parquet(folder / "a.parquet")

    def row_by_row():
        spelled = options | {"weights": weights or 1} if options["weights"] is True else options
        parts = [alone[key].predict_frame(NEW.filter(g=key), **spelled) for key in "ab"]
        return pl.concat(parts)[np.argsort(NEW["g"].to_numpy(), kind="stable").argsort()]

    expected = outcome(row_by_row)
    expected_in_a = outcome(lambda: alone["a"].predict_frame(NEW_A, **options))
    scale = options["scale"]
    values_in_a = outcome(lambda: alone["a"].predict_frame(NEW_A, scale=scale)["fit"].to_numpy())

    one = alone["a"]
    one.save(folder / "one.json")
    for way, (fit, rows) in {
        "a dict": (one, NEW_A.to_dict(as_series=False)),
        "a file": (one, folder / "a.parquet"),
        "batches": (one, [NEW_A[:1], NEW_A[1:]]),
        "loaded": (lineal.load(folder / "one.json"), NEW_A),
    }.items():
        assert_alike(expected_in_a, partial(fit.predict_frame, rows, **options), way)
        assert_alike(values_in_a, partial(fit.predict, rows, scale=scale), way)
    first = outcome(lambda: one.predict(NEW_A, scale=scale)[:1])
    assert_alike(first, partial(one.predict, NEW_A.row(0, named=True), scale=scale), "one row")

    groups = lineal.fit_groups(formula, data, "g", weights=weights)
    groups.save(folder / "groups.json")
    is_in_bulk = isinstance(groups._collection.holders[0], BulkGroups)
    assert is_in_bulk == all(part not in formula for part in ("scale", "+ c", "ns("))
    for way, (fits, rows) in {
        "groups": (groups, NEW),
        "groups, a file": (groups, folder / "new.csv"),
        "groups, loaded": (lineal.load(folder / "groups.json"), NEW),
        "groups, pickled": (pickle.loads(pickle.dumps(groups)), NEW),
        "one by one": (lineal.fit_groups(formula, data, "g", weights=weights, solver="qr"), NEW),
    }.items():
        assert_alike(expected, partial(fits.predict_frame, rows, **options), way)
        assert_alike(values_in_a, lambda: fits.predict(rows, scale=scale)[IN_A], way)  # noqa: B023
    assert_alike(expected_in_a, partial(groups["a"].predict_frame, NEW_A, **options), "looked up")

    responses = lineal.fit_many("other + " + formula, data.filter(g="a"), weights=weights)
    found = partial(of_response, responses, list(responses)[1], NEW_A, **options)
    assert_alike(values_in_a, lambda: responses.predict(NEW_A, scale=scale)[:, 1], "responses")
    # The other response is no logarithm, so it does not take the fit's weights unasked.
    of_other = outcome(lambda: responses["other"].predict_frame(NEW_A, **options))
    is_refused = isinstance(expected_in_a[0], type)
    assert_alike((expected_in_a[0], of_other[1] and not is_refused), found, "responses")
    if not is_refused:
        ours, _ = outcome(partial(of_response, responses, "other", NEW_A, **options))
        assert_frame_equal(ours.drop("status"), of_other[0].drop("status"), rel_tol=1e-9)

    for model, file, (answer, warned) in [
        ("one.json", "a.parquet", expected_in_a),
        ("groups.json", "new.csv", expected),
    ]:
        answer = lineal.LinealError if isinstance(answer, type) else answer
        command = partial(by_command, folder / model, folder / file, **options)
        assert_alike((answer, warned), command, "the command on " + model)


@pytest.mark.slow
@settings(max_examples=15)
@given(st.integers(0, 99), st.booleans(), OPTIONS)
@example(0, True, OWN_WEIGHTS)
def test_every_way_of_predicting_from_arrays_agrees(seed, is_weighted, options):
    data = fitted_rows(seed)
    X = data["x", "z"].to_numpy()
    Y = data["y"].to_numpy()[:, None] + np.arange(20) * data["other"].to_numpy()[:, None]
    weights = data["w"].to_numpy() if is_weighted else None
    if isinstance(options["weights"], str):
        options = options | {"weights": NEW["w"].to_numpy()}
    by_formula = lineal.fit("y ~ x + z", data, weights=weights)
    expected = outcome(lambda: by_formula.predict_frame(NEW, **options))
    values = by_formula.predict_frame(NEW)["fit"].to_numpy()

    one = lineal.fit_arrays(X, Y[:, 0], weights=weights)
    few = lineal.fit_many(X, Y[:, :2], weights=weights)
    many = lineal.fit_many(X, Y, weights=weights)
    assert isinstance(many._collection.holders[0], JointResponses)
    new = NEW["x", "z"].to_numpy()
    assert_alike(expected, partial(one.predict_frame, new, **options), "arrays")
    for fits in (few, many):
        assert_alike(expected, partial(of_response, fits, "y0", new, **options), "responses")
    for count in (3, len(new)):  # the first three rows are complete, and take the shortcut
        rows, scale = new[:count], options["scale"]
        assert_alike((values[:count], False), partial(one.predict, rows, scale=scale), "a matrix")
        found = outcome(partial(many.predict, rows, scale=scale))[0]
        assert_allclose(found[:, 0], values[:count], rtol=1e-9)


@pytest.mark.parametrize("scale", ["model", "original"])
def test_the_command_gives_each_groups_residuals(tmp_path, scale):
    data = fitted_rows(0)
    fits = lineal.fit_groups("log(y) ~ x", data, "g")
    fits.save(tmp_path / "fits.json")
    NEW.write_csv(tmp_path / "new.csv")
    options = {"interval": None, "level": 0.95, "weights": None, "scale": scale}
    paths = tmp_path / "fits.json", tmp_path / "new.csv"
    frame, _ = outcome(partial(by_command, *paths, "--residuals", **options))
    assert_frame_equal(frame.drop("residual"), fits.predict_frame(NEW, scale=scale))
    y = NEW["y"] if scale == "original" else NEW["y"].log()
    assert_allclose(frame["residual"], y - frame["fit"])


def test_no_rows_give_the_same_columns():
    data = fitted_rows(0)
    expected = ["fit", "lower", "upper", "status", "extrapolated"]
    for fitted in (lineal.fit("y ~ x", data), lineal.fit_groups("y ~ x", data, "g")):
        frame = fitted.predict_frame(NEW[:0], "confidence")
        assert (frame.height, frame.columns) == (0, expected)
        assert fitted.predict(NEW[:0]).shape == (0,)
    assert lineal.fit_many("y + other ~ x", data).predict(NEW[:0]).shape == (0, 2)


@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
def test_a_mean_needs_residual_degrees_of_freedom():
    data = {"g": list("aabbb"), "x": [1, 2, 1, 2, 3], "y": [1, 3, 2, 5, 4]}
    fits = lineal.fit_groups("log(y) ~ x", data, by="g")
    new = {"g": ["a", "b"], "x": [2, 2]}
    assert fits.predict_frame(new, scale="mean")["status"].to_list() == ["not_estimable", "ok"]
    with pytest.warns(lineal.LinealWarning, match='no residual degrees.*scale="original"'):
        found = fits["a"].predict_frame({"x": [2]}, scale="mean")
    assert found.row(0)[:2] == (None, "not_estimable")
