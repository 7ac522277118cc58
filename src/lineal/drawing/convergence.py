"""Pictures of an iterative solver's course."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lineal.drawing.canvas import COLOURS, literal, panels
from lineal.errors import UnavailableError
from lineal.kernels import Array
from lineal.messages import option

if TYPE_CHECKING:
    from lineal.history import History

_DRAWABLE = 1e150


def plot_history(history: "History", ax: Axes | None = None, title: str = "") -> Figure:
    """The excess loss and, unless `ax` is given, two coefficients' path beside it."""
    if not len(history.loss):
        raise UnavailableError(
            "This fit took no steps, so it has no convergence to draw. Fit with "
            + option("solver", "gd")
            + ', "sgd" or "lsmr".'
        )
    figure, axes = panels(ax, 1 if history.path is None else 2)
    _draw_loss(history, axes[0])
    axes[0].set_title(title)
    if len(axes) == 2:
        _draw_path(history, axes[1])
    return figure


def _course(history: "History") -> tuple[Array, Array, str]:
    """The steps, the nearest thing to their excess loss that the history tells, and its name."""
    steps = np.arange(1, len(history.loss) + 1) if history.steps is None else history.steps
    excess, loss = history.excess, history.loss
    if history.path is not None and (excess is not None or len(history.path) > len(loss)):
        with np.errstate(all="ignore"):
            along = _distances(history, history.path) ** 2 / 2
        # The start is drawn too, since the first step is often most of the way.
        steps, excess = (
            np.append(0, steps),
            along if excess is None else np.append(along[0], excess),
        )
    if excess is not None:
        return steps, excess, "Loss above the least possible"
    if np.isfinite(loss).all() and loss[-1] < loss[0] and len(loss) > 2:
        return steps, loss - loss.min(), "Loss above the least reached"
    return steps, loss, "Loss"


def _distances(history: "History", points: Array) -> Array:
    """From the optimum, in the axes in which the contours are circles."""
    assert history.axes is not None
    return np.asarray(np.hypot(*np.linalg.solve(history.axes, (points - history.optimum).T)))


def _draw_loss(history: "History", ax: Axes) -> None:
    steps, values, label = _course(history)
    shown = (values > 0) & (values < _DRAWABLE)
    if shown[steps > 0].any():
        marker = "o" if shown.sum() <= 60 else ""
        ax.semilogy(steps[shown], values[shown], color=COLOURS[0], marker=marker, markersize=3)
    else:
        what = "was at its least" if np.all(values[steps > 0] <= 0) else "was too large to draw"
        text = f"The loss {what} from the first {history.unit}."
        ax.text(0.5, 0.5, text, ha="center", transform=ax.transAxes)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.set_xlim(-0.03 * steps[-1], 1.03 * steps[-1])
    ax.set(xlabel=history.unit.capitalize(), ylabel=label)


def _draw_path(history: "History", ax: Axes) -> None:
    """The contours are ellipses, drawn as such: a grid would miss a narrow valley."""
    path, optimum, axes = history.path, history.optimum, history.axes
    assert path is not None and optimum is not None and axes is not None
    path = np.vstack([path[:1], path[1:][(abs(path[1:]) < _DRAWABLE).all(axis=1)]])
    reach = float(_distances(history, path).max()) or 1.0
    angles = np.linspace(0, 2 * np.pi, 721)
    ring = axes @ np.array([np.cos(angles), np.sin(angles)])
    for radius in reach * 2.0 ** np.arange(-6, 3):
        ax.plot(*(optimum[:, None] + radius * ring), color=COLOURS[-1], linewidth=0.6)
    ax.plot(*path.T, color=COLOURS[0], marker="o", markersize=2.5, linewidth=1, label="path")
    ax.plot(*path[0], "s", color=COLOURS[2], label="start")
    ax.plot(*optimum, "*", color=COLOURS[1], markersize=12, label="exact answer")
    across, up = map(_limits, np.vstack([path, optimum]).T)
    ax.set(xlim=across, ylim=up, xlabel=literal(history.names[0]), ylabel=literal(history.names[1]))
    ax.set_title("Path over the contours of the loss")
    ax.legend(loc="best")


def _limits(values: Array) -> tuple[float, float]:
    margin = 0.15 * (max(float(np.ptp(values)), 1e-9 * float(abs(values).max())) or 1.0)
    return float(values.min()) - margin, float(values.max()) + margin
