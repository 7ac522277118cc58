"""True and False never pass for the numbers 1 and 0: they have a meaning, or are refused."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from samples import mixed

import lineal

DATA = mixed().with_columns(d=pl.col("firm") % 2, wait=pl.col("firm") * dt.timedelta(seconds=1))
FIT = lineal.fit("y ~ x + d + C(firm % 3) + wait", DATA, weights="w")
LINE = lineal.fit("y ~ x", DATA, vcov=lineal.Cluster("firm"))
FITS = lineal.fit_groups("y ~ x", DATA, by="g")
BY_ARRAY = lineal.fit("y ~ x", DATA, weights=DATA["w"].to_numpy())

REFUSED = {
    "fit weights": lambda b: lineal.fit("y ~ x", DATA, weights=b),
    "fit frequency": lambda b: lineal.fit("y ~ x", DATA, frequency=b),
    "fit threads": lambda b: lineal.fit("y ~ x", DATA, threads=b),
    "fit where": lambda b: lineal.fit("y ~ x", DATA, where=b),
    "fit_arrays weights": lambda b: lineal.fit_arrays([1, 2, 3], [1, 3, 2], weights=b),
    "fit_groups by": lambda b: lineal.fit_groups("y ~ x", DATA, by=b),
    "window": lambda b: lineal.fit_rolling("y ~ x", DATA, b),
    "window min_rows": lambda b: lineal.fit_rolling("y ~ x", DATA, 9, min_rows=b),
    "window weights": lambda b: lineal.fit_rolling("y ~ x", DATA, 9, weights=b),
    "window order": lambda b: lineal.fit_rolling("y ~ x", DATA, 9, order=b),
    "window level": lambda b: lineal.plot_rolling(DATA, level=b),
    "NeweyWest": lineal.NeweyWest,
    "DriscollKraay": lambda b: lineal.DriscollKraay("firm", b),
    "confint": FIT.confint,
    "table": FIT.table,
    "term": lambda b: FIT.term("x", b),
    "term name": FIT.term,
    "estimate": lambda b: FIT.estimate("x", b),
    "hypothesis": lambda b: FIT.test(f"x = {b}"),
    "anova": FIT.anova,
    "predict_frame level": lambda b: FIT.predict_frame(DATA, "confidence", b),
    "effects level": lambda b: FIT.effects(DATA, level=b),
    "effects of": lambda b: FIT.effects(DATA, b),
    "effects weights": lambda b: BY_ARRAY.effects(DATA, weights=b),
    "at a number": lambda b: FIT.effects(DATA, "d", at={"x": b}),
    "at several": lambda b: FIT.means(DATA, "x", {"x": [2, b]}),
    "at a count": lambda b: FIT.means(DATA, "d", {"firm": np.array([b])}),
    "at a duration": lambda b: FIT.means(DATA, "d", {"wait": b}),
    "means weights": lambda b: FIT.means(DATA, "d", weights=b),
    "reading": LINE.invert,
    "readings": lambda b: LINE.invert([27, b]),
    "weights of readings": lambda b: LINE.invert([27, 28], weights=[2, b]),
    "invert level": lambda b: LINE.invert(27, b),
    "draws": lambda b: LINE.wild_test("x", DATA, draws=b),
    "seed": lambda b: LINE.wild_test("x", DATA, seed=b),
    "update weights": lambda b: BY_ARRAY.update(DATA, weights=b),
    "influence weights": lambda b: BY_ARRAY.influence(DATA, weights=b),
    "with_vcov weights": lambda b: BY_ARRAY.with_vcov("HC1", DATA, weights=b),
    "compare digits": lambda b: lineal.compare([FIT], digits=b),
    "compare stars": lambda b: lineal.compare([FIT], stars=[b]),
    "compare keep": lambda b: lineal.compare([FIT], keep=b),
    "Fits.table": FITS.table,
    "Fits.plot": lambda b: FITS.plot(level=b),
    "Fits.predict_frame": lambda b: FITS.predict_frame(DATA, "confidence", b),
}


@pytest.mark.parametrize("boolean", [True, False, np.True_], ids=repr)
@pytest.mark.parametrize("place", REFUSED)
def test_it_is_refused_where_a_number_belongs(place, boolean):
    with pytest.raises((lineal.OptionError, lineal.FormulaError)):
        REFUSED[place](boolean)


@pytest.mark.parametrize("true", [True, np.True_], ids=repr)
def test_where_it_has_a_meaning(true):
    assert FIT.score(DATA, weights=true) == FIT.score(DATA, weights="w") != FIT.score(DATA)
    assert FIT.score(DATA, weights=not true) == FIT.score(DATA)
    own = FIT.predict_frame(DATA, "prediction", weights=true)
    assert own.equals(FIT.predict_frame(DATA, "prediction", weights="w"))
    assert FIT.effects(DATA, "x", at={"d": true}).equals(FIT.effects(DATA, "x", at={"d": 1}))
