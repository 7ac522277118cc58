import pickle

import numpy as np
import pytest
from samples import mixed
from scipy import optimize, stats

import lineal

DATA = mixed().rename({"z": "exp"})
FIT = lineal.fit("y ~ x + I(x**2) + exp + log(w) + g", DATA, vcov="HC2")


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("-x / (2 * I(x**2))", lambda b: -b[1] / (2 * b[2])),
        ("100 * (exp(exp) - 1)", lambda b: 100 * np.expm1(b[3])),
        ("sqrt(g[b]^2 + `g[c]`**2)", lambda b: np.hypot(b[5], b[6])),
        ("np.log(abs(log(w))) + Intercept", lambda b: np.log(abs(b[4])) + b[0]),
        ("g[c] ** g[b]", lambda b: b[6] ** b[5]),
    ],
)
def test_the_delta_method_matches_a_numerical_gradient(text, function):
    steps = np.diag(abs(FIT.coef) * 1e-6)
    gradient = np.array([function(FIT.coef + h) - function(FIT.coef - h) for h in steps])
    gradient /= 2 * steps.diagonal()
    value, se = function(FIT.coef), np.sqrt(gradient @ FIT.cov @ gradient)
    found = pickle.loads(pickle.dumps(FIT.estimate(text, level=0.9)))
    assert (found.estimate, found.se) == pytest.approx((value, se), rel=1e-6)
    assert (found.lower, found.upper) == pytest.approx(
        stats.t.interval(0.9, 393, value, se), rel=1e-6
    )
    assert found.p == pytest.approx(2 * stats.t.sf(abs(value / se), 393), rel=1e-4)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("exq / 2", "Did you mean 'exp'"),
        ("floor(x)", "not a term"),
        ("x = 1", "cannot be read"),
        ("2 * g", "several columns"),
        ("1 + 2", "says nothing"),
        ("log(exp)", "no finite value"),
        (3, "is not text"),
    ],
)
def test_mistakes(text, says):
    with pytest.raises(lineal.LinealError, match=says):
        FIT.estimate(text)


def test_one_term():
    term = FIT.term("I(x ** 2)", level=0.8)
    assert (term.coef, term.se, term.t, term.p, term.lower, term.upper) == FIT.table(0.8).row(2)[1:]
    with pytest.raises(lineal.OptionError, match=r"Name one of g\[b\] and g\[c\]"):
        FIT.term("g")
    with pytest.raises(lineal.OptionError, match="Did you mean 'Intercept'"):
        FIT.term("(Intercept)")


def test_fiellers_limits_match_the_textbook_formula():
    """Draper and Smith's closed form, for one new reading and for the line itself."""
    x, y = DATA["x"].to_numpy()[:25], DATA["y"].to_numpy()[:25]
    line, fit = stats.linregress(x, y), lineal.fit_arrays(x, y)
    sxx = ((x - x.mean()) ** 2).sum()
    t, s = stats.t.isf(0.025, 23), line.stderr * np.sqrt(sxx)
    g, x0 = (t * s / line.slope) ** 2 / sxx, (np.array([25, 31]) - line.intercept) / line.slope
    for options, own in (({}, 1), ({"weights": 3}, 1 / 3), ({"interval": "confidence"}, 0)):
        half = t * s / line.slope * np.sqrt((x0 - x.mean()) ** 2 / sxx + (1 - g) * (1 / 25 + own))
        expected = x0 + ((x0 - x.mean()) * g + np.array([-half, half])) / (1 - g)
        found = fit.invert([25, 31], **options)
        np.testing.assert_allclose([found.estimate, found.lower, found.upper], [x0, *expected])


@pytest.mark.parametrize("terms", ["x", "0 + x", "scale(x)", "log(x)", "I(3 - 2 * x)"])
def test_the_limits_are_where_the_prediction_band_meets_the_reading(terms):
    fit = lineal.fit(f"y ~ {terms}", DATA, weights="w", vcov="HC1")
    found = fit.invert(27, 0.8, weights=2)

    def band(x, name):
        return fit.predict_frame({"x": [x]}, "prediction", 0.8, 2)[name][0] - 27

    expected = [optimize.brentq(band, 20, 90, (name,)) for name in ("fit", "upper", "lower")]
    assert [found.estimate, found.lower, found.upper] == pytest.approx(expected)


def test_a_flat_line_has_no_limits_and_a_curve_is_refused():
    with pytest.warns(lineal.LinealWarning, match="no finite interval"):
        found = lineal.fit_arrays([1, 2, 3, 4], [1, 3, 0, 3]).invert(2)
    assert (found.lower, found.upper) == (-np.inf, np.inf)
    for terms in ("poly(x, 2)", "x + w", "g", "x:g", "x + offset(x)", "sin(x)", "1"):
        with pytest.raises(lineal.UnavailableError, match="invert"):
            lineal.fit(f"y ~ {terms}", DATA).invert(27)
