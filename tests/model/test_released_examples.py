"""The examples in the docs of each release run unchanged, and print what they printed then."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PAGES = {
    f"{release}/{page}": steps
    for release in ("released", "released_8eb05c4")
    for page, steps in json.loads((HERE / release / "examples.json").read_bytes()).items()
}
NUMBER = r"-?\d+\.?\d*(?:e[-+]?\d+)?"
SENTENCE = r"(?:[a-z]+,? ){5}"
CORRECTED = {
    # That F tested the absorbed effects too, and ignored the clusters. The summary now has `wald`.
    "F          11.25 on 554 and 3,805 degrees of freedom, p < 1e-16 (classical)\n": "",
    # The first fit has them, as dummies.
    "species effects         No ": "species effects         Yes ",
}
"""Released output that misled, and what is still promised of it."""


def pieces(text, with_words):
    found = re.findall(rf"({NUMBER})|([^\W\d]+)", text)
    return [float(number) if number else word for number, word in found if number or with_words]


def assert_says_as_much(printed, promised):
    """Every number and word is there, in order. Sentences may be reworded round their numbers."""
    with_words = not re.search(SENTENCE, promised)
    remaining = iter(pieces(printed, with_words))
    for piece in pieces(promised, with_words):
        wanted = piece if isinstance(piece, str) else pytest.approx(piece, rel=1e-9, abs=1e-13)
        assert wanted in remaining, f"{piece!r} of\n{promised}\nis not in\n{printed}"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
@pytest.mark.parametrize("page", PAGES)
def test_a_released_page_runs_unchanged(page, tmp_path, monkeypatch, capsys):
    from matplotlib import pyplot

    (tmp_path / "examples").symlink_to(HERE.parents[1] / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for step in PAGES[page]:
        if "python" in step:
            exec(step["python"], names)
            printed = capsys.readouterr().out
        else:
            run = [sys.executable, "-m", *shlex.split(step["console"])]
            printed = subprocess.run(run, capture_output=True, encoding="utf-8", check=True).stdout
        promised = step["printed"]
        for released, corrected in CORRECTED.items():
            promised = promised.replace(released, corrected)
        assert_says_as_much(printed, promised)
    pyplot.close("all")
