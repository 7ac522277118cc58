"""A lasso path against adelie, which runs in an environment of its own because it needs NumPy 1."""

import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.harness import heading, race, report, run_process
from benchmarks.shapes import Shape, make_data
from lineal.kernels.backend import usable_cores
from lineal.sklearn import lasso_path

ADELIE = """
import sys, time
import adelie, numpy as np
from scipy import sparse
folder, threads = sys.argv[1], int(sys.argv[2])
data = np.load(folder + "/data.npz")
if "X" in data:
    X = adelie.matrix.dense(np.asfortranarray(data["X"]), n_threads=threads)
else:
    X = sparse.csc_matrix(sparse.load_npz(folder + "/X.npz"))
    X = adelie.matrix.sparse(X, n_threads=threads)
times = []
for _ in range(2):
    start = time.perf_counter()
    state = adelie.grpnet(X, adelie.glm.gaussian(data["y"]), lmda_path=data["alphas"],
                          intercept=False, tol=1e-13, early_exit=False, progress_bar=False,
                          n_threads=threads)
    times.append(time.perf_counter() - start)
np.save(folder + "/coef.npy", state.betas.toarray())
print(min(times))
"""


def worst_gap(X: Any, y: np.ndarray, alphas: np.ndarray, coef: np.ndarray) -> float:
    """The duality gap over ‖y‖², from its definition."""
    residuals, penalties = y[:, None] - X @ coef, alphas * len(y)
    dual = residuals / np.maximum(abs(X.T @ residuals).max(axis=0) / penalties, 1)
    primal = (residuals**2).sum(axis=0) / 2 + penalties * abs(coef).sum(axis=0)
    return float((primal - y @ dual + (dual**2).sum(axis=0) / 2).max() / (y @ y))


def compare(shape: Shape, target: float) -> None:
    heading(f"100 alphas down to 0.01 of the largest: {shape}")
    X, y = make_data(shape)
    X, y = np.asfortranarray(X) if shape.filled == 1 else X.tocsc(), y - y.mean()
    times, answers = race({"lineal": partial(lasso_path, X, y, eps=0.01)}, rounds=3)
    alphas, coef, _ = answers["lineal"]
    report("its worst gap, over 1e-8", worst_gap(X, y, alphas, coef) / 1e-8, at_most=1)
    if not (python := os.environ.get("LINEAL_BENCH_ADELIE")):
        print("  Set LINEAL_BENCH_ADELIE to a Python that has adelie, to race it.")
        return
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            Path(folder, "data"), y=y, alphas=alphas, **({"X": X} if shape.filled == 1 else {})
        )
        if shape.filled < 1:
            sparse.save_npz(Path(folder, "X"), X)
        seconds = float(run_process([python, "-c", ADELIE, folder, str(usable_cores())]))
        gap = worst_gap(X, y, alphas, np.load(Path(folder, "coef.npy")).T)
    print(f"  {f'adelie, to a gap of {gap:.0e}':<44}{seconds:>10.4g} s")
    report("times as fast as adelie", seconds / times["lineal"], at_least=target)


def run() -> None:
    compare(Shape("Lasso", 500, 50_000), 3)
    compare(Shape("Lasso", 20_000, 100_000, 0.001), 2)
