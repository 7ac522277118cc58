"""The covariances HC0 to HC3, which allow each row's error its own variance."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from lineal.design import Rows
from lineal.inference.covariance import Covariance
from lineal.inference.covariances.base import CovarianceEstimator, Description, corrected
from lineal.inference.residual_pass import FULL_LEVERAGE, ResidualPass, ResidualTile, RowCheck
from lineal.inference.statistics import df_resid, error_variance, ratio
from lineal.passes import Passes
from lineal.solvers import Solution
from lineal.support.messages import Note, counted

_LEVERAGE_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}
"""Each residual is divided by (1 - h) to this power."""


class _Meat(NamedTuple):
    """The sum of the outer products of some rows' scores."""

    matrix: Any
    check: RowCheck
    pinned: int
    """Rows of leverage 1 on which a term rests."""

    def plus(self, other: "_Meat") -> "_Meat":
        return _Meat(
            self.matrix + other.matrix, self.check.plus(other.check), self.pinned + other.pinned
        )


class HeteroskedasticErrors(CovarianceEstimator):
    """meat = Σ (w e)² q qᵀ / (1 - h)ᵏ, with k = 1 for HC2 and 2 for HC3; HC1 is n / df times HC0.

    MacKinnon and White (1985). A row of leverage 1 has no residual, and adds nothing.
    """

    def __init__(self, option: str) -> None:
        super().__init__(option)
        self.needs_leverages = _LEVERAGE_POWERS[option] > 0

    def estimate(
        self, solution: Solution, passes: Passes, residual_pass: ResidualPass
    ) -> Covariance:
        power = _LEVERAGE_POWERS[self.option]
        sigma = error_variance(solution) ** 0.5

        def step(rows: Rows) -> _Meat:
            parts = residual_pass.tiles(rows, sparse=residual_pass.keeps_sparse())
            return reduce(_Meat.plus, (_meat_of(part, power, sigma) for part in parts))

        total = passes.reduce(step, _Meat.plus)
        total.check.verify(solution, "Robust errors")
        notes: tuple[Note, ...] = ()
        if total.pinned and df_resid(solution) > 0:
            notes = (_pinned_note(total.pinned),)
        factor = ratio(solution.n, df_resid(solution)) if self.option == "HC1" else 1.0
        meat = corrected(solution, residual_pass.in_q(total.matrix), factor)
        return Covariance(self.option, meat, notes=notes)

    @staticmethod
    def describe(covariance: Covariance) -> Description:
        return Description(
            in_summary=f"robust to unequal variances ({covariance.name})", in_table=covariance.name
        )


def _meat_of(part: ResidualTile, power: float, sigma: float) -> _Meat:
    pinned = part.leverages > FULL_LEVERAGE if part.residual_pass.pins_rows else np.False_
    sizes = part.own_weights * part.residuals * ~pinned
    if power:
        sizes /= np.where(pinned, 1, 1 - part.leverages) ** power
    if part.repeats is not None:
        sizes *= np.sqrt(part.repeats)
    scores = part.scores(sizes)
    by_terms = part.residual_pass.pinned_by_terms(part, sigma)
    return _Meat(scores.T @ scores, part.check(), int(by_terms.sum()))


def _pinned_note(count: int) -> Note:
    return Note(
        f"{counted(count, 'row has', 'rows have')} leverage 1, as a level with a single row does. "
        "Its error cannot be seen, so robust errors are too small for the terms that rest on it. "
        "Merge rare levels, or judge those terms by the classical errors of least squares.",
        warn=True,
    )
