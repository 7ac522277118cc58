"""Calibration with the fit's own weights, on other scales, and beyond the fitted range."""

import numpy as np
import pytest

import lineal
from lineal import LinealWarning

DATA = {"c": [1, 1, 10, 10, 100, 100], "s": [2.1, 1.9, 21, 19, 210, 190], "g": list("ababab")}


def figures(found):
    return [found.estimate, found.lower, found.upper]


def test_true_is_the_fits_own_weight_at_the_estimate():
    fit = lineal.fit("s ~ c", DATA, weights="1/c**2")
    assert figures(fit.invert(100, weights=True)) == pytest.approx([50, 40.78, 60.02], abs=0.005)
    found = fit.invert([100, 10, np.nan], weights=np.True_)
    expected = fit.invert([100, 10, np.nan], weights=[1 / 50**2, 1 / 5**2, 1])
    np.testing.assert_allclose(figures(found), figures(expected))
    with pytest.warns(LinealWarning, match="weight 1.*weights=True"):
        fit.invert(100, weights=False)


def test_the_own_weight_may_be_of_the_reading_and_is_1_without_weights():
    fit = lineal.fit("sqrt(s) ~ sqrt(c)", DATA, weights="1/s")
    assert figures(fit.invert(10, weights=True)) == pytest.approx(
        figures(fit.invert(10, weights=0.01))
    )
    plain = lineal.fit("s ~ c", DATA)
    assert figures(plain.invert(100, weights=True)) == figures(plain.invert(100))


def test_an_own_weight_that_cannot_be_known():
    for weights, says in (("1/sd", "need sd"), (np.ones(6), "as an array")):
        fit = lineal.fit("s ~ c", DATA | {"sd": [1, 2] * 3}, weights=weights)
        with pytest.raises(lineal.LinealError, match=says):
            fit.invert(100, weights=True)
    with pytest.warns(LinealWarning) as caught:
        found = lineal.fit("s ~ c", DATA, weights="1/c").invert(-3, weights=True)
    assert np.isnan(found.lower) and "1 reading has no limits" in str(caught[0].message)


def test_a_reading_on_the_other_scale():
    fit = lineal.fit("log(s) ~ log(c)", DATA)
    with pytest.warns(LinealWarning, match='1 to 100.*extrapolated.*scale="original"'):
        assert fit.invert(100).extrapolated is True
    found = fit.invert(100, scale="original")
    assert found.estimate == pytest.approx(50.06, abs=0.005) and found.extrapolated is False
    with pytest.raises(lineal.OptionError, match="undefined for the reading -1"):
        fit.invert([5, -1], scale="original")


@pytest.mark.parametrize(
    ("response", "reading"),
    [
        ("s", 100),
        ("log10(s / 10)", 1),
        ("I(5 - 2 * sqrt(s))", -15),
        ("scale(s)", (100 - np.mean(DATA["s"])) / np.std(DATA["s"], ddof=1)),
    ],
)
def test_the_original_scale(response, reading):
    fit = lineal.fit(f"{response} ~ c", DATA)
    assert figures(fit.invert(100, scale="original")) == pytest.approx(figures(fit.invert(reading)))


def test_the_ends_of_the_range_are_inside_it():
    fit = lineal.fit("s ~ I(1 - c)", DATA)
    found = fit.invert(fit.predict({"c": [0.99, 1, 100, 100.1]}))
    assert found.extrapolated.tolist() == [True, False, False, True]
    with pytest.warns(LinealWarning, match=r"1 estimate lies.* 1 to 100.*extrapolated\.$"):
        fit.invert([100, 1000])


def test_absorbed_effects_make_more_than_one_line():
    with pytest.raises(lineal.UnavailableError, match="each group alone"):
        lineal.fit("s ~ c | g", DATA).invert(100)
