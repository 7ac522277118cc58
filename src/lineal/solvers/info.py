"""The record of how a solver ran."""

from dataclasses import dataclass, field

import numpy as np

from lineal.kernels.arrays import Array


@dataclass(frozen=True, eq=False)
class History:
    """The course of an iterative solver. A direct one has no steps."""

    loss: Array = field(default_factory=lambda: np.empty(0))
    coef: "Array | None" = None


@dataclass(frozen=True, eq=False)
class SolverInfo:
    """Which solver ran, why, and whether its own stopping rule was met."""

    name: str
    reason: str
    converged: bool = True
    iterations: int = 0
    history: History = field(default_factory=History, repr=False)
