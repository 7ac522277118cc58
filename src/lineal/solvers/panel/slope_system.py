"""Solves DᵀWD a = DᵀW z where D holds slopes as well as dummies. `panel.system` has only those.

D is made of *strips*, each with a column for every level of one factor: its dummies, or those times
one slope's u. The strips of a factor are orthogonal, so the factor with the most columns has a
diagonal block, and is eliminated exactly. That leaves S = C - Bᵀ diag(1 / weights) B.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lineal.kernels import Array
from lineal.kernels.levels import level_table
from lineal.linalg.conjugate_gradients import ConjugateGradients
from lineal.solvers.panel.effects import Absorbed
from lineal.solvers.panel.pairs import Pairs
from lineal.solvers.panel.preconditioning import dense_inverse
from lineal.solvers.panel.slopes import SlopeColumn
from lineal.solvers.panel.system import FLAT, MAX_STEPS, TOLERANCE

_MOST_DENSE = 1_000
"""Up to this size S is inverted, which also gives its rank."""
_ROUNDING = 1e-14
"""That of an entry of S, as a share of the levels' weights."""
_NO_DIAGONAL = 1e-12
"""A diagonal entry of S under this share of the level's weight is the rounding of 0."""


class Strip(NamedTuple):
    """A column for each level of one factor."""

    factor: int
    rows: slice
    """Its place in a table of effects."""


def strips_of(absorbed: Absorbed) -> list[Strip]:
    """The dummies of each factor that has effects, and then every slope."""
    strips = [Strip(f, absorbed.span(f)) for f in absorbed.with_effects]
    for slopes, start in zip(absorbed.slopes, absorbed.slope_starts, strict=False):
        count, size = slopes.exists.shape
        firsts = range(start, start + count * size, size)
        strips += [Strip(slopes.factor, slice(first, first + size)) for first in firsts]
    return strips


class StripProducts:
    """The blocks of DᵀWD between the strips of different factors."""

    def __init__(self, absorbed: Absorbed) -> None:
        self.strips = strips_of(absorbed)
        self._with_effects = absorbed.with_effects
        counts = [absorbed.counts[absorbed.span(strip.factor)] for strip in self.strips]
        self._tables = {
            (a, b): Pairs([counts[a], counts[b]], weighted=True)
            for a, b in itertools.combinations(range(len(counts)), 2)
            if self.strips[a].factor != self.strips[b].factor
        }

    def add(
        self, codes: Sequence[Array], weights: Array | None, slopes: Sequence[SlopeColumn]
    ) -> None:
        """Adds some rows in place. `codes` has their levels in each factor."""
        values = [None for _ in self._with_effects] + [column.values for column in slopes]
        for (a, b), table in self._tables.items():
            product = weights
            for own in (values[a], values[b]):
                if own is not None:
                    product = own if product is None else product * own
            table.add([codes[self.strips[a].factor], codes[self.strips[b].factor]], product)

    def plus(self, other: "StripProducts") -> "StripProducts":
        both = StripProducts.__new__(StripProducts)
        vars(both).update(vars(self))
        both._tables = {key: table.plus(other._tables[key]) for key, table in self._tables.items()}
        return both

    def block(self, a: int, b: int) -> Any:
        """Dense or sparse, with a row for each level of strip a and a column for each of b."""
        if a > b:
            return self.block(b, a).T
        if (a, b) not in self._tables:
            size = self.strips[a].rows.stop - self.strips[a].rows.start
            return sparse.csr_array((size, size))
        table = self._tables[a, b]
        return table[0, 1] if table.order[0] == 0 else table[1, 0].T


class SlopeSystem:
    """As `LevelSystem`, but the constant is solved for like any other column."""

    def __init__(self, products: StripProducts, absorbed: Absorbed, weights: Array) -> None:
        """`weights` has the total weight of each level of each factor."""
        self.steps = 0
        self.converged = True
        self.method = "conjugate gradients"
        self.rank: int | None = None
        """That of D, if it is known."""
        strips = products.strips
        # A slope that does not exist has a column of zeros, whose weight may be anything.
        sizes = [weights[absorbed.span(strip.factor)] for strip in strips]
        factors = [strip.factor for strip in strips]
        main = np.bincount(factors, list(map(len, sizes))).argmax()
        own = [s for s, f in enumerate(factors) if f == main]
        others = [s for s, f in enumerate(factors) if f != main]
        self._main = [strips[s].rows for s in own]
        self._inverses = 1 / sizes[own[0]]
        places = np.arange(absorbed.size)
        self._others = np.concatenate([places[:0], *(places[strips[s].rows] for s in others)])
        exists = np.concatenate(
            [np.ones(absorbed.starts[-1], bool), *(each.exists.ravel() for each in absorbed.slopes)]
        )
        main_rank = sum(int(exists[rows].sum()) for rows in self._main)
        if not others:
            self.rank = main_rank
            return

        self._sizes = np.concatenate([sizes[s] for s in others])
        self._links = [_side_by_side([products.block(a, b) for b in others]) for a in own]
        """B, for each strip of the main factor."""
        blocks = [[sparse.csr_array(products.block(a, b)) for b in others] for a in others]
        diagonal = sparse.diags_array(self._sizes * exists[self._others])
        self._among = sparse.csr_array(sparse.block_array(blocks) + diagonal)
        self._matrix: Array | None = None
        self._growth = 1.0
        """About how much the solve magnifies the rounding of S."""
        if len(self._others) <= _MOST_DENSE:
            self.rank = main_rank + self._invert()
        else:
            self._invert_diagonal()

    def _invert(self) -> int:
        """Forms S and a generalised inverse of it, and returns its rank."""
        matrix = self._among.toarray()
        for links in self._links:
            matrix -= links.T @ (links * self._inverses[:, None])
        self._matrix = matrix
        self._inverse: Any = dense_inverse(matrix, self._sizes)
        self._growth = float(np.sqrt((self._inverse.diagonal() * self._sizes).max(initial=1)))
        return round(float((self._inverse * matrix).sum()))

    def _invert_diagonal(self) -> None:
        diagonal = self._among.diagonal()
        for links in self._links:
            diagonal -= (links * links).T @ self._inverses
        is_real = diagonal > _NO_DIAGONAL * self._sizes
        scales = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=is_real)
        self._inverse = sparse.diags_array(scales)

    def solve(self, sums: Array, lengths: Array) -> tuple[Array, Array]:
        """The effects for a table of sums, and for each column the length of their error."""
        effects = level_table(*sums.shape)
        for rows in self._main:
            np.multiply(sums[rows], self._inverses[:, None], out=effects[rows])
        if not len(self._others):
            return effects, np.zeros_like(lengths)
        right = sums[self._others]
        for rows, links in zip(self._main, self._links, strict=True):
            right -= links.T @ effects[rows]
        found, errors = self._conjugate_gradients(right, TOLERANCE * lengths)
        self._substitute(found, effects)
        return effects, errors + _ROUNDING * self._growth * np.sqrt(self._sizes @ found**2)

    def null(self, size: int) -> Array | None:
        """Random effects, for a table of that size, which add up to 0 in every fitted row."""
        if not len(self._others):
            return None
        random = np.random.default_rng(0).normal(size=(len(self._others), 1))
        goal = TOLERANCE * np.sqrt(self._sizes @ random**2)
        found, _ = self._conjugate_gradients(self._times(random), goal)
        effects = np.zeros((size, 1))
        self._substitute(found - random, effects)
        return effects[:, 0] if self.converged else None

    def _substitute(self, found: Array, effects: Array) -> None:
        """Writes the other factors' effects, and takes their part from the main factor's."""
        effects[self._others] = found
        for rows, links in zip(self._main, self._links, strict=True):
            theirs = links @ found
            theirs *= self._inverses[:, None]
            effects[rows] -= theirs

    def _times(self, x: Array) -> Array:
        """S x."""
        if self._matrix is not None:
            return self._matrix @ x
        product = self._among @ x
        for links in self._links:
            product -= links.T @ ((links @ x) * self._inverses[:, None])
        return product

    def _conjugate_gradients(self, right: Array, goals: Array) -> tuple[Array, Array]:
        """The solution for each column of `right`, and the length of its error."""
        run = ConjugateGradients(self._times, lambda x: self._inverse @ x, right)
        active = run.squares > goals**2
        steps = 0
        while active.any() and steps < MAX_STEPS:
            curvatures = run.turn()
            active &= curvatures > FLAT * (self._sizes @ run.direction**2)
            run.move(np.divide(run.squares, curvatures, out=np.zeros_like(goals), where=active))
            active &= run.squares > goals**2
            steps += 1
        self.steps += steps
        self.converged &= not active.any()
        return run.answer, np.sqrt(run.squares) * max(steps, 1)


def _side_by_side(blocks: list[Any]) -> Any:
    if any(map(sparse.issparse, blocks)):
        return sparse.csr_array(sparse.hstack(list(map(sparse.csr_array, blocks))))
    return np.hstack(blocks) if len(blocks) > 1 else blocks[0]
