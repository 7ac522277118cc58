"""The other losses, as a user meets them: each source, answer, file, command and picture."""

import datetime
import io
import json
import pickle
import sys

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from numpy.testing import assert_allclose
from reference import REFERENCE, needs_reference

import lineal
from lineal import LinealError, LinealWarning, OptionError, UnavailableError
from lineal.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:.*minimum is not unique:lineal.LinealWarning")

LOSSES = {"huber": lineal.Huber(), "mm": lineal.MM(), "quantile": lineal.Quantile(0.7)}
FORMULA = "y ~ x + g"
WILD = [3, 40, 77]


def sample(n=151):
    """y is 10 + 2x, and 1 more for each level, except in three wild rows."""
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 9, n)
    level = np.arange(n) % 3
    y = 10 + 2 * x + level + rng.uniform(-1, 1, n)
    y[WILD] += 60
    columns = {"x": x, "g": np.array(list("abc"))[level], "y": y}
    return pl.DataFrame(columns | {"w": rng.integers(1, 4, n), "firm": np.arange(n) % 40})


DATA = sample()


@pytest.fixture(scope="module", params=LOSSES)
def loss(request):
    return LOSSES[request.param]


@pytest.fixture(scope="module")
def fit(loss):
    return lineal.fit(FORMULA, DATA, loss=loss)


@pytest.fixture(scope="module")
def quantiles():
    return lineal.fit_quantiles("y ~ x", DATA, [0.9, 0.1, 0.5])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command beside data.csv. Returns its output, or its message if it is to fail."""
    monkeypatch.chdir(tmp_path)
    DATA.write_csv("data.csv")

    def run(command, fails=False):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(DATA.write_csv().encode())))
        status = main(command.split())
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        return err if fails else out

    return run


def assert_same(one, other):
    assert_allclose(one.coef, other.coef, rtol=1e-6)
    assert_allclose(one.se, other.se, rtol=1e-6)


def words(figure):
    figure.canvas.draw()
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


# Rows and terms


def test_wild_rows_do_not_move_the_fit(fit, loss):
    assert_allclose(fit.coef[1:], [2, 1, 2], atol=0.35)
    assert fit.loss == loss


def test_every_source_gives_the_same_fit(fit, loss, tmp_path):
    DATA.write_csv(tmp_path / "data.csv")
    DATA.write_parquet(tmp_path / "data.parquet")
    for data in (tmp_path / "data.csv", tmp_path / "data.parquet", DATA.iter_slices(40)):
        assert_same(lineal.fit(FORMULA, data, loss=loss), fit)
    X = np.column_stack([DATA["x"], DATA["g"] == "b", DATA["g"] == "c"])
    assert_same(lineal.fit_arrays(X, DATA["y"].to_numpy(), loss=loss), fit)


@pytest.mark.slow
def test_dask(fit, loss):
    frame = dd.from_pandas(DATA.to_pandas(), npartitions=3)
    remote = lineal.fit(FORMULA, frame, loss=loss)
    assert_same(remote, fit)
    if not isinstance(loss, lineal.Quantile):
        assert_allclose(remote.robust_weights(frame), fit.robust_weights(DATA), atol=1e-6)


def test_frequency_repeats_rows(loss):
    repeated = DATA[np.repeat(np.arange(len(DATA)), DATA["w"])]
    assert_same(
        lineal.fit(FORMULA, DATA, loss=loss, frequency="w"),
        lineal.fit(FORMULA, repeated, loss=loss),
    )


def test_weights_multiply_rows(loss):
    """By the root of the weight, or for a quantile by the weight itself."""
    factor = pl.col("w") if isinstance(loss, lineal.Quantile) else pl.col("w").sqrt()
    scaled = DATA.select(one=factor, x=factor * pl.col("x"), y=factor * pl.col("y"))
    assert_same(
        lineal.fit("y ~ x", DATA, loss=loss, weights="w"),
        lineal.fit("y ~ 0 + one + x", scaled, loss=loss),
    )


def test_where_and_missing_values_leave_rows_out(loss):
    gappy = DATA.with_columns(x=pl.when(pl.col("firm") != 5).then("x"))
    fit = lineal.fit(FORMULA, gappy, loss=loss, where="firm != 6")
    is_used = ~DATA["firm"].is_in([5, 6])
    plain = lineal.fit(FORMULA, DATA.filter(is_used), loss=loss)
    assert_same(fit, plain)
    if not isinstance(loss, lineal.Quantile):
        weights = fit.robust_weights(gappy)
        assert (np.isnan(weights) == ~is_used.to_numpy()).all()
        assert_allclose(weights[is_used], plain.robust_weights(DATA.filter(is_used)), atol=1e-6)


@pytest.mark.parametrize("formula", ["log(y) ~ poly(log(x), 3)", "log(y) ~ bs(log(x), df=3)"])
def test_a_cubic_is_the_same_in_any_basis(loss, formula):
    logs = DATA.select(pl.col("x", "y").log())
    expected = lineal.fit("y ~ x + I(x**2) + I(x**3)", logs, loss=loss).predict(logs)
    found = lineal.fit(formula, DATA, loss=loss).predict(DATA, scale="original")
    assert_allclose(found, np.exp(expected), rtol=1e-6)


def test_groups_and_responses(loss):
    groups = lineal.fit_groups("y ~ x", DATA, "g", loss=loss)
    assert_same(groups["b"], lineal.fit("y ~ x", DATA.filter(g="b"), loss=loss))
    responses = lineal.fit_many("y + x ~ firm", DATA, loss=loss)
    assert_same(responses["x"], lineal.fit("x ~ firm", DATA, loss=loss))


@pytest.mark.parametrize("weights", [None, "w"])
def test_robust_weights_follow_their_formulas(weights):
    root = DATA["w"].sqrt().to_numpy() if weights else 1
    formulas = {
        "huber": lambda u: np.minimum(1, 1.345 / abs(u)),
        "mm": lambda u: np.maximum(0, 1 - (u / 4.685061) ** 2) ** 2,
    }
    for name, formula in formulas.items():
        fit = lineal.fit(FORMULA, DATA, loss=name, weights=weights)
        expected = formula(root * fit.residuals(DATA) / fit.sigma)
        assert_allclose(fit.robust_weights(DATA), expected, atol=1e-6)


def test_robust_weights_of_arrays():
    X, y = DATA["x"].to_numpy(), DATA["y"].to_numpy()
    weights = lineal.fit_arrays(X, y, loss="mm").robust_weights((X, y))
    assert np.flatnonzero(weights == 0).tolist() == WILD


# Answers


@pytest.mark.parametrize("vcov", ["HC1", lineal.Cluster("firm")], ids=str)
def test_other_errors_come_the_same_afterwards(fit, loss, vcov):
    loaded = pickle.loads(pickle.dumps(fit))
    direct = lineal.fit(FORMULA, DATA, loss=loss, vcov=vcov)
    assert_same(loaded.with_vcov(vcov, DATA), direct)
    assert_same(direct.with_vcov("iid", DATA), fit)


def test_answers_follow_from_the_coefficients_and_their_covariance(fit):
    b, cov = fit.coef, fit.cov
    assert fit.test("x = 2").f == pytest.approx((b[1] - 2) ** 2 / cov[1, 1])
    gaps = b[2:] - [1, 2]
    joint = gaps @ np.linalg.solve(cov[2:, 2:], gaps) / 2
    assert fit.test(["g[b] = 1", "g[c] = 2"]).f == pytest.approx(joint)
    assert fit.wald.f == pytest.approx(b[1:] @ np.linalg.solve(cov[1:, 1:], b[1:]) / 3)
    assert_allclose(fit.effects(DATA).select("estimate", "se"), np.c_[b, fit.se][1:])
    level = b[0] + b[1] * DATA["x"].mean()
    assert_allclose(fit.means(DATA, "g")["estimate"], level + np.r_[0, b[2:]])
    gradient = np.array([0, -b[2] / b[1] ** 2, 1 / b[1], 0])
    assert fit.estimate("g[b] / x").se == pytest.approx(np.sqrt(gradient @ cov @ gradient))
    row = np.array([1, 5, 0, 1])
    limits = fit.predict_frame({"x": [5], "g": ["c"]}, "confidence")
    t = (fit.confint()[1, 1] - b[1]) / fit.se[1]
    assert limits["upper"][0] == pytest.approx(row @ b + t * np.sqrt(row @ cov @ row))


def test_r2_is_labelled(fit):
    for text in (str(fit), str(lineal.compare([lineal.fit(FORMULA, DATA), fit]))):
        assert "robust weight" in text or "pseudo r²" in text.lower()


REFUSED = {
    "aic": lambda fit: fit.aic,
    "adj_r2": lambda fit: fit.adj_r2,
    "anova": lambda fit: fit.anova(),
    "nested": lambda fit: lineal.anova(lineal.fit("y ~ x", DATA), fit),
    "update": lambda fit: fit.update(DATA),
    "merge": lambda fit: lineal.merge([fit, fit]),
    "diagnose": lambda fit: fit.diagnose(DATA),
    "influence": lambda fit: fit.influence(DATA),
    "HC3": lambda fit: fit.with_vcov("HC3", DATA),
    "prediction": lambda fit: fit.predict_frame(DATA, "prediction"),
    "coverage": lambda fit: fit.score(DATA, interval="prediction"),
    "leverage": lambda fit: fit.plot(DATA, "leverage"),
    "penalty": lambda fit: lineal.fit(FORMULA, DATA, loss=fit.loss, penalty=lineal.L2(1)),
    "solver": lambda fit: lineal.fit(FORMULA, DATA, loss=fit.loss, solver="gd"),
    "absorbed": lambda fit: lineal.fit("y ~ x | g", DATA, loss=fit.loss),
    "instruments": lambda fit: lineal.fit("y ~ 1 | x ~ w", DATA, loss=fit.loss),
    "rolling": lambda fit: lineal.fit_rolling("y ~ x", DATA, 20, loss=fit.loss),
    "folds": lambda fit: lineal.cross_validate("y ~ x", DATA, loss=fit.loss),
}


@pytest.mark.parametrize("what", REFUSED)
def test_refusals_name_the_kind(fit, what):
    with pytest.raises(LinealError, match=r"A (robust|quantile) fit"):
        REFUSED[what](fit)


def test_only_robust_fits_have_robust_weights(quantiles):
    for fit in (lineal.fit("y ~ x", DATA), quantiles[0.5]):
        with pytest.raises(UnavailableError, match="Only a Huber or MM fit"):
            fit.robust_weights(DATA)


# Saving, and several quantiles


def copies(model, folder):
    model.save(folder / "model.json")
    return lineal.load(folder / "model.json"), pickle.loads(pickle.dumps(model))


def test_a_saved_fit_is_the_same(fit, loss, tmp_path):
    assert pickle.loads(pickle.dumps(loss)) == loss
    for copy in copies(fit, tmp_path):
        assert (str(copy), copy.loss) == (str(fit), loss)
        assert (copy.predict(DATA) == fit.predict(DATA)).all()


def test_saved_quantiles_are_the_same(quantiles, tmp_path):
    for copy in copies(quantiles, tmp_path):
        assert list(copy) == [0.9, 0.1, 0.5]
        assert copy[0.1].loss == lineal.Quantile(0.1)
        assert copy.predict_frame(DATA).equals(quantiles.predict_frame(DATA))


def test_each_quantile_has_its_share_below(quantiles):
    below = (DATA["y"].to_numpy()[:, None] < quantiles.predict(DATA)).mean(axis=0)
    assert_allclose(below, [0.9, 0.1, 0.5], atol=2 / len(DATA))
    assert_same(quantiles[0.1], lineal.fit("y ~ x", DATA, loss=lineal.Quantile(0.1)))


@pytest.mark.parametrize("response", ["y", "I(-y)"])
def test_crossing_quantiles_are_counted(response):
    """The quartiles are 8 apart at x = 0 and 16 at x = 1, so they meet at x = -1."""
    data = {"x": [0] * 15 + [1] * 15, "y": [*range(15), *range(0, 30, 2)]}
    fits = lineal.fit_quantiles(f"{response} ~ x", data, [0.75, 0.25])
    for predict in (fits.predict, fits.predict_frame):
        with pytest.warns(LinealWarning, match="cross in 2 rows"):
            predict({"x": [-3, -2, 0, 5]}, scale="original")


# The diagnosis


@needs_reference
@pytest.mark.parametrize(
    ("name", "formula", "slope"),
    [("stars", "log_light ~ log_Te", 2.25), ("phones", "calls ~ year", 1.10)],
)
def test_the_diagnosis_leads_to_mm(name, formula, slope):
    path = REFERENCE / "r" / "data" / f"{name}.csv"
    assert "loss='mm'" in str(lineal.fit(formula, path).diagnose(path)).replace('"', "'")
    assert lineal.fit(formula, path, loss="mm").coef[1] == pytest.approx(slope, abs=0.01)


def test_a_plain_curve_does_not_lead_to_mm():
    data = DATA.with_columns(y=pl.col("x") ** 2 + pl.col("w"))
    assert "loss" not in str(lineal.fit("y ~ x", data).diagnose(data))


# Pictures and the report


@pytest.mark.slow
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + firm"])
def test_the_wild_rows_are_ringed(formula):
    figure = lineal.fit(formula, DATA, loss="mm").plot(DATA)
    assert "Rings mark the 3 rows" in words(figure)
    assert_allclose(figure.axes[0].collections[-1].get_offsets()[:, 1], DATA["y"][WILD])


def test_the_dashed_line_is_least_squares():
    figure = lineal.fit("y ~ x", DATA, loss="huber").plot(DATA)
    (dashed,) = [line for line in figure.axes[0].lines if line.get_linestyle() == "--"]
    x, y = dashed.get_data()
    assert_allclose(y, np.polyval(np.polyfit(DATA["x"], DATA["y"], 1), x))


@pytest.mark.slow
def test_quantiles_draw_their_coefficients_and_their_band(quantiles):
    q, slopes = quantiles.plot("x").axes[0].lines[0].get_data()
    assert_allclose(slopes, [quantiles[each].coef[1] for each in q])
    assert list(q) == [0.1, 0.5, 0.9]
    figure = quantiles.plot(data=DATA)
    assert "should hold 80%" in words(figure)
    x, y = figure.axes[0].lines[-1].get_data()
    assert_allclose(y, quantiles[0.9].predict({"x": x}))


@pytest.mark.slow
def test_bands_of_dates_categories_and_one_quantile():
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(int(30 * x)) for x in DATA["x"]]
    data = DATA.with_columns(day=pl.Series(days))
    assert "2020" in words(lineal.fit_quantiles("y ~ day", data, [0.2, 0.8]).plot(data=data))
    figure = lineal.fit_quantiles("log(y) ~ x + g", data, [0.3]).plot(data=data)
    assert "30% should lie below" in words(figure) and "transformed" in words(figure)
    assert len(figure.axes[0].lines) == 3


def test_pictures_that_do_not_exist(quantiles):
    with pytest.raises(OptionError, match="Leave out one of the two"):
        quantiles.plot("x", data=DATA)
    with pytest.raises(OptionError, match="take no data"):
        lineal.fit_groups("y ~ x", DATA, "g").plot(data=DATA)
    with pytest.raises(UnavailableError, match="one numeric predictor"):
        lineal.fit_quantiles("y ~ x + firm", DATA, [0.2, 0.8]).plot(data=DATA)
    with pytest.raises(UnavailableError, match="no standardised residuals"):
        quantiles[0.9].plot(DATA, "qq")


@pytest.mark.slow
def test_the_report(fit, loss, tmp_path):
    fit.report(DATA, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    is_quantile = isinstance(loss, lineal.Quantile)
    assert ("in the 0.7 quantile of y" in page) == is_quantile
    assert ("Rings mark" in page) != is_quantile


# The command line


@pytest.mark.parametrize(
    ("flags", "loss", "shown"),
    [
        ("--loss huber --huber-k 2", lineal.Huber(2), {"name": "huber", "k": 2}),
        ("--loss MM --seed 3", lineal.MM(3), {"name": "mm", "seed": 3}),
        ("--loss median", lineal.Quantile(0.5), {"name": "quantile", "q": 0.5}),
        ("--quantile 0.9", lineal.Quantile(0.9), {"name": "quantile", "q": 0.9}),
    ],
)
def test_flags_choose_the_loss_of_a_pipe(run, flags, loss, shown):
    found = json.loads(run(f"fit y~x - {flags} --json --save model.json"))
    assert (found["loss"], found["aic"]) == (shown, None)
    assert_allclose(found["coef"], lineal.fit("y ~ x", DATA, loss=loss).coef)
    assert json.loads(run("show model.json --json")) == found
    for command in ("effects model.json -", "score model.json -", "compare model.json"):
        assert run(command)


def test_robust_weights_are_written(run):
    run("fit y~x - --loss mm --robust-weights weights.csv")
    assert pl.read_csv("weights.csv").filter(weight=0)["row"].to_list() == [i + 1 for i in WILD]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--huber-k 2", "needs --loss huber"),
        ("--loss mm --quantile 0.5", "contradict"),
        ("--quantile 90", "write 0.9"),
        ("--robust-weights w.csv", "needs --loss huber or --loss mm"),
        ("--quantile 0.1 --quantile 0.9 --by g", "several quantiles make many"),
    ],
)
def test_flags_that_do_not_go_together(run, flags, message):
    assert message in run(f"fit y~x data.csv {flags}", fails=True)


@pytest.mark.slow
def test_several_quantiles_on_the_command_line(run, quantiles, tmp_path):
    text = run("fit y~x - --quantile 0.1 --quantile 0.9 --save model.json --plot terms.png")
    assert "Quantile   0.9" in text
    predicted = pl.read_csv(run("predict model.json data.csv").encode())
    assert_allclose(predicted["0.9"], quantiles[0.9].predict(DATA))
    run("plot model.json - -o band.png")
    assert (tmp_path / "band.png").exists() and (tmp_path / "terms.png").exists()
    assert "two pictures" in run("plot model.json --kind fit -o band.png", fails=True)


@pytest.mark.parametrize(("by", "value"), [("g", "b"), ("w", 2)])
def test_conformal_limits_on_the_command_line(run, by, value):
    run("fit y~x data.csv --where firm<20 --save model.json")
    assert "--save" in run("conformal model.json data.csv", fails=True)
    assert "lineal conformal" in run("predict model.json - --interval conformal", fails=True)
    assert f"by {by}" in run(f"conformal model.json - --level 0.8 --by {by} --save ranged.json")

    ranged = lineal.load("model.json").conformal(DATA, 0.8, by)
    expected = ranged.predict_frame({"x": [5], by: [value]}, "conformal")["upper"]
    text = run(f"predict ranged.json --at x=5 --at {by}={value} --interval conformal")
    assert_allclose(pl.read_csv(text.encode())["upper"], expected)
    score = json.loads(run("score ranged.json data.csv --interval conformal --json"))
    assert 0.8 <= score["coverage"] < 0.9
    assert "Coverage" in run("score ranged.json data.csv --interval conformal")
