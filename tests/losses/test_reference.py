"""R's answers for the Huber, MM and quantile fits."""

import json

import pytest
from numpy.testing import assert_allclose
from reference import REFERENCE, needs_reference

import lineal

pytestmark = needs_reference
TOLERANCES = {"robust": 1e-6, "quantile": 1e-8}


@pytest.mark.slow
@pytest.mark.parametrize("index", range(10))
def test_matches_r(index):
    cases = json.loads((REFERENCE / "r" / "models.json").read_text())
    case = [case for case in cases if case["kind"] in TOLERANCES][index]
    options = dict(case["options"])
    if "quantile" in options:
        options["loss"] = lineal.Quantile(options.pop("quantile"))
    if isinstance(options.get("vcov"), dict):
        options["vcov"] = lineal.Cluster(*options["vcov"]["cluster"])
    fit = lineal.fit(case["formula"], REFERENCE / "r" / "data" / case["data"], **options)
    for key, expected in case["expect"].items():
        assert_allclose(getattr(fit, key), expected, rtol=TOLERANCES[case["kind"]], err_msg=key)
