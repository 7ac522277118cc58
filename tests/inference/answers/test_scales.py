import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from samples import mixed

import lineal

DATA = mixed()
MEAN, SD = DATA["y"].mean(), DATA["y"].std()


@pytest.mark.parametrize(
    ("response", "undo"),
    [
        ("y", lambda v: v),
        ("log(y)", np.exp),
        ("log1p(y)", np.expm1),
        ("log(y + 1)", np.expm1),
        ("log2(y)", lambda v: 2**v),
        ("log10(y)", lambda v: 10**v),
        ("log(y / w)", np.exp),
        ("sqrt(y)", np.square),
        ("asinh(y / 5)", lambda v: 5 * np.sinh(v)),
        ("center(y)", lambda v: v + MEAN),
        ("scale(y)", lambda v: v * SD + MEAN),
        ("center(log(y))", lambda v: np.exp(v + DATA["y"].log().mean())),
        ("I(2 - 100 * log(y))", lambda v: np.exp((2 - v) / 100)),
    ],
)
def test_the_original_scale(response, undo):
    fit = lineal.fit(f"{response} ~ x + g", DATA)
    assert_allclose(fit.predict(DATA, scale="original"), undo(fit.predict(DATA)))
    own, found = (fit.predict_frame(DATA, "prediction", scale=s) for s in ("model", "original"))
    assert_allclose(found[:, 1:3], np.sort(undo(own[:, 1:3].to_numpy())))


def test_the_mean_is_the_same_in_every_base():
    fit = lineal.fit("log(y) ~ x", DATA)
    expected = np.exp(fit.predict(DATA) + fit.sigma**2 / 2)
    for response in ("log(y)", "log2(y)", "log10(y)", "scale(log(y))", "I(-100 * log(y))"):
        assert_allclose(lineal.fit(f"{response} ~ x", DATA).predict(DATA, scale="mean"), expected)
    for interval, factor in (("confidence", np.exp(fit.sigma**2 / 2)), ("prediction", 1)):
        found = fit.predict_frame(DATA, interval, scale="mean")
        assert_allclose(found[:, 1:3], np.exp(fit.predict_frame(DATA, interval)[:, 1:3]) * factor)


def test_a_weighted_fit_uses_its_own_weights():
    fit = lineal.fit("log(y) ~ x", DATA, weights="1 / z**2")
    expected = np.exp(fit.predict(DATA) + (fit.sigma * DATA["z"].to_numpy()) ** 2 / 2)
    assert_allclose(fit.predict(DATA, scale="mean"), expected)
    assert_allclose(fit.predict_frame(DATA, scale="mean")["fit"], expected)
    explicit = fit.predict_frame(DATA, "prediction", weights=1 / DATA["z"] ** 2)
    assert_allclose(fit.predict_frame(DATA, "prediction", weights=True)[:, :3], explicit[:, :3])
    lacking = fit.predict_frame(pl.DataFrame({"x": [50, 50], "z": [1, None]}), scale="mean")
    assert lacking["status"].to_list() == ["ok", "missing"] and lacking["fit"][1] is None
    with pytest.raises(lineal.OptionError, match="given an array"):
        lineal.fit("y ~ x", DATA, weights=DATA["w"]).predict_frame(DATA, "prediction", weights=True)


@pytest.mark.parametrize(
    ("response", "scale", "says"),
    [
        ("I(1 / y)", "original", "cannot undo"),
        ("log(abs(y))", "original", "cannot undo"),
        ("sqrt(y)", "mean", "corrects a logarithm"),
        ("y", "response", "is not known"),
    ],
)
def test_what_cannot_be_undone_is_refused(response, scale, says):
    with pytest.raises(lineal.LinealError, match=says):
        lineal.fit(f"{response} ~ x", DATA).predict(DATA, scale=scale)
