"""Pickles that release 0.1.0 wrote still load, and give the answers that they gave then.

If one fails, mend `lineal.model.pickles`. The files in `released/` are never regenerated.
"""

import json
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from model.released_answers import answers, load

with zipfile.ZipFile(Path(__file__).with_name("released") / "pickles.zip") as archive:
    FROZEN = {name: archive.read(name) for name in archive.namelist()}
PROMISED = json.loads(FROZEN.pop("answers.json"))

pytestmark = pytest.mark.filterwarnings(
    "ignore::lineal.LinealWarning",
    "ignore:X does not have valid feature names",
    "ignore:Trying to unpickle estimator",
)


def assert_same(found, promised, where=""):
    if isinstance(promised, dict):
        for key, value in promised.items():
            assert_same(found[key], value, f"{where} {key}")
    elif isinstance(promised, list):
        for pair in zip(found, promised, strict=True):
            assert_same(*pair, where)
    elif isinstance(promised, float):
        assert found == pytest.approx(promised, rel=1e-9, abs=1e-12, nan_ok=True), where
    else:
        assert found == promised, where


@pytest.mark.parametrize("name", FROZEN)
def test_a_released_pickle_gives_its_answers(name):
    thing = load(name, FROZEN[name])
    again = pickle.loads(pickle.dumps(thing))
    assert repr(again) == repr(thing)
    for each in (thing, again):
        assert_same(answers(each, only=PROMISED[name]), PROMISED[name])


@pytest.mark.parametrize("name", ["fits/where", "collections/bulk_warm", "results/L1"])
def test_it_loads_in_a_process_that_has_imported_nothing(name):
    content = FROZEN[f"{name}.pickle"]
    program = "import pickle, sys; print(repr(pickle.load(sys.stdin.buffer)))"
    result = subprocess.run(
        [sys.executable, "-c", program],
        input=content,
        capture_output=True,
        check=True,
        env=os.environ | {"PYTHONIOENCODING": "utf-8"},
    )
    assert result.stdout.decode().splitlines() == repr(pickle.loads(content)).splitlines()
