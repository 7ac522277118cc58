"""The covariance of the coefficients, from that of the orthonormal effects."""

from dataclasses import dataclass

import numpy as np

from lineal.inference.statistics import (
    checked_factorization,
    checked_rank,
    df_resid,
    error_variance,
)
from lineal.kernels import Array
from lineal.messages import Note
from lineal.solvers import Solution


@dataclass(frozen=True, eq=False)
class Covariance:
    """In the orthonormal basis the bread is the identity, so cov(b) = Aᵀ meat A."""

    name: str = "iid"
    """``iid``, ``HC0`` to ``HC3``, ``cluster``, ``newey_west`` or ``driscoll_kraay``."""
    meat: Array | None = None
    """None stands for σ² times the identity."""
    columns: tuple[str, ...] = ()
    clusters: tuple[int, ...] = ()
    """The number of clusters, or of periods, in each of `columns`."""
    lags: int | None = None
    notes: tuple[Note, ...] = ()

    def df(self, solution: Solution) -> int:
        """The degrees of freedom of t and F."""
        df = df_resid(solution)
        return min(self.clusters) - 1 if self.clusters and df > 0 else df

    def times(self, solution: Solution, vectors: Array) -> Array:
        """The meat times `vectors`."""
        return error_variance(solution) * vectors if self.meat is None else self.meat @ vectors

    def variances(self, solution: Solution, vectors: Array) -> Array:
        """aᵀ meat a for each column a; NaN where a two-way meat makes that negative."""
        if self.meat is None:
            return np.einsum("kj,kj->j", vectors, vectors) * error_variance(solution)
        variances = np.einsum("kj,kj->j", vectors, self.meat @ vectors)
        if len(self.clusters) < 2:
            return abs(variances)
        return np.where(variances < 0, np.nan, variances)


def identified(solution: Solution) -> Array:
    """The coefficients that have standard errors.

    Leaving redundant terms out identifies all the rest. A solution of least norm keeps every term,
    and then only those that no redundancy touches mean anything.
    """
    factorization = checked_factorization(solution, "standard errors")
    if factorization.rank == len(factorization.kept) or np.isnan(solution.coef).any():
        return factorization.kept
    return factorization.estimable


def standard_errors(solution: Solution, covariance: Covariance) -> Array:
    if checked_rank(solution, "standard errors") >= solution.n:
        return np.full(len(solution.coef), np.nan)
    factorization = checked_factorization(solution, "standard errors")
    if covariance.meat is None:
        variances = factorization.variances * error_variance(solution)
    else:
        variances = covariance.variances(solution, factorization.inverse)
    errors = np.ldexp(np.sqrt(variances), solution.coding.coef_exponents)
    if factorization.rank < len(errors):
        errors[~identified(solution)] = np.nan
    return errors


def covariance_matrix(solution: Solution, covariance: Covariance) -> Array:
    inverse, exponents = (
        checked_factorization(solution, "covariance").inverse,
        solution.coding.coef_exponents,
    )
    solved = inverse.T @ covariance.times(solution, inverse)
    with np.errstate(over="ignore"):
        matrix = np.ldexp((solved + solved.T) / 2, exponents + exponents[:, None])
    known = identified(solution)
    return np.where(known & known[:, None], matrix, np.nan)
