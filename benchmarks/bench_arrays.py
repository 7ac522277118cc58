"""`fit_arrays`, with standard errors, against every peer and against the machine's limits."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression

import lineal
from benchmarks import peers
from benchmarks.harness import agree, extra_megabytes, heading, race, report
from lineal.kernels.backend import usable_cores


def ours(X: Any, y: Any, **options: Any) -> np.ndarray:
    fit = lineal.fit_arrays(X, y, **options)
    assert fit.se.all()
    return fit.coef


def one_read(X: np.ndarray, y: np.ndarray) -> None:
    """Every core sums its share of the numbers, as integers, which NumPy does at memory speed."""
    with ThreadPoolExecutor(usable_cores()) as pool:
        for array in (X, y):
            list(pool.map(np.sum, np.array_split(array.view(np.int64), usable_cores())))


def gemm_rate() -> float:
    heading("The machine's limit on arithmetic")
    a, b = np.random.default_rng(0).random((2, 3000, 3000))
    rate = 2 * 3000**3 / race({"gemm": lambda: a @ b})[0]["gemm"]
    report("GFLOP/s", rate / 1e9)
    return rate


def against_peers(rows: int, columns: int, over_sklearn: float, rate: float) -> None:
    heading(f"fit_arrays, {rows:,} x {columns:,}")
    X, y = peers.problem(rows, columns)
    ours(X[:5000], y[:5000])
    report(
        "MB beyond the input",
        extra_megabytes(lambda: ours(X, y)),
        at_most=100 if columns == 10 else None,
    )
    others = peers.contenders(X, y)
    limits = {"one read": lambda: one_read(X, y), "X.T @ X": lambda: X.T @ X}
    times, answers = race({"lineal": lambda: ours(X, y), **others, **limits}, rounds=7)
    for name in others:
        agree(name, answers["lineal"], answers[name])
    ratios = {name: seconds / times["lineal"] for name, seconds in times.items()}
    report("times as fast as scikit-learn", ratios["scikit-learn"], at_least=over_sklearn)
    report("times as fast as statsmodels", ratios["statsmodels"])
    fastest = min(ratios[name] for name in peers.FASTEST if name in ratios)
    report("times as fast as the fastest peer", fastest, at_least=1)
    report("times a bare X.T @ X", 1 / ratios["X.T @ X"], at_most=1.3 if columns == 1000 else None)
    limit = max(times["one read"], rows * (columns + 2) * (columns + 3) / rate)
    kind = "one read" if limit == times["one read"] else "the gemm rate"
    report(f"share of the limit ({kind})", limit / times["lineal"], at_least=0.8)


def in_a_loop(calls: int = 1000) -> None:
    heading(f"fit_arrays, 100 x 3, {calls:,} calls")
    X, y = peers.problem(100, 3)
    times, answers = race(
        {
            "lineal": lambda: [ours(X, y) for _ in range(calls)],
            "scikit-learn": lambda: [LinearRegression().fit(X, y).coef_ for _ in range(calls)],
        },
        rounds=7,
    )
    agree("scikit-learn", answers["lineal"][0][1:], answers["scikit-learn"][0])
    report("times as fast as scikit-learn", times["scikit-learn"] / times["lineal"], at_least=2)


def run() -> None:
    in_a_loop()
    rate = gemm_rate()
    against_peers(10_000_000, 10, 40, rate)
    against_peers(1_000_000, 100, 25, rate)
    against_peers(100_000, 1000, 5, rate)
