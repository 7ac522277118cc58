"""The scores w e q, summed within the labels that the rows carry as their first keys."""

from collections.abc import Sequence

import numpy as np

from lineal.design import Rows
from lineal.design.labelled_sums import LabelledSums, Pending, gathered, settled
from lineal.design.labels import as_text, combinations
from lineal.formula import Expression
from lineal.inference.residual_pass import Check, ResidualPass
from lineal.kernels import Array
from lineal.kernels.levels import add_by_level, add_pairs, level_table
from lineal.passes import Passes
from lineal.solvers import Solution
from lineal.solvers.absorbed import Absorbed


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
    to_q, size = residual_pass.orthonormal, residual_pass.basis.size
    partials = np.empty((size, 0)) if squared is None else to_q @ squared

    def step(rows: Rows) -> tuple[Pending, Check]:
        codes, labels = rows.keys[0].codes, [rows.keys[0].names]
        if ways > 1:
            codes, labels = combinations(rows.keys[:ways])
        count, check = len(labels[0]), Check()
        tables = [level_table(count, size) for _ in range(1 if along is None else 2)]
        squares = level_table(count, partials.shape[1])
        has_cells = size > residual_pass.basis.plan.width and not residual_pass.absorbed
        for part in residual_pass.tiles(rows, with_q=False, least=max(512, 4 * count * has_cells)):
            tile, own = part.tile, codes[part.tile.window]
            factors = [part.residuals] + ([] if along is None else [tile.times(to_q @ along)])
            for table, factor in zip(tables, factors, strict=True):
                if has_cells:
                    table[:, :size] += tile.grouped_sums(part.weights * factor, own, count)
                else:
                    add_by_level(tile.z, part.weights * factor, [own], [0], table)
            if partials.size:
                add_by_level(tile.times(partials) ** 2, tile.weights, [own], [0], squares)
            check = check.plus(part.check())
        sums = [*(table[:, :size] @ to_q for table in tables), squares[:, : partials.shape[1]]]
        sizes = np.zeros((count, 1), np.uint32)
        add_pairs(codes, None, None, sizes)
        return [LabelledSums(tuple(labels), np.hstack([sizes, *sums]))], check

    parts, check = passes.reduce(step, lambda a, b: (gathered(a[0], b[0]), a[1].plus(b[1])))
    check.verify(solution, "Clustered errors")
    labels, sums = settled(parts)
    used = sums[:, 0] > 0
    return LabelledSums(tuple(own.filter(used) for own in labels), sums[used, 1:])


def nested_factors(absorbed: Absorbed, passes: Passes, clusters: Sequence[int]) -> list[int]:
    """The factors each of whose levels lies within one cluster, of one of the first keys."""
    keys, factors = passes.selection.keys[: len(clusters)], passes.plan.absorbed
    names = {key.column for key in keys if isinstance(key, Expression)} - {None}
    nested = {f for f, own in enumerate(factors) if names & {part.column for part in own.parts}}
    doubtful = [
        (f, k)
        for f, levels in enumerate(absorbed.levels)
        for k, count in enumerate(clusters)
        if f not in nested and len(levels) >= count
    ]

    def step(rows: Rows) -> list[Array]:
        """For each level, the least hash of its clusters' labels, and of their negatives."""
        tables = [np.full((2, len(absorbed.levels[f])), np.inf) for f, _ in doubtful]
        for table, (f, k) in zip(tables, doubtful, strict=True):
            codes, labels = rows.keys[k]
            hashes = as_text(labels).hash().to_numpy().astype(float).take(codes)
            np.minimum.at(table[0], rows.absorbed[f].codes, hashes)
            np.minimum.at(table[1], rows.absorbed[f].codes, -hashes)
        return tables

    if doubtful:
        tables = passes.reduce(step, lambda a, b: list(map(np.minimum, a, b)))
        pairs = zip(doubtful, tables, strict=True)
        nested |= {f for (f, _), table in pairs if not table.sum(axis=0).any()}
    return sorted(nested)
