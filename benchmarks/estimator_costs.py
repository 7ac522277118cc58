"""What an estimator costs besides the time to fit it."""

import pickle
import tracemalloc
from functools import partial

import numpy as np
from sklearn import linear_model

import lineal
import lineal.sklearn
from benchmarks.harness import extra_megabytes, heading, race, report
from benchmarks.shapes import Shape, make_data, settings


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
