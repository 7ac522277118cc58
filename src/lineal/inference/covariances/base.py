"""`CovarianceEstimator`: what every way of estimating a covariance offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lineal.inference.covariance import Covariance
from lineal.inference.residual_pass import ResidualPass
from lineal.inference.statistics import checked_factorization, df_resid
from lineal.kernels import Array
from lineal.passes import Passes
from lineal.solvers import Solution

GIVEN_LABELS = "the labels given"
"""Stands for a column's name, where the labels came as an array."""


class Description(NamedTuple):
    """How an estimated covariance is put to a reader."""

    in_summary: str
    """``clustered on firm (50 clusters)``."""
    in_table: str
    """The same in a few words, for a cell: ``Clustered: firm``."""


class CovarianceEstimator(ABC):
    """One value of ``vcov=``: what it needs of the rows, its formula, and its words."""

    labels: tuple[Any, ...] = ()
    """The columns' names, or arrays, whose labels the rows must carry as their first keys."""
    needs_rows: bool = True
    """Whether it takes a pass of its own, after the fit."""
    needs_order: bool = False
    """Whether its answer depends on the order in which the rows come."""
    needs_leverages: bool = False

    def __init__(self, option: Any) -> None:
        self.option = option

    @property
    def title(self) -> str:
        """What a refusal calls it."""
        return str(self.option)

    @property
    def label_names(self) -> tuple[str, ...]:
        return tuple(each if isinstance(each, str) else GIVEN_LABELS for each in self.labels)

    def refusal_of_repeats(self) -> str | None:
        """Why it cannot be used with repeat counts; None if it can."""
        return None

    def known(self) -> Covariance:
        """The covariance, if it `needs_rows` not at all."""
        raise NotImplementedError

    def covariance(
        self, solution: Solution, passes: Passes, residuals: Callable[[], ResidualPass]
    ) -> Covariance:
        """The covariance of a solution on these rows. `residuals` is called only if needed."""
        if not self.needs_rows:
            return self.known()
        checked_factorization(solution, "standard errors, robust or not")
        return self.estimate(solution, passes, residuals())

    def estimate(
        self, solution: Solution, passes: Passes, residual_pass: ResidualPass
    ) -> Covariance:
        """The pass over the rows, for a solution that has a factorization."""
        raise NotImplementedError

    @staticmethod
    @abstractmethod
    def describe(covariance: Covariance) -> Description:
        """The words for a covariance that this class estimated, perhaps before it was saved."""


def corrected(solution: Solution, meat: Array, factor: float) -> Array:
    """The meat times its small-sample factor. Without residuals it is 0, or undefined."""
    if df_resid(solution) <= 0:
        return np.full_like(meat, np.nan)
    return (meat + meat.T) * (factor / 2 if solution.rss else 0)
