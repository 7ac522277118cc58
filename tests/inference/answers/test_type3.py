import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import mixed
from statsmodels.stats.anova import anova_lm

import lineal

DATA = mixed(1500)


@pytest.mark.parametrize(
    "terms",
    [
        "{g} * {h}",
        "{h} * {g} * {f} + z",
        "x * {g} + z * {h} + I(z**2)",
        "{g} + {g}:{h} + {f}:z",
        "{firm} * {g} + {firm}:z",
    ],
)
def test_matches_sum_contrasts_whatever_the_reference(terms):
    def formula(spelling, **references):
        names = ("g", "h", "f", "firm")
        own = {name: spelling.format(name, references.get(name, "")) for name in names}
        return "y ~ " + terms.format(**own)

    peer = smf.wls(formula("C({}, Sum)"), DATA.to_pandas(), weights=DATA["w"].to_numpy()).fit()
    theirs = anova_lm(peer, typ=3).rename(lambda name: name.replace(", Sum", "").replace(" ", ""))
    for references in ({}, {"g": ", reference='c'", "f": ", reference=2"}):
        ours = lineal.fit(formula("C({}{})", **references), DATA, weights="w").anova(type=3)[:-1]
        expected = theirs.loc[ours["term"].to_list(), ["df", "sum_sq", "F", "PR(>F)"]]
        assert_allclose(ours[:, 1:], expected, rtol=1e-6, atol=1e-12)


@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
def test_an_empty_cell_is_refused():
    fit = lineal.fit("y ~ g * h", DATA.filter((pl.col("g") != "a") | (pl.col("h") == "p")))
    with pytest.raises(lineal.UnavailableError, match="g:h has cells that are empty.*type=2"):
        fit.anova(type=3)
