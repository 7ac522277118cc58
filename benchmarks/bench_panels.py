"""Absorbed effects against pyfixest and R's fixest, and instruments against a plain fit."""

import os
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyfixest
from scipy import sparse

import lineal
from benchmarks import harness
from benchmarks.harness import agree, heading, race, report
from benchmarks.panel_data import FORMULA, KINDS, fit, make_panel
from lineal.kernels.backend import usable_cores

FIXEST = """
arguments <- commandArgs(TRUE)
fixest::setFixest_nthreads(as.integer(arguments[2]))
data <- read.csv(arguments[1], colClasses = rep(c("numeric", "integer"), each = 3))
model <- y ~ x1 + x2 | worker + firm + year
fit <- function() fixest::feols(model, data, cluster = ~worker, warn = FALSE)
cat(min(replicate(3, system.time(fit())[["elapsed"]])))
"""


def peer(data: object, method: str, formula: str = FORMULA) -> np.ndarray:
    demeaner = {"projections": pyfixest.MapDemeaner, "LSMR": pyfixest.LsmrDemeaner}[method]()
    found = pyfixest.feols(formula, data, {"CRV1": "worker"}, demeaner=demeaner, copy_data=False)
    return found.coef().to_numpy()


def direct_slopes(data: pl.DataFrame) -> np.ndarray:
    """By SciPy alone: means within workers, then a dense least-squares solve for the rest."""
    worker, firm, year = (
        sparse.csr_array((np.ones(data.height), (np.arange(data.height), data[name].to_numpy())))
        for name in ("worker", "firm", "year")
    )
    shares, others = sparse.diags_array(1 / worker.sum(axis=0)), sparse.hstack([firm, year]).tocsr()
    pairs, columns = worker.T @ others, data["x1", "x2", "y"].to_numpy()
    system = (others.T @ others - pairs.T @ shares @ pairs).toarray()
    inverse = np.linalg.inv(system + 1e-9 * np.eye(len(system)))
    for _ in range(4):
        columns = columns - worker @ (shares @ (worker.T @ columns))
        columns = columns - others @ (inverse @ (others.T @ columns))
    columns = columns - worker @ (shares @ (worker.T @ columns))
    return np.linalg.lstsq(columns[:, :2], columns[:, 2])[0]


def a_million_rows(kind: str) -> None:
    heading(f"1M rows, {kind}")
    data = make_panel(100_000, kind)
    methods = ["LSMR"] + ["projections"] * (kind == "mixed")  # Elsewhere they are far slower.
    peers = {f"pyfixest, {m}": partial(peer, data.to_pandas(), m) for m in methods}
    times, answers = race({"lineal": partial(fit, data), **peers})
    ours, seconds = answers.pop("lineal").coef, times.pop("lineal")
    agree("pyfixest", ours, answers["pyfixest, LSMR"], 1e-4)
    report("times as fast as pyfixest", min(times.values()) / seconds, at_least=8)
    report("digits", -np.log10(abs(ours / direct_slopes(data) - 1).max() + 1e-16), at_least=10)
    if rscript := harness.rscript():
        with tempfile.TemporaryDirectory() as folder:
            data.write_csv(path := Path(folder, "panel.csv"))
            theirs = harness.run_process([rscript, "-e", FIXEST, str(path), str(usable_cores())])
        report("times as fast as fixest", float(theirs) / seconds, at_least=2)


def ten_million_rows(kind: str) -> None:
    heading(f"10M rows against 1M, {kind}")
    small, large = make_panel(100_000, kind), make_panel(1_000_000, kind)
    report("MB beyond the input", harness.extra_megabytes(partial(fit, large)), at_most=1000)
    times, _ = race({"1M": partial(fit, small), "10M": partial(fit, large)}, rounds=3)
    report("times the time", times["10M"] / times["1M"], at_most=12)


def one_factor() -> None:
    heading("10M rows, one factor of a million levels")
    data, formula = make_panel(1_000_000, "mixed"), "y ~ x1 + x2 | worker"
    theirs = partial(peer, data.to_pandas(), "projections", formula)
    times, answers = race({"lineal": partial(fit, data, formula), "pyfixest": theirs}, rounds=3)
    agree("pyfixest", answers["lineal"].coef, answers["pyfixest"])
    report("times as fast", times["pyfixest"] / times["lineal"], at_least=10)


def larger_than_memory() -> None:
    heading("100M rows of Parquet: a million workers for 100 years, mixed")
    with tempfile.TemporaryDirectory() as folder:
        for part in range(20):
            rows = make_panel(50_000, "mixed", 100, 1_000_000 // 23, part)
            rows.with_columns(pl.col("worker") + 50_000 * part).write_parquet(
                f"{folder}/{part}.parquet"
            )
        start = time.perf_counter()
        command = [sys.executable, "-m", "lineal", "fit", FORMULA, folder, "--cluster", "worker"]
        report("peak MB", harness.peak_megabytes(command), at_most=2000)
        report("seconds", time.perf_counter() - start)


def instruments() -> None:
    heading("Instruments: 1M rows, 10 controls")
    z, d, y, *controls = np.random.default_rng(0).normal(size=(13, 1_000_000))
    data = pl.DataFrame(
        {"z": z, "d": d + z, "y": y + d} | {f"x{i}": x for i, x in enumerate(controls)}
    )
    right = " + ".join(data.columns[3:])
    formulas = {"two stages": f"y ~ {right} | d ~ z", "plain": f"y ~ {right} + d + z"}
    times, _ = race({name: partial(lineal.fit, text, data) for name, text in formulas.items()}, 15)
    report("times a plain fit", times["two stages"] / times["plain"], at_most=1.5)


def run() -> None:
    warnings.simplefilter("ignore")
    for kind in KINDS:
        ten_million_rows(kind)
    for kind in KINDS:
        a_million_rows(kind)
    one_factor()
    instruments()
    if os.environ.get("LINEAL_BENCH_10GB"):
        larger_than_memory()
