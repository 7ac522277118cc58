"""Inputs that lie just past an easy one, each beside that neighbour and at ten times the size."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

import lineal
from benchmarks.hard_shapes import indicators_and_price
from benchmarks.harness import extra_megabytes, heading, race, report
from lineal.sklearn import Lasso, LinearRegression

Work = Callable[[], Any]
SMALL_MULTIPLE = 10
GROWTH = 20
"""The most that a cliff may cost beside its neighbour, and beside itself at a tenth of the size."""


class Cliff(NamedTuple):
    """`hard` and `easy` make the work, given how many times the usual size it is to be."""

    name: str
    hard: Callable[[int], Work]
    neighbour: str
    easy: Callable[[int], Work]


def many_responses(rows: int, responses: int, size: int) -> Work:
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(rows, 5)), rng.normal(size=(rows, responses * size))
    return lambda: lineal.fit_many(X, Y).table()


def linked_like_a_map(cells: int, size: int) -> Work:
    """Each cell of a square meets the four corners around it."""
    side = int((cells * size) ** 0.5)
    i, j, down, across = np.indices((side, side, 2, 2)).reshape(4, -1)
    x, noise = np.random.default_rng(0).normal(size=(2, len(i)))
    corner = (i + down) * (side + 1) + j + across
    data = pl.DataFrame({"cell": i * side + j, "corner": corner, "x": x, "y": x + noise})
    return partial(lineal.fit, "y ~ x | cell + corner", data)


def wild_test(effects: str, size: int) -> Work:
    unit, year = np.indices((4_000 * size, 10)).reshape(2, -1)
    x, y = np.random.default_rng(0).normal(size=(2, len(unit)))
    data = pl.DataFrame({"unit": unit, "year": year, "x": x, "y": y})
    fit = lineal.fit(f"y ~ x | {effects}", data, vcov=lineal.Cluster("unit"))
    return partial(fit.wild_test, "x = 0", data)


def indicators(columns: int, size: int) -> Work:
    rng = np.random.default_rng(0)
    X, signal = indicators_and_price(rng, 50_000 * size, columns)
    return partial(LinearRegression().fit, X, signal + rng.normal(size=len(signal)))


def wide(columns: int, size: int) -> Work:
    rng = np.random.default_rng(0)
    rows = round(100 * size**0.5)  # The work goes with the square of the rows.
    return partial(lineal.fit_arrays, rng.normal(size=(rows, columns)), rng.normal(size=rows))


def nearly_singular(is_sparse: bool, size: int) -> Work:
    rng = np.random.default_rng(0)
    side = round(1_000 * size ** (1 / 3))  # The work goes with the cube of the side.
    X = sparse.random_array(
        (side, side), density=5 / side, format="csr", rng=rng, data_sampler=rng.standard_normal
    )
    return partial(LinearRegression().fit, X if is_sparse else X.toarray(), rng.normal(size=side))


def expanding(apart: float, size: int) -> Work:
    a, gap, noise = np.random.default_rng(0).normal(size=(3, 20_000 * size))
    data = pl.DataFrame({"a": a, "b": a + apart * gap, "y": a + noise})
    return partial(lineal.fit_rolling, "y ~ a + b", data, None)


def groups(formula: str, size: int) -> Work:
    group, firm, _ = np.indices((100 * size, 8, 5)).reshape(3, -1)
    x, y = np.random.default_rng(0).normal(size=(2, len(group)))
    data = pl.DataFrame({"group": group, "firm": firm, "x": x, "y": y})
    return lambda: lineal.fit_groups(formula, data, by="group").table()


def means(pairs: bool, size: int) -> Work:
    level = np.arange(round(400 * size ** (1 / 3))).repeat(5)  # The work goes with their cube.
    data = pl.DataFrame({"g": level, "y": np.random.default_rng(0).normal(size=len(level))})
    return partial(lineal.fit("y ~ C(g)", data).means, data, "g", pairs=pairs)


CLIFFS = [
    Cliff(
        "fit_many, 50,000 responses of 200 rows",
        partial(many_responses, 200, 50_000),
        "500 responses of 20,000 rows",
        partial(many_responses, 20_000, 500),
    ),
    Cliff(
        "two absorbed factors linked like a map, 150,000 levels each",
        partial(linked_like_a_map, 150_000),
        "100,000 levels",
        partial(linked_like_a_map, 100_000),
    ),
    Cliff(
        "wild_test with unit and year effects, 4,000 clusters",
        partial(wild_test, "unit + year"),
        "unit effects alone",
        partial(wild_test, "unit"),
    ),
    Cliff(
        "sparse LinearRegression, 4,900 indicators and a price",
        partial(indicators, 4_900),
        "6,000 indicators",
        partial(indicators, 6_000),
    ),
    Cliff(
        "unpenalised fit_arrays, 100 x 5,000",
        partial(wide, 5_000),
        "6,000 columns",
        partial(wide, 6_000),
    ),
    Cliff(
        "a nearly singular sparse square of side 1,000",
        partial(nearly_singular, True),
        "the same made dense",
        partial(nearly_singular, False),
    ),
    Cliff(
        "an expanding window with two nearly equal columns",
        partial(expanding, 1e-11),
        "columns that differ",
        partial(expanding, 1.0),
    ),
    Cliff(
        "fit_groups with absorbed effects, 100 groups of 40 rows",
        partial(groups, "y ~ x | firm"),
        "the effects as terms",
        partial(groups, "y ~ x + C(firm)"),
    ),
    Cliff(
        "means with pairs=True, 400 levels",
        partial(means, True),
        "the means alone",
        partial(means, False),
    ),
]


def compare(cliff: Cliff) -> None:
    heading(f"{cliff.name}; its neighbour is {cliff.neighbour}")
    hard = cliff.hard(1)
    report("MB beyond the input", extra_megabytes(hard))
    contenders = {"it": hard, "its neighbour": cliff.easy(1)}
    times, _ = race(contenders, rounds=3, patience=1)
    times |= race({"it, at ten times the size": cliff.hard(10)}, rounds=1)[0]
    ratio = times["it"] / times["its neighbour"]
    report("times its neighbour's time", ratio, at_most=SMALL_MULTIPLE)
    growth = times["it, at ten times the size"] / times["it"]
    report("growth of the time", growth, at_most=GROWTH)


def interrupting() -> None:
    heading("Ctrl-C in a wide lasso, 2,000 x 10,000")
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2_000, 10_000)), rng.normal(size=2_000)
    delays = []
    for after in (0.5, 1.5, 3):
        timer = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT))
        start = time.perf_counter()
        timer.start()
        try:
            Lasso(alpha=1e-4).fit(X, y)
            timer.cancel()
        except KeyboardInterrupt:
            delays.append(time.perf_counter() - start - after)
    report("the longest wait, in seconds", max(delays), at_most=0.5)


def run() -> None:
    warnings.simplefilter("ignore")
    for cliff in CLIFFS:
        compare(cliff)
    interrupting()
