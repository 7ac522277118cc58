"""Says in plain words what a factorisation found: redundancy, near-collinearity, lost digits."""

from lineal.linalg.cautions.collinearity import collinearity_notes
from lineal.linalg.cautions.lost_digits import IN_EXTENDED, accuracy_notes
from lineal.linalg.cautions.redundant_columns import redundancy_notes

__all__ = ["IN_EXTENDED", "accuracy_notes", "collinearity_notes", "redundancy_notes"]
