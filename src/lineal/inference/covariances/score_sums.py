"""The scores w e q, summed within the labels that the rows carry as their first keys."""

import numpy as np

from lineal.design import Rows
from lineal.design.labelled_sums import LabelledSums, Pending, gathered, settled
from lineal.design.labels import combinations
from lineal.inference.residual_pass import ResidualPass, RowCheck
from lineal.kernels import Array
from lineal.kernels.levels import add_by_level, add_pairs, level_table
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
    to_q = residual_pass.orthonormal
    size = residual_pass.basis.size
    has_cells = residual_pass.has_cells
    to_squared = np.empty((size, 0)) if squared is None else to_q @ squared

    def step(rows: Rows) -> tuple[Pending, RowCheck]:
        """For each label in the batch: its number of rows, and then its sums."""
        codes, labels = rows.keys[0].codes, [rows.keys[0].names]
        if ways > 1:
            codes, labels = combinations(rows.keys[:ways])
        count = len(labels[0])
        check = RowCheck()
        # The sums are taken in z, and only the few totals are brought to q.
        tables = [level_table(count, size) for _ in range(1 if along is None else 2)]
        squares = level_table(count, to_squared.shape[1])
        # A tile with cells makes a whole table of its own, so it must be long beside that.
        least = max(512, 4 * count) if has_cells else 512
        for part in residual_pass.tiles(rows, with_q=False, least=least):
            tile = part.tile
            own = codes[tile.window]
            factors = [part.residuals] + ([] if along is None else [tile.times(to_q @ along)])
            for table, factor in zip(tables, factors, strict=True):
                if has_cells:
                    table[:, :size] += tile.grouped_sums(part.weights * factor, own, count)
                else:
                    add_by_level(tile.z, part.weights * factor, [own], [0], table)
            if to_squared.size:
                add_by_level(tile.times(to_squared) ** 2, tile.weights, [own], [0], squares)
            check = check.plus(part.check())
        sums = [*(table[:, :size] @ to_q for table in tables), squares[:, : to_squared.shape[1]]]
        row_counts = np.zeros((count, 1), np.uint32)
        add_pairs(codes, None, None, row_counts)
        return [LabelledSums(tuple(labels), np.hstack([row_counts, *sums]))], check

    def plus(a: tuple[Pending, RowCheck], b: tuple[Pending, RowCheck]) -> tuple[Pending, RowCheck]:
        return gathered(a[0], b[0]), a[1].plus(b[1])

    parts, check = passes.reduce(step, plus)
    check.verify(solution, "Clustered errors")
    labels, sums = settled(parts)
    used = sums[:, 0] > 0
    return LabelledSums(tuple(own.filter(used) for own in labels), sums[used, 1:])
