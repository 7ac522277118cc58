import io
import json
import sys
from typing import NamedTuple

import pytest

from lineal.cli import main

NOISE = (0.1, -0.1, -0.1, 0.1) * 3
Y = (0, 2, 1, 3, 9, 7, 8, 6, 5, 8, 9, 12)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with line.csv (y = 1 + 5x) and data.csv (d = 1 + 2x + noise)."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "line.csv").write_text("x,y\n1,6\n2,11\n3,16\n")
    rows = (
        f"{i},{Y[i]},{1 + 2 * i + NOISE[i]},{'abc'[i % 3]},{i // 4},{1 + i % 2}\n"
        for i in range(12)
    )
    (tmp_path / "data.csv").write_text("x,y,d,g,k,w\n" + "".join(rows))
    return tmp_path


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs the command in this process."""

    def run(*arguments, stdin=None):
        if stdin is not None:
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        return Outcome(main([str(each) for each in arguments]), *capsys.readouterr())

    return run


@pytest.fixture
def refused(run):
    """Runs a command that must fail with one message and no result, and returns the message."""

    def refused(*arguments, **more):
        status, out, err = run(*arguments, **more)
        assert status != 0 and out == ""
        assert err.startswith("lineal: error: ") and err.count("lineal: ") == 1
        return err

    return refused
