"""Mixed models, with their p-values, against lme4 and statsmodels."""

import os
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import lineal
from benchmarks import harness
from benchmarks.harness import agree, heading, race, record, report

FORMULAS = {
    "slopes": "y ~ x1 + x2 + x3 + (x1 | subject)",
    "nested": "y ~ x1 + x2 + x3 + (1 | site/subject)",
    "crossed": "y ~ x1 + x2 + x3 + (1 | subject) + (1 | item)",
}
ITEMS = 1_000
LME4 = """
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1], colClasses = rep(c("numeric", "factor"), c(4, 3)))
control <- lme4::lmerControl(calc.derivs = FALSE)
model <- as.formula(arguments[2])
seconds <- system.time(fit <- lme4::lmer(model, data, control = control))[["elapsed"]]
cat(sprintf("%.15g", c(seconds, logLik(fit), lme4::fixef(fit))))
"""


def make_data(rows: int, kind: str, subjects: int = 0, seed: int = 0) -> pl.DataFrame:
    """By default 20 rows to a subject. A site has 25 subjects, and items differ in popularity."""
    subjects = subjects or rows // 20
    lasting = np.random.default_rng(0)
    level, slope = lasting.normal(size=(2, subjects))
    of_site = lasting.normal(size=subjects // 25 + 1)
    of_item = lasting.normal(size=ITEMS)
    rng = np.random.default_rng(1 + seed)
    subject = rng.integers(0, subjects, rows)
    item = (ITEMS * rng.random(rows) ** 2).astype(int)
    x1, x2, x3, noise = rng.normal(size=(4, rows))
    other = {
        "slopes": (0.2 * level + 0.4 * slope)[subject] * x1,
        "nested": 0.7 * of_site[subject // 25],
        "crossed": 0.7 * of_item[item],
    }[kind]
    numbers = {"y": 1 + x1 + x2 + x3 + level[subject] + other + noise, "x1": x1, "x2": x2, "x3": x3}
    return pl.DataFrame(numbers | {"subject": subject, "site": subject // 25, "item": item})


def fit(formula: str, data: pl.DataFrame) -> lineal.Fit:
    found = lineal.fit(formula, data)
    assert np.isfinite(found.p).all()
    return found


def against_lme4(kind: str, rows: int, target: float) -> None:
    heading(f"{FORMULAS[kind]}, {rows:,} rows")
    data = make_data(rows, kind)
    times, answers = race({"lineal": partial(fit, FORMULAS[kind], data)})
    if not (rscript := harness.rscript()):
        return
    with tempfile.TemporaryDirectory() as folder:
        data.write_csv(path := Path(folder, "rows.csv"))
        printed = harness.run_process([rscript, "-e", LME4, str(path), FORMULAS[kind]])
    seconds, loglik, *coef = map(float, printed.split())
    record("lme4", seconds, unit=" s")
    agree("lme4", answers["lineal"].coef, coef, 1e-5)
    report("lme4's log-likelihood less ours", loglik - answers["lineal"].loglik, at_most=1e-6)
    report("times as fast as lme4", seconds / times["lineal"], at_least=target)


def against_statsmodels() -> None:
    import statsmodels.formula.api as smf

    heading(f"{FORMULAS['slopes']}, 10,000 rows")
    data = make_data(10_000, "slopes")
    model = partial(smf.mixedlm, "y ~ x1 + x2 + x3", data.to_pandas(), re_formula="~x1")
    times, answers = race(
        {
            "lineal": lambda: fit(FORMULAS["slopes"], data).coef,
            "statsmodels": lambda: model(groups="subject").fit().fe_params,
        },
        patience=1,
    )
    agree("statsmodels", answers["lineal"], answers["statsmodels"], 1e-4)
    report("times as fast as statsmodels", times["statsmodels"] / times["lineal"])


def a_small_study() -> None:
    heading("18 subjects on 10 days, with random slopes, as in the sleep study")
    subject, day = np.indices((18, 10)).reshape(2, -1)
    rng = np.random.default_rng(0)
    level, slope = rng.normal([251, 10], [25, 6], (18, 2))[subject].T
    data = pl.DataFrame({"subject": subject, "day": day, "y": rng.normal(level + slope * day, 25)})
    times, _ = race({"lineal": partial(fit, "y ~ day + (day | subject)", data)})
    report("milliseconds", 1e3 * times["lineal"], at_most=20)


def larger_than_memory() -> None:
    heading("50M rows of Parquet, a million subjects, random slopes")
    with tempfile.TemporaryDirectory() as folder:
        for part in range(25):
            rows = make_data(2_000_000, "slopes", subjects=1_000_000, seed=part)
            rows.drop("site", "item").write_parquet(f"{folder}/{part}.parquet")
        start = time.perf_counter()
        command = [sys.executable, "-m", "lineal", "fit", FORMULAS["slopes"], folder]
        report("peak MB", harness.peak_megabytes(command), at_most=2000)
        report("seconds", time.perf_counter() - start)


def run() -> None:
    warnings.simplefilter("ignore")
    a_small_study()
    against_statsmodels()
    against_lme4("slopes", 1_000_000, 80)
    against_lme4("nested", 1_000_000, 60)
    against_lme4("crossed", 200_000, 8)
    if os.environ.get("LINEAL_BENCH_10GB"):
        larger_than_memory()
