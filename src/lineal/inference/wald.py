"""The Wald test of linear hypotheses, under the fit's covariance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lineal.errors import UnavailableError
from lineal.inference import statistics
from lineal.inference.covariance import Covariance, identified
from lineal.inference.hypotheses import read_hypotheses
from lineal.kernels.arrays import Array
from lineal.solvers.cautions import listing
from lineal.solvers.solution import Solution


@dataclass(frozen=True, eq=False)
class WaldTest:
    """`f` follows F(`df1`, `df2`) if every hypothesis holds. For one hypothesis it is t²."""

    f: float
    df1: int
    df2: int
    p: float
    estimate: Array
    """Each equation's left side less its right."""
    se: Array

    @property
    def statistic(self) -> float:
        return self.f


def wald_test(solution: Solution, covariance: Covariance, texts: str | Sequence[str]) -> WaldTest:
    """F = dᵀ (C V Cᵀ)⁻¹ d / k, with d = C b - r."""
    factors, coding = statistics.checked_factors(solution, "hypothesis tests"), solution.coding
    rows = read_hypotheses(texts, coding).reshape(-1, coding.size + 1)
    unknown = rows[:, :-1].any(axis=0) & ~identified(solution)
    if unknown.any() or not len(rows):
        names = listing([coding.names[j] for j in np.flatnonzero(unknown)]) or "That term"
        raise UnavailableError(
            f"{names} cannot be estimated, so no hypothesis can name it. Name only terms that "
            "have a standard error, or compare whole terms with anova()."
        )
    contrasts = np.ldexp(rows[:, :-1], coding.coef_exponents)
    units = abs(contrasts).max(axis=1)
    directions = factors.inverse @ (contrasts / units[:, None]).T
    estimate = rows[:, :-1] @ np.nan_to_num(solution.coef) + rows[:, -1]
    se = np.sqrt(covariance.variances(solution, directions)) * units

    # Orthonormal directions keep their digits where C V Cᵀ would not, as for powers of a year.
    chosen = _independent(rows)
    frame, triangle = np.linalg.qr(directions[:, chosen])
    shifts = np.linalg.solve(triangle.T, (rows[:, -1] / units)[chosen])
    distance = frame.T @ factors.effects[factors.kept] + shifts
    spread, df = frame.T @ covariance.times(solution, frame), covariance.df(solution)
    if df <= 0 or not solution.rss:
        f = math.inf if df > 0 and estimate.any() else math.nan
    else:
        sizes, axes = np.linalg.eigh(spread)
        if sizes[0] <= 1e-12 * max(sizes[-1], statistics.error_variance(solution)):
            raise UnavailableError(
                f"The fit's robust covariance is singular for these {len(chosen)} hypotheses, as "
                "with too few clusters. Test fewer at once, or choose another vcov."
            )
        f = float((axes.T @ distance) ** 2 @ (1 / sizes)) / len(chosen)
    return WaldTest(f, len(chosen), df, statistics.f_p_value(f, len(chosen), df), estimate, se)


def _independent(rows: Array) -> list[int]:
    """The equations that do not follow from earlier ones."""
    sizes = abs(rows[:, :-1]).max(axis=0)
    reduced = rows / np.append(np.where(sizes > 0, sizes, 1), 1)
    limits, chosen = 1e-12 * abs(reduced), []
    for i, row in enumerate(reduced):
        pivot = int(abs(row[:-1]).argmax())
        if abs(row[pivot]) > limits[i, :-1].max():
            chosen.append(i)
            later = i + 1 + np.flatnonzero(reduced[i + 1 :, pivot])
            taken = np.outer(reduced[later, pivot] / row[pivot], row)
            reduced[later] -= taken
            limits[later] += 1e-12 * abs(taken)
        elif abs(row[-1]) > limits[i, -1]:
            raise UnavailableError("The hypotheses contradict one another. Remove one of them.")
    return chosen
