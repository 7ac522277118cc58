"""The estimators against scikit-learn's, both at their defaults, on every shape of data."""

import os
import pickle
import statistics
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import linear_model

import lineal
import lineal.sklearn
from benchmarks.harness import agree, extra_megabytes, heading, race, report


class Shape(NamedTuple):
    estimator: str
    rows: int
    columns: int
    filled: float = 1.0
    responses: int = 1
    correlation: float = 0.0

    def __str__(self) -> str:
        parts = [f"{self.estimator} {self.rows:,} x {self.columns:,}"]
        parts += [f"{self.filled:.1%} filled"] * (self.filled < 1)
        parts += [f"{self.responses} responses"] * (self.responses > 1)
        return ", ".join(parts + ["correlated"] * bool(self.correlation))


SHAPES = [
    Shape(name, *shape)
    for name, shapes in {
        "LinearRegression": [
            (50, 5), (300, 30), (2_000, 100), (1_000_000, 10), (20_000, 300, 1, 1, 0.9),
            (100, 200), (100, 3_000), (290, 300), (310, 300), (2_000, 50, 1, 100),
            (20_000, 2_000, 0.005), (100_000, 200, 0.05), (1_000, 20_000, 0.005),
        ],
        "Ridge": [
            (50, 5), (300, 30), (3_000, 100, 1, 1, 0.9), (1_000_000, 10), (10_000, 1_000),
            (100, 200), (100, 3_000), (490, 500), (510, 500), (200, 100_000),
            (2_000, 100, 1, 500), (200, 2_000, 1, 100), (5_000, 5_000, 0.001),
            (5_000, 5_001, 0.01), (20_000, 100_000, 0.001), (100_000, 500, 0.05),
        ],
        "Lasso": [
            (50, 5), (300, 30), (3_000, 100, 1, 1, 0.9), (200_000, 50), (100, 200), (100, 210),
            (100, 3_000), (500, 20_000, 1, 1, 0.9), (1_190, 600), (1_210, 600),
            (5_000, 5_000, 0.01), (20_000, 100_000, 0.001),
        ],
        "ElasticNet": [(300, 30), (20_000, 100, 1, 10),
                       (200, 6_000, 1, 1, 0.9), (10_000, 10_000, 0.005)],
        "RidgeCV": [(100, 10), (20_000, 100), (200, 3_000), (1_000, 100, 1, 100)],
        "LassoCV": [(100, 10), (20_000, 100, 1, 1, 0.9), (100, 2_000), (1_000, 6_000, 0.005)],
        "ElasticNetCV": [(500, 50), (100, 1_000, 1, 1, 0.9)],
    }.items()
    for shape in shapes
]  # fmt: skip


def make_data(shape: Shape) -> tuple[Any, np.ndarray]:
    """Up to 50 columns matter. Neighbouring columns have the `correlation`."""
    rng, size = np.random.default_rng(0), (shape.rows, shape.columns)
    if shape.filled < 1:
        X = sparse.random_array(
            size, density=shape.filled, format="csr", rng=rng, data_sampler=rng.standard_normal
        )
    else:
        X = rng.standard_normal(size)
        for j in range(1, shape.columns) if shape.correlation else ():
            X[:, j] = shape.correlation * X[:, j - 1] + (1 - shape.correlation**2) ** 0.5 * X[:, j]
    coef = np.zeros((shape.columns, shape.responses))
    chosen = rng.choice(shape.columns, min(shape.columns, 50), replace=False)
    coef[chosen] = rng.standard_normal((len(chosen), shape.responses))
    signal = X @ coef
    y = 1 + signal + 0.5 * signal.std() * rng.standard_normal(signal.shape)
    return X, y[:, 0] if shape.responses == 1 else y


def settings(shape: Shape, X: Any, y: np.ndarray) -> dict[str, float]:
    """The default alpha of 1 would leave many lassos with nothing to do."""
    if shape.estimator not in ("Lasso", "ElasticNet"):
        return {}
    return {"alpha": 0.05 * abs(X.T @ (y - y.mean(axis=0))).max() / len(y)}


def best_times(calls: list[Callable[[], Any]], loop: bool) -> list[float]:
    """Interleaved. In a `loop`, the mean of calls for 30 ms; otherwise one call after a pause."""
    best = [np.inf] * len(calls)
    began = time.perf_counter()
    for number in range(5):
        for i, call in enumerate(calls):
            time.sleep(0.12)
            count, start = 0, time.perf_counter()
            while not count or (loop and time.perf_counter() - start < 0.03):
                call()
                count += 1
            best[i] = min(best[i], (time.perf_counter() - start) / count)
        if number and time.perf_counter() - began > 2:
            break
    return best


def compare(shape: Shape) -> list[float]:
    """Times as fast: as one call, and if it is small, in a loop."""
    X, y = make_data(shape)
    ours, theirs = (
        getattr(each, shape.estimator)(**settings(shape, X, y))
        for each in (lineal.sklearn, linear_model)
    )
    calls = [partial(ours.fit, X, y), partial(theirs.fit, X, y)]
    times = [best_times(calls, loop=False)]
    if times[0][1] < 0.01:
        times.append(best_times(calls, loop=True))
    agree(f"scikit-learn on {shape}", ours.predict(X), theirs.predict(X), 0.05)
    ratios = [theirs / ours for ours, theirs in times]
    looped = f", {ratios[1]:.2f} in a loop" if ratios[1:] else ""
    print(f"  {shape!s:<58}{times[0][0]:>9.4f} s{ratios[0]:>8.2f}{looped}", flush=True)
    return ratios


def against_scikit_learn() -> None:
    heading("Each shape: lineal's time, and times as fast as scikit-learn")
    chosen = [shape for shape in SHAPES if os.environ.get("LINEAL_BENCH_SHAPE", "") in str(shape)]
    both = {shape: compare(shape) for shape in chosen}
    ratios = {shape: min(each) for shape, each in both.items()}
    report("share of the shapes won", np.mean(np.array([*ratios.values()]) > 1), at_least=0.9)
    report("the least ratio", min(ratios.values()), at_least=0.67)
    report(
        "the geometric mean",
        statistics.geometric_mean(map(statistics.geometric_mean, both.values())),
        at_least=2.5,
    )
    if path := os.environ.get("LINEAL_BENCH_MAP"):
        draw_map(ratios, path)


def draw_map(ratios: dict[Shape, float], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure((10, 0.2 * len(ratios) / 2 + 1.4), layout="constrained")
    halves = [[*ratios][: (len(ratios) + 1) // 2], [*ratios][(len(ratios) + 1) // 2 :]]
    for ax, shapes in zip(figure.subplots(1, 2), halves, strict=True):
        values = np.array([ratios[shape] for shape in shapes])
        colours = np.where(values > 1, "#0072b2", "#d55e00")
        bars = ax.barh(list(map(str, shapes)), values - 1, left=1, color=colours)
        ax.bar_label(
            bars,
            [f"{value:.2g}" if value < 10 else f"{value:.0f}" for value in values],
            fontsize=7,
            padding=2,
        )
        ax.set(xscale="log", xlim=(0.15, 200), ylim=(len(halves[0]), -1))
        ax.set_xticks([1, 10, 100], ["1", "10", "100"])
        ax.tick_params(labelsize=7)
        ax.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Times as fast as scikit-learn", fontsize=10)
    figure.savefig(path, dpi=110)


def memory_and_pickles() -> None:
    heading("Memory beyond the input, as a share of it")
    for shape in (
        Shape("Ridge", 1_000, 4_000),
        Shape("Lasso", 500, 50_000),
        Shape("Ridge", 20_000, 100_000, 0.001),
        Shape("Lasso", 20_000, 100_000, 0.001),
    ):
        X, y = make_data(shape)
        size = X.nbytes if shape.filled == 1 else X.data.nbytes + X.indices.nbytes
        model = getattr(lineal.sklearn, shape.estimator)(**settings(shape, X, y))
        # Resident memory misses what the allocator reuses, and tracing misses the kernels' own.
        resident = extra_megabytes(partial(model.fit, X, y)) * 1e6
        tracemalloc.start()
        model.fit(X, y)
        report(str(shape), max(resident, tracemalloc.get_traced_memory()[1]) / size, at_most=3)
        tracemalloc.stop()
    heading("A pickled Ridge, in MB")
    for shape in (
        Shape("Ridge", 3_000, 1_000),
        Shape("Ridge", 3_000, 1_000, 1, 100),
        Shape("Ridge", 100, 3_000),
        Shape("Ridge", 5_000, 5_000, 0.001),
        Shape("Ridge", 100, 50_000),
    ):
        report(str(shape), len(pickle.dumps(lineal.sklearn.Ridge().fit(*make_data(shape)))) / 1e6)


def predicting() -> None:
    for rows, calls in ((1_000_000, 1), (1, 2_000)):
        heading(f"predict, {rows:,} x 10, {calls:,} calls")
        X, y = make_data(Shape("", max(rows, 100), 10))
        table = {f"x{j}": column for j, column in enumerate(X.T)} | {
            "y": y,
            "g": np.arange(len(y)) % 3,
        }
        fit, theirs, new = (
            lineal.fit_arrays(X, y),
            linear_model.LinearRegression().fit(X, y),
            X[:rows],
        )
        contenders = {
            "Fit.predict": partial(fit.predict, new),
            "scikit-learn": partial(theirs.predict, new),
        }
        if rows == 1:
            by_formula = lineal.fit("y ~ . - g + C(g) + I(x0**2) + log(x1 + 9)", table)
            contenders["a formula"] = partial(
                by_formula.predict, {k: v[0].item() for k, v in table.items()}
            )
        times, _ = race(
            {
                name: lambda call=call, calls=calls: [call() for _ in range(calls)]
                for name, call in contenders.items()
            }
        )
        for name, most in (("Fit.predict", 1), ("a formula", 2))[: 1 + (rows == 1)]:
            report(
                f"{name}, times scikit-learn's time",
                times[name] / times["scikit-learn"],
                at_most=most,
            )


def run() -> None:
    warnings.simplefilter("ignore")
    if "LINEAL_BENCH_SHAPE" not in os.environ:
        memory_and_pickles()
        predicting()
    against_scikit_learn()
