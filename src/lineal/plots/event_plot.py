"""An event study: the effects of ``sunab`` or ``i()`` by period, with the reference marked."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lineal.design import Coded
from lineal.design.labels import is_number
from lineal.drawing.canvas import COLOURS, MUTED, literal
from lineal.errors import UnavailableError
from lineal.fitting.answers.treatment import average_effects
from lineal.formula.spelling import spell
from lineal.formula.staggering import spell_period
from lineal.kernels import Array
from lineal.model import Model
from lineal.model.event_terms import CohortTerm, cohort_term, event_terms
from lineal.moments import Coding
from lineal.plots.fit_plot import response_name
from lineal.support.messages import listing

_FAR = 10
"""A reference this many times the others' range away is a code, such as -1000 for never."""


_MOST_TICKS = 8
_LEVEL = 0.95


def periods(coding: Coding) -> dict[int, Coded]:
    """The terms that an event plot can draw: see `event_terms`."""
    return event_terms(coding)


def draw_event(ax: Axes, model: Model, terms: Sequence[str] | None = None) -> list[str]:
    """The ``sunab`` term or else the first ``i()``, of those with a coefficient among `terms`."""
    coding = model.solution.coding
    names = coding.names
    found = [
        (t, factor)
        for t, factor in periods(coding).items()
        if terms is None or any(names[j] in terms for j in coding.spans[t])
    ]
    if not found:
        raise UnavailableError(
            "An event plot draws a term such as i(period, treated, reference=-1) or "
            "sunab(adopted, year). There is none."
        )
    if cohorts := _chosen_cohorts(coding, terms):
        return _draw_averages(ax, model, cohorts)
    return _draw_levels(ax, model, *found[0])


def require_averages(model: Model, terms: Sequence[str] | None) -> None:
    """Refuse to draw a ``sunab`` term whose cells cannot be averaged."""
    if _chosen_cohorts(model.solution.coding, terms):
        average_effects(model, "period", _LEVEL)


def _chosen_cohorts(coding: Coding, terms: Sequence[str] | None) -> CohortTerm | None:
    term = cohort_term(coding)
    if term is None or terms is None:
        return term
    return term if any(coding.names[j] in terms for j in term.columns) else None


def _draw_averages(ax: Axes, model: Model, term: CohortTerm) -> list[str]:
    """The effects of ``sunab``, averaged over the cohorts. Returns the caption."""
    try:
        effects = average_effects(model, "period", _LEVEL)
    except UnavailableError as error:  # A report goes on without this picture.
        ax.set_axis_off()
        return [f"Nothing is drawn. {error}"]
    x, estimate, lower, upper = effects.select("level", "estimate", "lower", "upper").to_numpy().T
    references = term.staggering.references
    _draw_effects(ax, x, estimate, (lower, upper), np.array(references))
    ax.xaxis.set_major_locator(MaxNLocator(integer=bool((x % 1 == 0).all())))
    ax.set_xlabel(literal(f"{spell(term.staggering.period)}, from first treatment", 60))
    ax.set_ylabel(literal(f"Effect on {response_name(model.plan)}", 50))
    return [
        f"{term.name}, averaged over the cohorts that are seen in each period.",
        "Lines are 95% confidence intervals.",
        _reference_caption(list(map(spell_period, references))),
    ]


def _draw_effects(
    ax: Axes, x: Array, effects: Array, limits: tuple[Array, Array], references: Array
) -> None:
    ax.axhline(0, color=MUTED, linewidth=0.8)
    ax.vlines(x, *limits, COLOURS[0], linewidth=1.6)
    ax.scatter(x, effects, 26, COLOURS[0], zorder=3)
    ax.scatter(references, 0 * references, 34, "white", edgecolors=COLOURS[1], zorder=3)
    for place in references:
        ax.axvline(place, color=COLOURS[1], linestyle="--", linewidth=0.9)


def _reference_caption(references: list[str]) -> str:
    subject = "reference, {}, is" if len(references) == 1 else "references, {}, are"
    return f"The {subject.format(listing(references))} 0 by construction (hollow, dashed)."


def _draw_levels(ax: Axes, model: Model, t: int, factor: Coded) -> list[str]:
    """The coefficients of the ``i()`` term at position `t`. Returns the caption."""
    coding = model.solution.coding
    values = model.estimates.table(_LEVEL)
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
    limits = (values.lower[columns], values.upper[columns])
    _draw_effects(ax, x[drawn], values.coef[columns], limits, x[marked])
    ax.set_xlabel(literal(category.name, 60))
    ax.set_ylabel(literal(f"Effect on {response_name(plan)}", 50))
    caption = [f"{plan.terms[t].name}."]
    if np.isfinite(values.lower[columns]).any():
        caption.append("Lines are 95% confidence intervals.")
    if len(references):
        caption.append(_reference_caption([levels[i] for i in references]))
    if lacking := [levels[i] for i in drawn[np.isnan(values.coef[columns])]]:
        subject = "That level acts" if len(lacking) == 1 else "Those levels act"
        caption.append(
            f"At {category.name} = {listing(lacking)} the effect cannot be estimated, and is not "
            f"drawn. {subject} as a reference too."
        )
    return caption
