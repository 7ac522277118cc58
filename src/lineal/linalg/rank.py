"""When a column is redundant. The rule never depends on units.

Going left to right, a column is left out when its remainder v = Σ vᵢ zᵢ is no longer than
Σ abs(vᵢ) νᵢ, where νᵢ is the rounding that the data may carry in zᵢ: τ times the raw column's norm.
"""

from collections import Counter

import numpy as np

from lineal.design import Monomial
from lineal.kernels import Array
from lineal.linalg.factorization import Factorization
from lineal.moments import Coding, Summary

TAU = 1e-14


def data_noise(summary: Summary) -> Array:
    """ν for each basis column."""
    basis, plan, norms = summary.basis, summary.plan, summary.raw_norms
    count, offsets = len(plan.variables), abs(basis.origin * basis.scale) * plan.precisions
    noise = norms * TAU
    noise[1 : 1 + count] = plan.precisions * norms[1 : 1 + count] + offsets * norms[0]
    if len(noise) == 1 + count:
        return noise

    def fill(columns: Array, lengths: Array, monomials: list[Monomial], first: int) -> None:
        position = {monomial: i for i, monomial in enumerate(monomials)}
        for i, monomial in enumerate(monomials[first:], first):
            columns[:, i] = lengths[:, i] * plan.precisions[list(monomial)].max()
            # A factor passes on the rounding of its raw value. A power formed here does not count
            # that, or no polynomial in a year or a timestamp would survive.
            for variable, power in Counter(monomial).items():
                if power == 1:
                    rest = tuple(other for other in monomial if other != variable)
                    columns[:, i] += offsets[variable] * lengths[:, position[rest]]

    fill(noise[None], norms[None], list(plan.monomials), 1 + count)
    for index, block in enumerate(plan.blocks):
        shape, span = (-1, len(block.monomials)), basis.span(index)
        monomials = [plan.monomials[i] for i in block.monomials]
        fill(noise[span].reshape(shape), norms[span].reshape(shape), monomials, 1)
    return noise


def own_floors(summary: Summary, coding: Coding) -> Array:
    """τ times each column's leading part: a remainder below that is only arithmetic's."""
    last = coding.matrix.starts[1:-1] - 1
    return abs(coding.matrix.values[0][last]) * summary.norms[coding.matrix.indices[last]] * TAU


def is_decided(summary: Summary, coding: Coding, factorization: Factorization) -> bool:
    """Whether the columns left out are redundant however the summary's sums were rounded."""
    if factorization.rank == coding.size or summary.extended:
        return True
    sizes = abs(factorization.remainders[~factorization.kept])
    # Sums of whole counts are exact, which proves that nested categories are redundant.
    counts = (summary.basis.monomial_of == 0) & (not summary.weighted)
    exact, inexact = sizes @ (summary.error_bound * counts), sizes @ (summary.error_bound * ~counts)
    floors = np.maximum(
        sizes @ factorization.noise, own_floors(summary, coding)[~factorization.kept]
    )
    return bool(
        (
            factorization.norms[~factorization.kept] + inexact * (inexact + 2 * exact) <= floors**2
        ).all()
    )
