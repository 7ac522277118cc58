"""The record of a penalty as it was used."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class FittedPenalty:
    alpha: float
    l1_ratio: float
    standardize: bool
