"""`Finding`: the outcome of one check, in plain words."""

from dataclasses import dataclass
from typing import Literal

from lineal.pickles import Pickled

SIGNIFICANT = 0.01
"""With several checks, a level of 0.05 for each would raise a false alarm in every third fit."""
_CUSTOMARY = 0.05
"""A reader takes a p under this for a sign, so the words must not deny that."""


@dataclass(frozen=True)
class Finding(Pickled):
    """`status` is ``problem``, ``minor`` (real but small, or already allowed for) or ``ok``."""

    topic: str
    status: Literal["problem", "minor", "ok"]
    text: str
    advice: str = ""


def p_text(value: float) -> str:
    if value > 0.99:
        return "p > 0.99"
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"


def not_found(topic: str, fault: str, p: float, figures: str) -> Finding:
    """The finding of a test that did not reach its level. `fault` is a clause."""
    if p >= _CUSTOMARY:
        return Finding(topic, "ok", f"No clear sign that {fault} ({figures}).")
    return Finding(
        topic,
        "ok",
        f"Only a weak sign that {fault} ({figures}), such as chance often gives in one of "
        "several checks.",
    )
