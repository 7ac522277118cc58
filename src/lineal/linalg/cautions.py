"""Says in plain words what a factorisation found: redundancy, near-collinearity, lost digits."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lineal.design import Coded
from lineal.kernels import Array
from lineal.linalg.accuracy import Accuracy
from lineal.linalg.factorization import Factorization
from lineal.messages import Note, advice, listing, option
from lineal.moments import Coding, Summary

_NOTEWORTHY, _ALARMING = 1e4, 1e8
"""Variance inflation at which near-collinearity gets a note, and a warning too."""
_MOST_NOTES = 5
IN_EXTENDED = advice("fit every part again with " + option("precision", "extended"))


class _Remainder(NamedTuple):
    """What is left of a column after its fit on earlier ones: see `Factorization`."""

    in_basis: Array
    in_columns: Array
    squared_norm: float

    @classmethod
    def of(cls, factorization: Factorization, j: int, without: Sequence[int] = ()) -> "_Remainder":
        """With `without`, as if those earlier columns, in ascending order, had been removed."""
        in_basis, in_columns = factorization.remainders[j], factorization.mixes[j]
        squared_norm = factorization.norms[j]
        for k in reversed(without):
            multiple = in_columns[k]
            in_basis = in_basis - multiple * factorization.remainders[k]
            in_columns = in_columns - multiple * factorization.mixes[k]
            squared_norm += multiple**2 * factorization.norms[k]
        return cls(in_basis, in_columns, squared_norm)


def _partners(
    summary: Summary,
    coding: Coding,
    factorization: Factorization,
    j: int,
    without: Sequence[int] = (),
) -> Array:
    """The earlier columns, other than the intercept, that make up most of column j."""
    first, spreads = int(summary.plan.intercept), summary.norms[coding.leads[:j]]
    remainder = _Remainder.of(factorization, j, without)
    # In basis coordinates, a term that only undoes a shift of the origin has no share.
    shares = abs(remainder.in_basis[coding.leads[:j]]) * spreads * factorization.kept[:j]
    own = summary.norms[coding.leads[j]]
    if not first or coding.leads[j] in coding.leads[:j] or not shares[first:].any():
        lengths = np.sqrt(factorization.norms[:j]) * factorization.kept[:j]
        shares = abs(remainder.in_columns[:j]) * lengths
    return first + np.flatnonzero(shares[first:] > 1e-3 * max(shares[first:].max(initial=0), own))


def _term_of(coding: Coding, j: int) -> int:
    return bisect_right(coding.spans, j, key=lambda span: span.start) - 1


def _absorbed_texts(
    summary: Summary, coding: Coding, factorization: Factorization, left_out: Array
) -> Iterator[str]:
    """For each category that lost a level to smaller terms, whose coefficients stand for it."""
    terms, spans = summary.plan.terms, coding.spans
    absorbed: dict[int, set[int]] = defaultdict(set)
    for j in left_out[:50] if summary.plan.categories else ():
        t = _term_of(coding, j)
        if len(terms[t].factors) == 1 and isinstance(terms[t].factors[0], Coded):
            others = {_term_of(coding, k) for k in _partners(summary, coding, factorization, j)}
            absorbed[t] |= {other for other in others if len(spans[other]) < len(spans[t])}
    for t, others in absorbed.items():
        if names := listing([terms[other].name for other in sorted(others)]):
            yield (
                f"{names} cannot be told apart from {terms[t].name}, as when a term is constant "
                f"within each level. The coefficient of {names} means nothing here, and nor does "
                f"its p-value: it depends on which level was left out. Remove {names} or "
                f"{terms[t].name}."
            )


def _remedy(coding: Coding, j: int) -> str:
    """What can be done in the formula about column j, which may be only a part of its term."""
    t = _term_of(coding, j)
    term, span = coding.basis.plan.terms[t], coding.spans[t]
    remedy = f"removing the term {term.name}"
    if len(span) == 1:
        return remedy
    for factor in term.factors:
        if not isinstance(factor, Coded) and factor.size > 1 and j > span.start:
            size = "df" if factor.kind == "bs" else "degree"
            return f"a lower {size} in {factor.name}, or {remedy}"
    has_levels = any(isinstance(factor, Coded) for factor in term.factors)
    return f"merging that level with another, or {remedy}" if has_levels else remedy


def redundancy_notes(summary: Summary, coding: Coding, factorization: Factorization) -> list[Note]:
    if factorization.rank == coding.size:
        return []
    names, basis = coding.names, summary.basis
    left_out = np.flatnonzero(~factorization.kept)
    lengths = np.add.reduceat(
        abs(coding.matrix.values[0]) * summary.raw_norms[coding.matrix.indices],
        coding.matrix.starts[:-1],
    )
    texts = []
    if len(empty := left_out[lengths[left_out] == 0]):
        texts.append(
            f"Left out as redundant, being 0 in every row: {listing([names[j] for j in empty])}."
        )
    others = left_out[lengths[left_out] > 0]
    if effects := listing([factor.name for factor in summary.plan.absorbed]):
        leads = coding.leads[others]
        gone = summary.norms[leads] <= 10 * (factorization.noise + summary.error_bound)[leads]
        if gone.any():
            texts.append(
                f"Left out, as the effects of {effects} absorb all their variation: "
                f"{listing([names[j] for j in others[gone]])}."
            )
        others = others[~gone]
    if summary.n <= factorization.rank and len(others):
        texts.append(
            f"There are more columns than rows, so {listing([names[j] for j in others])} could not "
            "be estimated. " + advice("use fewer terms", "a penalty", option("solver", "pinv"))
        )
        others = others[:0]
    for j in others[:_MOST_NOTES]:
        partners = [names[k] for k in _partners(summary, coding, factorization, j)]
        variable = coding.leads[j] - 1
        plain = 0 <= variable < len(basis.low) and names[j] == basis.plan.variables[variable].name
        if plain and basis.plan.intercept and basis.low[variable] == basis.high[variable] == 1:
            cause = "it is a column of ones, and lineal adds the intercept itself"
        elif partners or effects:
            cause = f"it is a combination of {listing(partners + ['the effects'] * bool(effects))}"
        else:
            cause = "it is constant" if basis.plan.intercept else "earlier terms determine it"
        texts.append(f"{names[j]} is redundant and was left out: {cause}.")
    if len(others) > _MOST_NOTES:
        texts.append(f"Also redundant: {listing([names[j] for j in others[_MOST_NOTES:]])}.")
    texts += _absorbed_texts(summary, coding, factorization, others)
    return [Note(text, warn=True) for text in texts]


def collinearity_notes(
    summary: Summary, coding: Coding, factorization: Factorization
) -> list[Note]:
    sizes = abs(factorization.orthonormal.T)
    inflation, closeness = (sizes * sizes) @ summary.norms**2, sizes @ factorization.noise
    if max([0, *inflation.tolist()]) < _NOTEWORTHY and max([0, *closeness.tolist()]) < 0.01:
        return []
    plan, names = summary.plan, coding.names
    monomials = [set(plan.monomials[i]) for i in summary.basis.monomial_of[coding.leads]]
    kept, notes = np.flatnonzero(factorization.kept), []
    blamed: list[int] = []
    for j in kept[(inflation >= _NOTEWORTHY) | (closeness >= 0.01)].tolist():
        # An innocent column's remainder holds huge multiples of those that are nearly collinear.
        # Those that explain most of it are its real partners, and stay.
        squared_norm = factorization.norms[j]
        shares = factorization.mixes[j][blamed] ** 2 * factorization.norms[blamed]
        bystanders = [k for k, s in zip(blamed, shares, strict=True) if s < 100 * squared_norm]
        remainder = _Remainder.of(factorization, j, bystanders)
        size = abs(remainder.in_basis) / math.sqrt(remainder.squared_norm)
        inflated, near_rounding = (
            size**2 @ summary.norms**2,
            bool(size @ factorization.noise >= 0.01),
        )
        if inflated < _NOTEWORTHY and not near_rounding:
            continue
        partners = _partners(summary, coding, factorization, j, bystanders)
        blamed += [j] * (len(blamed) < 100)
        # Powers of one variable, and dummies, are close by construction, and that does no harm.
        related = len(monomials[j]) < 2 and all(monomials[k] == monomials[j] for k in partners)
        if related and not near_rounding:
            continue
        what = (
            f"a combination of {listing([names[k] for k in partners])}"
            if len(partners)
            else "constant"
        )
        effect = (
            "what sets it apart is little more than the rounding of the data"
            if near_rounding
            else f"its variance is inflated about {_round_count(inflated / 2)} times"
        )
        notes.append(
            Note(
                f"{names[j]} is nearly {what} (near-collinearity): {effect}. These coefficients "
                f"are unstable; consider {_remedy(coding, j)}.",
                warn=near_rounding or bool(inflated >= _ALARMING),
            )
        )
        if len(notes) == 50:
            break
    return sorted(notes, key=lambda note: not note.warn)[:_MOST_NOTES]


def _round_count(value: float) -> str:
    return f"{float(f'{value:.0e}'):,.0f}" if value < 1e7 else f"1e{math.log10(value):.0f}"


def accuracy_notes(
    summary: Summary, factorization: Factorization, accuracy: Accuracy
) -> list[Note]:
    if accuracy.is_enough:
        return []
    remedy = (
        "Remove nearly redundant terms, or moderate extreme weights."
        if summary.extended
        else IN_EXTENDED
    )
    notes = []
    if not accuracy.decided:
        text = "Rounding hides whether the terms left out are redundant. "
        notes.append(Note(text + remedy, warn=True))
    if accuracy.digits < 9:
        text = f"The coefficients may have as few as {int(accuracy.digits)} correct digits. "
        notes.append(Note(text + remedy, warn=True))
    elif accuracy.se_error > 1e-7:
        digits = max(0, int(-math.log10(accuracy.se_error)))
        text = f"The standard errors may have as few as {digits} correct digits"
        if summary.extended and factorization.rss < 1e-16 * accuracy.target_norm**2:
            notes.append(Note(f"{text}, since the fit is all but perfect."))
        else:
            notes.append(Note(f"{text}. " + remedy, warn=True))
    return notes
