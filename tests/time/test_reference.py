"""R's answers for serial errors, lags and absorbed slopes."""

import json

import numpy as np
import pytest
from reference import REFERENCE, needs_reference

import lineal

TOLERANCES = {"serial": 1e-5, "time": 1e-7}
BESIDE_ANOTHER_FACTOR = 5e-3
"""fixest counts a trend that year effects make redundant."""


@needs_reference
@pytest.mark.filterwarnings("ignore:The instruments are weak")
@pytest.mark.parametrize("index", range(8))
def test_matches_r(index):
    cases = json.loads((REFERENCE / "r" / "models.json").read_text())
    case = [case for case in cases if case["kind"] in TOLERANCES][index]
    options = case["options"]
    if isinstance(vcov := options.get("vcov"), dict):
        is_hac = "hac" in vcov
        options["vcov"] = (
            lineal.NeweyWest(vcov["hac"]) if is_hac else lineal.Cluster(*vcov["cluster"])
        )
    fit = lineal.fit(case["formula"], REFERENCE / "r" / "data" / case["data"], **options)
    for name, expected in case["expect"].items():
        is_loose = name == "se" and "] +" in case["formula"]
        tolerance = BESIDE_ANOTHER_FACTOR if is_loose else TOLERANCES[case["kind"]]
        np.testing.assert_allclose(getattr(fit, name), expected, rtol=tolerance, err_msg=name)
