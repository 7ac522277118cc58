"""The table of offers is true of the product, and the docs print it."""

from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import lineal
from lineal.kinds.offers import TABLE, Feature

pytestmark = pytest.mark.filterwarnings("ignore::lineal.LinealWarning")

x, z, u, noise = np.random.default_rng(0).normal(size=(4, 120))
ROWS = np.arange(120)
DATA = {"x": x, "z": z, "d": z + u, "f": ROWS % 8, "t": ROWS % 5, "y": x + z + 2 * u + noise}

MODELS = {
    "ordinary": ("y ~ x + f", {}),
    "penalized": ("y ~ x + f", {"penalty": lineal.L1(0.1)}),
    "one factor": ("y ~ x | f", {}),
    "two factors": ("y ~ x | f + t", {}),
    "instrumented": ("y ~ x + f | d ~ z", {}),
    "both": ("y ~ x | f | d ~ z", {}),
    "robust": ("y ~ x + f", {"loss": "huber"}),
    "quantile": ("y ~ x + f", {"loss": "median"}),
    "mixed": ("y ~ x + (1 | f)", {}),
    "serial": ("y ~ x + f", {"errors": "ar1"}),
}
ABSORBED = {"one factor", "two factors", "both"}
INSTRUMENTED = {"instrumented", "both"}
PROJECTED = ABSORBED | INSTRUMENTED
LOSSES = {"robust", "quantile"}
ALONE = {*LOSSES, "mixed", "serial"}


def fitted(formula, options):
    return lineal.fit(formula, DATA, **options)


USES = {
    Feature.ERRORS: (lambda *model: fitted(*model).se, {"penalized"}),
    Feature.ROBUST_ERRORS: (
        lambda formula, options: fitted(formula, options | {"vcov": lineal.Cluster("t")}),
        {"penalized", "mixed", "serial"},
    ),
    Feature.LEVERAGE_ERRORS: (
        lambda formula, options: fitted(formula, options | {"vcov": "HC3"}),
        {"penalized", "two factors", *INSTRUMENTED, *ALONE},
    ),
    Feature.INTERVALS: (
        lambda *model: fitted(*model).predict_frame(DATA, "confidence"),
        {"penalized", *ABSORBED},
    ),
    Feature.NORMAL_ERRORS: (
        lambda *model: fitted(*model).predict_frame(DATA, "prediction"),
        {"penalized", *ABSORBED, *LOSSES},
    ),
    Feature.CALIBRATION: (
        lambda formula, options: fitted(f"log(9 + y){formula[1:]}", options).predict(DATA, "mean"),
        {"penalized", *LOSSES, "mixed"},
    ),
    Feature.LIKELIHOOD: (lambda *model: fitted(*model).aic, {"penalized", *INSTRUMENTED, *LOSSES}),
    Feature.ANOVA: (
        lambda *model: fitted(*model).anova(),
        {"penalized", *INSTRUMENTED, *LOSSES, "serial"},
    ),
    Feature.WILD_TEST: (
        lambda *model: fitted(*model).wild_test("x = 0", DATA, cluster="f"),
        {"penalized", *INSTRUMENTED, *ALONE},
    ),
    Feature.INFLUENCE: (
        lambda *model: fitted(*model).influence(DATA),
        {"penalized", "two factors", *INSTRUMENTED, *ALONE},
    ),
    Feature.DIAGNOSTICS: (
        lambda *model: fitted(*model).diagnose(DATA),
        {"penalized", *PROJECTED, *ALONE},
    ),
    Feature.LEVERAGE_PLOT: (
        lambda *model: fitted(*model).plot(DATA, "leverage", ax=Figure().add_subplot()),
        {"penalized", *PROJECTED, *ALONE},
    ),
    Feature.EFFECT_OF_FACTOR: (
        lambda *model: fitted(*model).effects(DATA, "f"),
        {*ABSORBED, "mixed"},
    ),
    Feature.UPDATE: (lambda *model: fitted(*model).update(DATA), {"two factors", "both", *ALONE}),
    Feature.ANY_SOLVER: (
        lambda formula, options: fitted(formula, options | {"penalty": lineal.L2(1)}),
        PROJECTED | ALONE,
    ),
    Feature.OTHER_KINDS: (
        lambda formula, options: fitted(
            formula + " | t" * (" | " not in formula or "(" in formula), options
        ),
        {"penalized", *ALONE},
    ),
    Feature.WINDOWS: (
        lambda formula, options: lineal.fit_rolling(formula, DATA, 30, **options),
        {"penalized", *PROJECTED, *ALONE},
    ),
    Feature.CROSS_VALIDATION: (
        lambda formula, options: lineal.cross_validate(formula, DATA, **options),
        PROJECTED | ALONE,
    ),
}
"""For each feature, a use of it and the models that refuse that."""


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("feature", Feature, ids=lambda feature: feature.name)
def test_a_feature_works_or_is_refused_as_the_table_says(feature, model):
    use, refusing = USES[feature]
    if model not in refusing:
        assert use(*MODELS[model]) is not None
        return
    with pytest.raises(lineal.LinealError) as caught:
        use(*MODELS[model])
    offer = TABLE[feature]
    if model == "penalized" and feature is Feature.OTHER_KINDS:
        assert "no penalty" in str(caught.value)
        return
    if model == "penalized" and offer.needs_errors:
        assert caught.type is lineal.UnavailableError
        assert f"This fit has no {offer.needs_errors}. A penalty" in str(caught.value)
        return
    kind = "instrumented" if model in INSTRUMENTED and "instrumented" in offer.lacks else "absorbed"
    lack = offer.lacks[kind if model in PROJECTED else model]
    assert caught.type is lack.error
    assert all(piece in str(caught.value) for piece in lack.message.split("{what}"))


def test_a_name_in_a_refusal_stays_text():
    data = DATA | {"{what}": DATA["f"]}
    with pytest.raises(lineal.UnavailableError, match=r"^\{what\} is absorbed.*C\(\{what\}\)"):
        lineal.fit("y ~ x | `{what}`", data).effects(data, "{what}")


def test_the_docs_print_the_table():
    def cell(offer, kind):
        if kind in offer.lacks:
            return offer.lacks[kind].otherwise
        is_barred = offer.needs_errors or offer is TABLE[Feature.OTHER_KINDS]
        return "no" if kind == "penalized" and is_barred else "yes"

    kinds = ("penalized", "absorbed", "instrumented", "robust", "quantile", "mixed", "serial")
    assert {kind for offer in TABLE.values() for kind in offer.lacks} == set(kinds)
    rows = [[offer.title, *(cell(offer, kind) for kind in kinds)] for offer in TABLE.values()]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    page = (Path(__file__).parents[2] / "docs" / "fit.md").read_text(encoding="utf-8")
    assert f"{'| --- ' * (1 + len(kinds))}|\n{table}\n" in page, table
