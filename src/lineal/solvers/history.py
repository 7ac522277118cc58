"""The steps of a descent, as a fit and a `DivergenceError` both carry them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from lineal.errors import UnavailableError
from lineal.kernels.arrays import Array, lock_arrays
from lineal.pickles import Pickled
from lineal.support.messages import option

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from lineal.drawing.canvas import NewFigure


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
        return draw_history(self, ax)


def draw_history(
    history: History, ax: "Axes | None", title: str = "", new: "NewFigure | None" = None
) -> "Figure":
    """The excess loss and, unless `ax` is given, two coefficients' path beside it."""
    if not len(history.loss):
        raise UnavailableError(
            "This fit kept no history of its steps, so it has no convergence to draw. Fit with "
            + option("solver", "gd")
            + ', "sgd" or "lsmr".'
        )
    from lineal.drawing.convergence import LossCurve, Trail, plot_course

    trail = None
    if history.path is not None:
        assert history.optimum is not None and history.axes is not None
        trail = Trail(history.path, history.optimum, history.axes, history.names)
    steps = np.arange(1, len(history.loss) + 1) if history.steps is None else history.steps
    curve = LossCurve(steps, history.loss, history.excess, history.unit)
    return plot_course(curve, trail, ax, title, new)
