"""Decides between float64 and extended (double-double) precision. Nothing else does.

Extended sums take 3 to 9 times as long. So a pass starts in float64 only where that saves real
time, and where the rows can be read again should the error bounds show that it was not enough.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np

from lineal.design import Plan, Rows
from lineal.errors import DataError, warn
from lineal.kernels import Array, backend
from lineal.linalg.accuracy import ENOUGH_FOR_ERRORS, Accuracy, assess
from lineal.linalg.factorization import Factorization
from lineal.linalg.factorize import WIDE, factorize_extended, factorize_quickly
from lineal.linalg.recount import recount_rss
from lineal.moments import Coding, Summary, code, merge
from lineal.moments.accumulate import summarize
from lineal.passes import Passes

T = TypeVar("T")

SMALL = 100_000_000
"""Rows times squared columns up to which extended precision is always used."""
_TINY = 1_000_000
"""The same, where the caller wants only the coefficients for now."""
_MARGIN = 0.1
"""The digits by which one batch's estimate may differ from another's."""
_ASSUMED_SHARE = 0.01
"""How much of a file is taken to have been read, where it cannot say."""
_RESPONSE_ROUNDING = 4e-16
"""Residuals within this share of the response are its own rounding, and not worth another pass."""
_BEYOND_CHANCE = 4
"""A coefficient so many standard errors from 0 will stay clear of it as rows are added."""


class Summarizer:
    """Summarises the batches of one pass, in the precision that is likely to cost least overall.

    Without `passes` the rows will not come again, so no second pass could make up for lost digits.
    A file's size is unknown: its start is summed in extended precision, and the batch after that
    shows whether the rest needs it too.
    """

    def __init__(
        self, plan: Plan, threads: int, passes: Passes | None = None, extended: bool = False
    ) -> None:
        self._plan = plan
        self._threads = threads
        self._rows_seen = 0
        self._extended = True
        self._hurried = passes is not None and passes.running.hurried
        self._undecided_file: Passes | None = None
        if extended or passes is None or not passes.replayable or passes.is_remote:
            return
        if passes.n_rows is None:
            self._undecided_file = passes
        else:
            self._extended = self._is_small(passes.n_rows)

    @classmethod
    def of(cls, passes: Passes, extended: bool = False) -> "Summarizer":
        return cls(passes.plan, passes.running.threads, passes, extended)

    def __call__(self, rows: Rows, index: Array | None = None) -> Summary:
        """The summary of the batch, or of its rows at `index`."""
        file = self._undecided_file
        if file is not None:
            count = rows.count if index is None else len(index)
            self._rows_seen += count
            if not self._is_small(self._rows_seen):
                trial = self._summary(rows, index, extended=False)
                expected_rows = (rows.start + rows.count) / (file.share_read or _ASSUMED_SHARE)
                self._extended = looks_hard(trial, growth=expected_rows / count)
                self._undecided_file = None
                if not self._extended:
                    return trial
        return self._summary(rows, index, self._extended)

    def _is_small(self, rows: int) -> bool:
        """Whether extended precision on so many rows costs too little to be worth avoiding."""
        limit = min(SMALL, _TINY) if self._hurried else SMALL
        return rows * (self._plan.width - 1) ** 2 <= limit

    def _summary(self, rows: Rows, index: Array | None, extended: bool) -> Summary:
        return summarize(self._plan, rows, extended=extended, threads=self._threads, index=index)


def summarize_all(passes: Passes, extended: bool = False) -> Summary:
    """The summary of all the rows, from one pass. With `extended`, in double-double throughout."""
    summary = passes.reduce(Summarizer.of(passes, extended), merge, checks_numbers=True)
    if backend.native is None and summary.n * passes.plan.width**2 > 10 * SMALL:
        _mention_twins()
    return summary


def summarize_for_good(passes: Passes) -> Summary:
    """The summary of rows that are to join another summary, after which they cannot be reread."""
    return summarize_all(passes, extended=True)


def with_enough_precision(attempt: Callable[[bool], tuple[T, bool]]) -> tuple[T, bool]:
    """Makes the attempt, and again in extended precision if it says that its summary fell short.

    `attempt` is told whether to use extended precision. It returns its result, and whether that
    is precise enough.
    """
    result, precise = attempt(False)
    return (result, True) if precise else attempt(True)


class Factorized(NamedTuple):
    """A summary with its factorisation, and how far that can be trusted."""

    summary: Summary
    """The sums, in the precision that they turned out to need."""
    coding: Coding
    """The model's columns, written in that summary's basis."""
    factorization: Factorization
    """Those columns orthogonalised, with the coefficients."""
    accuracy: Accuracy
    """The error bounds of that answer."""
    more_passes: int = 0
    """How many passes the precision cost, beyond the first."""


def factorize_precisely(
    summary_of: Callable[[bool], Summary], passes: Passes, extended: bool
) -> Factorized:
    """Least squares in as much precision as it turns out to need.

    Three things are tried in turn while the error bounds are too large: a summary in extended
    precision, a factorisation in it, and residuals that are formed row by row. `summary_of` is
    told whether its summary must be in extended precision.
    """
    more_passes = 0
    summary = summary_of(False)
    coding = code(summary)
    # With fewer rows than columns, float64 sums cannot prove the later columns redundant.
    is_hopeless = summary.plan.is_plain and summary.n < coding.size and not summary.extended
    found = None if extended or is_hopeless else _quickly(summary, coding)

    if found is None or not found.accuracy.is_enough:
        better = summary_of(True)
        if better is not summary:
            summary = better
            coding = code(summary)
            more_passes += 1
            found = _quickly(summary, coding)

    if found is None or _is_limited_by_lapack(found):
        factorization = factorize_extended(summary, coding)
        accuracy = assess(summary, coding, factorization)
    else:
        factorization = found.factorization
        accuracy = found.accuracy

    has_real_residuals = factorization.rss > (_RESPONSE_ROUNDING * accuracy.target_norm) ** 2
    if accuracy.rss_error > ENOUGH_FOR_ERRORS and has_real_residuals and passes.replayable:
        rss = recount_rss(summary.basis, factorization.residual, passes)
        factorization = replace(factorization, rss=rss)
        accuracy = accuracy._replace(rss_error=0)
        more_passes += 1
    return Factorized(summary, coding, factorization, accuracy, more_passes)


def _is_limited_by_lapack(found: Factorized) -> bool:
    """Whether it was factorised in float64, and falls short in more than its sum of squares."""
    return bool(found.factorization.rounding) and not found.accuracy._replace(rss_error=0).is_enough


def _quickly(summary: Summary, coding: Coding) -> Factorized | None:
    factorization = factorize_quickly(summary, coding)
    if factorization is None:
        return None
    return Factorized(summary, coding, factorization, assess(summary, coding, factorization))


def looks_hard(first: Summary, growth: float) -> bool:
    """Whether `growth` times as many rows like those of a float64 summary need more precision."""
    if first.basis.size > WIDE:
        return False
    # Standard errors, the yardstick for a coefficient near 0, shrink with the root of the rows.
    fast = replace(first, error_bound=first.error_bound * growth**0.25)
    try:
        coding = code(fast)
    except DataError:  # later rows may mend it, by bringing the reference level
        return False
    factorization = factorize_extended(fast, coding)
    # A coefficient that chance alone keeps from 0 in these rows may come nearer in all of them.
    df = max(fast.n - factorization.rank, 1)
    standard_errors = np.sqrt(factorization.variances * max(factorization.rss, 0) / df)
    is_clear = abs(factorization.coef) > _BEYOND_CHANCE * standard_errors
    cautious = replace(factorization, coef=np.where(is_clear, factorization.coef, 0.0))
    accuracy = assess(fast, coding, cautious)
    return not accuracy._replace(digits=accuracy.digits - _MARGIN).is_enough


@cache
def _mention_twins() -> None:
    """Warns, once in a process, that the compiled kernels are missing."""
    warn(
        "This fit ran on the NumPy kernels. It would be several times as fast on the native ones: "
        "install lineal again where a C++ compiler (GCC or Clang) is present."
    )
