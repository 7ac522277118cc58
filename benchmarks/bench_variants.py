"""What other layouts, types, precisions, kernels and sizes cost, against the plain case."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

import lineal
from benchmarks import peers
from benchmarks.bench_arrays import ours
from benchmarks.harness import agree, extra_megabytes, heading, race, report
from lineal.kernels import backend


def on_kernels(name: str, X: Any, y: Any) -> np.ndarray:
    best, backend.native = backend.native, backend.load(name)
    try:
        return ours(X, y)
    finally:
        backend.native = best


def variants(rows: int, columns: int) -> None:
    heading(f"fit_arrays, {rows:,} x {columns:,}, against the plain case on {backend.describe()}")
    X, y = peers.problem(rows, columns)
    by_columns, single = np.asfortranarray(X), X.astype(np.float32)
    weights, frame = np.full(rows, 1.5), pd.DataFrame(X).add_prefix("x").assign(y=y)
    predictors = frame.drop(columns="y")
    bounded = {
        "column-major": lambda: ours(by_columns, y),
        "float32": lambda: ours(single, y),
        "weights": lambda: ours(X, y, weights=weights),
        "a pandas frame": lambda: ours(predictors, frame["y"]),
        "a pandas frame and a formula": lambda: lineal.fit("y ~ .", frame).coef,
    }
    others = {'precision="extended"': lambda: ours(X, y, precision="extended")}
    for name in backend.available()[1:]:
        others[f"kernels: {name}"] = lambda name=name: on_kernels(name, X, y)
    times, answers = race({"plain": lambda: ours(X, y), **bounded, **others}, rounds=7, patience=3)
    for name in (*bounded, *others):
        agree(name, answers[name], answers["plain"], 1e-6)
        report(name, times[name] / times["plain"], at_most=1.5 if name in bounded else None)


def growth(rows: int, columns: int) -> None:
    heading(f"fit_arrays, {rows:,} x {columns:,}, and ten times the rows")
    X, y = peers.problem(10 * rows, columns)
    sizes = {"as given": lambda: ours(X[:rows], y[:rows]), "ten times": lambda: ours(X, y)}
    ours(X[:5000], y[:5000])
    for name, work in sizes.items():
        report(f"MB beyond the input, {name}", extra_megabytes(work))
    times, _ = race(sizes, rounds=3)
    report("growth of the time", times["ten times"] / times["as given"])


def run() -> None:
    warnings.filterwarnings("ignore", "This fit ran on the NumPy kernels")
    for shape in ((10_000_000, 10), (1_000_000, 100), (100_000, 1000)):
        growth(*shape)
        variants(*shape)
