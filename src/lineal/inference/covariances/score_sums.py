"""The scores w e q, summed within the labels that the rows carry as their first keys."""

import numpy as np

from lineal.design import Rows
from lineal.design.labelled_sums import LabelledSums, Pending, gathered, settled
from lineal.design.labels import combinations
from lineal.inference.residual_pass import ResidualPass, RowCheck
from lineal.kernels import Array
from lineal.kernels.levels import add_by_level, add_pairs, level_table
from lineal.moments.tile_sums import add_grouped_sums
from lineal.passes import Passes
from lineal.solvers import Solution


def score_sums(
    solution: Solution,
    passes: Passes,
    residual_pass: ResidualPass,
    ways: int = 1,
    *,
    squared: Array | None = None,
    along: Array | None = None,
) -> LabelledSums:
    """Σ w e q for each combination of the first `ways` keys, then any sums that were asked for.

    Those are Σ w (q·d) q for the direction d that is `along`, and Σ w (q·d)² for each column d of
    `squared`.
    """
    residual_pass = residual_pass.for_sums()
    to_q = residual_pass.orthonormal
    size, rank = to_q.shape
    n_squared = 0 if squared is None else squared.shape[1]
    of_squared = residual_pass.times(to_q @ squared) if n_squared else None
    of_along = None if along is None else residual_pass.times((to_q @ along)[:, None])

    def step(rows: Rows) -> tuple[Pending, RowCheck]:
        """For each label in the batch: its number of rows, and then its sums."""
        codes, labels = rows.keys[0].codes, [rows.keys[0].names]
        if ways > 1:
            codes, labels = combinations(rows.keys[:ways])
        count = len(labels[0])
        check = RowCheck()
        # The sums are taken in z, and only the few totals are brought to q.
        tables = [level_table(count, size) for _ in range(1 if along is None else 2)]
        squares = level_table(count, n_squared)
        terms: list[list[Array]] = [[] for _ in tables]
        for part in residual_pass.tiles(rows, with_q=False):
            tile = part.tile
            own = [codes[tile.window]]
            factors = [part.residuals] + ([] if of_along is None else [of_along(part)[:, 0]])
            for table, factor, own_terms in zip(tables, factors, terms, strict=True):
                own_terms.append(part.weights * factor)
                add_grouped_sums(tile, own_terms[-1], own, [0], table)
            if of_squared is not None:
                add_by_level(of_squared(part) ** 2, tile.weights, own, [0], squares)
            check = check.plus(part.check())
        row_counts = np.zeros((count, 1), np.uint32)
        add_pairs(codes, None, None, row_counts)
        sums = np.empty((count, 1 + len(tables) * rank + n_squared))
        sums[:, :1] = row_counts
        for i, (table, own_terms) in enumerate(zip(tables, terms, strict=True)):
            residual_pass.complete_sums(table, rows, codes, own_terms)
            np.matmul(table[:, :size], to_q, out=sums[:, 1 + i * rank : 1 + (i + 1) * rank])
        sums[:, 1 + len(tables) * rank :] = squares[:, :n_squared]
        return [LabelledSums(tuple(labels), sums)], check

    def plus(a: tuple[Pending, RowCheck], b: tuple[Pending, RowCheck]) -> tuple[Pending, RowCheck]:
        return gathered(a[0], b[0]), a[1].plus(b[1])

    parts, check = passes.reduce(step, plus)
    check.verify(solution, "Clustered errors")
    labels, sums = settled(parts)
    used = sums[:, 0] > 0
    return LabelledSums(tuple(own.filter(used) for own in labels), sums[used, 1:])
