"""Notes on the columns that were kept, but are nearly combinations of earlier ones.

Two things are measured of a column's remainder. Its *inflation* is the squared length of the parts
that cancel in it, over its own: about twice the usual variance inflation factor. Its *noise share*
is the rounding that the data may carry in those parts, over its length.
"""

import math

import numpy as np

from lineal.design import Coded
from lineal.linalg.cautions.partners import MOST_NOTES, Remainder, partners_of, term_of
from lineal.linalg.factorization import Factorization
from lineal.moments import Coding, Summary
from lineal.support.messages import Note, listing

_NOTEWORTHY = 1e4
"""The inflation that gets a note: a standard error about a hundred times what it might be."""
_ALARMING = 1e8
"""The inflation that gets a warning too."""
_NOISY = 0.01
"""The noise share from which the data's rounding may show in a coefficient's second digit."""
_PARTNER_SHARE = 100
"""A column that explains so many times what is left of another is a real partner of it."""
_MOST_BLAMED = 100
_MOST_FOUND = 50
"""These two bound the work on a model in which nearly every column is collinear."""


def collinearity_notes(
    summary: Summary, coding: Coding, factorization: Factorization
) -> list[Note]:
    """A note on each of the worst such columns, with the warnings first."""
    sizes = abs(factorization.orthonormal.T)
    inflations = (sizes * sizes) @ summary.norms**2
    noise_shares = sizes @ factorization.noise
    # For the few columns of a small fit, Python's max is faster than NumPy's.
    if max([0, *inflations.tolist()]) < _NOTEWORTHY and max([0, *noise_shares.tolist()]) < _NOISY:
        return []
    is_suspect = (inflations >= _NOTEWORTHY) | (noise_shares >= _NOISY)
    monomials = summary.plan.monomials
    variables_of = [set(monomials[i]) for i in summary.basis.monomial_of[coding.leads]]
    notes = []
    blamed: list[int] = []
    for j in np.flatnonzero(factorization.kept)[is_suspect].tolist():
        bystanders = _bystanders(factorization, j, blamed)
        remainder = Remainder.of(factorization, j, without=bystanders)
        size = abs(remainder.in_basis) / math.sqrt(remainder.squared_norm)
        inflation = size**2 @ summary.norms**2
        is_noisy = bool(size @ factorization.noise >= _NOISY)
        if inflation < _NOTEWORTHY and not is_noisy:
            continue
        if len(blamed) < _MOST_BLAMED:
            blamed.append(j)
        partners = partners_of(summary, coding, factorization, j, without=bystanders).tolist()
        # Powers of one variable, and dummies, are close by construction, and that does no harm.
        own = variables_of[j]
        is_by_construction = len(own) < 2 and all(variables_of[k] == own for k in partners)
        if is_by_construction and not is_noisy:
            continue
        notes.append(_note(coding, j, partners, inflation=inflation, is_noisy=is_noisy))
        if len(notes) == _MOST_FOUND:
            break
    return sorted(notes, key=lambda note: not note.warn)[:MOST_NOTES]


def _bystanders(factorization: Factorization, j: int, blamed: list[int]) -> list[int]:
    """Those of the `blamed` columns that have little to do with column j.

    An innocent column's remainder holds huge multiples of any earlier ones that are nearly
    collinear, so it must be judged without them. Those that explain most of it stay.
    """
    explained = factorization.mixes[j][blamed] ** 2 * factorization.norms[blamed]
    enough = _PARTNER_SHARE * factorization.norms[j]
    return [k for k, share in zip(blamed, explained, strict=True) if share < enough]


def _note(coding: Coding, j: int, partners: list[int], inflation: float, is_noisy: bool) -> Note:
    what = "constant"
    if partners:
        what = f"a combination of {listing([coding.names[k] for k in partners])}"
    if is_noisy:
        effect = "what sets it apart is little more than the rounding of the data"
    else:
        effect = f"its variance is inflated about {_to_one_digit(inflation / 2)} times"
    return Note(
        f"{coding.names[j]} is nearly {what} (near-collinearity): {effect}. These coefficients "
        f"are unstable; consider {_remedy(coding, j)}.",
        warn=is_noisy or bool(inflation >= _ALARMING),
    )


def _remedy(coding: Coding, j: int) -> str:
    """What can be done in the formula about column j, which may be only a part of its term."""
    t = term_of(coding, j)
    term = coding.basis.plan.terms[t]
    span = coding.spans[t]
    remedy = f"removing the term {term.name}"
    if len(span) == 1:
        return remedy
    for factor in term.factors:
        if not isinstance(factor, Coded) and factor.size > 1 and j > span.start:
            size = "df" if factor.kind == "bs" else "degree"
            return f"a lower {size} in {factor.name}, or {remedy}"
    has_levels = any(isinstance(factor, Coded) for factor in term.factors)
    return f"merging that level with another, or {remedy}" if has_levels else remedy


def _to_one_digit(value: float) -> str:
    """``40,000``; or from ten million up, the nearest power of ten, as ``1e9``."""
    if value < 1e7:
        return f"{float(f'{value:.0e}'):,.0f}"
    return f"1e{math.log10(value):.0f}"
