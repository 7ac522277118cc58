"""Cluster-robust covariances, one-way and two-way."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lineal.design.labelled_sums import LabelledSums, compacted
from lineal.errors import DataError
from lineal.inference.covariance import Covariance
from lineal.inference.covariances.base import CovarianceEstimator, Description, corrected
from lineal.inference.covariances.calls import cluster_call
from lineal.inference.covariances.classical import CLASSICAL
from lineal.inference.covariances.lone_clusters import lone_cluster_notes, treatments
from lineal.inference.covariances.repair import is_indefinite, repaired
from lineal.inference.covariances.score_sums import score_sums
from lineal.inference.estimates import Estimates
from lineal.inference.residual_pass import ResidualPass
from lineal.inference.statistics import df_resid, ratio
from lineal.inference.vcov import Cluster
from lineal.kernels import Array
from lineal.passes import Passes
from lineal.solvers import Solution
from lineal.support.messages import Note, advice, listing, option

FEW_CLUSTERS = 30
"""The usual rule of thumb for how many clusters the t distribution needs."""
_VANISHING = 1e-6
"""A clustered error under this share of the classical one is only the rounding of 0."""
_REPAIRED = Note(
    "The two-way covariance had negative eigenvalues, which were set to 0. That enlarges the "
    "errors, by amounts that depend on the terms' units."
)


class ClusteredErrors(CovarianceEstimator):
    """The CR1 sandwich: meat = G / (G - 1) × (n - 1) / df × Σ s sᵀ.

    Each s sums the scores w e q within one of the G clusters. Two-way is V(a) + V(b) - V(a and b)
    (Cameron, Gelbach and Miller 2011).
    """

    def __init__(self, option: Cluster) -> None:
        super().__init__(option)
        self.labels = option.columns

    def estimate(
        self, solution: Solution, passes: Passes, residual_pass: ResidualPass
    ) -> Covariance:
        columns = self.label_names
        is_two_way = len(columns) == 2
        # Each sum has `rank` scores, and then the squares by which a lone cluster is noticed.
        rank = residual_pass.orthonormal.shape[1]
        treated, directions = treatments(solution, columns)
        cells = score_sums(solution, passes, residual_pass, len(columns), squared=directions)
        groupings = [cells.sums]
        if is_two_way:
            groupings = [compacted([LabelledSums((own,), cells.sums)]).sums for own in cells.labels]
        counts = tuple(map(len, groupings))
        _require_several(columns, counts)

        meat = _outer_products(groupings[0][:, :rank])
        if is_two_way:
            meat += _outer_products(groupings[1][:, :rank]) - _outer_products(cells.sums[:, :rank])
        df = df_resid(solution) + residual_pass.df_within_clusters(passes, counts)
        meat = corrected(solution, meat, ratio(solution.n - 1, df))
        repair = is_two_way and self.option.repair
        covariance = Covariance("cluster", meat, columns, counts, repair=repair)

        notes = list(_few_cluster_notes(covariance, residual_pass.can_bootstrap))
        if is_two_way and is_indefinite(meat):
            if repair:
                covariance = replace(covariance, meat=repaired(solution, meat))
                notes.append(_REPAIRED)
            else:
                notes.append(_indefinite_note(Estimates(solution, covariance)))
        notes += _vanishing_notes(Estimates(solution, covariance))
        for column, sums in zip(columns, groupings, strict=True):
            notes += lone_cluster_notes(solution, column, treated, sums[:, rank:])
        return replace(covariance, notes=tuple(notes))

    @staticmethod
    def describe(covariance: Covariance) -> Description:
        counts = zip(covariance.columns, covariance.clusters, strict=True)
        ways = listing([f"{name} ({count:,} clusters)" for name, count in counts])
        return Description(
            in_summary=f"clustered on {ways}",
            in_table=f"Clustered: {', '.join(covariance.columns)}",
        )


def _outer_products(sums: Array) -> Array:
    """G / (G - 1) Σ s sᵀ over the G rows s."""
    return sums.T @ sums * (len(sums) / (len(sums) - 1))


def _require_several(columns: tuple[str, ...], counts: tuple[int, ...]) -> None:
    for column, count in zip(columns, counts, strict=True):
        if count < 2:
            raise DataError(
                f"All rows are in a single cluster of {column!r}, and clustered errors compare "
                "clusters. "
                + advice("cluster on a column with more values", "use " + option("vcov", "HC1"))
            )


def _few_cluster_notes(covariance: Covariance, can_bootstrap: bool) -> Iterator[Note]:
    remedies = ["test with " + option("wild", text="wild_test")] if can_bootstrap else []
    for column, count in zip(covariance.columns, covariance.clusters, strict=True):
        if count < FEW_CLUSTERS:
            yield Note(
                f"There are only {count} clusters of {column}. With fewer than {FEW_CLUSTERS}, "
                "clustered errors tend to be too small, so read the p-values with caution. "
                + advice(*remedies),
                warn=True,
            )


def _indefinite_note(estimates: Estimates) -> Note:
    names = np.array(estimates.names, str)
    negative = listing(names[np.isnan(estimates.se) & estimates.identified].tolist())
    lacking = f" There is a negative variance, and so no standard error, for {negative}."
    call = cluster_call(*estimates.covariance.columns, repair=True)
    return Note(
        "The two-way covariance has negative eigenvalues, so every standard error is in doubt."
        + (lacking if negative else "")
        + " "
        + advice("set them to 0 with " + call, "cluster one way"),
        warn=True,
    )


def _vanishing_notes(estimates: Estimates) -> Iterator[Note]:
    """Names the coefficients whose clustered variance is 0."""
    solution = estimates.solution
    if not solution.rss or df_resid(solution) <= 0:
        return
    names = np.array(estimates.names, str)
    vanishing = estimates.se < _VANISHING * Estimates(solution, CLASSICAL).se
    if vanishing.any():
        yield Note(
            f"The clustered errors of {listing(names[vanishing].tolist())} are 0 by construction, "
            "as when a term is made of whole clusters' own dummies. Do not use their p-values.",
            warn=True,
        )
