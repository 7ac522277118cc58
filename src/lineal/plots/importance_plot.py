"""Each term's share of R², as bars."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from lineal.drawing.canvas import COLOURS, literal
from lineal.errors import UnavailableError
from lineal.model import Model
from lineal.solvers.subsets.shapley import Shares

_MOST_TERMS = 30


def importance_height(model: Model) -> float:
    """In inches, for a figure of its own."""
    return 2.0 + 0.28 * min(len(model.plan.terms), _MOST_TERMS)


def draw_importance(ax: Axes, model: Model, found: Shares) -> list[str]:
    """The largest share is at the top. Returns the caption's sentences."""
    shares, error = found
    if not np.isfinite(shares).any():
        raise UnavailableError("There is no importance plot, as no term explains any variation.")
    shown = np.argsort(-shares, kind="stable")[:_MOST_TERMS]
    names = [literal(model.plan.terms[t].name, 32) for t in shown]
    bars = ax.barh(np.arange(len(shown)), shares[shown], 0.65, color=COLOURS[0], zorder=3)
    ax.bar_label(bars, [f"{share:.1%}" for share in shares[shown]], padding=4, fontsize="small")
    ax.set_yticks(np.arange(len(shown)), names, fontsize="small")
    ax.invert_yaxis()
    ax.margins(x=0.12)
    ax.tick_params(axis="y", length=0)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    of = "what the absorbed effects leave" if model.plan.absorbed else "the variation"
    ax.set_xlabel(f"Share of {of}")
    caption = [
        "What each term adds, averaged over the orders in which the terms can enter. "
        f"Together they explain {shares.sum():.1%}."
    ]
    if error:
        caption.append(f"The orders were sampled, so a share may be off by {2 * error:.1%}.")
    if len(shares) > len(shown):
        caption.append(f"These are the largest {len(shown)} of {len(shares):,}.")
    return caption
