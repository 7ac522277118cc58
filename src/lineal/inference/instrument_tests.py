"""How strong the instruments are, whether they were needed, and whether they agree."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lineal.inference import statistics
from lineal.inference.covariance import Covariance
from lineal.kernels import Array
from lineal.messages import Note, listing, number
from lineal.solvers import Solution

WEAK = 10
"""The F below which instruments are called weak (Staiger and Stock 1997)."""


class InstrumentTests(NamedTuple):
    """The statistics of a fit with instruments."""

    strength: Array
    """For each instrumented term, the first-stage F and then Sanderson and Windmeijer's."""
    classical: Array
    """The same under the classical covariance."""
    n_excluded: int
    hausman: float
    hausman_df: int
    sargan: float


def excluded_f(solution: Solution, covariance: Covariance, controls: Array) -> float:
    """The Wald F of what a first stage has beyond the `controls`, given as columns in its q."""
    found = statistics.checked_factorization(solution, "first-stage F")
    frame = np.linalg.qr(controls, "complete")[0][:, controls.shape[1] :]
    distance = found.effects[found.kept] @ frame
    if statistics.df_resid(solution) <= 0 or not solution.rss:
        return math.inf if statistics.df_resid(solution) > 0 else math.nan
    sizes, axes = np.linalg.eigh(frame.T @ covariance.times(solution, frame))
    if not sizes[0] > 1e-12 * sizes[-1]:  # as with no more clusters than instruments
        return math.nan
    return float((distance @ axes) ** 2 @ (1 / sizes)) / len(distance)


def table_of_tests(
    tests: InstrumentTests, first_df: dict[str, int], df_resid: int
) -> list[tuple[Any, ...]]:
    """Rows of test, term, statistic, df1, df2 and p. `first_df` has each first stage's df2."""
    from scipy.special import chdtrc

    rows: list[tuple[Any, ...]] = [
        ("first_stage", term, f, tests.n_excluded, df)
        for (term, df), f in zip(first_df.items(), tests.strength[:, 0].tolist(), strict=True)
    ]
    rows.append(("wu_hausman", None, tests.hausman, tests.hausman_df, df_resid - tests.hausman_df))
    rows = [(*row, statistics.f_p_value(*row[2:])) for row in rows]
    if spare := tests.n_excluded - len(first_df):
        rows.append(("sargan", None, tests.sargan, spare, None, float(chdtrc(spare, tests.sargan))))
    return rows


def weakness_notes(tests: InstrumentTests, terms: list[str]) -> Iterator[Note]:
    pairs = list(zip(terms, tests.strength[:, 1].tolist(), strict=True))
    kind = "first-stage F" if len(terms) == 1 else "Sanderson-Windmeijer first-stage F"
    if weak := [f"{term} ({number(f, 3)})" for term, f in pairs if f < WEAK]:
        yield Note(
            f"The instruments are weak: the {kind} is under {WEAK} for {listing(weak)}. The "
            "estimates lean toward those of ordinary least squares, and their intervals are too "
            "narrow.",
            warn=True,
        )
    if unknown := [term for term, f in pairs if math.isnan(f)]:
        yield Note(
            f"The instruments' strength for {listing(unknown)} cannot be measured, as with too few "
            "clusters or rows for so many instruments. They may be weak.",
            warn=True,
        )
