"""One self-contained HTML page about a fit and its rows, findings first."""

import base64
import io
import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from matplotlib import style
from matplotlib.figure import Figure

from lineal.drawing.canvas import INK
from lineal.errors import OptionError, UnavailableError
from lineal.fitting.answers.averaged_rows import with_columns
from lineal.fitting.examining import diagnose_rows, in_time, places
from lineal.inference.anova import anova
from lineal.inference.diagnostics.diagnosis import Diagnosis
from lineal.inference.statistics import df_text
from lineal.kinds import Feature, refusal
from lineal.model import Model
from lineal.plots import choosing as plots
from lineal.plots import scenes
from lineal.plots.coefficient_plot import coefficient_height
from lineal.plots.curves import CurveLayout
from lineal.plots.event_plot import periods
from lineal.plots.fit_plot import response_name
from lineal.plots.importance_plot import importance_height
from lineal.plots.mixed_plots import plot_random_effects
from lineal.plots.scenes import Scene
from lineal.support.messages import (
    Front,
    advice,
    as_keyword,
    message_of,
    number,
    option,
    p_value,
    spell,
)
from lineal.support.output import PathLike, check_output, replacing
from lineal.text import findings
from lineal.text.cohort_digest import shown_digest
from lineal.text.pages import render

_MOST_TERMS = 200
_QUESTIONS = {
    "residuals": "Does the model miss a curve? The residuals should form a level band.",
    "qq": "Are the errors normal? With many rows, that matters only for prediction intervals.",
    "scale_location": "Is the spread constant? A slope or a bend says that it is not.",
    "leverage": "Does any row pull the fit? Look to the far right, high or low.",
}
_HEIGHTS: dict[str, Callable[[Model], float]] = {
    "coefficients": coefficient_height,
    "importance": importance_height,
}
"""For the pictures that grow with the terms."""
_STYLE = {
    "svg.fonttype": "none",  # the browser sets the text, and has far more characters to hand
    "svg.hashsalt": "lineal",
    "font.size": 11,
    "text.color": INK,
    "axes.labelcolor": INK,
}


class Picture(NamedTuple):
    """One figure of the report."""

    title: str
    caption: str
    source: str = ""
    """A data URL; empty if there is no picture, and then the caption says why."""
    narrow: str = ""
    """The same picture laid out for a phone, if it needs that."""


def write_report(
    model: Model, data: Any, path: PathLike, weights: Any = None, front: Front = as_keyword
) -> None:
    """Writes the page. Its advice names options as `front` spells them."""
    check_output(path)
    if data is None:
        raise OptionError("A fit keeps no rows, so the report needs them: report(data, path).")
    solution = model.solution
    of_rows = (*scenes.ANY_ROWS, *scenes.FITTED_ROWS)
    kinds = [kind for kind in of_rows if not scenes.refusal(solution, kind)]
    no_anova = refusal(Feature.ANOVA, solution)
    sums = None if no_anova else anova(solution, 2, model.covariance)
    ranking = sums if model.statistics.has_f else None
    shares = findings.shares_of(model) if ranking else None
    diagnosis = None
    why_no_diagnosis = scenes.refusal(solution, "qq")
    with scenes.open_rows(
        in_time(with_columns(model)), data, weights, of_rows, replay=True
    ) as feed:
        check_output(path, feed.paths)
        scene = scenes.collect(model, feed, kinds, "A report")
        try:
            if not why_no_diagnosis:
                diagnosis = diagnose_rows(model, feed, data, front)
        except UnavailableError as error:
            why_no_diagnosis = message_of(error)
        lines = places(feed, diagnosis.influential["row"].to_list()) if diagnosis else []
        found = findings.sentences(model, ranking, shares, feed)
        sentences = [spell(text, front) for text in found]
    with style.context(["default", _STYLE]):
        pictures = {kind: _picture(model, scene, kind, front) for kind in plots.TITLES}
        if shares is not None:
            pictures["importance"] = _drawn(model, shares, "importance")
        if model.plan.random:
            effects = _data_url(plot_random_effects(model, None, Figure))
            pictures["random_effects"] = Picture(
                "Random effects", "How the levels differ.", effects
            )
        if periods(model.solution.coding):
            pictures["event"] = _picture(model, scene, "event", front)
    page = render(
        "report.html",
        response=response_name(model.plan),
        formula=" ".join(model.plan.formula.split()),
        files=[file.name for file in feed.paths],
        headline=findings.headline(model),
        sentences=sentences,
        checks=diagnosis.findings if diagnosis else (),
        unchecked=why_no_diagnosis and spell(why_no_diagnosis, front),
        summary=shown_digest(model, front),
        anova=_anova_rows(sums) if sums else [],
        anova_omitted=max(len(model.plan.terms) - _MOST_TERMS, 0),
        whole_anova=spell(advice("see " + option("anova", text="anova()") + " for all"), front),
        is_robust=not model.covariance.is_classical,
        no_anova=no_anova and spell(message_of(no_anova), front),
        pictures=pictures,
        influential=_influential_rows(diagnosis, lines) if diagnosis else [],
        has_places=bool(lines),
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _picture(model: Model, scene: Scene, kind: str, front: Front) -> Picture:
    if reason := scenes.refusal(model.solution, kind):
        return Picture(plots.title_of(kind), spell(reason, front))
    return _drawn(model, scene if kind in scene.sketches else None, kind)


def _drawn(model: Model, subject: plots.Subject, kind: str) -> Picture:
    title = plots.title_of(kind)
    if kind == "fit" and CurveLayout.of(model.solution) is None:
        title = "Observed against fitted"
    sources = []
    for size in _sizes(model, kind):
        figure, ax = plots.sheet(*size)
        caption = plots.draw(ax, model, subject, kind)
        sources.append(_data_url(figure))
    return Picture(title, f"{_QUESTIONS.get(kind, '')} {caption}".strip(), *sources)


def _sizes(model: Model, kind: str) -> list[tuple[float, float]]:
    """In inches. A picture that spans the page is drawn a second time, for a phone."""
    if kind in ("fit", "event"):
        return [(7.4, 4.4), (5, 3.9)]
    if kind in _HEIGHTS:
        height = _HEIGHTS[kind](model) - 0.5
        return [(7.6, height), (5, height)]
    return [(5, 3.7)]


def _data_url(figure: Figure) -> str:
    """The figure as an SVG data URL. Unlike inline SVG, nothing in it can act on the page."""
    svg = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(svg, format="svg", dpi=160, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _anova_rows(sums: dict[str, list[Any]]) -> list[list[str]]:
    columns = (sums[key] for key in ("term", "df", "sum_sq", "f", "p"))
    rows = [
        [term, f"{df:,}", _grouped(sum_sq, 5), _grouped(f, 4), p_value(p)]
        for term, df, sum_sq, f, p in zip(*columns, strict=True)
    ]
    if "df2" in sums:  # The tests have no one residual row.
        for row, df2 in zip(rows, sums["df2"], strict=True):
            row[1] += f" and {df_text(df2)}"
        return rows[:_MOST_TERMS]
    *terms, residuals = rows
    return [*terms[:_MOST_TERMS], [*residuals[:3], "", ""]]  # The residuals have no F and no p.


def _grouped(value: float, digits: int) -> str:
    """A number, with separators and no decimals if it is in the thousands."""
    return f"{value:,.0f}" if 1e3 <= value < 1e12 else number(value, digits)


def _influential_rows(diagnosis: Diagnosis, lines: list[str]) -> list[list[str]]:
    """The cells of each row: its number from 1, its place in a file if known, and its measures."""
    table = diagnosis.influential.select("row", "cooks_d", "residual", "studentized", "leverage")
    return [
        [
            f"{row + 1:,}",
            *lines[i : i + 1],
            *(number(math.nan if v is None else v, 3) for v in rest),
        ]
        for i, (row, *rest) in enumerate(table.iter_rows())
    ]
