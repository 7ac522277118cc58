"""Chooses alpha by cross-validation, from the folds' summaries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lineal.errors import DataError
from lineal.kernels import Array, DoubleDouble
from lineal.linalg.precision import with_enough_precision
from lineal.messages import Note, advice, listing, option
from lineal.moments import Summary, rebase
from lineal.solvers import PenaltyPath
from lineal.solvers.penalized.folds import Fold, Folds, squared_errors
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
    """How one fold's fits at each alpha did on its held-out rows."""

    errors: Array
    """The mean squared errors, in units of 4**exponent."""
    exponent: int
    gap: float
    rows: Summary


class Tuned(NamedTuple):
    """The alpha that cross-validation chose, and how."""

    alpha: float
    path: PenaltyPath
    notes: list[Note]


def held_out(
    fold: Fold, spec: PenaltySpec, alphas: Array, summed: bool = False, response: int = 0
) -> HeldOut:
    """`summed` alphas go with RSS, as scikit-learn's ridge has them, and not with its mean."""

    def attempt(extended: bool) -> tuple[HeldOut, bool]:
        training, held = (part.summary(extended).for_response(response) for part in fold[1:])
        # A level that only the held-out rows have gets the coefficient 0, as its dummy would.
        levels = tuple(
            (*ours, *sorted(set(theirs) - set(ours)))
            for ours, theirs in zip(training.basis.levels, held.basis.levels, strict=True)
        )
        if levels != training.basis.levels:
            training = rebase(training, replace(training.basis, levels=levels))
        quadratic = quadratic_of(training, spec.standardize)
        thetas, gap = spec.path(quadratic, alphas / (training.weight if summed else 1))
        errors, precise = squared_errors(held, training.basis, quadratic.solved(thetas)[1])
        return HeldOut(errors, int(quadratic.coding.exponents[-1]), gap, held), precise

    return with_enough_precision(attempt)[0]


def tune(folds: Folds, spec: PenaltySpec, cv: CV) -> Tuned:
    """The folds' errors are averaged by their weight, and the standard error is that mean's.

    Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, section 7.10.
    """
    total = folds.whole.summary()
    quadratic = quadratic_of(total, spec.standardize)
    alphas = alpha_grid(quadratic, spec.l1_ratio)
    found = [held_out(fold, spec, alphas) for fold in folds]
    parts, heavy = [each.rows for each in found], total.basis.weight_exponent
    weights = [np.ldexp(part.total_weight, part.basis.weight_exponent - heavy) for part in parts]
    with np.errstate(over="ignore", invalid="ignore"):
        errors = [np.ldexp(f.errors, 2 * (f.exponent - quadratic.exponent)) for f in found]
        mse = np.average(errors, axis=0, weights=weights)
        se = np.sqrt(np.average((errors - mse) ** 2, axis=0, weights=weights) / (len(parts) - 1))
        best = int(mse.argmin())
        simplest = int((mse <= mse[best] + np.nan_to_num(se[best])).argmax())
        mse, se = np.ldexp([mse, se], 2 * quadratic.exponent)
    thetas, gap = spec.path(quadratic, alphas)
    solved, excess = quadratic.solved(thetas)[0][0].T, quadratic.strengths(alphas, spec.l1_ratio)[2]
    coef = np.array(list(map(quadratic.in_user_units, solved, excess)))
    marks = float(alphas[best]), float(alphas[simplest])
    path = PenaltyPath(alphas, coef, mse, se, *marks, len(parts), cv.rule)

    notes = _level_notes(parts, total)
    if len(parts) < cv.folds:
        empty = cv.folds - len(parts)
        notes.append(Note(f"{empty:,} of the {cv.folds:,} folds had no usable rows.", warn=True))
    if (gap := max(gap, *(each.gap for each in found))) > GAP:
        notes.append(unconverged_note(gap, "Some fits of the cross-validation"))
    if best == len(alphas) - 1 and cv.rule == "min":
        notes.append(Note("The least alpha tried was the best, so the penalty may not be needed."))
    return Tuned(marks[cv.rule == "1se"], path, notes)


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
            "cannot hold. "
            + advice("use " + option("standardize", True), "change the columns' units")
        )
    return np.exp2(np.linspace(min(top, 1020), max(bottom, -1020), _STEPS))


def unconverged_note(gap: float, what: str) -> Note:
    return Note(
        f"{what} did not converge: the duality gap is {gap:.1e} of the response's mean square, "
        f"not {GAP:.0e}. "
        + advice("remove nearly redundant terms", "use " + option("l1_ratio", 0.9)),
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
