"""Limits for new rows that were learned from the residuals of held-out ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal.design import Rows
from lineal.design.labels import combine
from lineal.design.tiles import level_codes
from lineal.kernels import Array


@dataclass(frozen=True, eq=False)
class ConformalLimits:
    """What is added to a prediction for its lower and upper limit, within each group."""

    level: float
    by: tuple[str, ...]
    """The columns whose values make the groups. Without any there is one group."""
    groups: tuple[str, ...]
    """Each group's label."""
    offsets: Array
    """A row of two for each group, in the units of the response as it is written."""
    n: int
    """The held-out rows."""
    has_new_levels: bool
    """Whether any of them had a level of a random factor that was not fitted."""

    def of_rows(self, rows: Rows) -> Array:
        """A row of two offsets for each row, whose keys are `by`; NaN in an unknown group."""
        if not self.by:
            return np.broadcast_to(self.offsets, (rows.count, 2))
        codes = level_codes(combine(rows.keys), self.groups)
        return np.where(codes[:, None] < 0, np.nan, self.offsets[np.maximum(codes, 0)])

    def encode(self) -> dict[str, Any]:
        return {
            "level": self.level,
            "by": self.by,
            "groups": self.groups,
            "offsets": self.offsets,
            "n": self.n,
            "new_levels": self.has_new_levels,
        }
