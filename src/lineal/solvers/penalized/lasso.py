"""Lasso and elastic-net coefficients from a summary: in float64, then to its last digits."""

from typing import NamedTuple

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.kernels.elastic_net import duality_gap, on_gram
from lineal.messages import Note, advice, option
from lineal.solvers.penalized.newton import (
    descent_at,
    factor_exactly,
    factor_quickly,
    is_negligible,
)
from lineal.solvers.penalized.quadratic import Quadratic

GAP = 1e-12
"""The duality gap to reach, as a share of the target's mean square."""
_JITTER = 1e-11


class Minimum(NamedTuple):
    """Where a search for the least objective ended."""

    theta: DoubleDouble
    gap: float
    """The duality gap, as a share of the target's mean square."""
    iterations: int

    @property
    def converged(self) -> bool:
        return self.gap <= GAP


def lasso(quadratic: Quadratic, l1: Array, l2: Array, positive: bool) -> Minimum:
    """The minimum, to all the digits that the summary holds."""
    # Where the minimum is not unique, whole sweeps lead to the one that other tools find.
    [rough] = _in_float64(quadratic, l1[None], l2[None], positive, sweeps=500)
    return (
        _finish(quadratic, l1, l2, positive, rough)
        if rough.iterations
        else rough._replace(iterations=1)
    )


def lasso_path(
    quadratic: Quadratic, alphas: Array, l1_ratio: float, positive: bool
) -> tuple[DoubleDouble, Array]:
    """A column of θ for each of the falling alphas, and the duality gap of each."""
    l1, l2, _ = quadratic.strengths(alphas, l1_ratio)
    found = [
        rough if rough.converged else _finish(quadratic, l1[i], l2[i], positive, rough)
        for i, rough in enumerate(_in_float64(quadratic, l1, l2, positive))
    ]
    return np.stack([each.theta for each in found], axis=2), np.array([each.gap for each in found])


def _in_float64(
    quadratic: Quadratic, l1: Array, l2: Array, positive: bool, sweeps: int = 1
) -> list[Minimum]:
    gram, cross, thetas = quadratic.gram, quadratic.cross, np.zeros((len(l1), 2, quadratic.size))
    if not cross[-1] or not quadratic.size:
        return [Minimum(theta, 0.0, 0) for theta in thetas]
    found = on_gram(gram, cross, l1, l2, thetas[0, 0], positive, GAP * cross[-1], sweeps)
    thetas[:, 0], gaps = found.coef, (found.gaps / cross[-1]).tolist()
    return [Minimum(*pair, found.iterations) for pair in zip(thetas, gaps, strict=True)]


def _finish(quadratic: Quadratic, l1: Array, l2: Array, positive: bool, rough: Minimum) -> Minimum:
    theta, error_bound, steps = rough.theta.copy(), quadratic.error_bound, 0
    signs = np.sign(theta[0])
    barred = quadratic.gram.diagonal() == 0
    while True:
        descent, rss = descent_at(quadratic, l2, theta)
        # What the summary's rounding, and the penalty's own, leave unknown about the gradient.
        noise = error_bound[:-1] * (error_bound[:-1] @ abs(theta[0]) + error_bound[-1]) + 1e-15 * l1
        if steps:
            excess = np.where(
                (signs != 0) | barred, 0, (descent[0] if positive else abs(descent[0])) - l1
            )
            if not (excess > 4 * noise).any() or steps > 200 + 20 * quadratic.size:
                break
            entering = int((excess - 4 * noise).argmax())
            signs[entering] = np.sign(descent[0, entering])
        before, is_first = theta[0].copy(), not steps
        steps += _descend(quadratic, l1, l2, theta, signs, noise)
        if not is_first:  # an entry that changes nothing was rounding, and would recur for ever
            barred[entering] |= np.array_equal(before, theta[0])
    allowance = 4 * noise + 1e-17 * (1 + abs(theta[0]).sum())
    gap = duality_gap(rss, theta[0], descent[0], l1, allowance, positive) / quadratic.cross[-1]
    found = Minimum(theta, gap, rough.iterations + steps)
    return rough if rough.converged and not found.converged else found


def _descend(
    quadratic: Quadratic, l1: Array, l2: Array, theta: DoubleDouble, signs: Array, noise: Array
) -> int:
    """Minimise with the `signs` fixed, dropping each coefficient that reaches 0. Works in place."""
    steps, attempts, exact = 0, 0, None
    while len(active := np.flatnonzero(signs)):
        steps += 1
        descent = dd.add(descent_at(quadratic, l2, theta)[0], dd.promote(-l1 * signs))[:, active]
        if (abs(descent[0]) <= noise[active]).all() or attempts == 14:
            break
        if attempts == 0:
            quick, exact = factor_quickly(quadratic, l2, active, _JITTER), None
        if exact is None and (attempts == 8 or quick.failed):
            exact = factor_exactly(quadratic, l2, active)
        attempts += 1
        step, reach = (exact or quick).step(descent), 1.0
        if exact is not None:
            # Along a redundant direction the objective is linear: go until a coefficient is 0.
            null = exact.mixes[:, ~exact.kept]
            slopes = dd.Sparse.of(null).times(descent)[0] if null.size else np.zeros(0)
            for i in np.flatnonzero(abs(slopes) > 4 * abs(null[0]) @ noise[active]):
                direction = null[:, i] * np.sign(slopes[i])
                if (direction[0] * signs[active] < -1e-13 * abs(direction[0]).max()).any():
                    step, reach = direction, np.inf
                    break
        shrinking = np.flatnonzero(step[0] * signs[active] < 0)
        with np.errstate(over="ignore"):
            distances = abs(theta[0, active[shrinking]] / step[0, shrinking])
        length = min(reach, distances.min(initial=np.inf))
        theta[:, active] = dd.add(
            theta[:, active], dd.multiply(step, dd.promote(np.full(1, length)))
        )
        if len(leaving := active[shrinking[distances <= length]]):
            theta[:, leaving], signs[leaving], attempts = 0, 0, 0
        elif is_negligible(step, theta):
            break
    return max(steps, 1)


def unconverged_note(what: str = "The penalised fit") -> Note:
    text = f"{what} did not converge: the duality gap shows that the minimum may be lower. "
    remedy = advice("remove nearly redundant terms", "use " + option("l1_ratio", 0.9))
    return Note(text + remedy, warn=True)
