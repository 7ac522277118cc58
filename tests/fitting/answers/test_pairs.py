"""Differences of means, and what holds for a whole family of them."""

from contextlib import nullcontext

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from reference import REFERENCE, needs_reference
from samples import mixed
from scipy import integrate, special, stats

import lineal
from lineal.inference.answers.families import Dunnett, Tukey

SIZES = {"a": 9, "b": 4, "c": 6, "d": 12}
LABELS = np.repeat(list(SIZES), list(SIZES.values()))
DATA = pl.DataFrame(
    {
        "g": LABELS,
        "h": np.resize(["u", "v"], len(LABELS)),
        "y": np.random.default_rng(0).normal(size=len(LABELS)) + (LABELS == "c"),
    }
)
SAMPLES = [DATA.filter(g=label)["y"].to_numpy() for label in SIZES]
FIT = lineal.fit("y ~ g", DATA)


def dunnetts_tail(t, sizes, control, df):
    """Dunnett's double integral, over the control's error and over the estimate of sigma."""
    loads = np.sqrt(np.divide(sizes, np.add(sizes, control)))[:, None]
    z, weights = special.roots_hermitenorm(80)

    def inside(s):
        upper, lower = special.ndtr(
            [(loads * z + c * t * s) / np.sqrt(1 - loads**2) for c in (1, -1)]
        )
        density = 2 * df * s * np.exp(stats.chi2.logpdf(df * s * s, df))
        return (1 - (upper - lower).prod(axis=0)) @ weights / weights.sum() * density

    return integrate.fixed_quad(np.vectorize(inside), 0, 3, n=60)[0]


@needs_reference
def test_tukeys_limits_are_those_of_r():
    data = REFERENCE / "r" / "data" / "duncan.csv"
    found = lineal.fit("prestige ~ type", data).means(data, "type", pairs="tukey")
    row = found.filter(level="wc - bc").select("lower", "upper", "p").row(0)
    assert row == pytest.approx((-3.95975, 31.76928, 0.153837), abs=6e-6)


@pytest.mark.slow
def test_tukey_matches_scipy():
    found = FIT.means(DATA, "g", pairs="tukey", level=0.9)
    theirs = stats.tukey_hsd(*SAMPLES)
    columns, rows = np.triu_indices(4, 1)
    expected = [each[rows, columns] for each in (theirs.pvalue, *theirs.confidence_interval(0.9))]
    assert_allclose(found.select("p", "lower", "upper"), np.transpose(expected), rtol=1e-7)


def test_many_of_tukeys_p_values_agree_with_few_and_the_tail_stays_in_order():
    t = np.linspace(0, 12, 400)
    tukey = Tukey(n_means=30, df=1e6)
    p = tukey.p_values(t)
    assert_allclose(p[::20], tukey.p_values(t[::20]), rtol=1e-4)
    assert (np.diff(p) < 1e-7).all()
    assert p[-1] == pytest.approx(435 * 2 * stats.t.sf(12, 1e6))


def test_dunnett_matches_his_integral_and_is_the_same_every_time():
    found = FIT.means(DATA, "g", pairs="dunnett")
    assert found["level"].to_list() == ["b - a", "c - a", "d - a"]
    assert_allclose(
        found["p"], [dunnetts_tail(abs(t), [4, 6, 12], 9, 27) for t in found["t"]], atol=1e-4
    )
    multiple = ((found["upper"] - found["estimate"]) / found["se"])[0]
    assert dunnetts_tail(multiple, [4, 6, 12], 9, 27) == pytest.approx(0.05, abs=2e-5)
    assert found.equals(FIT.means(DATA, "g", pairs="dunnett"))


def test_dunnetts_tail_for_many_groups_and_far_out():
    dunnett = Dunnett((np.eye(12) + 1) / 2, df=30)
    t = np.array([0, 1.5, 3, 6])
    expected = [dunnetts_tail(each, [1] * 12, 1, 30) for each in t]
    assert_allclose(dunnett.p_values(t), expected, atol=1e-3)
    assert_allclose(dunnett.p_values(t[2:]), expected[2:], atol=1e-4)
    assert_allclose(dunnett.p_values(t), expected, rtol=0.02)


def test_comparisons_that_are_really_one_need_no_adjustment():
    data = mixed()
    fit = lineal.fit("y ~ z", data, vcov="HC1")
    found = fit.means(data, "z", {"z": [0, 1, 2, 3]}, pairs="dunnett")
    assert_allclose(found["upper"], fit.confint()[1, 1] * np.array([1, 2, 3]))


@pytest.mark.parametrize("pairs", [True, "tukey", "dunnett"])
@pytest.mark.parametrize("term", ["C(g, reference='c')", "i(g, ref='c')"])
def test_signs_follow_the_reference_and_unadjusted_limits_are_announced(term, pairs):
    fit = lineal.fit(f"y ~ {term}", DATA)
    announcement = pytest.warns(lineal.LinealWarning, match='Only p is adjusted.*pairs="tukey"')
    with announcement if pairs is True else nullcontext():
        found = fit.means(DATA, "g", pairs=pairs)
    assert found["level"].to_list()[:3] == ["a - c", "b - c", "d - c"]
    assert_allclose(found["estimate"][:3], fit.coef[1:])
    assert np.allclose(found["upper"][:3], fit.confint()[1:, 1]) == (pairs is True)


def test_several_columns_give_their_cells():
    fit = lineal.fit("y ~ g * h", DATA)
    cells = DATA.group_by("g", "h").agg(pl.mean("y")).sort("g", "h")
    found = fit.means(DATA, ["g", "h"])
    assert found.select("column", "level").row(1) == ("g:h", "a:v")
    assert_allclose(found["estimate"], cells["y"])
    joined = DATA.with_columns(cell=pl.col("g") + ":" + pl.col("h"))
    expected = lineal.fit("y ~ cell", joined).means(joined, "cell", pairs="dunnett")
    found = fit.means(DATA, ["g", "h"], pairs="dunnett")
    assert found["level"].equals(expected["level"])
    assert_allclose(found[:, 2:], expected[:, 2:], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
@pytest.mark.parametrize("pairs", ["tukey", "dunnett"])
def test_an_empty_cell_is_no_part_of_the_family(pairs):
    data = DATA.filter(pl.col("g") < "c", (pl.col("g") == "a") | (pl.col("h") == "u"))
    data = data.with_columns(cell=pl.col("g") + pl.col("h"))
    found = lineal.fit("y ~ g * h", data).means(data, ["g", "h"], pairs=pairs).drop_nulls()
    expected = lineal.fit("y ~ cell", data).means(data, "cell", pairs=pairs)
    assert_allclose(found[:, 2:], expected[:, 2:], rtol=1e-6)


@pytest.mark.parametrize("formula", ["y ~ g * h", "y ~ g | h"])
def test_each_group_is_a_family_of_its_own(formula):
    fit = lineal.fit(formula, DATA, vcov="HC1")
    found = fit.means(DATA, "g", pairs="dunnett", by="h").filter(h="v")
    expected = fit.means(DATA.filter(h="v"), "g", pairs="dunnett")
    assert_allclose(found[:, 3:], expected[:, 2:])


def test_a_fit_without_errors_gives_differences_alone_and_a_slip_is_refused():
    found = lineal.fit("y ~ g", DATA, penalty=lineal.L2(1)).means(DATA, "g", pairs="tukey")
    assert found["estimate"].null_count() == 0 and found["upper"].null_count() == 6
    for pairs in ("tuckey", 1, None):
        with pytest.raises(lineal.OptionError, match="'tukey' or 'dunnett'"):
            FIT.means(DATA, "g", pairs=pairs)
