"""The coefficients with their confidence intervals."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from lineal.design import Coded
from lineal.drawing.canvas import COLOURS, MUTED, RULE, literal
from lineal.inference.estimates import CoefficientTable
from lineal.kernels import Array
from lineal.model import Model
from lineal.support.messages import number

_MOST_TERMS = 40
_WIDEST_RATIO = 50
"""Past this ratio of sizes, the small intervals would be specks on a shared axis."""


def coefficient_height(model: Model, terms: Sequence[str] | None = None) -> float:
    """In inches, for a figure of its own."""
    return 1.4 + 0.24 * min(len(terms or model.solution.coef), _MOST_TERMS)


def draw_coefficients(ax: Axes, model: Model, terms: Sequence[str] | None = None) -> list[str]:
    """A row for each coefficient, or for those of these names. Returns the caption's sentences."""
    values = model.estimates.table()
    names = model.estimates.names
    asked = None if terms is None else np.array([names.index(term) for term in terms])
    shown, caption = _chosen(values, model.plan.intercept, asked)
    coef = values.coef[shown]
    lower = values.lower[shown]
    upper = values.upper[shown]
    has_intervals = bool(np.isfinite(lower).any())
    sizes = np.fmax(abs(coef), np.fmax(abs(lower), abs(upper)))
    if has_intervals and needs_stripes(sizes):
        units = draw_stripes(ax, sizes, _scales(model)[shown])
        caption.insert(0, "Units differ too much for one axis: compare sizes only within a stripe.")
    else:
        units = np.ones(len(shown))
        ax.set_xlabel("Coefficient, in each term's own units")

    rows = np.arange(len(shown))
    ax.axvline(0, color=MUTED, linewidth=0.8)
    unclear = (lower <= 0) & (upper >= 0)
    if has_intervals:
        ax.hlines(rows, lower / units, upper / units, color=COLOURS[0], linewidth=1.6)
        lead = "Lines are 95% confidence intervals"
        lead += ", and a point is hollow where that includes zero." if unclear.any() else "."
    else:
        lead = "There are no intervals, as this fit has no standard errors."
    fills = ["white" if hollow else COLOURS[0] for hollow in unclear]
    ax.scatter(coef / units, rows, 24, fills, edgecolors=COLOURS[0], zorder=3)
    ax.set_yticks(rows, [literal(names[j], 32) for j in shown], fontsize="small")
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    for row, value, margin in zip(rows, coef, (upper - lower) / 2, strict=True):
        ax.text(
            1.02,
            float(row),
            in_figures(float(value), float(margin)),
            transform=ax.get_yaxis_transform(),
            va="center",
            fontsize="small",
        )
    return [lead, *caption]


def needs_stripes(sizes: Array) -> bool:
    """Whether rows of these sizes differ too much to share an axis."""
    known = sizes[sizes > 0]
    return bool(len(known) and known.max() / _WIDEST_RATIO > known.min())


def draw_stripes(ax: Axes, sizes: Array, scales: Array) -> Array:
    """Gives each run of rows with one scale a stripe. Returns the unit of each row's stripe."""
    units = np.empty(len(sizes))
    runs = np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(scales)) + 1)
    for i, run in enumerate(runs):
        units[run] = np.nan_to_num(sizes[run]).max() or 1
        if i % 2:
            ax.axhspan(run[0] - 0.5, run[-1] + 0.5, color=RULE, alpha=0.5, linewidth=0)
    ax.grid(False)
    ax.set_xticks([-1, 0, 1], ["negative", "0", "positive"])
    ax.set(xlim=(-1.1, 1.1), xlabel="Each stripe on its own scale")
    return units


def in_figures(value: float, margin: float) -> str:
    """The estimate, down to the second digit of its margin."""
    if math.isnan(value):
        return "redundant"
    if not 0 < margin < math.inf:
        return number(value, 4)
    extra = math.floor(math.log10(abs(value) or margin)) - math.floor(math.log10(margin))
    return f"{number(value, min(max(2 + extra, 2), 15))} ± {number(margin, 2)}"


def _scales(model: Model) -> Array:
    """For each column, the first that shares its units: the levels of one term do."""
    coding = model.solution.coding
    scales = np.arange(coding.size)
    for term, span in zip(model.plan.terms, coding.spans, strict=True):
        if all(isinstance(f, Coded) or f.size == 1 or f.kind == "bs" for f in term.factors):
            scales[span.start : span.stop] = span.start
    return scales


def _chosen(
    values: CoefficientTable, intercept: bool, asked: Array | None
) -> tuple[Array, list[str]]:
    """The terms to draw, in order, and what a reader must know of the rest."""
    shown = np.arange(len(values.coef))
    caption = []
    if asked is not None:
        caption.append(f"These are {len(asked):,} of the {len(shown):,} coefficients.")
        shown = asked
    elif intercept and len(shown) > 1:
        shown = shown[1:]
        caption.append(f"The intercept, {number(values.coef[0], 4)}, is not drawn.")
    if len(shown) > _MOST_TERMS:
        by_t = np.isfinite(values.t[shown]).any()
        strength = np.nan_to_num(abs((values.t if by_t else values.coef)[shown]), nan=-1)
        caption.append(
            f"Of {len(shown):,} terms, these are the {_MOST_TERMS} with the largest "
            + ("|t|, which flatters them." if by_t else "coefficients, which depends on units.")
        )
        shown = shown[np.sort(np.argsort(-strength, kind="stable")[:_MOST_TERMS])]
    return shown, caption
