"""Chooses alpha by cross-validation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lineal.design import Levels, RowCounts, Selection
from lineal.errors import DataError
from lineal.kernels import Array, DoubleDouble
from lineal.linalg.precision import with_enough_precision
from lineal.messages import Note, advice, listing, option
from lineal.moments import Summary, rebase
from lineal.passes import PastRows, Running
from lineal.solvers import PenaltyPath, Problem
from lineal.solvers.matrix.columns import Columns
from lineal.solvers.penalized.by_rows import PATH_GAP, ByRows
from lineal.solvers.penalized.folds import Fold, Folds, squared_errors
from lineal.solvers.penalized.lasso import GAP, lasso_path, unconverged_note
from lineal.solvers.penalized.penalties import CV, PenaltySpec
from lineal.solvers.penalized.quadratic import Quadratic, quadratic_of
from lineal.solvers.penalized.ridge import ridge_path
from lineal.solvers.penalized.splits import Listed, Partition

_STEPS = 100


class HeldOut(NamedTuple):
    """How one fold's fits at each alpha did on its held-out rows."""

    errors: Array
    """The mean squared errors, in units of 4**exponent."""
    exponent: int
    converged: bool
    weight: float
    variance: float
    """Of the response."""
    levels: Levels = ()


class Tuned(NamedTuple):
    """The alpha that cross-validation chose, and how."""

    alpha: float
    path: PenaltyPath
    notes: list[Note]


def folds_by_rows(
    route: ByRows, selection: Selection, counts: RowCounts, split: Partition | Listed
) -> Folds:
    """The folds of the rows that the route holds, whose fits go the same way."""
    rows = route.columns.rows
    if route.columns.is_sparse:
        rows = replace(rows, values=(rows.values[0].tocsr(), rows.values[1]))
    held = PastRows(route.plan, selection, Running(route.threads), counts, lambda: iter([rows]))
    return Folds(Problem(held), split, summarized=False)


def held_out(
    fold: Fold,
    spec: PenaltySpec,
    alphas: Array,
    by_rows: bool = False,
    summed: bool = False,
    response: int = 0,
) -> HeldOut:
    """`summed` alphas go with RSS, as scikit-learn's ridge has them, and not with its mean."""
    if by_rows:
        (rows,), (other,) = (part.passes.walk("Cross-validation") for part in fold[1:])
        plan, threads = fold.training.plan, fold.training.passes.running.threads
        route = ByRows(plan, Columns(rows, plan.intercept, spec.standardize), spec, threads)
        totals = [r.count if r.weights is None else float(r.weights.sum()) for r in (rows, other)]
        if found := route.path(alphas / (totals[0] if summed else 1), response):
            y = other.values[1].reshape(other.count, -1)[:, response]
            variance = np.cov(y - y[0], aweights=other.weights, ddof=0)
            errors = route.squared_errors(found[0], other, response)
            return HeldOut(errors, 0, found[1].max() <= PATH_GAP, totals[1], float(variance))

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
        thetas, gaps = _path(quadratic, spec, alphas / (training.weight if summed else 1))
        errors, precise = squared_errors(held, training.basis, quadratic.solved(thetas)[1])
        exponent, variance = (
            int(quadratic.coding.exponents[-1]),
            held.response_variance if summed else 0.0,
        )
        return HeldOut(
            errors, exponent, gaps.max() <= GAP, held.weight, variance, held.basis.levels
        ), precise

    return with_enough_precision(attempt)[0]


def _path(quadratic: Quadratic, spec: PenaltySpec, alphas: Array) -> tuple[DoubleDouble, Array]:
    """A column of θ for each of the falling alphas, and the duality gap of each."""
    if spec.is_ridge:
        return ridge_path(quadratic, alphas), np.zeros(len(alphas))
    return lasso_path(quadratic, alphas, spec.l1_ratio, spec.positive)


def whole_path(
    whole: Summary | ByRows, spec: PenaltySpec, alphas: Array, gap: float = PATH_GAP
) -> tuple[Array, Array]:
    """A row of coefficients for each alpha, fitted on all the rows; and the duality gap of each."""
    if isinstance(whole, ByRows):
        if (found := whole.path(alphas, gap=gap)) is None:
            raise DataError("The least alphas are too small for these columns. Give alpha a value.")
        return whole.with_intercept(found[0]), found[1]
    quadratic = quadratic_of(whole, spec.standardize)
    thetas, gaps = _path(quadratic, spec, alphas)
    solved, excess = quadratic.solved(thetas)[0][0].T, quadratic.strengths(alphas, spec.l1_ratio)[2]
    return np.array(list(map(quadratic.in_user_units, solved, excess))), gaps


def tune(folds: Folds, spec: PenaltySpec, cv: CV, route: ByRows | None = None) -> Tuned:
    """The folds' errors are averaged by their weight, and the standard error is that mean's.

    Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, section 7.10.
    """
    whole = route or folds.whole.summary()
    alphas = alpha_grid(Sizes.of(whole, spec), spec.l1_ratio)
    found = [held_out(fold, spec, alphas, route is not None) for fold in folds]
    weights, unit = [each.weight for each in found], max(each.exponent for each in found)
    with np.errstate(over="ignore", invalid="ignore"):
        errors = [np.ldexp(each.errors, 2 * (each.exponent - unit)) for each in found]
        mse = np.average(errors, axis=0, weights=weights)
        se = np.sqrt(np.average((errors - mse) ** 2, axis=0, weights=weights) / (len(found) - 1))
        best = int(mse.argmin())
        simplest = int((mse <= mse[best] + np.nan_to_num(se[best])).argmax())
        mse, se = np.ldexp([mse, se], 2 * unit)
    coef, gaps = whole_path(whole, spec, alphas)
    marks = float(alphas[best]), float(alphas[simplest])
    path = PenaltyPath(alphas, coef, mse, se, *marks, len(found), cv.rule)
    notes = _level_notes(found, whole) if isinstance(whole, Summary) else []
    if empty := cv.folds - len(found):
        notes.append(Note(f"{empty:,} of the {cv.folds:,} folds had no usable rows.", warn=True))
    if not (gaps.max() <= PATH_GAP and all(each.converged for each in found)):
        notes.append(unconverged_note("Some fits of the cross-validation"))
    if best == len(alphas) - 1 and cv.rule == "min":
        notes.append(Note("The least alpha tried was the best, so the penalty may not be needed."))
    return Tuned(marks[cv.rule == "1se"], path, notes)


class Sizes(NamedTuple):
    """What a grid of alphas depends on, as logarithms to base 2 in the units of the penalty."""

    spreads: Array
    """Of each column that varies."""
    largest: float
    """The steepest slope at b = 0: the least alpha at which the lasso keeps b at 0."""
    n: int

    @classmethod
    def of(cls, whole: Summary | ByRows, spec: PenaltySpec) -> "Sizes":
        if isinstance(whole, ByRows):
            columns = whole.columns
            n, live, units, exponent = columns.n, columns.norms > 0, np.zeros(len(columns.norms)), 0
            squares, slopes = columns.norms**2 / n, columns.transposed(columns.targets[:, 0]) / n
        else:
            quadratic = quadratic_of(whole, spec.standardize)
            n, squares, slopes = whole.n, quadratic.gram.diagonal(), quadratic.cross[:-1]
            live, units = squares > 0, quadratic.unit_exponents - np.log2(quadratic.units)
            exponent = quadratic.exponent
        with np.errstate(divide="ignore"):
            steepness = np.log2(np.maximum(slopes, 0) if spec.positive else abs(slopes)) + units
        spreads = units[live] + np.log2(squares[live]) / 2
        return cls(spreads, float(steepness[live].max(initial=-np.inf)) + exponent, n)


def alpha_grid(sizes: Sizes, l1_ratio: float) -> Array:
    """Even steps in log alpha, from where every coefficient is (all but) 0 to where none is held.

    The lasso's start is the largest abs(xⱼᵀy) / (Σw l1_ratio). The end allows for the column of
    least spread, which needs the least penalty.
    """
    spreads, largest, n = sizes
    if largest == -np.inf:
        return np.geomspace(1, 1e-4, _STEPS)
    # With more columns than rows, the end of the path only interpolates, and slowly.
    depth = np.log2(1e-4 if n > len(spreads) else 1e-2)
    top, bottom = 2 * spreads.max() + np.log2(1e3 * len(spreads)), 2 * spreads.min() + 1.5 * depth
    if l1_ratio:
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


def _level_notes(parts: Sequence[HeldOut], total: Summary) -> list[Note]:
    notes = []
    for c, category in enumerate(total.plan.categories):
        seen, shared = set[str](), set[str]()
        for part in parts:
            shared |= seen.intersection(part.levels[c])
            seen.update(part.levels[c])
        if lone := [repr(level) for level in total.basis.levels[c] if level not in shared]:
            text = (
                f"{category.name} has levels that are in one fold only, and so absent from its "
                f"training rows: {listing(lone)}. In choosing alpha, they were predicted with a "
                "coefficient of 0. Group rare levels to avoid that."
            )
            notes.append(Note(text, warn=True))
    return notes
