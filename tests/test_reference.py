"""NIST's certified values and R's answers."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import REFERENCE, needs_reference

import lineal

pytestmark = [needs_reference, pytest.mark.filterwarnings("ignore::lineal.LinealWarning")]

NIST = [
    "norris",
    "pontius",
    "noint1",
    "noint2",
    "filip",
    "longley",
    *(f"wampler{i}" for i in range(1, 6)),
]


@pytest.mark.parametrize("name", NIST)
def test_nist_has_13_digits(name, kernels):
    certified = json.loads((REFERENCE / "nist" / "certified.json").read_text())[name]
    fit = lineal.fit(certified["formula"], REFERENCE / "nist" / f"{name}.csv")
    for key in ("coef", "se", "sigma", "r2"):
        expected = np.array(certified[key], dtype=float)
        errors = abs(getattr(fit, key) - expected) / np.where(expected == 0, 1, abs(expected))
        assert errors.max() <= 1e-13, key


def close(found, expected, rtol=1e-9):
    assert_allclose(
        np.array(found, dtype=float), np.array(expected, dtype=float), rtol=rtol, atol=1e-300
    )


@pytest.mark.parametrize("index", range(25))
def test_matches_r(index):
    case = json.loads((REFERENCE / "r" / "cases.json").read_text())[index]
    data, vcov, expect = REFERENCE / "r" / "data" / case["data"], case["vcov"], case["expect"]
    if isinstance(vcov, dict):
        vcov = (
            lineal.Cluster(*vcov["cluster"]) if "cluster" in vcov else lineal.NeweyWest(vcov["hac"])
        )
    fit = lineal.fit(case["formula"], data, weights=case["weights"], vcov=vcov)

    for key in ("n", "df_resid", "rank", "sigma", "r2", "adj_r2", "f", "loglik", "aic", "bic"):
        close(getattr(fit, key), expect[key])
    if case.get("compare") == "fitted":
        close(fit.predict(data), expect["fitted"])
    else:
        for key in ("coef", "se", "t", "p"):
            close(getattr(fit, key), expect[key])
        close(fit.confint().T, [expect["ci_low"], expect["ci_high"]])

    if new := expect.get("predict"):
        frame = fit.predict_frame(new["newdata"], "confidence")
        close(
            [frame["fit"], frame["lower"], frame["upper"]],
            [new["fit"], new["ci_low"], new["ci_high"]],
        )
        frame = fit.predict_frame(new["newdata"], "prediction", weights=case["weights"])
        close([frame["lower"], frame["upper"]], [new["pi_low"], new["pi_high"]])
    if measures := expect.get("influence"):
        frame = fit.influence(data)[measures.pop("rows")]
        for key, values in measures.items():
            close(frame[key], values)
    tables = [(fit.anova(int(kind[-1])), table) for kind, table in expect.get("anova", {}).items()]
    for frame, table in tables + ([(fit.vif(), expect["vif"])] if "vif" in expect else []):
        assert len(frame) == len(table.pop("terms"))
        for key, values in table.items():
            close(frame[key], values)
    if tests := expect.get("tests"):
        diagnosis = fit.diagnose(data)
        assert (diagnosis.reset is None) == ("reset" not in tests)
        for name, figures in tests.items():
            for key, value in figures.items():
                close(getattr(getattr(diagnosis, name), key), value, 1e-8)
