"""Huber, MM and quantile fits with their errors, against scikit-learn, statsmodels and R.

LINEAL_BENCH_10GB=1 adds a median of 100 million rows of Parquet.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import lineal
from benchmarks import harness
from benchmarks.harness import agree, heading, race, report

TALL, WIDE = (1_000_000, 10), (200_000, 50)
SMALL = (50_000, 10)
"""For statsmodels, which takes over half a minute on the others."""
TINY = (5_000, 10)
"""For scikit-learn's quantile regression."""
UPPER = 0.9
OURS = "lineal, with errors"

IN_R = """
arguments <- commandArgs(TRUE)
n <- as.integer(arguments[2])
table <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), n)
y <- table[, 1]
X <- cbind(1, table[, -1])
fit <- function() {call}
invisible(loadNamespace("{package}"))
set.seed(0)
seconds <- Inf
for (round in seq_len({rounds})) seconds <- min(seconds, system.time(found <- fit())[["elapsed"]])
cat(sprintf("%.17g", c(seconds, found$coefficients)))
"""
R_CALLS = {
    "rlm": ("MASS", "MASS::rlm(X, y)", 1),
    "lmrob": ("robustbase", "robustbase::lmrob(y ~ X - 1)", 1),
    "pfn": ("quantreg", f"quantreg::rq.fit(X, y, {UPPER}, method = 'pfn')", 3),
}
"""The package, the call, and how often it is timed. That of pfn depends on its random sample."""
MEDIAN_OF_FILES = """
import sys
import lineal

print(*lineal.fit("y ~ .", sys.argv[1], loss="median").coef, file=open(sys.argv[2], "w"))
"""


def contaminated(n: int, p: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Correlated columns, and skewed errors whose spread grows with the first.

    One response in twenty is far off. The slopes are the same for every seed.
    """
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1)) + 1
    errors = (rng.gamma(3, size=n) - 3) * np.exp(0.3 * X[:, 0])
    errors += (rng.random(n) < 0.05) * rng.normal(40, 10, n)
    return X, X @ np.random.default_rng(p).normal(size=p) + errors


def as_table(X: np.ndarray, y: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(X.T)} | {"y": y})


def fit(X: np.ndarray, y: np.ndarray, loss: str | lineal.Quantile) -> np.ndarray:
    found = lineal.fit_arrays(X, y, loss=loss)
    assert np.isfinite(found.se).all()
    return found.coef


def against_r(
    name: str, X: np.ndarray, y: np.ndarray, seconds: float, target: float
) -> list[float]:
    """Reports the ratio, and returns R's coefficients; none if R is not installed."""
    if not (rscript := harness.rscript()):
        return []
    package, call, rounds = R_CALLS[name]
    with tempfile.TemporaryDirectory() as folder:
        np.vstack([y, X.T]).tofile(path := Path(folder, "columns"))
        script = IN_R.format(package=package, call=call, rounds=rounds)
        printed = harness.run_process([rscript, "-e", script, str(path), str(len(y))])
    theirs, *coef = map(float, printed.split())
    report(f"seconds of R's {name}", theirs)
    report(f"times as fast as R's {name}", theirs / seconds, at_least=target)
    return coef


def huber(n: int, p: int) -> None:
    from sklearn.linear_model import HuberRegressor

    heading(f"Huber, {n:,} × {p}")
    X, y = contaminated(n, p)
    times, answers = race({OURS: partial(fit, X, y, "huber")})
    theirs, _ = race({"scikit-learn": partial(HuberRegressor().fit, X, y)}, rounds=1)
    report("times as fast as scikit-learn", theirs["scikit-learn"] / times[OURS], at_least=10)
    if coef := against_r("rlm", X, y, times[OURS], target=15):
        agree("rlm", answers[OURS], coef, 1e-3)  # It stops at a change of 1e-4.


def mm(n: int, p: int) -> None:
    heading(f"MM, {n:,} × {p}")
    X, y = contaminated(n, p)
    times, answers = race({OURS: partial(fit, X, y, "mm")})
    if coef := against_r("lmrob", X, y, times[OURS], target=25):
        agree("lmrob", answers[OURS], coef, 1e-5)


def quantile(n: int, p: int, target: float) -> None:
    heading(f"The {UPPER} quantile, {n:,} × {p}")
    X, y = contaminated(n, p)
    times, answers = race({OURS: partial(fit, X, y, lineal.Quantile(UPPER))})
    if coef := against_r("pfn", X, y, times[OURS], target):
        agree("quantreg", answers[OURS], coef, 1e-6)


def deciles(n: int, p: int) -> None:
    heading(f"Nine deciles, {n:,} × {p}")
    data = as_table(*contaminated(n, p))
    contenders = {
        "one": partial(lineal.fit, "y ~ .", data, loss=lineal.Quantile(UPPER)),
        "nine": partial(lineal.fit_quantiles, "y ~ .", data, np.arange(1, 10) / 10),
    }
    times, answers = race(contenders, rounds=3)
    agree("its own single fit", answers["nine"][UPPER].coef, answers["one"].coef, 1e-11)
    report("times the time of one", times["nine"] / times["one"], at_most=6)


def slow_peers() -> None:
    import statsmodels.api as sm
    from sklearn.linear_model import QuantileRegressor

    def compare(
        name: str, loss: str | lineal.Quantile, peer: Callable[[], np.ndarray], tolerance: float
    ) -> None:
        times, ours = race({OURS: partial(fit, X, y, loss)}, rounds=3)
        seconds, theirs = race({name: peer}, rounds=1)
        agree(name, ours[OURS], theirs[name], tolerance)
        report(f"times as fast as {name}", seconds[name] / times[OURS])

    def by_scikit_learn() -> np.ndarray:
        model = QuantileRegressor(quantile=UPPER, alpha=0).fit(X, y)
        return np.append(model.intercept_, model.coef_)

    X, y = contaminated(*SMALL)
    columns = sm.add_constant(X)
    upper = lineal.Quantile(UPPER)
    heading("Huber, {:,} × {}".format(*SMALL))
    compare("statsmodels", "huber", lambda: sm.RLM(y, columns).fit().params, 1e-4)
    heading("The {} quantile, {:,} × {}".format(UPPER, *SMALL))
    compare("statsmodels", upper, lambda: sm.QuantReg(y, columns).fit(UPPER).params, 1e-3)
    heading("The {} quantile, {:,} × {}".format(UPPER, *TINY))
    X, y = contaminated(*TINY)
    compare("scikit-learn", upper, by_scikit_learn, 1e-8)


def larger_than_memory(parts: int = 100) -> None:
    """A vertex is the minimum if its own rows, each pulling by at most ½, balance the rest."""
    heading(f"A median of {parts}M rows of Parquet, 10 columns")
    with tempfile.TemporaryDirectory() as folder:
        for part in range(parts):
            table = as_table(*contaminated(*TALL, seed=part))
            table.write_parquet(f"{folder}/{part}.parquet", compression="uncompressed")
        answer = Path(folder, "answer")
        command = [sys.executable, "-c", MEDIAN_OF_FILES, f"{folder}/*.parquet", str(answer)]
        start = time.perf_counter()
        report("peak MB", harness.peak_megabytes(command), at_most=2000)
        report("seconds", time.perf_counter() - start)
        coef = np.loadtxt(answer)
        pull = np.zeros(len(coef))
        on_plane = []
        for part in range(parts):
            rows = pl.read_parquet(f"{folder}/{part}.parquet").select(pl.lit(1.0), pl.all())
            X, y = rows[:, :-1].to_numpy(), rows["y"].to_numpy()
            residuals = y - X @ coef
            is_on = abs(residuals) < 1e-12
            pull += (np.sign(residuals) * ~is_on / 2) @ X
            on_plane.append(X[is_on])
    balance = np.linalg.solve(np.vstack(on_plane).T, pull)
    report("largest pull of a row on the plane", abs(balance).max(), at_most=0.5)


def run() -> None:
    huber(*TALL)
    huber(*WIDE)
    mm(*TALL)
    quantile(*TALL, target=4)
    quantile(*WIDE, target=3)
    deciles(*TALL)
    slow_peers()
    if os.environ.get("LINEAL_BENCH_10GB"):
        larger_than_memory()
