"""The iterative solvers against scikit-learn, and where they overtake the direct ones."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.linear_model import LinearRegression, SGDRegressor
from sklearn.preprocessing import StandardScaler

import lineal
from benchmarks.harness import extra_megabytes, heading, race, report


def sparse_problem(rows: int, columns: int, zipf: bool = False) -> tuple[sp.csr_array, np.ndarray]:
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, columns + 1) if zipf else np.ones(columns)
    at = rng.choice(columns, rows * 20, p=shares / shares.sum()).astype(np.int32)
    starts = np.arange(0, len(at) + 1, 20, dtype=np.int32)
    X = sp.csr_array((rng.normal(size=len(at)), at, starts), shape=(rows, columns))
    X.sum_duplicates()
    return X, X @ rng.normal(size=columns) + rng.normal(size=rows)


def sparse(zipf: bool) -> None:
    heading(f"Sparse 1M × 50,000, {'Zipf' if zipf else 'equal'} column frequencies")
    X, y = sparse_problem(1_000_000, 50_000, zipf)
    ours = partial(lineal.fit_arrays, X, y)
    report("MB beyond the input", extra_megabytes(ours), at_most=200)
    times, fits = race({"lineal": ours, "scikit-learn": lambda: LinearRegression().fit(X, y)}, 3)
    losses = {name: np.square(y - fit.predict(X)).sum() for name, fit in fits.items()}
    report("our loss over theirs", losses["lineal"] / losses["scikit-learn"], at_most=1 + 1e-12)
    report("times as fast", times["scikit-learn"] / times["lineal"], at_least=10 if zipf else 1.5)


def stochastic() -> None:
    heading("sgd, 1M × 100")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_000_000, 100))
    y = X @ rng.normal(size=100) + rng.normal(size=len(X))
    X += 50
    X *= np.geomspace(1e-3, 1e6, 100)
    peer = SGDRegressor(
        penalty=None, learning_rate="constant", eta0=0.002, average=True, max_iter=1, tol=None
    )
    contenders = {
        "lineal": lambda: lineal.fit_arrays(X, y, solver="sgd"),
        "scikit-learn": lambda: peer.fit(StandardScaler().fit_transform(X), y),
    }
    times, fits = race(contenders, 3)
    excess = fits["lineal"].rss / lineal.fit_arrays(X, y).rss - 1
    report("per cent above the least loss", 100 * excess, at_most=0.1)
    report("times as fast", times["scikit-learn"] / times["lineal"], at_least=4)


def crossovers() -> None:
    rng = np.random.default_rng(0)
    for columns in (10, 100, 400, 1_500):
        heading(f"Dense 100,000 × {columns:,}")
        X = rng.normal(size=(100_000, columns))
        y = X @ rng.normal(size=columns) + rng.normal(size=len(X))
        solvers = ["normal", "gd", "sgd", "lsmr", *["qr"] * (columns <= 100)]
        race({s: partial(lineal.fit_arrays, X, y, solver=s) for s in solvers}, 2)
    for columns in (30, 100, 1_000):
        heading(f"Sparse 100,000 × {columns:,}, 20 entries a row")
        X, y = sparse_problem(100_000, columns)
        race({s: partial(lineal.fit_arrays, X, y, solver=s) for s in ("normal", "lsmr")}, 2)


def textbook() -> None:
    heading("50,000 steps of plain descent on three points")
    solver = lineal.GradientDescent(learning_rate=0.002, max_iter=50_000, tol=0)
    times, _ = race({"lineal": lambda: lineal.fit_arrays([1, 2, 3], [6, 11, 16], solver=solver)}, 2)
    report("seconds", times["lineal"], at_most=1)


def run() -> None:
    sparse(zipf=False)
    sparse(zipf=True)
    stochastic()
    textbook()
    crossovers()
