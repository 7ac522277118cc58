"""Cluster-robust covariances, one-way and two-way."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lineal.design import Labels, Rows
from lineal.design.labels import as_text, encode
from lineal.errors import DataError
from lineal.inference.covariance import Covariance, identified, standard_errors
from lineal.inference.lone_clusters import lone_cluster_notes, treatments
from lineal.inference.residual_pass import Check, ResidualPass
from lineal.inference.sandwich import finished
from lineal.inference.statistics import df_resid, ratio
from lineal.kernels import Array
from lineal.kernels.numbering import number_values
from lineal.messages import Note, advice, listing, option
from lineal.passes import Passes
from lineal.solvers import Solution

if TYPE_CHECKING:
    import polars as pl

FEW_CLUSTERS = 30


class _Scores(NamedTuple):
    """Σ w e q for each combination of labels, and then the sums that `lone_cluster_notes` takes."""

    labels: tuple["pl.Series", ...]
    sums: Array


_Pending = tuple[list[_Scores], Check]
"""Scores that may repeat labels from one part to the next."""


def clustered(columns: tuple[str, ...], solution: Solution, passes: Passes) -> Covariance:
    """meat = G / (G - 1) (n - 1) / df Σ s sᵀ over the G clusters' score sums s.

    Two-way is V(a) + V(b) - V(a and b) (Cameron, Gelbach and Miller 2011). The labels are the
    first of each batch's keys.
    """
    residual_pass, ways = ResidualPass.of(solution), len(columns)
    treated, to_partial = treatments(solution)

    def step(rows: Rows) -> _Pending:
        codes, labels = _combinations(rows.keys[:ways])
        count = len(labels[0])
        sums, check = np.zeros((count, residual_pass.basis.size)), Check()
        squares = np.zeros((count, len(treated)))
        for part in residual_pass.tiles(rows, with_q=False, least=max(512, 4 * count)):
            sums += part.tile.grouped_sums(
                part.weights * part.residuals, codes[part.tile.window], count
            )
            for j, partial in enumerate(part.tile.times(to_partial).T if treated else ()):
                squares[:, j] += np.bincount(
                    codes[part.tile.window], part.weights * partial**2, count
                )
            check = check.plus(part.check())
        sums = np.hstack([sums @ residual_pass.orthonormal, squares])
        return [_Scores(tuple(map(as_text, labels)), sums)], check

    parts, check = passes.reduce(step, _combine)
    check.verify(solution, "Clustered errors")
    cells = _compacted(parts)
    groupings = [cells.sums]
    if ways == 2:
        groupings = [_compacted([_Scores((labels,), cells.sums)]).sums for labels in cells.labels]
    for column, sums in zip(columns, groupings, strict=True):
        if len(sums) < 2:
            raise DataError(
                f"All rows are in a single cluster of {column!r}, and clustered errors compare "
                "clusters. "
                + advice("cluster on a column with more values", "use " + option("vcov", "HC1"))
            )
    rank = residual_pass.orthonormal.shape[1]
    meat = _outer(groupings[0][:, :rank])
    if ways == 2:
        meat += _outer(groupings[1][:, :rank]) - _outer(cells.sums[:, :rank])
    meat = finished(solution, meat, ratio(solution.n - 1, df_resid(solution)))
    covariance = Covariance("cluster", meat, columns, tuple(map(len, groupings)))
    notes = list(_cautions(solution, covariance))
    for column, sums in zip(columns, groupings, strict=True):
        notes += lone_cluster_notes(solution, column, treated, sums[:, rank:])
    return replace(covariance, notes=tuple(notes))


def _outer(sums: Array) -> Array:
    return sums.T @ sums * (len(sums) / (len(sums) - 1))


def _combinations(keys: Sequence[Labels]) -> tuple[Array, list["pl.Series"]]:
    """Each row's code among the combinations that occur, and the labels of those."""
    joint = keys[0].codes.astype(np.int64)
    for key in keys[1:]:
        joint = joint * len(key.names) + key.codes
    codes, firsts = number_values(joint)
    return codes, [key.names.gather(key.codes[firsts]) for key in keys]


def _combine(first: _Pending, second: _Pending) -> _Pending:
    parts = first[0] + second[0]
    # Waiting until the new parts outgrow the first keeps the total work linear in the clusters.
    if sum(len(part.sums) for part in parts[1:]) >= len(parts[0].sums):
        parts = [_compacted(parts)]
    return parts, first[1].plus(second[1])


def _compacted(parts: Sequence[_Scores]) -> _Scores:
    import polars as pl

    columns = zip(*(part.labels for part in parts), strict=True)
    codes, labels = _combinations([encode(pl.concat(column)) for column in columns])
    stacked = np.concatenate([part.sums for part in parts])
    sums = np.empty((len(labels[0]), stacked.shape[1]))
    for j, column in enumerate(stacked.T):
        sums[:, j] = np.bincount(codes, column)
    return _Scores(tuple(labels), sums)


def _cautions(solution: Solution, covariance: Covariance) -> Iterator[Note]:
    for column, count in zip(covariance.columns, covariance.clusters, strict=True):
        if count < FEW_CLUSTERS:
            yield Note(
                f"There are only {count} clusters of {column}. With fewer than {FEW_CLUSTERS}, "
                "clustered errors tend to be too small, so read the p-values with caution.",
                warn=True,
            )
    if not solution.rss or df_resid(solution) <= 0:
        return
    names, errors = np.array(solution.coding.names), standard_errors(solution, covariance)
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
