"""Notes on a least-squares answer that rounding has left with fewer digits than are promised."""

import math

from lineal.linalg.accuracy import Accuracy
from lineal.linalg.factorization import Factorization
from lineal.moments import Summary
from lineal.support.messages import Note, advice, counted, option

IN_EXTENDED = advice("fit every part again with " + option("precision", "extended"))

_FEW_DIGITS = 9
_LARGE_SE_ERROR = 1e-7
"""These two are laxer than `Accuracy.is_enough`, so that a near miss gives no warning."""
_ALL_BUT_PERFECT = 1e-16
"""With less than this share of the target's squares left, the residuals lose half their digits."""


def accuracy_notes(
    summary: Summary, factorization: Factorization, accuracy: Accuracy
) -> list[Note]:
    """Warnings of a doubtful rank, and of lost digits in the coefficients or their errors."""
    if accuracy.is_enough:
        return []
    remedy: str = IN_EXTENDED
    if summary.extended:
        remedy = "Remove nearly redundant terms, or moderate extreme weights."
    notes = []
    if not accuracy.decided:
        text = "Rounding hides whether the terms left out are redundant. "
        notes.append(Note(text + remedy, warn=True))
    if accuracy.digits < _FEW_DIGITS:
        text = f"The coefficients may have {as_few_as(accuracy.digits)}. "
        notes.append(Note(text + remedy, warn=True))
    elif accuracy.total_variance_error > _LARGE_SE_ERROR:
        text = (
            f"The standard errors may have {as_few_as(-math.log10(accuracy.total_variance_error))}"
        )
        if summary.extended and factorization.rss < _ALL_BUT_PERFECT * accuracy.target_norm**2:
            notes.append(Note(f"{text}, since the fit is all but perfect."))
        else:
            notes.append(Note(f"{text}. " + remedy, warn=True))
    return notes


def as_few_as(digits: float) -> str:
    """``as few as 3 correct digits``."""
    return f"as few as {counted(max(0, int(digits)), 'correct digit')}"
