"""Workers who move between firms, and the fit of three absorbed factors to them."""

import numpy as np
import polars as pl

import lineal

FORMULA = "y ~ x1 + x2 | worker + firm + year"
KINDS = {"mixed": (0.5, None), "sticky": (0.03, None), "local": (0.1, 3)}
"""The chance that a worker moves in a year, and how far at most along the ring of firms."""


def make_panel(
    workers: int, kind: str, years: int = 10, firms: int = 0, seed: int = 0
) -> pl.DataFrame:
    """By default 23 workers to a firm. The slopes are 1 and -0.5."""
    rng, (chance, reach) = np.random.default_rng(seed), KINDS[kind]
    firms, shape = firms or workers // 23, (workers, years)
    reach = reach or firms
    moves = np.where(rng.random(shape) < chance, rng.integers(-reach, reach + 1, shape), 0)
    firm = ((rng.integers(firms, size=(workers, 1)) + moves.cumsum(axis=1)) % firms).ravel()
    worker, year = np.indices(shape).reshape(2, -1)
    skill = rng.normal(size=workers).repeat(years)
    pay = np.random.default_rng(1).normal(2 * np.sin(np.linspace(0, 2 * np.pi, firms)))[firm]
    x1, x2, noise = rng.normal([skill / 2 + pay, year / 10 - 0.3 * pay, skill + pay + year / 20])
    columns = {"y": x1 - x2 / 2 + noise, "x1": x1, "x2": x2}
    return pl.DataFrame(columns | {"worker": worker, "firm": firm, "year": year})


def fit(data: pl.DataFrame, formula: str = FORMULA) -> lineal.Fit:
    return lineal.fit(formula, data, vcov=lineal.Cluster("worker"))
