"""Cluster-robust covariances, one-way and two-way."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lineal.design.labelled_sums import LabelledSums, compacted
from lineal.errors import DataError
from lineal.inference.covariance import Covariance, identified, standard_errors
from lineal.inference.lone_clusters import lone_cluster_notes, treatments
from lineal.inference.residual_pass import ResidualPass
from lineal.inference.sandwich import finished
from lineal.inference.score_sums import nested_factors, score_sums
from lineal.inference.statistics import df_resid, ratio
from lineal.kernels import Array
from lineal.messages import Note, advice, listing, option
from lineal.passes import Passes
from lineal.solvers import Solution

FEW_CLUSTERS = 30


def clustered(
    columns: tuple[str, ...], solution: Solution, passes: Passes, residual_pass: ResidualPass
) -> Covariance:
    """meat = G / (G - 1) (n - 1) / df Σ s sᵀ over the G clusters' score sums s.

    Two-way is V(a) + V(b) - V(a and b) (Cameron, Gelbach and Miller 2011). Absorbed factors that
    are nested in the clusters cost df just one between them, as in fixest.
    """
    ways, (treated, directions) = len(columns), treatments(solution)
    cells = score_sums(solution, passes, residual_pass, ways, squared=directions)
    groupings = [cells.sums]
    if ways == 2:
        groupings = [compacted([LabelledSums((own,), cells.sums)]).sums for own in cells.labels]
    for column, sums in zip(columns, groupings, strict=True):
        if len(sums) < 2:
            raise DataError(
                f"All rows are in a single cluster of {column!r}, and clustered errors compare "
                "clusters. "
                + advice("cluster on a column with more values", "use " + option("vcov", "HC1"))
            )
    rank, counts = residual_pass.orthonormal.shape[1], tuple(map(len, groupings))
    meat = _outer(groupings[0][:, :rank])
    if ways == 2:
        meat += _outer(groupings[1][:, :rank]) - _outer(cells.sums[:, :rank])
    df = df_resid(solution)
    if (absorbed := residual_pass.absorbed) is not None:
        df += max(absorbed.rank(nested_factors(absorbed, passes, counts)) - 1, 0)
    meat = finished(solution, meat, ratio(solution.n - 1, df))
    covariance = Covariance("cluster", meat, columns, counts)
    notes = list(_cautions(solution, covariance))
    for column, sums in zip(columns, groupings, strict=True):
        notes += lone_cluster_notes(solution, column, treated, sums[:, rank:])
    return replace(covariance, notes=tuple(notes))


def _outer(sums: Array) -> Array:
    return sums.T @ sums * (len(sums) / (len(sums) - 1))


def _cautions(solution: Solution, covariance: Covariance) -> Iterator[Note]:
    can_bootstrap = not solution.coding.basis.plan.n_instrumented
    for column, count in zip(covariance.columns, covariance.clusters, strict=True):
        if count < FEW_CLUSTERS:
            yield Note(
                f"There are only {count} clusters of {column}. With fewer than {FEW_CLUSTERS}, "
                "clustered errors tend to be too small, so read the p-values with caution. "
                + advice(*["test with " + option("wild", text="wild_test")] * can_bootstrap),
                warn=True,
            )
    if not solution.rss or df_resid(solution) <= 0:
        return
    names, errors = np.array(solution.coding.names, str), standard_errors(solution, covariance)
    if (negative := np.isnan(errors) & identified(solution)).any():
        yield Note(
            f"Two-way clustering gives a negative variance, and so no standard error, for "
            f"{listing(names[negative].tolist())}. Cluster one way instead.",
            warn=True,
        )
    if (vanishing := errors < 1e-6 * standard_errors(solution, Covariance())).any():
        yield Note(
            f"The clustered errors of {listing(names[vanishing].tolist())} are 0 by construction, "
            "as when a term is made of whole clusters' own dummies. Do not use their p-values.",
            warn=True,
        )
