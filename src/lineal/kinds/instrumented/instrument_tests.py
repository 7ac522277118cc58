"""How strong the instruments are, whether they were needed, and whether they agree."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lineal.inference import Estimates, statistics
from lineal.inference.wald import SINGULAR
from lineal.kernels import Array
from lineal.support.messages import Note, advice, listing, number, option

WEAK = 10
"""The F below which instruments are called weak (Staiger and Stock 1997)."""
_REMEDY = " The Anderson-Rubin confidence set holds however weak they are. " + advice(
    "get it from " + option("anderson_rubin", text="fit.anderson_rubin(data)")
)


class InstrumentTests(NamedTuple):
    """The statistics of a fit with instruments."""

    strength: Array
    """For each instrumented term, the first-stage F and then Sanderson and Windmeijer's."""
    classical: Array
    """The same under the classical covariance."""
    n_excluded: int
    """The rank that the instruments add to the other terms."""
    hausman: float
    """Wu and Hausman's F, which tests that ordinary least squares would have done."""
    hausman_df: int
    sargan: float
    """n R² of the residuals on the instruments, which tests that those agree."""
    hansen: float | None = None
    """Hansen's J, which tests the same under robust errors. None if it was not computed."""


class ReportedTest(NamedTuple):
    """One row of `Fit.iv_tests`."""

    test: str
    term: str | None
    statistic: float
    df1: int
    df2: int | None
    """None for a χ²."""
    p: float


def excluded_f(stage: Estimates, controls: Array) -> float:
    """The Wald F of what a first stage has beyond the `controls`, given as columns in its q."""
    solution = stage.solution
    factorization = statistics.checked_factorization(solution, "first-stage F")
    if statistics.df_resid(solution) <= 0:
        return math.nan
    if not solution.rss:
        return math.inf
    directions = np.linalg.qr(controls, "complete").Q[:, controls.shape[1] :]
    distance = factorization.effects[factorization.kept] @ directions
    sizes, axes = np.linalg.eigh(directions.T @ stage.covariance.times(solution, directions))
    if not sizes[0] > SINGULAR * sizes[-1]:  # as with no more clusters than instruments
        return math.nan
    return float((distance @ axes) ** 2 @ (1 / sizes)) / len(distance)


def reported_tests(
    tests: InstrumentTests, first_df: dict[str, int], df_resid: int
) -> list[ReportedTest]:
    """The tests with their p-values. `first_df` has each first stage's degrees of freedom."""
    from scipy.special import chdtrc

    def f_test(test: str, term: str | None, f: float, df1: int, df2: int) -> ReportedTest:
        return ReportedTest(test, term, f, df1, df2, statistics.f_p_value(f, df1, df2))

    rows = [
        f_test("first_stage", term, f, tests.n_excluded, df)
        for (term, df), f in zip(first_df.items(), tests.strength[:, 0].tolist(), strict=True)
    ]
    df = tests.hausman_df
    rows.append(f_test("wu_hausman", None, tests.hausman, df, df_resid - df))
    if spare := tests.n_excluded - len(first_df):
        p = float(chdtrc(spare, tests.sargan))
        rows.append(ReportedTest("sargan", None, tests.sargan, spare, None, p))
        if tests.hansen is not None:
            p = float(chdtrc(spare, tests.hansen))
            rows.append(ReportedTest("hansen", None, tests.hansen, spare, None, p))
    return rows


def weakness_notes(tests: InstrumentTests, terms: list[str]) -> Iterator[Note]:
    """Warns of the instrumented `terms` whose instruments are weak, or may be."""
    pairs = list(zip(terms, tests.strength[:, 1].tolist(), strict=True))
    kind = "first-stage F" if len(terms) == 1 else "Sanderson-Windmeijer first-stage F"
    remedy = _REMEDY if len(terms) == 1 else ""
    if weak := [f"{term} ({number(f, 3)})" for term, f in pairs if f < WEAK]:
        yield Note(
            f"The instruments are weak: the {kind} is under {WEAK} for {listing(weak)}. The "
            "estimates lean toward those of ordinary least squares, and their intervals are too "
            "narrow." + remedy,
            warn=True,
        )
    if unknown := [term for term, f in pairs if math.isnan(f)]:
        yield Note(
            f"The instruments' strength for {listing(unknown)} cannot be measured, as with too few "
            "clusters or rows for so many instruments. They may be weak.",
            warn=True,
        )
