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
"""τ, the relative rounding allowed to data: some fifty units in float64's last place."""


def data_noise(summary: Summary) -> Array:
    """ν for each basis column: the length that the rounding in the user's own numbers may have."""
    basis = summary.basis
    plan = summary.plan
    norms = summary.raw_norms
    end = 1 + len(plan.variables)  # The variables follow the constant, and products follow them.
    # A shift to a new origin makes a value smaller, but leaves it all the rounding that it had.
    shift_noise = abs(basis.origin * basis.scale) * plan.precisions
    noise = norms * TAU
    noise[1:end] = plan.precisions * norms[1:end] + shift_noise * norms[0]
    if len(noise) == end:
        return noise

    def fill(out: Array, lengths: Array, monomials: list[Monomial], first: int) -> None:
        """Sets the noise of the monomials from `first` on. Each row of the arrays is one cell."""
        position = {monomial: i for i, monomial in enumerate(monomials)}
        for i, monomial in enumerate(monomials[first:], first):
            out[:, i] = lengths[:, i] * plan.precisions[list(monomial)].max()
            # A factor passes on the rounding of its raw value. A power formed here does not count
            # that, or no polynomial in a year or a timestamp would survive.
            for variable, power in Counter(monomial).items():
                if power == 1:
                    rest = tuple(other for other in monomial if other != variable)
                    out[:, i] += shift_noise[variable] * lengths[:, position[rest]]

    fill(noise[None], norms[None], list(plan.monomials), first=end)
    for index, block in enumerate(plan.blocks):
        span = basis.span(index)
        by_cell = (-1, len(block.monomials))
        monomials = [plan.monomials[i] for i in block.monomials]
        fill(noise[span].reshape(by_cell), norms[span].reshape(by_cell), monomials, first=1)
    return noise


def own_floors(summary: Summary, coding: Coding) -> Array:
    """τ times each column's leading part: a remainder below that is only arithmetic's."""
    last = coding.matrix.starts[1:-1] - 1
    return abs(coding.matrix.values[0][last]) * summary.norms[coding.matrix.indices[last]] * TAU


def is_decided(summary: Summary, coding: Coding, factorization: Factorization) -> bool:
    """Whether the columns left out are redundant however the summary's sums were rounded."""
    if factorization.rank == coding.size or summary.extended:
        return True
    left_out = ~factorization.kept
    sizes = abs(factorization.remainders[left_out])
    # Sums of whole counts are exact, which proves that nested categories are redundant. So the
    # square of the counts' part is missing from (of_counts + of_others)².
    is_count = (summary.basis.monomial_of == 0) & (not summary.weighted)
    of_counts = sizes @ (summary.error_bound * is_count)
    of_others = sizes @ (summary.error_bound * ~is_count)
    longest_possible = factorization.norms[left_out] + of_others * (of_others + 2 * of_counts)
    floors = np.maximum(sizes @ factorization.noise, own_floors(summary, coding)[left_out])
    return bool((longest_possible <= floors**2).all())
