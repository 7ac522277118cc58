"""Predicts a row whose level is new, as if that had the average effect of the fitted rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lineal.design import Basis
from lineal.design.tiles import UNSEEN
from lineal.errors import UnavailableError
from lineal.kernels import Array
from lineal.solvers import Solution
from lineal.support.messages import option


def with_average_levels(solution: Solution, vector: Array) -> tuple[Basis, Array]:
    """The basis with one more level in each category, and `vector` with that level's entries.

    Those are the averages over the other levels, each by the weight of its fitted rows. So in an
    interaction a new level has the average slope too. A matrix stands for its columns.
    """
    basis = solution.coding.basis
    plan = basis.plan
    if not plan.categories:
        return basis, vector
    if solution.summary is None:
        raise UnavailableError(
            option("unseen", "mean") + " needs each level's share of the rows, which a fit by "
            f"{solution.info.name} does not keep. Absorb the category, after a bar."
        )
    weights = solution.summary.raw_norms**2
    parts = [vector[: plan.width]]
    for b, shape in enumerate(basis.shapes):
        cells = weights[basis.span(b)].reshape(*shape, -1)[..., 0]  # those of the constant
        entries = vector[basis.span(b)].reshape(*shape, -1)
        for axis in range(len(shape)):
            shares = np.moveaxis(cells, axis, 0).reshape(shape[axis], -1).sum(axis=1) / cells.sum()
            average = np.expand_dims(np.tensordot(shares, entries, (0, axis)), axis)
            entries = np.concatenate([entries, average], axis=axis)
        parts.append(entries.reshape(-1, *vector.shape[1:]))
    longer = replace(basis, levels=tuple((*own, "") for own in basis.levels))
    return longer, np.concatenate(parts)


def averaged_codes(basis: Basis, codes: Sequence[Array]) -> list[Array]:
    """The codes in the basis of `with_average_levels`: `UNSEEN` becomes the average level."""
    pairs = zip(codes, basis.levels, strict=True)
    known = [np.where(own == UNSEEN, len(levels) - 1, np.maximum(own, 0)) for own, levels in pairs]
    return [own.astype(np.int32) for own in known]
