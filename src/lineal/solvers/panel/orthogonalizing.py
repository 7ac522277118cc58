"""Finds which levels have a slope, and makes the slopes' columns orthogonal within each level."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from lineal.design import Basis, Rows
from lineal.errors import DataError
from lineal.kernels import Array
from lineal.kernels.levels import add_pairs
from lineal.passes import Passes
from lineal.solvers.panel.effects import Absorbed
from lineal.solvers.panel.levels import accumulate
from lineal.solvers.panel.pairs import Pairs
from lineal.solvers.panel.slopes import LevelSlopes, slope_variables

_ROWS_AT_ONCE = 32_768
"""So many rows' columns stay in cache."""
_SETTLED = 0.5
"""A column that keeps this share of its sum of squares was orthogonalised without cancelling."""
_LEAST_PIVOT = 1e-12
"""A remainder under this share of a sum of squares is lost in that sum's rounding."""
_SPARE_PASSES = 3
"""Each pass settles at least one more column, and usually all."""
_SLACK = 10
"""A new row may differ from the fitted ones by so many times their rounding."""
_LEAST_VARIATION = 1e-10
"""A column whose variance is under this share of its mean square cannot be told from a constant,
in the equations that join several factors."""


def with_slopes(absorbed: Absorbed, passes: Passes, basis: Basis) -> tuple[Absorbed, float]:
    """The factors with their links and slopes; and by how much making u magnifies rounding."""
    factors = basis.plan.absorbed
    absorbed = replace(absorbed, links=_pairs(absorbed, passes).links())
    # A level that is a union of levels with effects has an effect already, so x may be centred.
    bare = tuple(
        f
        for f, factor in enumerate(factors)
        if not factor.has_effects and absorbed.finer_factor(basis.plan, f) is None
    )
    links = {pair: link for pair, link in absorbed.links.items() if set(pair).isdisjoint(bare)}
    absorbed = replace(absorbed, links=links, without_effects=bare)
    found = [
        _orthogonalized(absorbed, passes, basis, f)
        for f, factor in enumerate(factors)
        if factor.slopes
    ]
    slopes, growths = zip(*found, strict=True)
    return replace(absorbed, slopes=slopes), max(growths)


def _pairs(absorbed: Absorbed, passes: Passes) -> Pairs:
    counts = np.split(absorbed.counts, absorbed.starts[1:-1])

    def start() -> Pairs:
        return Pairs(counts, weighted=False)

    def add(pairs: Pairs, rows: Rows) -> Pairs:
        pairs.add([labels.codes for labels in rows.absorbed], None)
        return pairs

    return accumulate(passes, start, add, Pairs.plus) if len(counts) > 1 else start()


def _orthogonalized(
    absorbed: Absorbed, passes: Passes, basis: Basis, f: int
) -> tuple[LevelSlopes, float]:
    """Gram-Schmidt in all levels at once, repeated on its own result until nothing cancels.

    A slope does not exist if its remainder is within the rounding of the data, as in `linalg.rank`.
    """
    variables = list(basis.plan.slope_variables[f])
    count = len(variables)
    n_levels = len(absorbed.levels[f])
    scales = basis.scale[variables, None]
    is_centred = f not in absorbed.without_effects

    def as_read(x: list[Array], codes: Array) -> Iterator[Array | None]:
        yield None
        yield from map(operator.mul, x, scales[:, 0])

    totals = _level_sums(passes, basis, f, (1 + count, n_levels), as_read)
    weights = totals[0]
    means = totals[1:] / weights
    transform = np.zeros((count, 1 + count, n_levels))
    transform[range(count), range(1, 1 + count)] = scales
    slopes = LevelSlopes(
        factor=f,
        centres=means / scales * is_centred,
        transform=transform,
        exists=np.ones((count, n_levels), dtype=bool),
        slack=np.zeros((count, n_levels)),
    )

    gram = _gram(passes, basis, slopes, weights)
    squares = gram.diagonal().T[1:].copy()
    if not is_centred and len(absorbed.levels) > 1:
        _require_variation(basis, f, squares, weights * means**2)
    spreads = np.sqrt(squares) / scales
    lengths = np.hypot(spreads, np.sqrt(weights) * slopes.centres)
    roundings = lengths * basis.plan.precisions[variables, None]
    for _ in range(count + _SPARE_PASSES):
        gram[0, 1:] *= is_centred
        gram[1:, 0] *= is_centred
        pivots, is_settled = _eliminate(gram, slopes, roundings)
        if is_settled:
            break
        gram = _gram(passes, basis, slopes, weights)

    sizes = np.sqrt(np.where(slopes.exists & (pivots > 0), pivots / weights, 1))
    transform /= sizes[:, None]
    root_weights = np.sqrt(weights)
    one_row = np.sqrt(absorbed.counts[absorbed.span(f)]) / root_weights
    slack = _SLACK * _carried(slopes, roundings) * one_row
    growth = (_carried(slopes, spreads) / root_weights).max(where=slopes.exists, initial=1)
    return replace(slopes, slack=slack * ~slopes.exists), float(growth)


def _carried(slopes: LevelSlopes, lengths: Array) -> Array:
    """The most that parts of these lengths, one in each x, may come to in each u."""
    return np.einsum("jil,il->jl", abs(slopes.transform[:, 1:]), lengths)


def _eliminate(gram: Array, slopes: LevelSlopes, roundings: Array) -> tuple[Array, bool]:
    """Takes from each u its part along the earlier ones, changing `gram` and `slopes` in place.

    Returns each new u's sum of squares, and whether those can be trusted.
    """
    before = gram.diagonal().T[1:].copy()
    slopes.exists[before <= _carried(slopes, roundings) ** 2] = False
    transform = slopes.transform
    for i in range(len(transform)):
        pivot = gram[i, i]
        is_usable = pivot > 0
        if i:
            is_usable = slopes.exists[i - 1] & (pivot > _LEAST_PIVOT * before[i - 1])
        for j in range(i + 1, len(gram)):
            share = np.divide(gram[j, i], pivot, out=np.zeros_like(pivot), where=is_usable)
            gram[j, i + 1 :] -= share * gram[i, i + 1 :]
            if i:
                transform[j - 1] -= share * transform[i - 1]
            else:
                transform[j - 1, 0] -= share
    pivots = gram.diagonal().T[1:]
    return pivots, bool((pivots >= _SETTLED * before)[slopes.exists].all())


def _gram(passes: Passes, basis: Basis, slopes: LevelSlopes, weights: Array) -> Array:
    """Σ w v vᵀ in each level, for v = (1, u)."""
    size = 1 + len(slopes.centres)
    later, earlier = (each[1:] for each in np.tril_indices(size))

    def products(x: list[Array], codes: Array) -> Iterator[Array | None]:
        u = slopes.remainders(x, codes)
        for j, i in zip(later, earlier, strict=True):
            yield u[j - 1] * u[i - 1] if i else u[j - 1]

    sums = _level_sums(passes, basis, slopes.factor, (len(later), len(weights)), products)
    gram = np.empty((size, size, len(weights)))
    gram[0, 0] = weights
    gram[later, earlier] = gram[earlier, later] = sums
    return gram


def _level_sums(
    passes: Passes,
    basis: Basis,
    f: int,
    shape: tuple[int, int],
    columns: Callable[[list[Array], Array], Iterator[Array | None]],
) -> Array:
    """A pass for the weighted sums in each level of some `columns` of x. None is one of ones."""

    def add(sums: Array, rows: Rows) -> Array:
        for start in range(0, rows.count, _ROWS_AT_ONCE):
            window = slice(start, start + _ROWS_AT_ONCE)
            codes = rows.absorbed[f].codes[window]
            x = slope_variables(basis.plan, f, rows, window)
            for total, column in zip(sums, columns(x, codes), strict=True):
                if rows.weights is not None:
                    weights = rows.weights[window] * basis.packing.weight_scale
                    column = weights if column is None else weights * column
                add_pairs(codes, None, column, total[:, None])
        return sums

    return accumulate(passes, lambda: np.zeros(shape), add, operator.add)


def _require_variation(basis: Basis, f: int, squares: Array, of_means: Array) -> None:
    """Refuse a slope without an effect, if its x is as good as constant in every level."""
    factor = basis.plan.absorbed[f]
    is_flat = (squares - of_means < _LEAST_VARIATION * squares).all(axis=1)
    if is_flat.any():
        x = factor.slopes[is_flat.argmax()].text
        with_effects = replace(factor, has_effects=True).name
        raise DataError(
            f"In {factor.name}, {x} hardly varies within a level, beside its distance from 0, so "
            "lines through 0 cannot be told from the other effects. Give each level its own effect "
            f"too, as {with_effects}, or measure {x} from a nearer origin."
        )
