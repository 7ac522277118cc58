"""The common jobs against another version of lineal, which ``LINEAL_BENCH_BASELINE`` names."""

import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import lineal
from benchmarks import bench_groups, panel_data
from benchmarks.baseline import open_baseline, report_against_baseline
from benchmarks.harness import heading, report
from benchmarks.shapes import Shape, make_data
from lineal.sklearn import lasso_path

Work = Callable[[], Any]


def numbers(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.random((rows, columns))
    return X, X @ rng.normal(size=columns) + rng.normal(size=rows)


def table(rows: int, columns: int) -> pl.DataFrame:
    X, y = numbers(rows, columns)
    return pl.DataFrame(X).with_columns(y=y)


def with_category(rows: int) -> pl.DataFrame:
    level = np.random.default_rng(1).integers(0, 50, rows)
    return table(rows, 10).with_columns(g=pl.Series(level).cast(pl.String))


def arrays(rows: int, columns: int) -> Work:
    X, y = numbers(rows, columns)
    return lambda: lineal.fit_arrays(X, y).se


def frames(vcov: Any) -> Work:
    data = with_category(1_000_000)
    return lambda: lineal.fit("y ~ .", data, vcov=vcov).se


def groups(shuffled: bool) -> Work:
    data = bench_groups.make_data().sample(fraction=1, shuffle=shuffled, seed=0)
    return lambda: lineal.fit_groups("y ~ a + b + c", data, by="g").table()


def panels(kind: str) -> Work:
    return partial(panel_data.fit, panel_data.make_panel(100_000, kind))


def windows(columns: int, window: int) -> Work:
    return partial(lineal.fit_rolling, "y ~ .", table(1_000_000, columns), window)


def paths() -> Work:
    X, y = make_data(Shape("Lasso", 500, 50_000))
    return partial(lasso_path, np.asfortranarray(X), y - y.mean(), eps=0.01)


def files() -> Work:
    folder = tempfile.TemporaryDirectory()  # It lasts for as long as the work is kept.
    with_category(1_000_000).write_csv(f"{folder.name}/rows.csv", float_precision=6)
    return lambda: lineal.fit("y ~ .", f"{folder.name}/rows.csv")


JOBS: dict[str, tuple[Any, ...]] = {
    "arrays, 10M x 10": (arrays, 10_000_000, 10),
    "arrays, 1M x 100": (arrays, 1_000_000, 100),
    "arrays, 100k x 1000": (arrays, 100_000, 1_000),
    "frames, a category": (frames, "iid"),
    "frames, HC1 errors": (frames, "HC1"),
    "groups, sorted": (groups, False),
    "groups, shuffled": (groups, True),
    **{f"panels, {kind}": (panels, kind) for kind in panel_data.KINDS},
    "windows, 1 column": (windows, 1, 60),
    "windows, 10 columns": (windows, 10, 1_000),
    "paths, dense": (paths,),
    "files, CSV": (files,),
}


def run() -> None:
    warnings.simplefilter("ignore")
    with open_baseline() as baseline:
        if not baseline:
            print("Set LINEAL_BENCH_BASELINE to a Python that has another lineal, to race it.")
            return
        heading("The last release's time over this one's")
        ratios = []
        for name, job in JOBS.items():
            ratios.append(baseline.race(*job))
            report(name, ratios[-1])
        report_against_baseline(ratios)
