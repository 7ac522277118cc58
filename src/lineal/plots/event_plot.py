"""An event study: the coefficients of an ``i()`` term by period, with the reference marked."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lineal.design import Coded
from lineal.design.labels import is_number
from lineal.drawing.canvas import COLOURS, MUTED, literal
from lineal.errors import UnavailableError
from lineal.model import Model
from lineal.moments import Coding
from lineal.plots.fit_plot import response_name
from lineal.support.messages import listing

_FAR = 10
"""A reference this many times the others' range away is a code, such as -1000 for never."""


_MOST_TICKS = 8


def periods(coding: Coding) -> dict[int, Coded]:
    """The positions of the terms that are written with ``i()``, each with its category."""
    plan = coding.basis.plan
    found = {}
    for t, term in enumerate(plan.terms):
        first, *others = term.factors
        if isinstance(first, Coded) and plan.categories[first.category].omitted is not None:
            has_one_category = not any(isinstance(other, Coded) for other in others)
            if has_one_category and coding.spans[t]:
                found[t] = first
    return found


def draw_event(ax: Axes, model: Model, terms: Sequence[str] | None = None) -> list[str]:
    """The first such term, or the first that has a coefficient among `terms`."""
    coding = model.solution.coding
    values = model.estimates.table()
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
    (t, factor) = found[0]
    plan = model.plan
    category = plan.categories[factor.category]
    levels = coding.basis.levels[factor.category]
    columns = np.array(coding.spans[t])
    # Positions in `levels`: of each coefficient, and of the levels that have none.
    drawn = np.array([parts[0][1] for parts in coding.parts(plan.terms[t])])
    references = np.setdiff1d(np.arange(len(levels)), drawn)
    if all(is_number(level) and level not in ("True", "False") for level in levels):
        x = np.array(levels, dtype=float)
        reach = _FAR * max(np.ptp(x[drawn]), 1)
        marked = references[abs(x[references] - x[drawn].mean()) <= reach]
        ax.xaxis.set_major_locator(MaxNLocator(integer=bool((x % 1 == 0).all())))
    else:
        x = np.arange(len(levels), dtype=float)
        marked = references
        step = math.ceil(len(levels) / _MOST_TICKS)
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
        left_out = listing([levels[i] for i in references])
        subject = "reference, {}, is" if len(references) == 1 else "references, {}, are"
        caption.append(f"The {subject.format(left_out)} 0 by construction (hollow, dashed).")
    if lacking := [levels[i] for i in drawn[np.isnan(values.coef[columns])]]:
        subject = "That level acts" if len(lacking) == 1 else "Those levels act"
        caption.append(
            f"At {category.name} = {listing(lacking)} the effect cannot be estimated, and is not "
            f"drawn. {subject} as a reference too."
        )
    return caption
