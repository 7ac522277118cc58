"""The steps of a descent, as a fit and a `DivergenceError` both carry them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from lineal.kernels.arrays import Array, lock_arrays
from lineal.pickles import Pickled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class History(Pickled):
    """The course of an iterative solver, in the user's units. A direct one has no steps."""

    loss: Array = field(default_factory=lambda: np.empty(0))
    """RSS / (2 Σw), plus any penalty, after each step. For ``sgd`` a step is an epoch."""
    coef: "Array | None" = None
    """With ``keep_coef=True``, a row of coefficients for each entry of `loss`."""
    steps: "Array | None" = None
    """The step of each entry, if a very long run was thinned. Otherwise they are 1, 2, 3, …"""
    excess: "Array | None" = None
    """Each loss less the least possible, where that is known."""
    unit: str = "step"
    names: tuple[str, ...] = ()
    """The terms of a model with two coefficients. Only such a model has the fields below."""
    path: "Array | None" = None
    """The start, then the coefficients at up to 1,000 steps."""
    optimum: "Array | None" = None
    axes: "Array | None" = None
    """The loss at ``optimum + axes @ u`` exceeds the least by ‖u‖² / 2."""

    def __post_init__(self) -> None:
        lock_arrays(self)

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw the loss and, for two coefficients, their path over its contours."""
        from lineal.drawing.convergence import plot_history

        return plot_history(self, ax)
