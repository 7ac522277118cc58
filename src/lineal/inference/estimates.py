"""`Estimates`: what every test, effect, table and plot of the coefficients starts from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lineal.inference import statistics
from lineal.inference.covariance import Covariance
from lineal.kernels import Array
from lineal.moments import Coding
from lineal.solvers import Solution

if TYPE_CHECKING:
    from lineal.kinds import Kind

_MODERATE = 1e100
"""A number within this factor of 1 has a square that float64 holds with room to spare."""


class CoefficientTable(NamedTuple):
    """An entry for each coefficient in each field; NaN where a value is undefined, or refused."""

    coef: Array
    se: Array
    t: Array
    p: Array
    lower: Array
    upper: Array


@dataclass(frozen=True, eq=False)
class Estimates:
    """Named values with a covariance and degrees of freedom, whatever kind of fit made them.

    The covariance stays in the orthonormal basis of the solution's factorization, because the
    matrix of the coefficients themselves can be singular in float64, as for the powers of a year.
    A fit that has no errors refuses everything but `names`, `values` and `table`.
    """

    solution: Solution
    covariance: Covariance
    saved_se: Array | None = None
    """From a model file: computed again on another processor, the last bit might differ."""

    def with_kind(self, kind: "Kind") -> "Estimates":
        """The same estimates, whose solution also carries this."""
        kinds = (*self.solution.kinds, kind)
        return replace(self, solution=replace(self.solution, kinds=kinds))

    @property
    def coding(self) -> Coding:
        return self.solution.coding

    @property
    def names(self) -> tuple[str, ...]:
        return self.coding.names

    @property
    def values(self) -> Array:
        """The coefficients, in the user's units. NaN marks one that was left out as redundant."""
        return self.solution.coef

    @property
    def has_errors(self) -> bool:
        return self.solution.refusal is None

    @property
    def identified(self) -> Array:
        """Which coefficients have standard errors.

        Leaving redundant terms out identifies all the rest. A solution of least norm keeps every
        term, and then only those that no redundancy touches mean anything.
        """
        factorization = statistics.checked_factorization(self.solution, "standard errors")
        if factorization.rank == len(factorization.kept) or np.isnan(self.values).any():
            return factorization.kept
        return factorization.estimable

    @cached_property
    def se(self) -> Array:
        """The standard errors, in the user's units; NaN for a coefficient that has none."""
        if self.saved_se is not None:
            return self.saved_se
        solution = self.solution
        if statistics.checked_rank(solution, "standard errors") >= solution.n:
            return np.full(len(solution.coef), np.nan)
        factorization = statistics.checked_factorization(solution, "standard errors")
        if self.covariance.meat is None:
            variances = factorization.variances * statistics.error_variance(solution)
        else:
            variances = self.covariance.variances(solution, factorization.inverse)
        errors = np.ldexp(np.sqrt(variances), self.coding.coef_exponents)
        if factorization.rank < len(errors):
            errors[~self.identified] = np.nan
        return errors

    @property
    def df(self) -> Array | float:
        """The degrees of freedom of each coefficient's t, or one number for them all."""
        return self.covariance.term_df(self.solution)

    @property
    def t(self) -> Array:
        with np.errstate(all="ignore"):
            return self.values / self.se

    @property
    def p(self) -> Array:
        return statistics.t_p_values(self.t, self.df)

    def limits(self, level: float) -> tuple[Array, Array]:
        """The lower and the upper confidence limits."""
        margin = self.se * statistics.t_multiples(level, self.df)
        return self.values - margin, self.values + margin

    def table(self, level: float = 0.95) -> CoefficientTable:
        if not self.has_errors:
            unknown = np.full(len(self.values), np.nan)
            return CoefficientTable(self.values, unknown, unknown, unknown, unknown, unknown)
        return CoefficientTable(self.values, self.se, self.t, self.p, *self.limits(level))

    def matrix(self) -> Array:
        """The covariance matrix of the coefficients, in the user's units."""
        inverse = statistics.checked_factorization(self.solution, "covariance").inverse
        solved = inverse.T @ self.covariance.times(self.solution, inverse)
        exponents = self.coding.coef_exponents
        with np.errstate(over="ignore"):
            matrix = np.ldexp((solved + solved.T) / 2, exponents + exponents[:, None])
        known = self.identified
        return np.where(known & known[:, None], matrix, np.nan)

    def direction_of(self, contrast: Array) -> Array:
        """The direction in q of the function contrast·b of the coefficients b."""
        inverse = statistics.checked_factorization(self.solution, "errors").inverse
        return inverse @ np.ldexp(contrast, self.coding.coef_exponents)

    def errors_along(self, directions: Array) -> Array:
        """√(aᵀ meat a) for each column a. One whose square is out of range is scaled first."""
        with np.errstate(all="ignore"):
            errors = np.sqrt(self.covariance.variances(self.solution, directions))
        is_extreme = ~((errors > 1 / _MODERATE) & (errors < _MODERATE))
        if is_extreme.any():
            extreme = directions[:, is_extreme]
            units = abs(extreme).max(axis=0, initial=0)
            scaled = extreme / np.where(units, units, 1)
            errors[is_extreme] = np.sqrt(self.covariance.variances(self.solution, scaled)) * units
        return errors

    def correlation_along(self, directions: Array) -> Array:
        """The correlations of the functions along these columns, which must all have errors."""
        scaled = directions / self.errors_along(directions)
        return scaled.T @ self.covariance.times(self.solution, scaled)

    def df_along(self, directions: Array) -> Array | float:
        """The degrees of freedom of the t along each column, or one number for them all."""
        return self.covariance.df_along(self.solution, directions)

    def joint_df(self, directions: Array) -> float:
        """The denominator's degrees of freedom in the F test of all these columns together."""
        return self.covariance.joint_df(self.solution, directions)
