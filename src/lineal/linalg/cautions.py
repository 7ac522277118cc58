"""Says in plain words what a factorisation found: redundancy, near-collinearity, lost digits."""

import math

import numpy as np

from lineal.kernels import Array
from lineal.linalg.accuracy import Accuracy
from lineal.linalg.factorization import Factorization
from lineal.messages import Note, advice, listing, option
from lineal.moments import Coding, Summary

_NOTEWORTHY, _ALARMING = 1e4, 1e8
"""Variance inflation at which near-collinearity gets a note, and a warning too."""
_MOST_NOTES = 5
IN_EXTENDED = advice("fit every part again with " + option("precision", "extended"))


def _partners(summary: Summary, coding: Coding, factorization: Factorization, j: int) -> Array:
    """The earlier columns, other than the intercept, that make up most of column j."""
    first, spreads = int(summary.plan.intercept), summary.norms[coding.leads[:j]]
    # In basis coordinates, a term that only undoes a shift of the origin has no share.
    shares = abs(factorization.remainders[j, coding.leads[:j]]) * spreads * factorization.kept[:j]
    own = summary.norms[coding.leads[j]]
    if not first or coding.leads[j] in coding.leads[:j] or not shares[first:].any():
        shares = (
            abs(factorization.mixes[j, :j])
            * np.sqrt(factorization.norms[:j])
            * factorization.kept[:j]
        )
    return first + np.flatnonzero(shares[first:] > 1e-3 * max(shares[first:].max(initial=0), own))


def redundancy_notes(summary: Summary, coding: Coding, factorization: Factorization) -> list[Note]:
    if factorization.rank == coding.size:
        return []
    names, basis = coding.names, summary.basis
    left_out = np.flatnonzero(~factorization.kept)
    lengths = np.add.reduceat(
        abs(coding.matrix.values[0]) * summary.norms[coding.matrix.indices],
        coding.matrix.starts[:-1],
    )
    texts = []
    if len(empty := left_out[lengths[left_out] == 0]):
        texts.append(
            f"Left out as redundant, being 0 in every row: {listing([names[j] for j in empty])}."
        )
    others = left_out[lengths[left_out] > 0]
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
        elif partners:
            cause = f"it is a combination of {listing(partners)}"
        else:
            cause = "it is constant" if basis.plan.intercept else "earlier terms determine it"
        texts.append(f"{names[j]} is redundant and was left out: {cause}.")
    if len(others) > _MOST_NOTES:
        texts.append(f"Also redundant: {listing([names[j] for j in others[_MOST_NOTES:]])}.")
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
    for i in np.flatnonzero((inflation >= _NOTEWORTHY) | (closeness >= 0.01)):
        j, near_rounding = kept[i], bool(closeness[i] >= 0.01)
        partners = _partners(summary, coding, factorization, j)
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
            else f"its variance is inflated about {_round_count(inflation[i] / 2)} times"
        )
        notes.append(
            Note(
                f"{names[j]} is nearly {what} (near-collinearity): {effect}. These coefficients "
                "are unstable; consider removing a term.",
                warn=near_rounding or bool(inflation[i] >= _ALARMING),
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
