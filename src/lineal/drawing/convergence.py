"""Draws an iterative solver's course: its loss at each step, and two coefficients' path."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lineal.drawing.canvas import COLOURS, NewFigure, literal, panels
from lineal.kernels import Array

_DRAWABLE = 1e150
"""A diverging descent passes this, and Matplotlib overflows when it squares such a number."""
_MOST_MARKED = 60
"""Past so many steps, a marker on each would hide the line."""


class LossCurve(NamedTuple):
    """The loss after some numbered steps."""

    steps: Array
    loss: Array
    excess: Array | None
    """Each loss less the least possible, where that is known."""
    unit: str
    """What a step is called."""


class Trail(NamedTuple):
    """The path of two coefficients, over a loss whose contours are ellipses."""

    points: Array
    """The start, and then a row for each step that was kept."""
    optimum: Array
    axes: Array
    """The loss at ``optimum + axes @ u`` exceeds the least by ‖u‖² / 2."""
    names: tuple[str, ...]

    def distances(self, points: Array) -> Array:
        """‖u‖ for each point: its distance from the optimum, once the contours are circles."""
        u = np.linalg.solve(self.axes, (points - self.optimum).T)
        return np.asarray(np.hypot(*u))


def plot_course(
    curve: LossCurve, trail: Trail | None, ax: Axes | None, title: str, new: NewFigure | None
) -> Figure:
    """The loss in one panel and, unless `ax` is given, any trail in a second."""
    figure, axes = panels(ax, 1 if trail is None else 2, new=new)
    _draw_loss(axes[0], curve, trail)
    axes[0].set_title(title)
    if trail is not None and len(axes) == 2:
        _draw_trail(axes[1], trail)
    return figure


def _excess_loss(curve: LossCurve, trail: Trail | None) -> tuple[Array, Array, str]:
    """The steps, the nearest thing to their excess loss that is known, and its name."""
    steps, loss, excess, _ = curve
    if trail is not None and (excess is not None or len(trail.points) > len(loss)):
        with np.errstate(all="ignore"):
            along_trail = trail.distances(trail.points) ** 2 / 2
        # The start is drawn too, since the first step is often most of the way.
        steps = np.append(0, steps)
        excess = along_trail if excess is None else np.append(along_trail[0], excess)
    if excess is not None:
        return steps, excess, "Loss above the least possible"
    if np.isfinite(loss).all() and loss[-1] < loss[0] and len(loss) > 2:
        return steps, loss - loss.min(), "Loss above the least reached"
    return steps, loss, "Loss"


def _draw_loss(ax: Axes, curve: LossCurve, trail: Trail | None) -> None:
    steps, values, label = _excess_loss(curve, trail)
    shown = (values > 0) & (values < _DRAWABLE)
    if shown[steps > 0].any():
        marker = "o" if shown.sum() <= _MOST_MARKED else ""
        ax.semilogy(steps[shown], values[shown], color=COLOURS[0], marker=marker, markersize=3)
    else:
        what = "was at its least" if np.all(values[steps > 0] <= 0) else "was too large to draw"
        text = f"The loss {what} from the first {curve.unit}."
        ax.text(0.5, 0.5, text, ha="center", transform=ax.transAxes)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.set_xlim(-0.03 * steps[-1], 1.03 * steps[-1])
    ax.set(xlabel=curve.unit.capitalize(), ylabel=label)


def _draw_trail(ax: Axes, trail: Trail) -> None:
    """The contours are ellipses, drawn as such: a grid would miss a narrow valley."""
    start, later = trail.points[:1], trail.points[1:]
    path = np.vstack([start, later[(abs(later) < _DRAWABLE).all(axis=1)]])
    reach = float(trail.distances(path).max()) or 1.0
    angles = np.linspace(0, 2 * np.pi, 721)
    ring = trail.axes @ np.array([np.cos(angles), np.sin(angles)])
    for radius in reach * 2.0 ** np.arange(-6, 3):
        ax.plot(*(trail.optimum[:, None] + radius * ring), color=COLOURS[-1], linewidth=0.6)
    ax.plot(*path.T, color=COLOURS[0], marker="o", markersize=2.5, linewidth=1, label="path")
    ax.plot(*path[0], "s", color=COLOURS[2], label="start")
    ax.plot(*trail.optimum, "*", color=COLOURS[1], markersize=12, label="exact answer")
    across, up = np.vstack([path, trail.optimum]).T
    ax.set(xlim=_limits(across), xlabel=literal(trail.names[0]))
    ax.set(ylim=_limits(up), ylabel=literal(trail.names[1]))
    ax.set_title("Path over the contours of the loss")
    ax.legend(loc="best")


def _limits(values: Array) -> tuple[float, float]:
    """The range of the values with a margin, which is not 0 even if they are all the same."""
    width = max(float(np.ptp(values)), 1e-9 * float(abs(values).max())) or 1.0
    margin = 0.15 * width
    return float(values.min()) - margin, float(values.max()) + margin
