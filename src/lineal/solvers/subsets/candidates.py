"""`Candidates`: a fit's terms as groups of columns that a subset takes or leaves whole."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

import numpy as np
from scipy.linalg import solve_triangular

from lineal.design import Numeric
from lineal.kernels import Array
from lineal.solvers.solution import Solution

SINGULAR = 1e-8
"""Unit columns count as dependent, if a combination of them is shorter than this."""
REDUNDANT = 1e-10
"""What is left of a column, as a share of its length, if others account for all of it."""


class Candidate(NamedTuple):
    """A term, or one degree of a polynomial."""

    term: int
    """Its position among the plan's terms."""
    degree: int | None
    columns: range
    """Among the model's."""
    needs: tuple[int, ...]
    """The candidates that any subset with this one must have too. They all come before it."""


class Candidates:
    """The columns and the response as short vectors with the same products as the long ones.

    Those are their coordinates in q, less any intercept's. Each candidate's columns are made
    orthonormal, and orthogonal to those that it needs, which changes no subset that is allowed.
    """

    def __init__(self, solution: Solution, by_degree: bool) -> None:
        """With `by_degree`, each degree of a ``poly`` that stands alone is a candidate."""
        factorization = solution.factorization
        assert factorization is not None
        self.members = list(_candidates(solution, by_degree))
        self.needs = np.zeros((len(self.members),) * 2, dtype=bool)
        """Whether the candidate of each row needs that of each column."""
        for i, member in enumerate(self.members):
            self.needs[i, list(member.needs)] = True
        self.rss = solution.rss
        """What all the terms together leave."""
        first = int(solution.coding.basis.plan.intercept)
        kept = factorization.kept
        lengths = np.diag(np.sqrt(factorization.norms))[:, kept]
        in_q = solve_triangular(factorization.mixes, lengths, lower=True, unit_diagonal=True).T
        # Of a constant or an absorbed column only rounding is left, which must not be scaled up.
        rounding = abs(factorization.remainders) @ factorization.noise
        in_q[:, ~kept & (np.linalg.norm(in_q[first:], axis=0) <= rounding)] = 0
        self.target: Array = factorization.effects[kept][first:]
        self._blocks: list[Array] = []
        for member in self.members:
            own = in_q[first:, member.columns]
            block = orthonormal(own, beside=self.matrix(member.needs))
            self._blocks.append(block[:, block.any(axis=0)])
        self.sizes = np.array([block.shape[1] for block in self._blocks], dtype=np.int64)
        """Each one's columns, less those that are redundant in any subset, as an empty cell is."""
        self.edges = np.append(0, np.cumsum(self.sizes))
        """Where each one's columns start in the `matrix` of them all, and last its width."""

    @property
    def explained(self) -> float:
        """The sum of squares of all the terms together."""
        return float(self.target @ self.target)

    def matrix(self, subset: Iterable[int]) -> Array:
        """The columns of these candidates."""
        return np.hstack([np.empty((len(self.target), 0)), *(self._blocks[i] for i in subset)])


def triangle_of(columns: Array, is_raised: bool) -> Array:
    """The square R of unit columns and a target, which comes last.

    If it `is_raised`, dependent columns are made just independent, so that in any order a QR finds
    nothing for the last of them to explain.
    """
    size = columns.shape[1]
    below = np.zeros((size, size))
    longer = np.vstack([columns, below])
    if is_raised and np.linalg.svd(longer[:, :-1], compute_uv=False).min(initial=1) < SINGULAR:
        longer[-size:-1, :-1] = SINGULAR * np.eye(size - 1)
    return upper_factor(longer)


def upper_factor(columns: Array) -> Array:
    """The R of a QR, for a matrix or a stack of them."""
    return cast(Array, np.linalg.qr(columns, mode="r"))


def without(basis: Array, columns: Array) -> Array:
    """The columns less their projection on an orthonormal basis. Twice takes out the rounding."""
    for _ in range(2):
        columns = columns - basis @ (basis.T @ columns)
    return columns


def orthonormal(columns: Array, beside: Array | None = None) -> Array:
    """Gram-Schmidt on the columns, after those `beside` them. A redundant one becomes 0."""
    start = 0 if beside is None else beside.shape[1]
    basis = np.array(columns if beside is None else np.hstack([beside, columns]), order="F")
    for j, column in enumerate(basis.T):
        rest = without(basis[:, :j], column)
        length = np.linalg.norm(rest)
        basis[:, j] = rest / length if length > REDUNDANT * np.linalg.norm(column) else 0
    return basis[:, start:]


def _candidates(solution: Solution, by_degree: bool) -> Iterator[Candidate]:
    """In the order of the terms, in which an interaction follows its parts."""
    plan = solution.coding.basis.plan
    earlier: list[frozenset[object]] = []
    for t, (term, span) in enumerate(zip(plan.terms, solution.coding.spans, strict=True)):
        parts = frozenset(each if isinstance(each, Numeric) else each[0] for each in term.factors)
        needs = tuple(i for i, own in enumerate(earlier) if own < parts) if len(parts) > 1 else ()
        first = term.factors[0]
        is_poly = isinstance(first, Numeric) and first.kind in ("poly", "raw_poly")
        if not (by_degree and is_poly and len(parts) == 1):
            earlier.append(parts)
            yield Candidate(t, None, span, needs)
            continue
        start = len(earlier)
        for i in range(len(span)):
            earlier.append(parts)
            yield Candidate(t, i + 1, span[i : i + 1], tuple(range(start, start + i)))
