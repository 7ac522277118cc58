"""Pickles and model files that a release wrote still load, and give the answers they gave then.

If one fails, mend `lineal.pickles`. The files in `released*/` are never regenerated.
"""

import json
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from model import released_answers, released_answers_8eb05c4
from model.released_answers import answers, load

QUESTIONS = {
    "released": released_answers.questions,
    "released_8eb05c4": released_answers_8eb05c4.questions,
}
"""For each release's folder, what its objects were asked."""
SOLVED_AFRESH = ("updated", "merged", "fit", "fit_", "partial_fit", "refit")
"""Questions that run today's solvers, whose last digits may differ from the release's."""

FROZEN, PROMISED = {}, {}
for release in QUESTIONS:
    with zipfile.ZipFile(Path(__file__).with_name(release) / "pickles.zip") as archive:
        for name, promised in json.loads(archive.read("answers.json")).items():
            FROZEN[f"{release}/{name}"] = archive.read(name)
            PROMISED[f"{release}/{name}"] = promised

pytestmark = pytest.mark.filterwarnings(
    "ignore::lineal.LinealWarning",
    "ignore:X does not have valid feature names",
    "ignore:Trying to unpickle estimator",
)


def assert_same(found, promised, where, rel):
    if isinstance(promised, dict):
        for key, value in promised.items():
            assert_same(found[key], value, f"{where} {key}", rel)
    elif isinstance(promised, list):
        for pair in zip(found, promised, strict=True):
            assert_same(*pair, where, rel)
    elif isinstance(promised, float):
        assert found == pytest.approx(promised, rel=rel, abs=rel / 1000, nan_ok=True), where
    else:
        assert found == promised, where


@pytest.mark.slow
@pytest.mark.parametrize("name", FROZEN)
def test_a_released_pickle_gives_its_answers(name):
    thing = load(name, FROZEN[name])
    again = pickle.loads(pickle.dumps(thing))
    assert repr(again) == repr(thing)
    release = name.partition("/")[0]
    for each in (thing, again):
        found = answers(each, only=PROMISED[name], asking=QUESTIONS[release])
        for question, promised in PROMISED[name].items():
            may_drift = release != "released" and question in SOLVED_AFRESH
            assert_same(found[question], promised, question, rel=1e-6 if may_drift else 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "released/fits/where",
        "released/collections/bulk_warm",
        "released/results/L1",
        "released_8eb05c4/panels/instruments_absorbed",
        "released_8eb05c4/estimators/Ridge_wide",
        "released_8eb05c4/errors/SingletonsOnlyError",
    ],
)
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
