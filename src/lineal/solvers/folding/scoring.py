"""Scores a fit on held-out rows, from their summary alone."""

from dataclasses import replace

import numpy as np

from lineal.design import Basis
from lineal.kernels import Array, DoubleDouble, dd
from lineal.moments import Summary, rebase

_CANCELLED = 1e-4
"""A sum of squares below this share of its terms' is formed again in double-double."""
_ROUNDING = 1e-7
"""The share of a sum of squares that may be the summary's rounding."""


def squared_errors(held: Summary, basis: Basis, residuals: DoubleDouble) -> tuple[Array, bool]:
    """The held-out rows' mean squared error, rᵀ G r / Σw, for each column r of `residuals`.

    Those are written in `basis`, which must have all the levels of these rows. The second result
    says whether the errors are as precise as they need be, or as they can be.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        held = in_basis(held, basis)
        gram = held.gram()
        rough = residuals[0]
        squares = np.einsum("ia,ia->a", rough, gram[0] @ rough)
        has_cancelled = squares < _CANCELLED * (held.norms**2 @ rough**2)
        if has_cancelled.any():
            exact = residuals[:, :, has_cancelled].swapaxes(1, 2)
            images = dd.Sparse.of(exact).times(gram)
            squares[has_cancelled] = dd.total(dd.multiply(exact, images).swapaxes(1, 2))[0]
        doubt = held.error_bound**2 @ rough**2
        is_precise = held.extended or bool((doubt <= _ROUNDING * squares).all())
        squares[squares <= 2 * doubt] = 0.0
        squares[np.isnan(squares)] = np.inf  # They overflowed.
    return squares / held.total_weight, is_precise


def in_basis(held: Summary, basis: Basis) -> Summary:
    """The summary in that basis. Its weights keep their own scale, which no mean depends on."""
    if held.basis is basis:
        return held
    return rebase(held, replace(basis, weight_exponent=held.basis.weight_exponent))
