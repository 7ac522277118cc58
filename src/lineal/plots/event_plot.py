"""An event study: the coefficients of an ``i()`` term by period, with the reference marked."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lineal.design import Coded
from lineal.design.labels import is_number
from lineal.drawing.canvas import COLOURS, literal
from lineal.errors import UnavailableError
from lineal.model import Model
from lineal.moments import Coding
from lineal.plots.clouds import MUTED
from lineal.plots.fit_plot import response_name

_FAR = 10
"""A reference this many times the others' range away is a code, such as -1000 for never."""


def periods(coding: Coding) -> dict[int, Coded]:
    """The terms that are written with ``i()``, each with its category."""
    plan = coding.basis.plan
    return {
        t: factor
        for t, term in enumerate(plan.terms)
        if isinstance(factor := term.factors[0], Coded)
        and plan.categories[factor.category].omitted is not None
        and not any(isinstance(other, Coded) for other in term.factors[1:])
        and len(coding.spans[t]) > 0
    }


def draw_event(ax: Axes, model: Model, terms: Sequence[str] | None = None) -> list[str]:
    """The first such term, or the first that has a coefficient among `terms`."""
    coding, values = model.solution.coding, model.estimates.table()
    names = coding.names
    found = [
        (t, factor)
        for t, factor in periods(coding).items()
        if terms is None or any(names[j] in terms for j in coding.spans[t])
    ]
    if not found:
        raise UnavailableError(
            "An event plot draws a term such as i(period, treated, reference=-1). There is none."
        )
    (t, factor), plan = found[0], model.plan
    category, levels = plan.categories[factor.category], coding.basis.levels[factor.category]
    columns = np.array(coding.spans[t])
    drawn = np.array([parts[0][1] for parts in coding.parts(plan.terms[t])])
    references = np.setdiff1d(np.arange(len(levels)), drawn)
    if all(is_number(level) and level not in ("True", "False") for level in levels):
        x = np.array(levels, dtype=float)
        reach = _FAR * max(np.ptp(x[drawn]), 1)
        marked = references[abs(x[references] - x[drawn].mean()) <= reach]
        ax.xaxis.set_major_locator(MaxNLocator(integer=bool((x % 1 == 0).all())))
    else:
        x, marked, step = np.arange(len(levels), dtype=float), references, -(-len(levels) // 8)
        ax.set_xticks(x[::step], [literal(level, 12) for level in levels[::step]])
    ax.axhline(0, color=MUTED, linewidth=0.8)
    ax.vlines(x[drawn], values.lower[columns], values.upper[columns], COLOURS[0], linewidth=1.6)
    ax.scatter(x[drawn], values.coef[columns], 26, COLOURS[0], zorder=3)
    ax.scatter(x[marked], 0 * x[marked], 34, "white", edgecolors=COLOURS[1], zorder=3)
    for place in x[marked]:
        ax.axvline(place, color=COLOURS[1], linestyle="--", linewidth=0.9)
    ax.set_xlabel(literal(category.name, 60))
    ax.set_ylabel(literal(f"Effect on {response_name(plan)}", 50))
    caption = [f"{plan.terms[t].name}."]
    if np.isfinite(values.lower[columns]).any():
        caption.append("Lines are 95% confidence intervals.")
    if len(references):
        left_out = ", ".join(levels[i] for i in references)
        caption.append(f"The reference, {left_out}, is 0 by construction (hollow, dashed).")
    if lacking := int(np.isnan(values.coef[columns]).sum()):
        caption.append(f"Redundant, and not drawn: {lacking:,}. They too act as references.")
    return caption
