"""The record of how a solver ran."""

from dataclasses import dataclass, field

from lineal.pickles import Pickled
from lineal.solvers.history import History

_NO_STEPS = History()


@dataclass(frozen=True, eq=False)
class SolverInfo(Pickled):
    """Which solver ran, why, and whether its own stopping rule was met."""

    name: str
    reason: str
    converged: bool = True
    iterations: int = 0
    history: History = field(default=_NO_STEPS, repr=False)
