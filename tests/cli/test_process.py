"""What only a real process shows: imports, signals, pipes and encodings."""

import os
import signal
import subprocess
import sys

import polars as pl
import pytest

import lineal
from lineal.kernels.backend import describe

COMMAND = [sys.executable, "-m", "lineal"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "expected"), [("--help", "predict"), ("--version", f"kernels: {describe()}\n")]
)
def test_help_and_version_load_nothing_heavy(flag, expected):
    command = [sys.executable, "-X", "importtime", "-m", "lineal", flag]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert expected in done.stdout
    assert "typer" in done.stderr and "polars" not in done.stderr and "scipy" not in done.stderr


@pytest.mark.slow
def test_an_ascii_terminal():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    command = [*COMMAND, "fit", "y ~ x", "line.csv"]
    out = subprocess.run(command, capture_output=True, env=environment, check=True).stdout
    assert b"y = 1 + 5*x" in out and b"R2" in out


@pytest.mark.slow
def test_a_closed_pipe_ends_quietly(folder):
    lineal.fit("y ~ x", "line.csv").save("m.json")
    (folder / "new.csv").write_text("x\n" + "2\n" * 300_000)
    with subprocess.Popen([*COMMAND, "predict", "m.json", "new.csv"], **PIPES) as process:
        assert process.stdout.readline() == b"fit,status,extrapolated\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(
    ("number", "flags"),
    [(signal.SIGINT, []), (signal.SIGINT, ["--cv", "2"]), (signal.SIGTERM, ["--cv", "2"])],
)
def test_a_signal_ends_a_wait_for_input_and_leaves_nothing(folder, number, flags):
    with subprocess.Popen(
        [*COMMAND, "fit", "y ~ x", "-", "--save", "m.json", *flags],
        env=os.environ | {"TMPDIR": str(folder)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **PIPES,
    ) as process:
        # More than a pipe holds, so this returns only once the command is reading.
        process.stdin.write(b"x,y\n" + b"1,2\n" * 100_000)
        process.stdin.flush()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.1)
        process.send_signal(number)
        assert (process.wait(20), process.stderr.read()) == (128 + number, b"")
    assert sorted(os.listdir()) == ["data.csv", "line.csv"]


@pytest.mark.slow
def test_ordinary_work_needs_neither_pandas_nor_pyarrow():
    data = pl.read_csv("data.csv")
    data.write_excel("data.xlsx")
    data.cast({"g": pl.Categorical}).write_parquet("data.parquet")
    data.write_ipc("data.arrow")
    data.write_ndjson("data.jsonl")
    script = """
import glob, sys
sys.modules.update(pandas=None, pyarrow=None)
from lineal.cli import main
files = glob.glob("data.*")
outputs = "--save m.json --table t.parquet --report r.html".split()
assert main(["fit", "y ~ x + g", *files, "-", "--vcov", "HC3", *outputs]) == 0
assert main(["predict", "m.json", *files, "--keep", "g", "-o", "p.parquet"]) == 0
assert main(["score", "m.json", *files]) == 0
assert main(["fit", "y ~ x", *files, "--by", "g"]) == 0
"""
    subprocess.run([sys.executable, "-c", script], input=data.write_csv(), text=True, check=True)
    assert lineal.load("m.json").n == 72 and pl.read_parquet("p.parquet").height == 60
