"""The redundancies that rounding cannot have caused, along which only a penalty decides."""

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.linalg.factorization import Factorization
from lineal.linalg.factorize import factorize, factorize_quickly
from lineal.solvers.direct.redundancy import Norm, Redundancy, centred_lengths
from lineal.solvers.matrix.standard_gram import StandardGram

_CANCELS = 1e-25
"""Rounding would leave more of a column than this share, so only an exact copy leaves less."""


class Sharing:
    """A `Redundancy` in the units of θ."""

    def __init__(self, gram: StandardGram, factorization: Factorization, left_out: Array) -> None:
        self._gram = gram
        self.left_out = left_out - gram.first
        self._redundancy = Redundancy(
            gram.summary, gram.coding, factorization, left_out, penalty_norm(gram)
        )

    def shared(self, theta: DoubleDouble) -> tuple[DoubleDouble, Array]:
        """The θ of least penalty that fits as this one does, and the errors that the move adds."""
        redundancy, gram = self._redundancy, self._gram
        coef = self._as_coef(theta[0][:, None])
        change = (redundancy.shares(coef) - coef[redundancy.left_out])[:, 0]
        null = -redundancy.relations
        null[redundancy.left_out, np.arange(len(change))] = 1
        move = dd.Sparse.of(dd.promote(null[gram.first :])).times(dd.promote(change))
        errors = redundancy.doubt(coef[:, 0], np.zeros(len(coef)))[gram.first :]
        return dd.add(theta, np.ldexp(move, -gram.to_solved)), np.ldexp(errors, -gram.to_solved)

    def shortened(self, thetas: Array) -> Array:
        """The same for each column, in float64."""
        coef = self._redundancy.shortened(self._as_coef(thetas))
        return np.ldexp(coef[self._gram.first :], -self._gram.to_solved[:, None])

    def _as_coef(self, thetas: Array) -> Array:
        slopes = np.ldexp(thetas, self._gram.to_solved[:, None])
        return np.vstack([np.zeros((self._gram.first, thetas.shape[1])), slopes])


def penalty_norm(gram: StandardGram) -> Norm:
    """The norm that the penalty shrinks, for coefficients in solved units."""
    free = np.zeros(gram.first, dtype=int)
    exponents = -gram.unit_exponents - gram.to_solved
    return Norm(np.append(free + 1, gram.units), np.append(free, exponents))


def certain_redundancy(gram: StandardGram) -> Sharing | None:
    """That of redundant levels, exact copies, and columns past the number of rows; if any.

    A column that is only within rounding of the others is not among them. To a penalty, even so
    small a difference may matter.
    """
    summary, coding = gram.summary, gram.coding
    factorization = (factorize if summary.extended else factorize_quickly)(summary, coding)
    if factorization is None:
        return None
    is_certain = _is_level(gram)
    if summary.extended:
        lengths = centred_lengths(summary, coding)[:-1]
        is_certain |= factorization.norms <= (_CANCELS * lengths) ** 2
        is_certain |= factorization.rank >= summary.n
    left_out = np.flatnonzero(is_certain & ~factorization.kept)
    left_out = left_out[gram.is_live[left_out - gram.first]]
    return Sharing(gram, factorization, left_out) if len(left_out) else None


def redundant_levels(gram: StandardGram) -> Array:
    """Which columns of X are redundant because every level is kept."""
    factorization = None
    if gram.summary.plan.categories:
        factorization = factorize_quickly(gram.summary, gram.coding)
    if factorization is None:
        return np.zeros(gram.size, dtype=bool)
    return (_is_level(gram) & ~factorization.kept)[gram.first :]


def _is_level(gram: StandardGram) -> Array:
    """Which of the model's columns are a category's dummy, or that times a variable."""
    basis, leads = gram.summary.basis, gram.coding.leads
    return (basis.monomial_of[leads] <= len(basis.plan.variables)) & (leads >= basis.plan.width)
