"""`Leaders`: the best subset of each size that a search has met so far."""

from collections.abc import Iterable

import numpy as np

from lineal.kernels import Array
from lineal.solvers.subsets.candidates import Candidates, triangle_of, upper_factor

Members = tuple[int, ...]
"""The candidates in a subset."""
PERFECT = 1e-26
"""A subset that leaves under this share of the explained sum of squares leaves only rounding."""
_TIE = 1e-12
"""Subsets fit equally well, if they differ by under this share of the least RSS."""


class Leaders:
    """Its sums of squares are those beyond what all the terms leave."""

    def __init__(self, candidates: Candidates, nested: dict[int, Members], price: float) -> None:
        """Starts from `nested` subsets, each of which begins with the one before.

        The criterion is log RSS, plus `price` for each column.
        """
        self.candidates = candidates
        self._price = price
        both = np.column_stack([candidates.matrix(range(len(candidates.sizes))), candidates.target])
        self.triangle = triangle_of(both, is_raised=True)
        """The R of all the columns and then the target."""
        self.tie = _TIE * candidates.rss + PERFECT * candidates.explained
        self.subsets = dict(nested)
        self.left = np.full(len(self.triangle), np.inf)
        """What the leader of each size leaves; infinite where there is none."""
        self.left[list(nested)] = self._left_by_leading(nested[max(nested)])[list(nested)]

    def columns_of(self, members: Iterable[int]) -> Array:
        """Their places in the `triangle`."""
        edges = self.candidates.edges
        return np.array([j for i in members for j in range(edges[i], edges[i + 1])], dtype=np.intp)

    def offer(self, members: Members) -> None:
        """Makes this subset the leader of its size, if it leaves less."""
        leading = self._left_by_leading(members)
        size = len(leading) - 1
        if leading[size] < self.left[size]:
            self.left[size] = leading[size]
            self.subsets[size] = members

    def ranked(self) -> list[Members]:
        """The leaders, with the best by the criterion first."""
        scores = self._scores()
        return [self.subsets[size] for size in sorted(self.subsets, key=scores.__getitem__)]

    def needed_to_win(self) -> Array:
        """For each size, what a subset must leave less than to beat all the leaders."""
        sizes = np.arange(len(self.left))
        redundant = sizes[-1] - len(self.candidates.target)  # The criterion charges for none.
        rss = np.exp(self._scores().min() - self._price * (sizes - redundant))
        return np.minimum(self.left, rss - self.candidates.rss)

    def _scores(self) -> Array:
        with np.errstate(divide="ignore"):
            logs: Array = np.log(self.candidates.rss + self.left + self.tie)
        return logs + self._price * np.arange(len(self.left))

    def _left_by_leading(self, members: Members) -> Array:
        """What the first 0, 1, ... of their columns leave."""
        effects = upper_factor(self.triangle[:, np.append(self.columns_of(members), -1)])[:, -1]
        return np.cumsum(effects[::-1] ** 2)[::-1]
