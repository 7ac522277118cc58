"""Predictions, intervals and scores on new rows."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import K, mixed
from scipy import sparse
from sklearn import metrics

import lineal
from lineal import DataError, LinealWarning
from lineal.model.shortcuts import predict_quickly


def test_one_bad_row_spoils_no_other():
    fit = lineal.fit("y ~ x + g", K)
    new = {"x": [1, 1, None, np.inf, 1, 99], "g": ["z", "a", "a", "a", None, "b"]}
    frame = fit.predict_frame(new, "confidence")
    assert frame.columns == ["fit", "lower", "upper", "status", "extrapolated"]
    assert frame["status"].to_list() == [
        "unseen_level",
        "ok",
        "missing",
        "missing",
        "missing",
        "ok",
    ]
    assert frame["fit"][1] == pytest.approx(1.716667, abs=1e-6)
    assert frame["upper"].is_null().to_list() == (frame["status"] != "ok").to_list()
    assert frame["extrapolated"].to_list() == [False, False, False, True, False, True]
    with pytest.warns(
        LinealWarning, match="4 of 6 rows.*3 with a missing.*1 with a level"
    ) as caught:
        assert_allclose(fit.predict(new), frame["fit"])
    assert len(caught) == 1


def test_an_empty_cell_cannot_be_predicted():
    with pytest.warns(LinealWarning):
        fit = lineal.fit("y ~ x + g*h", mixed(), where="g != 'a' or h != 'p'")
    frame = fit.predict_frame({"x": 50, "g": list("aabc"), "h": list("pqpq")})
    assert frame["status"].to_list() == ["not_estimable", "ok", "ok", "ok"]


def test_intervals_match_statsmodels():
    data, new = mixed(), mixed(5, seed=1)
    peer = smf.wls("y ~ x*g", data.to_pandas(), weights=data["w"].to_numpy()).fit()
    expected = peer.get_prediction(new.to_pandas(), weights=new["w"].to_numpy()).summary_frame(0.1)
    fit = lineal.fit("y ~ x*g", data, weights="w")
    assert_allclose(fit.predict_frame(new, "confidence", 0.9)["lower"], expected["mean_ci_lower"])
    for weights in ("w", new["w"].to_numpy()):
        assert_allclose(
            fit.predict_frame(new, "prediction", 0.9, weights)["upper"], expected["obs_ci_upper"]
        )
    with pytest.warns(LinealWarning, match="weight 1"):
        assert fit.predict_frame(new, "prediction").equals(
            fit.predict_frame(new, "prediction", weights=1)
        )


def test_a_confidence_interval_uses_the_fits_covariance():
    fit = lineal.fit("y ~ x", mixed(), vcov=lineal.Cluster("firm"))
    assert_allclose(fit.predict_frame({"x": 0}, "confidence").row(0)[1:3], fit.confint()[0])


def test_a_polynomial_in_a_timestamp_predicts_to_full_precision():
    t = 1.7e9 + np.arange(50.0)
    fit = lineal.fit("y ~ poly(t, 3, raw=True)", {"t": t, "y": (t - 1.7e9) ** 3})
    assert_allclose(fit.predict({"t": 1.7e9 + 60.5}), 60.5**3, rtol=1e-14)


def test_shapes_of_new_rows():
    X = np.random.default_rng(0).uniform(1, 2, (20, 2))
    fit = lineal.fit_arrays(X, X @ [1, 2])
    assert_allclose(fit.predict([1, 1]), [3])
    assert fit.predict(np.empty((0, 2))).shape == (0,)
    assert fit.predict_frame(np.empty((0, 2)), "confidence").shape == (0, 5)
    for form in (np.array, sparse.csr_array):
        flags = fit.predict_frame(form([[1.5, 1.5], [1.5, 0], [3, 1.5]]))["extrapolated"]
        assert flags.to_list() == [False, True, True]
    with pytest.raises(DataError, match="3 columns, but the model was fitted on 2"):
        fit.predict([1, 2, 3])
    assert_allclose(lineal.fit("y ~ 1", K).predict(K.drop("y")), [K["y"].mean()] * 12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": ["1"]}, "'x'.*text"),
        ({"g": [1]}, "'g' held text.*changed to numbers"),
        ({"day": [18000]}, "'day' held dates.*changed to numbers"),
    ],
)
def test_a_column_whose_type_changed(change, message):
    data = K.with_columns(day=(pl.col("x") ** 2).cast(pl.Int32).cast(pl.Date))
    fit = lineal.fit("y ~ x + g + day", data)
    with pytest.raises(DataError, match=message):
        fit.predict(data[:1].to_dict() | change)
    with pytest.raises(DataError, match="no column 'g'"):
        fit.predict(data.drop("g"))


def test_labels_match_across_types_and_files(tmp_path):
    fit = lineal.fit(
        "y ~ C(k) + g", K.with_columns(pl.col("g").replace_strict({"a": "01", "b": "1", "c": "x"}))
    )
    (tmp_path / "new.csv").write_text("k,g\n2.0,01\n1,1\n")
    expected = [fit.coef[0] + fit.coef[2], fit.coef[0] + fit.coef[1] + fit.coef[3]]
    for new in (
        tmp_path / "new.csv",
        {"k": [2.0, 1.0], "g": ["01", "1"]},
        {"k": ["2", "1"], "g": ["01", "1"]},
    ):
        assert_allclose(fit.predict(new), expected)


@pytest.mark.parametrize("weights", [None, "w"])
def test_score_matches_scikit_learn(batches_of, weights):
    fit, new = lineal.fit("y ~ x + g", mixed(), where="z < 2"), mixed(seed=1)
    pair, given = (new["y"], fit.predict(new)), {"sample_weight": weights and new[weights]}
    with batches_of(33), pytest.warns(LinealWarning, match="1 of 401 rows was not scored"):
        score = fit.score([new, new[:1].with_columns(y=None)], weights)
    assert score.n == 400
    assert score.r2 == pytest.approx(metrics.r2_score(*pair, **given))
    assert score.mse == pytest.approx(metrics.mean_squared_error(*pair, **given))
    assert score.rmse == pytest.approx(score.mse**0.5)
    assert score.mae == pytest.approx(metrics.mean_absolute_error(*pair, **given))


@pytest.mark.parametrize(("fitted", "other"), [(0.0, 1e-15), (5.0, 6.0)])
def test_another_value_of_a_constant_is_not_estimable_in_any_units(fitted, other):
    with pytest.warns(LinealWarning, match="redundant"):
        fit = lineal.fit("y ~ x + c", {"x": [0, 1, 2, 3], "y": [1, 3, 4, 7], "c": [fitted] * 4})
    frame = fit.predict_frame({"x": [1, 1, 1e14], "c": [fitted, other, other]})
    assert frame["status"].to_list() == ["ok", "not_estimable", "not_estimable"]


@pytest.mark.parametrize("dtype", [pl.Null, pl.String, pl.Float64, pl.Date])
@pytest.mark.parametrize("term", ["x", "log1p(x)", "g", "I(g == 'a')", "I(t > '2020-01-05')"])
def test_a_column_without_values_is_missing_whatever_its_type(term, dtype):
    days = [dt.date(2020, 1, day + 1) for day in range(12)]
    fit = lineal.fit(f"y ~ {term}", pl.DataFrame(K).with_columns(t=pl.Series(days)))
    blank = pl.DataFrame(schema=dict.fromkeys("xgt", dtype)).clear(2)
    assert fit.predict_frame(blank)["status"].to_list() == ["missing"] * 2


def test_one_weight_for_all_rows_may_be_any_number():
    fit = lineal.fit("y ~ x", K)
    expected = fit.predict_frame(K, "prediction", weights=[2] * 12)
    assert fit.predict_frame(K, "prediction", weights=np.int64(2)).equals(expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ a + b",
        "log(b) ~ a * g + I(-a / 3 + b**2)",
        "y ~ 0 + poly(a, 3) + g:C(k) + offset(sqrt(b))",
    ],
)
@given(a=st.floats(-9, 9), b=st.floats(0, 9), g=st.sampled_from("pq"), k=st.integers(1, 2))
def test_one_row_is_predicted_as_in_a_frame(formula, a, b, g, k):
    rng = np.random.default_rng(0)
    data = dict(
        zip("aby", rng.random((3, 40)), strict=True), g=["p", "q"] * 20, k=[1, 1, 2, 2] * 10
    )
    fit, row = lineal.fit(formula, data), {"a": a, "b": [b], "g": g, "k": k}
    assert predict_quickly(fit._model.solution, row) is not None
    assert_allclose(fit.predict(row), fit.predict(pl.DataFrame(row)), rtol=1e-13, atol=1e-12)
    for bad in ({"a": float("nan")}, {"a": None}, {"a": float("inf")}):
        with pytest.warns(lineal.LinealWarning, match="missing or infinite"):
            assert np.isnan(fit.predict(row | bad)).all()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("origin", [0, 1e12])
def test_a_matrix_is_predicted_to_the_last_digits(order, origin):
    steps = np.random.default_rng(0).integers(99, size=(50, 3))
    X, y = np.array(steps + origin, float, order=order), steps @ [0.1, 0, -0.7]
    for fit in (lineal.fit_arrays(X, y), lineal.fit_arrays(X, y, penalty=lineal.L1(1e-13))):
        assert_allclose(fit.predict(X), y, atol=1e-12)
    X[7, 1] = np.nan
    with pytest.warns(lineal.LinealWarning, match="1 of 50"):
        assert np.flatnonzero(np.isnan(fit.predict(X))).tolist() == [7]


def test_the_unit_of_the_weights_does_not_change_an_interval():
    widths = [
        lineal.fit("y ~ x", K, weights=f"{unit} * (x + 1)").predict_frame(
            K, "prediction", weights=True
        )["upper"]
        for unit in (1, 1e6)
    ]
    assert_allclose(*widths)
