"""Draws the coefficients and the cross-validated error against the penalty."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lineal.drawing.canvas import COLOURS, NewFigure, literal, panels
from lineal.errors import UnavailableError
from lineal.model import Model
from lineal.solvers import PenaltyPath
from lineal.support.messages import option

_NAMED = 6
"""The palette has this many colours before its black and its grey."""
_ERROR_COLOUR = COLOURS[6]


def plot_path(model: Model, ax: Axes | None, new: NewFigure | None = None) -> Figure:
    """Two panels; in the caller's one axes, the error gets a scale of its own on the right."""
    penalty = model.solution.penalty
    if penalty is None or penalty.path is None:
        raise UnavailableError(
            "This fit has no path, since cross-validation did not choose its penalty. Fit with "
            + option("penalty", text='penalty=lineal.L1("cv"), or L2 or L1L2')
            + "."
        )
    path = penalty.path
    (figure, axes) = panels(ax, 2, new=new)
    left, right = axes if ax is None else (ax, ax.twinx())
    first = int(model.plan.intercept)
    _draw_coefficients(left, path, model.solution.coding.names[first:], first)
    _draw_errors(right, path)
    for panel in axes:
        panel.set(xscale="log", xlabel="alpha", xlim=(path.alphas[-1], path.alphas[0]))
    if ax is None:
        left.axvline(penalty.alpha, color=COLOURS[7], linewidth=1, linestyle="--")
        left.set_title("Coefficients")
        right.set_title(f"Error of {path.folds:,}-fold cross-validation")
        right.legend(fontsize="small", loc="upper left")
        if left.get_legend_handles_labels()[0]:
            left.legend(fontsize="small", loc="upper right")
    else:
        _add_shared_legend(left, right)
    return figure


def _add_shared_legend(left: Axes, right: Axes) -> None:
    """One legend for two axes that lie over each other, in room made above their lines."""
    handles = []
    for panel in (left, right):
        handles += panel.get_legend_handles_labels()[0]
        low, high = panel.get_ylim()
        panel.set_ylim(low, high + 0.4 * (high - low))
    right.legend(handles=handles, fontsize="small", loc="upper left", ncols=2)


def _draw_coefficients(ax: Axes, path: PenaltyPath, names: tuple[str, ...], first: int) -> None:
    """The largest few are named, and the rest are grey."""
    coef = path.coef[:, first:]
    order = np.argsort(-abs(coef).max(axis=0), kind="stable")
    for j, colour in zip(order[:_NAMED], COLOURS, strict=False):
        ax.plot(path.alphas, coef[:, j], color=colour, label=literal(names[j], 28))
    if len(rest := order[_NAMED:]):
        lines = ax.plot(path.alphas, coef[:, rest], color=COLOURS[7], linewidth=0.6, zorder=1)
        lines[0].set_label(f"{len(rest):,} more")
    ax.set_ylabel("coefficient")


def _draw_errors(ax: Axes, path: PenaltyPath) -> None:
    with np.errstate(invalid="ignore"):
        low, high = path.mse - path.se, path.mse + path.se
    ax.fill_between(path.alphas, low, high, color=_ERROR_COLOUR, alpha=0.12, linewidth=0)
    ax.plot(path.alphas, path.mse, color=_ERROR_COLOUR, label="error ± one standard error")
    marks = {"min": (path.alpha_min, "least error"), "1se": (path.alpha_1se, "within one se")}
    for rule, (alpha, text) in marks.items():
        chosen = rule == path.rule
        label = f"{text}: {alpha:.3g}{' (chosen)' if chosen else ''}"
        ax.axvline(alpha, color=COLOURS[7], linewidth=1, ls="--" if chosen else ":", label=label)
    ax.set_ylabel("held-out mean squared error")
