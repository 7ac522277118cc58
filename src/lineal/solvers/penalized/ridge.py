"""Ridge coefficients: θ = (XᵀX + diag(l2))⁻¹ Xᵀy (Hoerl and Kennard 1970)."""

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.linalg.factorization import Factorization
from lineal.linalg.factorize import factorize
from lineal.solvers.penalized.newton import (
    Exact,
    Quick,
    descent_at,
    factor_exactly,
    factor_quickly,
    is_negligible,
)
from lineal.solvers.penalized.quadratic import Quadratic


def ridge(quadratic: Quadratic, l2: Array) -> DoubleDouble:
    """Where the penalty is 0 or lost in rounding, this is its limit: the solution of least norm."""
    active = np.flatnonzero(quadratic.gram.diagonal())
    if not len(active) or not quadratic.cross[-1]:
        return np.zeros((2, quadratic.size))
    if not l2.any():
        return _unpenalised(quadratic)
    if (quick := factor_quickly(quadratic, l2, active)).least > 1e-13:
        return _refined(quadratic, l2, active, quick)
    exact = factor_exactly(quadratic, l2, active)
    theta = _refined(quadratic, l2, active, exact)
    if exact.kept.all():
        return theta
    bare = factor_exactly(quadratic, np.zeros_like(l2), active)
    null = np.zeros((np.count_nonzero(~bare.kept), quadratic.size))
    null[:, active] = bare.mixes[0, ~bare.kept]
    return _of_least_norm(quadratic, theta, null)


def ridge_path(quadratic: Quadratic, alphas: Array) -> DoubleDouble:
    """A column of θ for each alpha: from one eigendecomposition, where that keeps 9 digits."""
    l2 = quadratic.strengths(alphas, 0.0).l2
    thetas, done = np.zeros((2, quadratic.size, len(alphas))), np.zeros(len(alphas), dtype=bool)
    active = np.flatnonzero(quadratic.gram.diagonal())
    powers = quadratic.unit_exponents[active]
    if len(active) and np.ptp(powers) < 30 and abs(powers).max() < 400:
        spreads = np.ldexp(1 / quadratic.units[active], powers)
        gram = quadratic.gram[np.ix_(active, active)] * spreads * spreads[:, None]
        values, vectors = np.linalg.eigh(gram)
        done = values[0] + alphas > 1e-7 * values[-1]
        shares = (quadratic.cross[active] * spreads) @ vectors / (values + alphas[done, None])
        thetas[0][np.ix_(active, done)] = spreads[:, None] * (vectors @ shares.T)
    for i in np.flatnonzero(~done):
        if len(active) and (quick := factor_quickly(quadratic, l2[i], active)).least > 1e-8:
            thetas[0, active, i] = quick.solve(quadratic.cross[active])
        else:
            thetas[:, :, i] = ridge(quadratic, l2[i])
    return thetas


def _refined(quadratic: Quadratic, l2: Array, active: Array, system: Quick | Exact) -> DoubleDouble:
    theta, last = np.zeros((2, quadratic.size)), np.inf
    for _ in range(20):
        step = system.step(descent_at(quadratic, l2, theta)[0][:, active])
        theta[:, active] = dd.add(theta[:, active], step)
        if is_negligible(step, theta) or (size := abs(step[0]).max()) >= last:
            break
        last = size
    return theta


def _unpenalised(quadratic: Quadratic) -> DoubleDouble:
    """Least squares, under the rank rule of an ordinary fit."""
    factorization = factorize(quadratic.summary, quadratic.coding)
    first, shifts, live = quadratic.first, quadratic.shifts, quadratic.gram.diagonal() > 0
    theta = np.ldexp(factorization.coef[first:], shifts[:-1] - shifts[-1]) * live
    null = _null_vectors(quadratic, factorization, ~factorization.kept[first:])
    return _of_least_norm(quadratic, dd.promote(theta), null)


def balance_levels(
    quadratic: Quadratic, theta: DoubleDouble, factorization: Factorization, redundant: Array
) -> DoubleDouble:
    """Only the penalty settles what the `redundant` columns share, so it is done from that alone.

    Otherwise a weak penalty would need the summary in extended precision to be felt.
    """
    return _of_least_norm(
        quadratic, theta, _null_vectors(quadratic, factorization, redundant), 1e-9
    )


def _null_vectors(quadratic: Quadratic, factorization: Factorization, redundant: Array) -> Array:
    first, live = quadratic.first, quadratic.gram.diagonal() > 0
    return (
        np.ldexp(factorization.mixes[first:, first:][live & redundant], quadratic.shifts[:-1])
        * live
    )


def _of_least_norm(
    quadratic: Quadratic, theta: DoubleDouble, null: Array, noise: float = 1e-13
) -> DoubleDouble:
    """θ, moved along the rows of `null` (which change no fitted value) to the least penalty."""
    if not len(null):
        return theta
    from scipy import linalg, sparse

    # Rounding in a null vector would count for much on a column whose units are far smaller. So
    # would mixing the sums of columns that have nothing to do with each other.
    null = np.where(abs(null) > noise * abs(null).max(axis=1, keepdims=True), null, 0.0)
    pattern = sparse.csr_array(null != 0)
    links = sparse.block_array([[None, pattern], [pattern.T, None]])
    groups = sparse.csgraph.connected_components(links, directed=False)[1]
    for group in np.unique(groups[: len(null)]):
        at = np.flatnonzero(groups[len(null) :] == group)
        vectors, powers = null[groups[: len(null)] == group][:, at].T, quadratic.unit_exponents[at]
        weights = np.ldexp(quadratic.units[at], np.maximum(powers.min() - powers, -900))
        vectors = vectors / abs(vectors * weights[:, None]).max(axis=0)
        # Householder QR with pivoting, heavy rows first, is accurate whatever the weights.
        order = np.argsort(-weights)
        q, r, pivots = linalg.qr(
            (vectors * weights[:, None])[order], mode="economic", pivoting=True
        )
        for _ in range(2):
            amounts = linalg.solve_triangular(r, (theta[0, at] * weights)[order] @ q)
            theta[:, at] = dd.add(theta[:, at], dd.promote(-vectors[:, pivots] @ amounts))
    return theta
