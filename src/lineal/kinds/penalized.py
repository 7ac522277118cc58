"""A fit with a ridge, lasso or elastic-net penalty."""

from dataclasses import dataclass

from lineal.inference import Estimates
from lineal.kinds.base import Kind, Wording
from lineal.solvers import FittedPenalty


@dataclass(frozen=True)
class PenalizedKind(Kind):
    """Its solver fits it and says why it has no errors, and the file keeps the penalty with that.

    So only its words are here.
    """

    name = "penalized"

    penalty: FittedPenalty

    def wording(self, estimates: Estimates) -> Wording:
        return Wording(method_facts=(("Penalty", str(self.penalty)),), methods=("Penalised",))
