"""``lineal fit 'y ~ .'`` on a 1 GB CSV, against a bare scan. LINEAL_BENCH_10GB=1 adds 10 GB."""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import lineal
from benchmarks.harness import agree, heading, peak_megabytes, race, report, run_process

LINEAL = str(Path(sys.executable).with_name("lineal"))
SLOPES = np.arange(1.0, 10.0)
SCAN = """
import sys
import polars as pl

print(sum(batch.height for batch in pl.scan_csv(sys.argv[1]).collect_batches(chunk_size=100_000)))
"""


def grow(path: Path, size: float, rng: np.random.Generator) -> None:
    """Add rows of ten numbers and a category of 50 levels, until the file has `size` bytes."""
    levels, rows = pl.Series([f"level{i:02}" for i in range(50)]), 200_000
    with path.open("ab") as file:
        while (written := path.stat().st_size) < size:
            X, codes = rng.normal(size=(rows, len(SLOPES))), rng.integers(50, size=rows)
            y = X @ SLOPES + codes / 10 + rng.normal(size=rows)
            frame = pl.DataFrame({"y": y, **{f"x{i}": x for i, x in enumerate(X.T)}})
            frame = frame.with_columns(g=levels.gather(codes))
            file.write(frame.write_csv(include_header=not written, float_precision=6).encode())
            file.flush()
        os.fsync(file.fileno())  # or the writing goes on while the reads are timed


def measure(path: Path, rounds: int) -> tuple[float, float]:
    """The fit's time and peak memory, after reporting both against their targets."""
    command = [LINEAL, "fit", "y ~ .", str(path), "--threads", "2", "--json"]
    seconds, printed = race(
        {
            "lineal fit": lambda: run_process(command),
            "Polars scan in batches": lambda: run_process([sys.executable, "-c", SCAN, str(path)]),
        },
        rounds,
        patience=120,
    )
    fit = json.loads(printed["lineal fit"])
    agree("Polars' count of rows", fit["n"], int(printed["Polars scan in batches"]), 0)
    agree("the planted slopes", fit["coef"][1:10], SLOPES, 1e-3)
    ratio = seconds["lineal fit"] / seconds["Polars scan in batches"]
    report("time, as a multiple of the scan's", ratio, at_most=1.5)
    peak = max(peak_megabytes(command) for _ in range(3))
    report("peak memory in three runs, MB", peak, at_most=600)
    return seconds["lineal fit"], peak


def many_small_files(folder: Path, rng: np.random.Generator) -> None:
    heading("A glob of 1,000 files of 20 rows")
    for i in range(1000):
        columns = {"x": rng.random(20), "g": rng.choice(list("abc"), 20), "y": rng.random(20)}
        pl.DataFrame(columns).write_csv(folder / f"part{i}.csv")
    seconds, _ = race({"lineal": lambda: lineal.fit("y ~ x + g", folder / "part*.csv")})
    report("milliseconds for each file", seconds["lineal"], at_most=3)


def run() -> None:
    os.environ["POLARS_MAX_THREADS"] = "2"
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory(prefix="lineal-") as folder:
        path = Path(folder, "rows.csv")
        heading("lineal fit 'y ~ .' on a 1 GB CSV, 2 threads")
        grow(path, 1e9, rng)
        seconds, peak = measure(path, 4)
        if os.environ.get("LINEAL_BENCH_10GB"):
            heading("The same on 10 GB")
            grow(path, 1e10, rng)
            long_seconds, long_peak = measure(path, 3)
            report("peak memory, as a multiple of that on 1 GB", long_peak / peak, at_most=1.1)
            report("time, as a multiple of that on 1 GB", long_seconds / seconds, at_most=11)
        many_small_files(Path(folder), rng)
