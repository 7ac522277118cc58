"""Chooses alpha by cross-validation, from the folds' summaries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from lineal.errors import DataError
from lineal.kernels.arrays import Array, DoubleDouble
from lineal.messages import Note, listing
from lineal.moments.merging import merge
from lineal.moments.rebasing import rebase
from lineal.moments.summary import Summary
from lineal.solvers.fitted_penalty import Path
from lineal.solvers.penalized.folds import complements, squared_errors
from lineal.solvers.penalized.lasso import GAP, lasso_path
from lineal.solvers.penalized.penalties import CV
from lineal.solvers.penalized.quadratic import Quadratic, quadratic_of
from lineal.solvers.penalized.ridge import ridge_path

_STEPS = 100


@dataclass(frozen=True)
class PenaltySpec:
    """All of a penalty but its alpha."""

    l1_ratio: float
    standardize: bool = False
    positive: bool = False

    def path(self, quadratic: Quadratic, alphas: Array) -> tuple[DoubleDouble, float]:
        """A column of θ for each of the falling alphas, and the worst duality gap."""
        if self.l1_ratio or self.positive:
            return lasso_path(quadratic, alphas, self.l1_ratio, self.positive)
        return ridge_path(quadratic, alphas), 0.0


class HeldOut(NamedTuple):
    """One fold's mean squared error at each alpha, in units of 4**exponent."""

    errors: Array
    exponent: int
    gap: float
    precise: bool


class Tuned(NamedTuple):
    total: Summary
    alpha: float
    path: Path
    notes: list[Note]
    precise: bool


def held_out(training: Summary, held: Summary, shape: PenaltySpec, alphas: Array) -> HeldOut:
    """A level that only the held-out rows have gets the coefficient 0, as its dummy would."""
    levels = tuple(
        (*ours, *sorted(set(theirs) - set(ours)))
        for ours, theirs in zip(training.basis.levels, held.basis.levels, strict=True)
    )
    if levels != training.basis.levels:
        training = rebase(training, replace(training.basis, levels=levels))
    quadratic = quadratic_of(training, shape.standardize)
    thetas, gap = shape.path(quadratic, alphas)
    errors, precise = squared_errors(held, training.basis, quadratic.solved(thetas)[1])
    return HeldOut(errors, int(quadratic.coding.exponents[-1]), gap, precise)


def tune(parts: Sequence[Summary], shape: PenaltySpec, cv: CV) -> Tuned:
    """The folds' errors are averaged by their weight, and the standard error is that mean's.

    Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, section 7.10.
    """
    total = reduce(merge, parts)
    quadratic = quadratic_of(total, shape.standardize)
    alphas = alpha_grid(quadratic, shape.l1_ratio)
    folds = [held_out(*pair, shape, alphas) for pair in zip(complements(parts), parts, strict=True)]

    heavy = total.basis.weight_exponent
    weights = [np.ldexp(part.total_weight, part.basis.weight_exponent - heavy) for part in parts]
    with np.errstate(over="ignore", invalid="ignore"):
        errors = np.array(
            [np.ldexp(f.errors, 2 * (f.exponent - quadratic.exponent)) for f in folds]
        )
        mse = np.average(errors, axis=0, weights=weights)
        se = np.sqrt(np.average((errors - mse) ** 2, axis=0, weights=weights) / (len(parts) - 1))
        best = int(mse.argmin())
        simplest = int((mse <= mse[best] + np.nan_to_num(se[best])).argmax())
        mse, se = np.ldexp([mse, se], 2 * quadratic.exponent)

    thetas, gap = shape.path(quadratic, alphas)
    solved, excess = (
        quadratic.solved(thetas)[0][0].T,
        quadratic.strengths(alphas, shape.l1_ratio)[2],
    )
    coef = np.array(list(map(quadratic.in_user_units, solved, excess)))
    marks = float(alphas[best]), float(alphas[simplest])
    path = Path(alphas, coef, mse, se, *marks, len(parts), cv.rule)

    notes = _level_notes(parts, total)
    if len(parts) < cv.folds:
        empty = cv.folds - len(parts)
        notes.append(Note(f"{empty:,} of the {cv.folds:,} folds had no usable rows.", warn=True))
    if (gap := max(gap, *(fold.gap for fold in folds))) > GAP:
        notes.append(unconverged_note(gap, "Some fits of the cross-validation"))
    if best == len(alphas) - 1 and cv.rule == "min":
        notes.append(Note("The least alpha tried was the best, so the penalty may not be needed."))
    return Tuned(total, marks[cv.rule == "1se"], path, notes, all(f.precise for f in folds))


def alpha_grid(quadratic: Quadratic, l1_ratio: float) -> Array:
    """Even steps in log alpha, from where every coefficient is (all but) 0 to where none is held.

    The lasso's start is the largest abs(xⱼᵀy) / (Σw l1_ratio). The end allows for the column of
    least spread, which needs the least penalty.
    """
    live = quadratic.gram.diagonal() > 0
    if not live.any() or not quadratic.cross[:-1].any():
        return np.geomspace(1, 1e-4, _STEPS)
    units = (quadratic.unit_exponents - np.log2(quadratic.units))[live]
    spreads = units + np.log2(quadratic.gram.diagonal()[live]) / 2
    # With more columns than rows, the end of the path only interpolates, and slowly.
    depth = np.log2(1e-4 if quadratic.summary.n > live.sum() else 1e-2)
    top, bottom = 2 * spreads.max() + np.log2(1e3 * live.sum()), 2 * spreads.min() + 1.5 * depth
    if l1_ratio:
        with np.errstate(divide="ignore"):
            largest = (np.log2(abs(quadratic.cross[:-1][live])) + units).max() + quadratic.exponent
        # The slight addition keeps rounding from letting a coefficient in at the first alpha.
        start, end = largest - np.log2(l1_ratio) + 1e-11, largest + depth - np.ptp(spreads)
        top = start if l1_ratio >= 1e-3 else min(start, max(top, largest + 10))
        bottom = end if l1_ratio == 1 else min(end, 2 * spreads.min() + depth)
    if top < -1000 or bottom > 1000:
        raise DataError(
            f"The alpha for this data is near 1e{(top + bottom) * 0.1505:.0f}, which float64 "
            "cannot hold. Use standardize=True, or change the units of the columns."
        )
    return np.exp2(np.linspace(min(top, 1020), max(bottom, -1020), _STEPS))


def unconverged_note(gap: float, what: str) -> Note:
    return Note(
        f"{what} did not converge: the duality gap is {gap:.1e} of the response's mean square, "
        f"not {GAP:.0e}. Remove nearly redundant terms, or use L1L2 with an l1_ratio below 1.",
        warn=True,
    )


def _level_notes(parts: Sequence[Summary], total: Summary) -> list[Note]:
    notes = []
    for c, category in enumerate(total.plan.categories):
        seen, shared = set[str](), set[str]()
        for part in parts:
            shared |= seen.intersection(part.basis.levels[c])
            seen.update(part.basis.levels[c])
        if lone := [repr(level) for level in total.basis.levels[c] if level not in shared]:
            text = (
                f"{category.name} has levels that are in one fold only, and so absent from its "
                f"training rows: {listing(lone)}. In choosing alpha, they were predicted with a "
                "coefficient of 0. Group rare levels to avoid that."
            )
            notes.append(Note(text, warn=True))
    return notes
