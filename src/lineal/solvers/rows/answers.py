"""What a route that works on the rows returns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lineal.kernels import Array
from lineal.solvers.rows.refinement import Checked


class RowAnswers(NamedTuple):
    """Checked coefficients in the operator's units, with a row or an entry for each target."""

    slopes: Array
    intercepts: Array
    rss: Array
    digits: Array
    iterations: int = 0
    rank: int | None = None
    """That of the centred columns, if an unpenalised fit found it."""
    gaps: Array | None = None
    """A lasso's duality gaps."""

    @classmethod
    def of(cls, checked: Sequence[Checked], iterations: int = 0) -> "RowAnswers":
        """The answers that refinement gave, one for each target."""
        return cls(
            slopes=np.array([each.coef[0] for each in checked]),
            intercepts=np.array([each.gradient.intercept for each in checked]),
            rss=np.array([each.gradient.rss for each in checked]),
            digits=np.array([each.digits for each in checked]),
            iterations=iterations,
        )

    @classmethod
    def joined(cls, parts: Sequence["RowAnswers"], places: Sequence[Array]) -> "RowAnswers":
        """Several parts as one. `places` says which targets each part answers for."""
        if len(parts) == 1:
            return parts[0]
        order = np.argsort(np.concatenate(places))

        def gathered(name: str) -> Array:
            return np.concatenate([getattr(part, name) for part in parts])[order]

        return cls(
            slopes=gathered("slopes"),
            intercepts=gathered("intercepts"),
            rss=gathered("rss"),
            digits=gathered("digits"),
            iterations=max(part.iterations for part in parts),
            gaps=None if parts[0].gaps is None else gathered("gaps"),
        )
