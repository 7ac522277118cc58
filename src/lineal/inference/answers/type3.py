"""Type 3 sums of squares: each term after all the others, under sum-to-zero contrasts."""

from dataclasses import replace

import numpy as np

from lineal.design import Coded
from lineal.errors import UnavailableError
from lineal.inference import statistics
from lineal.kernels import Array, dd
from lineal.linalg.factorize import factorize
from lineal.moments import Coding
from lineal.solvers import Solution
from lineal.support.messages import listing


def sums_of_squares(solution: Solution) -> list[tuple[int, float, Array]]:
    """For each term, the fields of an `anova.TermSum`."""
    kept = statistics.checked_factorization(solution, "analysis of variance").kept
    summary = solution.summary
    assert summary is not None
    terms = summary.plan.terms
    spans = solution.coding.spans
    if lacking := [
        term.name
        for term, span in zip(terms, spans, strict=True)
        if len(term.factors) > 1 and term.block is not None and not kept[span].all()
    ]:
        raise UnavailableError(
            f"Type 3 averages over every cell, and {listing(lacking)} has cells that are empty or "
            "redundant. Use type=2, or merge rare levels."
        )
    coding = _sum_coded(solution.coding)
    whole = factorize(summary, coding)
    sums = []
    for span in spans:
        if len(span) == 1 and whole.kept.all():
            # Wald's form, which needs no factorization of its own.
            column = whole.inverse[:, span.start]
            direction = column[:, None] / np.linalg.norm(column)
            effects = whole.effects @ direction
            columns = whole.orthonormal @ direction
        else:
            others = np.setdiff1d(np.arange(coding.size), span)
            last = factorize(summary, coding.select(np.append(others, span).astype(int)))
            effects = last.effects[len(others) :][last.kept[len(others) :]]
            columns = last.orthonormal[:, last.rank - len(effects) :]
        sums.append((len(effects), float(effects @ effects), columns))
    return sums


def _sum_coded(coding: Coding) -> Coding:
    """Each contrasted level's indicator less the reference's, so that its effects sum to zero."""
    basis = coding.basis
    plan = basis.plan
    matrix = coding.matrix
    # Each new column is a sum of copies of the old one, each moved to another cell: (shift, sign).
    moves = [[(0, 1)] for _ in range(matrix.n_rows)]
    for term, span in zip(plan.terms, coding.spans, strict=True):
        if term.block is None:
            continue
        block = plan.blocks[term.block]
        shape = basis.shapes[term.block]
        # How far apart, in the basis, two neighbouring levels of each category lie.
        strides = len(block.monomials) * np.cumprod([1, *shape[:0:-1]])[::-1]
        for j, parts in zip(span, coding.parts(term), strict=True):
            for factor, level in parts:
                if isinstance(factor, Coded) and not factor.all_levels:
                    steps = coding.references[factor.category] - level  # type: ignore[operator]
                    by = steps * strides[block.categories.index(factor.category)]
                    # The column's own cell stays last, where the leading entry belongs.
                    moves[j] = [(shift + by, -sign) for shift, sign in moves[j]] + moves[j]
    counts = list(map(len, moves))
    copies = matrix.take(np.arange(matrix.n_rows).repeat(counts))
    shifts, signs = np.concatenate(moves)[copies.row_of_entries()].T
    starts = copies.starts[np.cumsum([0, *counts])]
    return replace(coding, matrix=dd.Sparse(starts, copies.indices + shifts, copies.values * signs))
