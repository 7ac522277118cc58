"""The model's columns, which every window shares, as products of variables and indicators."""

from typing import NamedTuple

import numpy as np
import polars as pl

from lineal.design import Coded, Labels, Levels, Monomial, Numeric, Plan, Rows
from lineal.errors import DataError, FormulaError
from lineal.formula import Formula
from lineal.kernels import Array
from lineal.kernels.windows import Columns
from lineal.linalg.rank import TAU
from lineal.moments import Coding, code
from lineal.moments.accumulate import summarize
from lineal.solvers.direct.bulk import padded, shiftable, variables_of, without

MAX_TERMS = 200
"""Each term adds two numbers to every row of the result, and the work grows as their cube."""


_SURELY_REDUNDANT = 0.7
"""The share of the rank rule's limit under which the kernel may decide alone: it measures a
remainder a little differently from `fit`."""


def refuse_learned(formula: Formula) -> None:
    """Refuse a term whose values in one row depend on the other rows."""
    for factor in (*formula.responses, *(f for term in formula.terms for f in term.factors)):
        x = factor.expression.text
        if factor.kind in ("center", "scale"):
            raw = f"{x} itself"
        elif factor.kind == "bs" or (factor.kind == "poly" and not factor.raw):
            raw = f"poly({x}, {factor.degree}, raw=True)"
        else:
            continue
        raise FormulaError(
            f"{factor.name} is learned from all the rows, so each window would see the future. "
            f"Use {raw}, which loses no digits here."
        )


class WindowTerms(NamedTuple):
    """The model's columns. The kernel's variables are the predictors, `indicators`, the target."""

    names: tuple[str, ...]
    levels: Levels
    indicators: list[tuple[int, int]]
    """A category, and one of its levels."""
    columns: Columns
    coding: Coding
    """Only its names, parts and references mean anything."""

    def skipped(self, present: list[Array]) -> Array:
        """The terms that `fit` would not have on a window, given which levels each window has.

        Where the first level is absent, the first that is present becomes the reference.
        """
        plan = self.coding.basis.plan
        references = self.coding.references
        skipped = np.zeros((len(present[0]), len(self.names)), dtype=bool)
        firsts = [has.argmax(axis=1) for has in present]
        columns = (parts for term in plan.terms for parts in self.coding.parts(term))
        for j, parts in enumerate(columns, plan.intercept):
            for factor, level in parts:
                if isinstance(factor, Coded):
                    c = factor.category
                    skipped[:, j] |= ~present[c][:, level]
                    is_contrasted = not factor.all_levels and references[c] is not None
                    if is_contrasted and not plan.categories[c].reference:
                        skipped[:, j] |= firsts[c] == level
        return skipped


def terms_of(plan: Plan, levels: Levels, penalized: bool) -> WindowTerms:
    """The columns for all the `levels` of the data. A penalised fit has a dummy for every one."""
    if max((len(plan.terms), *map(len, levels))) > MAX_TERMS + 1:
        raise _too_many()
    coding = code(summarize(plan, _every_level(plan, levels), extended=True), all_levels=penalized)
    if coding.size > MAX_TERMS:
        raise _too_many()
    # Each column is a product of variables, among which a level's indicator is one.
    indicators: dict[tuple[int, int], int] = {}
    monomials: list[Monomial] = [()]
    for parts in (parts for term in plan.terms for parts in coding.parts(term)):
        found = [v for f, i in parts if isinstance(f, Numeric) for v in variables_of(f, i)]
        for key in ((f.category, i) for f, i in parts if isinstance(f, Coded)):
            found.append(indicators.setdefault(key, plan.n_predictors + len(indicators)))
        monomials.append(tuple(sorted(found)))
    target = plan.n_predictors + len(indicators)
    monomials.append((target,))

    shifted = shiftable(monomials[not plan.intercept :]) - set(indicators.values())
    if penalized:  # it acts on the model's own coefficients, so a shift may move only the intercept
        shifted -= {v for monomial in monomials if len(monomial) > 1 for v in monomial}
    numeric = [[v for v in monomial if v < plan.n_predictors] for monomial in monomials]
    # The rank rule allows a power or product far less rounding than its unshifted size suggests.
    is_crude = any(len(found) > 1 and not shifted.issuperset(found) for found in numeric)
    columns = Columns(
        factors=padded(monomials),
        shifted=np.isin(np.arange(target + 1), list(shifted)),
        steps=_steps(monomials, shifted),
        precisions=np.array([plan.precisions[found].max(initial=TAU) for found in numeric]),
        intercept=plan.intercept,
        below=0.0 if is_crude else _SURELY_REDUNDANT,
    )
    return WindowTerms(coding.names, levels, list(indicators), columns, coding)


def _every_level(plan: Plan, levels: Levels) -> Rows:
    """Rows whose coding has the names that all the data would give."""
    count = 2 * max(map(len, levels), default=1)
    labels = (
        Labels(np.arange(count, dtype=np.int32) % len(names), pl.Series(names)) for names in levels
    )
    return Rows((np.zeros(count),) * len(plan.variables), count, tuple(labels))


def _steps(monomials: list[Monomial], shifted: set[int]) -> Array:
    """Horner's rule for moving a polynomial's origin, one variable after another."""
    steps = [
        (j, monomials.index(without(monomial, v)), v, monomial.count(v) == 1)
        for v in sorted(shifted)
        for done in range(max(monomial.count(v) for monomial in monomials))
        for j, monomial in reversed(list(enumerate(monomials)))
        if monomial.count(v) > done
    ]
    return np.array(steps, dtype=np.int32).reshape(-1, 4)


def _too_many() -> DataError:
    return DataError(
        f"The formula has more than {MAX_TERMS} terms, counting each level of a category, which "
        "is too many to give for every row. Use fewer, or make a category the groups."
    )
